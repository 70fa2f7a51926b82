"""Measures every accuracy figure, and writes docs/accuracy.md.

    python benchmarks/accuracy.py [SECTION ...]

It needs the public sets (`kernelcast datasets fetch`) and the extras `nvrtc` and `kernel-tuner`.
Sections that are not named are kept from the last run, under build/.
"""

import io
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path

import fpga
import kernel_tuner_strategies
import library_matmul
import literature
import numpy as np
import pandas as pd
import registers

import kernelcast as kc
from kernelcast.datasets.sets import load_space, space_names
from kernelcast.evaluation import plots, searching, sweeps
from kernelcast.evaluation.protocols import Trial, overall
from kernelcast.learning.cases import TIME
from kernelcast.parallel import parallel_map

ROOT = Path(__file__).parents[1]
SEEDS = 5
TWELVE = ("hub/convolution", "hub/dedispersion", "hub/gemm")
HLSYN = ("merlin-2018.3", "merlin-2020.2", "vitis-2025.1")
AMD = ("mi250x", "w6600")
PUBLIC = sweeps.PublicSets()
NAMES = {
    "hybrid_mape": "MAPE %",
    "black_box_mape": "black box %",
    "analytic_mape": "analytic %",
    "gain": "gain",
    "hybrid_median_error": "median error %",
    "analytic_median_error": "analytic median %",
    "hybrid_rank_correlation": "rank correlation",
    "hybrid_coverage": "coverage %",
    "gaussian_process_coverage": "black box coverage %",
    "hybrid_interval_ratio": "high / low",
    "gaussian_process_interval_ratio": "black box high / low",
}
FITTED = [name for name in NAMES if "median" not in name and "rank" not in name]
UNFITTED = [name for name in NAMES if name.startswith(("hybrid", "analytic"))]


def markdown(table: pd.DataFrame) -> str:
    def cell(value: object) -> str:
        if isinstance(value, float):
            return (
                ""
                if np.isnan(value)
                else f"{value:.0f}"
                if abs(value) >= 1000
                else f"{round(value, 6):.3g}"
            )
        return " ".join(map(str, value)) if isinstance(value, tuple) else str(value)

    table = table.rename(columns=NAMES)
    rows = [
        [table.index.name or "", *table.columns],
        ["---"] + ["--:"] * table.shape[1],
        *table.itertuples(),
    ]
    return "\n".join("| " + " | ".join(map(cell, row)) + " |" for row in rows)


def printed(*jobs: Callable[[], object]) -> str:
    with redirect_stdout(io.StringIO()) as text:
        for job in jobs:
            job()
    return f"```text\n{text.getvalue().strip()}\n```"


def trials(protocol: str, names: list[str], budgets: list[int]) -> list[Trial]:
    return PUBLIC.trials(protocol, names, budgets, SEEDS)


def evaluated(protocol: str, names: list[str], budgets: list[int]) -> pd.DataFrame:
    return sweeps.run(trials(protocol, names, budgets))[0]


def under(*prefixes: str) -> list[str]:
    return [name for prefix in prefixes for name in space_names(prefix)]


def hlsyn(toolchain: str) -> list[str]:
    return [name for name in under("hlsyn") if toolchain in name]


def by_space(table: pd.DataFrame) -> str:
    wide = table.pivot(
        index="space", columns="runs", values=["hybrid_mape", "black_box_mape", "gain"]
    )
    return markdown(
        wide.set_axis([f"{NAMES[name]} at {runs}" for name, runs in wide.columns], axis=1)
    )


def by_group(table: pd.DataFrame, columns: list[str]) -> str:
    """Means for each kernel over its devices, and then for all."""
    groups = table.groupby(table["space"].str.rsplit("/", n=1).str[0])
    rows = [overall(part).assign(space=name) for name, part in [*groups, ("**all**", table)]]
    return markdown(pd.concat(rows).set_index("space")[columns])


def summary(table: pd.DataFrame, columns: list[str]) -> str:
    return markdown(overall(table).set_index("runs")[columns])


def new_kernel() -> str:
    table = evaluated("new-kernel", under(*TWELVE), [20, 50, 200])
    curve = plots.learning_curve(overall(table), "Twelve GPU tuning spaces, each a new kernel")
    curve.savefig(ROOT / "docs" / "learning-curve.png")
    nvidia = table[~table["space"].str.endswith(AMD) & ~table["space"].str.contains("gemm")]
    gains = ", ".join(f"{gain:.2f}" for gain in overall(nvidia)["gain"])
    return (
        f"## A new kernel\n\n{summary(table, FITTED)}\n\n{by_space(table)}\n\n"
        f"On the six NVIDIA convolution and dedispersion spaces alone, the gains are {gains}."
    )


