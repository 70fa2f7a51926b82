"""Installs the example plugin into a folder of its own, and follows docs/plugins.md."""

import importlib
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import kernelcast as kc
from kernelcast.analysis import configurations
from kernelcast.features.registry import registry
from kernelcast.reports import explain

EXAMPLE = Path(__file__).parents[2] / "examples" / "kernelcast-cpu"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugin")
    shutil.copytree(EXAMPLE, folder / "source")  # pip builds inside the source
    options = [
        "--quiet",
        "--no-deps",
        "--no-index",
        "--no-build-isolation",
        "--target",
        folder / "site",
    ]
    subprocess.run(
        [sys.executable, "-m", "pip", "install", *options, folder / "source"], check=True
    )
    return folder / "site"


@pytest.fixture
def plugin(site, monkeypatch):
    monkeypatch.syspath_prepend(site)
    registry.cache_clear()
    yield importlib.import_module("kernelcast_cpu")
    registry.cache_clear()
    del sys.modules["kernelcast_cpu"]


@pytest.fixture(scope="module")
def kernel():
    return kc.load_kernel("examples/stencil")


@pytest.fixture
def runs(plugin, kernel):
    """Made-up measurements: the model's own times, with a slowdown that it does not know of."""
    table = kc.analyze(kernel, device="example-cpu").query("feasible")
    slowdown = 3 * (table["cycles.memory"] / table["cycles.compute"]) ** 0.3
    return table[list(kernel.parameters)].assign(time_ms=table["analytic_ms"] * slowdown)


@pytest.fixture
def saved(kernel, runs, tmp_path):
    kc.train(kernel, runs[::3], device="example-cpu").save(tmp_path / "model")
    return tmp_path / "model"


def test_the_plugins_own_tests_pass(plugin):
    tests = runpy.run_path(str(EXAMPLE / "test_kernelcast_cpu.py"))
    for device in plugin.kernelcast_devices():
        tests["test_conforms"]("examples/transpose", device)


def test_train_predict_and_explain(kernel, runs, saved):
    unseen = runs[1::3]
    predicted = kc.load_model(saved).predict(unseen)
    assert np.abs(predicted["time_ms"] / unseen["time_ms"] - 1).mean() < 0.05
    assert np.abs(predicted["analytic_ms"] / unseen["time_ms"] - 1).mean() > 0.3
    assert (
        "limited by" in explain(kernel, configurations(kernel, unseen[:1]), "example-cpu").verdict
    )


def test_a_saved_model_says_what_became_of_its_extractor(plugin, site, runs, saved, monkeypatch):
    extract = plugin.CpuExtractor.extract

    def renamed(self, request):
        return {n.replace("log_vectors", "vectors"): c for n, c in extract(self, request).items()}

    expected = kc.load_model(saved).predict(runs)["time_ms"]
    monkeypatch.setattr(
        plugin.CpuExtractor, "extract", lambda *a: dict(reversed(extract(*a).items()))
    )
    assert np.allclose(kc.load_model(saved).predict(runs)["time_ms"], expected)

    monkeypatch.setattr(plugin.CpuExtractor, "extract", renamed)
    assert np.allclose(kc.load_model(saved).predict(runs)["time_ms"], expected, rtol=0.01)

    sys.path.remove(str(site))
    registry.cache_clear()
    with pytest.raises(kc.KernelcastError, match="'cpu-roofline', which is not installed"):
        kc.load_model(saved)


@pytest.mark.parametrize(
    "code",
    [
        "import a_module_that_is_missing",
        "raise SystemExit(1)",
        "from kernelcast.features.hooks import hookimpl\n"
        "kernelcast_feature_extractors = hookimpl(lambda: [object()])",
    ],
)
def test_a_broken_plugin_is_named_and_skipped(plugin, kernel, code, tmp_path, monkeypatch):
    (tmp_path / "broken_plugin.py").write_text(code)
    record = tmp_path / "broken-1.dist-info"
    record.mkdir()
    (record / "METADATA").write_text("Name: broken\nVersion: 1\n")
    (record / "entry_points.txt").write_text("[kernelcast]\nbroken = broken_plugin\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.warns(UserWarning, match="Skipped the plugin 'broken'"):
        assert list(registry().broken) == ["broken"]
    sys.modules.pop("broken_plugin", None)
    for device in ("example-cpu", "t4"):
        assert kc.analyze(kernel, device=device)["feasible"].any()
