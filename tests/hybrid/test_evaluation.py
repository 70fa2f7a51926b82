"""Hidden rows must reach neither a fitted model, nor its prior, nor its calibration."""

from dataclasses import replace

import numpy as np
import pytest

import kernelcast as kc
from kernelcast.datasets.sets import Space
from kernelcast.evaluation.protocols import Trial, case_of, run_trial, visible
from kernelcast.evaluation.scores import outcome
from kernelcast.evaluation.searching import guided
from kernelcast.learning.pooling import PriorBuilder
from kernelcast.learning.prior import Prior


@pytest.fixture(scope="module")
def cases(stencil, made_up_runs):
    spaces = [
        Space(f"stencil/{d}", stencil, made_up_runs(d).assign(status="ok"), d, "stencil")
        for d in ("t4", "rtx-2080-ti", "rtx-3090")
    ]
    for name in ("transpose", "vector_add"):
        kernel = kc.load_kernel(f"examples/{name}")
        runs = kc.analyze(kernel, device="t4")[[*kernel.parameters, "analytic_ms"]]
        spaces.append(
            Space(
                name,
                kernel,
                runs.assign(time_ms=runs["analytic_ms"] * 1.2, status="ok"),
                "t4",
                name,
            )
        )
    return [case_of(space) for space in spaces]


def spoilt(case, rows=slice(None)):
    times = case.measured["time_ms"].copy()
    times[rows] *= 7
    return replace(case, measured={"time_ms": times})


def predictions(protocol, cases, train, test):
    prior = PriorBuilder().build(visible(protocol, cases[0], cases), cases[0])
    result = outcome(cases[0], prior, train, test, seed=0)
    return np.vstack([result.times["hybrid"], result.intervals["hybrid"]])


@pytest.mark.parametrize(
    ("protocol", "runs", "sees_other_devices"),
    [
        ("cold", 0, False),
        ("new-kernel", 20, False),
        ("new-device", 0, True),
        ("new-device", 20, True),
    ],
)
def test_spoiling_hidden_rows_changes_nothing(cases, protocol, runs, sees_other_devices):
    train, test = np.split(np.random.default_rng(0).permutation(len(cases[0])), [runs])
    before = predictions(protocol, cases, train, test)
    assert np.array_equal(
        before, predictions(protocol, [spoilt(cases[0], test), *cases[1:]], train, test)
    )
    siblings = predictions(protocol, [cases[0], *map(spoilt, cases[1:3]), *cases[3:]], train, test)
    assert np.array_equal(before, siblings) != sees_other_devices
    assert not np.array_equal(
        before, predictions(protocol, [*cases[:3], *map(spoilt, cases[3:])], train, test)
    )


def test_a_search_sees_only_the_times_that_it_asked_for(cases):
    seen = guided(cases[0], Prior(), seed=0, budget=3)
    unseen = ~np.isin(cases[0].measured["time_ms"], seen)
    assert np.array_equal(guided(spoilt(cases[0], unseen), Prior(), seed=0, budget=3)[:1], seen[:1])


def test_larger_size_trains_on_the_smallest_half_and_tests_on_the_largest_quarter(cases):
    sizes = np.arange(len(cases[0])) % 8
    case = replace(cases[0], table=cases[0].table | {"parameter.n": sizes})
    _, _, train, test = next(Trial("larger-size", case, Prior(), [], 1, "n").splits())
    assert (set(sizes[train]), set(sizes[test])) == ({0, 1, 2, 3}, {6, 7})


def test_gain_is_the_best_black_box_over_ours(cases):
    (row,), _ = run_trial(Trial("new-kernel", cases[0], Prior(), [20, 10_000], 2))
    best = min(row[f"{name}_mape"] for name in ("xgboost", "extra_trees", "gaussian_process"))
    assert row["gain"] == pytest.approx(best / row["hybrid_mape"])
