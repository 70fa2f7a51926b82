"""The lists of values in a T1 file, such as [2**i for i in range(8)], evaluated within limits."""

import ast
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

import numpy as np

from kernelcast.analytic.errors import KernelcastError
from kernelcast.analytic.spec.expressions import evaluate_node, evaluating, parse

# For a list of values: its items, and the names, numbers and operators evaluated to build it.
MAX_VALUES, MAX_STEPS = 10_000, 200_000


def evaluate_list(text: str) -> list[int | float | str]:
    """Evaluate a list made of literals, range(), comprehensions, list(), sorted() and +."""
    node = parse(text)
    with evaluating(text):
        return _Lists().items(node, {})


class _Lists:
    """Builds one list, within MAX_VALUES and MAX_STEPS."""

    def __init__(self) -> None:
        self.steps = 0

    def spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > MAX_STEPS:
            raise KernelcastError(f"the list takes more than {MAX_STEPS:,} steps to build.")

    def item(self, node: ast.expr, names: Mapping[str, Any]) -> Any:
        self.spend(sum(1 for _ in ast.walk(node)))
        value = np.asarray(evaluate_node(node, names))
        if value.ndim or (value.dtype.kind == "f" and not np.isfinite(value)):
            raise KernelcastError(f"{ast.unparse(node)} is not one finite number or text.")
        return value.item()

    def items(self, node: ast.expr, names: Mapping[str, Any]) -> list[Any]:
        found = list(islice(self._generate(node, names), MAX_VALUES + 1))
        if len(found) > MAX_VALUES:
            raise KernelcastError(f"a list has more than {MAX_VALUES:,} values.")
        self.spend(len(found))
        return found

    def _generate(self, node: ast.expr, names: Mapping[str, Any]) -> Iterable[Any]:
        match node:
            case ast.List(items) | ast.Tuple(items):
                return (self.item(item, names) for item in items)
            case ast.Call(ast.Name(id="range"), arguments, []):
                return range(*(self.item(argument, names) for argument in arguments))
            case ast.Call(ast.Name(id="list" | "tuple" | "sorted" as name), [inner], []):
                return (sorted if name == "sorted" else list)(self.items(inner, names))
            case ast.BinOp(left, ast.Add(), right):
                return self.items(left, names) + self.items(right, names)
            case ast.ListComp(item, loops) | ast.GeneratorExp(item, loops):
                return (self.item(item, scope) for scope in self._scopes(loops, names))
        raise KernelcastError(
            f"{ast.unparse(node)!r} is not a list. Use [...], range(), a comprehension, list(), "
            "sorted() or a sum of these."
        )

    def _scopes(
        self, loops: list[ast.comprehension], names: Mapping[str, Any]
    ) -> Iterator[Mapping[str, Any]]:
        if not loops:
            yield names
            return
        loop = loops[0]
        if not isinstance(loop.target, ast.Name):
            raise KernelcastError(f"a `for` takes one name, not {ast.unparse(loop.target)}.")
        for value in self.items(loop.iter, names):
            scope = {**names, loop.target.id: value}
            if all(self.item(test, scope) for test in loop.ifs):
                yield from self._scopes(loops[1:], scope)
