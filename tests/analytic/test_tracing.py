"""A tape gives what its function gives, whatever the function does with its arrays."""

import itertools
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kernelcast.analytic.arrays import at
from kernelcast.analytic.tracing import Compiled, np, one_step

TABLE = np.arange(100.0) ** 2


@one_step
def digits(n):
    return np.array([int(digit) for digit in str(abs(n.item()))]), "odd" if n.item() % 2 else "even"


def branches(n):
    return n * 2.5 if n > 10 else (n - 1 if n % 3 else -n)


def writes_through_an_alias(n):
    one = n + 1
    other = one
    one += 5
    return other


def writes_through_a_view(n):
    whole = n + np.zeros(3)
    part = whole[1:]
    part += 1
    return whole


def writes_to_a_plain_array(n):
    total = np.zeros(2)
    alias = total[:1]
    total += n
    total[1:] = n * 3
    return total + alias


def changes_a_constant_later(n):
    step = np.ones(2)
    first = n * step
    step[0] = 7
    return first + n * step


def sums_nothing_at_first(n):
    kept = np.flatnonzero(np.arange(8) < n % 4)
    return np.bincount(kept * 0, kept * 0.125, 1) * 3


def has_a_varying_length(n):
    points = np.arange(n[0] % 7 + 2)
    return np.array([points.sum() / points.shape[0], len(points), points.size])


def multiplies_by_zero(n):
    return 0.0 * np.where(n > 5, np.inf, n) + np.maximum(n / (n - 3), 1) * 1


def wraps_and_casts(n):
    mixed = (n * 2**62).astype(np.uint64) >> np.uint64(3)
    return mixed.astype(float) + (n / 4).astype(int) + ((n > 2) + (n > 4)) + n // -3 + n % -3


def looks_up(n):
    return at(TABLE, n % 50) + TABLE[n % 9] + sum(range(n[0] % 4))


def calls_out(n):
    found, parity = digits(n)
    return found.sum() + n * (parity == "odd")


def makes_text(n):
    return np.array([len(f"{n[0]} {n[0]:.2f}")])


def stays_the_same_for_long(n):
    return np.sqrt(np.minimum(n, -15) * -np.arange(3)) + n


FUNCTIONS = [
    branches,
    writes_through_an_alias,
    writes_through_a_view,
    writes_to_a_plain_array,
    changes_a_constant_later,
    sums_nothing_at_first,
    has_a_varying_length,
    multiplies_by_zero,
    wraps_and_casts,
    looks_up,
    calls_out,
    makes_text,
    stays_the_same_for_long,
]


@pytest.mark.parametrize("function", FUNCTIONS)
@settings(max_examples=25, deadline=None)
@given(st.lists(st.integers(-20, 40), min_size=2, max_size=20))
def test_a_tape_gives_what_the_function_gives(function, sizes):
    compiled = Compiled()
    for size in [0, 4, 8, 12, 16, *sizes]:
        n = np.array([size])
        with np.errstate(all="ignore"):
            found = compiled("f", lambda columns: {"y": function(columns["n"])}, {"n": n})["y"]
            np.testing.assert_array_equal(found, function(n), strict=True)


def counted(function, rows):
    """The results, and how often the function itself ran."""
    compiled, calls = Compiled(), []

    def run(columns):
        calls.append(1)
        return {"y": function(**columns)}

    columns = ({name: np.array([value]) for name, value in row.items()} for row in rows)
    return [compiled("f", run, one)["y"].item() for one in columns], len(calls)


def test_each_way_through_the_code_is_recorded_once():
    found, calls = counted(lambda n: n * 2 if n % 2 else n // 2, [{"n": n} for n in range(50)])
    assert found == [n * 2 if n % 2 else n // 2 for n in range(50)]
    assert calls == 3


def test_a_column_is_a_constant_only_until_it_changes():
    rows = [{"n": n, "m": 2 if n < 10 else n} for n in range(20)]
    assert counted(lambda n, m: n * m, rows) == ([row["n"] * row["m"] for row in rows], 3)


def test_tapes_that_never_fit_are_soon_given_up():
    recordings = []

    def function(n):
        recordings.append(not isinstance(n, np.ndarray))
        return n + int(n[0])

    assert counted(function, [{"n": n} for n in range(200)])[0] == list(range(0, 400, 2))
    assert sum(recordings) <= 6


def test_an_error_is_the_functions_own():
    def function(columns):
        if columns["n"] > 5:
            raise ValueError(f"{columns['n'][0]} is too large")
        return {"y": columns["n"] + 1}

    compiled = Compiled()
    for n in (1, 2, 3, 7, 4):
        if n > 5:
            with pytest.raises(ValueError, match="7 is too large"):
                compiled("f", function, {"n": np.array([n])})
        else:
            assert compiled("f", function, {"n": np.array([n])})["y"] == n + 1


def test_the_tapes_of_many_functions_take_bounded_memory():
    compiled = Compiled()
    tracemalloc.start()
    try:
        for key, n in itertools.product(range(150), (1, 2)):
            compiled(key, lambda c: {"y": (c["n"] * np.arange(10**5)).sum()}, {"n": np.array([n])})
        assert tracemalloc.get_traced_memory()[0] < 40e6
    finally:
        tracemalloc.stop()
