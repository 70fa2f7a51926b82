"""From a kernel and its runs to a model."""

import logging
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from kernelcast.analysis import DeviceLike, check_kernel
from kernelcast.analytic.errors import KernelcastError
from kernelcast.analytic.kernel import Kernel
from kernelcast.datasets.runs import normalise_runs
from kernelcast.features.registry import registry
from kernelcast.learning.cases import TIME
from kernelcast.learning.estimate import learn
from kernelcast.learning.pooling import fit_pool
from kernelcast.learning.prior import Prior, pool_key
from kernelcast.learning.shipped import shipped_prior
from kernelcast.model import Fit, Model
from kernelcast.predictor import EXACT_TIME
from kernelcast.preparation import Prepared, by_device, learnable_table, of_kernel, prepare
from kernelcast.progress import progress

log = logging.getLogger("kernelcast")
Pairs = Sequence[tuple[Kernel, pd.DataFrame]]
# Part of what one kernel teaches is about the device, and part about that kernel alone.
_CARRIED_OVER = 0.6


def train(
    kernel: Kernel | Pairs,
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
        from kernelcast.tracking import log_training

        try:
            log_training(model, prepared, seed)
        except Exception as error:  # the model must reach the caller, whatever the server does
            log.warning("The model is trained, but logging it to MLflow failed: %s", error)
    return model


def fit_model(
    pairs: Sequence[tuple[Kernel, pd.DataFrame | None]],
    device: DeviceLike | None,
    prior: bool,
    seed: int,
) -> tuple[Model, list[Prepared]]:
    default = registry().device(device) if device else None
    left_out: Counter[str] = Counter()
    merged: dict[str, tuple[Kernel, list[pd.DataFrame]]] = {}
    for kernel, runs in pairs:
        check_kernel(kernel)
        table = normalise_runs(runs)  # type: ignore[arg-type]
        left_out.update(table.attrs["dropped"])
        merged.setdefault(str(kernel.to_dict()), (kernel, []))[1].append(table)
    tables = [(kernel, pd.concat(parts, ignore_index=True)) for kernel, parts in merged.values()]
    prepared = [
        one
        for kernel, table in tables
        for where, part in by_device(of_kernel(kernel, table, left_out), device)
        if (one := prepare(kernel, part, where, left_out))
    ]
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in left_out.items() if count)
    if not prepared:
        raise KernelcastError(
            "There are too few runs to train on: none is usable."
            + (f" Left out: {reasons}." if reasons else "")
        )
    used = sum(len(one.case) for one in prepared)
    if reasons:
        log.warning("Training on %s runs. Left out: %s.", f"{used:,}", reasons)

    settings = [one.case.setting for one in prepared]
    known = shipped_prior(settings) if prior else Prior()
    with progress("Training", len(prepared)) as advance:
        fits = []
        for one in prepared:
            fits.append(_fit(one, known, seed))
            advance(1)
    # Each device then learns again, from what the other devices know of the same kernel.
    alone = fits[:]
    for position, one in enumerate(prepared):
        others = [
            fit.as_expert()
            for fit, setting in zip(alone, settings, strict=True)
            if fit is not alone[position] and setting.fingerprint == settings[position].fingerprint
        ]
        if others:
            fits[position] = replace(
                _fit(one, known.plus(others), seed), expert=alone[position].as_expert()
            )
    pools = {}
    for key in dict.fromkeys(pool_key(setting, TIME) for setting in settings):
        cases = [one.case for one in prepared if pool_key(one.case.setting, TIME) == key]
        pools[key] = [*known.pools.get(key, []), fit_pool(cases, TIME, known, _CARRIED_OVER)]

    devices = {one.device.name: one.device for one in prepared}
    origins = sorted({origin for _, table in tables for origin in table["origin"].unique()})
    model = Model(
        fits,
        Prior(pools, [], known.calibrations),
        prior,
        tables[0][0] if len(tables) == 1 else None,
        default or (prepared[0].device if len(devices) == 1 else None),
        {"runs": used, "left_out": dict(+left_out), "origins": origins, "seed": seed},
    )
    return model, prepared


def _fit(one: Prepared, known: Prior, seed: int) -> Fit:
    case = one.case
    prior = Prior(
        {
            key: pools
            for key, pools in known.pools.items()
            if key.startswith(pool_key(case.setting, ""))
        },
        [
            e
            for target in case.measured
            for e in known.experts_for(case.setting, target, case.table)
        ],
        known.calibrations,
    )
    corrections = {
        target: learn(case, prior, seed, target)
        for target in case.measured
        if len(case.with_target(target))
    }
    registers = one.configs.columns.get("registers")
    if registers is not None and np.isfinite(registers).all():
        exact = replace(case, table=learnable_table(one.kernel, one.configs, one.device))
        if exact.table["feasible"].any():
            corrections[EXACT_TIME] = learn(exact, prior, seed)
    return Fit(
        one.kernel,
        one.device,
        one.configs.columns | case.measured,
        corrections,
        prior,
    )
