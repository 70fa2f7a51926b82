"""The executor's machine for tiles: shapes, constexprs, types and arithmetic."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from operator import mul
from typing import Any

from kernelcast.analytic.errors import KernelcastError
from kernelcast.analytic.executor import operators
from kernelcast.analytic.executor.loops import Loops
from kernelcast.analytic.executor.machine import Machine
from kernelcast.analytic.executor.unknowns import unknown
from kernelcast.analytic.frontends.triton.values import (
    BOOL,
    DTYPES,
    FLOAT16,
    FLOAT32,
    INT32,
    Dtype,
    Tile,
    describe,
    tile,
)
from kernelcast.analytic.ir.algebra import Substitution, base_of, fconst, less, make, truth
from kernelcast.analytic.ir.geometry import BLOCKS
from kernelcast.analytic.ir.terms import (
    FALSE,
    ONE,
    TRUE,
    ZERO,
    Term,
    const,
    polynomial,
    term,
    walk,
)
from kernelcast.analytic.ir.tiles import AXES, Carried, Shape, TileOperation, axes_of
from kernelcast.analytic.ir.tree import Cost, Line
from kernelcast.analytic.target import Target

MOST_ELEMENTS = 2**20


class Rejected(KernelcastError):
    """Triton would not compile the kernel with these constexprs."""


class HoldsIndices(Exception):
    """A pointer that was taken to hold floats holds indices. The argument names it."""


def elements(shape: Shape) -> Term:
    return reduce(mul, shape, ONE)


def is_power_of_two(value: Term) -> Term:
    return make("both", less(ZERO, value), make("zero", make("and", value, value - 1)))


class TileMachine(Machine):
    """`values` are those of the symbolic constexprs in the configuration that leads the way."""

    def __init__(self, line: Line, values: Mapping[str, int], target: Target) -> None:
        super().__init__(line)
        self.target, self.solver = target, Loops(self)
        self._given = Substitution({term("param", data=k): const(v) for k, v in values.items()})
        self.requirements: dict[Term, str] = {}
        self.carried: dict[Term, list[Carried]] = {}
        self.stages: dict[Term, Term] = {}
        # The pointers whose type is not given by name, and the arguments that proved to be numbers.
        self.untyped: set[str] = set()
        self.numbers: set[str] = set()
        # The arguments without a value that conditions took for pointers, which are not null.
        self.tested: dict[str, Line] = {}
        # The shape and the type of what `compute` records.
        self._like = tile(0)

    def compute(self, value: Term, cost: Cost = ()) -> Term:
        if value.args:
            result = replace(self._like, value=value).operand
            self.emit(TileOperation(value, cost, self.line, result))
        return value

    def computed(self, value: Term, dtype: Dtype, shape: Shape, cost: Cost) -> Tile:
        self._like = Tile(value, dtype, shape)
        self.compute(value, cost)
        return self._like

    def opaque(self, dtype: Dtype, shape: Shape, *sources: Tile) -> Tile:
        """A value of its own in each element, block and iteration, which needs these."""
        own = (axis for axis, size in zip(axes_of(shape), shape, strict=True) if size is not ONE)
        counters = (counter for counter, _ in self.loops)
        value = unknown(dtype, next(self.identities), *own, *BLOCKS, *counters)
        self.solver.sources[value] = tuple(source.value for source in sources)
        return Tile(value, dtype, shape)

    def decided(self, condition: Term) -> Term:
        """Also while scouting, since shapes and types depend on it."""
        if condition.unknown or any(leaf.op != "param" for leaf in condition.leaves):
            return condition
        if (value := self._given(condition)).op != "const" or value is condition:
            return condition
        self.decisions[condition] = value is not FALSE
        return const(value is not FALSE)

    def concrete(self, value: Any) -> Any:
        """A constexpr as a Python value. Configurations with another get a program of their own."""
        if isinstance(value, tuple):
            return tuple(map(self.concrete, value))
        if not isinstance(value, Tile):
            return value
        found = self._given(self.constexpr(value))
        if found.op not in ("const", "fconst"):
            raise Rejected(f"{self.line}: division by zero")
        same = (
            make("feq", value.value, found)
            if found.op == "fconst"
            else make("zero", value.value - found)
        )
        self.decided(same)
        return bool(found.data) if value.dtype is BOOL else found.data

    def constexpr(self, value: Any) -> Term:
        if not (found := tile(value)).is_constexpr:
            self.fail("this needs a constexpr, and the value is only known at run time.")
        return found.value

    def shape(self, sizes: Any) -> Shape:
        shape = tuple(map(self.constexpr, sizes if isinstance(sizes, tuple) else (sizes,)))
        for size in shape:
            self.require(is_power_of_two(size), "a tile's size is not a power of two")
        return self._bounded(shape)

    def _bounded(self, shape: Shape) -> Shape:
        if len(shape) > len(AXES):
            self.fail(f"a tile has more than {len(AXES)} dimensions.")
        fits = less(elements(shape), const(MOST_ELEMENTS + 1))
        self.require(fits, f"a tile has more than {MOST_ELEMENTS:,} elements")
        return shape

    def require(self, condition: Term, reason: str) -> None:
        if condition is not TRUE:
            self.requirements.setdefault(condition, f"{self.line}: {reason}")

    def broadcast(self, *shapes: Shape) -> Shape:
        if len(distinct := {shape for shape in shapes if shape}) < 2:
            return next(iter(distinct), ())
        rank = max(map(len, shapes))
        padded = [(ONE,) * (rank - len(shape)) + shape for shape in shapes]
        return self._bounded(
            tuple(reduce(self._joined, sizes) for sizes in zip(*padded, strict=True))
        )

    def _joined(self, one: Term, other: Term) -> Term:
        if one is ONE or other is ONE:
            return other if one is ONE else one
        for kept, test in ((one, one - other), (one, other - 1), (other, one - 1)):
            if self.decided(make("zero", test)) is TRUE:
                return kept
        raise Rejected(f"{self.line}: the shapes of two tiles do not match")

    def moved(self, source: Tile, axes: Mapping[Term, Term], shape: Shape) -> Tile:
        """The tile with other terms in the place of its axes."""
        if source.dtype.kind == "float" or source.value.leaves.isdisjoint(axes):
            return Tile(source.value, source.dtype, self._bounded(shape))
        return Tile(
            _Moved(axes, self.solver.sources)(source.value), source.dtype, self._bounded(shape)
        )

    def number(self, value: Any, beside: Dtype = INT32) -> Tile:
        """An argument without a value is taken for a pointer, until arithmetic shows otherwise."""
        found = tile(value)
        base = base_of(found.value) if found.dtype.kind == "pointer" else None
        if base is None:
            return found
        self.numbers.add(name := base.data.name)
        if beside.kind == "float":
            return Tile(unknown(FLOAT32, name), FLOAT32, found.shape)
        return Tile(found.value - base + term("arg", data=(name, "int")), INT32, found.shape)

    def index(self, value: Any, advice: str = "Check dtypes and args.") -> Tile:
        """The value where an integer is needed."""
        found = self.number(value)
        if found.dtype.kind == "float":
            self.blame(self.origins(found.value))
            self.fail(f"this needs an integer, and has a float. {advice}")
        return found

    def origins(self, value: Term) -> list[Term]:
        """The terms that a float is made of, also through reductions, and up to its loads."""
        found = {value: None}
        pending = [value]
        for part in pending:  # grows
            if part.op not in ("load", "flt", "fle", "feq"):
                new = [one for one in self.solver.sources.get(part, part.args) if one not in found]
                found |= dict.fromkeys(new)
                pending += new
        return pending

    def blame(self, parts: list[Term]) -> None:
        """Start again if one of them is loaded from a pointer whose type was only assumed."""
        loads = (part for part in parts if part.op == "load" and part.data.is_float)
        for base in (base_of(load.args[0]) for load in loads):
            if base and base.data.name in self.untyped:
                raise HoldsIndices(base.data.name)

    def condition(self, value: Any) -> Tile:
        if tile(value).value.op == "base":
            self.tested.setdefault(value.value.data.name, self.line)
            return tile(True)
        found = self.number(value)
        return (
            self.convert(found, BOOL)
            if found.dtype is not BOOL
            else replace(found, value=truth(found.value))
        )

    def convert(self, value: Any, dtype: Dtype) -> Tile:
        source = tile(value)
        if not isinstance(dtype, Dtype):
            raise TypeError(f"{describe(dtype)} is no type")
        if dtype.kind != "pointer":
            source = self.number(source, dtype)
        if source.dtype is dtype:
            return source
        if source.dtype.kind == "float" and dtype.kind in ("int", "pointer"):
            self.blame([source.value] if dtype.size >= 4 else [])
            if source.value.unknown:
                result = self.opaque(dtype, source.shape, source)
                self.emit(
                    TileOperation(
                        result.value,
                        operators.CONVERT,
                        self.line,
                        result.operand,
                        (source.operand,),
                    )
                )
                return result
        if dtype.kind == "pointer" and source.value.op == "load":
            value = unknown(dtype, source.value.data.identity, *source.value.args, op="load")
            self.solver.sources[value] = (source.value,)
            return Tile(value, dtype, source.shape)
        self._like = Tile(ZERO, dtype, source.shape)
        if source.dtype.kind == dtype.kind == "float" and min(source.dtype.size, dtype.size) == 1:
            return self.computed(
                make("convert", source.value, data=dtype.name),
                dtype,
                source.shape,
                (("convert", 0.5),),
            )
        (converted,) = operators.convert(self, (source.value,), source.dtype, dtype)
        return Tile(converted, dtype, source.shape)

    def alike(self, values: Sequence[Any]) -> tuple[list[Tile], Dtype, Shape]:
        """The values in the type that Triton computes them in, and their common shape."""
        tiles = [tile(value) for value in values]
        has_float = any(one.dtype.kind == "float" for one in tiles)
        tiles = [self.number(one, FLOAT32 if has_float else INT32) for one in tiles]
        dtype = max(tiles, key=_rank).dtype
        if {one.dtype.name for one in tiles if not one.is_weak} >= {"float16", "bfloat16"}:
            dtype = FLOAT32
        if dtype.kind == "float" and dtype.size == 1:
            dtype = FLOAT16
        shape = self.broadcast(*(one.shape for one in tiles))
        return [self.convert(one, dtype) for one in tiles], dtype, shape

    def binary(self, operator: str, left: Any, right: Any) -> Tile:
        left, right = tile(left), tile(right)
        if operator == "+" and right.dtype.kind == "pointer" != left.dtype.kind:
            left, right = right, left
        if operator in "+-" and left.dtype.kind == "pointer" and not self._is_scaled(left, right):
            name = left.value.data.name if left.value.op == "base" else "the other operand"
            step = self.index(right, f"If {name} is a number, give it in args.")
            offset = step.value * (left.dtype.target.size * (1 if operator == "+" else -1))
            return self.computed(
                left.value + offset, left.dtype, self.broadcast(left.shape, step.shape), ()
            )
        is_weak = left.is_weak and right.is_weak
        if operator in ("&", "|", "^", "<<", ">>", "//"):
            left, right = (self.index(one) if not one.is_weak else one for one in (left, right))
        if operator == "/":
            return replace(self._divide(left, right), is_weak=is_weak)
        (one, other), dtype, shape = self.alike((left, right))
        result = BOOL if operator in operators.COMPARISONS else dtype
        self._like = Tile(ZERO, result, shape)
        if dtype is BOOL and operator in "&|":
            joined = make(
                "both" if operator == "&" else "either", truth(one.value), truth(other.value)
            )
            value = self.compute(joined, operators.ONE_INT)
        elif operator == "**":
            if not is_weak:
                self.fail("Triton has no ** for values of the run.")
            value = make("fpow" if dtype.kind == "float" else "pow", one.value, other.value)
        elif dtype.kind == "float" and operator == "%":
            value = self.compute(make("fmod", one.value, other.value), (("fp32", 19), ("sfu", 1)))
        elif dtype.kind == "float" and operator == "//":
            value = make("floor", make("fdiv", one.value, other.value))
        elif is_weak and operator == "//" and min(polynomial(one.value).values(), default=0) < 0:
            value = make("div", one.value - term("within", one.value, other.value), other.value)
        else:
            share = 0.5 if dtype.precision == "fp16" and shape else 1.0
            value = operators.scalar(
                self,
                operator[0] if operator == "//" else operator,
                one.value,
                other.value,
                dtype,
                share,
            )
        return Tile(value, INT32 if result is BOOL and operator in "+-" else result, shape, is_weak)

    def _is_scaled(self, pointer: Tile, other: Tile) -> bool:
        """Whether the sum shows that what was taken for a pointer is a float, as in `eps + x`."""
        return (
            other.dtype.kind == "float"
            and pointer.value.op == "base"
            and (other.value.op != "load" and not self._holds_whole_numbers(other.value))
        )

    def _holds_whole_numbers(self, value: Term) -> bool:
        """Whether it is a sum of products of loaded values and integers."""
        if value.op in ("fadd", "fmul", "fma", "convert"):
            return any(arg.op in ("load", "convert") for arg in value.args) and not any(
                part.op == "data" for part in walk([value])
            )
        return False

    def _divide(self, left: Tile, right: Tile) -> Tile:
        """Triton's division is approximate: a reciprocal, a check of its range, and a product."""
        dtype = DTYPES["float64"] if "float64" in (left.dtype.name, right.dtype.name) else FLOAT32
        left, right = self.convert(left, dtype), self.convert(right, dtype)
        cost: Cost = ((dtype.precision, 8 if dtype.size == 8 else 2), ("sfu", 1))
        inverse = make("fdiv", fconst(1), right.value)
        if left.is_constexpr and right.is_constexpr:
            return Tile(make("fdiv", left.value, right.value), dtype)
        return self.binary("*", left, self.computed(inverse, dtype, right.shape, cost))

    def select(self, condition: Any, yes: Any, no: Any) -> Tile:
        test, yes, no = self.condition(condition), tile(yes), tile(no)
        dtype = yes.dtype
        if not yes.dtype.kind == no.dtype.kind == "pointer":
            (yes, no), dtype, _ = self.alike((yes, no))
        shape = self.broadcast(test.shape, yes.shape, no.shape)
        value = make("select", test.value, yes.value, no.value)
        if value in (yes.value, no.value):
            return Tile(value, dtype, shape)
        return self.computed(value, dtype, shape, operators.ONE_INT)


def _rank(one: Tile) -> tuple[int, bool, int, bool]:
    kind = {"bool": 0, "float": 2}.get(one.dtype.kind, 1)
    return kind, not one.is_weak, one.dtype.size, one.dtype.unsigned


class _Moved(Substitution):
    """Renames axes. Each new term keeps the work for the old one alive."""

    def __init__(self, axes: Mapping[Term, Term], sources: dict[Term, tuple[Term, ...]]) -> None:
        super().__init__(axes)
        self._sources = sources

    def rebuild(self, value: Term) -> Term:
        new = super().rebuild(value)
        if new is not value and new.args:
            self._sources[new] = (*self._sources.get(new, new.args), value)
        return new
