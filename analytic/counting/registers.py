"""Estimates the registers that a kernel gets, and what it has to keep in local memory."""

from collections import defaultdict
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from kernelcast.analytic.arrays import Array, Sums, ceil_div, clamp
from kernelcast.analytic.counting.accesses import Group
from kernelcast.analytic.counting.compiler import Compilation
from kernelcast.analytic.ir.tree import (
    Access,
    Barrier,
    Branch,
    Buffer,
    Loop,
    Matrix,
    Node,
    Operation,
    Path,
    Program,
    Signal,
)
from kernelcast.analytic.target import Target

_WORD_BYTES = 4
# ptxas reorders code to shorten the lives of merged loads. It mostly stops doing so in code beyond
# this size that holds more than this many. Both edges are soft.
_REORDERED_SIZE, _REORDERED_WORDS, _STILL_HELD = 9300, 350, 0.6
# The compiler loads a matrix operation's operands shortly before it, however long their array is.
_FRAGMENT_WORDS = 16
# The block size that AMD's compiler makes room for unless it is told one.
_AMD_BLOCK = {"opencl": 256, "hip": 1024, "cuda": 1024}


@dataclass(frozen=True)
class Pressure:
    """What competes for registers, in 32-bit words."""

    # Accumulators and other values that stay live.
    live: Array
    # Loads that could be in flight together.
    global_loads: Array
    shared_loads: Array
    # Loads that wait in a register for a later use.
    held: Array
    code_size: Array
    library_calls: Array
    # Loops that are not unrolled, and operations in double precision.
    loops: Array
    doubles: int
    # For each private array, whether it has an index that is only known at run time.
    in_memory: dict[Buffer, Array]


