"""The plugin for AMD's VLIW GPUs."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from kernelcast.analytic.arrays import Array
from kernelcast.analytic.devices import builtin_devices
from kernelcast.analytic.gpu.analysis import Analysis
from kernelcast.analytic.gpu.literature.jang import operations
from kernelcast.analytic.profile import Profile
from kernelcast.features.gpu.extractor import GpuExtractor
from kernelcast.features.gpu.literature import terascale_models
from kernelcast.features.hooks import Device, FeatureExtractor, Request, hookimpl

_UNPACKED = "dependences are not known; assumed one operation in each bundle"


class TerascaleExtractor(GpuExtractor):
    name = family = "terascale"

    def profile(self, request: Request, *, by_line: bool = False) -> Profile:
        """The instructions that these chips issue are bundles."""
        profile = super().profile(request, by_line=by_line)
        scalar, notes = operations(profile), profile.assumptions
        unknown = np.isnan(profile.bundles) & (scalar > 0)
        notes = np.where(unknown, np.where(notes == "", notes, notes + "\n") + _UNPACKED, notes)
        bundles = np.where(np.isnan(profile.bundles), scalar, profile.bundles)
        counts = {
            **profile.counts,
            "instructions": profile.counts["instructions"] - scalar + bundles,
        }
        return replace(profile, counts=counts, bundles=bundles, assumptions=notes)

    def more(self, analysis: Analysis) -> dict[str, Array]:
        return {**super().more(analysis), **terascale_models(analysis)}


@hookimpl
def kernelcast_feature_extractors() -> Iterable[FeatureExtractor]:
    return [TerascaleExtractor()]


@hookimpl
def kernelcast_devices() -> Iterable[Device]:
    return [device for device in builtin_devices() if device.family == "terascale"]
