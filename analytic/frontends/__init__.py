"""Front ends turn a kernel's source into Programs. Each meets the protocol here."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Protocol

from kernelcast.analytic.arrays import Array
from kernelcast.analytic.ir.tree import Program
from kernelcast.analytic.kernel import Kernel
from kernelcast.analytic.remembered import remembered
from kernelcast.analytic.spec.bundle import Bundle
from kernelcast.analytic.spec.source import TRITON
from kernelcast.analytic.target import Target


class Frontend(Protocol):
    """Reads one kernel for one target. It keeps what it has parsed, but not the kernel."""

    def programs(
        self, parameters: Mapping[str, Array], rows: int
    ) -> Iterator[tuple[Array, Program | str]]:
        """Row numbers with their program, or with the reason why the compiler rejects them."""

    def coded(self, parameters: Mapping[str, Array]) -> dict[str, Array]:
        """The parameters whose values are text, but which the programs read as numbers."""

    def branching_parameters(self) -> list[str]:
        """The parameters whose values may each need a program of their own."""

    def argument_names(self) -> list[str]:
        """The names in the kernel's signature."""

    def arguments(self) -> dict[str, str]:
        """What `args` can set, with its kind: "int", "float", "pointer" and so on."""

    def macros(self) -> set[str]:
        """The names that a define could set to some effect."""

    def used_source(self) -> Bundle:
        """The source without what the kernel's job never uses. Lines keep their numbers."""


def frontend_of(kernel: Kernel, target: Target | None = None) -> Frontend:
    """Without a target, the FPGA toolchain or a typical GPU."""
    target = target or (Target(kernel.toolchain) if kernel.toolchain else Target())
    return remembered(kernel, target, partial(_new_frontend, kernel, target))


def _new_frontend(kernel: Kernel, target: Target) -> Frontend:
    if kernel.language == TRITON:
        from kernelcast.analytic.frontends.triton.frontend import TritonFrontend

        return TritonFrontend(kernel, target)
    from kernelcast.analytic.frontends.clang.frontend import ClangFrontend

    # NVIDIA's GPUs share their programs, unless the code asks which it is compiled for.
    usual = frontend_of(kernel) if target.capability and target != Target() else None
    is_shared = isinstance(usual, ClangFrontend) and not usual.unit.reads_architecture
    return usual if usual and is_shared else ClangFrontend(kernel, target)


def used_source(kernel: Kernel) -> Bundle:
    """The kernel's source without host code, comments and whatever else it never uses."""
    return frontend_of(kernel).used_source() if kernel.bundle.files else kernel.bundle
