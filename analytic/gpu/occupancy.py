"""How many blocks fit on an SM at once, and which resource stops more."""

from dataclasses import dataclass

from numpy.typing import ArrayLike

from kernelcast.analytic.arrays import Array, at, ceil_div
from kernelcast.analytic.devices import GpuDevice
from kernelcast.analytic.tracing import np

LIMITERS = np.array(["warps", "blocks", "registers", "shared"])
UNLIMITED = np.iinfo(np.int64).max
# At these counts per thread, Fermi allocates registers in units twice as large.
FERMI_COARSE_REGISTERS = (21, 22, 29, 30, 37, 38, 45, 46)


@dataclass(frozen=True)
class Occupancy:
    """Residency on one SM. Every array has the broadcast shape of the inputs."""

    blocks: Array
    """Resident blocks; 0 where the block cannot launch."""
    warps: Array
    """Resident warps."""
    fraction: Array
    """Resident warps over the most that the SM holds."""
    limiter: Array
    """The first of "warps", "blocks", "registers" and "shared" that allows no further block."""


def occupancy(
    device: GpuDevice, threads: ArrayLike, registers: ArrayLike, shared_bytes: ArrayLike
) -> Occupancy:
    """Compute occupancy from threads per block, registers per thread and shared bytes per block.

    The kernel is taken to have opted in to the device's largest shared memory. On AMD, `registers`
    are vector registers; scalar ones are not counted.
    """
    threads, registers, shared_bytes = (
        np.asarray(value, dtype=np.int64) for value in (threads, registers, shared_bytes)
    )
    launches = (threads > 0) & (threads <= device.max_threads_per_block)
    warps = ceil_div(np.where(launches, threads, 1), device.warp_size)
    allocated = _round_up(warps, 2) if _allocates_by_block(device) else warps

    nothing = 0 * (threads + registers + shared_bytes)
    by_resource = (
        np.where(launches, device.max_warps_per_sm // allocated, 0),
        _by_block_slots(device, warps),
        _by_registers(device, allocated, registers),
        _by_shared(device, shared_bytes),
    )
    limits = np.array([nothing + limit for limit in by_resource])
    blocks = limits.min(axis=0)
    return Occupancy(
        blocks=blocks,
        warps=blocks * warps,
        fraction=blocks * warps / device.max_warps_per_sm,
        limiter=at(LIMITERS, limits.argmin(axis=0)),
    )


def _by_block_slots(device: GpuDevice, warps: Array) -> Array:
    # AMD's limit is its number of barriers, and a block of one wavefront takes none.
    needs_no_slot = (warps == 1) & (device.family == "amd")
    return np.where(needs_no_slot, UNLIMITED, device.max_blocks_per_sm)


def _by_registers(device: GpuDevice, warps: Array, registers: Array) -> Array:
    capability = device.compute_capability
    needed = np.maximum(registers, 1) * device.warp_size
    if _allocates_by_block(device):
        per_block = _round_up(needed * warps, device.register_unit)
        blocks = device.registers_per_sm // per_block
    else:
        unit: int | Array = device.register_unit
        if capability and capability[0] == 2:
            unit = np.where(np.isin(registers, FERMI_COARSE_REGISTERS), 2 * unit, unit)
        per_warp = _round_up(needed, unit)
        # A warp's registers lie in one scheduler's part of the file, so each part rounds down.
        parts = device.register_parts
        blocks = parts * (device.registers_per_sm // parts // per_warp) // warps
        # GP100 has two parts, but refuses what the other Pascal chips, with four, cannot launch.
        per_block = per_warp * _round_up(warps, 4 if capability == (6, 0) else parts)
    fits = (registers <= device.max_registers_per_thread) & (
        per_block <= device.registers_per_block
    )
    return np.where(registers > 0, np.where(fits, blocks, 0), UNLIMITED)


def _by_shared(device: GpuDevice, shared_bytes: Array) -> Array:
    per_block = _round_up(shared_bytes + device.shared_reserved_bytes, device.shared_unit)
    blocks = device.shared_bytes_per_sm // np.maximum(per_block, 1)
    fits = shared_bytes <= device.shared_bytes_per_block
    return np.where(per_block > 0, np.where(fits, blocks, 0), UNLIMITED)


def _allocates_by_block(device: GpuDevice) -> bool:
    """Capability 1.x hands out registers a block at a time, and warps in pairs."""
    capability = device.compute_capability
    return capability is not None and capability[0] == 1


def _round_up(value: Array, unit: int | Array) -> Array:
    return np.asarray(ceil_div(value, unit) * unit)
