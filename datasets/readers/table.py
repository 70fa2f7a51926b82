"""A user's own table: CSV, TSV, Parquet or xlsx, with a column per parameter."""

import re

import pandas as pd
import pyarrow as pa
from pandas.api.types import infer_dtype

from kernelcast.analytic.errors import suggest
from kernelcast.analytic.spec.names import spelling
from kernelcast.datasets.readers.cells import plain_table
from kernelcast.datasets.readers.numbers import TEXT, is_number, table_mark, to_numbers, typed
from kernelcast.datasets.readers.rows import data_rows, split_units
from kernelcast.datasets.readers.source import Source
from kernelcast.datasets.readers.units import per_ms, split_unit, stated_per_ms
from kernelcast.datasets.runs import LABELS, RESERVED, is_parameter

_TIME_WORD = r"(time|duration|latency|elapsed)"
_MAIN_TIME = re.compile(
    rf"(kernel|gpu|run|exec|execution|elapsed|measured|avg|average|mean|median)?{_TIME_WORD}"
)
# What tuners record beside a run. None of it is known before the run, so none is a parameter.
_BOOKKEEPING = re.compile(
    r"(compile|compilation|build|verification|benchmark|strategy|framework)time|times|timestamp"
    r"|[gt]flops?(s|w|pers)?|gbs|gbps|nvml(power|energy)s?|unnamed0"
)


def read_cells(source: Source) -> pd.DataFrame:
    """Return the table's rows of data. Text is not yet turned into numbers."""
    if source.is_parquet:
        return _read_parquet(source)
    wanted = source.options.time_column
    cells = plain_table(
        source, lambda name: spelling(name) == spelling(wanted) if wanted else _is_time(name)
    )
    if cells.empty:
        raise source.error("has no rows of data")
    if is_number(cells.columns.to_series()).all():
        raise source.error("has no header. Name the columns in the first row")
    units, cells = split_units(cells)
    timed = {n: f"{n} ({u})" for n, u in units.items() if per_ms(u) and not _time_header(n)[1]}
    return data_rows(source, cells.rename(columns=timed))


def typed_columns(source: Source, cells: pd.DataFrame, mark: str | None) -> pd.DataFrame:
    """Return the table with numbers as numbers, and without a saved index."""
    columns = {}
    for name, column in cells.items():
        if column.dtype == TEXT and spelling(name) not in LABELS:
            column = typed(source, column, mark)
        if column.dtype == TEXT:
            column = column.astype(object).where(column.notna()).infer_objects()
        if name != "Unnamed: 0":
            columns[name] = column
    return pd.DataFrame(columns, cells.index, copy=False)


def has_time(source: Source, cells: pd.DataFrame) -> bool:
    return bool(source.options.time_column) or any(map(_is_time, cells.columns))


def read(source: Source, cells: pd.DataFrame) -> pd.DataFrame:
    """Return the runs in a table."""
    names = _time_columns(source, list(cells.columns))
    mark = table_mark(source, cells)
    times = [_times_ms(source, cells[name], mark) for name in names]
    kept = [name for name in cells.columns if name not in names and not _is_outcome(name)]
    runs = typed_columns(source, cells[kept], mark)
    runs = runs.rename(columns=lambda name: name.lower() if name.lower() in RESERVED else name)
    if len(times) == 1:
        time_ms = times[0]
    else:
        repeats = pd.concat(times, axis=1).apply(pd.to_numeric, errors="coerce")
        time_ms = repeats.mean(axis=1).mask((repeats <= 0).any(axis=1))
    return pd.concat([runs, time_ms.rename("time_ms")], axis=1)


def _read_parquet(source: Source) -> pd.DataFrame:
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(pa.BufferReader(source.data))
        batches, size_bytes = [], 0
        source.check_size(8 * file.metadata.num_rows * file.metadata.num_columns)
        # A repeated string is stored once, so only decoding shows the true size.
        for batch in file.iter_batches(4096):
            batches.append(batch)
            size_bytes += batch.nbytes
            source.check_size(size_bytes)
        cells: pd.DataFrame = pa.Table.from_batches(batches, file.schema_arrow).to_pandas()
    except (pa.ArrowException, OSError) as error:
        raise source.error(f"is not readable Parquet ({error})") from None
    named_levels = [name for name in cells.index.names if name and name not in cells]
    cells = (cells.reset_index(named_levels) if named_levels else cells).rename(columns=str)
    cells = cells.astype({n: TEXT for n, c in cells.items() if infer_dtype(c) == "string"})
    return cells.set_axis(pd.RangeIndex(1, len(cells) + 1, name="row"))


