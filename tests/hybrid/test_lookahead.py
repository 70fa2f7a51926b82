import gc
import weakref

import pandas as pd
import pytest

import kernelcast as kc
from kernelcast import lookahead
from kernelcast.features.gpu.nvidia import NvidiaExtractor
from kernelcast.features.registry import registry


@pytest.fixture
def analysed(monkeypatch):
    """The number of rows in each request to the NVIDIA extractor."""
    rows, extract = [], NvidiaExtractor.extract
    monkeypatch.setattr(
        NvidiaExtractor, "extract", lambda self, one: rows.append(one.rows) or extract(self, one)
    )
    return rows


def singly(kernel, configs, device):
    rows = [kc.predict(kernel, config, device=device) for config in configs.to_dict("records")]
    return pd.concat(rows).set_axis(configs.index)


@pytest.mark.parametrize(
    ("name", "device"),
    [
        ("stencil", "l4"),
        ("reduction", "w6600"),
        ("fpga_fir", "alveo-u200"),
        ("fpga_matmul", "de5-net"),
    ],
)
def test_a_loop_gives_what_a_table_does(name, device):
    kernel = kc.load_kernel(f"examples/{name}")
    table = kc.predict(kernel, device=device).sample(frac=1, random_state=0).head(40)
    pd.testing.assert_frame_equal(singly(kernel, table[list(kernel.parameters)], device), table)


def test_a_long_loop_is_analysed_in_a_few_calls(analysed):
    kernel = kc.load_kernel("examples/matmul")
    space = kc.analyze(kernel, device="l4")[list(kernel.parameters)]
    analysed.clear()
    singly(kernel, space.head(5), "l4")
    assert analysed == [1] * 5
    singly(kernel, space.head(100), "l4")
    assert analysed == [1] * 15 + [len(space)]


def test_sizes_devices_and_launches_are_kept_apart():
    kernel, fresh = kc.load_kernel("examples/stencil"), kc.load_kernel("examples/stencil")
    space = kc.analyze(fresh, device="l4")[list(kernel.parameters)].head(6)
    slow = registry().device("l4").model_copy(update={"dram_gb_per_s": 50})
    for configs, device in [(space, "l4"), (space.assign(n=700), "l4"), (space, slow)]:
        expected = kc.predict(fresh, configs, device=device)
        pd.testing.assert_frame_equal(singly(kernel, configs, device), expected)
    exact = space.assign(registers=200)
    expected = kc.predict(fresh, exact, device="l4")
    pd.testing.assert_frame_equal(singly(kernel, exact, "l4"), expected, rtol=1e-14, atol=0)
    kernel.restrictions.append("n < 0")
    assert not singly(kernel, space, "l4")["feasible"].any()


def test_it_waits_longer_for_a_space_of_several_parses(write_kernel, analysed):
    source = "__global__ void k(float *a) {\n#if B > 64\n a[0] = 2;\n#endif\n a[threadIdx.x] = 1; }"
    kernel = write_kernel(source, block="B", parameters={"B": range(32, 1025, 32)})
    configs = pd.DataFrame({"B": kernel.parameters["B"]})
    looped = singly(kernel, configs, "l4")
    assert analysed == [1] * 14 + [32]
    fresh = write_kernel(source, block="B", parameters=kernel.parameters)
    pd.testing.assert_frame_equal(looped, kc.predict(fresh, configs, device="l4"))


def test_it_hides_other_configurations_errors(write_kernel, analysed):
    source = "__global__ void k(float *a) { a[threadIdx.x] = 1; }"
    parameters = {"B": [32, 64, 96, 128], "SHIFT": [1, 70]}
    kernel = write_kernel(source, block="B", grid="1 << SHIFT", parameters=parameters)
    assert singly(kernel, pd.DataFrame({"B": parameters["B"], "SHIFT": 1}), "l4")["feasible"].all()
    assert analysed == [1, 1, 1, 8, 1]


def test_the_memory_is_bounded_and_goes_with_the_kernel(monkeypatch):
    monkeypatch.setattr(lookahead, "_MOST_ROWS", 2000)
    kernel = kc.load_kernel("examples/matmul")
    first = {name: values[0] for name, values in kernel.parameters.items()}
    for depth in (8, 16, 32):  # enough to list the space, and too few to analyse it
        kc.analyze(kernel, first | {"DEPTH": depth}, device="l4")
    alive = weakref.ref(kernel)
    del kernel
    gc.collect()
    assert alive() is None

    monkeypatch.setattr(lookahead, "_MOST_ROWS", 50)
    kernel = kc.load_kernel("examples/matmul")
    for size in range(1, 9):
        kc.analyze(kernel, first | {"n": 64 * size}, device="l4")
    assert len(lookahead._memories[kernel].spaces) < 5
