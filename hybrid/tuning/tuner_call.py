"""Reads the arguments of Kernel Tuner's `tune_kernel` as a kernel and its configurations."""

import tempfile
import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from kernel_tuner import tune_kernel, util

from kernelcast.analysis import configurations
from kernelcast.analytic.errors import KernelcastError
from kernelcast.analytic.frontends import frontend_of
from kernelcast.analytic.kernel import Kernel
from kernelcast.analytic.spec.bundle import Bundle, read_bundle
from kernelcast.analytic.spec.expressions import evaluate
from kernelcast.analytic.spec.options import read_options
from kernelcast.analytic.spec.values import Scalar, Size, listed
from kernelcast.datasets import tuner_calls

_LANGUAGES = {"CUDA": "cuda", "NVCUDA": "cuda", "CUPY": "cuda", "HIP": "hip", "OPENCL": "opencl"}


def _compiler_options() -> list[str]:
    """Kernel Tuner hands these to no strategy, and its simulation runner drops them."""
    for frame, _ in traceback.walk_stack(None):
        if frame.f_code is tune_kernel.__code__:
            return listed(frame.f_locals["compiler_options"] or [])
    return []


def _scalar(value: Any) -> Scalar:
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, int | float) else str(value)


def _number(argument: Any) -> float | None:
    is_scalar = isinstance(argument, np.generic | np.ndarray) and argument.ndim == 0
    value = argument.item() if is_scalar else argument
    return value if isinstance(value, int | float) else None


