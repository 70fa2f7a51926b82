"""Zhang and Owens (HPCA 2011): instructions, shared memory and global memory, stage by stage.

The equations are a reconstruction; docs/literature-models.md says from what.
"""

from dataclasses import dataclass, replace

from kernelcast.analytic.arrays import Array, at, quotient
from kernelcast.analytic.devices import GpuDevice
from kernelcast.analytic.gpu.limits import Residency
from kernelcast.analytic.gpu.totals import names, total, useful_bytes
from kernelcast.analytic.profile import SECTOR_BYTES, Profile
from kernelcast.analytic.tracing import np

COMPONENTS = ("instructions", "shared", "global")
CAUSES = (
    ("little useful arithmetic", "expensive instructions", "few warps"),
    ("bank conflicts", "bookkeeping traffic", "few warps"),
    ("poor coalescing", "oversized transactions", "few warps"),
)
_SETS_OF_CAUSES = tuple(
    ", ".join(cause for bit, cause in enumerate(causes) if subset >> bit & 1)
    for causes in CAUSES
    for subset in range(8)
)
# Throughput over its peak, by active warps on a multiprocessor of the GTX 285.
INSTRUCTION_CURVE = (0, 6, 16, 32), np.array([0, 8.39, 9.05, 9.33]) / 11.1
SHARED_CURVE = (
    (0, 1, 2, 4, 6, 8, 16, 32),
    np.array([0, 330, 470, 723, 870, 1029, 1112, 1165]) / 1420,
)


@dataclass(frozen=True)
class Machine:
    """The defaults are the paper's GTX 285."""

    clock_ghz: float = 1.48
    # Functional units of a multiprocessor for classes II (mad), III (sin) and IV (double).
    units: tuple[float, float, float] = (8, 4, 1)
    shared_bytes_per_clock: float = 32
    global_gb_per_s: float = 160
    global_latency: float = 500
    # Multiprocessors reach memory through this many shared paths.
    clusters: int = 10
    # Warps that do what one does on the GTX 285, for instructions and for shared memory.
    warp_scale: tuple[float, float] = (1, 1)


@dataclass(frozen=True)
class Stage:
    """Totals for the launch between two barriers, and the warps at work on a multiprocessor."""

    # Warp instructions of classes II, III and IV.
    instructions: tuple[Array, Array, Array]
    # With a full pass over the banks for each step of a conflict.
    shared_bytes: Array
    transaction_bytes: Array
    warps: Array
    shared_warps: Array


@dataclass(frozen=True)
class Inputs:
    stages: tuple[Stage, ...]
    blocks: Array
    resident_blocks: Array
    active_sms: Array
    # What the warps of a multiprocessor can have on the way from global memory at once.
    bytes_in_flight: Array
    # For the causes: the arithmetic's share of the instructions, passes for each one that is
    # needed, shared accesses for each arithmetic instruction, the uncoalesced share of
    # requests, and the useful share of the bytes moved.
    arithmetic_share: Array
    conflict_degree: Array
    shared_per_arithmetic: Array
    uncoalesced_share: Array
    useful_share: Array


@dataclass(frozen=True)
class Result:
    time_ms: Array
    instruction_ms: Array
    shared_ms: Array
    global_ms: Array
    bottleneck: Array
    next_bottleneck: Array
    causes: Array


def stage_times(stage: Stage, work: Inputs, machine: Machine) -> Array:
    """Milliseconds for each of COMPONENTS."""
    clocks_per_ms = machine.clock_ghz * 1e6 * work.active_sms
    warps = stage.warps / machine.warp_scale[0]
    # A class with fewer units is saturated by fewer warps.
    units = np.array(machine.units)[:, None]
    rates = units * np.interp(warps * units[0] / units, *INSTRUCTION_CURVE)
    instruction = quotient(np.array(stage.instructions) * 32, rates).sum(axis=0)
    reached = np.interp(stage.shared_warps / machine.warp_scale[1], *SHARED_CURVE)
    shared = quotient(stage.shared_bytes, machine.shared_bytes_per_clock * reached)
    remote = stage.transaction_bytes / (global_bandwidth(work, machine) * 1e6)
    return np.array([instruction / clocks_per_ms, shared / clocks_per_ms, remote])


def global_bandwidth(work: Inputs, machine: Machine) -> Array:
    """GB/s. The paper times a synthetic kernel of the same shape; this is Little's law instead."""
    supplied = work.bytes_in_flight * work.active_sms * machine.clock_ghz / machine.global_latency
    balance = work.blocks / machine.clusters / np.ceil(work.blocks / machine.clusters)
    return np.asarray(np.minimum(supplied, machine.global_gb_per_s * balance))


