"""A kernel's runs on one device, and what was fitted to them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from kernelcast.analysis import EXACT, Configurations
from kernelcast.analytic.arrays import Array, row_count
from kernelcast.analytic.configurations import complete, random_rows
from kernelcast.analytic.kernel import Kernel
from kernelcast.features.hooks import FEATURE, RESOURCE, Device
from kernelcast.learning.cases import TIME, Case, Setting, learnable_table, setting_of, table_of
from kernelcast.learning.fitting import estimate
from kernelcast.learning.inputs import Table, named, numeric, rows_of
from kernelcast.learning.prior import Expert, Pool, Prior
from kernelcast.learning.residual import Correction

_DISTILLED_ROWS = 1500
_PROBED_ROWS = 32


@dataclass
class Fit:
    """The first three fields are the user's. The rest follow from them, and are a cache."""

    kernel: Kernel
    device: Device
    # Configurations and measurements.
    runs: dict[str, Array]
    # By target. They read the hints of `prior`.
    corrections: dict[str, Correction] = field(default_factory=dict)
    prior: Prior = field(default_factory=Prior)
    # For some of the runs: their numbers as `row`, their features and their fitted values.
    probe: dict[str, Array] = field(default_factory=dict)
    # The same knowledge in the form that other devices can use. Made when first needed.
    expert: Expert | None = None

    @property
    def setting(self) -> Setting:
        return setting_of(self.kernel, self.device)

    @property
    def measured(self) -> dict[str, Array]:
        return {name: self.runs[name] for name in (TIME, *named(self.runs, RESOURCE))}

    @property
    def configs(self) -> Configurations:
        columns = {name: self.runs[name] for name in self.runs.keys() - self.measured.keys()}
        return Configurations(columns, len(self.runs[TIME]), ()).having_run()

    def _fitted(self, table: Table) -> dict[str, Array]:
        found = numeric(table)
        for target in self.measured.keys() & self.corrections.keys():
            mean, _, high, _ = estimate(
                table, self.setting, self.prior, self.corrections[target], target
            )
            found |= {f"{target} mean": mean, f"{target} high": high}
        return found

    def probed(self, table: Table) -> "Fit":
        """With a probe of the table that it was fitted to. The features' extremes come first."""
        extremes = [table[name].argmax() for name in named(table, FEATURE)]
        spread = np.linspace(0, row_count(table) - 1, _PROBED_ROWS).astype(int)
        rows = np.array(list(dict.fromkeys([*extremes, *spread]))[:_PROBED_ROWS])
        return replace(self, probe={"row": rows, **self._fitted(rows_of(table, rows))})

    def is_current(self, rows: slice = slice(None)) -> bool:
        """Whether today's models, prior and learner still give what the probe holds."""
        then = rows_of(self.probe, rows)
        configs = self.configs.take(then.pop("row")).without(EXACT)
        table = learnable_table(self.kernel, configs, self.device)
        if not table["feasible"].all():
            return False
        now = self._fitted(table)
        return all(np.allclose(now.get(name, np.nan), then[name], 1e-6, 1e-9) for name in then)

    def as_expert(self) -> Expert:
        from kernelcast.learning.pooling import fit_expert

        if self.expert is None:
            names = (*self.kernel.parameters, *self.kernel.args)
            if len(set(self.configs.keys(names))) == 1:
                table = learnable_table(self.kernel, self.configs.without(EXACT), self.device)
                times = self.runs[TIME]
            else:
                table = table_of(self.kernel, self._distilled(names), self.device)
                table = rows_of(table, table["feasible"])
                logs = estimate(table, self.setting, self.prior, self.corrections[TIME]).mean
                times = table["analytic_ms"] * np.exp(logs)
            self.expert = fit_expert(
                Case("", "", "", self.setting, table, {TIME: times}), self.prior
            )
        return self.expert

    def _distilled(self, names: Sequence[str]) -> Configurations:
        """The runs' configurations; with few, also the rest of the space at the same sizes."""
        rng, count = np.random.default_rng(0), len(self.runs[TIME])
        own = {name: self.runs[name] for name in names}
        columns = rows_of(own, rng.permutation(count)[:20_000])
        if count < _DISTILLED_ROWS:
            more = rows_of(own, rng.integers(count, size=_DISTILLED_ROWS))
            more |= random_rows(self.kernel, _DISTILLED_ROWS, rng)
            columns = {name: np.concatenate([columns[name], more[name]]) for name in own}
        rows = row_count(columns)
        return Configurations(complete(self.kernel, columns, rows, "runs"), rows, ())


@dataclass
class Contents:
    """What a model holds."""

    fits: list[Fit] = field(default_factory=list)
    # What the runs add to the shipped pools, for kernels and devices without a fit.
    pools: dict[str, Pool] = field(default_factory=dict)
    uses_shipped_prior: bool = True
    # What `predict` takes when it is given none.
    kernel: Kernel | None = None
    device: Device | None = None
    # The seed, how many runs were used, and how many were left out for each reason.
    summary: dict[str, Any] = field(default_factory=dict)
