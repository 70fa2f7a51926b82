"""How a tile is spread over registers, lanes and warps.

All sizes are powers of two, so a layout gives each bit of an element's index to one of the three.
Arrays have a row for each dimension, and a column for each configuration.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from kernelcast.analytic.arrays import Array, clamp
from kernelcast.analytic.tracing import np

VECTOR_BYTES, PASS_BYTES = 16, 128
# What a thread has of each matrix that ldmatrix or stmatrix moves.
_MATRIX_WORD_BYTES = 4


def span(low: Any, high: Any) -> Any:
    """The bits from the power of two `low` up to, but without, `high`."""
    return np.maximum(high - low, 0)


def count(bits: Array) -> Array:
    """How many values these bits take in each dimension."""
    return np.asarray(np.int64(1) << np.bitwise_count(bits))


@dataclass(frozen=True, eq=False)
class Layout:
    sizes: Array
    lanes: Array
    warps: Array

    @cached_property
    def registers(self) -> Array:
        return np.asarray((self.sizes - 1) & ~(self.lanes | self.warps))

    @cached_property
    def held(self) -> Array:
        """A thread's elements along each dimension."""
        return count(self.registers)

    @cached_property
    def per_thread(self) -> Array:
        return np.asarray(self.held.prod(axis=0))

    def take(self, dimensions: Any) -> "Layout":
        chosen = list(dimensions)
        return Layout(self.sizes[chosen], self.lanes[chosen], self.warps[chosen])

    def where(self, rows: Array, other: "Layout") -> "Layout":
        lanes, warps = (
            np.where(rows, self.lanes, other.lanes),
            np.where(rows, self.warps, other.warps),
        )
        return Layout(self.sizes, lanes, warps)


def of_bits(sizes: Array, lanes: list[Any], warps: list[Any]) -> Layout:
    """Lanes and warps that a small tile leaves over hold copies."""
    return Layout(
        sizes,
        *(
            np.array([b & (s - 1) for b, s in zip(bits, sizes, strict=True)]).reshape(sizes.shape)
            for bits in (lanes, warps)
        ),
    )


def blocked(sizes: Array, fastest: Any, vector: Any, warps: Array, warp_size: int) -> Layout:
    """A thread holds `vector` neighbours along the dimension `fastest`. Then come the lanes and
    the warps, along that dimension and then along the others from the last.
    """
    dimensions = np.arange(len(sizes))[:, None]
    is_fastest = dimensions == fastest
    slower = np.where(is_fastest, 1, sizes)
    inner = np.cumprod(slower[::-1], axis=0)[::-1] // slower * (sizes // slower).prod(axis=0)
    inner = np.where(is_fastest, 1, inner)
    edges = [clamp(vector * n // inner, 1, sizes) for n in (1, warp_size, warp_size * warps)]
    return Layout(sizes, span(edges[0], edges[1]), span(edges[1], edges[2]))


def for_lanes(sizes: Array, warps: Array, warp_size: int) -> Layout:
    """For a product without matrix units: each thread has squares of up to 4 x 4."""
    each = sizes.prod(axis=0) // (warps * warp_size)
    side = np.where(each >= 16, 4, np.where(each >= 4, 2, 1))
    squares = blocked(np.maximum(sizes // side, 1), 1, 1, warps, warp_size)
    return Layout(sizes, squares.lanes * side, squares.warps * side)


def split_evenly(sizes: Array, warps: Array, unit: tuple[Any, Any]) -> Array:
    """The warps along the rows, if each further doubling halves what a warp has more units of."""
    down, across = (np.maximum(size // one, 1) for size, one in zip(sizes, unit, strict=True))
    ideal = np.int64(1) << np.ceil(np.log2(np.maximum(warps * down / across, 1)) / 2).astype(int)
    return clamp(np.maximum(ideal, warps // across), 1, warps)


def for_warps(sizes: Array, down: Array, warps: Array) -> Layout:
    """NVIDIA's mma: tiles of 16 x 8, with `down` warps along the rows."""
    return of_bits(sizes, [7, 6], [span(16, 16 * down), span(8, 8 * warps // down)])


def for_warpgroups(sizes: Array, down: Array, warps: Array) -> Layout:
    """NVIDIA's wgmma: a warp has 16 rows of an instruction that is as wide as it can be."""
    width = clamp(sizes[1] // np.maximum(warps * 16 // sizes[0], 1), 8, 256)
    return of_bits(sizes, [7, 6], [span(16, 16 * down), span(width, width * warps // down)])


def for_tensor_memory(sizes: Array, warps: Array) -> Layout:
    """NVIDIA's tcgen05, as the sums are read: a thread has a row, and four warps 128 of them."""
    is_tall, more = sizes[0] >= 128, np.maximum(warps // 4, 1)
    down = np.minimum(np.maximum(sizes[0] // 128, 1), more)
    part = sizes[1] * down // more
    lanes = [np.where(is_tall, 31, 15), np.where(is_tall, 0, part // 2)]
    return of_bits(
        sizes, lanes, [np.where(is_tall, span(32, 128 * down), 48), span(part, sizes[1])]
    )


def for_waves(sizes: Array, down: Array, warps: Array, side: Array) -> Layout:
    """AMD's MFMA: squares of 32 or 16, in which a lane has four neighbours of a row."""
    lanes = [side - 1, span(4, 256 // side)]
    return of_bits(sizes, lanes, [span(side, side * down), span(side, side * warps // down)])


def _moves_as_matrices(own: Layout, other: Layout) -> Array:
    """Whether ldmatrix or stmatrix fits `own`: the other side holds a row of its matrices, which
    lies along its first two bits of lanes or, transposed, along its last three.
    """
    lanes, held = own.lanes[-1], other.registers[-1]
    first, last = ((lanes & -lanes) * bits for bits in (0b11, 0b11100))
    return np.asarray(
        (lanes > 0) & ((first & lanes & held == first) | (last & lanes & held == last))
    )


def exchange(source: Layout, target: Layout, size: int, capability: int) -> tuple[Array, Array]:
    """For a change of layout: whether shuffles do it, and otherwise its bytes of shared memory.

    What stays in a thread's registers on both sides goes through in turns, except for one vector.
    """
    same_warps = (source.warps == target.warps).all(axis=0)
    is_same = same_warps & (source.lanes == target.lanes).all(axis=0)
    swapped = count(source.lanes & ~target.lanes).prod(axis=0)
    shuffles = same_warps & ~is_same & (swapped <= 2)
    kept = count(source.registers & target.registers).prod(axis=0)
    is_fragment = (size == 2) & (
        (capability >= 75) & _moves_as_matrices(target, source)
        | (capability >= 90) & _moves_as_matrices(source, target)
    )
    turns = np.maximum(kept * size // np.where(is_fragment, _MATRIX_WORD_BYTES, VECTOR_BYTES), 1)
    return shuffles, np.where(is_same | shuffles, 0, source.sizes.prod(axis=0) * size // turns)
