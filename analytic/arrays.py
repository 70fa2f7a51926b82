"""The few operations on columns that all models share."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def distinct_rows(columns: Sequence[Array], rows: int) -> tuple[Array, Array]:
    """Group equal rows. Return the first row of each group, and each row's group."""
    key = np.zeros(rows, dtype=np.int64)
    if rows <= 1 or not columns:
        return key[:1], key
    span = 1
    for column in columns:
        values, codes = np.unique(column, return_inverse=True)
        if span * len(values) >= 2**62:
            key = np.unique(key, return_inverse=True)[1]
            span = rows
        key = key * len(values) + codes
        span *= len(values)
    _, first, group = np.unique(key, return_index=True, return_inverse=True)
    return first, group


def ceil_div(numerator: Any, denominator: Any) -> Any:
    """Divide and round up."""
    return -(-numerator // denominator)


def clamp(values: Any, low: Any, high: Any) -> Array:
    """np.clip without its checks, which cost more than the work on short arrays."""
    clamped: Array = np.minimum(np.maximum(values, low), high)
    return clamped


def quotient(part: Any, whole: Array, otherwise: float = 0.0) -> Array:
    """part / whole, and `otherwise` where nothing was counted."""
    counted = whole > 0
    if np.count_nonzero(counted) == counted.size:
        return np.asarray(part / whole)
    return np.where(counted, part / np.where(counted, whole, 1), otherwise)


def reject(reasons: Array, where: Any, reason: str) -> None:
    """Give rows a reason why they cannot run. The first reason stands."""
    if np.count_nonzero(where):
        reasons[where & (reasons == "")] = reason


def row_count(columns: Mapping[str, Array]) -> int:
    """A kernel without parameters has one configuration, so no columns at all count as one row."""
    return len(next(iter(columns.values()), [0]))


def largest(columns: Mapping[str, Array]) -> Array:
    """For each row, the name of the column with the greatest value."""
    names: Array = np.array(list(columns), dtype=object)[np.array(list(columns.values())).argmax(0)]
    return names
