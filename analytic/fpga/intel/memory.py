"""Global memory on Intel FPGAs: how many lines the load-store units ask for.

A unit merges what follows in the same 64 bytes into one request: the accesses of the next
work-item, of the next copy of an unrolled loop, or of the next statement. A load also finds the
line of its work-item's last iteration in the unit's cache.
"""

from typing import Any

import numpy as np

from kernelcast.analytic.arrays import Array
from kernelcast.analytic.fpga.intel.plan import LINE_BYTES, SIMD, Hardware
from kernelcast.analytic.fpga.nest import Nest, Site
from kernelcast.analytic.fpga.sampling import Points, chance
from kernelcast.analytic.ir.geometry import THREADS
from kernelcast.analytic.ir.terms import ONE, Term, varies
from kernelcast.analytic.ir.tree import Barrier

# A request that leaves this much memory behind it starts a new burst.
BURST_BYTES = 512


def requests(site: Site, hardware: Hardware) -> Array:
    """Two rows: the lines that the whole launch asks for, and the bursts that they form."""
    nest = site.nest
    gaps = tuple(gap for _, gap in hardware.neighbours(site))
    fresh = _fresh_shares(site, gaps, ONE)
    # Lanes that cannot be merged have a unit each, which sees only its own work-items.
    is_split = (hardware.simd > 1) & ~hardware.lanes_merge(site)
    if is_split.any():
        alone = _fresh_shares(site, gaps, hardware.root.options(SIMD, "mode")[-1])
        fresh = {key: np.where(is_split, alone[key], share) for key, share in fresh.items()}
    share = fresh[None]
    for loop in site.strides:
        # A barrier lets so many work-items in between that the line is gone.
        is_cached = site.reads and not any(isinstance(item, Barrier) for item in loop.items)
        # Otherwise the first copy of each iteration has no neighbour before it.
        unrolled = fresh[loop] + (fresh[None] - fresh[loop]) / hardware.unrolling[loop].copies
        share = np.minimum(share, np.where(is_cached | hardware.is_task, fresh[loop], unrolled))
    # A load moves out of the loops that it does not depend on, as far as none is rolled inside.
    is_hoisted = np.full(nest.table.rows, site.reads and not site.access.volatile)
    for loop in reversed(nest.path):
        if loop in site.strides:
            is_hoisted &= hardware.unrolling[loop].flat
        else:
            share = share / np.where(is_hoisted, np.maximum(loop.trips, 1), 1)
    counts: Array = hardware.work_items * nest.entries * nest.trips * share
    return counts


def _fresh_shares(site: Site, gaps: tuple[int, ...], step: Term) -> dict[Nest | None, Array]:
    """The shares of executions that begin a line and a burst: alone, and with each loop's help."""
    address = site.access.address
    points = Points(site.nest.table, site.nest.loops, [address, step, *site.guards])
    here, active = points.evaluate(address), chance(points.evaluate, site.guards)
    sizes = np.array([LINE_BYTES, BURST_BYTES])[:, None, None]

    def apart(moved: dict[Term, Any]) -> Any:
        there = points.at(moved)
        is_same = there(address) // sizes == here // sizes
        return 1 - is_same * np.minimum(chance(there, site.guards) / np.maximum(active, 1e-9), 1)

    def mean(fresh: Any) -> Array:
        # Too few points may fall on the start of a line, but no new byte is free.
        is_new = THREADS[0] in address.leaves or not varies(address, "thread", "block")
        least = is_new * points.mean(active) * site.access.width / sizes[:, 0]
        return np.asarray(np.maximum([points.mean(row) for row in fresh], least))

    fresh = active * ((here - min(gaps, default=BURST_BYTES)) // sizes != here // sizes)
    if moved := points.previous_work_item(step):
        is_moved = sum(moved[axis] != points.axes[axis] for axis in moved) > 0
        fresh = fresh * np.where(is_moved, apart(moved), 1)
    shares: dict[Nest | None, Array] = {None: mean(fresh)}
    for loop in site.strides:
        at = points.axes[loop.counter]
        shares[loop] = mean(fresh * np.where(at > 0, apart({loop.counter: np.abs(at - 1)}), 1))
    return shares
