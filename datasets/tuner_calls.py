"""What T1 files and Kernel Tuner calls share: grids, macros and unnamed arguments."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from kernelcast.analytic.kernel import Kernel
from kernelcast.analytic.spec.values import Scalar, Size

BLOCK_NAMES = ("block_size_x", "block_size_y", "block_size_z")
# What Kernel Tuner launches where a block size is not a parameter.
DEFAULT_BLOCK = (256, 1, 1)


def divided_grid(problem_size: Size, divisors: Iterable[Size]) -> str:
    """The blocks along one axis, as an expression."""

    def whole(size: Size) -> str:
        return str(size) if re.fullmatch(r"\w+", str(size)) else f"int({size})"

    return f"ceil({whole(problem_size)} / ({' * '.join(map(whole, divisors)) or 1}))"


def tuner_macros(block_names: Sequence[str], parameters: Collection[str]) -> dict[str, Scalar]:
    """The constant macros that Kernel Tuner defines beside the parameters."""
    macros = {**dict(zip(block_names, DEFAULT_BLOCK, strict=True)), "kernel_tuner": 1}
    return {name: value for name, value in macros.items() if name not in parameters}


def with_arguments(kernel: Kernel, values: Mapping[str, float | None]) -> Kernel:
    """The kernel with more scalar arguments. None stands for an array."""
    macros = {*kernel.parameters, *kernel.defines}
    scalars = {
        name: value
        for name, value in values.items()
        if name and name not in macros and value is not None and abs(value) < 2**63
    }
    return kernel.replace(args=kernel.args | kernel.derived | scalars)
