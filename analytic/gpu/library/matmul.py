"""A vendor library's product (batch, m, k) x (batch, k, n)."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from kernelcast.analytic.arrays import Array, clamp, may_hold
from kernelcast.analytic.devices import GpuDevice
from kernelcast.analytic.gpu import waves
from kernelcast.analytic.gpu.caches import share_missed
from kernelcast.analytic.gpu.library import tiles
from kernelcast.analytic.gpu.library.tiles import ELEMENT_BYTES, Tiling, Timing
from kernelcast.analytic.profile import LINE_BYTES
from kernelcast.analytic.tracing import np

# Results that the register file holds beside the operands: 512 threads with 64 each.
_RESULTS_PER_REGISTER, _MOST_RESIDENT = 0.5, 8
# The widest access. Rows that are no multiple of it rule out the fastest kernels.
ALIGNMENT_BYTES = 16
_SUM_BYTES = 4
# The call, and the kernel that joins splits. Fitted to bfloat16, whose runs have no overhead.
_LAUNCH_US, _JOIN_US = 2.16, 3.12
# A product takes turns with others, as the layers of a network do. The measured ones were six.
_TURNS = 6

_NARROW = ((64, 64), (32, 128), (128, 32))
_ALL = ((128, 128), (64, 128), *_NARROW, (32, 32))
# The float32 tiles of cuBLAS for one product and for a batch, from each compute capability on.
_PLAIN = {8: (_ALL, ((128, 128),)), 7: (_ALL, ((64, 128), *_NARROW)), 0: (_NARROW, ((64, 128),))}
_PLAIN_STEP = 8
# On the tensor cores. A tile has fewer rows where the product has.
_TENSOR, _FEWEST_ROWS = ((128, 256), (128, 128), (128, 64), (64, 32)), 16
# Kernels for float8 are fewer. They split no reduction, and offer each tile up to this many rows.
_FLOAT8_ROWS = (np.inf, np.inf, 256, 128)


@dataclass(frozen=True)
class Constants:
    """What no datasheet gives. `benchmarks/library_operators.py constants` fits them."""

    # The arithmetic's cycles over those at the peak rate,
    slowdown: float
    # and the rows or columns of a tile at which reading its operands takes as long as the peak.
    load_extent: float
    # What the L2 delivers for each byte of a tile: less where neighbouring blocks share it.
    fetched: float
    # A block's start, in round trips, and its end, in cycles for each byte of results.
    start_trips: float
    end_cycles: float
    # The least that a step takes. These three are this many times longer where the same warps
    # fetch and multiply, as before Hopper.
    step_cycles: float
    by_warps: float
    # The blocks of a wave drift apart, and half stop sharing when their panels fill L2 this often.
    drift_fills: float
    # Before Volta, an operand that lies along k is fetched this many times once they have drifted.
    refetch: float
    # A split takes at least this many steps.
    split_steps: float
    # The clock is halfway to where the power limit holds it after this long.
    settling_ms: float
    # The kernel that scales activations of 16 bits to float8: its launch, and its cycles for each
    # element of a row, which one block reads twice.
    quantise_us: float = 1.0
    quantise_cycles: float = 1.0


FITTED = {
    "float32": Constants(1, 33.8, 1.65, 8.45, 0.001, 30, 1, 152, 2.82, 7.82, 0.59),
    "bfloat16": Constants(1, 34.8, 0.385, 1.05, 0.0607, 146, 2.67, 3490, 1, 3.64, 0.09),
    "float8": Constants(1.19, 26.9, 0.8, 1.66, 0.139, 113, 1, 83, 1, 1, 0.01, 2.41, 0.642),
}


def kind_of(dtype: str) -> str:
    """The measured type whose kernels are most like this one's."""
    return dtype if dtype in FITTED else "bfloat16"


