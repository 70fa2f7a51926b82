"""The functions of the math library: what they compute, and what they cost."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from kernelcast.analytic.executor.machine import Machine, Value
from kernelcast.analytic.executor.operators import scalar
from kernelcast.analytic.executor.types import Type
from kernelcast.analytic.executor.unknowns import unknown
from kernelcast.analytic.ir.algebra import make
from kernelcast.analytic.ir.semantics import SEMANTICS
from kernelcast.analytic.ir.terms import Term, const
from kernelcast.analytic.ir.tree import Cost

Row = tuple[int, int, int, int]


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


def _rows(table: Mapping[str, Row]) -> dict[str, Row]:
    return {name: cost for names, cost in table.items() for name in names.split()}


# Instructions on the common path: floating-point, other, special-function and converting. They are
# counted in nvcc 13's code for sm_86, and like functions share a row.
_SINGLE = _rows(
    {
        "fabs": (0, 0, 0, 0),
        "fmin fmax min max copysign saturate sign step isnan isinf isfinite signbit": (1, 0, 0, 0),
        "fdim ldexp scalbn clamp mix degrees radians isgreater isless isequal": (2, 0, 0, 0),
        "floor ceil rint trunc nearbyint lrint llrint": (0, 0, 0, 1),
        "round lround llround": (1, 2, 0, 1),
        "rsqrt exp2": (2, 1, 1, 0),
        "sqrt smoothstep rcp recip divide fdivide": (4, 5, 1, 0),
        "exp exp10": (6, 2, 1, 0),
        "tanh expm1 sinh cosh hypot rhypot cbrt rcbrt": (11, 7, 2, 0),
        "log log2 log10 log1p logb ilogb nextafter": (16, 12, 0, 0),
        "erf asin acos atan": (13, 12, 1, 0),
        "sin cos tan sinpi cospi": (11, 13, 0, 2),
        "atan2 fmod remainder asinh acosh atanh erfinv": (19, 22, 1, 0),
        "erfc erfcx erfcinv normcdf normcdfinv": (35, 15, 3, 1),
        "pow powi powr pown rootn": (42, 30, 1, 3),
        "lgamma tgamma j0 j1 y0 y1": (60, 40, 3, 2),
    }
)
_DOUBLE = _SINGLE | _rows(
    {
        "rsqrt rcp recip": (5, 6, 1, 0),
        "sqrt divide fdivide": (8, 8, 1, 0),
        "exp exp2 exp10 expm1 cosh": (16, 20, 0, 0),
        "hypot rhypot cbrt rcbrt": (14, 24, 1, 0),
        "log log2 log10 log1p atan tan tanh sinh": (30, 28, 1, 0),
        "asin acos": (26, 20, 1, 0),
        "sin cos sinpi cospi": (15, 20, 0, 2),
        "atan2 erf asinh acosh atanh erfinv": (40, 30, 1, 0),
        "erfc erfcx erfcinv normcdf normcdfinv lgamma tgamma j0 j1 y0 y1": (68, 42, 2, 0),
        "pow powi powr pown rootn": (88, 66, 1, 1),
    }
)
_INTEGER = _rows(
    {
        "abs min max popcount clz ffs ctz brev mul_hi mulhi byte_perm rotate bitselect sad": (
            1,
            0,
            0,
            0,
        ),
        "funnelshift_l funnelshift_r funnelshift_lc funnelshift_rc": (1, 0, 0, 0),
        "dp4a dp2a dp2a_lo dp2a_hi upsample add_sat sub_sat hadd rhadd": (1, 0, 0, 0),
        "clamp abs_diff mad_hi mad_sat": (2, 0, 0, 0),
        "mul64hi": (7, 0, 0, 0),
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
    if call.result.kind == "float" and (kind.kind != "float" or call.result.size > kind.size):
        kind = call.result  # as in sqrt(2) or pow(x, 0.5)
    table = {"int": _INTEGER, "fp64": _DOUBLE}.get(kind.precision, _SINGLE)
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
    if name.startswith("pow") and call.scalars[-1] is const(2):
        return tuple(scalar(machine, "*", x, x, kind) for x, _ in call.lanes())
    arithmetic, other, special, converting = table[name]
    is_intrinsic = call.name.startswith(("__", "native_", "half_")) and not call.name.endswith(
        "_rn"
    )
    is_fast = (
        machine.options.fast_root
        if name == "sqrt"
        else machine.options.fast_math and bool(_FAST.fullmatch(name))
    )
    if other > 0 and kind.precision != "fp64" and (is_intrinsic or is_fast or kind.size == 2):
        arithmetic, other, special, converting = 1, 0, 2 if name.startswith("pow") else 1, 0
    counts = (
        (kind.precision, arithmetic),
        ("int", other),
        ("sfu", special),
        ("convert", converting),
    )
    cost = tuple(pair for position, pair in enumerate(counts) if pair[1] or not position)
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
