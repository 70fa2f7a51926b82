"""Runs the warps of a few blocks through the IR, and records what each asks of the hardware."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kernelcast.analytic.arrays import Array, ceil_div
from kernelcast.analytic.counting.transactions import wavefronts
from kernelcast.analytic.ir.tree import Access, Barrier, Branch, Loop, Node, Path
from kernelcast.analytic.profile import SECTOR_BYTES
from kernelcast.analytic.target import Target
from kernelcast.datasets.simulator.lanes import Lanes
from kernelcast.datasets.simulator.listing import CONTROL, Listing
from kernelcast.datasets.simulator.sharing import block_offsets, dram_shares

# A loop runs at most this many iterations, and a nest about this many in all.
_ITERATIONS, _NEST_ITERATIONS = 16, 48
# The same for loops without global accesses or barriers, whose order does not matter.
_FOLDED_ITERATIONS = 3
# The loads that a warp has in flight, in global and in shared memory.
_GLOBAL_LOADS, _SHARED_LOADS = 16, 8


@dataclass
class Request:
    """One global instruction, in all warps."""

    access: Access
    # The sector that each lane touches, or -1 where it is idle.
    sectors: Array
    # The part of a miss that this multiprocessor pays for, where others want the same data.
    dram_share: float = 1.0


@dataclass
class Step:
    """Loads that are in flight together, the work that waits for them, stores, and a barrier."""

    # For each warp, how many such steps of the real launch this one stands for.
    weight: Array
    loads: list[Request] = field(default_factory=list)
    stores: list[Request] = field(default_factory=list)
    # For each warp: instructions by class, "passes" through shared memory, and the "chain" of
    # instructions and "shared_waits" for loads that follow one another.
    amounts: dict[str, Any] = field(default_factory=lambda: defaultdict(float))
    barrier: Array | None = None


class Tracer:
    """Turns one configuration into steps."""

    def __init__(self, listing: Listing, row: int, target: Target, wave: Array) -> None:
        """`wave` numbers the blocks that run at the same time on the whole device."""
        self.listing, self.row, self.target, self.wave = listing, row, target, wave
        self.steps: list[Step] = []
        self._offsets: dict[Access, Array] = {}
        self._passes: dict[tuple[Access, bytes, bytes], Array] = {}
        self._in_registers: set[tuple[str, int, bytes]] = set()

    def trace(self, lanes: Lanes, mask: Array) -> list[Step]:
        self.steps = [Step(np.ones(len(mask)))]
        self._run(self.listing.body, (), lanes, mask, 1.0)
        requests = [request for step in self.steps for request in (*step.loads, *step.stores)]
        warps = ceil_div(lanes.table.threads[0], self.target.warp_size)
        shares = dram_shares(((r.access, r.sectors[:warps]) for r in requests), self._offsets)
        for request in requests:
            request.dram_share = shares[request.access]
        return [step for step in self.steps if step.amounts or step.barrier is not None]

    def _of(self, amount: Any) -> float:
        return float(amount[self.row] if np.ndim(amount) else amount)

    def _next_step(self, weight: Array | None = None) -> Step:
        self.steps.append(Step(self.steps[-1].weight if weight is None else weight))
        return self.steps[-1]

    def _run(self, body: list[Node], path: Path, lanes: Lanes, mask: Array, repeats: Any) -> None:
        if not mask.any():
            return
        times = mask.any(axis=1) * repeats
        for node in body:
            if isinstance(node, Access):
                self._access(node, lanes, mask, times)
            elif isinstance(node, Branch):
                taken = mask & (lanes(node.condition) != 0)
                self._run(node.body, (*path, node), lanes, taken, repeats)
            elif isinstance(node, Loop):
                self._loop(node, (*path, node), lanes, mask, repeats)
            elif isinstance(node, Barrier):
                self.steps[-1].barrier = times > 0
                self._next_step()
        amounts = self.steps[-1].amounts
        for name, count in self.listing.instructions[path].items():
            amounts[name] += self._of(count) * times
        amounts["chain"] += self._of(self.listing.chains.get(path, 0)) * times

    def _loop(self, loop: Loop, path: Path, lanes: Lanes, mask: Array, repeats: Any) -> None:
        trips = np.where(mask, lanes(loop.trips), 0)
        longest = np.maximum(trips.max(axis=1), 0)
        is_stepped = loop in self.listing.stepped
        kept = np.minimum(longest, self._allowance(loop, path))
        scale = np.maximum(longest, 1) / np.maximum(kept, 1)
        outside = self.steps[-1].weight
        is_cut = is_stepped and bool((scale > 1).any())
        if is_cut:
            self._next_step(outside * scale)
        together = int(self._of(self.listing.compilation.factor[loop]))
        for index in range(kept.max()):
            if is_stepped:
                # Neighbouring iterations keep the caches' hits, and those in the middle are
                # typical of a loop whose work grows or shrinks.
                counter = (longest - kept) // 2 // _ITERATIONS * _ITERATIONS + index
                if index and (loop in self.listing.ordered or index % together == 0):
                    self._next_step()
            else:
                counter = ((index + 0.5) * scale).astype(np.int64)
            running = (counter[:, None] < trips) & (index < kept)[:, None]
            inner = lanes.at({loop.counter: counter[:, None]})
            self._run(loop.body, path, inner, running, repeats if is_stepped else repeats * scale)
        if is_cut:
            self._next_step(outside)

    def _allowance(self, loop: Loop, path: Path) -> int:
        if loop not in self.listing.stepped:
            return _FOLDED_ITERATIONS if sum(isinstance(r, Loop) for r in path) < 3 else 1
        inner = self._iterations(loop.body, path)
        return min(max(_NEST_ITERATIONS // max(inner, 1), 2 if inner < 128 else 1), _ITERATIONS)

    def _iterations(self, body: list[Node], path: Path) -> int:
        """About how many iterations of stepped loops one pass through the body runs."""
        total = 0
        for node in body:
            if isinstance(node, Loop | Branch) and node in self.listing.stepped:
                inner = self._iterations(node.body, (*path, node))
                if isinstance(node, Loop):
                    trips = self._of(self.listing.compilation.execution.trips((*path, node)))
                    inner = max(inner, 1) * min(round(trips), self._allowance(node, (*path, node)))
                total += inner
        return total

    def _access(self, access: Access, lanes: Lanes, mask: Array, times: Array) -> None:
        space = access.buffer.space
        if space == "private":
            return
        group = self.listing.groups[access]
        share = self._of(group.instructions) / len(group.members)
        amounts = self.steps[-1].amounts
        if space == "constant":
            # A constant at a known address is an operand. Others are served an address at a time.
            if not self._of(self.listing.compilation.is_constant(access.address)):
                ordered = np.sort(lanes.each(access.address), axis=1)
                amounts[CONTROL] += share * times * (1 + (np.diff(ordered) != 0).sum(axis=1))
        elif space == "shared":
            amounts["memory"] += share * times
            amounts["passes"] += share * times * self._shared(access, lanes, mask)
            if access.kind != "store":
                batch = min(max(self._of(group.batch), 1), _SHARED_LOADS)
                amounts["shared_waits"] += share * times / batch
        else:
            self._global(access, lanes, mask, is_merged=share < 1)

    def _shared(self, access: Access, lanes: Lanes, mask: Array) -> Array:
        """The passes through the banks that each warp's request takes."""
        addresses = lanes.each(access.address)
        width = int(self._of(self.listing.groups[access].width))
        # Moving all lanes by the same amount moves a conflict to another bank, and no more.
        offsets = addresses - addresses[:, :1]
        key = (access, offsets.tobytes(), mask.tobytes())
        if key not in self._passes:
            start = addresses[:, :1] // 16 * 16
            self._passes[key] = wavefronts(start + offsets, mask, width, self.target)[0]
        return self._passes[key]

    def _global(self, access: Access, lanes: Lanes, mask: Array, *, is_merged: bool) -> None:
        addresses = np.where(mask, lanes(access.address), -1)
        if is_merged:
            key = (access.kind, access.epoch, addresses.tobytes())
            if key in self._in_registers:
                return
            self._in_registers.add(key)
        step = self.steps[-1]
        if access.kind == "load" and step.loads:
            last = step.loads[-1].access
            must_wait = access.epoch != last.epoch or access.indirections > last.indirections
            if must_wait or len(step.loads) >= _GLOBAL_LOADS:
                step = self._next_step()
        if access not in self._offsets:
            self._offsets[access] = block_offsets(access, lanes, self.wave)
        request = Request(access, addresses // SECTOR_BYTES)
        (step.loads if access.kind == "load" else step.stores).append(request)
        step.amounts["memory"] += mask.any(axis=1)
