"""Exact registers and spills for a table of configurations, from NVRTC and a cache on disk."""

import hashlib
import json
import logging
import os
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from kernelcast.analysis import EXACT, Configurations, DeviceLike, configurations
from kernelcast.analytic import nvrtc
from kernelcast.analytic.arrays import distinct_rows
from kernelcast.analytic.errors import KernelcastError
from kernelcast.analytic.frontends.clang.device_code import device_code
from kernelcast.analytic.frontends.clang.variants import macro_text
from kernelcast.analytic.gpu.limits import target_of
from kernelcast.analytic.kernel import Kernel
from kernelcast.model.storage import write_atomically
from kernelcast.parallel import parallel_map

if TYPE_CHECKING:
    import pandas as pd

_CONFIGS_PER_JOB = 8


@dataclass(frozen=True)
class _Compiler:
    source: str
    headers: dict[str, str]
    name: str
    target: str
    flags: list[str]

    def __call__(self, definitions: list[str]) -> list[nvrtc.Compiled]:
        return [
            nvrtc.compile_kernel(
                text + self.source, self.headers, self.name, self.target, self.flags
            )
            for text in definitions
        ]


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "kernelcast" / "nvrtc"


def _cached(path: Path) -> nvrtc.Compiled | None:
    try:
        return nvrtc.Compiled(**json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return None


def with_exact_registers(
    kernel: Kernel, configs: Configurations, device: Any, scheduler: str | None = None
) -> Configurations:
    """The configurations with the columns `registers` and `spill_bytes`."""
    if device.family != "nvidia" or kernel.language == "opencl" or not kernel.bundle.files:
        raise KernelcastError("--compile takes CUDA or HIP source and an NVIDIA device.")
    version = nvrtc.library().nvrtcVersion()[1:]
    if not configs.rows:
        return configs
    first, group = distinct_rows(
        [configs.columns[name] for name in kernel.parameters], configs.rows
    )
    macros = [
        {
            name: macro_text(value)
            for name, value in (
                {n: configs.columns[n][row] for n in kernel.parameters} | kernel.defines
            ).items()
        }
        for row in first
    ]
    compiler = _Compiler(
        *device_code(kernel, target_of(device)), device.target, nvrtc.flags_of(kernel.options)
    )
    texts = ["".join(f"#define {name} {text}\n" for name, text in one.items()) for one in macros]
    prefix = json.dumps([version, asdict(compiler)])
    paths = [
        cache_folder() / f"{hashlib.sha256((prefix + text).encode()).hexdigest()}.json"
        for text in texts
    ]
    results = [_cached(path) for path in paths]
    missing = [position for position, result in enumerate(results) if result is None]
    jobs = [
        missing[start : start + _CONFIGS_PER_JOB]
        for start in range(0, len(missing), _CONFIGS_PER_JOB)
    ]
    cache_folder().mkdir(parents=True, exist_ok=True)
    for job, compiled in zip(
        jobs,
        parallel_map(compiler, [[texts[i] for i in job] for job in jobs], "Compiling", scheduler),
        strict=True,
    ):
        for position, result in zip(job, compiled, strict=True):
            results[position] = result
            write_atomically(paths[position], json.dumps(asdict(result)).encode())
    done = [result for result in results if result]
    # Too much shared memory is something that the analysis reports by itself.
    errors = [
        result.error for result in done if result.error and "too much shared" not in result.error
    ]
    if len(errors) == len(done):
        raise KernelcastError(f"NVRTC cannot compile {kernel.label}: {errors[0]}")
    if errors:
        logging.getLogger("kernelcast").warning(
            "NVRTC refused %d configurations, which keep their estimates: %s",
            len(errors),
            errors[0],
        )
    numbers = np.array(
        [[np.nan] * 2 if r.error else [r.registers, r.spill_bytes] for r in done], dtype=float
    )[group]
    return replace(
        configs,
        columns=configs.columns | {"registers": numbers[:, 0], "spill_bytes": numbers[:, 1]},
    )


def runs_with_exact_registers(
    kernel: Kernel, runs: "pd.DataFrame", device: DeviceLike | None, scheduler: str | None = None
) -> "pd.DataFrame":
    """The same for a table of runs, each compiled for its own device."""
    import pandas as pd

    from kernelcast.model.preparation import by_device

    parts = []
    for where, part in by_device(runs, device):
        exact = with_exact_registers(
            kernel, configurations(kernel, part, "runs"), where, scheduler
        ).columns
        parts.append(part.assign(**{name: exact[name] for name in EXACT}))
    return pd.concat(parts) if parts else runs
