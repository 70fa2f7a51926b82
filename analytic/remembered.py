"""What is worked out once for a kernel and its copies: at other sizes, or in a worker's jobs."""

from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from kernelcast.analytic.kernel import Kernel

Value = TypeVar("Value")

_of_kernel: WeakKeyDictionary[Kernel, dict[Hashable, Any]] = WeakKeyDictionary()


def remembered(kernel: Kernel, key: Hashable, make: Callable[[], Value]) -> Value:
    """The value must not hold the kernel, nor depend on the values of its arguments."""
    if (known := _of_kernel.get(kernel)) is None:
        known = _of_kernel[kernel] = _of_digest(kernel.digest)
    if key not in known:
        known[key] = make()
    value: Value = known[key]
    return value


@lru_cache(maxsize=2)
def _of_digest(digest: str) -> dict[Hashable, Any]:
    """The latest outlive their kernels."""
    return {}
