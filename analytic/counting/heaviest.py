"""Where work is uneven: what the warp that has the most does, and what its block does."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache

from kernelcast.analytic.arrays import Array, Sums, at, ceil_div, quotient, rows_where
from kernelcast.analytic.counting.execution import Execution
from kernelcast.analytic.counting.table import Table
from kernelcast.analytic.ir.algebra import Substitution, make
from kernelcast.analytic.ir.geometry import BLOCKS, FLAT_THREAD
from kernelcast.analytic.ir.terms import const, term
from kernelcast.analytic.ir.tree import Branch, Loop, Path, Region
from kernelcast.analytic.tracing import np

# A path whose heaviest warp does no more than this many times the mean counts as even.
UNEVEN = 1.25
# Uneven paths that add less than this share to a warp's work change nothing.
_NOTICEABLE = 0.1
# A wait for global memory takes as long as this many instructions.
_INSTRUCTIONS_PER_WAIT = 100
_PLACE = [term("launch", data=f"heaviest {name}") for name in ("x", "y", "z", "warp")]


def _work(counts: Mapping[str, Array]) -> Array:
    waits = counts.get("global_load_waits", 0)
    return np.asarray(counts.get("instructions", 0) + _INSTRUCTIONS_PER_WAIT * waits)


def heaviest(
    execution: Execution, counts: Mapping[str, Array], by_path: Mapping[Path, Mapping[str, Array]]
) -> tuple[dict[tuple[str, str], Array], Array]:
    """See Profile.excess and Profile.heavy_share. `by_path` holds the uneven paths' counts."""
    table, share = execution.table, np.ones(execution.table.rows)
    if not by_path:
        return {}, share
    found = [execution.frequency(path) for path in by_path]
    is_uneven = np.array([one.peak > UNEVEN for one in found])
    extra = np.array(
        [(one.peak - 1) * _work(c) for one, c in zip(found, by_path.values(), strict=True)]
    )
    extra = extra * is_uneven
    rows = rows_where(is_heavy := extra.sum(axis=0) > _NOTICEABLE * _work(counts))
    if not len(rows):
        return {}, share

    # Run every uneven path again, in the one place where the worst of them peaks.
    place = at(
        np.array([one.place for one in found]), (extra.argmax(axis=0)[rows], slice(None), rows)
    )
    columns = {leaf.data: place[:, axis] for axis, leaf in enumerate(_PLACE)}
    there = Execution(Table({**table.take(rows).columns, **columns}, len(rows)), execution.target)
    pinned = Substitution(dict(zip(BLOCKS, _PLACE, strict=False)))
    warp_size = execution.target.warp_size
    is_the_warp = make("zero", make("div", FLAT_THREAD, const(warp_size)) - _PLACE[-1])
    one_warp = Branch(is_the_warp, next(iter(by_path))[0].line)

    @cache
    def moved(region: Region) -> Region:
        if isinstance(region, Loop):
            return replace(region, trips=pinned(region.trips))
        return replace(region, condition=pinned(region.condition))

    def in_rows(values: Array) -> Array:
        return values if len(rows) == table.rows else np.bincount(rows, values, table.rows)

    excess: Sums[tuple[str, str]] = Sums()
    in_all, in_block = np.zeros((2, len(rows)))
    for (path, amounts), mean, matters in zip(
        by_path.items(), found, is_uneven[:, rows], strict=True
    ):
        own = tuple(map(moved, path))
        warps = ceil_div(there.table.threads, warp_size)
        runs = {
            "block": there.frequency(own).warps,
            "warp": there.frequency((one_warp, *own)).warps * warps,
        }
        ratios = {
            unit: np.where(matters, quotient(n, mean.warps[rows], 1), 1) for unit, n in runs.items()
        }
        for unit, ratio in ratios.items():
            for event, amount in amounts.items():
                part = quotient(amount, counts[event])[rows] * (ratio - 1)
                excess.add((unit, event), in_rows(part))
        work = (_work(amounts) + np.zeros(table.rows))[rows] * matters * (ratios["block"] >= 1)
        in_all, in_block = in_all + work, in_block + work * ratios["block"]
    return dict(excess), np.where(is_heavy, in_rows(quotient(in_all, in_block, 1)), share)
