"""A kernel as the user describes it: source, launch shape and tuning space."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from kernelcast.analytic.arrays import Array
from kernelcast.analytic.assume import Assumption, read_assumptions
from kernelcast.analytic.errors import KernelcastError, suggest
from kernelcast.analytic.expressions import names_in
from kernelcast.analytic.source.bundle import Bundle, SourceFile, read_bundle
from kernelcast.analytic.source.pragmas import TOOLCHAINS
from kernelcast.analytic.target import Target

if TYPE_CHECKING:
    from kernelcast.analytic.source.frontend import Frontend

Size: TypeAlias = int | str
Scalar: TypeAlias = int | float | str
PathLike: TypeAlias = str | os.PathLike[str]

PROFILE_KEYS = (
    *("fp32", "fp64", "fp16", "int", "sfu", "barriers", "registers"),
    *("global_loads", "global_stores", "shared_loads", "shared_stores"),
    *("bytes_per_access", "sectors_per_request", "bank_conflict_ways", "distinct_load_bytes"),
)
LIBRARY_CALLS = ("matmul",)
_LANGUAGES = {".cl": "opencl", ".opencl": "opencl", ".ocl": "opencl", ".hip": "hip"}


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
    ) -> None:
        self.name = name
        # An FPGA kernel without a launch is a single task. A GPU kernel's stays unknown, and empty.
        unstated: list[Scalar] = [1, 1, 1] if toolchain or library else []
        self.block = unstated if block is None or not listed(block) else _shape("block", block)
        self.grid = unstated if grid is None or not listed(grid) else _shape("grid", grid)
        self.parameters = {key: _values(key, values) for key, values in (parameters or {}).items()}
        self.restrictions = listed(restrictions)
        given = {key: _plain(f"args.{key}", value) for key, value in (args or {}).items()}
        self.args = {key: value for key, value in given.items() if not isinstance(value, str)}
        # Arguments that the host computes from the parameters and the other arguments.
        self.derived = {key: value for key, value in given.items() if isinstance(value, str)}
        self.defines = {
            key: _plain(f"defines.{key}", value) for key, value in (defines or {}).items()
        }
        self.shared_bytes = _shape("shared_bytes", shared_bytes)[0]
        self.toolchain = toolchain
        self.assume: list[Assumption] = read_assumptions(assume)
        self.profile = {
            key: _plain(f"profile.{key}", count) for key, count in (profile or {}).items()
        }
        for key in self.profile.keys() - PROFILE_KEYS:
            raise KernelcastError(f"{key!r} is not a key of a profile.{suggest(key, PROFILE_KEYS)}")
        self._check_names()
        if not isinstance(source, Bundle):
            source = read_bundle([*map(Path, listed(source))], [*map(Path, listed(include_dirs))])
        if library is not None and library not in LIBRARY_CALLS:
            raise KernelcastError(
                f"There is no library call {library!r}.{suggest(str(library), LIBRARY_CALLS)}"
            )
        if sum(map(bool, (source.files, self.profile, library))) != 1:
            raise KernelcastError("A kernel needs either source or a profile, or a library call.")
        self.library = library
        self.bundle = source
        self._file = Path(source.files[0].name if source.files else library or "kernel")
        self.language = _language(language, self._file.suffix.lower(), toolchain)
        if toolchain and not source.files:
            instead = "a library call" if library else "a profile"
            raise KernelcastError(f"The toolchain {toolchain} needs source, not {instead}.")
        self._frontends: dict[Target, Frontend] = {}
        # The other kernels of an FPGA job, each with the condition under which it is launched.
        self.then = [_plain_launch(launch, toolchain) for launch in then]
        self.followers = [(self._follower(launch), launch.get("when", "1")) for launch in self.then]

    def _follower(self, launch: Mapping[str, Any]) -> "Kernel":
        return Kernel(
            self.bundle,
            launch["name"],
            launch.get("block", 1),
            launch.get("grid", 1),
            self.parameters,
            [*self.restrictions, launch.get("when", "1")],
            {**self.args, **self.derived},
            self.defines,
            toolchain=self.toolchain,
            assume=[asdict(assumption) for assumption in self.assume],
        )

    def __repr__(self) -> str:
        return f"Kernel({self.label!r}, parameters={list(self.parameters)}, args={self.args})"

    @property
    def label(self) -> str:
        """A name for messages and run titles."""
        return self.name or self._file.stem

    @property
    def names(self) -> list[str]:
        """All that an expression can read."""
        return [*self.parameters, *self.args, *self.derived, *self.defines]

    @property
    def branching_parameters(self) -> list[str]:
        """The parameters that an #if names."""
        tests = " ".join(
            test
            for file in self.bundle.files
            for test in re.findall(r"#\s*(?:el)?if\b.*", file.text)
        )
        return [name for name in self.parameters if re.search(rf"\b{name}\b", tests)]

    def count_parses(self, columns: Mapping[str, Array], rows: int) -> int:
        """About how many parses the configurations take, going by the targets so far."""
        own = {name: columns[name] for name in self.parameters}
        return max((one.count_parses(own, rows) for one in self._frontends.values()), default=0)

    @property
    def expressions(self) -> list[str]:
        """Everything that is evaluated for a launch."""
        sizes = (
            *self.block,
            *self.grid,
            self.shared_bytes,
            *self.profile.values(),
            *self.derived.values(),
            *(a.trips for a in self.assume),
        )
        return [size for size in sizes if isinstance(size, str)]

    def _check_names(self) -> None:
        known = self.names
        for name in known:
            if known.count(name) > 1:
                raise KernelcastError(
                    f"{name!r} is in more than one of parameters, args and defines."
                )
            if name not in (*self.args, *self.derived) and not re.fullmatch(r"[A-Za-z_]\w*", name):
                raise KernelcastError(f"{name!r} cannot be the name of a macro.")
        for text in (*self.derived.values(), *self.restrictions):
            for name in (
                sorted(names_in(text) & self.derived.keys()) if isinstance(text, str) else ()
            ):
                raise KernelcastError(
                    f"In {text!r}: {name!r} is an expression itself. Spell it out."
                )
        for text in (*self.expressions, *self.restrictions):
            if not isinstance(text, str):
                raise KernelcastError(
                    f"A restriction must be an expression in a string, not {text!r}."
                )
            for name in sorted(names_in(text) - set(known)):
                raise KernelcastError(
                    f"In {text!r}: {name!r} is not a parameter, an argument or a define."
                    + suggest(name, known)
                )

    def frontend(self, target: Target) -> "Frontend":
        """The parser for a target. It keeps what it has parsed."""
        from kernelcast.analytic.source.frontend import Frontend

        if target not in self._frontends:
            self._frontends[target] = Frontend(self, target)
        return self._frontends[target]

    def to_dict(self) -> dict[str, Any]:
        """Everything about the kernel, its source included, as JSON values."""
        keys = "name block grid parameters restrictions defines shared_bytes language toolchain"
        return {
            **{key: getattr(self, key) for key in keys.split()},
            "args": {**self.args, **self.derived},
            "profile": self.profile,
            "then": self.then,
            "library": self.library,
            "assume": [asdict(assumption) for assumption in self.assume],
            "source": asdict(self.bundle),
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Kernel":
        files = tuple(
            SourceFile(file["name"], file["text"], tuple(map(tuple, file["includes"])))
            for file in stored["source"]["files"]
        )
        return cls(**{**stored, "source": Bundle(files, stored["source"]["named"])})

    def __getstate__(self) -> dict[str, Any]:
        """Parses hold pointers into clang, so a copy for another process starts without them."""
        return {**self.__dict__, "_frontends": {}}


def _language(language: str | None, suffix: str, toolchain: str | None) -> str:
    if toolchain is not None and toolchain not in TOOLCHAINS:
        raise KernelcastError(
            f"There is no toolchain {toolchain!r}.{suggest(str(toolchain), TOOLCHAINS)} "
            f"The FPGA toolchains are {', '.join(TOOLCHAINS)}; GPUs take none."
        )
    allowed = ["cuda", "hip", "opencl"]
    if toolchain:
        allowed = ["opencl"] if toolchain == "intel-opencl" else ["c++", "c"]
    by_suffix = {**_LANGUAGES, ".cu": "cuda", **({".c": "c"} if "c" in allowed else {})}
    chosen = (language or by_suffix.get(suffix, allowed[0])).lower().replace("cpp", "c++")
    if chosen not in allowed:
        choices = " or ".join(filter(None, [", ".join(allowed[:-1]), allowed[-1]]))
        where = f" for the toolchain {toolchain}" if toolchain else ""
        raise KernelcastError(f"The language is {chosen!r}. It must be {choices}{where}.")
    return chosen


def _plain_launch(launch: Mapping[str, Any], toolchain: str | None) -> dict[str, Any]:
    if toolchain != "intel-opencl":
        raise KernelcastError("A job of several kernels (then) needs the toolchain intel-opencl.")
    keys = set(launch) if isinstance(launch, Mapping) else set()
    if not {"name"} <= keys <= {"name", "block", "grid", "when"}:
        raise KernelcastError(
            f"Cannot use {launch!r} in then. It takes a name, and optionally block, grid and when."
        )
    return {k: _shape(k, v) if k in ("block", "grid") else str(v) for k, v in launch.items()}


def listed(value: Any) -> list[Any]:
    """Several values, or one, as a list."""
    is_one = isinstance(value, str | os.PathLike) or not np.iterable(value)
    return [value] if is_one else list(value)


def _plain(name: str, value: Any) -> Scalar:
    value = value.item() if isinstance(value, np.generic) else value
    if not isinstance(value, int | float | str) or "\n" in str(value) or str(value).endswith("\\"):
        raise KernelcastError(f"{name} is {value!r}. It must be a number or one line of text.")
    return int(value) if isinstance(value, bool) else value


def _values(name: str, values: Iterable[Scalar]) -> list[Scalar]:
    distinct = list(dict.fromkeys(_plain(f"A value of {name}", value) for value in listed(values)))
    if not distinct:
        raise KernelcastError(f"The parameter {name} has no values.")
    return distinct


def _shape(name: str, sizes: Size | Sequence[Size]) -> list[Scalar]:
    given = [_plain(name, size) for size in listed(sizes)]
    if not 1 <= len(given) <= 3:
        raise KernelcastError(f"{name} has {len(given)} sizes. It takes one to three.")
    return given + [1] * (3 - len(given))
