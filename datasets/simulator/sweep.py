"""Simulates a kernel's configurations, and returns them as a table of runs."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping

import numpy as np
import pandas as pd

from kernelcast.analytic.arrays import Array, row_count
from kernelcast.analytic.configurations import complete, holds, space_pieces
from kernelcast.analytic.counting.launch import launches, programs
from kernelcast.analytic.devices import FpgaDevice, GpuDevice
from kernelcast.analytic.errors import KernelcastError
from kernelcast.analytic.fpga.designs import designs, has_fast_math
from kernelcast.analytic.fpga.hls.tools import TOOLS
from kernelcast.analytic.gpu.limits import target_of
from kernelcast.analytic.kernel import Kernel
from kernelcast.analytic.spec.source import TOOLCHAINS, TRITON
from kernelcast.datasets.runs import normalise_runs
from kernelcast.datasets.simulator.fpga import fpga_times
from kernelcast.datasets.simulator.gpu import gpu_times

_PIECE_ROWS = 100_000
# The simulator is frozen: it refuses any other key of a spec.
_MODELLED_KEYS = (
    *("source", "name", "block", "grid", "shared_bytes", "language", "toolchain"),
    *("parameters", "restrictions", "args", "defines", "assume", "compiler_options"),
    *("buffer_bytes", "cache"),
)


def sample_space(kernel: Kernel, count: int, seed: int = 0) -> pd.DataFrame:
    """Up to `count` distinct configurations, each as likely as any other, in random order."""
    rng = np.random.default_rng(seed)
    kept: list[pd.DataFrame] = []
    # The rows with the smallest random keys are a fair sample, and the space need not fit memory.
    for piece in space_pieces(kernel, _PIECE_ROWS):
        keys = rng.random(row_count(piece))
        kept = [pd.concat([*kept, pd.DataFrame(piece, index=keys)]).sort_index().iloc[:count]]
    return kept[0].reset_index(drop=True)


class _Results:
    """What became of each configuration. A time is the sum over the kernels of one job."""

    def __init__(self, rows: int, advance: Callable[[int], object]) -> None:
        self.time_ms = np.zeros(rows)
        self.status = np.full(rows, "ok", dtype=object)
        self.reasons = np.full(rows, "", dtype=object)
        self.assumptions: dict[str, None] = {}
        self.advance = advance

    def fail(self, rows: Array, status: str, reasons: Array | str) -> None:
        self.status[rows], self.reasons[rows] = status, reasons
        self.advance(len(rows))

    def add(self, rows: Array, outcomes: Iterable[float | str], notes: Iterable[str]) -> None:
        self.assumptions |= dict.fromkeys(notes)
        for row, outcome in zip(rows, outcomes, strict=True):
            if isinstance(outcome, str):
                self.fail(np.array([row]), "launch-failed", outcome)
            else:
                self.time_ms[row] += outcome
                self.advance(1)


def simulate(
    kernel: Kernel,
    configs: pd.DataFrame,
    device: object,
    advance: Callable[[int], object] = lambda rows: None,
    *,
    unfit: Array | None = None,
) -> pd.DataFrame:
    """A run for each row. The table's `attrs` hold "reasons" for failures, and "assumptions".

    On an FPGA, `unfit` gives for each row why the design cannot be built, or "".
    """
    if not kernel.bundle.files:
        raise KernelcastError(
            f"{kernel.label}: the simulator needs source, not a profile or a library call."
        )
    if not isinstance(device, GpuDevice | FpgaDevice):
        raise KernelcastError("The simulator does not know this kind of device.")
    if kernel.language == TRITON:
        raise KernelcastError(f"{kernel.label}: the simulator does not model Triton kernels.")
    _check_toolchain(kernel, device)
    modelled = {*_MODELLED_KEYS, *(["then"] if kernel.toolchain else [])}
    for key in (key for key, value in kernel.to_dict().items() if value and key not in modelled):
        raise KernelcastError(
            f"{kernel.label}: the simulator does not model {key} on {device.name}."
        )
    given = {str(name): column.to_numpy() for name, column in configs.items()}
    columns = complete(kernel, given, len(configs), "configs")
    results = _Results(len(configs), advance)
    with np.errstate(all="ignore"):
        if isinstance(device, GpuDevice):
            _on_gpu(kernel, columns, device, results)
        else:
            if unfit is not None:
                results.fail(np.flatnonzero(unfit != ""), "compile-failed", unfit[unfit != ""])
            _on_fpga(kernel, columns, np.flatnonzero(results.status == "ok"), device, results)
    shown = {name: columns[name] for name in (*kernel.parameters, *kernel.args)}
    runs = pd.DataFrame(shown, index=configs.index).assign(
        time_ms=results.time_ms, status=results.status, device=device.name, origin="simulated"
    )
    runs.attrs["reasons"] = dict(Counter(filter(None, results.reasons)).most_common())
    runs.attrs["assumptions"] = list(results.assumptions)
    return normalise_runs(runs)


def _check_toolchain(kernel: Kernel, device: GpuDevice | FpgaDevice) -> None:
    suitable: list[str | None] = [None]
    if isinstance(device, FpgaDevice):
        suitable = [name for name in TOOLCHAINS if (name in TOOLS) == (device.family == "amd-fpga")]
    if kernel.toolchain not in suitable:
        raise KernelcastError(
            f"{kernel.label} has the toolchain {kernel.toolchain or 'none'}, but {device.name} "
            f"needs {' or '.join(name or 'none' for name in suitable)}."
        )


def _on_gpu(
    kernel: Kernel, columns: Mapping[str, Array], device: GpuDevice, results: _Results
) -> None:
    if kernel.language == TRITON:
        raise KernelcastError("The simulator runs a thread's code, and takes no Triton kernels.")
    target = target_of(device)
    table, problems = launches(kernel, columns, len(results.status), target)
    invalid, valid = np.flatnonzero(problems != ""), np.flatnonzero(problems == "")
    results.fail(invalid, "invalid-config", problems[invalid])
    for rows, program in programs(kernel, table, valid, target, _PIECE_ROWS):
        if isinstance(program, str):
            results.fail(rows, "compile-failed", program)
        else:
            times = gpu_times(program, table.take(rows), kernel.language, device)
            results.add(rows, times, program.assumptions)


def _on_fpga(
    kernel: Kernel,
    columns: Mapping[str, Array],
    rows: Array,
    device: FpgaDevice,
    results: _Results,
) -> None:
    for group in designs(kernel, {name: c[rows] for name, c in columns.items()}, len(rows)):
        own, is_built = rows[group.rows], group.reasons == ""
        results.fail(own[~is_built], "compile-failed", group.reasons[~is_built])
        if group.nest:
            times = fpga_times(
                group.nest,
                str(kernel.toolchain),
                device,
                np.flatnonzero(is_built),
                fast_math=has_fast_math(kernel),
            )
            results.add(own[is_built], times, group.notes)
    for follower, condition in kernel.followers:
        is_launched = holds(condition, {**kernel.defines, **columns}) & (results.status == "ok")
        _on_fpga(follower, columns, np.flatnonzero(is_launched), device, results)
