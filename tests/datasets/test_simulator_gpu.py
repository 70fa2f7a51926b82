import ast
from pathlib import Path

import pandas as pd
import pytest

from kernelcast.analytic.devices import GpuDevice, builtin_devices, find_device
from kernelcast.analytic.errors import KernelcastError
from kernelcast.analytic.kernel import Kernel
from kernelcast.datasets import simulator
from kernelcast.datasets.simulator import sample_space, simulate
from kernelcast.datasets.simulator.memory import Cache
from kernelcast.datasets.specs import load_kernel


def gpu(name="rtx-3090", **changes):
    return find_device(name, builtin_devices()).model_copy(update={"launch_us": 0, **changes})


@pytest.fixture
def runs_of(tmp_path):
    """Runs of a kernel body, for each value of its parameter P."""

    def run(body, values=(1,), device=None, block=256, grid=8192):
        (tmp_path / "k.cu").write_text(
            "__global__ void k(const float *a, const int *next, float *b) {\n"
            f"int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;\n{body}\n}}"
        )
        kernel = Kernel(tmp_path / "k.cu", block=block, grid=grid, parameters={"P": values})
        return simulate(kernel, pd.DataFrame({"P": values}), device or gpu())

    return run


@pytest.fixture
def times(runs_of):
    return lambda *args, **options: runs_of(*args, **options)["time_ms"].tolist()


@pytest.mark.parametrize("name", ["rtx-3090", "gtx-280", "hd-3870", "mi250x"])
def test_a_copy_runs_at_the_speed_of_dram(times, name):
    device = gpu(name, dram_gb_per_s=20)
    expected_ms = 8 * 256 * 8192 / (20e6 * device.dram_efficiency)
    assert times("b[i] = a[i];", device=device) == pytest.approx([expected_ms], rel=0.15)


def test_a_stride_costs_whole_sectors(times):
    dense, strided = times("b[i * P] = a[i * P];", [1, 8])
    assert strided / dense == pytest.approx(8, rel=0.15)


FMAS = "float x = a[t];\n#pragma unroll 64\nfor (int j = 0; j < P; j++) x = x * x + 1;\nb[i] = x;"


@pytest.mark.parametrize("name", ["rtx-3090", "gtx-280"])
def test_many_warps_fill_the_pipe(times, name):
    device = gpu(name)
    expected_ms = 4096 * 256 * 8192 / (device.sm_count * device.fp32_lanes * device.clock_mhz * 1e3)
    assert times(FMAS, [4096], device) == pytest.approx([expected_ms], rel=0.15)


def test_one_warp_waits_for_each_result(times):
    device = gpu()
    expected_ms = 4096 * device.alu_latency / device.clock_mhz / 1e3
    assert times(FMAS, [4096], block=32, grid=1) == pytest.approx([expected_ms], rel=0.15)


def test_dependent_operations_fill_one_slot_of_a_vliw_word(times):
    device = gpu("hd-3870")
    peak_ms = 4096 * 256 * 8192 / (device.sm_count * device.fp32_lanes * device.clock_mhz * 1e3)
    assert times(FMAS, [4096], device) == pytest.approx([5 * peak_ms], rel=0.15)


def test_a_chase_pays_the_latency_at_each_step(times):
    body = "int at = 0; for (int j = 0; j < P; j++) at = next[at]; b[0] = at;"
    expected_ms = 1000 * gpu().dram_latency / gpu().clock_mhz / 1e3
    assert times(body, [1000], block=1, grid=1) == pytest.approx([expected_ms], rel=0.2)


def test_bank_conflicts_serialise(times):
    body = """volatile __shared__ float s[8192]; s[t] = a[t]; __syncthreads(); float x = 0;
    for (int j = 0; j < 4096; j++) x += s[t % 32 * P + j]; b[i] = x;"""
    eight, thirty_two, padded = times(body, [8, 32, 33])
    assert padded < eight < thirty_two
    assert thirty_two / padded > 10


