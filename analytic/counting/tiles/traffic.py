"""Counts a tile program's accesses to global memory, and finds what they reuse."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

from kernelcast.analytic.arrays import Array, clamp
from kernelcast.analytic.counting.accesses import Group
from kernelcast.analytic.counting.execution import Execution
from kernelcast.analytic.counting.footprint import Locality, locality
from kernelcast.analytic.counting.lattices import ascending, covered
from kernelcast.analytic.counting.table import Table
from kernelcast.analytic.counting.tiles.coverage import Coverage, coverage
from kernelcast.analytic.counting.tiles.layouts import PASS_BYTES, count
from kernelcast.analytic.counting.tiles.plan import WARPGROUPS, Plan
from kernelcast.analytic.counting.tiles.tally import Tally
from kernelcast.analytic.counting.transactions import is_uncoalesced
from kernelcast.analytic.ir.algebra import Substitution, make
from kernelcast.analytic.ir.terms import AXIS_LEAVES, ONE, ZERO, Term, term
from kernelcast.analytic.ir.tiles import AXES, Product, Reduction, TileAccess, axes_of
from kernelcast.analytic.ir.tree import Barrier, Loop, Path
from kernelcast.analytic.profile import LINE_BYTES, SECTOR_BYTES
from kernelcast.analytic.tracing import np

# The most loads that one warp keeps in flight.
_BATCH = 16
# For each request: its address and its next, two words each; and a test where it has a mask.
_ADDRESS_STEPS, _MASK_STEPS = 4.0, 1.0
# Beyond the tiles that wait in buffers, the share of an iteration by which a fetch runs ahead.
_AHEAD, _WIDE_AHEAD = 0.3, 0.0


def _lattice(strides: Array, counts: Array, width: Any, grain: Array) -> tuple[Array, Array]:
    """The sectors and lines of addresses that step by these strides."""
    steps, lengths = (
        np.concatenate([np.full((1, len(grain)), first), values])
        for first, values in zip((0.0, 1.0), ascending(strides, counts), strict=True)
    )
    sectors, lines = covered(steps, lengths, width, grain)
    return sectors, np.maximum(lines, 1)


class _FirstGroup(Substitution):
    """Takes a divisor that shrinks at an edge, as the last group of rows does, at its start."""

    def rebuild(self, value: Term) -> Term:
        value = super().rebuild(value)
        if value.op in ("div", "mod") and (divisor := value.args[1]).op == "min":
            start = Substitution({leaf: ZERO for leaf in divisor.leaves if leaf.op in AXIS_LEAVES})
            return make(value.op, value.args[0], start(divisor))
        return value


class Traffic:
    def __init__(self, plan: Plan, tally: Tally) -> None:
        self.plan, self.tally, self.table = plan, tally, plan.table
        self._requested: dict[Group, Array] = {}
        self._steps: dict[Group, Array] = {}
        self._extents: dict[str, Array] = {}
        self._waits: dict[tuple[Any, ...], list[tuple[TileAccess, Array]]] = defaultdict(list)
        self._rounds: dict[Path, list[tuple[TileAccess, Array]]] = defaultdict(list)
        phase = 0
        for node, path in plan.flow.nodes:
            phase += (
                isinstance(node, Barrier | Reduction | Product)
                or getattr(node, "kind", "") == "store"
            )
            if isinstance(node, TileAccess):
                tally.move_to(path, node.line)
                self._access(node, path, phase)
        for (path, *_), loads in self._waits.items():
            batch = clamp(sum(requests for _, requests in loads), 1, _BATCH)
            for load, requests in loads:
                tally.move_to(path, load.line)
                tally.add("global_load_waits", requests / batch)
        for path, fetches in self._rounds.items():
            tally.move_to(path, fetches[0][0].line)
            stages = np.min([stages for _, stages in fetches], axis=0)
            tally.add("pipeline_rounds", np.isfinite(stages))
            tally.add("pipeline_exposures", 1 / stages)
            tally.move_to(path[:-1], fetches[0][0].line)
            tally.add("global_load_waits", np.isfinite(stages) & (stages > 1))  # for the first tile

    def _access(self, access: TileAccess, path: Path, phase: int) -> None:
        plan, tally, width = self.plan, self.tally, access.width
        layout, transfer = plan.layouts[access], plan.transfers[access]
        found, prefix = coverage(access, path, self.table), f"global_{access.kind}"
        vector = transfer.vector if access.kind != "atomic" or plan.target.capability >= 90 else 1
        # Threads that only hold a copy load it too, but do not store it.
        owners = count(layout.warps).prod(axis=0) / plan.warps
        requests = layout.per_thread / vector * (1 if access.kind == "load" else owners)
        moved = layout.sizes.prod(axis=0) * width * found.share / plan.warps
        distinct = (
            _lattice(found.strides, found.counts, width, found.grain)[0]
            * found.reached
            / plan.warps
        )
        filled = (
            found.share
            * layout.sizes.prod(axis=0)
            / np.maximum(found.counts.prod(axis=0) * found.reached, 1e-9)
        )
        distinct = distinct * np.minimum(filled * np.minimum(SECTOR_BYTES / width, 4), 1)
        tally.add(
            f"{prefix}_bytes" if access.kind != "atomic" else "global_store_bytes",
            moved * (access.kind != "atomic"),
        )
        if transfer.is_bulk:
            sectors = distinct
            tally.issue("async_copies", 1 / plan.warps)
            tally.add("bulk_rows", moved / np.minimum(layout.sizes[-1] * width, LINE_BYTES))
        else:
            gaps = found.strides * np.maximum(layout.lanes & -layout.lanes, 1)
            each, lines = _lattice(gaps, count(layout.lanes), vector * width, found.grain)
            sectors = np.maximum(requests * each * found.share, distinct)
            self._requests(
                access,
                requests,
                np.maximum(lines * found.share, sectors / requests / 4),
                vector * width,
            )
        tally.add(f"{prefix}_sectors", sectors)
        group = self._group(access, path, found)
        self._requested[group] = sectors * tally.often
        if access.kind == "store":
            whole = (moved - sectors * vector * width) / np.maximum(
                SECTOR_BYTES - vector * width, 1
            )
            tally.add(
                "global_partial_sectors",
                clamp(sectors - whole, 0, sectors) * (not transfer.is_bulk),
            )
        elif access.kind == "atomic":
            alike = np.where(found.strides == 0, count(layout.lanes), 1).prod(axis=0)
            steps = sectors + requests * (alike - 1) * found.share
            tally.add("global_atomic_steps", steps)
            self._steps[group] = steps * tally.often
        else:
            self._load(access, path, phase, requests, sectors)

    def _requests(self, access: TileAccess, requests: Array, lines: Array, width: Any) -> None:
        tally, prefix = self.tally, f"global_{access.kind}"
        tally.issue(f"{prefix}_requests", requests)
        tally.add(f"{prefix}_lines", requests * lines)
        tally.add(
            "global_replays", requests * np.maximum(width * tally.warp_size / PASS_BYTES - lines, 0)
        )
        is_scattered = is_uncoalesced(lines, width, self.plan.target)
        tally.add("global_uncoalesced_requests", requests * is_scattered)
        tally.add("global_uncoalesced_lines", requests * lines * is_scattered)
        tally.arithmetic(
            "int", requests * (_ADDRESS_STEPS + _MASK_STEPS * bool(access.mask.leaves))
        )

    def _load(
        self, load: TileAccess, path: Path, phase: int, requests: Array, sectors: Array
    ) -> None:
        """A loop's loads for a product are a pipeline, if only of one stage."""
        plan, tally, transfer = self.plan, self.tally, self.plan.transfers[load]
        is_buffered = transfer.is_copied | transfer.is_bulk
        size = plan.sizes(load.shape).prod(axis=0) * load.width / plan.warps
        tally.add("async_copies", requests * transfer.is_copied * (not transfer.is_bulk))
        # The measured products take as long as if a thread's copies passed the L1 as loads do.
        tally.add("async_sectors", sectors * transfer.is_bulk)
        tally.add("shared_store_wavefronts", is_buffered * size / PASS_BYTES)
        units = [
            one.unit
            for one in plan.multipliers.values()
            for staged in one.operands
            if staged.source is load
        ]
        if not units:
            tally.shared("load", is_buffered * requests, is_buffered * size / PASS_BYTES)
        is_fetch = (transfer.stages > 1) | (
            bool(units) and bool(path) and isinstance(path[-1], Loop)
        )
        if is_fetch.any():
            ahead = np.where(units[0] >= WARPGROUPS, _WIDE_AHEAD, _AHEAD) if units else 1
            stages = np.where(transfer.stages > 1, transfer.stages - 1 + ahead, 1)
            self._rounds[path].append((load, np.where(is_fetch, stages, np.inf)))
            tally.add("pipeline_sectors", sectors * is_fetch)
        self._waits[path, phase, load.indirections].append((load, requests * ~is_fetch))

    def _group(self, access: TileAccess, path: Path, found: Coverage) -> Group:
        """The access as the footprints see it: of one element, in a loop for each dimension."""
        axes = [
            axis
            for axis, size in zip(axes_of(access.shape), access.shape, strict=True)
            if size is not ONE
        ]
        loops = []
        for axis, extent in zip(axes, found.longest, strict=True):
            self._extents[name := f"extent {len(self._extents)}"] = extent
            loops.append(Loop(axis, access.line, term("launch", data=name)))
        address = _FirstGroup({axis: ZERO for axis in AXES if axis not in axes})(access.address)
        ones = np.ones(self.table.rows)
        return Group(
            [replace(access, address=address)], (*path, *loops), ones, ones, ones, ones, ones
        )

    def reuse(self, execution: Execution) -> Locality:
        execution.table = Table({**self.table.columns, **self._extents}, self.table.rows)
        found = locality(execution, self._requested, self._steps)
        kept = {key: amount for key, amount in found.events.items() if key[0] != "broadcast_misses"}
        return replace(found, events=kept)
