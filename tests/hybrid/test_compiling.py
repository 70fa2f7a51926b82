import numpy as np
import pytest

import kernelcast as kc
from kernelcast import compiling, reports
from kernelcast.analysis import configurations
from kernelcast.features.registry import registry

SOURCE = """#include <stdio.h>
#include <cuda_fp16.h>
#define WORK 1
__global__ void k(const half *a, float *b, int n) {
  float sums[WORK] = {};
  for (int i = 0; i < n; i++)
#pragma unroll
    for (int w = 0; w < WORK; w++)
      sums[w] += sums[(w + 1) % WORK] * __half2float(a[i * n + threadIdx.x]);
#pragma unroll
  for (int w = 0; w < WORK; w++) b[w * n + threadIdx.x] = sums[w];
}
int main() {
  FILE *log = fopen("log", "w");
  k<<<1, 32>>>(0, 0, 1);
}
"""


def test_the_compiler_gives_registers_and_spills_once(write_kernel, tmp_path, monkeypatch):
    pytest.importorskip("cuda.bindings")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    kernel = write_kernel(SOURCE, parameters={"WORK": [4, 100, 320]}, args={"n": 512})
    device = registry().device("rtx-3090")
    exact = compiling.with_exact_registers(kernel, configurations(kernel, None), device).columns
    assert exact["registers"][0] < 100 < exact["registers"][1] < exact["registers"][2] == 255
    estimated = kc.analyze(kernel, device=device)
    assert (
        (exact["spill_bytes"] > 0).tolist()
        == (estimated["resource.spill_bytes"] > 0).tolist()
        == [False, False, True]
    )
    assert estimated["resource.registers"][1] == pytest.approx(exact["registers"][1], rel=0.25)

    monkeypatch.setattr(compiling.nvrtc, "compile_kernel", None)
    again = compiling.with_exact_registers(kernel, configurations(kernel, None), device).columns
    assert np.array_equal(again["registers"], exact["registers"])


def test_columns_of_a_table_replace_the_estimate(stencil):
    configs = [
        {"BLOCK_X": 32, "BLOCK_Y": 32, "ROWS": 1, "registers": r, "spill_bytes": s}
        for r, s in [(20, 0), (64, 400), (128, 0), (None, None)]
    ]
    table = kc.analyze(stencil, configs, device="t4")
    assert table["resource.registers"][:2].tolist() == [20, 64]
    assert table["analytic_ms"][1] > 2 * table["analytic_ms"][0]
    assert table["feasible"].tolist() == [True, True, False, True]
    assert "128 registers" in table["reason"][2]


def test_amd_spills_where_guarded_stores_pull_arithmetic_from_its_loads(write_kernel):
    source = """__constant__ float weights[128];
    __global__ void k(const float *a, float *b, int n) {
      __shared__ float tile[4096];
      tile[threadIdx.x] = a[threadIdx.x];
      __syncthreads();
      float sums[3] = {};
    #pragma unroll
      for (int i = 0; i < 100; i++)
        for (int j = 0; j < 3; j++) sums[j] += tile[threadIdx.x + i + 1000 * j] * weights[i];
      for (int j = 0; j < 3; j++)
        { STORE_IF b[threadIdx.x + j * 64] = sums[j]; }
    }"""
    kernel = write_kernel(
        source,
        "k.hip",
        parameters={"STORE_IF": ["", "if (threadIdx.x + j * 64 < n)"]},
        args={"n": 150},
    )
    assert kc.analyze(kernel, device="w6600")["flag.local_memory"].tolist() == [False, True]
    assert not kc.analyze(kernel, device="rtx-3090")["flag.local_memory"].any()


def test_explain_and_predict_agree_on_exact_registers(stencil, trained, made_up_runs):
    config = {"BLOCK_X": 32, "BLOCK_Y": 32, "ROWS": 1, "registers": 64, "spill_bytes": 400}
    knows_them = kc.train(stencil, made_up_runs()[:30].assign(registers=40), device="t4")
    for model in (trained, knows_them):
        table = configurations(stencil, config)
        factors = model.predictor(stencil, model.device).factors(table)
        report = reports.explain(stencil, table, model.device, factors)
        assert report.time_ms == pytest.approx(model.predict(config)["time_ms"][0], rel=1e-5)
        assert ("estimated registers" in factors) == (model is trained)

        too_many = model.predict(config | {"registers": 128}).iloc[0]
        assert "128 registers" in too_many["reason"]
        assert not too_many["feasible"]
        assert np.isnan(too_many["time_ms"])
