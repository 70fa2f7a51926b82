"""Numbers in text cells, with either decimal mark and with grouped digits."""

from contextlib import suppress

import pandas as pd
import pyarrow as pa

from kernelcast.datasets.readers.source import Source

TEXT = pd.StringDtype("pyarrow")

_SPACES = (
    " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
    "\N{REPLACEMENT CHARACTER}"  # a no-break space in a Windows code page
)
_GROUPS = {".": f"[,{_SPACES}]", ",": f"[.{_SPACES}]"}
_NUMBER = {
    mark: rf"[-+]?(?:(?:[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+|[0-9]+)(?:[{mark}][0-9]*)?"
    rf"|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?"
    for mark, group in _GROUPS.items()
}
_MISSING = r"n/?a|nan|null|none|-+|#n/a|#[a-z/0]+[!?]"
_SAMPLE = 1000


def is_number(cells: pd.Series) -> pd.Series:
    """Return which cells are numbers under either decimal mark."""
    return _matches(cells, "|".join(_NUMBER.values()))


def decimal_mark(cells: pd.Series) -> str | None:
    """Return the decimal mark, if some cells can be read only with it and none only without."""
    point, comma = (_matches(cells, pattern) for pattern in _NUMBER.values())
    marks = [mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()]
    return marks[0] if len(marks) == 1 else None


def table_mark(source: Source, cells: pd.DataFrame) -> str | None:
    """Return the decimal mark that the user gave, or that the first rows of a table show."""
    text = cells.head(_SAMPLE).loc[:, cells.dtypes == TEXT]
    sample = pd.Series(text.to_numpy(object).ravel(), dtype=TEXT)
    return source.options.decimal or decimal_mark(sample)


def to_numbers(source: Source, cells: pd.Series, mark: str | None) -> pd.Series:
    """Return the cells as numbers, and NaN for other text. `mark` settles cells like 1,234."""
    if mark != "," and (plain := _cast(cells)) is not None:
        return plain
    numeric = is_number(cells)
    mark = source.options.decimal or decimal_mark(cells) or mark
    unclear = numeric & ~_matches(cells, _NUMBER[mark] if mark else "[^,]*")
    if unclear.any():
        row = int(unclear.to_numpy().argmax())
        raise source.error(
            f"cannot tell which is the decimal mark in {cells.iloc[row]!r}. Write numbers as "
            "1234.5, or give the mark with decimal=",
            f"{cells.index.name} {cells.index[row]}, column {cells.name!r}",
        )
    digits = cells.where(numeric).str.replace(_GROUPS[mark or "."], "", regex=True)
    return _cast(digits.str.replace(",", ".").str.lstrip("+"))  # type: ignore[return-value]


def typed(source: Source, cells: pd.Series, mark: str | None) -> pd.Series:
    """Return a column as numbers or truth values if all of it is, and otherwise as it stands."""
    if mark != "," and (plain := _cast(cells)) is not None:
        return plain
    words = cells.drop_duplicates().dropna()
    if _matches(words, "true|false").all():
        return cells.str.lower().map({"true": True, "false": False})
    numeric = is_number(words)
    if not numeric.any() or not (numeric | _matches(words, _MISSING)).all():
        return cells
    # A constant such as "192,256" is often a device's figure pasted in from another locale.
    constant = len(words) == 1 < len(cells) and _matches(words, r"[1-9]\d?\d?,\d{3}").all()
    if constant and mark != "," and not source.options.decimal:
        return cells
    return to_numbers(source, cells, mark)


def _matches(cells: pd.Series, pattern: str) -> pd.Series:
    return cells.str.fullmatch(f"(?:{pattern})", case=False, na=False)


def _cast(cells: pd.Series) -> pd.Series | None:
    """Parse plain numbers. Unlike pandas' parser, Arrow's gives back the float that was written."""
    text = pa.array(cells)
    for kind in (pa.int64(), pa.float64()):
        with suppress(pa.ArrowInvalid):
            # A cast that fails still visits every cell, so try a few first.
            text[:100].cast(kind)
            values = text.cast(kind).to_numpy(zero_copy_only=False)
            return pd.Series(values, cells.index, name=cells.name)
    return None
