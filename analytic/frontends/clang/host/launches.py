"""From a program's source and arguments to its kernels and its copies."""

import re
import sys
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from clang import cindex

from kernelcast.analytic.devices.schema import GpuDevice
from kernelcast.analytic.errors import KernelcastError
from kernelcast.analytic.frontends.clang.host.memory import Cause, cause_of, causes_of
from kernelcast.analytic.frontends.clang.host.process import Event, Exit, Process
from kernelcast.analytic.frontends.clang.host.program import MAX_STEPS
from kernelcast.analytic.frontends.clang.host.runtime import SHAPE, Host
from kernelcast.analytic.frontends.clang.host.sources import NoMain, Sources, neighbours
from kernelcast.analytic.frontends.clang.room import with_room
from kernelcast.analytic.frontends.clang.syntax import Syntax
from kernelcast.analytic.frontends.clang.variants import closing, macro_text
from kernelcast.analytic.ir.terms import Term
from kernelcast.analytic.kernel import Kernel
from kernelcast.analytic.spec.bundle import DIRECTIVE, Bundle, read_bundle, without_comments
from kernelcast.analytic.spec.names import slip_for
from kernelcast.analytic.spec.values import Scalar, plain
from kernelcast.analytic.target import Target

Evaluator = TypeVar("Evaluator", bound=Host)
# Each evaluation may find more loops that a launch depends on.
_MOST_EVALUATIONS = 4
# A word and then a name, as only a declaration has them, up to the end of the statement.
_DECLARED = re.compile(
    r"\b(?!return\b|case\b|else\b)[A-Za-z_]\w*\s+&?(?=([A-Za-z_]\w*\s*(?:[=,][^;(){}]*)?[;(){]))"
)
_DECLARATOR = re.compile(r",\s*([A-Za-z_]\w*)\s*(?=[=,;(){])")


@dataclass
class Copy:
    """All copies in one direction. The numbers are None where they are unknown."""

    direction: str
    count: int | None = 0
    bytes: int | None = 0


@dataclass
class Launches:
    """What a program asks of the device."""

    kernels: list[Kernel] = field(default_factory=list)
    copies: list[Copy] = field(default_factory=list)
    # Launches that could not be read, and the calls of libraries that work on the device.
    unread: list[str] = field(default_factory=list)
    libraries: list[str] = field(default_factory=list)
    # How it ends, if that is by a failure.
    notes: list[str] = field(default_factory=list)
    failure: str = ""


