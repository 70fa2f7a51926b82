"""C's operators and conversions on terms, with the instructions that each one costs."""

import math

from kernelcast.analytic.executor.machine import Machine, Value
from kernelcast.analytic.executor.types import Type
from kernelcast.analytic.executor.unknowns import unknown
from kernelcast.analytic.ir.algebra import base_of, fconst, less, make, truth
from kernelcast.analytic.ir.terms import ZERO, Term, const, is_compiled_in, polynomial, term
from kernelcast.analytic.ir.tree import Cost

ONE_INT: Cost = (("int", 1),)
CONVERT: Cost = (("convert", 1),)
COMPARISONS = ("<", ">", "<=", ">=", "==", "!=")
_BITWISE = {"&": "and", "|": "or", "^": "xor", ">>": "shr", "<<": "shl"}
# GPUs have no divider. By a constant it is a multiply and shifts. Otherwise it is a reciprocal,
# which divisions by one value share, and then some instructions for each quotient.
RECIPROCAL: Cost = (("int", 6), ("sfu", 1), ("convert", 2))
_QUOTIENT = 9
_LOW_BITS = 2**24


def convert(machine: Machine, value: Value, source: Type, target: Type) -> Value:
    """A cast, implicit or written."""
    if target.kind == "vector" and source.is_scalar:
        return convert(machine, value, source, target.element) * target.length
    if target.kind == "vector" and source.kind == "vector" and source.length == target.length:
        return tuple(convert(machine, (v,), source.element, target.element)[0] for v in value)
    if target.kind == "void":
        return ()
    if not (source.is_scalar and target.is_scalar):
        return value if target.kind == "array" else reinterpret(value, target, keep=True)
    return (_convert(machine, value[0], source, target),) if value else value


def reinterpret(value: Value, target: Type, *, keep: bool = False) -> Value:
    """The same bits as another type. It is free, and its result is unknown."""
    if keep and len(value) >= len(target.scalars):
        return value[: len(target.scalars)]
    return tuple(unknown(kind, ("bits", at), *value) for at, kind in target.scalars)


def _convert(machine: Machine, value: Term, source: Type, target: Type) -> Term:
    if source.kind == "float":
        if target.kind == "bool":
            return scalar(machine, "!=", value, fconst(0), source)
        if target.kind != "float":
            return machine.compute(
                make("trunc", value), (("fp64", 1),) if source.size == 8 else CONVERT
            )
        if source.size == target.size:
            return value
    if target.kind == "float":
        value = as_unsigned(value, source)
        sizes = {kind.size for kind in (source, target) if kind.kind == "float"}
        cost = (("fp64", 1),) if 8 in sizes else ONE_INT if sizes == {2, 4} else CONVERT
        return machine.compute(make("convert", value, data=target.size), cost)
    if target.kind == "bool":
        return machine.compute(truth(value), ONE_INT)
    is_literal = value.op == "const" and target.size == 4 and not target.unsigned
    if target.kind == "int" and (is_literal or target.size < min(source.size, 4)):
        return make("wrap", value, const(target.size * 8), const(not target.unsigned))
    return value


def as_unsigned(value: Term, kind: Type) -> Term:
    """Unsigned arithmetic wraps. That only shows where a difference or a hash is inspected."""
    if not kind.unsigned or all(0 < c < 2**20 for c in polynomial(value).values()):
        return value
    return make("wrap", value, const(32 if kind.size <= 4 else 48), ZERO)


def scalar(
    machine: Machine, operator: str, left: Term, right: Term, kind: Type, share: float = 1.0
) -> Term:
    """A binary operator on operands of one type. `share` is 0.5 for packed halves."""
    if operator in COMPARISONS:
        cost = (("fp64", 1),) if kind.precision == "fp64" else _words(kind)
        return machine.compute(_compare(operator, left, right, kind), cost)
    if kind.kind == "float":
        return _float(machine, operator, left, right, kind.precision, share)
    if operator in ("+", "-", "*"):
        return machine.compute(
            left + right if operator == "+" else left - right if operator == "-" else left * right
        )
    if operator in ("&", "|", "^") and (base := base_of(left)) and _keeps_buffer(operator, right):
        return base + scalar(machine, operator, left - base, right, kind)
    if operator in ("/", "%", ">>"):
        left = as_unsigned(left, kind)
    if operator in _BITWISE:
        result = make(_BITWISE[operator], left, right)
        return machine.compute(result, () if result.op == "poly" else _words(kind))
    if operator not in ("/", "%"):
        machine.fail(f"cannot analyse the operator {operator}.")
    is_fixed = is_compiled_in(right)
    result = make("div" if operator == "/" else "mod", left, right)
    if is_fixed:
        return machine.compute(result, (("int", 16 if kind.size == 8 else 4),))
    extra = (0 if kind.unsigned else 6) if kind.size < 8 else 12
    return machine.compute(result, (("int", _QUOTIENT + extra), ("sfu", 1)))


