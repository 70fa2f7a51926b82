"""Tensor-core kernels in C++: their rates, their pipelines and the advice on them."""

import re
from pathlib import Path

import pytest

import kernelcast as kc
from kernelcast import compiling, reports
from kernelcast.analysis import configurations
from kernelcast.features.registry import registry

CASES = Path(__file__).parents[1] / "cases" / "tensor"
MATMUL = {"TILE_M": 128, "TILE_N": 128, "WARPS_M": 2, "WARPS_N": 2, "STAGES": 3, "SWIZZLE": 1}
ATTENTION = {"WARPS": 4, "KEYS": 64, "STAGES": 2}


def case(file, name, device, **spec):
    return kc.analyze(kc.Kernel(CASES / file, name, 256, 4096, **spec), device=device).iloc[0]


def multiply_adds(row):
    return row.filter(regex=r"^count\.matrix_\w*(float|int)").sum()


@pytest.mark.parametrize(
    ("types", "device", "peak"),
    [
        ("double, double, double, 8, 8, 4", "a100-sxm", 19.5),
        ("signed char, signed char, int, 16, 16, 16", "a100-sxm", 624),
        ("precision::tf32, float, float, 16, 16, 8", "a100-sxm", 156),
        ("__nv_bfloat16, __nv_bfloat16, float, 32, 8, 16", "a100-sxm", 312),
        ("double, double, double, 8, 8, 4", "h100-sxm", 67),
        ("half, half, float, 16, 16, 16", "rtx-4090", 165),
        ("half, half, half, 8, 32, 16", "rtx-4090", 330),
    ],
)
def test_each_type_has_its_advertised_rate(types, device, peak):
    row = case("tensor.cu", f"peak<{types}>", device, args={"n": 1000})
    tflops = 2 * multiply_adds(row) / row["analytic_ms"] / 1e9
    assert tflops / row["resource.tensor_peak_share"] == pytest.approx(peak, rel=0.01)
    assert 0.75 < row["resource.tensor_peak_share"] <= 1


@pytest.mark.parametrize(
    ("file", "name", "device", "reason"),
    [
        ("tensor.cu", "peak<half, half, float, 16, 16, 16>", "gtx-1080-ti", "no tensor cores"),
        ("tensor.cu", "peak<double, double, double, 8, 8, 4>", "t4", "no tensor cores for float64"),
        ("tensor.cu", "mma_ptx", "t4", "needs sm_80"),
        ("wgmma.cu", "wg64", "t4", "needs sm_90"),
        ("wgmma.cu", "wg64", "b200", "needs sm_90"),
    ],
)
def test_what_the_architecture_lacks_cannot_launch(file, name, device, reason):
    assert reason in case(file, name, device, args={"n": 10})["reason"]


def test_sustained_products_lose_clock_to_the_power_limit():
    warm, cold = (
        case("wgmma.cu", "wg256", "h100-sxm", args={"n": 1000}, cache=cache)
        for cache in ("warm", "cold")
    )
    assert multiply_adds(warm) == 4096 * 2 * 1000 * 64 * 256 * 16
    assert 650 < 2 * multiply_adds(warm) / warm["analytic_ms"] / 1e9 < 850
    assert cold["cycles.power"] == 0 and 0.9 < cold["resource.tensor_peak_share"] <= 1


@pytest.mark.parametrize("name", ["intrinsic", "groups", "ptx"])
def test_each_spelling_of_an_asynchronous_copy_counts_the_same(name):
    row = case("async_copy.cu", name, "a100-sxm")
    assert row["count.async_copies"] == 4096 * 8
    assert row["count.global_load_bytes"] == 4096 * 256 * 16
    assert row["count.shared_store_wavefronts"] == 4096 * 8 * 4


@pytest.mark.parametrize(
    ("file", "name", "loaded", "stored"),
    [
        ("hopper.cu", "tma", 64, 4),
        ("fp8.cu", "k", 4, 1),
        ("torch_types.cu", "raw<at::Half>", 2, 2),
        ("torch_types.cu", "raw<c10::BFloat16>", 2, 2),
        ("torch_types.cu", "accessor", 4, 4),
    ],
)
def test_bytes_for_each_thread(file, name, loaded, stored):
    row = case(file, name, "h100-sxm")
    assert row["count.global_load_bytes"] == 4096 * 256 * loaded
    assert row["count.global_store_bytes"] == 4096 * 256 * stored


