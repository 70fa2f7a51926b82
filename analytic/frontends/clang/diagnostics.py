"""Which of clang's errors matter: those that touch the kernel or something that it uses."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn

from kernelcast.analytic.errors import KernelcastError
from kernelcast.analytic.frontends.clang.syntax import Syntax, Tree
from kernelcast.analytic.frontends.clang.variants import Preprocessor
from kernelcast.analytic.spec.bundle import CUT

_ERROR, _FATAL = 3, 4
SCOPES = ("NAMESPACE", "LINKAGE_SPEC", "UNEXPOSED_DECL")
# Errors that some values of the parameters cause, and others do not.
_REJECTION = re.compile(
    r"negative size|array is too large|static assertion|zero.length array|division by zero"
)


class Rejected(KernelcastError):
    """The compiler refuses this configuration, and may accept others."""


@dataclass(frozen=True)
class _Error:
    message: str
    places: list[tuple[str, int]]
    fatal: bool
    is_syntax: bool

    def stop(self) -> NoReturn:
        raise (Rejected if _REJECTION.search(self.message) else KernelcastError)(self.message)

    def within(self, node: Syntax) -> bool:
        start, end = node.cursor.extent.start, node.cursor.extent.end
        name = start.file and start.file.name
        return any(file == name and start.offset <= at <= end.offset for file, at in self.places)


def declarations(scope: Syntax) -> Iterator[Syntax]:
    """The user's declarations at file level, also inside namespaces and extern "C"."""
    for child in scope.children:
        if child.line and child.kind in SCOPES:
            yield from declarations(child)
        elif child.line:
            yield child


class Diagnostics:
    """The errors of one parse."""

    def __init__(self, tree: Tree, preprocessor: Preprocessor) -> None:
        self.tree = tree
        self.preprocessor = preprocessor
        self.errors: list[_Error] = []
        self._checked: set[Syntax] = set()
        for diagnostic in tree.translation_unit.diagnostics:
            if diagnostic.severity >= _ERROR:
                self._add(diagnostic)

    def _add(self, diagnostic: Any) -> None:
        location, unit = diagnostic.location, self.tree.unit
        notes = [note.location for note in diagnostic.children]
        lines = (unit.line(at.file.name, at.line) for at in (location, *notes) if at.file)
        line = next(filter(None, lines), None)
        message = f"{line or unit.bundle.files[0].name}: {diagnostic.spelling}."
        if diagnostic.category_name == "User-Defined Issue":
            if not (own := unit.line(location.file.name, location.line)):
                return  # in a header of ours, which lacks the C library that it asks for
            text = f"{own}: #error {diagnostic.spelling}"
            if text.endswith(CUT):
                raise KernelcastError(f"{text}.")
            if self.preprocessor.decides(location.file.name, own.number):
                raise Rejected(text)
            raise KernelcastError(f"{text}. Does the spec lack a define or an include folder?")
        if any("division by zero" in note.spelling for note in diagnostic.children):
            message = f"{line}: division by zero."
        elif re.search("variable.length array", message):
            message += " Is its size a constant, without a division by zero?"
        if re.search("undeclared|unknown type|no template named", message):
            message += " If it is a macro, set it in parameters or defines."
            if unit.missing_headers:
                message += f" Not found in include_dirs: {', '.join(unit.missing_headers[:5])}."
        # Only a parse error's notes say where it began; other notes point at bystanders.
        related = notes if diagnostic.category_name == "Parse Issue" or not location.file else []
        places = [(at.file.name, at.offset) for at in (location, *related) if at.file]
        broken_directive = (
            diagnostic.category_name.startswith("Lexical") and "unterminated" in message
        )
        self.errors.append(
            _Error(
                message,
                places,
                diagnostic.severity >= _FATAL or broken_directive,
                diagnostic.category_name == "Parse Issue",
            )
        )

    def raise_fatal(self) -> None:
        for error in self.errors:
            if error.fatal:
                raise KernelcastError(error.message)

    def raise_any(self, about: str | None) -> None:
        """Stop at an error that could have hidden a kernel: one next to its name, or of syntax."""
        for error in self.errors:
            near = (self.tree.text(file)[max(at - 200, 0) : at + 200] for file, at in error.places)
            if not about or any(about in text for text in near):
                raise KernelcastError(error.message)
        for error in self.errors:
            if error.is_syntax and "expected '}'" in error.message:
                raise KernelcastError(error.message)

    def check(self, declaration: Syntax) -> None:
        """Stop if a declaration that the kernel needs has an error."""
        if not self.errors or declaration in self._checked or not declaration.line:
            return
        self._checked.add(declaration)
        for error in self.errors:
            if error.within(declaration):
                error.stop()
        # Clang silently drops statements that use an invalid declaration.
        if self._invalid:
            start, end = declaration.cursor.extent.start, declaration.cursor.extent.end
            text = self.tree.text(start.file.name)
            used = self.preprocessor.reached_from([text[start.offset : end.offset]])
            local = {node.name for node in declaration.descendants() if node.kind.endswith("_DECL")}
            for name in sorted(used & self._invalid.keys() - local):
                cause = next(
                    (e for e in self.errors if e.within(self._invalid[name])), self.errors[0]
                )
                cause.stop()

    @cached_property
    def _invalid(self) -> dict[str, Syntax]:
        found = list(declarations(self.tree.root))
        valid = {node.name for node in found if not node.is_invalid}
        return {node.name: node for node in found if node.name not in valid}
