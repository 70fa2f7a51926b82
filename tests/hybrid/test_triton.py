"""Triton kernels through the model, the commands, Triton's compiler and its autotuner."""

import math
from dataclasses import replace

import numpy as np
import pytest
from interpreted import Tensor, imported
from typer.testing import CliRunner

import kernelcast as kc
from kernelcast import compiling
from kernelcast.analysis import configurations
from kernelcast.analytic.recorded import COMPILED_SHARED
from kernelcast.cli import app
from kernelcast.datasets.sets import triton_matmul
from kernelcast.features.registry import registry

TILES = {"BLOCK_M": 128, "BLOCK_N": 128, "BLOCK_K": 32, "num_warps": 4, "num_stages": 3}
TUNED = """import triton
import triton.language as tl
from kernelcast.triton import autotune

CONFIGS = [triton.Config({"BLOCK": 2**bits}, num_warps=w) for bits in range(2, 12) for w in (1, 4)]
timed, times = [], {}


def timer(call, quantiles):
    call()
    return [times.get(timed[-1], 1.0)] * 3


for config in CONFIGS:
    config.pre_hook = lambda named: timed.append((named["BLOCK"], named["num_warps"]))


@autotune(CONFIGS, ["n"], do_bench=timer, device="a100-sxm", OPTIONS)
@triton.heuristics({"EVEN": lambda named: named["n"] % named["BLOCK"] == 0})
@triton.jit
def scale(x, out, n, factor, BLOCK: tl.constexpr, EVEN: tl.constexpr, BIAS: tl.constexpr = None):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(x + at) if EVEN else tl.load(x + at, mask=at < n)
    tl.store(out + at, value * factor, mask=at < n)
"""


@pytest.fixture(scope="module")
def matmul():
    return kc.load_kernel("examples/triton_matmul")


@pytest.fixture
def tuned(tmp_path, monkeypatch):
    """Imports the kernel for Triton's interpreter. `run` returns the configurations it timed."""
    pytest.importorskip("triton")
    monkeypatch.setenv("TRITON_INTERPRET", "1")

    def make(options="", text=TUNED):
        (tmp_path / "tuned.py").write_text(text.replace("OPTIONS", options))
        module = imported(tmp_path / "tuned.py")

        def run(n):
            x, out = (Tensor(np.arange(n, dtype=np.float32)) for _ in range(2))
            module.timed.clear()
            module.scale[lambda meta: (math.ceil(n / meta["BLOCK"]),)](x, out, n, 3.0)
            assert (out.values == 3 * x.values).all()
            return module.timed[:-1]

        module.run = run
        return module

    return make


@pytest.mark.parametrize(("options", "count"), [("", 3), ("top_k=2", 2), ("top_k=0.25", 5)])
def test_only_the_best_are_timed_and_only_once(tuned, caplog, options, count):
    module = tuned(options)
    assert len(module.run(300)) == count
    assert module.run(300) == []
    assert not caplog.records


def test_the_fastest_of_those_timed_runs(tuned):
    last, module = tuned().run(300)[-1], tuned()
    module.times[last] = 0.5
    module.run(300)
    assert (module.scale.best_config.kwargs["BLOCK"], module.scale.best_config.num_warps) == last


def test_the_timings_steer_later_shapes(tuned):
    favourites, module = tuned().run(300), tuned()
    module.times |= dict.fromkeys(favourites[:2], 30.0)
    assert module.run(300) == favourites
    later = module.run(302)
    assert favourites[2] in later
    assert set(later).isdisjoint(favourites[:2])


def test_where_all_of_the_best_fail_the_next_are_tried(tuned, monkeypatch):
    from triton.runtime.errors import OutOfResources

    failing, module = tuned().run(300), tuned()
    launch = module.scale.fn.run

    def refusing(*args, **named):
        if (named["BLOCK"], named["num_warps"]) in failing:
            raise OutOfResources(2, 1, "shared memory")
        return launch(*args, **named)

    monkeypatch.setattr(module.scale.fn, "run", refusing)
    assert len(set(module.run(300))) == 6


def test_a_kernel_that_cannot_be_analysed_is_timed_whole_and_said_once(tuned, caplog):
    module = tuned(text=TUNED.replace("* factor", "* factor * len({1})"))
    assert [len(module.run(n)) for n in (30, 31)] == [20, 20]
    (record,) = caplog.records
    assert "tuned.py:24: cannot analyse `{1}`" in record.getMessage()