def new_device() -> str:
    table = evaluated("new-device", under(*TWELVE), [0, 20, 50, 200])
    none, some = table[table["runs"] == 0], table[table["runs"] > 0]
    rows = pd.concat([none, overall(none).assign(space="**all**")]).set_index("space")
    return (
        f"## A known kernel on a new device\n\n{summary(some, FITTED)}\n\n{by_space(some)}\n\n"
        f"With no runs on the device:\n\n{markdown(rows[UNFITTED])}"
    )


def cold() -> str:
    names = [name for name in under(*TWELVE, "amaris") if not name.endswith(AMD)]
    return (
        "## No runs of the kernel, on NVIDIA "
        f"GPUs\n\n{by_group(evaluated('cold', names, []), UNFITTED)}"
    )


def larger_size() -> str:
    table = evaluated("larger-size", under("amaris"), [])
    return (
        f"## Larger sizes\n\n{by_group(table, FITTED)}\n\n"
        f"The plain mean of the {len(table)} spaces' MAPE is {table['hybrid_mape'].mean():.1f}%."
    )


def library() -> str:
    cases = PUBLIC.cases(under("neusight"))
    return f"## Library matrix products\n\n{printed(lambda: library_matmul.compare(cases))}"


def fpgas() -> str:
    spector = evaluated("new-kernel", under("spector"), [20, 50])
    rows = {}
    for toolchain in HLSYN:
        table = evaluated("new-kernel", hlsyn(toolchain), [0, 20])
        none, some = (table[table["runs"] == runs] for runs in (0, 20))
        worst = some.loc[some["gain"].idxmin()]
        rows[toolchain] = {
            **overall(some).iloc[0][FITTED],
            "median gain": some["gain"].median(),
            "worst gain": f"{worst['gain']:.2f} ({worst['space'].split('/')[1]})",
            "no runs: rank correlation": none["hybrid_rank_correlation"].mean(),
            "no runs: median error %": overall(none)["hybrid_median_error"].iloc[0],
            "no runs: coverage %": none["hybrid_coverage"].mean(),
        }
    return (
        f"## FPGAs\n\nSpector, timed on a board, as new kernels:\n\n{summary(spector, FITTED)}\n\n"
        f"{by_space(spector)}\n\nHLSyn, which holds the tools' own estimates, at 20 runs:\n\n"
        f"{markdown(pd.DataFrame.from_dict(rows, orient='index'))}\n\n"
        "By HARP's protocol. Its snapshot and split differ, so the comparison is approximate:\n\n"
        + printed(lambda: fpga.harp(SEEDS))
    )


def _against_kernel_tuner(trial: Trial) -> dict[str, object]:
    best = np.nanmin(trial.case.measured[TIME])
    ours = [searching.guided(trial.case, trial.prior, seed) for seed in range(SEEDS)]
    theirs = kernel_tuner_strategies.measured_times(trial.case.name)
    needed = {
        name: np.median([searching.needed(seen, best) for seen in runs])
        for name, runs in {**theirs, "": ours}.items()
    }
    own, winner = needed.pop(""), min(theirs, key=needed.__getitem__)
    complete = [searching.guided(trial.case, trial.prior, seed, within=1) for seed in range(SEEDS)]
    return {
        "kernelcast": own,
        "Kernel Tuner": needed[winner],
        "its strategy": winner,
        "gain": needed[winner] / own,
        "best after 100": np.median([np.nanmin(seen) for seen in complete]) / best,
        "its best after 100": np.median([min(seen[:100]) for seen in theirs[winner]]) / best,
    }


def search() -> str:
    jobs = trials("search", under(*TWELVE), [])
    table = pd.DataFrame(
        parallel_map(_against_kernel_tuner, jobs, "Searching"), [job.case.name for job in jobs]
    )
    numbers = table.select_dtypes("number")
    means = pd.DataFrame(
        {"**median**": numbers.median(), "**geometric mean**": np.exp(np.log(numbers).mean())}
    ).T
    return (
        "## Search on GPUs\n\nMeasurements until one is within 5% of the best, beside the best of "
        "Kernel Tuner's five strategies on each space. A search that never gets there counts its "
        "budget plus one: 100 for ours, 200 for `bayes_opt`, and up to 400 for the others. "
        "The last "
        "two columns are times over the optimum.\n\n"
        + markdown(pd.concat([table, means]).fillna({"its strategy": ""}))
    )