def predict(work: Inputs, machine: Machine) -> Result:
    sums = decisive = np.zeros((len(COMPONENTS), len(work.blocks)))
    for stage in work.stages:
        times = stage_times(stage, work, machine)
        sums = sums + times
        decisive = decisive + times * (np.arange(len(COMPONENTS))[:, None] == times.argmax(axis=0))
    # A block on its own takes its stages in turn. Several blocks overlap theirs.
    alone = work.resident_blocks == 1
    first = np.where(alone, decisive, sums).argmax(axis=0)
    second = np.where(np.arange(len(COMPONENTS))[:, None] == first, -1, sums).argmax(axis=0)
    return Result(
        time_ms=np.where(alone, decisive.sum(axis=0), sums.max(axis=0)),
        instruction_ms=sums[0],
        shared_ms=sums[1],
        global_ms=sums[2],
        bottleneck=names(COMPONENTS, first),
        next_bottleneck=names(COMPONENTS, second),
        causes=_causes(work, machine, first, sums),
    )


def _causes(work: Inputs, machine: Machine, bottleneck: Array, sums: Array) -> Array:
    """Those of the bottleneck's CAUSES that are present. The thresholds are ours."""
    clocks = np.zeros((len(machine.units), len(work.blocks)))
    shared = np.zeros(len(work.blocks))
    for stage in work.stages:
        clocks = clocks + np.array(stage.instructions) * 32 / np.array(machine.units)[:, None]
        shared = shared + stage.shared_bytes / machine.shared_bytes_per_clock
    at_60_percent = sums * machine.clock_ghz * 1e6 * work.active_sms * 0.6
    present = np.array(
        [
            [
                work.arithmetic_share < 0.5,
                clocks[1] + clocks[2] > clocks[0] / 2,
                clocks.sum(axis=0) < at_60_percent[0],
            ],
            [
                work.conflict_degree > 1.25,
                work.shared_per_arithmetic > 1.25,
                shared < at_60_percent[1],
            ],
            [
                work.uncoalesced_share > 0.1,
                work.useful_share < 0.75,
                global_bandwidth(work, machine) < machine.global_gb_per_s * 0.6,
            ],
        ]
    )
    bits = at(present, (bottleneck, slice(None), np.arange(len(bottleneck)))) @ [1, 2, 4]
    return names(_SETS_OF_CAUSES, bottleneck * 8 + bits)


def machine_of(device: GpuDevice) -> Machine:
    """Other GPUs get the GTX 285's curves, stretched by their latency times their throughput."""
    machine = Machine(
        clock_ghz=device.clock_mhz / 1e3,
        global_gb_per_s=device.dram_gb_per_s * device.dram_efficiency,
        global_latency=device.dram_latency,
    )
    if device.architecture == "gt200":
        return machine
    return replace(
        machine,
        units=(device.fp32_lanes, device.sfu_lanes, device.fp64_lanes),
        shared_bytes_per_clock=device.shared_bytes_per_clock,
        clusters=1,
        warp_scale=(
            device.alu_latency * device.fp32_lanes / (24 * 8),
            device.shared_latency * device.shared_bytes_per_clock / (38 * 32),
        ),
    )


def inputs_of(profile: Profile, device: GpuDevice, resident: Residency) -> Inputs:
    counts, nothing = profile.counts, np.zeros(len(profile))

    def stage(number: int) -> Stage:
        def count(name: str) -> Array:
            return profile.by_stage.get((number, name), nothing)

        def warps(name: str) -> Array:
            return np.asarray(resident.warps * quotient(count(name), count(f"{name}_on_all_warps")))

        sfu, fp64 = count("warp_sfu"), count("warp_fp64")
        return Stage(
            (count("instructions") - sfu - fp64, sfu, fp64),
            shared_bytes=count("shared_wavefronts") * device.banks * 4,
            transaction_bytes=count("global_sectors") * SECTOR_BYTES,
            warps=warps("instructions"),
            shared_warps=warps("shared_wavefronts"),
        )

    arithmetic = np.asarray(sum(counts[f"warp_{name}"] for name in ("fp32", "fp64", "fp16", "sfu")))
    passes = total(profile.counts, "shared", "wavefronts")
    moved = total(profile.counts, "global", "sectors") * SECTOR_BYTES
    return Inputs(
        stages=tuple(map(stage, sorted({number for number, _ in profile.by_stage}))),
        blocks=profile.blocks,
        resident_blocks=resident.blocks,
        active_sms=resident.active_sms,
        # Nothing waits for a store.
        bytes_in_flight=resident.warps * quotient(moved, counts["global_load_waits"], np.inf),
        arithmetic_share=quotient(arithmetic, counts["instructions"]),
        conflict_degree=quotient(passes, passes - counts["shared_conflict_wavefronts"], 1),
        shared_per_arithmetic=quotient(
            total(profile.counts, "shared", "requests"), arithmetic, np.inf
        ),
        uncoalesced_share=quotient(
            counts["global_uncoalesced_requests"], total(profile.counts, "global", "requests")
        ),
        useful_share=quotient(useful_bytes(profile), moved, 1),
    )
