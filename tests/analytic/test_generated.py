"""Counts of generated kernels against an exact run. `python generated.py 2000` checks more."""

import pytest
from generated import check


@pytest.mark.parametrize("first", range(0, 300, 50))
def test_counts_are_within_five_percent_or_carry_a_note(first):
    results = {seed: check(seed) for seed in range(first, first + 50)}
    off = {seed: (wrong, notes) for seed, (wrong, _, notes) in results.items() if wrong}
    assert len(off) <= 1
    assert {seed: wrong for seed, (wrong, notes) in off.items() if not notes} == {}
