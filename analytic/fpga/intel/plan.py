"""What Intel's OpenCL compiler builds from a kernel: its copies, and where its arrays live."""

from dataclasses import dataclass
from functools import cache, reduce
from typing import Any

import numpy as np

from kernelcast.analytic.arrays import Array
from kernelcast.analytic.fpga.datapath import Datapath, Unrolling
from kernelcast.analytic.fpga.nest import Nest, Site
from kernelcast.analytic.fpga.operators import operators
from kernelcast.analytic.ir.algebra import split
from kernelcast.analytic.ir.geometry import THREADS
from kernelcast.analytic.ir.terms import Term, is_fixed, varies
from kernelcast.analytic.ir.tree import Buffer, Operation

LINE_BYTES = 64
SIMD, UNITS = "intel.num_simd_work_items", "intel.num_compute_units"
_REGISTER_BYTES = 64
# Wang et al., Table 2. They give no double precision, conversions or functions.
LATENCIES = {
    "fadd": 7,
    "fmul": 5,
    "fdiv": 14,
    "fsqrt": 28,
    "add": 1,
    "mul": 3,
    "div": 32,
    "logic": 1,
    "dadd": 13,
    "dmul": 11,
    "ddiv": 45,
    "dsqrt": 57,
    "ffunction": 40,
    "dfunction": 80,
    "fcmp": 3,
    "convert": 6,
    "scale": 3,
}


@dataclass(frozen=True)
class Compiler:
    """The values without a source were chosen on Spector; docs/fpga-models.md says which sets."""

    # A loop without a pragma is unrolled if that makes at most this many instructions.
    unroll_threshold: float = 80
    ram_cycles: float = 7  # Wang et al.
    dram_cycles: float = 50
    # From the end of an iteration to the start of the same work-item's next.
    loop_cycles: float = 6
    # A RAM runs at twice the clock, with two ports. Reads get replicas while a port is left.
    ram_ports: float = 4
    # The share of the reads of local memory that no replica serves once it is arbitrated.
    read_share: float = 0.5
    constant_ports: float = 4
    # The work-groups that a compute unit takes before the next unit gets any.
    resident_groups: float = 24
    # The same where work-items could reach a barrier out of order.
    ordered_groups: float = 2
    dram_efficiency: float = 0.9
    # Starting a burst takes as long as this many lines.
    burst_lines: float = 0.1
    # The cost of a stored line over that of a loaded one.
    store_cost: float = 2
    launch_ms: float = 0.035
    # The exponent with which competing limits add up.
    sharpness: float = 2


