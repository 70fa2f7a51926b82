"""A fitted estimate of log(measured / analytic), with its 90% interval."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from kernelcast.analytic.arrays import Array
from kernelcast.features.hooks import FEATURE
from kernelcast.learning.inputs import HINT, PARAMETER, Encoding, Table, encoding, rows_of
from kernelcast.learning.process import Process, fit_process
from kernelcast.learning.trees import Trees, fit_trees
from kernelcast.learning.weights import Weights, fit_weights

# An interval holds this share of runs: that many standard deviations of a normal distribution.
COVERAGE, Z90 = 0.9, 1.645
# The process and the weights see at most this many runs. The trees see all.
_PROCESS_RUNS, _WEIGHT_RUNS = 400, 4000
# With more runs than this, one held-out part calibrates instead of cross-validation.
_FOLDED_RUNS = 1500
_FOLDS, _CHECKED_RUNS = 4, 20_000
# What holds until cross-validation says otherwise.
_TREE_SHARE, _TYPICAL_WIDTH = 0.45, 2.15
_FEWEST_FOR_TREES = 12
# The expected squared distance between two runs, from each kind of input.
_REACH = {FEATURE: 0.5, PARAMETER: 0.15, HINT: 0.4}


@dataclass(frozen=True)
class Correction:
    encoding: Encoding
    weights: Weights
    process: Process
    trees: Trees | None
    # The trees' part in the blend with the process.
    tree_share: float
    # Half the interval, in the process's standard deviations.
    width: float

    def stages(self, table: Table) -> tuple[Array, Array, Array, Array]:
        """The weights' estimate, what the process and the trees would add, and the deviation."""
        raw = self.encoding(table)
        smooth, deviation = self.process(
            self.encoding.within(raw), raw, self.weights.sensitivity(table)
        )
        stepped = self.trees(raw) if self.trees else np.zeros(len(raw))
        return self.weights(table), smooth, stepped, deviation

    def __call__(self, table: Table) -> tuple[Array, Array]:
        """The estimate, and half the width of its interval."""
        weighted, smooth, stepped, deviation = self.stages(table)
        return weighted + smooth + self.tree_share * (stepped - smooth), self.width * deviation


@dataclass(frozen=True)
class Expectation:
    """What is expected before any run: each hint's share, and how far off their sum is."""

    trust: Mapping[str, float] = field(default_factory=dict)
    deviation: float = 0.5
    # Whether a run that is unlike all the others may be a mistake. A timing may; an area is not.
    has_outliers: bool = True


def fit_correction(
    table: Table, residual: Array, expected: Expectation, seed: int, *, calibrate: bool = True
) -> Correction:
    """Fit all stages. Cross-validation of the whole fit weighs them and sizes the interval."""
    order = np.random.default_rng(seed).permutation(len(residual))
    table, residual, count = rows_of(table, order), residual[order], len(order)
    fitted = _fit(table, residual, expected, seed)
    if not calibrate or count < 2 * _FOLDS:
        return fitted
    rows = np.arange(count)
    folds = (
        [rows[i::_FOLDS] for i in range(_FOLDS)]
        if count <= _FOLDED_RUNS
        else [rows[: min(count // 4, 3000)]]
    )
    parts = []
    for fold in folds:
        rest = np.delete(rows, fold)[:_CHECKED_RUNS]
        weighted, smooth, stepped, deviation = _fit(
            rows_of(table, rest), residual[rest], expected, seed
        ).stages(rows_of(table, fold))
        parts.append([residual[fold] - weighted - smooth, smooth - stepped, deviation])
    errors, difference, deviations = np.concatenate(parts, axis=1)
    shares = np.linspace(0, 1, 21)[: 21 if fitted.trees else 1]
    loss = np.minimum(np.abs(errors + np.outer(shares, difference)), 1).mean(axis=1) + 1e-9
    belief = np.exp(
        -len(errors) * np.log(loss / loss.min()) / 2 - ((shares - _TREE_SHARE) / 0.3) ** 2 / 2
    )
    share = float(belief @ shares / belief.sum())
    return replace(
        fitted, tree_share=share, width=_width(np.abs(errors + share * difference) / deviations)
    )


def _fit(table: Table, residual: Array, expected: Expectation, seed: int) -> Correction:
    weights = fit_weights(
        rows_of(table, slice(_WEIGHT_RUNS)),
        residual[:_WEIGHT_RUNS],
        expected.trust,
        expected.deviation,
    )
    encode = encoding(table)
    inputs, target = encode(table), residual - weights(table)
    kinds = [name[: name.index(".") + 1] for name in encode.names]
    relevance = np.sqrt([_REACH[kind] / kinds.count(kind) for kind in kinds])
    some = slice(_PROCESS_RUNS)
    slopes = weights.sensitivity(rows_of(table, some))
    process = fit_process(
        inputs[some],
        slopes,
        target[some],
        relevance,
        expected.deviation,
        robust=expected.has_outliers,
    )
    if len(target) < _FEWEST_FOR_TREES:
        return Correction(encode, weights, process, None, 0.0, _TYPICAL_WIDTH)
    return Correction(
        encode,
        weights,
        process,
        _boost(inputs, target, seed, robust=expected.has_outliers),
        _TREE_SHARE,
        _TYPICAL_WIDTH,
    )


def _boost(inputs: Array, target: Array, seed: int, *, robust: bool) -> Trees:
    size = np.log10(len(target))
    rounds = int(np.interp(size, [1, 2.3, 3, 4.5], [40, 80, 200, 500]))
    depth = int(np.interp(size, [1, 2.3, 3, 4.5], [3, 5, 6, 9]))
    settings = {"eta": 0.08, "max_depth": depth, "colsample_bynode": 0.3, "min_child_weight": 1.5}
    if not robust:  # a single run may have a leaf of its own
        rounds = rounds * 3 // 2
        settings = {
            "eta": 0.1,
            "max_depth": depth + 1,
            "colsample_bynode": 0.4,
            "min_child_weight": 0.5,
        }
    return fit_trees(inputs, target, seed, rounds, None, robust=robust, subsample=0.8, **settings)


def _width(scores: Array) -> float:
    """The conformal quantile, drawn towards a typical one while there are few runs."""
    count = len(scores)
    seen = float(np.quantile(scores, min(COVERAGE * (count + 1) / count, 1)))
    return (count * seen + 20 * _TYPICAL_WIDTH) / (count + 20)