def _time_header(name: str) -> tuple[str, str]:
    """Split "time (us)", "time_us", "time in us" or "timeUs" into a key and a unit."""
    stem, unit = split_unit(name)
    suffix = re.search(r"(?:(?:[ _]in)?[ _./,-]+|(?<=[a-z])(?=[MUN][sS]$))(\ufffd?[^\W_]+)$", name)
    if not unit and suffix and per_ms(suffix[1]):
        return spelling(name[: suffix.start()]), suffix[1]
    return stem, unit


def _is_time(name: str) -> bool:
    stem, unit = _time_header(name)
    if not is_parameter(name) or _BOOKKEEPING.fullmatch(stem):
        return name == "time_ms"
    if not per_ms(unit):
        return bool((per_ms(name) and len(name) > 2) or name == "ms") or (
            unit != "%" and bool(_MAIN_TIME.fullmatch(stem))
        )
    # A suffix alone is not enough: TILE_S and NUM_MS are parameters.
    return bool(
        split_unit(name)[1]
        or re.search(rf"{_TIME_WORD}|^(t|run\d*|kernel|gpu|avg|average|mean|median)$", stem)
    )


def _is_outcome(name: str) -> bool:
    stem, unit = _time_header(name)
    timed = _is_time(name) and per_ms(unit) is not None
    return is_parameter(name) and (timed or bool(_BOOKKEEPING.fullmatch(stem)))


def _time_columns(source: Source, names: list[str]) -> list[str]:
    """Return the time column, or several that are repeats of one measurement."""
    wanted = source.options.time_column
    if wanted:
        found = [n for n in names if n == wanted] or [
            n for n in names if spelling(n) == spelling(wanted)
        ]
        if not found:
            raise source.error(f"there is no column {wanted!r}.{suggest(wanted, names)}")
        return found[:1]
    if "time_ms" in names:
        return ["time_ms"]
    found = list(filter(_is_time, names))
    found = [name for name in found if _MAIN_TIME.fullmatch(_time_header(name)[0])] or found
    if not found:
        raise source.error(
            f"no column holds a time; the columns are {str(names)[1:-1][:300]}. Name one time_ms "
            'or "time (us)", or pick it with time_column= or --time-column'
        )
    repeats = all(re.search(r"(run|rep|repeat|trial)\d", spelling(name)) for name in found)
    if len(found) > 1 and not repeats:
        raise source.error(
            f"several columns hold times: {str(found)[1:-1]}. "
            "Pick one with time_column= or --time-column"
        )
    return found


def _times_ms(source: Source, cells: pd.Series, mark: str | None) -> pd.Series:
    """Return a time column in milliseconds. Words, which name failures, stay as they are."""
    name = str(cells.name)
    place = f"column {name!r}"
    unit = name if per_ms(name) else _time_header(name)[1]
    given = source.options.time_unit
    if given and per_ms(unit) not in (None, per_ms(given)):
        raise source.error(f"the header says {unit}, but the time unit given is {given}", place)
    if cells.dtype.kind not in "iufO":
        return cells

    def scale() -> float:
        return stated_per_ms(source, unit, place, 'in the header (time_ms or "time (us)"), or ')

    if cells.dtype.kind != "O":
        return cells / scale()
    cells = cells.astype(TEXT)
    values = to_numbers(source, cells, mark)
    words = cells[values.isna() & cells.notna()]
    parts = words.str.extract(r"^(.*\d)\s*(\ufffd?[^\W\d]+)$")
    own_scale = parts[1].map(per_ms).dropna().astype(float)
    time_ms = values / scale() if values.notna().any() or own_scale.empty else values
    if len(own_scale):
        amounts = to_numbers(source, parts[0][own_scale.index].rename(name), mark)
        time_ms = time_ms.fillna(amounts / own_scale)
    return time_ms.astype(object).where(time_ms.notna(), words) if len(words) else time_ms
