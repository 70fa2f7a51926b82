"""What the other multiprocessors have already brought into the L2 cache."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from kernelcast.analytic.arrays import Array
from kernelcast.analytic.ir.geometry import BLOCKS, GRID
from kernelcast.analytic.ir.tree import Access
from kernelcast.analytic.profile import SECTOR_BYTES
from kernelcast.datasets.simulator.lanes import Lanes, coordinates, extent

# Beyond this many sectors, fewer blocks of the wave are compared.
_MAX_SECTORS = 2**18


def block_offsets(access: Access, lanes: Lanes, wave: Array) -> Array:
    """How many sectors the first lane's address moves from one block of the wave to the others."""
    axes = {axis: np.ravel(value)[0] for axis, value in lanes.axes.items()}
    axes |= coordinates(wave, BLOCKS, extent(lanes.table, GRID))
    addresses = lanes.at(axes, wave.shape).each(access.address)
    offsets: Array = (addresses - addresses[0]) // SECTOR_BYTES
    return offsets


def dram_shares(
    touched: Iterable[tuple[Access, Array]], offsets: dict[Access, Array]
) -> dict[Access, float]:
    """The part of a miss that one block pays for, where others in its wave want the same data.

    `touched` has one block's sectors. The other blocks are taken to touch the same, shifted.
    """
    alike: dict[tuple[object, ...], list[tuple[Access, Array]]] = defaultdict(list)
    for access, sectors in touched:
        alike[access.buffer, access.kind, offsets[access].tobytes()].append((access, sectors))
    shares: dict[Access, float] = {}
    for requests in alike.values():
        accesses, parts = zip(*requests, strict=True)
        own = np.unique(np.concatenate([part[part >= 0] for part in parts]))
        share = 1.0
        if len(own):
            shifts = offsets[accesses[0]][: max(_MAX_SECTORS // len(own), 2)]
            together = np.sort(np.unique(shifts)[:, None] + own, axis=None)
            share = (1 + np.count_nonzero(np.diff(together))) / (len(shifts) * len(own))
        shares |= dict.fromkeys(accesses, share)
    return shares
