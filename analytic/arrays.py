"""The few operations on columns that all models share."""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

from numpy.typing import NDArray

from kernelcast.analytic.tracing import is_traced, np, recordable

Array: TypeAlias = NDArray[Any]
Key = TypeVar("Key")
_WIDEST_CODES = 2**16


# values[index], for plain values and an index that a tape may be recording.
at: Callable[[Array, Any], Array] = recordable(operator.getitem)


class Sums(dict[Key, Any]):
    """Totals by key, which start at 0. Adding makes a new array, so a tape can follow it."""

    def __missing__(self, key: Key) -> float:
        return 0.0

    def add(self, key: Key, amount: Any) -> None:
        self[key] = self[key] + amount


def rows_where(holds: Array) -> Array:
    """Plain row numbers. A tape keeps to these rows."""
    return np.flatnonzero(holds.tolist() if is_traced(holds) else holds)


def may_hold(values: Any) -> bool:
    """Whether any is other than zero. For skipping work: a tape says yes, and needs no guard."""
    return is_traced(values) or bool(np.count_nonzero(values))


def always_holds(values: Any) -> bool:
    """Whether none is zero. For skipping work: a tape says no, and needs no guard."""
    return not is_traced(values) and bool(np.count_nonzero(values) == values.size)


def distinct_rows(columns: Sequence[Array], rows: int) -> tuple[Array, Array]:
    """Group equal rows. Return the first row of each group, and each row's group."""
    key = np.zeros(rows, dtype=np.int64)
    if rows <= 1 or not columns:
        return key[:1], key
    span = 1
    for column in columns:
        count, codes = _codes(column)
        if span * count >= 2**62:
            key = np.unique(key, return_inverse=True)[1]
            span = rows
        if count > 1:
            key, span = key * count + codes, span * count
    _, first, group = np.unique(key, return_index=True, return_inverse=True)
    return first, group


def _codes(column: Array) -> tuple[int, Array]:
    """Numbers below a count, in the order of the values. Small integers need no sorting."""
    if column.dtype.kind == "i":
        low, high = int(column.min()), int(column.max())
        if high - low < _WIDEST_CODES:
            return high - low + 1, np.subtract(column, low, dtype=np.int64)
    values, codes = np.unique(column, return_inverse=True)
    return len(values), codes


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
    if always_holds(counted):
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
    return at(np.array(list(columns), dtype=object), np.array(list(columns.values())).argmax(0))
