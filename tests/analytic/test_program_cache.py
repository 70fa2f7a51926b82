"""Lowered programs on disk give the same results, and are never taken for another kernel's."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import kernelcast as kc
from kernelcast.analytic import remembered
from kernelcast.analytic.frontends import cache
from kernelcast.analytic.frontends.clang.frontend import ClangFrontend

SOURCE = """template <int N> struct Row { float at[N]; };
__global__ void k(float *out, const int *index, int n) {
    Row<WIDTH> row = {};
    int i = blockIdx.x * 64 + threadIdx.x;
#if PATH == 1
    i = index[i];
#endif
    if (MODE > 1) __syncthreads();
    for (int j = 0; j < n; j++) out[i * STRIDE + j] += sizeof(row) * SCALE;
}"""
SPEC = {
    "parameters": {"WIDTH": [1, 2], "PATH": [0, 1], "MODE": [0, 1, 2], "STRIDE": [1, 8]},
    "defines": {"SCALE": 2},
    "args": {"n": 10},
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("KERNELCAST_NO_CACHE", raising=False)
    return tmp_path / "cache" / "kernelcast" / "programs"


@pytest.fixture
def anew(monkeypatch):
    """Analyses as a new process would. Returns the table, and how many programs were lowered."""
    parses, parse = [], ClangFrontend._parse
    monkeypatch.setattr(ClangFrontend, "_parse", lambda *a: parses.append(1) or parse(*a))

    def run(kernel, configs=None, device="l4"):
        remembered._of_digest.cache_clear()
        parses.clear()
        return kc.analyze(kernel.replace(), configs, device=device), len(parses)

    return run


@pytest.mark.parametrize(
    ("name", "device"),
    [
        ("matmul", "l4"),
        ("tensor_matmul", "h100-sxm"),
        ("attention", "a100-sxm"),
        ("opencl_histogram", "mi250x"),
        ("fpga_kmeans", "de5-net"),
        ("fpga_fir", "alveo-u200"),
        ("fpga_matvec", "alveo-u200"),
    ],
)
def test_a_second_process_lowers_nothing(name, device, anew):
    kernel = kc.load_kernel(f"examples/{name}")
    (first, lowered), (second, again) = (anew(kernel, device=device) for _ in range(2))
    assert lowered and not again
    pd.testing.assert_frame_equal(second, first, check_exact=True)


def test_what_some_configurations_stored_serves_the_others(write_kernel, anew, monkeypatch):
    kernel = write_kernel(SOURCE, **SPEC)
    monkeypatch.setenv("KERNELCAST_NO_CACHE", "1")
    expected, all_lowered = anew(kernel)
    monkeypatch.delenv("KERNELCAST_NO_CACHE")
    anew(kernel, expected[::-5])
    found, lowered = anew(kernel)
    assert 0 < lowered < all_lowered
    pd.testing.assert_frame_equal(found, expected)
    assert anew(kernel.replace(args={"n": 99}), expected[list(kernel.parameters)][::-1])[1] == 0


@pytest.mark.parametrize(
    "change",
    [
        {"defines": {"SCALE": "2.5"}},
        {"compiler_options": "--fmad=false"},
        {"data": {"index": np.arange(256)[::-1]}},
        {"assume": [{"line": 9, "index": "same"}]},
        {"source": "edited"},
        {"device": "mi250x"},
    ],
    ids=lambda change: next(iter(change)),
)
def test_any_change_is_lowered_anew(change, write_kernel, anew):
    spec = SPEC | {"data": {"index": np.arange(256)}}
    anew(write_kernel(SOURCE, **spec))
    change = dict(change)
    text = SOURCE.replace("+=", "=") if change.pop("source", None) else SOURCE
    device = change.pop("device", "l4")
    assert anew(write_kernel(text, **spec | change), device=device)[1] > 0


def test_another_version_lowers_anew(write_kernel, anew, monkeypatch):
    kernel = write_kernel(SOURCE, **SPEC)
    lowered = anew(kernel)[1]
    monkeypatch.setattr(cache, "_own_version", lambda: "later")
    assert anew(kernel)[1] == lowered


def test_the_users_data_stay_out_of_it(write_kernel, anew, folder):
    kernel = write_kernel(SOURCE, **SPEC, data={"index": np.arange(256) * 7 + 987_654})
    (first, _), (second, again) = anew(kernel), anew(kernel)
    assert not again and second.equals(first)
    assert not any(b"987661" in path.read_bytes() for path in folder.iterdir())
    assert folder.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    "damage", [b"", b"[[", b"{}", b'[["eval", "1"]]', b'[["list", 1]]', b"\xff"]
)
def test_a_damaged_file_is_replaced(damage, write_kernel, anew, folder):
    kernel = write_kernel(SOURCE, **SPEC)
    expected, lowered = anew(kernel)
    for path in folder.iterdir():
        path.write_bytes(damage)
    found, again = anew(kernel)
    assert again == lowered and found.equals(expected)
    assert anew(kernel)[1] == 0


def test_a_folder_that_cannot_be_made_is_done_without(write_kernel, anew, tmp_path):
    (tmp_path / "cache").write_text("a file")
    assert anew(write_kernel(SOURCE, **SPEC))[0]["feasible"].all()


def test_it_can_be_turned_off(write_kernel, anew, folder, monkeypatch):
    monkeypatch.setenv("KERNELCAST_NO_CACHE", "1")
    anew(write_kernel(SOURCE, **SPEC))
    assert not folder.exists()


def test_what_was_used_longest_ago_goes_first(write_kernel, anew, folder, monkeypatch):
    folder.mkdir(parents=True)
    for age in (1, 2, 3):
        (folder / f"{age}.json").write_bytes(bytes(40_000))
        os.utime(folder / f"{age}.json", (0, 10**9 - age))
    monkeypatch.setattr(cache, "MOST_BYTES", 100_000)
    anew(write_kernel("__global__ void k(float *a) { a[threadIdx.x] = 1; }"))
    assert sorted(path.name for path in folder.glob("?.json")) == ["1.json", "2.json"]
    assert len(list(folder.iterdir())) == 3


def test_processes_can_fill_it_at_the_same_time(anew):
    command = [
        sys.executable,
        "-m",
        "kernelcast",
        "predict",
        "examples/reduction",
        "--device",
        "l4",
    ]
    started = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(3)]
    printed = {process.communicate()[0] for process in started}
    assert len(printed) == 1 and not any(process.returncode for process in started)
    kernel = kc.load_kernel("examples/reduction")
    assert anew(kernel, {name: values[0] for name, values in kernel.parameters.items()})[1] == 0
