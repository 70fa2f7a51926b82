"""The learner as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from kernelcast.analytic.arrays import Array
from kernelcast.learning.residual import Expectation, fit_correction


class HybridRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Learns log(y / X[base]): component weights, then XGBoost blended with a Gaussian process.

    X is a DataFrame or a dict of arrays. Beside `base`, it may have `cycles.*`, `feature.*`,
    `parameter.*` and `hint.*` columns. `expected` is the prior.
    """

    def __init__(
        self,
        base: str = "analytic_ms",
        expected: Expectation | None = None,
        calibrate: bool = True,
        random_state: int = 0,
    ) -> None:
        self.base = base
        self.expected = expected
        self.calibrate = calibrate
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        table = _table(X)
        residual = np.log(np.asarray(y, dtype=float) / table[self.base])
        # The matrices are small. Threads would slow them, and make results depend on the machine.
        with threadpool_limits(1, "blas"):
            self.correction_ = fit_correction(
                table,
                residual,
                self.expected or Expectation(),
                self.random_state,
                calibrate=self.calibrate,
            )
        return self

    def predict(self, X: Any) -> Array:
        check_is_fitted(self)
        table = _table(X)
        predicted: Array = table[self.base] * np.exp(self.correction_(table)[0])
        return predicted


def _table(X: Any) -> dict[str, Array]:
    return {str(name): np.asarray(column) for name, column in X.items()}
