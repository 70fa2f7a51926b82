"""The second stage for few runs: a Gaussian process, which also says how unsure it is."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kernelcast.analytic.arrays import Array, clamp
from kernelcast.learning.weights import SCATTER

_ROOT_3 = 3**0.5
# Hyperparameters are fitted on at most this many runs.
_TUNING_RUNS = 200
_ROWS_PER_PASS = 4096
# Expected log amplitudes, in units of the residual's spread: Matern part, additive part, noise.
_AMPLITUDES = np.log([0.8, 0.5, 0.15])
# Beyond the runs, even an input that seemed not to matter adds this much for each unit of spread.
_DRIFT = 0.02
_RELEVANCE_SPREAD = 0.7
_OVERSHOOT = 0.25


@dataclass(frozen=True)
class Process:
    """Its covariance sums a Matern, a term for each input alone, and the first stage's slopes."""

    inputs: Array
    slopes: Array
    # One over each input's length scale.
    relevance: Array
    amplitudes: Array
    coefficients: Array
    precision: Array

    def __call__(self, inputs: Array, unclipped: Array, slopes: Array) -> tuple[Array, Array]:
        """The mean, and the standard deviation of a new run."""
        means, variances = [], []
        for start in range(0, max(len(inputs), 1), _ROWS_PER_PASS):
            rows = slice(start, start + _ROWS_PER_PASS)
            linear = slopes[rows] @ self.slopes.T
            cross = linear + _covariance(inputs[rows], self.inputs, self.relevance, self.amplitudes)
            means.append(cross @ self.coefficients)
            own = (self.amplitudes**2).sum() + (slopes[rows] ** 2).sum(axis=1)
            beyond = (((unclipped[rows] - inputs[rows]) * self.relevance) ** 2).sum(axis=1)
            unexplained = np.maximum(
                own - (cross @ self.precision * cross).sum(axis=1), self.amplitudes[2] ** 2
            )
            drift = _DRIFT * np.minimum(
                np.abs(unclipped[rows] - inputs[rows]).max(axis=1, initial=0), 3
            )
            variances.append(
                unexplained + drift**2 + (self.amplitudes[:2] ** 2).sum() * beyond / (1 + beyond)
            )
        return clamp(np.concatenate(means), *self._limits), np.sqrt(np.concatenate(variances))

    @cached_property
    def _limits(self) -> tuple[float, float]:
        """Around a cliff the mean overshoots without bound, so it is kept near what was seen."""
        target = np.linalg.solve(self.precision, self.coefficients)
        margin = 0.1 + _OVERSHOOT * np.ptp(target)
        return target.min() - margin, target.max() + margin

    def left_out(self) -> tuple[Array, Array]:
        """Each training run's error and standard deviation, had it been left out."""
        diagonal = np.diag(self.precision)
        return self.coefficients / diagonal, diagonal**-0.5


def _distances(left: Array, right: Array) -> Array:
    squares = (left**2).sum(axis=1)[:, None] + (right**2).sum(axis=1) - 2 * left @ right.T
    distances: Array = _ROOT_3 * np.sqrt(np.maximum(squares, 0))
    return distances


def _basis(inputs: Array) -> Array:
    """A few smooth functions of each input alone, whose products make the additive covariance."""
    waves = [
        0.8 * np.cos(0.7 * inputs),
        0.8 * np.sin(0.7 * inputs),
        0.6 * np.cos(1.8 * inputs),
        0.6 * np.sin(1.8 * inputs),
    ]
    return np.stack(waves)


def _additive(left: Array, right: Array, relevance: Array) -> Array:
    shares = np.tile(relevance**2 / max((relevance**2).sum(), 1e-12), 4)
    covariance: Array = np.hstack(list(_basis(left))) * shares @ np.hstack(list(_basis(right))).T
    return covariance


def _covariance(left: Array, right: Array, relevance: Array, amplitudes: Array) -> Array:
    distances = _distances(left * relevance, right * relevance)
    matern = (1 + distances) * np.exp(-distances)
    covariance: Array = amplitudes[0] ** 2 * matern + amplitudes[1] ** 2 * _additive(
        left, right, relevance
    )
    return covariance


