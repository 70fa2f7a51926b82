"""From a kernel and its runs to a model."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from kernelcast.analysis import DeviceLike, check_kernel
from kernelcast.analytic.errors import KernelcastError
from kernelcast.analytic.kernel import Kernel
from kernelcast.datasets.runs import normalise_runs
from kernelcast.features.registry import registry
from kernelcast.learning.blame import fit_blame
from kernelcast.learning.cases import TIME, Case, learnable_table
from kernelcast.learning.fitting import estimate, learn
from kernelcast.learning.pooling import fit_pool
from kernelcast.learning.prior import Pool, Prior, pool_key
from kernelcast.learning.shipped import shipped_prior
from kernelcast.model.fit import Contents, Fit
from kernelcast.model.model import Model
from kernelcast.model.predictor import EXACT_TIME
from kernelcast.model.preparation import Prepared, analysed, by_device, of_kernel, prepare
from kernelcast.progress import progress

log = logging.getLogger("kernelcast")
# Part of what one kernel teaches is about the device, and part about that kernel alone.
_CARRIED_OVER = 0.6
# A run that the fit misses by this factor, and by its whole interval, has been discounted.
_DISCOUNTED_FACTOR = 1.5


def fit_model(
    pairs: Sequence[tuple[Kernel, pd.DataFrame | None]],
    device: DeviceLike | None,
    prior: bool,
    seed: int,
) -> tuple[Model, list[Prepared]]:
    default = registry().device(device) if device else None
    left_out: Counter[str] = Counter()
    merged: dict[str, tuple[Kernel, list[pd.DataFrame]]] = {}
    for kernel, runs in pairs:
        check_kernel(kernel)
        table = normalise_runs(runs)  # type: ignore[arg-type]
        left_out.update(table.attrs["dropped"])
        merged.setdefault(f"{kernel.to_dict()}{kernel.data}", (kernel, []))[1].append(table)
    tables = [(kernel, pd.concat(parts, ignore_index=True)) for kernel, parts in merged.values()]
    prepared = [
        one
        for kernel, table in tables
        for where, part in by_device(of_kernel(kernel, table, left_out), device)
        if (one := prepare(kernel, part, where, left_out))
    ]
    used = _report(prepared, left_out)
    devices = {one.device.name: one.device for one in prepared}
    origins = sorted({origin for _, table in tables for origin in table["origin"].unique()})
    model = Model(
        *_fit_all(prepared, prior, seed),
        prior,
        tables[0][0] if len(tables) == 1 else None,
        default or (prepared[0].device if len(devices) == 1 else None),
        {"runs": used, "left_out": dict(+left_out), "origins": origins, "seed": seed},
    )
    model.summary["discounted"] = sum(map(_report_discounted, model.fits, prepared))
    return model, prepared


def _report_discounted(fit: Fit, one: Prepared) -> int:
    """Name the runs that the fit treats as mistakes, and return how many they are."""
    case = one.case
    found = estimate(case.table, case.setting, fit.prior, fit.corrections[TIME])
    miss = np.abs(case.residual() - found.mean)
    (rows,) = (miss > np.maximum(found.high - found.low, np.log(_DISCOUNTED_FACTOR))).nonzero()
    if len(rows):
        worst = rows[miss[rows].argmax()]
        shown = [f"{name}={one.configs.columns[name][worst]}" for name in one.configs.shown]
        log.warning(
            "%d of the runs on %s are unlike their neighbours, and count for less. The furthest, "
            "%s, took %.3g ms where %.3g is expected.",
            len(rows),
            one.device.name,
            " ".join(shown),
            case.measured[TIME][worst],
            case.table["analytic_ms"][worst] * np.exp(found.mean[worst]),
        )
    return len(rows)


def refit(contents: Contents) -> Model:
    """The model that today's code fits to the runs that a saved model holds."""
    left_out: Counter[str] = Counter()
    prepared = [
        one
        for fit in contents.fits
        if (one := analysed(fit.kernel, fit.device, fit.configs, fit.measured, left_out))
    ]
    _report(prepared, left_out)
    fits, pools = _fit_all(prepared, contents.uses_shipped_prior, contents.summary["seed"])
    return replace(Model(**vars(contents)), fits=fits, pools=pools)


def _report(prepared: Sequence[Prepared], left_out: Counter[str]) -> int:
    """Say what was left out, and return how many runs are left."""
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in left_out.items() if count)
    if not prepared:
        raise KernelcastError(
            "There are too few runs to train on: none is usable."
            + (f" Left out: {reasons}." if reasons else "")
        )
    used = sum(len(one.case) for one in prepared)
    if reasons:
        log.warning("Training on %s runs. Left out: %s.", f"{used:,}", reasons)
    return used


def _fit_all(
    prepared: Sequence[Prepared], uses_shipped_prior: bool, seed: int
) -> tuple[list[Fit], dict[str, Pool]]:
    priors = [
        shipped_prior(registry().extractor(one.kernel, one.device))
        if uses_shipped_prior
        else Prior()
        for one in prepared
    ]
    with progress("Training", len(prepared)) as advance:
        alone = []
        for one, prior in zip(prepared, priors, strict=True):
            alone.append(_fit(one, prior, seed))
            advance(1)
    fits, pools = [], {}
    for one, prior, fit in zip(prepared, priors, alone, strict=True):
        # Each device learns again, from what the other devices know of the same kernel.
        others = [
            its.as_expert()
            for other, its in zip(prepared, alone, strict=True)
            if other is not one and other.case.fingerprint == one.case.fingerprint
        ]
        fits.append(
            replace(_fit(one, prior.plus(others), seed), expert=fit.as_expert()) if others else fit
        )
        if (key := pool_key(one.case.setting, TIME)) not in pools:
            cases = [
                _without_guess(other.case)
                for other in prepared
                if pool_key(other.case.setting, TIME) == key
            ]
            pools[key] = fit_pool(cases, TIME, prior, _CARRIED_OVER)
    return fits, pools


def _fit(one: Prepared, prior: Prior, seed: int) -> Fit:
    case = one.case
    corrections = {
        target: learn(case, prior, seed, target)
        for target in case.measured
        if len(case.with_target(target))
    }
    registers = one.configs.columns.get("registers")
    if registers is not None and np.isfinite(registers).all():
        exact = replace(case, table=learnable_table(one.kernel, one.configs, one.device))
        if exact.table["feasible"].any():
            corrections[EXACT_TIME] = learn(exact, prior, seed)
    runs = one.configs.columns | case.measured
    return Fit(one.kernel, one.device, runs, corrections, prior).probed(case.table)


def _without_guess(case: Case) -> Case:
    """What a wrong guess explains says nothing about other kernels."""
    blame = fit_blame(case.table, case.residual()).of_work_alone()
    return replace(case, measured={TIME: case.measured[TIME] / np.exp(blame(case.table))})