@dataclass(frozen=True)
class Allocator:
    """How pressure becomes registers. benchmarks/registers.py fits these to ptxas."""

    base: float = 13.0
    # Temporaries grow with the root of the live values.
    per_root_of_live: float = 0.8
    per_call: float = 6.3
    per_root_of_loops: float = 2.0
    per_doubling_of_doubles: float = 1.9
    per_global_load: float = 0.7
    per_shared_load: float = 1.0

    def essential(self, pressure: Pressure) -> Array:
        temporaries = (
            self.per_root_of_live * np.sqrt(pressure.live)
            + self.per_root_of_loops * np.sqrt(pressure.loops)
            + self.per_doubling_of_doubles * np.log2(1 + pressure.doubles)
        )
        registers: Array = (
            self.base + pressure.live + temporaries + self.per_call * pressure.library_calls
        )
        return registers

    def wanted(self, pressure: Pressure, target: Target) -> Array:
        """The scheduler loads ahead until the next register would cost occupancy."""
        essential = self.essential(pressure)
        ahead = (
            self.per_global_load * pressure.global_loads
            + self.per_shared_load * pressure.shared_loads
        )
        per_lane = target.registers_per_sm / target.warp_size
        warps = clamp(per_lane / essential // 4 * 4, 4, target.max_warps_per_sm)
        registers: Array = np.minimum(
            essential + ahead, np.maximum(per_lane / warps // 8 * 8, essential)
        )
        return registers


@dataclass(frozen=True)
class Allocation:
    registers: Array
    least: Array
    spill_bytes: Array


def register_limit(program: Program, compilation: Compilation, language: str) -> Array:
    """What the kernel's attributes, the compiler's options and the architecture allow."""
    table, target = compilation.table, compilation.execution.target
    threads, second, registers = (table[bound] for bound in program.launch_bounds)
    if target.capability:  # the second bound is blocks on a multiprocessor
        warps = ceil_div(threads, target.warp_size) * np.maximum(second, 1)
    else:  # and here waves on each of its four SIMDs
        threads = np.where(threads > 0, threads, _AMD_BLOCK[language])
        warps = np.maximum(ceil_div(threads, target.warp_size), 4 * second)
    warps = np.minimum(ceil_div(warps, 4) * 4, target.max_warps_per_sm)
    room = target.registers_per_sm // np.maximum(warps * target.warp_size, 1) // 8 * 8
    limit: Array = clamp(
        np.where(registers > 0, registers, room), 16, target.max_registers_per_thread
    )
    return limit


def claimed_registers(compilation: Compilation) -> Any:
    """The most that some warps raise their limit to, with registers that others give up."""
    signals = (node for node, _ in compilation.nodes if isinstance(node, Signal))
    claims = (compilation.table[one.amount] for one in signals if one.kind == "registers")
    return reduce(np.maximum, claims, np.zeros(compilation.table.rows, dtype=int))


def allocate(
    pressure: Pressure,
    limit: Array,
    target: Target,
    allocator: Allocator | None = None,
    claimed: Any = 0,
) -> Allocation:
    allocator, held = allocator or Allocator(), pressure.held
    if target.capability:
        held = (
            held
            * _STILL_HELD
            * _beyond(held, _REORDERED_WORDS, 6)
            * _beyond(pressure.code_size, _REORDERED_SIZE, 16)
        )
    essential = allocator.essential(pressure) + held
    registers = np.minimum(np.maximum(allocator.wanted(pressure, target), essential), limit)
    return Allocation(
        registers,
        np.minimum(pressure.live, limit),
        np.rint(np.maximum(essential - np.maximum(limit, claimed), 0)) * _WORD_BYTES,
    )


def _beyond(amount: Array, edge: float, steepness: float) -> Array:
    share: Array = 1 - 1 / (1 + (amount / edge) ** steepness)
    return share


def pressure(compilation: Compilation, groups: list[Group]) -> Pressure:
    table, nodes = compilation.table, compilation.nodes
    zero = np.zeros(table.rows)
    in_memory: dict[Buffer, Any] = defaultdict(lambda: zero > 0)
    first: dict[Buffer, int] = {}
    last: dict[Buffer, int] = {}
    ends = {region: position for position, (_, path) in enumerate(nodes) for region in path}
    in_arrays = {
        node.values[0]
        for node, _ in nodes
        if isinstance(node, Access) and (node.kind, node.buffer.space) == ("load", "private")
    }
    carried = calls = 0
    for position, (node, path) in enumerate(nodes):
        if isinstance(node, Access) and node.buffer.space == "private":
            in_memory[node.buffer] = in_memory[node.buffer] | ~compilation.is_constant(node.address)
            first.setdefault(node.buffer, position)
            last[node.buffer] = max(position, ends[path[0]] if path else 0)
        elif isinstance(node, Loop):
            values = [top for top, _ in node.carried if top.unknown and top not in in_arrays]
            carried = max(
                carried, sum(max(v.data.bits // 32, 1) if v.op == "data" else 1 for v in values)
            )
        elif type(node) is Operation and node.value.unknown and sum(n for _, n in node.cost) > 5:
            calls += 2 if "fp64" in dict(node.cost) else 1
    words = {b: np.ceil(table[b.size_bytes] / _WORD_BYTES) * ~in_memory[b] for b in first}
    for buffer in _brief_arrays(nodes):
        words[buffer] = np.minimum(words[buffer], _FRAGMENT_WORDS)
    arrays = [
        sum((words[b] for b in first if first[b] <= at <= last[b]), zero) for at in first.values()
    ]

    loaded: dict[bool, Sums[Any]] = {True: Sums(), False: Sums()}
    held = zero
    for group in groups:
        access = group.first
        if access.kind == "load" and access.buffer.space != "constant" and type(access) is Access:
            batch = group.batch * np.ceil(group.width / _WORD_BYTES)
            outermost = next((loop for loop in group.path if isinstance(loop, Loop)), None)
            loaded[access.buffer.space == "shared"].add((outermost, access.epoch), batch)
            sunk = not compilation.execution.target.capability and _uses_sink(compilation, group)
            held = held + np.where(sunk, batch, group.held * np.ceil(access.width / _WORD_BYTES))
    shared, remote = (
        reduce(np.maximum, loaded[is_shared].values(), zero) for is_shared in (True, False)
    )
    return Pressure(
        reduce(np.maximum, arrays, zero) + carried,
        remote,
        shared,
        held,
        compilation.code_size,
        zero + np.sqrt(min(calls, 16)),
        sum((~full for full in compilation.full.values()), zero),
        sum(isinstance(node, Operation) and "fp64" in dict(node.cost) for node, _ in nodes),
        dict(in_memory),
    )


def _brief_arrays(nodes: list[tuple[Node, Path]]) -> set[Buffer]:
    """Beside matrix operations, the private arrays that are loaded piece by piece as they are used.

    Those are the ones that only carry operands from shared memory, and those of an epilogue.
    """
    products = [position for position, (node, _) in enumerate(nodes) if isinstance(node, Matrix)]
    if not products:
        return set()
    accesses = [node for node, _ in nodes if isinstance(node, Access)]
    loaded = {value for one in accesses if one.buffer.space == "shared" for value in one.values}
    carries: dict[Buffer, bool] = defaultdict(lambda: True)
    for store in (one for one in accesses if (one.kind, one.buffer.space) == ("store", "private")):
        carries[store.buffer] &= not loaded.isdisjoint([*store.values, *store.values[0].args[:1]])
    is_late: dict[Buffer, bool] = defaultdict(lambda: True)
    for position, (node, _) in enumerate(nodes):
        if isinstance(node, Access) and node.buffer.space == "private":
            is_late[node.buffer] &= position > products[-1]
    return {buffer for buffer, late in is_late.items() if late or carries.get(buffer)}


def _uses_sink(compilation: Compilation, group: Group) -> Any:
    """Whether LLVM moves the arithmetic on these loads down into the branches that store it.

    That happens in straight-line code whose results are each stored under a condition. The loads
    cannot follow past the first store, so all of them stay in registers.
    """
    straight: Any = np.True_
    for loop in group.path:
        straight = straight & (compilation.full[loop] if isinstance(loop, Loop) else True)
    nodes = compilation.nodes
    position = next(i for i, (node, _) in enumerate(nodes) if node is group.members[-1])
    guarded: Any = 0
    for node, path in nodes[position:]:
        if isinstance(node, Barrier):
            break
        if isinstance(node, Access) and node.kind == "store" and node.buffer.space == "global":
            own = [region for region in path if region not in group.path]
            if any(isinstance(region, Loop) for region in path if region in group.path):
                return np.False_  # each iteration stores its own result
            tested: Any = np.False_
            for branch in (region for region in own if isinstance(region, Branch)):
                tested = tested | ~compilation.is_constant(branch.condition)
            straight, guarded = straight & tested, guarded + compilation.copies(path)
    return straight & (guarded > 1)
