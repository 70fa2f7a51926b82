"""Counts one Program for a table of configurations."""

from collections import defaultdict
from functools import reduce
from typing import Any

from kernelcast.analytic.arrays import Array, Sums, at, ceil_div, clamp, may_hold, quotient
from kernelcast.analytic.counting.accesses import Group, group_accesses
from kernelcast.analytic.counting.bundles import bundles
from kernelcast.analytic.counting.chains import chains
from kernelcast.analytic.counting.compiler import Compilation
from kernelcast.analytic.counting.execution import Execution, is_certain
from kernelcast.analytic.counting.footprint import locality
from kernelcast.analytic.counting.heaviest import UNEVEN, heaviest
from kernelcast.analytic.counting.layouts import layouts
from kernelcast.analytic.counting.operations import Operations, purpose
from kernelcast.analytic.counting.pipelines import Pipelines, is_bulk
from kernelcast.analytic.counting.registers import (
    allocate,
    claimed_registers,
    pressure,
    register_limit,
)
from kernelcast.analytic.counting.sampler import varies_by_lane
from kernelcast.analytic.counting.stages import Stages
from kernelcast.analytic.counting.strides import heaviest_strides
from kernelcast.analytic.counting.table import Table
from kernelcast.analytic.counting.transactions import is_uncoalesced
from kernelcast.analytic.ir.geometry import BLOCK, CLOCK_STEP, GRID
from kernelcast.analytic.ir.terms import ZERO, varies
from kernelcast.analytic.ir.tree import (
    Access,
    Barrier,
    Branch,
    Copy,
    Line,
    Loop,
    Matrix,
    Operation,
    Path,
    Program,
)
from kernelcast.analytic.profile import EVENTS, LINE_BYTES, SECTOR_BYTES, WORK, Profile
from kernelcast.analytic.recorded import COLD
from kernelcast.analytic.target import Target
from kernelcast.analytic.tracing import np

# The most loads that one warp keeps in flight.
_GLOBAL_BATCH, _SHARED_BATCH = 16, 8
# A shared atomic on floats is a loop that swaps, which costs this much more when lanes meet.
_RETRIES = 2.5
# How often a spilled word is read back.
_RELOADS = 2
# Set-up and exit, which every thread executes.
_FIXED_INSTRUCTIONS = 9
# The events that are also counted by stage, and under which name.
_STAGED = {
    **{name: name for name in ("instructions", "warp_sfu", "warp_fp64")},
    **{f"shared_{kind}_wavefronts": "shared_wavefronts" for kind in ("load", "store", "atomic")},
    **{f"global_{kind}_sectors": "global_sectors" for kind in ("load", "store", "atomic")},
}


