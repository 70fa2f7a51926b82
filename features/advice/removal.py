"""Edits of one configuration's Profile, to ask the main model what a cause costs."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from kernelcast.analytic.arrays import Array
from kernelcast.analytic.devices import GpuDevice
from kernelcast.analytic.ir.tree import Line
from kernelcast.analytic.profile import WINDOW_BLOCKS, Profile

# Amounts by line and event.
Amounts = Mapping[tuple[Line, str], float]


def line_counts(profile: Profile) -> dict[Line, dict[str, float]]:
    """Each line's events. A kernel without source has all of them on one line with no number."""
    found: dict[Line, dict[str, float]] = {}
    by_line = profile.by_line or {(Line("", 0), e): n for e, n in profile.counts.items()}
    for (line, event), amount in by_line.items():
        found.setdefault(line, dict.fromkeys(profile.counts, 0.0))[event] = float(np.sum(amount))
    # A family may have adjusted a total, as TeraScale does when it packs instructions.
    for event, total in profile.counts.items():
        counted = sum(counts[event] for counts in found.values())
        for counts in found.values():
            counts[event] *= float(total[0]) / counted if counted else 0
    return found


def without(profile: Profile, amounts: Amounts, *, shrink_data: bool = False) -> Profile:
    """The profile with fewer events. The data stay as they are, unless too few sectors are left.

    With `shrink_data`, the data go in proportion to the sectors.
    """
    counts = dict(profile.counts)
    for (_, event), amount in amounts.items():
        if event in counts:
            counts[event] = np.maximum(counts[event] - amount, 0)
    share = np.minimum(WINDOW_BLOCKS / profile.blocks[0], 1)

    def fitted(windows: Array, *events: str) -> Array:
        before, after = (sum(float(c[e][0]) for e in events) for c in (profile.counts, counts))
        if shrink_data:
            return np.asarray(windows * (after / before if before else 1))
        return np.asarray(np.minimum(windows, after * share))

    read = fitted(profile.read_window_sectors, "global_load_sectors")
    write = fitted(profile.write_window_sectors, "global_store_sectors", "global_atomic_sectors")
    repeated = float(counts["global_load_sectors"][0] - read[0, 0] * profile.blocks[0])
    reuse = profile.block_reuse * np.clip(repeated / max(profile.block_reuse.sum(), 1e-9), 0, 1)
    return replace(
        profile,
        counts=counts,
        block_reuse=reuse,
        read_window_sectors=read,
        write_window_sectors=write,
        by_line={},
        layouts={},
    )


def regrouped(profile: Profile, blocks: float) -> Profile:
    """The same work and data, shared out among another number of blocks."""
    blocks = max(round(blocks), 1)
    before = np.minimum(WINDOW_BLOCKS, profile.blocks[0])
    after = np.minimum(WINDOW_BLOCKS, blocks) * profile.blocks[0] / blocks

    def resampled(windows: Array) -> Array:
        return np.atleast_2d(np.interp(after, [0, *before], [0, *windows[0]]))

    # Folded, so that it stays within the limit on each of the grid's sides.
    rows = -(-blocks // 65_535)
    return replace(
        profile,
        grid=np.array([[blocks // rows, rows, 1]]),
        read_window_sectors=resampled(profile.read_window_sectors),
        write_window_sectors=resampled(profile.write_window_sectors),
    )


@dataclass(frozen=True)
class Change:
    """A piece of advice, and the kernel or the device as it would be afterwards."""

    cause: str
    remedy: str
    profile: Profile
    device: GpuDevice | None = None
    lines: tuple[Line, ...] = ()
