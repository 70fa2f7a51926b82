"""The protocols on hecbench: real kernels of programs that the prior has not seen."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kernelcast.analysis import configurations
from kernelcast.analytic.errors import KernelcastError
from kernelcast.datasets.sets import hecbench
from kernelcast.features.registry import registry
from kernelcast.learning.cases import TIME, Case, learnable_table, setting_of
from kernelcast.learning.fitting import estimate
from kernelcast.learning.pooling import PriorBuilder, fit_expert
from kernelcast.learning.prior import Prior
from kernelcast.parallel import parallel_map

PROTOCOLS = ("unseen-programs", "one-run")
_FOLDS = 5


@dataclass(frozen=True)
class Analysed:
    """A launch's runs. Those that are refused or called infeasible have no case."""

    launch: hecbench.Launch
    cases: list[Case]


def _analyse(launch: hecbench.Launch) -> Analysed:
    cases, kernel = [], launch.kernel()
    for run in launch.runs.to_dict("records"):
        device = registry().device(run["device"])
        try:  # the counters are the truth, and never an input
            table = learnable_table(kernel, configurations(kernel, hecbench.CONDITIONS), device)
        except KernelcastError:
            break
        if table["feasible"][0]:
            name, measured = f"{launch.name}/{device.name}", {TIME: np.array([run[TIME]])}
            setting = setting_of(kernel, device)
            cases.append(Case(name, launch.family, launch.name, setting, table, measured))
    return Analysed(launch, cases)


def analysed(
    scheduler: str | None = None, launches: Sequence[hecbench.Launch] = ()
) -> list[Analysed]:
    return parallel_map(_analyse, launches or hecbench.launches(), "Analysing", scheduler)


def _folds(kernels: Sequence[Analysed], seed: int) -> Iterator[tuple[list[Case], list[Analysed]]]:
    families = sorted({one.launch.family for one in kernels})
    fold = dict(
        zip(np.random.default_rng(seed).permutation(families), range(len(families)), strict=True)
    )
    for number in range(_FOLDS):
        hidden = [one for one in kernels if fold[one.launch.family] % _FOLDS == number]
        rest = [one for one in kernels if fold[one.launch.family] % _FOLDS != number]
        yield [case for one in rest for case in one.cases], hidden


def predictions(
    protocol: str, kernels: Sequence[Analysed], seed: int, *, prior: bool
) -> pd.DataFrame:
    """A row for each run, or under `one-run` for each ordered pair of a kernel's runs.

    Times are over the measured one, and NaN where there is no prediction.
    """
    rows = []
    for seen, hidden in _folds(kernels, seed):
        known = PriorBuilder().build(seen if prior else [])
        for one in hidden:
            runs = len(one.launch.runs)
            own = list(_predicted(protocol, one.cases, known))
            own += [{}] * (runs * (runs - 1 if protocol == "one-run" else 1) - len(own))
            rows += [{"program": one.launch.program, **row} for row in own]
    return pd.DataFrame(rows)


def _predicted(protocol: str, cases: list[Case], prior: Prior) -> Iterator[dict[str, float]]:
    for seen in cases if protocol == "one-run" else [None]:
        known, scale = prior, 0.0
        if seen:
            known = prior.plus([fit_expert(seen, prior)])
            scale = seen.residual()[0]
        for case in (case for case in cases if case is not seen):
            found, truth = estimate(case.table, case.setting, known, None), case.residual()[0]
            logs = {"hybrid": found.mean[0], "low": found.low[0], "high": found.high[0]}
            ratios = {
                name: np.exp(log - truth) for name, log in (logs | {"analytic": scale}).items()
            }
            yield ratios | {"assumed": float(bool(case.table["assumptions"][0]))}


def scores(table: pd.DataFrame) -> dict[str, float]:
    """In percent, but for the interval's width. A run without a prediction is 100% wrong."""
    found = {"runs": len(table), "timed": 100 * table["hybrid"].notna().mean()}
    for model in ("hybrid", "analytic"):
        ratio = table[model].fillna(0)
        found |= {
            f"{model}_median_error": 100 * (ratio - 1).abs().median(),
            f"{model}_within_2x": 100 * ratio.between(1 / 2, 2).mean(),
            f"{model}_beyond_5x": 100 * (~ratio.between(1 / 5, 5)).mean(),
        }
    timed = table.dropna()
    return found | {
        "hybrid_coverage": 100 * ((timed["low"] <= 1) & (timed["high"] >= 1)).mean(),
        "hybrid_interval_ratio": (timed["high"] / timed["low"]).median(),
    }


def evaluate(
    protocol: str, kernels: Sequence[Analysed], seeds: int, *, prior: bool = True
) -> pd.DataFrame:
    """A row for each group of kernels, with the mean over the seeds' folds."""
    by_group = defaultdict(list)
    for seed in range(seeds):
        table = predictions(protocol, kernels, seed, prior=prior)
        groups = {
            "all": table,
            "without assumptions": table[table["assumed"] == 0],
            "with assumptions": table[table["assumed"] == 1],
            "set aside": table[table["program"].map(hecbench.is_set_aside)],
        }
        for name, rows in groups.items():
            by_group[f"hecbench: {name}"].append(scores(rows))
    means = {name: pd.DataFrame(rows).mean() for name, rows in by_group.items()}
    table = pd.DataFrame(means).T.rename_axis("space").reset_index().astype({"runs": int})
    return table.assign(protocol=protocol)