def _keeps_buffer(operator: str, mask: Term) -> bool:
    """Whether it swizzles or aligns an address, and does not just extract its low bits."""
    if operator != "&":
        return base_of(mask) is None
    return mask.op == "const" and not 0 <= mask.data < _LOW_BITS


def _words(kind: Type) -> Cost:
    return (("int", 2),) if kind.size == 8 and kind.kind == "int" else ONE_INT


def _compare(operator: str, left: Term, right: Term, kind: Type) -> Term:
    if operator in (">", ">="):
        operator, left, right = operator.replace(">", "<"), right, left
    if operator == "!=":
        return make("not", _compare("==", left, right, kind))
    if kind.kind == "float":
        return make({"<": "flt", "<=": "fle", "==": "feq"}[operator], left, right)
    if operator == "==":
        if any(side.op == "const" and not 0 <= side.data < 2**31 for side in (left, right)):
            left, right = as_unsigned(left, kind), as_unsigned(right, kind)
        return make("zero", left - right)
    left, right = as_unsigned(left, kind), as_unsigned(right, kind)
    return less(left, right if operator == "<" else right + 1)


def _float(
    machine: Machine, operator: str, left: Term, right: Term, precision: str, share: float
) -> Term:
    cost = ((precision, share),)
    if operator == "/":
        is_fast = machine.options.fast_division and precision != "fp64"
        if is_fast and right.op != "fconst":
            reciprocal = machine.compute(
                term("fdiv", fconst(1), right, data=precision), (("sfu", 1),)
            )
            return _float(machine, "*", left, reciprocal, precision, share)
        if (
            right.op != "fconst"
            or not right.data
            or not (is_fast or abs(math.frexp(right.data)[0]) == 0.5)
        ):
            return machine.compute(
                make("fdiv", left, right, data=precision),
                ((precision, 8 if precision == "fp64" else 5), ("sfu", 1), ("int", 5)),
            )
        operator, right = "*", fconst(1 / right.data)
    if operator == "*":
        if fconst(1) in (left, right):
            return left if right is fconst(1) else right
        left, right = sorted((left, right), key=lambda value: value.serial)
        return machine.compute(make("fmul", left, right, data=precision), cost)
    if operator == "-":
        right = negate(right)
    # Contraction. The product is still computed, and counted, if something else uses it.
    for product, addend in ((right, left), (left, right)) if machine.options.contracts else ():
        if product.op == "fmul":
            return machine.compute(term("fma", *product.args, addend, data=precision), cost)
        if product.op == "fneg" and product.args[0].op == "fmul":
            factor, other = product.args[0].args
            return machine.compute(term("fma", negate(factor), other, addend, data=precision), cost)
    left, right = sorted((left, right), key=lambda value: value.serial)
    return machine.compute(make("fadd", left, right, data=precision), cost)


def negate(value: Term) -> Term:
    """Floating-point negation, which is a free modifier of the instruction that uses it."""
    return value.args[0] if value.op == "fneg" else make("fneg", value)


def elementwise(machine: Machine, operator: str, left: Value, right: Value, kind: Type) -> Value:
    """A binary operator on scalars or on vectors."""
    element = kind.element if kind.kind == "vector" else kind
    share = 0.5 if kind.kind == "vector" and element.precision == "fp16" else 1.0
    right = right * len(left) if len(right) == 1 else right
    return tuple(
        scalar(machine, operator, one, other, element, share)
        for one, other in zip(left, right, strict=True)
    )
