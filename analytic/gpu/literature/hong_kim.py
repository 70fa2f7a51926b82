"""Hong and Kim (ISCA 2009): memory-warp parallelism against computation-warp parallelism."""

from dataclasses import dataclass, replace

import numpy as np

from kernelcast.analytic.arrays import Array, quotient
from kernelcast.analytic.devices import GpuDevice
from kernelcast.analytic.gpu.limits import Residency
from kernelcast.analytic.gpu.totals import names, per_warp, total
from kernelcast.analytic.profile import SECTOR_BYTES, Profile

REGIMES = ("few_warps", "memory", "compute")


@dataclass(frozen=True)
class Machine:
    clock_ghz: float
    gb_per_s: float
    # In cycles: LD, du, dc, and the issue of one warp instruction.
    latency: float
    uncoalesced_delay: float
    coalesced_delay: float
    issue: float = 4


GTX_280 = Machine(1.3, 141.7, latency=450, uncoalesced_delay=40, coalesced_delay=4)


@dataclass(frozen=True)
class Inputs:
    # Instructions of one thread: c, u, v and s.
    compute: Array
    uncoalesced: Array
    coalesced: Array
    barriers: Array
    # q, for each uncoalesced access of a warp.
    transactions: Array
    bytes_per_warp: Array
    blocks: Array
    # b and N on one multiprocessor, and S.
    resident_blocks: Array
    resident_warps: Array
    active_sms: Array


@dataclass(frozen=True)
class Result:
    time_ms: Array
    cycles: Array
    mwp: Array
    cwp: Array
    regime: Array


def predict(work: Inputs, machine: Machine) -> Result:
    u, v, q, n = work.uncoalesced, work.coalesced, work.transactions, work.resident_warps
    m = u + v
    uncoalesced_latency = machine.latency + (q - 1) * machine.uncoalesced_delay
    mem = u * uncoalesced_latency + v * machine.latency
    comp = machine.issue * (work.compute + m)
    latency = quotient(mem, m)
    delay = quotient(u * q * machine.uncoalesced_delay + v * machine.coalesced_delay, m)

    demand = machine.clock_ghz * work.bytes_per_warp * work.active_sms
    by_bandwidth = quotient(machine.gb_per_s * latency, demand, np.inf)
    mwp = np.minimum(np.minimum(quotient(latency, delay, np.inf), by_bandwidth), n)
    mwp = np.where(m > 0, mwp, n)
    cwp = np.minimum(quotient(mem + comp, comp, 1), n)
    others = np.maximum(mwp - 1, 0)

    few_warps = (m > 0) & (mwp == n) & (cwp == n)
    memory_bound = (m > 0) & ((cwp >= mwp) | (comp > mem))
    waiting = np.where(few_warps, mem + comp, mem * n / mwp) + quotient(comp, m) * others
    execution = np.where(few_warps | memory_bound, waiting, latency + comp * n)
    # Ours: the second case can fall below the time that it takes to issue the instructions.
    issue_bound = ~few_warps & (comp * n > execution)
    execution = np.maximum(execution, comp * n)
    synchronisation = delay * others * work.barriers * work.resident_blocks
    repetitions = work.blocks / (work.resident_blocks * work.active_sms)
    cycles = repetitions * (execution + synchronisation)
    regime = np.where(few_warps, 0, np.where(memory_bound & ~issue_bound, 1, 2))
    return Result(cycles / machine.clock_ghz / 1e6, cycles, mwp, cwp, names(REGIMES, regime))


def machine_of(device: GpuDevice) -> Machine:
    """The paper's delays on GT200. Elsewhere, the time for a sector or a warp's words to pass."""
    machine = replace(GTX_280, clock_ghz=device.clock_mhz / 1e3, gb_per_s=device.dram_gb_per_s)
    if device.architecture == "gt200":
        return machine
    return replace(
        machine,
        latency=device.dram_latency,
        uncoalesced_delay=SECTOR_BYTES / device.l2_bytes_per_clock,
        coalesced_delay=device.warp_size * 4 / device.l2_bytes_per_clock,
        issue=1 / device.issue_per_clock,
    )


def inputs_of(profile: Profile, resident: Residency) -> Inputs:
    """Local memory is interleaved by thread, so its accesses are coalesced."""
    counts, local = profile.counts, total(profile.counts, "local", "requests")
    memory, scattered = (
        total(profile.counts, "global", "requests") + local,
        counts["global_uncoalesced_requests"],
    )
    moved = (
        total(profile.counts, "global", "sectors") * SECTOR_BYTES + local * profile.warp_size * 4
    )
    return Inputs(
        compute=per_warp(profile, counts["instructions"] - memory),
        uncoalesced=per_warp(profile, scattered),
        coalesced=per_warp(profile, np.maximum(memory - scattered, 0)),
        barriers=per_warp(profile, counts["barriers"]),
        transactions=quotient(counts["global_uncoalesced_lines"], scattered, 1),
        bytes_per_warp=quotient(moved, memory),
        blocks=profile.blocks,
        resident_blocks=resident.blocks,
        resident_warps=resident.warps,
        active_sms=resident.active_sms,
    )
