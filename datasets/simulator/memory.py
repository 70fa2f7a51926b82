"""The way from one multiprocessor to DRAM: two caches, each behind a queue."""

from collections import OrderedDict
from typing import NamedTuple

import numpy as np

from kernelcast.analytic.devices import GpuDevice
from kernelcast.analytic.profile import LINE_BYTES, SECTOR_BYTES
from kernelcast.datasets.simulator.trace import Request

_LINE_SECTORS = LINE_BYTES // SECTOR_BYTES


class Queue:
    """Serves one customer at a time, in order of arrival."""

    def __init__(self) -> None:
        self.free_at = 0.0

    def serve(self, now: float, cycles: float) -> float:
        """Return the cycle at which the service ends."""
        if not cycles:
            return now
        self.free_at = max(self.free_at, now) + cycles
        return self.free_at


class Cache:
    """Fully associative; evicts the sector that was used longest ago."""

    def __init__(self, size_bytes: float) -> None:
        self.capacity = size_bytes // SECTOR_BYTES
        # The cycle at which each sector arrives. A hit on one that is under way has to wait too.
        self.sectors: OrderedDict[int, float] = OrderedDict()

    def look_up(self, wanted: list[int]) -> tuple[list[int], float]:
        """Return the sectors that miss, and when the last of the others is there."""
        held, missing, ready = self.sectors, [], 0.0
        for sector in wanted:
            arrival = held.get(sector)
            if arrival is None:
                missing.append(sector)
            else:
                held.move_to_end(sector)
                if arrival > ready:
                    ready = arrival
        return missing, ready

    def fill(self, sectors: list[int], arrival: float) -> None:
        self.sectors.update(dict.fromkeys(sectors, arrival))
        while len(self.sectors) > self.capacity:
            self.sectors.popitem(last=False)


class Transfer(NamedTuple):
    """One warp's part of a request."""

    sectors: list[int]
    lines: int
    request: Request


def transfers(request: Request, group: int) -> list[Transfer]:
    """Coalesce a request for each warp. Only lanes in one group can share a sector."""
    warps = len(request.sectors)
    ordered = np.sort(request.sectors.reshape(-1, group), axis=1)
    is_new = np.diff(ordered, prepend=-1) != 0
    lines = (np.diff(ordered // _LINE_SECTORS, prepend=-1) != 0).reshape(warps, -1).sum(axis=1)
    sectors, ends = ordered[is_new].tolist(), is_new.reshape(warps, -1).sum(1).cumsum().tolist()
    return [
        Transfer(sectors[start:end], count, request)
        for start, end, count in zip([0, *ends], ends, lines.tolist(), strict=False)
    ]


class Memory:
    """A multiprocessor's own L1, with its share of the L2 cache and of the DRAM's bandwidth."""

    def __init__(self, device: GpuDevice, active_sms: int, shared_bytes: int) -> None:
        self.device = device
        self.l1_bytes = max(device.l1_bytes - shared_bytes * device.l1_unified, 0)
        self.l1, self.l2 = Cache(self.l1_bytes), Cache(device.l2_bytes / active_sms)
        self.l1_queue, self.l2_queue, self.dram_queue = Queue(), Queue(), Queue()
        bytes_per_clock = device.dram_gb_per_s * device.dram_efficiency * 1e3 / device.clock_mhz
        self.dram_cycles = SECTOR_BYTES * active_sms / bytes_per_clock
        self.l1_cycles = SECTOR_BYTES / device.l1_bytes_per_clock
        self.l2_cycles = SECTOR_BYTES / device.l2_bytes_per_clock

    def access(self, now: float, transfer: Transfer) -> float:
        """Return when a load's data arrives, or when a store lets its warp go on."""
        sectors, lines, request = transfer
        device, access = self.device, request.access
        now = self.l1_queue.serve(now, max(lines, len(sectors) * self.l1_cycles))
        if access.kind != "load":
            # The queues hold as many stores as they can serve within their latency.
            arrival = self._beyond_l1(now, sectors, request.dram_share)
            return max(now, arrival - 2 * device.dram_latency)
        if not (device.l1_caches_global or access.read_only):
            return self._beyond_l1(now, sectors, request.dram_share)
        missing, ready = self.l1.look_up(sectors)
        if missing:
            arrival = self._beyond_l1(now, missing, request.dram_share)
            self.l1.fill(missing, arrival)
            ready = max(ready, arrival)
        return max(ready, now + device.l1_latency)

    def _beyond_l1(self, now: float, sectors: list[int], dram_share: float) -> float:
        served = self.l2_queue.serve(now, len(sectors) * self.l2_cycles)
        missing, ready = self.l2.look_up(sectors)
        # A written sector is charged when it enters the cache, since it must leave it some time.
        if missing:
            share = dram_share if self.l2.capacity else 1
            fetched = self.dram_queue.serve(now, len(missing) * share * self.dram_cycles)
            latency = share * self.device.dram_latency + (1 - share) * self.device.l2_latency
            arrival = max(served, fetched) + latency
            self.l2.fill(missing, arrival)
            ready = max(ready, arrival)
        return max(ready, served + self.device.l2_latency)

    def spill(self, now: float, sectors: float, footprint_bytes: float) -> float:
        """Local memory is used round and round, so what exceeds a cache always misses it."""
        beyond_l1 = sectors * max(1 - self.l1_bytes / footprint_bytes, 0)
        beyond_l2 = beyond_l1 * max(1 - self.l2.capacity * SECTOR_BYTES / footprint_bytes, 0)
        return max(
            self.l1_queue.serve(now, sectors * self.l1_cycles),
            self.l2_queue.serve(now, beyond_l1 * self.l2_cycles),
            self.dram_queue.serve(now, beyond_l2 * self.dram_cycles),
        )
