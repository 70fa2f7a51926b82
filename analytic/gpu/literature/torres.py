"""Torres, Gonzalez-Escribano and Llanos (2011): block size and shape on Fermi.

It ranks launches and predicts no time. The procedure is a reconstruction;
docs/literature-models.md says from what.
"""

from dataclasses import dataclass

from kernelcast.analytic.arrays import Array, at, distinct_rows, quotient
from kernelcast.analytic.devices import GpuDevice
from kernelcast.analytic.gpu.limits import Residency
from kernelcast.analytic.gpu.occupancy import occupancy
from kernelcast.analytic.gpu.totals import names, total, useful_bytes
from kernelcast.analytic.profile import LINE_BYTES, SECTOR_BYTES, Profile
from kernelcast.analytic.tracing import np, one_step

PATTERNS = ("streaming", "reuse", "scattered")
ADVICE = (
    "the smallest blocks with full occupancy, in rows of whole warps",
    "the largest blocks with full occupancy, and the largest L1",
    "small blocks, even below full occupancy, and loads that bypass the L1",
    "change the block's shape or pad the rows: blocks camp on one memory partition",
)
_WORD_BYTES = 4
# Our thresholds: loads of each byte, the busiest partition over the mean, and a small block.
_HEAVY_REUSE, _CAMPING, _SMALL_BLOCK = 8, 1.5, 64
# What is left of the score for each guideline that a launch does not follow.
_MISS = 0.9


@dataclass(frozen=True)
class Machine:
    """The defaults are the GTX 480 with its larger L1."""

    # Whether a load moves whole lines through the L1, and not just sectors.
    loads_whole_lines: bool = True
    has_largest_l1: bool = True
    # Consecutive runs of `partition_bytes` go to the partitions in turn. 1 where they are hashed.
    partitions: int = 6
    partition_bytes: int = 256


@dataclass(frozen=True)
class Inputs:
    columns: Array
    threads: Array
    occupancy: Array
    # The smallest and the largest block that reach the kernel's best occupancy.
    smallest_full: Array
    largest_full: Array
    # Totals for the launch.
    requests: Array
    uncoalesced_requests: Array
    load_lines: Array
    store_lines: Array
    load_sectors: Array
    store_sectors: Array
    useful_bytes: Array
    loads_per_byte: Array
    # As in Profile, and how many steps along each the running blocks take together.
    strides: Array
    steps: Array


@dataclass(frozen=True)
class Result:
    occupancy: Array
    lines_per_request: Array
    efficiency: Array
    camping: Array
    pattern: Array
    # From 0 to 1, for ranking the launches of one kernel. Higher is better.
    score: Array
    recommended_threads: Array
    # As x by y, that is columns by rows.
    recommended_shapes: Array
    advice: Array


def predict(work: Inputs, machine: Machine) -> Result:
    loaded = work.load_sectors * SECTOR_BYTES
    if machine.loads_whole_lines:
        loaded = work.load_lines * LINE_BYTES
    moved = loaded + work.store_sectors * SECTOR_BYTES
    efficiency = np.minimum(quotient(work.useful_bytes, moved, 1), 1)
    loads, stores = (camping(work.strides[:, side], work.steps, machine) for side in (0, 1))
    camped = stores + (loads - stores) * quotient(loaded, moved)

    # A narrow block spoils coalescing too, but that is the shape's fault and not the pattern's.
    is_unused = np.array([work.load_sectors, work.store_sectors]).T == 0
    is_row_wise = is_unused | (np.abs(work.strides[:, :, 0]) < SECTOR_BYTES)
    scattered = ~is_row_wise.all(axis=1) & (work.uncoalesced_requests > work.requests / 4)
    pattern = np.where(scattered, 2, work.loads_per_byte >= _HEAVY_REUSE)
    best = np.choose(pattern, [work.smallest_full, work.largest_full, _SMALL_BLOCK])
    misses = (
        np.abs(np.log2(work.threads / best))
        + (~scattered & (work.columns % 32 != 0))
        + ((pattern == 1) & (not machine.has_largest_l1))
    )
    return Result(
        occupancy=work.occupancy,
        lines_per_request=quotient(work.load_lines + work.store_lines, work.requests, np.nan),
        efficiency=efficiency,
        camping=camped,
        pattern=names(PATTERNS, pattern),
        score=efficiency * np.where(scattered, 1, work.occupancy) * _MISS**misses / camped,
        recommended_threads=best,
        recommended_shapes=_shapes(best),
        advice=names(ADVICE, np.where(camped > _CAMPING, 3, pattern)),
    )


