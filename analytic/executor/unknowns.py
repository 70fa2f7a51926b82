"""Values that the source does not determine."""

from collections.abc import Hashable
from typing import NamedTuple

from kernelcast.analytic.executor.types import Type
from kernelcast.analytic.ir.terms import Term, term

# Memory that is allocated by itself starts at a multiple of this.
_ALLOCATION_BYTES = 256


class Unknown(NamedTuple):
    """The data of a `load` or `data` term: what it looks like, and what sets it apart."""

    is_float: bool
    bits: int
    identity: Hashable
    multiple_of: int = 1
    # Where it lies in the bytes that were loaded together.
    offset: int = 0


def unknown(kind: Type, identity: Hashable, *args: Term, op: str = "data", offset: int = 0) -> Term:
    """A value that the source does not determine, as a function of `args`."""
    step = _ALLOCATION_BYTES if kind.kind == "pointer" else 1
    return term(
        op, *args, data=Unknown(kind.kind == "float", kind.size * 8, identity, step, offset)
    )
