"""Options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


class Style(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


_SPEC = "A TOML spec, a T1 file, or an example such as examples/matmul."
Spec = Annotated[str, Argument(metavar="KERNEL", help=_SPEC)]
OptionalSpec = Annotated[str | None, Argument(metavar="[KERNEL]", help=_SPEC, show_default=False)]
OptionalKernel = Annotated[
    str | None,
    Argument(
        metavar="[KERNEL]", help=f"A CUDA or HIP source file. Or: {_SPEC}", show_default=False
    ),
]
Argv = Annotated[
    list[str] | None,
    Argument(metavar="[-- ARGUMENTS]", help="The arguments of a source file's program."),
]
IncludeDirs = Annotated[
    list[Path] | None, Option("--include", "-I", help="A folder with a source file's headers.")
]
KernelChoice = Annotated[
    str | None, Option("--kernel", help="Which of a source file's kernels to take.")
]
Devices = Annotated[
    list[str] | None,
    Option("--device", "-d", help="A name or a TOML file. Repeat it to compare devices."),
]
Device = Annotated[
    str | None, Option("--device", "-d", help="A name from `kernelcast devices`, or a TOML file.")
]
Defines = Annotated[
    list[str] | None,
    Option(
        "--define", "-D", metavar="NAME=VALUE", help="Set a parameter, an argument or a define."
    ),
]
ConfigsFile = Annotated[
    Path | None, Option("--configs", help="A table with a configuration in each row.")
]
ModelPath = Annotated[
    str | None, Option("--model", help="A saved model, or an id or address from MLflow.")
]
Format = Annotated[Style, Option("--format", help="How to print the result.")]
Runs = Annotated[list[Path] | None, Option("--runs", help="Files of measured runs.")]
MoreRuns = Annotated[list[Path] | None, Argument(hidden=True, metavar="")]
TimeUnit = Annotated[str | None, Option(help="s, ms, us or ns, for runs that do not say.")]
TimeColumn = Annotated[str | None, Option(help="The column of the runs that holds the time.")]
KernelName = Annotated[
    str | None, Option(help="Take only this kernel's rows from a profiler's file.")
]
Decimal = Annotated[
    str | None, Option(help="'.' or ',', for a table in which 1,234 could be either.")
]
ClockMhz = Annotated[float | None, Option(help="The clock, for runs that give only cycles.")]
Seed = Annotated[int, Option(min=0, help="The same seed gives the same result.")]
UsePrior = Annotated[bool, Option(help="Start from the shipped model.")]
Experiment = Annotated[str | None, Option(help="The MLflow experiment. [default: kernelcast]")]
Scheduler = Annotated[str | None, Option(help="The address of a Dask scheduler to run on.")]
Compile = Annotated[
    bool,
    Option("--compile", help="Take exact registers and spills from NVRTC or Triton's compiler."),
]


Dataset = Annotated[
    list[str] | None, Option(help="A public set or a part of one, such as hub/convolution.")
]
