"""What is known before a kernel has run on a device.

A pool is one regression over many kernels. An expert is a regression on one kernel's runs on one
of the user's devices, and serves that kernel on others. Their estimates enter the learner as hints.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from kernelcast.analytic.arrays import Array, row_count
from kernelcast.learning.cases import Setting
from kernelcast.learning.inputs import HINT, Encoding, Table
from kernelcast.learning.trees import Trees
from kernelcast.learning.weights import Weights

# An expert's weight in the average, by its relation to the device. The pool's is 1.
_EXPERT_WEIGHTS = {"device": 300.0, "architecture": 20.0, "family": 4.0, "other": 0.02}
# How much a parameter that an expert only saw at one value lowers its cover, for each e-fold.
_OFF_CONSTANT = 0.25


@dataclass(frozen=True)
class Calibration:
    """The shrinkage of an estimate that did best on hidden runs, and half its 90% interval."""

    share: float
    half_width: float


# Where nothing has calibrated them, the interval is a factor of 3 either way.
UNCALIBRATED = Calibration(1.0, 1.1)


@dataclass(frozen=True)
class Pool:
    encoding: Encoding
    weights: Weights
    trees: Trees
    # How much of it carries over to other kernels.
    share: float

    def __call__(self, table: Table) -> Array:
        if not self.share:
            return np.zeros(row_count(table))
        estimate: Array = self.share * (self.weights(table) + self.trees(self.encoding(table)))
        return estimate


@dataclass(frozen=True)
class Expert:
    """It reads only the configuration, so it needs no analysis on its own device."""

    setting: Setting
    target: str
    encoding: Encoding
    constants: dict[str, float]
    offset: float
    trees: Trees

    def __call__(self, table: Table) -> tuple[Array, Array]:
        """Its estimate, and how well its runs cover each row, from 0 to 1."""
        inputs = self.encoding(table)
        beyond = np.abs(inputs - self.encoding.within(inputs)).sum(axis=1)
        for name, value in self.constants.items():
            if name in table and table[name].dtype.kind in "iuf":
                beyond += _OFF_CONSTANT * np.abs(np.arcsinh(table[name]) - np.arcsinh(value))
        return self.offset + self.trees(inputs), np.maximum(np.exp(-2 * beyond), 0.01)


@dataclass(frozen=True)
class Hints:
    columns: dict[str, Array]
    # The prior mean of each column's coefficient.
    shares: dict[str, float]
    # The estimate when there are no runs, and half its 90% interval.
    estimate: Array
    half_width: Array
    source: str


def pool_key(setting: Setting, target: str) -> str:
    return f"{setting.extractor}/{setting.toolchain}/{target}"


@dataclass(frozen=True)
class Prior:
    # Several pools under one key add up: each was fitted to what the earlier ones left.
    pools: dict[str, list[Pool]] = field(default_factory=dict)
    # All of the kernel that is to be predicted.
    experts: list[Expert] = field(default_factory=list)
    # By a pool's key, or by that key and the nearest expert's relation.
    calibrations: dict[str, Calibration] = field(default_factory=dict)

    def plus(self, experts: Sequence[Expert]) -> "Prior":
        return Prior(self.pools, [*self.experts, *experts], self.calibrations)

    def pooled(self, setting: Setting, target: str, table: Table) -> Array:
        pools = self.pools.get(pool_key(setting, target), [])
        return sum((pool(table) for pool in pools), np.zeros(row_count(table)))

    def experts_for(self, target: str, table: Table) -> list[Expert]:
        return [
            expert
            for expert in self.experts
            if expert.target == target and all(name in table for name in expert.encoding.names)
        ]

    def hints(self, setting: Setting, target: str, table: Table) -> Hints:
        key, pooled = pool_key(setting, target), self.pooled(setting, target, table)
        width = np.full(len(pooled), self.calibrations.get(key, UNCALIBRATED).half_width)
        columns: dict[str, Array] = {}
        for pool in self.pools.get(key, [])[:1]:  # wider for a kernel unlike any that it has seen
            inputs = pool.encoding(table)
            width *= 1 + 0.3 * np.tanh(
                np.abs(inputs - pool.encoding.within(inputs)).sum(axis=1) / 3
            )
            columns[f"{HINT}prior"] = pooled
        source, shares = "prior" if columns else "analytic", dict.fromkeys(columns, 1.0)
        experts = self.experts_for(target, table)
        if not experts:
            return Hints(columns, shares, pooled, width, source)

        relations = [setting.relation(expert.setting) for expert in experts]
        estimates, cover = np.stack([expert(table) for expert in experts], axis=1)
        weights = np.array([_EXPERT_WEIGHTS[relation] for relation in relations])
        nearest = relations[int(weights.argmax())]
        calibration = self.calibrations.get(f"{key}/{nearest}", UNCALIBRATED)
        row_weights = weights[:, None] * cover
        average = (pooled + (row_weights * estimates).sum(axis=0)) / (1 + row_weights.sum(axis=0))
        expert_shares = calibration.share * weights / (1 + weights.sum())
        shares = dict.fromkeys(shares, 1 - expert_shares.sum())
        for position, expert in enumerate(experts):
            name = f"{HINT}{expert.setting.device}#{position}"
            columns[name] = average + cover[position] * (estimates[position] - average)
            shares[name] = expert_shares[position]
        estimate = pooled + calibration.share * (average - pooled)
        if nearest == "other":
            return Hints(columns, shares, estimate, width, source)
        covered = cover[weights == weights.max()].max(axis=0)
        width += covered * (np.minimum(width, calibration.half_width) - width)
        return Hints(columns, shares, estimate, width, "transfer")