def test_an_accessor_is_contiguous_unless_its_strides_are_given():
    assert "x.sizes[1] is not in args" in case("torch_types.cu", "accessor", "t4")["assumptions"]
    dense, turned = (
        case("torch_types.cu", "accessor", "t4", args=args)
        for args in ({"x.sizes[1]": 256}, {"x.strides[0]": 1, "x.strides[1]": 4096})
    )
    assert dense["assumptions"] == turned["assumptions"] == ""
    assert turned["count.global_load_sectors"] == 8 * dense["count.global_load_sectors"]


PIPELINES = {
    "thread": (
        "auto p = cuda::make_pipeline();",
        "cuda::memcpy_async(&s[i % 3][t], &in[i * 64 + t], sizeof(float4), p);",
    ),
    "block": (
        "__shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 3> state;"
        "auto p = cuda::make_pipeline(block, &state);",
        "cuda::memcpy_async(block, s[i % 3], in + i * 64, cuda::aligned_size_t<16>(1024), p);",
    ),
}


@pytest.mark.parametrize("scope", PIPELINES)
def test_a_cuda_pipeline_keeps_its_stages_in_flight(analyse, scope):
    make, copy = PIPELINES[scope]
    row = analyse(
        f"""__global__ void k(const float4 *in, float *out) {{
          __shared__ float4 s[3][64];
          auto block = cooperative_groups::this_thread_block();
          int t = threadIdx.x; float sum = 0; {make}
          auto fetch = [&](int i) {{ p.producer_acquire(); {copy} p.producer_commit(); }};
          fetch(0), fetch(1);
          for (int i = 0; i < 98; i++) {{
            fetch(i + 2); p.consumer_wait(); sum += s[i % 3][t].x; p.consumer_release();
          }}
          out[t] = sum;
        }}"""
    )
    assert row["count.async_copies"] == 8 * 100
    assert row["resource.stages"] == pytest.approx(3)


@pytest.mark.parametrize(
    ("name", "sums", "device", "event", "size"),
    [
        ("mfma_f32_16x16x16bf16_1k", 4, "mi300x", "bfloat16", 4096),
        ("mfma_f32_32x32x8f16", 16, "mi250x", "float16", 8192),
        ("mfma_f32_16x16x1f32", 16, "mi250x", "float32", 1024),
        ("mfma_f32_16x16x32_fp8_fp8", 4, "mi300x", "float8", 8192),
        ("wmma_f32_16x16x16_f16_w32", 8, "rx-7900-xtx", "float16", 4096),
    ],
)
def test_amd_builtins(analyse, name, sums, device, event, size):
    source = f"""typedef float sums __attribute__((vector_size({4 * sums})));
      __global__ void k(long *a, sums *c) {{
        c[threadIdx.x] = __builtin_amdgcn_{name}(a[0], a[1], c[threadIdx.x], 0, 0, 0);
      }}"""
    row = analyse(source, device, file="k.hip")
    assert row[f"count.matrix_{event}"] == size * 256 / registry().device(device).warp_size
    assert not analyse(source, "a100-sxm" if "mfma" in name else "mi300x", file="k.hip")["feasible"]


def test_variable_templates_tuples_and_template_methods(analyse):
    row = analyse(
        """template <class T> constexpr int wide = sizeof(T);
        struct Step {
          int by;
          template <int N> __device__ int times() const { return by * N; }
          __device__ std::tuple<int, int> both() const { return {times<2>(), wide<short>}; }
        };
        __global__ void k(float *x) { auto [a, b] = Step{2}.both(); x[threadIdx.x * a * b] = 1; }"""
    )
    assert row["count.global_store_sectors"] == 256 and row["assumptions"] == ""


