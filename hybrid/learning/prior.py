"""What is known before a kernel has run on a device.

A pool is one regression over many kernels. An expert is a regression on one kernel's runs on one
of the user's devices, and serves that kernel on others. Their estimates enter the learner as hints.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from kernelcast.analytic.arrays import Array, row_count
from kernelcast.analytic.tracing import np
from kernelcast.learning.blame import Blame
from kernelcast.learning.cases import Setting
from kernelcast.learning.inputs import HINT, Encoding, Table, rows_of
from kernelcast.learning.likeness import Likeness
from kernelcast.learning.residual import Z90
from kernelcast.learning.spread import Spread
from kernelcast.learning.trees import Trees
from kernelcast.learning.weights import Weights

# An expert's weight in the average, by its relation to the device. The pool's is 1.
_EXPERT_WEIGHTS = {"device": 300.0, "architecture": 20.0, "family": 4.0, "other": 0.02}
# Among those of one relation, weights fall with the square of the devices' distance plus this.
_NEAR = 0.1
# How much a parameter that an expert only saw at one value lowers its cover, for each e-fold.
_OFF_CONSTANT = 0.25
POOLED = f"{HINT}prior"
ANY_DEVICE = ""
# The shrinkages of an estimate that calibration chooses among.
SHARES = np.linspace(0.1, 1, 10)


@dataclass(frozen=True)
class Calibration:
    """The shrinkage of an estimate that did best on hidden runs, and half its 90% interval."""

    share: float
    half_width: float
    # With many families, each row has an interval of its own.
    spread: Spread | None = None


# Where nothing has calibrated them, the interval is a factor of 3 either way.
UNCALIBRATED = Calibration(1.0, 1.1)


@dataclass(frozen=True)
class Pool:
    encoding: Encoding
    # None where the families are so many that the trees do better alone.
    weights: Weights | None
    trees: Trees
    # How much of it carries over to other kernels.
    share: float
    # None where it has too few families to tell what is unlike them, or so many that nothing is.
    likeness: Likeness | None = None
    # For an operator: the values of some features that it holds for, and there half the 90%
    # interval, by device.
    scope: dict[str, list[float]] = field(default_factory=dict)
    half_widths: dict[str, float] = field(default_factory=dict)

    def covers(self, table: Table) -> Array:
        covered = np.full(row_count(table), bool(self.share))
        for name, values in self.scope.items():
            covered = covered & (table[name][:, None] == values).any(axis=1)
        return covered

    def shares(self, table: Table) -> Array:
        """For each row. It knows nothing about a design that is unlike all of its own."""
        return self.share * (self.likeness(table) if self.likeness else np.ones(row_count(table)))

    def __call__(self, table: Table) -> Array:
        if not (covered := self.covers(table)).all():
            estimate = np.zeros(len(covered))
            if covered.any():
                estimate[covered] = self(rows_of(table, covered))
            return estimate
        weighted = self.weights(table) if self.weights else 0.0
        return np.asarray(self.shares(table) * (weighted + self.trees(self.encoding(table))))


@dataclass(frozen=True)
class Expert:
    """It needs no analysis on its own device. Its trees read only the configuration."""

    setting: Setting
    target: str
    encoding: Encoding
    constants: dict[str, float]
    # Its runs' median, less what the blame explains of it.
    offset: float
    blame: Blame
    # What is left of each run. None where they are all of one configuration.
    trees: Trees | None

    def cover(self, table: Table) -> Array:
        """How well its runs cover each row, from 0 to 1."""
        inputs = self.encoding(table)
        beyond = np.abs(inputs - self.encoding.within(inputs)).sum(axis=1)
        for name, value in self.constants.items():
            if name in table and table[name].dtype.kind in "iuf":
                beyond += _OFF_CONSTANT * np.abs(np.arcsinh(table[name]) - np.arcsinh(value))
        return np.asarray(np.maximum(np.exp(-2 * beyond), 0.01))

    def __call__(self, table: Table, pooled: Array, relation: str) -> tuple[Array, Array]:
        """Two parts of its estimate: what carries over whole, and what only in part."""
        blame = self.blame.of_work_alone() if relation == "other" else self.blame
        shape = self.offset + self.trees(self.encoding(table)) if self.trees else pooled
        return blame(table), shape


@dataclass(frozen=True)
class Hints:
    columns: dict[str, Array]
    # The prior mean of each column's coefficient.
    shares: dict[str, float]
    # The estimate when there are no runs, and how far its 90% interval reaches below and above.
    estimate: Array
    reach: Array
    source: str

    @property
    def deviation(self) -> Array:
        return np.asarray(self.reach.mean(axis=0) / Z90)


def pool_key(setting: Setting, target: str) -> str:
    return f"{setting.extractor}/{setting.toolchain}/{target}"


def transfer_key(key: str, relation: str, expert: Expert) -> str:
    return f"{key}/{relation if expert.trees else 'one run'}"


@dataclass(frozen=True)
class Prior:
    # Several pools under one key add up: each was fitted to what the earlier ones left.
    pools: dict[str, list[Pool]] = field(default_factory=dict)
    # All of the kernel that is to be predicted.
    experts: list[Expert] = field(default_factory=list)
    # By a pool's key, or by that key and `transfer_key`.
    calibrations: dict[str, Calibration] = field(default_factory=dict)

    def plus(self, experts: Sequence[Expert]) -> "Prior":
        return Prior(self.pools, [*self.experts, *experts], self.calibrations)

    def pools_for(self, setting: Setting, target: str) -> list[Pool]:
        key = pool_key(setting, target)
        return [*self.pools.get(key, []), *self.pools.get(f"{key}/{setting.architecture}", [])]

    def pooled(self, setting: Setting, target: str, table: Table) -> Array:
        pools = self.pools_for(setting, target)
        return sum((pool(table) for pool in pools), np.zeros(row_count(table)))

    def experts_for(self, target: str, table: Table) -> list[Expert]:
        return [
            expert
            for expert in self.experts
            if expert.target == target and all(name in table for name in expert.encoding.names)
        ]

    def _reach(self, setting: Setting, target: str, table: Table) -> Array:
        calibration = self.calibrations.get(pool_key(setting, target), UNCALIBRATED)
        reach = np.full((2, row_count(table)), calibration.half_width)
        if calibration.spread:
            return calibration.spread(table)
        for position, pool in enumerate(self.pools_for(setting, target)):
            if widths := pool.half_widths:
                own = widths.get(setting.device, widths[ANY_DEVICE])
                reach = np.where(pool.covers(table), own, reach)
            elif not position:  # wider for a kernel unlike any that it has seen
                inputs = pool.encoding(table)
                unlike = np.abs(inputs - pool.encoding.within(inputs)).sum(axis=1)
                reach = reach * (1 + 0.3 * np.tanh(unlike / 3))
        return reach

    def hints(self, setting: Setting, target: str, table: Table) -> Hints:
        key, pooled = pool_key(setting, target), self.pooled(setting, target, table)
        reach, experts = self._reach(setting, target, table), self.experts_for(target, table)
        columns = {POOLED: pooled} if key in self.pools else {}
        pools, shares = self.pools_for(setting, target), dict.fromkeys(columns, 1.0)
        is_outside = row_count(table) and all(p.scope and not p.covers(table).any() for p in pools)
        source = "prior" if columns and not is_outside else "analytic"
        if not experts:
            return Hints(columns, shares, pooled, reach, source)

        relations = [setting.relation(expert.setting) for expert in experts]
        weights = np.array([_EXPERT_WEIGHTS[relation] for relation in relations])
        apart = np.array([setting.distance(expert.setting) for expert in experts])
        closest = np.array([apart[weights == weight].min() for weight in weights])
        weights *= ((_NEAR + closest) / (_NEAR + apart)) ** 2
        cover = np.array([expert.cover(table) for expert in experts])
        levels, shapes = np.stack(
            [one(table, pooled, how) for one, how in zip(experts, relations, strict=True)], axis=1
        )
        nearest, row_weights = int(weights.argmax()), weights[:, None] * cover
        transfer = transfer_key(key, relations[nearest], experts[nearest])
        calibration = self.calibrations.get(transfer, UNCALIBRATED)
        level = np.average(levels, axis=0, weights=row_weights)
        average = (pooled + (row_weights * shapes).sum(axis=0)) / (1 + row_weights.sum(axis=0))
        expert_shares = calibration.share * weights / (1 + weights.sum())
        columns, shares = {POOLED: pooled + level}, {POOLED: 1 - expert_shares.sum()}
        for position, expert in enumerate(experts):
            name = f"{HINT}{expert.setting.device}#{position}"
            columns[name] = level + average + cover[position] * (shapes[position] - average)
            shares[name] = expert_shares[position]
        estimate = level + pooled + calibration.share * (average - pooled)
        if relations[nearest] == "other":
            return Hints(columns, shares, estimate, reach, source)
        covered = cover[weights == weights.max()].max(axis=0)
        reach += covered * (np.minimum(reach, calibration.half_width) - reach)
        return Hints(columns, shares, estimate, reach, "transfer")
