"""The restricted evaluator against Python's own arithmetic."""

import math
import operator as op

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kernelcast import KernelcastError
from kernelcast.analytic.spec.expressions import evaluate, names_in
from kernelcast.datasets.value_lists import MAX_VALUES, evaluate_list

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)

ARITHMETIC = {"+": op.add, "-": op.sub, "*": op.mul, "//": op.floordiv, "%": op.mod}
BITS = {"&": op.and_, "|": op.or_, "^": op.xor}
TESTS = {"<": op.lt, "<=": op.le, "==": op.eq, "!=": op.ne, ">": op.gt, ">=": op.ge}
LOGIC = {"and": lambda a, b: a and b, "or": lambda a, b: a or b}
BINARY = {f"({{}} {sign} {{}})": f for sign, f in (ARITHMETIC | BITS | TESTS | LOGIC).items()} | {
    "min({}, {})": min,
    "max({}, {})": max,
    "ceil({} / {})": lambda a, b: math.ceil(a / b),
    "floor({} / {})": lambda a, b: math.floor(a / b),
    "int({} / {})": lambda a, b: int(a / b),
    "round({} / {})": lambda a, b: round(a / b),
}
UNARY = {"(-{})": op.neg, "(not {})": op.not_, "abs({})": abs, "({} ** 2)": lambda a: a**2}
TERNARY = {
    "({} if {} else {})": lambda a, b, c: a if b else c,
    "({} < {} <= {})": lambda a, b, c: a < b <= c,
    "({} in ({}, {}))": lambda a, b, c: a in (b, c),
    "({} not in [{}, {}])": lambda a, b, c: a not in [b, c],
}


def applied(forms, *operands):
    """An expression is its text, and the same computation as a Python function."""

    def build(form, *parts):
        def compute(names):
            result = forms[form](*(part(names) for _, part in parts))
            if abs(result) > 2**50:
                raise OverflowError
            return result

        return form.format(*(text for text, _ in parts)), compute

    return st.builds(build, st.sampled_from(list(forms)), *operands)


small = st.integers(-40, 40)
expressions = st.recursive(
    small.map(lambda n: (f"({n})", lambda names: n))
    | st.sampled_from("xy").map(lambda name: (name, op.itemgetter(name))),
    lambda e: applied(BINARY, e, e) | applied(UNARY, e) | applied(TERNARY, e, e, e),
    max_leaves=8,
)


@seeded
@given(expressions, st.lists(st.tuples(small, small), min_size=1, max_size=4))
def test_rows_agree_with_python_alone_and_as_columns(expression, pairs):
    text, compute = expression
    rows, expected = [], []
    for x, y in pairs:
        try:
            expected.append(compute({"x": x, "y": y}))
        except (ZeroDivisionError, OverflowError):
            continue
        rows.append((x, y))
        assert evaluate(text, {"x": x, "y": y}) == expected[-1]
    if rows:
        columns = dict(zip("xy", np.array(rows).T, strict=True))
        assert np.broadcast_to(evaluate(text, columns), len(rows)).tolist() == expected


large = st.integers(-(2**63) + 1, 2**63 - 1)


@seeded
@given(
    st.tuples(st.sampled_from(list((ARITHMETIC | BITS).items())), large, large.filter(bool))
    | st.tuples(
        st.sampled_from([("**", op.pow), ("<<", op.lshift), (">>", op.rshift)]),
        small | large,
        st.integers(0, 70),
    )
)
def test_a_large_integer_is_exact_or_refused(case):
    (sign, function), x, y = case
    try:
        assert int(evaluate(f"x {sign} y", {"x": x, "y": y})) == function(x, y)
    except KernelcastError:
        assert abs(function(x, y)) > 2**62


@seeded
@given(
    st.sampled_from([*ARITHMETIC.items(), ("/", op.truediv)]),
    st.floats(-1e6, 1e6),
    st.floats(1e-3, 1e6) | st.floats(-1e6, -1e-3),
)
def test_fractions_agree_with_python(operation, x, y):
    sign, function = operation
    assert evaluate(f"x {sign} y", {"x": x, "y": y}) == function(x, y)


@seeded
@given(small, small, small.filter(bool), st.integers(1, 5))
def test_lists_agree_with_python(start, stop, step, divisor):
    span, values = f"range({start}, {stop}, {step})", range(start, stop, step)
    assert evaluate_list(f"[7] + list({span})") == [7, *values]
    assert evaluate_list(f"sorted(i * j for i in {span} if i % {divisor} for j in (1, -2))") == (
        sorted(i * j for i in values if i % divisor for j in (1, -2))
    )


def test_corners_of_arithmetic():
    assert evaluate("2 ** -1", {}) == 0.5
    assert evaluate("x * x - 1", {"x": np.array([0, 200], np.uint8)}).tolist() == [-1, 39999]
    np.testing.assert_equal(evaluate("6 // x", {"x": np.array([0, 3])}), [np.nan, 2])
    assert names_in("ceil(n / max(a, 2))") == {"n", "a"}
    with pytest.raises(KernelcastError, match="shift count is negative"):
        evaluate("1 << -1", {})


def test_lists_keep_the_types_of_their_items():
    assert [type(item) for item in evaluate_list("[2**3, 1 / 2, 'float4']")] == [int, float, str]
    assert len(evaluate_list(f"range({MAX_VALUES})")) == MAX_VALUES


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("range(10**15)", "more than 10,000 values"),
        ("[i for i in range(200) for j in range(200)]", "more than 10,000 values"),
        ("[i for i in range(9999) for j in range(9999) for k in []]", "200,000 steps"),
        ("[9 ** 9 ** 9]", "too large"),
        ("[1 / 0]", "not one finite number"),
        ("[[1, 2]]", "not one finite number"),
        ("range(1.5)", "integer"),
        ("[i for i, j in [1]]", "takes one name"),
        ("[open('spec')]", "not allowed"),
        ("[(1).real]", "not allowed"),
        ("16", "not a list"),
        ("[1,", "Cannot read"),
    ],
)
def test_a_bad_list_is_refused(text, cause):
    with pytest.raises(KernelcastError, match=cause):
        evaluate_list(text)
