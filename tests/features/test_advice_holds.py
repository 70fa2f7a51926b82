"""Each kernel has a fault under FIX = 0, and follows our advice under FIX = 1."""

from pathlib import Path

import pytest

import kernelcast as kc
from kernelcast.analysis import configurations
from kernelcast.reports import explain

TIMING = Path(__file__).parents[1] / "cases" / "timing"
HEAD = """__global__ void k(const float *__restrict__ a, float *b, unsigned *sums, int n) {
  int t = threadIdx.x, i = blockIdx.x * blockDim.x + t; float x = a[i];"""
# The cause, a part of the remedy, the body, and the launch where it is not the usual one.
REMEDIES = {
    "padding": (
        "Bank conflicts",
        "Pad each row of s by 4 bytes",
        """__shared__ float s[32][32 + FIX]; s[t / 32][t % 32] = x; __syncthreads();
        for (int j = 0; j < n; j++) x += s[t % 32][j * 3 & 31];""",
        {},
    ),
    "swizzle": (
        "Bank conflicts",
        "i ^ (i / 64 % 32)",
        """__shared__ float s[2048];
        #define AT(w) s[FIX ? (w) ^ ((w) / 64 % 32) : (w)]
        AT(t) = x; __syncthreads();
        for (unsigned j = 0; j < n; j++) x += AT(t % 32u * 64 + j % 64);""",
        {},
    ),
    "remainder": (
        "remainder",
        "mask",
        """for (unsigned j = 1; j < n; j++) { unsigned span = 1u << j % 8;
          x += FIX ? (i + j) & (span - 1) : (i + j) % span; }""",
        {},
    ),
    "vectors": (
        "Narrow",
        "float4",
        """
        #if FIX
        for (int j = 0; j < n * 2; j++) { float4 v = ((const float4 *)a)[(j * 256 + t) % 1024u];
          x += v.x + v.y + v.z + v.w; }
        #else
        for (int j = 0; j < n * 8; j += 4) for (int c = 0; c < 4; c++)
          x += a[(j * 256 + t) % 4096u + c * 256];
        #endif
        """,
        {},
    ),
    "warp tiles": (
        "lanes share little",
        "warp tiles",
        """__shared__ float4 p[8][32], q[8][32]; p[t / 32][t % 32].x = q[t / 32][t % 32].x = x;
        __syncthreads();
        int row = FIX ? t % 32 / 16 * 2 + t % 2 : t / 32, column = FIX ? t % 16 / 2 : t % 32;
        for (int j = 0; j < n; j++) {
          float4 u = p[j % 8][row];
          float4 v = q[j % 8][column];
          x += u.x * v.x + u.y * v.y + u.z * v.z + u.w * v.w; }""",
        {},
    ),
    "double buffering": (
        "Two barriers",
        "double buffering",
        """__shared__ float s[1 + FIX][1024];
        for (int j = 0; j < n; j++) { s[j & FIX][t] = a[j * 1024 + t]; __syncthreads();
          x += s[j & FIX][1023 - t]; if (!FIX) __syncthreads(); }""",
        {"block": 1024, "grid": 82},
    ),
    "one total": (
        "Global atomics",
        "Combine a block",
        """__shared__ unsigned own; unsigned mine = 0;
        for (int j = 0; j < n; j++) if (FIX) mine += j; else atomicAdd(sums, j);
        if (FIX) { mine = __reduce_add_sync(~0u, mine); if (t % 32 == 0) atomicAdd(&own, mine);
          __syncthreads();
          if (!t) atomicAdd(sums, own); }""",
        {},
    ),
    "histogram": (
        "Global atomics",
        "shared memory",
        """__shared__ unsigned own[256];
        for (int j = 0; j < n; j++) atomicAdd((FIX ? own : sums) + (t * 5 + j) % 256u, 1);
        if (FIX) { __syncthreads(); atomicAdd(sums + t, own[t]); }""",
        {},
    ),
    "shared atomics": (
        "Shared atomics",
        "shuffles",
        """__shared__ float own[8];
        for (int j = 0; j < n; j++) { float v = x * j;
          if (FIX) for (int d = 16; d; d /= 2) v += __shfl_down_sync(~0u, v, d);
          if (!FIX || t % 32 == 0) atomicAdd(own + t / 32, v); }""",
        {},
    ),
    "coalescing": ("Uncoalesced", "neighbouring", "b[(i + 1048576) * (FIX ? 1 : 16)] = x;", {}),
    "float": (
        "Double precision",
        "1.0f",
        """std::conditional_t<FIX, float, double> y = x;
        for (int j = 0; j < n; j++) y = y * y + y;
        x = y;""",
        {},
    ),
}


def explained(kernel, config, device="rtx-3090"):
    return explain(kernel, configurations(kernel, config), device)


@pytest.mark.parametrize("name", REMEDIES)
def test_the_prediction_moves_as_promised(write_kernel, name):
    cause, remedy, body, launch = REMEDIES[name]
    kernel = write_kernel(
        f"{HEAD}\n{body}\nb[i] = x; }}",
        **{"block": 256, "grid": 4096, "args": {"n": 200}, "parameters": {"FIX": [0, 1]}} | launch,
    )
    before, after = (explained(kernel, {"FIX": fix}) for fix in (0, 1))
    (advice,) = [one for one in before.explanation.advice if cause in one.cause]
    assert remedy in advice.remedy
    gain = before.time_ms / after.time_ms
    assert gain > 1.02
    assert advice.speedup == pytest.approx(gain, rel=0.25)


def test_a_remainder_comes_first():
    kernel = kc.load_kernel(TIMING / "fold.toml")
    slow, fast = (explained(kernel, {"CHEAP": cheap}, "rtx-3080") for cheap in (0, 1))
    advice = slow.explanation.advice[0]
    assert "remainder" in advice.cause and [line.number for line in advice.lines] == [8]
    assert advice.speedup == pytest.approx(slow.time_ms / fast.time_ms, rel=0.15)


def test_padding_is_not_advised_where_it_would_not_help():
    advice = explained(kc.load_kernel(TIMING / "padded.toml"), {"PAD": 0}).explanation.advice
    assert [one.remedy.split()[0] for one in advice if "Bank" in one.cause] == ["Swizzle"]


def test_atomics_on_one_address_are_named():
    report = explained(kc.load_kernel(TIMING / "hits.toml"), None, "rtx-2080-ti")
    assert "atomics" in report.verdict.lower()
    assert report.explanation.advice[0].cause == "Global atomics"
    assert report.explanation.hot_lines[0].share > 0.9
