"""What each operation computes, on NumPy arrays. Integers have 64 bits and divide as in C."""

from collections.abc import Callable
from typing import Any

from kernelcast.analytic.tracing import np

# The trip count of a loop that never ends. Sums of a few of these still fit 64 bits.
ENDLESS = 2**56


def _int(value: Any) -> Any:
    return np.asarray(value).astype(np.int64, copy=False)


def _div(left: Any, right: Any) -> Any:
    left, right = _int(left), _int(right + (right == 0))
    if not np.count_nonzero(left < 0) and not np.count_nonzero(right < 0):
        return left // right
    return (left - np.fmod(left, right)) // right


def _until_reached(offset: Any, slope: Any) -> Any:
    """The first k >= 0 at which offset + slope * k is no longer negative."""
    trips = np.maximum(-(_int(offset) // np.maximum(slope, 1)), 0)
    stuck = slope <= 0
    return np.where(stuck & (offset < 0), ENDLESS, trips) if np.count_nonzero(stuck) else trips


def _until_zero(offset: Any, slope: Any) -> Any:
    """The first k >= 0 at which offset + slope * k is zero."""
    trips = _div(-_int(offset), slope)
    return np.where((offset + slope * trips == 0) & (trips >= 0), trips, ENDLESS)


def _wrap(value: Any, bits: Any, signed: Any) -> Any:
    half = signed << (bits - 1)
    return ((value + half) & ((1 << bits) - 1)) - half


def _power(base: Any, power: Any) -> Any:
    """Saturates, so that a doubling counter still passes its bound when it is tried far ahead."""
    with np.errstate(over="ignore"):
        return _int(np.clip(base ** np.asarray(power, float), -(2**44), 2**44))


def _reverse_bits(value: Any) -> Any:
    return sum(((_int(value) >> bit) & 1) << (31 - bit) for bit in range(32))


def _log2(value: Any) -> Any:
    return np.frexp(value)[1] - 1


_INTEGER: dict[str, Callable[..., Any]] = {
    "mul": np.multiply,
    "div": _div,
    "mod": lambda left, right: left - _div(left, right) * right,
    # A loaded index, brought into a range.
    "within": lambda value, size: _int(value) % np.maximum(_int(size), 1),
    "pow": _power,
    "shr": lambda left, right: _int(left) >> np.clip(_int(right), 0, 63),
    "and": lambda left, right: _int(left) & _int(right),
    "or": lambda left, right: _int(left) | _int(right),
    "xor": lambda left, right: _int(left) ^ _int(right),
    "min": np.minimum,
    "max": np.maximum,
    "abs": np.abs,
    "popcount": lambda value: _int(np.bitwise_count(_int(value) & 0xFFFFFFFF)),
    "clz": lambda value: _int(31 - _log2(_int(value) & 0xFFFFFFFF)),
    "ffs": lambda value: _int(_log2(_int(value) & -_int(value)) + 1),
    "brev": _reverse_bits,
    "wrap": _wrap,
    "trunc": lambda value: _int(np.clip(np.nan_to_num(value), -(2.0**62), 2.0**62)),
    "negative": lambda value: value < 0,
    "zero": lambda value: value == 0,
    "not": np.logical_not,
    "both": np.logical_and,
    "either": np.logical_or,
    "flt": np.less,
    "fle": np.less_equal,
    "feq": np.equal,
    "until_reached": _until_reached,
    "until_zero": _until_zero,
}
_FLOAT: dict[str, Callable[..., Any]] = {
    "fadd": np.add,
    "fmul": np.multiply,
    "fma": lambda left, right, addend: left * right + addend,
    "fdiv": np.true_divide,
    "fneg": np.negative,
    "convert": lambda value: np.asarray(value, float),
    "fabs": np.abs,
    "fmin": np.minimum,
    "fmax": np.maximum,
    "fmod": np.fmod,
    "floor": np.floor,
    "ceil": np.ceil,
    "rint": np.rint,
    "round": lambda value: np.trunc(value + np.copysign(0.5, value)),
    "sqrt": np.sqrt,
    "rsqrt": lambda value: 1 / np.sqrt(value),
    "exp": np.exp,
    "exp2": np.exp2,
    "log": np.log,
    "log2": np.log2,
    "fpow": np.float_power,
    "sin": np.sin,
    "cos": np.cos,
}
SEMANTICS = _INTEGER | _FLOAT
FLOAT_OPS = frozenset(_FLOAT)