@pytest.mark.parametrize(
    ("example", "config", "work"),
    [("tensor_matmul", MATMUL, 4096**3), ("attention", ATTENTION, 2 * 32 * 4096**2 * 64)],
)
def test_the_examples_issue_what_nvidias_compiler_writes(example, config, work, monkeypatch):
    """Each loop but the main one is unrolled, so the PTX shows one iteration and the prologue."""
    nvrtc = pytest.importorskip("cuda.bindings.nvrtc")
    texts, destroy = [], nvrtc.nvrtcDestroyProgram

    def keep(program):
        texts.append(bytearray(nvrtc.nvrtcGetPTXSize(program)[1]))
        nvrtc.nvrtcGetPTX(program, texts[-1])
        destroy(program)

    monkeypatch.setattr(nvrtc, "nvrtcDestroyProgram", keep)
    monkeypatch.setattr(compiling, "_cached", lambda path: None)
    monkeypatch.setattr(compiling, "write_atomically", lambda *_, **__: None)
    kernel, device = kc.load_kernel(f"examples/{example}"), registry().device("a100-sxm")
    compiling.with_exact_registers(kernel, configurations(kernel, config), device)
    row = kc.analyze(kernel, config, device=device).iloc[0]
    written = {name: len(re.findall(name.encode(), texts[0])) for name in ("mma.s", "ldm", "c.cg")}
    rounds = row["count.pipeline_rounds"]
    assert multiply_adds(row) == work
    assert row["count.warp_tensor"] == written["mma.s"] * rounds
    assert row["count.shared_load_requests"] == written["ldm"] * rounds
    assert row["count.async_copies"] == pytest.approx(written["c.cg"] / config["STAGES"] * rounds)
    assert row["count.shared_conflict_wavefronts"] == 0


@pytest.mark.parametrize("name", ["compile_wmma", "compile_host_template"])
def test_the_compiler_takes_wmma_and_host_templates(name, tmp_path, monkeypatch):
    pytest.importorskip("cuda.bindings")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    kernel, device = kc.load_kernel(CASES / f"{name}.toml"), registry().device("h100-sxm")
    exact = compiling.with_exact_registers(kernel, configurations(kernel, None), device)
    assert 4 <= exact.columns["registers"][0] <= 16


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        ({"STAGES": 1}, {"STAGES": 2}, "Keep 2 stages"),
        ({"SWIZZLE": 0}, {"SWIZZLE": 1}, "Swizzle tiles"),
        ({"TILE_M": 64, "TILE_N": 64, "WARPS_N": 1}, {"TILE_N": 128, "WARPS_N": 2}, "Double the"),
    ],
)
def test_advice_holds_when_it_is_followed(before, after, words):
    kernel, config = kc.load_kernel("examples/tensor_matmul"), MATMUL | before
    report = reports.explain(kernel, configurations(kernel, config), "a100-sxm")
    (advice,) = (one for one in report.explanation.advice if words in one.remedy)
    old, new = kc.analyze(kernel, [config, config | after], device="a100-sxm")["analytic_ms"]
    assert old / new > 1.1 and advice.speedup == pytest.approx(old / new, rel=0.15)
    assert report.explanation.roofline.kind == "tensor-core"


def test_layers_of_template_classes_as_cute_has_them(write_kernel):
    """Inherited constructors, bases that are templates, and a reference past a temporary."""
    text = """template <class T> struct Pointer {
        T *at;
        __device__ Pointer(T *p) : at(p) {}
        __device__ T &operator[](const int &i) const { return at[i]; } };
    template <class T> struct Global : Pointer<T> { using Pointer<T>::Pointer; };
    struct Empty { __device__ Empty &self() { return *this; } };
    template <class T> struct View : Global<T> {
        __device__ View(T *p) : Global<T>(p) {}
        __device__ decltype(auto) operator()(int i) { return (*this)[2 * i]; } };
    __global__ void k(float *out) { Empty().self(); View<float> v(out); v(threadIdx.x) = 1; }"""
    row = kc.analyze(write_kernel(text, block=32, grid=1), device="l4").iloc[0]
    assert (row["count.global_store_sectors"], row["assumptions"]) == (8, "")
