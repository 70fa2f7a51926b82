"""Evaluates terms on arrays."""

import zlib
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from kernelcast.analytic.ir.semantics import ENDLESS, SEMANTICS
from kernelcast.analytic.ir.terms import (
    AXIS_LEAVES,
    ONE,
    REMEMBERED,
    SHALLOW,
    Term,
    bottom_up,
    by_factor,
    const,
    is_fixed,
    leaves_of,
    polynomial,
    varies,
    walk,
)

# How far a loaded index ranges, in elements, where its type allows.
RANDOM_INDEX_RANGE = 2**22
# A recurrence without a closed form is stepped this far to find its loop's end.
MAX_STEPS = 4096
# For its values, it is taken to repeat after this many steps; later if all threads share it.
_PERIOD, _UNIFORM_PERIOD = 64, 1024
# A condition with one of these operations can fail once and hold again, so more steps are tried.
FLICKERING = frozenset({"zero", "mod", "and", "or", "xor", "feq"})
_SEARCHED_STEPS = 1024
_BATCH_ELEMENTS = 2**17
_INTEGERS = AXIS_LEAVES | {"const", "poly", "param", "launch"}


@lru_cache(REMEMBERED)
def _products(value: Term) -> list[tuple[Term, ...]]:
    """A polynomial as a sum of products, such that the largest arrays are touched least.

    Those over lanes are larger than those over points, and those over configurations are small.
    """
    groups = by_factor(value, lambda atom: varies(atom, "thread"))
    if groups.keys() == {ONE} or value in groups:
        groups = by_axis(value)
    if groups.keys() == {ONE} or value in groups:
        products = [(const(c), *monomial) for monomial, c in polynomial(value).items()]
    else:
        products = [(stride, part) for part, stride in groups.items()]
    products.sort(key=lambda factors: (varies(factors[-1], "thread"), not is_fixed(factors[-1])))
    products = [tuple(f for f in factors if f is not ONE) for factors in products]
    # A factor of one makes a truth value a number.
    return [p if any(f.op in _INTEGERS for f in p) else (ONE, *p) for p in products]


@lru_cache(REMEMBERED)
def by_axis(value: Term) -> dict[Term, Term]:
    """A polynomial as {part that varies within a launch: its stride}."""
    return by_factor(value, lambda atom: atom.unknown or varies(atom, *AXIS_LEAVES))


