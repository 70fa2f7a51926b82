"""Names and runs that miss their mark are matched or refused, and never ignored."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kernelcast as kc
from kernelcast.cli import inputs

INPUTS = Path(__file__).parents[1] / "cases" / "inputs"
SUM = INPUTS.parent / "timing" / "sum2.toml"


def analysed(name):
    return kc.analyze(kc.load_kernel(INPUTS / f"{name}.toml"), device="t4")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("names_define", "nothing reads the define REP. Did you mean 'REPS'"),
        ("names_arg", "REPS is a macro"),
        ("zeroed", "zeroed.cu:2: the local variable t takes 400,000,000 bytes"),
    ],
)
def test_bad_specs(name, message):
    with pytest.raises(kc.KernelcastError, match=message):
        analysed(name)


def test_usual_unread_defines_are_allowed():
    kernel = kc.load_kernel(INPUTS / "names.toml").replace(defines={"NDEBUG": 1, "USE_MPI": 0})
    assert kc.analyze(kernel, device="t4")["feasible"].all()


def test_a_missing_header_is_named_where_it_could_matter():
    assert "config.h was not found" in analysed("header")["assumptions"][0]


@pytest.mark.parametrize("name", ["TILE", "x", "REP"])
def test_a_define_that_nothing_reads(name):
    with pytest.raises(kc.KernelcastError, match=f"no parameter, argument or define '{name}'"):
        inputs.kernel_with(kc.load_kernel(INPUTS / "names.toml"), [f"{name}=32"])


def test_columns_in_another_spelling(stencil):
    columns = inputs.chosen(stencil, {}, INPUTS / "words.csv").columns
    assert (columns["BLOCK_X"], columns["BLOCK_Y"]) == (64, 2)
    with pytest.raises(kc.KernelcastError, match="Did you mean 'BLOCK'"):
        inputs.chosen(kc.load_kernel(INPUTS / "names.toml"), {}, INPUTS / "blok.csv")
    with pytest.raises(kc.KernelcastError, match="must be a whole number"):
        inputs.chosen(stencil, {}, INPUTS / "points.csv")


@pytest.mark.parametrize(
    ("file", "device", "message"),
    [
        ("size", "t4", "depend on the column 'size'"),
        ("sweep", "t4", "depend on the column 'size'"),
        ("seconds", "t4", "Are they in seconds"),
        ("gtx1650", "h100-sxm", "GTX 1650', which is not h100-sxm"),
    ],
)
def test_bad_runs(stencil, file, device, message):
    with pytest.raises(kc.KernelcastError, match=message):
        kc.train(stencil, kc.read_runs(INPUTS / f"{file}.csv"), device=device)


@pytest.mark.parametrize(
    ("factors", "more", "message"),
    [
        ([1000], {}, "microseconds"),
        ([1, 1, 1000], {}, "mixed units"),
        ([1, 0.001], {}, "mixed units"),
        ([1, 5], {"precision": ["float", "double"] * 15}, "column 'precision'"),
    ],
)
def test_times_that_cannot_be(stencil, made_up_runs, factors, more, message):
    runs = made_up_runs()[:30].assign(**more)
    with pytest.raises(kc.KernelcastError, match=message):
        kc.train(
            stencil, runs.assign(time_ms=runs["time_ms"] * np.resize(factors, 30)), device="t4"
        )


def test_columns_that_follow_from_the_runs_are_no_settings(stencil, made_up_runs):
    runs = made_up_runs()[:30]
    more = {
        "trial": range(30),
        "rate": 1 / runs["time_ms"],
        "is_four": runs["ROWS"] == 4,
        "seed": 7,
    }
    assert kc.train(stencil, runs.assign(**more), device="t4").summary["runs"] == 30


def test_a_discounted_run_is_reported(stencil, made_up_runs, caplog):
    runs = made_up_runs()[:40].reset_index(drop=True)
    runs.loc[7, "time_ms"] *= 20
    assert kc.train(stencil, runs, device="t4").summary["discounted"] == 1
    assert f"BLOCK_X={runs['BLOCK_X'][7]} BLOCK_Y={runs['BLOCK_Y'][7]}" in caplog.text


def test_a_device_column_under_another_name():
    assert set(kc.read_runs(INPUTS / "device-name.csv")["device"]) == {"NVIDIA TITAN V"}


def test_a_filter_that_cannot_apply_fails():
    with pytest.raises(kc.KernelcastError, match="does not say which kernel"):
        kc.read_runs(INPUTS / "size.csv", kernel_name="stencil")


def test_the_older_layout_of_nsight_compute_keeps_its_sizes():
    model = kc.train(
        kc.load_kernel(SUM), kc.read_runs(INPUTS / "ncu-12-columns.csv"), device="titan-v"
    )
    assert model.fits[0].runs["n"].tolist() == [4_194_304, 16_777_216]


def test_an_estimate_never_rules_out_a_measured_run(write_kernel):
    source = """__global__ void k(float *a, int n) { float r[HELD];
      for (int j = 0; j < HELD; j++) r[j] = a[j * 1024 + threadIdx.x];
      for (int s = 0; s < n; s++) for (int j = 0; j < HELD; j++) r[j] = r[j] * r[j] + 1;
      for (int j = 0; j < HELD; j++) a[j * 1024 + threadIdx.x] = r[j]; }"""
    kernel = write_kernel(source, block=1024, parameters={"HELD": [8, 80, 90]}, args={"n": 100})
    assert kc.predict(kernel, device="t4")["feasible"].tolist() == [True, False, False]
    runs = pd.DataFrame({"HELD": [8, 80], "time_ms": [0.5, 0.4]})
    model = kc.train(kernel, runs, device="t4")
    assert model.summary["runs"] == 2
    assert model.predict()["feasible"].tolist() == [True, True, False]
    assert kc.Search(kernel, "t4", runs=runs).best == ({"HELD": 80}, 0.4)


def test_escape_codes_do_not_reach_the_terminal(cli, tmp_path):
    code = "\x1b]0;title\x07\x1b[2J"
    (tmp_path / "r.csv").write_text(f"BLOCK_X{code},time_ms,status\n32,1,ok\n64,1,{code}bad\n")
    result = cli("train", "examples/stencil", "--runs", "r.csv", "-d", "t4", ok=False)
    assert "BLOCK_X" in result.stderr
    assert "\x1b" not in result.stderr


def test_a_plot_replaces_only_an_earlier_plot(cli, tmp_path):
    command = ("rank", "examples/fpga_fir", "-d", "zcu102", "--plot")
    (tmp_path / "photo.png").write_bytes(b"mine")
    assert "not overwritten" in cli(*command, "photo.png", ok=False).stderr
    assert (tmp_path / "photo.png").read_bytes() == b"mine"
    for _ in range(2):
        cli(*command, "front.png")
