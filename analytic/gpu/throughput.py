"""The main GPU model: what each unit has to do, and how much waiting the resident warps hide.

A multiprocessor is a closed queueing network. Its customers are the resident warps, or whole blocks
where barriers tie warps together. With X cycles of work for the busiest units and Z cycles of
waiting for each customer, n customers take about (X^p + Z^p)^(1/p) where p grows with n: the sum
for one customer, and the maximum for many. That is close to the machine-repairman model.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

from kernelcast.analytic.arrays import Array, clamp, quotient
from kernelcast.analytic.devices import GpuDevice
from kernelcast.analytic.gpu.caches import Traffic
from kernelcast.analytic.gpu.limits import Residency
from kernelcast.analytic.gpu.tensor import busy_cycles, multiply_adds, picojoules
from kernelcast.analytic.gpu.totals import total
from kernelcast.analytic.gpu.waves import (
    OVERLAP,
    dram_bytes_per_cycle,
    l2_bytes_per_cycle,
    pipelined,
    round_trip,
    soft_maximum,
    throttled,
)
from kernelcast.analytic.profile import LINE_BYTES, SECTOR_BYTES, Profile
from kernelcast.analytic.tracing import np

# The numbers below were fitted together to public measurements; docs/models.md has the method.

# n customers hide waiting as in the formula above, with p = n to this power.
_QUEUE_EXPONENT = 0.35
# Barriers tie a block's warps together, but they drift apart in between. A block of w warps hides
# as much as w to this power independent ones: 1 would be no tie, and 0 lockstep.
_DRIFT_EXPONENT = 0.07

# For a warp alone: what a branch adds, and the share of shared memory's latency that its other
# instructions leave exposed.
_BRANCH_CYCLES = 24.0
_SHARED_SHARE = 0.62
# Independent instructions that a warp has at hand, which divide the ALU's latency, and the same
# for reads of shared memory while other warps wait at a barrier.
_PARALLEL_INSTRUCTIONS = 1.7
_PARALLEL_SHARED_READS = 4.0
# The most lines whose misses count as independent chances of a long wait.
_INDEPENDENT_LINES = 8

# Without an L1 for global loads, a request crosses the texture path, which takes this many passes.
_UNCACHED_PASSES = 1.5
_CONSTANT_CYCLES = 2.3
# In sectors read: what the L2 spends on a sector written, and on each line of a request,
_WRITE_SECTORS = 0.25
_LINE_SECTORS = 0.1
# and what the DRAM spends more on a sector that is alone in its line.
_SPARSE_SECTORS = 0.5

# An atomic's step at the L2: in the queue of one line, and for each multiprocessor of the chip.
_QUEUED_STEP_CYCLES = 1.15
_STEP_CYCLES = 3.4
# In shared memory, for each further lane on one word.
_REPEAT_CYCLES = 5.6
# An estimate: to the L2 and back for the fence, for the atomic and for the last poll.
_GRID_BARRIER_TRIPS = 3

# The chip starts a block in the first number of cycles. A block's slot is empty for the second.
_DISPATCH_CYCLES = 0.9
_TURNOVER_CYCLES = 250.0
# With cold caches, for each instruction that is fetched.
_FETCH_CYCLES = 1.2

# As OVERLAP, between the tensor cores and the rest.
_TENSOR_OVERLAP = 7.0
# A warp multiplies matrices and works on their results in turn. n warps on a scheduler overlap the
# two with p = n to this power. An estimate: no kernel of the fit does much of both.
_TURN_EXPONENT = 0.6
# The units that a pipeline's fetches pass, and what the copy engine spends on a row.
_FEEDING = ("l2", "dram", "copy_engine")
_ROW_CYCLES = 1.1

_WORD_BYTES, _HALVES_PER_INSTRUCTION = 4, 2

Counts = Mapping[str, Array]


@dataclass(frozen=True)
class Timing:
    """Cycles for the launch. Units overlap; latency and those after it add to them."""

    components: dict[str, Array]
    cycles: Array
    waves: Array


class Wave(NamedTuple):
    """Cycles, and those of them in which the units wait: for warps, and for a pipeline."""

    cycles: Array
    stalled: Array
    starved: Array


def _units(counts: Counts, device: GpuDevice) -> dict[str, Array]:
    """The cycles that one multiprocessor's units would need for all the work of the launch."""
    lanes = device.warp_size

    local, remote = (total(counts, space, "requests") for space in ("local", "global"))
    slot = lanes / device.lsu_lanes
    # An atomic reads and then writes.
    wavefronts = total(counts, "shared", "wavefronts") + counts["shared_atomic_wavefronts"]
    # A request passes the L1 a line at a time, and no faster than its data path.
    passes = total(counts, "global", "lines") + counts["global_replays"]
    passes = passes + (counts["global_store_lines"] - counts["global_store_requests"])
    if device.family == "nvidia":
        passes = passes * max(
            LINE_BYTES / device.l1_bytes_per_clock,
            1 if device.l1_caches_global else _UNCACHED_PASSES,
        )
    l1_bytes = total(counts, "global", "sectors") * SECTOR_BYTES
    # What is copied asynchronously passes only once, on its way into shared memory.
    direct = 1 - np.minimum(quotient(counts["async_sectors"] * SECTOR_BYTES, l1_bytes), 1)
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
        "tensor": busy_cycles(counts, device),
        "copy_engine": counts["bulk_rows"] * _ROW_CYCLES,
        "load_store": (remote + local) * slot
        + counts["constant_requests"] * max(slot, _CONSTANT_CYCLES),
        "shared": np.maximum(
            wavefronts * device.banks * _WORD_BYTES / device.shared_bytes_per_clock,
            total(counts, "shared", "requests") * slot,
        )
        + counts["warp_shuffle"] * lanes / device.shuffle_lanes,
        "l1": direct * np.maximum(passes, l1_bytes / device.l1_bytes_per_clock)
        + local * lanes * _WORD_BYTES / device.l1_bytes_per_clock,
    }


