"""Keeps lowered programs on disk, by all that decides them: the source, the spec and our own code.

A file appears whole or not at all, and one that cannot be read or written is done without. So any
number of processes may share the folder, and it may be deleted at any time.
"""

import hashlib
import os
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TypeAlias

from kernelcast.analytic.files import cache_folder, write_atomically
from kernelcast.analytic.frontends import archive
from kernelcast.analytic.ir.terms import Term
from kernelcast.analytic.ir.tree import Program
from kernelcast.analytic.spec.buffers import Contents

# What was decided about the parameters, the program, and the parameters that shape its types.
Lowered: TypeAlias = tuple[dict[Term, bool], Program, list[str]]

MOST_BYTES = 256 * 2**20
_CODE = ("executor", "frontends", "ir", "spec", "target.py")


@cache
def _own_version() -> str:
    """A digest of the code, since it also changes between releases."""
    digest, root = hashlib.sha256(version("libclang-ng").encode()), Path(__file__).parents[1]
    for path in sorted(
        path for name in _CODE for path in (root / name, *root.glob(f"{name}/**/*"))
    ):
        if path.suffix in (".py", ".h"):
            digest.update(path.read_bytes())
    return digest.hexdigest()


class ProgramCache:
    """For one kernel and target, which `identity` stands for. A key has any number of entries."""

    def __init__(self, identity: str, data: Mapping[str, Contents]) -> None:
        self._identity, self._data = identity, data
        self._counts: dict[object, int] = {}

    def _path(self, key: object, number: int) -> Path:
        text = f"{_own_version()} {self._identity} {key!r} {number}"
        return cache_folder("programs") / f"{hashlib.sha256(text.encode()).hexdigest()}.json"

    def next(self, key: object) -> Lowered | None:
        """The first entry that has not been read or added yet, or None."""
        if _is_off():
            return None
        number = self._counts.get(key, 0)
        try:
            text = (path := self._path(key, number)).read_bytes()
            decisions, program, escaped = archive.loads(text, self._data)
        except Exception:  # there is none, or it is damaged in some way
            return None
        with suppress(OSError):
            os.utime(path)
        self._counts[key] = number + 1
        return decisions, program, escaped

    def add(self, key: object, entry: Lowered) -> None:
        if _is_off():
            return
        with suppress(OSError, RuntimeError, TypeError):
            number = self._counts.get(key, 0)
            path, text = self._path(key, number), archive.dumps(entry)
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            write_atomically(path, text, is_cache=True)
            self._counts[key] = number + 1
            if path.name.startswith("00") or len(text) > MOST_BYTES // 256:
                _prune(path.parent)


def _is_off() -> bool:
    return bool(os.environ.get("KERNELCAST_NO_CACHE"))


def _prune(folder: Path) -> None:
    """Beyond the limit, delete what was used longest ago. One write in 256 comes to look."""
    files = [(path.stat(), path) for path in folder.iterdir()]
    total = 0
    for status, path in sorted(files, key=lambda file: -file[0].st_mtime):
        if (total := total + status.st_size) > MOST_BYTES:
            path.unlink(missing_ok=True)
