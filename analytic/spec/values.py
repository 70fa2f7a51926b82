"""The plain values that a spec is made of."""

import os
from typing import Any, TypeAlias

import numpy as np

from kernelcast.analytic.errors import KernelcastError

Size: TypeAlias = int | str
Scalar: TypeAlias = int | float | str
PathLike: TypeAlias = str | os.PathLike[str]


def listed(value: Any) -> list[Any]:
    """Several values, or one, as a list."""
    is_one = isinstance(value, str | os.PathLike) or not np.iterable(value)
    return [value] if is_one else list(value)


def plain(name: str, value: Any) -> Scalar:
    """The value as a Python number or one line of text. `name` is for the error."""
    value = value.item() if isinstance(value, np.generic) else value
    if not isinstance(value, int | float | str) or "\n" in str(value) or str(value).endswith("\\"):
        raise KernelcastError(f"{name} is {value!r}. It must be a number or one line of text.")
    return int(value) if isinstance(value, bool) else value
