"""Room on Python's stack for a walk through a syntax tree."""

import gc
import sys
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from kernelcast.analytic.frontends.clang.values import MAX_NESTING

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# The lowering recurses once for each operator in a long sum, and each link of an else-if chain.
_RECURSION_LIMIT = 5 * MAX_NESTING
# CPython maps its stack in pieces of 16 kB, and unmaps one as soon as it is empty. A loop at the
# edge of a piece pays two system calls each time. A frame of this many words gets a piece twice
# its size, whose other half holds the frames above it.
_FRAME_WORDS = 2**17


def with_room(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """A deeper stack, and no search for garbage among the many objects that are all still alive."""

    @wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        limit, was_collecting = sys.getrecursionlimit(), gc.isenabled()
        sys.setrecursionlimit(max(limit, _RECURSION_LIMIT))
        gc.disable()
        try:
            return function(*args, **kwargs)
        finally:
            sys.setrecursionlimit(limit)
            if was_collecting:
                gc.enable()

    call.__code__ = call.__code__.replace(co_stacksize=_FRAME_WORDS)  # type: ignore[attr-defined]
    return call
