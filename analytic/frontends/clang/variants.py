"""Which configurations can share a parse: those that the preprocessor treats alike."""

import itertools
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

import numpy as np

from kernelcast.analytic.arrays import Array, distinct_rows
from kernelcast.analytic.frontends.clang.unit import ROOT, Unit
from kernelcast.analytic.spec.bundle import DIRECTIVE
from kernelcast.analytic.target import DEVICE_MACROS

_NAME = re.compile(r"[A-Za-z_]\w*")
_DEFINITION = re.compile(r"\s*(\w+)(\([^)]*\))?(.*)", re.DOTALL)
CONDITIONALS = ("if", "ifdef", "ifndef", "elif", "elifdef", "elifndef", "else")
_COMBINATIONS_PER_PARSE, _MOST_TRACED_AHEAD = 512, 16_384
_ATTRIBUTE = re.compile(r"\b_*(?:align(?:as|ed)?|ext_vector_type|vector_size)_*\s*\(")
_DEFAULTS = re.compile(r"\btemplate\s*<[^;{>]*?=")
_FUNCTION_TEMPLATE = re.compile(
    r"\btemplate\s*<[^<>;{}]*>(?:__launch_bounds__\([^;{}()]*\)|[\w\s*&])*?"
    r"\b(?!operator|__launch_bounds__)(?P<name>\w+)\s*\([^;{}()]*\)\s*\{"
)
# Clang's own stack grows with the length of an expression.
_LONG_STATEMENT = 10_000


