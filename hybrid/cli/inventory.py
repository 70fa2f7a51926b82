"""The commands `devices` and `plugins`."""

from pathlib import Path
from typing import Annotated

import typer

from kernelcast.analytic.errors import KernelcastError
from kernelcast.cli import options
from kernelcast.cli.new_file import check_new, write_new
from kernelcast.cli.options import Style
from kernelcast.cli.output import show

devices = typer.Typer(rich_markup_mode=None)
_FIELDS = ("name", "family", "architecture", "sm_count", "clock_mhz", "dram_gb_per_s")


@devices.callback(invoke_without_command=True)
def list_devices(context: typer.Context, style: options.Format = Style.table) -> None:
    """List the known devices."""
    if context.invoked_subcommand is None:
        from kernelcast.features.registry import registry

        known = registry().all_devices()
        show({name: [getattr(device, name, None) for device in known] for name in _FIELDS}, style)


@devices.command("import")
def import_device(
    report: Annotated[
        Path, typer.Argument(help="The output of deviceQuery, or of ncu --csv --page raw.")
    ],
    index: Annotated[
        int | None, typer.Option(min=0, help="Which device, where the file has several.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=NUMBER", help="Add or replace a key of the device."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="A new TOML file. [default: standard output]")
    ] = None,
) -> None:
    """Start a device file from what an NVIDIA tool says about a GPU."""
    from kernelcast.datasets.readers.device_file import device_file

    check_new(out)
    numbers = {}
    for item in settings or []:
        name, _, value = item.partition("=")
        try:
            numbers[name.strip()] = float(value)
        except ValueError:
            raise KernelcastError(f"--set {item}: write it as key=number.") from None
    write_new(out, device_file(report, index, numbers))


def plugins(style: options.Format = Style.table) -> None:
    """List the plugins, and say why any of them did not load."""
    from kernelcast.features.registry import registry

    found = registry()
    names = [*found.extractors, *found.broken]
    extractors = [", ".join(e.name for e in found.extractors.get(name, [])) for name in names]
    show(
        {
            "plugin": names,
            "extractors": extractors,
            "devices": [len(found.devices.get(name, [])) for name in names],
            "problem": [found.broken.get(name, "") for name in names],
        },
        style,
    )
