"""The commands `datasets list` and `datasets fetch`."""

from typing import Annotated

import typer

from kernelcast.analytic.errors import KernelcastError
from kernelcast.cli import options
from kernelcast.cli.options import Style
from kernelcast.cli.output import note, show
from kernelcast.tracking.store import without_password

datasets = typer.Typer(rich_markup_mode=None)
Names = Annotated[
    list[str] | None,
    typer.Argument(metavar="[SET]...", help="Such as hub or hub/convolution. [default: all]"),
]


@datasets.callback(invoke_without_command=True)
def _list_by_default(context: typer.Context, style: options.Format = Style.table) -> None:
    """List and fetch public measurements, with their kernels' sources."""
    if context.invoked_subcommand is None:
        list_sets(None, style)


@datasets.command("list")
def list_sets(names: Names = None, style: options.Format = Style.table) -> None:
    """List the sets, how much of each is on disk, and its licence and credit."""
    from kernelcast.datasets import catalogue

    sets = catalogue.datasets(names or [])
    origins = [catalogue.origins_of(files) for files in sets.values()]
    show(
        {
            "set": list(sets),
            "files": [len(files) for files in sets.values()],
            "on_disk": [sum(e.destination.exists() for e in files) for files in sets.values()],
            "size_mb": [
                round(sum(e.size_bytes for e in files) / 1e6, 1) for files in sets.values()
            ],
            **{
                key: ["; ".join(dict.fromkeys(getattr(o, key) for o in own)) for own in origins]
                for key in ("licence", "credit")
            },
        },
        style,
    )
    _say_where()


@datasets.command()
def fetch(names: Names = None) -> None:
    """Download sets at their pinned commits. Files that are already there are left alone."""
    from kernelcast.datasets import catalogue, catalogue_fetch
    from kernelcast.progress import progress

    sets = catalogue.datasets(names or [])
    for name, files in sets.items():
        for origin in catalogue.origins_of(files):
            note(f"{name}: github.com/{origin.repository} at {origin.commit[:8]}")
            note(f"  Credit: {origin.credit}\n  Licence: {origin.licence}")
            if origin.remark:
                note(f"  {origin.remark}")
    wanted = [entry for files in sets.values() for entry in files]
    with progress("Fetching", sum(entry.size_bytes for entry in wanted)) as advance:
        try:
            fetched = catalogue_fetch.fetch(wanted, advance)
        except KernelcastError as error:
            raise KernelcastError(without_password(str(error))) from None
    note(f"Fetched {fetched} files; {len(wanted) - fetched} were already there.")
    _say_where()


def _say_where() -> None:
    from kernelcast.datasets.sets.space import data_folder, sources_folder

    note(f"Data: {data_folder()} (KERNELCAST_DATA)")
    note(f"Sources: {sources_folder()} (KERNELCAST_SOURCES)")
