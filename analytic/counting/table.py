"""Configurations as columns, and the evaluation of each term over only the columns it reads."""

from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache
from typing import Any

from kernelcast.analytic.arrays import Array, distinct_rows, row_count
from kernelcast.analytic.ir.evaluate import Evaluator
from kernelcast.analytic.ir.geometry import BLOCK, BLOCK_THREADS, BLOCKS, GRID, THREADS
from kernelcast.analytic.ir.terms import CONFIG_LEAVES, Term
from kernelcast.analytic.tracing import is_traced, np


class Table:
    """Parameters, arguments and launch geometry for some configurations."""

    def __init__(self, columns: Mapping[str, Array], rows: int) -> None:
        self.columns = columns
        self.rows = rows
        # Arithmetic on scalars costs a tenth of that on arrays.
        self.evaluate = Evaluator(self.column if rows != 1 else lambda leaf: self.column(leaf)[0])
        self._terms: dict[Term, Array] = {}
        self._distinct: dict[tuple[str, ...], tuple[Table, Array]] = {}

    def column(self, leaf: Term) -> Array:
        column = self.columns[_name(leaf)]
        is_float = leaf.op == "arg" and leaf.data[1] == "float"
        return column.astype(float if is_float else np.int64, copy=False)

    def __getitem__(self, value: Term) -> Array:
        """A term that depends on the configuration alone, as a column."""
        column = self._terms.get(value)
        if column is None:
            found = np.asarray(self.evaluate(value))
            column = self._terms[value] = found.view() if found.ndim else found.repeat(self.rows)
            if not is_traced(column):
                column.flags.writeable = False
        return column

    def side_by_side(self, values: Iterable[Term]) -> Array:
        """A row for each configuration, and a column for each term."""
        return np.array([self[value] for value in values]).T

    def take(self, rows: Any) -> "Table":
        if isinstance(rows, slice) and rows.indices(self.rows) == (0, self.rows, 1):
            return self  # with all that it has evaluated
        columns = {name: column[rows] for name, column in self.columns.items()}
        return Table(columns, row_count(columns))

    def distinct(self, leaves: Iterable[Term]) -> tuple["Table", Array]:
        """The configurations that differ in these leaves, and where each row went."""
        if self.rows == 1:
            return self, np.zeros(1, dtype=np.int64)
        names = columns_behind(frozenset(leaves))
        if names not in self._distinct:
            first, group = distinct_rows([self.columns[name] for name in names], self.rows)
            self._distinct[names] = self.take(first) if self.rows else self, group
        return self._distinct[names]

    @cached_property
    def threads(self) -> Array:
        return self[BLOCK_THREADS]

    @cached_property
    def blocks(self) -> Array:
        x, y, z = (self[size].astype(float) for size in GRID)
        blocks: Array = x * y * z
        return blocks


@lru_cache(maxsize=1024)
def columns_behind(leaves: frozenset[Term]) -> tuple[str, ...]:
    """The columns that these leaves read, with those that size their axes."""
    needed = set(leaves)
    if not needed.isdisjoint(THREADS):
        needed.update(BLOCK)
    needed.update(size for size, axis in zip(GRID, BLOCKS, strict=True) if axis in needed)
    return tuple(sorted({_name(leaf) for leaf in needed if leaf.op in CONFIG_LEAVES}))


def _name(leaf: Term) -> str:
    return str(leaf.data[0] if leaf.op == "arg" else leaf.data)