class Hardware:
    """One compute unit of a kernel."""

    def __init__(self, root: Nest, compiler: Compiler, *, fast_math: bool = False) -> None:
        self.root, self.compiler, table = root, compiler, root.table
        self.work_items = table.blocks * table.threads
        # A single work-item has its loops pipelined instead.
        self.is_task = self.work_items == 1
        self.asked_simd = np.maximum(root.option(SIMD, "mode", 1), 1)
        self.units = np.maximum(root.option(UNITS, "mode", 1), 1)
        self.busy_units = np.clip(table.blocks / compiler.resident_groups, 1, self.units)
        self.unrolling: dict[Nest, Unrolling] = {}
        self._unroll(root, fast_math)
        # Work-items that take different ways through loops cannot be vectorised, and change order.
        ways = (~self.unrolling[nest].flat & _diverges(nest) for nest in root.walk())
        self.diverges = reduce(np.logical_or, ways)
        self.simd = np.where(self.diverges, 1, self.asked_simd)
        self.in_ram, self.ports = cache(self._in_ram), cache(self._ports)
        self.neighbours = cache(self._neighbours)
        self.datapath = Datapath(LATENCIES, self.access_cycles, self.unrolling, forwards=False)

    def _unroll(self, nest: Nest, fast_math: bool) -> Array:
        """Decide from the inside out. Return the instructions that the loop becomes."""
        inner = [self._unroll(child, fast_math) for child in nest.children]
        size = sum(inner, np.zeros(nest.table.rows)) + len(nest.own_sites) + len(nest.children)
        # Arithmetic on counters folds away.
        computed = (i for i in nest.items if isinstance(i, Operation) and i.value.unknown)
        size += sum(len(operators(operation)) for operation in computed)
        is_constant = nest.loop is not None and nest.is_bounded and is_fixed(nest.loop.trips)
        is_small = is_constant & (size * nest.trips <= self.compiler.unroll_threshold)
        factor = nest.option("unroll", "factor", 0)
        whole = nest.most_trips if nest.is_bounded else 1
        copies = np.select([factor > 0, (factor < 0) | is_small], [factor, whole], 1)
        copies = np.minimum(copies, nest.most_trips)
        flat = (copies >= nest.most_trips) & nest.is_bounded & (nest.loop is not None)
        reorders = np.full(nest.table.rows, fast_math or nest.is_integer)
        self.unrolling[nest] = Unrolling(copies, flat, reorders)
        grown: Array = size * copies
        return grown

    def iterations(self, nest: Nest) -> Array:
        iterations: Array = np.ceil(nest.trips / self.unrolling[nest].copies)
        return iterations

    def passes(self, nest: Nest) -> Array:
        """How often one work-item passes one copy of the loop's body."""
        ones = np.ones(nest.table.rows)
        return reduce(np.multiply, (n.share * self.iterations(n) for n in nest.path), ones)

    def instances(self, nest: Nest, value: Term | None = None) -> Array:
        """The copies of something in a loop's body, in one unit. Equal values are built once."""
        count = self.simd if value is None or THREADS[0] in value.leaves else self.simd**0
        is_apart = np.full(nest.table.rows, value is None)
        for outer in reversed(nest.path):
            built = self.unrolling[outer]
            moves = value is not None and outer.counter in value.leaves
            count = count * np.where(is_apart | moves, built.copies, 1)
            is_apart |= ~built.flat  # the copies of a rolled loop share nothing
        return count

    def _neighbours(self, site: Site) -> list[tuple[Site, int]]:
        """Accesses of the same kind in the same statement list just below it, and how far."""
        varying, fixed = split(site.access.address)
        found = []
        for other in site.nest.own_sites:
            place = split(other.access.address)
            if place[0] is varying and (other.guards, other.reads) == (site.guards, site.reads):
                gap = fixed - place[1]
                if gap.op == "const" and 0 < gap.data < LINE_BYTES:
                    found.append((other, gap.data))
        return found

    def run_bytes(self, site: Site) -> tuple[Array, Array]:
        """The adjacent bytes that one work-item moves at once: as written, and once unrolled."""
        siblings = len(self.neighbours(site)) + sum(
            site in dict(self.neighbours(other)) for other in site.nest.own_sites
        )
        run = written = np.full(site.nest.table.rows, site.access.width * (1.0 + siblings))
        for nest, stride in reversed(site.strides.items()):
            run = np.where(np.abs(stride) == run, run * self.unrolling[nest].copies, run)
        return written, run

    def lanes_merge(self, site: Site) -> Array:
        """Whether the SIMD lanes of an access become one wide access."""
        stride = site.stride(THREADS[0])
        is_uniform = not any(THREADS[0] in guard.leaves for guard in site.guards)
        merge: Array = ((stride == 0) | (stride == self.run_bytes(site)[1])) & is_uniform
        return merge

    def _ports(self, site: Site) -> Array:
        """The ports or load-store units of an access, once adjacent copies have been merged."""
        if any(gap == other.access.width for other, gap in self.neighbours(site)):
            return np.zeros(site.nest.table.rows)
        written, run = self.run_bytes(site)
        lanes = np.where(self.lanes_merge(site) & (site.stride(THREADS[0]) != 0), self.simd, 1)
        return np.asarray(
            np.maximum(self.instances(site.nest, site.access.address) * written / run / lanes, 1)
        )

    def _in_ram(self, buffer: Buffer) -> Array:
        """A private array is registers if it is tiny, or if unrolling fixes all its indices."""
        rows = self.root.table.rows
        if buffer.space != "private":
            return np.full(rows, buffer.space == "shared")
        is_dynamic = np.zeros(rows, dtype=bool)
        for site in (site for site in self.root.sites if site.buffer is buffer):
            address = site.access.address
            is_dynamic |= address.unknown or varies(address, "thread", "block")
            for nest in site.strides:
                is_dynamic |= ~self.unrolling[nest].flat
        in_ram: Array = is_dynamic & (self.root.table[buffer.size_bytes] > _REGISTER_BYTES)
        return in_ram

    def access_cycles(self, site: Site) -> Any:
        if site.buffer.is_fifo:
            return 1
        if site.buffer.space in ("shared", "private"):
            return self.in_ram(site.buffer) * self.compiler.ram_cycles
        return self.compiler.dram_cycles if is_off_chip(site) else self.compiler.ram_cycles


def _diverges(nest: Nest) -> bool:
    controls = [term for outer in nest.path for term in outer.guards]
    controls += [nest.loop.trips] if nest.loop else []
    return any(varies(term, "thread") for term in controls)


def is_off_chip(site: Site) -> bool:
    return site.buffer.space in ("global", "texture") and not site.buffer.is_fifo
