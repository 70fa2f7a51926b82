"""Applies what a model knows to one kernel on one device."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

from kernelcast.analysis import EXACT, Configurations, in_pieces
from kernelcast.analytic.arrays import Array
from kernelcast.analytic.devices import FpgaDevice
from kernelcast.analytic.fpga.fitting import fit_probability
from kernelcast.analytic.kernel import Kernel
from kernelcast.analytic.tracing import np
from kernelcast.features.hooks import (
    DOUBTFUL,
    FEATURE,
    FIT,
    REPORT,
    REQUIRED,
    RESOURCE,
    DesignExtractor,
    Device,
    FeatureExtractor,
    Request,
)
from kernelcast.features.single import from_tape
from kernelcast.learning.cases import TIME, Setting, analytic, table_of
from kernelcast.learning.fitting import estimate
from kernelcast.learning.inputs import rows_of
from kernelcast.learning.prior import Prior
from kernelcast.learning.residual import Z90, Correction
from kernelcast.learning.shipped import shipped_prior

# The correction for configurations that come with the compiler's own register counts.
EXACT_TIME = "time_ms with exact registers"
_CLOCK = f"{RESOURCE}clock_mhz"
_FACTORS_SHOWN, _REST = 6, "other features"
# Trees that move the time by less are not split up by feature, which would import XGBoost.
_LEAST_ITEMISED = 0.01


@dataclass(frozen=True)
class Predictor:
    """It needs nothing else, so it can be sent to another process."""

    kernel: Kernel
    device: Device
    extractor: FeatureExtractor
    setting: Setting
    prior: Prior
    # By target. Empty without runs of this kernel on this device.
    corrections: dict[str, Correction]
    # Whether the prior's pools have learnt from the user's runs of other kernels.
    has_own_pool: bool = False
    # The configurations that the corrections were fitted to.
    runs: Configurations | None = None

    def __call__(self, configs: Configurations) -> tuple[dict[str, Array], str]:
        """The columns of a prediction, and what they rest on."""
        if configs.rows == 1 and configs.ran is None and self._is_as_shipped():
            columns = from_tape(
                lambda request: self._columns(replace(configs, columns=dict(request.columns))),
                Request(self.kernel, configs.columns, 1, self.device),
                self.extractor,
                "predict",
            )
        else:
            columns = in_pieces(self._columns, self.kernel, configs)
        source = next(iter(columns.pop("source")), "")
        if source in ("prior", "analytic") and self.has_own_pool:
            source = "other kernels"
        return columns, source

    def _is_as_shipped(self) -> bool:
        has_learnt = self.corrections or self.prior.experts
        return not has_learnt and self.prior.pools is shipped_prior(self.extractor).pools

    def _table(self, configs: Configurations) -> dict[str, Array]:
        table = table_of(self.kernel, configs, self.device, self.extractor)
        if self.runs is None or not np.any(table.get(DOUBTFUL, False)):
            return table
        names = [*self.runs.columns.keys() & {*self.kernel.parameters, *self.kernel.args}]
        measured = set(self.runs.keys(names))
        ran = np.array([key in measured for key in configs.keys(names)])
        if not np.any(ran & table[DOUBTFUL]):
            return table
        return table_of(self.kernel, configs.having_run(ran), self.device, self.extractor)

    def _inputs(self, configs: Configurations) -> tuple[dict[str, Array], Correction | None]:
        """The features of these configurations, and the correction of the time that reads them."""
        table = self._table(configs)
        if not self.corrections or configs.columns.keys().isdisjoint(EXACT):
            return table, self.corrections.get(TIME)
        if "registers" in configs.columns and EXACT_TIME in self.corrections:
            return table, self.corrections[EXACT_TIME]
        # It learnt from estimated registers, and makes up for their errors itself. The exact
        # ones still decide whether a launch fits.
        estimated = self._table(configs.without(EXACT))
        for name in REQUIRED:
            estimated[name] = np.where(table["feasible"], estimated[name], table[name])
        return estimated, self.corrections[TIME]

    def _columns(self, configs: Configurations) -> dict[str, Array]:
        table, correction = self._inputs(configs)
        feasible = table["feasible"]
        usable = table if feasible.all() else rows_of(table, feasible)
        found = estimate(usable, self.setting, self.prior, correction)
        times = usable["analytic_ms"] * np.exp(np.array([found.mean, found.low, found.high]))
        if usable is not table:
            times, known = np.full((3, configs.rows), np.nan), times
            times[:, feasible] = known
        columns = dict(zip((TIME, "low_ms", "high_ms"), times, strict=True))
        columns |= {name: table[name] for name in REQUIRED}
        if isinstance(self.extractor, DesignExtractor):
            learnt = {name: self._learnt(table, usable, name) for name in self.extractor.resources}
            factors = {name: factor for name, (factor, _) in learnt.items()}
            columns |= _resources(table, factors, configs)
            if FIT in table:
                columns[FIT] = self._fit(table, columns, learnt, configs)
            if _CLOCK in table:  # the time's correction made up for a clock that may now be known
                times *= np.where(_is_reported(configs, _CLOCK), factors[_CLOCK], 1)
            clock = columns.get(_CLOCK, 1.0) / table.get(_CLOCK, 1.0)
            columns["cycles"] = table["cycles"] * times[0] / table["analytic_ms"] * clock
        return columns | {"source": np.full(configs.rows, found.source, dtype=object)}

    def _learnt(self, table: dict[str, Array], usable: dict[str, Array], name: str) -> Array:
        """The learnt factor on the analytic estimate of a resource, and its log's deviation."""
        learnt, correction = np.ones((2, len(table["feasible"]))), self.corrections.get(name)
        found = estimate(usable, self.setting, self.prior, correction, name)
        learnt[:, table["feasible"]] = np.exp(found.mean), (found.high - found.low) / 2 / Z90
        return learnt

    def _fit(
        self,
        table: dict[str, Array],
        columns: dict[str, Array],
        learnt: dict[str, Array],
        configs: Configurations,
    ) -> Array:
        """The probability that each design fits, from its learnt area."""
        if not isinstance(self.device, FpgaDevice) or not self.device.must_fit:
            return np.where(table["feasible"], table[FIT], 0)
        used = {name: columns[RESOURCE + name] for name in self.device.capacity}
        deviations = {
            name: learnt[RESOURCE + name][1] * ~_is_reported(configs, RESOURCE + name)
            for name in used
        }
        chance = np.where(
            _is_reported(configs, _CLOCK), 1, fit_probability(used, deviations, self.device)
        )
        return np.where(table["feasible"], chance, 0)

    def factors(self, config: Configurations) -> dict[str, float]:
        """The factors whose product is one configuration's predicted over its analytic time."""
        table, correction = self._inputs(config)
        if not table["feasible"][0]:
            return {}
        hints, parts = self.prior.hints(self.setting, TIME, table), defaultdict[str, float](float)
        if not config.columns.keys().isdisjoint(EXACT):
            exact = self._table(config)
            parts["estimated registers"] = np.log(table["analytic_ms"] / exact["analytic_ms"])[0]
        if _CLOCK in table and np.all(_is_reported(config, _CLOCK)):
            parts["the reported clock"] = np.log(self._learnt(table, table, _CLOCK)[0, 0])
        stages: list[Any] = [
            pool for pool in self.prior.pools_for(self.setting, TIME) if pool.covers(table)[0]
        ]
        if correction:
            table, stages = table | hints.columns, [correction]
            *staged, _ = correction.stages(table)
            parts["similar runs"] = (correction(table)[0] - staged[0] - staged[2])[0]
        else:
            pooled = self.prior.pooled(self.setting, TIME, table)
            parts["this kernel's runs elsewhere"] = (hints.estimate - pooled)[0]
        for stage in stages:
            kept = 1.0 if correction else stage.shares(table)[0]
            if stage.weights:
                parts["component weights"] += stage.weights(table)[0] * kept
            if not stage.trees:
                continue
            inputs, share = stage.encoding(table), stage.tree_share if correction else kept
            whole = share * stage.trees(inputs)[0]
            if abs(whole) < _LEAST_ITEMISED:
                parts[_REST] += whole
                continue
            shares = share * stage.trees.contributions(inputs)[0]
            parts["component weights"] += whole - shares.sum()
            for name, part in zip(stage.encoding.names, shares, strict=True):
                parts[name.removeprefix(FEATURE).split("#")[0]] += part
        unbounded = correction(table)[0] if correction else hints.estimate
        bounded = estimate(table, self.setting, self.prior, correction).mean
        parts["the device's peak rates"] = (bounded - unbounded)[0]
        rest = parts.pop(_REST, 0.0)
        ranked = sorted(parts.items(), key=lambda item: -abs(item[1]))
        rest += sum(part for _, part in ranked[_FACTORS_SHOWN:])
        ranked[_FACTORS_SHOWN:] = [(_REST, rest)]
        return {name: float(np.exp(part)) for name, part in ranked if abs(part) > 1e-9}


def _resources(
    table: dict[str, Array], factors: dict[str, Array], configs: Configurations
) -> dict[str, Array]:
    """An FPGA design's area and clock: as reported, or else as learnt."""
    columns = {name: column for name, column in table.items() if name.startswith(RESOURCE)}
    for name, factor in factors.items():
        learnt = np.maximum(analytic(table, name) * factor - 1, 0)
        learnt = np.where(table["feasible"], learnt, table[name])
        learnt = learnt if name == _CLOCK else np.rint(learnt)
        columns[name] = np.where(_is_reported(configs, name), table[name], learnt)
    return columns


def _is_reported(configs: Configurations, resource: str) -> Any:
    return np.isfinite(configs.columns.get(resource.replace(RESOURCE, REPORT), np.nan))
