"""Runs a sample of warps down one path of loops and branches.

A point is one warp of one block in one iteration of each loop, with a weight for the points that
it stands for. Each axis is cut where a condition can change. Between cuts one point is exact,
or one period of a pattern. Only the rest is sampled, so the cost does not grow with the problem.
The samples are dealt out to replicates, whose disagreement says when more are needed.
"""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

from kernelcast.analytic.arrays import Array, always_holds, at, ceil_div, clamp, may_hold, quotient
from kernelcast.analytic.counting.bounds import Bounds
from kernelcast.analytic.counting.controls import control, control_leaves, is_stepped, tests_in
from kernelcast.analytic.counting.patterns import (
    NEVER,
    jumps,
    period,
    sign_tests,
    slope,
    together,
    unsettled,
)
from kernelcast.analytic.counting.stretches import fractions, repeated, stretches
from kernelcast.analytic.counting.table import Table
from kernelcast.analytic.counting.warps import Warps, warps_of
from kernelcast.analytic.ir.evaluate import Evaluator, operations_in, scramble
from kernelcast.analytic.ir.geometry import BLOCK, BLOCKS, GRID, THREADS
from kernelcast.analytic.ir.semantics import ENDLESS
from kernelcast.analytic.ir.terms import (
    Term,
    is_fixed,
    leaves_of,
    varies,
    walk,
)
from kernelcast.analytic.ir.tree import Access, Loop, Path
from kernelcast.analytic.profile import LINE_BYTES
from kernelcast.analytic.tracing import np

# A configuration with no more points than this is enumerated.
_EXHAUSTIVE = 512
# A point costs far less where all lanes do the same.
_EXHAUSTIVE_UNIFORM = 4096
# Otherwise, the points spent on axes that change the count, or only the addresses, irregularly.
_COUNT_POINTS, _ADDRESS_POINTS = 256, 16
# Each step up in effort takes this many times the points.
GROWTH = 16
_REPLICATES = 8


class _AtPoints(Evaluator):
    """Values as points x lanes. What the configuration decides is computed once, in its table."""

    def __init__(self, table: Table, rows: Mapping[Any, Array], warps: Warps | None) -> None:
        super().__init__(lambda leaf: rows[leaf][:, None])
        self._table, self._rows, self._warps = table, rows, warps

    def _compute(self, value: Term) -> Any:
        if is_fixed(value):
            found = self._table.evaluate(value)
            return at(found, (self._rows["config"], None)) if np.ndim(found) else found
        if value.op == "thread" and self._warps:
            return at(self._warps.indices, (self._rows["warp"], value.data))
        return super()._compute(value)


