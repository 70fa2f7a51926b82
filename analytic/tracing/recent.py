"""A mapping that forgets."""

from collections.abc import Hashable
from threading import Lock
from typing import Generic, TypeVar

Value = TypeVar("Value")


class Recent(Generic[Value]):
    """It holds the values that were last kept, as far as they fit."""

    def __init__(self, most_bytes: int) -> None:
        self._room, self._lock = most_bytes, Lock()
        self._entries: dict[Hashable, tuple[Value, int]] = {}

    def get(self, key: Hashable) -> Value | None:
        entry = self._entries.get(key)
        return entry[0] if entry else None

    def keep(self, key: Hashable, value: Value, nbytes: int) -> None:
        with self._lock:
            self._room += self._entries.pop(key, (value, 0))[1] - nbytes
            self._entries[key] = value, nbytes
            while self._room < 0:
                self._room += self._entries.pop(next(iter(self._entries)))[1]