def test_the_users_own_pruning_comes_first(tuned):
    prune = "lambda configs, named, **more: [c for c in configs if c.kwargs['BLOCK'] <= 16]"
    timed = tuned(f"prune_configs_by={{'early_config_prune': {prune}}}").run(300)
    assert len(timed) == 3
    assert all(block <= 16 for block, _ in timed)
    with pytest.raises(kc.KernelcastError, match="top_k is 0"):
        tuned("top_k=0")


def test_a_call_with_descriptors_and_types(tmp_path):
    triton = pytest.importorskip("triton")
    from triton.tools.tensor_descriptor import TensorDescriptor

    from kernelcast.triton.calls import Calls

    (tmp_path / "described.py").write_text("""import triton
import triton.language as tl
@triton.jit
def k(source, out, bias, KIND: tl.constexpr, BLOCK: tl.constexpr):
    total = tl.sum(source.load([tl.program_id(0) * BLOCK, 0]).to(KIND))
    tl.store(out, total if bias is None else total + tl.load(bias))
""")
    function = imported(tmp_path / "described.py").k
    tensor = triton.runtime.jit.MockTensor(triton.language.float16)
    source = TensorDescriptor.__new__(TensorDescriptor)
    source.base, source.shape, source.block_shape = tensor, [100, 64], [1, 1]

    def hook(named):
        named["source"].block_shape = [named["BLOCK"], 64]

    given = {"source": source, "out": tensor, "bias": None, "KIND": triton.language.float64}
    given["grid"] = lambda meta: (triton.cdiv(100, meta["BLOCK"]),)
    configs = [triton.Config({"BLOCK": size}, pre_hook=hook) for size in (16, 64)]
    kernel, rows = Calls(function, function.fn).table(given, configs)
    table = kc.analyze(kernel, rows.frame(rows.columns), device="h100-sxm")
    assert table["count.global_load_bytes"].tolist() == [100 * 64 * 2] * 2
    assert table["count.fp64"].all()


def test_tritons_cache_trains_a_model(tmp_path, monkeypatch):
    """Triton itself writes the files."""
    triton = pytest.importorskip("triton")
    from triton.backends.compiler import GPUTarget

    from kernelcast.datasets.specs import EXAMPLES

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    active = type("Driver", (), {"get_current_target": lambda: GPUTarget("cuda", 80, 32)})
    monkeypatch.setattr(triton.runtime.autotuner, "driver", type("Drivers", (), {"active": active}))
    tuner = imported(EXAMPLES / "triton_attention.py").attention
    kernel = kc.load_kernel("examples/triton_attention")
    for length in (1024, 2048):
        rows = [config.all_kwargs() | {"length": length} for config in tuner.configs]
        times = 1.3 * kc.analyze(kernel, rows, device="a100-sxm")["analytic_ms"].fillna(math.inf)
        tuner.configs_timings = {c: [t] * 3 for c, t in zip(tuner.configs, times, strict=True)}
        tuner.check_disk_cache((length, *["torch.float16"] * 4), tuner.configs, lambda: None)
    runs = kc.read_runs(sorted(tmp_path.glob("*/attention.autotune.json")))
    assert runs["status"].value_counts().to_dict() == {"ok": 64, "launch-failed": 8}
    found = kc.train(kernel, runs, device="a100-sxm").predict(rows[0] | {"length": 1536})
    assert found["time_ms"][0] == pytest.approx(1.3 * found["analytic_ms"][0], rel=0.08)
    with pytest.raises(kc.KernelcastError, match=r"torch\.float16.*dtypes"):
        kc.train(kernel.replace(dtypes="float32"), runs, device="a100-sxm")
    with pytest.raises(kc.KernelcastError, match="names key_0"):
        kc.analyze(kc.load_kernel("examples/triton_softmax"), runs, device="t4")


