"""The command `compare`."""

from contextlib import suppress
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from kernelcast.analytic.errors import KernelcastError, printable
from kernelcast.cli import inputs, options, programs
from kernelcast.cli.options import Style
from kernelcast.cli.output import markdown, note, show

if TYPE_CHECKING:
    from kernelcast.analytic.kernel import Kernel
    from kernelcast.features.hooks import Device
    from kernelcast.model.model import Model


class Layout(StrEnum):
    table = "table"
    markdown = "markdown"
    csv = "csv"
    json = "json"


@dataclass
class _Result:
    table: dict[str, Any]
    # The rows that decide. The others are parts of them.
    deciding: list[int]
    # What moved, as tables by their titles.
    details: dict[str, dict[str, list[Any]]] = field(default_factory=dict)


def compare(
    old: Annotated[
        str,
        Argument(
            metavar="OLD", help="A spec, a source file, a library call, REVISION or REVISION:FILE."
        ),
    ],
    new: Annotated[str, Argument(metavar="NEW", help="A spec or a source file.")],
    argv: options.Argv = None,
    device: options.Device = None,
    define: options.Defines = None,
    include: options.IncludeDirs = None,
    name: options.KernelChoice = None,
    configs: options.ConfigsFile = None,
    model: options.ModelPath = None,
    fail_above: Annotated[
        float | None,
        Option(min=0, help="Exit with 1 if the whole interval is above this, or NEW cannot run."),
    ] = None,
    style: Annotated[Layout, Option("--format", help="How to print the result.")] = Layout.table,
) -> None:
    """Say whether NEW is slower than OLD, and what moved. A revision means NEW as it was then."""
    from kernelcast.datasets.specs import load_kernel

    loaded = inputs.model_from(model)
    if not (programs.is_program(old) or programs.is_program(new)):
        programs.check_no_source_options(new, argv, include, name)
    with TemporaryDirectory() as folder:
        paths, folders = zip(
            *(
                _located(one, new, include or [], Path(folder, str(at)))
                for at, one in enumerate((old, new))
            ),
            strict=True,
        )
        specs = [None if programs.is_program(path) else load_kernel(path) for path in paths]
        target = (
            loaded.resolve(specs[1], device)[1] if specs[1] else inputs.device_for(loaded, device)
        )
        defined, settings = _defined(specs, define or [])
        sides = [
            [spec]
            if spec
            else _launches(programs.Source.given(path, argv, own, dirs), target, name)
            for spec, path, own, dirs in zip(
                defined, paths, [_for_source(specs, define)] * 2, folders, strict=True
            )
        ]
    if all(specs):
        result = _of_specs(sides[0][0], sides[1][0], settings, configs, loaded, target, style)
    elif configs:
        raise KernelcastError("--configs needs two specs. `kernelcast init` writes them.")
    else:
        for kernel in (*sides[0], *sides[1]) if any(specs) else ():
            kernel.launches = None  # a spec stands for one launch
        result = _of_programs(sides[0], sides[1], loaded, target, style)
    verdict, fails = _verdict(result, fail_above)
    _print(result, f"{new} against {old} on {target.name}", verdict, style)
    if fails:
        raise Exit(1)


def _located(given: str, new: str, folders: list[Path], into: Path) -> tuple[str, list[Path]]:
    """Where a side's file and its headers are. A revision is first copied to a folder."""
    from kernelcast.cli.revisions import check_out

    revision, has_file, file = given.partition(":")
    path = Path(file if has_file else new if Path(new).is_file() else new.rpartition(":")[2])
    is_named = given.startswith(("library/", "examples/")) and not has_file
    if Path(given).is_file() or is_named or (not has_file and (given == new or not path.is_file())):
        return given, folders
    try:
        moved = check_out(revision, path, into)
    except KernelcastError as error:
        raise KernelcastError(
            f"{given}: there is no such file, and no such git revision ({error})."
        ) from None
    if not moved(path).is_file():
        raise KernelcastError(f"{path} does not exist in {revision}.")
    # Headers that git does not track are taken as they are now.
    return str(moved(path)), [*map(moved, folders), *folders, path.parent]


def _spelt_for(kernel: "Kernel", item: str) -> str:
    """A library call's names are in lower case, and a kernel's often are not."""
    name, equals, value = item.partition("=")
    own = [one for one in kernel.space.names if one.lower() == name.strip().lower()]
    return f"{own[0]}{equals}{value}" if len(own) == 1 else item


def _defined(
    specs: list["Kernel | None"], defines: list[str]
) -> tuple[list["Kernel | None"], dict[str, Any]]:
    """Apply each -D to the specs that know its name. One of them must, unless a side is source."""
    specs, settings = list(specs), dict[str, Any]()
    has_library = any(spec and spec.library for spec in specs)
    for item in defines:
        errors = []
        for position, spec in enumerate(specs):
            try:
                if spec:
                    specs[position], own = inputs.kernel_with(
                        spec, [_spelt_for(spec, item) if has_library else item]
                    )
                    settings |= own
            except KernelcastError as error:
                errors.append(error)
        if len(errors) == len(specs):
            raise errors[-1]
    return specs, settings


def _for_source(specs: list["Kernel | None"], defines: list[str] | None) -> list[str]:
    """The sizes of a library call are no macros of the program beside it."""
    taken = {name for spec in specs if spec and spec.library for name in spec.space.names}
    return [item for item in defines or [] if item.partition("=")[0].strip() not in taken]


