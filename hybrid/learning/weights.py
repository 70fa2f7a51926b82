"""The first stage: a factor for each component of the analytic model, and a share for each hint.

It has few numbers and each has a meaning, so it is the stage that extrapolates.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from kernelcast.analytic.arrays import Array, clamp, row_count
from kernelcast.learning.inputs import CYCLES, Table, named, stacked

# Components combine as this norm: between their sum and their maximum.
_POWER = 2.0
# How far a log factor, a hint's share and the stretch are expected to stray.
_FACTOR_SPREAD, _SHARE_SPREAD, _STRETCH_SPREAD = 0.4, 0.3, 0.15
# The part of the expected error that differs from run to run.
SCATTER = 0.35
_DEGREES_OF_FREEDOM = 3.0


@dataclass(frozen=True)
class Weights:
    components: list[str]
    hints: list[str]
    # The log scale, then a log factor for each component, a share for each hint, and the stretch.
    values: Array
    # How far each was expected to stray.
    spreads: Array
    # The least, the mean and the greatest log analytic time in training. Within them, the last
    # value stretches the analytic model's differences, or shrinks those that the runs do not show.
    span: Array

    def __call__(self, table: Table) -> Array:
        return _evaluate(self.values, *self._matrices(table))[0]

    def _matrices(self, table: Table) -> tuple[Array, Array]:
        loads = (np.fmax(stacked(table, self.components), 0) + 1e-9) ** _POWER
        low, mean, high = self.span
        level = clamp(_level(table), low, high) - mean
        return loads / loads.sum(axis=1, keepdims=True), np.column_stack(
            [stacked(table, self.hints), level]
        )

    def sensitivity(self, table: Table) -> Array:
        """How the result moves with each value, in units of that value's expected spread."""
        slopes: Array = _evaluate(self.values, *self._matrices(table))[1] * self.spreads
        return slopes


def _level(table: Table) -> Array:
    return np.log(table["analytic_ms"]) if "analytic_ms" in table else np.zeros(row_count(table))


def _evaluate(values: Array, loads: Array, hints: Array) -> tuple[Array, Array]:
    factors, shares = values[1 : 1 + loads.shape[1]], values[1 + loads.shape[1] :]
    weighted = loads * np.exp(_POWER * factors)
    total = weighted.sum(axis=1) if loads.shape[1] else np.ones(len(loads))
    slopes = np.column_stack([np.ones(len(loads)), weighted / total[:, None], hints])
    return values[0] + np.log(total) / _POWER + hints @ shares, slopes


def fit_weights(
    table: Table,
    residual: Array,
    trust: Mapping[str, float],
    deviation: float,
    importance: Array | None = None,
) -> Weights:
    """The most probable values under Student's t noise and priors."""
    components = named(table, CYCLES)
    expected = np.array([0.0] * (1 + len(components)) + [*trust.values(), 0.0])
    sureness = min(deviation / 0.5, 1.0) ** 0.5
    spreads = np.repeat(
        [deviation, _FACTOR_SPREAD * sureness, _SHARE_SPREAD * sureness, _STRETCH_SPREAD],
        [1, len(components), len(trust), 1],
    )
    level = _level(table)
    span = np.array([level.min(), level.mean(), level.max()])
    weights = Weights(components, list(trust), expected, spreads, span)
    matrices = weights._matrices(table)
    importance = np.ones(len(residual)) if importance is None else importance
    values = expected.copy()
    values[0] = np.median(residual - _evaluate(values, *matrices)[0]) * (len(residual) > 2)
    for _ in range(40):  # Gauss-Newton on reweighted squares
        fitted, slopes = _evaluate(values, *matrices)
        misfit, stray = residual - fitted, (values - expected) / spreads
        # With few runs the misfit understates the noise, so it is drawn towards a typical one.
        seen = 1.48 * np.median(np.abs(misfit))
        noise = np.sqrt(
            (len(misfit) * seen**2 + 4 * (SCATTER * deviation) ** 2) / (len(misfit) + 4)
        )
        by_run = importance * _student(misfit / noise) / noise**2
        by_value = _student(stray) / spreads**2
        curvature = slopes.T * by_run @ slopes + np.diag(by_value)
        step = np.linalg.solve(
            curvature, slopes.T @ (by_run * misfit) - by_value * (values - expected)
        )
        values = values + step * min(1.0, 0.4 / max(np.abs(step).max(), 1e-9))
        if np.abs(step).max() < 2e-3:
            break
    return Weights(components, list(trust), values, spreads, span)


def _student(z: Array) -> Array:
    weight: Array = (_DEGREES_OF_FREEDOM + 1) / (_DEGREES_OF_FREEDOM + z**2)
    return weight
