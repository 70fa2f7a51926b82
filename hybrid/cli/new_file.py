"""The option --out of commands that make a file. An existing file may be someone's input."""

import sys
from pathlib import Path

from kernelcast.analytic.errors import KernelcastError


def check_new(out: Path | None, replaceable: bytes = b"") -> None:
    """Fail before the work is done. A file with that mark near its start is an earlier output."""
    if out and replaceable and out.is_file():
        with out.open("rb") as file:
            if replaceable in file.read(256):
                return
    if out and out.exists():
        raise KernelcastError(f"{out} exists, and is not overwritten. Remove it or name another.")
    if out and not out.parent.is_dir():
        raise KernelcastError(f"{out}: there is no folder {out.parent}.")


def write_new(out: Path | None, text: str) -> None:
    """Write to a file that does not exist yet, or to standard output."""
    if out is None:
        sys.stdout.write(text)
        return
    with out.open("x", encoding="utf-8", newline="") as file:
        file.write(text)
