"""Runs a sample of warps down one path of loops and branches.

A point is one warp of one block in one iteration of each loop, with a weight for the points that
it stands for. Each axis is cut where a condition can change. Between cuts one point is exact,
and only the rest is sampled, so the cost does not grow with the problem.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache, reduce
from typing import Any

import numpy as np

from kernelcast.analytic.arrays import Array, ceil_div, clamp
from kernelcast.analytic.counting.bounds import Bounds
from kernelcast.analytic.counting.evaluate import Evaluator
from kernelcast.analytic.counting.table import Table
from kernelcast.analytic.counting.warps import Warps, warps_of
from kernelcast.analytic.ir.geometry import BLOCK, BLOCKS, GRID, THREADS
from kernelcast.analytic.ir.semantics import ENDLESS
from kernelcast.analytic.ir.terms import (
    AXIS_LEAVES,
    REMEMBERED,
    Term,
    is_fixed,
    leaves_of,
    linear_in,
    varies,
    walk,
)
from kernelcast.analytic.ir.tree import Access, Branch, Loop, Path
from kernelcast.analytic.profile import LINE_BYTES

# A configuration with no more points than this is enumerated.
_EXHAUSTIVE = 512
# A point costs far less where all lanes do the same.
_EXHAUSTIVE_UNIFORM = 4096
# Otherwise, the points spent on axes that change the count, or only the addresses, irregularly.
_COUNT_POINTS, _ADDRESS_POINTS = 256, 16
# Irrational steps, one for each axis, that keep samples from falling in with a period in the code.
_STEPS = np.array([2**0.5, (1 + 5**0.5) / 2, 3**0.5, 7**0.5, 11**0.5, 13**0.5, 19**0.5])
_LOGIC = ("both", "either", "not")


def control(region: Loop | Branch) -> Term:
    return region.trips if isinstance(region, Loop) else region.condition


def _tests(value: Term) -> Iterator[Term]:
    """The comparisons that a condition is made of."""
    if value.op in _LOGIC:
        for arg in value.args:
            yield from _tests(arg)
    elif value.op != "chance":
        yield value


@lru_cache(maxsize=1024)
def control_leaves(path: Path) -> frozenset[Term]:
    """What decides how often the end of the path is reached."""
    leaves = leaves_of(test for region in path for test in _tests(control(region)))
    by_lane = any(control(region).unknown and varies(control(region), "thread") for region in path)
    return leaves | ({THREADS[0]} if by_lane else set())


@lru_cache(REMEMBERED)
def _slope(value: Term, axis: Term) -> tuple[Term, Term] | None:
    """Offset and slope along the axis, where the slope is the same throughout a launch."""
    linear = linear_in(value, axis)
    return linear if linear and not (linear[1].unknown or varies(linear[1], *AXIS_LEAVES)) else None


class _AtPoints(Evaluator):
    """Values as points x lanes. What the configuration decides is computed once, in its table."""

    def __init__(self, table: Table, rows: Mapping[Any, Array], warps: Warps | None) -> None:
        super().__init__(lambda leaf: rows[leaf][:, None])
        self._table, self._rows, self._warps = table, rows, warps

    def _compute(self, value: Term) -> Any:
        if is_fixed(value):
            found = self._table.evaluate(value)
            return found[self._rows["config"], None] if np.ndim(found) else found
        if value.op == "thread" and self._warps:
            return self._warps.indices[self._rows["warp"], value.data]
        return super()._compute(value)


class Points:
    """Sampled warps, in rows that are sorted by configuration."""

    def __init__(
        self, table: Table, warp_size: int, path: Path, accesses: Sequence[Access]
    ) -> None:
        self.table = table
        self.path = path
        self.accesses = accesses
        self.leaves = control_leaves(path) | leaves_of(access.address for access in accesses)
        self.endless = np.zeros(table.rows, dtype=np.int64)  # the depth of a loop that never ends
        self.rows: dict[Any, Array] = {
            "config": np.arange(table.rows),
            **dict.fromkeys(("weight", "share"), np.ones(table.rows)),  # the share of the budget
            "mask": np.ones((table.rows, 1), dtype=bool),
        }
        # Each global access's address takes every multiple of this, from the point's on.
        self.rows |= dict.fromkeys(accesses, np.full(table.rows, LINE_BYTES))
        self._warps: Warps | None = None
        self._axes = 0
        counters = [region.counter for region in path if isinstance(region, Loop)]
        axes = [axis for axis in BLOCKS if axis in self.leaves] + counters
        self._steps = {axis: self._alignment_steps(axis) for axis in axes}
        self.evaluate = _AtPoints(table, self.rows, None)
        has_lanes = not self.leaves.isdisjoint(THREADS)
        self.is_small = self._size(warp_size) <= (_EXHAUSTIVE if has_lanes else _EXHAUSTIVE_UNIFORM)
        if has_lanes:
            self._spread_warps(warp_size)
        for axis, size in zip(BLOCKS[::-1], GRID[::-1], strict=True):
            if axis in self.leaves:
                blocks = self._uniform(size)
                self.rows["weight"] = self.rows["weight"] / blocks
                self._spread(axis, blocks, path)
        for depth, region in enumerate(path):
            if isinstance(region, Loop):
                self._enter(region, depth)
            else:
                self._branch(region.condition)

    def _uniform(self, value: Term) -> Array:
        return self.table[value][self.rows["config"]]

    def take(self, rows: Any) -> None:
        self.rows = {key: column[rows] for key, column in self.rows.items()}
        self.evaluate = _AtPoints(self.table, self.rows, self._warps)

    def _bounds(self, ahead: Path, current: Mapping[Term, Array] | None = None) -> Bounds:
        """Bounds for each point, over its lanes and over the axes that are still to come."""
        ranges: dict[Term, tuple[Any, Any]] = {
            axis: (0, np.maximum(size[:, None] - 1, 0)) for axis, size in (current or {}).items()
        }
        for axis, size in zip(THREADS + BLOCKS, BLOCK + GRID, strict=True):
            if axis not in self.leaves or axis in self.rows:
                continue
            if axis.op == "thread" and self._warps:
                ends = self._warps.ends[self.rows["warp"], axis.data]
                ranges[axis] = (ends[:, :1], ends[:, 1:])
            else:
                ranges[axis] = (0, self.evaluate(size) - 1)
        bounds = Bounds(self.evaluate, ranges)
        for loop in ahead:
            if isinstance(loop, Loop) and loop.counter in self.leaves:
                ranges[loop.counter] = (0, clamp(bounds(loop.trips)[1] - 1, 0, 2**40))
        return bounds

    def _size(self, warp_size: int) -> Array:
        """How many points each configuration has on the axes that matter."""
        size = np.ones((self.table.rows, 1))
        if not self.leaves.isdisjoint(THREADS):
            size *= ceil_div(self.table.threads, warp_size)[:, None]
        ranges = None
        for axis in [axis for axis in self._steps if axis in self.leaves]:
            matters: Any = axis in control_leaves(self.path) or self._is_irregular(axis)
            for step in self._steps[axis].values():
                matters = matters | (step[:, None] < LINE_BYTES)
            if matters is not False:
                ranges = ranges or self._bounds(self.path).ranges
                size = size * (ranges[axis][1] * matters + 1)
        return size[:, 0]

    def _is_irregular(self, axis: Term) -> bool:
        return any(_slope(access.address, axis) is None for access in self.accesses)

    def _alignment_steps(self, axis: Term) -> dict[Access, Array]:
        """Moving all lanes by the same amount changes only how they fall on cache lines."""
        steps = {
            access: np.gcd(self.table[linear[1]], LINE_BYTES)
            for access in self.accesses
            if axis in access.address.leaves
            and access.buffer.space != "shared"
            and (linear := _slope(access.address, axis))
        }
        return {a: step for a, step in steps.items() if np.count_nonzero(step < LINE_BYTES)}

    def _spread_warps(self, warp_size: int) -> None:
        self._warps, starts = warps_of([self.table[size] for size in BLOCK], warp_size)
        warps = ceil_div(self.table.threads, warp_size)
        parent, warp = _repeat(warps)
        self.take(parent)
        self.rows["warp"] = starts[parent] + warp
        self.rows["mask"] = self._warps.is_active[self.rows["warp"]]
        self.rows["weight"] = self.rows["share"] = 1 / warps[parent]

    def _enter(self, loop: Loop, depth: int) -> None:
        trips, mask = self.evaluate(loop.trips), self.rows["mask"]
        trips = trips + np.zeros((len(mask), 1), dtype=np.int64)
        most = trips[:, 0] if trips.shape[1] == 1 else trips.max(axis=1, where=mask, initial=0)
        endless = most >= ENDLESS // 2
        if np.count_nonzero(endless):
            self.endless[self.rows["config"][endless]] = depth + 1
            most = np.where(endless, 0, most)
        most, ahead = np.maximum(most, 0), self.path[depth + 1 :]
        if trips.shape[1] == 1 or not np.count_nonzero(mask & (trips < most[:, None])):
            self._spread(loop.counter, most, ahead)
            return
        least = trips.min(axis=1, where=mask, initial=ENDLESS)
        parent = self._spread(loop.counter, most, ahead, (least, most))
        (ragged,) = (self.rows[loop.counter] >= least[parent]).nonzero()
        mask = self.rows["mask"] = self.rows["mask"].copy()
        mask[ragged] &= self.rows[loop.counter][ragged, None] < trips[parent[ragged]]

    def _branch(self, condition: Term) -> None:
        if not condition.unknown:
            self.rows["mask"] = self.rows["mask"] & (self.evaluate(condition) != 0)
        else:
            chance = self._probability(condition) * self.rows["mask"]
            self.rows["mask"] = chance > 0
            if any(value.op == "chance" and varies(value, "thread") for value in walk([condition])):
                self.rows["chance"] = self.rows.get("chance", 1.0) * chance
            else:
                self.rows["weight"] = self.rows["weight"] * chance.max(axis=1)
        alive = self.rows["mask"].any(axis=1)
        if np.count_nonzero(alive) < alive.size:
            self.take(alive)

    def _probability(self, condition: Term) -> Any:
        if condition.op == "chance":
            return condition.data
        if not condition.unknown:
            return (self.evaluate(condition) != 0).astype(float)
        one, *other = map(self._probability, condition.args)
        if condition.op == "not":
            return 1 - one
        return one * other[0] if condition.op == "both" else one + other[0] - one * other[0]

    def _windows(
        self, axis: Term, size: Array, ahead: Path
    ) -> tuple[list[tuple[Array, Array]], bool]:
        """The stretches of an axis in which a later condition can go either way."""
        windows, irregular, bounds = [], False, None
        for region in ahead:
            for test in _tests(control(region)):
                if axis not in test.leaves:
                    continue
                is_linear = test.op in ("negative", "zero", "until_reached")
                linear = _slope(test.args[0], axis) if is_linear else None
                irregular |= linear is None or isinstance(region, Loop)
                if linear:
                    bounds = bounds or self._bounds(ahead, {axis: size})
                    low, high = (end.ravel() for end in map(np.asarray, bounds(linear[0])))
                    low, slope = low - (test.op == "zero"), self._uniform(linear[1])
                    rising, steep = slope > 0, np.maximum(np.abs(slope), 1)
                    start = np.where(rising, -(high // steep), low // steep + 1)
                    windows.append((start, np.where(rising, -(low // steep), high // steep + 1)))
        return windows, irregular

    def _spread(self, axis: Term, size: Array, ahead: Path, *more: tuple[Array, Array]) -> Array:
        """Replace each point by points along an axis. Return each new point's parent."""
        windows, irregular = self._windows(axis, size, ahead)
        budget: Any = _COUNT_POINTS if irregular else _ADDRESS_POINTS * self._is_irregular(axis)
        is_sampled = budget or windows or more or self._steps[axis]
        part: Any = 1.0
        index: Any = 0
        if windows or more:
            row, start, length, rough = _stretches(size, [*windows, *more])
            budget = np.where(rough, _COUNT_POINTS, budget)
            part = np.maximum(length / size[row], 0.25 / np.bincount(row)[row])
        else:
            (row,) = size.nonzero()
            start, length = np.zeros(len(row), dtype=np.int64), size[row]
        share, stride = self.rows["share"][row] * part, length
        if is_sampled:
            config, matters = self.rows["config"][row], budget > 0
            for step in self._steps[axis].values():
                matters = matters | (step[config] < LINE_BYTES)
            wanted = np.where(self.is_small[config] & matters, length, np.rint(share * budget))
            count = clamp(wanted, 1, length).astype(np.int64)
            segment, index = _repeat(count)
            row, start = row[segment], start[segment]
            share, stride = (share / count)[segment], (length / count)[segment]
        if is_sampled or len(row) < len(size):
            self.take(row)

        config, has_gaps = self.rows["config"], stride > 1
        ordinal = np.arange(len(config)) - config.searchsorted(config)
        self._axes += 1
        jitter = (0.5 + ordinal * _STEPS[self._axes % len(_STEPS)]) % 1
        self.rows[axis] = start + ((index + jitter * has_gaps) * stride).astype(np.int64)
        self.rows["weight"], self.rows["share"] = self.rows["weight"] * stride, share
        for access, step in self._steps[axis].items():
            skipped = np.where(has_gaps, step[config], LINE_BYTES)
            self.rows[access] = np.minimum(self.rows[access], skipped)
        return row

    def thin(self, weight: Array) -> Array:
        """Keep a few points of each large configuration, by weight. Return their new weights."""
        config, configs = self.rows["config"], self.table.rows
        if len(config) <= _ADDRESS_POINTS or self.is_small.all():
            return weight
        total = np.bincount(config, weight, configs)
        thinned = (
            ~self.is_small
            & (np.bincount(config, minlength=configs) > _ADDRESS_POINTS)
            & (total > 0)
        )
        # In integers, so that the choice does not depend on the other configurations.
        ticks = np.where(
            thinned[config], weight / np.maximum(total[config], 1e-300) * 2**32, 0
        ).astype(np.int64)
        reached = ticks.cumsum()
        reached -= (reached - ticks)[config.searchsorted(config)]
        interval = 2**32 // _ADDRESS_POINTS
        hits = (reached + interval // 3) // interval - (reached - ticks + interval // 3) // interval
        weight = np.where(thinned[config], hits * total[config] / _ADDRESS_POINTS, weight)
        kept = weight > 0
        self.take(kept)
        return weight[kept]


def _stretches(
    size: Array, windows: list[tuple[Array, Array]]
) -> tuple[Array, Array, Array, Array]:
    """Cut each row's axis at the windows: row, start, length, and whether a window holds it."""
    cuts = np.zeros((len(size), 2 + 2 * len(windows)), dtype=np.int64)
    for column, end in enumerate((size, *(end for window in windows for end in window))):
        cuts[:, column] = end
    cuts = clamp(cuts, 0, size[:, None])
    cuts.sort(axis=1)
    lengths = cuts[:, 1:] - cuts[:, :-1]
    row, position = lengths.nonzero()
    start = cuts[row, position]
    inside = [(start >= first[row]) & (start < last[row]) for first, last in windows]
    return row, start, lengths[row, position], reduce(np.logical_or, inside)


def _repeat(counts: Array) -> tuple[Array, Array]:
    """Each position `counts` times, and the number of each repetition."""
    parent = np.arange(len(counts)).repeat(counts)
    return parent, np.arange(len(parent)) - (counts.cumsum() - counts)[parent]
