"""How much distinct memory a loop, a block or a run of blocks touches, for cache models."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import takewhile
from typing import Any

from kernelcast.analytic.arrays import Array, Sums, clamp, distinct_rows, may_hold, quotient
from kernelcast.analytic.counting.accesses import Group
from kernelcast.analytic.counting.bounds import Bounds
from kernelcast.analytic.counting.controls import control
from kernelcast.analytic.counting.execution import Execution, is_certain
from kernelcast.analytic.counting.lattices import ascending, covered, extend, interior
from kernelcast.analytic.counting.pipelines import is_bulk
from kernelcast.analytic.counting.table import Table, columns_behind
from kernelcast.analytic.executor.loaded import is_pointer
from kernelcast.analytic.ir.algebra import split
from kernelcast.analytic.ir.evaluate import RANDOM_INDEX_RANGE, by_axis
from kernelcast.analytic.ir.geometry import BLOCK, BLOCKS, GRID, THREADS
from kernelcast.analytic.ir.semantics import ENDLESS
from kernelcast.analytic.ir.terms import AXIS_LEAVES, ONE, ZERO, Term, leaves_of, varies, walk
from kernelcast.analytic.ir.tree import Branch, Line, Loop, Path
from kernelcast.analytic.profile import LINE_BYTES, REUSE_DISTANCES, SECTOR_BYTES, WINDOW_BLOCKS
from kernelcast.analytic.tracing import np

# Up to here, grouping equal rows takes longer than it saves.
_FEW_ROWS = 64


@dataclass(frozen=True)
class Locality:
    """See the fields of the same names in Profile."""

    block_reuse: Array
    read_window_sectors: Array
    write_window_sectors: Array
    certain_sectors: Array
    sparse_sectors: Array
    # Counts that follow from footprints, by event and line.
    events: dict[tuple[str, Line], Array]


@dataclass(frozen=True)
class _Stream:
    """Accesses that walk through one buffer together, such as the points of a stencil."""

    groups: list[Group]
    loops: list[Loop]
    # By scope: all loops vary, then all but the outermost, and so on; then the windows of blocks.
    sectors: Array
    lines: Array
    iterations: Array

    @property
    def is_certain(self) -> bool:
        """Whether no guess of ours decides what it touches."""
        return not self.groups[0].first.address.unknown and all(
            is_certain(g.path) for g in self.groups
        )

    @cached_property
    def memory(self) -> tuple[Any, bool]:
        """What it reads or writes: a buffer, or what lies at loaded pointers or offsets."""
        first = self.groups[0].first
        loaded = frozenset(
            part
            for part in by_axis(first.address)
            if part.unknown
            and (not varies(part, *AXIS_LEAVES) or any(map(is_pointer, walk([part]))))
        )
        return (first.buffer, loaded), first.kind == "load"

    @cached_property
    def ground(self) -> tuple[Any, bool, Any]:
        """Streams that cross one buffer in step from block to block cover nearly the same."""
        first = self.groups[0].first
        pace = frozenset(
            (p, s) for p, s in by_axis(interior(first.address)).items() if varies(p, "block")
        )
        return *self.memory, pace or self.groups[0]


def locality(
    execution: Execution, requested: Mapping[Group, Array], steps: Mapping[Group, Array]
) -> Locality:
    """`requested` holds each global group's sectors in the launch, and `steps` an atomic's."""
    table = execution.table
    together: dict[Any, list[Group]] = defaultdict(list)
    for group in requested:
        first, loops = group.first, tuple(r for r in group.path if isinstance(r, Loop))
        together[split(first.address)[0], first.kind == "load", loops].append(group)
    sizes = {path: _sizes(execution, path) for path in {g[0].path for g in together.values()}}
    streams = [_stream(execution, g, *sizes[g[0].path]) for g in together.values()]

    # What one iteration of a loop touches is the distance of any reuse that the loop carries.
    touched: Sums[tuple[Loop | None, Any]] = Sums()
    for stream in streams:
        for depth, loop in enumerate([None, *stream.loops]):
            touched[loop, stream.ground] = np.maximum(
                touched[loop, stream.ground], stream.lines[depth]
            )
    distance: Sums[Loop | None] = Sums()
    for (loop, _), lines in touched.items():
        distance.add(loop, lines * LINE_BYTES)
    reused: Sums[Loop | None] = Sums()
    events: Sums[tuple[str, Line]] = Sums()
    longest, sparse = np.zeros((2, table.rows))
    in_step: dict[Any, list[Array]] = defaultdict(list)
    whole: dict[Any, list[tuple[_Stream, Array]]] = defaultdict(list)
    blocks = np.minimum(WINDOW_BLOCKS[:, None], table.blocks)
    for stream in streams:
        levels, first = len(stream.loops) + 1, stream.groups[0].first
        asked = reduce(np.add, [requested[group] for group in stream.groups])
        active = table.blocks * reduce(
            np.maximum, (_active_share(execution, g.path) for g in stream.groups)
        )
        traffic = np.minimum(stream.sectors[:levels] * stream.iterations * active, asked)
        traffic = np.maximum.accumulate(np.concatenate([traffic, asked[None]]), axis=0)
        if first.kind == "load":
            carriers = [*stream.loops, stream.loops[-1] if stream.loops else None]
            for loop, saved in zip(carriers, traffic[1:] - traffic[:-1], strict=True):
                reused.add(loop, saved)
            if not varies(first.address, "block"):
                events.add(("common_sectors", first.line), traffic[0])
            if not varies(first.address, "thread") and stream.loops and not is_bulk(first):
                events.add(("broadcast_misses", first.line), traffic[0])
        elif queued := [steps[group] for group in stream.groups if group in steps]:
            hottest = np.maximum(1 / np.maximum(stream.lines[-1], 1), _hottest(first.address))
            chain = reduce(np.add, queued) * hottest
            events.add(("atomic_chain", first.line), np.maximum(chain - longest, 0))
            longest = np.maximum(longest, chain)
        # A line with one sector in use is fetched in halves all the same.
        own = np.minimum(stream.sectors[-1], traffic[0])
        sparse = sparse + own * clamp(2 * quotient(stream.lines[-1], stream.sectors[-1]) - 1, 0, 1)
        in_step[stream.ground].append(
            np.minimum(stream.sectors[levels:], traffic[0] * blocks / table.blocks)
        )
        whole[stream.memory].append((stream, in_step[stream.ground][-1][-1]))
    per_buffer: dict[Any, list[Array]] = defaultdict(list)
    for ground, parts in in_step.items():
        buffer, is_load, _ = ground
        per_buffer[buffer, is_load].append(reduce(np.maximum, parts))
        if is_load and len(parts) > 1:
            repeated = reduce(np.add, parts)[0] - per_buffer[buffer, is_load][-1][0]
            nests = [stream.loops for stream in streams if stream.ground == ground]
            common = [None, *(loop for loop in nests[0] if all(loop in nest for nest in nests))]
            reused.add(common[-1], repeated * table.blocks)
    windows = [np.zeros((table.rows, len(WINDOW_BLOCKS)))] * 2
    certain = np.zeros(table.rows)
    for (memory, is_load), parts in per_buffer.items():
        # Other streams through one buffer overlap more the more of it they cover.
        largest, total = reduce(np.maximum, parts), reduce(np.add, parts)
        distinct = _union(table, whole[memory, is_load], sizes)
        sectors = np.maximum(
            np.minimum(total, np.maximum(distinct, largest)), distinct * blocks / table.blocks
        )
        if (size := memory[0].given_bytes) is not ZERO:
            sectors = np.minimum(sectors, np.maximum(np.ceil(table[size] / SECTOR_BYTES), 1))
        windows[1 - is_load] = windows[1 - is_load] + sectors.T
        sure = [own for stream, own in whole[memory, is_load] if stream.is_certain]
        certain = certain + np.minimum(reduce(np.maximum, sure, 0 * certain), sectors[-1])
    reuse = np.zeros((table.rows, len(REUSE_DISTANCES)))
    for loop, sectors in reused.items():
        if may_hold(sectors):
            reuse = reuse + _binned(distance[loop], sectors)
    return Locality(reuse, windows[0], windows[1], certain, sparse, dict(events))


def _hottest(address: Term) -> float:
    """The share of the commonest value, where the user's data are the index."""
    varying = [part for part in by_axis(address) if part is not ONE]
    return varying[0].data[0].commonest_share if [p.op for p in varying] == ["element"] else 0.0


