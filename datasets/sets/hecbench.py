"""Kernels of HeCBench's programs, each timed once on up to four GPUs by gpuFLOPBench's authors.

The runs are Nsight Compute's: caches are cold, and clocks are at their base.
"""

import hashlib
import json
from dataclasses import dataclass
from typing import Any

import pandas as pd

from kernelcast.analytic.devices import builtin_devices, find_device
from kernelcast.analytic.kernel import Kernel
from kernelcast.analytic.recorded import BASE_CLOCK
from kernelcast.datasets.sets.space import data_file, source_file

CONDITIONS = {"cache": "cold", BASE_CLOCK: 1.0}
# Programs that are variants of the other sets' kernels, and are hidden with them.
_FAMILIES = {
    **dict.fromkeys(("babelstream", "triad", "zerocopy"), "vector-add"),
    **dict.fromkeys(("convolution1D", "convolution3D", "convolutionSeparable"), "convolution"),
    "stencil1d": "stencil",
}
_SPEC_KEYS = "name block grid args defines shared_bytes buffer_bytes compiler_options"


@dataclass(frozen=True)
class Launch:
    """A kernel's first launch in its program. `runs` has a row for each device."""

    record: dict[str, Any]
    runs: pd.DataFrame

    @property
    def program(self) -> str:
        return str(self.record["program"])

    @property
    def family(self) -> str:
        return _FAMILIES.get(self.program.removesuffix("-cuda"), self.program)

    @property
    def name(self) -> str:
        return f"hecbench/{self.program}/{self.record['symbol']}"

    def kernel(self) -> Kernel:
        source, *folders = (
            source_file("HeCBench", f"src/{path}")
            for path in (self.record["source"], *self.record["include_dirs"])
        )
        spec = {key: self.record[key] for key in _SPEC_KEYS.split()}
        return Kernel(source, include_dirs=folders, **spec)


def is_set_aside(program: str) -> bool:
    """A fifth of the programs. Their residuals are never looked at, only scored."""
    return hashlib.sha256(program.encode()).digest()[0] % 5 == 0


def launches() -> list[Launch]:
    table = pd.read_csv(data_file("hecbench/runs.csv.gz"))
    names = {gpu: find_device(gpu, builtin_devices()).name for gpu in table["gpu"].unique()}
    counters = table.drop(columns=["program", "symbol", "gpu", "time_ms"]).add_prefix("counter.")
    runs = counters.assign(time_ms=table["time_ms"], device=table["gpu"].map(names))
    groups = runs.groupby([table["program"], table["symbol"]])
    lines = data_file("hecbench/launches.jsonl").read_text(encoding="utf-8").splitlines()
    return [
        Launch(record, groups.get_group((record["program"], record["symbol"])))
        for record in map(json.loads, lines)
    ]
