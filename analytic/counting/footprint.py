"""How much distinct memory a loop, a block or a run of blocks touches, for cache models."""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from kernelcast.analytic.arrays import Array, clamp
from kernelcast.analytic.counting.accesses import Group
from kernelcast.analytic.counting.bounds import Bounds
from kernelcast.analytic.counting.evaluate import by_axis
from kernelcast.analytic.counting.execution import Execution
from kernelcast.analytic.ir.algebra import split
from kernelcast.analytic.ir.geometry import BLOCK, BLOCKS, GRID, THREADS
from kernelcast.analytic.ir.terms import AXIS_LEAVES, ONE, Term, varies
from kernelcast.analytic.ir.tree import Buffer, Loop, Path
from kernelcast.analytic.profile import LINE_BYTES, REUSE_DISTANCES, SECTOR_BYTES, WINDOW_BLOCKS


@dataclass(frozen=True)
class Locality:
    """See the fields of the same names in Profile."""

    block_reuse: Array
    read_window_sectors: Array
    write_window_sectors: Array
    atomic_chain: Array


@dataclass(frozen=True)
class _Stream:
    """Accesses that walk through one buffer together, such as the points of a stencil."""

    groups: list[Group]
    loops: list[Loop]
    # By scope: all loops vary, then all but the outermost, and so on; then the windows of blocks.
    sectors: Array
    lines: Array
    iterations: Array

    @cached_property
    def ground(self) -> tuple[Buffer, bool, Any]:
        """Streams that cross one buffer in step from block to block cover nearly the same."""
        first = self.groups[0].first
        pace = frozenset((p, s) for p, s in by_axis(first.address).items() if varies(p, "block"))
        return first.buffer, first.kind == "load", pace or self.groups[0]


