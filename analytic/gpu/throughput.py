"""The main GPU model: what each unit has to do, and how much waiting the resident warps hide.

A multiprocessor is a closed queueing network. Its customers are the resident warps, or whole blocks
where barriers tie warps together. With X cycles of work for the busiest units and Z cycles of
waiting for each customer, n customers take about (X^p + Z^p)^(1/p) with p = sqrt(n): the sum for
one customer, and the maximum for many. That is close to the machine-repairman model.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from kernelcast.analytic.arrays import Array, clamp
from kernelcast.analytic.devices import GpuDevice
from kernelcast.analytic.gpu.caches import Traffic
from kernelcast.analytic.gpu.limits import Residency
from kernelcast.analytic.gpu.totals import total
from kernelcast.analytic.profile import LINE_BYTES, SECTOR_BYTES, TENSOR_FMAS, Profile

# Busy units get in each other's way: two that are equally busy take 2^(1/3) times as long as one.
_OVERLAP = 3.0
# Independent instructions that a warp has at hand, which divide the ALU's latency,
_PARALLEL_INSTRUCTIONS = 4.0
# and the same for reads of shared memory between barriers.
_PARALLEL_SHARED_READS = 2.0
# Barriers tie a block's warps together, but they drift apart in between. A block of w warps hides
# as much as w to this power independent ones: 1 would be no tie, and 0 lockstep.
_DRIFT_EXPONENT = 0.25
# Without an L1 for global loads, a request crosses the texture path, which takes this many passes.
_UNCACHED_PASSES = 1.5
# The most lines whose misses count as independent chances of a long wait.
_INDEPENDENT_LINES = 8
_WORD_BYTES, _HALVES_PER_INSTRUCTION = 4, 2
_SECTORS_PER_CLOCK = 2  # between one multiprocessor and the L2
_ATOMIC_CYCLES = 2.0  # at the L2, for each request to one address
# An estimate: to the L2 and back for the fence, for the atomic and for the last poll.
_GRID_BARRIER_TRIPS = 3

Counts = Mapping[str, Array]


@dataclass(frozen=True)
class Timing:
    """Cycles for the launch. Units overlap; latency and those after it add to them."""

    components: dict[str, Array]
    cycles: Array
    waves: Array


def soft_maximum(values: list[Array], power: Any) -> Array:
    stacked = np.array(values)
    largest = np.maximum(stacked.max(axis=0), 1e-30)
    combined: Array = largest * ((stacked / largest) ** power).sum(axis=0) ** (1 / power)
    return combined


def _units(counts: Counts, device: GpuDevice) -> dict[str, Array]:
    """The cycles that one multiprocessor's units would need for all the work of the launch."""
    lanes = device.warp_size

    local, remote = (total(counts, space, "requests") for space in ("local", "global"))
    slot = lanes / device.lsu_lanes
    # An atomic reads and then writes.
    wavefronts = total(counts, "shared", "wavefronts") + counts["shared_atomic_wavefronts"]
    # A request passes the L1 a line at a time, and no faster than its data path.
    passes = total(counts, "global", "lines") + counts["global_replays"]
    if device.family == "nvidia":
        passes = passes * max(
            LINE_BYTES / device.l1_bytes_per_clock,
            1 if device.l1_caches_global else _UNCACHED_PASSES,
        )
    l1_bytes = total(counts, "global", "sectors") * SECTOR_BYTES
    integer = counts["warp_int"] * device.int_shares_fp32
    return {
        "issue": counts["instructions"] / device.issue_per_clock,
        "fp32": (
            (counts["warp_fp32"] + integer) / device.fp32_lanes
            + counts["warp_fp16"] * _HALVES_PER_INSTRUCTION / device.fp16_lanes
        )
        * lanes,
        "fp64": counts["warp_fp64"] * lanes / device.fp64_lanes,
        "int": counts["warp_int"] * lanes / device.int_lanes,
        "sfu": (
            counts["warp_sfu"] / device.sfu_lanes + counts["warp_convert"] / device.convert_lanes
        )
        * lanes,
        "tensor": counts["warp_tensor"]
        * TENSOR_FMAS
        / (device.tensor_fma_per_clock or device.fp32_lanes),
        "load_store": (remote + local + counts["constant_requests"]) * slot,
        "shared": np.maximum(
            wavefronts * device.banks * _WORD_BYTES / device.shared_bytes_per_clock,
            total(counts, "shared", "requests") * slot,
        )
        + counts["warp_shuffle"] * lanes / device.shuffle_lanes,
        "l1": np.maximum(passes, l1_bytes / device.l1_bytes_per_clock)
        + local * lanes * _WORD_BYTES / device.l1_bytes_per_clock,
    }


def _busy(cycles: Counts, device: GpuDevice, uneven: Array) -> Array:
    """All units together. `uneven` is the fullest scheduler's warps over the mean."""
    arithmetic = reduce(np.maximum, [cycles[name] for name in ("issue", "fp32", "int", "tensor")])
    requests = np.maximum(cycles["load_store"], cycles["l1"])
    # On NVIDIA's chips, shared memory and the L1 are one pipeline.
    memory = (
        [requests + cycles["shared"]] if device.family == "nvidia" else [requests, cycles["shared"]]
    )
    others = [cycles[name] for name in ("fp64", "sfu", "l2", "dram")]
    return soft_maximum([arithmetic * uneven, *memory, *others], _OVERLAP)


