"""Feeds real addresses through an FPGA's memories: banks of RAM on the chip, and DDR off it."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from kernelcast.analytic.arrays import Array
from kernelcast.analytic.fpga.nest import Nest, Site
from kernelcast.analytic.ir.terms import ZERO
from kernelcast.analytic.ir.tree import WORDS, Buffer

BURST_BYTES = 64
_PORTS = 2
# Intel's local memories run at twice the kernel's clock.
_PUMPED_PORTS = 4


@dataclass(frozen=True)
class Ddr:
    """Off-chip memory, in cycles of the kernel's clock."""

    burst_cycles: float
    latency: float


@dataclass(frozen=True)
class Trace:
    """The byte addresses of one access, as tokens by unrolled copies."""

    site: Site
    addresses: Array
    # How many copies each column stands for.
    scale: float


class Memories:
    """Where one configuration's arrays live, and what a stream of tokens costs there."""

    def __init__(self, root: Nest, row: int, toolchain: str, ddr: Ddr) -> None:
        self.root, self.row, self.ddr = root, row, ddr
        self.is_intel, self.is_merlin = toolchain.startswith("intel"), "merlin" in toolchain

    def is_off_chip(self, buffer: Buffer) -> bool:
        if buffer.space != "global" or buffer.is_fifo or self.is_merlin:
            return False
        modes = (self.root.value(p, "mode", 0) for p in self.root.about(buffer, "hls.interface"))
        is_axi = any(mode[self.row] == WORDS["m_axi"] for mode in modes)
        return self.is_intel or is_axi or buffer.size_bytes is ZERO

    def copied_bytes(self) -> float:
        """Merlin works on copies of the arguments, which it reads before and writes after."""
        moved = {(s.buffer, s.reads) for s in self.root.sites if s.buffer.space == "global"}
        sizes = (self.root.table[buffer.size_bytes][self.row] for buffer, _ in moved)
        return float(sum(sizes)) * self.is_merlin

    def serve(self, traces: list[Trace], tokens: int) -> tuple[float, float]:
        """For each token, the cycles at the ports and the cycles of the DDR."""
        cycles, bursts = np.ones(tokens), 0.0
        on_chip: dict[Buffer, list[Trace]] = defaultdict(list)
        for trace in traces:
            if self.is_off_chip(trace.site.buffer):
                sent = self._bursts(trace)
                cycles, bursts = np.maximum(cycles, sent), bursts + sum(sent)
            else:
                on_chip[trace.site.buffer].append(trace)
        for buffer, own in on_chip.items():
            cycles = np.maximum(cycles, self._port_cycles(buffer, own, tokens))
        return float(cycles.mean()), bursts * self.ddr.burst_cycles / tokens

    def _bursts(self, trace: Trace) -> list[float]:
        """The access's own unit merges neighbouring requests, and sends a burst in each cycle."""
        sent, held = [], set[int]()
        # Intel gives a load a cache of its own, which outlasts the traced tokens.
        is_cached = self.is_intel and not trace.site.writes
        for wanted in map(set, (trace.addresses // BURST_BYTES).tolist()):
            sent.append(len(wanted - held) * trace.scale)
            held = held | wanted if is_cached else wanted
        return sent

    def _port_cycles(self, buffer: Buffer, traces: list[Trace], tokens: int) -> list[float]:
        if buffer.is_fifo:
            return [sum(trace.addresses.shape[1] * trace.scale for trace in traces)] * tokens
        partitions = self._partitions(buffer)
        ports, word_bytes = _PORTS, buffer.element_bytes
        if self.is_intel:
            # The compiler makes the words wide and replicates the array for its readers.
            traces = [t for t in traces if t.site.writes and buffer.space == "shared"]
            ports, word_bytes = _PUMPED_PORTS, BURST_BYTES
        elif not partitions and (self.is_merlin or buffer.space != "global"):
            # The tool splits its own arrays to suit the unrolling, unless an index is data.
            traces = [trace for trace in traces if trace.site.access.address.unknown]
        cycles = []
        for token in range(tokens):
            # An element that stays the same from token to token is kept in a register.
            words = {
                (trace.site.reads, word): trace.scale
                for trace in traces
                if tokens == 1 or (trace.addresses[0] != trace.addresses[-1]).any()
                for word in (trace.addresses[token] % 2**40 // word_bytes).tolist()
            }
            load: Counter[tuple[int, ...]] = Counter()
            for (_, word), scale in words.items():
                load[
                    tuple(
                        word // unit % length // run % banks
                        for unit, length, run, banks in partitions
                    )
                ] += math.ceil(scale)
            cycles.append(float(math.ceil(max(load.values(), default=0) / ports)))
        return cycles

    def _partitions(self, buffer: Buffer) -> list[tuple[int, int, int, int]]:
        """For each split dimension: its stride, its length, elements in a run, and the banks."""
        root, found = self.root, []
        lengths = [int(root.table[length][self.row]) or 2**30 for length in buffer.shape]
        for pragma in root.about(buffer, "hls.array_partition", "hls.array_reshape"):
            kind = root.value(pragma, "mode", WORDS["off"], WORDS["complete"])[self.row]
            dimension, factor = (root.value(pragma, key, 1)[self.row] for key in ("dim", "factor"))
            for axis, length in enumerate(lengths):
                if dimension in (0, axis + 1) and kind != WORDS["off"]:
                    banks = length if kind == WORDS["complete"] else max(int(factor), 1)
                    run = math.ceil(length / banks) if kind == WORDS["block"] else 1
                    found.append((math.prod(lengths[axis + 1 :]), length, run, banks))
        return found