def _ranges(sizes: Mapping[Term, Any], scopes: Any = slice(None)) -> dict[Term, tuple[Any, Any]]:
    def last(size: Any) -> Array:
        return np.asarray(
            np.ceil((size[scopes] if np.ndim(size) > 1 else size) - 1e-9) - 1, np.int64
        )

    return {axis: (0, last(size)) for axis, size in sizes.items()}


def _union(table: Table, streams: list[tuple[_Stream, Array]], sizes: Mapping[Path, Any]) -> Array:
    """The distinct sectors of several streams. Each adds what lies beyond those before it."""
    if len(streams) == 1:
        return streams[0][1]
    ends = []
    for stream, _ in streams:
        group = stream.groups[0]
        low, high = Bounds(table.evaluate, _ranges(sizes[group.path][0], -1))(
            split(group.first.address)[0]
        )
        offsets = [table[split(m.address)[1]] for g in stream.groups for m in g.members]
        ends.append([low + np.min(offsets, 0), high + np.max(offsets, 0) + SECTOR_BYTES])
    (lows, highs), sectors = np.array(ends, float).swapaxes(0, 1), np.array([s for _, s in streams])
    density, union = sectors / np.maximum(highs - lows, 1), sectors[0]
    for new in range(1, len(streams)):
        shared = np.minimum(highs[:new], highs[new]) - np.maximum(lows[:new], lows[new])
        known = (np.maximum(shared, 0) * np.minimum(density[:new], density[new])).sum(axis=0)
        union = union + np.maximum(sectors[new] - known, 0)
    return np.asarray(np.maximum(union, sectors.max(axis=0)))


