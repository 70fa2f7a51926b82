import itertools
import json
import os
import subprocess
import sys

import numpy as np
import pytest

import kernelcast as kc
from kernelcast.analytic.spec.expressions import evaluate
from kernelcast.datasets.specs import EXAMPLES

kernel_tuner = pytest.importorskip("kernel_tuner")

SOURCE = """
__global__ void scale(float *x, int count, float factor) {
  int i = (blockIdx.x * blockDim.x + threadIdx.x) * work;
  for (int j = 0; j < work; j++) if (i + j < count) x[i + j] *= factor;
}
"""
PARAMETERS = {"block_size_x": [32, 64, 128, 256], "work": [1, 2, 4]}


@pytest.fixture
def simulate(tmp_path):
    """Calls tune_kernel on a made-up cache, and returns its results and the strategy's search."""

    def simulate(source=SOURCE, size=4096, parameters=PARAMETERS, fails=lambda c: False, **options):
        entries = {}
        for number, values in enumerate(itertools.product(*parameters.values())):
            config = dict(zip(parameters, values, strict=True))
            entries[",".join(map(str, values))] = {
                **config,
                "time": "RuntimeFailedConfig" if fails(config) else 1.0 + number * 5 % 12,
                "compile_time": 1e6,
                "verification_time": 0,
                "benchmark_time": 0,
            }
        header = {"device_name": options.pop("device_name", "NVIDIA GeForce RTX 3090")}
        header |= {"kernel_name": "scale", "tune_params_keys": list(parameters)}
        cache = tmp_path / "cache.json"
        cache.write_text(json.dumps({**header, "cache": entries}))
        strategy = kc.KernelTunerStrategy()
        arguments = [np.zeros(4096, np.float32), np.int32(4096), np.float32(2)]
        options = {"strategy_options": {"max_fevals": 1}, **options}
        results, _ = kernel_tuner.tune_kernel(
            *("scale", source, size, arguments, parameters),
            strategy=strategy,
            cache=cache,
            simulation_mode=True,
            quiet=True,
            **options,
        )
        return results, strategy.search

    return simulate


def tried(results):
    return [tuple(result[name] for name in PARAMETERS) for result in results]


def test_the_kernel_and_the_device_come_from_the_call(simulate):
    _, search = simulate(grid_div_x=["block_size_x", "work"], smem_args={"size": "4 * work"})
    kernel, config = search.kernel, {"block_size_x": 64, "work": 4}
    assert search.device.name == "rtx-3090"
    assert kernel.args == {"count": 4096, "factor": 2.0}
    assert [evaluate(size, config) for size in kernel.grid] == [16, 1, 1]
    assert evaluate(kernel.shared_bytes, config) == 16
    assert (kc.analyze(kernel, device="rtx-3090")["count.fp32"] == 4096).all()


