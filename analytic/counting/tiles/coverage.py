"""What an access touches at run time: how much of its tile the mask lets through, and its strides.

Both come from a Latin hypercube of blocks and iterations, or from all where they are few. Within a
tile, a mask that is linear in an axis is solved exactly.
"""

from functools import lru_cache
from typing import Any, NamedTuple

from kernelcast.analytic.arrays import Array, clamp, quotient
from kernelcast.analytic.counting.controls import control
from kernelcast.analytic.counting.table import Table
from kernelcast.analytic.ir.algebra import parts
from kernelcast.analytic.ir.evaluate import Evaluator
from kernelcast.analytic.ir.geometry import BLOCKS, GRID
from kernelcast.analytic.ir.terms import ONE, TRUE, Term, is_fixed, leaves_of, linear_in
from kernelcast.analytic.ir.tiles import AXES, TileAccess, axes_of
from kernelcast.analytic.ir.tree import Branch, Loop, Path
from kernelcast.analytic.profile import SECTOR_BYTES
from kernelcast.analytic.tracing import np

# Masks such as a triangle take the second.
_POINTS, _MANY_POINTS, _STRIDE_POINTS = 120, 1920, 5


class Coverage(NamedTuple):
    """Arrays of two dimensions have a row for each of the tile's that is longer than 1."""

    # The shares of elements and of executions that the mask lets through.
    share: Array
    reached: Array
    # The elements along each dimension, on average and at most; and the bytes between them.
    counts: Array
    longest: Array
    strides: Array
    # The power of two, up to a sector's size, that divides the address of every row.
    grain: Array


@lru_cache(maxsize=256)
def _fractions(points: int, axis: int) -> Array:
    random = np.random.default_rng(axis)
    return np.asarray((random.permutation(points) + random.random(points)) / points)


class _Sample(Evaluator):
    """Values as configurations x points."""

    def __init__(
        self, table: Table, path: Path, points: int, tile: dict[Term, Any], small: Any = False
    ) -> None:
        """The rows that are `small` take each block and iteration once."""
        self.table, self.at = table, dict.fromkeys(AXES, np.int64(0)) | tile
        super().__init__(self.at.__getitem__)
        self.weight: Any = np.ones((table.rows, points))
        # At most this many points would cover everything.
        self.extent: Any = 1.0
        rest: Any = np.arange(points)
        for position, region in enumerate((*zip(BLOCKS, GRID, strict=True), *path)):
            if isinstance(region, Branch):
                self.weight = self.weight * self.probability(region.condition)
                continue
            axis, count = (region.counter, region.trips) if isinstance(region, Loop) else region
            size = clamp(self(count) + np.zeros((1, 1), np.int64), 0, 2**40)
            self.at[axis], share = (_fractions(points, position) * size).astype(np.int64), size
            if small is not False:
                rest, digit = np.divmod(rest, np.maximum(size, 1))
                self.at[axis] = np.where(small, digit, self.at[axis])
                share = np.where(small, size > 0, size)
            self.weight = self.weight * share
            self.extent = self.extent * size.max(axis=1, keepdims=True)
        self.weight = self.weight * ((rest == 0) | np.logical_not(small))
        # A rare place is taken to be like the others.
        self.weight = np.where(self.weight.any(axis=1, keepdims=True), self.weight, 1.0)

    def _compute(self, value: Term) -> Any:
        return self.table[value][:, None] if is_fixed(value) else super()._compute(value)

    def probability(self, test: Term) -> Any:
        if test.op == "chance":
            return test.data
        if not test.unknown:
            return self(test) != 0
        one, *other = (self.probability(arg) * 1.0 for arg in test.args)
        if test.op == "not":
            return 1 - one
        return one * other[0] if test.op == "both" else one + other[0] - one * other[0]

    def mean(self, values: Any) -> Array:
        return np.asarray((self.weight * values).sum(axis=1) / self.weight.sum(axis=1))


