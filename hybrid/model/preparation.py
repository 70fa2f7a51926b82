"""From a table of runs to what the learner takes: one kernel on one device, without repeats."""

import logging
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from kernelcast.analysis import EXACT, Configurations, DeviceLike, configurations
from kernelcast.analytic.arrays import Array
from kernelcast.analytic.devices.names import is_called
from kernelcast.analytic.errors import KernelcastError
from kernelcast.analytic.kernel import Kernel
from kernelcast.datasets.readers.selection import function_name
from kernelcast.features.hooks import RESOURCE, DesignExtractor, Device
from kernelcast.features.registry import registry
from kernelcast.learning.cases import TIME, Case, fingerprint, learnable_table, setting_of
from kernelcast.model.plausibility import Plausibility

log = logging.getLogger("kernelcast")


@dataclass(frozen=True)
class Prepared:
    """One kernel's usable runs on one device."""

    kernel: Kernel
    device: Device
    configs: Configurations
    case: Case


def of_kernel(kernel: Kernel, runs: pd.DataFrame, left_out: Counter[str]) -> pd.DataFrame:
    """A profiler's file holds every kernel of the program."""
    names = runs["kernel"].dropna().unique() if "kernel" in runs else []
    text = "".join(file.text for file in kernel.bundle.files)
    if not len(names) or not text:
        return runs
    wanted = re.sub(r"\s", "", kernel.name or "")

    def is_own(name: str) -> bool:
        function = function_name(name)
        return (
            function == function_name(wanted)
            if wanted
            else bool(re.search(rf"\b{re.escape(function)}\s*\(", text))
        )

    own = list(filter(is_own, names))
    # Of a template's instances, only the one that the spec names.
    own = [
        name for name in own if "<" in wanted and wanted in re.sub(r"\s|\(\w+\)(?=\d)", "", name)
    ] or own
    if not own and len(names) > 1:
        raise KernelcastError(
            f"The runs are of several kernels, and none is {kernel.label}: {', '.join(names[:8])}."
        )
    if not own:  # another source of the same algorithm
        log.warning(
            "The runs are of the kernel %s, and are taken as runs of %s.", names[0], kernel.label
        )
        return runs
    kept = runs["kernel"].isin(own) | runs["kernel"].isna()
    left_out["of other kernels"] += int((~kept).sum())
    return runs[kept]


def by_device(
    runs: pd.DataFrame, device: DeviceLike | None
) -> Iterator[tuple[Device, pd.DataFrame]]:
    """Runs belong to the device that they name. The others belong to the default."""
    default = registry().device(device) if device else None
    names = runs["device"].fillna("")
    is_single = names[names != ""].nunique() == 1
    devices = {name: _device_named(name, default, is_single=is_single) for name in names.unique()}
    if default and devices and default not in devices.values():
        log.warning(
            "The runs are from %s. Predictions for %s are transferred from them.",
            ", ".join(devices),
            default.name,
        )
    owners = names.map({name: one.name for name, one in devices.items()})
    for one in {one.name: one for one in devices.values()}.values():
        yield one, runs[owners == one.name]


def _device_named(name: str, default: Device | None, *, is_single: bool) -> Device:
    if not name:
        if default is None:
            raise KernelcastError(
                "The runs do not say which device they are from. Name the device."
            )
        return default
    if default and is_called(default, name):
        return default
    # A user's file without aliases describes their card, whatever its driver calls it.
    may_be_own = is_single and default not in registry().all_devices()
    try:
        known = registry().device(name)
    except KernelcastError as error:
        if default is None:
            raise
        if may_be_own and not default.aliases:
            return default
        raise KernelcastError(
            f"The runs are from {name!r}, which is not {default.name}. {error} If the two are "
            "one card, drop the column `device`, or add that name to a device file's aliases."
        ) from None
    is_same_chip = all(
        getattr(known, field, None) == getattr(default, field, None)
        for field in ("family", "architecture", "sm_count", "capacity")
    )
    return default if default and may_be_own and is_same_chip else known


def prepare(
    kernel: Kernel,
    runs: pd.DataFrame,
    device: Device,
    left_out: Counter[str],
    *,
    failures: bool = False,
) -> Prepared | None:
    """Drop failed runs unless `failures` keeps them, merge repeats, and analyse the rest."""
    ok = runs["status"] == "ok"
    left_out.update(runs["status"][~ok].tolist())
    runs = runs if failures else runs[ok]
    if "cycles" in runs and f"{RESOURCE}clock_mhz" not in runs:
        runs = runs.assign(**{f"{RESOURCE}clock_mhz": runs["cycles"] / runs[TIME] / 1e3})
    targets = [TIME, *(name for name in runs if str(name).startswith(RESOURCE))]
    source = runs.attrs.get("source", "runs")
    configs = configurations(kernel, runs.drop(columns=targets), source)
    if not configs.rows:
        return None
    keys = {name: column for name, column in configs.columns.items() if name not in EXACT}
    group = (
        pd.DataFrame({**keys, "": np.zeros(configs.rows)})
        .groupby([*keys, ""], sort=True, dropna=False)
        .ngroup()
        .to_numpy()
    )
    medians = runs[targets].apply(pd.to_numeric, errors="coerce").groupby(group).median()
    left_out["repeats, merged by their median"] += configs.rows - len(medians)
    configs = configs.take(np.unique(group, return_index=True)[1])
    configs = replace(configs, index=np.arange(configs.rows))
    extractor = registry().extractor(kernel, device)
    learnt = [TIME, *(extractor.resources if isinstance(extractor, DesignExtractor) else ())]
    measured = {name: medians[name].to_numpy(float) for name in learnt if name in medians}
    configs = configs.having_run(np.isfinite(measured[TIME]))
    prepared = analysed(kernel, device, configs, measured, left_out)
    if prepared and not failures:
        analysed_rows = np.isin(group, prepared.configs.index)
        position = np.searchsorted(prepared.configs.index, group[analysed_rows])
        Plausibility(
            kernel, device, prepared.configs, prepared.case, runs[analysed_rows], position
        ).check(source)
    return prepared


def analysed(
    kernel: Kernel,
    device: Device,
    configs: Configurations,
    measured: dict[str, Array],
    left_out: Counter[str],
) -> Prepared | None:
    """Distinct runs with their features, less those that cannot launch."""
    table, code = learnable_table(kernel, configs.without(EXACT), device), fingerprint(kernel)
    name = f"{kernel.label}/{device.name}"
    case, feasible = (
        Case(name, code, code, setting_of(kernel, device), table, measured),
        table["feasible"],
    )
    if not feasible.all():
        left_out[f"that should not run ({table['reason'][~feasible][0]})"] += int((~feasible).sum())
        case, configs = case.take(feasible), configs.take(feasible)
    return Prepared(kernel, device, configs, case) if len(case) else None
