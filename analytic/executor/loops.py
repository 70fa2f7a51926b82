"""Executes a loop body once, and solves for its trip count and its variables.

Each variable that the body changes starts as a `phi` leaf. Afterwards the phi is solved as a
function of the loop's counter: arithmetic and geometric progressions in closed form, any other
known recurrence as a `recur` term that is stepped through, and the rest as unknown data.
"""

from collections.abc import Callable, Hashable
from functools import partial, reduce

from kernelcast.analytic.executor.fills import find_fills
from kernelcast.analytic.executor.machine import BREAK, CONTINUE, FLAGS, RETURN, Effects, Machine
from kernelcast.analytic.executor.operators import as_unsigned
from kernelcast.analytic.executor.types import Type
from kernelcast.analytic.executor.unknowns import unknown
from kernelcast.analytic.ir.algebra import Substitution, base_of, less, make, parts, truth
from kernelcast.analytic.ir.geometry import BLOCK, BLOCKS, GRID, THREADS
from kernelcast.analytic.ir.semantics import ENDLESS
from kernelcast.analytic.ir.terms import (
    FALSE,
    ONE,
    TRUE,
    ZERO,
    Term,
    const,
    leaves_of,
    linear_in,
    polynomial,
    term,
)
from kernelcast.analytic.ir.tree import Loop

MAX_NESTING = 24
_GEOMETRY = (*THREADS, *BLOCKS, *BLOCK, *GRID)


