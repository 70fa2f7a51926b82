"""Turns the raw trace into a Program: drops dead and repeated work, and settles what is unknown."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial, reduce

from kernelcast.analytic.errors import KernelcastError
from kernelcast.analytic.executor.loops import Loops
from kernelcast.analytic.ir.algebra import Substitution, base_of, less, make, parts
from kernelcast.analytic.ir.geometry import BLOCK, BLOCKS, THREADS
from kernelcast.analytic.ir.semantics import ENDLESS
from kernelcast.analytic.ir.terms import FALSE, TRUE, ZERO, Term, const, in_order, term, walk
from kernelcast.analytic.ir.tree import (
    Access,
    Barrier,
    Branch,
    Line,
    Loop,
    Node,
    Operation,
    traverse,
)
from kernelcast.analytic.spec.assumptions import (
    DEFAULT_PROBABILITY,
    DEFAULT_TRIPS,
    Assumption,
    stated,
    trips_column,
)

UNUSED = "is not used: no loop, branch or index that depends on data starts there"


class Finish(Substitution):
    """As a substitution, it replaces each phi by its solution and each `trips` by a count."""

    def __init__(self, loops: Loops, args: Collection[str], assume: Sequence[Assumption]) -> None:
        super().__init__({})
        self.loops = loops
        self.args = args
        self.assume = assume
        self.notes = dict(loops.machine.notes)
        self._used: set[int | None] = set()
        self.live = self._live()
        self.exits = {self(exit) for exit in loops.exits if exit in self.live}
        self._origins: dict[Term, tuple[bool, Line]] = {}
        self._learn_origins()

    def needs(self, value: Term) -> Sequence[Term]:
        return [self.loops.solutions[value]] if value.op == "phi" else super().needs(value)

    def rebuild(self, value: Term) -> Term:
        if value.op in ("phi", "after"):
            return self(self.needs(value)[0])
        if value.op == "trips":
            return self._trips([self(bound) for bound in value.args], value.data)
        return super().rebuild(value)

    def _trips(self, bounds: list[Term], line: Line) -> Term:
        known = [b for b in bounds if not b.unknown and not (b.op == "const" and b.data >= ENDLESS)]
        if any(bound.unknown for bound in bounds):
            position = self._stated(line, "trips")
            if position is not None:
                known.append(term("arg", data=(trips_column(position), "int")))
                self._note(line, f"the loop runs {self.assume[position].trips} times, as stated")
            elif known:
                default = term("arg", data=(trips_column(None), "int"))
                known = [_or_else(bound, default) for bound in known]
                self._note(line, "the loop's exit depends on data; assumed that it runs to its end")
            else:
                known.append(term("arg", data=(trips_column(None), "int")))
                self._note(line, f"the trip count depends on data; assumed {DEFAULT_TRIPS}")
        if not known:
            raise KernelcastError(f"{line}: the loop never ends.")
        return reduce(partial(make, "min"), known)

    def _stated(self, line: Line, key: str) -> int | None:
        position = stated(self.assume, line, key)
        self._used.add(position)
        return position

    def unused(self) -> list[str]:
        """A note for each of the user's assumptions that nothing has asked for."""
        return [
            f"the assumption for line {one.line} {UNUSED}"
            for position, one in enumerate(self.assume)
            if position not in self._used
        ]

    def _note(self, line: Line, text: str) -> None:
        self.notes[f"{line}: {text}"] = None

    def _live(self) -> set[Term]:
        """Everything that a store or a barrier needs, on the raw trace."""
        machine, sources = self.loops.machine, self.loops.sources
        live: set[Term] = set()
        nodes = list(traverse(machine.body))
        entered: set[Node] = set()
        while True:  # what is live keeps its branch alive, and the branch its condition
            pending: list[Term] = []
            for node, path in nodes:
                if node not in entered and self._matters(node, live):
                    entered.add(node)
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
            return node.value in live
        if not isinstance(node, Access):
            return isinstance(node, Barrier)
        if node.buffer.space == "private" and node.buffer not in self.loops.machine.indexed:
            return False
        return node.kind != "load" or node.volatile or not live.isdisjoint(node.values)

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
                    done.append(replace(node, value=value))
            elif isinstance(node, Access):
                values = tuple(map(self, node.values))
                if node.kind != "load" or node.buffer.space == "private" or values[0] not in seen:
                    seen.update(values[:1] if node.kind == "load" else ())
                    done.append(self._access(node, values))
            else:
                done.append(node)
        return done

    def _region(self, region: Loop | Branch, available: frozenset[Term]) -> list[Node]:
        if isinstance(region, Branch) and self(region.condition) is FALSE:
            return []
        body = self.body(region.body, available)
        if not body or (isinstance(region, Branch) and self(region.condition) is TRUE):
            return body
        if isinstance(region, Branch):
            condition = self._chances(self(region.condition), region.line)
            return [Branch(self._checked(condition, region.line, "branch"), region.line, body)]
        carried = [(self(top), self(bottom)) for top, bottom in region.carried if top in self.live]
        trips = self._checked(self(region.trips), region.line, "loop's trip count")
        return [
            replace(region, trips=trips, unroll=self(region.unroll), body=body, carried=carried)
        ]

    def _chances(self, condition: Term, line: Line) -> Term:
        """The condition with its data-dependent part replaced by a probability."""
        if not condition.unknown or condition.op == "chance":
            return condition
        if condition.op in ("both", "either"):
            op = condition.op
            pieces = parts(condition, op)
            plain = [p for p in pieces if not p.unknown or _is_mixed(p) or self._is_exit(p)]
            if plain:
                rest = [p for p in pieces if p not in plain]
                joined = [reduce(partial(make, op), rest)] if rest else []
                done = [self._chances(piece, line) for piece in plain + joined]
                return reduce(partial(make, op), done)
        if self._is_exit(condition):  # the trip count already accounts for it
            return term("chance", condition, data=float(condition not in self.exits))
        taken, origin = self._origins.get(condition, (True, line))
        position = self._stated(origin, "probability")
        probability = DEFAULT_PROBABILITY if position is None else self.assume[position].probability
        verb = "assumed" if position is None else "stated"
        self._note(
            origin, f"the branch depends on data; {verb} taken with probability {probability}"
        )
        assert probability is not None
        return term("chance", condition, data=probability if taken else 1 - probability)

    def _is_exit(self, condition: Term) -> bool:
        return condition in self.exits or make("not", condition) in self.exits

    def _learn_origins(self) -> None:
        """An `else`, or the code after a return, has the complement of its `if`'s probability."""
        for node, _ in traverse(self.loops.machine.body):
            if isinstance(node, Branch) and (condition := self(node.condition)).unknown:
                op = "either" if condition.op == "either" else "both"
                unknown = [piece for piece in parts(condition, op) if piece.unknown]
                for piece in (*unknown, reduce(partial(make, op), unknown)):
                    self._origins.setdefault(piece, (True, node.line))
                    self._origins.setdefault(make("not", piece), (False, node.line))

    def _access(self, access: Access, values: tuple[Term, ...]) -> Access:
        address, line = self(access.address), access.line
        loads = (
            [value for value in walk([address]) if value.op == "load"] if address.unknown else []
        )
        if address.unknown and access.buffer.space != "private":
            position = self._stated(line, "index")
            pattern: str | None = "random" if position is None else self.assume[position].index
            if pattern == "sequential":
                address = _Sequential({})(address)
            elif loads and all(load.data.multiple_of > 1 for load in loads):
                pattern = "that each loaded pointer has memory of its own"
            elif loads and all(load.data.is_float for load in loads):
                pattern = "loaded floats between 0 and 1"
            verb = "assumed" if position is None else "stated"
            self._note(
                line, f"the index into {access.buffer.name} depends on data; {verb} {pattern}"
            )
        address = self._checked(address, line, "index")
        return replace(access, address=address, values=values, indirections=min(len(loads), 1))

    def _checked(self, value: Term, line: Line, role: str) -> Term:
        for leaf in in_order(value.leaves):
            if leaf.op == "arg" and leaf.data[0] not in self.args:
                raise KernelcastError(
                    f"{line}: the {role} needs the argument {leaf.data[0]!r}. Give it in args."
                )
        return value


def _or_else(bound: Term, default: Term) -> Term:
    """A test that the loop does not change lets some threads run until the data stops them."""
    if not any(part.op in ("select", "search", "until_zero") for part in walk([bound])):
        return bound
    return make("select", less(bound, const(ENDLESS // 2)), bound, default)


def _is_mixed(condition: Term) -> bool:
    return condition.op == "chance" or (
        condition.op in ("both", "either")
        and any(not arg.unknown or _is_mixed(arg) for arg in condition.args)
    )


class _Sequential(Substitution):
    """Makes each loaded integer equal to its own index, as in an identity permutation."""

    def rebuild(self, value: Term) -> Term:
        rebuilt = super().rebuild(value)
        if value.op not in ("load", "data") or value.data.is_float or value.data.multiple_of > 1:
            return rebuilt
        if value.op == "data":
            return BLOCKS[0] * BLOCK[0] + THREADS[0]
        address = rebuilt.args[0]
        return make(
            "div", address - (base_of(address) or ZERO), const(max(value.data.bits // 8, 1))
        )
