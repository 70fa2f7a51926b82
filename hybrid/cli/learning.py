"""The commands `train`, `evaluate` and `ui`."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from kernelcast.analytic.errors import KernelcastError
from kernelcast.cli import options
from kernelcast.cli.options import Style
from kernelcast.cli.output import note, show
from kernelcast.store import sqlite_file, tracking_uri, without_password

if TYPE_CHECKING:
    from kernelcast.model import Model

Dataset = Annotated[
    list[str] | None, Option(help="A public set or a part of one, such as hub/convolution.")
]
_SHOWN = (
    "hybrid_mape",
    "black_box_mape",
    "analytic_mape",
    "gain",
    "hybrid_median_error",
    "hybrid_coverage",
)


def train(
    spec: options.OptionalSpec = None,
    more: options.MoreRuns = None,
    runs: options.Runs = None,
    dataset: Dataset = None,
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
        kernel = options.model_and_kernel(spec, None)[1]
        pairs = [
            (
                kernel,
                options.runs_from(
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
    from kernelcast.tracking import log_training, tracked
    from kernelcast.training import fit_model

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


def evaluate(
    spec: options.OptionalSpec = None,
    more: options.MoreRuns = None,
    runs: options.Runs = None,
    dataset: Dataset = None,
    device: options.Device = None,
    protocol: Annotated[
        str, Option(help="cold, new-kernel, new-device, larger-size or search.")
    ] = "new-kernel",
    budget: Annotated[
        list[int] | None, Option(min=0, help="Runs to train on. [default: 20, 50, 200]")
    ] = None,
    seeds: Annotated[int, Option(min=1, help="Random splits to average over.")] = 5,
    size: Annotated[
        str | None, Option(help="The argument that is the problem size, for larger-size.")
    ] = None,
    prior: options.UsePrior = True,
    log: Annotated[bool, Option(help="Log to MLflow.")] = True,
    experiment: options.Experiment = None,
    scheduler: options.Scheduler = None,
    time_unit: options.TimeUnit = None,
    time_column: options.TimeColumn = None,
    kernel_name: options.KernelName = None,
    decimal: options.Decimal = None,
    clock_mhz: options.ClockMhz = None,
    style: options.Format = Style.table,
) -> None:
    """Measure the error on hidden runs, beside the black box and the analytic model."""
    from kernelcast.evaluation import sweeps
    from kernelcast.evaluation.protocols import overall

    budgets = budget or ([0, 20, 50, 200] if protocol == "new-device" else [20, 50, 200])
    if dataset and not (spec or runs):
        from kernelcast.datasets.sets import space_names

        names = space_names(*dataset)
        public = sweeps.PublicSets(scheduler)
        jobs, origin = (
            public.trials(protocol, names, budgets, seeds, prior=prior),
            public.origin(names),
        )
    else:
        kernel = options.model_and_kernel(spec, None)[1]
        table = options.runs_from(
            runs, more, time_unit, time_column, kernel_name, decimal, clock_mhz
        )
        jobs, origin = sweeps.own_trials(
            protocol, kernel, table, device, budgets, seeds, size, prior=prior
        )
    results, outcomes = sweeps.run(jobs, scheduler)
    if len(jobs) > 1:
        import pandas as pd

        results = pd.concat([results, overall(results)], ignore_index=True)
    is_brief = style == Style.table and protocol != "search"
    show(
        results[["space", "runs", *(name for name in _SHOWN if name in results)]]
        if is_brief
        else results,
        style,
    )
    if origin != "measured":
        note(f"The runs are {origin}.")
    if log:
        from kernelcast.tracking import log_evaluation

        try:
            log_evaluation(results, outcomes, {"seeds": seeds, "prior": prior}, origin, experiment)
        except Exception as error:
            raise KernelcastError(without_password(f"Logging to MLflow failed: {error}")) from None


def ui(port: Annotated[int, Option(min=1, max=65535)] = 5000) -> None:
    """Open the MLflow store in a browser page that only this machine can reach."""
    uri = tracking_uri()
    if uri.startswith("http"):
        note(f"MLFLOW_TRACKING_URI is a server. Open {without_password(uri)}")
        return
    if (database := sqlite_file(uri)) and not database.is_file():
        raise KernelcastError(
            f"{database} does not exist. Run `kernelcast train` or `kernelcast demo` here first."
        )
    note(f"Open http://127.0.0.1:{port} and choose Model training. Press Ctrl+C to stop.")
    # Through the environment, so that a password in the address is not in the list of processes.
    settings = {"MLFLOW_BACKEND_STORE_URI": uri, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    server = [
        "server",
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "--workers",
        "1",
        "--no-serve-artifacts",
    ]
    os.execve(
        sys.executable, [sys.executable, "-P", "-m", "mlflow", *server], os.environ | settings
    )