def _busy(cycles: Counts, device: GpuDevice, warps: Array, multiplying: Array, fed: Array) -> Array:
    """All units together, less the share `fed` of the memory's work, which pipelines do.

    `multiplying` are those of the resident warps that issue matrix operations. It is 0 where one
    thread issues them for its block.
    """
    # Each scheduler has its own warps and arithmetic, and the fullest one finishes last.
    uneven = np.ceil(warps / device.schedulers) * device.schedulers / warps
    arithmetic = reduce(np.maximum, [cycles[name] for name in ("issue", "fp32", "int")])
    requests = np.maximum(cycles["load_store"], cycles["l1"])
    # On NVIDIA's chips, shared memory and the L1 are one pipeline.
    memory = (
        [requests + cycles["shared"]] if device.family == "nvidia" else [requests, cycles["shared"]]
    )
    memory += [cycles[name] * (1 - fed) for name in _FEEDING]
    others = [cycles[name] for name in ("fp64", "atomics", "dispatch")]
    units = soft_maximum([arithmetic * uneven, cycles["sfu"] * uneven, *memory, *others], OVERLAP)
    if not cycles["tensor"].any():
        return units
    most = np.ceil(np.where(multiplying > 0, multiplying, warps) / device.schedulers)
    tensor = cycles["tensor"] * quotient(most * device.schedulers, multiplying, 1)
    between = np.maximum(cycles["fp32"], cycles["sfu"]) * (tensor > 0)
    tensor = soft_maximum([tensor, between], most**_TURN_EXPONENT)
    return soft_maximum([units, tensor], _TENSOR_OVERLAP)


