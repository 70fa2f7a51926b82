"""Jang, Do, Pien and Kaeli (GPGPU-2, 2009): ALUs, fetches and wavefronts on AMD's VLIW GPUs.

The equations are a reconstruction; docs/literature-models.md says from what.
"""

from dataclasses import dataclass

from kernelcast.analytic.arrays import Array, ceil_div, quotient
from kernelcast.analytic.devices import GpuDevice
from kernelcast.analytic.gpu.caches import Traffic
from kernelcast.analytic.gpu.limits import Residency
from kernelcast.analytic.gpu.totals import names, per_warp
from kernelcast.analytic.profile import ARITHMETIC, SECTOR_BYTES, SLOTS, Profile
from kernelcast.analytic.tracing import np

COMPONENTS = ("alu", "fetch", "memory")
ADVICE = (
    "",
    "fill the bundles: vector types, intrinsics, merged subfunctions, unrolling",
    "fetch less often: wider fetches, several outputs for each thread, reuse",
    "make room for more wavefronts: fewer registers, less unrolling",
)
_LOW_PACKING, _FEW_WAVEFRONTS = 0.6, 4


@dataclass(frozen=True)
class Machine:
    """The defaults are the Radeon HD 3870."""

    processors: float = 64
    texture_units: float = 16
    clock_ghz: float = 0.775
    gb_per_s: float = 72
    # Four-component registers of one lane, which its wavefronts share.
    registers: int = 256
    max_wavefronts: int = 48
    cycles_per_fetch: float = 1


@dataclass(frozen=True)
class Inputs:
    threads: Array
    # For one thread: A, O, F, B and G.
    bundles: Array
    operations: Array
    fetches: Array
    bytes: Array
    registers: Array


@dataclass(frozen=True)
class Result:
    # A lower bound.
    time_ms: Array
    alu_ms: Array
    fetch_ms: Array
    memory_ms: Array
    packing: Array
    # 1 is balanced and less is fetch-bound. NaN for a kernel that fetches nothing.
    alu_fetch_ratio: Array
    wavefronts: Array
    bottleneck: Array
    advice: Array


def predict(work: Inputs, machine: Machine) -> Result:
    packing = quotient(work.operations, SLOTS * work.bundles, 1)
    ratio = quotient(
        work.bundles, machine.processors / machine.texture_units * work.fetches, np.nan
    )
    wavefronts = np.minimum(machine.max_wavefronts, machine.registers // work.registers)
    clocks_per_ms = machine.clock_ghz * 1e6
    times = work.threads * np.stack(
        [
            work.bundles / (machine.processors * clocks_per_ms),
            work.fetches * machine.cycles_per_fetch / (machine.texture_units * clocks_per_ms),
            work.bytes / (machine.gb_per_s * 1e6),
        ]
    )
    symptom = np.select(
        [wavefronts < _FEW_WAVEFRONTS, ratio < 1, packing < _LOW_PACKING], [3, 2, 1]
    )
    return Result(
        time_ms=times.max(axis=0),
        alu_ms=times[0],
        fetch_ms=times[1],
        memory_ms=times[2],
        packing=packing,
        alu_fetch_ratio=ratio,
        wavefronts=wavefronts,
        bottleneck=names(COMPONENTS, times.argmax(axis=0)),
        advice=names(ADVICE, symptom),
    )


def machine_of(device: GpuDevice) -> Machine:
    return Machine(
        processors=device.sm_count * device.fp32_lanes / SLOTS,
        texture_units=device.sm_count * device.lsu_lanes,
        clock_ghz=device.clock_mhz / 1e3,
        gb_per_s=device.dram_gb_per_s,
        registers=device.registers_per_sm // device.warp_size // 4,
        max_wavefronts=device.max_warps_per_sm,
    )


def operations(profile: Profile) -> Array:
    """Scalar operations of all wavefronts, before they are packed."""
    return np.asarray(sum(profile.counts[f"warp_{name}"] for name in ARITHMETIC))


def inputs_of(profile: Profile, resident: Residency, flow: Traffic) -> Inputs:
    threads = profile.blocks * profile.warps * profile.warp_size
    fetches = profile.counts["global_load_requests"] + profile.counts["local_load_requests"]
    return Inputs(
        threads,
        bundles=per_warp(profile, profile.bundles),
        operations=per_warp(profile, operations(profile)),
        fetches=per_warp(profile, fetches),
        bytes=(flow.dram_read + flow.dram_write) * SECTOR_BYTES / threads,
        registers=ceil_div(resident.registers, 4),
    )
