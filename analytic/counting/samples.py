"""Remembers the latest samples by what they depend on.

Other sizes, devices and #if paths of a kernel mostly have the same loops and addresses as before.
"""

from collections.abc import Hashable, Mapping
from functools import lru_cache

from kernelcast.analytic.arrays import Array
from kernelcast.analytic.counting.controls import control
from kernelcast.analytic.counting.sampler import Sampler
from kernelcast.analytic.counting.table import Table
from kernelcast.analytic.ir.algebra import Substitution
from kernelcast.analytic.ir.terms import REMEMBERED, Term, term
from kernelcast.analytic.ir.tree import Buffer, Loop
from kernelcast.analytic.tracing import Compiled, is_traced, one_step
from kernelcast.analytic.tracing.recent import Recent

# The memory for all, what one takes besides its rows and for each row, and the largest table kept.
_MOST_BYTES, _SAMPLE_BYTES, _ROW_BYTES, _MOST_ROWS = 8 * 2**20, 2**13, 256, 512

_recent: Recent[dict[object, Array]] = Recent(_MOST_BYTES)
_compiled = Compiled()


def sample(sampler: Sampler, table: Table, names: tuple[str, ...]) -> dict[object, Array]:
    """`names` are the columns that it reads. The result's arrays must not be changed."""
    if table.rows > _MOST_ROWS:
        return sampler(table)
    columns = {name: table.columns[name] for name in names}
    varying = tuple(name for name, column in columns.items() if is_traced(column))
    return _sample(sampler, _structure(sampler), columns, table.rows, varying)


@one_step
def _sample(
    sampler: Sampler, own: Hashable, columns: dict[str, Array], rows: int, varying: tuple[str, ...]
) -> dict[object, Array]:
    """It has tapes of its own, so that its guards do not end the tape of the whole kernel."""

    def run(columns: Mapping[str, Array]) -> dict[object, Array]:
        return sampler(Table(columns, rows))

    values = {name: (column.dtype, column.tobytes()) for name, column in columns.items()}
    key = (own, rows, *values.values())
    found = _recent.get(key)
    if found is None and varying:
        fixed = (value for name, value in values.items() if name not in varying)
        found = _compiled((own, varying, *fixed), run, columns, varying)
    found = found or run(columns)
    _recent.keep(key, found, _SAMPLE_BYTES + rows * _ROW_BYTES)
    return found


def _structure(sampler: Sampler) -> Hashable:
    """All that the result depends on besides the configuration, in terms of no one program."""
    counters = tuple(one.counter for one in sampler.path if isinstance(one, Loop))
    path = ((type(one), _renamed(control(one), counters)) for one in sampler.path)
    accesses = (
        (_renamed(one.address, counters), one.buffer.space, one.kind, one.lanes, *widths)
        for one, widths in sampler.accesses.items()
    )
    # A frozenset works out its hash only once.
    return frozenset([(*path, *accesses, sampler.target.memory_rules, sampler.effort)])


class _ByName(Substitution):
    def rebuild(self, value: Term) -> Term:
        if isinstance(value.data, Buffer):
            return term(value.op, data=value.data.name)
        return super().rebuild(value)


@lru_cache(REMEMBERED)
def _renamed(value: Term, counters: tuple[Term, ...]) -> Term:
    """With counters by their depth, and buffers by the name that decides their place."""
    return _ByName({one: term("counter", data=("depth", i)) for i, one in enumerate(counters)})(
        value
    )
