"""Gives a new object its first value: from an expression, a braced list or its class's defaults."""

from collections.abc import Iterable
from typing import Any

from kernelcast.analytic.executor.machine import Place
from kernelcast.analytic.executor.operators import convert
from kernelcast.analytic.frontends.clang.syntax import Syntax
from kernelcast.analytic.frontends.clang.types import CType
from kernelcast.analytic.frontends.clang.values import Values
from kernelcast.analytic.frontends.clang.variables import zeros


class Initialisers(Values):
    """Evaluates initialisers."""

    def fields(self, place: Place) -> list[tuple[Syntax, Place]]:
        """Each field of a struct with its place; nothing for other types."""
        cursors = place.type.native.get_fields() if place.type.kind == "record" else ()
        return [
            (field, Place(place.address + field.cursor.get_field_offsetof() // 8, field.type))
            for field in map(self.diagnostics.tree.declaration, cursors)
        ]

    def preset(self, field: Syntax, place: Place) -> None:
        """Apply a field's default initialiser, or those of the struct that it is."""
        if field.operands and field.type.is_scalar and not field.cursor.is_bitfield():
            self.initialise(place, field.operands[-1])
        for inner in self.fields(place):
            self.preset(*inner)

    def initialise(self, place: Place, node: Syntax) -> None:
        while (
            node.kind == "UNEXPOSED_EXPR" and node.type.kind == "record" and len(node.operands) == 1
        ):
            if node.operands[0].type.kind != "record":
                break
            node = node.operands[0]
        if node.kind == "INIT_LIST_EXPR":
            self._fill(place, node.operands[:])
        elif node.kind == "CALL_EXPR":
            result = self.call(node, into=place)
            if result is not place:
                self.machine.store(place, self.read(result))
        elif node.kind == "LAMBDA_EXPR":
            self.closure(node)
        elif node.kind != "STRING_LITERAL":
            self.machine.store(
                place, convert(self.machine, self.value(node), node.type.decayed, place.type)
            )

    def _fill(self, place: Place, pending: list[Syntax]) -> None:
        """Initialise from a braced list, whose inner braces may be left out. The rest is zero."""
        if place.type.kind == "vector":
            element = place.type.element
            values = [
                convert(self.machine, (value,), kind, element)[0]
                for item in pending
                for value, (_, kind) in zip(self.value(item), item.type.scalars, strict=False)
            ]
            self.machine.store(place, (*values, *zeros(place.type))[: place.type.length])
            return

        def fill(target: Place) -> None:
            if target.type.is_scalar or not pending or _fits(pending[0], target.type):
                if pending:
                    self.initialise(target, pending.pop(0))
                else:
                    self.machine.store(target, zeros(target.type))
            else:
                members(target)

        def members(target: Place) -> None:
            fields = {field.name: field for field, _ in self.fields(target)}
            for name, offset, kind in _members(target.type):
                if target.type.kind == "array" and not (pending or self._has_fixed_size(target)):
                    break
                member = Place(target.address + offset, kind)
                designator = pending[0].child("MEMBER_REF") if pending else None
                if designator and designator.name == name:
                    self._fill(member, pending.pop(0).operands[-1:])
                elif designator and target.type.is_union:
                    continue
                elif pending and not designator:
                    fill(member)
                else:
                    self.machine.store(member, zeros(kind))
                    if name in fields:
                        self.preset(fields[name], member)
                if target.type.is_union:
                    break

        if place.type.is_scalar or (
            len(pending) == 1 and pending[0].type.native == place.type.native
        ):
            fill(place)
        else:
            members(place)

    def _has_fixed_size(self, place: Place) -> bool:
        size = self.machine.buffer_of(place.address).size_bytes
        return size.op == "const" and size.data <= 1024


def _fits(item: Syntax, kind: CType) -> bool:
    return item.kind == "INIT_LIST_EXPR" or item.type.kind == kind.kind


def _members(kind: CType) -> Iterable[tuple[str, int, Any]]:
    """An array's are not listed, because it may have millions."""
    if kind.kind != "array":
        return kind.members
    return (("", position * kind.element.size, kind.element) for position in range(kind.length))