def _launches(source: programs.Source, device: "Device", name: str | None) -> list["Kernel"]:
    found = source.read(device)[1]
    kernels = programs.named(found.kernels, name)
    unknown = (text for kernel in kernels for text in kernel.unknown)
    for text in dict.fromkeys([*found.unread, *found.notes, *unknown]):
        note(f"Note: {text}.")
    return kernels


def _of_specs(
    old: "Kernel",
    new: "Kernel",
    settings: dict[str, Any],
    configs: Path | None,
    model: "Model",
    device: "Device",
    style: Layout,
) -> _Result:
    from kernelcast.comparison import Pair, columns, ratios

    rows: Any = {}
    if configs:
        rows = inputs.chosen(
            new, {n: v for n, v in settings.items() if n in new.space.names}, configs
        )
        rows = rows.frame({})
    else:  # each side's own first configuration, as `predict` takes it
        old, new = (_at_first(kernel) for kernel in (old, new))
    pair = Pair.of(old, new, rows, model, device)
    table = columns(*pair.costs, ratios(*pair.costs))
    result = _Result(
        pair.tables[1].labelled(table) if configs else table, [*range(len(table["low"]))]
    )
    _note_sizes(pair.kernels)
    if not configs and style in (Layout.table, Layout.markdown):
        result.details = _details(
            list(zip(pair.kernels, pair.tables, strict=True)), pair.costs, device, ""
        )
    return result


def _at_first(kernel: "Kernel") -> "Kernel":
    if kernel.library:
        return kernel
    first = inputs.chosen(kernel, {}, None).columns
    lists = {
        name: [own := first[name].item(), *(v for v in values if v != own)]
        for name, values in kernel.parameters.items()
    }
    return kernel.replace(parameters=lists)


def _note_sizes(kernels: Any) -> None:
    for kernel in (kernel for kernel in kernels if kernel.library):
        values = kernel.args | {name: values[0] for name, values in kernel.parameters.items()}
        note(f"library/{kernel.library} has {', '.join(f'{n}={v}' for n, v in values.items())}.")


def _of_programs(
    old: list["Kernel"], new: list["Kernel"], model: "Model", device: "Device", style: Layout
) -> _Result:
    from kernelcast.comparison import columns, parts, whole
    from kernelcast.programs import as_table, heaviest

    found = parts(old, new, model, device)
    rows = {part.name: columns(*part.costs, part.ratio) for part in found}
    is_counted = all(kernel.launches is not None for kernel in (*old, *new))
    if len(found) > 1 and is_counted:
        rows["(all kernels)"] = columns(*whole(found))
    table: dict[str, list[Any]] = {"kernel": list(rows)}
    for key in rows[found[0].name]:
        table[key] = [row[key].tolist()[0] for row in rows.values()]
    result = _Result(table, [len(rows) - 1] if is_counted else [*range(len(rows))])
    _note_sizes(kernel for part in found for side in part.kernels for kernel in side)
    for part in found if style in (Layout.table, Layout.markdown) else ():
        if all(part.kernels) and part.ratio[1, 0] < part.ratio[2, 0]:
            sides = [as_table([heaviest(side, model, device)]) for side in part.kernels]
            result.details |= _details(sides, part.costs, device, f" in {part.name}")
    return result


def _details(
    sides: Any, costs: Any, device: "Device", where: str
) -> dict[str, dict[str, list[Any]]]:
    from kernelcast.reports.changes import moved_components, moved_lines

    if any(cost.reasons[0] for cost in costs) or costs[0].extractor != costs[1].extractor:
        return {}
    details = {f"Components that moved{where}": moved_components(*costs)}
    with suppress(KernelcastError):  # the ratio stands without them
        details[f"Lines that moved{where}"] = moved_lines(sides, costs, device)
    return {title: table for title, table in details.items() if table}


def _verdict(result: _Result, limit: float | None) -> tuple[str, bool]:
    """One sentence, and whether the command is to fail."""
    table = result.table
    for is_feasible, reason in zip(table["feasible"], table["reason"], strict=True):
        if not is_feasible:
            return f"The new kernel cannot run: {reason.rstrip('.')}.", limit is not None
    rows = [[table[key][row] for key in ("low", "ratio", "high")] for row in result.deciding]
    if not (rows := [row for row in rows if row[0] > 0]):
        return "There is no ratio: the old kernel cannot run.", False
    low, ratio, high = max(rows)
    word = (
        "Slower"
        if low > 1
        else "Faster"
        if high < 1
        else "No change"
        if low == high
        else "No clear change"
    )
    text = f"{word}: {ratio:.2f} times the old time (90% interval: {low:.2f} to {high:.2f})"
    text += ", in the worst row." if len(rows) > 1 else "."
    fails = limit is not None and bool(low > limit)
    return text + f" That is above the limit of {limit:g}." if fails else text, fails


def _print(result: _Result, title: str, verdict: str, style: Layout) -> None:
    if style == Layout.markdown:
        print(f"### {markdown(title)}\n\n**{markdown(verdict)}**\n")
    if style in (Layout.csv, Layout.json):
        show(result.table, Style(style.value))
        return note(verdict)
    for heading, table in {"": result.table, **result.details}.items():
        if heading:
            print(f"\n{markdown(heading)}:\n" if style == Layout.markdown else f"\n{heading}")
        show(table, Style.table, as_markdown=style == Layout.markdown)
    if style == Layout.table:
        print(f"\n{printable(verdict)}")
    return None
