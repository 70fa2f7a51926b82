"""Packs a kernel's arithmetic into VLIW bundles, as far as its dependences allow."""

import math
from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from kernelcast.analytic.arrays import Array
from kernelcast.analytic.counting.compiler import Compilation
from kernelcast.analytic.ir.terms import Term
from kernelcast.analytic.ir.tree import Loop, Operation, Path
from kernelcast.analytic.profile import SLOTS

# The slots that one instruction fills. A bundle has room for one transcendental or conversion.
_WIDTHS = {"fp64": 4, "sfu": SLOTS, "convert": SLOTS}


def bundles(compilation: Compilation, issued: Mapping[tuple[Path, str], Array]) -> Array:
    """Bundles for an average warp, from its instructions by straight-line block and by class.

    A block takes as many bundles as its slots, its longest chain or its loop's recurrence needs.
    """
    blocks: dict[Path, list[Operation]] = defaultdict(list)
    for node, path in compilation.nodes:
        if isinstance(node, Operation):
            blocks[path].append(node)
    computed = {node.value for nodes in blocks.values() for node in nodes}
    total = np.zeros(compilation.table.rows)
    for path, nodes in blocks.items():
        amounts = {name: amount for (where, name), amount in issued.items() if where == path}
        if not amounts:
            continue
        # Unrolled copies overlap, except for what each needs from the one before.
        depth = max(_depths(nodes, computed, None).values()) / compilation.copies(path)
        for top, bottom in path[-1].carried if path and isinstance(path[-1], Loop) else ():
            if top.unknown:
                depth = np.maximum(depth, _depths(nodes, computed, top).get(bottom, 0))
        slots = [amount * _WIDTHS.get(name, 1) for name, amount in amounts.items()]
        wide = sum(amounts.get(name, 0) for name in ("sfu", "convert"))
        packed = np.maximum((sum(slots) - wide * (SLOTS - 1)) / SLOTS, wide)
        chained = depth * compilation.execution.frequency(path).warps
        total += np.minimum(np.maximum(packed, chained), sum(amounts.values()))
    return total


def _depths(nodes: list[Operation], computed: set[Term], start: Term | None) -> dict[Term, float]:
    """The longest chain of the block's operations to each value, from `start` or from anywhere."""
    outside = 0.0 if start is None else -math.inf
    depths: dict[Term, float] = {start: 0.0} if start else {}

    def depth(value: Term) -> float:
        if value not in depths:
            depths[value] = outside if value in computed else inputs(value)
        return depths[value]

    def inputs(value: Term) -> float:
        return max(map(depth, value.args), default=outside)

    for node in nodes:
        depths[node.value] = inputs(node.value) + max(sum(count for _, count in node.cost), 1)
    return depths