class Loops:
    """Runs the loops of one kernel and keeps their solutions."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.solutions: dict[Term, Term] = {}
        # For each phi, what computing it takes.
        self.sources: dict[Term, tuple[Term, ...]] = {}
        # The conditions of early exits.
        self.exits: list[Term] = []
        self._effects: dict[Hashable, Effects] = {}

    def run(
        self,
        key: Hashable,
        unroll: Term,
        test: Callable[[], Term],
        body: Callable[[], object],
        step: Callable[[], object],
    ) -> None:
        """Execute `while (test) { body; step; }`. A continue in the body goes on to the step."""
        machine = self.machine
        if len(machine.loops) >= MAX_NESTING:
            machine.fail(f"loops are nested more than {MAX_NESTING} deep.")
        line, written = machine.line, len(machine.writes)
        # What the body changes is learnt by running it. Such a scouting run is thrown away, so
        # the loops inside it run once each and are not solved.
        is_scouted = machine.is_scouting
        if key not in self._effects:
            machine.is_scouting = True
            self._effects[key] = self._stepped(step)
        effects = self._effects[key]
        entry = machine.cells
        while True:
            start, number = next(machine.clock), next(machine.loop_numbers)
            loop = Loop(term("counter", data=number), line, unroll=unroll)
            phis = {cell: term("phi", data=(number, i)) for i, cell in enumerate(effects.cells)}
            top = entry | {cell: _base(entry.get(cell)) + phi for cell, phi in phis.items()}
            machine.cells = dict(top)
            machine.writes[written:] = effects.writes
            machine.loops.append((loop.counter, effects))
            with machine.inside(loop.body):
                condition = test()
                tested = {cell: machine.cells[cell] for cell in phis}
                body()
                machine.cells[CONTINUE] = FALSE
                at_exit = dict(machine.cells)
                machine.line = line
                step()
            machine.loops.pop()
            known = len(effects.cells), len(effects.writes)
            effects.writes.update(dict.fromkeys(machine.writes[written:]))
            effects.cells |= self._changed(top, start)
            is_settled = known == (len(effects.cells), len(effects.writes))
            if is_scouted or (is_settled and not machine.is_scouting):
                break
            machine.is_scouting = False
        bottom, machine.cells = machine.cells, dict(entry)
        machine.emit(loop)
        if is_scouted:
            for cell in effects.cells:
                machine.cells[cell] = _base(bottom[cell]) + machine.fresh(machine.cell_types[cell])
            return
        self._close(loop, condition, phis, (tested, at_exit, bottom))
        find_fills(machine, loop, self.solutions)

    def _changed(self, before: dict[Term, Term], start: int) -> dict[Term, Type]:
        """The variables, older than `start`, that no longer hold what they did."""
        machine = self.machine
        return {
            cell: machine.cell_types[cell]
            for cell, value in machine.cells.items()
            if value is not before.get(cell) and cell not in FLAGS and machine.is_older(cell, start)
        }

    def _stepped(self, step: Callable[[], object]) -> Effects:
        """What the step changes. Knowing it keeps the scout from taking an index for a constant."""
        machine, entry = self.machine, self.machine.cells
        machine.cells, start = dict(entry), next(machine.clock)
        with machine.inside([]):
            step()
        effects = Effects(self._changed(entry, start))
        machine.cells = entry
        return effects

    def _close(
        self,
        loop: Loop,
        condition: Term,
        phis: dict[Term, Term],
        states: tuple[dict[Term, Term], ...],
    ) -> None:
        """`states` are the variables after the test, after the body and after the step."""
        machine, counter = self.machine, loop.counter
        tested, at_exit, bottom = states
        leaving = make("either", bottom[BREAK], bottom[RETURN])
        exits = [] if leaving is FALSE else parts(leaving, "either")
        self.exits += exits
        staying = Substitution(
            dict.fromkeys(exits, FALSE) | {make("not", exit): TRUE for exit in exits}
        )
        bases = {cell: _base(machine.cells.get(cell)) for cell in phis}
        kinds = {phi: machine.cell_types[cell] for cell, phi in phis.items()}
        initial = {
            phi: machine.cells.get(cell, self._unset(cell)) - bases[cell]
            for cell, phi in phis.items()
        }
        updates = {phi: bottom[cell] - bases[cell] for cell, phi in phis.items()}
        solved = _solve(
            counter, initial, {phi: staying(u) if exits else u for phi, u in updates.items()}, kinds
        )
        self.solutions |= solved
        self.sources |= {phi: (initial[phi], updates[phi]) for phi in updates}
        loop.carried = list(updates.items())

        inside = Substitution(solved)
        # As in `for (unsigned k = n - 1; k < n; k--)`, which ends by wrapping around.
        wrapping = Substitution(
            solved
            | {phi: as_unsigned(solved[phi], kinds[phi]) for phi in condition.leaves & kinds.keys()}
        )
        # As in `for (int bit = 1; bit; bit <<= 1)`, which ends by overflowing.
        overflowing = Substitution(
            solved
            | {
                phi: make("wrap", solved[phi], const(8 * kind.size), const(not kind.unsigned))
                for phi, kind in kinds.items()
                if kind.size <= 4
                and any(arg.op == "pow" for arg in (solved[phi], *solved[phi].args))
            }
        )
        tests = [
            wrapping(part)
            if _recedes(inside(part), counter)
            else (overflowing if len(part.leaves) == 1 else inside)(part)
            for part in parts(condition, "both")
        ]
        by_test = [_first_false(test, counter, const(ENDLESS)) for test in tests]
        # A search for another bound can stop at the ones that are known.
        cap = _least([bound for bound in by_test if bound.op != "search"])
        by_test = [_first_false(test, counter, cap) for test in tests]
        cap = _least(by_test)
        by_exit = [
            _first_false(part, counter, cap) + 1
            for exit in exits
            for part in parts(inside(make("not", exit)), "both")
        ]
        # Which of these bounds are known only shows once the enclosing loops are solved.
        loop.trips = term("trips", *by_test, *by_exit, data=loop.line)
        self.sources[counter] = (condition, *exits)
        if loop.trips.unknown:  # only running the loop tells how often it runs
            self.sources[loop.trips] = (*loop.trips.args, counter)

        after, last = Substitution({counter: loop.trips}), Substitution({counter: loop.trips - 1})
        left_early = make("both", less(ZERO, loop.trips), last(inside(leaving))) if exits else FALSE
        for cell, phi in phis.items():
            value = after(inside(tested[cell] - bases[cell]))  # the test that fails runs too
            if exits:
                value = make("select", left_early, last(inside(at_exit[cell] - bases[cell])), value)
            if value.op != "poly":
                value = term("after", value, data=phi)  # keeps the loop's work alive
            machine.cells[cell] = bases[cell] + value
        returned = make("both", less(ZERO, loop.trips), last(inside(bottom[RETURN])))
        machine.cells[RETURN] = FALSE if returned.unknown else returned

    def _unset(self, cell: Term) -> Term:
        """The value of a variable before its first assignment, which a valid program never uses."""
        kind = self.machine.cell_types[cell]
        is_array = self.machine.buffer_of(cell) in self.machine.arrays
        return unknown(kind, None) if is_array or kind.kind == "float" else ZERO


def _base(value: Term | None) -> Term:
    return (value and base_of(value)) or ZERO


def _solve(
    counter: Term, initial: dict[Term, Term], updates: dict[Term, Term], kinds: dict[Term, Type]
) -> dict[Term, Term]:
    """Each phi as a function of the counter."""
    own = {counter, *updates}
    solved: dict[Term, Term] = {}
    while True:  # one variable's closed form can give another its own
        known, before = Substitution(solved), len(solved)
        for phi, update in updates.items():
            if phi not in solved and not (before and update.unknown):
                solver = _float_progression if kinds[phi].kind == "float" else _progression
                if form := solver(
                    phi, initial[phi], known(update) if before else update, counter, own
                ):
                    solved[phi] = form
        if len(solved) == before:
            break
    states = {phi: term("state", data=phi.data) for phi in (counter, *updates)}
    stepwise = Substitution(states)
    for phi in [phi for phi in updates if phi not in solved]:
        group = [phi]
        for member in group:  # grows to every variable that this one depends on
            group += [p for p in updates if p in updates[member].leaves and p not in group]
        inputs = [value for member in group for value in (initial[member], updates[member])]
        if any(value.unknown for value in inputs):
            outside = sorted(leaves_of(inputs) - own, key=_rank)
            solved[phi] = unknown(kinds[phi], phi.data, counter, *outside)
        else:
            bound = (states[counter], *(states[member] for member in group))
            solved[phi] = term("recur", counter, *map(stepwise, inputs), data=(bound,))
    return solved


def _rank(leaf: Term) -> tuple[object, ...]:
    """The order of an unknown's arguments decides its samples. A leaf's age would make that depend
    on which kernels came before.
    """
    if leaf in _GEOMETRY:
        return 0, _GEOMETRY.index(leaf)
    if leaf.op == "phi" or (leaf.op == "counter" and isinstance(leaf.data, int)):
        return 2, leaf.data if leaf.op == "phi" else (leaf.data,)
    return 1, repr(leaf)


def _progression(
    phi: Term, start: Term, update: Term, counter: Term, own: set[Term]
) -> Term | None:
    linear = linear_in(update, phi)
    if linear and not own & leaves_of(linear):
        step, factor = linear
        if factor is ONE:
            return start + step * counter
        if factor is ZERO:
            return make("select", truth(counter), step, start)
        if step is ZERO:
            return start * make("pow", factor, counter)
    if linear and not update.unknown and own & leaves_of(linear) == {counter}:
        step, factor = linear
        if factor is ZERO:
            return make("select", truth(counter), Substitution({counter: counter - 1})(step), start)
        if factor is ONE and (growth := linear_in(step, counter)):
            pairs = make("div", counter * (counter - 1), const(2))
            return start + growth[0] * counter + growth[1] * pairs
    if update.op in ("shr", "div") and update.args[0] is phi and not own & update.args[1].leaves:
        by = update.args[1]
        return make(
            update.op, start, by * counter if update.op == "shr" else make("pow", by, counter)
        )
    return None


def _float_progression(
    phi: Term, start: Term, update: Term, counter: Term, own: set[Term]
) -> Term | None:
    if update.op != "fadd" or phi not in update.args or update.unknown or start.unknown:
        return None
    step = update.args[update.args[0] is phi]
    return None if own & step.leaves else term("fma", step, make("convert", counter), start)


def _recedes(test: Term, counter: Term) -> bool:
    """Whether each iteration takes a comparison further from failing."""
    linear = linear_in(test.args[0], counter) if test.op == "negative" else None
    return linear is not None and max(polynomial(linear[1]).values(), default=0) < 0


def _least(bounds: list[Term]) -> Term:
    known = [bound for bound in bounds if not bound.unknown]
    return reduce(partial(make, "min"), known or [const(ENDLESS)])


def _first_false(condition: Term, counter: Term, cap: Term) -> Term:
    """The first value of the counter at which the condition fails."""
    if counter not in condition.leaves:
        return make("select", condition, const(ENDLESS), ZERO)
    if condition.op == "negative" and (linear := linear_in(condition.args[0], counter)):
        return make("until_reached", *linear)
    inverse = make("not", condition)
    if inverse.op == "zero" and (linear := linear_in(inverse.args[0], counter)):
        return make("until_zero", *linear)
    if condition.op == "either":
        fixed = [part for part in parts(condition, "either") if counter not in part.leaves]
        moving = [part for part in parts(condition, "either") if counter in part.leaves]
        if len(moving) == 1:
            holds = reduce(partial(make, "either"), fixed, FALSE)
            return make("select", holds, const(ENDLESS), _first_false(moving[0], counter, cap))
    trial = term("state", data=("trial", counter.data))
    return term("search", cap, Substitution({counter: trial})(condition), data=((trial,),))
