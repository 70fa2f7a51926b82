"""The literature's GPU models beside the main one, and whether bottlenecks and advice hold up.

Usage: python benchmarks/literature.py [models] [bottlenecks] [advice] [learner]

It needs the public sets: kernelcast datasets fetch. Nothing here is timed.
"""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd

import kernelcast as kc
from kernelcast.analysis import configurations
from kernelcast.datasets.sets import Space, load_space, space_names
from kernelcast.features.registry import registry
from kernelcast.learning.cases import TIME, Case, setting_of, table_of
from kernelcast.learning.fitting import estimate, learn
from kernelcast.learning.prior import Prior
from kernelcast.reports import explain

GROUPS = ("hub/convolution", "hub/dedispersion", "hub/gemm", "sgemm", "amaris", "fermi-stencils")
TIMES = {
    "main": "analytic_ms",
    "zhang_owens": "zhang_owens.time_ms",
    "kothapalli_max": "kothapalli.max_ms",
    "kothapalli_sum": "kothapalli.sum_ms",
    "hong_kim": "hong_kim.time_ms",
}
MODELS = ("zhang_owens", "kothapalli", "hong_kim", "torres")
MOST_ROWS, ADVISED_ROWS, TRAINING_RUNS, SEEDS = 2000, 25, 50, 5

# Nsight Compute's percentage of peak for each of our components, as it reports them. A unit is
# clearly busiest if it is LEAD times as busy as the next, and at least LEAST_BUSY percent busy.
# Both the mapping and the rule were set before any score was seen.
UNITS = {
    "dram": "dram__throughput.avg.pct_of_peak_sustained_elapsed",
    "l2": "lts__t_sectors.avg.pct_of_peak_sustained_elapsed",
    "shared": "l1tex__data_pipe_lsu_wavefronts_mem_shared.avg.pct_of_peak_sustained_elapsed",
    "load_store": "smsp__inst_executed_pipe_lsu.avg.pct_of_peak_sustained_active",
    "fp32": "smsp__pipe_fma_cycles_active.avg.pct_of_peak_sustained_active",
    "issue": "smsp__issue_active.avg.pct_of_peak_sustained_active",
}
LEAD, LEAST_BUSY = 1.5, 25


def nvidia_spaces(prefix: str) -> list[Space]:
    names = [
        n for n in space_names(prefix) if registry().device(n.split("/")[-1]).family == "nvidia"
    ]
    return [load_space(name) for name in names]


def valid_runs(space: Space, most: int = MOST_ROWS) -> pd.DataFrame:
    runs = space.runs[space.runs["status"] == "ok"]
    return runs.sample(min(most, len(runs)), random_state=0)


def source_only(space: Space, runs: pd.DataFrame) -> pd.DataFrame:
    """Without what a compiler or a profiler recorded."""
    return runs[[name for name in (*space.kernel.parameters, *space.kernel.args) if name in runs]]


def show(title: str, table: pd.DataFrame, digits: int) -> None:
    print(f"\n{title}\n{table.round(digits).to_string()}", flush=True)


def models() -> None:
    errors, ranks = {}, {}
    for group in GROUPS:
        for space in nvidia_spaces(group):
            runs = valid_runs(space)
            table = kc.analyze(space.kernel, source_only(space, runs), device=space.device)
            table, measured = table[table["feasible"]], runs["time_ms"][table["feasible"]]
            times = pd.DataFrame({name: table[column] for name, column in TIMES.items()})
            errors[group, space.name] = 100 * (times.div(measured, axis=0) - 1).abs().mean()
            # Torres's score is of a launch's shape, and blind to the size of the problem.
            if space.size is None:
                times["torres"] = -table["torres.score"]
            # Values that differ only by rounding are ties, and a constant has no correlation.
            times = times.astype("float32")
            ranks[group, space.name] = times.loc[:, times.nunique() > 1].corrwith(
                measured, method="spearman"
            )
    for title, scores, digits in (("MAPE, %", errors, 0), ("Rank correlation", ranks, 2)):
        by_group = pd.DataFrame(scores).T.groupby(level=0, sort=False)
        table = by_group.mean().reindex(columns=[*TIMES, "torres"]).dropna(axis=1, how="all")
        show(
            f"{title}: nothing fitted, mean over NVIDIA spaces",
            table.assign(spaces=by_group.size()),
            digits,
        )


