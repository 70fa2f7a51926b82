"""A straight line of calls, without those that repeat or that nothing reads."""

from collections.abc import Callable
from typing import Any

import numpy as np

from kernelcast.analytic.tracing.replay import Replay, Step

# Beyond these, a tape would take long to record and save little.
_MOST_STEPS, _MOST_BYTES = 20_000, 2**22


class Missed(Exception):
    """A guard has failed: this row takes another way through the code."""


class Untraceable(Exception):
    """The code does something that a tape cannot repeat, or too much."""


def _expect(found: object, expected: object) -> None:
    if found != expected:
        raise Missed


class Tape:
    """Each value has a slot: first the inputs, and then constants and results as they come."""

    def __init__(self, inputs: int) -> None:
        self._bytes = 0
        self._values: list[Any] = [None] * inputs
        self.constants: dict[int, Any] = {}
        self._slots: dict[object, int] = {}
        self._steps: dict[int, tuple[Callable[..., Any], tuple[int, ...]]] = {}
        self._needed: set[int] = set()

    def _slot(self, key: object, value: Any = None) -> int:
        self._slots[key] = len(self._values)
        self._values.append(value)
        return self._slots[key]

    def constant(self, value: Any, key: object = None) -> int:
        """An array is copied, since its owner may change it. Other objects must not change."""
        if isinstance(value, np.ndarray | np.generic):
            key = (type(value), value.dtype, value.shape, value.tobytes())
        elif key is None:
            key = (type(value), repr(value) if isinstance(value, int | float | str) else id(value))
        if key not in self._slots:
            if isinstance(value, np.ndarray):
                value = value.copy("K")
                value.flags.writeable = False
                self.spend(value.nbytes)
            self.constants[self._slot(key, value)] = value
        return self._slots[key]

    def step(self, function: Callable[..., Any], *arguments: int) -> int:
        """The slot of a pure function's result."""
        key = (function, arguments)
        if key not in self._slots:
            if len(self._steps) >= _MOST_STEPS:
                raise Untraceable("the tape is too long")
            self._steps[self._slot(key)] = key
        return self._slots[key]

    def guard(self, slot: int, expected: object) -> None:
        key = (_expect, expected) if isinstance(expected, tuple) else None
        self._needed.add(self.step(_expect, slot, self.constant(expected, key)))

    def spend(self, nbytes: int) -> None:
        self._bytes += nbytes
        if self._bytes > _MOST_BYTES:
            raise Untraceable("the arrays are too large")

    def finished(self, result: int) -> Replay:
        """The function from the inputs to the value in that slot. It may raise Missed."""
        needed, steps = self._needed | {result}, []
        for slot, (function, arguments) in reversed(self._steps.items()):
            if slot in needed:
                needed.update(arguments)
                steps.append(Step(slot, function, arguments))
        values = [value if slot in needed else None for slot, value in enumerate(self._values)]
        return Replay(steps[::-1], [*values, None], result, self._bytes)