def _chip(profile: Profile, device: GpuDevice, flow: Traffic, sms: Array) -> dict[str, Array]:
    """As `_units`, for what all multiprocessors share. Fewer of them get more of it each."""
    counts = profile.counts
    per_sector = SECTOR_BYTES / l2_bytes_per_cycle(device, sms)
    missing = quotient(flow.l2_read, flow.l1_read)
    l2 = (
        flow.l2_read
        + (flow.l2_write - counts["global_atomic_sectors"]) * _WRITE_SECTORS
        + counts["global_partial_sectors"] * device.partial_store_sectors
        + (counts["global_load_lines"] * missing + counts["global_store_lines"]) * _LINE_SECTORS
    )
    distinct = profile.read_window_sectors[:, -1] + profile.write_window_sectors[:, -1]
    sparse = np.minimum(quotient(profile.sparse_sectors, distinct), 1)
    dram = (flow.dram_read + flow.dram_write) * SECTOR_BYTES * (1 + _SPARSE_SECTORS * sparse)
    dram = dram / dram_bytes_per_cycle(device)
    if device.l3_bytes:
        dram = np.maximum(
            dram, flow.l3 * SECTOR_BYTES / device.l3_gb_per_s * device.clock_mhz / 1e3
        )
    return {
        "l2": l2 * per_sector,
        "atomics": np.maximum(
            counts["global_atomic_steps"] * _STEP_CYCLES * sms / device.sm_count,
            counts["atomic_chain"] * _QUEUED_STEP_CYCLES * sms,
        )
        + counts["shared_atomic_repeats"] * _REPEAT_CYCLES,
        "dram": dram * sms,
        "dispatch": profile.blocks * _DISPATCH_CYCLES * sms,
    }


def _load_latency(profile: Profile, device: GpuDevice, flow: Traffic) -> Array:
    """A warp waits for the slowest of the loads that it has in flight."""
    counts = profile.counts
    together = counts["global_load_sectors"] / np.maximum(counts["global_load_waits"], 1e-9)
    lines = clamp(together * SECTOR_BYTES / LINE_BYTES, 1, _INDEPENDENT_LINES)
    to_l2, to_dram = (
        1 - (1 - clamp(sectors / np.maximum(flow.l1_read, 1e-9), 0, 1)) ** lines
        for sectors in (flow.l2_read, flow.dram_read)
    )
    awaited = counts["broadcast_misses"] * profile.warps
    to_l2 = np.maximum(to_l2, np.minimum(quotient(awaited, counts["global_load_waits"]), 1))
    latency: Array = (
        device.l1_latency
        + to_l2 * (device.l2_latency - device.l1_latency)
        + to_dram * (device.dram_latency - device.l2_latency)
    )
    return latency


def _stalls(counts: Counts, device: GpuDevice, load_latency: Array) -> Array:
    """The cycles that all warps would take, each alone on a multiprocessor, as 2 x rows: without
    the latency of arithmetic, and with it.
    """
    memory = (
        counts["global_load_waits"] * load_latency
        + counts["shared_load_waits"] * device.shared_latency * _SHARED_SHARE
    )
    branches = counts["branches"] * _BRANCH_CYCLES
    issue = branches + counts["instructions"] * device.alu_latency / _PARALLEL_INSTRUCTIONS
    alone = np.maximum(issue, counts["dependent_steps"] * device.alu_latency)
    return np.asarray(np.maximum(memory + np.array([branches, alone]), counts["clock_wait_cycles"]))


