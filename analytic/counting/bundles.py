"""Packs a kernel's arithmetic into VLIW bundles, as far as its dependences allow."""

from collections.abc import Mapping

import numpy as np

from kernelcast.analytic.arrays import Array
from kernelcast.analytic.counting.chains import longest_chains
from kernelcast.analytic.counting.compiler import Compilation
from kernelcast.analytic.ir.tree import Operation, Path
from kernelcast.analytic.profile import SLOTS

# The slots that one instruction fills. A bundle has room for one transcendental or conversion.
_WIDTHS = {"fp64": 4, "sfu": SLOTS, "convert": SLOTS}


def bundles(compilation: Compilation, issued: Mapping[tuple[Path, str], Array]) -> Array:
    """Bundles for an average warp, from its instructions by straight-line block and by class.

    A block takes as many bundles as its slots, its longest chain or its loop's recurrence needs.
    """
    total = np.zeros(compilation.table.rows)
    for _, path, depth in longest_chains(compilation, _instructions):
        amounts = {name: amount for (where, name), amount in issued.items() if where == path}
        if not amounts:
            continue
        slots = [amount * _WIDTHS.get(name, 1) for name, amount in amounts.items()]
        wide = sum(amounts.get(name, 0) for name in ("sfu", "convert"))
        packed = np.maximum((sum(slots) - wide * (SLOTS - 1)) / SLOTS, wide)
        chained = depth * compilation.execution.frequency(path).warps
        total = total + np.minimum(np.maximum(packed, chained), sum(amounts.values()))
    return total


def _instructions(node: Operation) -> float:
    return max(sum(count for _, count in node.cost), 1)
