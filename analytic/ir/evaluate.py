"""Evaluates terms on arrays."""

import zlib
from collections.abc import Callable, Mapping
from functools import lru_cache, reduce
from typing import Any

from kernelcast.analytic.ir.algebra import less, make
from kernelcast.analytic.ir.semantics import ENDLESS, SEMANTICS
from kernelcast.analytic.ir.terms import (
    AXIS_LEAVES,
    FALSE,
    ONE,
    REMEMBERED,
    SHALLOW,
    Term,
    bottom_up,
    by_factor,
    const,
    in_order,
    is_fixed,
    leaves_of,
    linear_in,
    polynomial,
    term,
    varies,
    walk,
)
from kernelcast.analytic.tracing import np, recordable

# How far a loaded index ranges, in elements, where its type allows.
RANDOM_INDEX_RANGE = 2**22
# A recurrence without a closed form is stepped this far to find its loop's end.
MAX_STEPS = 4096
# For its values, it is taken to repeat after this many steps; later if all threads share it.
_PERIOD, _UNIFORM_PERIOD = 256, 1024
# A condition with one of these operations can fail once and hold again, so each step is tried,
FLICKERING = frozenset(
    {"element", "zero", "mod", "and", "or", "xor", "feq", "abs", "fabs", "sin", "cos"}
)
# up to this many; more if all threads share it.
_SCANNED_STEPS, _UNIFORM_SCANNED_STEPS = 1024, 2**16
_BATCH_ELEMENTS = 2**17
# In the place of a recurrence's step, it stands for the object that steps through it.
_STEPPER = term("stepper")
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


