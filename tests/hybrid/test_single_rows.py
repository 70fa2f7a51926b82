"""A loop over sizes runs from tapes, and gives what one table of those sizes gives."""

import gc
import weakref

import numpy as np
import pandas as pd
import pytest

import kernelcast as kc
from kernelcast.analysis import configurations, extract
from kernelcast.analytic import remembered
from kernelcast.analytic.counting.sampler import Sampler
from kernelcast.analytic.tracing import is_traced
from kernelcast.features.gpu import extractor
from kernelcast.features.gpu.library import LibraryExtractor
from kernelcast.features.gpu.nvidia import NvidiaExtractor
from kernelcast.features.registry import registry

SIZES = [1024, 2048, 1025, 64, 3000, 4096, 17, 8192, 100_003, 1536, 2**40, 640, 0, 2560]
KERNELS = [
    ("examples/matmul", "n", "l4"),
    ("examples/stencil", "n", "mi250x"),
    ("examples/transpose", "n", "gtx-285"),
    ("examples/reduction", "n", "gtx-480"),
    ("examples/opencl_histogram", "n", "t4"),
    ("examples/vector_add", "n", "hd-3870"),
    ("examples/tensor_matmul", "n", "h100-sxm"),
    ("examples/triton_matmul", "M", "a100-sxm"),
    ("library/matmul", "m", "h100-sxm"),
    ("library/attention", "key_length", "l4"),
]


@pytest.fixture(autouse=True)
def no_tapes_yet():
    remembered._of_digest.cache_clear()


def rows_of(kernel, name, sizes):
    first = {key: values[0] for key, values in kernel.parameters.items()}
    return [first | {name: size} for size in sizes]


@pytest.mark.parametrize("function", [kc.analyze, kc.predict])
@pytest.mark.parametrize(("spec", "name", "device"), KERNELS)
def test_a_loop_equals_a_table(spec, name, device, function):
    kernel = kc.load_kernel(spec)
    rows = rows_of(kernel, name, SIZES)
    table = function(kernel, rows, device=device)
    loop = pd.concat([function(kernel, row, device=device) for row in rows], ignore_index=True)
    pd.testing.assert_frame_equal(loop, table, check_dtype=False, rtol=1e-9, atol=1e-9)
    assert table["feasible"].sum() > 2


@pytest.mark.parametrize(("spec", "name", "device"), KERNELS)
def test_the_rules_run_only_a_few_times(spec, name, device, monkeypatch):
    """This fails when a rule comes to look at a value that changes with the size."""
    calls = []
    for owner, rule in ((extractor, "analyse"), (LibraryExtractor, "read"), (Sampler, "_pass")):
        own = getattr(owner, rule)
        monkeypatch.setattr(owner, rule, lambda *a, own=own: calls.append(own) or own(*a))
    kernel = kc.load_kernel(spec)
    rows = rows_of(kernel, name, range(4096, 4096 + 256 * 30, 256))
    for row in rows[:20]:
        kc.predict(kernel, row, device=device)
    assert calls
    calls.clear()
    assert len({kc.predict(kernel, row, device=device)["time_ms"][0] for row in rows[20:]}) > 1
    assert not calls


def test_parameters_devices_and_conditions_have_their_own_tapes():
    kernel = kc.load_kernel("examples/vector_add")
    rows = [
        {"BLOCK": block, "PER_THREAD": 1, "n": n, "cache": cache, "clock_mhz": clock}
        for n in (10**4, 10**5, 10**6)
        for block, cache, clock in ((64, "warm", 900), (256, "warm", 900), (64, "cold", 1500))
    ]
    for device in ("l4", "t4"):
        loop = [kc.predict(kernel, row, device=device)["time_ms"][0] for row in rows]
        assert loop == pytest.approx(kc.predict(kernel, rows, device=device)["time_ms"].tolist())


@pytest.mark.parametrize(("spec", "name", "device"), KERNELS[1::2])
def test_copies_of_a_kernel_at_other_sizes_give_what_a_table_gives(spec, name, device):
    kernel = kc.load_kernel(spec)
    (first,) = rows_of(kernel, name, [1])
    del first[name]
    copies = [kernel.replace(args=kernel.args | kernel.derived | {name: size}) for size in SIZES]
    loop = [kc.predict(copy, first, device=device)["time_ms"][0] for copy in copies]
    table = kc.predict(kernel, rows_of(kernel, name, SIZES), device=device)
    assert loop == pytest.approx(table["time_ms"].tolist(), nan_ok=True)


def test_two_sizes_for_each_configuration_do_not_get_a_tape_each(monkeypatch):
    runs, analyse = [], extractor.analyse
    monkeypatch.setattr(
        extractor, "analyse", lambda *a: runs.append(is_traced(a[0].grid)) or analyse(*a)
    )
    kernel = kc.load_kernel("examples/vector_add")
    for config in kc.analyze(kernel, device="l4")[list(kernel.parameters)][:20].to_dict("records"):
        for n in (10**5, 10**6):
            kc.predict(kernel, config | {"n": n}, device="l4")
    assert len(runs) == 41 and 1 <= sum(runs) <= 4


def test_changing_a_result_changes_no_later_one():
    kernel = kc.load_kernel("examples/vector_add")
    rows = rows_of(kernel, "n", range(4096, 4096 * 8, 4096))
    expected = kc.analyze(kernel, rows, device="l4")
    for position, row in enumerate(rows):
        found = kc.analyze(kernel, row, device="l4")
        assert found["resource.registers"][0] == expected["resource.registers"][position]
        found.loc[0, "resource.registers"] = 999


def test_a_plugin_sees_plain_arrays_in_each_call():
    seen = []

    class Mine(NvidiaExtractor):
        def more(self, analysis):
            seen.append(type(analysis.timing.cycles))
            return {}

    kernel = kc.load_kernel("examples/vector_add")
    for row in rows_of(kernel, "n", range(1000, 1005)):
        extract(kernel, configurations(kernel, row), registry().device("l4"), Mine())
    assert seen == [np.ndarray] * 5


def test_tapes_do_not_keep_their_kernel_alive():
    kernel = kc.load_kernel("examples/stencil")
    for row in rows_of(kernel, "n", (1000, 2000, 3000)):
        kc.predict(kernel, row, device="l4")
    alive = weakref.ref(kernel)
    del kernel
    gc.collect()
    assert alive() is None
