"""The instructions that are left of each operation once the compiler has shared and hoisted."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from kernelcast.analytic.arrays import may_hold
from kernelcast.analytic.counting.accesses import by_runtime
from kernelcast.analytic.counting.compiler import Compilation
from kernelcast.analytic.executor.operators import CONVERT, RECIPROCAL
from kernelcast.analytic.ir.algebra import make, split
from kernelcast.analytic.ir.terms import AXIS_LEAVES, ONE, Term, polynomial, varies
from kernelcast.analytic.ir.tree import Loop, Operation, Path

# With this many copies side by side, ptxas finds pairs of 16-bit operations to pack.
_PACKED_COPIES = 16

Instructions = Iterator[tuple[str, Any]]


def purpose(node: Operation) -> str:
    """What advice could do away with: "division" of integers by a variable, or "conversion"."""
    if node.value.op in ("div", "mod") and "sfu" in dict(node.cost):
        return "division"
    return "conversion" if node.value.op == "convert" else ""


class Operations:
    """Call it on a program's operations in order."""

    def __init__(self, compilation: Compilation) -> None:
        self.compilation, self.execution = compilation, compilation.execution
        self._done: dict[object, Path] = {}

    def __call__(self, node: Operation, path: Path) -> Instructions:
        """Classes of instruction, and how many each execution of the end of the path takes."""
        value, compilation = node.value, self.compilation
        if value.op == "poly" and not node.cost:
            yield from self._polynomial(value, path)
            return
        times = compilation.computed(value, path)
        if value.op in ("div", "mod"):
            yield from self._division(node, path, times)
            return
        loop = path[-1] if path else None
        if value.op == "negative" and isinstance(loop, Loop) and node.line == loop.line:
            times = times / compilation.factor[loop]  # the loop's own test
        if node.cost == (("fp16", 1),) and self.execution.target.capability:
            times = times / np.where(compilation.copies(path) >= _PACKED_COPIES, 2, 1)
        if (
            value.op == "convert"
            and node.cost == CONVERT
            and self.execution.target.capability >= 86
        ):
            yield "int", times  # the ordinary lanes turn integers into floats
        elif may_hold(times):
            yield from ((name, times * count) for name, count in node.cost)

    def _is_new(self, key: object, path: Path) -> bool:
        """Whether no code that always runs before the end of the path has computed it."""
        earlier = self._done.get(key)
        if earlier is not None and path[: len(earlier)] == earlier:
            return False
        self._done[key] = path
        return True

    def _division(self, node: Operation, path: Path, times: Any) -> Instructions:
        divisor, table, cost = node.value.args[1], self.execution.table, dict(node.cost)
        if not divisor.unknown and (varies(divisor, *AXIS_LEAVES) or not table[divisor].all()):
            is_zero = self.execution.is_seen(path, make("zero", divisor), node.line)
            self.execution.reject(is_zero, f"{node.line}: division by zero")
        count: Any = cost.get("int", 0) if self._is_new(node.value.args, path) else 2
        if "sfu" not in cost:
            if not divisor.unknown and not varies(divisor, *AXIS_LEAVES):
                count = np.where(table[divisor] & (table[divisor] - 1), count, 1)
        elif self._is_new(("reciprocal", divisor), path):
            shared = np.minimum(self.compilation.computed(divisor, path), times)
            yield from ((name, shared * each) for name, each in RECIPROCAL)
        # Unrolling may leave a constant divisor.
        yield (
            "int",
            times
            * np.where(
                self.compilation.is_constant(divisor),
                np.minimum(count, 4 if "sfu" in cost else count),
                count,
            ),
        )

    def _polynomial(self, value: Term, path: Path) -> Instructions:
        """One multiply-add for each product that is not constant, as far out as it can move."""
        compilation = self.compilation
        spaces = {atom.data.space for atom in value.args if atom.op == "base"}
        if "private" in spaces:
            return
        deepest: Any = 0.0
        for product, stride in by_runtime(value).items():
            if product is ONE:
                continue
            times, key = compilation.computed(product, path), product
            if product.op == "counter":  # the copies of an unrolled body share one increment
                times = times / compilation.factor[compilation.loops[product]]
                # Addresses that differ by an element size or a constant share their index.
                key = product * abs(next(iter(polynomial(stride).values())))
            deepest = np.maximum(deepest, times)
            if self._is_new(key, path):
                yield "int", times
        if "global" in spaces and self._done.get(varying := split(value)[0]) != path:
            self._done[varying] = path
            yield "int", deepest * 2  # an address has two words
