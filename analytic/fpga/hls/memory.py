"""Arrays in HLS: where they live, their banks and ports, and Merlin's transfers."""

from dataclasses import dataclass
from functools import cache, reduce
from typing import Any

import numpy as np

from kernelcast.analytic.arrays import Array
from kernelcast.analytic.fpga.hls.plan import Plan
from kernelcast.analytic.fpga.hls.tools import Tool
from kernelcast.analytic.fpga.nest import Nest, Site
from kernelcast.analytic.ir.terms import ZERO, linear_in
from kernelcast.analytic.ir.tree import WORDS, Buffer

PORTS_PER_BANK = 2
BUS_BYTES = 64
# Merlin keeps no larger array on the chip.
_MOST_CACHED_BYTES = 2**20
_MOST_REGISTERS = 1024


@dataclass(frozen=True)
class Bursts:
    """Cycles in which data moves, and cycles of waiting for it."""

    moving: Any = 0.0
    waiting: Any = 0.0


class Memory:
    """The arrays of one kernel."""

    def __init__(self, root: Nest, plans: dict[Nest, Plan], tool: Tool) -> None:
        self.root, self.plans, self.tool = root, plans, tool
        self.sites: dict[Buffer, list[Site]] = {}
        for site in root.sites:
            self.sites.setdefault(site.buffer, []).append(site)
        self.is_off_chip = cache(self._is_off_chip)
        self.tile = cache(self._tile_size)
        self.is_stream = cache(self._is_stream)

    def _interface(self, buffer: Buffer, word: str) -> bool:
        pragmas = self.root.about(buffer, "hls.interface")
        return any((self.root.value(p, "mode", 0) == WORDS[word]).all() for p in pragmas)

    def _is_off_chip(self, buffer: Buffer) -> bool:
        """Whether each access goes over AXI. Merlin works on copies."""
        if self.tool.is_merlin or buffer.space != "global" or self.is_stream(buffer):
            return False
        # A pointer has no size, so it cannot become a port to a RAM.
        is_pointer = buffer.size_bytes is ZERO and any(s.strides for s in self.sites[buffer])
        return self._interface(buffer, "m_axi") or is_pointer

    def _is_stream(self, buffer: Buffer) -> bool:
        is_declared = self.root.about(buffer, "hls.stream") or self._interface(buffer, "axis")
        return buffer.is_fifo or bool(is_declared)

    def access_cycles(self, site: Site) -> float:
        if self.is_off_chip(site.buffer):
            return self.tool.burst_cycles
        return self.tool.ram_cycles if site.reads and site.strides else 1

    def elements(self, buffer: Buffer) -> Array:
        """As declared, or as far as the accesses to a pointer reach."""
        if buffer.size_bytes is not ZERO:
            return np.maximum(self.root.table[buffer.size_bytes] / buffer.element_bytes, 1)
        reach: Array = np.max([self._tile(s, self.root, 1)[0] for s in self.sites[buffer]], axis=0)
        return reach

    def copies(self, site: Site, scope: Nest) -> Array:
        """How many elements the site touches in one iteration of an enclosing loop."""
        inside = site.nest.path[len(scope.path) - 1 :]
        moving = [n for n in inside if site.buffer.is_fifo or self._is_new(site, n)]
        return reduce(
            np.multiply, (self.plans[n].copies for n in moving), np.ones(scope.table.rows)
        )

    def _is_new(self, site: Site, nest: Nest) -> bool:
        """Whether each copy of the loop needs an access. In a stencil, neighbours share loads."""
        linear = linear_in(site.access.address, nest.counter)
        if nest not in site.strides or site.writes or not linear:
            return nest in site.strides
        others = {s.access.address for s in site.nest.own_sites if not s.guards}
        return site.access.address + linear[1] not in others

    def demand(self, scope: Nest, buffer: Buffer) -> Array:
        """Accesses in one iteration of an innermost loop. Fixed elements stay in registers."""
        total = np.zeros(scope.table.rows)
        sites = {(s.reads, s.access.address): s for s in scope.sites if s.buffer is buffer}
        moves = buffer.is_fifo or any(scope in site.strides for site in sites.values())
        for site in sites.values():
            total = total + self.copies(site, scope)
        is_updated = any(site.writes for site in sites.values()) and not self.tool.is_merlin
        return np.where(
            moves or not scope.loop or is_updated & (total >= _MOST_REGISTERS), total, 0
        )

    def ports(self, scope: Nest, buffer: Buffer) -> Array:
        """Accesses that the array can serve in a cycle of this loop."""
        rows = scope.table.rows
        if self.is_stream(buffer):
            return np.ones(rows)
        sites = [site for site in scope.sites if site.buffer is buffer]
        if self.is_off_chip(buffer):  # one channel for each direction, widened for neighbours
            lanes = np.min([self._lanes(site, scope) for site in sites], axis=0)
            return np.asarray(lanes * len({site.reads for site in sites}))
        if self.root.about(buffer, "hls.array_partition", "hls.array_reshape"):
            useful = np.max([self._useful_banks(site, scope) for site in sites], axis=0)
            return np.asarray(PORTS_PER_BANK * useful)
        is_ours = buffer.space != "global" or self.tool.is_merlin
        is_regular = not any(site.access.address.unknown for site in sites)
        banks = self.tool.automatic_banks if is_ours and is_regular else 1
        if scope.loop and not any(scope in site.strides for site in sites):
            return np.ones(rows)  # what is too large for registers stays whole
        if not self.tool.splits_stencils and len(buffer.shape) > 1:
            # Nor can it split an array that the loop also reads at a fixed place.
            banks = banks if len({scope in site.strides for site in sites}) == 1 else 1
            each = self.demand(scope, buffer) / len({(s.reads, s.access.address) for s in sites})
            return PORTS_PER_BANK * np.clip(each, 1, banks)
        return np.full(rows, PORTS_PER_BANK * banks)

    def _lanes(self, site: Site, scope: Nest) -> Array:
        size = site.buffer.element_bytes
        runs = [np.where(s == size, self.plans[n].copies, 1) for n, s in site.strides.items()]
        run = np.max([np.ones(scope.table.rows), *runs], axis=0)
        lanes: Array = np.minimum(run, max(BUS_BYTES * 8 // site.buffer.element_bits, 1))
        return lanes

    def partitions(self, buffer: Buffer) -> list[tuple[Array, Array, Array, Array]]:
        """For each split dimension: its stride in elements, its length, the banks and the kind."""
        root, found = self.root, []
        lengths = [np.maximum(root.table[n], 1) for n in buffer.shape] or [np.ones(root.table.rows)]
        if buffer.shape[:1] == (ZERO,):
            lengths[0] = np.ceil(self.elements(buffer) / np.prod(lengths, axis=0))
        for pragma in root.about(buffer, "hls.array_partition", "hls.array_reshape"):
            kind = root.value(pragma, "mode", WORDS["off"], WORDS["complete"])
            chosen, factor = root.value(pragma, "dim", 1), root.value(pragma, "factor", 1)
            for axis, length in enumerate(lengths):
                banks = np.where(kind == WORDS["complete"], length, np.clip(factor, 1, length))
                banks = np.where(np.isin(chosen, (0, axis + 1)) & (kind != WORDS["off"]), banks, 1)
                found.append((np.prod(lengths[axis + 1 :], axis=0), length, banks, kind))
        return found

    def _useful_banks(self, site: Site, scope: Nest) -> Array:
        """A split only helps if the accesses of one iteration fall into different banks."""
        useful = np.ones(scope.table.rows)
        inside = scope.path[:-1]
        neighbours = len({s.access.address for s in scope.sites if s.buffer is site.buffer})
        for unit, length, banks, kind in self.partitions(site.buffer):
            spread = np.where(unit == 1, neighbours, 1.0)
            for nest, stride in site.strides.items():
                step = np.abs(np.nan_to_num(stride)) / site.buffer.element_bytes // unit % length
                copies = np.ones_like(step) if nest in inside else self.plans[nest].copies
                cycle = banks / np.gcd(step.astype(int), banks.astype(int))
                blocks = np.ceil(copies * step / np.ceil(length / banks))
                reached = np.where(kind == WORDS["block"], blocks, np.minimum(copies, cycle))
                spread = spread * np.where(np.isnan(stride), copies, np.maximum(reached, 1))
            # One element to a bank is a register, which any number of readers can share.
            is_registers = banks >= self.elements(site.buffer)
            useful = useful * np.where(is_registers, np.inf, np.minimum(spread, banks))
        return useful

    def _tile_size(self, nest: Nest) -> Array:
        """Iterations in a tile, or 0. An array that is too large comes a row at a time."""
        chosen = self.plans[nest]
        is_forced = np.zeros_like(chosen.flat)
        for site in nest.sites:
            if site.buffer.space == "global" and next(iter(site.strides), None) is nest:
                if any(nest not in other.nest.path for other in self.sites[site.buffer]):
                    continue
                size = self.elements(site.buffer) * site.buffer.element_bytes
                is_forced |= (size > _MOST_CACHED_BYTES) & bool(nest.children)
        size = chosen.tile * chosen.copies
        is_tiled = ((chosen.tile > 1) | is_forced) & (size < nest.most_trips)
        return np.where(is_tiled & self.tool.is_merlin, size, 0)

    def moves(self, nest: Nest) -> Array:
        """Whether Merlin transfers for each tile. Inside a parallel loop it cannot."""
        moves: Array = (self.tile(nest) > 0) & np.all(
            [self.plans[outer].copies == 1 for outer in nest.path[:-1]], axis=0
        )
        return moves

    def columns(self, nest: Nest) -> list[tuple[Site, Array]]:
        """Arguments whose rows this loop runs along while a loop inside it runs down them."""
        found = []
        for site in nest.sites:
            if site.buffer.space == "global" and nest in site.strides:
                inner = [n for n in site.strides if n not in nest.path]
                is_rolled = np.any([~self.plans[n].flat for n in inner], axis=0)
                found.append((site, (site.strides[nest] == site.buffer.element_bytes) & is_rolled))
        return found

    def word_elements(self, buffer: Buffer) -> Array:
        """Merlin widens the bus as far as the length of a row allows."""
        widest = max(BUS_BYTES // buffer.element_bytes, 1)
        if len(buffer.shape) < 2:
            return np.full(self.root.table.rows, float(widest))
        return np.gcd(self.root.table[buffer.shape[-1]], widest).astype(float)

    def _tile(self, site: Site, scope: Nest, tile: Any) -> tuple[Array, Array]:
        """The elements that a tile of the loop touches, and how many of them are adjacent."""
        size, ones = site.buffer.element_bytes, np.ones(scope.table.rows)
        inner = [n for n in site.strides if n not in scope.path[:-1]]
        counts = [ones * tile if nest is scope else nest.most_trips for nest in inner]
        run = ones
        for _ in inner:
            for nest, count in zip(inner, counts, strict=True):
                step = np.abs(site.strides[nest]) / size
                run = np.where(step <= 1.25 * run, np.maximum(run, step * count), run)
        return np.maximum(reduce(np.multiply, counts, ones), run), run

    def bursts(self, scope: Nest, buffer: Buffer, tile: Any = None) -> Bursts:
        """Merlin's copies in and out: of the whole array, or of one tile of a loop."""
        sites = [site for site in scope.sites if site.buffer is buffer]
        directions = any(site.writes for site in sites) + any(site.reads for site in sites)
        elements = run = self.elements(buffer)
        if tile is not None:
            touched, run = np.max([self._tile(site, scope, tile) for site in sites], axis=0)
            elements = np.minimum(touched, elements)
            run = np.minimum(run, elements)
        rows = elements / run
        words = rows * np.ceil(run / self.word_elements(buffer))
        waiting = self.tool.burst_cycles + (rows - 1) * self.tool.row_cycles
        return Bursts(directions * words, directions * waiting)
