"""The host's memory. What it holds is exact or unknown, and each unknown knows its cause."""

import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np

from kernelcast.analytic.executor.machine import Machine, Place, Value
from kernelcast.analytic.executor.types import Type
from kernelcast.analytic.executor.unknowns import Unknown
from kernelcast.analytic.ir.algebra import base_of, fconst
from kernelcast.analytic.ir.terms import Term, const, is_fixed, polynomial, term, walk
from kernelcast.analytic.ir.tree import Buffer, Cost, Line, Node

END = 2**62
_WIDEST_SCALAR = 16
# An unknown term that is deeper or wider is replaced by a leaf, so that loops do not grow it.
_LARGEST_TERM = 4
_serials = itertools.count()


@dataclass(frozen=True)
class Cause:
    """Why a value is unknown."""

    text: str
    # The variable that a define could set to supply it.
    variable: str = ""
    # The loop that would have to be run in full to learn it.
    loop: Hashable = None
    # Whether nothing has written it yet, so that any writer is the better cause.
    is_unset: bool = False


def opaque(cause: Cause) -> Term:
    """An unknown value that equals no other."""
    return term("data", data=Unknown(False, 64, (next(_serials), cause)))


def causes_of(*values: Term) -> list[Cause]:
    leaves = sorted((part for part in walk(values) if part.op == "data"), key=lambda t: t.serial)
    marks = (leaf.data.identity for leaf in leaves)
    return [mark[1] for mark in marks if isinstance(mark, tuple) and isinstance(mark[1], Cause)]


def cause_of(*values: Term) -> Cause:
    found = causes_of(*values) or [Cause("it depends on an address, or divides by zero")]
    return next((cause for cause in found if cause.variable), found[0])


def exact(value: Term, kind: Type) -> Term:
    """A number as a variable of this type holds it."""
    if value.op == "const" and kind.kind == "int" and 0 < kind.size < 8:
        half = 0 if kind.unsigned else 1 << kind.size * 8 - 1
        wrapped = (value.data + half) % (1 << kind.size * 8) - half
        return value if wrapped == value.data else const(wrapped)
    if value.op == "fconst" and kind.kind == "float" and kind.size < 8:
        with np.errstate(over="ignore"):
            return fconst(float((np.float32 if kind.size == 4 else np.float16)(value.data)))
    return value


class Span(NamedTuple):
    """Bytes that are unknown, or that hold a text and zeros after it."""

    start: int
    end: int
    fill: Cause | bytes


class Cell(NamedTuple):
    value: Term
    type: Type


@dataclass
class Block:
    """One object's contents. Cells lie over spans, and later spans over earlier ones."""

    spans: tuple[Span, ...]
    cells: dict[int, Cell] = field(default_factory=dict)
    generation: int = -1

    def overlapping(self, start: int, end: int) -> list[int]:
        near = range(start - _WIDEST_SCALAR, end)
        cells = self.cells
        candidates = cells if len(cells) < len(near) else [at for at in near if at in cells]
        return [at for at in candidates if at < end and at + cells[at].type.size > start]

    def span_at(self, start: int, end: int) -> Span:
        for span in reversed(self.spans):
            if span.start < end and start < span.end:
                if isinstance(span.fill, Cause) or span.start <= start <= end <= span.end:
                    return span
                break
        return Span(start, end, Cause("it is read outside of its object"))

    def read(self, offset: int, kind: Type) -> Term:
        cell = self.cells.get(offset)
        if cell and cell.type.representation == kind.representation:
            return cell.value if cell.type is kind else exact(cell.value, kind)
        if self.cells and self.overlapping(offset, offset + kind.size):
            return opaque(Cause("it is read as another type than it was written"))
        start, _, fill = self.span_at(offset, offset + kind.size)
        if isinstance(fill, Cause):
            return opaque(fill)
        number = int.from_bytes(fill[offset - start :][: kind.size], "little")
        if kind.kind == "float":
            return opaque(Cause("it is text read as a number")) if number else fconst(0)
        return exact(const(number), kind)

    def cover(self, span: Span) -> None:
        for at in self.overlapping(span.start, span.end):
            end = at + self.cells.pop(at).type.size
            if at < span.start or end > span.end:
                self.spans += (Span(at, end, Cause("a part of it was overwritten")),)
        kept = (old for old in self.spans if old.start < span.start or old.end > span.end)
        self.spans = (*kept, span)

    def is_blank(self, start: int, end: int) -> bool:
        """Whether nothing at all is known of these bytes."""
        for span in reversed(self.spans):
            if span.start < end and start < span.end:
                if not isinstance(span.fill, Cause):
                    return False
                if span.start <= start and end <= span.end:
                    break
        return not self.overlapping(start, end)


