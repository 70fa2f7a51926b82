"""Whether a launch fits a GPU, and how many of its blocks run at once."""

from dataclasses import dataclass

import numpy as np

from kernelcast.analytic.arrays import Array, ceil_div, clamp, rows_where
from kernelcast.analytic.devices import GpuDevice
from kernelcast.analytic.gpu.occupancy import Occupancy, occupancy
from kernelcast.analytic.gpu.tensor import matrix_rate
from kernelcast.analytic.ir.tree import MATRIX_TYPES, NARROW_SUMS
from kernelcast.analytic.profile import Profile
from kernelcast.analytic.target import Target

# Where a multiprocessor has one narrow unit for it, a result takes about 48 cycles.
_SLOW_FP64_STEPS = 12.0
# CUDA's limit. AMD's is lower.
_MOST_LOCAL_BYTES = 512 * 1024


@dataclass(frozen=True)
class Residency:
    """How a launch sits on the device. Rows that cannot launch hold placeholders and a reason."""

    reason: Array
    # Whether that reason comes from our reading of the source, and not from the launch's shape.
    is_doubtful: Array
    registers: Array
    # What the resources allow.
    occupancy: Occupancy
    # Blocks and warps on a multiprocessor in a full wave, which a small grid may not fill.
    blocks: Array
    warps: Array
    active_sms: Array


def target_of(device: GpuDevice) -> Target:
    return Target(
        device.target,
        device.warp_size,
        device.banks,
        device.bank_bytes,
        device.max_registers_per_thread,
        device.registers_per_sm,
        device.max_warps_per_sm,
        _SLOW_FP64_STEPS if device.fp64_lanes * 8 < device.fp32_lanes else 2.0,
    )


def residency(profile: Profile, device: GpuDevice) -> Residency:
    reason = profile.problem.copy()

    def reject(where: Array, need: Array, text: str) -> None:
        for row in rows_where(where):
            reason[row] = reason[row] or text.format(int(need[row]))

    def at_most(need: Array, limit: int, what: str) -> None:
        reject(need > limit, need, f"{{:,}} {what}; {device.name} allows {limit:,}")

    threads = profile.threads
    at_most(threads, device.max_threads_per_block, "threads in a block")
    for axis, name in enumerate("xyz"):
        at_most(profile.block[:, axis], device.max_block_dims[axis], f"threads in a block's {name}")
        at_most(profile.grid[:, axis], device.max_grid_dims[axis], f"blocks in the grid's {name}")
    is_possible = (reason == profile.problem) & (profile.counts["instructions"] > 0)
    for element in MATRIX_TYPES:
        if not matrix_rate(device, element):
            work, kind = profile.counts[f"matrix_{element}"], element.removesuffix(NARROW_SUMS)
            reject(work > 0, work, f"{device.name} has no tensor cores for {kind}")
    static = profile.static_shared_bytes
    at_most(static, device.static_shared_bytes_per_block, "bytes of static shared memory")
    at_most(profile.shared_bytes, device.shared_bytes_per_block, "bytes of shared memory")

    at_most(profile.local_bytes, _MOST_LOCAL_BYTES, "bytes of local memory for each thread")
    if device.memory_gib:
        at_most(profile.buffer_bytes, int(device.memory_gib * 2**30), "bytes of buffers")
    # An estimate alone rejects nothing: the registers are cut to what fits, down to the certain.
    warps = ceil_div(profile.warps, device.register_parts) * device.register_parts
    room = device.registers_per_block // warps // device.register_unit * device.register_unit
    registers = np.minimum(profile.registers, room // device.warp_size)
    registers = np.maximum(registers, np.maximum(profile.least_registers, 1))
    fit = occupancy(device, threads, registers, profile.shared_bytes)
    reject(fit.blocks == 0, registers, "{} registers for each thread are too many for this block")

    room = fit.blocks * device.sm_count
    text = "a barrier of the grid needs all blocks resident, and only {:,} fit"
    reject((profile.counts["grid_barriers"] > 0) & (profile.blocks > room), room, text)
    sms = np.minimum(profile.blocks, device.sm_count)
    blocks = clamp(np.ceil(profile.blocks / sms), 1, np.maximum(fit.blocks, 1))
    return Residency(
        reason, is_possible & (reason != ""), registers, fit, blocks, blocks * profile.warps, sms
    )
