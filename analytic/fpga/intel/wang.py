"""Wang, He, Zhang and Jiang: A performance analysis framework for optimizing OpenCL applications
on FPGAs (HPCA 2016). Numbers in brackets are its equations; docs/fpga-models.md lists our
repairs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from kernelcast.analytic.arrays import Array

TRANSACTION_BYTES = 64  # X
# Unpublished. With this value a vector add needs 128 work-items, as in the paper's Figure 6.
DRAM_LATENCY_CYCLES = 41
REMEDIES = {
    "b_mem": "coalesce global accesses, unroll them, or keep the data in local memory",
    "b_comp": "use the free area for unrolling, SIMD work-items or compute units",
    "b_balance": "unroll the slowest loop",
    "b_itpp": "launch more work-items",
}
_SMALL = 0.1


@dataclass(frozen=True)
class GlobalAccess:
    bytes: int  # b
    copies: Array  # f: unrolling times SIMD
    is_coalesced: Array
    is_sequential: Array


@dataclass(frozen=True, eq=False)
class Block:
    """A basic block and the loops beside it, all of which run `trips` times."""

    cycles: Array  # Cyc
    trips: Array
    accesses: tuple[GlobalAccess, ...] = ()
    children: tuple["Block", ...] = ()


@dataclass(frozen=True)
class Design:
    root: Block
    # WI, after SIMD has divided them.
    work_items: Array
    units: Array  # CU
    banks: int


@dataclass(frozen=True)
class Result:
    cycles: Array
    computation_cycles: Array
    memory_cycles: Array
    # Potentials, from 0 to 1. The fourth depends on the area alone.
    b_mem: Array
    b_balance: Array
    b_itpp: Array


@dataclass(frozen=True)
class _Traffic:
    instructions: Array  # Insts
    bytes: Array  # Bytes * Insts
    burst: Array  # Burst


def _traffic(block: Block) -> _Traffic:
    instructions, moved, bursts = (np.zeros_like(block.cycles, dtype=float) for _ in range(3))
    for access in block.accesses:
        b, f = access.bytes, access.copies
        n = np.where(access.is_coalesced, 1 + b * (f - 1) // TRANSACTION_BYTES, f)  # [2], floored
        burst = np.where(access.is_sequential, TRANSACTION_BYTES / (b * f), 1)  # [4]
        instructions += n  # [1]
        moved += b * f  # [3]
        bursts += n * np.maximum(burst, 1)  # [5], repaired
    return _Traffic(instructions, moved, np.maximum(bursts / np.maximum(instructions, 1), 1))


def _blocks(block: Block, outer: Array) -> Iterator[tuple[Block, Array]]:
    """Each block with the product of the trip counts around it."""
    yield block, outer * block.trips
    for child in block.children:
        yield from _blocks(child, outer * block.trips)


def computation_potential(used: Mapping[str, Array], available: Mapping[str, float]) -> Array:
    """B_comp, from each resource's share in use (U) and what an empty design leaves (I)."""
    room: Array = np.min([(1 - used[name]) / available[name] for name in used], axis=0)
    return np.clip(room, 0, 1)


def advice(potentials: Mapping[str, Array]) -> Array:
    """Address the largest potential, and stop when all are small."""
    values = [np.full_like(potentials["b_mem"], _SMALL), *(potentials[name] for name in REMEDIES)]
    chosen: Array = np.array(["", *REMEDIES.values()], dtype=object)[np.argmax(values, axis=0)]
    return chosen


def evaluate(design: Design) -> Result:
    wi, cu = design.work_items, design.units
    runs = dict(_blocks(design.root, np.ones_like(wi, dtype=float)))
    traffic = {block: _traffic(block) for block in runs}
    cc = {block: block.cycles * runs[block] for block in runs}
    mc = {block: traffic[block].instructions * DRAM_LATENCY_CYCLES * runs[block] for block in runs}
    all_mc = np.maximum(np.sum(list(mc.values()), axis=0), 1e-9)
    total = np.sum(list(cc.values()), axis=0) + all_mc
    mtp = np.minimum(design.banks, wi * all_mc / total / DRAM_LATENCY_CYCLES)  # [15, 16, 19]

    comp, mem, least = {}, {}, {}
    for block in runs:
        # Equation 9 repeats a loop with children, so only a block's own loop counts here.
        trips = np.ones_like(total) if block.children else block.trips
        comp_min = (wi * trips / cu + block.cycles - 1) * (block.cycles > 0)  # [11]
        wi_k = np.maximum(wi * cc[block] / total, 1e-30)  # [18]
        comp[block] = comp_min * np.maximum(1, cu * block.cycles / wi_k)  # [12]
        transactions = traffic[block].instructions * wi * trips / traffic[block].burst  # [14]
        share = np.maximum(mc[block] / all_mc, 1e-30)  # [17]
        mem[block] = transactions / (mtp * share)  # [13]
        least[block] = np.maximum(comp_min, transactions / (design.banks * share))  # [24]
    own = {block: np.maximum(comp[block], mem[block]) for block in runs}  # [10]

    def cycles(block: Block, of: Mapping[Block, Array]) -> Array:
        if not block.children:
            return of[block]
        parts = [of[block], *(cycles(child, of) for child in block.children)]
        slowest: Array = np.max(parts, axis=0)  # [7, 8]
        looped = np.sum(parts, axis=0) + (block.trips - 1) * slowest  # [9]
        return slowest if block is design.root else looped

    whole = [
        own[b] * (runs[b] if b.children else runs[b] / np.maximum(b.trips, 1e-9)) for b in runs
    ]
    second, slowest = np.sort([0 * total, *whole], axis=0)[-2:]
    filled = sum(runs[b] * traffic[b].bytes * traffic[b].burst for b in runs)
    offered = TRANSACTION_BYTES * sum(runs[b] * traffic[b].instructions for b in runs)
    whole_cycles = cycles(design.root, own)
    return Result(
        cycles=whole_cycles,
        computation_cycles=cycles(design.root, comp),
        memory_cycles=cycles(design.root, mem),
        b_mem=np.clip(np.where(offered > 0, 1 - filled / np.maximum(offered, 1e-9), 0), 0, 1),
        # A lone block has nothing to be out of balance with.
        b_balance=np.where(second > 0, (slowest - second) / np.maximum(slowest, 1e-9), 0),
        # Repaired, and taken over the tree, so that a few lines of set-up do not decide it.
        b_itpp=np.clip(1 - cycles(design.root, least) / whole_cycles, 0, 1),
    )
