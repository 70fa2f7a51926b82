"""What lowering for an FPGA adds: pragmas, the shapes of arrays, FIFOs and block copies."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, reduce

from kernelcast.analytic.executor.finish import Finish
from kernelcast.analytic.executor.loops import Loops
from kernelcast.analytic.executor.machine import Place, Value, unknown
from kernelcast.analytic.frontends.clang.copies import copy_in_loop, innermost
from kernelcast.analytic.frontends.clang.pragmas import PRAGMA_MARKER
from kernelcast.analytic.frontends.clang.statements import Lowering
from kernelcast.analytic.frontends.clang.syntax import Syntax
from kernelcast.analytic.ir.terms import ONE, TRUE, Term, term
from kernelcast.analytic.ir.tree import Access, Branch, Buffer, Loop, Node, Pragma, Space, traverse
from kernelcast.analytic.spec.assumptions import DEFAULT_TRIPS, Assumption

_BITS = re.compile(r"\bap_(?:u?int|u?fixed|axi[su])<(\d+)")


def top_functions(functions: list[Syntax], name: str | None) -> list[Syntax]:
    """The candidates for an HLS top function: the marked ones, or those that nothing calls."""
    if name:
        return functions
    marked = [f for f in functions if any(_is_mark(c) and c.name == "top" for c in f.children)]
    functions = [function for function in functions if function.name != "main"]
    called = {n.name for f in functions for n in f.descendants() if n.kind == "DECL_REF_EXPR"}
    return marked or [function for function in functions if function.name not in called]


def _is_mark(node: Syntax) -> bool:
    return node.kind == "ANNOTATE_ATTR"


def _summands(node: Syntax) -> list[Syntax]:
    if node.kind == "UNEXPOSED_EXPR" and len(node.operands) == 1:
        return _summands(node.operands[0])
    is_sum = node.kind == "BINARY_OPERATOR"
    return [s for operand in node.operands for s in _summands(operand)] if is_sum else [node]


class FpgaLowering(Lowering):
    """Executes a kernel as an FPGA compiler reads it."""

    @cached_property
    def is_hls(self) -> bool:
        return self.diagnostics.tree.unit.language != "opencl"

    @cached_property
    def scopes(self) -> list[dict[object, Pragma]]:
        """The pragmas of the kernel and of each open loop and call. A loop is visited twice."""
        return [{}]

    @cached_property
    def _waiting(self) -> dict[object, Pragma]:
        """Pragmas for the loop that comes next."""
        return {}

    @contextmanager
    def _scope(self, pragmas: dict[object, Pragma]) -> Iterator[None]:
        self.scopes.append(pragmas)
        yield
        self.scopes.pop()

    def enter(self, kernel: Syntax) -> None:
        """Read the kernel's attributes. In HLS each array argument is a memory of its own."""
        self.scopes[0] |= self._attributes(kernel, None)
        states_trips = any("hls.loop_tripcount" in text for text in kernel.tree.unit.texts)
        for parameter in kernel.parameters:
            kind, place = parameter.type, self.bindings[parameter]
            if kind.kind in ("array", "pointer", "reference"):
                buffer = self.machine.buffer_of(self.machine.load(place)[0])
                if self.is_hls:
                    extents = self.declared_extents(parameter)
                    buffer = Buffer(parameter.name, "global")
                    if kind.kind == "array":
                        buffer.size_bytes = self.size_of(kind, extents)
                    base = term("base", data=buffer)
                    self.machine.store(place, (base,))
                    if kind.kind == "reference":
                        self.bindings[parameter] = Place(base, kind.element)
                self._describe(buffer, parameter)
            elif states_trips and kind.kind == "int" and parameter.name not in self.args:
                self.machine.store(place, (unknown(kind, parameter.name),))

    def _attributes(self, node: Syntax, buffer: Buffer | None) -> dict[object, Pragma]:
        pragmas: dict[object, Pragma] = {}
        for mark in filter(_is_mark, node.children):
            values = [self.value(operand)[0] for operand in mark.operands]
            options = {"mode": reduce(lambda one, other: one * other, values, ONE)}
            pragmas[mark] = Pragma(mark.name, node.line or self.machine.line, options, buffer)
        return pragmas

    def _describe(self, buffer: Buffer, declaration: Syntax) -> None:
        element = innermost(declaration.type)
        bits = _BITS.search(element.native.spelling)
        buffer.element_bytes = max(element.size, 1)
        buffer.element_bits = int(bits[1]) if bits else element.size * 8
        buffer.shape = tuple(self.declared_extents(declaration))

    def _space(self, node: Syntax) -> Space:
        space = super()._space(node)
        is_stream = innermost(node.type).native.spelling.startswith("hls::stream<")
        is_filled = node.initializer and node.initializer.kind != "CALL_EXPR"
        is_memory = node.type.kind == "array" and not is_filled
        # Everything that an HLS function declares is on the chip.
        return "shared" if self.is_hls and (space == "global" or is_stream or is_memory) else space

    def declare(self, node: Syntax) -> Place:
        place = super().declare(node)
        if node.line and node.type.kind != "reference":
            buffer = self.machine.buffer_of(place.address)
            self._describe(buffer, node)
            self.scopes[0] |= self._attributes(node, buffer)
        return place

    def _if(self, node: Syntax) -> None:
        test, *sides = node.children
        marker, *values = _summands(test)
        if marker.kind != "CALL_EXPR" or marker.name != PRAGMA_MARKER:
            super()._if(node)
            return
        literal = next(n for n in marker.descendants() if n.kind == "STRING_LITERAL")
        name, *keys = literal.name.strip('"').split()
        given = {key: value.arguments[0] for key, value in zip(keys, values, strict=True)}
        buffer = self._buffer(given.pop("variable")) if "variable" in given else None
        options = {key: self.value(value)[0] for key, value in given.items()}
        for key, value in options.items():
            if value.unknown or any(leaf.op != "param" for leaf in value.leaves):
                self.machine.fail(f"the {key} of this pragma is not a constant.")
        scope = self.scopes[-1] if name.startswith("hls.") else self._waiting
        scope[node] = Pragma(name, self.machine.line, options, buffer)
        for statement in sides[1:]:
            self.statement(statement)
        self._waiting.clear()

    def _buffer(self, size_of: Syntax) -> Buffer | None:
        name = next(node for node in size_of.descendants() if node.kind == "DECL_REF_EXPR")
        place = self.place(name)
        is_pointer = place.type.kind == "pointer"
        return self.machine.buffer_of(self.machine.load(place)[0] if is_pointer else place.address)

    def _loop(self, node: Syntax) -> None:
        pragmas, body = dict(self._waiting), self.machine.body
        self._waiting.clear()
        with self._scope(pragmas):
            super()._loop(node)
        if body and isinstance(loop := body[-1], Loop) and not loop.pragmas:
            loop.pragmas = tuple(pragmas.values())

    def _inline(
        self,
        node: Syntax,
        function: Syntax,
        arguments: list[Syntax],
        this: Term,
        prologue: Callable[[], None] = lambda: None,
    ) -> Value | Place:
        if not (self.is_hls and function.line):
            return super()._inline(node, function, arguments, this, prologue)
        call = Branch(TRUE, self.machine.line, function=function.name)
        pragmas: dict[object, Pragma] = {}
        with self.machine.inside(call.body), self._scope(pragmas):
            result = super()._inline(node, function, arguments, this, prologue)
        call.pragmas = tuple(pragmas.values())
        if pragmas or any(isinstance(inner, Loop) for inner, _ in traverse(call.body)):
            self.machine.emit(call)
        else:
            self.machine.body += call.body
        return result

    def call(self, node: Syntax, into: Place | None = None) -> Value | Place:
        function = node.referenced
        if function and function.body is None and node.name in ("__kc_fifo", "memcpy", "memset"):
            values = [self.value(argument)[0] for argument in node.arguments]
            if node.name != "__kc_fifo":
                copy_in_loop(self, self.loops, node, values)
                loop = self.machine.body[-1]
                assert isinstance(loop, Loop)
                loop.pragmas = (Pragma("memcpy", self.machine.line, {}),)
                return (values[0],)
            buffer = self.machine.buffer_of(values[0])
            buffer.is_fifo = True
            self.machine.writes.append(buffer)  # each read gives another value
            return ()
        return super().call(node, into)


class FpgaFinish(Finish):
    """Keeps calls apart, and takes unknown trip counts from loop_tripcount."""

    def _likely_trips(self, bounds: list[Term], loop: Loop, accesses: list[Access]) -> int:
        return DEFAULT_TRIPS

    def __init__(self, loops: Loops, args: Collection[str], assume: Sequence[Assumption]) -> None:
        self.trip_counts = {
            node.line: count
            for node, _ in traverse(loops.machine.body)
            if isinstance(node, Loop)
            for pragma in node.pragmas
            if pragma.name == "hls.loop_tripcount"
            and (count := pragma.options.get("avg") or pragma.options.get("max"))
        }
        super().__init__(loops, args, assume)

    def _trips(self, bounds: list[Term], loop: Loop) -> Term:
        if loop.line in self.trip_counts and any(bound.unknown for bound in bounds):
            self.loaded.note(loop.line, "the trip count is taken from loop_tripcount")
            return self.trip_counts[loop.line]
        return super()._trips(bounds, loop)

    def _region(self, region: Loop | Branch, available: frozenset[Term]) -> list[Node]:
        if isinstance(region, Branch) and region.function:
            return [replace(region, body=self.body(region.body, available))]
        return super()._region(region, available)
