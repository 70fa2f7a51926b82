"""How the threads of a block lie in its warps."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from kernelcast.analytic.arrays import Array, ceil_div


class Warps(NamedTuple):
    """Each array has a row for each warp. An idle lane repeats the block's last thread."""

    is_active: Array
    # By axis, the thread index of each lane, and the least and the greatest in the warp.
    indices: Array
    ends: Array


@lru_cache(maxsize=512)
def _of_block(shape: tuple[int, ...], warp_size: int) -> Warps:
    threads = shape[0] * shape[1] * shape[2]
    flat = np.arange(ceil_div(threads, warp_size) * warp_size).reshape(-1, warp_size)
    indices = np.stack(np.unravel_index(np.minimum(flat, threads - 1), shape, order="F"), axis=1)
    return Warps(flat < threads, indices, np.stack([indices.min(2), indices.max(2)], axis=2))


def warps_of(sizes: Sequence[Array], warp_size: int) -> tuple[Warps, Array]:
    """The warps of the distinct blocks among these sizes, and where each block's warps start."""
    shapes = list(zip(*(size.tolist() for size in sizes), strict=True))
    blocks = {shape: _of_block(shape, warp_size) for shape in dict.fromkeys(shapes)}
    if len(blocks) == 1:
        return blocks[shapes[0]], np.zeros(len(shapes), dtype=np.int64)
    starts, count = {}, 0
    for shape, block in blocks.items():
        starts[shape], count = count, count + len(block.is_active)
    joined = Warps(*map(np.concatenate, zip(*blocks.values(), strict=True)))
    return joined, np.array([starts[shape] for shape in shapes])
