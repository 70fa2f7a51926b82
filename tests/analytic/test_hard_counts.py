"""Uneven work, rare conditions, loaded addresses, spellings, and loops without a closed form."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import kernelcast as kc

CASES = Path(__file__).parents[1] / "cases"
A100 = "a100-pcie-40gb"


def predicted(name, device=A100):
    return kc.predict(kc.load_kernel(CASES / f"{name}.toml"), device=device)


def test_idle_blocks_do_not_share_the_work():
    table = predicted("counting/idle")
    assert table["analytic_ms"].tolist() == pytest.approx([0.29] * 4, rel=0.1)
    assert table["bottleneck"].tolist()[1:] == ["imbalance"] * 3


def test_no_interval_beats_the_peak_rate():
    assert (predicted("counting/periodic")["low_ms"] >= 430).all()


def test_segments_from_loaded_offsets_are_all_read():
    assert predicted("counting/spmv")["time_ms"][0] >= 1.38


def test_loaded_pointers_have_memory_of_their_own():
    assert predicted("counting/soa")["analytic_ms"][0] == pytest.approx(0.45, rel=0.1)


def test_a_ternary_on_a_parameter_equals_an_if_directive():
    one, other = (predicted(name, "v100-pcie-32gb") for name in ("counting/ternary", "timing/flip"))
    np.testing.assert_allclose(one["time_ms"], other["time_ms"])


def test_a_wait_on_the_clock_takes_its_cycles():
    assert predicted("counting/clock")["analytic_ms"][0] == pytest.approx(0.71, rel=0.02)


def test_a_loop_without_a_closed_form_is_stepped_through():
    row = predicted("counting/collatz").iloc[0]
    assert row["feasible"]
    assert row["assumptions"] == ""


def test_a_grid_barrier_costs_more_and_needs_all_blocks_resident():
    spec = {"block": 256, "grid": "G", "parameters": {"G": [108, 65536]}, "args": {"n": 1000}}
    whole, block = (
        kc.analyze(kc.Kernel(CASES / "counting/grid_sync.cu", name, **spec), device=A100)
        for name in ("whole", "block")
    )
    assert whole["analytic_ms"][0] > 10 * block["analytic_ms"][0]
    assert whole["feasible"].tolist() == [True, False]
    assert block["feasible"].all()


@pytest.mark.parametrize("rows", [1, 8])
def test_loads_into_elements_that_nothing_reads_are_dead(rows):
    kernel = kc.Kernel(CASES / "counting/dead_loads.cu", f"k<{rows}>", 256, 1, args={"n": 1000})
    assert kc.analyze(kernel, device=A100)["count.shared_load_requests"][0] == 8 * 1000


def test_a_periodic_condition_on_an_fpga(write_kernel):
    source = """void k(float a[64]) { for (int t = 0; t < 10000; t++) if (t % EVERY == 0)
      for (int j = 0; j < 100000; j++) a[j % 64] = j; }"""
    spec = {"parameters": {"EVERY": [250, 256]}, "toolchain": "vitis-2025.1"}
    table = kc.analyze(write_kernel(source, "k.c", block=None, grid=None, **spec), device="zcu102")
    assert table["cycles"][0] == pytest.approx(table["cycles"][1], rel=0.01)


TRANSCENDENTAL = """__global__ void k(float *a) { float x = a[threadIdx.x];
  for (int j = 0; j < 1000; j++) x = NAME(x); a[threadIdx.x] = x; }"""


def test_fast_math_gives_the_intrinsics(analyse):
    fast = analyse(TRANSCENDENTAL, defines={"NAME": "sinf"}, compiler_options="-use_fast_math")
    intrinsic, precise = (analyse(TRANSCENDENTAL, defines={"NAME": n}) for n in ("__sinf", "sinf"))
    assert fast["analytic_ms"] == intrinsic["analytic_ms"] < precise["analytic_ms"] / 2


HUNGRY = """__global__ void ATTRIBUTE k(float *a, int n) { float r[64];
  for (int j = 0; j < 64; j++) r[j] = a[j * 64 + threadIdx.x];
  for (int s = 0; s < n; s++) for (int j = 0; j < 64; j++) r[j] = r[j] * r[j] + 1;
  for (int j = 0; j < 64; j++) a[j * 64 + threadIdx.x] = r[j]; }"""


@pytest.mark.parametrize(
    ("attribute", "options"), [("", "--maxrregcount=40"), ("__maxnreg__(40)", "")]
)
def test_a_limit_on_registers_spills(analyse, attribute, options):
    row = analyse(HUNGRY.replace("ATTRIBUTE", attribute), args={"n": 9}, compiler_options=options)
    assert row["resource.registers"] == 40
    assert row["resource.spill_bytes"] > 0


def test_hips_second_launch_bound_counts_waves(analyse):
    source = HUNGRY.replace("ATTRIBUTE", "__launch_bounds__(1024, 4)")
    assert analyse(source, "mi250x", file="k.hip", args={"n": 9})["resource.spill_bytes"] == 0


@pytest.mark.parametrize(
    ("file", "device", "test"),
    [
        ("k.hip", "mi250x", "__HIP__ && __AMDGCN__ && !defined __NVPTX__ && !defined __CUDA__"),
        ("k.cl", "t4", "__OPENCL_VERSION__ && !defined cl_amd_media_ops"),
        ("k.cl", "mi250x", "!defined cl_nv_pragma_unroll && !defined cl_intel_subgroups"),
    ],
)
def test_each_vendor_predefines_its_own_macros(analyse, file, device, test):
    kernel = "__kernel void k(__global int *a)" if file == "k.cl" else "__global__ void k(int *a)"
    assert analyse(f"#if !({test})\n#error\n#endif\n{kernel} {{ *a = 1; }}", device, file=file)[
        "feasible"
    ]


def test_rocm_limits_a_group_without_a_required_size(analyse):
    source = "__kernel void k(__global int *a) { *a = 1; }"
    assert "256 work-items" in analyse(source, "mi250x", file="k.cl", block=512)["reason"]


def test_an_error_directive_that_no_configuration_decides_is_no_verdict(analyse):
    with pytest.raises(kc.KernelcastError, match="#error set N"):
        analyse("#ifndef N\n#error set N\n#endif\n__global__ void k(int *a) { *a = 1; }")


def test_one_thread_with_all_the_work_takes_as_long_as_alone(analyse):
    source = """__global__ void k(float *a, int who) {
      int i = blockIdx.x * 256 + threadIdx.x; float x = a[i];
      if (i == who) for (int j = 0; j < 1000000; j++) x = x * x + 1;
      a[i] = x; }"""
    alone = analyse(source, block=1, grid=1, args={"who": 0})["analytic_ms"]
    among = analyse(source, block=256, grid=5000, args={"who": 777_777})["analytic_ms"]
    assert among == pytest.approx(alone, rel=0.1)


def test_a_result_does_not_depend_on_what_was_analysed_before(tmp_path):
    """An index from an unknown recurrence is sampled by its leaves, whatever their age."""
    text = """__global__ void k(float *out, const int *table, int p, int q) {
        __shared__ float tile[1024];
        int at = threadIdx.x + p * blockIdx.x;
        for (int i = 0; i < 8; i++) at = at * table[i] + q;
        tile[threadIdx.x] = 1;
        __syncthreads();
        out[threadIdx.x] = tile[at]; }"""
    (tmp_path / "k.cu").write_text(text)
    script = """import sys, kernelcast as kc
from kernelcast.analytic.ir.terms import term
earlier = [term("arg", data=(name, "int")) for name in sys.argv[1]]
kernel = kc.Kernel("k.cu", block=64, grid=4, args={"p": 3, "q": 5})
print(kc.analyze(kernel, device="l4")["count.shared_load_wavefronts"][0])"""
    environment = os.environ | {"KERNELCAST_NO_CACHE": "1"}
    printed = {
        subprocess.check_output(
            [sys.executable, "-c", script, order], cwd=tmp_path, env=environment
        )
        for order in ("pq", "qp")
    }
    assert len(printed) == 1
