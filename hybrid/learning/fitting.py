"""Fits and applies a correction together with the prior that it starts from."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kernelcast.analytic.arrays import Array
from kernelcast.features.hooks import CERTAIN, PEAK
from kernelcast.learning.cases import TIME, Case, Setting, analytic
from kernelcast.learning.inputs import Table
from kernelcast.learning.prior import Prior
from kernelcast.learning.residual import Correction, Expectation

# Where runs beat the peaks, predictions may go this far below the one that does so most.
_BEYOND_FASTEST = 0.5


def learn(
    case: Case, prior: Prior, seed: int, target: str = TIME, *, calibrate: bool = True
) -> Correction:
    from kernelcast.learning.regressor import HybridRegressor

    case = case.with_target(target)
    hints, base = prior.hints(case.setting, target, case.table), analytic(case.table, target)
    regressor = HybridRegressor(
        "base",
        Expectation(hints.shares, float(np.median(hints.deviation)), target == TIME),
        calibrate,
        seed,
    )
    correction: Correction = regressor.fit(
        {**case.table, **hints.columns, "base": base}, base * np.exp(case.residual(target))
    ).correction_
    if target != TIME or CERTAIN not in case.table:
        return correction
    fastest = np.min(case.measured[TIME] / np.maximum(case.table[CERTAIN], 1e-12))
    return replace(correction, below_peak=float(np.log(_BEYOND_FASTEST * fastest)) * (fastest < 1))


class Estimate(NamedTuple):
    """Logarithms of factors on the analytic value, with a 90% interval, and what they rest on."""

    mean: Array
    low: Array
    high: Array
    source: str


def estimate(
    table: Table,
    setting: Setting,
    prior: Prior,
    correction: Correction | None,
    target: str = TIME,
) -> Estimate:
    hints = prior.hints(setting, target, table)
    mean, (below, above), source = hints.estimate, hints.reach, hints.source
    if correction:
        mean, below = correction({**table, **hints.columns})
        above, source = below, "runs"
    low, high = mean - below, mean + above
    if target == TIME and CERTAIN in table:
        # Runs may show that a guess of ours was too high, or that the card beats its datasheet.
        peak, certain = (
            np.log(np.maximum(table[name] / table["analytic_ms"], 1e-9)) for name in (PEAK, CERTAIN)
        )
        if correction:
            certain += correction.below_peak
        bounded = np.maximum(mean, certain if source in ("runs", "transfer") else peak)
        mean, low, high = bounded, np.maximum(low, certain), high + bounded - mean
    return Estimate(mean, low, high, source)
