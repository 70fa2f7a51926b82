from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import kernelcast as kc
from kernelcast.datasets.sets.amaris import measurements
from kernelcast.learning.gaussian_process import _covariance, fit_gaussian_process
from kernelcast.learning.regressor import HybridRegressor


def mape(model, runs, **where):
    return (model.predict(runs, **where)["time_ms"] / runs["time_ms"] - 1).abs().mean()


def test_learns_what_the_analytic_model_lacks(trained, made_up_runs):
    hidden = made_up_runs()[50:]
    assert mape(trained, hidden) < 0.06
    predicted = trained.predict(hidden)
    assert hidden["time_ms"].between(predicted["low_ms"], predicted["high_ms"]).mean() > 0.75
    assert predicted.index.equals(hidden.index)


def test_textbook_kernels_on_measured_runs(data_dir, monkeypatch):
    """Amaris et al. timed the same algorithms. Train on the smaller half, predict the largest."""
    monkeypatch.setenv("KERNELCAST_DATA", str(data_dir))
    for example, theirs, settings in [
        ("matmul_naive", "matMul_gpu", lambda block: {"BLOCK_X": block, "BLOCK_Y": block}),
        ("vector_add", "vectorAdd", lambda block: {"BLOCK": block, "PER_THREAD": 1}),
    ]:
        for device in ("tesla-k40", "gtx-980"):
            runs = measurements(theirs, device)
            runs = runs.assign(n=runs["size"], **settings(runs["block"]))
            model = kc.train(
                kc.load_kernel(f"examples/{example}"),
                runs[runs["n"] <= runs["n"].median()],
                prior=False,
            )
            assert mape(model, runs[runs["n"] >= runs["n"].quantile(0.75)]) < 0.09


def test_the_same_seed_gives_the_same_model_in_any_row_order(stencil, trained, made_up_runs):
    again = kc.train(stencil, made_up_runs()[:50][::-1], device="t4")
    pd.testing.assert_frame_equal(again.predict(), trained.predict())


def test_one_run_is_enough(stencil, made_up_runs):
    runs = made_up_runs()
    typical = runs[runs["ROWS"] != 4]
    model = kc.train(stencil, typical[:1], device="t4", prior=False)
    assert mape(model, typical[1:]) < 0.15


def test_one_wild_timing_does_not_spoil_it(stencil, made_up_runs):
    runs = made_up_runs()
    runs.iloc[3, -1] *= 1000
    assert mape(kc.train(stencil, runs[:50], device="t4"), runs[50:]) < 0.07


def test_bad_times_are_counted_and_repeats_merged(stencil, made_up_runs, caplog):
    runs = made_up_runs()[:20]
    runs.iloc[:4, -1] = [0, -1, np.inf, np.nan]
    before = runs.copy()
    model = kc.train(stencil, pd.concat([runs, runs[10:15]]), device="t4")
    assert model.summary["runs"] == 16
    assert model.summary["left_out"] == {"invalid-time": 4, "repeats, merged by their median": 5}
    assert "4 invalid-time" in caplog.text
    pd.testing.assert_frame_equal(runs, before)


def test_runs_on_another_device_transfer(stencil, made_up_runs):
    there, here = (
        made_up_runs("rtx-2080-ti").assign(device="NVIDIA GeForce RTX 2080 Ti"),
        made_up_runs("t4", 1),
    )
    model = kc.train(stencil, there, prior=False)
    assert model.predict(here, device="t4").attrs["source"] == "transfer"
    assert mape(model, here, device="t4") < 0.08
    both = kc.train(stencil, pd.concat([there, here[:4].assign(device="t4")]), prior=False)
    assert mape(both, here[4:], device="t4") < mape(
        kc.train(stencil, here[:4], device="t4", prior=False), here[4:]
    )
    with pytest.raises(kc.KernelcastError, match="Name the device"):
        both.predict()


def test_pairs_of_kernels_calibrate_a_third(stencil, made_up_runs):
    transpose, add = kc.load_kernel("examples/transpose"), kc.load_kernel("examples/vector_add")
    table = kc.analyze(transpose, device="t4")
    pairs = [
        (stencil, made_up_runs()),
        (transpose, table.assign(time_ms=table["analytic_ms"] * 1.5)),
    ]
    predicted = kc.train(pairs, device="t4", prior=False).predict(kernel=add)
    assert (predicted["time_ms"] / predicted["analytic_ms"]).median() == pytest.approx(1.5, rel=0.2)


