"""The learner's table, and its columns as numbers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from kernelcast.analytic.arrays import Array, always_holds, clamp, row_count
from kernelcast.analytic.errors import KernelcastError
from kernelcast.analytic.tracing import np
from kernelcast.features.hooks import ASSUMED, FEATURE, GUESSED

Table: TypeAlias = Mapping[str, Array]

# Besides an extractor's columns, a table has the configuration itself,
PARAMETER = "parameter."
# and other models' estimates of log(measured / analytic).
HINT = "hint."
CYCLES = "cycles."
# One number that grows with the logarithm of each argument, and changes with the cache and clock.
WORKLOAD = "workload"


def named(table: Table, prefix: str) -> list[str]:
    return [name for name in table if name.startswith(prefix)]


def numeric(table: Table) -> dict[str, Array]:
    """The columns that hold numbers, without the configuration's own."""
    return {
        name: column.astype(float)
        for name, column in table.items()
        if column.dtype.kind in "biuf" and not name.startswith((PARAMETER, WORKLOAD))
    }


def log_time(table: Table) -> Array:
    return np.log(table["analytic_ms"]) if "analytic_ms" in table else np.zeros(row_count(table))


def assumed(table: Table) -> Array:
    """0, 1 or 2, as `ASSUMED` says."""
    values = table.get(FEATURE + ASSUMED, np.zeros(row_count(table)))
    return np.asarray(np.ceil(clamp(values - 1e-6, 0, 2)), dtype=int)


def guessed(table: Table) -> Array:
    return np.maximum(table.get(FEATURE + GUESSED, np.zeros(row_count(table))), 0)


def distances(left: Array, right: Array) -> Array:
    """The Euclidean distance between every pair of rows."""
    squares = (left**2).sum(axis=1)[:, None] + (right**2).sum(axis=1) - 2 * left @ right.T
    return np.asarray(np.sqrt(np.maximum(squares, 0)))


def rows_of(table: Table, rows: Array | slice) -> dict[str, Array]:
    return {name: column[rows] for name, column in table.items()}


def stacked(table: Table, names: Sequence[str]) -> Array:
    for name in names:
        if name not in table:
            raise KernelcastError(
                f"The model was trained with the column {name!r}, which its feature extractor no "
                "longer returns."
            )
    return (
        np.array([table[name] for name in names], dtype=float)
        .reshape(len(names), row_count(table))
        .T
    )


@dataclass(frozen=True)
class Encoding:
    """Turns the columns that varied in training into a matrix with a spread near one."""

    names: list[str]
    # For a column of text, the value that it marks.
    levels: list[str | None]
    centre: Array
    scale: Array
    low: Array
    high: Array

    def __call__(self, table: Table) -> Array:
        encoded: Array = (_raw(table, self.names, self.levels) - self.centre) / self.scale
        return encoded

    def within(self, encoded: Array) -> Array:
        """Encoded rows, clipped to the range of the training rows."""
        clipped: Array = clamp(encoded, self.low, self.high)
        return clipped


def _raw(table: Table, names: Sequence[str], levels: Sequence[str | None]) -> Array:
    marked = {
        f"{name}={level}": table[name].astype(str) == level
        for name, level in zip(names, levels, strict=True)
        if level is not None
    }
    keys = [n if level is None else f"{n}={level}" for n, level in zip(names, levels, strict=True)]
    matrix = stacked({**table, **marked}, keys)
    if not always_holds(is_finite := np.isfinite(matrix)):
        matrix = np.where(is_finite, matrix, 0)
    # Parameters act by their ratios. This is a logarithm that also takes 0.
    if sizes := [position for position, name in enumerate(names) if name.startswith(PARAMETER)]:
        matrix[:, sizes] = np.arcsinh(matrix[:, sizes] * 2)
    return matrix


def encoding(table: Table, prefixes: tuple[str, ...] = (FEATURE, PARAMETER, HINT)) -> Encoding:
    pairs: list[tuple[str, str | None]] = []
    for name in (name for prefix in prefixes for name in named(table, prefix)):
        if table[name].dtype.kind in "OU":
            pairs += [(name, str(level)) for level in np.unique(table[name].astype(str))]
        else:
            pairs.append((name, None))
    matrix = _raw(table, [name for name, _ in pairs], [level for _, level in pairs])
    kept = np.ptp(matrix, axis=0) > 1e-9
    matrix, pairs = matrix[:, kept], [pair for pair, keep in zip(pairs, kept, strict=True) if keep]
    # The floor keeps a feature that hardly moves from being blown up into noise.
    centre, scale = matrix.mean(axis=0), np.hypot(matrix.std(axis=0), 0.02)
    low, high = ((end(matrix, axis=0) - centre) / scale for end in (np.min, np.max))
    return Encoding([n for n, _ in pairs], [level for _, level in pairs], centre, scale, low, high)
