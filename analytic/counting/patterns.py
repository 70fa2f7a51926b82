"""How a condition changes along one axis: with a period, or only within a window."""

from collections.abc import Callable
from functools import lru_cache, reduce
from typing import Any

from kernelcast.analytic.arrays import Array
from kernelcast.analytic.counting.table import Table
from kernelcast.analytic.ir.algebra import make
from kernelcast.analytic.ir.terms import (
    AXIS_LEAVES,
    REMEMBERED,
    SHALLOW,
    Term,
    is_fixed,
    linear_in,
    varies,
    walk,
)
from kernelcast.analytic.tracing import np

# The period of what does not repeat. The least common multiple of two shorter ones fits 64 bits.
NEVER = 2**31
_COMPARISONS = ("zero", "negative", "flt", "fle", "feq")
_PROBES = 16


@lru_cache(REMEMBERED)
def slope(value: Term, axis: Term) -> tuple[Term, Term] | None:
    """Offset and slope along the axis, where the slope is the same throughout a launch."""
    linear = linear_in(value, axis)
    return linear if linear and not (linear[1].unknown or varies(linear[1], *AXIS_LEAVES)) else None


def together(one: Any, other: Any) -> Any:
    """The period of two patterns together."""
    return np.minimum(np.lcm(one, other), NEVER)


def period(table: Table, value: Term, axis: Term) -> Any:
    """For each configuration, after how many steps along the axis the value repeats."""
    return _Periods(table, axis).of(value) if value.depth <= SHALLOW else NEVER


class _Periods:
    def __init__(self, table: Table, axis: Term) -> None:
        self.table, self.axis = table, axis
        self._known: dict[Term, Any] = {}

    def of(self, value: Term) -> Any:
        if self.axis not in value.leaves:
            return 1
        if value not in self._known:
            self._known[value] = self._of(value)
        return self._known[value]

    def _of(self, value: Term) -> Any:
        if not value.args or value.op in ("recur", "search"):
            return NEVER
        if value.op in ("mod", "and"):
            for moving, fixed in (value.args, value.args[::-1])[: 1 + (value.op == "and")]:
                if is_fixed(fixed):
                    modulus = self.table.evaluate(fixed)
                    if value.op == "and":
                        modulus = np.where(modulus < 0, NEVER, 2.0 ** np.frexp(modulus)[1])
                    return self._modulo(moving, np.clip(abs(modulus), 1, NEVER).astype(np.int64))
        return reduce(together, map(self.of, value.args))

    def _modulo(self, value: Term, modulus: Any, depth: int = 0) -> Any:
        """The period of the value's remainder."""
        if linear := slope(value, self.axis):
            found = modulus // np.gcd(self.table.evaluate(linear[1]), modulus)
        elif depth > 6:
            found = self.of(value)
        elif value.op in ("poly", "mul", "xor", "or", "wrap"):
            found = reduce(together, (self._modulo(arg, modulus, depth + 1) for arg in value.args))
            if value.op not in ("poly", "mul"):  # these keep only the low bits
                found = np.where(modulus & (modulus - 1), self.of(value), found)
        elif value.op in ("div", "shr") and is_fixed(value.args[1]):
            by = self.table.evaluate(value.args[1])
            by = np.clip(abs(by) if value.op == "div" else 2.0**by, 1, NEVER).astype(np.int64)
            found = self._modulo(value.args[0], np.minimum(modulus * by, NEVER), depth + 1)
        else:
            return self.of(value)
        return np.where(modulus < NEVER, found, NEVER)


@lru_cache(REMEMBERED)
def sign_tests(value: Term, axis: Term) -> list[Term]:
    """C's division rounds towards zero, so its pattern changes where a dividend's sign does."""
    dividends = (part.args[0] for part in walk([value]) if part.op in ("mod", "div"))
    return [
        make("negative", dividend)
        for dividend in dividends
        if dividend.op == "poly" and axis in dividend.leaves and min(dividend.data.values()) < 0
        if not varies(dividend, "state")  # inside a search, it has no value at a point
    ]


@lru_cache(REMEMBERED)
def jumps(trips: Term, axis: Term) -> bool:
    """Whether a trip count can be far greater at a few points than at their neighbours."""
    parts = [part for part in walk([trips]) if axis in part.leaves]
    # A choice between sides that move themselves, as in a minimum, is a bend and not a jump.
    bends = {
        part.args[0]
        for part in parts
        if part.op == "select" and any(axis in side.leaves for side in part.args[1:])
    }
    return any(p.op in _COMPARISONS and (p.op == "zero" or p not in bends) for p in parts)


def unsettled(is_constant: Callable[[Array, Array], Array], size: Array) -> tuple[Array, Array]:
    """For each row, the window outside of which a value does not change.

    `is_constant(first, last)` takes rows x probes, and may say no when in doubt.
    """

    def longest(holds: Callable[[Array], Array], most: Array) -> Array:
        low, high = np.zeros_like(most), most
        while (low < high).any():
            lengths = low[:, None] - (low - high)[:, None] * np.arange(1, _PROBES + 1) // _PROBES
            held = np.logical_and.accumulate(np.broadcast_to(holds(lengths), lengths.shape), axis=1)
            low = np.maximum(low, np.where(held, lengths, 0).max(axis=1))
            high = np.minimum(high, np.where(held, high[:, None], lengths - 1).min(axis=1))
        return low

    start = longest(lambda count: is_constant(count * 0, count - 1), size)
    last = size[:, None] - 1
    return start, size - longest(lambda count: is_constant(last - count + 1, last), size - start)
