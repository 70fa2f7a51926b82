"""Ask which configuration to measure next, and tell what came of it."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, overload

import numpy as np
import pandas as pd

from kernelcast.analysis import Configs, Configurations, DeviceLike, configurations
from kernelcast.analytic.arrays import Array
from kernelcast.analytic.errors import KernelcastError
from kernelcast.analytic.kernel import Kernel
from kernelcast.datasets.runs import normalise_runs
from kernelcast.features.hooks import CERTAIN
from kernelcast.features.registry import registry
from kernelcast.learning.cases import TIME, Case, setting_of, table_of
from kernelcast.learning.inputs import rows_of
from kernelcast.learning.prior import Prior
from kernelcast.learning.residual import Z90
from kernelcast.learning.shipped import shipped_prior
from kernelcast.model.preparation import by_device, of_kernel
from kernelcast.model.training import fit_model
from kernelcast.tuning.acquisition import Chooser
from kernelcast.tuning.ranking import configs_in, pieces, rank

Config = dict[str, Any]
# Of a larger space, the search keeps the most promising half of this many, and a random half.
MAX_CANDIDATES = 40_000


class Search:
    """Finds a fast configuration in few measurements.

    It never suggests a configuration twice, or one that cannot launch. `runs` are earlier
    measurements; those from other devices guide the search without counting as done.
    """

    def __init__(
        self,
        kernel: Kernel,
        device: DeviceLike,
        configs: Configs = None,
        seed: int = 0,
        runs: pd.DataFrame | None = None,
        prior: bool = True,
    ) -> None:
        self.kernel = kernel
        self.device = registry().device(device)
        candidates = self._candidates(configs, seed)
        table = table_of(kernel, candidates, self.device)
        if not table["feasible"].any():
            why = f" For one, {table['reason'][0]}." if candidates.rows else ""
            raise KernelcastError(
                f"No configuration of {kernel.label} can run on {self.device.name}.{why}"
            )
        self._names = [*kernel.parameters, *kernel.args]
        keys = candidates.keys(self._names)
        kept = np.array(
            list({keys[row]: row for row in np.flatnonzero(table["feasible"])}.values())
        )
        self._configs, self._candidate_keys = candidates.take(kept), set(keys)
        self._rows = {keys[row]: position for position, row in enumerate(kept)}
        self._taken, self._failed, self._pending = np.zeros((3, len(kept)), dtype=bool)
        self._times: dict[tuple[Any, ...], list[float]] = {}
        # Analyses of runs that were told and are not among the candidates.
        self._outside: dict[tuple[Any, ...], dict[str, Array]] = {}
        self._belief: tuple[Array, Array] | None = None

        setting = setting_of(kernel, self.device)
        known = shipped_prior(registry().extractor(kernel, self.device)) if prior else Prior()
        parts = (
            []
            if runs is None
            else list(by_device(of_kernel(kernel, normalise_runs(runs), Counter()), device))
        )
        for where, part in parts:
            if where != self.device and (part["status"] == "ok").any():
                fit = fit_model([(kernel, part.assign(device=None))], where, prior, seed)[0].fits[0]
                known = known.plus([fit.as_expert()])
        self._chooser = Chooser(rows_of(table, kept), setting, known, seed)
        for where, part in parts:
            if where == self.device:
                self._record(configurations(kernel, part, "runs"), part[TIME].tolist())

    def _candidates(self, configs: Configs, seed: int) -> Configurations:
        parts, total = pieces(self.kernel, configs)
        if total <= MAX_CANDIDATES:
            return configurations(self.kernel, configs)
        rng, half = np.random.default_rng(seed), MAX_CANDIDATES // 2
        best = configs_in(rank(self.kernel, configs, device=self.device, count=half))
        others = [part.take(rng.random(part.rows) < half / total).frame({}) for part in parts]
        return configurations(self.kernel, pd.concat([best, *others]))

    @overload
    def ask(self) -> Config | None: ...

    @overload
    def ask(self, n: int) -> list[Config]: ...

    def ask(self, n: int | None = None) -> Config | list[Config] | None:
        """The next configuration, or None when none is left. With `n`, a list of up to n."""
        if n is not None and not (isinstance(n, int | np.integer) and n >= 0):
            raise KernelcastError(f"ask takes a whole number of configurations, not {n!r}.")
        rows: list[int] = []
        if not self._taken.all() and (n is None or n > 0):
            rows, *belief = self._chooser.choose(
                self._case(),
                self.best[1] if self.best else None,
                self._taken,
                self._failed,
                self._pending,
                n or 1,
            )
            self._belief = (belief[0], belief[1])
        self._taken[rows] = self._pending[rows] = True
        columns = self._configs.columns
        configs = [
            {name: columns[name][row].item() for name in self._configs.shown} for row in rows
        ]
        return configs if n is not None else next(iter(configs), None)

    def tell(
        self, config: Mapping[str, Any] | Sequence[Mapping[str, Any]] | pd.DataFrame, time_ms: Any
    ) -> None:
        """Record a time, or None for a run that failed. It also takes two lists."""
        times = list(time_ms) if np.ndim(time_ms) else [time_ms]
        configs = configurations(self.kernel, config, "tell")
        if configs.rows != len(times):
            raise KernelcastError(f"tell got {configs.rows} configurations and {len(times)} times.")
        self._record(configs, times)

    def _record(self, configs: Configurations, times: Sequence[Any]) -> None:
        try:
            numbers = [math.nan if time is None else float(time) for time in times]
        except (TypeError, ValueError) as error:
            raise KernelcastError(
                f"A time must be a number of milliseconds, or None: {error}."
            ) from None
        keys = configs.keys(self._names)
        new = [
            row
            for row, key in enumerate(keys)
            if key not in self._rows and key not in self._outside
        ]
        if new:
            plain = replace(configs, columns={name: configs.columns[name] for name in self._names})
            table = table_of(self.kernel, plain.take(new).having_run(), self.device)
            self._outside |= {
                keys[row]: rows_of(table, slice(i, i + 1)) for i, row in enumerate(new)
            }
        for key, time in zip(keys, numbers, strict=True):
            self._times.setdefault(key, []).extend([time] if 0 < time < 1e20 else [])
            if (row := self._rows.get(key)) is not None:
                self._taken[row], self._pending[row], self._failed[row] = (
                    True,
                    False,
                    not self._times[key],
                )
        self._belief = None

    def _case(self) -> Case | None:
        inside = sorted(
            (self._rows[key], key)
            for key, times in self._times.items()
            if times and key in self._rows
        )
        outside = [
            key for key, table in self._outside.items() if self._times[key] and table["feasible"][0]
        ]
        if not inside and not outside:
            return None
        parts = [rows_of(self._chooser.table, np.array([row for row, _ in inside], dtype=int))]
        parts += [self._outside[key] for key in outside]
        table = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        times = np.array(
            [np.median(self._times[key]) for key in [*(key for _, key in inside), *outside]]
        )
        return Case("", "", "", self._chooser.setting, table, {TIME: times})

    @property
    def runs(self) -> pd.DataFrame:
        """Everything told so far. Save it to resume with `Search(..., runs=...)`."""
        rows = [
            (*key, time, "ok" if times else "failed")
            for key, times in self._times.items()
            for time in times or [math.nan]
        ]
        return pd.DataFrame(rows, columns=[*self._names, TIME, "status"]).assign(
            device=self.device.name
        )

    @property
    def best(self) -> tuple[Config, float] | None:
        """The fastest candidate measured, and its time."""
        timed = [
            (float(np.median(times)), key)
            for key, times in self._times.items()
            if times and key in self._candidate_keys
        ]
        if not timed:
            return None
        time, key = min(timed)
        config = dict(zip(self._names, key, strict=True))
        return {name: config[name] for name in self._configs.shown}, time

    def expected(self, configs: Sequence[Config]) -> pd.DataFrame:
        """Candidates with the times and 90% intervals that the search now expects."""
        table = configurations(self.kernel, configs)
        rows = [self._rows[key] for key in table.keys(self._names)]
        mean, deviation = (values[rows] for values in self._current_belief())
        times = np.exp([mean, mean - Z90 * deviation, mean + Z90 * deviation])
        if CERTAIN in self._chooser.table:
            fastest = self.best[1] if self.best else np.inf
            times = np.maximum(times, np.minimum(self._chooser.table[CERTAIN][rows], fastest))
        columns = dict(zip(("predicted_ms", "low_ms", "high_ms"), times, strict=True))
        return table.frame({**columns, "bottleneck": self._chooser.table["bottleneck"][rows]})

    def gain_left(self) -> tuple[float, float] | None:
        """The speed-up over the best run that is probable, and the most that intervals allow."""
        best, open_rows = self.best, ~self._taken | self._pending
        if best is None:
            return None
        mean, deviation = (values[open_rows] for values in self._current_belief())
        likely, hopeful = (
            best[1] / np.exp(low.min(initial=np.inf)) for low in (mean, mean - Z90 * deviation)
        )
        return max(float(likely), 1.0), max(float(hopeful), 1.0)

    def _current_belief(self) -> tuple[Array, Array]:
        self._belief = self._belief or self._chooser.belief(self._case())
        return self._belief
