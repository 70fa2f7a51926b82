"""The plugin for NVIDIA GPUs."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from kernelcast.analytic.arrays import Array, distinct_rows
from kernelcast.analytic.devices import builtin_devices
from kernelcast.analytic.gpu.analysis import Analysis
from kernelcast.analytic.gpu.l1_settings import with_l1
from kernelcast.features.explanation import Explanation
from kernelcast.features.gpu.extractor import GpuExtractor
from kernelcast.features.gpu.literature import nvidia_models
from kernelcast.features.hooks import Device, FeatureExtractor, Request, hookimpl

_SETTINGS = ("launch.l1_bytes", "launch.l1_bypass")


class NvidiaExtractor(GpuExtractor):
    name = family = "nvidia"

    def more(self, analysis: Analysis) -> dict[str, Array]:
        return {**super().more(analysis), **nvidia_models(analysis)}

    def extract(self, request: Request) -> dict[str, Array]:
        groups = _by_l1_settings(request)
        tables = [GpuExtractor.extract(self, part) for _, part in groups]
        if len(tables) == 1:
            return tables[0]
        order = np.argsort(np.concatenate([rows for rows, _ in groups]))
        return {name: np.concatenate([t[name] for t in tables])[order] for name in tables[0]}

    def explain(self, request: Request) -> Explanation:
        ((_, configured),) = _by_l1_settings(request)
        return super().explain(configured)


def _by_l1_settings(request: Request) -> list[tuple[Array, Request]]:
    """The rows with equal settings, each as a request to a device that has them built in."""
    if request.columns.keys().isdisjoint(_SETTINGS) or not request.rows:
        return [(np.arange(request.rows), request)]
    settings = [request.columns.get(name, np.full(request.rows, np.nan)) for name in _SETTINGS]
    others = {name: column for name, column in request.columns.items() if name not in _SETTINGS}
    first, group = distinct_rows(settings, request.rows)
    parts = []
    for number, row in enumerate(first):
        rows = np.flatnonzero(group == number)
        size, bypass = (None if np.isnan(column[row]) else column[row] for column in settings)
        columns = {name: column[rows] for name, column in others.items()}
        device = with_l1(request.device, size, bypass)
        parts.append((rows, replace(request, columns=columns, rows=len(rows), device=device)))
    return parts


@hookimpl
def kernelcast_feature_extractors() -> Iterable[FeatureExtractor]:
    return [NvidiaExtractor()]


@hookimpl
def kernelcast_devices() -> Iterable[Device]:
    return [device for device in builtin_devices() if device.family == "nvidia"]
