"""One split's errors: ours, the analytic model's and the black boxes'."""

from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from kernelcast.analytic.arrays import Array
from kernelcast.evaluation.baselines import black_boxes, raw_parameters
from kernelcast.learning.cases import TIME, Case
from kernelcast.learning.fitting import estimate, learn
from kernelcast.learning.prior import Prior

BLACK_BOXES = ("xgboost", "extra_trees", "gaussian_process")
_FOLDED_RUNS = 200


@dataclass(frozen=True)
class Outcome:
    """Times for runs that nothing was fitted to: `measured`, and each model's under its name."""

    times: dict[str, Array]
    # The ends of the 90% interval, as 2 x runs, for `hybrid` and `gaussian_process`.
    intervals: dict[str, Array]

    def metrics(self) -> dict[str, float]:
        from scipy.stats import spearmanr

        measured = self.times["measured"]
        metrics: dict[str, float] = {}
        for name, predicted in self.times.items():
            if name != "measured":
                errors = 100 * np.abs(predicted / measured - 1)
                metrics |= {
                    f"{name}_mape": errors.mean(),
                    f"{name}_median_error": np.median(errors),
                }
            if name in ("hybrid", "analytic") and np.ptp(predicted) > 0 < np.ptp(measured):
                metrics[f"{name}_rank_correlation"] = spearmanr(predicted, measured)[0]
        for name, (low, high) in self.intervals.items():
            metrics[f"{name}_coverage"] = 100 * ((low <= measured) & (measured <= high)).mean()
            metrics[f"{name}_interval_ratio"] = np.median(high / low)
        return {name: float(value) for name, value in metrics.items()}


def with_gain(metrics: dict[str, float]) -> dict[str, float]:
    """Add the best black box, and its error over ours."""
    errors = [
        metrics[f"{name}_mape"]
        for name in BLACK_BOXES
        if np.isfinite(metrics.get(f"{name}_mape", np.nan))
    ]
    if not errors:
        return metrics
    return metrics | {
        "black_box_mape": min(errors),
        "gain": min(errors) / max(metrics["hybrid_mape"], 1e-9),
    }


def outcome(case: Case, prior: Prior, train: Array, test: Array, seed: int) -> Outcome:
    """Fit everything on the training rows alone, and predict the test rows."""
    hidden = case.take(test)
    times = {"measured": hidden.measured[TIME], "analytic": hidden.table["analytic_ms"]}
    intervals = {}
    with threadpool_limits(1, "blas"):
        correction = learn(case.take(train), prior, seed) if len(train) else None
        found = estimate(hidden.table, case.setting, prior, correction)
        times["hybrid"] = times["analytic"] * np.exp(found.mean)
        intervals["hybrid"] = times["analytic"] * np.exp([found.low, found.high])
        if len(train) > 1:
            times |= black_boxes(raw_parameters(case.table), case.measured[TIME], train, test, seed)
            intervals["gaussian_process"] = times.pop("interval")
    return Outcome(times, intervals)


def held_out(case: Case, prior: Prior, seed: int) -> Outcome:
    """Five-fold cross-validation; with many runs, only its first fold."""
    order = np.random.default_rng(seed).permutation(len(case))
    folds = np.array_split(order, min(5, len(case)))[: 5 if len(case) <= _FOLDED_RUNS else 1]
    parts = [outcome(case, prior, order[~np.isin(order, fold)], fold, seed) for fold in folds]
    return Outcome(
        {name: np.concatenate([part.times[name] for part in parts]) for name in parts[0].times},
        {name: np.hstack([p.intervals[name] for p in parts]) for name in parts[0].intervals},
    )