def test_exact_registers_in_training_are_not_needed_to_predict(stencil, made_up_runs):
    runs = made_up_runs()
    model = kc.train(stencil, runs[:50].assign(registers=64), device="t4")
    assert mape(model, runs[50:]) < 0.06
    assert mape(model, runs[50:].assign(registers=64)) < 0.08


def test_intervals_widen_away_from_the_runs(stencil, made_up_runs):
    runs = made_up_runs()
    model = kc.train(stencil, runs[runs["BLOCK_X"] <= 16], device="t4")
    predicted = model.predict()
    width = np.log(predicted["high_ms"] / predicted["low_ms"])
    assert (
        width[predicted["BLOCK_X"] == 256].median()
        > 1.5 * width[predicted["BLOCK_X"] == 8].median()
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda runs: runs.rename(columns={"ROWS": "lines"}), "no column for ROWS"),
        (lambda runs: runs.drop(columns="time_ms"), "no 'time_ms' column"),
        (
            lambda runs: pd.concat(
                [runs.assign(fast=1), runs.assign(fast=0, time_ms=runs["time_ms"] * 2)]
            ),
            "depend on the column 'fast'",
        ),
        (lambda runs: runs[:0], "too few runs"),
        (lambda runs: runs.assign(time_ms=np.nan), "too few runs.*invalid-time"),
        (lambda runs: runs.assign(ROWS=1.5), "ROWS is '1.5' in row 1"),
    ],
)
def test_unusable_runs_are_refused(stencil, made_up_runs, change, message):
    with pytest.raises(kc.KernelcastError, match=message):
        kc.train(stencil, change(made_up_runs()), device="t4")


def test_a_profilers_block_size_stands_for_the_parameter(stencil, made_up_runs):
    runs = made_up_runs()[:20].rename(columns={"BLOCK_X": "launch.block_x"})
    assert kc.train(stencil, runs, device="t4").summary["runs"] == 20


