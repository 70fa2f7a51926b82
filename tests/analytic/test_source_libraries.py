"""The parts of CUDA's libraries that kernels use, and programs of several files."""

import pytest

import kernelcast as kc


@pytest.mark.parametrize(
    ("header", "body", "event"),
    [
        ("", "a[t] = std::numeric_limits<float>::max() * a[t];", "fp32"),
        ("", "if (std::is_same<float, float>::value) a[t] *= 3;", "fp32"),
        (
            "cub/cub.cuh",
            """typedef cub::BlockReduce<float, 64> R; __shared__ typename R::TempStorage s;
            float sum = R(s).Sum(a[t]); if (!t) *a = sum;""",
            "barriers",
        ),
        (
            "cub/cub.cuh",
            """using S = cub::WarpScan<float>; __shared__ S::TempStorage s[2];
            S(s[t / 32]).InclusiveSum(a[t], a[t]);""",
            "shuffle",
        ),
        (
            "cuComplex.h",
            "cuFloatComplex z = make_cuFloatComplex(a[t], a[0]); a[t] = cuCrealf(cuCmulf(z, z));",
            "fp32",
        ),
        ("thrust/complex.h", "thrust::complex<float> z(a[t], a[0]); a[t] = abs(z * z);", "sfu"),
        (
            "curand_kernel.h",
            "curandState s; curand_init(1, t, 0, &s); a[t] = curand_uniform(&s);",
            "int",
        ),
        (
            "cuda/atomic",
            "cuda::atomic_ref<float, cuda::thread_scope_device>(a[t]).fetch_add(1);",
            "global_atomic_requests",
        ),
        ("", "atomicAdd_system(a + t, 1.0f);", "global_atomic_requests"),
        ("", "a[t] = __vadd4(__float_as_uint(a[t]), t);", "int"),
    ],
)
def test_library_calls_are_counted(analyse, header, body, event):
    head = f"#include <{header}>\n" if header else ""
    row = analyse(f"{head}__global__ void k(float *a) {{ int t = threadIdx.x; {body} }}")
    assert row["feasible"] and row[f"count.{event}"] > 0


def test_widening_a_half_is_ordinary_arithmetic(analyse):
    row = analyse("__global__ void k(half *h, float *a) { a[threadIdx.x] = h[threadIdx.x]; }")
    assert row["count.sfu"] == row["count.convert"] == 0


def test_a_kernel_may_share_its_name_with_a_host_function(analyse):
    source = "void k(int n) {}\n__global__ void k(float *a) { a[threadIdx.x] *= 3; }"
    assert analyse(source, name="k")["count.fp32"] == 256


def test_a_function_is_found_in_the_file_beside(write_kernel, tmp_path):
    (tmp_path / "other.cu").write_text("__device__ float f(float x) { return x * x; }")
    kernel = write_kernel("__device__ float f(float);\n__global__ void k(float *a) { *a = f(*a); }")
    assert kc.analyze(kernel, device="t4")["count.fp32"][0] == 256
