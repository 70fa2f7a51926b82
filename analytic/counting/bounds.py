"""The least and the greatest value that a term takes over ranges of its axes."""

import itertools
import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from kernelcast.analytic.ir.evaluate import (
    FLICKERING,
    RANDOM_INDEX_RANGE,
    Evaluator,
    by_axis,
    operations_in,
    unknown_range,
)
from kernelcast.analytic.ir.semantics import ENDLESS, SEMANTICS
from kernelcast.analytic.ir.terms import (
    SHALLOW,
    Term,
    bottom_up,
    polynomial,
)

# The operations that do not take their extremes at the ends of a range.
_NOT_MONOTONIC = FLICKERING | {"load", "data", "chance", "wrap", "fmod", "within"}
_RANGES: dict[str, tuple[float, float]] = {
    **dict.fromkeys(("chance", "feq"), (0, 1)),
    **dict.fromkeys(("popcount", "ffs", "clz"), (0, 64)),
    **dict.fromkeys(("sin", "cos"), (-1.0, 1.0)),
    "brev": (0, 2**32 - 1),
    "until_zero": (0, ENDLESS),
}


class Bounds:
    """The least and the greatest value of terms, given those of the axes."""

    def __init__(self, exact: Evaluator, ranges: dict[Term, tuple[Any, Any]]) -> None:
        self.exact = exact
        self.ranges = ranges
        self._bounds: dict[Term, tuple[Any, Any]] = {}

    def __call__(self, value: Term) -> tuple[Any, Any]:
        if value in self.ranges:
            return self.ranges[value]
        if self.ranges.keys().isdisjoint(value.leaves):
            point = self.exact(value)
            point = point + 0 if np.result_type(point).kind == "b" else point
            return point, point
        if value not in self._bounds:
            for part in (
                bottom_up(value, self._bounds.__contains__) if value.depth > SHALLOW else ()
            ):
                self._bounds[part] = self(part)
            low, high = self._compute(value)
            self._bounds[value] = (
                (low + 0, high + 0) if np.result_type(low).kind == "b" else (low, high)
            )
        return self._bounds[value]

    def _compute(self, value: Term) -> tuple[Any, Any]:
        op = value.op
        if op == "poly":
            low = high = np.int64(0)
            for factor, stride in by_axis(value).items():
                (atoms,) = polynomial(factor)
                product = self(stride)
                for atom in atoms:
                    product = _corners(operator.mul, product, self(atom))
                low, high = low + product[0], high + product[1]
            return low, high
        if op == "search" and operations_in(value) & FLICKERING:
            return 0, self(value.args[0])[1]
        if op == "recur" and operations_in(value) & {*FLICKERING, "wrap", "mul"}:
            return 0, 2**31  # such as a generator of random numbers
        if op in ("search", "recur"):
            ends = [self._at_end(end)(value) for end in (0, 1)]
            return np.minimum(*ends), np.maximum(*ends)
        sides = [self(arg) for arg in value.args]
        if op == "select":
            return _corners(np.where, *sides)
        if op == "zero":
            ((low, high),) = sides
            return (low == 0) & (high == 0), (low <= 0) & (high >= 0)
        if op not in _NOT_MONOTONIC and op not in _RANGES:
            return _corners(SEMANTICS[op], *sides)
        is_point = reduce(np.logical_and, [low == high for low, high in sides])
        point = self._at_end(0)(value)
        low, high = self._widest(value, sides)
        return np.where(is_point, point, low), np.where(is_point, point, high)

    def _at_end(self, end: int) -> Evaluator:
        return Evaluator(lambda leaf: self(leaf)[end])

    @staticmethod
    def _widest(value: Term, sides: list[tuple[Any, Any]]) -> tuple[Any, Any]:
        """Bounds for the operations that are not monotonic."""
        op = value.op
        if op in ("load", "data"):
            last = (unknown_range(value) - 1) * value.data.multiple_of
            return (0.0, 1.0) if value.data.is_float else (0, last)
        if op == "element":
            low, high = value.data[0].range
            return (low, high) if value.data[1] else (int(low), int(high))
        if op == "within":
            (low, high), size = sides[0], np.maximum(sides[1][1], 1)
            fits = (low >= 0) & (high < size) & (high - low < RANDOM_INDEX_RANGE - 1)
            return np.where(fits, low, 0), np.where(fits, high, size - 1)
        if op in _RANGES:
            return _RANGES[op]
        low, high = sides[0]
        if op in ("abs", "fabs"):
            return np.maximum(np.maximum(low, -high), 0), np.maximum(-low, high)
        other_low, other = sides[1]
        if op in ("mod", "fmod"):
            ends = SEMANTICS[op](low, other), SEMANTICS[op](high, other)
            unbroken = (
                (other_low == other) & (low >= 0) & (high - low < other) & (ends[0] <= ends[1])
            )
            most = np.maximum(other, -other_low) - (op == "mod")
            return (
                np.where(unbroken, ends[0], np.where(low < 0, -most, 0)),
                np.where(unbroken, ends[1], most),
            )
        if op == "wrap":
            least = -(sides[2][0] << (other - 1))
            most = least + (1 << other) - 1
            fits = (low >= least) & (high <= most)
            return np.where(fits, low, least), np.where(fits, high, most)
        largest = reduce(np.maximum, (high, other, -low, -other_low))
        ones = (np.int64(1) << np.minimum(np.frexp(largest)[1], 62)) - 1
        if op == "and":
            most = np.minimum(np.where(low < 0, ones, high), np.where(other_low < 0, ones, other))
            return np.where((low < 0) & (other_low < 0), -ones - 1, 0), most
        return np.where((low < 0) | (other_low < 0), -ones - 1, 0), ones


def _corners(function: Callable[..., Any], *sides: tuple[Any, Any]) -> tuple[Any, Any]:
    choices = [side[:1] if side[0] is side[1] else side for side in sides]
    results = [function(*corner) for corner in itertools.product(*choices)]
    return reduce(np.minimum, results), reduce(np.maximum, results)
