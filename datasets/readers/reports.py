"""A table of parameters in which a column names each row's report."""

from collections.abc import Callable
from os.path import exists
from pathlib import Path

import pandas as pd

from kernelcast.analytic.spec.names import spelling
from kernelcast.datasets.readers import table
from kernelcast.datasets.readers.numbers import table_mark
from kernelcast.datasets.readers.source import Source

_TABLES = (".csv", ".tsv", ".xlsx", ".parquet")
# Most exact first. Only `csynth.*` is sure to describe the top function.
_REPORTS = ("csynth.xml", "{}_csynth.xml", "{}_csynth.rpt", "csynth.rpt", "{}_cosim.rpt")


def find_table(source: Source) -> Path:
    """Return the table of parameters in a folder of reports."""
    tables = sorted(p for p in source.path.glob("[!.~]*") if p.suffix.lower() in _TABLES)
    if len(tables) != 1:
        raise source.error(
            "a folder of reports needs one table of their parameters, with a column 'report' "
            f"that names each file or subfolder, but this has {len(tables)}. Name the files to read"
        )
    return tables[0]


def report_column(source: Source, cells: pd.DataFrame) -> str | None:
    """Return the column called "report", or else the first that names files beside the table."""
    for name in sorted(cells.columns, key=lambda name: spelling(name) != "report"):
        entries = cells[name].dropna().head(100)
        if spelling(name) == "report" or any(exists(_path(source, entry)) for entry in entries):
            return name
    return None


def read(
    source: Source, cells: pd.DataFrame, column: str, read_file: Callable[[Source], pd.DataFrame]
) -> pd.DataFrame:
    """Return the runs of every report, each with its row's parameters."""
    parts = {}
    for row, entry in cells[column].items():
        report = None if pd.isna(entry) else _find_report(source, _path(source, entry), row)
        # A design that fails to synthesise leaves no report.
        missing = pd.DataFrame({"time_ms": [float("nan")], "status": ["no-report"]})
        parts[row] = (
            read_file(Source(report, source.options, source.dropped)) if report else missing
        )
    if all(list(part.columns) == ["time_ms", "status"] for part in parts.values()):
        raise source.error("none of the reports named here was found", f"column {column!r}")
    runs = pd.concat(parts).droplevel(1)
    given = cells.drop(columns=column)
    given = table.typed_columns(source, given, table_mark(source, given)).loc[runs.index]
    return given.assign(**{n: runs[n].to_numpy() for n in runs.columns if n not in given})


def _path(source: Source, entry: object) -> Path:
    return source.path.parent / str(entry).replace("\\", "/")


def _find_report(source: Source, path: Path, row: object) -> Path | None:
    if not exists(path):
        return None
    if not path.is_dir():
        return path
    for pattern in _REPORTS:
        found = sorted(
            report
            for report in path.rglob(pattern.format(source.options.kernel_name or "*"))
            # The tools keep working copies under .autopilot.
            if not any(part.startswith(".") for part in report.relative_to(path).parts)
        )
        if len(found) > 1:
            raise source.error(
                f"{path} holds several reports, such as {found[0]} and {found[1]}. "
                "Name the file, or the top function with kernel_name=",
                f"row {row}",
            )
        if found:
            return found[0]
    return None
