"""Puts a GPU's time down to source lines, by how much it falls when a line does a little less."""

from collections.abc import Mapping

import numpy as np

from kernelcast.analytic.gpu.analysis import Analysis, analyse
from kernelcast.analytic.gpu.totals import KINDS
from kernelcast.analytic.profile import gather
from kernelcast.features.advice.gpu_source import wasted_sectors
from kernelcast.features.advice.removal import line_counts, without
from kernelcast.features.explanation import HotLine

# Small, so that the bottleneck stays where it is and the lines' shares add up to the whole.
_STEP = 0.01
_LEAST_SHARE = 0.005
# These follow from the launch, and fall with any line.
_NOT_CAUSES = ("tail", "launch")


def hot_lines(analysis: Analysis) -> list[HotLine]:
    """`analysis` is of one feasible configuration, counted by line."""
    profile, before = analysis.profile, analysis.timing
    lines = {line: counts for line, counts in line_counts(profile).items() if line.number}
    if not lines:
        return []
    lighter = [
        without(profile, {(line, e): n * _STEP for e, n in counts.items()}, shrink_data=True)
        for line, counts in lines.items()
    ]
    after = analyse(
        gather([(np.array([i]), p) for i, p in enumerate(lighter)]), analysis.device
    ).timing
    shares = np.maximum(1 - after.cycles / before.cycles, 0) / _STEP
    shares /= max(shares.sum(), 1)
    names = [name for name in before.components if name not in _NOT_CAUSES]
    # Units overlap, so cycles saved on a busier one count for more.
    effects = [
        (before.components[n] - after.components[n]) * before.components[n] ** 2 for n in names
    ]
    return [
        HotLine(
            line, float(share), ", ".join([names[component], *_symptoms(counts, profile.warp_size)])
        )
        for (line, counts), share, component in zip(
            lines.items(), shares, np.argmax(effects, axis=0), strict=True
        )
        if share >= _LEAST_SHARE
    ]


def _symptoms(counts: Mapping[str, float], warp_size: int) -> list[str]:
    def summed(space: str, unit: str) -> float:
        return sum(counts.get(f"{space}_{kind}_{unit}", 0) for kind in KINDS)

    found = []
    if wasted_sectors(counts):
        sectors = summed("global", "sectors") / summed("global", "requests")
        found.append(f"uncoalesced ({sectors:.3g} sectors a request)")
    passes, conflicts = summed("shared", "wavefronts"), counts["shared_conflict_wavefronts"]
    if conflicts > 0.2 * passes:
        found.append(f"{passes / (passes - conflicts):.3g}-way bank conflicts")
    if summed("local", "requests"):
        found.append("local memory")
    classes = ("fp32", "fp64", "fp16", "int")
    active, issued = (sum(counts[prefix + name] for name in classes) for prefix in ("", "warp_"))
    if active < 0.75 * issued * warp_size:
        found.append(f"{1 - active / issued / warp_size:.0%} of lanes idle")
    return found