class Counter:
    """Adds up events."""

    def __init__(
        self,
        program: Program,
        table: Table,
        target: Target,
        language: str = "cuda",
        *,
        by_line: bool,
    ) -> None:
        self.program = program
        self.table = table
        self.target = target
        self.execution = Execution(table, target)
        self.counts = Sums(zip(EVENTS, np.zeros((len(EVENTS), table.rows)), strict=True))
        self.by_line: Sums[tuple[Line, str]] | None = Sums() if by_line else None
        self.all_warps = table.blocks * ceil_div(table.threads, target.warp_size)
        self.all_threads = table.blocks * table.threads
        self._certain = Sums(zip(WORK, np.zeros((len(WORK), table.rows)), strict=True))
        self._is_uneven: dict[Path, bool] = {}
        self._by_path: dict[Path, Sums[str]] = defaultdict(Sums)
        for test, reason in program.requirements:
            if not varies(test, "thread", "block", "counter"):
                self.execution.reject(table[test] == 0, reason)
        self.compilation = Compilation(program, self.execution)
        # OpenCL's arrays promise no more than their element's alignment.
        vector_spaces = ("shared",) if target.capability >= 20 and language != "opencl" else ()
        self.groups = group_accesses(self.compilation, vector_spaces)
        self.pressure = pressure(self.compilation, self.groups)
        self.limit = register_limit(program, self.compilation, language)
        self.stages = Stages(self.compilation)
        self.pipelines = Pipelines(self.compilation)
        self._matrix_warps = np.zeros(table.rows)
        self._arithmetic: Sums[tuple[tuple[int, Path], str, Line]] = Sums()
        # A warp's arithmetic by straight-line block and class, on the targets that need it.
        self._by_block: Sums[tuple[Path, str]] = Sums()

    def add(self, event: str, amount: Any, line: Line) -> None:
        self.counts.add(event, amount)
        if event in _STAGED:
            self.stages.add(_STAGED[event], amount)
        if self.by_line is not None:
            self.by_line.add((line, event), amount)
        if (path := self.stages.place[1]) not in self._is_uneven:
            self._is_uneven[path] = bool((self.execution.frequency(path).peak > UNEVEN).any())
        if self._is_uneven[path]:
            self._by_path[path].add(event, amount)

    def issue(self, event: str, path: Path, times: Any, line: Line) -> Array:
        """Count an instruction that each warp issues `times` times at the end of the path."""
        amount: Array = self.execution.frequency(path).warps * self.all_warps * times
        if may_hold(amount):
            self.add(event, amount, line)
            self.add("instructions", amount, line)
        return amount

    def arithmetic(self, name: str, times: Any, line: Line) -> None:
        """A straight-line block's operations are added up first, and counted together."""
        line = self.program.line if self.by_line is None else line
        self._arithmetic.add((self.stages.place, name, line), times)

    def _count_arithmetic(self) -> None:
        for (place, name, line), times in self._arithmetic.items():
            self.stages.place, path = place, place[1]
            issued = self.issue(f"warp_{name}", path, times, line)
            if self.target.is_vliw or self.target.by_half_warp:
                self._by_block.add((path, name), issued / self.all_warps)
            done = self.execution.frequency(path).threads * self.all_threads * times
            self.add(name, done, line)
            self._certain.add(name, done * is_certain(path))

    def profile(self) -> Profile:
        table = self.table
        (requested, steps_of_atomics), operations = self._memory(), Operations(self.compilation)
        self.stages.move_to(None, ())
        self.add("instructions", _FIXED_INSTRUCTIONS * self.all_warps, self.program.line)
        for node, path in self.compilation.nodes:
            self.stages.move_to(node, path)
            if isinstance(node, Loop | Branch):
                self.execution.check((*path, node))
            if isinstance(node, Matrix):
                self._matrix(node, path)
            if isinstance(node, Operation):
                for name, times in operations(node, path):
                    self.arithmetic(name, times, node.line)
                    if self.by_line is not None and purpose(node):
                        warps = self.execution.frequency(path).warps * self.all_warps
                        self.by_line.add((node.line, f"{purpose(node)}_{name}"), warps * times)
            elif isinstance(node, Barrier):
                passed = self.issue("barriers", path, 1, node.line)
                self.add("grid_barriers", passed * node.is_for_grid, node.line)
            elif isinstance(node, Loop):
                rolled = ~self.compilation.full[node] / self.compilation.factor[node]
                self.stages.move_to(node, (*path, node))
                self.issue("branches", (*path, node), rolled, node.line)
                if CLOCK_STEP in node.trips.leaves:
                    polls = self.execution.frequency((*path, node)).warps * self.all_warps
                    self.add("clock_wait_cycles", polls * table[CLOCK_STEP], node.line)
            elif isinstance(node, Branch):
                self.issue(
                    "branches", path, ~self.compilation.is_constant(node.condition), node.line
                )
            elif node.buffer.space == "private":
                self._private(node, path)
        self._count_arithmetic()
        for node, path, steps in chains(self.compilation):
            self.stages.move_to(node, path)
            self.add(
                "dependent_steps",
                steps * self.execution.frequency(path).warps * self.all_warps,
                node.line,
            )
        if self.target.by_half_warp:
            self._fold_shared_operands()
        self.stages.move_to(None, ())
        for first, rounds, stages in self.pipelines:
            self.add("pipeline_rounds", rounds * self.all_warps, first.line)
            self.add("pipeline_exposures", rounds / stages * self.all_warps, first.line)
        registers, least, spill_bytes = self._registers()
        shared = [b for b in self.program.buffers if b.space == "shared"]
        reuse = locality(self.execution, requested, steps_of_atomics)
        for (event, line), amount in reuse.events.items():
            self.add(event, amount, line)
        excess, heavy_share = heaviest(self.execution, self.counts, self._by_path)
        others = layouts(self.execution, self.groups) if self.by_line and table.rows == 1 else {}
        return Profile(
            warp_size=self.target.warp_size,
            block=table.side_by_side(BLOCK),
            grid=table.side_by_side(GRID),
            counts=dict(self.counts),
            static_shared_bytes=table[sum((b.size_bytes for b in shared), ZERO)],
            dynamic_shared_bytes=table.columns["launch.shared_bytes"],
            registers=registers,
            least_registers=least,
            spill_bytes=spill_bytes,
            local_bytes=spill_bytes
            + sum(table[b.size_bytes] * held for b, held in self.pressure.in_memory.items()),
            held_loads=self.pressure.held,
            matrix_warps=self._matrix_warps,
            code_size=self.compilation.code_size,
            block_reuse=reuse.block_reuse,
            read_window_sectors=reuse.read_window_sectors,
            write_window_sectors=reuse.write_window_sectors,
            sparse_sectors=reuse.sparse_sectors,
            strides=heaviest_strides(table, requested),
            bundles=self.all_warps
            * (bundles(self.compilation, self._by_block) if self.target.is_vliw else np.nan),
            is_cold=table.columns[COLD],
            buffer_bytes=table.columns["all buffers"],
            by_stage=self.stages.totals(),
            problem=self.execution.problems,
            assumptions=self.execution.assumptions(self.program.assumptions),
            certain=self._certain | {"sectors": reuse.certain_sectors},
            excess=excess,
            heavy_share=heavy_share,
            by_line=dict(self.by_line or {}),
            layouts={key: saved * self.all_warps for key, saved in others.items()},
        )

    def _matrix(self, node: Matrix, path: Path) -> None:
        issued = self.execution.frequency(path).warps * self.all_warps
        work = issued * self.table[node.multiply_adds]
        self.add(f"matrix_{node.element}", work, node.line)
        self.add("matrix_operand_bytes", issued * self.table[node.operand_bytes], node.line)
        self._certain.add(f"matrix_{node.element}", work * is_certain(path))
        if node.issuer == "pair":
            self.add("matrix_by_pairs", work, node.line)
        elif node.issuer != "block":
            self.add(
                "matrix_by_warps",
                work * (node.issuer == "warp" and node.element != "float64"),
                node.line,
            )
            roles = [
                self.execution.trips(path[:depth])
                for depth, region in enumerate(path, 1)
                if isinstance(region, Branch) and varies(region.condition, "thread")
            ]
            warps = np.ceil(np.prod(roles, axis=0) * self.all_warps / self.table.blocks - 1e-6)
            self._matrix_warps = np.maximum(self._matrix_warps, warps)

    def _bulk(self, group: Group, copy: Copy) -> Array:
        """Count one side of a bulk copy. Return its sectors."""
        group.width = self.pipelines.bulk_bytes(copy)
        moved: Array = self.execution.frequency(group.path).threads * self.all_threads * group.width
        if copy.buffer.space == "shared":
            passes = moved * self.pipelines.receivers(copy) / LINE_BYTES
            self.add(f"shared_{copy.kind}_wavefronts", passes, copy.line)
            return moved / SECTOR_BYTES
        # A tensor map's box is as wide as the rows that the matrix operations then read.
        widths = (node.row_bytes for node, _ in self.compilation.nodes if isinstance(node, Matrix))
        is_box = copy.bulk_bytes is ZERO and copy.kind == "load"
        row_bytes = max(widths, default=LINE_BYTES) if is_box else LINE_BYTES
        sectors: Array = moved / min(row_bytes, SECTOR_BYTES)
        self.issue("async_copies", group.path, 1, copy.line)
        self.add("bulk_rows", moved / row_bytes, copy.line)
        self.add(f"global_{copy.kind}_sectors", sectors, copy.line)
        self.add(f"global_{copy.kind}_bytes", moved, copy.line)
        return sectors

    def _memory(self) -> tuple[dict[Group, Array], dict[Group, Array]]:
        """Count the accesses. Return the sectors of each global one, and the steps of atomics."""
        by_path: dict[Path, list[Group]] = defaultdict(list)
        requested: dict[Group, Array] = {}
        for group in self.groups:
            if isinstance(group.first, Copy) and is_bulk(group.first):
                self.stages.move_to(group.first, group.path)
                sectors = self._bulk(group, group.first)
                requested |= {} if group.first.buffer.space == "shared" else {group: sectors}
            else:
                by_path[group.path].append(group)
        steps: dict[Group, Array] = {}
        waits: dict[tuple[Any, ...], list[tuple[Group, Array]]] = defaultdict(list)
        for path, groups in by_path.items():
            sampled = [m for g in groups for m in _representatives(g) if varies_by_lane(m)]
            widths = {g.first: g.width for g in groups if g.first.buffer.space == "shared"}
            costs = self.execution.requests(path, sampled, widths) if sampled else {}
            for group in groups:
                first = group.first
                self.stages.move_to(first, path)
                found = [costs[m] for m in _representatives(group) if m in costs]
                cost = (
                    reduce(np.add, found) / len(found) if found else np.ones((3, self.table.rows))
                )
                if first.buffer.space == "constant":
                    # A constant at a known address is an operand, and needs no instruction.
                    loads = group.instructions * ~self.compilation.is_constant(first.address)
                    self.issue("constant_requests", path, loads * cost[0], first.line)
                    continue
                if not found and self.target.by_half_warp:
                    cost = cost * np.where(self.table.threads > 16, 2, 1)
                space = "shared" if first.buffer.space == "shared" else "global"
                prefix = f"{space}_{first.kind}"
                if isinstance(first, Copy) and space == "shared":  # the load's instruction does it
                    requests = self.execution.frequency(path).warps * self.all_warps
                else:
                    requests = self.issue(
                        f"{prefix}_requests", path, group.instructions, first.line
                    )
                    self.add("async_copies", requests * isinstance(first, Copy), first.line)
                if space == "shared":
                    self.add(f"{prefix}_wavefronts", requests * cost[0], first.line)
                    self.add(
                        "shared_conflict_wavefronts", requests * (cost[0] - cost[1]), first.line
                    )
                else:
                    requested[group] = requests * cost[0]
                    self._global(group, requests, cost)
                if first.kind == "atomic":
                    alike = self._lanes_on_a_word(first, path) if not found else cost[2]
                    if space == "shared":
                        self.add(
                            "shared_atomic_repeats",
                            requests * (alike - 1) * (1 if first.combines else _RETRIES),
                            first.line,
                        )
                    else:
                        steps[group] = requests * (cost[0] + alike - 1)
                        self.add("global_atomic_steps", steps[group], first.line)
                if first.kind == "load" and first not in self.pipelines.fetches:
                    loops = tuple(region for region in path if isinstance(region, Loop))
                    key = (space, loops[:1], first.epoch, first.indirections, len(loops))
                    waits[key].append((group, requests))
        for (space, *_), loads in waits.items():
            limit = _SHARED_BATCH if space == "shared" else _GLOBAL_BATCH
            batch = clamp(sum(group.batch for group, _ in loads), 1, limit)
            for group, requests in loads:
                self.stages.move_to(group.first, group.path)
                self.add(f"{space}_load_waits", requests / batch, group.first.line)
        for group, sectors in requested.items():
            self.stages.move_to(group.first, group.path)
            if isinstance(group.first, Copy):
                self.add("async_sectors", sectors, group.first.line)
            if group.first in self.pipelines.fetches:
                self.add("pipeline_sectors", sectors, group.first.line)
            elif is_bulk(group.first) and group.first.kind == "load":
                self.add("global_load_waits", self.all_warps / _GLOBAL_BATCH, group.first.line)
        return requested, steps

    def _lanes_on_a_word(self, atomic: Access, path: Path) -> Any:
        """For one address in all lanes. Compilers join equal values, and since Ampere any."""
        is_same = not any(varies(value, "thread") for value in atomic.values)
        joins_any = self.target.capability >= 80 or not self.target.capability
        if (
            atomic.combines
            and not atomic.indirections
            and (is_same or (joins_any and atomic.buffer.space != "shared"))
        ):
            return 1.0
        often = self.execution.frequency(path)
        return np.maximum(
            quotient(often.threads * self.all_threads, often.warps * self.all_warps), 1
        )

    def _fold_shared_operands(self) -> None:
        """On capability 1.x an arithmetic instruction reads one operand from shared memory."""
        for group in self.groups:
            first, path = group.first, group.path
            if (first.buffer.space, first.kind, first.width) == ("shared", "load", 4):
                loads = self.execution.frequency(path).warps * group.instructions
                folded = np.minimum(loads, self._by_block[path, "fp32"])
                self._by_block.add((path, "fp32"), -folded)
                self.stages.move_to(first, path)
                self.add("instructions", -folded * self.all_warps, first.line)

    def _global(self, group: Group, requests: Array, cost: Array) -> None:
        first = group.first
        self.add(f"global_{first.kind}_sectors", requests * cost[0], first.line)
        self.add(f"global_{first.kind}_lines", requests * cost[1], first.line)
        if first.kind != "atomic":
            self.add("global_replays", requests * np.maximum(cost[2] - cost[1], 0), first.line)
        scattered = requests * is_uncoalesced(cost[1], first.width, self.target)
        self.add("global_uncoalesced_requests", scattered, first.line)
        self.add("global_uncoalesced_lines", scattered * cost[1], first.line)
        if first.kind != "atomic":
            moved = self.execution.frequency(group.path).threads * self.all_threads * group.elements
            self.add(f"global_{first.kind}_bytes", moved * first.width, first.line)
            if first.kind == "store":  # those that are full, if the others hold one element each
                whole = (moved * first.width - requests * cost[0] * first.width) / max(
                    SECTOR_BYTES - first.width, 1
                )
                self.add(
                    "global_partial_sectors", np.maximum(requests * cost[0] - whole, 0), first.line
                )
        # Before Kepler there is no read-only path for the compiler to choose.
        may_choose = first.buffer.restrict and not 0 < self.target.capability < 30
        if first.kind == "load" and (first.read_only or may_choose):
            self.add("read_only_requests", requests, first.line)

    def _private(self, access: Access, path: Path) -> None:
        times = self.compilation.remaining(access.address.leaves, path)
        kind = "load" if access.kind == "load" else "store"
        self.issue(
            f"local_{kind}_requests",
            path,
            times * self.pressure.in_memory[access.buffer],
            access.line,
        )

    def _registers(self) -> tuple[Array, Array, Array]:
        """Registers, the fewest there can be, and spilled bytes. Counts the spills' traffic."""
        claimed = claimed_registers(self.compilation)
        estimate = allocate(self.pressure, self.limit, self.target, claimed=claimed)

        def exact_or(name: str, estimated: Array) -> Array:
            exact = self.table.columns.get(name, np.nan)
            return np.where(np.isnan(exact), estimated, exact)

        registers, least = (
            np.rint(exact_or("registers", r)).astype(np.int64)
            for r in (estimate.registers, estimate.least)
        )
        spill_bytes = exact_or("spill_bytes", estimate.spill_bytes)
        if may_hold(spill_bytes):
            # Each spilled word goes out once in each pass over the hottest code.
            paths = dict.fromkeys(path for _, path in self.compilation.nodes)
            heat = np.array([self.execution.frequency(path).warps for path in paths])
            passes = heat / np.array([self.compilation.copies(path) for path in paths])
            traffic = at(passes, (heat.argmax(axis=0), np.arange(self.table.rows)))
            traffic = traffic * spill_bytes / 4
            self.issue("local_store_requests", (), traffic, self.program.line)
            loads = self.issue("local_load_requests", (), traffic * _RELOADS, self.program.line)
            self.add("global_load_waits", loads / _GLOBAL_BATCH, self.program.line)
        return registers, least, spill_bytes


def _representatives(group: Group) -> list[Access]:
    """The members whose addresses are sampled. Offsets change sectors, but not bank conflicts."""
    if group.first.buffer.space == "shared":
        return group.members[:1]
    return (
        group.members if len(group.members) <= 9 else group.members[:: len(group.members) // 9 | 1]
    )
