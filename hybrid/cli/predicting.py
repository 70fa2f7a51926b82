"""The commands `predict` and `explain`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from kernelcast.analytic.errors import KernelcastError
from kernelcast.cli import inputs, options
from kernelcast.cli.options import Style
from kernelcast.cli.output import note, show

_SOURCES = {
    "analytic": (
        "These are analytic times: there is no trained model for this device. The interval is "
        "a guess."
    ),
    "prior": (
        "From the shipped model, which has no runs of this kernel. A few of yours sharpen it: "
        "see `kernelcast train`."
    ),
    "other kernels": (
        "The model has no runs of this code, so it carries over only part of what it learnt."
    ),
    "transfer": "Transferred from earlier runs of this kernel.",
}


def predict(
    spec: options.OptionalSpec = None,
    device: options.Device = None,
    define: options.Defines = None,
    configs: options.ConfigsFile = None,
    model: options.ModelPath = None,
    exact: options.Compile = False,
    scheduler: options.Scheduler = None,
    style: options.Format = Style.table,
) -> None:
    """Predict a kernel's time. A parameter takes its first listed value unless it is set."""
    loaded, kernel = inputs.model_and_kernel(spec, model)
    kernel, settings = inputs.kernel_with(kernel, define)
    kernel, target = loaded.resolve(kernel, device)
    table = inputs.chosen(kernel, settings, configs)
    if exact:
        from kernelcast.compiling import with_exact_registers

        table = with_exact_registers(kernel, table, target, scheduler)
    columns, source = loaded.predictor(kernel, target)(table)
    assumptions = columns.pop("assumptions")
    show(table.labelled(columns), style)
    for text in dict.fromkeys(part for row in set(assumptions) for part in row.split("\n") if part):
        note(f"Note: {text}")
    if source in _SOURCES:
        note(_SOURCES[source])
    if "simulated" in loaded.summary.get("origins", ()):
        note("The model was trained on simulated runs.")


def explain(
    spec: options.OptionalSpec = None,
    device: options.Device = None,
    define: options.Defines = None,
    configs: options.ConfigsFile = None,
    model: options.ModelPath = None,
    exact: options.Compile = False,
    html: Annotated[Path | None, Option(help="Also write a self-contained page.")] = None,
    style: options.Format = Style.table,
) -> None:
    """Say where one configuration's time goes, and what to try."""
    from rich.console import Console

    from kernelcast import reports

    loaded, kernel = inputs.model_and_kernel(spec, model)
    kernel, settings = inputs.kernel_with(kernel, define)
    kernel, target = loaded.resolve(kernel, device)
    table = inputs.chosen(kernel, settings, configs)
    if table.rows != 1:
        raise KernelcastError(f"{configs} has {table.rows} configurations, and explain takes one.")
    if exact:
        from kernelcast.compiling import with_exact_registers

        table = with_exact_registers(kernel, table, target)
    report = reports.explain(kernel, table, target, loaded.predictor(kernel, target).factors(table))
    if html:
        reports.write_html(report, html)
    if style == Style.table:
        reports.print_report(report, Console())
    else:
        show(reports.report_table(report), style)