def _binned(distance: Array, amount: Array) -> Array:
    """Share each amount between the two nearest of REUSE_DISTANCES."""
    positions = np.arange(len(REUSE_DISTANCES))
    at = np.interp(np.log2(np.maximum(distance, 1)), np.log2(REUSE_DISTANCES), positions)
    shares: Array = np.maximum(1 - np.abs(at[:, None] - positions), 0) * amount[:, None]
    return shares


def _sizes(execution: Execution, path: Path) -> tuple[dict[Term, Any], Array]:
    """How many values each axis takes, by scope and configuration, and each scope's iterations."""
    table = execution.table
    loops = {depth: region for depth, region in enumerate(path, 1) if isinstance(region, Loop)}
    scopes = np.arange(len(loops) + 1 + len(WINDOW_BLOCKS))[:, None]
    sizes: dict[Term, Any] = {axis: table[size] for axis, size in zip(THREADS, BLOCK, strict=True)}
    blocks = WINDOW_BLOCKS[np.maximum(scopes - len(loops) - 1, 0)]
    for axis, size in zip(BLOCKS, GRID, strict=True):
        sizes[axis] = clamp(blocks, 1, table[size])
        blocks = blocks / table[size]
    iterations = [np.ones(table.rows)]
    for level, (depth, loop) in enumerate(loops.items()):
        trips = np.maximum(execution.trips(path[:depth], by_thread=True), 1)
        sizes[loop.counter] = np.where((scopes <= level) | (scopes > len(loops)), trips, 1)
        iterations.append(iterations[-1] * trips)
    return sizes, np.array(iterations)


def _stream(
    execution: Execution, groups: list[Group], sizes: dict[Term, Any], iterations: Array
) -> _Stream:
    table, path, first = execution.table, groups[0].path, groups[0].first
    loops = [region for region in path if isinstance(region, Loop)]
    width: Any = groups[0].width if is_bulk(first) else first.width
    row: Any = slice(None)
    if table.rows > _FEW_ROWS and not is_bulk(first):
        addresses = (member.address for group in groups for member in group.members)
        leaves = leaves_of([*addresses, *(loop.trips for loop in loops)])
        table, sizes, row = _distinct(table, sizes, leaves)
    forms = dict.fromkeys((first.address, interior(first.address)))
    touched = zip(*(_touched(table, groups, one, width, sizes) for one in forms), strict=True)
    reached = execution.frequency(path).warps > 0
    sectors, lines = (reduce(np.minimum, amounts)[:, row] * reached for amounts in touched)
    return _Stream(groups, loops, sectors, lines, iterations)


def _distinct(
    table: Table, sizes: dict[Term, Any], leaves: frozenset[Term]
) -> tuple[Table, dict[Term, Any], Array]:
    """The configurations that differ in these leaves or their sizes, and where each row went."""
    # A window of blocks fills the grid's axes in order.
    last = max((position for position, axis in enumerate(BLOCKS, 1) if axis in leaves), default=0)
    columns = [table.columns[name] for name in columns_behind(leaves.union(BLOCKS[:last]))]
    columns += [sizes[leaf][-1] for leaf in leaves if leaf.op == "counter" and leaf in sizes]
    first, row = distinct_rows(columns, table.rows)
    return table.take(first), {axis: size[..., first] for axis, size in sizes.items()}, row