def fpga_search() -> str:
    spector = evaluated("search", under("spector"), [])
    groups = {
        "**spector**": spector,
        **{f"**{t}**": evaluated("search", hlsyn(t), []) for t in HLSYN},
    }
    rows = pd.concat(
        [spector, *(overall(part).assign(space=name) for name, part in groups.items())]
    )
    table = rows.set_index("space").filter(regex="measurements|gain")
    return (
        "## Search on FPGAs\n\nMeasurements until one is within 5% of the best, with a budget of "
        "100. Gain is over the better of random and black-box Bayesian search.\n\n"
        + markdown(table.rename(columns=lambda name: name.removesuffix("_measurements")))
    )


@cache
def analysed(name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    space = load_space(name)
    return kc.analyze(
        space.kernel, literature.source_only(space, space.runs), device=space.device
    ), space.runs


def counts() -> str:
    def errors(names: list[str], counters: dict[str, str]) -> pd.DataFrame:
        ours, theirs = (
            pd.concat(part, ignore_index=True) for part in zip(*map(analysed, names), strict=True)
        )
        found = {}
        for count, counter in counters.items():
            truth = theirs[f"counter.{counter}"]
            error = 100 * (ours[f"count.{count}"] / truth.where(truth > 0) - 1).abs()
            found[f"`count.{count}`"] = {
                "median error %": error.median(),
                "90th percentile %": error.quantile(0.9),
            }
        return pd.DataFrame(found).T

    nsight = {
        "fp32": "smsp__sass_thread_inst_executed_op_fp32_pred_on.sum",
        "global_load_requests": "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum",
        "shared_load_wavefronts": "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_ld.sum",
        "instructions": "smsp__inst_executed.sum",
        "dram_read_sectors": "dram__sectors_read.sum",
        "l2_read_sectors": "lts__t_sectors_op_read.sum",
    }
    nvprof = dict(
        zip(
            nsight,
            (
                "FP.Instructions.Single.",
                "gld_request",
                "Shared.Load.Transactions",
                "Instructions.Executed",
                "Device.Memory.Read.Transactions",
                "L2.Read.Transactions",
            ),
            strict=True,
        )
    )
    return (
        "## Counts and registers\n\nAgainst the hardware counters of "
        "hub/convolution-counters on the "
        f"RTX 2080 Ti:\n\n{markdown(errors(['hub/convolution-counters/rtx-2080-ti'], nsight))}\n\n"
        f"Against nvprof's counters in amaris:\n\n{markdown(errors(under('amaris'), nvprof))}\n\n"
        "Registers against ptxas for three architectures, each kernel scored by a fit without it: "
        + registers.summary(registers.measure())
    )


def analytic() -> str:
    rows = {}
    for name in under(*TWELVE, "fermi-stencils"):
        ours, runs = analysed(name)
        ok = runs["status"] == "ok"
        launches = runs.get("counter.launches", 1)  # the stencils are timed over all time steps
        rows[name] = {
            "rank correlation": (ours["analytic_ms"] * launches).corr(
                runs[TIME] * launches, "spearman"
            ),
            "valid, but rejected": int((ok & ~ours["feasible"]).sum()),
            "failed": int((~ok).sum()),
            "of those, caught": int((~ok & ~ours["feasible"]).sum()),
        }
    parts = (literature.models, literature.bottlenecks, literature.advice, literature.learner)
    return (
        "## The analytic models "
        f"alone\n\n{markdown(pd.DataFrame.from_dict(rows, orient='index'))}\n\n"
        "The literature's models, bottlenecks and advice. Here the stencils count by the "
        f"launch:\n\n{printed(*parts)}"
    )


SECTIONS = (
    new_kernel,
    new_device,
    cold,
    larger_size,
    library,
    fpgas,
    search,
    fpga_search,
    counts,
    analytic,
)

if __name__ == "__main__":
    kept = ROOT / "build" / "accuracy"
    kept.mkdir(parents=True, exist_ok=True)
    for section in SECTIONS:
        if section.__name__ in sys.argv[1:] or not sys.argv[1:]:
            (kept / f"{section.__name__}.md").write_text(section())
            print(section.__name__, flush=True)
    files = [
        Path(__file__).with_name("accuracy-method.md"),
        *(kept / f"{s.__name__}.md" for s in SECTIONS),
    ]
    if all(file.exists() for file in files):
        (ROOT / "docs" / "accuracy.md").write_text(
            "\n\n".join(file.read_text().strip() for file in files) + "\n"
        )
