"""How often each part of a program runs, and what its requests look like."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernelcast.analytic.arrays import Array, ceil_div, quotient, reject
from kernelcast.analytic.counting.sampling import Points, control, control_leaves
from kernelcast.analytic.counting.table import Table
from kernelcast.analytic.counting.transactions import (
    half_warp_transactions,
    l1_passes,
    segments,
    wavefronts,
)
from kernelcast.analytic.ir.geometry import THREADS
from kernelcast.analytic.ir.semantics import ENDLESS
from kernelcast.analytic.ir.terms import is_fixed, leaves_of
from kernelcast.analytic.ir.tree import Access, Branch, Loop, Path, Region
from kernelcast.analytic.profile import LINE_BYTES, SECTOR_BYTES
from kernelcast.analytic.target import Target

_CONFIGS_PER_PASS = 128


@dataclass(frozen=True)
class Frequency:
    """Executions of the end of a path, on average for each warp and each thread of the launch."""

    warps: Array
    threads: Array


class Execution:
    """Runs one program over a table of configurations."""

    def __init__(self, table: Table, target: Target) -> None:
        self.table = table
        self.target = target
        self.problems = np.full(table.rows, "", dtype=object)
        self._sampled: dict[Path, Frequency] = {(): Frequency(*np.ones((2, table.rows)))}
        self._frequencies: dict[Path, Frequency] = {}
        self._trips: dict[tuple[Path, bool], Array] = {}

    def reject(self, rows: Array, reason: str) -> None:
        reject(self.problems, rows, reason)

    def frequency(self, path: Path) -> Frequency:
        if path not in self._frequencies:
            needed, factor = self._split(path, ())
            if needed not in self._sampled:
                self._sample(needed, (), {})
            sampled = self._sampled[needed]
            self._frequencies[path] = Frequency(sampled.warps * factor, sampled.threads * factor)
        return self._frequencies[path]

    def trips(self, path: Path, *, by_thread: bool = False) -> Array:
        """The mean trip count of the loop that ends the path."""
        if (path, by_thread) not in self._trips:
            inner, outer = self.frequency(path), self.frequency(path[:-1])
            self._trips[path, by_thread] = (
                quotient(inner.threads, outer.threads)
                if by_thread
                else quotient(inner.warps, outer.warps)
            )
        return self._trips[path, by_thread]

    def requests(
        self, path: Path, accesses: Sequence[Access], widths: dict[Access, Array]
    ) -> dict[Access, Array]:
        """Means for each request: sectors, lines and L1 passes; or wavefronts and their ideal."""
        needed, _ = self._split(path, accesses)
        return self._sample(needed, accesses, widths)

    def _split(self, path: Path, accesses: Sequence[Access]) -> tuple[Path, Any]:
        """Regions that are the same for all threads are a plain factor, and need no sampling."""
        used = control_leaves(path) | leaves_of(access.address for access in accesses)
        needed: list[Region] = []
        factor: Any = 1.0
        for region in path:
            value = control(region)
            if not is_fixed(value) or (isinstance(region, Loop) and region.counter in used):
                needed.append(region)
            elif isinstance(region, Branch):
                factor = factor * (self.table.evaluate(value) != 0)
            else:
                trips = self.table.evaluate(value)
                if np.count_nonzero(endless := trips >= ENDLESS // 2):
                    self.reject(endless & (factor > 0), _never_ends(region))
                    trips = np.where(endless, 0, trips)
                factor = factor * (trips * (trips > 0))
        return tuple(needed), factor

    def _sample(
        self, path: Path, accesses: Sequence[Access], widths: dict[Access, Array]
    ) -> dict[Access, Array]:
        leaves = control_leaves(path) | leaves_of(access.address for access in accesses)
        table, group = self.table.distinct(leaves)
        used = {a: sorted(set(widths[a].tolist())) if a in widths else [a.width] for a in accesses}
        results: list[dict[object, Array]] = [
            self._pass(table.take(slice(start, start + _CONFIGS_PER_PASS)), path, used)
            for start in range(0, table.rows, _CONFIGS_PER_PASS)
        ]
        whole = results[0]
        if self.table.rows > 1:
            whole = {k: np.concatenate([r[k] for r in results], axis=-1)[..., group] for k in whole}
        for depth in sorted(set(whole["endless"].tolist()) - {0}):
            self.reject(whole["endless"] == depth, _never_ends(path[depth - 1]))
        self._sampled.setdefault(path, Frequency(whole["warps"], whole["threads"]))
        costs = {access: whole[access, options[0]] for access, options in used.items()}
        for access, options in used.items():
            for width in options[1:]:
                costs[access] = np.where(
                    widths[access] == width, whole[access, width], costs[access]
                )
        return costs

    def _pass(
        self, table: Table, path: Path, accesses: dict[Access, list[int]]
    ) -> dict[object, Array]:
        warp_size = self.target.warp_size
        points = Points(table, warp_size, path, list(accesses))

        def total(values: Array) -> Array:
            return np.bincount(points.rows["config"], values, table.rows)

        weight, mask = points.rows["weight"], points.rows["mask"]
        lanes = mask.sum(axis=1)
        taken: Any = 1.0
        if "chance" in points.rows:
            chance = points.rows["chance"] * mask
            taken = 1 - (1 - chance).prod(axis=1)
            points.rows["density"], lanes = (
                chance.sum(axis=1) / np.maximum(lanes, 1),
                chance.sum(axis=1),
            )
        threads = total(weight * lanes)
        if not points.leaves.isdisjoint(THREADS):
            threads = threads * ceil_div(table.threads, warp_size) / table.threads
        result: dict[object, Array] = {
            "warps": total(weight * taken),
            "threads": threads,
            "endless": points.endless,
        }
        if accesses:
            weight = points.thin(weight * taken)
            whole = total(weight)
        for access, widths in accesses.items():
            for width in widths:
                costs = self._request(points, access, width)
                result[access, width] = quotient(
                    np.array([total(weight * c) for c in costs]), whole
                )
        return result

    def _request(self, points: Points, access: Access, width: int) -> Sequence[Any]:
        mask = points.rows["mask"]
        if not varies_by_lane(access) or not len(mask):
            return [1.0] * 3
        addresses = points.evaluate(access.address)
        if np.shape(addresses) != mask.shape:
            addresses = np.broadcast_to(addresses, mask.shape)
        if access.buffer.space == "shared":
            if access.kind == "atomic":  # lanes on one word take turns, and share no broadcast
                addresses = addresses + (np.arange(mask.shape[1]) << 24)
            return (*wavefronts(addresses, mask, width, self.target), 1.0)
        sizes = (4, LINE_BYTES) if access.buffer.space == "constant" else (SECTOR_BYTES, LINE_BYTES)
        if self.target.by_half_warp and access.buffer.space == "global":
            counts = half_warp_transactions(addresses, mask, points.rows[access], width)
        else:
            counts = segments(addresses, mask, points.rows[access], sizes)
        counts.append(l1_passes(addresses, mask, width, self.target))
        if "density" in points.rows:  # a segment is touched if any of its lanes takes the branch
            idle, lanes = 1 - points.rows["density"], mask.sum(axis=1)
            counts = [quotient(c * (1 - idle ** (lanes / c)), 1 - idle**lanes) for c in counts]
        return counts


def varies_by_lane(access: Access) -> bool:
    return not access.address.leaves.isdisjoint(THREADS)


def _never_ends(loop: Region) -> str:
    return f"{loop.line}: the loop does not end"
