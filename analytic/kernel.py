"""A kernel as the user describes it: source, launches and tuning space."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from kernelcast.analytic.errors import KernelcastError
from kernelcast.analytic.spec.assumptions import read_assumptions
from kernelcast.analytic.spec.buffers import read_data, read_sizes
from kernelcast.analytic.spec.bundle import Bundle, SourceFile
from kernelcast.analytic.spec.launch import read_job
from kernelcast.analytic.spec.library import with_defaults
from kernelcast.analytic.spec.options import read_options
from kernelcast.analytic.spec.project import read_clock, read_directives
from kernelcast.analytic.spec.python.dtypes import read_dtypes
from kernelcast.analytic.spec.python.launch import completed
from kernelcast.analytic.spec.source import TRITON, read_files, read_source
from kernelcast.analytic.spec.space import read_space
from kernelcast.analytic.spec.values import PathLike, Scalar, Size, listed

# As a loop of launches finds the caches, and as a profiler that flushes them does.
CACHES = ("warm", "cold")


class Kernel:
    """A kernel's source, launch shape and tuning space. The source is read once, here."""

    def __init__(
        self,
        source: PathLike | Sequence[PathLike] | Bundle = (),
        name: str | None = None,
        block: Size | Sequence[Size] | None = None,
        grid: Size | Sequence[Size] | None = None,
        parameters: Mapping[str, Iterable[Scalar]] | None = None,
        restrictions: str | Sequence[str] = (),
        args: Mapping[str, Scalar] | None = None,
        defines: Mapping[str, Scalar] | None = None,
        shared_bytes: Size = 0,
        include_dirs: Sequence[PathLike] = (),
        language: str | None = None,
        toolchain: str | None = None,
        assume: Sequence[Mapping[str, Any]] = (),
        profile: Mapping[str, Scalar] | None = None,
        then: Sequence[Mapping[str, Any]] = (),
        library: str | None = None,
        compiler_options: str | Sequence[str] = (),
        buffer_bytes: Mapping[str, Size] | None = None,
        data: Mapping[str, Any] | None = None,
        cache: str = "warm",
        directives: PathLike | Sequence[PathLike | Mapping[str, Any]] = (),
        clock_mhz: float | None = None,
        part: str | None = None,
        dtypes: Any = None,
    ) -> None:
        if library is not None:
            parameters, args = with_defaults(library, parameters or {}, args or {})
        self.options = options = read_options(compiler_options)
        if not isinstance(source, Bundle):
            folders = [*map(Path, listed(include_dirs)), *options.include_dirs]
            source = read_files([*map(Path, listed(source))], folders, language)
        self.source = read_source(source, profile or {}, library, language, toolchain)
        self.dtypes = read_dtypes(dtypes)
        if self.source.language == TRITON:
            name, block, parameters, restrictions, args, defines = completed(
                source, name, block, parameters, restrictions, args or {}, defines or {}
            )
        elif self.dtypes:
            raise KernelcastError("dtypes is for Triton kernels. Other source states its types.")
        macros = {n: value for n, value in options.defines.items() if n not in (parameters or {})}
        macros |= defines or {}
        self.space = space = read_space(parameters or {}, restrictions, args or {}, macros)
        self.buffer_bytes, self.data = read_sizes(buffer_bytes or {}), read_data(data or {})
        if cache not in CACHES:
            raise KernelcastError(f'cache is {cache!r}. It must be "warm" or "cold".')
        self.cache, self.compiler_options = cache, options.words
        project = read_directives(directives)
        self.directives, self.part = tuple(project.directives), part or project.part
        self.clock_mhz = read_clock(clock_mhz) or project.clock_mhz
        if (directives or self.clock_mhz or part) and toolchain in (None, "intel-opencl"):
            raise KernelcastError("directives, clock_mhz and part need one of AMD's toolchains.")
        first = {
            "name": name or project.top,
            "block": block,
            "grid": grid,
            "shared_bytes": shared_bytes,
        }
        self.job = read_job(first, listed(then), is_task=bool(toolchain or library))
        self.assume = read_assumptions(listed(assume))

        # The arguments can be read back under their own names.
        launch = self.job[0]
        self.name, self.block, self.grid = launch.name, launch.block, launch.grid
        self.shared_bytes, self.bundle, self.profile = (
            launch.shared_bytes,
            source,
            self.source.profile,
        )
        self.language, self.toolchain, self.library = self.source.language, toolchain, library
        self.parameters, self.restrictions = space.parameters, space.restrictions
        self.args, self.derived, self.defines = space.args, space.derived, space.defines
        space.check(self.expressions)

        # For a kernel from host code: how often it runs, or None, and what that code leaves open.
        self.launches: int | None = 1
        self.unknown: list[str] = []
        # A stored kernel was accepted once, and its source has been cut down since.
        self.checks_names = True
        # Each later launch as a kernel of its own, with the condition under which it happens.
        self.followers: list[tuple[Kernel, str]] = []
        self.is_in_job = len(self.job) > 1
        for later in map(asdict, self.job[1:]):
            when = later.pop("when")
            alone = self.replace(**later, then=(), restrictions=[*self.restrictions, when])
            alone.is_in_job, alone.checks_names = True, False
            self.followers.append((alone, when))

    def __repr__(self) -> str:
        return f"Kernel({self.label!r}, parameters={list(self.parameters)}, args={self.args})"

    @property
    def label(self) -> str:
        """A name for messages and run titles."""
        return self.name or self.source.stem

    @property
    def expressions(self) -> list[str]:
        """Everything that is evaluated for its launches."""
        sizes = (
            *(size for launch in self.job for size in (*launch.sizes, launch.when)),
            *self.profile.values(),
            *self.derived.values(),
            *self.buffer_bytes.values(),
            *(size for one in self.assume for size in one.amounts.values()),
        )
        return [size for size in sizes if isinstance(size, str)]

    @property
    def digest(self) -> str:
        """The same for kernels that differ in nothing but the values of their arguments."""
        arguments = self._arguments() | {
            "args": ({name: type(value) for name, value in self.args.items()}, self.derived)
        }
        text = ascii((arguments, self.is_in_job, self.checks_names))
        return hashlib.sha256(text.encode()).hexdigest()

    def _arguments(self) -> dict[str, Any]:
        keys = "name block grid shared_bytes parameters restrictions defines"
        keys += " language toolchain profile library compiler_options buffer_bytes data cache"
        keys += " clock_mhz part dtypes"
        return {
            **{key: getattr(self, key) for key in keys.split()},
            "source": self.bundle,
            "args": {**self.args, **self.derived},
            "then": [asdict(launch) for launch in self.job[1:]],
            "directives": [asdict(directive) for directive in self.directives],
            "assume": [asdict(assumption) for assumption in self.assume],
        }

    def replace(self, **arguments: Any) -> "Kernel":
        """A kernel like this one, with other values for some arguments."""
        kernel = Kernel(**self._arguments() | arguments)
        kernel.checks_names = self.checks_names and "source" not in arguments
        kernel.launches = self.launches
        return kernel

    def to_dict(self) -> dict[str, Any]:
        """Everything about the kernel, its source included, as JSON values and arrays."""
        data = {name: contents.values for name, contents in self.data.items()}
        return self._arguments() | {"source": asdict(self.bundle), "data": data}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Kernel":
        files = tuple(
            SourceFile(file["name"], file["text"], tuple(map(tuple, file["includes"])))
            for file in stored["source"]["files"]
        )
        kernel = cls(**{**stored, "source": Bundle(files, stored["source"]["named"])})
        kernel.checks_names = False
        return kernel