class Program:
    """A host program, parsed once. `defines` sets macros, and variables that would be unknown."""

    def __init__(
        self,
        paths: Sequence[Path],
        defines: Mapping[str, Scalar],
        include_dirs: Sequence[Path],
        device: GpuDevice | None = None,
    ) -> None:
        given = {name: plain(f"defines.{name}", value) for name, value in defines.items()}
        self.paths, self.include_dirs = paths, include_dirs
        self.device, self.macros, self.supplied = device, given, dict[str, int | float]()
        target = Target(device.target, device.warp_size) if device else Target()
        variables, self.unused = _meanings(read_bundle(paths, include_dirs), paths[0], given)
        for name in variables:
            if isinstance(value := given.pop(name), str):
                raise KernelcastError(f"{name} is a variable of {paths[0]}, so it takes a number.")
            self.supplied[name] = value
        macros = {name: macro_text(value) for name, value in given.items()}
        self.sources = Sources(paths, include_dirs, macros, target)

    @with_room
    def evaluate(
        self, argv: Sequence[str], make: Callable[..., Evaluator]
    ) -> tuple[Evaluator, Exit]:
        """Evaluate it, and again with each loop run in full whose result a launch needs."""
        needed, steps = set[Hashable](), 0
        main = self.sources.main()
        assert main.line
        for _ in range(_MOST_EVALUATIONS):
            host = make(Process(main.line), self.sources, self.supplied, needed)
            host.properties = _properties(self.device) if self.device else {}
            ending = host.run(main, [self.sources.named[0].path.stem, *argv])
            loops = {cause.loop for event in host.machine.events for cause in _lacks(event)}
            if loops - {None} <= needed or (steps := steps + host.machine.steps) > MAX_STEPS:
                break
            needed |= loops - {None}
        return host, ending

    def launches(self, argv: Sequence[str]) -> Launches:
        host, ending = self.evaluate(argv, Host)
        events, file = host.machine.events, self.sources.named[0].path
        for name in self.supplied.keys() - host.asked:
            raise KernelcastError(
                f"{file}: the variable {name} is not unknown anywhere, so setting it changes "
                "nothing. Change the program's arguments, or the source."
            )
        found = Launches(failure=f"the program fails at {ending.line}" * ending.has_failed)
        found.notes = [f"{file} never mentions the define {name}" for name in self.unused]
        unread = {e.subject: e.times for e in events if e.kind == "unread"}
        found.unread = [f"{name} may be launched, but {_why(c)}" for name, c in unread.items()]
        found.libraries = list({str(e.subject): None for e in events if e.kind == "library"})
        groups: dict[object, list[Event]] = {}
        for event in events:
            if event.kind in ("launch", "copy"):
                groups.setdefault(event.key, []).append(event)
        copies: dict[object, Copy] = {}
        for first, *others in groups.values():
            counts = [event.times for event in (first, *others)]
            if isinstance(first.subject, Syntax):
                counts += [unread[n] for n in (first.subject.name, "a kernel") if n in unread]
                found.kernels.append(self.kernel(first, counts))
            else:
                _add(copies.setdefault(first.subject, Copy(first.subject)), first, counts)
        found.copies = list(copies.values())
        if not found.kernels:
            raise KernelcastError(self._nothing(found, host.printed, ending, argv))
        named = {file.name for source in self.sources.named for file in source.bundle.files}
        is_named = self.sources.of(self.sources.main()) in self.sources.named
        if not is_named and not any(
            e.line.file in named or (e.kind == "launch" and _file(e) in named) for e in events
        ):
            raise NoMain(f"{file}: it has no main function, and none beside it uses it.")
        return found

    def _nothing(self, found: Launches, printed: str, ending: Exit, argv: Sequence[str]) -> str:
        file = self.sources.named[0].path
        if found.unread:
            missing = [name for source in self.sources for name in source.unit.missing_headers]
            hint = f" Not found in the include folders: {', '.join(missing[:5])}." * bool(missing)
            return f"{file}: no launch could be read: {found.unread[0]}.{hint}"
        given = f"With the arguments {' '.join(argv)}" if argv else "Without arguments"
        usage = f" It prints: {printed.splitlines()[0].replace('%s', file.stem)}" if printed else ""
        hint = " Give its arguments after `--`." if ending.has_failed or printed else ""
        return f"{file}: {given}, the program ends at {ending.line} before any launch.{hint}{usage}"

    def kernel(self, event: Event, counts: Sequence[int | Cause]) -> Kernel:
        function = event.subject
        assert isinstance(function, Syntax)
        source, values = self.sources.of(function), dict(event.values)
        numbers = {name: v.data for name, v in values.items() if v.op in ("const", "fconst")}
        numbers = {name: one for name, one in numbers.items() if abs(one) <= sys.float_info.max}
        has_shape = all(name in numbers for name in SHAPE)
        tables = {
            key: {
                n.removeprefix(f"{key}."): v for n, v in numbers.items() if n.startswith(f"{key}.")
            }
            for key in ("args", "buffer_bytes")
        }
        kernel = Kernel(
            source.bundle,
            kernel_name(function),
            block=[numbers[name] for name in SHAPE[3:6]] if has_shape else None,
            grid=[numbers[name] for name in SHAPE[:3]] if has_shape else None,
            shared_bytes=numbers.get("shared_bytes", 0),
            args=tables["args"],
            buffer_bytes={name: size for name, size in tables["buffer_bytes"].items() if size > 0},
            defines={name: v for name, v in self.macros.items() if name not in tables["args"]},
            language=source.language,
        )
        kernel.checks_names = False
        lacks = {
            name.split(".")[0] if name in SHAPE else f"argument {name[5:]}": cause_of(value)
            for name, value in values.items()
            if name not in numbers and not name.startswith(("buffer_bytes.", "template."))
        }
        doubts = [count for count in counts if isinstance(count, Cause)]
        kernel.launches = None if doubts else sum(c for c in counts if isinstance(c, int))
        lacks |= {"number of launches": doubts[0]} if doubts else {}
        kernel.unknown = [f"the {what} is unknown: {_why(cause)}" for what, cause in lacks.items()]
        return kernel


