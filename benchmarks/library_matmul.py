"""The accuracy of library/matmul, with a prior built from NeuSight's training files.

python benchmarks/library_matmul.py             beside NeuSight, on its published comparison
python benchmarks/library_matmul.py validate    on a hidden device, and on the largest sizes
python benchmarks/library_matmul.py constants   fits the analytic model's constants
"""

import argparse
from collections.abc import Sequence
from dataclasses import astuple, replace

import numpy as np
import pandas as pd
from scipy.optimize import least_squares

import kernelcast as kc
from kernelcast.analysis import configurations
from kernelcast.analytic.gpu.library.matmul import FITTED, Constants, Product, timing
from kernelcast.datasets.sets import Space, load_space, neusight
from kernelcast.evaluation.protocols import case_of
from kernelcast.features.gpu.library import SIZES
from kernelcast.features.registry import registry
from kernelcast.learning.cases import TIME, Case, setting_of, table_of
from kernelcast.learning.fitting import estimate
from kernelcast.learning.pooling import PriorBuilder
from kernelcast.learning.prior import Prior

FIT_ROWS = 900


def errors(prior: Prior, runs: pd.DataFrame, device: str) -> pd.DataFrame:
    """Percentages for each run: what `kc.predict` would give if it shipped with this prior."""
    kernel, target = kc.load_kernel("library/matmul"), registry().device(device)
    table = table_of(kernel, configurations(kernel, runs), target)
    mean, low, high, _ = estimate(table, setting_of(kernel, target), prior, None)
    ratio = table["analytic_ms"] / runs[TIME]
    return pd.DataFrame(
        {
            "device": target.name,
            "kernelcast": 100 * abs(ratio * np.exp(mean) - 1),
            "analytic": 100 * abs(ratio - 1),
            "coverage": 100 * ((low <= -np.log(ratio)) & (-np.log(ratio) <= high)),
        }
    )


def show(title: str, table: pd.DataFrame) -> None:
    means = table.groupby("device").mean().assign(rows=table["device"].value_counts())
    means.loc["all"] = [*table.drop(columns="device").mean(), len(table)]
    print(f"\n{title}: MAPE, and coverage of the 90% interval, in %")
    print(means.astype({"rows": int}).round(1).to_string())


def compare(cases: Sequence[Case]) -> None:
    prior, runs = PriorBuilder().build(cases), neusight.comparison()
    table = pd.concat(errors(prior, part, str(name)) for name, part in runs.groupby("device"))
    table.insert(2, "neusight", 100 * abs(runs["neusight_ms"] / runs[TIME] - 1))
    show("NeuSight's comparison (no training run is from h100-sxm or l4)", table)


def validate(spaces: Sequence[Space], cases: Sequence[Case]) -> None:
    """The analytic model's few constants have seen these runs. `constants` tells what that adds."""
    builder, tables = PriorBuilder(), []
    for device in dict.fromkeys(space.device for space in spaces):
        prior = builder.build([case for case in cases if case.setting.device != device])
        tables += [errors(prior, s.runs, device) for s in spaces if s.device == device]
    show("Each device hidden in turn", pd.concat(tables))

    ranks = [space.runs[list(SIZES)].prod(axis=1).rank(pct=True) for space in spaces]
    pairs = list(zip(spaces, ranks, strict=True))
    prior = PriorBuilder().build([case_of(replace(s, runs=s.runs[r <= 0.5])) for s, r in pairs])
    tables = [errors(prior, s.runs[r > 0.75], s.device) for s, r in pairs]
    show("The largest quarter, from the smallest half", pd.concat(tables))


def fit_constants(spaces: Sequence[Space]) -> None:
    samples = []
    for space in spaces:
        runs = space.runs.sample(FIT_ROWS, random_state=0)
        product = Product(*(runs[name].to_numpy(float) for name in SIZES))
        samples.append((registry().device(space.device), product, runs[TIME].to_numpy()))

    def misfit(logs: np.ndarray, devices: set[str]) -> np.ndarray:
        constants = Constants(*np.exp(logs))
        return np.concatenate(
            [
                np.log(timing(product, device, constants).cycles / device.clock_mhz / 1e3 / time_ms)
                for device, product, time_ms in samples
                if device.name in devices
            ]
        )

    def fit(devices: set[str]) -> np.ndarray:
        start = np.log(astuple(FITTED))
        options = {"loss": "cauchy", "f_scale": 0.15, "diff_step": 1e-3, "max_nfev": 15}
        return least_squares(misfit, start, args=[devices], **options).x

    names = {device.name for device, _, _ in samples}
    logs = fit(names)
    print(Constants(*(float(f"{value:.3g}") for value in np.exp(logs))), flush=True)
    for name in sorted(names):
        seen, hidden = (
            abs(np.expm1(misfit(x, {name}))).mean() for x in (logs, fit(names - {name}))
        )
        print(f"{name:16} MAPE {seen:.1%}, and {hidden:.1%} when the fit has not seen it")


def main() -> None:
    parser = argparse.ArgumentParser(description="The accuracy of library/matmul.")
    parser.add_argument("job", nargs="?", choices=("compare", "validate", "constants"))
    job = parser.parse_args().job
    spaces = [load_space(name) for name in neusight.NAMES]
    if job == "constants":
        fit_constants(spaces)
    elif job == "validate":
        validate(spaces, [case_of(space) for space in spaces])
    else:
        compare([case_of(space) for space in spaces])


if __name__ == "__main__":
    main()
