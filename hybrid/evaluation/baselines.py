"""The black boxes: what a user would fit to the raw parameters without kernelcast."""

import warnings
from typing import Any

import numpy as np

from kernelcast.analytic.arrays import Array
from kernelcast.learning.inputs import PARAMETER, Table, named
from kernelcast.learning.residual import Z90

# A Gaussian process is cubic in its runs.
_PROCESS_RUNS = 1000


def raw_parameters(table: Table) -> Array:
    columns = [table[name] for name in named(table, PARAMETER)] or [
        np.zeros(len(table["analytic_ms"]))
    ]
    coded = [
        np.unique(c.astype(str), return_inverse=True)[1] + 1 if c.dtype.kind in "OU" else c
        for c in columns
    ]
    return np.column_stack(coded).astype(float)


def logarithms(parameters: Array) -> Array:
    """Standardised logarithms, with columns that reach 0 shifted first."""
    logs = np.log2(parameters + np.maximum(1 - parameters.min(axis=0), 0))
    scaled: Array = (logs - logs.mean(axis=0)) / np.maximum(logs.std(axis=0), 1e-9)
    return scaled


def gaussian_process(seed: int) -> Any:
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

    kernel = ConstantKernel() * Matern(3.0, nu=2.5) + WhiteKernel(0.05)
    return GaussianProcessRegressor(kernel, normalize_y=True, random_state=seed)


def black_boxes(
    parameters: Array, time_ms: Array, train: Array, test: Array, seed: int
) -> dict[str, Array]:
    """Each black box's predictions for the test rows. The process also gives a 90% interval."""
    from sklearn.ensemble import ExtraTreesRegressor
    from sklearn.exceptions import ConvergenceWarning
    from xgboost import XGBRegressor

    target = np.log(time_ms)
    trees = {
        "xgboost": XGBRegressor(
            n_estimators=300,
            learning_rate=0.05,
            max_depth=4,
            subsample=0.8,
            random_state=seed,
            n_jobs=1,
        ),
        "extra_trees": ExtraTreesRegressor(
            100, max_leaf_nodes=20_000 if len(train) > 20_000 else None, random_state=seed
        ),
    }
    predicted = {
        name: np.exp(model.fit(parameters[train], target[train]).predict(parameters[test]))
        for name, model in trees.items()
    }
    logs, some = logarithms(parameters), train[:_PROCESS_RUNS]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        mean, deviation = (
            gaussian_process(seed)
            .fit(logs[some], target[some])
            .predict(logs[test], return_std=True)
        )
    return {
        **predicted,
        "gaussian_process": np.exp(mean),
        "interval": np.exp([mean - Z90 * deviation, mean + Z90 * deviation]),
    }
