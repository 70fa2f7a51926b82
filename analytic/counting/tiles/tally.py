"""Adds up a tile program's events, from what one warp does at a node."""

from typing import Any

import numpy as np

from kernelcast.analytic.arrays import Array, Sums
from kernelcast.analytic.counting.execution import Execution, is_certain
from kernelcast.analytic.counting.heaviest import UNEVEN
from kernelcast.analytic.ir.tree import Line, Path
from kernelcast.analytic.profile import EVENTS, WORK


class Tally:
    """`move_to` says where the following events happen."""

    def __init__(self, execution: Execution, line: Line, *, by_line: bool) -> None:
        table, self.warp_size = execution.table, execution.target.warp_size
        self.execution = execution
        self.all_warps = table.blocks * table.threads / self.warp_size
        self.counts = Sums(zip(EVENTS, np.zeros((len(EVENTS), table.rows)), strict=True))
        self.certain = Sums(zip(WORK, np.zeros((len(WORK), table.rows)), strict=True))
        self.by_line: Sums[tuple[Line, str]] | None = Sums() if by_line else None
        self.by_path: dict[Path, Sums[str]] = {}
        self.code_size = np.zeros(table.rows)
        self._often: dict[Path, Array] = {}
        self.move_to((), line)

    def move_to(self, path: Path, line: Line) -> None:
        if path not in self._often:
            frequency = self.execution.frequency(path)
            self._often[path] = frequency.warps * self.all_warps
            if (frequency.peak > UNEVEN).any():
                self.by_path[path] = Sums()
        self.path, self.line, self.often = path, line, self._often[path]

    def total(self, event: str, amount: Any) -> None:
        """Count an amount that is for the whole launch."""
        self.counts.add(event, amount)
        if self.by_line is not None:
            self.by_line.add((self.line, event), amount)
        if self.path in self.by_path:
            self.by_path[self.path].add(event, amount)
        if event in self.certain and is_certain(self.path):
            self.certain.add(event, amount)

    def add(self, event: str, each: Any) -> None:
        self.total(event, each * self.often)

    def issue(self, event: str, each: Any) -> None:
        amount = each * self.often
        self.code_size = self.code_size + each
        self.total(event, amount)
        self.total("instructions", amount)

    def arithmetic(self, name: str, each: Any) -> None:
        self.issue(f"warp_{name}", each)
        self.add(name, each * self.warp_size)

    def shared(self, kind: str, requests: Any, passes: Any) -> None:
        self.issue(f"shared_{kind}_requests", requests)
        self.add(f"shared_{kind}_wavefronts", np.maximum(passes, requests))
