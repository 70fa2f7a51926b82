"""The plugin for matrix products by a vendor's library, which have no source to read."""

from collections.abc import Iterable

import numpy as np
from pydantic import BaseModel

from kernelcast.analytic.arrays import Array, largest
from kernelcast.analytic.devices import GpuDevice
from kernelcast.analytic.errors import KernelcastError
from kernelcast.analytic.gpu.library import matmul as model
from kernelcast.analytic.kernel import Kernel
from kernelcast.features.hooks import FEATURE, FeatureExtractor, Request, hookimpl

SIZES = ("batch", "m", "n", "k")


class MatmulExtractor:
    device_type: type[BaseModel] = GpuDevice

    def __init__(self, family: str) -> None:
        self.family = family
        self.name = f"library-matmul-{family}"

    def accepts(self, kernel: Kernel) -> bool:
        return kernel.library == "matmul"

    def extract(self, request: Request) -> dict[str, Array]:
        if missing := [name for name in SIZES if name not in request.columns]:
            raise KernelcastError(f"A library's matmul needs {', '.join(missing)} in args.")
        reason = np.full(request.rows, "", dtype=object)
        for name in SIZES:
            size = request.columns[name]
            reason[(size < 1) | (size % 1 != 0)] = f"{name} is not a positive whole number"
        sizes = (np.maximum(request.columns[name], 1).astype(float) for name in SIZES)
        product, device = model.Product(*sizes), request.device
        timing = model.timing(product, device)
        tiling, components = timing.tiling, timing.components
        request.advance(request.rows)
        return {
            "analytic_ms": timing.cycles / device.clock_mhz / 1e3,
            "bottleneck": largest(components),
            "feasible": reason == "",
            "reason": reason,
            "assumptions": np.full(request.rows, "", dtype=object),
            **{f"cycles.{name}": cycles for name, cycles in components.items()},
            "flag.padding": _useful(product, tiling) < 0.75,
            "flag.small_grid": tiling.blocks < device.sm_count,
            "flag.launch_bound": components["launch"] > 0.3 * timing.cycles,
            "count.fp32": product.fmas,
            "count.dram_bytes": tiling.dram_bytes,
            "resource.operand_bytes": product.bytes,
            "resource.tile_m": tiling.tile_m,
            "resource.tile_n": tiling.tile_n,
            "resource.splits": tiling.splits,
            "resource.waves": tiling.waves,
            **{FEATURE + name: v for name, v in _features(product, timing, device).items()},
        }


def _useful(product: model.Product, tiling: model.Tiling) -> Array:
    """The share of the tiles' area that is not padding."""
    area = tiling.blocks / tiling.splits * tiling.tile_m * tiling.tile_n
    share: Array = product.batch * product.m * product.n / area
    return share


def _features(product: model.Product, timing: model.Timing, device: GpuDevice) -> dict[str, Array]:
    tiling, per_sm = timing.tiling, timing.tiling.blocks / device.sm_count
    l2_floats = max(device.l2_bytes, 1024) / model.BYTES
    balance = device.sm_count * device.fp32_lanes / model.dram_bytes_per_cycle(device)
    of_device = {
        "log_fmas_per_dram_byte": np.log2(balance),
        "issue_pressure": model.issue_pressure(device),
        "sustained_clock": model.sustained_clock(device),
        "l1_unified": float(device.l1_unified),
    }
    return {
        **{f"share_{name}": cycles / timing.cycles for name, cycles in timing.components.items()},
        "batched": (product.batch > 1).astype(float),
        "useful_area": _useful(product, tiling),
        "busy_sms": per_sm / np.ceil(per_sm),
        "log_waves": np.log2(tiling.waves),
        "log_splits": np.log2(tiling.splits),
        "log_steps": np.log2(product.k / model.STEP),
        "log_tile_rows": np.log2(product.m / tiling.tile_m),
        "log_tile_columns": np.log2(product.n / tiling.tile_n),
        "log_a_over_l2": np.log2(product.m * product.k / l2_floats),
        "log_b_over_l2": np.log2(product.n * product.k / l2_floats),
        "log_rereads": np.log2(tiling.dram_bytes / product.bytes),
        **{name: np.full(len(per_sm), value) for name, value in of_device.items()},
    }


@hookimpl
def kernelcast_feature_extractors() -> Iterable[FeatureExtractor]:
    return [MatmulExtractor(family) for family in ("nvidia", "amd", "terascale")]
