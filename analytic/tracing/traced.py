"""A stand-in for an array, which does each operation and records it on a tape."""

import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from kernelcast.analytic.tracing.steps import CONSTANT, on_arrays, on_scalars
from kernelcast.analytic.tracing.tape import Tape, Untraceable
from kernelcast.analytic.tracing.values import NUMPY, Recorded, inside, plain, slot_of

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# While it is empty, nothing needs to look for stand-ins.
recording: set[Tape] = set()
# Those that change nothing in place.
_METHODS = frozenset(
    [
        "all",
        "any",
        "argmax",
        "argmin",
        "argsort",
        "astype",
        "copy",
        "cumsum",
        "item",
        "max",
        "mean",
        "min",
        "nonzero",
        "prod",
        "ravel",
        "repeat",
        "reshape",
        "searchsorted",
        "sum",
        "swapaxes",
        "take",
        "tolist",
        "transpose",
        "view",
    ]
)
_SHAPE = operator.attrgetter("shape")
_WRITING = frozenset(["at", "copyto", "fill_diagonal", "place", "put", "put_along_axis", "putmask"])


class Traced(Recorded, NDArrayOperatorsMixin):
    __slots__ = ()

    @property
    def ndim(self) -> int:
        return int(self.value.ndim)

    @property
    def shape(self) -> tuple[Any, ...]:
        """Unless it is settled, its length is a stand-in too."""
        if self.is_settled:
            return tuple(self.value.shape)
        return _record(_length, (self,), {}), *self.observed(_other_lengths)

    @property
    def size(self) -> Any:
        return math.prod(self.shape)

    def __getattr__(self, name: str) -> Any:
        if name == "T":
            return self.transpose()
        if name not in _METHODS:
            raise AttributeError(name)
        method = getattr(type(self.value), name)
        return lambda *args, **kwargs: _record(method, (self, *args), kwargs)

    def __len__(self) -> int:
        if not self.is_settled:
            self.observed(_SHAPE)
            self.is_settled = True
        return len(self.value)

    def __iter__(self) -> Iterator[Any]:
        return iter([self[position] for position in range(len(self))])

    def __bool__(self) -> bool:
        return bool(self.observed(bool))

    def __index__(self) -> int:
        return int(self.observed(operator.index))

    def __int__(self) -> int:
        return int(self.observed(int))

    def __float__(self) -> float:
        return float(self.observed(float))

    def __repr__(self) -> str:
        raise Untraceable("a value becomes text")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        self.observed(_contents)
        found = np.array(self.value, dtype)
        found.flags.writeable = bool(copy)
        return found

    def __getitem__(self, index: Any) -> Any:
        return _record(operator.getitem, (self, index), {})

    def __setitem__(self, index: Any, values: Any) -> None:
        self._become(_record(_with_item, (self, index, values), {}))

    def _become(self, other: Any) -> "Traced":
        if not isinstance(other, Traced):
            other = Traced(self.tape, other, self.tape.constant(other))
        if self.is_shared or _form(other.value) != _form(self.value):
            raise Untraceable("it writes to a view")
        self.value, self.array, self.scalar = other.value, other.array, other.scalar
        self.is_settled = other.is_settled
        return self

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
        if method == "__call__" and not kwargs:
            return _record(ufunc, inputs, kwargs)
        (out,) = kwargs.pop("out", (None,))
        if isinstance(out, np.ndarray):
            inputs = tuple(np.asarray(one) if isinstance(one, Traced) else one for one in inputs)
            return getattr(ufunc, method)(*inputs, **kwargs, out=out)
        result = _record(ufunc if method == "__call__" else getattr(ufunc, method), inputs, kwargs)
        return result if out is None or isinstance(out.value, np.generic) else out._become(result)

    def __array_function__(self, function: Any, _: Any, args: Any, kwargs: Any) -> Any:
        if function in (np.ndim, np.shape, np.size) and len(args) == 1:
            return getattr(self, function.__name__)
        if function is np.result_type:
            return function(*plain(args))
        return _record(function, args, kwargs)


def one_step(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """A tape calls this pure function afresh in each replay, whichever way it goes inside.

    Guards hold its arrays to their shapes and types, and all else that it returns to its value.
    """
    return _as_step(function, is_foreign=True)


def recordable(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """As `one_step`, where the arguments' types decide the results'. Lengths may then vary."""
    return _as_step(function, is_foreign=False)


def _as_step(function: Callable[..., Any], *, is_foreign: bool) -> Callable[..., Any]:
    @wraps(function, updated=())
    def call(*args: Any, **kwargs: Any) -> Any:
        if recording and inside((args, kwargs)):
            return _record(function, args, kwargs, is_foreign=is_foreign)
        return function(*args, **kwargs)

    return call


def _record(
    function: Any, args: Sequence[Any], kwargs: Mapping[str, Any], *, is_foreign: bool = False
) -> Any:
    found = inside((args, kwargs) if kwargs else args)
    tape, name, is_ufunc = found[0].tape, function.__name__, isinstance(function, np.ufunc)
    if name in _WRITING or "out" in kwargs or tape not in recording:
        raise Untraceable(f"{name} writes to an argument, or comes after the recording")
    value = function(*map(plain, args), **plain(kwargs)) if kwargs else function(*map(plain, args))
    scalar = None if is_foreign else on_scalars(function, args, kwargs, found, value)
    if scalar == CONSTANT:
        return value
    if scalar is None:
        is_elementwise = is_ufunc or (function is np.where and len(args) == 3)
        has_plain_index = function is operator.getitem and not inside(args[1:])
        is_settled = (is_elementwise or has_plain_index or function is np.array) and all(
            one.is_settled for one in found
        )
        slot = on_arrays(tape, function, args, kwargs)
        result = _stand_in(tape, value, slot, is_settled=is_settled, is_foreign=is_foreign)
    else:
        result = Traced(tape, value, None, scalar)
    for new in () if is_ufunc else inside([result]):
        for old in found:
            if np.may_share_memory(new.value, old.value):
                new.is_shared = old.is_shared = True
    return result


def _stand_in(tape: Tape, value: Any, slot: int, *, is_settled: bool, is_foreign: bool) -> Any:
    """For a step's result: stand-ins for its arrays, and a guard on the rest."""
    if isinstance(value, NUMPY):
        tape.spend(value.nbytes)
        traced = Traced(tape, value, slot)
        if is_foreign:
            traced.observed(_form)
        elif value.size <= 1 and not (is_settled or traced.is_settled):
            traced.observed(_SHAPE)  # so that one number can go on as a scalar
        traced.is_settled |= is_settled or is_foreign or value.size <= 1
        return traced
    if not inside([value], NUMPY):
        tape.guard(slot, plain(value))
        return value
    tape.guard(tape.step(_keys, slot), _keys(value))
    parts = {}
    for key in _keys(value):
        own = tape.step(operator.getitem, slot, slot_of(tape, key))
        parts[key] = _stand_in(tape, value[key], own, is_settled=is_settled, is_foreign=is_foreign)
    return parts if isinstance(value, dict) else type(value)(parts.values())


def _keys(value: Any) -> list[Any]:
    return list(value if isinstance(value, dict) else range(len(value)))


def _length(value: Any) -> Any:
    return np.intp(len(value))


def _other_lengths(value: Any) -> Any:
    return value.shape[1:]


def _form(value: Any) -> object:
    return type(value), value.dtype, value.shape


def _contents(value: Any) -> object:
    return value.shape, tuple(value.flat) if value.dtype.hasobject else value.tobytes()


def _with_item(array: Any, index: Any, values: Any) -> Any:
    array = array.copy()
    array[index] = values
    return array