def test_warps_wait_for_the_slowest_at_a_barrier(times):
    body = """float x = a[t];
    if (t < 32) for (int j = 0; j < 2000; j++) x = x * x + 1;
    if (P) __syncthreads();
    if (t >= 32) for (int j = 0; j < 2000; j++) x = x * x + 2;
    b[i] = x;"""
    free, synchronised = times(body, [0, 1], block=64, grid=1)
    assert synchronised / free == pytest.approx(2, rel=0.1)


def test_the_iterations_that_are_left_out_still_count(times):
    body = "float x = 0; for (int j = 0; j < P; j++) x += a[j * 8192L * 256 + i]; b[i] = x;"
    short, long = times(body, [100, 1_000_000])
    assert long / short == pytest.approx(10_000, rel=0.1)


def test_a_branch_on_data_is_taken_and_named(runs_of):
    runs = runs_of("if (P && a[i] > 0) b[i * 8] = 1;", [0, 1])
    assert runs["time_ms"][1] > 10 * runs["time_ms"][0]
    assert "k.cu:3" in runs.attrs["assumptions"][-1]


def test_the_cache_evicts_what_was_used_longest_ago():
    cache = Cache(64)
    cache.fill([1, 2], 10)
    assert cache.look_up([1]) == ([], 10)
    cache.fill([3], 20)
    assert cache.look_up([1, 2, 3]) == ([2], 20)


def test_failures_are_rows_without_a_time(runs_of):
    body = "#if P == 3\n#error no\n#endif\nb[i] = 0;"
    runs = runs_of(body, [32, 3, 2048, 0], block="P")
    assert runs["status"].tolist() == ["ok", "compile-failed", "launch-failed", "invalid-config"]
    assert runs["time_ms"].notna().tolist() == [True, False, False, False]
    assert set(runs["origin"]) == {"simulated"}
    assert sum(runs.attrs["reasons"].values()) == 3
    assert runs_of(body, [0], block="P")["status"].tolist() == ["invalid-config"]


def test_every_architecture_runs_a_kernel():
    kernel = load_kernel("examples/stencil")
    config = pd.DataFrame([{name: values[0] for name, values in kernel.parameters.items()}])
    gpus = {d.architecture: d for d in builtin_devices() if isinstance(d, GpuDevice)}
    assert all(simulate(kernel, config, device)["time_ms"][0] > 0 for device in gpus.values())


def test_a_run_does_not_depend_on_the_others():
    kernel = load_kernel("examples/matmul")
    configs = sample_space(kernel, 3)
    together = simulate(kernel, configs, gpu())
    assert simulate(kernel, configs[2:], gpu()).equals(together[2:])


def test_samples_are_seeded_distinct_and_within_the_space():
    kernel = load_kernel("examples/stencil")
    sample = sample_space(kernel, 50, seed=1)
    assert len(sample.drop_duplicates()) == 50
    assert (sample["BLOCK_X"] * sample["BLOCK_Y"]).between(32, 1024).all()
    assert sample.equals(sample_space(kernel, 50, seed=1))
    assert not sample.equals(sample_space(kernel, 50, seed=2))


def test_counts_without_source_are_refused():
    with pytest.raises(KernelcastError, match="needs source"):
        simulate(Kernel(profile={"fp32": 1}), pd.DataFrame(index=[0]), gpu())


def test_no_timing_model_is_imported():
    imported = {
        node.module.removeprefix("kernelcast.analytic.")
        for path in Path(simulator.__file__).parent.glob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.ImportFrom) and [n.name for n in node.names] != ["Unrolling"]
    }
    structural = "designs nest operators dependence hls.plan hls.tools intel.plan"
    allowed = {"gpu.limits", *(f"fpga.{name}" for name in structural.split())}
    assert {name for name in imported if name.startswith(("gpu", "fpga"))} <= allowed
