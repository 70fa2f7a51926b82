"""A restricted evaluator for the Python-style expressions in specs, over whole columns at once."""

import ast
import operator
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache, reduce
from typing import Any

from kernelcast.analytic.errors import KernelcastError, suggest
from kernelcast.analytic.tracing import np

MAX_LENGTH = 10_000


def _exact(function: Callable[[Any, Any], Any], estimate: Callable[[Any, Any], Any]) -> Any:
    """Wrap an integer operation so that a result beyond 64 bits is an error, not a wrong number."""

    def apply(left: Any, right: Any) -> Any:
        size = np.abs(estimate(np.asarray(left, float), np.asarray(right, float)))
        if np.count_nonzero(size >= 2.0**63):
            raise OverflowError("the result is too large")
        return function(left, right)

    return apply


def _power(base: Any, exponent: Any) -> Any:
    """NumPy refuses an integer to a negative power, where Python gives a fraction."""
    return np.power(base.astype(float) if np.any(exponent < 0) else base, exponent)


def _shift(function: Callable[[Any, Any], Any]) -> Any:
    def apply(value: Any, count: Any) -> Any:
        if np.any(count < 0):
            raise ValueError("a shift count is negative")
        return function(value, count)

    return apply


def _division(function: Callable[[Any, Any], Any]) -> Any:
    """Wrap a division so that a zero divisor gives NaN in its own rows only."""
    return lambda left, right: (
        function(left, right)
        if np.count_nonzero(right) == right.size
        else np.where(right != 0, function(left, np.where(right != 0, right, 1)), np.nan)
    )


def _unary(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """NumPy would write its result into a second argument."""
    return lambda value: function(value)


def _truth(value: Any) -> Any:
    return np.asarray(value).astype(bool)


_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: _exact(np.add, np.add),
    ast.Sub: _exact(np.subtract, np.subtract),
    ast.Mult: _exact(np.multiply, np.multiply),
    ast.Pow: _exact(_power, np.power),
    ast.LShift: _exact(_shift(np.left_shift), lambda left, right: left * 2**right),
    ast.Div: _division(np.true_divide),
    ast.FloorDiv: _division(np.floor_divide),
    ast.Mod: _division(np.mod),
    ast.RShift: _shift(np.right_shift),
    ast.BitAnd: np.bitwise_and,
    ast.BitOr: np.bitwise_or,
    ast.BitXor: np.bitwise_xor,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Not: np.logical_not,
    ast.And: lambda left, right: np.where(_truth(left), right, left),
    ast.Or: lambda left, right: np.where(_truth(left), left, right),
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda left, items: reduce(np.logical_or, [left == item for item in items], False),
    ast.NotIn: lambda left, items: reduce(np.logical_and, [left != item for item in items], True),
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": _unary(np.abs),
    "ceil": _unary(np.ceil),
    "floor": _unary(np.floor),
    "int": _unary(np.trunc),
    "log2": _unary(np.log2),
    "max": lambda *values: reduce(np.maximum, values),
    "min": lambda *values: reduce(np.minimum, values),
    "round": _unary(np.round),
    "sqrt": _unary(np.sqrt),
}


@lru_cache(maxsize=1024)
def parse(text: str) -> ast.expr:
    if len(text) > MAX_LENGTH:
        raise KernelcastError(f"An expression is longer than {MAX_LENGTH} characters.")
    try:
        return ast.parse(text.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        hint = " Write and, or, not for &&, ||, !." if "&&" in text or "||" in text else ""
        raise KernelcastError(f"Cannot read the expression {text[:200]!r}.{hint}") from None


@lru_cache(maxsize=1024)
def names_in(text: str) -> frozenset[str]:
    """The variables that an expression reads."""
    nodes = list(ast.walk(parse(text)))
    called = [node.func for node in nodes if isinstance(node, ast.Call)]
    return frozenset(n.id for n in nodes if isinstance(n, ast.Name) and n not in called)


@contextmanager
def evaluating(text: str) -> Iterator[None]:
    try:
        with np.errstate(all="ignore"):
            yield
    except KernelcastError as error:
        raise KernelcastError(f"In {text!r}: {error}") from None
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        raise KernelcastError(f"Cannot evaluate {text!r}: {error}.") from None


def evaluate(text: str, values: Mapping[str, Any]) -> Any:
    """Evaluate an expression whose names are numbers, strings or arrays of them."""
    node = parse(text)
    with evaluating(text):
        return evaluate_node(node, values)


def evaluate_node(node: ast.expr, values: Mapping[str, Any]) -> Any:
    def number(child: ast.expr) -> Any:
        value = np.asarray(evaluate_node(child, values))
        if value.dtype.kind not in "biuf":
            raise TypeError(f"{ast.unparse(child)} is not a number")
        # A narrow or unsigned column would wrap around long before 64 bits.
        if value.dtype.kind == "u" and np.any(value >= 2**63):
            raise OverflowError(f"{ast.unparse(child)} is too large")
        return value if value.dtype.kind == "f" else value.astype(np.int64, copy=False)

    match node:
        case ast.Constant(value=int() | float() | str() as value):
            return value
        case ast.Name(id=name):
            if name not in values:
                raise KernelcastError(
                    f"{name!r} is not a parameter, an argument or a define.{suggest(name, values)}"
                )
            return values[name]
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](number(left), number(right))
        case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](number(operand))
        case ast.BoolOp(op, operands):
            return reduce(_OPERATORS[type(op)], [number(operand) for operand in operands])
        case ast.Compare(left, ops, rights) if all(type(op) in _OPERATORS for op in ops):
            sides = [evaluate_node(side, values) for side in (left, *rights)]
            tests = [_OPERATORS[type(op)](*sides[i : i + 2]) for i, op in enumerate(ops)]
            return reduce(np.logical_and, tests)
        case ast.IfExp(test, body, orelse):
            return np.where(
                number(test), evaluate_node(body, values), evaluate_node(orelse, values)
            )
        case ast.List(items) | ast.Tuple(items) | ast.Set(items):
            return [evaluate_node(item, values) for item in items]
        case ast.Call(ast.Name(id=name), arguments, []) if name in _FUNCTIONS:
            result = _FUNCTIONS[name](*[number(argument) for argument in arguments])
            whole = ((result == np.trunc(result)) & (np.abs(result) < 2.0**63)).all()
            return result.astype(np.int64) if whole else result
    raise KernelcastError(
        f"{ast.unparse(node)!r} is not allowed. Use arithmetic, comparisons and "
        f"{', '.join(_FUNCTIONS)}."
    )