def locality(execution: Execution, requested: dict[Group, Array]) -> Locality:
    """`requested` holds the sectors that each group of global accesses asks for in the launch."""
    table = execution.table
    together: dict[Any, list[Group]] = defaultdict(list)
    for group in requested:
        first, loops = group.first, tuple(r for r in group.path if isinstance(r, Loop))
        together[split(first.address)[0], first.kind == "load", loops].append(group)
    sizes = {path: _sizes(execution, path) for path in {g[0].path for g in together.values()}}
    streams = [_stream(execution, g, *sizes[g[0].path]) for g in together.values()]

    # What one iteration of a loop touches is the distance of any reuse that the loop carries.
    touched: dict[tuple[Loop | None, Any], Any] = defaultdict(float)
    for stream in streams:
        for depth, loop in enumerate([None, *stream.loops]):
            touched[loop, stream.ground] = np.maximum(
                touched[loop, stream.ground], stream.lines[depth]
            )
    distance: dict[Loop | None, Any] = defaultdict(float)
    for (loop, _), lines in touched.items():
        distance[loop] += lines * LINE_BYTES
    reused: dict[Loop | None, Any] = defaultdict(float)
    atomic_chain = np.zeros(table.rows)
    in_step: dict[Any, list[Array]] = defaultdict(list)
    blocks = np.minimum(WINDOW_BLOCKS[:, None], table.blocks)
    for stream in streams:
        levels, first = len(stream.loops) + 1, stream.groups[0].first
        asked = reduce(np.add, [requested[group] for group in stream.groups])
        traffic = np.minimum(stream.sectors[:levels] * stream.iterations * table.blocks, asked)
        traffic = np.maximum.accumulate(np.concatenate([traffic, asked[None]]), axis=0)
        if first.kind == "load":
            carriers = [*stream.loops, stream.loops[-1] if stream.loops else None]
            for loop, saved in zip(carriers, traffic[1:] - traffic[:-1], strict=True):
                reused[loop] += saved
        elif first.kind == "atomic":
            atomic_chain += asked / np.maximum(stream.sectors[-1], 1)
        in_step[stream.ground].append(
            np.minimum(stream.sectors[levels:], traffic[0] * blocks / table.blocks)
        )
    per_buffer: dict[Any, list[Array]] = defaultdict(list)
    for ground, parts in in_step.items():
        buffer, is_load, _ = ground
        per_buffer[buffer, is_load].append(reduce(np.maximum, parts))
        if is_load and len(parts) > 1:
            repeated = reduce(np.add, parts)[0] - per_buffer[buffer, is_load][-1][0]
            nests = [stream.loops for stream in streams if stream.ground == ground]
            common = [None, *(loop for loop in nests[0] if all(loop in nest for nest in nests))]
            reused[common[-1]] += repeated * table.blocks
    windows = np.zeros((2, table.rows, len(WINDOW_BLOCKS)))
    for (_, is_load), parts in per_buffer.items():
        # Other streams through one buffer overlap more the more of it they cover.
        largest, total = reduce(np.maximum, parts), reduce(np.add, parts)
        windows[1 - is_load] += np.minimum(total, np.maximum(largest[-1], largest)).T
    reuse = np.zeros((table.rows, len(REUSE_DISTANCES)))
    for loop, sectors in reused.items():
        if np.count_nonzero(sectors):
            reuse += _binned(distance[loop], sectors)
    return Locality(reuse, windows[0], windows[1], atomic_chain)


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
    parts = {part: stride for part, stride in by_axis(first.address).items() if part is not ONE}
    # The stride and the count of each part of the address, after one that stands still.
    lattice = np.zeros((2, 1 + len(parts), *sizes[BLOCKS[0]].shape))
    lattice[1, 0] = 1
    offsets = np.array([table[split(m.address)[1]] for group in groups for m in group.members])
    grain = np.gcd.reduce(offsets, initial=SECTOR_BYTES)
    for position, (part, stride) in enumerate(parts.items(), 1):
        step, count = abs(table.evaluate(stride)), sizes.get(part)
        if count is None:
            axes = [axis for axis in part.leaves if axis.op in AXIS_LEAVES]
            ranges = {axis: (0, np.ceil(sizes[axis] - 1e-9).astype(np.int64) - 1) for axis in axes}
            low, high = Bounds(table.evaluate, ranges)(part)
            count = np.minimum(math.prod(sizes[axis] for axis in axes), high - low + 1.0)
            step = step * np.where(count > 1, (high - low) / np.maximum(count - 1, 1e-9), 1)
        lattice[0, position], lattice[1, position] = step, count
        if part.op != "thread":
            grain = np.gcd(grain, table[stride] * (lattice[1, position].max(axis=0) > 1))
    order = lattice[0].argsort(axis=0, kind="stable")
    cells = np.arange(order[0].size).reshape(order.shape[1:])
    steps, lengths = lattice.reshape(2, -1).take(order * cells.size + cells, axis=1)

    sectors, lines = _covered(steps, lengths, first.width, grain)
    if len(offsets) > 1:  # the box around all offsets, unless they lie far apart
        offsets.sort(axis=0)
        median = (offsets[len(offsets) // 2] + offsets[(len(offsets) - 1) // 2]) / 2
        longer, spare = _extend(steps, offsets - median)
        boxed = _covered(steps, lengths + longer, first.width + spare, grain)
        sectors, lines = np.minimum(boxed, (sectors * len(offsets), lines * len(offsets)))
    reached = execution.frequency(path).warps > 0
    loops = [region for region in path if isinstance(region, Loop)]
    return _Stream(groups, loops, sectors * reached, lines * reached, iterations)


def _extend(strides: Array, offsets: Array) -> tuple[Array, Array]:
    """Express offsets in steps along the axes. Return the steps added, and the bytes left."""
    left = offsets[:, None]
    longer = np.zeros(strides.shape)
    for axis in range(len(strides) - 1, 0, -1):
        steps = np.trunc(left / np.maximum(strides[axis], 1) + np.sign(left) * 0.1) * (
            strides[axis] > 0
        )
        longer[axis] = steps.max(axis=0) - steps.min(axis=0)
        left = left - steps * strides[axis]
    return longer, left.max(axis=0) - left.min(axis=0)


def _covered(strides: Array, counts: Array, width: Any, grain: Array) -> tuple[Array, Array]:
    """The sectors and lines that hold a lattice of addresses, whose strides ascend."""
    run = width + np.zeros(strides.shape[1:])  # contiguous bytes
    extent = run
    # Runs in a row, and rows at `pitch`.
    inner: Any = 1.0
    outer: Any = 1.0
    pitch: Any = 1.0
    for stride, count, span in zip(
        strides[1:], counts[1:], (strides * (counts - 1))[1:], strict=True
    ):
        runs = inner * outer
        joins = (runs == 1) & (stride <= np.maximum(run, SECTOR_BYTES))
        if np.count_nonzero(joins) < joins.size:
            clears = ~joins & (stride >= extent) & (count > 1)
            overlapped = np.minimum(outer * count, outer + span / pitch)
            inner = np.where(clears, runs, inner)
            outer = np.where(clears, count, np.where(joins, outer, overlapped))
            pitch = np.where(clears, stride, pitch)
        run, extent = run + span * joins, extent + span
    sectors = np.maximum((run + SECTOR_BYTES - grain) / SECTOR_BYTES, 1)
    lines = np.minimum(inner * outer * np.maximum(run / LINE_BYTES, 1), extent / LINE_BYTES + 1)
    return inner * outer * sectors, lines