class Points:
    """Sampled warps, in rows that are sorted by configuration."""

    def __init__(
        self, table: Table, warp_size: int, path: Path, accesses: Sequence[Access], effort: int
    ) -> None:
        self.table = table
        self.effort = effort
        self.path = path
        self.accesses = accesses
        self.leaves = control_leaves(path) | leaves_of(access.address for access in accesses)
        self.endless = np.zeros(table.rows, dtype=np.int64)  # the depth of a loop that never ends
        self.rows: dict[Any, Array] = {
            "config": np.arange(table.rows),
            **dict.fromkeys(("weight", "share"), np.ones(table.rows)),  # the share of the budget
            "mask": np.ones((table.rows, 1), dtype=bool),
            "replicate": np.full(table.rows, -1),  # while the point is exact
        }
        # By configuration: the weight that each replicate was given, and whether a few points
        # that were not sampled could outweigh the rest.
        self._dealt = np.zeros((table.rows, _REPLICATES))
        self._may_hide, self._thinned = np.zeros((2, table.rows), dtype=bool)
        # Each global access's address takes every multiple of this, from the point's on.
        self.rows |= dict.fromkeys(accesses, np.full(table.rows, LINE_BYTES))
        self._warps: Warps | None = None
        self._axes = 0
        counters = [region.counter for region in path if isinstance(region, Loop)]
        axes = [axis for axis in BLOCKS if axis in self.leaves] + counters
        self._steps = {axis: self._alignment_steps(axis) for axis in axes}
        self.evaluate = _AtPoints(table, self.rows, None)
        has_lanes = not self.leaves.isdisjoint(THREADS)
        few = _EXHAUSTIVE if has_lanes else _EXHAUSTIVE_UNIFORM
        self.is_small = self._size(warp_size) <= few
        self._affordable = few * GROWTH**effort
        if has_lanes:
            self._spread_warps(warp_size)
        for axis, size in zip(BLOCKS[::-1], GRID[::-1], strict=True):
            if axis in self.leaves:
                blocks = self._uniform(size)
                self.rows["weight"] = self.rows["weight"] / blocks
                self._spread(axis, blocks, path)
        # The warps that the points start from.
        self.origins = dict(self.rows)
        self.rows["origin"] = np.arange(self.count)
        for depth, region in enumerate(path):
            if isinstance(region, Loop):
                self._enter(region, depth)
            else:
                self._branch(region.condition)

    def _uniform(self, value: Term) -> Array:
        return self._by_point(self.table[value])

    def _by_point(self, column: Array) -> Array:
        return at(column, self.rows["config"])

    def _of(self, values: Any, config: Array) -> Any:
        """Values by configuration, as something that broadcasts against these points."""
        return at(values, config) if self.table.rows > 1 and np.ndim(values) else values

    @property
    def count(self) -> int:
        count: int = self.rows["config"].shape[0]
        return count

    def take(self, rows: Any) -> None:
        self.rows = {key: at(column, rows) for key, column in self.rows.items()}
        self.evaluate = _AtPoints(self.table, self.rows, self._warps)

    def _bounds(self, ahead: Path, current: Mapping[Term, tuple[Any, Any]] | None = None) -> Bounds:
        """Bounds for each point, over its lanes and over the axes that are still to come."""
        ranges = dict(current or {})
        for axis, size in zip(THREADS + BLOCKS, BLOCK + GRID, strict=True):
            if axis not in self.leaves or axis in self.rows or axis in ranges:
                continue
            if axis.op == "thread" and self._warps:
                ends = at(self._warps.ends, (self.rows["warp"], axis.data))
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
            size = size * ceil_div(self.table.threads, warp_size)[:, None]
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
        return any(slope(access.address, axis) is None for access in self.accesses)

    def may_hide_patterns(self, access: Access) -> bool:
        """Whether a few samples could all agree, and yet miss a common kind of request."""
        by_lane = (value for value in map(control, self.path) if varies(value, "thread"))
        return any(slope(access.address, axis) is None for axis in BLOCKS) or any(
            "mod" in operations_in(value) for value in by_lane
        )

    def samples(self, access: Access) -> Array:
        """For each configuration, whether the points show only some of the access's patterns."""
        is_irregular = any(slope(access.address, axis) is None for axis in self._steps)
        return np.asarray(self._thinned | (~self.is_small & is_irregular))

    def _alignment_steps(self, axis: Term) -> dict[Access, Array]:
        """Moving all lanes by the same amount changes only how they fall on cache lines."""
        steps = {
            access: np.gcd(self.table[linear[1]], LINE_BYTES)
            for access in self.accesses
            if axis in access.address.leaves
            and access.buffer.space != "shared"
            and (linear := slope(access.address, axis))
        }
        return {a: step for a, step in steps.items() if may_hold(step < LINE_BYTES)}

    def _spread_warps(self, warp_size: int) -> None:
        self._warps, starts = warps_of([self.table[size] for size in BLOCK], warp_size)
        warps = ceil_div(self.table.threads, warp_size)
        parent, warp = repeated(warps)
        self.take(parent)
        self.rows["number"], self.rows["warp"] = warp, at(starts, parent) + warp
        self.rows["mask"] = at(self._warps.is_active, self.rows["warp"])
        self.rows["weight"] = self.rows["share"] = 1 / at(warps, parent)

    def _enter(self, loop: Loop, depth: int) -> None:
        trips, mask = self.evaluate(loop.trips), self.rows["mask"]
        trips = trips + np.zeros((self.count, 1), dtype=np.int64)
        most = trips[:, 0] if trips.shape[1] == 1 else np.where(mask, trips, 0).max(axis=1)
        endless = most >= ENDLESS // 2
        if np.count_nonzero(endless):
            self.endless[self.rows["config"][endless]] = depth + 1
            most = np.where(endless, 0, most)
        most, ahead = np.maximum(most, 0), self.path[depth + 1 :]
        if trips.shape[1] == 1 or not may_hold(mask & (trips < most[:, None])):
            self._spread(loop.counter, most, ahead)
            return
        least = np.where(mask, trips, ENDLESS).min(axis=1)
        parent = self._spread(loop.counter, most, ahead, (least, most))
        self.rows["mask"] = self.rows["mask"] & (
            self.rows[loop.counter][:, None] < at(trips, parent)
        )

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
        if not always_holds(alive):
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

    def _pattern(
        self, axis: Term, size: Array, ahead: Path
    ) -> tuple[list[tuple[Array, Array]], Any]:
        """The stretches of an axis in which a later condition can go either way, and by
        configuration the period with which the conditions repeat outside them.
        """
        windows, bounds = [], None
        cycle: Any = 1
        for region in ahead:
            tests = [test for test in tests_in(control(region)) if axis in test.leaves]
            for test in (*tests, *(sign for one in tests for sign in sign_tests(one, axis))):
                is_linear = test.op in ("negative", "zero", "until_reached")
                if linear := is_linear and slope(test.args[0], axis):
                    whole = (0, np.maximum(size[:, None] - 1, 0))
                    bounds = bounds or self._bounds(ahead, {axis: whole})
                    low, high = (end.ravel() for end in map(np.asarray, bounds(linear[0])))
                    low = low - (test.op == "zero")
                    step = self._of(self.table[linear[1]], self.rows["config"])
                    rising, steep = step > 0, np.maximum(np.abs(step), 1)
                    start = np.where(rising, -(high // steep), low // steep + 1)
                    windows.append((start, np.where(rising, -(low // steep), high // steep + 1)))
                    if test.op != "until_reached":
                        continue
                own = period(self.table, test, axis)
                if self.effort and np.any(own == NEVER) and not is_stepped(test):
                    never = self._by_point(np.full(self.table.rows, own == NEVER))
                    windows.append(self._window(test, axis, size * never, ahead))
                    own = np.where(own == NEVER, 1, own)
                cycle = together(cycle, own)
        return windows, cycle

    def _window(self, test: Term, axis: Term, size: Array, ahead: Path) -> tuple[Array, Array]:
        def is_constant(first: Array, last: Array) -> Array:
            return np.asarray(np.equal(*self._bounds(ahead, {axis: (first, last)})(test)))

        return unsettled(is_constant, size)

    def _spread(self, axis: Term, size: Array, ahead: Path, *more: tuple[Array, Array]) -> Array:
        """Replace each point by points along an axis. Return each new point's parent."""
        windows, repeat = self._pattern(axis, size, ahead)
        is_irregular = self._is_irregular(axis)
        if not (windows or more or is_irregular or self._steps[axis] or np.any(repeat > 1)):
            row = np.arange(self.count)
            if not size.all():
                self.take(row := size.nonzero()[0])
                size = size[row]
            self.rows[axis] = (self._jitter() * size).astype(np.int64)
            self.rows["weight"] = self.rows["weight"] * size
            return row

        row, start, length, rough = stretches(size, [*windows, *more])
        config = at(self.rows["config"], row)
        part = np.maximum(length / at(size, row), 0.25 / np.bincount(row)[row])
        share = at(self.rows["share"], row) * part
        is_small, repeat = self._of(self.is_small, config), self._of(repeat, config)
        # The points that make a stretch exact, and then enough of those for its addresses.
        cycle = np.where(rough | (repeat == NEVER), length, np.minimum(repeat, length))
        is_exact = self._of(np.bincount(config, cycle) <= self._affordable, config)
        steps: list[Any] = [step < LINE_BYTES for step in self._steps[axis].values()]
        matters = self._of(reduce(np.logical_or, steps, is_irregular), config) | (cycle > 1)
        if is_irregular:
            spare = np.rint(share * (_ADDRESS_POINTS * GROWTH**self.effort) / cycle)
            cycle = np.minimum(cycle * np.maximum(spare, 1).astype(np.int64), length)
        cycle = np.where(is_small & matters, length, cycle)
        budget = clamp(np.rint(share * (_COUNT_POINTS * GROWTH**self.effort)), 1, cycle)
        count = np.where(is_exact | is_small, cycle, budget.astype(np.int64))
        is_sampled = (count < cycle) & (rough | (repeat > 1))

        segment, index = repeated(count)
        self.take(parents := at(row, segment))
        self.rows["share"], config = at(share / count, segment), self.rows["config"]
        cycle, length, jitter = at(cycle, segment), at(length, segment), self._jitter()
        # A step of a cycle lies in any repeat. A sample lies anywhere in its part of the stretch.
        weight, stride = ceil_div(length - index, cycle), cycle
        offset = index + np.floor(jitter * weight) * cycle
        count = at(count, segment)
        if np.count_nonzero(is_partial := count < cycle):
            weight = np.where(is_partial, length / count, weight)
            stride = np.where(is_partial, 1, cycle)
            offset = np.where(is_partial, (index + jitter) * weight, offset)
        self.rows[axis] = at(start, segment) + offset.astype(np.int64)
        self.rows["weight"], stride = self.rows["weight"] * weight, stride * (weight > 1)
        for access, step in self._steps[axis].items():
            self.rows[access] = np.gcd(self._of(step, config) * stride, self.rows[access])
        if np.count_nonzero(is_sampled):
            is_sampled = at(is_sampled, segment)
            self._deal(is_sampled)
            if any(isinstance(one, Loop) and jumps(one.trips, axis) for one in ahead):
                hiding = np.bincount(config, is_sampled, self.table.rows) > 0
                self._may_hide = self._may_hide | hiding
        return parents

    def _ordinal(self) -> Array:
        config = self.rows["config"]
        ordinal: Array = np.arange(self.count)
        return ordinal - config.searchsorted(config) if self.table.rows > 1 else ordinal

    def _jitter(self) -> Array:
        self._axes += 1
        return fractions(self._ordinal(), self._axes)

    def _deal(self, is_sampled: Array) -> None:
        new = is_sampled & (self.rows["replicate"] < 0)
        self.rows["replicate"] = np.where(
            new, self._ordinal() % _REPLICATES, self.rows["replicate"]
        )
        self._dealt = self._dealt + self._by_replicate(self.rows["weight"] * new)[:, 1:]

    def _by_replicate(self, amounts: Array) -> Array:
        """For each configuration, the sum over its exact points and over each replicate."""
        cell = self.rows["config"] * (_REPLICATES + 1) + self.rows["replicate"] + 1
        sums = np.bincount(cell, amounts, self.table.rows * (_REPLICATES + 1))
        return sums.reshape(-1, _REPLICATES + 1)

    def error(self, amounts: Array) -> Array:
        """The relative standard error of each configuration's sum. It is infinite where the
        samples may have missed what matters.
        """
        dealt = self._dealt.sum(axis=1)
        if not dealt.any():
            return np.zeros(self.table.rows)
        sums = self._by_replicate(amounts)
        whole, sums = sums.sum(axis=1), sums[:, 1:]
        misses = sums - self._dealt * quotient(sums.sum(axis=1), dealt)[:, None]
        error = quotient(np.sqrt((misses**2).sum(axis=1) / (1 - 1 / _REPLICATES)), whole)
        is_blind = self._may_hide | (sums.sum(axis=1) == 0) | ((self._dealt > 0).sum(axis=1) < 2)
        return np.asarray(np.where(dealt > 0, np.where(is_blind, np.inf, error), 0))

    def peak(self, amounts: Array) -> tuple[Array, Array]:
        """By configuration, the most that one warp has, and its block's indices and its number."""
        config = self.origins["config"]
        each = np.bincount(self.rows["origin"], amounts, config.shape[0]) / self.origins["weight"]
        order = np.lexsort((-each, config))
        first = order[config.searchsorted(np.arange(self.table.rows))]
        place = [at(self.origins.get(key, config * 0), first) for key in (*BLOCKS, "number")]
        return at(each, first), np.array(place)

    def thin(self, weight: Array) -> Array:
        """Keep a few points of each large configuration, by weight. Return their new weights."""
        config, configs = self.rows["config"], self.table.rows
        few = _ADDRESS_POINTS * GROWTH**self.effort
        if self.count <= few or self.is_small.all():
            return weight
        total = np.bincount(config, weight, configs)
        thinned = ~self.is_small & (np.bincount(config, minlength=configs) > few) & (total > 0)
        self._thinned = thinned
        # In integers, so that the choice does not depend on the other configurations.
        thinned, total = self._by_point(thinned), self._by_point(total)
        ticks = np.where(thinned, weight / np.maximum(total, 1e-300) * 2**32, 0).astype(np.int64)
        reached = ticks.cumsum()
        reached = reached - (reached - ticks)[config.searchsorted(config)]
        interval = 2**32 // few

        def passed(position: Array) -> Any:
            """One mark lies anywhere in each interval: evenly spaced ones would alias."""
            whole, part = np.divmod(position, interval)
            return whole + (part > scramble(whole + 1) % interval)

        hits = passed(reached) - passed(reached - ticks)
        weight = np.where(thinned, hits * total / few, weight)
        kept = weight > 0
        self.take(kept)
        return weight[kept]
