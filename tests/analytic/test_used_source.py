"""What is left of a source once everything that its kernel never uses is cut."""

import pandas as pd
import pytest

import kernelcast as kc
from kernelcast.analytic.frontends import used_source

SOURCE = """// SECRET comment
#include "host.h"
#include "device.h"
#ifndef __CUDACC__
#include "cpu.h"
#endif
#define SECRET_KEY "SECRET"
#if 0
SECRET
#endif
#ifdef WIDE
typedef double real;
#else
typedef float real;
#endif
#if MODE == 1
#define SLOW
#endif
#ifdef SLOW
__device__ real step(real x) { return sqrt(x); }
#else
__device__ real step(real x) { return x * x; }
#endif
#if __CUDA_ARCH__ >= 900
#include "hopper.h"
#else
#define ROUNDS 2
#endif
namespace inner {
enum { STRIDE = 2 };
struct Secret { int SECRET; };
}
const char *token = "SECRET";
std::vector<int> broken(Unknown SECRET) { return {}; }
__global__ void other(int *SECRET) { *SECRET = 0; }
extern "C"
__global__ void k(real *a) {
  for (int i = 0; i < ROUNDS; i++) a[threadIdx.x * inner::STRIDE] += twice(step(a[i]));
}
void k(int SECRET) {
#ifdef SECRET
#endif
}
"""
HEADERS = {
    "host.h": '#pragma once\n#include <stdio.h>\nvoid log() { puts("SECRET"); }',
    "cpu.h": "int SECRET;",
    "hopper.h": "#define ROUNDS 50",
    "device.h": "#ifndef D\n#define D\n__device__ float twice(float x) { return 2 * x; }\n"
    "int SECRET_host() { return 1; }\n#endif",
}


@pytest.fixture
def kernel(tmp_path, write_kernel):
    for name, text in HEADERS.items():
        (tmp_path / name).write_text(text)
    return write_kernel(SOURCE, name="k", parameters={"MODE": [0, 1]})


def test_only_what_the_kernel_uses_is_left(kernel):
    files = used_source(kernel).files
    assert [file.name for file in files] == ["kernel.cu", "device.h", "hopper.h"]
    assert "secret" not in "".join(file.text for file in files).lower()


@pytest.mark.parametrize("device", ["t4", "h100-sxm", "mi210"])
def test_it_serves_every_configuration_and_device(kernel, device):
    cut = kernel.replace(source=used_source(kernel))
    pd.testing.assert_frame_equal(*(kc.analyze(one, device=device) for one in (kernel, cut)))


def test_a_define_that_leads_into_a_cut_branch_says_so(kernel):
    cut = kernel.replace(source=used_source(kernel), defines={"WIDE": 1})
    with pytest.raises(kc.KernelcastError, match="lacks the code under this condition"):
        kc.analyze(cut, device="t4")


def test_models_and_pages_hold_no_more(kernel, tmp_path):
    from kernelcast.cli import app

    kc.train(kernel, pd.DataFrame({"MODE": [0], "time_ms": [0.01]}), device="t4").save(
        tmp_path / "m"
    )
    (tmp_path / "k.toml").write_text(
        'source = "kernel.cu"\nname = "k"\nblock = 64\ngrid = 9999\n[parameters]\nMODE = [0, 1]'
    )
    page = tmp_path / "page.html"
    app(
        ["explain", str(tmp_path / "k.toml"), "-d", "t4", "--html", str(page)],
        standalone_mode=False,
    )
    for file in (page, tmp_path / "m" / "kernelcast-model.json"):
        assert "ROUNDS" in file.read_text() and "SECRET" not in file.read_text()
    other_order = kernel.replace(parameters={"MODE": [1]})
    assert kc.load_model(tmp_path / "m").predict(kernel=other_order).attrs["source"] == "runs"
