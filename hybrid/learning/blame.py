"""Why a kernel's runs differ from the estimate, in a form that carries over to other devices.

The difference is shared between a factor on all the work, a factor on each component, and noise.
Each takes what its prior deviation and its part of the time make most probable. So a kernel that
was slow where arithmetic bound it is not thought slow where memory does.
"""

from dataclasses import dataclass

import numpy as np

from kernelcast.analytic.arrays import Array
from kernelcast.learning.inputs import CYCLES, Table, guessed, named, stacked

_LAUNCH = f"{CYCLES}launch"
# Prior deviations, in log time. The work's grows with the share that is guessed.
_WORK, _GUESSED_WORK = 0.02, 1.5
_COMPONENT, _NOISE = 0.27, 0.08
_BETTER_KNOWN = {_LAUNCH: 0.1, f"{CYCLES}dram": 0.03}
# Components combine as a norm of this order, and the launch adds to them.
_ORDER = 3
_STEPS = 12


@dataclass(frozen=True)
class Blame:
    """Logarithms of factors: on all but the launch, and on single components."""

    work: float
    components: dict[str, float]

    def __call__(self, table: Table) -> Array:
        """The logarithm of the factor on the time."""
        names = named(table, CYCLES)
        own = np.array([self.components.get(name, 0.0) for name in names])
        return _evaluate(table, names, np.append(own, self.work))[0]

    def of_work_alone(self) -> "Blame":
        """What holds under another family's model."""
        return Blame(self.work, {})


def _evaluate(table: Table, names: list[str], logs: Array) -> tuple[Array, Array]:
    """The effect of a factor for each name and one for the work, and its Jacobian."""
    is_launch, factors = np.array([name == _LAUNCH for name in names], bool), np.exp(logs[:-1])
    cycles = np.fmax(stacked(table, names), 0) + 1e-9
    launch, powers = cycles * is_launch, (cycles * ~is_launch) ** _ORDER
    before, after = (one.sum(axis=1) + 1e-40 for one in (powers, powers * factors**_ORDER))
    work = after ** (1 / _ORDER) * np.exp(logs[-1])
    total = work + launch @ factors
    parts = powers * factors**_ORDER * (work / after)[:, None] + launch * factors
    effect = np.log(total / (before ** (1 / _ORDER) + launch.sum(axis=1)))
    return effect, np.column_stack([parts, work]) / total[:, None]


def fit_blame(table: Table, residual: Array) -> Blame:
    """The most probable causes of the residuals' median."""
    names = named(table, CYCLES)
    work = _WORK + _GUESSED_WORK * np.sqrt(guessed(table).mean())
    variances = np.array([*(_BETTER_KNOWN.get(name, _COMPONENT) for name in names), work]) ** 2
    logs = np.zeros(len(variances))
    for _ in range(_STEPS):  # damped Gauss-Newton
        effect, jacobian = _evaluate(table, names, logs)
        slope = jacobian.mean(axis=0)
        missing = np.median(residual - effect) + slope @ logs
        logs = (logs + variances * slope * missing / (variances @ slope**2 + _NOISE**2)) / 2
    return Blame(float(logs[-1]), dict(zip(names, logs[:-1].tolist(), strict=True)))