@dataclass(frozen=True)
class Product:
    dtype: str
    batch: Array
    m: Array
    n: Array
    k: Array
    quantise: Array
    is_cold: Array

    @cached_property
    def multiply_adds(self) -> Array:
        return np.asarray(self.batch * self.m * self.n * self.k)

    @cached_property
    def operand_bytes(self) -> tuple[Array, Array, Array]:
        """Of the left and the right operand, and of the result, which has at least 16 bits."""
        size = ELEMENT_BYTES[self.dtype] * self.batch
        result = max(ELEMENT_BYTES[self.dtype], 2) * self.batch * self.m * self.n
        return size * self.m * self.k, size * self.k * self.n, result

    @cached_property
    def bytes(self) -> Array:
        return np.asarray(sum(self.operand_bytes))

    @cached_property
    def is_unaligned(self) -> Array:
        width = ALIGNMENT_BYTES // max(ELEMENT_BYTES[self.dtype], 2)
        return np.asarray((self.k % width + self.n % width > 0) & (self.dtype != "float32"))


def issue_pressure(device: GpuDevice) -> float:
    """The share of issue slots that FMAs at full rate take. At 1, every load displaces one."""
    if not device.l1_unified:  # these issue a load beside an FMA
        return 0.5
    return min(device.fp32_lanes / (device.issue_per_clock * device.warp_size), 1.0)