def _bound(test: Term) -> tuple[Term, Term, Term] | None:
    """The axis, offset and slope of a comparison that is linear in just one axis."""
    axes = [axis for axis in AXES if axis in test.leaves]
    linear = (
        test.op == "negative"
        and not test.unknown
        and len(axes) == 1
        and linear_in(test.args[0], axes[0])
    )
    return (axes[0], *linear) if linear else None


def coverage(access: TileAccess, path: Path, whole: Table) -> Coverage:
    read = leaves_of((access.address, access.mask, *access.shape, *map(control, path)))
    known = (leaf for leaf in read if leaf.op != "arg" or leaf.data[0] in whole.columns)
    table, group = whole.distinct(known)
    sizes = {
        a: table[s][:, None]
        for a, s in zip(axes_of(access.shape), access.shape, strict=True)
        if s is not ONE
    }
    found = (*_masked(access.mask, path, table, sizes), *_strides(access, path, table, list(sizes)))
    return Coverage(*(values[..., group] for values in found))


def _masked(mask: Term, path: Path, table: Table, sizes: dict[Term, Array]) -> tuple[Array, ...]:
    def stacked(values: list[Any]) -> Array:
        return np.array(values, dtype=float).reshape(len(sizes), table.rows)

    if mask is TRUE:
        full = stacked([size[:, 0] for size in sizes.values()])
        return np.ones(table.rows), np.ones(table.rows), full, full
    tests = {test: _bound(test) for test in parts(mask, "both")}
    others = [test for test, bound in tests.items() if not bound or bound[0] not in sizes]
    is_rough = any(not test.unknown and not test.leaves.isdisjoint(AXES) for test in others)
    sample = _Sample(table, path, points := _MANY_POINTS if is_rough else _POINTS, {})
    if not is_rough and (small := sample.extent <= points).any():
        sample = _Sample(table, path, points, {}, small)
    low: dict[Term, Any] = dict.fromkeys(sizes, 0)
    high = dict(sizes)
    for axis, offset, slope in (bound for bound in tests.values() if bound and bound[0] in sizes):
        start, step = sample(offset), sample(slope)
        steep = np.maximum(np.abs(step), 1)
        high[axis] = np.minimum(
            high[axis],
            np.where(step > 0, -(start // steep), high[axis] * ((step < 0) | (start < 0))),
        )
        low[axis] = np.maximum(low[axis], np.where(step < 0, start // steep + 1, 0))
    counts = {axis: np.maximum(high[axis] - low[axis], 0) for axis in sizes}
    inside: Any = 1.0
    for position, axis in enumerate(sizes, 16):
        sample.at[axis] = low[axis] + (_fractions(points, position) * counts[axis]).astype(np.int64)
        inside = inside * counts[axis] / sizes[axis]
    is_reached = (inside > 0) * 1.0
    for test in others:
        holds = sample.probability(test)
        inside = inside * holds
        is_reached = is_reached * (holds if test.leaves.isdisjoint(AXES) else 1)
    reached = sample.mean(is_reached)
    means = [quotient(sample.mean(count * is_reached), reached, 1) for count in counts.values()]
    most = [np.maximum((count + 0 * sample.weight).max(axis=1), 1) for count in counts.values()]
    return sample.mean(inside), reached, stacked(means), stacked(most)


def _strides(access: TileAccess, path: Path, table: Table, axes: list[Term]) -> tuple[Array, Array]:
    """From the tile's first element to its neighbours, at a few points."""
    neighbours = np.eye(len(axes) + 1, dtype=np.int64)[1:, :, None, None]
    sample = _Sample(table, path, _STRIDE_POINTS, dict(zip(axes, neighbours, strict=True)))
    addresses = sample(access.address) + np.zeros(
        (len(axes) + 1, table.rows, _STRIDE_POINTS), np.int64
    )
    strides = np.sort(np.abs(addresses[1:] - addresses[0]), axis=2)[:, :, _STRIDE_POINTS // 2]
    rows = np.where(strides > access.width, strides, 0)
    grain = np.gcd(
        np.gcd.reduce(addresses[0], axis=1), np.gcd.reduce(rows, axis=0, initial=SECTOR_BYTES)
    )
    return strides, grain
