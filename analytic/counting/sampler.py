"""Measures one path and its requests, with more and more points until the result is precise."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from kernelcast.analytic.arrays import Array, at, ceil_div, quotient, rows_where
from kernelcast.analytic.counting.controls import control, is_stepped
from kernelcast.analytic.counting.sampling import GROWTH, Points
from kernelcast.analytic.counting.table import Table
from kernelcast.analytic.counting.transactions import (
    half_warp_transactions,
    l1_passes,
    most_alike,
    segments,
    wavefronts,
)
from kernelcast.analytic.ir.evaluate import by_axis
from kernelcast.analytic.ir.geometry import THREADS
from kernelcast.analytic.ir.terms import is_fixed, varies
from kernelcast.analytic.ir.tree import Access, Path
from kernelcast.analytic.profile import LINE_BYTES, SECTOR_BYTES
from kernelcast.analytic.target import Target
from kernelcast.analytic.tracing import np

_CONFIGS_PER_PASS = 128
# Sampling goes on until its standard error is this small. Beyond twice that, a note says so.
TOLERANCE = 0.01
# The same for what a request costs. That error ignores the strata, and so overstates.
_ADDRESS_TOLERANCE = 0.02
# The greatest effort, and that where loops must be stepped through.
EFFORT, _EFFORT_STEPPED = 2, 1


@dataclass(frozen=True)
class Sampler:
    """Its result has the fields of a Frequency, the "error", the depth of an "endless" loop, and
    by an access's position and width the costs of a request.
    """

    target: Target
    path: Path
    # With the widths that each is tried at.
    accesses: Mapping[Access, Sequence[int]]
    # The most that it takes.
    effort: int

    def __call__(self, table: Table, effort: int = 0) -> dict[object, Array]:
        step = max(_CONFIGS_PER_PASS // GROWTH**effort, 1)
        parts = [
            self._pass(table.take(slice(start, start + step)), effort)
            for start in range(0, table.rows, step)
        ]
        whole = parts[0]
        if len(parts) > 1:
            whole = {key: np.concatenate([part[key] for part in parts], axis=-1) for key in whole}
        rough = rows_where(whole["error"] > TOLERANCE)
        if len(rough) and effort < min(self.effort, _greatest_effort(self.path)):
            if len(rough) == table.rows:
                return self(table, effort + 1)
            for key, values in self(table.take(rough), effort + 1).items():
                whole[key] = whole[key].astype(values.dtype)
                whole[key][..., rough] = values
        return whole

    def _pass(self, table: Table, effort: int) -> dict[object, Array]:
        warp_size, accesses = self.target.warp_size, self.accesses
        points = Points(table, warp_size, self.path, list(accesses), effort)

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
        warps, (most, place) = total(weight * taken), points.peak(weight * taken)
        result: dict[object, Array] = {
            "warps": warps,
            "peak": quotient(most, warps, 1),
            "place": place,
            "error": np.maximum(points.error(weight * taken), points.error(weight * lanes)),
            "threads": threads,
            "endless": points.endless,
        }
        if accesses:
            weight = points.thin(weight * taken)
            whole = total(weight)
        for position, (access, widths) in enumerate(accesses.items()):
            for width in widths:
                costs = self._request(points, access, width)
                means = quotient(np.array([total(weight * c) for c in costs]), whole)
                result[position, width] = means
                if np.ndim(costs[0]) and not _is_random(access):
                    misses = weight * (costs[0] - at(means[0], points.rows["config"]))
                    error = quotient(np.sqrt(total(misses**2)), whole * means[0])
                    if (
                        not effort
                        and access.buffer.space == "global"
                        and points.may_hide_patterns(access)
                    ):
                        error = np.maximum(error, 1.5 * _ADDRESS_TOLERANCE)
                    error = error * (points.samples(access) * TOLERANCE / _ADDRESS_TOLERANCE)
                    result["error"] = np.maximum(result["error"], error)
        return result

    def _request(self, points: Points, access: Access, width: int) -> Sequence[Any]:
        mask = points.rows["mask"]
        if not varies_by_lane(access) or not points.count:
            return [1.0] * 3
        addresses = points.evaluate(access.address)
        if np.shape(addresses) != mask.shape:
            addresses = np.broadcast_to(addresses, mask.shape)
        if access.lanes:
            mask = mask & (np.arange(mask.shape[1]) < access.lanes)
        if access.buffer.space == "shared":
            if access.kind == "atomic":
                return (
                    *wavefronts(addresses, mask, width, self.target),
                    most_alike(addresses, mask),
                )
            return (*wavefronts(addresses, mask, width, self.target), 1.0)
        sizes = (4, LINE_BYTES) if access.buffer.space == "constant" else (SECTOR_BYTES, LINE_BYTES)
        if self.target.by_half_warp and access.buffer.space == "global":
            counts = half_warp_transactions(addresses, mask, points.rows[access], width)
        else:
            counts = segments(addresses, mask, points.rows[access], sizes)
        if access.kind == "atomic":
            counts.append(most_alike(addresses, mask))
        else:
            counts.append(l1_passes(addresses, mask, width, self.target))
        if "density" in points.rows:  # a segment is touched if any of its lanes takes the branch
            idle, lanes = 1 - points.rows["density"], mask.sum(axis=1)
            counts = [quotient(c * (1 - idle ** (lanes / c)), 1 - idle**lanes) for c in counts]
        return counts


def varies_by_lane(access: Access) -> bool:
    return not access.address.leaves.isdisjoint(THREADS)


def _greatest_effort(path: Path) -> int:
    if any(is_stepped(control(region)) and not is_fixed(control(region)) for region in path):
        return _EFFORT_STEPPED
    return EFFORT


def _is_random(access: Access) -> bool:
    return any(part.unknown and varies(part, "thread") for part in by_axis(access.address))
