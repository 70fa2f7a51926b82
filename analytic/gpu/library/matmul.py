"""A tile-and-wave model of a vendor library's float32 product (batch, m, k) x (batch, k, n).

The library cuts the result into tiles and gives each to a block. The blocks run in waves, and each
steps through k, loading one panel of each operand. Padding in the last tile and idle SMs in the
last wave are paid in full. Of the tilings that it has, the library is taken to pick the fastest.
"""

from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from kernelcast.analytic.arrays import Array
from kernelcast.analytic.devices import GpuDevice

BYTES = 4
# Columns of A, and rows of B, that a block loads in one step.
STEP = 8
# Results that the register file of an SM holds beside the operands: 512 threads with 64 each.
_RESULTS_PER_REGISTER = 0.5
# Cards that draw no more than a slot's 75 W, with the base clocks of their datasheets in MHz.
_SLOT_POWERED = {"tesla-p4": 886, "t4": 585, "l4": 795}


class Tile(NamedTuple):
    m: int
    n: int
    # Blocks that share one tile's reduction.
    splits: int = 1


_NARROW = ((64, 64), (32, 128), (128, 32))
_ALL = ((128, 128), (64, 128), *_NARROW, (32, 32))
# The shapes that cuBLAS runs for one product and for a batch, from each compute capability on.
_SHAPES = {8: (_ALL, ((128, 128),)), 7: (_ALL, ((64, 128), *_NARROW)), 0: (_NARROW, ((64, 128),))}
_SPLITS = (1, 4, 16)


@dataclass(frozen=True)
class Constants:
    """What no datasheet gives. `benchmarks/library_matmul.py constants` fits them."""

    # Rows or columns of a tile at which loading its operands costs as much as multiplying.
    load_extent: float = 5.81
    # Trips to DRAM that a step waits for when nothing hides them.
    step_latency: float = 0.114
    # The blocks of a wave drift apart, and half stop sharing when their panels fill L2 this often.
    drift_fills: float = 139.0
    # Before Volta, an operand that lies along k is fetched this many times once they have drifted.
    refetch: float = 5.87
    # The time of the call itself, measured through PyTorch.
    single_call_us: float = 54.5
    batched_call_us: float = 32.3
    # A slot-powered card settles at this share of the geometric mean of base and boost clock,
    sustained: float = 0.761
    # and is halfway there for a product of this length.
    settling_ms: float = 0.754


FITTED = Constants()


@dataclass(frozen=True)
class Product:
    batch: Array
    m: Array
    n: Array
    k: Array

    @property
    def fmas(self) -> Array:
        fmas: Array = self.batch * self.m * self.n * self.k
        return fmas

    @property
    def bytes(self) -> Array:
        size: Array = BYTES * self.batch * (self.m * self.k + self.k * self.n + self.m * self.n)
        return size


@dataclass(frozen=True)
class Tiling:
    """One way to run each product. The last four are cycles."""

    tile_m: Array
    tile_n: Array
    splits: Array
    blocks: Array
    waves: Array
    dram_bytes: Array
    compute: Array
    dram: Array
    latency: Array
    busy: Array


@dataclass(frozen=True)
class Timing:
    tiling: Tiling
    components: dict[str, Array]
    cycles: Array


def issue_pressure(device: GpuDevice) -> float:
    """The share of issue slots that FMAs at full rate take. At 1, every load displaces one."""
    if not device.l1_unified:  # these issue a load beside an FMA
        return 0.5
    return min(device.fp32_lanes / (device.issue_per_clock * device.warp_size), 1.0)


def dram_bytes_per_cycle(device: GpuDevice) -> float:
    return device.dram_gb_per_s * device.dram_efficiency * 1e3 / device.clock_mhz


def sustained_clock(device: GpuDevice, constants: Constants = FITTED) -> float:
    """The share of the boost clock that lasts under a long product."""
    if device.name not in _SLOT_POWERED:
        return 1.0
    return constants.sustained * float(np.sqrt(_SLOT_POWERED[device.name] / device.clock_mhz))


