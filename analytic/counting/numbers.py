"""A Profile from counts that the user gives, for a kernel without source."""

from collections.abc import Mapping
from dataclasses import replace

from kernelcast.analytic.arrays import Array, ceil_div
from kernelcast.analytic.counting.table import Table
from kernelcast.analytic.counting.transactions import is_uncoalesced
from kernelcast.analytic.ir.geometry import BLOCK, GRID
from kernelcast.analytic.profile import (
    REUSE_DISTANCES,
    WINDOW_BLOCKS,
    WORK,
    Profile,
    rejected,
)
from kernelcast.analytic.recorded import COLD
from kernelcast.analytic.target import Target
from kernelcast.analytic.tracing import np

_DEFAULT_REGISTERS = 32
_LOADS_IN_FLIGHT = 4


def from_numbers(given: Mapping[str, Array], table: Table, target: Target) -> Profile:
    """`given` holds the values of a kernel's `profile` keys, which count for each thread."""
    empty = rejected(np.full(table.rows, ""), target.warp_size)
    counts, notes = dict(empty.counts), []
    threads = table.blocks * table.threads
    warps = table.blocks * ceil_div(table.threads, target.warp_size)
    lanes = threads / warps

    def number(key: str, default: Array | float, note: str = "") -> Array:
        if key not in given and note:
            notes.append(f"profile.{key} is not given; assumed {note}")
        return np.broadcast_to(given.get(key, default), table.rows)

    accesses = {
        key: number(f"{key}s", 0)
        for key in ("global_load", "global_store", "shared_load", "shared_store")
    }
    memory = np.sum(list(accesses.values()), axis=0)
    arithmetic = {name: number(name, 0) for name in ("fp32", "fp64", "fp16", "sfu")}
    arithmetic["int"] = number("int", memory, "one for each memory access")
    for name, amount in arithmetic.items():
        counts[name], counts[f"warp_{name}"] = amount * threads, amount * warps
    counts["barriers"] = number("barriers", 0) * warps
    counts["instructions"] = (memory + sum(arithmetic.values())) * warps + counts["barriers"]
    width = number("bytes_per_access", 4, "4")
    sectors = number("sectors_per_request", np.ceil(lanes * width / 32), "coalesced")
    ways = number("bank_conflict_ways", 1, "no conflicts" if "shared_loads" in given else "")
    for key, amount in accesses.items():
        counts[f"{key}_requests"] = requests = amount * warps
        if key.startswith("global"):
            counts[f"{key}_sectors"] = requests * sectors
            counts[f"{key}_lines"] = requests * np.ceil(sectors / 4)
            scattered = is_uncoalesced(np.ceil(sectors / 4), width, target)
            counts["global_uncoalesced_requests"] += requests * scattered
            counts["global_uncoalesced_lines"] += counts[f"{key}_lines"] * scattered
            counts[f"{key}_bytes"] = amount * threads * width
        else:
            passes = requests * np.ceil(lanes * width / 4 / target.banks)
            counts[f"{key}_wavefronts"] = passes * ways
            counts["shared_conflict_wavefronts"] = counts["shared_conflict_wavefronts"] + passes * (
                ways - 1
            )
        if key.endswith("load"):
            counts[f"{key}_waits"] = np.maximum(
                requests / _LOADS_IN_FLIGHT, np.minimum(requests, warps)
            )

    loaded = counts["global_load_sectors"]
    distinct = np.minimum(
        number("distinct_load_bytes", np.inf, "that no loaded byte is reused") / 32 * table.blocks,
        loaded,
    )
    reuse = np.zeros((table.rows, len(REUSE_DISTANCES)))
    distance = np.searchsorted(REUSE_DISTANCES[:-1], distinct / table.blocks * 32)
    reuse[np.arange(table.rows), distance] = loaded - distinct
    window = np.minimum(WINDOW_BLOCKS / table.blocks[:, None], 1)
    registers = number("registers", _DEFAULT_REGISTERS, str(_DEFAULT_REGISTERS)).astype(np.int64)
    # Where the barriers stand is not known, so all the work is one stage with every warp active.
    passes = counts["shared_load_wavefronts"] + counts["shared_store_wavefronts"]
    stage = {
        **{name: counts[name] for name in ("instructions", "warp_sfu", "warp_fp64")},
        "instructions_on_all_warps": counts["instructions"],
        "shared_wavefronts": passes,
        "shared_wavefronts_on_all_warps": passes,
        "global_sectors": loaded + counts["global_store_sectors"],
    }
    return replace(
        empty,
        block=table.side_by_side(BLOCK),
        grid=table.side_by_side(GRID),
        counts=counts,
        dynamic_shared_bytes=table.columns["launch.shared_bytes"],
        registers=registers,
        least_registers=registers if "registers" in given else empty.least_registers,
        certain={name: counts[name] for name in WORK} | {"sectors": distinct},
        block_reuse=reuse,
        read_window_sectors=distinct[:, None] * window,
        write_window_sectors=counts["global_store_sectors"][:, None] * window,
        assumptions=np.full(table.rows, "\n".join(notes), dtype=object),
        is_cold=table.columns[COLD],
        buffer_bytes=table.columns["all buffers"],
        by_stage={(0, name): amount for name, amount in stage.items()},
    )
