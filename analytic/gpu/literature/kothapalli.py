"""Kothapalli et al. (HiPC 2009): one thread's cycles, with full overlap (MAX) or none (SUM)."""

from dataclasses import dataclass

from kernelcast.analytic.arrays import Array, quotient
from kernelcast.analytic.devices import GpuDevice
from kernelcast.analytic.gpu.totals import names, per_warp, total
from kernelcast.analytic.profile import ARITHMETIC, Profile
from kernelcast.analytic.tracing import np


@dataclass(frozen=True)
class Machine:
    """The defaults are the paper's GTX 280."""

    sms: int = 30
    cores: float = 8
    clock_ghz: float = 1.3
    global_latency: float = 500
    # Also the cycles of a plain instruction, and of a shared access without conflicts.
    pipeline_depth: int = 4
    warp_size: int = 32

    def global_cycles(self, sharing: Array) -> Array:
        """One access, where that many threads share a transaction."""
        return np.asarray((self.global_latency + sharing) / sharing)

    def shared_cycles(self, contenders: Array) -> Array:
        """One access, where that many threads contend for a bank."""
        return self.pipeline_depth * contenders


@dataclass(frozen=True)
class Inputs:
    blocks: Array
    warps_per_block: Array
    # Ncomp and Nmem, for one thread.
    compute_cycles: Array
    memory_cycles: Array


@dataclass(frozen=True)
class Result:
    # MAX, which the paper compares with its measurements.
    time_ms: Array
    max_ms: Array
    sum_ms: Array
    compute_cycles: Array
    memory_cycles: Array
    bottleneck: Array


def predict(work: Inputs, machine: Machine) -> Result:
    compute, memory = work.compute_cycles, work.memory_cycles
    threads = np.ceil(work.blocks / machine.sms) * work.warps_per_block * machine.warp_size
    ms_per_cycle = threads / (machine.cores * machine.pipeline_depth * machine.clock_ghz * 1e6)
    overlapped = np.maximum(compute, memory) * ms_per_cycle
    return Result(
        time_ms=overlapped,
        max_ms=overlapped,
        sum_ms=(compute + memory) * ms_per_cycle,
        compute_cycles=compute,
        memory_cycles=memory,
        bottleneck=names(("compute", "memory"), memory > compute),
    )


def machine_of(device: GpuDevice) -> Machine:
    return Machine(device.sm_count, device.fp32_lanes, device.clock_mhz / 1e3, device.dram_latency)


def inputs_of(profile: Profile, device: GpuDevice) -> Inputs:
    """The paper takes the slowest thread. This is the average warp's slowest."""
    counts, machine = profile.counts, machine_of(device)
    remote, shared, local = (
        total(profile.counts, s, "requests") for s in ("global", "shared", "local")
    )
    # An instruction of a class with fewer units than cores takes that many times as long.
    units = {"fp64": device.fp64_lanes, "sfu": device.sfu_lanes, "int": device.int_lanes}
    slots = counts["branches"] + counts["constant_requests"]
    for name in ARITHMETIC:
        slots = slots + counts[f"warp_{name}"] * max(machine.cores / units.get(name, np.inf), 1)
    lanes = profile.threads / profile.warps
    sharing = np.maximum(lanes * quotient(remote, total(profile.counts, "global", "lines"), 1), 1)
    passes = total(profile.counts, "shared", "wavefronts")
    contenders = quotient(passes, passes - counts["shared_conflict_wavefronts"], 1)
    memory = (
        remote * machine.global_cycles(sharing)
        + local * machine.global_cycles(np.minimum(lanes, device.banks))
        + shared * machine.shared_cycles(contenders)
    )
    return Inputs(
        profile.blocks,
        profile.warps,
        per_warp(profile, slots) * machine.pipeline_depth,
        per_warp(profile, memory),
    )
