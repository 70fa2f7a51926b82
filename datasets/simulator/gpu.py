"""Simulates one multiprocessor on a sample of a launch, and scales the result to all of it."""

import math
from collections.abc import Iterator

import numpy as np

from kernelcast.analytic.counting.count import Counter
from kernelcast.analytic.counting.table import Table
from kernelcast.analytic.devices import GpuDevice
from kernelcast.analytic.gpu.limits import residency, target_of
from kernelcast.analytic.ir.tree import Program
from kernelcast.datasets.simulator.lanes import launch
from kernelcast.datasets.simulator.listing import Listing
from kernelcast.datasets.simulator.multiprocessor import Multiprocessor, Placement
from kernelcast.datasets.simulator.trace import Tracer

# In the second wave, blocks no longer start together, so their phases overlap as in a long launch.
_WAVES = 2


def gpu_times(
    program: Program, table: Table, language: str, device: GpuDevice
) -> Iterator[float | str]:
    """For each configuration, its time in milliseconds or the reason why it cannot launch."""
    target = target_of(device)
    counter = Counter(program, table, target, language, by_line=False)
    profile = counter.profile()
    fit, listing = residency(profile, device), Listing(counter)
    local = profile.counts["local_load_requests"] + profile.counts["local_store_requests"]
    for row in range(table.rows):
        if fit.reason[row] or not program.body:
            yield (
                fit.reason[row] or (device.alu_latency / device.clock_mhz + device.launch_us) / 1e3
            )
            continue
        blocks, sms = int(profile.blocks[row]), int(fit.active_sms[row])
        resident, own_blocks = int(fit.blocks[row]), math.ceil(blocks / sms)
        place = Placement(
            blocks=min(own_blocks, _WAVES * resident),
            resident_blocks=resident,
            warps_per_block=int(profile.warps[row]),
            active_sms=sms,
            shared_bytes_per_block=int(profile.shared_bytes[row]),
            local_bytes_per_thread=profile.local_bytes[row],
            local_rate=local[row] / (profile.counts["instructions"][row] - local[row]),
        )
        # Blocks are dealt out in turn. The middle of the grid is more typical than its edge.
        first = (blocks - 1 - (place.blocks - 1) * sms) // 2
        own = first + sms * np.arange(place.blocks)
        wave = (first + np.arange(min(resident * sms, blocks))) % blocks
        lanes, mask = launch(table.take([row]), own, device.warp_size)
        steps = Tracer(listing, row, target, wave).trace(lanes, mask)
        cycles = Multiprocessor(steps, place, device, target).cycles() * own_blocks / place.blocks
        yield (cycles / device.clock_mhz + device.launch_us) / 1e3