def _inverse(matrix: Array) -> tuple[Array, float]:
    """The inverse of a covariance, and half its log determinant."""
    from scipy.linalg import lapack

    factor, _ = lapack.dpotrf(matrix + 1e-9 * np.eye(len(matrix)), lower=True)
    lower = np.tril(lapack.dpotri(factor, lower=True)[0])
    return lower + np.tril(lower, -1).T, float(np.log(np.abs(np.diag(factor))).sum())


def _tune(
    inputs: Array, slopes: Array, target: Array, extra_noise: Array, expected: Array
) -> Array:
    """The most probable log amplitudes and log relevances."""
    from scipy.optimize import minimize

    fixed, basis = slopes @ slopes.T + np.diag(extra_noise), _basis(inputs)
    flat = np.hstack(list(basis))

    def objective(logs: Array) -> tuple[float, Array]:
        (smooth, additive, noise), relevance = np.exp(2 * logs[:3]), np.exp(logs[3:])
        scaled = inputs * relevance
        distances = _distances(scaled, scaled)
        decay = smooth * np.exp(-distances)
        shares = relevance**2 / max((relevance**2).sum(), 1e-12)
        matern = (1 + distances) * decay
        covariance = fixed + matern + additive * (flat * np.tile(shares, 4)) @ flat.T
        precision, log_determinant = _inverse(covariance + noise * np.eye(len(target)))
        alpha = precision @ target
        pull = precision - np.outer(alpha, alpha)
        by_input = additive * shares * (pull @ flat * flat).sum(axis=0).reshape(4, -1).sum(axis=0)
        near = pull * decay
        by_length = -6 * (near.sum(axis=1) @ scaled**2 - (near @ scaled * scaled).sum(axis=0)) / 2
        gradient = np.concatenate(
            [
                [(pull * matern).sum(), by_input.sum(), noise * np.trace(pull)],
                by_length + by_input - shares * by_input.sum(),
            ]
        )
        stray = (logs - expected) / _RELEVANCE_SPREAD
        return (
            alpha @ target / 2 + log_determinant + stray @ stray / 2,
            gradient + stray / _RELEVANCE_SPREAD,
        )

    bounds = np.column_stack([expected - 4, expected + 4])
    best: Array = minimize(
        objective,
        expected,
        jac=True,
        method="L-BFGS-B",
        bounds=bounds,
        options={"maxfun": 25, "ftol": 1e-4},
    ).x
    return best


def fit_process(
    inputs: Array, slopes: Array, target: Array, relevance: Array, deviation: float, *, robust: bool
) -> Process:
    """`relevance` is what is expected of each input. The rows must be in random order."""
    count = len(target)
    spread = np.sqrt(
        (np.minimum(target**2, 1).sum() + 2 * (SCATTER * deviation) ** 2) / (count + 2)
    )
    logs = np.concatenate([_AMPLITUDES + np.log(spread), np.log(relevance)])

    def condition(logs: Array, extra_noise: Array) -> Process:
        amplitudes, relevance = np.exp(logs[:3]), np.exp(logs[3:])
        covariance = slopes @ slopes.T + _covariance(inputs, inputs, relevance, amplitudes)
        precision = _inverse(covariance + np.diag(amplitudes[2] ** 2 + extra_noise))[0]
        return Process(inputs, slopes, relevance, amplitudes, precision @ target, precision)

    def outliers(logs: Array) -> Array:
        """A run that the others cannot explain gets noise of its own, so that it pulls on none."""
        extra_noise = np.zeros(count)
        for _ in range(3 if robust else 0):
            errors, deviations = condition(logs, extra_noise).left_out()
            extra_noise = np.maximum(errors**2 - 9 * (deviations**2 - extra_noise), 0)
        return extra_noise

    some = slice(_TUNING_RUNS)
    logs = _tune(inputs[some], slopes[some], target[some], outliers(logs)[some], logs)
    return condition(logs, outliers(logs))
