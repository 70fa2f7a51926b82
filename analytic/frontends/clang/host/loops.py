"""Loops of host code: run where that is cheap or needed, and summed up elsewhere.

To sum a loop up, each variable that it steps evenly becomes `start + step * k` for an unknown k,
and all else that it changes becomes unknown, until one more pass changes nothing new. What such a
pass launches, every iteration launches.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from kernelcast.analytic.executor.machine import BREAK, CONTINUE, RETURN, Place
from kernelcast.analytic.frontends.clang.host.memory import (
    Cause,
    Change,
    State,
    cause_of,
    changes,
    opaque,
)
from kernelcast.analytic.frontends.clang.host.process import Event, Exit, Mark, Process
from kernelcast.analytic.ir.algebra import make, parts
from kernelcast.analytic.ir.terms import FALSE, TRUE, Term, polynomial, term

# Expressions that one loop may evaluate: as a rule, and where a launch depends on its result.
CHEAP_STEPS = 1500
NEEDED_STEPS = 600_000
# Buffers that swap roles bring a loop back to where it was after two iterations.
_PERIODS = (1, 2)
# Passes that launch are followed this far, even where the loop is too long to finish.
_SAMPLED_PASSES = 16

# For each part of memory that a loop changes: its step, or None.
Plan: TypeAlias = dict[Change, int | None]


@dataclass
class _Loop:
    key: Hashable
    test: Callable[[], Term]
    body: Callable[[], object]
    step: Callable[[], object]
    cause: Cause


class HostLoops:
    def __init__(self, process: Process, needed: set[Hashable]) -> None:
        self.process = process
        # Loops that an earlier evaluation summed up, although a launch depends on them.
        self.needed = needed
        # The unknown k of each loop that is being summed up.
        self.counters: set[Term] = set()
        # Inside a loop that is being skipped, nothing is worth running.
        self._is_skipping = False
        self._limit = 0
        # Loops that were skipped and launched nothing, with what they changed.
        self._idle: dict[Hashable, Plan] = {}

    def run(
        self,
        key: Hashable,
        unroll: Term,
        test: Callable[[], Term],
        body: Callable[[], object],
        step: Callable[[], object],
    ) -> None:
        process, outer = self.process, self._limit
        key = (process.line, len(key[1])) if isinstance(key, tuple) else key
        cause = Cause(f"it changes in the loop at {process.line}, which is too long to follow")
        loop = _Loop(key, test, body, step, Cause(cause.text, loop=key))
        self._limit = outer or process.steps + NEEDED_STEPS
        try:
            self._run(loop)
        finally:
            self._limit = outer
        process.cells[BREAK] = FALSE

    def _run(self, loop: _Loop) -> None:
        process, heads = self.process, list[Mark]()
        start, first = process.steps, len(process.events)
        is_needed, review = loop.key in self.needed, 1
        if loop.key in self._idle and not is_needed:
            return self._skip(loop, None)
        for done in range(NEEDED_STEPS):
            if done + 2 * max(_PERIODS) >= review:
                heads = [*heads[-2 * max(_PERIODS) :], process.mark()]
            spent, has_events = process.steps - start, len(process.events) > first
            is_late = process.steps > self._limit
            if done == review or (done and is_late):
                review = review + 1 if review < 4 else review * 4
                if is_late or not (has_events or is_needed):
                    plan = _plan(heads[-2].state, process) if done < 4 else {}
                    trips = self._trips(loop, plan) if plan else None
                    if (
                        is_late
                        or self._is_skipping
                        or spent * (1 + (trips or 0) / done) > CHEAP_STEPS
                    ):
                        return self._skip(loop, heads[-2].state if len(heads) > 1 else None)
                    review = done * 2 + 2 if trips is None else done + trips + 2
                elif not is_needed and any(
                    self._multiply(loop, heads[-1 - period], period, spent // done)
                    for period in _PERIODS
                    if self._repeats(heads, period)
                ):
                    review = NEEDED_STEPS
                elif done >= (_SAMPLED_PASSES if has_events else 2):
                    trips = self._trips(loop, _plan(heads[-2].state, process)) or 0
                    if spent * (1 + trips / done) > NEEDED_STEPS:  # it would not get to the end
                        return self._skip(loop, heads[-2].state)
            condition = loop.test()
            if condition is FALSE:
                return None
            if condition is not TRUE:
                return self._skip(loop, None, cause_of(condition))
            self._iterate(loop)
            stop = make("either", process.cells[BREAK], process.cells[RETURN])
            if stop is TRUE:
                return None
            if stop is not FALSE:
                return self._skip(loop, None, cause_of(stop))
        return self._skip(loop, None)

    def _iterate(self, loop: _Loop) -> None:
        process = self.process
        process.steps += 1
        loop.body()
        process.cells[CONTINUE] = FALSE
        if process.stopped() is FALSE:
            loop.step()
        else:
            process.unless_stopped(loop.step)

    def _apply(self, plan: Plan, count: Term | int, cause: Cause) -> None:
        """Bring the state to where it is after that many passes."""
        process, start = self.process, self.process.snapshot()
        for change, step in sorted(plan.items(), key=lambda item: item[1] is not None):
            buffer, at, end, kind = change
            if kind and step is not None and buffer in start:
                moved = start[buffer].read(at, kind) + (count * step if step else 0)
                process.store(Place(term("base", data=buffer) + at, kind), (moved,))
            else:
                process.blank(buffer, at, end, cause)

    def _trips(self, loop: _Loop, plan: Plan) -> int | None:
        """How many more passes the test allows, if the plan holds."""
        start, counter = self.process.mark(), opaque(loop.cause)
        self._apply(plan, counter, loop.cause)
        trips = _solve(loop.test(), counter)
        self.process.rewind(start)
        return trips

    def _settle(self, loop: _Loop, plan: Plan, period: int) -> tuple[int | Cause, Sequence[Event]]:
        """Widen the plan until it holds. Returns the number of passes, and what each one does.

        The state is left as it was. Only the flag of a return and the doubt are kept.
        """
        process = self.process
        start, counter = process.mark(), opaque(loop.cause)
        self.counters.add(counter)
        while True:
            self._apply(plan, counter, loop.cause)
            head = process.snapshot()
            lost = process.lost & head.keys()  # each pass may lose new objects of its own
            process.cells[BREAK] = process.cells[RETURN] = FALSE
            condition = loop.test()
            try:
                for turn in range(period):
                    if turn:
                        loop.test()
                    process.unless_stopped(lambda: self._iterate(loop))
            except Exit as ending:
                process.cells[BREAK] = make("zero", opaque(loop.cause))
                process.doubt = process.doubt or (None if ending.has_failed else loop.cause)
            end, events = process.mark(), process.events[start.events :]
            is_settled = not _widen(plan, head, process) and lost == process.lost & head.keys()
            process.rewind(start)
            if is_settled:
                break
        self.counters.remove(counter)
        stop = make("either", end.flags[BREAK], end.flags[RETURN])
        process.doubt = end.doubt
        if end.flags[RETURN] is not FALSE:
            process.cells[RETURN] = make("zero", opaque(cause_of(end.flags[RETURN])))
        trips = _solve(condition, counter) if stop is FALSE else None
        return cause_of(stop, condition) if trips is None else trips, events

    def _repeats(self, heads: list[Mark], period: int) -> bool:
        """Whether the latest passes did what those before them did. Proving that all do is dear."""
        if len(heads) <= 2 * period:
            return False
        first, second, end = (heads[-1 - turns * period].events for turns in (2, 1, 0))
        return _tally(self.process.events[first:second]) == _tally(self.process.events[second:end])

    def _multiply(self, loop: _Loop, earlier: Mark, period: int, cost: int) -> bool:
        """Jump to the last passes, if all do what the latest did."""
        process, plan = self.process, _plan(earlier.state, self.process)
        if (self._trips(loop, plan) or 0) * period * cost < CHEAP_STEPS:
            return False
        start, latest = process.mark(), process.events[earlier.events :]
        trips, events = self._settle(loop, plan, period)
        if isinstance(trips, Cause) or trips < 2 or _tally(events) != _tally(latest):
            process.rewind(start)
            return False
        process.events += events
        process.repeat(start.events, trips - 1)
        self._apply(plan, trips - 1, loop.cause)
        return True

    def _skip(self, loop: _Loop, earlier: State | None, why: Cause | None = None) -> None:
        """Jump past the end. `why` is given where it is unknown whether the loop goes on."""
        process, first = self.process, len(self.process.events)
        plan = _plan(earlier, process) if earlier else {}
        known = self._idle.get(loop.key, {})
        plan = {one: step for one, step in known.items() if one.buffer in process.state} | plan
        if why:
            loop.cause = why
        was_skipping, self._is_skipping = self._is_skipping, True
        try:
            trips, events = self._settle(loop, plan, 1)
        finally:
            self._is_skipping = was_skipping
        if not events and (self._is_skipping or not why):
            self._idle[loop.key] = plan
        trips = why or trips
        if trips != 0:
            process.events += events
            process.repeat(first, trips)
            self._apply(plan, opaque(trips) if isinstance(trips, Cause) else trips, loop.cause)
        if isinstance(trips, int):
            loop.test()


def _step(before: State, after: State, change: Change) -> int | None:
    buffer, at, _, kind = change
    if kind is None or kind.kind not in ("int", "pointer") or kind.size < 4:
        return None
    step = after[buffer].read(at, kind) - before[buffer].read(at, kind)
    return int(step.data) if step.op == "const" else None


def _plan(before: State, process: Process) -> Plan:
    before, after = process.completed(before), process.state
    return {change: _step(before, after, change) for change in changes(before, after)}


def _widen(plan: Plan, head: State, process: Process) -> bool:
    """Add to the plan what a pass did against it. Returns whether there was any."""
    before, head, state = dict(plan), process.completed(head), process.state
    for change, step in before.items():
        is_there = change.buffer in head and change.buffer in state
        if step is not None and not (is_there and _step(head, state, change) == step):
            plan[change] = None
    for change in changes(head, state):
        buffer, start, end, _ = change
        process.lose(
            *(state[buffer].cells[at].value for at in state[buffer].overlapping(start, end))
        )
        if change not in plan and not head[buffer].is_blank(start, end):
            plan[change] = None
    return plan != before


def _solve(condition: Term, counter: Term) -> int | None:
    """The first value of the counter at which the condition fails."""
    ends = []
    for part in parts(condition, "both"):
        inner = part.args[0] if part.op == "not" else part
        if part is FALSE:
            return 0
        if (part.op, inner.op) not in (("negative", "negative"), ("not", "zero")):
            return None
        value = inner.args[0]
        monomials = polynomial(value)
        offset, slope = monomials.get((), 0), monomials.get((counter,), 0)
        if not slope or monomials.keys() - {(), (counter,)}:
            return None
        if part.op == "negative" and slope > 0:
            ends.append(max(-(offset // slope), 0))
        elif part.op == "not" and offset % slope == 0 and offset * slope <= 0:
            ends.append(-offset // slope)
        else:
            return None
    return min(ends)


def _tally(events: Sequence[Event]) -> Counter[object]:
    found: Counter[object] = Counter()
    for event in events:
        is_counted = isinstance(event.times, int)
        found[event.key, is_counted] += event.times if isinstance(event.times, int) else 1
    return found
