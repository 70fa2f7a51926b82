"""The state of a symbolic execution: what each variable holds, and the tree built so far."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple, NoReturn, TypeAlias

from kernelcast.analytic.errors import KernelcastError
from kernelcast.analytic.executor.buffers import Buffers
from kernelcast.analytic.executor.types import Type
from kernelcast.analytic.executor.unknowns import unknown
from kernelcast.analytic.ir.algebra import Substitution, base_of, make
from kernelcast.analytic.ir.geometry import BLOCKS, THREADS
from kernelcast.analytic.ir.terms import (
    FALSE,
    TRUE,
    Term,
    const,
    is_compiled_in,
    polynomial,
    term,
    varies,
)
from kernelcast.analytic.ir.tree import (
    Access,
    Barrier,
    Branch,
    Buffer,
    Cost,
    Line,
    Node,
    Operation,
    may_alias,
)
from kernelcast.analytic.spec.options import Options

MAX_STEPS = 400_000
MAX_DEPTH = 200
_WIDEST_ACCESS = 16
_LARGEST_TABLE = 64
_LARGEST_OBJECT = 16_384

# One term for each scalar in the value's type.
Value: TypeAlias = tuple[Term, ...]
# Cells that say in which threads a break, continue or return is under way.
BREAK, CONTINUE, RETURN = FLAGS = tuple(term("flag", data=i) for i in range(3))


class Place(NamedTuple):
    """An lvalue. `lanes` picks elements of the vector at `address`, as in `v.xz`."""

    address: Term
    # A Type, of the front end's own subclass.
    type: Any
    lanes: tuple[int, ...] | None = None


@dataclass
class Effects:
    """What the body of a loop changes. None among the writes is a barrier."""

    cells: dict[Term, Type] = field(default_factory=dict)
    writes: dict[Buffer | None, None] = field(default_factory=dict)


class Machine:
    """Executes loads, stores and branches on terms."""

    def __init__(
        self,
        line: Line,
        options: Options | None = None,
        parameters: Mapping[str, int] | None = None,
    ) -> None:
        self.line = line
        self.options = options or Options()
        self.has_data = False
        # Conditions on the parameters, and whether each held for the values that were given.
        self.decisions: dict[Term, bool] = {}
        self._parameters = Substitution(
            {term("param", data=name): const(value) for name, value in (parameters or {}).items()}
        )
        # While a loop's body is run only to learn what it changes.
        self.is_scouting = False
        # Values that are computed even if nothing uses them.
        self.observed: set[Term] = set()
        self.body: list[Node] = []
        # Private scalars by address. They are registers, and cost nothing to read or write.
        self.cells: dict[Term, Term] = dict.fromkeys(FLAGS, FALSE)
        self.cell_types: dict[Term, Type] = {}
        self.loops: list[tuple[Term, Effects]] = []
        self.writes: list[Buffer | None] = []
        # Private arrays, and those among them with an index that is not a literal.
        self.arrays: set[Buffer] = set()
        self.indexed: set[Buffer] = set()
        self.clock = itertools.count()
        # Numbering these apart lets #if paths make the same terms of the same code, and share the
        # work on them.
        self.loop_numbers, self.identities = itertools.count(), itertools.count()
        self.buffers = Buffers()
        self.born: dict[Buffer, int] = {}
        self.notes: dict[str, None] = {}
        self._stored: dict[Term, tuple[int, list[tuple[bool, int]], Value]] = {}
        # Private arrays that a loop has filled: their state then, and the element at an offset.
        self._filled: dict[Buffer, tuple[object, int, Callable[[Term], Term]]] = {}
        self._addresses: dict[Buffer, dict[Term, None]] = defaultdict(dict)
        # Pointers in shared memory that only ever get one value, the same in the whole block.
        self._published: dict[Term, Term | None] = {}
        self._depth = 0
        self._elsewhere = Buffer("(through a loaded pointer)", "global", restrict=False)
        self._offsets = Buffer("(shared memory)", "shared", restrict=False)

    def fail(self, cause: str) -> NoReturn:
        raise KernelcastError(f"{self.line}: {cause}")

    def note(self, text: str) -> None:
        self.notes[f"{self.line}: {text}"] = None

    def _tick(self) -> int:
        if (time := next(self.clock)) > MAX_STEPS:
            self.fail(f"the kernel has more than {MAX_STEPS:,} operations after inlining.")
        return time

    def emit(self, node: Node) -> None:
        self._tick()
        self.body.append(node)

    def compute(self, value: Term, cost: Cost = ()) -> Term:
        """Record that the value is computed here."""
        if value.args:
            self.emit(Operation(value, cost, self.line))
        return value

    def decided(self, condition: Term) -> Term:
        """A condition that the compiler knows becomes a constant, as it would in an #if."""
        if self.is_scouting or not (condition.leaves and is_compiled_in(condition)):
            return condition
        value = self._parameters(condition)
        if value.op != "const":
            return condition
        self.decisions[condition] = value is not FALSE
        return value

    def settled(self, value: Term) -> int | None:
        """A number that the compiler knows. Other values of its parameters get another program."""
        number = self._parameters(value)
        if number.op != "const":
            return None
        self.decided(make("zero", value - number))
        return int(number.data)

    def barrier(self, *, is_for_grid: bool = False) -> None:
        self.emit(Barrier(self.line, is_for_grid))
        self.writes.append(None)

    @contextmanager
    def inside(self, body: list[Node]) -> Iterator[None]:
        """Emit into another body for a while."""
        if self._depth >= MAX_DEPTH:
            self.fail(f"branches, loops and early exits are nested more than {MAX_DEPTH} deep.")
        outer = self.body, dict(self._stored), dict(self._filled), self._depth
        self.body, self._depth = body, self._depth + 1
        yield
        self.body, self._stored, self._filled, self._depth = outer

    def is_older(self, cell: Term, time: int) -> bool:
        """Whether the cell's variable was declared before that time."""
        base = base_of(cell)
        return base is None or self.born.get(base.data, -1) < time

    def branch(
        self, condition: Term, yes: Callable[[], object], no: Callable[[], object] = lambda: None
    ) -> None:
        """Run both sides and merge what they leave in the variables."""
        if (condition := self.decided(condition)).op == "const":
            (no if condition is FALSE else yes)()
            return
        line, before, start = self.line, self.cells, next(self.clock)
        ends = []
        for guard, side in ((condition, yes), (make("not", condition), no)):
            branch = Branch(guard, line)
            self.cells = dict(before)
            with self.inside(branch.body):
                side()
            self.emit(branch)
            ends.append(self.cells)
        taken, self.cells = ends
        for cell, value in taken.items():
            other = self.cells.get(cell, value)
            if self.cells.get(cell) is not value and self.is_older(cell, start):
                self.cells[cell] = make("select", condition, value, other)

    def stopped(self) -> Term:
        """In which threads the rest of the current block is skipped."""
        cells = self.cells
        return make("either", make("either", cells[BREAK], cells[CONTINUE]), cells[RETURN])

    def unless_stopped(self, rest: Callable[[], object], also: Term = TRUE) -> None:
        """Run `rest` in the threads that have met no break, continue or return."""

        def run() -> None:
            self.cells.update(dict.fromkeys(FLAGS, FALSE))
            rest()

        before = {flag: self.cells[flag] for flag in FLAGS}
        self.branch(make("both", also, make("not", self.stopped())), run)
        for flag, earlier in before.items():
            now = self.cells[flag]
            if now.op == "select" and now.args[2] is earlier:  # a flag that is up stays up
                self.cells[flag] = make("either", earlier, make("both", *now.args[:2]))

    def buffer_of(self, address: Term) -> Buffer:
        base = base_of(address)
        buffer: Buffer = base.data if base else self._elsewhere
        return buffer

    def in_shared(self, address: Term) -> Term:
        """An address that is known to be in shared memory, though it may be a bare number."""
        return address if base_of(address) else address + term("base", data=self._offsets)

    def load(self, place: Place, *, read_only: bool = False) -> Value:
        if place.lanes is not None:
            whole = self.load(place._replace(lanes=None))
            return tuple(whole[min(lane, len(whole) - 1)] for lane in place.lanes)
        buffer = self.buffer_of(place.address)
        if buffer.space == "private":
            if place.type.is_scalar:
                return (self._load_private(buffer, place.address, place.type),)
            scalars = self._scalars(place)
            return tuple(self._load_private(buffer, place.address + at, t) for at, t in scalars)
        values: list[Term] = []
        for address, width, kinds in self._pieces(place):
            epoch = self.epoch(buffer)
            stored = self._stored.get(address)
            if stored and stored[:2] == (epoch, _layout(kinds)) and not place.type.volatile:
                values += stored[2]
                continue
            identity = next(self.identities) if place.type.volatile else (epoch, width)
            args = (address, *self._clobbering_counters(buffer, place.type.volatile))
            offsets = itertools.accumulate((kind.size for kind in kinds), initial=0)
            piece = tuple(
                unknown(kind, identity, *args, op="load", offset=offset)
                for kind, offset in zip(kinds, offsets, strict=False)
            )
            if pointer := place.type.kind == "pointer" and self._published.get(address):
                piece = (pointer,)
            self.emit(
                Access(
                    "load",
                    buffer,
                    address,
                    width,
                    self.line,
                    piece,
                    epoch,
                    read_only,
                    place.type.volatile,
                )
            )
            values += piece
        return tuple(values)

    def store(self, place: Place, value: Value) -> None:
        if place.lanes is not None:
            element = place.type.element
            for lane, scalar in zip(place.lanes, value, strict=False):
                self.store(Place(place.address + lane * element.size, element), (scalar,))
            return
        buffer = self.buffer_of(place.address)
        if buffer.space == "private":
            for (at, kind), scalar in zip(self._scalars(place), value, strict=False):
                self._store_private(buffer, place.address + at, kind, scalar)
            return
        self.writes.append(buffer)
        if buffer.space == "shared" and place.type.kind == "pointer":
            is_only = self._published.get(place.address, value[0]) is value[0]
            is_uniform = not (value[0].unknown or varies(value[0], "thread", "counter", "phi"))
            self._published[place.address] = value[0] if is_only and is_uniform else None
        for address, width, kinds in self._pieces(place):
            piece, value = value[: len(kinds)], value[len(kinds) :]
            self.emit(
                Access(
                    "store", buffer, address, width, self.line, piece, volatile=place.type.volatile
                )
            )
            self._stored[address] = (len(self.writes), _layout(kinds), piece)

    def atomic(self, address: Term, kind: Type, operands: Value, *, combines: bool) -> Term:
        buffer = self.buffer_of(address)
        self.writes.append(buffer)
        self.emit(
            Access(
                "atomic",
                buffer,
                address,
                kind.size,
                self.line,
                operands,
                combines=combines and kind.kind != "float",
            )
        )
        return self.fresh(kind)

    def fresh(self, kind: Type, *args: Term) -> Term:
        """An unknown value that differs by thread and by iteration."""
        return unknown(
            kind,
            next(self.identities),
            *THREADS,
            *BLOCKS,
            *(counter for counter, _ in self.loops),
            *args,
        )

    def _scalars(self, place: Place) -> list[tuple[int, Type]]:
        if place.type.size > _LARGEST_OBJECT:
            self.fail(f"cannot analyse the copy of an object of {place.type.size:,} bytes.")
        scalars: list[tuple[int, Type]] = place.type.scalars
        return scalars

    def _pieces(self, place: Place) -> Iterator[tuple[Term, int, list[Type]]]:
        """An object moves in pieces no wider than its alignment."""
        width = max(min(place.type.alignment, place.type.size, _WIDEST_ACCESS), 1)
        for piece, scalars in itertools.groupby(self._scalars(place), lambda s: s[0] // width):
            yield self.compute(place.address + piece * width), width, [kind for _, kind in scalars]

    def epoch(self, buffer: Buffer) -> int:
        for position in range(len(self.writes), 0, -1):
            if _clobbers(self.writes[position - 1], buffer):
                return position
        return 0

    def _clobbering_counters(self, buffer: Buffer, volatile: bool = False) -> list[Term]:
        return [
            counter
            for counter, effects in self.loops
            if volatile or any(_clobbers(write, buffer) for write in effects.writes)
        ]

    def _cells_of(self, buffer: Buffer) -> list[Term]:
        return [cell for cell in self._addresses[buffer] if cell in self.cells]

    def _state(self, buffer: Buffer) -> object:
        """Something that changes with every store to a private array."""
        cells = [self.cells[cell] for cell in self._cells_of(buffer)]
        return self.born[buffer], self.epoch(buffer), cells

    def mark_filled(self, buffer: Buffer, width: int, element: Callable[[Term], Term]) -> None:
        """Remember what a private array holds, until the next store to it."""
        self._filled[buffer] = self._state(buffer), width, element

    def _overlapping(self, buffer: Buffer, address: Term, size: int) -> list[Term]:
        """The cells that share bytes with an object at a fixed address."""
        start = _offset(address)
        return [
            cell
            for cell in self._cells_of(buffer)
            if -self.cell_types[cell].size < _offset(cell) - start < size
        ]

    def _load_private(self, buffer: Buffer, address: Term, kind: Type) -> Term:
        value = self.cells.get(address)
        is_array = buffer in self.arrays
        if value and not is_array and self.cell_types[address] is kind:
            return value
        state, width, element = self._filled.get(buffer, (None, 0, None))
        if element and kind.representation == (False, width) and state == self._state(buffer):
            value = element(address - term("base", data=buffer))
        elif _is_fixed(address) and (
            value is None or self.cell_types[address].representation != kind.representation
        ):
            cells = self._overlapping(buffer, address, kind.size)
            identity = "bits", _offset(address) - _offset(cells[0]) if cells else 0
            value = unknown(kind, identity, *(self.cells[c] for c in cells)) if cells else None
        if value is None and not _is_fixed(address):
            self.indexed.add(buffer)
            value = self._look_up(buffer, address, kind)
        if value is None:
            counters = self._clobbering_counters(buffer)
            value = unknown(kind, self.epoch(buffer), address, THREADS[0], *counters)
        if is_array:
            self.emit(Access("load", buffer, address, kind.size, self.line, (value,)))
        return value

    def _look_up(self, buffer: Buffer, address: Term, kind: Type) -> Term | None:
        """An element of a small table whose entries are all known, such as stencil offsets."""
        cells = self._cells_of(buffer)
        if not 0 < len(cells) <= _LARGEST_TABLE or buffer.size_bytes is not const(
            len(cells) * kind.size
        ):
            return None
        if kind.kind == "float" or any(self.cells[cell].unknown for cell in cells):
            return None
        value = self.cells[cells[0]]
        for cell in cells[1:]:
            value = make("select", make("zero", address - cell), self.cells[cell], value)
        return value

    def _store_private(self, buffer: Buffer, address: Term, kind: Type, value: Term) -> None:
        if _is_fixed(address):
            if buffer in self.arrays and self.cell_types.get(address, kind).size != kind.size:
                for cell in self._overlapping(buffer, address, kind.size):
                    identity = "bits", _offset(cell) - _offset(address)
                    self.cells[cell] = unknown(self.cell_types[cell], identity, value)
            self.cells[address], self.cell_types[address] = value, kind
            self._addresses[buffer][address] = None
        else:
            self.indexed.add(buffer)
            self.writes.append(buffer)
            for cell in self._cells_of(buffer):
                self.cells[cell] = self.fresh(self.cell_types[cell])
        if buffer in self.arrays:
            self.emit(Access("store", buffer, address, kind.size, self.line, (value,)))

    def forget(self, buffer: Buffer) -> None:
        """Start a private variable's life anew."""
        if buffer in self.born:
            for cell in self._cells_of(buffer):
                del self.cells[cell]
        self.born[buffer] = self._tick()


def _layout(kinds: list[Type]) -> list[tuple[bool, int]]:
    return [kind.representation for kind in kinds]


def _offset(cell: Term) -> int:
    return polynomial(cell).get((), 0)


def _is_fixed(address: Term) -> bool:
    return address.op == "base" or (len(address.args) == 1 and len(polynomial(address)) <= 2)


def _clobbers(write: Buffer | None, buffer: Buffer) -> bool:
    if write is None:
        return buffer.space == "shared" or (buffer.space == "global" and not buffer.restrict)
    return may_alias(write, buffer)
