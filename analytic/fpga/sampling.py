"""Means over the executions of a statement, from evenly spread points of its iteration space."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from kernelcast.analytic.arrays import Array
from kernelcast.analytic.counting.table import Table
from kernelcast.analytic.ir.evaluate import Evaluator
from kernelcast.analytic.ir.geometry import BLOCK, BLOCKS, GRID, THREADS
from kernelcast.analytic.ir.terms import AXIS_LEAVES, Term, leaves_of
from kernelcast.analytic.ir.tree import Loop

_POINTS = 128
# Irrational steps, one for each axis, so that no two axes move together.
_STEPS = np.sqrt([2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37]) % 1


class Points:
    """Work-items and iterations of some loops. Arrays are configurations x points."""

    def __init__(self, table: Table, loops: Sequence[Loop], terms: Sequence[Term]) -> None:
        leaves = leaves_of([*terms, *(loop.trips for loop in loops)])
        self.table, self._group = table.distinct(leaves)
        self.axes: dict[Term, Any] = {}
        self._sizes = {
            axis: self.table[size][:, None]
            for axis, size in zip(THREADS + BLOCKS, BLOCK + GRID, strict=True)
            if axis in leaves or (axis in THREADS and not leaves.isdisjoint(THREADS))
        }
        for axis, size in self._sizes.items():
            self.axes[axis] = self._spread(size)
        self.evaluate = self.at({})
        # How many executions each point stands for.
        self.weight: Any = np.ones((self.table.rows, _POINTS))
        for loop in loops:
            trips = np.maximum(self.evaluate(loop.trips), 0)
            self.axes[loop.counter] = self._spread(trips)
            self.weight = self.weight * trips

    def _spread(self, size: Any) -> Array:
        step = _STEPS[len(self.axes) % len(_STEPS)] if self.axes else 1 / _POINTS
        return np.asarray((np.arange(_POINTS) + 0.5) * step % 1 * size).astype(np.int64)

    def at(self, moved: Mapping[Term, Any]) -> Evaluator:
        """Values at the points, or with some axes moved."""

        def leaf(value: Term) -> Any:
            if value.op in AXIS_LEAVES:
                return moved.get(value, self.axes.get(value, np.int64(0)))
            return self.table.column(value)[:, None]

        return Evaluator(leaf)

    def previous_work_item(self, step: Term) -> dict[Term, Any]:
        """Work-items enter a pipeline with x varying fastest, and then work-group by work-group."""
        moved, borrow = {}, self.evaluate(step)
        for axis, size in self._sizes.items():
            moved[axis] = (self.axes[axis] - borrow) % size
            borrow = self.axes[axis] < borrow
        return moved

    def mean(self, values: Any) -> Array:
        total = np.maximum(self.weight.sum(axis=1), 1e-30)
        means: Array = ((values * self.weight).sum(axis=1) / total)[self._group]
        return means

    def most(self, values: Any) -> Array:
        largest: Array = np.broadcast_to(values, self.weight.shape).max(axis=1)[self._group]
        return largest


def chance(evaluate: Evaluator, conditions: Sequence[Term]) -> Any:
    """The probability that all the conditions hold."""
    product: Any = 1.0
    for condition in conditions:
        if condition.op == "chance":
            product = product * condition.data
        elif condition.op == "both" and condition.unknown:
            product = product * chance(evaluate, condition.args)
        elif condition.op == "either" and condition.unknown:
            one, other = (chance(evaluate, [side]) for side in condition.args)
            product = product * (one + other - one * other)
        else:
            product = product * (evaluate(condition) != 0)
    return product
