"""Builds a prior from cases, and calibrates its intervals on cases that it has not seen."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from kernelcast.analytic.arrays import Array
from kernelcast.features.hooks import FEATURE
from kernelcast.learning.cases import Case, Setting
from kernelcast.learning.inputs import CYCLES, PARAMETER, Table, encoding, named
from kernelcast.learning.prior import Calibration, Expert, Pool, Prior, pool_key
from kernelcast.learning.residual import COVERAGE
from kernelcast.learning.trees import fit_trees
from kernelcast.learning.weights import fit_weights

_POOL_ROWS, _CALIBRATION_ROWS = 400, 200
# All runs of one family tell as much about other kernels as this many independent runs would.
_FAMILY_WEIGHT = 6.0
_FOLDS = 5
# Two public cards of one model differ by about this much, in log time.
_NARROWEST = 0.25
# A share that is chosen on few families is mostly luck. With this many, half of it is used.
_FAMILIES_FOR_HALF = 8
_SHARES = np.linspace(0.1, 1, 10)


def fit_expert(setting: Setting, target: str, table: Table, residual: Array) -> Expert:
    encode, offset = encoding(table, (PARAMETER,)), float(np.median(residual))
    rounds, depth = (
        int(np.interp(len(residual), [100, 5000], ends)) for ends in ([40, 160], [4, 8])
    )
    trees = fit_trees(
        encode(table),
        residual - offset,
        0,
        rounds,
        eta=0.2,
        max_depth=depth,
        gamma=2e-4,
        min_child_weight=0.3,
    )
    constants = {
        name: float(table[name][0])
        for name in named(table, PARAMETER)
        if name not in encode.names and table[name].dtype.kind in "iuf"
    }
    return Expert(setting, target, encode, constants, offset, trees)


def _balance(cases: Sequence[Case]) -> Array:
    """A weight for each row, such that each family weighs one."""
    members = Counter(case.family for case in cases)
    return np.concatenate(
        [np.full(len(case), 1 / len(case) / members[case.family]) for case in cases]
    )


def fit_pool(cases: Sequence[Case], target: str, earlier: Prior, share: float = 1.0) -> Pool:
    """What the cases, which share a pool key, add to the pools of `earlier`."""
    cases = [case.sample(_POOL_ROWS) for case in cases]
    names = named(cases[0].table, FEATURE) + named(cases[0].table, CYCLES)
    table = {name: np.concatenate([case.table[name] for case in cases]) for name in names}
    residual = np.concatenate(
        [c.residual(target) - earlier.pooled(c.setting, target, c.table) for c in cases]
    )
    sample_weight = _balance(cases) * min(_FAMILY_WEIGHT, len(residual))
    weights, encode = (
        fit_weights(table, residual, {}, 0.5, sample_weight),
        encoding(table, (FEATURE,)),
    )
    trees = fit_trees(
        encode(table), residual - weights(table), 0, 40, sample_weight,
        eta=0.05, max_depth=4, colsample_bytree=0.3, reg_lambda=3.0, min_child_weight=0.3,
    )  # fmt: skip
    return Pool(encode, weights, trees, share)


def _calibrate(checks: Sequence[tuple[Case, Array, Array]], caution: float = 1.0) -> Calibration:
    """`checks` holds hidden cases, each with its residuals and the estimates of them."""
    weights = _balance([case for case, _, _ in checks])
    truth, estimate = (np.concatenate([check[part] for check in checks]) for part in (1, 2))
    errors = np.abs(truth - _SHARES[:, None] * estimate)
    best = int((np.sqrt(errors + 0.01) @ weights).argmin())  # the root heeds typical errors most
    share = caution * float(_SHARES[best])
    width = np.quantile(
        np.abs(truth - share * estimate), COVERAGE, weights=weights, method="inverted_cdf"
    )
    return Calibration(share, max(float(width), _NARROWEST))


class PriorBuilder:
    """Builds priors from subsets of the same cases, and fits nothing twice."""

    def __init__(self) -> None:
        self._pools: dict[tuple[str, ...], Pool] = {}
        self._experts: dict[tuple[str, str], Expert] = {}

    def _pool(self, cases: Sequence[Case], target: str) -> Pool:
        key = (target, *(case.name for case in cases))
        if key not in self._pools:
            self._pools[key] = fit_pool(cases, target, Prior())
        return self._pools[key]

    def _experts_of(self, cases: Iterable[Case], target: str) -> list[Expert]:
        found = []
        for case in cases:
            if (case.name, target) not in self._experts:
                self._experts[case.name, target] = fit_expert(
                    case.setting, target, case.table, case.residual(target)
                )
            found.append(self._experts[case.name, target])
        return found

    def build(
        self,
        cases: Sequence[Case],
        only: Case | None = None,
        targets: Sequence[str] | None = None,
    ) -> Prior:
        """A prior that has seen these cases and no others. With `only`, just what that case
        needs, and the experts of its kernel.
        """
        prior = Prior()
        for target in targets or sorted({target for case in cases for target in case.measured}):
            usable = [c.with_target(target) for c in cases if target in c.measured]
            usable = [case for case in usable if len(case)]
            groups: dict[str, list[Case]] = defaultdict(list)
            for case in usable:
                groups[pool_key(case.setting, target)].append(case)
            same = [c for c in usable if only is not None and c.fingerprint == only.fingerprint]
            prior.experts.extend(self._experts_of(same, target))
            for key, group in groups.items():
                if only is None or key == pool_key(only.setting, target):
                    prior.calibrations.update(
                        self._calibrations(key, group, target, transfer=only is None or bool(same))
                    )
                    share = prior.calibrations[key].share
                    prior.pools[key] = [replace(self._pool(group, target), share=share)]
        return prior

    def _calibrations(
        self, key: str, cases: list[Case], target: str, *, transfer: bool
    ) -> dict[str, Calibration]:
        """Hide some families at a time; or some devices, where all cases are of one family."""
        by_family = len({case.family for case in cases}) > 1
        labels = [case.family if by_family else case.setting.device for case in cases]
        folds = [sorted(set(labels)).index(label) % _FOLDS for label in labels]
        checks = []
        for case, fold in zip(cases, folds, strict=True):
            rest = [other for other, its in zip(cases, folds, strict=True) if its != fold]
            some = case.sample(_CALIBRATION_ROWS)
            pooled = self._pool(rest, target)(some.table) if rest else np.zeros(len(some))
            checks.append((some, some.residual(target), pooled))
        families = len({case.family for case in cases})
        caution = families / (families + _FAMILIES_FOR_HALF) if by_family else 1.0
        found = {key: _calibrate(checks, caution)}
        by_relation = defaultdict(list)
        for some, residual, pooled in checks if transfer else ():
            left = residual - found[key].share * pooled
            siblings = [c for c in cases if c.fingerprint == some.fingerprint]
            for relation in ("device", "architecture", "family"):
                if any(some.setting.relation(c.setting) == relation for c in siblings):
                    hints = Prior(experts=self._experts_of(siblings, target)).hints(
                        some.setting, target, some.table
                    )
                    by_relation[relation].append((some, left, hints.estimate - (residual - left)))
                siblings = [c for c in siblings if some.setting.relation(c.setting) != relation]
        return found | {f"{key}/{name}": _calibrate(part) for name, part in by_relation.items()}
