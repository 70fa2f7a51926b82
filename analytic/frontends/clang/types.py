"""The executor's types, read from clang's."""

from dataclasses import dataclass, field
from typing import Any

from kernelcast.analytic.executor.types import Kind, Type, once
from kernelcast.analytic.ir.tree import Space

_SIGNED = ("CHAR_S", "SCHAR", "SHORT", "INT", "LONG", "LONGLONG", "INT128", "ENUM", "WCHAR")
_UNSIGNED = ("CHAR_U", "UCHAR", "USHORT", "UINT", "ULONG", "ULONGLONG", "UINT128")
_KINDS: dict[str, Kind] = {
    "VOID": "void",
    "BOOL": "bool",
    "RECORD": "record",
    **dict.fromkeys(_SIGNED + _UNSIGNED, "int"),
    **dict.fromkeys(("FLOAT", "DOUBLE", "LONGDOUBLE", "HALF", "FLOAT16", "BFLOAT16"), "float"),
    **dict.fromkeys(("POINTER", "NULLPTR"), "pointer"),
    **dict.fromkeys(("LVALUEREFERENCE", "RVALUEREFERENCE"), "reference"),
    **dict.fromkeys(("CONSTANTARRAY", "INCOMPLETEARRAY", "VARIABLEARRAY"), "array"),
    **dict.fromkeys(("VECTOR", "EXTVECTOR"), "vector"),
}
# clang::LangAS
_SPACES: dict[int, Space] = {1: "global", 2: "shared", 3: "constant"}
_FLOAT16, _BFLOAT16 = 32, 39  # CXTypeKind values that the Python bindings lack


class CType(Type):
    """A canonical type. Its parts are looked up on demand, since a struct may point to itself."""

    def __init__(self, table: "TypeTable", native: Any) -> None:
        self._table = table
        self.native = native
        name = "HALF" if native._kind_id in (_FLOAT16, _BFLOAT16) else native.kind.name
        self.kind: Kind = _KINDS.get(name, "other")
        self.unsigned = name in _UNSIGNED

    @once
    def size(self) -> int:
        return 8 if self.kind == "reference" else max(int(self.native.get_size()), 0)

    @once
    def alignment(self) -> int:
        return max(int(self.native.get_align()), 1)

    @once
    def element(self) -> "CType":
        if self.kind in ("pointer", "reference"):
            return self._table.of(self.native.get_pointee())
        return (
            self._table.of(self.native.element_type) if self.kind in ("array", "vector") else self
        )

    @once
    def decayed(self) -> "CType":
        """The type that a parameter declared with this type has."""
        if self.kind != "array":
            return self
        pointer = CType(self._table, self.native)
        vars(pointer).update(kind="pointer", is_scalar=True, size=8, element=self.element)
        return pointer

    @once
    def length(self) -> int:
        return (
            max(int(self.native.element_count), 0)
            if self.size or self.native.kind.name == "CONSTANTARRAY"
            else 0
        )

    @once
    def space(self) -> Space | None:
        """The OpenCL address space."""
        return _SPACES.get(self.native.get_address_space())

    @once
    def volatile(self) -> bool:
        return bool(self.native.is_volatile_qualified())

    @once
    def members(self) -> list[tuple[str, int, "CType"]]:
        if self.kind != "record":
            return super().members
        declaration = self.native.get_declaration()
        bases = [
            ("", base.get_base_offsetof(declaration), base) for base in self.native.get_bases()
        ]
        fields = [(one.spelling, one.get_field_offsetof(), one) for one in self.native.get_fields()]
        return [
            (name, max(bits, 0) // 8, self._table.of(cursor.type))
            for name, bits, cursor in bases + fields
        ]

    @once
    def is_union(self) -> bool:
        return self.kind == "record" and self.native.get_declaration().kind.name == "UNION_DECL"

    def offset_of(self, base: "CType") -> int | None:
        """Where a base class lies in this one; None if it is not a base."""
        if self.native.get_declaration() == base.native.get_declaration():
            return 0
        for name, at, member in self.members:
            if (
                not name
                and member.kind == "record"
                and (inner := member.offset_of(base)) is not None
            ):
                return at + inner
        return None


@dataclass
class TypeTable:
    """The types of one parse."""

    _known: dict[int, CType] = field(default_factory=dict)

    def of(self, native: Any) -> CType:
        key = native.data[0]
        if key not in self._known:
            self._known[key] = CType(self, native.get_canonical())
        return self._known[key]
