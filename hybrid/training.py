"""The public `train`: fits a model, and logs it inside an MLflow run."""

import logging
import sys
from collections.abc import Sequence
from typing import Any

import pandas as pd

from kernelcast.analysis import DeviceLike
from kernelcast.analytic.kernel import Kernel
from kernelcast.model.model import Model
from kernelcast.model.training import fit_model

log = logging.getLogger("kernelcast")


def train(
    kernel: Kernel | Sequence[tuple[Kernel, pd.DataFrame]],
    runs: pd.DataFrame | None = None,
    *,
    device: DeviceLike | None = None,
    prior: bool = True,
    seed: int = 0,
) -> Model:
    """Learn from measured runs. It also takes a list of (kernel, runs) pairs.

    With `prior`, it starts from the shipped model. Inside an MLflow run, it logs to that run.
    """
    pairs: list[Any] = list(kernel) if isinstance(kernel, list | tuple) else [(kernel, runs)]
    model, prepared = fit_model(pairs, device, prior, seed)
    mlflow = sys.modules.get("mlflow")  # a run can only be active if the caller has imported it
    if mlflow and mlflow.active_run():
        from kernelcast.tracking.runs import log_training

        try:
            log_training(model, prepared, seed)
        except Exception as error:  # the model must reach the caller, whatever the server does
            log.warning("The model is trained, but logging it to MLflow failed: %s", error)
    return model