def bottlenecks() -> None:
    space = load_space("hub/convolution-counters/rtx-2080-ti")
    runs = valid_runs(space, len(space.runs))
    busy = pd.DataFrame({unit: runs[f"counter.{name}"] for unit, name in UNITS.items()})
    second, first = np.sort(busy.to_numpy(), axis=1)[:, -2:].T
    clear = (first >= LEAD * second) & (first >= LEAST_BUSY)
    truth, configs = busy.idxmax(axis=1)[clear], source_only(space, runs[clear])
    compiled = configs.join(runs.filter(["registers", "spill_bytes"]))
    commonest = truth.mode()[0]
    answers = {
        "from source": kc.analyze(space.kernel, configs, device=space.device)["bottleneck"],
        "with the compiler's registers": kc.analyze(space.kernel, compiled, device=space.device)[
            "bottleneck"
        ],
        f"always {commonest}": pd.Series(commonest, truth.index),
    }
    scores = {
        name: {
            "right, %": 100 * (said == truth).mean(),
            "mean over units, %": 100 * (said == truth).groupby(truth).mean().mean(),
        }
        for name, said in answers.items()
    }
    show(
        f"Naming the busiest unit: {clear.sum():,} of {len(runs):,} runs have one",
        pd.DataFrame(scores).T,
        1,
    )
    show("From source", pd.crosstab(truth.rename("counters"), answers["from source"]), 0)


def advice() -> None:
    """Follow the block-shape map to its best cell, and look up what that was measured to gain."""
    scores = {}
    for space in (*nvidia_spaces("hub/convolution"), *nvidia_spaces("hub/dedispersion")):
        names = list(space.kernel.parameters)
        measured = valid_runs(space, len(space.runs)).groupby(names)["time_ms"].median().to_dict()
        gains = []
        for config in valid_runs(space, ADVISED_ROWS)[names].to_dict("records"):
            report = explain(space.kernel, configurations(space.kernel, config), space.device)
            shapes = report.explanation.shapes
            moves = [
                config | {shapes.x_name: int(x), shapes.y_name: int(y)}
                for y in shapes.ys
                for x in shapes.xs
            ]
            real = np.array([measured.get(tuple(move.values()), np.nan) for move in moves])
            said = np.where(np.isnan(real), np.nan, np.ravel(shapes.time_ms))
            now, best = measured[tuple(config.values())], np.nanargmin(said)
            gains.append(
                {
                    "predicted": report.time_ms / said[best],
                    "measured": now / real[best],
                    "a random shape": now / np.exp(np.nanmean(np.log(real))),
                    "the best shape": now / np.nanmin(real),
                }
            )
        scores[space.name] = np.exp(np.log(pd.DataFrame(gains)).mean())
    title = (
        f"Speed-up from the advised block shape: geometric mean from {ADVISED_ROWS} random starts"
    )
    show(title, pd.DataFrame(scores).T, 2)


def learner() -> None:
    variants = {"none": (), **{model: (model,) for model in MODELS}, "all": MODELS}
    scores = {}
    for space in (s for group in GROUPS[:3] for s in nvidia_spaces(group)):
        runs, device = valid_runs(space), registry().device(space.device)
        table = table_of(
            space.kernel, configurations(space.kernel, source_only(space, runs)), device
        )
        case = Case(
            space.name,
            space.family,
            setting_of(space.kernel, device),
            table,
            {TIME: runs[TIME].to_numpy()},
        )
        case = case.take(table["feasible"])
        scores[space.name] = {name: _learnt_error(case, kept) for name, kept in variants.items()}
    table = pd.DataFrame(scores).T
    table.loc["geometric mean"] = np.exp(np.log(table).mean())
    show(
        f"MAPE, % by the models whose features the learner has: {TRAINING_RUNS} runs, no prior",
        table,
        1,
    )


def _learnt_error(case: Case, kept: tuple[str, ...]) -> float:
    dropped = tuple(f"feature.{model}_" for model in MODELS if model not in kept)
    case = replace(case, table={n: c for n, c in case.table.items() if not n.startswith(dropped)})
    errors = []
    for seed in range(SEEDS):
        train, test = map(
            case.take, np.split(np.random.default_rng(seed).permutation(len(case)), [TRAINING_RUNS])
        )
        moved = estimate(test.table, case.setting, Prior(), learn(train, Prior(), seed))[0]
        errors.append(np.abs(np.exp(moved - test.residual()) - 1).mean())
    return 100 * float(np.mean(errors))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (models, bottlenecks, advice, learner)}
    if not set(sys.argv[1:]) <= parts.keys():
        sys.exit(__doc__)
    for name in sys.argv[1:] or parts:
        parts[name]()