def _chip(profile: Profile, device: GpuDevice, flow: Traffic, sms: Array) -> dict[str, Array]:
    """As `_units`, for what all multiprocessors share. Fewer of them get more of it each."""
    l2_rate = np.minimum(
        device.l2_bytes_per_clock * device.sm_count / sms, _SECTORS_PER_CLOCK * SECTOR_BYTES
    )
    l2 = (flow.l2_read + flow.l2_write) * SECTOR_BYTES
    dram = (flow.dram_read + flow.dram_write) * SECTOR_BYTES
    dram_ns = dram / (device.dram_gb_per_s * device.dram_efficiency)
    if device.l3_bytes:
        dram_ns = np.maximum(dram_ns, flow.l3 * SECTOR_BYTES / device.l3_gb_per_s)
    return {
        "l2": l2 / np.maximum(l2_rate, device.l2_bytes_per_clock)
        + profile.counts["atomic_chain"] * _ATOMIC_CYCLES * sms,
        "dram": dram_ns * device.clock_mhz / 1e3 * sms,
    }


def _load_latency(counts: Counts, device: GpuDevice, flow: Traffic) -> Array:
    """A warp waits for the slowest of the loads that it has in flight."""
    together = counts["global_load_sectors"] / np.maximum(counts["global_load_waits"], 1e-9)
    lines = clamp(together * SECTOR_BYTES / LINE_BYTES, 1, _INDEPENDENT_LINES)
    to_l2, to_dram = (
        1 - (1 - clamp(sectors / np.maximum(flow.l1_read, 1e-9), 0, 1)) ** lines
        for sectors in (flow.l2_read, flow.dram_read)
    )
    latency: Array = (
        device.l1_latency
        + to_l2 * (device.l2_latency - device.l1_latency)
        + to_dram * (device.dram_latency - device.l2_latency)
    )
    return latency


def _stalls(counts: Counts, device: GpuDevice, load_latency: Array) -> Array:
    """The cycles that all warps would take, each alone on a multiprocessor."""
    stalls: Array = (
        counts["global_load_waits"] * load_latency
        + counts["shared_load_waits"] * device.shared_latency
        + counts["instructions"] * device.alu_latency / _PARALLEL_INSTRUCTIONS
    )
    return np.maximum(stalls, counts["clock_wait_cycles"])


def timing(profile: Profile, device: GpuDevice, resident: Residency, flow: Traffic) -> Timing:
    counts, blocks, sms = profile.counts, profile.blocks, resident.active_sms
    warps, latency = blocks * profile.warps, _load_latency(counts, device, flow)
    units = _units(counts, device) | _chip(profile, device, flow, sms)
    per_block = {name: cycles / blocks for name, cycles in units.items()}
    # Between barriers the slowest warp counts, however many others have nothing to do.
    stalls = (
        _stalls(counts, device, latency)
        + profile.idle("instructions") * device.alu_latency
        + profile.idle("shared_wavefronts") * device.shared_latency / _PARALLEL_SHARED_READS
    ) / warps
    barriers = counts["barriers"] / warps * device.barrier_latency
    is_tied = counts["barriers"] > 0

    def wave(count: Array, work: Counts, waits: Array) -> tuple[Array, Array]:
        """The cycles for that many blocks on one multiprocessor, and the units' part of them."""
        own = np.maximum(count * profile.warps, 1)
        # Each scheduler has its own warps and arithmetic, and the fullest one finishes last.
        uneven = np.ceil(own / device.schedulers) * device.schedulers / own
        busy = _busy(work, device, uneven) * count
        customers = np.where(is_tied, np.maximum(count, 1) * profile.warps**_DRIFT_EXPONENT, own)
        return soft_maximum([busy, waits + barriers], np.sqrt(customers)), busy

    def fullest(count: Array, work: Counts, waits: Array) -> Array:
        """The cycles of the multiprocessor that gets the most of that many blocks."""
        full, left = np.divmod(np.ceil(count / sms), resident.blocks)
        whole, last = (wave(some, work, waits)[0] for some in (resident.blocks, left))
        return np.asarray(full * whole + last * (left > 0))

    (whole, busy), waves = wave(resident.blocks, per_block, stalls), blocks / sms / resident.blocks
    even = slowest = np.maximum(fullest(blocks, per_block, stalls), whole * waves)
    if profile.excess:  # the launch lasts at least as long as its heaviest blocks would alone
        heavy, like = np.ceil(blocks * profile.heavy_share - 1e-6), profile.heaviest("block")
        work = {name: cycles / blocks for name, cycles in _units(like, device).items()}
        work |= {name: per_block[name] for name in units.keys() - work.keys()}
        waits = np.maximum(_stalls(profile.heaviest("warp"), device, latency) / warps, stalls)
        slowest = np.maximum(even, fullest(heavy, work, waits))

    # At a barrier of the grid, each block adds to one counter and then polls it.
    meeting = _GRID_BARRIER_TRIPS * device.l2_latency + blocks * _ATOMIC_CYCLES
    meetings = counts["grid_barriers"] / warps * meeting
    exposed = (whole - busy) * waves / np.maximum(stalls + barriers, 1e-9)
    launch = np.full(len(profile), device.launch_us * device.clock_mhz)
    components = {name: cycles / sms for name, cycles in units.items()} | {
        "latency": exposed * stalls,
        "barriers": exposed * barriers + meetings,
        "imbalance": slowest - even,
        "tail": even - whole * waves,
        "launch": launch,
    }
    return Timing(components, slowest + meetings + launch, waves)
