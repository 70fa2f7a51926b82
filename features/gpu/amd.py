"""The plugin for AMD GPUs: GCN, CDNA and RDNA."""

from collections.abc import Iterable

from kernelcast.analytic.devices import builtin_devices
from kernelcast.features.gpu.extractor import GpuExtractor
from kernelcast.features.hooks import Device, FeatureExtractor, hookimpl


class AmdExtractor(GpuExtractor):
    name = family = "amd"


@hookimpl
def kernelcast_feature_extractors() -> Iterable[FeatureExtractor]:
    return [AmdExtractor()]


@hookimpl
def kernelcast_devices() -> Iterable[Device]:
    return [device for device in builtin_devices() if device.family == "amd"]