class Call:
    """The arguments of one `tune_kernel` call, as a kernel and a table of configurations."""

    def __init__(self, searchspace: Any, source: Any, options: Any) -> None:
        self._space, self._options = searchspace, options
        self._names: list[str] = list(searchspace.tune_params)
        self._parameters = {
            name: [*map(_scalar, values)] for name, values in searchspace.tune_params.items()
        }
        self._block_names = list(options.block_size_names or tuner_calls.BLOCK_NAMES)
        self.configs = pd.DataFrame(searchspace.list, columns=self._names, dtype=object)
        self.configs = self.configs.map(_scalar)

        flags = read_options(_compiler_options())
        bundle, defines = _bundle(source, flags.include_dirs), flags.defines
        block: list[Size] = [
            name if name in self._names else default
            for name, default in zip(self._block_names, tuner_calls.DEFAULT_BLOCK, strict=True)
        ]
        grid = [self._grid(axis, block[axis]) for axis in range(3)]
        shared_bytes = self._shared_bytes()
        defines |= self._defines(source.defines, "".join(file.text for file in bundle.files))
        kernel = Kernel(
            bundle,
            options.kernel_name,
            block,
            grid,
            self._parameters,
            defines={name: v for name, v in defines.items() if name not in self._parameters},
            shared_bytes=shared_bytes,
            compiler_options=flags.words,
            language=_LANGUAGES[source.lang],
        )
        given = dict(zip(frontend_of(kernel).argument_names(), options.arguments, strict=False))
        arrays = {
            n: one
            for n, one in given.items()
            if n and isinstance(one, np.ndarray) and one.size and one.ndim
        }
        self.kernel = tuner_calls.with_arguments(
            kernel.replace(buffer_bytes={name: one.nbytes for name, one in arrays.items()}),
            {name: _number(one) for name, one in given.items()},
        )
        self.kernel = _with_data(self.kernel, arrays, self.configs)
        # The search answers in its own types, such as 1 for True.
        columns = configurations(self.kernel, self.configs).columns
        keys = zip(*(columns[name].tolist() for name in self._names), strict=True)
        self._rows = {key: row for row, key in enumerate(keys)}

    def row_of(self, config: Mapping[str, Any] | None) -> int | None:
        return None if config is None else self._rows[tuple(config[n] for n in self._names)]

    def start(self, config: Any) -> int | None:
        """The row of Kernel Tuner's option x0."""
        if config is None:
            return None
        if tuple(config) not in self._space.list:
            raise KernelcastError(f"x0 is {config!r}, which is not in the search space.")
        return int(self._space.list.index(tuple(config)))

    def _tabulate(self, function: Callable[[dict[str, Any]], Any]) -> list[Scalar]:
        configs = (dict(zip(self._names, row, strict=True)) for row in self._space.list)
        return [_scalar(function(config)) for config in configs]

    def _add_column(self, name: str, column: list[Scalar]) -> None:
        """As a parameter it has no default, so a table without it is refused, not misread."""
        self.configs[name], self._parameters[name] = column, list(dict.fromkeys(column))

    def _size(self, name: str, text: str, function: Callable[[dict[str, Any]], Any]) -> Size:
        """`text` if it can be evaluated, and otherwise a column of Kernel Tuner's own results."""
        with suppress(KernelcastError):
            evaluate(text, {key: values[0] for key, values in self._parameters.items()})
            return text
        column = self._tabulate(function)
        if len(set(column)) == 1:
            return int(column[0])
        self._add_column(name, column)
        return name

    def _blocks(self, axis: int, config: dict[str, Any]) -> int:
        options = self._options
        divisors = (options.grid_div_x, options.grid_div_y, options.grid_div_z)
        _, grid = util.setup_block_and_grid(
            options.problem_size, divisors, config, self._block_names
        )
        return int(grid[axis])

    def _grid(self, axis: int, threads: Size) -> Size:
        problem, divisors = self._options.problem_size, self._options[f"grid_div_{'xyz'[axis]}"]
        sizes = [problem] * 3 if callable(problem) else [*listed(problem), 1, 1]
        if divisors is None:  # a block size that is no parameter does not divide the grid
            divisors = threads if isinstance(threads, str) else 1
        text = tuner_calls.divided_grid(sizes[axis], listed(divisors))
        return self._size(f"launched_blocks_{'xyz'[axis]}", text, partial(self._blocks, axis))

    def _shared_bytes(self) -> Size:
        given = self._options.smem_args or {}
        return self._size(
            "launched_shared_bytes",
            f"int({given.get('size', 0)})",
            lambda config: util.get_smem_args(given, config)["size"],
        )

    def _defines(self, given: Mapping[str, Any] | None, code: str) -> dict[str, Scalar]:
        """The constant macros. Those that are functions become parameters with a column."""
        if given is None:
            grid = {f"grid_size_{'xyz'[axis]}": partial(self._blocks, axis) for axis in range(3)}
            given = {
                **tuner_calls.tuner_macros(self._block_names, self._names),
                **{name: f for name, f in grid.items() if name in code and name not in self._names},
            }
        defines: dict[str, Scalar] = {}
        for name, value in given.items():
            if name in self._names:
                own = self.configs[name].tolist()
                if value != name and not (callable(value) and self._tabulate(value) == own):
                    raise KernelcastError(
                        f"defines gives the parameter {name} another value. Rename one of the two."
                    )
            elif callable(value):
                self._add_column(name, self._tabulate(value))
            else:
                defines[name] = _scalar(value)
        return defines


def _bundle(source: Any, include_dirs: list[Path]) -> Bundle:
    """The first source. Kernel Tuner expects it to include the others."""
    first, *others = source.kernel_sources
    if source.lang not in _LANGUAGES or callable(first):
        what = "a code generator" if callable(first) else f"{source.lang} code"
        raise KernelcastError(
            f"{source.kernel_name}: kernelcast reads CUDA, HIP and OpenCL kernels, not {what}."
        )
    folders = [*include_dirs, Path(), *(Path(other).parent for other in others)]
    if isinstance(first, Path) or util.looks_like_a_filename(first):
        return read_bundle([Path(first)], folders)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "kernel_source")
        path.write_text(first, encoding="utf-8")
        return read_bundle([path], folders)


def _with_data(kernel: Kernel, arrays: Mapping[str, Any], configs: pd.DataFrame) -> Kernel:
    """The kernel with the arrays' contents, if anything in it depends on loaded values."""
    first = configurations(kernel, configs.head(1))
    programs = frontend_of(kernel).programs(
        {n: first.columns[n] for n in kernel.parameters}, first.rows
    )
    notes = [note for _, one in programs if not isinstance(one, str) for note in one.assumptions]
    if not any("depends on data" in note for note in notes):
        return kernel
    return kernel.replace(data={n: one for n, one in arrays.items() if one.dtype.kind in "biuf"})
