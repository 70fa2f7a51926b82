"""The shipped prior: a file of pools for each built-in extractor."""

import json
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from kernelcast.analytic.arrays import Array
from kernelcast.features.hooks import FeatureExtractor
from kernelcast.features.registry import is_built_in
from kernelcast.learning.archive import pack, unpack
from kernelcast.learning.prior import Prior

FOLDER = Path(__file__).parents[1] / "prior"


@cache
def read_prior(extractor: str) -> Prior:
    path = FOLDER / f"pools-{extractor}.npz"
    if not path.is_file():
        return Prior()
    with np.load(path) as arrays:
        prior: Prior = unpack(json.loads(arrays["json"].tobytes()), arrays)
    return prior


def shipped_prior(extractor: FeatureExtractor) -> Prior:
    """An outside plugin has features of its own, and gets no prior under a built-in name."""
    return read_prior(extractor.name) if is_built_in(extractor) else Prior()


def write_prior(prior: Prior) -> None:
    for old in FOLDER.glob("pools-*.npz"):
        old.unlink()
    for name in {key.split("/")[0] for key in prior.pools}:
        part = Prior(
            {key: one for key, one in prior.pools.items() if key.startswith(f"{name}/")},
            [],
            {key: one for key, one in prior.calibrations.items() if key.startswith(f"{name}/")},
        )
        arrays: dict[str, Any] = {}
        text: Array = np.frombuffer(json.dumps(pack(part, arrays)).encode(), dtype=np.uint8)
        np.savez_compressed(FOLDER / f"pools-{name}.npz", json=text, **arrays)
    read_prior.cache_clear()