@dataclass(frozen=True)
class _Planner:
    product: Product
    device: GpuDevice
    constants: Constants

    @cached_property
    def missed(self) -> tuple[Array, Array]:
        """The shares of the operands and of the result that pass the DRAM."""
        product, (left, right, result) = self.product, self.product.operand_bytes
        reads, writes = (
            share_missed(turns * (left + right) + result, self.device.l2_bytes, product.is_cold)
            for turns in (_TURNS, 1)
        )
        return reads, writes

    def tilings(self, tile_m: Any, tile_n: int) -> tuple[Tiling, Tiling]:
        """With whole reductions, and with as many splits as fill the device."""
        product, device, constants = self.product, self.device, self.constants
        size, is_plain = ELEMENT_BYTES[product.dtype], product.dtype == "float32"
        depth = _PLAIN_STEP if is_plain else LINE_BYTES // size
        area, operands = tile_m * tile_n, 1 / tile_m + 1 / tile_n
        resident = np.floor(device.registers_per_sm * _RESULTS_PER_REGISTER / area)
        resident = clamp(resident, 1, _MOST_RESIDENT if is_plain else 2)
        slots: Any = 1.0
        step_bytes = (tile_m + tile_n) * depth * size
        stages = tiles.stages_of(step_bytes, resident, device)
        fetched: Any = constants.fetched
        if is_plain:
            # Each operand is loaded and stored once, and four reads of shared memory feed 64 FMAs.
            slots *= max(1.0, issue_pressure(device) * (1 + 2 * operands + 4 / 64))
        elif may_hold(
            product.is_unaligned
        ):  # narrow loads through registers, and lone warps' products
            slots = slots / np.where(product.is_unaligned, device.warp_matrix_rate / 2, 1)
            stages = np.where(product.is_unaligned, 2, stages)
            fetched = np.where(product.is_unaligned, 1, fetched)

        rows, columns = np.ceil(product.m / tile_m), np.ceil(product.n / tile_n)
        blocks, steps = product.batch * rows * columns, np.ceil(product.k / depth)
        reads = self._reads(rows, columns, resident * device.sm_count, steps * step_bytes)
        result = product.operand_bytes[2]
        by_warps = constants.by_warps if device.warp_matrix_rate == 1 else 1
        edge = constants.start_trips * waves.round_trip(device, self.missed[0])
        edge = (edge + constants.end_cycles * area * max(size, 2)) * by_warps
        filled = np.minimum(product.m / (rows * tile_m), 1) * tile_m + tile_n

        slots = slots * waves.soft_maximum(
            [constants.slowdown, constants.load_extent * operands], waves.OVERLAP
        )
        step_cycles = area * depth * slots / tiles.peak_rate(device, product.dtype)
        step_cycles = np.hypot(step_cycles, constants.step_cycles * by_warps)

        def split(splits: Any) -> Tiling:
            partial = (splits > 1) * 2 * splits * result * (_SUM_BYTES / max(size, 2))
            joining = (splits > 1) * _JOIN_US * device.clock_mhz
            joining = joining + partial / (device.l2_bytes_per_clock * device.sm_count)
            return Tiling(
                tile_m=tile_m,
                tile_n=np.array(tile_n),
                splits=splits,
                blocks=blocks * splits,
                resident=resident,
                longest=np.ones(1),
                steps=np.ceil(steps / splits),
                stages=stages,
                multiply_adds=area * depth,
                step_cycles=step_cycles,
                step_bytes=filled * depth * size * fetched,
                edge_cycles=edge,
                dram_bytes=reads * self.missed[0] + result * self.missed[1],
                launch_cycles=_LAUNCH_US * device.clock_mhz + joining,
            )

        most = np.minimum(resident * device.sm_count / blocks, steps / constants.split_steps)
        return split(np.ones(1)), split(np.maximum(np.floor(most), 1))

    def _reads(self, rows: Array, columns: Array, wave: Any, panel_bytes: Array) -> Array:
        """The blocks of a wave move through k together, so they share their panels.

        Without tensor cores they lie along n. With them they are arranged in a square.
        """
        product, device, (left, right, _) = self.product, self.device, self.product.operand_bytes
        widest = wave if product.dtype == "float32" else np.maximum(np.sqrt(wave), wave / rows)
        across = np.minimum(columns, widest)
        down = np.minimum(rows, wave / across)
        shared, alone = left * columns / across + right * rows / down, left * columns + right * rows
        if product.dtype != "float32":  # an operand that fits stays in the L2 between waves
            kept = 1 - share_missed(np.minimum(left, right) * 2, device.l2_bytes)
            shared = shared + kept * (left + right - shared)
        if not device.l1_unified:
            alone = alone * np.where(product.batch == 1, self.constants.refetch, 1)
        panels = panel_bytes * np.minimum(product.batch * rows * columns, wave)
        drifted = panels / (panels + self.constants.drift_fills * device.l2_bytes)
        return np.asarray(shared + drifted * (alone - shared))

    def options(self) -> list[tuple[Tiling, Any]]:
        product, is_one = self.product, self.product.batch == 1
        if product.dtype != "float32":
            rows = 2 ** np.ceil(np.log2(np.maximum(product.m, _FEWEST_ROWS)))
            pairs = [self.tilings(np.minimum(rows, m), n) for m, n in _TENSOR]
            if product.dtype == "float8":
                return [
                    (one, product.m <= most)
                    for (one, _), most in zip(pairs, _FLOAT8_ROWS, strict=True)
                ]
            return [option for whole, split in pairs for option in ((whole, True), (split, is_one))]
        # Other vendors' libraries are taken to be like NVIDIA's latest.
        major = (self.device.compute_capability or (max(_PLAIN), 0))[0]
        for_one, for_batch = next(shapes for first, shapes in _PLAIN.items() if major >= first)
        options = []
        for tile in dict.fromkeys((*for_one, *for_batch)):
            whole, split = self.tilings(*tile)
            options.append((whole, np.where(is_one, tile in for_one, tile in for_batch)))
            if tile in for_one:
                options.append((split, is_one))
        return options


def timing(product: Product, device: GpuDevice, constants: Constants) -> Timing:
    tiling = tiles.fastest(_Planner(product, device, constants).options(), device)
    found = tiles.timing(tiling, product.dtype, device, constants.settling_ms)
    return found.plus(quantise=_quantising(product, device, constants))


def _quantising(product: Product, device: GpuDevice, constants: Constants) -> Array:
    if product.dtype != "float8":
        return np.zeros(len(product.m))
    moved = 3 * product.operand_bytes[0]
    dram = (
        moved
        * share_missed(moved * _TURNS, device.l2_bytes, product.is_cold)
        / waves.dram_bytes_per_cycle(device)
    )
    l2 = moved / (device.l2_bytes_per_clock * device.sm_count)
    busy = waves.soft_maximum([dram, l2, product.k * constants.quantise_cycles], waves.OVERLAP)
    return np.asarray((constants.quantise_us * device.clock_mhz + busy) * (product.quantise > 0))
