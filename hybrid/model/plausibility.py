"""Refuses runs that cannot be of this spec on this device, and names the likely cause."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from kernelcast.analysis import Configurations, extract
from kernelcast.analytic.arrays import Array
from kernelcast.analytic.configurations import complete
from kernelcast.analytic.errors import KernelcastError
from kernelcast.analytic.kernel import Kernel
from kernelcast.analytic.spec.names import spelling
from kernelcast.datasets.runs import parameter_columns
from kernelcast.features.hooks import CERTAIN, Device
from kernelcast.learning.cases import TIME, Case

# Repeats of one configuration usually lie closer to their median than this, in log time.
_SAME_SPEED, _FEWEST_PAIRS = 0.15, 3
# The analytic models are seldom off by more than this factor.
_MODEL_ERROR = 3.0
# No clock and no miscount explains a run that beats the peak rates by this factor.
_BEYOND_PEAKS = 10.0
# Units differ by 1,000. This leaves room for the models' error.
_OTHER_UNIT = 300.0
# A time that the host's clock took may be this much longer than the kernel's.
_OVERHEAD_MS = 5.0
_TRIED_RUNS, _MOST_LEVELS = 16, 8


@dataclass(frozen=True)
class Plausibility:
    """`position` holds each run's row in `configs` and `case`, which have no repeats."""

    kernel: Kernel
    device: Device
    configs: Configurations
    case: Case
    runs: pd.DataFrame
    position: Array

    @cached_property
    def _times(self) -> Array:
        return self.runs[TIME].to_numpy(float)

    @cached_property
    def _residual(self) -> Array:
        return np.asarray(np.log(self._times / self.case.table["analytic_ms"][self.position]))

    def check(self, source: str) -> None:
        known, names = set(map(spelling, self.configs.columns)), ", ".join(self.kernel.space.names)
        for name in parameter_columns(self.runs):
            if spelling(name) not in known and self._times_depend_on(self.runs[name]):
                raise KernelcastError(
                    f"{source}: the times depend on the column {name!r}, which is not a parameter "
                    f"or an argument of {self.kernel.label} ({names}). Rename it, add it to the "
                    "spec, or keep the runs that the spec describes."
                )
        if CERTAIN in self.case.table and (cause := self._impossible()):
            raise KernelcastError(f"{source}: {cause}")

    def _times_depend_on(self, column: pd.Series) -> bool:
        return self._splits_repeats(column) or self._is_a_size(column) or self._shifts(column)

    def _splits_repeats(self, column: pd.Series) -> bool:
        """Whether runs that would be merged differ by this column."""
        if len(self.configs.index) == len(column) or column.nunique() < 2:
            return False
        logs = pd.Series(np.log(self._times)).groupby([self.position, column.to_numpy()]).median()
        by_config = logs.groupby(level=0)
        typical = (logs - by_config.transform("median")).abs().groupby(level=0).median()
        typical = typical[by_config.size() > 1]
        if len(typical) >= _FEWEST_PAIRS and column.nunique() <= max(len(column) // 2, 2):
            return bool(typical.median() > _SAME_SPEED)
        # With few, the column may be a row's number, and the first run is often a slow warm-up.
        steps = by_config.diff().dropna()
        is_steady = (steps > _SAME_SPEED).all() or (len(steps) > 1 and (steps < -_SAME_SPEED).all())
        is_setting = column.dtype.kind != "f" or (column.dropna() % 1 == 0).all()
        return bool(is_setting and is_steady and abs(steps.sum()) > np.log(_MODEL_ERROR))

    def _is_a_size(self, column: pd.Series) -> bool:
        """Whether its values, taken for arguments that no column sets, explain the times."""
        given = set(map(spelling, self.runs.columns))
        unset = [name for name in self.kernel.args if spelling(name) not in given]
        worst = np.argsort(-np.abs(self._residual))[: max(len(column) // 3, 1)][:_TRIED_RUNS]
        before, values = np.median(np.abs(self._residual[worst])), column.to_numpy()[worst]
        if column.dtype.kind not in "iuf" or before < np.log(2) or np.any(values % 1 != 0):
            return False
        some = self.configs.take(self.position[worst])
        for names in {*((name,) for name in unset), tuple(unset)} - {()}:
            columns = some.columns | dict.fromkeys(names, values)
            try:
                tried = replace(some, columns=complete(self.kernel, columns, some.rows, ""))
                analytic = extract(self.kernel, tried, self.device)["analytic_ms"]
            except KernelcastError:
                continue
            after = np.median(np.abs(np.log(self._times[worst] / analytic)))
            if after < min(before - np.log(2), before / 3, np.log(2)):
                return True
        return False

    def _shifts(self, column: pd.Series) -> bool:
        """Whether its few values part the runs into groups that the spec does not tell apart."""
        if not 1 < column.nunique() <= _MOST_LEVELS:
            return False
        levels = pd.Series(self._residual).groupby(column.to_numpy())
        quartiles = levels.quantile(np.array([0.25, 0.75])).unstack()[
            levels.size() >= _FEWEST_PAIRS
        ]
        if not quartiles[0.25].max() - quartiles[0.75].min() > np.log(2):
            return False
        for names in (*combinations(self.configs.shown, 1), *combinations(self.configs.shown, 2)):
            groups = column.groupby([self.configs.columns[n][self.position] for n in names])
            if groups.ngroups < len(column) and groups.nunique().max() == 1:
                return False  # it follows from the parameters
        return True

    def _impossible(self) -> str:
        least, analytic = (self.case.table[n][self.position] for n in (CERTAIN, "analytic_ms"))
        is_fast = self._times * _BEYOND_PEAKS < least
        is_slow = self._times > analytic * _OTHER_UNIT + _OVERHEAD_MS
        ordered = np.sort(self._residual)[1:-1]  # a single outlier is discounted later
        if np.diff(ordered).max(initial=0) > np.log(_OTHER_UNIT / _MODEL_ERROR):
            low, high = self._times[np.argsort(self._residual)[[1, -2]]]
            return (
                f"the times seem to be in mixed units: like runs take {low:.3g} and {high:.3g}. "
                "Give them all in one unit."
            )
        if is_fast.sum() > (len(is_fast) > 2):
            factor = np.median((least / self._times)[is_fast])
            cause = (
                'Are they in seconds? Then name the column "time (s)".'
                if is_fast.mean() > 0.5 and factor > _OTHER_UNIT / _MODEL_ERROR**2
                else "Did the launch fail, did the timer not wait for it, or was it smaller?"
            )
            return (
                f"{is_fast.sum()} of {len(is_fast)} times are about {factor:,.0f} times shorter "
                f"than the peak rates of {self.device.name} allow for {self.kernel.label}. {cause}"
            )
        if is_slow.all() and not any(self.case.table["assumptions"]):
            return (
                f"the times are about {np.exp(np.median(self._residual)):,.0f} times those "
                f"expected of {self.kernel.label} on {self.device.name}. Are they in microseconds? "
                'Then name the column "time (us)". Otherwise check the sizes in the spec.'
            )
        return ""
