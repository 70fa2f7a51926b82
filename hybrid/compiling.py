"""Exact registers and spills for a table of configurations, from a compiler and a cache on disk."""

import hashlib
import json
import logging
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from kernelcast.analysis import EXACT, Configurations, DeviceLike, configurations
from kernelcast.analytic import nvrtc
from kernelcast.analytic.arrays import distinct_rows
from kernelcast.analytic.errors import KernelcastError
from kernelcast.analytic.files import cache_folder, write_atomically
from kernelcast.analytic.frontends.clang.device_code import device_code
from kernelcast.analytic.frontends.clang.variants import macro_text
from kernelcast.analytic.gpu.limits import target_of
from kernelcast.analytic.kernel import Kernel
from kernelcast.analytic.recorded import COMPILED_SHARED
from kernelcast.analytic.spec.source import TRITON
from kernelcast.analytic.target import Target
from kernelcast.parallel import parallel_map

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger("kernelcast")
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


def _cached(path: Path) -> nvrtc.Compiled | None:
    try:
        return nvrtc.Compiled(**json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return None


def _compiled(
    compiler: Callable[[list[str]], list[nvrtc.Compiled]],
    texts: list[str],
    folder: Path,
    prefix: str,
    scheduler: str | None,
) -> list[nvrtc.Compiled]:
    """A result for each text. `prefix` holds all else that decides it."""
    paths = [
        folder / f"{hashlib.sha256((prefix + text).encode()).hexdigest()}.json" for text in texts
    ]
    results = {path: _cached(path) for path in paths}
    missing = list(
        {path: text for path, text in zip(paths, texts, strict=True) if not results[path]}.items()
    )
    jobs = [
        dict(missing[start : start + _CONFIGS_PER_JOB])
        for start in range(0, len(missing), _CONFIGS_PER_JOB)
    ]
    folder.mkdir(parents=True, exist_ok=True)
    done = parallel_map(compiler, [list(job.values()) for job in jobs], "Compiling", scheduler)
    for job, compiled in zip(jobs, done, strict=True):
        for path, result in zip(job, compiled, strict=True):
            results[path] = result
            write_atomically(path, json.dumps(asdict(result)).encode(), is_cache=True)
    return [found for path in paths if (found := results[path])]


def _by_triton(
    kernel: Kernel, configs: Configurations, target: Target, scheduler: str | None
) -> Configurations:
    from kernelcast.analytic.frontends.triton import compiler

    prefix = json.dumps([compiler.version(), target.name])
    names = (*kernel.parameters, *kernel.args)
    first, group = distinct_rows([configs.columns[name] for name in names], configs.rows)
    texts = [compiler.job(kernel, configs.columns, row, target) for row in first]
    done = _compiled(
        compiler.TritonCompiler(target), texts, cache_folder("triton"), prefix, scheduler
    )
    if errors := [result.error for result in done if result.error]:
        if len(errors) == len(done):
            raise KernelcastError(f"Triton cannot compile {kernel.label}: {errors[0]}")
        log.warning("Triton refused %d configurations: %s", len(errors), errors[0])
    numbers = np.array(
        [
            [np.nan, np.nan, -1] if r.error else [r.registers, r.spill_bytes, r.shared_bytes]
            for r in done
        ],
        dtype=float,
    ).reshape(-1, 3)[group]
    exact = dict(zip((*EXACT, COMPILED_SHARED), numbers.T, strict=True))
    return replace(configs, columns=configs.columns | exact)


def with_exact_registers(
    kernel: Kernel, configs: Configurations, device: Any, scheduler: str | None = None
) -> Configurations:
    """The configurations with the columns `registers` and `spill_bytes`. Triton's compiler also
    gives the shared memory.
    """
    if kernel.language == TRITON and device.family in ("nvidia", "amd"):
        return _by_triton(kernel, configs, target_of(device), scheduler)
    if device.family != "nvidia" or kernel.language == "opencl" or not kernel.bundle.files:
        raise KernelcastError(
            "--compile takes CUDA or HIP source and an NVIDIA device, or a Triton kernel."
        )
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
    done = _compiled(
        compiler, texts, cache_folder("nvrtc"), json.dumps([version, asdict(compiler)]), scheduler
    )
    # Too much shared memory is something that the analysis reports by itself.
    errors = [
        result.error for result in done if result.error and "too much shared" not in result.error
    ]
    if len(errors) == len(done):
        raise KernelcastError(f"NVRTC cannot compile {kernel.label}: {errors[0]}")
    if errors:
        log.warning(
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
        parts.append(part.assign(**{n: exact[n] for n in (*EXACT, COMPILED_SHARED) if n in exact}))
    return pd.concat(parts) if parts else runs
