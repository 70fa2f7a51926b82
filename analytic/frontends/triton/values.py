"""What a name in a Triton kernel can hold, beside Python's own numbers, text and tuples."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from kernelcast.analytic.executor.types import Kind, Type
from kernelcast.analytic.ir.algebra import fconst
from kernelcast.analytic.ir.terms import Term, const, is_compiled_in
from kernelcast.analytic.ir.tiles import Operand, Shape
from kernelcast.analytic.spec.python.dtypes import FLOATS, INTEGERS


class Dtype(Type):
    """One object for each of Triton's types."""

    def __init__(self, name: str, kind: Kind, size: int, element: "Dtype | None" = None) -> None:
        super().__init__(kind, size, element, unsigned=name.startswith("uint"))
        self.name, self.target = name, element or self

    def __repr__(self) -> str:
        return f"tl.{self.name}"


DTYPES = {name: Dtype(name, "float", size) for name, size in FLOATS.items()} | {
    name: Dtype(name, "bool" if name == "int1" else "int", size) for name, size in INTEGERS.items()
}
BOOL, INT32, INT64, FLOAT16, FLOAT32 = (
    DTYPES[name] for name in ("int1", "int32", "int64", "float16", "float32")
)


@cache
def pointer_to(element: Dtype) -> Dtype:
    return Dtype(f"pointer<{element.name}>", "pointer", 8, element)


@dataclass(frozen=True, eq=False)
class Tile:
    """A scalar has the shape (). A literal or a constexpr is weak: it takes the other's type."""

    value: Term
    dtype: Dtype
    shape: Shape = ()
    is_weak: bool = False

    @property
    def operand(self) -> Operand:
        return Operand(self.value, self.shape, self.dtype.name, self.dtype.size)

    @property
    def is_constexpr(self) -> bool:
        """Whether the compiler knows it."""
        return not (self.shape or self.dtype.kind == "pointer") and is_compiled_in(self.value)


@dataclass(frozen=True, eq=False)
class Window:
    """A block pointer, or without offsets a tensor descriptor."""

    base: Tile
    shape: tuple[Tile, ...]
    strides: tuple[Tile, ...]
    block: Shape
    offsets: tuple[Tile, ...] = ()


@dataclass(frozen=True)
class Range:
    start: Any
    stop: Any
    step: Any
    is_static: bool = False
    stages: Any = None


@dataclass(frozen=True)
class TypeOf:
    """A tile's `type`."""

    tile: Tile


@dataclass(frozen=True)
class Method:
    owner: Any
    name: str


@dataclass(frozen=True)
class Missing:
    """A constexpr that the spec does not give. Reading it is an error."""

    name: str


def is_number(value: Any) -> bool:
    return isinstance(value, Tile | int | float)


def tile(value: Any) -> Tile:
    if isinstance(value, Tile):
        return value
    if isinstance(value, float):
        return Tile(fconst(value), FLOAT32, is_weak=True)
    if isinstance(value, int):
        return Tile(const(value), BOOL if isinstance(value, bool) else INT32, is_weak=True)
    raise TypeError(f"{describe(value)} is no number")


def describe(value: Any) -> str:
    if isinstance(value, str | None | Dtype):
        return repr(value)
    return str(getattr(value, "name", f"a {type(value).__name__.lower()}"))


def tiles_in(value: Any) -> list[Tile]:
    """The parts of a value that a loop or a branch can change."""
    if isinstance(value, Window):
        value = (value.base, value.shape, value.strides, value.offsets)
    if isinstance(value, tuple):
        return [part for item in value for part in tiles_in(item)]
    return [tile(value)] if is_number(value) else []


def with_tiles(value: Any, parts: Iterator[Tile]) -> Any:
    """A value like this one, made of other parts."""
    if isinstance(value, Window):
        whole = with_tiles((value.base, value.shape, value.strides, value.offsets), parts)
        return replace(value, base=whole[0], shape=whole[1], strides=whole[2], offsets=whole[3])
    if isinstance(value, tuple):
        return tuple(with_tiles(item, parts) for item in value)
    return next(parts) if is_number(value) else value
