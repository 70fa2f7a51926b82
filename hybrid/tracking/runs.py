"""Logs trainings and evaluations to MLflow."""

import hashlib
import os
import signal
import sys
import tempfile
import threading
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from filelock import FileLock

from kernelcast.evaluation import plots
from kernelcast.evaluation.scores import Outcome, held_out, with_gain
from kernelcast.model.model import Model
from kernelcast.model.preparation import Prepared
from kernelcast.tracking.database import artifact_folder, create, follow_move
from kernelcast.tracking.logged_model import log_model
from kernelcast.tracking.store import EXPERIMENT, sqlite_file, tracking_uri

_FEWEST_TO_HOLD_OUT = 3
# Without it, the UI opens an experiment on its page for language models.
_KIND = {"mlflow.experimentKind": "custom_model_development"}


@contextmanager
def tracked(name: str, tags: Mapping[str, str], experiment: str | None = None) -> Iterator[Any]:
    """A run in the default store. It ends as failed on any exception, interrupt or termination."""
    import mlflow

    experiment = experiment or os.environ.get("MLFLOW_EXPERIMENT_NAME") or EXPERIMENT
    uri, database = tracking_uri(), sqlite_file(tracking_uri())
    # Two first trainings would both create the tables, or the experiment.
    with FileLock(f"{database}.lock") if database else nullcontext():
        if database:
            create(database)
            follow_move(database)
        mlflow.set_tracking_uri(uri)
        if database and not mlflow.get_experiment_by_name(experiment):
            mlflow.create_experiment(experiment, artifact_folder(database).as_uri(), _KIND)
        mlflow.set_experiment(experiment)
    is_main = threading.current_thread() is threading.main_thread()
    before = (
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number)) if is_main else None
    )
    try:
        with mlflow.start_run(run_name=name, tags=dict(tags)) as run:
            yield run
    finally:
        if is_main:
            signal.signal(signal.SIGTERM, before)


def log_training(model: Model, prepared: Sequence[Prepared], seed: int) -> dict[str, float]:
    """Log to the active run. Return the held-out metrics, which are those of the default device."""
    import mlflow
    from mlflow.data.pandas_dataset import from_pandas

    position = max(
        range(len(prepared)),
        key=lambda i: (prepared[i].device == model.device, len(prepared[i].case)),
    )
    main, fit = prepared[position], model.fits[position]
    runs = pd.concat(
        [
            pd.DataFrame(one.runs).assign(kernel=one.kernel.label, device=one.device.name)
            for one in model.fits
        ],
        ignore_index=True,
    )
    text = runs.to_csv(index=False)
    digest = hashlib.sha256(text.encode()).hexdigest()
    labels = {
        "kernel": main.kernel.label,
        "device": main.device.name,
        "origin": ", ".join(model.summary["origins"]),
        "protocol": "held-out",
    }
    parameters = {
        **labels,
        "runs": model.summary["runs"],
        "runs_left_out": sum(model.summary["left_out"].values()),
        "seed": seed,
        "prior": model.uses_shipped_prior,
        "extractor": fit.setting.extractor,
        "source_hash": main.case.fingerprint,
        "dataset_sha256": digest,
        "kernelcast_version": metadata.version("kernelcast"),
    }
    mlflow.set_tags(labels)
    mlflow.log_params(parameters)
    mlflow.log_dict(model.summary, "summary.json")
    with tempfile.TemporaryDirectory() as temporary, warnings.catch_warnings(action="ignore"):
        mlflow.log_input(
            from_pandas(runs, name=main.case.name, digest=digest[:16], targets="time_ms"),
            "training",
        )
        runs.to_parquet(Path(temporary) / "runs.parquet")
        mlflow.log_artifact(str(Path(temporary) / "runs.parquet"))
        log_model(model, main, Path(temporary))
    if len(main.case) < _FEWEST_TO_HOLD_OUT:
        return {}
    outcome = held_out(main.case, fit.prior, seed)
    metrics = with_gain(outcome.metrics())
    mlflow.log_metrics(metrics)
    mlflow.log_figure(
        plots.against_measured(outcome, main.case.name, labels["origin"]),
        "predicted-against-measured.png",
    )
    mlflow.log_figure(plots.error_distribution(outcome, main.case.name), "errors.png")
    return metrics


def log_evaluation(
    table: pd.DataFrame,
    outcomes: Mapping[str, Outcome],
    settings: Mapping[str, Any],
    origin: str,
    experiment: str | None,
) -> None:
    """A run for each space and one for all, with the number of training runs as the step."""
    import mlflow

    for space, rows in table.groupby("space", sort=False):
        protocol = rows["protocol"].iloc[0]
        tags = {"protocol": protocol, "space": str(space), "origin": origin}
        with tracked(f"{protocol} {space}", tags, experiment):
            mlflow.log_params({**tags, **settings})
            for row in rows.drop(columns=["protocol", "space"]).to_dict("records"):
                step = int(row.pop("runs", 0))
                mlflow.log_metrics({str(k): v for k, v in row.items() if np.isfinite(v)}, step=step)
            if "hybrid_mape" in rows and len(rows) > 1:
                mlflow.log_figure(plots.learning_curve(rows, str(space)), "learning-curve.png")
            if space in outcomes:
                figure = plots.against_measured(outcomes[str(space)], str(space), origin)
                mlflow.log_figure(figure, "predicted-against-measured.png")
