"""A library's kernel as a loop over tiles.

Each block takes some steps. In each it fetches tiles through a pipeline and multiplies them, and at
the end it writes its result. Padding in a tile and idle multiprocessors in the last wave are paid
in full. Of the tilings that it has, a library is taken to pick the fastest.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

from kernelcast.analytic.arrays import Array, clamp, may_hold
from kernelcast.analytic.devices import GpuDevice
from kernelcast.analytic.gpu import waves
from kernelcast.analytic.gpu.tensor import matrix_rate, picojoules_per_multiply_add
from kernelcast.analytic.tracing import np

ELEMENT_BYTES = {"float32": 4, "tfloat32": 4, "float16": 2, "bfloat16": 2, "float8": 1}
# Libraries pipeline no deeper, and without asynchronous copies they stage through registers.
_MOST_STAGES, _STAGES_IN_REGISTERS = 8, 2


@dataclass(frozen=True)
class Tiling:
    """One way to run each call. All are arrays with a value for each call."""

    tile_m: Array
    tile_n: Array
    # Blocks that share one tile's reduction.
    splits: Array
    blocks: Array
    # Those that fit a multiprocessor, and how many times the mean the longest of them is.
    resident: Array
    longest: Array
    steps: Array
    stages: Array
    # For one step of one block: its multiply-adds, their cycles, and what it reads from the L2.
    multiply_adds: Array
    step_cycles: Array
    step_bytes: Array
    # For one block, what its start and its end take.
    edge_cycles: Array
    dram_bytes: Array
    # For the call: its launches, and the kernel that joins the splits.
    launch_cycles: Array


@dataclass(frozen=True)
class Timing:
    """`compute`, `l2` and `dram` overlap. The other components add to them."""

    tiling: Tiling
    components: dict[str, Array]
    cycles: Array

    def plus(self, **parts: Array) -> "Timing":
        return Timing(self.tiling, self.components | parts, self.cycles + sum(parts.values()))


def peak_rate(device: GpuDevice, dtype: str) -> float:
    """Multiply-adds in a cycle of one multiprocessor; 0 for a type that the device lacks."""
    return device.fp32_lanes if dtype == "float32" else matrix_rate(device, dtype)


def stages_of(stage_bytes: Any, resident: Any, device: GpuDevice) -> Array:
    """As many as fit the shared memory."""
    has_copies = (device.compute_capability or (0, 0)) >= (8, 0)
    fitting = device.shared_bytes_per_block / resident // stage_bytes
    return clamp(
        fitting, _STAGES_IN_REGISTERS, _MOST_STAGES if has_copies else _STAGES_IN_REGISTERS
    )


def _busy(tiling: Tiling, device: GpuDevice) -> tuple[dict[str, Array], Array]:
    """The components and the cycles of the fullest multiprocessor, at the full clock."""
    sms = np.minimum(tiling.blocks, device.sm_count)
    # The ends of blocks of unequal length fill each other's gaps.
    count = np.where(
        tiling.longest > 1,
        np.maximum(tiling.blocks / sms + (tiling.longest - 1) / 2, tiling.longest),
        np.ceil(tiling.blocks / sms),
    )
    together, steps = np.minimum(count, tiling.resident), count * tiling.steps
    compute = steps * tiling.step_cycles
    l2 = steps * tiling.step_bytes / waves.l2_bytes_per_cycle(device, sms)
    dram = tiling.dram_bytes / waves.dram_bytes_per_cycle(device)
    missing = np.minimum(tiling.dram_bytes / (tiling.blocks * tiling.steps * tiling.step_bytes), 1)
    delay = steps / together / tiling.stages * waves.round_trip(device, missing)
    edges = count / together * tiling.edge_cycles
    feeding = waves.soft_maximum([l2, dram], waves.OVERLAP)
    # One block's edges overlap with the other multiprocessors' traffic, but for the first's.
    later = edges - tiling.edge_cycles
    cycles = waves.pipelined(compute + later, feeding, delay + later, together, tiling.stages)
    cycles = cycles + tiling.edge_cycles
    waiting = cycles - np.maximum(compute, feeding)
    components = {"compute": compute, "l2": l2, "dram": dram, "latency": waiting}
    return components | {"launch": tiling.launch_cycles}, cycles


def fastest(options: Sequence[tuple[Tiling, Any]], device: GpuDevice) -> Tiling:
    """Each option comes with the calls for which the library offers it."""
    cycles = [
        np.where(offered, _busy(one, device)[1] + one.launch_cycles, np.inf)
        for one, offered in options
    ]
    best = np.argmin(cycles, axis=0)
    chosen = {field.name: np.zeros(len(best)) for field in fields(Tiling)}
    for position, (option, _) in enumerate(options):
        if may_hold(rows := best == position):
            chosen = {n: np.where(rows, getattr(option, n), old) for n, old in chosen.items()}
    return Tiling(**chosen)


def timing(tiling: Tiling, dtype: str, device: GpuDevice, settling_ms: float = 0) -> Timing:
    """The clock is halfway to where the power limit holds it after `settling_ms`."""
    components, cycles = _busy(tiling, device)
    each = picojoules_per_multiply_add(device, dtype)
    if dtype == "float32":
        each = 2 * device.fp32_picojoules_per_flop
    energy = each * tiling.blocks * tiling.steps * tiling.multiply_adds
    settled = cycles / (cycles + settling_ms * 1e3 * device.clock_mhz)
    power = (waves.throttled(cycles, energy, device) - cycles) * settled
    return Timing(tiling, components | {"power": power}, cycles + power + tiling.launch_cycles)
