"""The main model from start to end."""

from dataclasses import dataclass
from functools import cached_property

from kernelcast.analytic.arrays import Array, quotient
from kernelcast.analytic.devices import GpuDevice
from kernelcast.analytic.gpu.caches import Traffic, traffic
from kernelcast.analytic.gpu.limits import Residency, residency
from kernelcast.analytic.gpu.throughput import Timing, timing
from kernelcast.analytic.gpu.totals import total, useful_bytes
from kernelcast.analytic.profile import SECTOR_BYTES, Profile
from kernelcast.analytic.tracing import np


@dataclass(frozen=True)
class Analysis:
    """Every stage of the main model, for the models and the advice that build on it."""

    device: GpuDevice
    profile: Profile
    residency: Residency
    traffic: Traffic
    timing: Timing

    @cached_property
    def symptoms(self) -> dict[str, Array]:
        """The shares of sectors, wavefronts and lanes that are wasted."""
        counts = self.profile.counts
        moved = (counts["global_load_sectors"] + counts["global_store_sectors"]) * SECTOR_BYTES
        wavefronts = total(self.profile.counts, "shared", "wavefronts")
        arithmetic = ("fp32", "fp64", "fp16", "int")
        slots = np.asarray(sum(counts[f"warp_{n}"] for n in arithmetic) * self.profile.warp_size)
        return {
            "sector_waste": np.maximum(quotient(moved - useful_bytes(self.profile), moved), 0),
            "conflict_share": quotient(counts["shared_conflict_wavefronts"], wavefronts),
            "idle_lanes": quotient(slots - sum(counts[name] for name in arithmetic), slots),
        }


def analyse(profile: Profile, device: GpuDevice) -> Analysis:
    resident = residency(profile, device)
    flow = traffic(profile, device, resident)
    return Analysis(device, profile, resident, flow, timing(profile, device, resident, flow))
