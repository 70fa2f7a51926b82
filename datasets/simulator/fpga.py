"""Sends iterations and work-groups through an FPGA's pipelines, from the innermost loop out."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from kernelcast.analytic.arrays import Array
from kernelcast.analytic.devices import FpgaDevice
from kernelcast.analytic.fpga.datapath import Unrolling
from kernelcast.analytic.fpga.hls.plan import Plan, plan
from kernelcast.analytic.fpga.hls.tools import TOOLS
from kernelcast.analytic.fpga.intel.plan import Compiler, Hardware
from kernelcast.analytic.fpga.nest import Item, Nest, Site
from kernelcast.analytic.ir.geometry import BLOCK, BLOCKS, GRID, THREADS
from kernelcast.analytic.ir.tree import Barrier
from kernelcast.datasets.simulator.banks import BURST_BYTES, Ddr, Memories, Trace
from kernelcast.datasets.simulator.lanes import Lanes, coordinates, extent
from kernelcast.datasets.simulator.logic import Logic
from kernelcast.datasets.simulator.memory import Queue

# Addresses are traced for this many vectors, iterations, tokens in all, and unrolled copies.
_VECTORS, _ITERATIONS, _TOKENS, _COPIES = 32, 32, 256, 256
# The customers that pass through a chain of stages, after which their spacing is taken to hold.
_CUSTOMERS = 48
# The work-groups that a compute unit has room for, where they use local memory.
_RESIDENT_GROUPS = 16
# Round estimates: the share of its peak that DDR sustains, and the time to the first word.
_DDR_EFFICIENCY, _DDR_LATENCY_US = 0.85, 0.4


def fpga_times(
    root: Nest, toolchain: str, device: FpgaDevice, rows: Array, *, fast_math: bool
) -> Iterator[float]:
    """Milliseconds for these rows of the nest's table, at the board's nominal clock."""
    plans: Mapping[Nest, Unrolling]
    if toolchain in TOOLS:
        plans = plan(root, TOOLS[toolchain], fast_math=fast_math)
    else:
        plans = Hardware(root, Compiler(), fast_math=fast_math).unrolling
    bytes_per_cycle = device.dram_gb_per_s * _DDR_EFFICIENCY * 1e3 / device.clock_mhz
    ddr = Ddr(BURST_BYTES / bytes_per_cycle, _DDR_LATENCY_US * device.clock_mhz)
    for row in rows:
        # Even a kernel that does nothing takes a cycle, and a time of 0 would read as a failure.
        yield (1 + Circuit(root, plans, row, toolchain, ddr).cycles()) / device.clock_mhz / 1e3


@dataclass(frozen=True)
class Stage:
    """A piece of the circuit, and what one passage through it takes."""

    # Cycles until the next customer may enter, and until the first result leaves.
    busy: float
    latency: float
    # Cycles of the DDR, which all stages and compute units share.
    ddr: float = 0.0


def flow(stages: list[Stage], customers: float, in_flight: int) -> float:
    """The cycle at which the last customer leaves, with at most `in_flight` inside at a time."""
    queues, ddr = [Queue() for _ in stages], Queue()
    traffic = sum(stage.ddr for stage in stages)
    left: list[float] = []
    for customer in range(min(math.ceil(customers), _CUSTOMERS)):
        now = left[customer - in_flight] if customer >= in_flight else 0.0
        served = ddr.serve(now, traffic)
        for stage, queue in zip(stages, queues, strict=True):
            now = queue.serve(now, stage.busy) - stage.busy + stage.latency
        left.append(max(now, served))
    if customers <= len(left):
        return left[-1] * customers / len(left) if left else 0.0
    span = 2 * _RESIDENT_GROUPS
    return left[-1] + (left[-1] - left[-1 - span]) / span * (customers - len(left))


class Circuit:
    """One configuration. A token is an iteration, or a vector of an NDRange's work-items."""

    def __init__(
        self, root: Nest, plans: Mapping[Nest, Unrolling], row: int, toolchain: str, ddr: Ddr
    ) -> None:
        self.root, self.plans, self.row, self.ddr = root, plans, row, ddr
        self.table = root.table.take([row])
        self.memories = memories = Memories(root, row, toolchain, ddr)
        self.logic = Logic(plans, row, replicates_loops=memories.is_intel or memories.is_merlin)
        self.items, self.groups = int(self.table.threads[0]), float(self.table.blocks[0])
        self.is_ndrange = self.items * self.groups > 1
        self.simd = self._attribute("intel.num_simd_work_items")
        self.units = min(self._attribute("intel.num_compute_units"), self.groups)

    def _attribute(self, name: str) -> int:
        return max(int(self.root.option(name, "mode", 1)[self.row]), 1)

    def cycles(self) -> float:
        stages = list(self._stages(self.root))
        if not self.is_ndrange:
            bursts = self.memories.copied_bytes() / BURST_BYTES
            return flow(stages, 1, 1) + bursts * max(self.ddr.burst_cycles, 1)
        has_local = any(site.buffer.space == "shared" for site in self.root.sites)
        in_flight = _RESIDENT_GROUPS if has_local else _CUSTOMERS
        first_out = flow(stages, math.ceil(self.groups / self.units), in_flight)
        return first_out + max((stage.busy for stage in stages), default=0)

    def _stages(self, nest: Nest) -> Iterator[Stage]:
        """One iteration: the straight-line code, the loops and the barriers, in their order."""
        phase = 0.0
        for alone, run in groupby(nest.items, lambda item: item if self._breaks(item) else None):
            if isinstance(alone, Barrier):
                # The first work-item goes on only when the last has arrived.
                yield Stage(0, phase)
                phase = 0
            else:
                stage = (
                    self._loop(alone)
                    if isinstance(alone, Nest)
                    else self._straight(nest, list(run))
                )
                phase = max(phase, stage.busy)
                yield stage

    def _breaks(self, item: Item) -> bool:
        if isinstance(item, Nest):
            has_barrier = any(isinstance(i, Barrier) for inner in item.walk() for i in inner.items)
            return has_barrier or not self.logic.is_flat(item)
        return isinstance(item, Barrier)

    def _loop(self, nest: Nest) -> Stage:
        chosen, row = self.plans[nest], self.row
        trips = float(nest.trips[row])
        rounds = math.ceil(trips / self.logic.copies(nest)) if trips > 1 else trips
        stages = list(self._stages(nest))
        is_innermost = not any(map(self._breaks, nest.items))
        if isinstance(chosen, Plan):
            overlaps = chosen.is_pipelined[row] or chosen.is_coarse[row]
            interval = chosen.wanted_interval[row]
        else:
            # Work-items fill a loop in place of iterations, so one's own never overlap.
            is_serial = self.is_ndrange or nest.has("intel.disable_loop_pipelining")
            overlaps = not is_serial and (is_innermost or not self.logic.carries(nest))
            interval = nest.option("intel.ii", "mode", 1)[row]
        if overlaps and is_innermost:
            stages.append(Stage(max(math.ceil(self.logic.recurrence(nest)), interval), 0))
        latency = flow(stages, rounds, _CUSTOMERS if overlaps else 1)
        busy = rounds * max((stage.busy for stage in stages), default=1)
        share = float(nest.share[row])
        return Stage(
            share * (busy if self.memories.is_intel else latency),
            share * latency,
            share * rounds * sum(stage.ddr for stage in stages),
        )

    def _straight(self, nest: Nest, items: list[Item]) -> Stage:
        sites = [
            site
            for item in items
            if isinstance(item, Site | Nest)
            for site in (item.sites if isinstance(item, Nest) else [item])
        ]
        abreast = min(math.ceil(self.items * self.groups / self.simd), _VECTORS)
        rounds = math.ceil(nest.most_trips[self.row] / self.logic.copies(nest))
        tokens = abreast * min(rounds, _TOKENS // abreast, _ITERATIONS)
        traces = [self._trace(site, nest, tokens, abreast) for site in sites]
        interval, ddr = self.memories.serve(traces, tokens)
        latency = self.logic.depth(items) + self.logic.across_copies(nest) + interval - 1
        if any(site.reads and self.memories.is_off_chip(site.buffer) for site in sites):
            latency += self.ddr.latency
        vectors = math.ceil(self.items / self.simd)
        return Stage(vectors * interval, latency, vectors * ddr * self.units)

    def _trace(self, site: Site, nest: Nest, tokens: int, abreast: int) -> Trace:
        """The first tokens: `abreast` vectors of work-items, iteration after iteration."""
        leaves = site.access.address.leaves
        moving = [n for n in site.nest.path if n.counter in leaves or site.buffer.is_fifo]
        counts = [self.logic.copies(inner) for inner in moving]
        total = self.simd * math.prod(counts)
        token, copy = np.ogrid[:tokens, : min(total, _COPIES)]
        item = token % abreast * self.simd + copy % self.simd
        axes = {
            **coordinates(item % self.items, THREADS, extent(self.table, BLOCK)),
            **coordinates(item // self.items, BLOCKS, extent(self.table, GRID)),
            **{loop.counter: np.int64(0) for loop in site.nest.loops},
        }
        rest = copy // self.simd
        for inner, count in zip(moving[::-1], counts[::-1], strict=True):
            start = token // abreast * count if inner is nest else 0
            axes[inner.counter], rest = start + rest % count, rest // count
        lanes = Lanes(self.table, axes, (tokens, copy.size), np.random.default_rng(0))
        return Trace(site, lanes.each(site.access.address), total / copy.size)
