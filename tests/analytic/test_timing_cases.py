"""Small kernels against their authors' published times; tests/cases/README.md credits them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kernelcast as kc

TIMING = Path(__file__).parents[1] / "cases" / "timing"


def kernel(name):
    return kc.load_kernel(TIMING / f"{name}.toml")


@pytest.mark.parametrize(
    ("name", "device", "config", "measured_ms"),
    [
        ("flip", "v100-pcie-32gb", {"SCATTER": 1}, 4.5),
        ("flip", "v100-pcie-32gb", {"SCATTER": 0}, 1.6),
        ("flip", "rtx-2080-ti", {"SCATTER": 1}, 5.3),
        ("flip", "rtx-2080-ti", {"SCATTER": 0}, 2.8),
        ("tally", "titan-v", {"ZEROS": 1}, 0.263),
        ("tally", "rtx-4070", {"ZEROS": 1}, 0.2),
        ("hits", "rtx-2080-ti", {}, 2.6),
        ("sum2", "rtx-4070", {"n": 2**20}, 0.0094),
        ("sum2", "rtx-4070", {"n": 2**23}, 0.2244),
        ("fold", "rtx-3080", {"CHEAP": 0}, 1.92),
        ("fold", "rtx-3080", {"CHEAP": 1}, 1.0),
    ],
)
def test_published_times(name, device, config, measured_ms):
    time_ms = kc.predict(kernel(name), config, device=device)["time_ms"][0]
    assert time_ms == pytest.approx(measured_ms, rel=0.3)


@pytest.mark.parametrize(
    "zeros",
    [{"assume": [{"line": 3, "index": "same"}]}, {"data": {"items": np.zeros(2**26, np.uint32)}}],
)
def test_equal_items_meet_at_one_address(zeros):
    row = kc.predict(kernel("count").replace(**zeros), {"MASK": 0}, device="rtx-3080").iloc[0]
    assert (row["bottleneck"], row["time_ms"]) == ("atomics", pytest.approx(36.2, rel=0.3))


def test_a_buffers_size_or_a_range_bounds_an_index():
    masked = kc.analyze(kernel("count"), {"MASK": 1}, device="rtx-3080")["analytic_ms"][0]
    for known in ({"buffer_bytes": {"totals": 2048}}, {"assume": [{"line": 3, "range": 512}]}):
        table = kc.analyze(kernel("count").replace(**known), {"MASK": 0}, device="rtx-3080")
        assert table["analytic_ms"][0] == pytest.approx(masked, rel=0.1)


def test_buffers_that_do_not_fit_are_infeasible():
    large = kernel("sum2").replace(buffer_bytes={"p": "4 * n"})
    table = kc.predict(large, [{"n": 2**20}, {"n": 2**31 - 256}], device="gtx-980")
    assert table["feasible"].tolist() == [True, False]
    assert "bytes of buffers" in table["reason"][1]


def test_a_misspelt_buffer_is_refused():
    for key, value in (("buffer_bytes", 2048), ("data", np.zeros(4, np.uint32))):
        with pytest.raises(kc.KernelcastError, match="Did you mean 'totals'"):
            kc.analyze(kernel("count").replace(**{key: {"total": value}}), device="t4")


def test_caches_are_warm_unless_said_to_be_cold():
    warm, by_spec = (
        kc.analyze(kernel("sum2").replace(**spec), device="rtx-4070")["analytic_ms"][0]
        for spec in ({}, {"cache": "cold"})
    )
    by_row = kc.analyze(kernel("sum2"), {"cache": "cold"}, device="rtx-4070")["analytic_ms"][0]
    assert by_row == by_spec > 2 * warm


def test_training_keeps_the_step_at_the_end_of_the_l2():
    model = kc.train(kernel("sum2"), kc.read_runs(TIMING / "sum2.csv"), device="rtx-4070")
    assert model.predict()["time_ms"][0] == pytest.approx(0.0094, rel=0.2)


@pytest.mark.parametrize("name", ["sum2", "fold"])
def test_a_profilers_runs_are_not_learnt_as_the_kernels_speed(name):
    own = kernel(name)
    profiled = kc.predict(own, device="rtx-4070").iloc[:, :1].assign(cache="cold", clock_mhz=885)
    runs = profiled.assign(time_ms=kc.predict(own, profiled, device="rtx-4070")["time_ms"])
    trained, usual = (
        kc.train(own, runs, device="rtx-4070").predict(),
        kc.predict(own, device="rtx-4070"),
    )
    assert (runs["time_ms"] > 1.05 * usual["time_ms"]).all()
    assert trained["time_ms"].tolist() == pytest.approx(usual["time_ms"].tolist(), rel=0.05)


def test_scalar_halves_reach_the_measured_rate():
    halves = kc.Kernel(TIMING / "half_fma.cu", "k<__half>", 256, 8200, args={"n": 10_000})
    time_ms = kc.predict(halves, device="rtx-3090")["time_ms"][0]
    assert 28.5 <= 2 * 64 * 10_000 * 256 * 8200 / time_ms / 1e9 <= 35.6


def test_one_run_corrects_a_guessed_trip_count_on_any_gpu(write_kernel):
    source = """__global__ void k(const int *n, float *a) {
      int i = blockIdx.x * 256 + threadIdx.x; float x = a[i];
      for (int j = 0; j < *n; j++) for (int c = 0; c < 16; c++) x = __sinf(x);
      a[i] = x; }"""
    guessed = write_kernel(source, block=256, grid=65_536)
    real = guessed.replace(assume=[{"line": 3, "trips": 3000}])
    run = pd.DataFrame({"time_ms": kc.predict(real, device="t4")["time_ms"]})
    model = kc.train(guessed, run, device="t4")
    for device in ("rtx-3090", "h100-sxm", "mi210"):
        truth, found = kc.predict(real, device=device), model.predict(device=device)
        assert found["time_ms"][0] == pytest.approx(truth["time_ms"][0], rel=0.2)
    other = kernel("sum2")
    assert model.predict(kernel=other)["time_ms"][0] == pytest.approx(
        kc.predict(other, device="t4")["time_ms"][0], rel=0.1
    )
