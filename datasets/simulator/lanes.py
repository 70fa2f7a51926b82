"""The threads of a few blocks at one point of their execution, as arrays of warps by lanes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from kernelcast.analytic.arrays import Array
from kernelcast.analytic.counting.table import Table
from kernelcast.analytic.counting.warps import warps_of
from kernelcast.analytic.ir.evaluate import Evaluator
from kernelcast.analytic.ir.geometry import BLOCK, BLOCKS, GRID, THREADS
from kernelcast.analytic.ir.terms import Term, is_fixed, varies


class Lanes(Evaluator):
    """Evaluates terms for every lane. A branch on loaded data is decided by a seeded draw."""

    def __init__(
        self,
        table: Table,
        axes: Mapping[Term, Any],
        shape: tuple[int, ...],
        rng: np.random.Generator,
    ) -> None:
        super().__init__(axes.__getitem__)
        self.table, self.axes, self.shape, self.rng = table, axes, shape, rng

    def _compute(self, value: Term) -> Any:
        if value.op == "chance":
            draws = self.shape if varies(value, "thread") else ()
            return np.asarray(self.rng.random(draws) < value.data)
        if is_fixed(value):
            return self.table[value][0]
        return super()._compute(value)

    def each(self, value: Term) -> Array:
        return np.broadcast_to(self(value), self.shape)

    def at(self, axes: Mapping[Term, Any], shape: tuple[int, ...] | None = None) -> "Lanes":
        """The same threads with other values on some axes, such as a loop's counter."""
        return Lanes(self.table, {**self.axes, **axes}, shape or self.shape, self.rng)


def coordinates(numbers: Any, axes: tuple[Term, ...], sizes: list[int]) -> dict[Term, Any]:
    """Split linear numbers into x, y and z, with x the fastest."""
    x, y, _ = sizes
    return dict(zip(axes, (numbers % x, numbers // x % y, numbers // x // y), strict=True))


def extent(table: Table, sizes: tuple[Term, ...]) -> list[int]:
    return [int(table[size][0]) for size in sizes]


def launch(table: Table, blocks: Array, warp_size: int) -> tuple[Lanes, Array]:
    """The warps of these blocks of one configuration, and which of their lanes hold a thread."""
    warps, _ = warps_of([table[size][:1] for size in BLOCK], warp_size)
    is_active = np.tile(warps.is_active, (len(blocks), 1))
    indices = np.tile(warps.indices, (len(blocks), 1, 1))
    axes = {
        **dict(zip(THREADS, indices.swapaxes(0, 1), strict=True)),
        **coordinates(blocks.repeat(len(warps.indices))[:, None], BLOCKS, extent(table, GRID)),
    }
    return Lanes(table, axes, is_active.shape, np.random.default_rng(0)), is_active