def macro_text(value: object) -> str:
    """A parameter's value as the text of its macro."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return f"{float(value):.1f}"
    return str(int(value)) if isinstance(value, bool | np.bool_) else str(value)


class Preprocessor:
    """What the directives of a source make of the parameters."""

    def __init__(
        self, unit: Unit, defines: Mapping[str, str], parameters: Mapping[str, Sequence[object]]
    ) -> None:
        self.parameters = parameters
        self.unit = unit
        self.defines = defines
        self.directives = [DIRECTIVE.findall(text) for text in unit.texts]
        self.bodies: dict[str, str] = dict(defines)
        self.functions: set[str] = set()
        for directive, argument in (pair for file in self.directives for pair in file):
            if directive == "define" and (match := _DEFINITION.match(argument)):
                # All definitions of a name count, whichever #if they stand under.
                self.bodies[match[1]] = f"{self.bodies.get(match[1], '')} {match[3]}"
                if match[2]:
                    self.functions.add(match[1])
        self._known: dict[tuple[str, ...], int] = {}
        self._numbers: dict[str, int] = {}

    def reached_from(self, texts: Iterable[str]) -> set[str]:
        """Every name that expanding the texts could meet."""
        reached: set[str] = set()
        pending = [name for text in texts for name in _NAME.findall(text)]
        while pending:
            name = pending.pop()
            if name not in reached:
                reached.add(name)
                pending.extend(_NAME.findall(self.bodies.get(name, "")))
        return reached

    @cached_property
    def may_explode(self) -> bool:
        """Whether expansion could take exponential time: templates, or macros that multiply."""
        sizes: dict[str, int] = {}

        def size(name: str) -> int:
            if name in self.bodies and name not in sizes:
                sizes[name] = 1  # a macro does not expand inside itself
                sizes[name] = 1 + sum(map(size, _NAME.findall(self.bodies[name])))
            return sizes.get(name, 1)

        texts = [*self.unit.texts, *self.defines.values()]
        try:
            if any(size(name) > 10_000 for name in self.bodies):
                return True
        except RecursionError:
            return True
        if any(max(map(len, text.split(";"))) > _LONG_STATEMENT for text in texts):
            return True
        if self._templates_may_explode("\n".join(texts)):
            return True
        call = re.compile(rf"\b(?:{'|'.join(self.functions)})\s*\(")
        nested = [self.bodies[name] for name in self.functions] + [
            text[match.end() : closing(text, match.end())]
            for text in texts
            for match in call.finditer(text)
        ]
        return bool(self.functions) and any(map(call.search, nested))

    def _templates_may_explode(self, text: str) -> bool:
        """Function templates that call no template cannot, and need no trial parse."""
        found = list(_FUNCTION_TEMPLATE.finditer(text))
        if len(found) != len(re.findall(r"\btemplate\b", text)) or "_sequence" in text:
            return True
        names = {match["name"] for match in found}
        bodies = [text[match.end() : closing(text, match.end(), "{}")] for match in found]
        pastes = any("##" in body for body in self.bodies.values())
        return bool(found) and (pastes or not names.isdisjoint(self.reached_from(bodies)))

    @cached_property
    def tested(self) -> set[str]:
        """The names that an #if could depend on."""
        return self.reached_from(
            argument
            for file in self.directives
            for directive, argument in file
            if directive in ("if", "elif")
        )

    @cached_property
    def mentioned(self) -> set[str]:
        """The names whose value the source could read."""
        text = re.sub(r"#\s*ifn?def\s+\w+|defined\s*\(?\s*\w+", "", self.unit.code)
        return self.reached_from([text])

    @cached_property
    def read(self) -> set[str]:
        """The names that code or a condition reads, also by asking whether they are defined."""
        code = (DIRECTIVE.sub(_unless_defining, text) for text in self.unit.texts)
        return self.reached_from(re.sub(r'"[^"\n]*"', "", text) for text in code)

    @cached_property
    def hidden(self) -> set[str]:
        """The names that act where no syntax shows it: pasted, in a string, or in an attribute."""
        gluing = {name for name, body in self.bodies.items() if "#" in body}
        gluing = {name for name in self.bodies if gluing and gluing & self.reached_from([name])}
        arguments = [self.bodies[name] for name in gluing]
        for text in self.unit.texts if gluing else []:
            for call in re.finditer(rf"\b(?:{'|'.join(gluing)})\s*\(", text):
                arguments.append(text[call.end() : closing(text, call.end())])
        for text in self.unit.texts:
            arguments += [text[m.end() : closing(text, m.end())] for m in _ATTRIBUTE.finditer(text)]
            arguments += [_rest_of_list(text, match.end()) for match in _DEFAULTS.finditer(text)]
        return self.reached_from(arguments)

    def paths(self, columns: Mapping[str, Array], rows: int) -> Array:
        """For each configuration, a number for the branches that it takes at every #if."""
        names = [name for name in columns if name in self.tested]
        first, group = distinct_rows([columns[name] for name in names], rows)
        if not names:
            return group
        keys = [
            tuple(f"{name} {macro_text(columns[name][row])}" for name in names) for row in first
        ]
        new = [key for key in keys if key not in self._known]
        if self._known and 0 < len(new) < _COMBINATIONS_PER_PARSE:  # it is asked a few at a time
            new += self._untraced(names, set(new))[: _COMBINATIONS_PER_PARSE - len(new)]
        for start in range(0, len(new), _COMBINATIONS_PER_PARSE):
            self._trace(new[start : start + _COMBINATIONS_PER_PARSE])
        numbers: Array = np.array([self._known[key] for key in keys])[group]
        return numbers

    def branches(self, path: int) -> str:
        """What stands for a number from `paths` in any process."""
        return list(self._numbers)[path] if self._numbers else ""

    def taken(self, macros: Mapping[str, str]) -> set[tuple[int, int]]:
        """The file and the line, from 0, of each conditional that leads into its branch."""
        key = tuple(f"{name} {text}" for name, text in macros.items())
        self._trace([key])
        found = re.findall(r"(\d+)\.(\d+)", self.branches(self._known[key]))
        return {(int(file), int(line)) for file, line in found}

    def decides(self, file: str, number: int) -> bool:
        """Whether a parameter, a define or the device could be why a line is reached."""
        text = self.unit.texts[int(file.removeprefix(ROOT))]
        groups: list[str] = []
        for directive, argument in DIRECTIVE.findall("\n".join(text.split("\n")[:number])):
            if directive.startswith("if"):
                groups.append(argument)
            elif directive in CONDITIONALS and groups:
                groups[-1] += f" {argument}"
            elif directive == "endif" and groups:
                groups.pop()
        names = self.reached_from(groups)
        is_indirect = bool(names & self.bodies.keys() and self.conditions & self.parameters.keys())
        return is_indirect or any(
            n in self.unit.overridden or DEVICE_MACROS.match(n) for n in names
        )

    def _untraced(self, names: list[str], asked: set[tuple[str, ...]]) -> list[tuple[str, ...]]:
        """The space's other combinations, if a few traces cover them. Most of a trace is fixed
        cost.
        """
        options = [[f"{n} {macro_text(value)}" for value in self.parameters[n]] for n in names]
        if math.prod(map(len, options)) > _MOST_TRACED_AHEAD:
            return []
        keys = itertools.product(*options)
        return [key for key in keys if key not in self._known and key not in asked]

    def _trace(self, combinations: list[tuple[str, ...]]) -> None:
        """Run clang's preprocessor over the bare directives, once for each combination.

        Each branch that is taken leaves its file and line in a string literal.
        """
        files = {f"{ROOT}{i}": self._skeleton(i) for i in range(len(self.directives))}
        names = self.unit.overridden | self.conditions & self.bodies.keys()
        run = "".join(
            f"#undef {name}\n" for name in names | {f"__kc_once{i}" for i in range(len(files))}
        )
        files[f"{ROOT}reset"] = run + "".join(f"#define {k} {v}\n" for k, v in self.defines.items())
        named = "".join(f'#include "{ROOT}{i}"\n' for i in range(self.unit.bundle.named))
        qualifier = "__constant" if self.unit.language == "opencl" else "const"
        main = "".join(
            f'#include "{ROOT}reset"\n'
            + "".join(f"#define {definition}\n" for definition in combination)
            + f'{qualifier} char __kc_path{i}[] = ""\n{named};\n'
            for i, combination in enumerate(combinations)
        )
        cursors = list(self.unit.clang(main, files, guarded=self.may_explode).cursor.get_children())
        for combination, cursor in zip(combinations, cursors[-len(combinations) :], strict=True):
            taken = list(cursor.walk_preorder())[-1].spelling
            self._known[combination] = self._numbers.setdefault(taken, len(self._numbers))

    @cached_property
    def conditions(self) -> set[str]:
        """The names that any conditional could depend on."""
        return self.reached_from(
            argument
            for file in self.directives
            for directive, argument in file
            if directive in CONDITIONALS
        )

    def _skeleton(self, position: int) -> str:
        lines = []
        once = False
        text, number, offset = self.unit.texts[position], 0, 0
        for match in DIRECTIVE.finditer(text):
            number, offset = number + text.count("\n", offset, match.start()), match.start()
            directive, argument = match.groups()
            name = _NAME.search(argument)
            if directive in CONDITIONALS:
                lines.append(f'#{directive}{argument}\n"{position}.{number} "')
            elif (
                directive == "endif"
                or (directive == "include" and ROOT in argument)
                or (directive in ("define", "undef") and name and name[0] in self.conditions)
            ):
                lines.append(f"#{directive}{argument}")
            once |= directive == "pragma" and argument.strip() == "once"
        if once:
            lines = [f"#ifndef __kc_once{position}\n#define __kc_once{position}", *lines, "#endif"]
        return "\n".join(lines) + "\n"


def closing(text: str, start: int, pair: str = "()") -> int:
    """The position of the bracket that closes the one just before `start`."""
    depth = 1
    for bracket in re.compile(f"[{pair}]").finditer(text, start):
        depth += 1 if bracket.group() == pair[0] else -1
        if not depth:
            return bracket.start()
    return len(text)


def _rest_of_list(text: str, start: int) -> str:
    """From inside a list of template parameters to its end."""
    angles, parentheses = 1, 0
    for mark in re.compile(r"<<|[<>]=|->|[<>(){;]").finditer(text, start):
        parentheses += (mark[0] == "(") - (mark[0] == ")")
        angles += 0 if parentheses else (mark[0] == "<") - (mark[0] == ">")
        if not angles or mark[0] in "{;":
            return text[start : mark.start()]
    return text[start:]


def _unless_defining(directive: re.Match[str]) -> str:
    return (
        ""
        if directive[1] in ("define", "undef", "include", "error")
        else directive[2].replace('"', " ")
    )
