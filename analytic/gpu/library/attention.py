"""A library's fused attention, as FlashAttention arranges it.

A block takes a tile of queries, and steps through the keys that those may see.
Where such blocks are too few for the device, as in decoding, the keys are split.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from kernelcast.analytic.arrays import Array, clamp
from kernelcast.analytic.devices import GpuDevice
from kernelcast.analytic.gpu import waves
from kernelcast.analytic.gpu.caches import share_missed
from kernelcast.analytic.gpu.library import tiles
from kernelcast.analytic.gpu.library.tiles import ELEMENT_BYTES, Tiling, Timing
from kernelcast.analytic.tracing import np

_QUERIES, KEYS = 128, 128
# Heads that share their keys share a tile; from Blackwell on, only with fewer queries than this.
_FEW_QUERIES = 16


@dataclass(frozen=True)
class Constants:
    """What no datasheet gives. `benchmarks/library_operators.py constants` fits them."""

    # The products' cycles over those at the peak rate.
    slowdown: float
    # Float32 instructions for each score, or else its exponential. They add to the products.
    score_instructions: float
    # A block's start and end: in round trips, and in cycles for each byte of its queries.
    start_trips: float
    end_cycles: float
    # The bytes moved over those needed, and the passes in which new keys and values are stored.
    overfetch: float
    storing_passes: float
    # The call with its small kernels, and the one that joins splits.
    launch_us: float
    join_us: float


FITTED = Constants(1.2, 6.27, 2.2, 0.0993, 0.96, 1.83, 8.14, 4.74)


@dataclass(frozen=True)
class Attention:
    """The queries are the last of the sequence. A window of 0 is none."""

    dtype: str
    batch: Array
    query_length: Array
    key_length: Array
    heads: Array
    kv_heads: Array
    head_size: Array
    causal: Array
    window: Array
    is_cold: Array

    @cached_property
    def reach(self) -> Array:
        """The most keys that a query sees."""
        return np.where(self.window > 0, np.minimum(self.window, self.key_length), self.key_length)

    @cached_property
    def seen(self) -> Array:
        """The mean of that. Under a causal mask, the first queries see fewer."""
        short = clamp(self.reach - 1 - self.key_length + self.query_length, 0, self.query_length)
        lost = short * (short + 1) / 2 / self.query_length
        return np.asarray(self.reach - lost * (self.causal > 0))

    @cached_property
    def multiply_adds(self) -> Array:
        queries = self.batch * self.heads * self.query_length
        return np.asarray(2 * queries * self.seen * self.head_size)

    @cached_property
    def operand_bytes(self) -> tuple[Array, Array]:
        """Of the queries and the result, and of the keys and values that are read."""
        row = 2 * ELEMENT_BYTES[self.dtype] * self.batch * self.head_size
        keys = np.minimum(self.reach + self.query_length - 1, self.key_length)
        return row * self.heads * self.query_length, row * self.kv_heads * keys

    @cached_property
    def bytes(self) -> Array:
        return np.asarray(sum(self.operand_bytes))


def timing(call: Attention, device: GpuDevice, constants: Constants) -> Timing:
    size = ELEMENT_BYTES[call.dtype]
    packs = (call.query_length < _FEW_QUERIES) | ((device.compute_capability or (0, 0)) < (10, 0))
    group = np.where(packs, np.maximum(call.heads / call.kv_heads, 1), 1)
    queries = call.query_length * group
    blocks = call.batch * call.heads / group * np.ceil(queries / _QUERIES)
    # The steps on the mask's edge are paid in full.
    edge = (
        np.minimum(call.query_length - 1, KEYS) / 2 * np.maximum(call.causal > 0, call.window > 0)
    )
    most = np.ceil(np.minimum(call.reach + 2 * edge, call.key_length) / KEYS)
    steps = np.where(call.seen < call.reach, clamp((call.seen + edge) / KEYS, 1, most), most)

    scores, rate = _QUERIES * KEYS, tiles.peak_rate(device, call.dtype)
    products = 2 * scores * call.head_size
    softmax = scores * max(1 / device.sfu_lanes, constants.score_instructions / device.fp32_lanes)
    step_cycles = products * constants.slowdown / rate + softmax
    step_bytes = 2 * np.minimum(call.key_length, KEYS) * call.head_size * size
    missed = share_missed(call.bytes, device.l2_bytes, call.is_cold)
    own_bytes = np.minimum(_QUERIES, queries) * call.head_size * size
    edges = constants.start_trips * waves.round_trip(device, missed)
    edges = edges + constants.end_cycles * own_bytes
    # The new keys and values go into the cache first.
    new_bytes = 2 * size * call.batch * call.kv_heads * call.query_length * call.head_size
    storing = constants.storing_passes * new_bytes * missed / waves.dram_bytes_per_cycle(device)

    def split(splits: Any) -> Tiling:
        return Tiling(
            tile_m=np.array(_QUERIES),
            tile_n=np.array(KEYS),
            splits=splits,
            blocks=blocks * splits,
            resident=np.ones(1),
            longest=most / steps,
            steps=np.where(splits > 1, np.ceil(steps / splits), steps),
            stages=tiles.stages_of(KEYS * call.head_size * size, 1, device),
            multiply_adds=products,
            step_cycles=step_cycles,
            step_bytes=step_bytes,
            edge_cycles=edges,
            dram_bytes=call.bytes * missed * constants.overfetch,
            launch_cycles=(constants.launch_us + (splits > 1) * constants.join_us)
            * device.clock_mhz,
        )

    counts = [np.ones(1), *(clamp(n * device.sm_count // blocks, 1, steps // 1) for n in (1, 4))]
    tiling = tiles.fastest([(split(count), True) for count in counts], device)
    return tiles.timing(tiling, call.dtype, device).plus(store=storing)