def test_launches_of_other_sizes_are_learnt_at_their_own_size():
    kernel, sizes = kc.load_kernel("examples/matmul_naive"), np.array([512, 1024, 2048, 4096])
    geometry = {
        f"launch.{kind}_{axis}": n
        for kind, n in (("block", 16), ("grid", sizes // 16))
        for axis in "xy"
    }
    truth = kc.analyze(kernel, {"BLOCK_X": 16, "BLOCK_Y": 16, "N": sizes}, device="t4")
    assert truth["n"].tolist() == sizes.tolist()
    runs = pd.DataFrame(
        {**geometry, "time_ms": truth["analytic_ms"] * 2, "kernel": "matmul_naive(float*)"}
    )
    other = runs.assign(kernel="void fill<float>(float*)", time_ms=1e-3)
    model = kc.train(kernel, pd.concat([runs, other]), device="t4")
    assert model.summary["left_out"] == {"of other kernels": 4}
    assert mape(model, truth.assign(time_ms=runs["time_ms"])) < 0.05


def test_a_size_that_the_grid_does_not_tell_is_asked_for(write_kernel):
    source = (
        "__global__ void k(float *a, int n, int m) { for (int i = 0; i < m; i++) a[i * n] = 1; }"
    )
    kernel = write_kernel(source, grid="n / 64", args={"n": 640, "m": 5})
    with pytest.raises(kc.KernelcastError, match="do not tell m"):
        kc.train(kernel, pd.DataFrame({"launch.grid_x": [10, 20], "time_ms": [1, 4]}), device="t4")


def test_editing_host_code_keeps_what_was_learnt(write_kernel):
    source = (
        "__global__ void k(float *a) { a[threadIdx.x] = %s; }\nint main() { if (%s) { k<<<1, "
        "1>>>(0); } }"
    )
    model = kc.train(write_kernel(source % (1, 1)), pd.DataFrame({"time_ms": [1.0]}), device="t4")
    assert model.predict(kernel=write_kernel(source % (1, 2))).attrs["source"] == "runs"
    assert model.predict(kernel=write_kernel(source % (2, 1))).attrs["source"] == "other kernels"


def test_the_learner_is_a_scikit_learn_estimator():
    x = np.linspace(0, 1, 60)
    table = pd.DataFrame({"analytic_ms": 1 + x, "feature.x": x})
    times = (1 + x) * np.exp(x**2)
    assert (
        clone(HybridRegressor()).fit(table[::2], times[::2]).score(table[1::2], times[1::2]) > 0.99
    )


def test_fpga_resources_are_learnt_unless_they_are_reported():
    kernel = kc.load_kernel("examples/fpga_matmul")
    table = kc.analyze(kernel, device="de5-net").query("feasible")
    runs = table[list(kernel.parameters)].assign(time_ms=table["analytic_ms"] * 2)
    runs["resource.lut"], runs["resource.clock_mhz"] = (
        table["resource.lut"] * 1.3,
        table["resource.clock_mhz"] / 2,
    )
    model = kc.train(kernel, runs[::2], device="de5-net", prior=False)
    predicted = model.predict(runs[1::2].drop(columns=["resource.lut", "resource.clock_mhz"]))
    assert predicted["resource.lut"].tolist() == pytest.approx(
        runs["resource.lut"][1::2].tolist(), rel=0.05
    )
    assert predicted["cycles"].tolist() == pytest.approx(table["cycles"][1::2].tolist(), rel=0.05)
    built = (
        runs[1:2]
        .rename(columns=lambda name: name.replace("resource.", "report."))
        .assign(**{"report.lut": 12345})
    )
    row = model.predict(built).iloc[0]
    assert (row["resource.lut"], row["time_ms"]) == (
        12345,
        pytest.approx(built["time_ms"].iloc[0], rel=0.05),
    )


def test_mangled_names_tell_the_kernels_of_a_profile_apart(stencil, made_up_runs):
    own = made_up_runs()[:8].assign(kernel="_Z7stencilPKfPfi")
    other = made_up_runs()[8:12].assign(kernel="_Z4fillPf")
    model = kc.train(stencil, pd.concat([own, other]), device="t4")
    assert (model.summary["runs"], model.summary["left_out"]) == (8, {"of other kernels": 4})


def test_the_correction_stays_near_what_was_seen_around_a_cliff():
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(40, 1))
    target, slopes = 10.0 * (inputs[:, 0] > 0), np.zeros((40, 1))
    inputs[:2, 0], target[:2] = (-0.01, 0.01), (0, 10)
    process = fit_gaussian_process(inputs, slopes, target, np.ones(1), 0.5, robust=False)
    tight = replace(process, inverse_lengths=np.array([0.3]), amplitudes=np.array([9, 9, 1e-3]))
    covariance = _covariance(
        inputs, inputs, tight.inverse_lengths, tight.amplitudes
    ) + 1e-6 * np.eye(40)
    precision = np.linalg.inv(covariance)
    tight = replace(tight, precision=precision, alpha=precision @ target)
    new = np.linspace(-3, 3, 500)[:, None]
    unbounded = _covariance(new, inputs, tight.inverse_lengths, tight.amplitudes) @ tight.alpha
    assert np.abs(unbounded - 5).max() > 8 > np.abs(tight(new, new, new * 0)[0] - 5).max()


def test_a_few_huge_designs_are_learnt_and_not_taken_for_mistakes():
    kernel = kc.load_kernel("examples/fpga_fir")
    runs = kc.analyze(kernel, device="alveo-u200-unlimited").query("feasible")
    is_huge = (runs["UNROLL"] == 8) & (runs["BANKS"] == 8)
    factor, analytic = 1 + 29 * is_huge, runs
    runs = runs[list(kernel.parameters)].assign(
        time_ms=runs["analytic_ms"] * factor, **{"resource.lut": runs["resource.lut"] * factor}
    )
    learnt = kc.train(kernel, runs, device="alveo-u200-unlimited", prior=False).predict(runs)
    assert is_huge.sum() == 2
    assert (learnt["resource.lut"] / analytic["resource.lut"])[is_huge].min() > 4
    assert (learnt["time_ms"] / analytic["analytic_ms"])[is_huge].max() < 2
