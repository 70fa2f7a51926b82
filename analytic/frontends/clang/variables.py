"""Declarations: where each variable lives, its symbolic size, and which parameters shape types."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Collection, Hashable

from kernelcast.analytic.errors import KernelcastError
from kernelcast.analytic.executor.machine import Machine, Place, Value
from kernelcast.analytic.frontends.clang.diagnostics import Diagnostics
from kernelcast.analytic.frontends.clang.syntax import Syntax
from kernelcast.analytic.frontends.clang.templates import (
    Instance,
    instance_of,
    paired,
    substituted_name,
)
from kernelcast.analytic.frontends.clang.types import CType
from kernelcast.analytic.ir.algebra import fconst, less, make, truth
from kernelcast.analytic.ir.terms import ZERO, Term, const, is_compiled_in, leaves_of, term, walk
from kernelcast.analytic.ir.tree import Buffer, Space

_LARGEST_FOLDED_BYTES = 256
_LARGEST_LOCAL_BYTES = 128 * 2**20
_LONGEST_INITIALISER = 200_000
_TYPE_NAMES = ("TYPE_REF", "TEMPLATE_REF")
CASTS = (
    "CSTYLE_CAST_EXPR",
    "CXX_FUNCTIONAL_CAST_EXPR",
    "CXX_STATIC_CAST_EXPR",
    "CXX_REINTERPRET_CAST_EXPR",
    "CXX_CONST_CAST_EXPR",
    "CXX_ADDRSPACE_CAST_EXPR",
)


def zeros(kind: CType) -> Value:
    return tuple(fconst(0) if t.kind == "float" else ZERO for _, t in kind.scalars)


class Variables(ABC):
    """The first layer of the lowering. Expressions, calls and statements build on it."""

    def __init__(
        self,
        machine: Machine,
        diagnostics: Diagnostics,
        symbolic: Collection[str],
        args: Collection[str],
    ) -> None:
        self.machine = machine
        self.diagnostics = diagnostics
        self.symbolic = symbolic
        self.args = args
        self.bindings: dict[Syntax, Place] = {}
        self.buffers: dict[Hashable, Buffer] = {}
        self.stack: tuple[Syntax, ...] = ()
        self.requirements: dict[Term, str] = {}
        # Parameters whose values went into a type, where no term can follow them.
        self._escaped: set[str] = set()
        # The same for the names of template parameters, and the parameters that each has carried.
        self._escaped_names = set(diagnostics.preprocessor.hidden)
        self._carried: dict[str, set[str]] = defaultdict(set)
        self._arguments: dict[Syntax, dict[str, Term]] = {}
        self.instance = Instance()
        self._searched: set[Syntax] = set()
        self._extents: dict[Syntax, list[Term]] = {}

    @abstractmethod
    def value(self, node: Syntax) -> Value: ...

    @abstractmethod
    def place(self, node: Syntax) -> Place: ...

    @abstractmethod
    def initialise(self, place: Place, node: Syntax) -> None: ...

    @property
    def escaped(self) -> set[str]:
        return self._escaped.union(*(self._carried[name] for name in self._escaped_names))

    def instantiate(self, function: Syntax, written: list[Syntax]) -> Instance:
        """For a call with these template arguments."""
        pairs = paired(function, written) if written and self.symbolic else None
        values = {name: self.value(argument)[0] for name, argument in (pairs or {}).items()}
        if pairs is None or not all(map(is_compiled_in, values.values())):
            pairs, values = {}, {}
        for child in written:
            if child not in pairs.values():
                self.escape(child)
        # Two calls have one instance only as long as their arguments are equal.
        first = self._arguments.setdefault(function, values)
        self._escaped_names |= first.keys() ^ values.keys()
        for name, value in values.items():
            self._carried[name] |= {leaf.data for leaf in value.leaves}
            self.machine.decided(make("zero", value - first.get(name, value)))
        return instance_of(function, values) if values else Instance()

    def escape(self, root: Syntax) -> None:
        """Note every parameter that this piece of syntax, or a declaration behind it, reads."""
        pending = [root]
        while pending:
            node = pending.pop()
            if node in self._searched:
                continue
            self._searched.add(node)
            pending += node.children
            if node.kind == "INTEGER_LITERAL" and node.parameter in self.symbolic:
                self._escaped.add(str(node.parameter))
            elif name := substituted_name(node):
                self._escaped_names.add(name)
            elif node.kind in (*_TYPE_NAMES, "DECL_REF_EXPR") and (target := node.referenced):
                if target.kind == "ENUM_CONSTANT_DECL":
                    target = target.parent
                pending += [target] if target.line else []

    def escape_types(self, node: Syntax) -> None:
        for child in node.children:
            if child.kind in _TYPE_NAMES or (
                child.is_expression and node.body and node.kind != "CONSTRUCTOR"
            ):
                self.escape(child)

    def declared_extents(self, node: Syntax) -> list[Term]:
        """The array lengths in the type of a declaration or a cast, from the outside in."""
        if node not in self._extents:
            has_operand = node.is_expression or node.initializer
            # Clang lists the sizes from the inside out, and then the operand.
            sizes = node.operands[:-1] if has_operand else node.operands[:]
            self._extents[node] = extents = []
            kind = node.type
            while kind.kind in ("array", "pointer", "reference"):
                if (
                    kind.kind == "array"
                    and kind.native.kind.name == "CONSTANTARRAY"
                    and sizes
                    and sizes[-1].constant == kind.length
                ):
                    extents.append(self.value(sizes.pop())[0])
                elif kind.kind != "reference":
                    extents.append(const(kind.length if kind.kind == "array" else 0))
                kind = kind.element
            for other in sizes:  # template arguments
                self.escape(other)
            self.escape_types(node)
        return self._extents[node]

    def extents(self, node: Syntax) -> list[Term]:
        """The same for any expression. Empty where the type's own lengths are all there is."""
        if node.kind == "DECL_REF_EXPR" and node.referenced:
            return self.declared_extents(node.referenced)
        if node.kind in CASTS:
            return self.declared_extents(node)
        inner = [o for o in node.operands if o.type.kind in ("array", "pointer")]
        if not inner or node.kind in ("MEMBER_REF_EXPR", "CALL_EXPR"):
            return []
        extents = self.extents(inner[-1])
        operator = node.operator if node.kind == "UNARY_OPERATOR" else ""
        if node.kind == "ARRAY_SUBSCRIPT_EXPR" or operator == "*":
            return extents[1:]
        return [ZERO, *extents] if operator == "&" else extents

    @staticmethod
    def size_of(kind: CType, extents: list[Term]) -> Term:
        if kind.kind != "array" or not extents:
            return const(kind.size)
        return extents[0] * Variables.size_of(kind.element, extents[1:])

    def stride(self, pointer: Syntax) -> Term:
        """The bytes between the elements that a pointer or an array refers to."""
        element = pointer.type.element
        if element.kind != "array":
            return const(max(element.size, 1))
        return self.size_of(element, self.extents(pointer)[1:])

    def allocate(
        self,
        key: Syntax,
        kind: CType,
        space: Space = "private",
        size: Term | None = None,
        row_bytes: Term = ZERO,
    ) -> Place:
        """Storage for a variable or a temporary. A loop's second visit gets the same buffer."""
        identity = (key, self.stack if space == "private" else (), kind)
        if identity not in self.buffers:
            self.buffers[identity] = self.machine.buffers.new(
                key.name, space, size or const(kind.size), row_bytes=row_bytes
            )
        buffer = self.buffers[identity]
        if space == "private":
            self.machine.forget(buffer)
            if not kind.is_scalar:
                self.machine.arrays.add(buffer)
        return Place(term("base", data=buffer), kind)

    def bind(self, declaration: Syntax, source: Syntax) -> Place:
        """The place of a reference, variable or parameter that is initialised from `source`."""
        kind = declaration.type.decayed if declaration.kind == "PARM_DECL" else declaration.type
        own = self.declared_extents(declaration)
        if kind.kind in ("pointer", "reference") and kind.element.kind == "array":
            # With auto or a deduced template argument, the lengths were copied from the source.
            theirs = self.extents(source)
            if own[kind.kind == "pointer" :] != theirs[kind.kind == "pointer" :]:
                self._escaped |= {
                    leaf.data for leaf in leaves_of(own + theirs) if leaf.op == "param"
                }
        if kind.kind == "reference":
            return self.place(source)._replace(type=kind.element)
        place = self.allocate(declaration, kind, size=self.size_of(kind, own))
        self.initialise(place, source)
        return place

    def declare(self, node: Syntax) -> Place:
        """Give a variable its storage and its first value."""
        kind, extents = node.type, self.declared_extents(node)
        size = self.size_of(kind, extents)
        if kind.kind == "array" and size.leaves:
            for part in walk([size]):
                if part.op in ("div", "mod"):
                    self.requirements[truth(part.args[1])] = f"{node.line}: division by zero"
            self.requirements[less(ZERO, size)] = (
                f"{node.line}: the array {node.name} has no elements"
            )
        space = self._space(node)
        if space == "private" and size.op == "const" and size.data > _LARGEST_LOCAL_BYTES:
            raise KernelcastError(
                f"{node.line}: the local variable {node.name} takes {size.data:,} bytes, beyond "
                f"the limit of {_LARGEST_LOCAL_BYTES >> 20} MiB."
            )
        if space == "private" and node.initializer:
            written = (
                node.initializer.cursor.extent if kind.size > _LONGEST_INITIALISER / 8 else None
            )
            if written and written.end.offset - written.start.offset > _LONGEST_INITIALISER:
                raise KernelcastError(
                    f"{node.line}: the initialiser of {node.name} has more than "
                    f"{_LONGEST_INITIALISER:,} characters. Declare the table static const."
                )
            place = self.bind(node, node.initializer)
        else:
            rows = kind
            while space == "shared" and rows.kind == rows.element.kind == "array":
                rows = rows.element
            row_bytes = ZERO if rows is kind else self.size_of(rows, extents[-1:])
            place = self.allocate(node, kind, space, size, row_bytes)
        self.bindings[node] = place
        return place

    def _space(self, node: Syntax) -> Space:
        if node.child("CUDASHARED_ATTR"):
            return "shared"
        element = node.type
        while element.kind == "array" and not element.space:
            element = element.element
        if element.space == "shared" or not (node.is_static or element.space):
            return element.space or "private"
        is_fixed = node.type.native.is_const_qualified() or element.space == "constant"
        is_small = node.type.size <= _LARGEST_FOLDED_BYTES
        if (
            is_fixed
            and is_small
            and node.initializer
            and (element is node.type or element.kind != "float")
        ):
            return "private"  # the compiler folds it into the code
        if "texture<" in node.cursor.type.spelling or "surface<" in node.cursor.type.spelling:
            return "texture"
        return "constant" if node.child("CUDACONSTANT_ATTR") or is_fixed else "global"

    def variable(self, node: Syntax) -> Place:
        """The place that a name refers to."""
        if node.kind == "VAR_DECL" and node.is_static:
            self.diagnostics.check(node)
            if node.name in self.args and node.type.is_scalar:  # a value that the host sets
                place = self.allocate(node, node.type)
                self.machine.store(place, (term("arg", data=(node.name, node.type.kind)),))
                return place
            return self.declare(node)
        if node not in self.bindings:
            self.machine.fail(f"cannot analyse the use of {node.name}.")
        return self.bindings[node]
