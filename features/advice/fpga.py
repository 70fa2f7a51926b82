"""Advice for one FPGA design: try a pragma on the model, and see what it gains."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from kernelcast.analytic.arrays import Array
from kernelcast.analytic.fpga.designs import designs
from kernelcast.analytic.fpga.nest import Nest
from kernelcast.analytic.ir.terms import const
from kernelcast.analytic.ir.tree import Buffer, Line, Pragma
from kernelcast.analytic.kernel import Kernel
from kernelcast.features.explanation import Advice, HotLine

_LEAST_SPEEDUP = 1.05


def only_design(kernel: Kernel, columns: Mapping[str, Array]) -> Nest | None:
    """None if the one configuration does not compile."""
    (part,) = designs(kernel, columns, 1)
    return None if part.reasons[0] else part.nest


@contextmanager
def with_pragma(
    nest: Nest, name: str, buffer: Buffer | None = None, **options: float
) -> Iterator[None]:
    """For a while, the loop has this pragma in place of any like it."""
    before = nest.pragmas
    values = {key: const(int(value)) for key, value in options.items()}
    nest.pragmas = (*before, Pragma(name, nest.line, values, buffer))
    try:
        yield
    finally:
        nest.pragmas = before


def worthwhile(advice: Iterable[Advice]) -> tuple[Advice, ...]:
    kept = (one for one in advice if one.speedup >= _LEAST_SPEEDUP)
    return tuple(sorted(kept, key=lambda one: -one.speedup))


def hot_lines(weights: Iterable[tuple[Line, float, str]]) -> tuple[HotLine, ...]:
    """Shares by line, each with the cause that weighs most there."""
    by_line: dict[Line, list[tuple[float, str]]] = {}
    for line, weight, cause in weights:
        by_line.setdefault(line, []).append((weight, cause))
    whole = sum(weight for entries in by_line.values() for weight, _ in entries) or 1.0
    lines = (
        HotLine(line, sum(weight for weight, _ in entries) / whole, max(entries)[1])
        for line, entries in by_line.items()
    )
    return tuple(sorted((line for line in lines if line.share >= 0.01), key=lambda one: -one.share))


def names(buffers: Iterable[Buffer]) -> str:
    return ", ".join(f"`{buffer.name}`" for buffer in buffers)