def _touched(
    table: Table, groups: list[Group], address: Term, width: Any, sizes: dict[Term, Any]
) -> tuple[Array, Array]:
    """Sectors and lines, by scope and configuration."""
    path = groups[0].path
    parts = {part: stride for part, stride in by_axis(address).items() if part is not ONE}
    # The stride and the count of each part of the address, after one that stands still.
    still = np.zeros(sizes[BLOCKS[0]].shape)
    lattice = [(still, still + 1)]
    offsets = np.array([table[split(m.address)[1]] for group in groups for m in group.members])
    grain = np.gcd.reduce(offsets, initial=SECTOR_BYTES)
    loops = [region for region in path if isinstance(region, Loop)]
    sizes = sizes | _longest(table, loops, address, sizes)
    for part in sorted(parts, key=lambda part: part.unknown):
        stride = parts[part]
        step, count = abs(table.evaluate(stride)), sizes.get(part)
        if count is None:
            own = {axis: sizes[axis] for axis in part.leaves if axis.op in AXIS_LEAVES}
            low, high = Bounds(table.evaluate, _ranges(own))(part)
            points, values = math.prod(own.values()), high - (low - 1.0)
            if part.unknown:
                points = np.minimum(points, _loaded_values(table, part, own))
            is_free = part.unknown and part.op != "within" and values >= RANDOM_INDEX_RANGE
            # Nothing bounds such an index, so each work item may have its own.
            items = (sizes[a] for a in own if a.op != "counter" or _is_grid_stride(a, loops))
            values = np.where(is_free, np.maximum(values, math.prod(items)), values)
            count = np.minimum(points, values)
            step = step * np.where(count > 1, (values - 1) / np.maximum(count - 1, 1e-9), 1)
            # What is counted on from it is then a segment of its own.
            below = width + sum(gap * np.maximum(number - 1, 0) for gap, number in lattice)
            step = np.where(is_free & (below > width), np.maximum(step, below), step)
        lattice.append((still + step, still + count))
        if part.op != "thread":
            grain = np.gcd(grain, table[stride] * (lattice[-1][1].max(axis=0) > 1))
    steps, lengths = ascending(*map(np.array, zip(*lattice, strict=True)))

    sectors, lines = covered(steps, lengths, width, grain)
    if len(offsets) > 1:  # the box around all offsets, unless they lie far apart
        offsets = np.sort(offsets, axis=0)
        median = (offsets[len(offsets) // 2] + offsets[(len(offsets) - 1) // 2]) / 2
        longer, spare = extend(steps, offsets - median)
        boxed = covered(steps, lengths + longer, width + spare, grain)
        sectors, lines = (
            np.minimum(box, one * len(offsets))
            for box, one in zip(boxed, (sectors, lines), strict=True)
        )
    return sectors, lines


def _loaded_values(table: Table, part: Term, sizes: Mapping[Term, Any]) -> Any:
    """An index that is one loaded value has no more values than places it is loaded from."""
    inner = part.args[0] if part.op == "within" else part
    if inner.op != "load" or len(inner.args) > 1 or inner.args[0].unknown:
        return np.inf
    low, high = Bounds(table.evaluate, _ranges(sizes))(inner.args[0])
    return (high - low) / max(inner.data.bits // 8, 1) + 1


def _active_share(execution: Execution, path: Path) -> Any:
    """The share of warps that pass the tests of their block's position before any loop."""
    guards = tuple(takewhile(lambda region: isinstance(region, Branch), path))
    if not any(varies(control(region), "block") for region in guards) or not is_certain(guards):
        return 1.0
    return execution.frequency(guards).warps


def _is_grid_stride(counter: Term, loops: list[Loop]) -> bool:
    return any(loop.counter is counter and varies(loop.trips, "block") for loop in loops)


def _longest(
    table: Table, loops: list[Loop], address: Term, sizes: dict[Term, Any]
) -> dict[Term, Any]:
    """Threads that walk the same addresses for different lengths reach as far as the longest."""
    found: dict[Term, Any] = {}
    for loop in loops:
        axes = {leaf for leaf in loop.trips.leaves if leaf.op in AXIS_LEAVES}
        if axes and loop.counter in address.leaves and axes.isdisjoint(address.leaves):
            most = Bounds(table.evaluate, _ranges(sizes | found, -1))(loop.trips)[1]
            *inner, whole = sizes[loop.counter]
            whole = np.where(most < ENDLESS // 2, np.maximum(most, whole), whole)
            found[loop.counter] = np.array([*inner, whole])
    return found