def scramble(value: Any) -> Any:
    value = np.asarray(value).astype(np.int64).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    value = (value ^ (value >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return (value >> np.uint64(34)).astype(np.int64)


@recordable
def _element(contents: Any, is_float: bool, index: Any) -> Any:
    return contents.values.take(index, mode="clip").astype(float if is_float else np.int64)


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
                mixed = scramble(mixed + self(arg))
            mixed = scramble(mixed)
            if value.data.is_float:
                return mixed / 2**30
            return mixed % unknown_range(value) * value.data.multiple_of
        if op == "element":
            contents, is_float = value.data
            return _element(contents, is_float, self(value.args[0]))
        if op == "chance":
            return np.asarray(value.data >= 0.5)
        if op == "recur":
            return _Recurrence(self, value) if value.args[0] is _STEPPER else self._recur(value)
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
        recurrence = self(term("recur", _STEPPER, *value.args[1:], data=value.data[:1]))
        is_uniform = not any(varies(arg, *AXIS_LEAVES) for arg in value.args[1:])
        period = max(self._period, _UNIFORM_PERIOD if is_uniform else 0)
        steps, is_guess = np.maximum(self(value.args[0]), 0), np.False_
        if np.max(steps, initial=0) >= period:
            cycle = recurrence.cycle(period)
            steps, is_guess = (
                steps % np.where(cycle, cycle, period),
                (steps >= period) & (cycle == 0),
            )
        return is_guess if value.data[1:] else recurrence.at(steps)

    def _search(self, value: Term) -> Any:
        """The first iteration at which a condition fails, or the cap if it holds until then."""
        ((trial,),), condition = value.data, value.args[1]

        def holds(at: Any) -> Any:
            return self._with({trial: at}, MAX_STEPS + 1)(condition) != 0

        shape = np.broadcast_shapes(*(np.shape(self(leaf)) for leaf in value.leaves))
        low, high = np.full(shape, -1), np.broadcast_to(self(value.args[0]), shape)
        is_stepped = "recur" in operations_in(condition)
        trials, start = np.arange(_reach(value) or 32), 0
        if not is_stepped:
            trials = np.append(trials, 2 ** np.arange(len(trials).bit_length() - 1, 32))
        while start < len(trials) and np.any(high > trials[start]):
            batch = (
                1 if is_stepped else min(max(_BATCH_ELEMENTS // max(low.size, 1), 1), 64 + start)
            )
            at, start = trials[start : start + batch], start + batch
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


class _Recurrence:
    """The states of a recurrence at one step. Asking for later and later steps repeats no work."""

    def __init__(self, scope: Evaluator, value: Term) -> None:
        self.scope, self.updates = scope, value.args[2::2]
        self.counter, *self.states = value.data[0]
        self.leaves, self._uniform = value.leaves, _uniform_part(value)
        self.first = [scope._with({self.counter: 0})(start) for start in value.args[1::2]]
        self.step, self.current = 0, self.first

    def _move_to(self, step: int) -> None:
        if step < self.step:
            self.step, self.current = 0, self.first
        while self.step < step:
            bound = dict(zip(self.states, self.current, strict=True))
            inner = self.scope._with({self.counter: np.int64(self.step), **bound})
            self.step, self.current = self.step + 1, [inner(update) for update in self.updates]

    def at(self, steps: Any) -> Any:
        """The first state after each of these numbers of steps."""
        shape = np.broadcast_shapes(np.shape(steps), *map(np.shape, map(self.scope, self.leaves)))
        if np.size(steps) == 1:
            self._move_to(np.ravel(steps)[0])
            return np.broadcast_to(
                self.current[0], np.broadcast_shapes(shape, np.shape(self.current[0]))
            )
        flat = np.broadcast_to(steps, shape).ravel()
        order = np.argsort(flat, kind="stable")
        found = [np.ravel(self.first[0])[:0]]
        for cells in np.split(order, np.flatnonzero(np.diff(flat[order])) + 1) if len(flat) else ():
            self._move_to(flat[cells[0]])
            found.append(np.broadcast_to(self.current[0], shape)[np.unravel_index(cells, shape)])
        result = np.concatenate(found)
        result[order] = result.copy()
        return result.reshape(shape)

    def cycle(self, most: int) -> Any:
        """After how many steps the first states come back; 0 if not within `most`."""
        lengths: Any = 0
        if self._uniform and not np.any(self.scope(self._uniform).cycle(most)):
            return lengths  # which spares stepping through the states that each thread has
        for step in range(1, 0 if self.counter in leaves_of(self.updates) else most + 1):
            self._move_to(step)
            is_back = reduce(np.logical_and, map(np.equal, self.current, self.first))
            lengths = np.where((lengths == 0) & is_back, step, lengths)
            if lengths.all():
                break
        return lengths


@lru_cache(maxsize=1024)
def _uniform_part(recurrence: Term) -> Term | None:
    """The recurrence of the states that all threads share, if only some are such."""
    counter, *states = recurrence.data[0]
    rules = dict(
        zip(states, zip(recurrence.args[1::2], recurrence.args[2::2], strict=True), strict=True)
    )
    own = {leaf for leaf in recurrence.leaves if leaf.op in AXIS_LEAVES}
    while more := {s for s, rule in rules.items() if s not in own and own & leaves_of(rule)}:
        own |= more
    shared = [state for state in states if state not in own]
    if len(shared) in (0, len(states)):
        return None
    inputs = (part for state in shared for part in rules[state])
    return term("recur", _STEPPER, *inputs, data=((counter, *shared),))


@lru_cache(maxsize=1024)
def _reach(search: Term) -> int:
    """How many iterations a search tries one by one; 0 where a failure lasts."""
    ((trial,),) = search.data
    parts = [part for part in walk(search.args[1:]) if trial in part.leaves]
    if any(part.op == "recur" for part in parts):
        return MAX_STEPS

    def turns(value: Term) -> bool:
        moving = (c for m, c in polynomial(value).items() if trial in leaves_of(m))
        return len({c > 0 for c in moving}) > 1 and linear_in(value, trial) is None

    if not any(part.op in FLICKERING or (part.op == "poly" and turns(part)) for part in parts):
        return 0
    return _UNIFORM_SCANNED_STEPS if is_fixed(search) else _SCANNED_STEPS


@lru_cache(maxsize=1024)
def guessed(control: Term, *, is_trips: bool) -> Term:
    """Where a condition or a trip count rests on a loop that was not followed to its end."""
    found = FALSE
    for part in in_order(walk([control])):
        if part.unknown or varies(part, "state"):  # the latter is inside another one
            continue
        if part.op == "recur":
            found = make("either", found, term("recur", *part.args, data=(part.data[0], "guess")))
        elif part.op in ("search", "until_zero"):
            reach = (part.op == "search" and _reach(part)) or ENDLESS // 2
            beyond = less(const(reach), part)
            if is_trips:  # another exit may come first
                beyond = make("both", beyond, less(const(min(reach, MAX_STEPS) - 1), control))
            found = make("either", found, beyond)
    return found


@lru_cache(maxsize=1024)
def operations_in(value: Term) -> frozenset[str]:
    return frozenset(part.op for part in walk([value]))