State: TypeAlias = dict[Buffer, Block]


class Change(NamedTuple):
    """Bytes that differ between two states. `type` is None unless they are one scalar."""

    buffer: Buffer
    start: int
    end: int
    type: Type | None


def changes(old: State, new: State) -> Iterator[Change]:
    """What differs in the objects that both states have."""
    for buffer, block in new.items():
        before = old.get(buffer, block)
        if before is block:
            continue
        if before.spans != block.spans:
            pairs = zip(before.spans, block.spans, strict=False)
            same = sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs))
            for start, end, _ in before.spans[same:] + block.spans[same:]:
                if not (before.is_blank(start, end) and block.is_blank(start, end)):
                    yield Change(buffer, start, end, None)
        for at, cell in (before.cells | block.cells).items():
            one, other = before.cells.get(at), block.cells.get(at)
            if one != other and before.read(at, cell.type) is not block.read(at, cell.type):
                is_alike = not (one and other) or one.type.size == other.type.size
                size = max(side.type.size for side in (one, other) if side)
                yield Change(buffer, at, at + size, cell.type if is_alike else None)


class Memory(Machine):
    """A machine that emits nothing, and whose every buffer is memory that can be read back."""

    def __init__(self, line: Line) -> None:
        super().__init__(line)
        self.state: State = {}
        self.generation = 0
        # Static objects as they began. They are set up at their first use, under any branch.
        self._first: State = {}
        # Objects whose address went into an unknown value: an unknown pointer may point there.
        self.lost: set[Buffer] = set()
        # For an unknown index into an array: the bytes of its object that it stays within.
        self.bounds: dict[Term, tuple[int, int]] = {}

    def emit(self, node: Node) -> None:
        pass

    def compute(self, value: Term, cost: Cost = ()) -> Term:
        return value

    def decided(self, condition: Term) -> Term:
        return condition

    def forget(self, buffer: Buffer) -> None:
        self.create(
            buffer, Cause(f"{buffer.name or 'it'} is not set at {self.line}", is_unset=True)
        )

    def create(self, buffer: Buffer, fill: Cause | bytes) -> Term:
        self.state[buffer] = Block((Span(0, END, fill),), generation=self.generation)
        return term("base", data=buffer)

    def snapshot(self) -> State:
        """The state now. Blocks are copied when they are next written."""
        self.generation += 1
        return dict(self.state)

    def restore(self, state: State) -> None:
        self.generation += 1
        self.state = self.completed(state)

    def has_always_been(self, buffer: Buffer) -> None:
        """Make an object, as it is now, a part of the earlier states too."""
        self._first[buffer] = self.snapshot()[buffer]

    def completed(self, state: State) -> State:
        """An earlier state with the static objects that were first used since."""
        return self._first | state

    def _own(self, buffer: Buffer) -> Block:
        block = self.state[buffer]
        if block.generation != self.generation:
            block = self.state[buffer] = Block(block.spans, dict(block.cells), self.generation)
        return block

    def locate(self, address: Term) -> tuple[Buffer | None, int | None]:
        """The object that a pointer points into and its offset there, each where it is known."""
        if address.op == "base":
            return (address.data, 0) if address.data in self.state else (None, None)
        base = base_of(address)
        if base is None or base.data not in self.state:
            return None, None
        return base.data, polynomial(address).get((), 0) if len(address.args) == 1 else None

    def load(self, place: Place, *, read_only: bool = False) -> Value:
        buffer, offset = self.locate(place.address)
        scalars = self._scalars(place)
        if buffer and offset is not None:
            block = self.state[buffer]
            return tuple([block.read(offset + at, kind) for at, kind in scalars])
        cause = cause_of(place.address)
        if place.address.op == "const":
            cause = Cause(f"{self.line} reads through a null pointer")
        elif buffer:
            if any(kind.kind == "pointer" for _, kind in scalars):
                self._lose_contents([buffer])
            fill = self.state[buffer].spans[-1].fill
            cause = fill if isinstance(fill, Cause) and not self.state[buffer].cells else cause
        elif any(kind.kind == "pointer" for _, kind in scalars):
            self._lose_contents(self.lost)
        return tuple(opaque(cause) for _ in scalars)

    def _lose_contents(self, buffers: Iterable[Buffer]) -> None:
        blocks = [self.state[buffer] for buffer in buffers if buffer in self.state]
        self.lose(*(cell.value for block in blocks for cell in block.cells.values()))

    def store(self, place: Place, value: Value) -> None:
        buffer, offset = self.locate(place.address)
        if buffer is None or offset is None:
            self.lose(*value)
            self.spoil(place.address, cause_of(place.address), deep=False)
            return
        block = self._own(buffer)
        for (at, kind), scalar in zip(self._scalars(place), value, strict=False):
            old = block.cells.get(at := at + offset)
            if not (old and old.type.size == kind.size) and block.overlapping(at, at + kind.size):
                block.cover(Span(at, at + kind.size, b""))
            if scalar.unknown and max(scalar.depth, len(scalar.args)) > _LARGEST_TERM:
                scalar = self.either(scalar, scalar, cause_of(scalar))
            block.cells[at] = Cell(exact(scalar, kind), kind)

    def lose(self, *values: Term) -> None:
        self.lost.update(base.data for value in values if (base := base_of(value)))

    def either(self, one: Term, other: Term, cause: Cause) -> Term:
        """A value that may be either. A pointer into the same object stays one."""
        base = base_of(one)
        if base and base is base_of(other):
            return base + opaque(cause)
        self.lose(one, other)
        return opaque(cause)

    def blank(self, buffer: Buffer, start: int, end: int, fill: Cause | bytes) -> None:
        """Fill a part of an object, or make it unknown."""
        if buffer not in self.state:
            return
        old = self.state[buffer].span_at(start, end).fill
        is_unset = isinstance(old, Cause) and old.is_unset
        if is_unset or not (isinstance(fill, Cause) and self.state[buffer].is_blank(start, end)):
            block = self._own(buffer)
            self.lose(*(block.cells[at].value for at in block.overlapping(start, end)))
            block.cover(Span(start, end, fill))

    def spoil(self, address: Term, cause: Cause, size: int = 0, *, deep: bool = True) -> None:
        """Something may write behind a pointer: `size` bytes, or anywhere in its object.

        With `deep`, it may also follow the pointers that it finds there.
        """
        buffer, offset = self.locate(address)
        if buffer is None:
            pending = [(one, 0, END) for one in self.lost] if address.unknown else []
        elif offset is not None and size:
            pending = [(buffer, offset, offset + size)]
        else:
            within = (self.bounds[atom] for atom in address.args if atom in self.bounds)
            pending = [(buffer, *next(within, (0, END)))]
        while pending:
            buffer, start, end = pending.pop()
            if deep and (block := self.state.get(buffer)):
                inner = (base_of(block.cells[at].value) for at in block.overlapping(start, end))
                pending += [(base.data, 0, END) for base in inner if base]
            self.blank(buffer, start, end, cause)

    def copy(self, target: Term, source: Term, size: Term) -> None:
        (into, at), (out_of, start) = self.locate(target), self.locate(source)
        if into is None or at is None or out_of is None or start is None or size.op != "const":
            self._lose_contents([out_of] if out_of else self.lost)
            self.spoil(target, cause_of(target, source, size), deep=False)
            return
        block, end, shift = self.state[out_of], start + size.data, at - start
        cells = {old: block.cells[old] for old in block.overlapping(start, end)}
        spans = block.spans
        self.blank(into, at, end + shift, Cause(f"{self.line} copies it from outside an object"))
        own = self._own(into)
        for span in spans:
            low, high = max(span.start, start), min(span.end, end)
            fill = span.fill[low - span.start :] if isinstance(span.fill, bytes) else span.fill
            if low < high:
                own.cover(Span(low + shift, high + shift, fill))
        for old, cell in cells.items():
            if start <= old <= end - cell.type.size:
                own.cells[old + shift] = cell
            else:
                low, high = max(old, start), min(old + cell.type.size, end)
                own.cover(Span(low + shift, high + shift, Cause("a part of it was copied")))

    def join(self, other: State, choose: Callable[[Term, Term], Term], cause: Cause) -> None:
        """Keep what holds in both this state and another. `choose` gets the other's value first."""
        mine, other = self.snapshot(), self.completed(other)
        found = sorted(changes(other, mine), key=lambda change: change.type is not None)
        for buffer, start, end, kind in found:
            if kind is None:
                self.lose(*(cell.value for cell in other[buffer].cells.values()))
                self.blank(buffer, start, end, cause)
            else:
                value = choose(other[buffer].read(start, kind), mine[buffer].read(start, kind))
                self.store(Place(term("base", data=buffer) + start, kind), (value,))
        self.state = other | self.state


def is_known(value: Term) -> bool:
    """Whether it is a number, or an expression in the parameters alone."""
    return value.op in ("const", "fconst") or (
        bool(value.leaves) and is_fixed(value) and all(p.op != "base" for p in walk([value]))
    )
