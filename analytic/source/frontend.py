"""From source and configurations to Programs, with as few parses as give the same result."""

import gc
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np

from kernelcast.analytic.arrays import Array, distinct_rows
from kernelcast.analytic.assume import trips_column
from kernelcast.analytic.errors import KernelcastError
from kernelcast.analytic.ir.terms import ZERO
from kernelcast.analytic.ir.tree import Program
from kernelcast.analytic.kernel import Kernel
from kernelcast.analytic.source.diagnostics import Diagnostics, Rejected
from kernelcast.analytic.source.entry import epilogue, find_kernel, lower
from kernelcast.analytic.source.syntax import Syntax, Tree
from kernelcast.analytic.source.unit import Unit
from kernelcast.analytic.source.variants import Preprocessor, macro_text
from kernelcast.analytic.target import Target

# The lowering recurses once for each operator in a long sum, and each link of an else-if chain.
_RECURSION_LIMIT = 10_000


@contextmanager
def _room_to_lower() -> Iterator[None]:
    """A deeper stack, and no search for garbage among the many objects that are all still alive."""
    limit, was_collecting = sys.getrecursionlimit(), gc.isenabled()
    sys.setrecursionlimit(max(limit, _RECURSION_LIMIT))
    gc.disable()
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
        if was_collecting:
            gc.enable()


class Frontend:
    """Parses one kernel for one target, and remembers the results."""

    def __init__(self, kernel: Kernel, target: Target) -> None:
        self.name = name = kernel.name
        self.assume = kernel.assume
        self._lacks_shared_bytes = kernel.shared_bytes == 0 and not kernel.toolchain
        self.defines = {key: macro_text(value) for key, value in kernel.defines.items()}
        assumed = map(trips_column, [None, *range(len(kernel.assume))])
        self.args = {*kernel.args, *kernel.derived, *assumed}
        overridden = frozenset({*kernel.parameters, *kernel.defines})
        self.unit = Unit(kernel.bundle, kernel.language, target, overridden)
        self.preprocessor = Preprocessor(self.unit, self.defines, kernel.parameters)
        texts = [str(value) for values in kernel.parameters.values() for value in values]
        read = self.preprocessor.mentioned | self.preprocessor.reached_from(
            [name or "", *kernel.expressions, *texts]
        )
        self.notes = [
            f"the parameter {key} is never read, so it changes nothing"
            for key, values in kernel.parameters.items()
            if key not in read and len(values) > 1
        ]
        self.notes += [
            f"{file.name}:{number}: {note}"
            for file, rewritten in self.unit.pragmas.items()
            for number, note in rewritten.notes
        ]
        # Parameters that need a parse for each value. More are found as the code is lowered.
        self.structural = self.preprocessor.hidden | self.preprocessor.reached_from([name or ""])
        self._programs: dict[tuple[object, ...], Program] = {}

    def programs(
        self, parameters: Mapping[str, Array], rows: int
    ) -> Iterator[tuple[Array, Program | str]]:
        """Row numbers with their program, or with the reason why the compiler rejects them."""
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
            key = (paths[group[0]], *((name, macros[name]) for name in fixed))
            try:
                with _room_to_lower():
                    program = self._programs.get(key) or self._parse(macros)
            except Rejected as rejection:
                alike = len(group) if "#error" in str(rejection) else 1
                yield group[:alike], str(rejection).rstrip(".")
                pending += [group[alike:]] if alike < len(group) else []
                continue
            if fixed == sorted(self.structural & parameters.keys()):
                self._programs[key] = program
                yield group, program
            else:
                pending.append(group)

    def count_parses(self, parameters: Mapping[str, Array], rows: int) -> int:
        fixed = [parameters[name] for name in self.structural & parameters.keys()]
        return len(distinct_rows([self.preprocessor.paths(parameters, rows), *fixed], rows)[0])

    def read(self, parameters: Mapping[str, str]) -> tuple[Syntax, Diagnostics]:
        """The kernel's function in a parse with these values, and that parse's errors."""
        macros = {**parameters, **self.defines}
        parsed = self.unit.parse(macros, epilogue(self.name), guarded=self.preprocessor.may_explode)
        tree = Tree(self.unit, parsed, list(macros))
        diagnostics = Diagnostics(tree, self.preprocessor)
        return find_kernel(tree, self.name, diagnostics), diagnostics

    def _parse(self, parameters: Mapping[str, str]) -> Program:
        kernel, diagnostics = self.read(parameters)
        symbolic = parameters.keys() - self.structural
        try:
            program, escaped = lower(kernel, diagnostics, symbolic, self.args, self.assume)
        except RecursionError:
            raise KernelcastError(f"{kernel.line}: the code is nested too deeply.") from None
        self.structural |= escaped
        if self._lacks_shared_bytes:
            program.assumptions += [
                f"the shared array {buffer.name} gets its size at launch, but shared_bytes is 0"
                for buffer in program.buffers
                if buffer.space == "shared" and buffer.size_bytes is ZERO
            ]
        return program
