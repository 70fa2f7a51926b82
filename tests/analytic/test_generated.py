"""Counts of generated kernels against an exact run. `python generated.py 2000` checks more."""

import pandas as pd
import pytest
from generated import Generator, check, kernel_of

import kernelcast as kc


@pytest.mark.parametrize("first", range(0, 300, 50))
def test_counts_are_within_five_percent_or_carry_a_note(first):
    results = {seed: check(seed) for seed in range(first, first + 50)}
    off = {seed: (wrong, notes) for seed, (wrong, _, notes) in results.items() if wrong}
    assert len(off) <= 1
    assert {seed: wrong for seed, (wrong, notes) in off.items() if not notes} == {}


@pytest.mark.parametrize("seed", range(25))
def test_tapes_count_as_a_table_does(seed):
    made = Generator(seed)
    kernel, n = kernel_of(made, seed % 2), made.values["n"]
    rows = [{"n": size} for size in (n, n + 1, n + 2, n // 2, 2 * n, n + 32, 0, 3, n - 1, n + 3)]
    loop = pd.concat([kc.analyze(kernel, row, device="l4") for row in rows], ignore_index=True)
    table = kc.analyze(kernel, rows, device="l4")
    pd.testing.assert_frame_equal(loop, table, check_dtype=False, rtol=1e-9, atol=1e-6)
