"""The functions of the math library: what they compute, and what they cost."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from kernelcast.analytic.executor.machine import Machine, Value, unknown
from kernelcast.analytic.executor.operators import scalar
from kernelcast.analytic.executor.types import Type
from kernelcast.analytic.ir.algebra import make
from kernelcast.analytic.ir.semantics import SEMANTICS
from kernelcast.analytic.ir.terms import Term
from kernelcast.analytic.ir.tree import Cost


@dataclass(frozen=True)
class Call:
    """A call with its arguments evaluated."""

    machine: Machine
    name: str
    arguments: list[Value]
    types: Sequence[Type]
    result: Type

    @property
    def scalars(self) -> Value:
        return tuple(value for argument in self.arguments for value in argument)

    def lanes(self) -> list[Value]:
        """The arguments of each element of the result, with scalars repeated."""
        count = max(len(self.result.scalars), 1)
        return [tuple(a[i % len(a)] for a in self.arguments) for i in range(count)]

    def opaque(self, cost: Cost, *, per_thread: bool = False) -> Value:
        """An unknown result at a known cost."""
        kinds = [kind for _, kind in self.result.scalars]
        if per_thread:
            value = self.machine.fresh(kinds[0], *self.scalars)
        else:
            value = unknown(kinds[0], self.name, *self.scalars)
        self.machine.compute(value, cost)
        return (value, *(unknown(kind, i, value) for i, kind in enumerate(kinds[1:])))


def _rows(table: dict[str, tuple[float, float]]) -> dict[str, tuple[float, float]]:
    return {name: cost for names, cost in table.items() for name in names.split()}


# Arithmetic and special-function instructions in single precision, roughly as in the
# common path of a math library.
_PRECISE = _rows(
    {
        "fabs": (0, 0),
        "fmin fmax min max copysign saturate sign step isnan isinf isfinite signbit": (1, 0),
        "fdim ldexp scalbn clamp mix degrees radians isgreater isless isequal": (2, 0),
        "floor ceil rint trunc nearbyint lrint llrint": (0, 1),
        "round lround llround rsqrt exp2 rcp recip divide fdivide": (2, 1),
        "sqrt smoothstep": (5, 1),
        "exp exp10": (7, 1),
        "tanh expm1 sinh cosh hypot rhypot cbrt rcbrt": (12, 2),
        "log log2 log10 log1p erf asin acos atan sinpi cospi logb ilogb nextafter": (20, 1),
        "sin cos tan atan2 fmod remainder asinh acosh atanh erfinv": (26, 2),
        "erfc erfcx erfcinv normcdf normcdfinv pow powr pown rootn": (48, 3),
        "lgamma tgamma j0 j1 y0 y1": (80, 4),
    }
)
_INTEGER = _rows(
    {
        "abs min max popcount clz ffs ctz brev mul_hi mulhi byte_perm rotate bitselect sad": (1, 0),
        "funnelshift_l funnelshift_r dp4a dp2a upsample add_sat sub_sat hadd rhadd": (1, 0),
        "clamp abs_diff mad_hi mad_sat": (2, 0),
        "mul64hi": (4, 0),
    }
)
# The functions that fast math replaces by their intrinsics.
_FAST = re.compile(r"sin|cos|tanh?|(exp|log)(2|10)?|powr?|rsqrt")
_OPERATORS = {"add": "+", "sub": "-", "mul": "*", "div": "/", "mul24": "*"}
_DECORATION = re.compile(r"^(?:__builtin_|__|native_|half_)|_r[nzud]$")


def _root(name: str, known: set[str]) -> str | None:
    """The plain name behind one such as __fsqrt_rn, expf, __umul24 or __popcll."""
    name = re.sub("popc(?!o)", "popcount", _DECORATION.sub("", name))
    stems = (name, name.removesuffix("f"), name.removesuffix("ll"), name.removesuffix("l"))
    prefixes = ("", "f", "d", "u", "h", "l", "ll", "ull")
    candidates = (stem.removeprefix(prefix) for prefix in prefixes for stem in stems)
    return next((candidate for candidate in candidates if candidate in known), None)


def mathematics(call: Call) -> Value:
    machine = call.machine
    kind = call.types[0].scalars[0][1] if call.types else call.result
    table = _PRECISE if kind.kind == "float" else _INTEGER
    name = _root(call.name, {*table, *_OPERATORS, "fma", "mad", "mad24", "abs"})
    if name is None or not call.arguments:
        machine.fail(
            f"cannot analyse the call of {call.name}: its definition is not in the source."
        )
    if name in _OPERATORS:
        return tuple(scalar(machine, _OPERATORS[name], x, y, kind) for x, y in call.lanes())
    if name in ("fma", "mad", "mad24"):
        if kind.kind != "float":
            return tuple(machine.compute(x * y + z) for x, y, z in call.lanes())
        cost: Cost = ((kind.precision, 1 if kind.size > 2 else max(0.5, 1 / len(call.lanes()))),)
        return tuple(
            machine.compute(make("fma", *x, data=kind.precision), cost) for x in call.lanes()
        )
    if kind.kind == "float":
        name = {"abs": "fabs", "min": "fmin", "max": "fmax"}.get(name, name)
    arithmetic, special = table[name]
    is_intrinsic = call.name.startswith(("__", "native_", "half_")) and not call.name.endswith(
        "_rn"
    )
    is_fast = (
        machine.options.fast_root
        if name == "sqrt"
        else machine.options.fast_math and bool(_FAST.fullmatch(name))
    )
    if special and (is_intrinsic or (is_fast and kind.precision != "fp64")):
        arithmetic, special = 1, 2 if name.startswith("pow") else 1
    elif kind.precision == "fp64" and arithmetic > 2:
        arithmetic *= 2
    cost = ((kind.precision, arithmetic), ("sfu", special))
    return tuple(machine.compute(_apply(name, lane, call), cost) for lane in call.lanes())


def _apply(name: str, arguments: Value, call: Call) -> Term:
    result = call.result.scalars[0][1]
    if name == "clamp":
        prefix = "f" if result.kind == "float" else ""
        return make(prefix + "min", make(prefix + "max", *arguments[:2]), arguments[2])
    if name in ("lrint", "llrint", "lround", "llround"):
        return make("trunc", make(name.lstrip("l"), *arguments))
    op = "fpow" if name == "pow" else name
    return make(op, *arguments) if op in SEMANTICS else unknown(result, name, *arguments)
