"""One input file, the options it is read with, and the rows dropped from it."""

import gzip
import json
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import pandas as pd

from kernelcast.analytic.errors import KernelcastError

MAX_BYTES = 512 * 2**20
# A profiler's header comes after whatever the profiled program printed.
_HEAD_BYTES = 2**20
# A spreadsheet may export a million.
_MOST_EMPTY_ROWS = 2_000_000


@dataclass(frozen=True)
class Options:
    """The keyword arguments of `read_runs`."""

    time_unit: str | None = None
    time_column: str | None = None
    kernel_name: str | None = None
    decimal: str | None = None
    clock_mhz: float | None = None


@dataclass
class Source:
    """A file that is only ever read."""

    path: Path
    options: Options = Options()
    dropped: Counter[str] = field(default_factory=Counter)
    # Kept here because a workbook is slow to parse and several readers look at it.
    sheets: dict[str, list[Sequence[str]]] | None = None

    @cached_property
    def data(self) -> bytes:
        """The content, without any gzip compression."""
        data = self._read(MAX_BYTES + 1)
        self.check_size(len(data))
        if len(data) > _MOST_EMPTY_ROWS and _is_mostly_empty(data, _MOST_EMPTY_ROWS):
            raise self.error(f"has more than {_MOST_EMPTY_ROWS:,} rows, and nearly all are empty")
        return data

    @cached_property
    def text(self) -> str:
        """The content as text, with plain spaces and every line ending a line feed."""
        return self._decode(self.data)

    @cached_property
    def head(self) -> str:
        """The start of `text`: enough to recognise a format without loading a large file."""
        return self._decode(self._start) if self.starts_as_ascii else self.text[:_HEAD_BYTES]

    @property
    def starts_as_ascii(self) -> bool:
        return self._start.isascii() and not _is_mostly_empty(self._start, _HEAD_BYTES // 100)

    @property
    def is_workbook(self) -> bool:
        return self._start.startswith(b"PK\x03\x04")

    @property
    def is_parquet(self) -> bool:
        return self._start.startswith(b"PAR1")

    @cached_property
    def _start(self) -> bytes:
        return self._read(_HEAD_BYTES) if self.path.is_file() else self.data

    def _read(self, size_bytes: int) -> bytes:
        try:
            self.check_size(self.path.stat().st_size)
            with self.path.open("rb") as file:
                stream = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
                return stream.read(size_bytes)
        except (OSError, EOFError, zlib.error) as error:
            raise self.error(f"cannot be read: {getattr(error, 'strerror', '') or error}") from None

    def _decode(self, data: bytes) -> str:
        if not data:
            raise self.error("is empty")
        text = data.decode(json.detect_encoding(data), "replace")
        if "\0" in text:
            raise self.error("is not text, Parquet or xlsx. Export the results as CSV")
        text = text.replace("\N{NO-BREAK SPACE}", " ")
        return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text

    def check_size(self, size_bytes: int) -> None:
        if size_bytes > MAX_BYTES:
            raise self.error(f"holds more than the limit of {MAX_BYTES >> 20} MiB. Split it")

    def drop(self, frame: pd.DataFrame, unwanted: pd.Series, reason: str) -> pd.DataFrame:
        """Return `frame` without the unwanted rows, and count them."""
        if not unwanted.any():
            return frame
        self.dropped[reason] += int(unwanted.sum())
        return frame[~unwanted]

    def error(self, cause: str, place: str = "") -> KernelcastError:
        stop = "" if cause.endswith((".", "?")) else "."
        return KernelcastError(f"{self.path}{', ' if place else ''}{place}: {cause}{stop}")


def _is_mostly_empty(data: bytes, least_rows: int) -> bool:
    rows = max(data.count(b"\n"), data.count(b"\r"))
    return rows > least_rows and len(data.translate(None, b"\0\r\n\t ,;|")) < rows / 2
