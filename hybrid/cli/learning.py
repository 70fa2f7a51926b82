"""The command `train`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from kernelcast.analytic.errors import KernelcastError
from kernelcast.cli import inputs, options
from kernelcast.cli.options import Style
from kernelcast.cli.output import note, show
from kernelcast.tracking.store import without_password

if TYPE_CHECKING:
    from kernelcast.model.model import Model


def train(
    spec: options.OptionalSpec = None,
    more: options.MoreRuns = None,
    runs: options.Runs = None,
    dataset: options.Dataset = None,
    device: options.Device = None,
    out: Annotated[Path | None, Option(help="Also save the model in this folder.")] = None,
    prior: options.UsePrior = True,
    seed: options.Seed = 0,
    exact: options.Compile = False,
    scheduler: options.Scheduler = None,
    experiment: options.Experiment = None,
    time_unit: options.TimeUnit = None,
    time_column: options.TimeColumn = None,
    kernel_name: options.KernelName = None,
    decimal: options.Decimal = None,
    clock_mhz: options.ClockMhz = None,
    style: options.Format = Style.table,
) -> None:
    """Train on measured runs, and log the model with its held-out error to MLflow."""
    if dataset and (spec or runs):
        raise KernelcastError("Give either a kernel with --runs, or --dataset.")
    if dataset:
        from kernelcast.datasets.sets import load_space, space_names

        spaces = [load_space(name) for name in space_names(*dataset)]
        pairs = [(space.kernel, space.runs) for space in spaces]
    else:
        kernel = inputs.model_and_kernel(spec, None)[1]
        pairs = [
            (
                kernel,
                inputs.runs_from(
                    runs, more, time_unit, time_column, kernel_name, decimal, clock_mhz
                ),
            )
        ]
    if exact:
        from kernelcast.compiling import runs_with_exact_registers

        pairs = [
            (kernel, runs_with_exact_registers(kernel, table, device, scheduler))
            for kernel, table in pairs
        ]
    train_and_log(pairs, device, out, prior, seed, experiment, style)


def train_and_log(
    pairs: Any,
    device: str | None,
    out: Path | None,
    prior: bool,
    seed: int,
    experiment: str | None,
    style: Style,
) -> "Model":
    from kernelcast.model.training import fit_model
    from kernelcast.tracking.runs import log_training, tracked

    model, prepared = fit_model(pairs, device, prior, seed)
    if out:
        model.save(out)
    name = (
        f"{prepared[0].kernel.label} {model.device.name if model.device else ''} "
        f"{model.summary['runs']} runs"
    )
    try:
        with tracked(" ".join(name.split()), {}, experiment) as run:
            metrics = log_training(model, prepared, seed)
    except BaseException as error:
        if not out:
            out = Path(f"kernelcast-model-{os.urandom(3).hex()}")
            model.save(out)
        if not isinstance(error, Exception):
            note(f"Interrupted. The model is in {out}.")
            raise
        raise KernelcastError(
            without_password(f"The model is in {out}, but logging it to MLflow failed: {error}")
        ) from None
    if metrics:
        names = [name for name in ("hybrid", "black_box", "analytic") if f"{name}_mape" in metrics]
        show({"model": names, "held_out_mape": [metrics[f"{name}_mape"] for name in names]}, style)
    else:
        note("There are too few runs to hold any out, so the error is not known.")
    origin = " and ".join(model.summary["origins"])
    note(
        f"Trained on {model.summary['runs']:,} {origin} runs. The model is "
        f"runs:/{run.info.run_id}/model" + (f" and in {out}" if out else "")
    )
    return model
