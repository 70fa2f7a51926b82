"""What a launch does, counted: the input of every timing model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, NamedTuple

from kernelcast.analytic.arrays import Array, ceil_div
from kernelcast.analytic.ir.tree import MATRIX_TYPES, Line
from kernelcast.analytic.tracing import np

SECTOR_BYTES, LINE_BYTES = 32, 128
# Operations in one VLIW bundle.
SLOTS = 5
# Arithmetic classes are counted as thread instructions under these names, and as warp
# instructions under warp_<name>.
ARITHMETIC = ("fp32", "fp64", "fp16", "int", "sfu", "convert", "shuffle", "tensor")
WORK = (*ARITHMETIC, *(f"matrix_{element}" for element in MATRIX_TYPES))
# All other events are counted by the warp. On capability 1.x, which has no cache, lines are
# half-warp transactions, and sectors are their sizes in units of 32 bytes.
EVENTS = (
    *ARITHMETIC,
    *(f"warp_{name}" for name in ARITHMETIC),
    "instructions",
    "branches",
    "barriers",
    # Those among them at which all blocks meet.
    "grid_barriers",
    "clock_wait_cycles",
    *(
        f"global_{kind}_{unit}"
        for kind in ("load", "store", "atomic")
        for unit in ("requests", "sectors", "lines")
    ),
    # Requests that touch more than twice the lines that consecutive words would, and their lines.
    "global_uncoalesced_requests",
    "global_uncoalesced_lines",
    "global_load_bytes",
    "global_store_bytes",
    # Passes through the L1 beyond one for each line.
    "global_replays",
    # The steps of atomic requests: one for each sector, and more where lanes share a word.
    "global_atomic_steps",
    "shared_atomic_repeats",
    # The global steps that queue up at the busiest line.
    "atomic_chain",
    # Stored sectors of which a request fills only a part.
    "global_partial_sectors",
    # Instructions that have to wait for the one before, weighted by their latency.
    "dependent_steps",
    # Sectors that a block fetches of data that all blocks read, and of data that all its warps do.
    "common_sectors",
    "broadcast_misses",
    "read_only_requests",
    *(
        f"shared_{kind}_{unit}"
        for kind in ("load", "store", "atomic")
        for unit in ("requests", "wavefronts")
    ),
    "shared_conflict_wavefronts",
    "constant_requests",
    "local_load_requests",
    "local_store_requests",
    # How often a warp has to wait for loads, where those that are in flight together count once.
    "global_load_waits",
    "shared_load_waits",
    # Multiply-adds on the tensor cores; those of them that lone warps issue, and those that a pair
    # of blocks shares; and what the cores read from shared memory by themselves.
    *(f"matrix_{element}" for element in MATRIX_TYPES),
    "matrix_by_warps",
    "matrix_by_pairs",
    "matrix_operand_bytes",
    # Asynchronous copies, their sectors, and the rows that the copy engine moves for bulk ones.
    "async_copies",
    "async_sectors",
    "bulk_rows",
    # What pipelines fetch, in how many rounds for each warp, and how many latencies that exposes.
    "pipeline_sectors",
    "pipeline_rounds",
    "pipeline_exposures",
)
REUSE_DISTANCES = 2.0 ** np.arange(8, 22)
WINDOW_BLOCKS = np.append(4.0 ** np.arange(10), 2.0**62)


class Layout(NamedTuple):
    """A change to a shared array: a unit of padding after each row, or else a swizzle."""

    name: str
    unit_bytes: int
    row_bytes: int
    # A unit's index is XORed with its row's number, modulo this. 0 for padding.
    swizzled_units: int
    added_bytes: int


@dataclass(frozen=True)
class Profile:
    """Each array has one row for each configuration."""

    warp_size: int
    block: Array
    grid: Array
    # Totals for the launch, by the names in EVENTS.
    counts: Mapping[str, Array]
    static_shared_bytes: Array
    dynamic_shared_bytes: Array
    registers: Array
    # A number of registers that the kernel cannot do without.
    least_registers: Array
    spill_bytes: Array
    # Spills and arrays that a thread keeps in local memory.
    local_bytes: Array
    # Merged loads that wait in registers for a later use.
    held_loads: Array
    # The warps of a block that issue matrix operations.
    matrix_warps: Array
    # Instructions in the compiled kernel.
    code_size: Array
    # Load sectors that hit a cache of the block's own, by the bytes touched since their last use.
    block_reuse: Array
    # Distinct sectors that WINDOW_BLOCKS consecutive blocks read and write.
    read_window_sectors: Array
    write_window_sectors: Array
    # Those of the whole launch that lie alone in their line.
    sparse_sectors: Array
    # For the heaviest load and the heaviest store, the bytes from one thread to the next in x and
    # y, and from one block to the next in x and y. NaN where there is none or it is not linear.
    strides: Array
    # VLIW instructions for all warps. NaN for other targets, and without source.
    bundles: Array
    # Whether the caches are empty at the start, and the buffers' sizes as far as they are given.
    is_cold: Array
    buffer_bytes: Array
    # Why the configuration cannot be compiled or run; empty if it can.
    problem: Array
    assumptions: Array
    # The share of the blocks that would do all the uneven work, if each were like the heaviest.
    heavy_share: Array
    # The part of the WORK counts, and of the distinct "sectors", that rests on no guess.
    certain: Mapping[str, Array]
    # By ("block" or "warp", event): how much more than the mean the heaviest has, as a share of it.
    excess: Mapping[tuple[str, str], Array] = field(default_factory=dict)
    # Totals for each stage between barriers: instructions, warp_sfu, warp_fp64, shared_wavefronts
    # and global_sectors. `<total>_on_all_warps` is what the first and the fourth would be if idle
    # warps took part, so that their ratio is the share of active warps.
    by_stage: Mapping[tuple[int, str], Array] = field(default_factory=dict)
    # The counts again by source line, where asked for. `division_<class>` and
    # `conversion_<class>` are the parts of `warp_<class>` that have that purpose.
    by_line: Mapping[tuple[Line, str], Array] = field(default_factory=dict)
    # With them, the events that other layouts would save.
    layouts: Mapping[tuple[Layout, Line, str], Array] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.block)

    @cached_property
    def threads(self) -> Array:
        """Threads in a block."""
        threads: Array = self.block.prod(axis=1)
        return threads

    @cached_property
    def blocks(self) -> Array:
        blocks: Array = self.grid.prod(axis=1, dtype=float)
        return blocks

    @cached_property
    def warps(self) -> Array:
        """Warps in a block."""
        warps: Array = ceil_div(self.threads, self.warp_size)
        return warps

    def heaviest(self, unit: str) -> dict[str, Array]:
        """The counts if every "block" or every "warp" were like the heaviest."""
        return {
            event: amount * (1 + self.excess[unit, event])
            if (unit, event) in self.excess
            else amount
            for event, amount in self.counts.items()
        }

    def idle(self, total: str) -> Array:
        """How much of a staged total the warps would add that wait at a barrier meanwhile."""
        extra = np.zeros(len(self))
        for (stage, name), amount in self.by_stage.items():
            if name == total:
                extra = extra + (self.by_stage[stage, f"{total}_on_all_warps"] - amount)
        return extra * (self.counts["barriers"] > 0)

    @cached_property
    def shared_bytes(self) -> Array:
        total: Array = self.static_shared_bytes + self.dynamic_shared_bytes
        return total


def rejected(reasons: Array, warp_size: int) -> Profile:
    """The profile of configurations that cannot run. Its placeholders are safe to divide by."""
    rows = len(reasons)
    ones = np.ones(rows, dtype=np.int64)
    return Profile(
        warp_size,
        block=np.ones((rows, 3), dtype=np.int64),
        grid=np.ones((rows, 3), dtype=np.int64),
        counts={event: np.zeros(rows) for event in EVENTS},
        static_shared_bytes=ones * 0,
        dynamic_shared_bytes=ones * 0,
        registers=ones,
        least_registers=ones,
        spill_bytes=np.zeros(rows),
        local_bytes=np.zeros(rows),
        held_loads=np.zeros(rows),
        matrix_warps=np.zeros(rows),
        code_size=np.zeros(rows),
        block_reuse=np.zeros((rows, len(REUSE_DISTANCES))),
        read_window_sectors=np.zeros((rows, len(WINDOW_BLOCKS))),
        write_window_sectors=np.zeros((rows, len(WINDOW_BLOCKS))),
        sparse_sectors=np.zeros(rows),
        strides=np.full((rows, 2, 4), np.nan),
        bundles=np.full(rows, np.nan),
        certain={name: np.zeros(rows) for name in (*WORK, "sectors")},
        is_cold=np.zeros(rows, dtype=bool),
        buffer_bytes=np.zeros(rows),
        heavy_share=np.ones(rows),
        problem=reasons.astype(object),
        assumptions=np.full(rows, "", dtype=object),
    )


def gather(parts: Sequence[tuple[Array, Profile]]) -> Profile:
    """One profile from profiles for some rows each."""
    if len(parts) == 1:
        return parts[0][1]
    parts = sorted(parts, key=lambda part: part[0][:1].tolist())
    order: Any = np.concatenate([rows for rows, _ in parts])
    order = slice(None) if (order[1:] > order[:-1]).all() else np.argsort(order)
    zeros = [np.zeros(len(rows)) for rows, _ in parts]
    joined: dict[str, Any] = {"warp_size": parts[0][1].warp_size}
    for name in [one.name for one in fields(Profile) if one.name not in joined]:
        values = [getattr(profile, name) for _, profile in parts]
        if isinstance(values[0], Mapping):
            joined[name] = {
                key: np.concatenate(
                    [value.get(key, none) for value, none in zip(values, zeros, strict=True)]
                )[order]
                for key in dict.fromkeys(key for value in values for key in value)
            }
        else:
            joined[name] = np.concatenate(values)[order]
    return Profile(**joined)
