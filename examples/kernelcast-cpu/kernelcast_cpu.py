"""A roofline model of a CPU that runs each block on a core, with a thread in each SIMD lane.

It shows how a plugin is made. It has not been compared with a real CPU.
"""

from collections.abc import Iterable

import numpy as np
from pydantic import BaseModel, ConfigDict, PositiveFloat, PositiveInt

from kernelcast.analytic.arrays import Array
from kernelcast.analytic.counting.launch import profile
from kernelcast.analytic.kernel import Kernel
from kernelcast.analytic.target import Target
from kernelcast.features.hooks import Device, FeatureExtractor, Request, hookimpl

SECTOR_BYTES = 32


class Cpu(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: str
    aliases: tuple[str, ...] = ()
    family: str = "cpu"
    cores: PositiveInt
    clock_mhz: PositiveFloat
    dram_gb_per_s: PositiveFloat
    simd_lanes: PositiveInt = 8
    instructions_per_clock: PositiveFloat = 2


class CpuExtractor:
    name = "cpu-roofline"
    family = "cpu"
    device_type: type[BaseModel] = Cpu

    def accepts(self, kernel: Kernel) -> bool:
        return kernel.toolchain is None

    def extract(self, request: Request) -> dict[str, Array]:
        cpu = request.device
        target = Target("cpu", warp_size=cpu.simd_lanes)
        work = profile(request.kernel, request.columns, request.rows, target)

        cores = np.minimum(work.blocks, cpu.cores)
        compute = work.counts["instructions"] / cpu.instructions_per_clock / cores
        # The last window is the whole launch: each distinct sector passes once.
        sectors = work.read_window_sectors[:, -1] + work.write_window_sectors[:, -1]
        memory = sectors * SECTOR_BYTES / cpu.dram_gb_per_s * cpu.clock_mhz / 1e3
        cycles = np.maximum(np.maximum(compute, memory), 1)
        return {
            "analytic_ms": cycles / cpu.clock_mhz / 1e3,
            "bottleneck": np.where(compute >= memory, "compute", "memory"),
            "feasible": work.problem == "",
            "reason": work.problem,
            "assumptions": work.assumptions,
            "cycles.compute": compute,
            "cycles.memory": memory,
            "feature.memory_share": memory / cycles,
            "feature.log_vectors_per_block": np.log2(work.warps),
        }


@hookimpl
def kernelcast_feature_extractors() -> Iterable[FeatureExtractor]:
    return [CpuExtractor()]


@hookimpl
def kernelcast_devices() -> Iterable[Device]:
    return [Cpu(name="example-cpu", cores=8, clock_mhz=3000, dram_gb_per_s=40)]
