"""Turns the raw trace into a Program: drops dead and repeated work, and settles what is unknown."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from kernelcast.analytic.errors import KernelcastError
from kernelcast.analytic.executor.loaded import Loaded, WithData, likely_trips
from kernelcast.analytic.executor.loops import Loops
from kernelcast.analytic.ir.algebra import Substitution
from kernelcast.analytic.ir.semantics import ENDLESS, FLOAT_OPS
from kernelcast.analytic.ir.terms import (
    FALSE,
    TRUE,
    ZERO,
    Term,
    const,
    in_order,
    is_fixed,
    term,
    walk,
)
from kernelcast.analytic.ir.tree import (
    Access,
    Barrier,
    Branch,
    Buffer,
    Copy,
    Line,
    Loop,
    Matrix,
    Node,
    Operation,
    Signal,
    traverse,
)
from kernelcast.analytic.spec.assumptions import (
    DEFAULT_TRIPS,
    Assumption,
    assumed_column,
)


class EndlessLoop(KernelcastError):
    """Nothing in the loop can end it."""


class Finish(Substitution):
    """As a substitution, it replaces each phi by its solution and each `trips` by a count."""

    def __init__(self, loops: Loops, args: Collection[str], assume: Sequence[Assumption]) -> None:
        super().__init__({})
        self.loops = loops
        self.args = args
        self.notes = dict(loops.machine.notes)
        self.loaded = Loaded(assume, self.notes, self.known)
        self._with_data = WithData({}) if loops.machine.has_data else None
        self._nodes = list(traverse(loops.machine.body))
        self._loops = {node.trips: node for node, _ in self._nodes if isinstance(node, Loop)}
        self._linear = _Linear({})
        self._open: list[Loop] = []
        self._read: set[Buffer] = set()
        self.live = self._live()
        self.loaded.exits = {self.known(exit) for exit in loops.exits if exit in self.live}
        for node, _ in self._nodes:
            if isinstance(node, Branch) and (condition := self.known(node.condition)).unknown:
                self.loaded.learn_origin(condition, node.line)

    def known(self, value: Term) -> Term:
        """The finished term, with what the user's data say of its loads."""
        value = self(value)
        return self._with_data(value) if self._with_data and value.unknown else value

    def needs(self, value: Term) -> Sequence[Term]:
        return [self.loops.solutions[value]] if value.op == "phi" else super().needs(value)

    def rebuild(self, value: Term) -> Term:
        if value.op in ("phi", "after"):
            return self(self.needs(value)[0])
        if value.op == "trips":
            loop = self._loops.get(value) or Loop(ZERO, value.data)
            return self._trips([self.known(bound) for bound in value.args], loop)
        return super().rebuild(value)

    def _trips(self, bounds: list[Term], loop: Loop) -> Term:
        accesses, most = [], DEFAULT_TRIPS
        if any(bound.unknown for bound in bounds):
            accesses = [node for node, _ in traverse(loop.body) if isinstance(node, Access)]
            most = self._likely_trips(bounds, loop, accesses)
        trips = self.loaded.trips(bounds, loop, accesses, most)
        if trips is None:
            raise EndlessLoop(f"{loop.line}: the loop never ends.")
        return trips

    def _likely_trips(self, bounds: list[Term], loop: Loop, accesses: list[Access]) -> int:
        around = next((path for node, path in self._nodes if node is loop), ())
        is_nested = any(
            all(bound.unknown or bound is const(ENDLESS) for bound in one.trips.args)
            for one in around
            if isinstance(one, Loop)
        )
        return likely_trips(bounds, loop, accesses, is_nested=is_nested)

    def _live(self) -> set[Term]:
        """Everything that a store or a barrier needs, on the raw trace."""
        sources, indexed = self.loops.sources, self.loops.machine.indexed
        nodes = [
            (node, path)
            for node, path in self._nodes
            if not isinstance(node, Access)
            or node.buffer.space != "private"
            or node.buffer in indexed
        ]
        live: set[Term] = set()
        entered: set[Node] = set()
        while True:  # what is live keeps its branch alive, and the branch its condition
            pending: list[Term] = []
            nodes, waiting = [], nodes
            for node, path in waiting:
                if not self._matters(node, live):
                    nodes.append((node, path))
                else:
                    if isinstance(node, Access) and node.kind == "load":
                        self._read.add(node.buffer)
                    pending += (node.address, *node.values) if isinstance(node, Access) else ()
                    for region in set(path) - entered:
                        entered.add(region)
                        pending += [
                            region.counter if isinstance(region, Loop) else region.condition
                        ]
            if not pending:
                return live
            while pending:
                value = pending.pop()
                if value not in live:
                    live.add(value)
                    pending += sources.get(value, value.args)
                    pending += [value.data] if value.op == "after" else []

    def _matters(self, node: Node, live: set[Term]) -> bool:
        if isinstance(node, Operation):
            return node.value in live or node.value in self.loops.machine.observed
        if not isinstance(node, Access):
            return isinstance(node, Barrier)
        if node.buffer.space == "private" and node.buffer not in self.loops.machine.indexed:
            return False
        if node.buffer.space == "private" and node.kind == "store":
            return node.buffer in self._read
        return (
            node.kind != "load" or node.volatile or node.repeats or not live.isdisjoint(node.values)
        )

    def body(self, nodes: list[Node], available: frozenset[Term] = frozenset()) -> list[Node]:
        """The finished nodes. `available` holds what enclosing code has already computed."""
        seen, done = set(available), []
        for node in nodes:
            if isinstance(node, Loop | Branch):
                done += self._region(node, frozenset(seen))
            elif not self._matters(node, self.live):
                continue
            elif isinstance(node, Operation):
                value = self(node.value)
                if value.args and value not in seen:
                    seen.add(value)
                    done.append(self._operation(node, value))
            elif isinstance(node, Access):
                values = tuple(map(self, node.values))
                if node.kind != "load" or node.buffer.space == "private" or values[0] not in seen:
                    seen.update(values[:1] if node.kind == "load" else ())
                    done.append(self._access(node, values))
            else:
                done.append(node)
        return done

    def _operation(self, node: Operation, value: Term) -> Operation:
        if isinstance(node, Signal):
            amount = self._checked(self(node.amount), node.line, "instruction")
            node = replace(node, amount=amount, barrier=node.barrier and self(node.barrier))
        elif isinstance(node, Matrix):
            size, read = (
                self._checked(self(amount), node.line, "matrix operation's shape")
                for amount in (node.multiply_adds, node.operand_bytes)
            )
            if not is_fixed(size):
                raise KernelcastError(f"{node.line}: the matrix operation's shape is not constant.")
            node = replace(node, multiply_adds=size, operand_bytes=read)
        return replace(node, value=value)

    def _region(self, region: Loop | Branch, available: frozenset[Term]) -> list[Node]:
        if isinstance(region, Branch) and self(region.condition) is FALSE:
            return []
        if isinstance(region, Loop) and region.counter in self.live:
            self(region.trips)  # which may say how its addresses lie
        self._open += [region] if isinstance(region, Loop) else []
        body = self.body(region.body, available)
        self._open = [loop for loop in self._open if loop is not region]
        if not body or (isinstance(region, Branch) and self(region.condition) is TRUE):
            return body
        if isinstance(region, Branch):
            condition = self.loaded.chances(self.known(region.condition), region.line)
            return [Branch(self._checked(condition, region.line, "branch"), region.line, body)]
        carried = [(self(top), self(bottom)) for top, bottom in region.carried if top in self.live]
        trips = self._checked(self(region.trips), region.line, "loop's trip count")
        bounds = (part for bound in map(self, region.trips.args) for part in (bound, *bound.args))
        waits = any(part.op == "search" and part.unknown for part in bounds)
        return [
            replace(
                region,
                trips=trips,
                unroll=self(region.unroll),
                body=body,
                carried=carried,
                tests_data=waits,
            )
        ]

    def _access(self, access: Access, values: tuple[Term, ...]) -> Access:
        address = self(access.address)
        is_indirect = address.unknown and any(value.op == "load" for value in walk([address]))
        # A pointer that the loop itself loads is found one step after the other.
        is_chased = address.unknown and any(
            phi in access.address.leaves and self(phi).unknown and _is_loaded(update)
            for loop in self._open
            for phi, update in loop.carried
        )
        if access.buffer.space != "private":
            address = self._linear(self.known(access.address))
            if address.unknown:
                address = self.loaded.address(address, access.buffer, access.line, self._open)
        address = self._checked(address, access.line, "index")
        if isinstance(access, Copy) and access.bulk_bytes:
            access = replace(
                access,
                bulk_bytes=self._bulk_bytes(access.bulk_bytes, access.line),
                barrier=access.barrier and self(access.barrier),
                receivers=self(access.receivers),
            )
        return replace(access, address=address, values=values, indirections=is_indirect + is_chased)

    def _bulk_bytes(self, size: Term, line: Line) -> Term:
        if (position := self.loaded.stated(line, "bytes")) is not None:
            return term("launch", data=assumed_column("bytes", position))
        return self._checked(self(size), line, "copy's size")

    def _checked(self, value: Term, line: Line, role: str) -> Term:
        for leaf in in_order(value.leaves):
            if leaf.op == "arg" and leaf.data[0] not in self.args:
                raise KernelcastError(
                    f"{line}: the {role} needs the argument {leaf.data[0]!r}. Give it in args."
                )
        return value


def _is_loaded(value: Term) -> bool:
    return any(part.op == "load" for part in walk([value]))


class _Linear(Substitution):
    """Writes a choice that is the same throughout a launch as a sum, so that strides show."""

    def rebuild(self, value: Term) -> Term:
        rebuilt = super().rebuild(value)
        if rebuilt.op != "select" or is_fixed(rebuilt) or not is_fixed(rebuilt.args[0]):
            return rebuilt
        condition, yes, no = rebuilt.args
        is_float = any(part.op in FLOAT_OPS or part.op == "fconst" for part in (yes, no))
        return rebuilt if is_float or rebuilt.unknown else no + condition * (yes - no)