@pytest.mark.parametrize(
    "options",
    [
        {"size": lambda config: 4096 // config["work"]},
        {"size": "4096 // work"},
        {"grid_div_x": lambda config: config["block_size_x"] * config["work"]},
        {"grid_div_x": ["block_size_x", lambda config: config["work"]]},
    ],
)
def test_sizes_may_be_text_or_functions(simulate, options):
    _, search = simulate(strategy_options={"max_fevals": 3}, **options)
    assert (kc.analyze(search.kernel, search.runs, device="t4")["count.fp32"] == 4096).all()
    for run in search.runs.to_dict("records"):
        assert evaluate(search.kernel.grid[0], run) * run["block_size_x"] * run["work"] == 4096


def test_files_includes_defines_and_block_names(simulate, tmp_path):
    for name, text in {
        "main.cu": '#include "a.h"\n#include "b.cuh"\n' + SOURCE.replace("work", "(A * B * WORK)"),
        "include/a.h": "#define A ONE\n",
        "other/b.cuh": "#define B UNIT\n",
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    results, search = simulate(
        [str(tmp_path / "main.cu"), str(tmp_path / "other/b.cuh")],
        parameters={"threads": [32, 64], "work": [1, 2], "fast": [True, False], "T": ["a", "b"]},
        block_size_names=["threads"],
        grid_div_x=["threads * work"],
        compiler_options=[f"-I{tmp_path / 'include'}", "-DONE=1"],
        defines={"UNIT": 1, "WORK": lambda config: config["work"], "threads": "threads"},
        strategy_options={"max_fevals": 4},
    )
    assert len(results) == 4
    assert search.kernel.block == ["threads", 1, 1]
    assert (kc.analyze(search.kernel, search.runs, device="t4")["count.fp32"] == 4096).all()


@pytest.mark.parametrize(
    ("options", "count"),
    [({"max_fevals": 1}, 1), ({"max_fevals": 5}, 5), ({"time_limit": 2500}, 3), ({}, 9)],
)
def test_budgets_and_restrictions_hold(simulate, options, count):
    results, search = simulate(restrictions=["block_size_x > 32"], strategy_options=options)
    assert len(set(tried(results))) == len(results) == len(search.runs) == count
    assert all(threads > 32 for threads, _ in tried(results))


def test_x0_is_measured_first(simulate):
    results, _ = simulate(strategy_options={"max_fevals": 2, "x0": [32, 4]})
    assert tried(results)[0] == (32, 4) != tried(results)[1]


@pytest.mark.parametrize("fails", [lambda config: config["work"] == 1, lambda config: True])
def test_failures_reach_the_search(simulate, fails):
    results, search = simulate(fails=fails, strategy_options={})
    assert len(results) == 12
    assert (search.runs["status"] == "failed").tolist() == [*map(fails, results)]


def test_a_space_of_one_configuration(simulate):
    results, _ = simulate(restrictions=["block_size_x * work == 32"], strategy_options={})
    assert tried(results) == [(32, 1)]


def test_what_cannot_be_modelled_is_named(simulate):
    with pytest.raises(kc.KernelcastError, match=r"KernelTunerStrategy\(device="):
        simulate(device_name="some CPU")
    with pytest.raises(kc.KernelcastError, match="not a code generator"):
        simulate(lambda config: SOURCE, lang="CUDA")
    with pytest.warns(UserWarning, match="shortest time"):
        simulate(objective="compile_time", objective_higher_is_better=False)


def test_a_missing_extra_names_its_install_command():
    code = (
        "import sys; sys.modules['kernel_tuner'] = None\n"
        "from kernelcast import *; KernelTunerStrategy()"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "pip install '.[kernel-tuner]'" in done.stderr.splitlines()[-1]


@pytest.fixture
def pocl():
    """The number of PoCL's platform."""
    cl = pytest.importorskip("pyopencl")
    try:
        return ["Portable" in platform.name for platform in cl.get_platforms()].index(True)
    except (cl.LogicError, ValueError):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs PoCL: pocl-opencl-icd")


def test_a_real_run_resumes_and_its_cache_trains_a_model(pocl, tmp_path):
    width, height, cache = 100, 60, tmp_path / "blur.json"
    image = np.random.default_rng(0).random((height + 4, width + 4), np.float32)
    blurred = np.lib.stride_tricks.sliding_window_view(image, (5, 5)).mean(axis=(2, 3))
    strategy = kc.KernelTunerStrategy(device="rtx-3090")
    parameters = kc.load_kernel("examples/opencl_blur").parameters

    def tune(max_fevals):
        return kernel_tuner.tune_kernel(
            "blur",
            str(EXAMPLES / "opencl_blur.cl"),
            (width, height),
            [np.zeros_like(blurred), image, np.int32(width), np.int32(height)],
            parameters,
            grid_div_y=["block_size_y", "ROWS"],
            compiler_options=["-DRADIUS=2"],
            answer=[blurred, None, None, None],
            atol=1e-5,
            platform=pocl,
            iterations=2,
            cache=cache,
            quiet=True,
            strategy=strategy,
            strategy_options={"max_fevals": max_fevals},
        )

    first, _ = tune(4)
    results, environment = tune(2)
    assert len(first) == 4
    assert len(results) == len(strategy.search.runs) == 6
    assert environment["best_config"]["time"] == strategy.search.best[1]

    runs = kc.read_runs(cache)
    assert len(runs.drop_duplicates(list(parameters))) == 6
    model = kc.train(strategy.search.kernel, runs.drop(columns="device"), device="rtx-3090")
    assert model.summary["runs"] == 6
    assert (model.predict()["time_ms"] > 0).all()
