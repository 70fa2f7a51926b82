"""Configurations: a kernel's whole space, or the user's own table, as columns."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from kernelcast.analytic.arrays import Array, row_count
from kernelcast.analytic.errors import KernelcastError, suggest
from kernelcast.analytic.kernel import Kernel
from kernelcast.analytic.recorded import block_parameters, sizes_from_grid
from kernelcast.analytic.spec.expressions import evaluate, names_in
from kernelcast.analytic.spec.values import Scalar

# In one table, and before restrictions in a space that is gone through in pieces.
MAX_CONFIGURATIONS, MAX_COMBINATIONS = 2_000_000, 500_000_000
_PIECE_ROWS = 200_000
_RECORDED = ("launch.", "resource.", "report.")


def _column(values: Sequence[Scalar]) -> Array:
    has_text = any(isinstance(value, str) for value in values)
    return np.array([str(value) for value in values] if has_text else values)


def whole_space(kernel: Kernel) -> dict[str, Array]:
    """Every combination of the parameters that meets the restrictions, the last varying fastest."""
    pieces, rows = [], 0
    for piece in space_pieces(kernel, MAX_CONFIGURATIONS):
        pieces.append(piece)
        rows += row_count(piece)
        if rows > MAX_CONFIGURATIONS:
            raise KernelcastError(
                f"The space of {kernel.label} has more than {MAX_CONFIGURATIONS:,} configurations, "
                "too many for one table. Use rank, add restrictions, or pass the configurations."
            )
    return {name: np.concatenate([piece[name] for piece in pieces]) for name in kernel.parameters}


def space_pieces(kernel: Kernel, size: int) -> Iterator[dict[str, Array]]:
    """The whole space in order, in pieces of about `size` rows at most."""
    constants, names = {**kernel.defines, **kernel.args}, list(kernel.parameters)
    size, examined = min(size, _PIECE_ROWS), 0
    unmet: list[str] = []

    def extend(
        columns: dict[str, Array], rows: int, waiting: list[str]
    ) -> Iterator[dict[str, Array]]:
        nonlocal examined
        examined += rows
        if examined > MAX_COMBINATIONS:
            raise KernelcastError(
                f"The space of {kernel.label} has more than {MAX_COMBINATIONS:,} combinations to "
                "check. Restrict the parameters that are listed first, or pass the configurations."
            )
        # Each restriction is applied as soon as it can be, which keeps the table small.
        ready = [text for text in waiting if names_in(text) <= {*columns, *constants}]
        for text in ready:
            kept = np.broadcast_to(holds(text, constants | columns), rows)
            columns, rows = {key: column[kept] for key, column in columns.items()}, int(kept.sum())
            if not rows:
                unmet[:] = [text]
                return
        if len(columns) == len(names):
            yield columns
            return
        name = names[len(columns)]
        values = _column(kernel.parameters[name])
        step = max(size // len(values), 1)
        for start in range(0, rows, step):
            count = min(step, rows - start)
            longer = {
                key: np.repeat(c[start : start + step], len(values)) for key, c in columns.items()
            }
            rest = [text for text in waiting if text not in ready]
            yield from extend(longer | {name: np.tile(values, count)}, count * len(values), rest)

    held: list[dict[str, Array]] = []
    for piece in extend({}, 1, list(kernel.restrictions)):
        if held and sum(len(part[names[0]]) for part in (*held, piece)) > size:
            yield {name: np.concatenate([part[name] for part in held]) for name in names}
            held = []
        held.append(piece)
    if not held:
        raise KernelcastError(
            f"No configuration of {kernel.label} meets {unmet[0]!r} and the other restrictions."
        )
    yield {name: np.concatenate([part[name] for part in held]) for name in names}


def holds(restriction: str, values: Mapping[str, Any]) -> Array:
    result = np.asarray(evaluate(restriction, values))
    met: Array = (result != 0) & (result == result)  # NaN is from a division by zero
    return met


def complete(
    kernel: Kernel, given: Mapping[str, Array], rows: int, source: str
) -> dict[str, Array]:
    """A column for each parameter and argument, from the user's columns and the kernel's values."""
    declared_names = [*kernel.parameters, *kernel.args]
    # A column may be spelt in another case, unless that spelling is itself a name of the kernel's.
    spelt = {name.lower(): column for name, column in given.items() if name not in declared_names}
    lowered = [name.lower() for name in declared_names]
    given = {
        **block_parameters(kernel, given),
        **{
            n: spelt[n.lower()]
            for n in declared_names
            if n.lower() in spelt and lowered.count(n.lower()) == 1
        },
        **given,
    }
    columns = {}
    missing = [n for n, values in kernel.parameters.items() if n not in given and len(values) > 1]
    if missing:
        raise KernelcastError(
            f"{source}: there is no column for {', '.join(missing)}, which {kernel.label} needs. "
            f"The columns are: {', '.join(map(str, given)) or 'none'}."
            + suggest(missing[0], set(map(str, given)) - kernel.parameters.keys())
        )
    for name, values in (kernel.parameters | {k: [v] for k, v in kernel.args.items()}).items():
        declared = _column(values)
        column = np.asarray(given[name]) if name in given else np.repeat(declared[:1], rows)
        columns[name] = _like(declared, column, name, source, is_macro=name in kernel.parameters)
    for name in given.keys() - columns.keys():
        if name in ("registers", "spill_bytes") or name.startswith(_RECORDED):
            columns[name] = np.array([_number(value) for value in given[name]], dtype=float)
    columns |= sizes_from_grid(kernel, columns, given, source)
    for name, text in kernel.derived.items():
        columns[name] = np.broadcast_to(evaluate(text, {**kernel.defines, **columns}), rows)
    return columns


def _like(declared: Array, column: Array, name: str, source: str, *, is_macro: bool) -> Array:
    """Give a column the type of the declared values: 16.0 from a spreadsheet is the macro 16."""
    if declared.dtype.kind == "U":
        if any("\n" in text or text.endswith("\\") for text in set(map(str, column))):
            raise KernelcastError(f"{source}: a value of {name} is more than one line.")
        return column.astype(str)
    if column.dtype.kind in "iub":
        return column.astype(declared.dtype)
    try:
        numbers = column.astype(float)
    except (TypeError, ValueError):
        numbers = np.array([_number(value) for value in column])
    is_whole = numbers == np.trunc(numbers)
    bad = ~(np.abs(numbers) < 2.0**63) | (~is_whole & is_macro & (declared.dtype.kind == "i"))
    if bad.any():
        row = int(bad.argmax())
        kind = "a whole number" if declared.dtype.kind == "i" else "a number"
        raise KernelcastError(
            f"{source}: {name} is {str(column[row])!r} in row {row + 1}. It must be {kind}."
        )
    return numbers.astype(declared.dtype) if is_whole.all() else numbers


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        return math.nan


def random_rows(kernel: Kernel, count: int, rng: np.random.Generator) -> dict[str, Array]:
    """Parameter values drawn independently. They may repeat, or break a restriction."""
    return {name: rng.choice(_column(values), count) for name, values in kernel.parameters.items()}