@pytest.mark.parametrize("device", ["a100-sxm", "h100-sxm", "b200", "mi300x"])
def test_the_compiler_agrees(matmul, device, tmp_path, monkeypatch):
    pytest.importorskip("triton")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    rows = [TILES | {"BLOCK_N": 32}, TILES | {"BLOCK_N": 48}]
    exact = compiling.with_exact_registers(
        matmul, configurations(matmul, rows), registry().device(device)
    )
    ours = kc.analyze(matmul, rows, device=device)
    assert exact.columns[COMPILED_SHARED].tolist() == [ours["resource.shared_bytes"][0], -1]
    assert exact.columns["registers"][0] == pytest.approx(ours["resource.registers"][0], rel=0.3)
    again = kc.analyze(matmul, exact.frame(exact.columns), device=device)
    assert again["resource.registers"][0] == exact.columns["registers"][0]


def test_compiling_runs_nothing_of_the_file(tmp_path, monkeypatch):
    pytest.importorskip("triton")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "k.py").write_text("""import triton
from triton import language as lang
open("ran", "w")
WIDTH = lang.constexpr(2 * 256)
@triton.jit
def total(v, axis: lang.constexpr = 0):
    return lang.sum(v, axis)
@triton.jit(debug=open("ran", "w"))
def k(x: open("ran", "w"), out):
    lang.store(out, total(lang.load(x + lang.arange(0, WIDTH))))
""")
    kernel = kc.Kernel("k.py", grid=1)
    exact = compiling.with_exact_registers(
        kernel, configurations(kernel, None), registry().device("a100-sxm")
    )
    assert exact.columns[COMPILED_SHARED].tolist() == [4 * 4]
    assert not (tmp_path / "ran").exists()


def test_a_model_is_trained_saved_and_searched(matmul, tmp_path):
    space = kc.analyze(matmul, device="a100-sxm").dropna(subset="analytic_ms")
    truth = space[list(matmul.parameters)].assign(time_ms=space["analytic_ms"] * 1.2)
    model = kc.train(matmul, truth.sample(20, random_state=0), device="a100-sxm", prior=False)
    model.save(tmp_path / "model")
    loaded = kc.load_model(tmp_path / "model")
    assert loaded.kernel.dtypes == {"*": "float16"}
    assert loaded.predict(truth)["time_ms"].to_numpy() == pytest.approx(truth["time_ms"], rel=0.05)
    first = kc.Search(matmul, device="a100-sxm", prior=False).ask()
    best = kc.rank(matmul, device="a100-sxm", count=1).iloc[0]
    for config in (first, best[list(matmul.parameters)].to_dict()):
        assert loaded.predict(config)["time_ms"][0] < 1.2 * truth["time_ms"].min()


@pytest.mark.parametrize(
    ("change", "remedy"),
    [({"K": 4100}, "Pad to a multiple of 16"), ({"num_stages": 2}, "Set num_stages = 3")],
)
def test_explain_names_lines_and_speaks_of_tiles(change, remedy):
    settings = [f"-D{name}={value}" for name, value in (TILES | change).items()]
    command = ["explain", "examples/triton_matmul", "--device=a100-sxm", "--format=json", *settings]
    text = CliRunner().invoke(app, command).stdout
    assert "triton_matmul.py:24" in text
    assert "x = tl.load(left" in text
    assert remedy in text
    assert "float4" not in text


def test_kernels_that_no_timings_back_have_a_wide_interval():
    for name in ("softmax", "attention"):
        table = kc.predict(kc.load_kernel(f"examples/triton_{name}"), device="h100-sxm").dropna()
        assert (table["high_ms"] / table["time_ms"]).min() > 2.9


def test_the_first_choice_on_public_times(data_dir, monkeypatch):
    monkeypatch.setenv("KERNELCAST_DATA", str(data_dir))
    space = triton_matmul.load("triton-matmul/float16/a100-sxm")
    sizes = zip(space.runs["M"], space.runs["N"], space.runs["K"], strict=True)
    space = replace(space, runs=space.runs[list(map(triton_matmul.is_set_aside, sizes))])
    found = kc.analyze(space.kernel, space.runs, device=space.device)
    assert found["feasible"].all()
    problems = space.runs.assign(order=found["analytic_ms"]).sort_values("order")
    times = problems.groupby(list(space.kernel.args))["time_ms"]
    assert np.exp(np.log(times.first() / times.min()).mean()) < 1.09


def test_a_kernel_that_no_pool_covers_says_that_its_time_is_analytic():
    softmax, product = (
        kc.predict(kc.load_kernel(f"examples/triton_{name}"), device="h100-sxm")
        for name in ("softmax", "matmul")
    )
    assert (softmax.attrs["source"], product.attrs["source"]) == ("analytic", "prior")
