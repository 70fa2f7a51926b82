"""Types reduced to what counting needs: kind, size, alignment and layout."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from functools import cached_property as once
else:

    class once:
        """Like functools.cached_property, whose lock in Python 3.11 costs more than most calls."""

        def __init__(self, compute: Callable[[Any], Any]) -> None:
            self.compute = compute

        def __get__(self, instance: Any, owner: object = None) -> Any:
            value = instance.__dict__[self.compute.__name__] = self.compute(instance)
            return value


__all__ = ["Kind", "Type", "once"]

_MOST_MEMBERS = 2**18
Kind = Literal[
    "void", "bool", "int", "float", "pointer", "reference", "array", "vector", "record", "other"
]


class Type:
    """A scalar, or an array or a vector of an element. A front end may look the parts up lazily."""

    def __init__(
        self, kind: Kind, size: int, element: "Type | None" = None, *, unsigned: bool = False
    ) -> None:
        self.kind, self.unsigned, self._size, self._element = kind, unsigned, size, element

    @once
    def size(self) -> int:
        """Bytes; 0 for a type without a size."""
        return self._size

    @once
    def element(self) -> "Type":
        """What a pointer points to, or what an array or a vector holds."""
        return self._element or self

    @once
    def alignment(self) -> int:
        return self.element.alignment if self.kind == "array" else max(self.size, 1)

    @once
    def length(self) -> int:
        return self.size // max(self.element.size, 1)

    @once
    def volatile(self) -> bool:
        return False

    @once
    def is_scalar(self) -> bool:
        return self.kind not in ("array", "vector", "record")

    @once
    def precision(self) -> str:
        """The class of instruction that computes on this type."""
        return f"fp{min(self.size, 8) * 8}" if self.kind == "float" else "int"

    @once
    def representation(self) -> tuple[bool, int]:
        """Scalars that differ in this cannot stand for each other's bits."""
        return self.kind == "float", self.size

    @once
    def members(self) -> "list[tuple[str, int, Any]]":
        """Name, offset and type of each base, field or element."""
        if self.length > _MOST_MEMBERS:
            raise OverflowError(f"an array of {self.length:,} elements is too large to copy")
        return [("", i * self.element.size, self.element) for i in range(self.length)]

    @once
    def scalars(self) -> list[tuple[int, "Type"]]:
        """Offset and type of every scalar inside."""
        if self.is_scalar:
            return [(0, self)]
        found = [(at + o, t) for _, at, member in self.members for o, t in member.scalars]
        return list(dict(reversed(found)).items())[::-1]  # a union counts as its first member
