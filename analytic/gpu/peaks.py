"""The time that a device's peak rates allow, which no prediction may beat."""

from collections.abc import Mapping

from kernelcast.analytic.arrays import Array
from kernelcast.analytic.devices import GpuDevice
from kernelcast.analytic.gpu.tensor import peak_cycles
from kernelcast.analytic.profile import SECTOR_BYTES
from kernelcast.analytic.tracing import np


def peak_ms(counts: Mapping[str, Array], dram_sectors: Array, device: GpuDevice) -> Array:
    """`counts` holds thread instructions by class, and the tensor cores' multiply-adds by type."""
    lanes = {
        "fp32": device.fp32_lanes,
        "fp64": device.fp64_lanes,
        "fp16": device.fp16_lanes / 2,
        "sfu": device.sfu_lanes,
    }
    busy = [counts[name] / rate for name, rate in lanes.items()]
    cycles = np.max([*busy, peak_cycles(counts, device)], axis=0) / device.sm_count
    return np.asarray(
        np.maximum(
            cycles / device.clock_mhz / 1e3,
            dram_sectors * SECTOR_BYTES / device.dram_gb_per_s / 1e6,
        )
    )
