"""The protocols: which runs a model may see, and which it is tested on."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from kernelcast.analytic.arrays import Array
from kernelcast.analytic.errors import KernelcastError, suggest
from kernelcast.datasets.sets import Space
from kernelcast.evaluation.scores import Outcome, outcome, with_gain
from kernelcast.evaluation.searching import BUDGET, search_metrics
from kernelcast.features.registry import registry
from kernelcast.learning.cases import TIME, Case
from kernelcast.learning.inputs import PARAMETER
from kernelcast.learning.prior import Prior
from kernelcast.model.preparation import prepare

PROTOCOLS = ("cold", "new-kernel", "new-device", "larger-size", "search")


def case_of(space: Space) -> Case:
    """Runs that failed although the model expects them to work stay in, as NaN."""
    prepared = prepare(
        space.kernel, space.runs, registry().device(space.device), Counter(), failures=True
    )
    if prepared is None or np.isnan(prepared.case.measured[TIME]).all():
        raise KernelcastError(
            f"{space.name}: there are too few runs to evaluate on: none is usable."
        )
    return replace(prepared.case, name=space.name, family=space.family)


def visible(protocol: str, case: Case, others: Sequence[Case]) -> list[Case]:
    """The cases that the prior may learn from."""
    if protocol not in PROTOCOLS:
        raise KernelcastError(f"There is no protocol {protocol!r}.{suggest(protocol, PROTOCOLS)}")

    def is_hidden(other: Case) -> bool:
        is_variant = other.family == case.family or other.fingerprint == case.fingerprint
        same_place = (other.setting.device, other.setting.toolchain) == (
            case.setting.device,
            case.setting.toolchain,
        )
        return is_variant and (same_place or protocol != "new-device")

    return [other for other in others if not is_hidden(other)]


@dataclass(frozen=True)
class Trial:
    """One protocol on one space, with the prior that it allows."""

    protocol: str
    case: Case
    prior: Prior
    budgets: Sequence[int]
    seeds: int
    # The argument that is the problem size.
    size: str | None = None

    def splits(self) -> Iterator[tuple[int, int, Array, Array]]:
        """Budget, seed, training rows and test rows."""
        everything = np.arange(len(self.case))
        if self.protocol == "larger-size":
            sizes = self.case.table.get(f"{PARAMETER}{self.size}", everything * 0)
            distinct = np.unique(sizes)
            if len(distinct) < 4:
                raise KernelcastError(
                    f"{self.case.name}: larger-size needs an argument with four sizes or more."
                )
            train = everything[sizes <= distinct[len(distinct) // 2 - 1]]
            test = everything[sizes >= distinct[-(len(distinct) // 4)]]
            yield from ((0, seed, train, test) for seed in range(self.seeds))
            return
        for budget in [0] if self.protocol == "cold" else self.budgets:
            for seed in range(self.seeds if budget else 1) if budget < len(self.case) else ():
                order = np.random.default_rng(seed).permutation(everything)
                yield budget, seed, order[:budget], order[budget:]


def run_trial(trial: Trial) -> tuple[list[dict[str, object]], Outcome | None]:
    """A row for each budget with the mean over the seeds, and the last split's predictions."""
    labels = {"protocol": trial.protocol, "space": trial.case.name}
    if trial.protocol == "search":
        with threadpool_limits(1, "blas"):
            return [
                {**labels, "runs": BUDGET, **search_metrics(trial.case, trial.prior, trial.seeds)}
            ], None
    trial = replace(trial, case=trial.case.with_target(TIME))
    by_budget: dict[int, list[dict[str, float]]] = {}
    last = None
    for budget, seed, train, test in trial.splits():
        last = outcome(trial.case, trial.prior, train, test, seed)
        by_budget.setdefault(budget, []).append(last.metrics())
    rows: list[dict[str, object]] = [
        {
            **labels,
            "runs": budget,
            **with_gain({str(k): v for k, v in pd.DataFrame(metrics).mean().items()}),
        }
        for budget, metrics in by_budget.items()
    ]
    return rows, last


def overall(table: pd.DataFrame) -> pd.DataFrame:
    """For each budget, geometric means over the spaces; plain means for coverage and rank."""
    metrics = table.drop(columns=["protocol", "space", "runs"])
    plain = metrics.filter(regex="coverage|correlation").columns
    logs = metrics.drop(columns=plain).clip(lower=1e-9).apply(np.log)
    keys = [table["protocol"], table["runs"]]
    means = logs.groupby(keys).mean().apply(np.exp).join(metrics[plain].groupby(keys).mean())
    return means.reset_index().assign(space="all")[table.columns]
