"""What Triton can prove of a tile's integers along one axis, which decides its vector widths.

It knows the constexprs. Of an argument it only knows whether it is 1, or divisible by 16.
"""

from functools import reduce
from typing import Any, NamedTuple

from kernelcast.analytic.counting.table import Table
from kernelcast.analytic.ir.terms import ONE, Term, by_factor, polynomial
from kernelcast.analytic.ir.tiles import DIVISOR, Hint
from kernelcast.analytic.tracing import np

ANY = 2**24


class Runs(NamedTuple):
    """The lengths of runs of consecutive and of equal values, and what divides a run's first."""

    consecutive: Any
    equal: Any
    divisor: Any


def _least(*values: Any) -> Any:
    return reduce(np.minimum, values)


def _lowest_bit(value: Any) -> Any:
    value = value | ANY
    return value & -value


class Alignment:
    def __init__(self, table: Table, axis: Term | None, unspecialised: frozenset[str]) -> None:
        self.table, self.axis, self.unspecialised = table, axis, unspecialised
        self._runs: dict[tuple[Term, int], Runs] = {}

    def __call__(self, value: Term, unit: int = 1) -> Runs:
        """Values count as consecutive where they step by `unit`."""
        if (value, unit) not in self._runs:
            self._runs[value, unit] = self._of(value, unit)
        return self._runs[value, unit]

    def _specialised(self, argument: Term) -> Any:
        """Its value; or -1, which is neither 1 nor divisible, where the compiler is not told."""
        return -1 if argument.data[0] in self.unspecialised else self.table.evaluate(argument)

    def _is_known(self, value: Term) -> Any:
        if value.unknown or any(leaf.op not in ("param", "arg") for leaf in value.leaves):
            return False
        ones = (self._specialised(leaf) == 1 for leaf in value.leaves if leaf.op == "arg")
        return reduce(np.logical_and, ones, True)

    def _divisor_of_all(self, value: Term) -> Any:
        runs = self(value)
        return np.where(runs.consecutive > 1, 1, runs.divisor)

    def _of(self, value: Term, unit: int) -> Runs:
        op, evaluate = value.op, self.table.evaluate
        if isinstance(hint := value.data, Hint):
            runs = self(value.args[0], unit)
            is_moving = self.axis in value.leaves
            promised = evaluate(hint.contiguous) if is_moving else 1, evaluate(hint.constant)
            return Runs(*map(np.maximum, runs, (*promised, evaluate(hint.multiple_of))))
        if op == "base":
            return Runs(1, ANY, DIVISOR)
        if op == "arg":
            return Runs(1, ANY, np.where(self._specialised(value) % DIVISOR, 1, DIVISOR))
        if op != "poly" and self._is_known(value) is True:
            return Runs(1, ANY, _lowest_bit(np.asarray(evaluate(value), np.int64)))
        if op == "poly" or unit > 1:
            return self._sum(value, unit)
        if value is self.axis:
            return Runs(ANY, 1, ANY)
        if op in ("load", "data") or not value.args or op in ("recur", "search"):
            return Runs(1, 1 if self.axis in value.leaves else ANY, 1)
        return self._operation(value)

    def _sum(self, value: Term, unit: int) -> Runs:
        consecutive: Any = 1
        equal: Any = ANY
        divisor: Any = ANY
        for part, stride in by_factor(value, lambda atom: self.axis in atom.leaves).items():
            products = (
                reduce(
                    lambda a, b: np.minimum(a * b, ANY),
                    map(self._divisor_of_all, atoms),
                    _lowest_bit(c),
                )
                for atoms, c in polynomial(stride).items()
            )
            scale = _least(*products)
            if part is ONE:
                divisor = np.minimum(divisor, scale)
                continue
            (atoms,) = polynomial(part)
            runs = (
                self(part)
                if len(atoms) == 1
                else Runs(1, _least(*(self(a).equal for a in atoms)), 1)
            )
            steps = self._is_known(stride)
            if steps is not False:
                steps = steps & (self.table.evaluate(stride) == unit) & (consecutive == 1)
            steps = steps & (runs.consecutive > 1)
            consecutive = np.where(steps, runs.consecutive, consecutive)
            equal = np.where(steps, equal, np.minimum(equal, runs.equal))
            own = np.where(steps | (runs.consecutive == 1), runs.divisor, 1)
            divisor = np.minimum(divisor, own * scale)
        shorter = np.minimum(consecutive, equal)
        divisor = np.where(shorter < consecutive, np.minimum(divisor, shorter * unit), divisor)
        return Runs(shorter, np.where(consecutive > 1, 1, equal), divisor)

    def _operation(self, value: Term) -> Runs:
        op, sides = value.op, [self(arg) for arg in value.args]
        equal, first, last = _least(*(side.equal for side in sides)), sides[0], sides[-1]
        if op == "negative":
            both = (first, self(-value.args[0] - 1))
            whole = (np.minimum(side.consecutive, side.divisor) for side in both)
            return Runs(1, reduce(np.maximum, whole, equal), 1)
        if op in ("div", "mod"):
            aligned = _least(first.consecutive, first.divisor, last.divisor, last.equal)
            if op == "div":
                return Runs(1, np.maximum(equal, aligned), 1)
            return Runs(aligned, equal, np.minimum(first.divisor, last.divisor))
        if op == "select":
            consecutive = _least(first.equal, sides[1].consecutive, last.consecutive)
            divisors = (
                np.where(s.consecutive > consecutive, consecutive, s.divisor) for s in sides[1:]
            )
            return Runs(consecutive, equal, _least(*divisors))
        if op in ("min", "max"):
            return Runs(1, equal, _least(*map(self._divisor_of_all, value.args)))
        return first if op == "wrap" else Runs(1, equal, 1)
