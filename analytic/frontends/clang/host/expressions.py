"""Expressions of host code: exact arithmetic, the heap, globals, and names for what is unknown."""

import operator
import re
from abc import abstractmethod
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace

from kernelcast.analytic.executor.machine import Place, Value
from kernelcast.analytic.executor.operators import COMPARISONS, convert, elementwise
from kernelcast.analytic.frontends.clang.diagnostics import Diagnostics
from kernelcast.analytic.frontends.clang.host.loops import HostLoops
from kernelcast.analytic.frontends.clang.host.memory import (
    END,
    Cause,
    cause_of,
    exact,
    opaque,
)
from kernelcast.analytic.frontends.clang.host.process import Exit, Process
from kernelcast.analytic.frontends.clang.host.sources import Source, Sources
from kernelcast.analytic.frontends.clang.statements import Lowering
from kernelcast.analytic.frontends.clang.syntax import Syntax
from kernelcast.analytic.frontends.clang.types import CType
from kernelcast.analytic.ir.algebra import fconst
from kernelcast.analytic.ir.terms import FALSE, ZERO, Term, const, polynomial, term
from kernelcast.analytic.ir.tree import Buffer, Space

_LARGEST_TABLE_BYTES = 32_768
_DEPENDENT = 26  # CXTypeKind: the type of an expression that clang could not make sense of
_NAMES = ("DECL_REF_EXPR", "MEMBER_REF_EXPR")
_ON_DEVICE = ("CUDADEVICE_ATTR", "CUDACONSTANT_ATTR", "CUDASHARED_ATTR")


def _quotient(left: int, right: int) -> int:
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


_INTEGER: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _quotient,
    "%": lambda left, right: left - _quotient(left, right) * right,
    "<<": lambda left, right: left << right % 64,
    ">>": lambda left, right: left >> right % 64,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}


def is_broken(node: Syntax) -> bool:
    """Whether an expression has an error in it, such as a name from a header that is missing."""
    if node.type.native._kind_id == _DEPENDENT:
        return True
    is_empty = node.kind == "UNEXPOSED_EXPR" and not node.children
    return is_empty and node.constant is None and node.line is not None


def is_on_device(variable: Syntax) -> bool:
    is_constant = variable.type.native.is_const_qualified()
    return not is_constant and any(child.kind in _ON_DEVICE for child in variable.children)


class _Lenient(Diagnostics):
    """An error in host code spoils its statement alone."""

    def __init__(self, source: Source) -> None:
        self.tree, self.preprocessor, self.errors = source.tree, source.preprocessor, []


