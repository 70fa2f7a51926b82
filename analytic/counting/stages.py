"""Splits the counts at the barriers, and finds how many of a block's warps work in each stage."""

from typing import Any

import numpy as np

from kernelcast.analytic.arrays import Array, Sums, quotient
from kernelcast.analytic.counting.compiler import Compilation
from kernelcast.analytic.ir.tree import Barrier, Node, Path, Signal

# Later stages are counted with the last, which bounds the memory for a whole space.
MAX_STAGES = 32
_ON_ALL_WARPS = ("instructions", "shared_wavefronts")


class Stages:
    """A stage is the code between two barriers in the source. A loop's iterations share theirs."""

    def __init__(self, compilation: Compilation) -> None:
        self.execution = compilation.execution
        self._stage: dict[Node, int] = {}
        self._synchronised = {
            region
            for node, path in compilation.nodes
            if isinstance(node, Barrier | Signal)
            for region in path
        }
        stage = 0
        for node, _ in compilation.nodes:
            self._stage[node] = stage
            stage = min(stage + isinstance(node, Barrier), MAX_STAGES - 1)
        self._amounts: Sums[tuple[int, Path, str]] = Sums()
        self._shares: dict[Path, Array] = {(): np.ones(self.execution.table.rows)}
        self.place: tuple[int, Path] = (0, ())

    def move_to(self, node: Node | None, path: Path) -> None:
        """What is added from here on belongs to this node, or to the first stage without one."""
        self.place = (self._stage[node] if node else 0, path)

    def add(self, quantity: str, amount: Any) -> None:
        self._amounts.add((*self.place, quantity), amount)

    def totals(self) -> dict[tuple[int, str], Array]:
        """See Profile.by_stage."""
        totals: Sums[tuple[int, str]] = Sums()
        for (stage, path, quantity), amount in self._amounts.items():
            totals.add((stage, quantity), amount)
            if quantity in _ON_ALL_WARPS:
                totals.add(
                    (stage, f"{quantity}_on_all_warps"), quotient(amount, self._active_share(path))
                )
        nothing = np.zeros(self.execution.table.rows)
        return {key: nothing + amount for key, amount in totals.items()}

    def _active_share(self, path: Path) -> Array:
        """The share of warps that reach the end of the path between two barriers."""
        if path not in self._shares:
            share = self._active_share(path[:-1])
            if path[-1] not in self._synchronised:
                share = share * np.minimum(self.execution.trips(path), 1)
            self._shares[path] = share
        return self._shares[path]