def _tiling(product: Product, tile: Tile, device: GpuDevice, constants: Constants) -> Tiling:
    rows, columns = np.ceil(product.m / tile.m), np.ceil(product.n / tile.n)
    blocks = product.batch * rows * columns * tile.splits
    depth = np.ceil(product.k / tile.splits / STEP) * STEP
    resident = np.clip(device.registers_per_sm * _RESULTS_PER_REGISTER // (tile.m * tile.n), 1, 8)
    wave = resident * device.sm_count

    operands_per_fma = 1 / tile.m + 1 / tile.n
    # Each operand is loaded and stored once, and four reads of shared memory feed 64 FMAs.
    issued = issue_pressure(device) * (1 + 2 * operands_per_fma + 4 / 64)
    slots = max(1.0, issued) * (1 + constants.load_extent * operands_per_fma)
    per_block = tile.m * tile.n * depth * slots / device.fp32_lanes
    compute = np.ceil(blocks / device.sm_count) * per_block

    # The blocks of a wave lie along n and move through k together, so they share their panels.
    across = np.minimum(columns, wave)
    down = np.minimum(rows, wave / across)
    a_bytes, b_bytes = BYTES * product.m * product.k, BYTES * product.k * product.n
    shared = a_bytes * columns / across + b_bytes * rows / down
    alone = a_bytes * columns + b_bytes * rows
    if not device.l1_unified:
        alone = alone * np.where(product.batch == 1, constants.refetch, 1)
    panels = BYTES * depth * (tile.m + tile.n) * np.minimum(blocks, wave)
    drifted = panels / (panels + constants.drift_fills * device.l2_bytes)
    reads = shared + drifted * (alone - shared)
    writes = BYTES * product.m * product.n * (2 * tile.splits - 1)
    dram_bytes = product.batch * (reads + writes)
    dram = dram_bytes / dram_bytes_per_cycle(device)

    latency = np.ceil(blocks / wave) * depth / STEP * constants.step_latency * device.dram_latency
    # They overlap, but not perfectly.
    busy = np.sqrt(compute**2 + dram**2 + latency**2)
    m, n, splits = (np.full(len(blocks), size) for size in tile)
    return Tiling(m, n, splits, blocks, blocks / wave, dram_bytes, compute, dram, latency, busy)


def _fastest(product: Product, device: GpuDevice, constants: Constants) -> Tiling:
    # Other vendors' libraries are taken to be like NVIDIA's latest.
    major = (device.compute_capability or (max(_SHAPES), 0))[0]
    for_one, for_batch = next(shapes for first, shapes in _SHAPES.items() if major >= first)
    is_one = product.batch == 1
    choices = [(Tile(m, n, splits), is_one) for m, n in for_one for splits in _SPLITS]
    choices += [(Tile(m, n), ~is_one) for m, n in for_batch]
    options = [_tiling(product, tile, device, constants) for tile, _ in choices]
    offered = [rows for _, rows in choices]
    best = np.where(offered, [option.busy for option in options], np.inf).argmin(axis=0)
    return Tiling(
        *(
            np.choose(best, [getattr(one, field.name) for one in options])
            for field in fields(Tiling)
        )
    )


def timing(product: Product, device: GpuDevice, constants: Constants = FITTED) -> Timing:
    """The cycles of each product, at the boost clock."""
    tiling = _fastest(product, device, constants)
    settled = tiling.compute / (tiling.compute + constants.settling_ms * 1e3 * device.clock_mhz)
    power = tiling.compute * settled * (1 / sustained_clock(device, constants) - 1)
    call_us = np.where(product.batch == 1, constants.single_call_us, constants.batched_call_us)
    launch = call_us * device.clock_mhz
    components = {
        "compute": tiling.compute,
        "dram": tiling.dram,
        "latency": tiling.latency,
        "power": power,
        "launch": launch,
    }
    return Timing(tiling, components, tiling.busy + power + launch)
