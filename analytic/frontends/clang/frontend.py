"""From source and configurations to Programs, with as few parses as give the same result."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from ctypes import ArgumentError
from typing import Any

import numpy as np

from kernelcast.analytic.arrays import Array, distinct_rows
from kernelcast.analytic.errors import KernelcastError, suggest
from kernelcast.analytic.executor.buffers import Pool
from kernelcast.analytic.executor.finish import EndlessLoop
from kernelcast.analytic.executor.loaded import UNUSED
from kernelcast.analytic.frontends.cache import Lowered, ProgramCache
from kernelcast.analytic.frontends.clang.diagnostics import Diagnostics, Rejected, declarations
from kernelcast.analytic.frontends.clang.entry import (
    Given,
    arguments,
    epilogue,
    find_kernel,
    kernel_names,
    lower,
    qualified,
)
from kernelcast.analytic.frontends.clang.names import check_names, header_notes
from kernelcast.analytic.frontends.clang.pragmas import word_code
from kernelcast.analytic.frontends.clang.room import with_room
from kernelcast.analytic.frontends.clang.syntax import Syntax, Tree
from kernelcast.analytic.frontends.clang.unit import Unit
from kernelcast.analytic.frontends.clang.used import used_source
from kernelcast.analytic.frontends.clang.variants import Preprocessor, macro_text
from kernelcast.analytic.ir.evaluate import Evaluator
from kernelcast.analytic.ir.terms import ZERO, Term
from kernelcast.analytic.ir.tree import WORDS, Program
from kernelcast.analytic.kernel import Kernel
from kernelcast.analytic.spec.assumptions import assumed_column
from kernelcast.analytic.spec.bundle import Bundle
from kernelcast.analytic.target import Target


class ClangFrontend:
    """Parses one kernel for one target, and remembers the results."""

    def __init__(self, kernel: Kernel, target: Target) -> None:
        self.name = name = kernel.name
        self._is_in_job = kernel.is_in_job
        self._entries = [launch.name for launch in kernel.job]
        self._first = {key: macro_text(values[0]) for key, values in kernel.parameters.items()}
        self._lacks_shared_bytes = kernel.shared_bytes == 0 and not kernel.toolchain
        self.defines = {key: macro_text(value) for key, value in kernel.defines.items()}
        positions = [None, *range(len(kernel.assume))]
        assumed = (assumed_column(key, at) for key in ("trips", "range") for at in positions)
        args = {*kernel.args, *kernel.derived, *assumed}
        self.given = Given(
            args,
            kernel.assume,
            set(kernel.buffer_bytes),
            kernel.data,
            kernel.options,
            kernel.directives,
        )
        overridden = frozenset({*kernel.parameters, *kernel.defines})
        self._values = [str(value) for values in kernel.parameters.values() for value in values]
        spelt = " ".join([name or "", *self.defines.values(), *self._values])
        self.unit = Unit(
            kernel.bundle, kernel.language, target, overridden, kernel.options.fast_math, spelt
        )
        self.preprocessor = Preprocessor(self.unit, self.defines, kernel.parameters)
        read = self.preprocessor.mentioned | self.preprocessor.reached_from(
            [name or "", *kernel.expressions, *self._values]
        )
        self._notes = [
            f"the parameter {key} is never read, so it changes nothing"
            for key, values in kernel.parameters.items()
            if key not in read and len(values) > 1 and not kernel.is_in_job
        ]
        self._notes += [
            f"{file.name}:{number}: {note}"
            for file, rewritten in self.unit.pragmas.items()
            for number, note in rewritten.notes
        ]
        self._notes += [
            f"the compiler option {word} is not modelled; ignored"
            for word in kernel.options.unknown
        ]
        self._notes += header_notes(self.preprocessor)
        if kernel.checks_names:
            check_names(kernel, self.preprocessor)
        # Parameters that need a parse for each value. More are found as the code is lowered.
        self.structural = set(self.preprocessor.hidden)
        self._programs: dict[tuple[object, ...], list[tuple[dict[Term, bool], Program]]] = {}
        self._cache = ProgramCache(f"{kernel.digest} {target}", kernel.data)
        self._pool: Pool = {}
        self._used: Bundle | None = None

    def programs(
        self, parameters: Mapping[str, Array], rows: int
    ) -> Iterator[tuple[Array, Program | str]]:
        # Only a plain int literal is one token whose type does not depend on its value.
        self.structural |= {
            name
            for name, column in parameters.items()
            if column.dtype.kind not in "iub" or column.min() < 0 or column.max() >= 2**31
        }
        # A value such as "2 * TILE" could hide other parameters from the preprocessor's trace.
        for column in parameters.values():
            if column.dtype.kind in "OU":
                self.structural |= set(re.findall(r"\w+", " ".join(map(str, set(column)))))
        paths = self.preprocessor.paths(parameters, rows)
        pending = [np.arange(rows)]
        while pending:
            group = pending.pop()
            fixed = sorted(self.structural & parameters.keys())
            columns = [paths[group], *(parameters[name][group] for name in fixed)]
            first, part = distinct_rows(columns, len(group))
            if len(first) > 1:
                order = np.argsort(part, kind="stable")
                pending += np.split(group[order], np.cumsum(np.bincount(part))[:-1])
                continue
            macros = {name: macro_text(column[group[0]]) for name, column in parameters.items()}
            key: tuple[Any, ...] = (paths[group[0]], *((name, macros[name]) for name in fixed))
            own = {name: column[group] for name, column in parameters.items()}
            variants = self._programs.setdefault(key, [])
            found = ((_agrees(decisions, own, len(group)), one) for decisions, one in variants)
            alike, program = next((pair for pair in found if pair[0][0]), (None, None))
            if alike is not None and program is not None:
                yield group[alike], program
                pending += [] if alike.all() else [group[~alike]]
                continue
            lasting = (self.preprocessor.branches(key[0]), *key[1:], *sorted(parameters))
            try:
                decisions, program, escaped = self._lowered(lasting, macros)
            except Rejected as rejection:
                count = len(group) if "#error" in str(rejection) else 1
                yield group[:count], str(rejection).rstrip(".")
                pending += [group[count:]] if count < len(group) else []
                continue
            self.structural |= set(escaped)
            if fixed == sorted(self.structural & parameters.keys()):
                variants.append((decisions, program))
            pending.append(group)

    def coded(self, parameters: Mapping[str, Array]) -> dict[str, Array]:
        """Those whose values are the keywords of a pragma."""
        in_pragmas = {name for file in self.unit.pragmas.values() for name in file.names}
        coded = {}
        for name in in_pragmas & parameters.keys():
            if parameters[name].dtype.kind == "U":
                words, position = np.unique(parameters[name], return_inverse=True)
                codes = [word_code(str(word)) for word in words]
                if None not in codes:
                    coded[name] = np.array(codes)[position]
                elif (word := str(words[codes.index(None)])).isidentifier() and (
                    word not in self.preprocessor.bodies
                ):
                    raise KernelcastError(
                        f"{self.unit.bundle.files[0].name}: {name} is {word!r}, which no pragma "
                        f"takes.{suggest(word, [*WORDS, 'cg'])}"
                    )
        return coded

    def branching_parameters(self) -> list[str]:
        return [name for name in self._first if name in self.preprocessor.tested]

    def function(self) -> Syntax:
        """The kernel's function under the first value of each parameter."""
        return self.read(self._first)[0]

    def argument_names(self) -> list[str]:
        return [parameter.name for parameter in self.function().parameters]

    def arguments(self) -> dict[str, str]:
        tree = self._tree(self._first)
        found: dict[str, str] = {
            n.name: n.type.kind for n in declarations(tree.root) if n.kind == "VAR_DECL"
        }
        for name in self._entries:
            with suppress(KernelcastError):  # for want of the very macro that is being looked up
                kernel = find_kernel(tree, name, Diagnostics(tree, self.preprocessor))
                found |= {key: kind.kind for key, kind in arguments(kernel).items()}
        return found

    def macros(self) -> set[str]:
        tree = self._tree(self._first)
        declared = {
            node.name
            for top in declarations(tree.root)
            for node in (top, *top.descendants())
            if node.kind.endswith("_DECL")
        }
        return (
            self.preprocessor.read - declared
            | self.preprocessor.bodies.keys() & self.preprocessor.read
        )

    def used_source(self) -> Bundle:
        if self._used is None:
            tree = self._tree(self._first)
            names = [name or " ".join(kernel_names(tree)) for name in self._entries]
            roots = [*names, *self._values, *self.defines.values()]
            taken = self.preprocessor.taken(self._first)
            self._used = used_source(tree, self.preprocessor, taken, roots)
        return self._used

    def _tree(self, parameters: Mapping[str, str]) -> Tree:
        macros = {**parameters, **self.defines}
        parsed = self.unit.parse(macros, epilogue(self.name), guarded=self.preprocessor.may_explode)
        tree = Tree(self.unit, parsed, list(macros))
        if self.name and (name := qualified(tree, self.name)) != self.name:
            self.name = name
            return self._tree(parameters)
        return tree

    def read(self, parameters: Mapping[str, str]) -> tuple[Syntax, Diagnostics]:
        """The kernel's function in a parse with these values, and that parse's errors."""
        tree = self._tree(parameters)
        diagnostics = Diagnostics(tree, self.preprocessor)
        return find_kernel(tree, self.name, diagnostics), diagnostics

    @with_room
    def _lowered(self, key: object, parameters: Mapping[str, str]) -> Lowered:
        """The next one that is stored under the key, whichever values it is for. Else a new one."""
        found = self._cache.next(key)
        if found is None:
            self._cache.add(key, found := self._parse(parameters))
        return found

    def _parse(self, parameters: Mapping[str, str]) -> Lowered:
        kernel, diagnostics = self.read(parameters)
        symbolic = {
            name: int(text) for name, text in parameters.items() if name not in self.structural
        }
        try:
            program, escaped, decisions = lower(
                kernel, diagnostics, symbolic, self.given, self._pool
            )
        except (RecursionError, ArgumentError):  # the second is the first, in a call of clang
            raise KernelcastError(f"{kernel.line}: the code is nested too deeply.") from None
        except EndlessLoop as error:  # other values of the parameters may end it
            raise (Rejected(str(error)) if parameters else error) from None
        except OverflowError as error:
            raise KernelcastError(f"{kernel.line}: {error}.") from None
        if self._lacks_shared_bytes:
            program.assumptions += [
                f"the shared array {buffer.name} gets its size at launch, but shared_bytes is 0"
                for buffer in program.buffers
                if buffer.space == "shared" and buffer.size_bytes is ZERO
            ]
        if self._is_in_job:  # another launch may use it
            program.assumptions = [note for note in program.assumptions if UNUSED not in note]
        program.assumptions += self._notes
        return decisions, program, sorted(escaped)


def _agrees(decisions: Mapping[Term, bool], columns: Mapping[str, Array], rows: int) -> Array:
    """The rows in which each condition comes out as it did for a program."""
    evaluate = Evaluator(lambda leaf: columns[leaf.data].astype(np.int64))
    agrees = np.ones(rows, dtype=bool)
    for condition, held in decisions.items():
        agrees &= (evaluate(condition) != 0) == held
    return agrees
