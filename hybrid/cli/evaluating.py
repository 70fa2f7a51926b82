"""The command `evaluate`."""

from typing import Annotated, Any

from typer import Option

from kernelcast.analytic.errors import KernelcastError
from kernelcast.cli import inputs, options
from kernelcast.cli.options import Style
from kernelcast.cli.output import note, show
from kernelcast.tracking.store import without_password

_SHOWN = (
    "hybrid_mape",
    "black_box_mape",
    "analytic_mape",
    "gain",
    "hybrid_median_error",
    "hybrid_coverage",
)
_OF_PROGRAMS = (
    "timed",
    "hybrid_median_error",
    "analytic_median_error",
    "hybrid_within_2x",
    "hybrid_beyond_5x",
    "hybrid_coverage",
    "hybrid_interval_ratio",
)


def evaluate(
    spec: options.OptionalSpec = None,
    more: options.MoreRuns = None,
    runs: options.Runs = None,
    dataset: options.Dataset = None,
    device: options.Device = None,
    protocol: Annotated[
        str | None,
        Option(
            help="new-kernel (the default), cold, new-device, larger-size or search. "
            "On hecbench: unseen-programs (the default) or one-run."
        ),
    ] = None,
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
    from kernelcast.evaluation import programs, sweeps
    from kernelcast.evaluation.protocols import overall

    settings = {"seeds": seeds, "prior": prior}
    if protocol in programs.PROTOCOLS or "hecbench" in (dataset or []):
        protocol = protocol or programs.PROTOCOLS[0]
        if protocol not in programs.PROTOCOLS or spec or runs or set(dataset or []) - {"hecbench"}:
            raise KernelcastError(
                f"The protocols {' and '.join(programs.PROTOCOLS)} are for --dataset hecbench "
                "alone, and it has no others."
            )
        results = programs.evaluate(protocol, programs.analysed(scheduler), seeds, prior=prior)
        show(results[["space", "runs", *_OF_PROGRAMS]] if style == Style.table else results, style)
        if log:
            _log(results, {}, settings, "measured", experiment)
        return
    protocol = protocol or "new-kernel"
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
        kernel = inputs.model_and_kernel(spec, None)[1]
        table = inputs.runs_from(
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
        _log(results, outcomes, settings, origin, experiment)


def _log(*evaluation: Any) -> None:
    from kernelcast.tracking.runs import log_evaluation

    try:
        log_evaluation(*evaluation)
    except Exception as error:
        raise KernelcastError(without_password(f"Logging to MLflow failed: {error}")) from None
