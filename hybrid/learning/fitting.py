"""Fits and applies a correction together with the prior that it starts from."""

import numpy as np

from kernelcast.analytic.arrays import Array
from kernelcast.learning.cases import TIME, Case, Setting, analytic
from kernelcast.learning.inputs import Table
from kernelcast.learning.prior import Prior
from kernelcast.learning.residual import Z90, Correction, Expectation


def learn(
    case: Case, prior: Prior, seed: int, target: str = TIME, *, calibrate: bool = True
) -> Correction:
    from kernelcast.learning.regressor import HybridRegressor

    case = case.with_target(target)
    hints, base = prior.hints(case.setting, target, case.table), analytic(case.table, target)
    regressor = HybridRegressor(
        "base",
        Expectation(hints.shares, float(np.median(hints.half_width)) / Z90, target == TIME),
        calibrate,
        seed,
    )
    correction: Correction = regressor.fit(
        {**case.table, **hints.columns, "base": base}, base * np.exp(case.residual(target))
    ).correction_
    return correction


def estimate(
    table: Table,
    setting: Setting,
    prior: Prior,
    correction: Correction | None,
    target: str = TIME,
) -> tuple[Array, Array, str]:
    """The log of the factor on the analytic value, half its 90% interval, and what it rests on."""
    hints = prior.hints(setting, target, table)
    if correction is None:
        return hints.estimate, hints.half_width, hints.source
    return *correction({**table, **hints.columns}), "runs"
