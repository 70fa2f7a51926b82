"""Runs a finished tape, and leaves out the steps whose arguments turn out not to change.

Much that depends on a size in principle is the same for all sizes that come: an unroll factor, the
layout of the sampled points, a request's sectors. The first such value is still computed and
compared, and what follows from it is taken from the first run. If it does change, all steps run.
"""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

# In the place of a call's second argument: it has one, or any number.
_ONE, _MANY = -1, -2
_STEP_BYTES = 700
_Call = tuple[int, Callable[..., Any], Any, int]


class Step(NamedTuple):
    slot: int
    function: Callable[..., Any]
    arguments: tuple[int, ...]


class _Changed(Exception):
    pass


class Replay:
    """`values` has the constants in their slots. The inputs take the first slots, and the last
    is spare.
    """

    def __init__(
        self, steps: Sequence[Step], values: list[Any], result: int, array_bytes: int
    ) -> None:
        # About what it holds on to: the first run's arrays, copies to compare with, and the steps.
        self.nbytes = 2 * array_bytes + _STEP_BYTES * len(steps)
        self._steps, self._values, self._result = steps, values, result
        self._calls = [_call(step) for step in steps]
        # For the slots that have had one value so far, a function that tells it.
        self._steady: dict[int, Callable[[Any], bool]] | None = None
        self._fewer: list[_Call] | None = None

    def __call__(self, inputs: Sequence[Any]) -> Any:
        values = [*inputs, *self._values[len(inputs) :]]
        if self._fewer is not None:
            try:
                return _run(self._fewer, values)[self._result]
            except _Changed:
                pass
        _run(self._calls, values)
        if self._steady is None:
            self._remember(values)
        else:
            steady = {slot: test for slot, test in self._steady.items() if test(values[slot])}
            is_settled, self._steady = len(steady) == len(self._steady), steady
            self._fewer = self._without(steady, len(inputs)) if is_settled else None
        return values[self._result]

    def _remember(self, values: list[Any]) -> None:
        for value in values:
            if isinstance(value, np.ndarray):
                value.flags.writeable = False
        tests = ((step.slot, _equal_to(values[step.slot])) for step in self._steps)
        self._values, self._steady = values, {slot: test for slot, test in tests if test}

    def _without(self, steady: dict[int, Callable[[Any], bool]], inputs: int) -> list[_Call]:
        calls, changing = [], set(range(inputs))
        for step, call in zip(self._steps, self._calls, strict=True):
            if not changing.isdisjoint(step.arguments):
                calls.append(call)
                if step.slot in steady:
                    calls.append((-1, _insisting(steady[step.slot]), step.slot, _ONE))
                else:
                    changing.add(step.slot)
        return calls


def _call(step: Step) -> _Call:
    slot, function, arguments = step
    if len(arguments) > 2:
        return slot, function, operator.itemgetter(*arguments), _MANY
    return slot, function, arguments[0], (*arguments, _ONE)[1]


def _run(calls: list[_Call], values: list[Any]) -> list[Any]:
    for slot, function, first, second in calls:
        if second >= 0:
            values[slot] = function(values[first], values[second])
        elif second == _ONE:
            values[slot] = function(values[first])
        else:
            values[slot] = function(*first(values))
    return values


def _equal_to(value: Any) -> Callable[[Any], bool] | None:
    """None for a container, whose parts have slots of their own."""
    if isinstance(value, np.ndarray):
        shape, contents = value.shape, value.tobytes()
        return lambda other: other.tobytes() == contents and other.shape == shape
    return partial(operator.eq, value) if isinstance(value, np.generic) else None


def _insisting(test: Callable[[Any], bool]) -> Callable[[Any], None]:
    def insist(value: Any) -> None:
        if not test(value):
            raise _Changed

    return insist
