"""A source file in place of a spec: its launches, the kernel that is meant, and its table."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kernelcast.analytic.errors import KernelcastError, suggest
from kernelcast.cli import inputs
from kernelcast.cli.output import note

if TYPE_CHECKING:
    from kernelcast.analytic.frontends.clang.host.launches import Copy, Launches, Program
    from kernelcast.analytic.kernel import Kernel
    from kernelcast.model.model import Model
    from kernelcast.programs import Timed

_SUFFIXES = (".cu", ".cuh", ".hip", ".cpp", ".cc", ".cxx", ".c")
# About what copies from pageable memory reach over PCIe 3 and 4, and what a small one takes.
LINK_GB_PER_S, _COPY_MS = 12.0, 0.01
# A kernel that is launched in more shapes than this gets one line for all.
_MOST_SHAPES = 6
_MOST_NOTES = 3


def is_program(spec: str | None) -> bool:
    return Path(spec or "").suffix.lower() in _SUFFIXES


@dataclass(frozen=True)
class Source:
    """A source file, and how it is built and run."""

    path: Path
    argv: list[str]
    defines: dict[str, Any]
    include_dirs: list[Path]

    @classmethod
    def given(
        cls,
        path: str | Path,
        argv: list[str] | None,
        defines: list[str] | None,
        include_dirs: list[Path] | None,
    ) -> "Source":
        """As for a compiler, -D NAME alone is 1."""
        pairs = (item.partition("=") for item in defines or [])
        values = {
            name.strip(): inputs.value(text.strip()) if has else 1 for name, has, text in pairs
        }
        return cls(Path(path), argv or [], values, include_dirs or [])

    def read(self, device: Any) -> tuple["Program", "Launches"]:
        from kernelcast.launches import read_program

        program = read_program(self.path, self.defines, self.include_dirs, device)
        return program, program.launches(self.argv)

    def kernel(self, model: "Model", device: Any, name: str | None, *, tunable: bool) -> "Kernel":
        """The launch of that kernel, or of any, that takes the most time."""
        from kernelcast.analytic.frontends.clang.host.specs import Specs
        from kernelcast.programs import heaviest

        program, found = self.read(device)
        kernel = heaviest(named(found.kernels, name), model, device)
        if not kernel.grid:
            raise KernelcastError(f"{kernel.label}: {kernel.unknown[0]}.")
        if not name and len(labels := dict.fromkeys(one.label for one in found.kernels)) > 1:
            others = ", ".join(list(labels)[:10])
            note(f"This is {kernel.label}, which weighs most. --kernel picks from: {others}.")
        for text in (*kernel.unknown, *found.notes):
            note(f"Note: {text}.")
        return kernel.replace(**Specs(program, self.argv).of(kernel)) if tunable else kernel

    def specs(self, device: Any, name: str | None) -> dict[str, tuple[dict[str, Any], list[str]]]:
        """For each kernel: the spec of its largest launch, and what that leaves open."""
        from kernelcast.analytic.frontends.clang.host.specs import Specs, short

        program, found = self.read(device)
        largest: dict[str, Kernel] = {}
        for kernel in named(found.kernels, name):
            largest[kernel.label] = max(largest.get(kernel.label, kernel), kernel, key=_threads)
        maker, specs = Specs(program, self.argv), {}
        for kernel in largest.values():
            path = next(one.path for one in program.sources if one.bundle is kernel.bundle)
            spec: dict[str, Any] = {"source": path, "include_dirs": self.include_dirs}
            spec |= maker.of(kernel)
            spec |= {key: short(spec[key]) for key in ("block", "grid")}
            is_plain = (kernel.language == "hip") == (
                path.suffix == ".hip"
            ) and path.suffix in _SUFFIXES[:3]
            spec |= {} if is_plain else {"language": kernel.language}
            gaps = [text for text in kernel.unknown if "number of launches" not in text]
            specs[kernel.label] = spec, gaps
        return specs


def _threads(kernel: "Kernel") -> float:
    return math.prod(map(float, (*kernel.grid, *kernel.block)))


def named(kernels: list["Kernel"], name: str | None) -> list["Kernel"]:
    """The launches of a function, or of one instance of it."""
    wanted = "".join((name or "").split())

    def names(kernel: "Kernel") -> tuple[str, ...]:
        whole = "".join(kernel.label.split())
        return "", whole, whole.partition("<")[0], whole.partition("<")[0].rpartition(":")[2]

    if found := [kernel for kernel in kernels if wanted in names(kernel)]:
        return found
    labels = list(dict.fromkeys(kernel.label for kernel in kernels))
    hint = suggest(wanted, labels) or f" It launches {', '.join(labels[:10])}."
    raise KernelcastError(f"The program launches no kernel {name!r}.{hint}")


def subject(
    spec: str | None,
    model_path: str | None,
    define: list[str] | None,
    device: str | None,
    argv: list[str] | None,
    include: list[Path] | None,
    name: str | None,
    *,
    tunable: bool = False,
) -> tuple["Model", "Kernel", dict[str, Any]]:
    """The model, the kernel of a spec or of a source file, and what -D sets in the spec."""
    if spec and is_program(spec):
        model = inputs.model_from(model_path)
        source = Source.given(spec, argv, define, include)
        kernel = source.kernel(model, inputs.device_for(model, device), name, tunable=tunable)
        fixed = {n: [v] for n, v in source.defines.items() if n in kernel.parameters}
        return model, kernel.replace(parameters=kernel.parameters | fixed) if fixed else kernel, {}
    check_no_source_options(spec, argv, include, name)
    model, kernel = inputs.model_and_kernel(spec, model_path)
    return model, *inputs.kernel_with(kernel, define)


def check_no_source_options(spec: str | None, *given: object) -> None:
    if any(given):
        raise KernelcastError(
            f"{spec or 'The model'} is no source file, so it takes no program arguments, -I or "
            "--kernel. Set a size with -D NAME=VALUE."
        )


def lines(results: list["Timed"]) -> list["Timed"]:
    """One for each kernel and shape."""
    from kernelcast.programs import merged

    groups: dict[str, dict[object, list[Timed]]] = {}
    for one in results:
        kernel = one.kernels[0]
        groups.setdefault(kernel.label, {}).setdefault((*kernel.grid, *kernel.block), []).append(
            one
        )
    return [
        merged(parts)
        for shapes in groups.values()
        for parts in (
            shapes.values() if len(shapes) <= _MOST_SHAPES else [sum(shapes.values(), [])]  # noqa: RUF017
        )
    ]


def copy_ms(copy: "Copy", device: Any, link_gb_per_s: float) -> float:
    if copy.bytes is None or copy.count is None:
        return math.nan
    # On the device, each byte is read and written.
    own = device.dram_gb_per_s * device.dram_efficiency / 2
    rate = link_gb_per_s if "host" in copy.direction else own
    return float(copy.bytes / rate / 1e6 + copy.count * _COPY_MS)


def total(results: list["Timed"], copies_ms: list[float]) -> tuple[list[float], bool]:
    """The time of all that is known, with its interval, and whether that is everything."""
    parts = [one.times_ms * one.launches for one in results] + [[ms] * 3 for ms in copies_ms]
    known = [part for part in parts if math.isfinite(part[0])]
    sums = [float(sum(part[at] for part in known)) if known else math.nan for at in range(3)]
    return sums, len(known) == len(parts)


def table(
    found: "Launches", results: list["Timed"], device: Any, link_gb_per_s: float
) -> dict[str, list[Any]]:
    """A row for each kernel and shape, for each direction of copies, and for the total."""
    from kernelcast.programs import TIMES

    def shape(kernels: list["Kernel"], key: str) -> str:
        from kernelcast.analytic.frontends.clang.host.specs import short

        shapes = {
            "x".join(map(str, short(getattr(kernel, key)))) or "unknown" for kernel in kernels
        }
        return shapes.pop() if len(shapes) == 1 else "varies"

    rows: list[dict[str, Any]] = [
        {
            "kernel": one.kernels[0].label,
            **{key: shape(one.kernels, key) for key in ("grid", "block")},
            "launches": None if math.isnan(one.launches) else int(one.launches),
            **dict(zip(TIMES, one.times_ms.tolist(), strict=True)),
            "total_ms": one.total_ms,
            "bottleneck": one.bottleneck,
            "feasible": one.feasible,
            "reason": one.reason if one.feasible is False else "",
        }
        for one in lines(results)
    ]
    copies_ms = [copy_ms(copy, device, link_gb_per_s) for copy in found.copies]
    for copy, time_ms in zip(found.copies, copies_ms, strict=True):
        row = {"kernel": f"(copies, {copy.direction})", "launches": copy.count, "bytes": copy.bytes}
        rows.append(row | {"total_ms": time_ms})
    sums, is_whole = total(results, copies_ms)
    is_whole = is_whole and not (found.unread or found.libraries)
    name = "(total)" if is_whole else "(total of what is known)"
    rows.append({"kernel": name, **dict(zip(TIMES, sums, strict=True)), "total_ms": sums[0]})
    names = [*rows[0]]
    names[8:8] = ["bytes"] * bool(found.copies)
    text = ("grid", "block", "bottleneck", "reason")
    return {name: [row.get(name, "" if name in text else None) for row in rows] for name in names}


def remarks(found: "Launches", results: list["Timed"]) -> list[str]:
    """What the table leaves out, and what had to be assumed."""
    from kernelcast.programs import merged

    by_name: dict[str, list[Timed]] = {}
    for one in results:
        by_name.setdefault(one.kernels[0].label, []).append(one)
    said = []
    for name, parts in by_name.items():
        one = merged(parts)
        own = [f"it has no time: {one.reason}"] * (
            one.feasible is None and one.reason not in one.notes
        )
        open_ = {text: None for kernel in one.kernels for text in kernel.unknown}
        assumed = [text for text in one.notes if text not in open_]
        if len(assumed) > _MOST_NOTES:
            assumed[_MOST_NOTES:] = [
                f"`explain` lists {len(assumed) - _MOST_NOTES} more assumptions"
            ]
        said += [f"{name}: {text.rstrip('.')}." for text in (*own, *open_, *assumed)]
    said += [f"{text}." for text in (*found.unread, found.failure, *found.notes) if text]
    if found.libraries:
        said.append(f"Work in libraries is not timed: {', '.join(found.libraries[:8])}.")
    return said
