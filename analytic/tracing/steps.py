"""The cheapest steps for a call of NumPy. On scalars, an operator costs a tenth of a call."""

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np

from kernelcast.analytic.tracing.tape import Tape
from kernelcast.analytic.tracing.values import NUMPY, Recorded, plain, slot_of

_COUNTS = np.intp(0), np.intp(1)

# For arguments that already have the types of the function's inner loop.
_ON_SCALARS: dict[object, Callable[..., Any]] = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.true_divide: operator.truediv,
    np.floor_divide: operator.floordiv,
    np.remainder: operator.mod,
    np.negative: operator.neg,
    np.absolute: abs,
    np.invert: operator.invert,
    np.bitwise_and: operator.and_,
    np.bitwise_or: operator.or_,
    np.bitwise_xor: operator.xor,
    np.right_shift: operator.rshift,
    np.less: operator.lt,
    np.less_equal: operator.le,
    np.greater: operator.gt,
    np.greater_equal: operator.ge,
    np.equal: operator.eq,
    np.not_equal: operator.ne,
    np.maximum: lambda one, other: one if one > other or one != one else other,
    np.minimum: lambda one, other: one if one < other or one != one else other,
    np.where: lambda condition, one, other: one if condition else other,
    np.count_nonzero: lambda value: _COUNTS[bool(value)],
}
# The second argument with which a function returns its first.
_NEUTRAL: dict[object, int] = {np.add: 0, np.subtract: 0, np.multiply: 1, np.true_divide: 1}
_COMMUTATIVE = (np.add, np.multiply)
# From one element to one element, these at most change its type.
_KEEPING = frozenset(
    [
        "all",
        "any",
        "array",
        "asarray",
        "astype",
        "broadcast_to",
        "copy",
        "cumsum",
        "full",
        "getitem",
        "max",
        "mean",
        "min",
        "prod",
        "ravel",
        "repeat",
        "reshape",
        "sum",
        "take",
        "transpose",
        "view",
    ]
)
# In the place of a slot: the result is the same in each replay.
CONSTANT = -1


def on_scalars(
    function: Any, args: Sequence[Any], kwargs: Mapping[str, Any], found: list[Recorded], value: Any
) -> int | None:
    """The slot of the result as a scalar, where it is one number that comes from single numbers.

    `found` are the recorded values among the arguments.
    """
    if not (_is_number(value) and all(map(_is_number, found))):
        return None
    tape, name = found[0].tape, function.__name__
    if name in _KEEPING and len(found) == 1 and kwargs.keys() <= {"axis", "copy"}:
        own = args[-1] if name == "full" else args[0]
        return own.scalar_slot(value.dtype) if own is found[0] else None
    if kwargs or not all(isinstance(one, int | float) or _is_number(one) for one in args):
        return None
    if isinstance(function, np.ufunc) and not function.signature:
        types = _loop_types(function, *map(_type_of, args))
    elif function is np.where:
        types = (np.dtype(bool), value.dtype, value.dtype)
    elif function is np.count_nonzero:
        types = (args[0].dtype,)
    else:
        return None
    slots = [_scalar_slot(tape, one, dtype) for one, dtype in zip(args, types, strict=True)]
    for kept, other in (slots, slots[::-1])[: (function in _NEUTRAL) + (function in _COMMUTATIVE)]:
        constant = tape.constants.get(other)
        if constant is not None and constant == _NEUTRAL[function]:
            return kept
        if constant is not None and function is np.multiply and not constant and not value:
            tape.guard(tape.step(math.isfinite, kept), True)
            return CONSTANT
    return tape.step(_ON_SCALARS.get(function, function), *slots)


def on_arrays(tape: Tape, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> int:
    """The slot of the result."""
    items = args[0] if function is np.array and kwargs.keys() <= {"dtype"} else None
    if isinstance(items, list | tuple) and all(map(_is_number, items)):
        whole = np.array(*plain(args), **kwargs)
        numbers = (_scalar_slot(tape, one, whole.dtype) for one in items)
        return tape.step(_stacking(whole.dtype, whole.shape), *numbers)
    if kwargs.keys() == {"axis"} and type(kwargs["axis"]) is int:
        function, kwargs = _along(function, kwargs["axis"]), {}
    elif kwargs:
        function = _with_keywords(function, tuple(kwargs))
    elif isinstance(function, np.ufunc) and all(map(_is_numeric, args)):
        # Converting a constant in each replay would take as long as the operation.
        pairs = zip(args, _loop_types(function, *map(_type_of, args)), strict=True)
        args = [one if isinstance(one, Recorded) else np.asarray(one, to) for one, to in pairs]
    return tape.step(function, *[slot_of(tape, one) for one in (*args, *kwargs.values())])


def _scalar_slot(tape: Tape, number: Any, dtype: np.dtype[Any]) -> int:
    if isinstance(number, Recorded):
        return number.scalar_slot(dtype)
    return tape.constant(np.array(number, dtype).flat[0])


def _is_number(value: Any) -> bool:
    if isinstance(value, Recorded):
        return value.is_settled and value.value.size == 1 and value.dtype.kind in "biuf"
    return isinstance(value, NUMPY) and value.size == 1 and value.dtype.kind in "biuf"


def _is_numeric(value: Any) -> bool:
    if isinstance(value, (Recorded, *NUMPY)):
        return value.dtype.kind in "biuf"
    return isinstance(value, int | float)


def _type_of(value: Any) -> Any:
    """Python's own numbers give way to the other arguments' types."""
    if type(value) in (int, float):
        return type(value)
    return np.dtype(bool) if isinstance(value, bool) else value.dtype


@lru_cache(maxsize=1024, typed=True)
def _loop_types(ufunc: np.ufunc, *types: Any) -> tuple[Any, ...]:
    return ufunc.resolve_dtypes((*types, *[None] * ufunc.nout))[: ufunc.nin]


# These are cached so that equal steps have one function, and merge.
@lru_cache
def _stacking(dtype: np.dtype[Any], shape: tuple[int, ...]) -> Callable[..., Any]:
    return lambda *numbers: np.fromiter(numbers, dtype, len(numbers)).reshape(shape)


@lru_cache
def _along(function: Callable[..., Any], axis: int) -> Callable[..., Any]:
    return partial(function, axis=axis)


@lru_cache
def _with_keywords(function: Callable[..., Any], names: tuple[str, ...]) -> Callable[..., Any]:
    count = len(names)
    return lambda *args: function(*args[:-count], **dict(zip(names, args[-count:], strict=True)))
