"""What the user says about the memory behind pointer arguments: its size and its contents."""

import hashlib
import os
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from kernelcast.analytic.arrays import Array
from kernelcast.analytic.errors import KernelcastError
from kernelcast.analytic.spec.values import Size, plain

MAX_DATA_BYTES = 4 * 2**30


class Contents:
    """A buffer's numbers in memory order. Equal contents are equal."""

    def __init__(self, name: str, given: Any) -> None:
        place = f"data.{name}"
        try:
            if isinstance(given, str | os.PathLike):
                place, given = f"{place}: {given}", np.load(given, "r", allow_pickle=False)
            array = np.asarray(given)
        except (OSError, ValueError, EOFError) as error:
            cause = getattr(error, "strerror", "") or "it is not one array as numpy.save writes it"
            raise KernelcastError(f"{place}: {cause}.") from None
        if array.dtype.kind not in "biuf" or not array.ndim or not array.size:
            raise KernelcastError(f"{place}: it must be an array of numbers, or a .npy file.")
        if array.nbytes > MAX_DATA_BYTES:
            raise KernelcastError(f"{place}: it exceeds {MAX_DATA_BYTES >> 30} GiB.")
        self.values: Array = array.flatten()
        self.range = self.values.min().item(), self.values.max().item()
        self._digest = f"{self.values.dtype} {hashlib.sha256(self.values.data).hexdigest()}"

    @cached_property
    def commonest_share(self) -> float:
        """The share of the commonest value, among up to a million."""
        some = np.random.default_rng(0).choice(self.values, min(len(self.values), 10**6), False)
        return float(np.unique(some, return_counts=True)[1].max() / len(some))

    def __repr__(self) -> str:
        return self._digest

    def __eq__(self, other: object) -> bool:
        return repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(self._digest)


def read_data(data: Mapping[str, Any]) -> dict[str, Contents]:
    return {
        name: one if isinstance(one, Contents) else Contents(name, one)
        for name, one in data.items()
    }


def read_sizes(sizes: Mapping[str, Any]) -> dict[str, Size | float]:
    found = {name: plain(f"buffer_bytes.{name}", size) for name, size in sizes.items()}
    for name, size in found.items():
        if not (isinstance(size, str) or 0 <= size < 2**50):
            raise KernelcastError(f"buffer_bytes.{name} is {size}. It must be a number of bytes.")
    return found


def size_column(name: str) -> str:
    """The column that holds a buffer's size."""
    return f"bytes of {name}"
