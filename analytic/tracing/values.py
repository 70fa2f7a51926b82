"""Values that lie on a tape, alone or inside lists, tuples, slices and dicts."""

import operator
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np

from kernelcast.analytic.tracing.tape import Tape

NUMPY = (np.ndarray, np.generic)
_BUILDERS: dict[type, Callable[..., Any]] = {
    list: lambda *parts: list(parts),
    tuple: lambda *parts: parts,
    slice: slice,
    dict: lambda keys, *parts: dict(zip(keys, parts, strict=True)),
}


class Recorded:
    """An array whose type and number of dimensions are the same in each replay. So is its shape,
    if it is settled. A single number has a slot as an array, as a scalar, or both.
    """

    __slots__ = ("array", "dtype", "is_settled", "is_shared", "scalar", "tape", "value")

    def __init__(
        self, tape: Tape, value: Any, array: int | None, scalar: int | None = None
    ) -> None:
        self.tape, self.value, self.dtype = tape, value, value.dtype
        self.array, self.scalar = array, scalar
        self.is_settled = scalar is not None or not value.ndim
        # Whether another array would see what is written to it.
        self.is_shared = False

    def slot(self) -> int:
        if self.array is None:
            assert self.scalar is not None
            self.array = self.scalar
            if isinstance(self.value, np.ndarray):
                self.array = self.tape.step(_boxing(self.value.ndim), self.scalar)
        return self.array

    def scalar_slot(self, dtype: np.dtype[Any]) -> int:
        if self.scalar is None:
            self.scalar = self.slot()
            if isinstance(self.value, np.ndarray):
                first = slot_of(self.tape, (0,) * self.value.ndim)
                self.scalar = self.tape.step(operator.getitem, self.scalar, first)
        return self.scalar if dtype == self.dtype else self.tape.step(dtype.type, self.scalar)

    def observed(self, look: Callable[[Any], Any]) -> Any:
        """What `look` makes of the value. Each replay has to see the same."""
        seen = look(self.value)
        slot = self.scalar if look is bool and self.scalar is not None else self.slot()
        self.tape.guard(self.tape.step(look, slot), seen)
        return seen


def is_traced(value: object) -> bool:
    """Whether the value may be another in a replay."""
    return isinstance(value, Recorded)


def slot_of(tape: Tape, value: Any) -> int:
    if isinstance(value, Recorded):
        return value.slot()
    if type(value) not in _BUILDERS:
        return tape.constant(value)
    build, slots = _BUILDERS[type(value)], [slot_of(tape, part) for part in _parts(value)]
    if isinstance(value, dict):
        slots.insert(0, slot_of(tape, tuple(value)))
    if all(slot in tape.constants for slot in slots):
        return tape.constant(build(*(tape.constants[slot] for slot in slots)), (build, *slots))
    return tape.step(build, *slots)


def inside(value: Any, kind: Any = Recorded) -> list[Any]:
    """The objects of that kind in a container, at any depth."""
    found = []
    for part in _parts(value):
        if isinstance(part, kind):
            found.append(part)
        elif type(part) in _BUILDERS:
            found += inside(part, kind)
    return found


def plain(value: Any) -> Any:
    """A copy of the containers, with the values of this run in the places of the recorded ones."""
    if type(value) not in _BUILDERS:
        return value.value if isinstance(value, Recorded) else value
    keys = [tuple(value)] if isinstance(value, dict) else []
    return _BUILDERS[type(value)](*keys, *map(plain, _parts(value)))


def _parts(value: Any) -> Any:
    if type(value) is slice:
        return value.start, value.stop, value.step
    return value.values() if type(value) is dict else value


@lru_cache
def _boxing(ndim: int) -> Callable[[Any], Any]:
    return partial(np.array, ndmin=ndim)
