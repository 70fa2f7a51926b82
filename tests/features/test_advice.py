import numpy as np
import pytest

import kernelcast as kc
from kernelcast.analysis import configurations
from kernelcast.reports import explain

INDEX = "int i = blockIdx.x * blockDim.x + threadIdx.x;"


def explained(kernel, config=None, device="rtx-3090"):
    return explain(kernel, configurations(kernel, config), device)


def piece(report, cause):
    found = [advice for advice in report.explanation.advice if cause in advice.cause]
    assert found, report.explanation.advice
    return found[0]


@pytest.fixture
def kernel_of(tmp_path):
    def make(*lines, block=256, grid=16_384, **spec):
        """The lines given are lines 2, 3 and so on."""
        path = tmp_path / "k.cu"
        head = f"__global__ void k(const float *__restrict__ a, float *b) {{ {INDEX}"
        path.write_text("\n".join([head, *lines, "}"]))
        return kc.Kernel(path, block=block, grid=grid, **spec)

    return make


def test_bank_conflicts_cost_what_padding_gains():
    kernel, tile = kc.load_kernel("examples/transpose"), {"TILE": 32, "ROWS": 8}
    plain, padded = (explained(kernel, tile | {"PAD": pad}, "gtx-480") for pad in (0, 1))
    advice = piece(plain, "Bank conflicts")
    assert advice.speedup == pytest.approx(plain.time_ms / padded.time_ms, rel=0.05)
    assert [plain.code(line)[:4] for line in advice.lines] == ["out["]
    assert plain.explanation.hot_lines[0].line == advice.lines[0]
    assert "32-way bank conflicts" in plain.explanation.hot_lines[0].cause
    assert not [advice for advice in padded.explanation.advice if "Bank" in advice.cause]


def test_a_stride_costs_what_coalescing_gains(kernel_of):
    kernel = kernel_of("float x = a[i * S];", "b[i] = x;", parameters={"S": [1, 32]})
    dense, strided = (explained(kernel, {"S": stride}) for stride in (1, 32))
    best = strided.explanation.advice[0]
    assert (best.cause, [line.number for line in best.lines]) == (
        "Uncoalesced global accesses",
        [2],
    )
    assert best.speedup == pytest.approx(strided.time_ms / dense.time_ms, rel=0.05)
    assert not [advice for advice in dense.explanation.advice if advice.speedup > 1.1]
    assert 0.85 < sum(hot.share for hot in dense.explanation.hot_lines) <= 1 + 1e-9


CHAIN = "for (int k = 0; k < 2000; k++) x = x * x + 0.5f;"


@pytest.mark.parametrize(
    ("cause", "body", "spec"),
    [
        ("Double precision", CHAIN.replace("0.5f", "0.5"), {}),
        ("Idle lanes", f"if (i % 8 == 0) {CHAIN}", {}),
        ("Special functions", "for (int k = 0; k < 2000; k++) x = __sinf(x);", {}),
        ("Too few blocks", CHAIN, {"grid": 4}),
        ("last wave", CHAIN, {"grid": 83, "block": 1024}),
        ("Launch overhead", "", {"grid": 1}),
        ("shared memory for each block", "", {"shared_bytes": 40_000, "block": 64}),
        ("Small blocks", "", {"block": 32, "grid": 2**17}),
        ("Global atomics", "for (int k = 0; k < 64; k++) atomicAdd(b + k, x);", {}),
        (
            "local memory",
            "float t[64]; for (int k = 0; k < 64; k++) t[k] = x + k; x = t[i % 64];",
            {},
        ),
    ],
)
def test_a_planted_cause_comes_first(kernel_of, cause, body, spec):
    report = explained(kernel_of("float x = a[i];", body, "b[i] = x;", **spec))
    assert piece(report, cause) is report.explanation.advice[0]


def test_registers_are_cut_to_a_number_that_fits_more_blocks(kernel_of):
    advice = piece(explained(kernel_of("b[i] = a[i];"), {"registers": 200}), "200 registers")
    assert "128" in advice.remedy


def test_empty_vliw_slots(kernel_of):
    report = explained(
        kernel_of("float x = a[i];", CHAIN, "b[i] = x;", grid=1024), device="hd-3870"
    )
    assert "VLIW" in report.explanation.advice[0].cause


def test_the_shape_map_is_the_analysis_of_each_shape():
    kernel = kc.load_kernel("examples/matmul_naive")
    report = explained(kernel, {"BLOCK_X": 3, "BLOCK_Y": 16})
    shapes = report.explanation.shapes
    x, y = shapes.current
    assert (shapes.xs[x], shapes.ys[y], shapes.time_ms[y][x]) == (
        "3",
        "16",
        pytest.approx(report.time_ms),
    )
    assert np.isnan(shapes.time_ms[-1][-1])
    settings = piece(report, "shape").remedy.removeprefix("Set ").rstrip(".").split(" and ")
    followed = explained(kernel, {name: int(n) for name, n in (s.split(" = ") for s in settings)})
    assert report.time_ms / followed.time_ms == pytest.approx(piece(report, "shape").speedup)


def test_a_kernel_without_source_gets_advice_and_no_lines():
    kernel = kc.Kernel(
        block=256, grid=16_384, profile={"global_loads": 4, "sectors_per_request": 32}
    )
    explanation = explained(kernel).explanation
    assert "Uncoalesced" in explanation.advice[0].cause
    assert not explanation.hot_lines and not explanation.advice[0].lines


def test_other_block_shapes_get_their_own_derived_arguments(write_kernel):
    source = """__global__ void k(float *a, int each) {
      for (int i = 0; i < each; i++) a[(blockIdx.x * each + i) * B + threadIdx.x] = 1; }"""
    kernel = write_kernel(
        source, block="B", grid=4096, parameters={"B": [32, 256]}, args={"each": "4096 // B"}
    )
    shapes = explain(kernel, configurations(kernel, {"B": 32}), "t4").explanation.shapes
    assert shapes.time_ms[0] == pytest.approx(
        kc.analyze(kernel, device="t4")["analytic_ms"].tolist()
    )