def timing(profile: Profile, device: GpuDevice, resident: Residency, flow: Traffic) -> Timing:
    counts, blocks, sms = profile.counts, profile.blocks, resident.active_sms
    warps, latency = blocks * profile.warps, _load_latency(profile, device, flow)
    units = _units(counts, device) | _chip(profile, device, flow, sms)
    per_block = {name: cycles / blocks for name, cycles in units.items()}
    # Between barriers the slowest warp counts, however many others have nothing to do.
    stalls = (
        _stalls(counts, device, latency)
        + profile.idle("instructions") * device.alu_latency
        + profile.idle("shared_wavefronts") * device.shared_latency / _PARALLEL_SHARED_READS
    ) / warps
    barriers = counts["barriers"] / warps * device.barrier_latency
    # The first wave's start is part of the launch.
    turnover = _TURNOVER_CYCLES * np.maximum(1 - resident.blocks * sms / blocks, 0)
    stalls = stalls + turnover
    is_tied = counts["barriers"] > 0

    fed = np.minimum(quotient(counts["pipeline_sectors"], total(counts, "global", "sectors")), 1)
    stages = quotient(counts["pipeline_rounds"], counts["pipeline_exposures"], 1)
    trip = round_trip(device, np.minimum(quotient(flow.dram_read, flow.l2_read), 1))
    delay = counts["pipeline_exposures"] / warps * trip

    def wave(count: Array, work: Counts, waits: Array) -> Wave:
        """For that many blocks on one multiprocessor."""
        own = np.maximum(count * profile.warps, 1)
        busy = _busy(work, device, own, count * profile.matrix_warps, fed) * count
        customers = np.where(is_tied, np.maximum(count, 1) * profile.warps**_DRIFT_EXPONENT, own)
        queued = soft_maximum([busy, waits[0] + barriers], customers**_QUEUE_EXPONENT)
        # Arithmetic's delays are regular. Other warps hide them fully, but cannot shorten them.
        working = np.maximum(queued, waits[1] + barriers)
        if not fed.any():
            return Wave(working, working - busy, 0 * working)
        feeding = soft_maximum([work[name] for name in _FEEDING], OVERLAP) * fed * count
        cycles = pipelined(working, feeding, delay, count, stages)
        return Wave(cycles, working - busy, cycles - np.maximum(working, feeding))

    def fullest(count: Array, work: Counts, waits: Array) -> Array:
        """The cycles of the multiprocessor that gets the most of that many blocks."""
        full, left = np.divmod(np.ceil(count / sms), resident.blocks)
        whole, last = (wave(some, work, waits).cycles for some in (resident.blocks, left))
        return np.asarray(full * whole + last * (left > 0))

    whole, stalled, starved = wave(resident.blocks, per_block, stalls)
    waves = blocks / sms / resident.blocks
    even = slowest = np.maximum(fullest(blocks, per_block, stalls), whole * waves)
    if profile.excess:  # the launch lasts at least as long as its heaviest blocks would alone
        heavy, like = np.ceil(blocks * profile.heavy_share - 1e-6), profile.heaviest("block")
        work = {name: cycles / blocks for name, cycles in _units(like, device).items()}
        paired = quotient(counts["matrix_by_pairs"], multiply_adds(counts))
        work["tensor"] = work["tensor"] / (1 + paired)
        work |= {name: per_block[name] for name in units.keys() - work.keys()}
        waits = np.maximum(
            _stalls(profile.heaviest("warp"), device, latency) / warps + turnover, stalls
        )
        slowest = np.maximum(even, fullest(heavy, work, waits))

    # At a barrier of the grid, each block adds to one counter and then polls it.
    meeting = _GRID_BARRIER_TRIPS * device.l2_latency + blocks * _QUEUED_STEP_CYCLES
    meetings = counts["grid_barriers"] / warps * meeting
    exposed = stalled * waves / np.maximum(stalls[1] + barriers, 1e-9)
    launch = np.full(len(profile), device.launch_us * device.clock_mhz)
    if profile.is_cold.any():
        fetched = np.minimum(profile.code_size, profile.heaviest("warp")["instructions"] / warps)
        cold = (device.cold_launch_cycles or launch) + fetched * _FETCH_CYCLES
        launch = np.where(profile.is_cold, cold, launch)
    # A profiler's single launch is over before the clock has fallen.
    slowed = throttled(slowest, picojoules(counts, device) * ~profile.is_cold, device)
    components = {name: cycles / sms for name, cycles in units.items()} | {
        "latency": exposed * stalls[1],
        "barriers": exposed * barriers + meetings,
        "pipeline": starved * waves,
        "power": slowed - slowest,
        "imbalance": slowest - even,
        "tail": even - whole * waves,
        "launch": launch,
    }
    return Timing(components, slowed + meetings + launch, waves)
