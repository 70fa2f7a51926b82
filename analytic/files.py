"""Where results are cached, and how a file is replaced while others may be reading it."""

import os
from pathlib import Path


def cache_folder(name: str) -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "kernelcast" / name


def write_atomically(path: Path, content: bytes, *, is_cache: bool = False) -> None:
    """What is not a cache has reached the disk when this returns."""
    temporary = path.with_name(f".{path.name}.{os.urandom(6).hex()}")
    try:
        with temporary.open("xb") as file:
            file.write(content)
            if not is_cache:
                file.flush()
                os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
