"""The plugin for NVIDIA GPUs."""

from collections.abc import Iterable

from kernelcast.analytic.arrays import Array
from kernelcast.analytic.devices import builtin_devices
from kernelcast.analytic.gpu.analysis import Analysis
from kernelcast.features.gpu.extractor import GpuExtractor
from kernelcast.features.gpu.literature import nvidia_models
from kernelcast.features.hooks import Device, FeatureExtractor, hookimpl


class NvidiaExtractor(GpuExtractor):
    name = family = "nvidia"

    def more(self, analysis: Analysis) -> dict[str, Array]:
        return {**super().more(analysis), **nvidia_models(analysis)}


@hookimpl
def kernelcast_feature_extractors() -> Iterable[FeatureExtractor]:
    return [NvidiaExtractor()]


@hookimpl
def kernelcast_devices() -> Iterable[Device]:
    return [device for device in builtin_devices() if device.family == "nvidia"]
