"""Addresses as lattices: a stride and a count for each axis."""

import math
from functools import lru_cache
from typing import Any

from kernelcast.analytic.arrays import Array, always_holds, at
from kernelcast.analytic.ir.algebra import Substitution
from kernelcast.analytic.ir.evaluate import operations_in
from kernelcast.analytic.ir.terms import AXIS_LEAVES, REMEMBERED, Term, is_fixed, varies
from kernelcast.analytic.profile import LINE_BYTES, SECTOR_BYTES
from kernelcast.analytic.tracing import np


class _Interior(Substitution):
    def rebuild(self, value: Term) -> Term:
        value = super().rebuild(value)
        if value.unknown or value.op not in ("select", "min", "max", "mod"):
            return value
        one, other = value.args[-2:]
        if is_fixed(other) or (value.op != "mod" and is_fixed(one - other)):
            return one if varies(one, *AXIS_LEAVES) else value
        return other if value.op != "mod" and is_fixed(one) else value


@lru_cache(REMEMBERED)
def interior(address: Term) -> Term:
    """The address away from the edges, at which an index is clamped or wraps around."""
    inside = _Interior({})(address)
    # A remainder beside its quotient splits an index, and is no edge.
    return (
        address if "div" in operations_in(address) and "mod" in operations_in(address) else inside
    )


def ascending(strides: Array, counts: Array) -> tuple[Array, Array]:
    """Both in the order of the strides."""
    order = strides.argsort(axis=0, kind="stable")
    size = math.prod(order.shape[1:])
    cells = order * size + np.arange(size).reshape(order.shape[1:])
    return at(strides.ravel(), cells), at(counts.ravel(), cells)


def extend(strides: Array, offsets: Array) -> tuple[Array, Array]:
    """Express offsets in steps along the axes. Return the steps added, and the bytes left."""
    left = offsets[:, None]
    longer = []
    for axis in range(len(strides) - 1, 0, -1):
        steps = np.trunc(left / np.maximum(strides[axis], 1) + np.sign(left) * 0.1) * (
            strides[axis] > 0
        )
        longer.append(steps.max(axis=0) - steps.min(axis=0))
        left = left - steps * strides[axis]
    return np.array([0 * strides[0], *longer[::-1]]), left.max(axis=0) - left.min(axis=0)


def covered(strides: Array, counts: Array, width: Any, grain: Array) -> tuple[Array, Array]:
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
        if not always_holds(joins):
            clears = ~joins & (stride >= extent) & (count > 1)
            overlapped = np.minimum(outer * count, outer + span / pitch)
            inner = np.where(clears, runs, inner)
            outer = np.where(clears, count, np.where(joins, outer, overlapped))
            pitch = np.where(clears, stride, pitch)
        run, extent = run + span * joins, extent + span
    sectors = np.maximum((run + SECTOR_BYTES - grain) / SECTOR_BYTES, 1)
    lines = np.minimum(inner * outer * np.maximum(run / LINE_BYTES, 1), extent / LINE_BYTES + 1)
    return inner * outer * sectors, lines
