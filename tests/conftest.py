import os
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


def folder_or_skip(path):
    if not path.is_dir():
        if os.environ.get("CI") and SHARED.is_dir():
            pytest.fail(f"{path} is missing")
        pytest.skip(f"needs {path}")
    return path


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def data_dir():
    """The public measurements."""
    return folder_or_skip(Path(os.environ.get("KERNELCAST_DATA", SHARED / "data")))


@pytest.fixture(scope="session")
def formats_dir():
    """Result files as other tools write them."""
    return folder_or_skip(SHARED / "formats")


@pytest.fixture
def public_sets(data_dir, monkeypatch):
    """Points kernelcast at the public measurements and at their kernels' sources."""
    sources = Path(os.environ.get("KERNELCAST_SOURCES", Path(__file__).parents[1] / "upstream"))
    if not sources.is_dir():
        pytest.skip("needs the kernel sources: kernelcast datasets fetch")
    monkeypatch.setenv("KERNELCAST_DATA", str(data_dir))
    monkeypatch.setenv("KERNELCAST_SOURCES", str(sources))


@pytest.fixture
def write_kernel(tmp_path):
    """Makes a Kernel from source text. The default launch is 4 blocks of 64 threads."""
    import kernelcast as kc

    def make(text, file="kernel.cu", **spec):
        (tmp_path / file).write_text(text)
        return kc.Kernel(tmp_path / file, **{"block": 64, "grid": 4, **spec})

    return make


@pytest.fixture
def analyse(write_kernel):
    """Analyses source text in one configuration, and returns its row."""
    import kernelcast as kc

    def run(text, device="rtx-3090", config=None, **spec):
        return kc.analyze(write_kernel(text, **spec), config or {}, device=device).iloc[0]

    return run