def _scramble(value: Any) -> Any:
    value = np.asarray(value).astype(np.int64).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    value = (value ^ (value >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return (value >> np.uint64(34)).astype(np.int64)


def unknown_range(value: Term) -> int:
    return min(2**value.data.bits, RANDOM_INDEX_RANGE) if value.data.bits else 1


class Evaluator:
    """The values of terms, given the values of their leaves."""

    def __init__(self, leaf: Callable[[Term], Any], period: int = _PERIOD) -> None:
        self._leaf = leaf
        self._period = period
        self._values: dict[Term, Any] = {}

    def __call__(self, value: Term) -> Any:
        found = self._values.get(value)
        if found is None:
            if value.depth > SHALLOW:
                for part in bottom_up(value, self._values.__contains__):
                    self._values[part] = self._compute(part)
            found = self._values[value] = self._compute(value)
        return found

    def _compute(self, value: Term) -> Any:
        op = value.op
        if op == "poly":
            return self._polynomial(value)
        if op in ("const", "fconst"):
            return np.asarray(value.data)[()]
        if op in SEMANTICS:
            return SEMANTICS[op](*map(self, value.args))
        if op == "select":
            return np.where(*map(self, value.args))
        if op == "base":  # far apart and aligned
            return np.asarray((zlib.crc32(value.data.name.encode()) % 1024 + 1) << 40)
        if op in ("load", "data"):  # equal wherever the arguments are
            mixed: Any = 1
            for arg in value.args:
                mixed = _scramble(mixed + self(arg))
            mixed = _scramble(mixed)
            if value.data.is_float:
                return mixed / 2**30
            return mixed % unknown_range(value) * value.data.multiple_of
        if op == "chance":
            return np.asarray(value.data >= 0.5)
        if op == "recur":
            return self._recur(value)
        if op == "search":
            return self._search(value)
        return self._leaf(value)

    def _polynomial(self, value: Term) -> Any:
        total = None
        for first, *factors in _products(value):
            product = self(first)
            for factor in factors:
                product = product * self(factor)
            total = product if total is None else total + product
        return total

    def _with(self, bound: Mapping[Term, Any], period: int | None = None) -> "Evaluator":
        return _Scope(self, bound, period or self._period)

    def _recur(self, value: Term) -> Any:
        """Step through a recurrence until it comes full circle, or is taken to."""
        counter, *states = value.data[0]
        updates, steps = value.args[2::2], self(value.args[0])
        is_uniform = not any(varies(arg, *AXIS_LEAVES) for arg in value.args[1:])
        period = max(self._period, _UNIFORM_PERIOD if is_uniform else 0)
        can_circle = counter not in leaves_of(updates)
        current = first = [self._with({counter: 0})(start) for start in value.args[1::2]]
        history = [first[0]]
        for step in range(min(int(np.max(steps, initial=0)), period - 1)):
            inner = self._with({counter: np.int64(step), **dict(zip(states, current, strict=True))})
            current = [inner(update) for update in updates]
            if can_circle and all(np.all(a == b) for a, b in zip(current, first, strict=True)):
                break
            history.append(current[0])
        steps, result = steps % len(history), history[0]
        for step in np.unique(steps):
            result = np.where(steps == step, history[step], result)
        return result

    def _search(self, value: Term) -> Any:
        """The first iteration at which a condition fails, or the cap if it holds until then."""
        ((trial,),), condition = value.data, value.args[1]

        def holds(at: Any) -> Any:
            return self._with({trial: at}, MAX_STEPS + 1)(condition) != 0

        shape = np.broadcast_shapes(*(np.shape(self(leaf)) for leaf in value.leaves))
        low, high = np.full(shape, -1), np.broadcast_to(self(value.args[0]), shape)
        trials = _trials(operations_in(condition))
        batch = min(max(_BATCH_ELEMENTS // max(low.size, 1), 1), 64)
        for start in range(0, len(trials), batch):
            if not np.any(high > trials[start]):
                break
            at = trials[start : start + batch]
            at = at[at < high.max()].reshape(-1, *[1] * len(shape))
            high = np.minimum(high, np.where(holds(at), ENDLESS, at).min(axis=0))
            low = np.maximum(low, np.where(at < high, at, -1).max(axis=0))
        # Between the trials, a failure is taken to last.
        while np.any(gap := (low < trials[-1]) & (high - low > 1)):
            middle = np.where(gap, (low + high) // 2, 0)
            running = holds(middle)
            low, high = np.where(gap & running, middle, low), np.where(gap & ~running, middle, high)
        return high


class _Scope(Evaluator):
    """Binds some leaves. What does not depend on them is evaluated once, outside."""

    def __init__(self, outer: Evaluator, bound: Mapping[Term, Any], period: int) -> None:
        super().__init__(bound.__getitem__, period)
        self._outer = outer
        self._bound = frozenset(bound)

    def _compute(self, value: Term) -> Any:
        is_outside = self._bound.isdisjoint(value.leaves)
        return self._outer(value) if is_outside else super()._compute(value)


def _trials(operations: frozenset[str]) -> Any:
    """The iterations at which a search looks: the first ones, and then powers of two."""
    if "recur" in operations:
        return np.append(np.arange(64), 2 ** np.arange(6, MAX_STEPS.bit_length()))
    each = _SEARCHED_STEPS if operations & FLICKERING else 32
    return np.append(np.arange(each), 2 ** np.arange(each.bit_length() - 1, 32))


@lru_cache(maxsize=1024)
def operations_in(value: Term) -> frozenset[str]:
    return frozenset(part.op for part in walk([value]))
