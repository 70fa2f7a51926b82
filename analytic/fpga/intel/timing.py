"""Cycles of an Intel OpenCL kernel.

Every block of the kernel is a pipeline of its own, and all work at once. The kernel takes as long
as the slowest of: the busiest block, one work-item's way through it, its RAMs, and global memory.
"""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from kernelcast.analytic.arrays import Array
from kernelcast.analytic.fpga.intel.memory import requests
from kernelcast.analytic.fpga.intel.plan import Hardware, is_off_chip
from kernelcast.analytic.fpga.nest import Nest, Site
from kernelcast.analytic.ir.tree import Barrier, Buffer


@dataclass(frozen=True)
class LoopTiming:
    # Cycles in which its body takes in a work-item or an iteration, over the whole launch.
    issue: Array
    depth: Array
    # Between the iterations of a single work-item.
    interval: Array
    # One work-item's cycles in it, for one entry. In a task, `busy` of them cannot overlap.
    latency: Array
    busy: Array
    # In a task: whether an iteration must wait until the loops inside the last have ended.
    is_serial: Array


@dataclass(frozen=True)
class Timing:
    loops: dict[Nest, LoopTiming]
    issue: Array
    latency: Array
    ports: dict[Buffer, Array]
    # Requests to global memory, a store weighted by its cost.
    lines: dict[Site, Array]


def timing(hardware: Hardware) -> Timing:
    root, compiler = hardware.root, hardware.compiler
    # The work-items that enter one unit, a vector of them counting as one.
    entering = hardware.work_items / hardware.simd / hardware.busy_units
    loops: dict[Nest, LoopTiming] = {}
    for nest in reversed(list(root.walk())):
        loops[nest] = _loop(nest, hardware, entering, loops)
    ports = {
        buffer: entering * _port_cycles(buffer, hardware)
        for buffer in dict.fromkeys(site.buffer for site in root.sites if not is_off_chip(site))
    }
    costs = np.array([1, compiler.burst_lines])
    lines = {
        site: costs @ requests(site, hardware) * (compiler.store_cost if site.writes else 1)
        for site in root.sites
        if is_off_chip(site)
    }
    issue = reduce(np.maximum, (loop.issue for loop in loops.values()))
    has_barrier = any(isinstance(item, Barrier) for nest in loops for item in nest.items)
    at_once = compiler.ordered_groups * hardware.busy_units
    rounds = np.where(hardware.diverges & has_barrier, np.ceil(root.table.blocks / at_once), 1)
    return Timing(loops, issue, loops[root].latency * rounds, ports, lines)


def _loop(
    nest: Nest, hardware: Hardware, entering: Array, done: dict[Nest, LoopTiming]
) -> LoopTiming:
    compiler, datapath, built = hardware.compiler, hardware.datapath, hardware.unrolling[nest]
    iterations, zeros = hardware.iterations(nest), np.zeros(nest.table.rows)
    depth = datapath.depth(nest) + compiler.loop_cycles
    path = datapath.recurrence(nest)
    interval = np.maximum(
        np.ceil(datapath.least_interval(nest)), nest.option("intel.ii", "mode", 1)
    )
    interval = np.where(nest.has("intel.disable_loop_pipelining"), depth, interval)

    inner = sum((done[c].latency * c.share for c in nest.children), zeros) * built.copies
    slowest = reduce(np.maximum, (done[c].busy * c.share for c in nest.children), zeros)
    # A flat loop's own depth is part of its parent's.
    one_by_one = np.where(built.flat, inner, iterations * (depth + inner))
    is_serial = (inner > 0) & (path.exists | (nest.loop is None))
    busy = np.where(is_serial, one_by_one, iterations * np.maximum(interval, slowest))
    busy = np.where(built.flat & ~is_serial, slowest, busy)
    pipelined = busy + np.where(is_serial, 0, depth * ~built.flat + inner - slowest)
    latency = np.where(hardware.is_task, pipelined, one_by_one)
    return LoopTiming(entering * hardware.passes(nest), depth, interval, latency, busy, is_serial)


def _port_cycles(buffer: Buffer, hardware: Hardware) -> Array:
    """Cycles for which one work-item occupies an array's ports."""
    compiler, root = hardware.compiler, hardware.root
    sites = [site for site in root.sites if site.buffer is buffer]
    if buffer.is_fifo:
        moved: Array = np.sum([site.nest.entries * site.nest.trips for site in sites], axis=0)
        return moved
    uses = np.array([hardware.ports(site) * hardware.passes(site.nest) for site in sites])
    if (
        buffer.space == "constant"
    ):  # an argument is behind one cache for all units; a table is a ROM
        is_argument = root.table[buffer.size_bytes] == 0
        shared: Array = (
            uses.sum(axis=0) * is_argument * hardware.busy_units / compiler.constant_ports
        )
        return shared
    pragmas = root.about(buffer, "intel.numbanks")
    banks = np.maximum(root.value(pragmas[-1] if pragmas else None, "mode", 1), 1)
    writes = np.sum([hardware.ports(site) * site.writes for site in sites], axis=0)
    is_arbitrated = hardware.in_ram(buffer) & (writes >= compiler.ram_ports * banks)
    is_local = buffer.space == "shared"
    weights = [compiler.read_share if site.reads and is_local else 1 for site in sites]
    cycles: Array = is_arbitrated * (weights @ uses) / compiler.ram_ports / banks
    return cycles
