"""What lowering for AMD's HLS tools adds: ports, directives, calls as units, and widths in bits."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from kernelcast.analytic.errors import KernelcastError
from kernelcast.analytic.executor.machine import Machine, Place, Value
from kernelcast.analytic.executor.operators import CONVERT
from kernelcast.analytic.executor.types import Type
from kernelcast.analytic.executor.unknowns import unknown
from kernelcast.analytic.frontends.clang.copies import innermost
from kernelcast.analytic.frontends.clang.diagnostics import Diagnostics, declarations
from kernelcast.analytic.frontends.clang.directives import Directives
from kernelcast.analytic.frontends.clang.fpga import FpgaLowering
from kernelcast.analytic.frontends.clang.hls_trips import HlsFinish
from kernelcast.analytic.frontends.clang.syntax import Syntax
from kernelcast.analytic.frontends.clang.templates import Instance
from kernelcast.analytic.frontends.clang.types import CType
from kernelcast.analytic.ir.algebra import less, make
from kernelcast.analytic.ir.terms import TRUE, ZERO, Term, const, polynomial, term
from kernelcast.analytic.ir.tree import (
    LARGEST_INLINED,
    WORDS,
    Access,
    Branch,
    Buffer,
    Line,
    Loop,
    Node,
    Operation,
    Pragma,
    Space,
    traverse,
)
from kernelcast.analytic.ir.words import code
from kernelcast.analytic.spec.assumptions import Assumption
from kernelcast.analytic.spec.project import Directive

_NUMBER = re.compile(r"(?:const |volatile )*ap_(?:u?int|u?fixed)<(\d+)")
_C_NUMBER = re.compile(r"(?:const |volatile )*u?int(\d+)")
_FIXED = re.compile(r"(?:const |volatile )*ap_u?fixed<(\d+), (-?\d+)")
_UNDECLARED = re.compile(r"undeclared identifier '(\w+)'|no member named '(\w+)'")
# A local array with an initialiser and more elements is a memory, whose contents are not followed.
_LARGEST_FOLLOWED = 64
# A loop that clears fewer elements is unrolled.
_FEWEST_CLEARED = 8


def forgive_pragmas(diagnostics: Diagnostics) -> dict[Line, str]:
    """The tools warn of a pragma whose variable is not declared there, and go on. So do we."""
    tree, forgiven = diagnostics.tree, {}
    for error in diagnostics.errors[:]:
        if (name := _UNDECLARED.search(error.message)) and error.places:
            file, at = error.places[0]
            before = tree.text(file)[:at]
            line = tree.unit.line(file, before.count("\n") + 1)
            if line and re.search(r"__kc_option\(sizeof\([\w.>-]*$", before[-200:]):
                forgiven[line] = name[1] or name[2]
                diagnostics.errors.remove(error)
    return forgiven


class HlsMachine(Machine):
    """A struct is one word of a memory or a stream, and reading a stream is never dead work."""

    def _pieces(self, place: Place) -> Iterator[tuple[Term, int, list[Type]]]:
        if kinds := [kind for _, kind in self._scalars(place)]:
            yield self.compute(place.address), place.type.size, kinds

    def emit(self, node: Node) -> None:
        if isinstance(node, Access) and node.buffer.is_fifo:
            node = replace(node, volatile=True)
        super().emit(node)


class HlsLowering(FpgaLowering):
    """Executes a top function as Vitis HLS, Vivado HLS or Merlin reads it."""

    directives: Sequence[Directive] = ()
    # The pragmas that name an undeclared variable.
    forgiven: Mapping[Line, str] = {}
    _label, _point = "", 0

    @cached_property
    def _directives(self) -> Directives:
        return Directives(self.directives, self.machine.notes)

    @cached_property
    def _widths(self) -> dict[Term, int]:
        return {}

    @cached_property
    def _asserted(self) -> list[Term]:
        return []

    @cached_property
    def _ports(self) -> dict[Term, str]:
        """The scalar arguments that the spec gives no value."""
        return {}

    @cached_property
    def _limited(self) -> set[Term]:
        """The functions that an allocation pragma may name."""
        return {p.options["instances"] for p in self._directives.named("hls.allocation")}

    def run(self, kernel: Syntax) -> None:
        """Each array argument is a memory of its own, and the result is a port."""
        for parameter in kernel.parameters:
            kind, place = parameter.type, self.bindings[parameter]
            if kind.kind not in ("array", "pointer", "reference"):
                self._leave_open(place, _c_bits(parameter) or self._bits(kind))
                continue
            buffer = Buffer(parameter.name, "global")
            if kind.kind == "array":
                buffer.size_bytes = self.size_of(kind, self.declared_extents(parameter))
            elif kind.kind == "reference":
                buffer.size_bytes = const(kind.element.size)
            self.machine.store(place, (term("base", data=buffer),))
            if kind.kind == "reference":
                self.bindings[parameter] = Place(term("base", data=buffer), kind.element)
                self._describe(buffer, parameter)
        returned = kernel.tree.types.of(kernel.cursor.result_type)
        if returned.kind != "void":
            port = Buffer("return", "global", const(returned.size))
            port.element_bytes, port.element_bits = returned.size, self._bits(returned)
            self.result = Place(term("base", data=port), returned)
        for parameter in kernel.parameters:
            if parameter.type.kind in ("array", "pointer"):
                self._describe(self._buffer_at(self.bindings[parameter]), parameter)
        assert kernel.body
        self.statement(kernel.body)
        self._direct(kernel, "", kernel.line)
        self.scopes[0] |= {pragma: pragma for pragma in self._directives.settings}
        self._directives.note_unused()

    def _leave_open(self, place: Place, bits: int) -> None:
        values = list(self.machine.load(place))
        for position, (value, (_, kind)) in enumerate(zip(values, place.type.scalars, strict=True)):
            if value.op == "arg" and value.data[0] not in self.args:
                values[position] = unknown(kind, value.data[0])
                self._ports[values[position]] = value.data[0]
            if value.op == "arg":
                self._widths[values[position]] = min(bits, kind.size * 8)
        self.machine.store(place, tuple(values))

    def finish(self, assume: Sequence[Assumption]) -> HlsFinish:
        is_project = any("project" in pragma.options for pragma in self._directives.settings)
        return HlsFinish(
            self, assume, self._widths, self._ports, self._asserted, is_project=is_project
        )

    def _bits(self, kind: CType) -> int:
        if kind.kind == "array":
            return kind.length * self._bits(kind.element)
        if number := _NUMBER.match(kind.native.spelling):
            return int(number[1])
        if kind.kind != "record" or kind.is_union:
            return 1 if kind.kind == "bool" else kind.size * 8
        return max(sum(self._bits(member) for _, _, member in kind.members), 1)

    def _describe(self, buffer: Buffer, declaration: Syntax) -> None:
        super()._describe(buffer, declaration)
        buffer.element_bits = _c_bits(declaration) or buffer.element_bits

    def _space(self, node: Syntax) -> Space:
        """Everything that a function declares is on the chip."""
        space, kind = super()._space(node), node.type
        is_filled = node.initializer is not None and node.initializer.kind != "CALL_EXPR"
        if space == "global":
            is_small = kind.size <= _LARGEST_FOLLOWED * max(innermost(kind).size, 1)
            is_plain = innermost(kind).is_scalar and is_small
            return "private" if is_plain and self._is_never_written(node) else "shared"
        if kind.kind == "array" and space == "private":
            is_large = kind.size > _LARGEST_FOLLOWED * max(innermost(kind).size, 1)
            if not is_filled or self._is_cleared(node):
                return "shared"
            return "constant" if is_large and _is_literal(node.initializer) else space
        return "shared" if _holds_memory(kind) else space

    def _is_never_written(self, variable: Syntax) -> bool:
        """The tools fold a global that only its initialiser sets."""
        if variable.initializer is None or variable.type.volatile:
            return False
        name = re.escape(variable.name)
        change = rf"\b{name}\s*(?:\[[^;=]*\]\s*)?(?:(?:[-+*/%&|^]|<<|>>)?=(?!=)|\+\+|--)"
        change += rf"|(?:&|\+\+|--|>>)\s*{name}\b|\w\s*\((?:[^;()]*,)?\s*{name}\s*[,)]"
        return sum(len(re.findall(change, text)) for text in variable.tree.unit.texts) == 1

    def _is_cleared(self, array: Syntax) -> bool:
        """Whether a local array starts as `= {0}` does."""
        start = array.initializer
        while start and start.kind == "INIT_LIST_EXPR" and len(start.operands) == 1:
            start = start.operands[0]
        is_long = array.type.size >= _FEWEST_CLEARED * max(innermost(array.type).size, 1)
        is_short = start is not None and (start.kind != "INIT_LIST_EXPR" or not start.operands)
        is_listed = array.initializer is not None and array.initializer.kind == "INIT_LIST_EXPR"
        is_constant = array.is_static or array.type.native.is_const_qualified()
        return is_listed and is_short and is_long and not is_constant

    def declare(self, node: Syntax) -> Place:
        """The contents of a table are there from the start. Clearing an array takes a loop."""
        if node.type.kind != "array" or not node.initializer:
            return super().declare(node)
        body, first = self.machine.body, len(self.machine.body)
        place = super().declare(node)
        buffer = self.machine.buffer_of(place.address)
        body[first:] = [
            one
            for one in body[first:]
            if not isinstance(one, Access) or one.buffer is not buffer or one.values[0].unknown
        ]
        if buffer.space == "shared" and self._is_cleared(node):
            element, loops = innermost(node.type), self.machine.loops
            count = make("div", buffer.size_bytes, const(element.size))

            def clear() -> None:
                target = Place(place.address + loops[-1][0] * element.size, element)
                self.machine.store(target, (ZERO,) * len(element.scalars))

            self.loops.run(
                (node, self.stack), ZERO, lambda: less(loops[-1][0], count), clear, tuple
            )
            if isinstance(loop := self.machine.body[-1], Loop):
                loop.pragmas = (Pragma("memset", self.machine.line, {}),)
        return place

    def statement(self, node: Syntax) -> None:
        if node.kind == "LABEL_STMT":
            self._label = node.name
        elif node.kind not in ("FOR_STMT", "WHILE_STMT", "DO_STMT", "CXX_FOR_RANGE_STMT"):
            self._label = ""
        super().statement(node)

    def _if(self, node: Syntax) -> None:
        name = node.line and self.forgiven.get(node.line)
        if not name or "__kc_pragma" not in node.text_from_here()[:20]:
            super()._if(node)
            return
        self.machine.note(f"this pragma names {name}, which is not declared here; ignored")
        for statement in node.children[2:]:
            self.statement(statement)

    @cached_property
    def _labels(self) -> dict[Syntax, str]:
        return {}

    def _loop(self, node: Syntax) -> None:
        label, body, count = self._label, self.machine.body, len(self.machine.body)
        self._label, self._labels[node] = "", label
        super()._loop(node)
        if (
            len(body) > count
            and isinstance(loop := body[-1], Loop)
            and (not node.line or loop.line == node.line)
        ):
            loop.label = label

    def _close(self, node: Syntax) -> None:
        self._direct(self.function, self._labels[node] or "?", node.line)

    def _direct(self, function: Syntax, label: str, line: Line | None) -> None:
        """Add the directives for a function, or for a loop in it, to the scope that is open."""
        for key, pragma, name in self._directives.at(function, label, line):
            own = (n for n in (*function.parameters, *function.descendants()) if n in self.bindings)
            shared = (n for n in declarations(function.tree.root) if n.kind == "VAR_DECL")
            found = (n for nodes in (own, shared) for n in nodes if n.name == name)
            variable = next(found, None) if name else None
            if variable or not name:
                self._add(key, pragma, variable, function)
            else:
                self.machine.notes[f"{pragma.line}: {function.name} has no {name}; ignored"] = None

    def _add(
        self, key: object, pragma: Pragma, variable: Syntax | None, function: Syntax | None = None
    ) -> None:
        if pragma.name == "hls.allocation" and "instances" in pragma.options:
            self._limited.add(pragma.options["instances"])
        if pragma.name != "hls.bind_op" or variable is None:
            super()._add(key, pragma, variable)
            return
        for line in _assignments(function or self.function, variable.name):
            self.scopes[0][key, line] = replace(pragma, line=line)

    def _inline(
        self,
        node: Syntax,
        function: Syntax,
        arguments: list[Syntax],
        this: Term,
        instance: Instance,
        prologue: Callable[[], None] = lambda: None,
    ) -> Value | Place:
        """A call stays a unit if it has loops or pragmas, unless it is told to be inlined."""
        if not function.line:
            return super()._inline(node, function, arguments, this, instance, prologue)
        call = Branch(TRUE, self.machine.line, function=function.name)
        pragmas: dict[object, Pragma] = {}
        with self.machine.inside(call.body), self._scope(pragmas):
            result = super()._inline(node, function, arguments, this, instance, prologue)
            self._direct(function, "", function.line)
        call.pragmas, names = tuple(pragmas.values()), {p.name for p in pragmas.values()}
        modes = [p.options.get("mode", TRUE) for p in call.pragmas if p.name == "hls.inline"]
        is_inlined = any(
            mode.op == "const" and mode.data not in (0, WORDS["off"]) for mode in modes
        )
        has_loops = any(isinstance(inner, Loop) for inner, _ in traverse(call.body))
        is_large = sum(isinstance(one, Operation) for one in call.body) >= LARGEST_INLINED
        is_unit = (
            bool(pragmas) or has_loops or is_large or const(code(function.name)) in self._limited
        )
        if is_unit and (not is_inlined or "hls.dataflow" in names):
            self.machine.emit(call)
        else:
            self.machine.body += call.body
            self.scopes[0] |= {(key, self.stack): p for key, p in pragmas.items() if p.buffer}
        return result

    def call(self, node: Syntax, into: Place | None = None) -> Value | Place:
        if node.name == "__kc_assert":  # it builds nothing, and may bound a loop
            with self.machine.inside([]), suppress(KernelcastError):
                self._asserted.append(self.test(node.arguments[0]))
            return ()
        if node.name not in ("__kc_width", "__kc_fixed", "printf"):
            return super().call(node, into)
        if node.name == "printf":  # synthesis drops it
            return (ZERO,)
        value, other = (self.value(argument)[0] for argument in node.arguments)
        if node.name == "__kc_width":
            self._widths[value] = min(self._widths.get(value, other.data), other.data)
            return (value,)
        return (self._fixed(value, other.data),)

    def _fixed(self, real: Term, point: int) -> Term:
        """As a whole number, with so many bits after the point."""
        if real.op == "fconst":
            return const(int(max(min(real.data * 2.0**point, 2.0**62), -(2.0**62))))
        return self.machine.compute(make("trunc", real), CONVERT)

    def _fill(self, place: Place, pending: list[Syntax]) -> None:
        """Clang shows no constructor for the entries of a list, so a real number is scaled here."""
        outer, self._point = self._point, _point_of(place.type)
        super()._fill(place, pending)
        self._point = outer

    def initialise(self, place: Place, node: Syntax) -> None:
        if self._point and place.type.kind == "int" and node.type.kind == "float":
            self.machine.store(place, (self._fixed(self.value(node)[0], self._point),))
        else:
            super().initialise(place, node)

    def _binary(self, node: Syntax) -> Value | Place:
        if node.operator != "*" or node.type.kind != "int":
            return super()._binary(node)
        return (self._product(*(self.value(operand)[0] for operand in node.operands)),)

    def _product(self, left: Term, right: Term) -> Term:
        """A product of sums of data is one multiplier, so it is not multiplied out."""
        for one, other in ((left, right), (right, left)):
            is_simple = other.op == "const" and abs(other.data).bit_count() <= 2
            if one.unknown and len(polynomial(one)) > 1 and not is_simple:
                is_index = not other.unknown and any(
                    not all(atom.unknown for atom in monomial) for monomial in polynomial(one)
                )
                if not is_index:
                    return self.machine.compute(term("mul", one, other))
        return self.machine.compute(left * right)


def _point_of(kind: CType) -> int:
    """The bits after the point of the first fixed-point number in it. 0 if there is none."""
    kind = innermost(kind)
    if fixed := _FIXED.match(kind.native.spelling):
        return int(fixed[1]) - int(fixed[2])
    members = kind.members if kind.kind == "record" else ()
    return next(filter(None, (_point_of(member) for _, _, member in members)), 0)


def _c_bits(declaration: Syntax) -> int | None:
    """The width of a type of ap_cint.h, such as uint5, behind any typedefs, arrays and pointers."""
    kind = declaration.cursor.type
    while not (match := _C_NUMBER.fullmatch(kind.spelling)):
        inner = (kind.get_array_element_type(), kind.get_pointee())
        if kind.get_declaration().kind.name == "TYPEDEF_DECL":
            inner = (kind.get_declaration().underlying_typedef_type, kind)
        if (kind := next((one for one in inner if one.spelling), None)) is None:
            return None
    return int(match[1])


def _holds_memory(kind: CType) -> bool:
    """Whether it is a stream, or an object with a stream or a long array inside."""
    if kind.kind == "array":
        return kind.size > _LARGEST_FOLLOWED * max(innermost(kind).size, 1) or _holds_memory(
            kind.element
        )
    if kind.kind != "record":
        return False
    is_stream = kind.native.spelling.startswith("hls::stream<")
    return is_stream or any(_holds_memory(member) for _, _, member in kind.members)


def _is_literal(initialiser: Syntax | None) -> bool:
    """Whether the first and the last entries of a braced list name no variable."""
    ends = initialiser.operands[:1] + initialiser.operands[-1:] if initialiser else []
    return not any(n.kind == "DECL_REF_EXPR" for end in ends for n in end.descendants())


def _assignments(function: Syntax, name: str) -> set[Line]:
    """The lines on which a variable gets a value."""
    lines = set()
    for node in function.descendants():
        operator = node.operator if node.kind == "BINARY_OPERATOR" else node.name
        is_assignment = node.kind == "COMPOUND_ASSIGNMENT_OPERATOR" or (
            node.kind in ("BINARY_OPERATOR", "CALL_EXPR")
            and re.fullmatch(r"(operator[-+*/]?)?=", operator)
        )
        targets = node.operands[0].descendants() if is_assignment else [node]
        kind = "DECL_REF_EXPR" if is_assignment else "VAR_DECL"
        if node.line and any(one.kind == kind and one.name == name for one in targets):
            lines.add(node.line)
    return lines