class HostExpressions(Lowering):
    """The lowering of device code, where host code needs something else of it."""

    machine: Process
    loops: HostLoops  # type: ignore[assignment]

    def __init__(
        self,
        process: Process,
        sources: Sources,
        supplied: Mapping[str, int | float],
        needed: set[Hashable],
    ) -> None:
        super().__init__(process, _Lenient(sources.named[0]), (), ())
        self.sources, self.loops = sources, HostLoops(process, needed)
        # Values for variables that would be unknown, and the names of those that were.
        self.supplied, self.asked = supplied, set[str]()
        self.frame: list[Buffer] = []
        self._statics: dict[Syntax, Place] = {}
        self._texts: dict[Syntax, Buffer] = {}

    @abstractmethod
    def give_up(self, node: Syntax, why: str) -> Cause: ...

    def escape(self, root: Syntax) -> None:
        pass

    def declared_extents(self, node: Syntax) -> list[Term]:
        return []

    def unknown(self, kind: CType, cause: Cause) -> Value:
        return tuple(opaque(cause) for _ in kind.decayed.scalars) if kind.kind != "void" else ()

    def heap(self, name: str, size: Term, fill: Cause | bytes, space: Space = "private") -> Term:
        return self.machine.create(Buffer(name, space, size), fill)

    def text(self, content: bytes) -> Term:
        return self.heap("a text", const(len(content) + 1), content)

    def allocate(
        self,
        key: Syntax,
        kind: CType,
        space: Space = "private",
        size: Term | None = None,
        row_bytes: Term = ZERO,
    ) -> Place:
        place = super().allocate(key, kind)
        self.frame.append(place.address.data)
        return place

    def declare(self, node: Syntax) -> Place:
        if node.is_static:
            return self.variable(node)
        place = self.bindings[node] = self.allocate(node, node.type)
        if node.is_invalid:
            self.machine.create(place.address.data, self.give_up(node, ""))
        elif node.type.kind == "reference" and node.initializer:
            place = self.bindings[node] = self.bind(node, node.initializer)
        else:
            self._start(node, place)
        return place

    def _start(self, node: Syntax, place: Place) -> None:
        source = node.initializer
        if source and source.kind == "INIT_LIST_EXPR" and not source.children and _is_plain(node):
            self.machine.create(place.address.data, b"")
        elif source and source.kind == "INIT_LIST_EXPR" and place.type.size > _LARGEST_TABLE_BYTES:
            self.machine.create(place.address.data, Cause(f"{node.name} is too large to read"))
        elif source:
            self.initialise(place, source)

    def variable(self, node: Syntax) -> Place:
        if node.kind != "VAR_DECL" or not node.is_static:
            return super().variable(node)
        if node.line and not node.cursor.is_definition():
            node = self.sources.definition(node)
        is_new = node not in self._statics
        if is_new:
            buffer = Buffer(node.name, "constant" if is_on_device(node) else "private")
            buffer.size_bytes = const(node.type.size)
            self._statics[node] = Place(term("base", data=buffer), node.type)
        place = self._statics[node]
        buffer = place.address.data
        if buffer not in self.machine.state:
            self.machine.create(buffer, Cause(f"{node.name} is set elsewhere"))
            is_given = node.cursor.is_definition() or node.initializer
            if is_given and not node.is_invalid and buffer.space == "private":
                if _is_plain(node):
                    self.machine.create(buffer, b"")
                if node.type.kind != "reference":
                    self._start(node, place)
            self.machine.has_always_been(buffer)
        return self.field(place.address, node)

    def statics(self) -> list[Syntax]:
        return list(self._statics)

    def fields(self, place: Place) -> list[tuple[Syntax, Place]]:
        self.diagnostics.tree = self.sources.tree_of(place.type)
        return super().fields(place)

    def preset(self, field: Syntax, place: Place) -> None:
        """Clang shows no call of a member's own constructor, so what that sets is unknown."""
        record = field.tree.declaration(field.type.native.get_declaration())
        if field.type.kind == "record" and record.line and record.child("CONSTRUCTOR"):
            cause = Cause(f"the constructor of {field.name} is not followed")
            self.machine.spoil(place.address, cause, field.type.size)
        elif field.type.kind == "record" and field.operands:
            self.initialise(place, field.operands[-1])
        else:
            super().preset(field, place)

    def initialise(self, place: Place, node: Syntax) -> None:
        if is_broken(node) or (node.kind == "STRING_LITERAL" and place.type.kind != "array"):
            self.machine.store(place, self.value(node) * len(place.type.scalars))
        elif node.bare.kind == "STRING_LITERAL" and place.type.kind == "array":
            self.machine.copy(place.address, self.value(node)[0], const(place.type.size))
        else:
            if node.kind == "INIT_LIST_EXPR" and place.type.kind == "array":
                fill = b"" if place.type.native.is_pod() else Cause("it is not constructed")
                buffer, at = self.machine.locate(place.address)
                if buffer and at is not None:
                    self.machine.blank(buffer, at, at + place.type.size, fill)
            super().initialise(place, node)

    def _has_fixed_size(self, place: Place) -> bool:
        return False  # `initialise` has filled the array with zeros

    def evaluate(self, node: Syntax) -> Value | Place:
        self.machine.steps += 1
        kind = node.kind
        if is_broken(node):
            return (opaque(self.give_up(node, "")),)
        if kind == "STRING_LITERAL":
            return (self._literal(node),)
        if kind == "CXX_NEW_EXPR":
            return (self._new(node),)
        if kind == "CXX_DELETE_EXPR":
            return ()
        if kind == "CXX_THROW_EXPR":
            raise Exit(self.machine.line, has_failed=True, is_thrown=True)
        if kind == "CXX_TYPEID_EXPR":
            return self.allocate(node, node.type)
        result = super().evaluate(node)
        if isinstance(result, Place) or len(result) != 1:
            return result
        return (exact(result[0], node.type),)

    def _literal(self, node: Syntax) -> Term:
        if (buffer := self._texts.get(node)) and buffer in self.machine.state:
            return term("base", data=buffer)
        spelt = node.name[node.name.find('"') + 1 : -1]
        content = spelt.encode().decode("unicode_escape").encode("latin-1", "replace")
        address = self.text(content)
        self._texts[node] = address.data
        return address

    def _new(self, node: Syntax) -> Term:
        kind, operands = node.type.element, node.operands
        written = node.text_from_here()
        if re.match(r"(::)?\s*new\s*\((?!\s*std::nothrow)", written):
            self.refuse(node)
        cause = Cause(f"{self.machine.line} allocates it without setting it")
        if re.match(r"[^;,=]*?new\s*(\([^()]*\))?(<[^;]*?>|[\w\s:*])*\[", written):
            counts = [one for one in operands if one.type.kind in ("int", "bool")]
            count = self.value(counts[0])[0] if len(counts) == 1 else opaque(cause)
            return self.heap("new[]", count * kind.size, cause)
        address = self.heap("new", const(kind.size), cause)
        if operands:
            self.initialise(Place(address, kind), operands[-1])
        return address

    def named(self, value: Term, name: str, kind: CType) -> Term:
        """An unknown number takes the name of the first variable that it is read from."""
        if not value.unknown or kind.kind not in ("int", "bool", "float"):
            return value
        cause = cause_of(value)
        if name in self.supplied and not cause.loop:
            self.asked.add(name)
            given = self.supplied[name]
            return exact(fconst(given) if kind.kind == "float" else const(int(given)), kind)
        if cause.variable or cause.loop:
            return value
        return opaque(replace(cause, variable=name))

    def _implicit(self, node: Syntax) -> Value | Place:
        operands = node.operands
        if len(operands) == 1 and operands[0].type.kind == "array" and node.type.kind == "record":
            return self._listed(operands[0])
        result = super()._implicit(node)
        if isinstance(result, Place) or len(result) != 1 or not result[0].unknown:
            return result
        if operands and operands[0].kind in _NAMES and operands[0].line:
            return (self.named(result[0], operands[0].name, node.type),)
        return result

    def _listed(self, array: Syntax) -> Value:
        """A std::initializer_list."""
        address = self.heap("a list", const(array.type.size), b"")
        self.initialise(Place(address, array.type), array.bare)
        return address, const(array.type.length)

    def _cast(self, node: Syntax, inner: Syntax) -> Value | Place:
        if inner.type.unsigned and inner.type.size == 8 and node.type.kind == "float":
            (value,) = self.value(inner)
            if value.op == "const":
                return (fconst(value.data % 2**64),)
            return convert(self.machine, (value,), inner.type, node.type)
        return super()._cast(node, inner)

    def _subscript(self, node: Syntax) -> Place:
        base, index = sorted(node.operands, key=lambda one: one.type.kind in ("int", "bool"))
        start, step = self.value(base)[0], self.value(index)[0] * self.stride(base)
        array, offset = base.bare.type, self.machine.locate(start)[1]
        if step.op != "const" and array.kind == "array" and offset is not None:
            step = opaque(cause_of(step))
            self.machine.bounds[step] = offset, (offset + array.size if array.size else END)
        return Place(start + step, node.type)

    def arithmetic(self, name: str, left: Term, right: Term, kind: CType) -> Term:
        """A binary operator on two numbers of one type."""
        if kind.kind != "float" and right.op == "const":
            span = 1 << max(kind.size, 4) * 8
            other = right.data % span if kind.unsigned else right.data
            if left.op == "const" and (other or name not in ("/", "%")):
                return const(
                    _INTEGER[name](left.data % span if kind.unsigned else left.data, other)
                )
            modulus = other if name == "%" else other + 1 if (name, other) == ("&", 1) else 0
            monomials = dict(polynomial(left))
            start = monomials.pop((), 0)
            if modulus > 0 <= start and all(
                len(atoms) == 1 and atoms[0] in self.loops.counters and step > 0 == step % modulus
                for atoms, step in monomials.items()
            ):
                return const(start % modulus)
        if kind.kind == "float" and name in COMPARISONS and "fconst" == left.op == right.op:
            return const(_INTEGER[name](left.data, right.data))
        return elementwise(self.machine, name, (left,), (right,), kind)[0]

    def _binary(self, node: Syntax) -> Value | Place:
        name, (left, right) = node.operator, node.operands
        if name == "=" and left.type.kind != "record":
            value, place = self.value(right), self.place(left)
            self.machine.store(place, value)
            return place
        if name not in _INTEGER or not {left.type.kind, right.type.kind} <= {
            "int",
            "bool",
            "float",
        }:
            return super()._binary(node)
        return (self.arithmetic(name, self.value(left)[0], self.value(right)[0], left.type),)

    def _update(self, node: Syntax) -> Value:
        (left, right), name = node.operands, node.operator[:-1]
        if left.type.kind != "int" or right.type.kind != "int":
            return super()._update(node)
        (other,), place = self.value(right), self.place(left)
        kind = left.type if name in ("<<", ">>") else right.type
        old = self.named(self.machine.load(place)[0], left.name, left.type)
        value = exact(self.arithmetic(name, old, other, kind), left.type)
        self.machine.store(place, (value,))
        return (value,)

    def _speculate(self, guard: Term, action: Callable[[], object], node: Syntax) -> None:
        self.machine.branch(guard, action)

    def _conditional(self, node: Syntax) -> Value | Place:  # type: ignore[override]
        test, *sides = node.operands
        condition = self.test(test)
        if condition.op == "const":
            return self.evaluate(sides[condition is FALSE])
        results: list[Value] = []
        yes, no = sides
        self.machine.branch(
            condition,
            lambda: results.append(self.value(yes)),
            lambda: results.append(self.value(no)),
        )
        pairs = zip(results[0], results[-1], strict=False)
        return tuple(self.machine.choice(condition, one, other) for one, other in pairs)


def _is_plain(variable: Syntax) -> bool:
    """Whether zeros are its first value where it is given none."""
    return bool(variable.type.native.is_pod())
