"""The first stage: a robust regression with a factor for each component of the analytic model.

With c_j the cycles of component j, h_i the hints and t the centred log analytic time, it models

    log(measured / analytic) = b + log(|exp(f) c| / |c|) + sum_i s_i h_i + e t

where |.| is the Euclidean norm, which lies between the components' sum and their maximum. The
exponent e stretches the analytic model's differences, or shrinks those that the runs do not show.
Noise and priors follow Student's t. It has few coefficients, so it is the stage that extrapolates.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from kernelcast.analytic.arrays import Array, clamp
from kernelcast.analytic.tracing import np
from kernelcast.learning.inputs import CYCLES, Table, log_time, named, stacked

# The prior deviations of f, s and e.
_FACTOR_DEVIATION, _SHARE_DEVIATION, _EXPONENT_DEVIATION = 0.4, 0.3, 0.15
# Under a prior whose error is smaller than this, those of f and s shrink too.
_TYPICAL_DEVIATION = 0.5
# The part of the prior's error that differs from run to run.
NOISE_SHARE = 0.35
_DEGREES_OF_FREEDOM = 3.0
# A normal distribution's deviation over its median absolute deviation.
_DEVIATION_PER_MAD = 1.48
_LONGEST_STEP, _CONVERGED_STEP = 0.4, 2e-3


@dataclass(frozen=True)
class Weights:
    components: list[str]
    hints: list[str]
    # b, f, s and e, and the prior deviation of each.
    coefficients: Array
    deviations: Array
    # The least, the mean and the greatest log analytic time in training. t stays within them.
    span: Array

    def __call__(self, table: Table) -> Array:
        return _evaluate(self.coefficients, *self.design(table))[0]

    def design(self, table: Table) -> tuple[Array, Array]:
        """Each component's share of the squared norm, and the columns h and t."""
        squares = (np.fmax(stacked(table, self.components), 0) + 1e-9) ** 2
        low, mean, high = self.span
        linear = [stacked(table, self.hints), clamp(log_time(table), low, high) - mean]
        return squares / squares.sum(axis=1, keepdims=True), np.column_stack(linear)

    def jacobian(self, table: Table) -> Array:
        """The derivative by each coefficient, times that coefficient's prior deviation."""
        scaled: Array = _evaluate(self.coefficients, *self.design(table))[1] * self.deviations
        return scaled


def _evaluate(coefficients: Array, shares: Array, linear: Array) -> tuple[Array, Array]:
    """The model's value and its Jacobian."""
    factors, slopes = np.split(coefficients[1:], [shares.shape[1]])
    weighted = shares * np.exp(2 * factors)
    total = weighted.sum(axis=1) if shares.shape[1] else np.ones(len(shares))
    jacobian = np.column_stack([np.ones(len(shares)), weighted / total[:, None], linear])
    return coefficients[0] + np.log(total) / 2 + linear @ slopes, jacobian


def fit_weights(
    table: Table,
    residual: Array,
    hint_shares: Mapping[str, float],
    deviation: float,
    sample_weight: Array | float = 1.0,
) -> Weights:
    """The most probable coefficients. `hint_shares` is the prior mean of s, and `deviation` the
    prior deviation of b.
    """
    components, times, count = named(table, CYCLES), log_time(table), len(residual)
    prior_mean = np.array([0.0] * (1 + len(components)) + [*hint_shares.values(), 0.0])
    shrink = min(deviation / _TYPICAL_DEVIATION, 1.0) ** 0.5
    deviations = np.repeat(
        [deviation, _FACTOR_DEVIATION * shrink, _SHARE_DEVIATION * shrink, _EXPONENT_DEVIATION],
        [1, len(components), len(hint_shares), 1],
    )
    span = np.array([times.min(), times.mean(), times.max()])
    weights = Weights(components, list(hint_shares), prior_mean, deviations, span)
    design, coefficients = weights.design(table), prior_mean.copy()
    coefficients[0] = np.median(residual - _evaluate(coefficients, *design)[0]) * (count > 2)
    for _ in range(40):  # Gauss-Newton on iteratively reweighted squares
        fitted, jacobian = _evaluate(coefficients, *design)
        errors, offset = residual - fitted, coefficients - prior_mean
        # Few runs understate the noise, so four pseudo-observations of the prior's join them.
        observed = _DEVIATION_PER_MAD * np.median(np.abs(errors))
        variance = (count * observed**2 + 4 * (NOISE_SHARE * deviation) ** 2) / (count + 4)
        run_precision = sample_weight * _student(errors / np.sqrt(variance)) / variance
        prior_precision = _student(offset / deviations) / deviations**2
        hessian = jacobian.T * run_precision @ jacobian + np.diag(prior_precision)
        gradient = jacobian.T @ (run_precision * errors) - prior_precision * offset
        step = np.linalg.solve(hessian, gradient)
        coefficients = coefficients + step * min(1, _LONGEST_STEP / max(np.abs(step).max(), 1e-9))
        if np.abs(step).max() < _CONVERGED_STEP:
            break
    return replace(weights, coefficients=coefficients)


def _student(z: Array) -> Array:
    """The weight under which least squares maximises Student's t likelihood."""
    weight: Array = (_DEGREES_OF_FREEDOM + 1) / (_DEGREES_OF_FREEDOM + z**2)
    return weight
