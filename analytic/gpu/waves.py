"""Waves of blocks, pipelines of tiles and the power limit, for source kernels and libraries alike.

The constants were fitted with those of the main model.
"""

from collections.abc import Sequence
from functools import reduce
from typing import Any

from kernelcast.analytic.arrays import Array, quotient
from kernelcast.analytic.devices import GpuDevice
from kernelcast.analytic.profile import SECTOR_BYTES
from kernelcast.analytic.tracing import np

# Busy units get in each other's way: two that are equally busy take 2^(1/3) times as long as one.
OVERLAP = 3.0
# n blocks of s stages overlap their fetches with their work by a norm whose order is n to this
# power, times s.
_BLOCK_EXPONENT = 0.45
# What a round of fetches takes beyond the load's latency.
_ROUND_CYCLES = 210.0
# The most sectors in a cycle between one multiprocessor and the L2.
_SECTORS_PER_CLOCK = 4.0
# A kernel that would draw x times the power limit takes x to the first power as long, since the
# voltage falls with the clock. The second says how sharply that sets in.
_SLOWING, _POWER_EDGE = 0.7, 8.0


def soft_maximum(values: Sequence[Any], power: Any) -> Array:
    """The norm of that order: the sum for 1, and the maximum for a large one."""
    largest = np.maximum(reduce(np.maximum, values), 1e-30)
    return np.asarray(largest * sum((value / largest) ** power for value in values) ** (1 / power))


def l2_bytes_per_cycle(device: GpuDevice, sms: Array) -> Array:
    """For each of that many busy multiprocessors. Fewer of them get more each."""
    own = device.l2_bytes_per_clock
    most = max(_SECTORS_PER_CLOCK * SECTOR_BYTES, own)
    return np.asarray(np.minimum(own * device.sm_count / sms, most))


def dram_bytes_per_cycle(device: GpuDevice) -> float:
    return device.dram_gb_per_s * device.dram_efficiency * 1e3 / device.clock_mhz


def round_trip(device: GpuDevice, missing: Array) -> Array:
    """The cycles until a round of fetches has arrived, where that share misses the L2."""
    return device.l2_latency + _ROUND_CYCLES + missing * (device.dram_latency - device.l2_latency)


def pipelined(working: Array, feeding: Array, delay: Array, blocks: Array, stages: Array) -> Array:
    """The cycles of resident blocks that work, fetch and wait for the exposed part of a fetch."""
    power = np.maximum(blocks, 1) ** _BLOCK_EXPONENT * stages
    return soft_maximum([working, feeding, delay], power)


def throttled(cycles: Array, picojoules: Array, device: GpuDevice) -> Array:
    """The cycles, at the full clock, of work that takes this energy under the power limit."""
    powered = picojoules * (1e-6 * device.clock_mhz / (device.power_watts or np.inf))
    excess = quotient(powered, cycles) ** _POWER_EDGE
    return np.asarray(cycles * (1 + excess) ** (_SLOWING / _POWER_EDGE))
