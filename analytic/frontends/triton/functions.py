"""The functions of triton.language that work element by element, and those about the launch."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from typing import Any

from kernelcast.analytic.executor.mathematics import Call, mathematics
from kernelcast.analytic.executor.operators import ONE_INT, negate
from kernelcast.analytic.executor.unknowns import unknown
from kernelcast.analytic.frontends.triton.folds import Folds
from kernelcast.analytic.frontends.triton.machine import TileMachine
from kernelcast.analytic.frontends.triton.memory import Memory
from kernelcast.analytic.frontends.triton.shapes import Shapes
from kernelcast.analytic.frontends.triton.values import (
    BOOL,
    DTYPES,
    FLOAT32,
    INT32,
    Dtype,
    Range,
    Tile,
    pointer_to,
    tile,
    tiles_in,
)
from kernelcast.analytic.ir.algebra import base_of, make
from kernelcast.analytic.ir.geometry import BLOCKS, GRID
from kernelcast.analytic.ir.terms import ZERO, by_factor, const, varies
from kernelcast.analytic.ir.tiles import Hint, TileOperation, hinted
from kernelcast.analytic.ir.tree import Cost

# Triton compiles these of its own functions to the hardware's approximations.
_APPROXIMATE = ("exp", "exp2", "sqrt", "rsqrt")
_PREDICATES = ("isnan", "isinf", "isfinite", "signbit")
_SPELLINGS = {"finitef": "isfinite", "isfinited": "isfinite", "fast_dividef": "__fdividef"}
_WITHOUT_EFFECT = (
    *("assume", "static_print", "device_print", "device_assert", "print"),
    *("gdc_wait", "gdc_launch_dependents"),
)
# Philox: two wide products, two XORs and two keys in each of ten rounds.
_RANDOM: Cost = (("int", 60),)


class Elementwise:
    def __init__(self, machine: TileMachine, folds: Folds) -> None:
        self.machine, self._folds = machine, folds

    def program_id(self, axis: Any) -> Tile:
        return Tile(BLOCKS[self.machine.concrete(axis)], INT32)

    def num_programs(self, axis: Any) -> Tile:
        return Tile(GRID[self.machine.concrete(axis)], INT32)

    def debug_barrier(self) -> None:
        self.machine.barrier()

    def static_assert(self, cond: Any, msg: Any = "") -> None:
        test = self.machine.condition(cond)
        if test.is_constexpr:
            self.machine.require(test.value, f"a static assertion fails{': ' * bool(msg)}{msg}")

    def range(
        self, arg1: Any, arg2: Any = None, step: Any = None, num_stages: Any = None, **options: Any
    ) -> Range:
        start, stop = (0, arg1) if arg2 is None else (arg1, arg2)
        return Range(start, stop, 1 if step is None else step, stages=num_stages)

    def static_range(self, arg1: Any, arg2: Any = None, step: Any = None) -> Range:
        return replace(self.range(arg1, arg2, step), is_static=True)

    def constexpr(self, value: Any) -> Any:
        return value

    def condition(self, arg1: Any, disable_licm: Any = False) -> Any:
        return arg1

    def to_tensor(self, x: Any) -> Tile:
        return replace(tile(x), is_weak=False)

    def pointer_type(self, element_ty: Dtype, address_space: Any = 1, const: Any = False) -> Dtype:
        return pointer_to(element_ty)

    def get_int_dtype(self, bitwidth: Any, signed: Any) -> Dtype:
        bits, is_signed = self.machine.concrete((bitwidth, signed))
        return DTYPES[f"{'' if is_signed else 'u'}int{bits}"]

    def is_cuda(self) -> bool:
        return bool(self.machine.target.capability)

    def is_hip(self) -> bool:
        return not self.is_cuda()

    def cuda_capability_geq(self, major: int, minor: int = 0) -> bool:
        return self.machine.target.capability >= 10 * major + minor

    def cast(
        self, input: Any, dtype: Dtype, fp_downcast_rounding: Any = None, bitcast: Any = False
    ) -> Tile:
        source = tile(input)
        if self.machine.concrete(bitcast) and (source.dtype.kind == "float") != (
            dtype.kind == "float"
        ):
            return Tile(unknown(dtype, "bits", source.value), dtype, source.shape)
        return replace(self.machine.convert(source, dtype), is_weak=False)

    to = cast

    def where(self, condition: Any, x: Any, y: Any) -> Tile:
        return self.machine.select(condition, x, y)

    def negative(self, x: Any) -> Tile:
        source = self.machine.number(x)
        value = negate(source.value) if source.dtype.kind == "float" else -source.value
        return replace(source, value=value, dtype=INT32 if source.dtype is BOOL else source.dtype)

    def invert(self, x: Any) -> Tile:
        source = self.machine.index(x)
        if source.dtype is BOOL:
            return replace(source, value=make("not", self.machine.condition(source).value))
        return replace(source, value=-source.value - 1)

    def cdiv(self, x: Any, div: Any) -> Tile:
        binary = self.machine.binary
        return binary("//", binary("-", binary("+", self.machine.index(x), div), 1), div)

    def next_power_of_2(self, n: Any) -> Tile:
        bits = const(32) - make("clz", make("max", self.machine.index(n).value - 1, ZERO))
        return Tile(make("pow", const(2), bits), INT32, is_weak=True)

    def add(self, x: Any, y: Any, sanitize_overflow: Any = True) -> Tile:
        return self.machine.binary("+", x, y)

    def sub(self, x: Any, y: Any, sanitize_overflow: Any = True) -> Tile:
        return self.machine.binary("-", x, y)

    def mul(self, x: Any, y: Any, sanitize_overflow: Any = True) -> Tile:
        return self.machine.binary("*", x, y)

    def fdiv(self, x: Any, y: Any, ieee_rounding: Any = False) -> Tile:
        return self.machine.binary("/", x, y)

    def minimum(self, x: Any, y: Any, propagate_nan: Any = None) -> Tile:
        return self.library("min", x, y)

    def maximum(self, x: Any, y: Any, propagate_nan: Any = None) -> Tile:
        return self.library("max", x, y)

    def clamp(self, x: Any, min: Any, max: Any, propagate_nan: Any = None) -> Tile:
        return self.minimum(self.maximum(x, min), max)

    def umulhi(self, x: Any, y: Any) -> Tile:
        return self.library("mulhi", x, y)

    def sigmoid(self, x: Any) -> Tile:
        power = self.library("__exp", self.negative(self.machine.number(x, FLOAT32)))
        return self.fdiv(1.0, self.add(power, 1.0))

    def softmax(
        self, x: Tile, dim: Any = None, keep_dims: Any = False, ieee_rounding: Any = False
    ) -> Tile:
        axis = 0 if dim is None else dim
        powers = self.library("__exp", self.sub(x, self._folds.max(x, axis, keep_dims=True)))
        return self.fdiv(powers, self._folds.sum(powers, axis, True))

    def swizzle2d(self, i: Any, j: Any, size_i: Any, size_j: Any, size_g: Any) -> tuple[Tile, Tile]:
        binary = self.machine.binary
        flat, group = self.add(self.mul(i, size_j), j), self.mul(size_g, size_j)
        first, within = self.mul(binary("//", flat, group), size_g), binary("%", flat, group)
        height = self.minimum(self.sub(size_i, first), size_g)
        return self.add(first, binary("%", within, height)), binary("//", within, height)

    def _hint(self, field: str, input: Any, values: Any) -> Tile:
        """Of a promise for each dimension, the strongest is taken to be for the contiguous one."""
        source = tile(input)
        promised = reduce(partial(make, "max"), (one.value for one in tiles_in(values)))
        if (
            source.dtype.kind == "float"
            or not tile(source).value.leaves
            or not all(one.is_constexpr for one in tiles_in(values))
        ):
            return source
        if source.value.data.__class__ is Hint:
            return replace(
                source,
                value=hinted(source.value.args[0], source.value.data._replace(**{field: promised})),
            )
        base = base_of(source.value) or ZERO
        parts = by_factor(
            source.value - base,
            lambda atom: atom.unknown or varies(atom, "arg", "block", "counter", "phi"),
        )
        if (
            not source.shape
            and promised.op != "const"
            and all(
                set(promised.args or [promised]) <= set(stride.args or [stride])
                for stride in parts.values()
            )
        ):
            return source  # the compiler sees that by itself
        return replace(source, value=base + hinted(source.value - base, Hint(**{field: promised})))

    def multiple_of(self, input: Any, values: Any) -> Tile:
        return self._hint("multiple_of", input, values)

    def max_contiguous(self, input: Any, values: Any) -> Tile:
        return self._hint("contiguous", input, values)

    def max_constancy(self, input: Any, values: Any) -> Tile:
        return self._hint("constant", input, values)

    def _unknown(self, dtypes: list[Dtype], cost: Cost, *inputs: Any) -> tuple[Tile, ...]:
        machine, sources = (
            self.machine,
            [self.machine.number(one, FLOAT32) for one in tiles_in(inputs)],
        )
        first = machine.opaque(
            dtypes[0], machine.broadcast(*(one.shape for one in sources)), *sources
        )
        operands = tuple(source.operand for source in sources)
        machine.emit(TileOperation(first.value, cost, machine.line, first.operand, operands))
        return first, *(machine.opaque(dtype, first.shape, first) for dtype in dtypes[1:])

    def random(self, name: str, seed: Any, offset: Any, n_rounds: Any = 10) -> Any:
        cost = _RANDOM + (("convert", 1), ("fp32", 1)) * ("int" not in name)
        cost += (("fp32", 30), ("int", 25), ("sfu", 1)) * name.startswith("randn")
        kind = DTYPES["uint32"] if "int" in name else FLOAT32
        results = self._unknown([kind] * 4, cost, seed, offset)
        return results if name.endswith("4x") else results[0]

    def philox(self, seed: Any, c0: Any, c1: Any, c2: Any, c3: Any, n_rounds: Any = 10) -> Any:
        return self._unknown([DTYPES["uint32"]] * 4, _RANDOM, seed, c0, c1, c2, c3)

    def uint_to_uniform_float(self, x: Any) -> Tile:
        return self._unknown([FLOAT32], (("int", 2), ("convert", 1), ("fp32", 1)), x)[0]

    def pair_uniform_to_normal(self, u1: Any, u2: Any) -> Any:
        return self._unknown([FLOAT32] * 2, (("fp32", 40), ("int", 38), ("sfu", 1)), u1, u2)

    def inline_asm_elementwise(
        self, asm: str, constraints: Any, args: Any, dtype: Any, is_pure: Any, pack: Any
    ) -> Any:
        """Each instruction counts as one of its kind, for `pack` elements."""
        names = re.findall(r"(?:^|[;{}])\s*(?:@!?\w+\s+)?([a-z][\w.:]*)\s", asm)
        if any(
            re.match(r"(ld|st|atom|red|cp|w?mma|wgmma|bar|mbarrier|multimem)\b", name)
            for name in names
        ):
            self.machine.fail("cannot analyse inline assembly that touches memory or waits.")
        kinds = (
            "sfu"
            if "approx" in n
            else "convert"
            if n.startswith("cvt")
            else "fp32"
            if n.endswith("f32")
            else "int"
            for n in names
        )
        cost = tuple((kind, 1 / self.machine.concrete(pack)) for kind in kinds)
        results = self._unknown(
            list(dtype) if isinstance(dtype, tuple) else [dtype], cost or ONE_INT, args
        )
        return results if isinstance(dtype, tuple) else results[0]

    def library(self, name: str, *given: Any) -> Tile:
        """A function of the math library, as CUDA names it."""
        machine = self.machine
        is_exact = name in ("min", "max", "abs", "mulhi", "clz", "popc", "ffs", "brev")
        values = [machine.number(one, INT32 if is_exact else FLOAT32) for one in given]
        if not is_exact and all(one.dtype.kind != "float" or one.dtype.size < 4 for one in values):
            values = [machine.convert(one, FLOAT32) for one in values]
        tiles, dtype, shape = machine.alike(values)
        result = (
            BOOL
            if name in _PREDICATES
            else INT32
            if name.endswith(("lrint", "lround", "ilogb"))
            else dtype
        )
        machine.computed(ZERO, result, shape, ())
        (value,) = mathematics(
            Call(machine, name, [(one.value,) for one in tiles], [dtype], result)
        )
        return Tile(value, result, shape, all(one.is_weak for one in values))


class Language:
    """Finds the functions of triton.language and of its libraries by name."""

    def __init__(self, machine: TileMachine, call: Callable[..., Any]) -> None:
        self.memory, self.shapes, folds = Memory(machine), Shapes(machine), Folds(machine, call)
        self.elementwise = Elementwise(machine, folds)
        self._parts = (self.memory, self.shapes, folds, self.elementwise)

    def function(self, path: str) -> Callable[..., Any]:
        *homes, name = path.split(".")
        name = name.removeprefix("_experimental_")
        is_library = not {"libdevice", "extra"}.isdisjoint(homes)
        if name == "_log2":  # of a constexpr
            return lambda size: int(self.memory.machine.concrete(size)).bit_length() - 1
        if name in _WITHOUT_EFFECT:
            return lambda *given, **named: None
        if re.fullmatch(r"atomic_(add|max|min|and|or|xor|xchg)", name):
            return self.memory.atomic
        if re.fullmatch(r"rand(n|int)?(4x)?", name):
            return partial(self.elementwise.random, name)
        if (not name.startswith("_") and not (is_library or "math" in homes)) or name in (
            "fdiv",
            "umulhi",
        ):
            for part in self._parts:
                if callable(vars(type(part)).get(name)):
                    found: Callable[..., Any] = getattr(part, name)
                    return found
        name = re.sub("^fast_", "__", _SPELLINGS.get(name, name))
        is_fast = name in _APPROXIMATE and not is_library
        return partial(self.elementwise.library, "__" * is_fast + name)
