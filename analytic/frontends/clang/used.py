"""Cuts a source down to what a kernel uses: no host code, comments or other headers.

Saved models, reports and NVIDIA's compiler all get this. It must serve every configuration and
every device, while clang's tree shows only one. So use is traced by name, and a branch that a
parameter or a device could take is kept whole.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from kernelcast.analytic.frontends.clang.diagnostics import SCOPES, declarations
from kernelcast.analytic.frontends.clang.syntax import Syntax, Tree
from kernelcast.analytic.frontends.clang.unit import RENAMED, ROOT
from kernelcast.analytic.frontends.clang.variants import CONDITIONALS, Preprocessor
from kernelcast.analytic.spec.bundle import (
    CUT,
    DIRECTIVE,
    Bundle,
    SourceFile,
    header_of,
    without_comments,
)
from kernelcast.analytic.target import DEVICE_MACROS

_DEVICE_ATTRIBUTES = ("CUDAGLOBAL_ATTR", "CUDADEVICE_ATTR", "CUDACONSTANT_ATTR", "CUDASHARED_ATTR")
_FUNCTIONS = ("FUNCTION_DECL", "FUNCTION_TEMPLATE", "CXX_METHOD", "CONSTRUCTOR", "DESTRUCTOR")
_ALWAYS = "always"

# A file's position in the bundle, and a line's in the file.
Place = tuple[int, int]


@dataclass
class _Piece:
    """Lines that are kept together: if one of `names` is used, or if a line of `body` is kept."""

    lines: set[Place]
    names: set[str] = field(default_factory=set)
    body: set[Place] = field(default_factory=set)


def _span(file: int, first: int, last: int) -> set[Place]:
    return {(file, number) for number in range(first, last + 1)}


def used_source(
    tree: Tree, preprocessor: Preprocessor, taken: Collection[Place], roots: Iterable[str]
) -> Bundle:
    """`taken` holds the conditionals that led into their branch in this parse."""
    bundle = tree.unit.bundle
    extents = (node.cursor.extent for node in declarations(tree.root))
    if any(str(one.start.file) != str(one.end.file) for one in extents):
        return bundle  # an #include completes a declaration, so no file stands on its own
    texts = [without_comments(file.text) for file in bundle.files]
    lines = [text.split("\n") for text in texts]
    declared = list(_declarations(tree.root, lines))
    directives = _Directives(bundle, texts, preprocessor, taken, declared)
    pieces = [*declared, *directives.pieces]

    kept: set[Place] = set()
    used = {_ALWAYS} | preprocessor.reached_from(roots)
    while True:
        # A name that a macro pastes together stands nowhere, so any declaration may be meant.
        pastes = any("##" in preprocessor.bodies.get(name, "") for name in used)
        needed = (
            piece.lines
            for piece in pieces
            if (piece.names and pastes) or piece.names & used or not kept.isdisjoint(piece.body)
        )
        new = set().union(*needed) - kept
        if not new:
            break
        kept |= new
        used |= preprocessor.reached_from(lines[file][number] for file, number in new)

    files = sorted({*range(bundle.named), *(file for file, _ in kept - directives.trailing)})
    stubs = {first for first, condition in directives.cut.items() if condition in kept} - kept

    def rest(position: int) -> SourceFile:
        file = bundle.files[position]
        text = "\n".join(
            line if (position, number) in kept else CUT * ((position, number) in stubs)
            for number, line in enumerate(lines[position])
        )
        includes = tuple((header, files.index(at)) for header, at in file.includes if at in files)
        return SourceFile(file.name, text.rstrip() + "\n", includes)

    return Bundle(tuple(map(rest, files)), bundle.named)


def _declarations(scope: Syntax, lines: list[list[str]]) -> Iterator[_Piece]:
    for node in filter(lambda child: child.line, scope.children):
        start, end = node.cursor.extent.start, node.cursor.extent.end
        position = start.file.name.removeprefix(ROOT) if start.file else ""
        if not position.isdigit():
            continue
        file, first, last = int(position), start.line - 1, end.line - 1
        whole = _span(file, first, last)
        if node.kind not in SCOPES:
            yield _Piece(whole, _names(node), whole)
            continue
        yield from _declarations(node, lines)
        opening = next((n for n in range(first, last + 1) if "{" in lines[file][n]), last)
        yield _Piece(_span(file, first, opening) | {(file, last)}, body=whole)


def _names(node: Syntax) -> set[str]:
    """The names under which device code can reach a declaration."""
    if node.tree.unit.language in ("cuda", "hip") and not any(map(node.child, _DEVICE_ATTRIBUTES)):
        is_constant = "constexpr" in re.split(r"[{=;]", node.text_from_here())[0]
        if node.kind in _FUNCTIONS and not is_constant:
            return set()
    if node.kind == "STATIC_ASSERT":
        return set() if node.is_invalid else {_ALWAYS}
    if node.kind == "USING_DIRECTIVE" or node.name.startswith("operator"):
        return {_ALWAYS}
    constants = (child.name for child in node.children if child.kind == "ENUM_CONSTANT_DECL")
    return {re.split(rf"\W|{RENAMED}", node.name)[0], *constants}


class _Directives:
    """The pieces that the preprocessor's directives make."""

    def __init__(
        self,
        bundle: Bundle,
        texts: list[str],
        preprocessor: Preprocessor,
        taken: Collection[Place],
        declared: list[_Piece],
    ) -> None:
        self.pieces: list[_Piece] = []
        # The first line of each branch that nothing can take, and the line of its condition.
        self.cut: dict[Place, Place] = {}
        # Lines that are no reason to keep their file.
        self.trailing: set[Place] = set()
        self._preprocessor, self._taken = preprocessor, taken
        self._inside = {
            line for piece in declared if piece.body is piece.lines for line in piece.lines
        }
        self._files = [_span(file, 0, text.count("\n")) for file, text in enumerate(texts)]
        self._by_parameter = set(preprocessor.parameters)
        self._by_device = set(preprocessor.defines)
        self._whole: set[int] = set()
        while True:  # a macro that is defined under such a condition is one too
            before = len(self._by_parameter), len(self._by_device), len(self._whole)
            self.pieces.clear()
            for position, file in enumerate(bundle.files):
                self._read(position, texts[position], dict(file.includes))
            if before == (len(self._by_parameter), len(self._by_device), len(self._whole)):
                break

    def _read(self, file: int, text: str, includes: dict[str, int]) -> None:
        # For each open #if, its directives so far: lines, and what becomes of the branch after it.
        groups: list[list[tuple[set[Place], str]]] = []
        tested: list[set[str]] = []
        first, offset, states = 0, 0, {"whole"} if file in self._whole else set()
        if states:
            self.pieces.append(_Piece(self._files[file], {_ALWAYS}))
        for match in DIRECTIVE.finditer(text):
            first, offset = first + text.count("\n", offset, match.start()), match.start()
            kind, argument = match.groups()
            own = _span(file, first, first + argument.count("\n"))
            if kind in ("if", "ifdef", "ifndef"):
                groups.append([])
                tested.append(set())
            around = states | {
                group[-1][1] for group in groups[: -1 if kind in CONDITIONALS else None]
            }
            if kind in CONDITIONALS and groups:
                tested[-1] |= self._preprocessor.reached_from([argument])
                groups[-1].append((own, self._state(tested[-1], (file, first), around)))
            elif kind == "endif" and groups:
                self._close([*groups.pop(), (own, "")], tested.pop())
            elif "cut" not in around:
                self._other(kind, argument, own, around, includes)

    def _state(self, tested: set[str], place: Place, around: set[str]) -> str:
        if around & {"cut", "whole"}:
            return "cut" if "cut" in around else "whole"
        if tested & self._by_parameter:
            return "whole"
        if tested & self._by_device or any(map(DEVICE_MACROS.match, tested)):
            return "device" if place in self._taken else "whole"
        return "taken" if place in self._taken else "cut"

    def _close(self, group: list[tuple[set[Place], str]], tested: set[str]) -> None:
        conditions = set().union(*(lines for lines, _ in group))
        (file, first), (_, last) = min(conditions), max(conditions)
        if {(file, first), (file, last)} <= self._inside:
            return  # it shares the fate of its declaration
        self.pieces.append(_Piece(conditions, tested, _span(file, first, last)))
        self.trailing |= conditions
        for (lines, state), (following, _) in pairwise(group):
            branch = _span(file, max(lines)[1] + 1, min(following)[1] - 1)
            if state == "whole":
                self.pieces.append(_Piece(branch, {_ALWAYS}))
            elif state == "cut" and branch:
                self.cut[min(branch)] = min(lines)

    def _other(
        self, kind: str, argument: str, own: set[Place], around: set[str], includes: dict[str, int]
    ) -> None:
        header = includes.get(header_of(argument) or "")
        if kind in ("define", "undef"):
            name = set(re.findall(r"\w+", argument)[:1])
            self.pieces.append(_Piece(own, name))
            self._by_parameter |= name if "whole" in around else set()
            self._by_device |= name if "device" in around else set()
        elif kind == "include" and header is not None:
            self.pieces.append(_Piece(own, body=self._files[header] - self.trailing))
            self._whole |= {header} if "whole" in around else set()
        elif kind in ("include", "pragma") and own.isdisjoint(self._inside):
            self.pieces.append(_Piece(own, body=self._files[min(own)[0]] - self.trailing))
