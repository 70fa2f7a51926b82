"""NumPy, with the functions that do not dispatch on all their arguments made recordable."""

from typing import Any

import numpy

from kernelcast.analytic.tracing.traced import recordable

_UNDISPATCHED = frozenset(
    [
        "any",
        "arange",
        "argmin",
        "array",
        "asarray",
        "full",
        "max",
        "mean",
        "min",
        "ones",
        "prod",
        "repeat",
        "sum",
        "zeros",
    ]
)


def __getattr__(name: str) -> Any:
    found = getattr(numpy, name)
    globals()[name] = recordable(found) if name in _UNDISPATCHED else found
    return globals()[name]


@recordable
def bincount(positions: Any, weights: Any = None, minlength: int = 0) -> Any:
    """Sums of weights are floats even where there are none, so that a tape's types hold."""
    sums = numpy.bincount(positions, weights, minlength)
    return sums if weights is None else sums.astype(float, copy=False)
