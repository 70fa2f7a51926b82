"""Each kernel's own interval: quantile trees, widened by conformal calibration."""

from dataclasses import dataclass
from typing import Any

from kernelcast.analytic.arrays import Array, at
from kernelcast.analytic.tracing import np
from kernelcast.features.hooks import FEATURE
from kernelcast.learning.inputs import Encoding, Table, assumed, encoding
from kernelcast.learning.residual import COVERAGE
from kernelcast.learning.trees import Trees, fit_trees

# Neither end comes closer to the estimate than this, in log time.
_NEAREST = 0.08
# The trees learn a quantile that has more runs beyond it than the interval's own, and is steadier.
_QUANTILE = 0.88
_TREES: dict[str, Any] = {
    "eta": 0.05,
    "max_depth": 2,
    "colsample_bynode": 0.3,
    "min_child_weight": 30.0,
}
_ROUNDS = 60
# The analytic models were shaped on most of these kernels, and err a little more on others.
_COVERAGE = COVERAGE + 0.015


@dataclass(frozen=True)
class Spread:
    encoding: Encoding
    # How far runs fall below the estimate, and above it.
    ends: list[Trees]
    # What both need more to cover, by how much is assumed.
    margins: Array

    def __call__(self, table: Table) -> Array:
        """Both distances in log time, as 2 x rows."""
        margin = at(self.margins, assumed(table))
        return np.asarray(
            np.maximum(_distances(self.ends, self.encoding(table)) + margin, _NEAREST)
        )


def _distances(ends: list[Trees], inputs: Array) -> Array:
    return np.array([end(inputs) for end in ends])


def _fit_ends(inputs: Array, errors: Array, weights: Array) -> list[Trees]:
    return [
        fit_trees(inputs, side * errors, 0, _ROUNDS, weights, quantile=_QUANTILE, **_TREES)
        for side in (-1, 1)
    ]


def fit_spread(table: Table, errors: Array, weights: Array, folds: Array) -> Spread:
    """From errors on hidden families. `folds` keeps each family together."""
    encode, level = encoding(table, (FEATURE,)), assumed(table)
    inputs, scores = encode(table), np.zeros(len(errors))
    for own in (folds == fold for fold in np.unique(folds)):
        below, above = _distances(_fit_ends(inputs[~own], errors[~own], weights[~own]), inputs[own])
        scores[own] = np.maximum(-errors[own] - below, errors[own] - above)
    groups = [(level == value) | (value not in level) for value in range(3)]
    margins = [covering(scores[rows], weights[rows], _COVERAGE) for rows in groups]
    return Spread(encode, _fit_ends(inputs, errors, weights), np.array(margins))


def covering(scores: Array, weights: Array, share: float = COVERAGE) -> float:
    """The score that this share of the weight stays under."""
    return float(np.quantile(scores, share, weights=weights, method="inverted_cdf"))
