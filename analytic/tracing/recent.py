"""A mapping that forgets."""

from collections.abc import Hashable
from threading import Lock
from typing import TypeVar

Value = TypeVar("Value")


class Recent(dict[Hashable, Value]):
    """It holds the values that were last kept, up to a number."""

    def __init__(self, most: int) -> None:
        self._most, self._lock = most, Lock()

    def keep(self, key: Hashable, value: Value) -> None:
        with self._lock:
            self.pop(key, None)
            self[key] = value
            if len(self) > self._most:
                del self[next(iter(self))]
