"""Constructors that simplify as a compiler would, and substitution built on them."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, reduce
from operator import mul
from typing import Any

import numpy as np

from kernelcast.analytic.ir.semantics import FLOAT_OPS, SEMANTICS
from kernelcast.analytic.ir.terms import (
    FALSE,
    ONE,
    REMEMBERED,
    TRUE,
    ZERO,
    Monomial,
    Term,
    by_factor,
    const,
    from_polynomial,
    is_fixed,
    polynomial,
    term,
)

_BOOLEAN = frozenset({"negative", "zero", "not", "both", "either", "flt", "fle", "feq", "chance"})


def fconst(value: float) -> Term:
    """A floating-point constant."""
    return term("fconst", data=float(value))


@lru_cache(REMEMBERED)
def make(op: str, *args: Term, data: Any = None) -> Term:
    """Apply an operation, folding constants and identities."""
    if op in SEMANTICS and all(arg.op in ("const", "fconst") for arg in args):
        if op in ("div", "mod") and args[1] is ZERO:
            return term(op, *args)  # reported when, and only if, it is reached
        with np.errstate(all="ignore"):
            value = SEMANTICS[op](*(np.asarray(arg.data) for arg in args))
        return fconst(value) if op in FLOAT_OPS else const(value)
    rule = _RULES.get(op)
    return (rule and rule(*args)) or term(op, *args, data=data)


def truth(value: Term) -> Term:
    """`value != 0`."""
    return value if value.op in _BOOLEAN else make("not", make("zero", value))


def less(left: Term, right: Term) -> Term:
    """`left < right` on integers."""
    return make("negative", left - right)


def parts(value: Term, op: str) -> list[Term]:
    """The operands of a chain of `both` or `either`."""
    found: dict[Term, None] = {}
    pending = [value]
    while pending:  # operands are often shared, so the chain as a tree can be exponential
        if (part := pending.pop()) not in found:
            found[part] = None
            pending += reversed(part.args) if part.op == op else ()
    return [part for part in found if part.op != op]


@lru_cache(REMEMBERED)
def base_of(pointer: Term) -> Term | None:
    """The `base` atom of the buffer that a pointer points into."""
    for monomial, coefficient in polynomial(pointer).items():
        if coefficient == 1 and len(monomial) == 1 and monomial[0].op == "base":
            return monomial[0]
    return None


def _not(value: Term) -> Term | None:
    if value.op == "negative":
        return make("negative", -value.args[0] - 1)
    if value.op in ("both", "either"):
        other = "either" if value.op == "both" else "both"
        return make(other, *(make("not", arg) for arg in value.args))
    return value.args[0] if value.op == "not" else None


def _connective(decisive: Term) -> Callable[[Term, Term], Term | None]:
    def rule(left: Term, right: Term) -> Term | None:
        for one, other in ((left, right), (right, left)):
            if one.op == "const":
                return decisive if one is decisive else other
        return left if left is right else None

    return rule


def _select(condition: Term, yes: Term, no: Term) -> Term | None:
    if condition.op == "const" or yes is no:
        return no if condition is FALSE else yes
    if all(side.op in _BOOLEAN or side in (TRUE, FALSE) for side in (yes, no)):
        if no is FALSE or yes is TRUE:
            return make("both", condition, yes) if no is FALSE else make("either", condition, no)
        if yes is FALSE or no is TRUE:
            return make("select", make("not", condition), no, yes)
    base = base_of(yes) or base_of(no)
    return base and base + term("select", condition, yes - base, no - base)


def _div(left: Term, right: Term) -> Term | None:
    if right.op == "const" and right.data:
        monomials = polynomial(left)
        if all(coefficient % right.data == 0 for coefficient in monomials.values()):
            return from_polynomial({m: c // right.data for m, c in monomials.items()})
    return None


def _shl(left: Term, right: Term) -> Term:
    return left * (1 << right.data % 64 if right.op == "const" else term("pow", const(2), right))


_RULES: dict[str, Callable[..., Term | None]] = {
    "not": _not,
    "both": _connective(FALSE),
    "either": _connective(TRUE),
    "zero": lambda value: (
        make("not", value) if value.op in _BOOLEAN else FALSE if base_of(value) else None
    ),
    "select": _select,
    "div": _div,
    "mod": lambda left, right: ZERO if _div(left, right) else None,
    "shl": _shl,
    "shr": lambda left, right: left if right is ZERO else None,
    "and": lambda *sides: make("both", *sides) if {s.op for s in sides} <= _BOOLEAN else None,
    "or": lambda *sides: make("either", *sides) if {s.op for s in sides} <= _BOOLEAN else None,
    "min": lambda left, right: left if left is right else None,
    "max": lambda left, right: left if left is right else None,
}


class Substitution:
    """Replaces terms and simplifies what they were part of. Results are remembered."""

    def __init__(self, replacements: Mapping[Term, Term]) -> None:
        self._done = dict(replacements)

    def __call__(self, root: Term) -> Term:
        # A loop and not recursion: a long chain of assignments is a term thousands deep.
        pending, done = [root], self._done
        while pending:
            value = pending[-1]
            if value in done:
                pending.pop()
            elif waiting := [needed for needed in self.needs(value) if needed not in done]:
                pending += waiting
            else:
                done[pending.pop()] = self.rebuild(value)
        return done[root]

    def needs(self, value: Term) -> Sequence[Term]:
        """The terms to replace before this one."""
        return value.args

    def rebuild(self, value: Term) -> Term:
        """The term with its arguments replaced."""
        args = tuple(self._done[arg] for arg in value.args)
        if args == value.args:
            return value
        if value.op != "poly":
            return make(value.op, *args, data=value.data)
        total: dict[Monomial, int] = {}
        for monomial, coefficient in polynomial(value).items():
            product = reduce(mul, [self._done[atom] for atom in monomial] or [ONE])
            for part, factor in polynomial(product).items():
                total[part] = total.get(part, 0) + factor * coefficient
        return from_polynomial(total)


@lru_cache(REMEMBERED)
def split(address: Term) -> tuple[Term, Term]:
    """An address as the part that varies, and the part that is fixed for a configuration."""
    fixed = by_factor(address, lambda atom: not is_fixed(atom) or atom.op == "base").get(ONE, ZERO)
    return address - fixed, fixed