@one_step
def _shapes(threads: Array) -> Array:
    def of(count: int) -> str:
        widths = [width for width in range(32, count + 1, 32) if count % width == 0]
        return " ".join(f"{width}x{count // width}" for width in widths)

    first, size = distinct_rows([threads], len(threads))
    return names(tuple(map(of, threads[first].tolist())), size)


def camping(strides: Array, steps: Array, machine: Machine) -> Array:
    """The busiest partition's load over the mean. Irregular addresses spread evenly."""
    if machine.partitions == 1:
        return np.ones(len(strides))
    return _camping(strides, steps, machine)


@one_step
def _camping(strides: Array, steps: Array, machine: Machine) -> Array:
    period = machine.partitions * machine.partition_bytes // _WORD_BYTES
    words = (np.nan_to_num(strides) // _WORD_BYTES % period).astype(np.int64)
    first, group = distinct_rows([*words.T, *steps.T], len(words))
    # An address is a sum over the axes, so its distribution is the convolution of theirs.
    spectrum = np.ones((len(first), period // 2 + 1), dtype=complex)
    step, row = np.arange(period), np.arange(len(first))[:, None]
    for stride, count in zip(words[first].T, steps[first].T, strict=True):
        shares = np.ceil((count[:, None] - step) / period) / count[:, None]
        cells = row * period + stride[:, None] * step % period
        visits = np.bincount(cells.ravel(), shares.ravel(), len(first) * period)
        spectrum *= np.fft.rfft(visits.reshape(-1, period))
    by_word = np.fft.irfft(spectrum, period)
    load = by_word.reshape(len(first), machine.partitions, period // machine.partitions).sum(axis=2)
    busiest = np.round(load.max(axis=1) * machine.partitions, 9)
    return np.where(np.isnan(strides).any(axis=1), 1, busiest[group])


def machine_of(device: GpuDevice) -> Machine:
    generation = (device.compute_capability or (0, 0))[0]
    return Machine(
        loads_whole_lines=generation == 2 and device.l1_caches_global,
        # Left to itself, Fermi gives the larger part to shared memory.
        has_largest_l1=generation != 2 or (not device.l1_unified and device.l1_bytes > 32_768),
        partitions={1: 8, 2: 6}.get(generation, 1),
    )


def full_sizes(device: GpuDevice, registers: Array, shared_bytes: Array) -> tuple[Array, Array]:
    """The smallest and the largest block of whole warps that reach the best occupancy."""
    sizes = np.arange(device.warp_size, device.max_threads_per_block + 1, device.warp_size)
    first, group = distinct_rows([registers, shared_bytes], len(registers))
    warps = occupancy(device, sizes, registers[first, None], shared_bytes[first, None]).warps
    smallest, largest = warps.argmax(axis=1), -1 - warps[:, ::-1].argmax(axis=1)
    return at(sizes, smallest[group]), at(sizes, largest[group])


def inputs_of(profile: Profile, device: GpuDevice, resident: Residency) -> Inputs:
    counts = profile.counts
    running = np.minimum(resident.blocks * resident.active_sms, profile.blocks).astype(np.int64)
    across = np.minimum(running, profile.grid[:, 0])
    down = np.minimum(running // across, profile.grid[:, 1])
    smallest, largest = full_sizes(device, resident.registers, profile.shared_bytes)
    return Inputs(
        columns=profile.block[:, 0],
        threads=profile.threads,
        occupancy=resident.occupancy.fraction,
        smallest_full=smallest,
        largest_full=largest,
        requests=total(profile.counts, "global", "requests"),
        uncoalesced_requests=counts["global_uncoalesced_requests"],
        load_lines=counts["global_load_lines"],
        store_lines=counts["global_store_lines"] + counts["global_atomic_lines"],
        load_sectors=counts["global_load_sectors"],
        store_sectors=counts["global_store_sectors"] + counts["global_atomic_sectors"],
        useful_bytes=useful_bytes(profile),
        loads_per_byte=quotient(
            counts["global_load_bytes"], profile.read_window_sectors[:, -1] * SECTOR_BYTES
        ),
        strides=profile.strides,
        steps=np.column_stack([profile.block[:, :2], across, down]),
    )
