"""How many sectors reach each level of a GPU's memory hierarchy."""

from dataclasses import dataclass

from kernelcast.analytic.arrays import Array, at, clamp, quotient
from kernelcast.analytic.devices import GpuDevice
from kernelcast.analytic.gpu.limits import Residency
from kernelcast.analytic.profile import REUSE_DISTANCES, SECTOR_BYTES, WINDOW_BLOCKS, Profile
from kernelcast.analytic.tracing import np

# The shares of a cache: that blocks can reuse each other's data through, that data may fill and
# still be there for the next launch, and that stays unwritten at the end of a launch.
_WINDOW_SHARE = 1.0
_WARM_SHARE = 1.05
_DIRTY_SHARE = 0.74
# How sharply hits end where the data outgrow a warm cache.
_WARM_EDGE = 12.0


@dataclass(frozen=True)
class Traffic:
    """Sectors for the whole launch."""

    l1_read: Array
    l2_read: Array
    l2_write: Array
    # Reads and writes past the L2. An L3, where there is one, keeps some away from DRAM.
    l3: Array
    dram_read: Array
    dram_write: Array
    # Those of both that no guess of ours, and no cache, could do away with.
    certain_dram: Array


def _kept(distance: Array, capacity: Array | float, edge: float = 3) -> Array:
    """The share of reuse at a distance that a cache catches. Sets and drift soften the edge."""
    kept: Array = 1 / (1 + (distance / np.maximum(capacity, 1)) ** edge)
    return kept


def share_missed(footprint: Array, capacity: int, is_cold: Array | bool = False) -> Array:
    """The share of a launch's bytes that a cache does not hold from the launch before."""
    return np.where(is_cold, 1, 1 - _kept(footprint, capacity * _WARM_SHARE, _WARM_EDGE))


def traffic(profile: Profile, device: GpuDevice, resident: Residency) -> Traffic:
    counts, warp_sectors = profile.counts, device.warp_size * 4 / SECTOR_BYTES
    l1_bytes = np.full(len(profile), float(device.l1_bytes))
    if device.l1_unified:
        shared = resident.occupancy.blocks * (profile.shared_bytes + device.shared_reserved_bytes)
        l1_bytes = np.maximum(l1_bytes - shared, device.l1_bytes - device.shared_bytes_per_sm)
    cached = np.ones(len(profile))
    if not device.l1_caches_global:
        cached = counts["read_only_requests"] / np.maximum(counts["global_load_requests"], 1)

    def caught(capacity: Array) -> Array:
        hits: Array = (profile.block_reuse * _kept(REUSE_DISTANCES, capacity[:, None])).sum(axis=1)
        return hits

    # Local memory is private, so each resident thread has its own copy in the caches.
    local_read, local_write = (
        counts[f"local_{kind}_requests"] * warp_sectors for kind in ("load", "store")
    )
    local_bytes = profile.local_bytes * resident.warps * device.warp_size
    loads = counts["global_load_sectors"]
    l2_read = np.maximum(loads - cached * caught(l1_bytes / resident.blocks), 0)
    # What all blocks read is fetched once by each multiprocessor, or by each wave if it is large.
    common = counts["common_sectors"]
    stays = _kept(common / profile.blocks * SECTOR_BYTES, l1_bytes)
    fetches = stays * resident.active_sms / profile.blocks + (1 - stays) / resident.blocks**0.5
    l2_read = np.maximum(l2_read - cached * common * (1 - fetches), l2_read * fetches)
    if device.architecture == "fermi" and device.l1_caches_global:  # a miss fetches the whole line
        l2_read = l2_read * counts["global_load_lines"] * 4 / np.maximum(loads, 1e-9)
    l2_read = l2_read + local_read * (1 - _kept(local_bytes, l1_bytes))
    atomics = counts["global_atomic_sectors"]

    atomic_share = quotient(atomics, atomics + counts["global_store_sectors"])
    wave = resident.blocks * resident.active_sms
    both = (profile.read_window_sectors + profile.write_window_sectors) * SECTOR_BYTES

    def past(capacity: int) -> tuple[Array, Array]:
        """Blocks that run together share their data, and so do all that fit the cache."""
        size = np.full(len(profile), float(capacity))
        window = np.maximum(
            wave * bool(capacity), _interpolate(size * _WINDOW_SHARE, both, _windows(profile))
        )
        window = clamp(window, 1, profile.blocks)
        read, write = (
            _interpolate(window, _windows(profile), sectors) * profile.blocks / window
            for sectors in (profile.read_window_sectors, profile.write_window_sectors)
        )
        # What the blocks of a wave have in common takes room once, and is fetched again once.
        sharing = np.maximum(read, 1) / np.maximum(
            profile.read_window_sectors[:, 0] * profile.blocks, 1
        )
        room = np.maximum(size / wave / sharing, l1_bytes * cached / resident.blocks)
        lost = profile.block_reuse.sum(axis=1) - caught(room)
        spilt = 1 - _kept(local_bytes * resident.active_sms, size)
        read = np.minimum(read + lost * sharing + local_read * spilt, l2_read)
        read, write = read + write * atomic_share, write + local_write * spilt
        # A warm cache holds data that fit from the launch before. A cold one keeps the last
        # writes beyond the end of this launch.
        missed = share_missed(both[:, -1], capacity, profile.is_cold)
        kept = profile.is_cold * size * _DIRTY_SHARE / SECTOR_BYTES / np.maximum(read + write, 1)
        return read * missed, write * missed * np.maximum(1 - kept, 0)

    l3_read, l3_write = past(device.l2_bytes)
    dram_read, dram_write = past(device.l3_bytes) if device.l3_bytes else (l3_read, l3_write)
    l2_write = counts["global_store_sectors"] + atomics + local_write
    certain = clamp(profile.certain["sectors"], 0, dram_read + dram_write)
    return Traffic(
        loads + local_read, l2_read, l2_write, l3_read + l3_write, dram_read, dram_write, certain
    )


def _windows(profile: Profile) -> Array:
    windows: Array = np.minimum(WINDOW_BLOCKS, profile.blocks[:, None])
    return windows


def _interpolate(x: Array, xs: Array, ys: Array) -> Array:
    """Row by row, on logarithmic scales, and constant beyond the ends."""
    upper = clamp((xs < x[:, None]).sum(axis=1), 1, xs.shape[1] - 1)
    rows = np.arange(len(x))
    x0, x1, y0, y1 = (
        np.maximum(at(a, (rows, i)), 1e-9) for a in (xs, ys) for i in (upper - 1, upper)
    )
    along = np.log(np.maximum(x, 1e-9) / x0) / np.maximum(np.log(x1 / x0), 1e-9)
    values: Array = y0 * (y1 / y0) ** clamp(along, 0, 1)
    return np.where(values > 1e-8, values, 0)
