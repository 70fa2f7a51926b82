"""Advice for one configuration on a GPU. Each piece removes a cause and runs the model again."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from kernelcast.analytic.arrays import Array
from kernelcast.analytic.devices import GpuDevice
from kernelcast.analytic.gpu.analysis import Analysis, analyse
from kernelcast.analytic.gpu.literature.jang import ADVICE, operations
from kernelcast.analytic.gpu.occupancy import occupancy
from kernelcast.analytic.gpu.totals import KINDS
from kernelcast.analytic.ir.tree import Line
from kernelcast.analytic.profile import LINE_BYTES, SECTOR_BYTES, SLOTS, Profile
from kernelcast.features.advice.removal import line_counts, regrouped, without
from kernelcast.features.explanation import Advice

# A smaller gain is well within the model's error.
LEAST_SPEEDUP = 1.02
_MOST_LINES = 3
# A thread that is left with fewer instructions does little but start and end.
_LEAST_INSTRUCTIONS = 32

Counts = Mapping[str, float]


@dataclass(frozen=True)
class _Change:
    cause: str
    remedy: str
    profile: Profile
    device: GpuDevice | None = None
    lines: tuple[Line, ...] = ()


def advise(analysis: Analysis) -> list[Advice]:
    """`analysis` is of one feasible configuration, counted by line."""
    found = []
    for change in (
        *_in_the_source(analysis),
        *_in_the_resources(analysis),
        *_in_the_launch(analysis),
    ):
        after = analyse(change.profile, change.device or analysis.device)
        speedup = float(analysis.timing.cycles[0] / max(after.timing.cycles[0], 1))
        if after.residency.reason[0] == "" and speedup >= LEAST_SPEEDUP:
            found.append(Advice(change.cause, change.remedy, speedup, change.lines))
    return found


def wasted_sectors(counts: Counts) -> dict[str, float]:
    """What a line would save if its lanes touched consecutive words. Misalignment is let pass."""
    saved = {}
    for kind in ("global_load", "global_store"):
        for unit, size, slack in (("sectors", SECTOR_BYTES, 1.3), ("lines", LINE_BYTES, 2)):
            needed = max(counts[f"{kind}_bytes"] / size, counts[f"{kind}_requests"])
            if counts[f"{kind}_{unit}"] > needed * slack:
                saved[f"{kind}_{unit}"] = counts[f"{kind}_{unit}"] - needed
    return saved | ({"global_replays": counts["global_replays"]} if saved else {})


def _conflicts(counts: Counts) -> dict[str, float]:
    passes = {f"shared_{kind}_wavefronts": counts[f"shared_{kind}_wavefronts"] for kind in KINDS}
    share = counts["shared_conflict_wavefronts"] / max(sum(passes.values()), 1e-9)
    saved = {event: amount * share for event, amount in passes.items()}
    return saved | {"shared_conflict_wavefronts": counts["shared_conflict_wavefronts"]}


def _part_of(share: float, issued: str, *prefixes: str) -> Callable[[Counts], dict[str, float]]:
    """That share of the events with these prefixes, and of the instructions among them."""

    def saved(counts: Counts) -> dict[str, float]:
        amounts = {event: n * share for event, n in counts.items() if event.startswith(prefixes)}
        return amounts | {"instructions": sum(n for e, n in amounts.items() if issued in e)}

    return saved


def _moved_to_fp32(name: str) -> Callable[[Counts], dict[str, float]]:
    return lambda counts: {
        f"warp_{name}": counts[f"warp_{name}"],
        "warp_fp32": -counts[f"warp_{name}"],
    }


def _in_the_source(analysis: Analysis) -> Iterator[_Change]:
    profile = analysis.profile
    lines = line_counts(profile)
    totals = {event: float(amount[0]) for event, amount in profile.counts.items()}

    def change(cause: str, remedy: str, saved: Callable[[Counts], Counts]) -> _Change:
        savings = {line: saved(counts) for line, counts in lines.items()}
        weights = {line: max(amounts.values(), default=0) for line, amounts in savings.items()}
        least = max(weights.values()) / 5
        worst = sorted(weights, key=lambda line: -weights[line])[:_MOST_LINES]
        amounts = {(line, e): n for line, found in savings.items() for e, n in found.items()}
        named = tuple(line for line in worst if line.number and weights[line] > least)
        return _Change(cause, remedy, without(profile, amounts), lines=named)

    def idle_lanes(counts: Counts) -> Counts:
        saved = {
            f"warp_{name}": max(counts[f"warp_{name}"] - counts[name] / profile.warp_size, 0)
            for name in ("fp32", "fp64", "fp16", "int", "sfu", "convert")
        }
        return saved | {"instructions": sum(saved.values())}

    yield change(
        "Uncoalesced global accesses",
        "Let neighbouring threads touch neighbouring words, or stage the data in shared memory.",
        wasted_sectors,
    )
    yield change(
        "Bank conflicts",
        "Pad the shared array's rows by one word, or index it by threadIdx.x last.",
        _conflicts,
    )
    yield change(
        "Idle lanes",
        "Make a warp's threads take the same branches, and use blocks of whole warps.",
        idle_lanes,
    )
    spills = change(
        "Registers spill" if profile.spill_bytes[0] else "An array lives in local memory",
        "Give each thread less to hold, and unroll until each index of a local array is constant.",
        _part_of(1, "requests", "local_"),
    )
    nothing = np.zeros(1)
    yield replace(spills, profile=replace(spills.profile, local_bytes=nothing, spill_bytes=nothing))
    yield change(
        "Double precision",
        "Use float where it is accurate enough; write 1.0f for 1.0.",
        _moved_to_fp32("fp64"),
    )
    yield change(
        "Special functions and division",
        "Hoist them out of loops, or multiply by a reciprocal.",
        _moved_to_fp32("sfu"),
    )
    yield change(
        "Global atomics",
        "Combine a block's values first, and update global memory once.",
        _part_of(1 - 1 / float(profile.warps[0]), "requests", "global_atomic"),
    )
    yield change(
        "Barriers",
        "Halve them: do more between two, or keep two buffers.",
        _part_of(0.5, "barriers", "barriers"),
    )
    if totals["global_load_waits"] > 2 * float(profile.blocks[0] * profile.warps[0]):
        yield change(
            "Warps wait for one load after another",
            "Put twice as many in flight: unroll, and mark the pointers __restrict__.",
            _part_of(0.5, "requests", "global_load_waits"),
        )
    if totals["global_load_bytes"] > 2 * SECTOR_BYTES * profile.read_window_sectors[0, -1]:
        yield change(
            "The same global data are loaded many times",
            "Halve the loads: compute more outputs in each thread, or tile through shared memory.",
            _part_of(0.5, "load_requests", "global_load", "read_only"),
        )
    if totals["shared_load_requests"] > 2 * totals["shared_store_requests"]:
        yield change(
            "The same shared data are loaded many times",
            "Halve the loads: compute more outputs in each thread and reuse values in registers.",
            _part_of(0.5, "requests", "shared_load"),
        )
    if totals["int"] > totals["fp32"] + totals["fp64"] + totals["fp16"] > 0:
        yield change(
            "More integer than floating-point instructions",
            "Halve them: fix sizes at compile time, unroll, and avoid / and % by variables.",
            _part_of(0.5, "warp_int", "warp_int"),
        )


def _in_the_resources(analysis: Analysis) -> Iterator[_Change]:
    profile, device, resident = analysis.profile, analysis.device, analysis.residency
    registers, shared = int(resident.registers[0]), int(profile.shared_bytes[0])

    def enough(candidates: Array, blocks: Array) -> int:
        """The most of a resource that doubles the resident blocks, or comes nearest to it."""
        return int(candidates[np.minimum(blocks, 2 * resident.occupancy.blocks[0]).argmax()])

    if resident.occupancy.limiter[0] == "registers":
        # A compiler's own figure counts as unavoidable, but another compilation can lower it.
        least = profile.least_registers[0] * (profile.least_registers[0] < registers)
        fewer = np.arange(registers, max(least, registers // 2) - 1, -1)
        limit = enough(fewer, occupancy(device, profile.threads, fewer, shared).blocks)
        yield _Change(
            f"{registers} registers for each thread limit occupancy",
            f"Get down to {limit} without spilling: smaller tiles, less unrolling, launch bounds.",
            replace(profile, registers=np.array([limit]), least_registers=np.array([limit])),
        )
    if resident.occupancy.limiter[0] == "shared":
        less = np.arange(shared, shared // 3, -4)
        limit = (
            enough(less, occupancy(device, profile.threads, registers, less).blocks)
            if shared
            else 0
        )
        yield _Change(
            f"{shared:,} bytes of shared memory for each block limit occupancy",
            f"Get down to {limit:,}: a smaller tile, or one buffer used twice.",
            replace(
                profile, static_shared_bytes=np.array([0]), dynamic_shared_bytes=np.array([limit])
            ),
        )
    if not np.isnan(profile.bundles[0]):
        unfilled = np.maximum(profile.bundles - operations(profile) / (SLOTS - 1), 0)
        counts = {**profile.counts, "instructions": profile.counts["instructions"] - unfilled}
        yield _Change(
            "Empty VLIW slots", f"{ADVICE[1].capitalize()}.", replace(profile, counts=counts)
        )


def _in_the_launch(analysis: Analysis) -> Iterator[_Change]:
    profile, device, fit = analysis.profile, analysis.device, analysis.residency.occupancy
    blocks, wave = float(profile.blocks[0]), device.sm_count * int(fit.blocks[0])
    most = profile.counts["instructions"][0] / profile.warps[0] / _LEAST_INSTRUCTIONS
    filled = int(min(np.ceil(blocks / wave) * wave, most))
    if filled > blocks:
        yield _Change(
            "Too few blocks to fill the device" if blocks < wave else "A part-filled last wave",
            f"Share the work among {filled:,} blocks; {wave:,} run at once.",
            regrouped(profile, filled),
        )
    if fit.limiter[0] == "blocks" and blocks >= 2 * wave:
        doubled = replace(
            regrouped(profile, blocks / 2),
            block=profile.block * [2, 1, 1],
            dynamic_shared_bytes=profile.dynamic_shared_bytes + profile.shared_bytes,
        )
        yield _Change(
            "Small blocks limit occupancy",
            f"Use blocks of {2 * profile.threads[0]} threads.",
            doubled,
        )
    yield _Change(
        "A few threads or blocks have most of the work",
        "Spread it evenly: split the long loops among threads, or launch only blocks with work.",
        replace(profile, excess={}),
    )
    yield _Change(
        "Launch overhead",
        "Fuse the kernel with its neighbours, or give one launch more work.",
        profile,
        device.model_copy(update={"launch_us": 0.0}),
    )