def _meanings(bundle: Bundle, first: Path, names: Collection[str]) -> tuple[list[str], list[str]]:
    """The names that the source declares, and neither defines nor tests as macros; and those that
    it never mentions. One of those that is a slip for a macro is refused.
    """
    texts = [without_comments(file.text) for file in bundle.files]
    text = "\n".join([*texts, *neighbours(first.parent).values()]) if names else ""
    words = set(re.findall(r"\w+", text))
    unused = [name for name in names if re.split(r"\W", name)[0] not in words]
    directives = " ".join(
        re.split(r"(?<=\w)\W", rest)[0] if word == "define" else rest
        for word, rest in DIRECTIVE.findall(text)
        if word == "define" or word.startswith(("if", "elif"))
    )
    text = re.sub(r'"(?:\\.|[^"\\\n])*"', '""', DIRECTIVE.sub("", text))
    declared = _DECLARED.findall(text)
    variables = {name for part in declared for name in _DECLARATOR.findall(f",{part}")}
    # A macro is no member, is not assigned to, and has no address.
    variables |= set(re.findall(r"(?:\.|->|[(,]\s*&)([A-Za-z_]\w*)", text))
    variables |= set(re.findall(r"\b([A-Za-z_]\w*)\s*=(?!=)", text))
    macros = set(re.findall(r"\w+", directives))
    for name in unused:
        if meant := slip_for(name, macros - set(names)):
            raise KernelcastError(
                f"{first}: nothing reads the define {name}. Did you mean {meant!r}?"
            )
    return [name for name in names if re.split(r"\W", name)[0] in variables - macros], unused


def _file(event: Event) -> str:
    line = event.subject.line if isinstance(event.subject, Syntax) else None
    return line.file if line else ""


def _why(cause: int | Cause) -> str:
    assert isinstance(cause, Cause)
    if not cause.variable:
        return cause.text
    return f"it depends on {cause.variable} ({cause.text}). Set it with -D {cause.variable}=VALUE"


def _lacks(event: Event) -> list[Cause]:
    """Why parts of a launch are unknown."""
    if event.kind != "launch":
        return []
    found = causes_of(*(value for _, value in event.values if value.unknown))
    return [*found, event.times] if isinstance(event.times, Cause) else found


def _add(total: Copy, event: Event, counts: Sequence[int | Cause]) -> None:
    size: Term = event.values[0][1]
    count = sum(c for c in counts if isinstance(c, int))
    if total.count is None or any(isinstance(c, Cause) for c in counts):
        total.count = total.bytes = None
        return
    total.count += count
    is_known = total.bytes is not None and size.op == "const"
    total.bytes = total.bytes + count * size.data if is_known else None


def kernel_name(function: Syntax) -> str:
    """With its template arguments, and then with its namespaces too."""
    if function.cursor.get_num_template_arguments() <= 0:
        return function.name
    policy = cindex.PrintingPolicy.create(function.cursor)
    policy.set_property(cindex.PrintingPolicyProperty.TerseOutput, 1)
    text = str(function.cursor.pretty_printed(policy))
    start = re.search(rf"\b{re.escape(function.name)}<", text)
    assert start
    name, scope = text[start.start() : closing(text, start.end(), "<>") + 1], function.parent
    while scope.kind == "NAMESPACE":
        name, scope = f"{scope.name}::{name}" if scope.name.isidentifier() else name, scope.parent
    return name


def _properties(device: GpuDevice) -> dict[str, int]:
    """The fields of cudaDeviceProp that a device's description settles."""
    capability = Target(device.target).capability
    return {
        "count": 1,
        "multiProcessorCount": device.sm_count,
        "warpSize": device.warp_size,
        "maxThreadsPerBlock": device.max_threads_per_block,
        "maxThreadsPerMultiProcessor": device.max_warps_per_sm * device.warp_size,
        "maxBlocksPerMultiProcessor": device.max_blocks_per_sm,
        "regsPerBlock": device.registers_per_block,
        "sharedMemPerBlock": device.static_shared_bytes_per_block,
        "sharedMemPerBlockOptin": device.shared_bytes_per_block,
        "sharedMemPerMultiprocessor": device.shared_bytes_per_sm,
        "l2CacheSize": device.l2_bytes,
        **{f"maxGridSize[{axis}]": size for axis, size in enumerate(device.max_grid_dims)},
        **{f"maxThreadsDim[{axis}]": size for axis, size in enumerate(device.max_block_dims)},
        **({"major": capability // 10, "minor": capability % 10} if capability else {}),
    }
