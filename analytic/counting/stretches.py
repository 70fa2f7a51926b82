"""Cuts an axis into stretches, and places points in them."""

from functools import lru_cache

from kernelcast.analytic.arrays import Array, at, clamp
from kernelcast.analytic.ir.evaluate import scramble
from kernelcast.analytic.tracing import np, recordable

_TABULATED = 4096


@recordable
def fractions(ordinals: Array, axis: int) -> Array:
    """Fractions that fall in with no period in the code, nor with those of another axis."""
    is_tabulated = ordinals.max(initial=0) < _TABULATED
    return at(_tabulated(axis), ordinals) if is_tabulated else _scrambled(ordinals, axis)


@lru_cache(maxsize=64)
def _tabulated(axis: int) -> Array:
    return _scrambled(np.arange(_TABULATED), axis)


def _scrambled(ordinals: Array, axis: int) -> Array:
    return np.asarray(scramble(scramble(ordinals * 64 + axis)) / 2**30)


def stretches(size: Array, windows: list[tuple[Array, Array]]) -> tuple[Array, Array, Array, Array]:
    """Cut each row's axis at the windows: row, start, length, and whether a window holds it."""
    if not windows:
        (row,) = size.nonzero()
        return row, row * 0, size[row], row < 0
    zero = 0 * size
    ends = np.array([zero, size, *(zero + end for window in windows for end in window)], np.int64)
    cuts = np.sort(clamp(ends, 0, size).T, axis=1)
    lengths = cuts[:, 1:] - cuts[:, :-1]
    row, position = lengths.nonzero()
    start, own = cuts[row, position], at(ends, (slice(2, None), row))
    inside = (start >= own[::2]) & (start < own[1::2])
    return (
        row,
        start,
        lengths[row, position],
        inside[0] if len(windows) == 1 else inside.any(axis=0),
    )


def repeated(counts: Array) -> tuple[Array, Array]:
    """Each position `counts` times, and the number of each repetition."""
    parent = np.repeat(np.arange(counts.shape[0]), counts)
    return parent, np.arange(parent.shape[0]) - (counts.cumsum() - counts)[parent]
