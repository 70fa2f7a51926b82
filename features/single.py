"""Single rows of one kernel, such as a user's loop over sizes, run from a tape."""

from collections.abc import Callable
from contextvars import ContextVar

from kernelcast.analytic.arrays import Array
from kernelcast.analytic.remembered import remembered
from kernelcast.analytic.tracing import Budget, Compiled
from kernelcast.features.hooks import FeatureExtractor, Request
from kernelcast.features.registry import is_built_in

# A job inside another is part of that one's tape.
_is_inside = ContextVar("is_inside", default=False)


def from_tape(
    job: Callable[[Request], dict[str, Array]],
    request: Request,
    extractor: FeatureExtractor,
    purpose: str = "extract",
) -> dict[str, Array]:
    """The job's result. It must depend on nothing but the other arguments.

    An outside plugin makes no such promise, so its jobs always run. So do those for FPGAs, whose
    schedules are not arithmetic.
    """
    kernel, device = request.kernel, request.device
    if request.rows != 1 or _is_inside.get() or kernel.toolchain or not is_built_in(extractor):
        return job(request)
    tapes = remembered(kernel, Compiled, lambda: Compiled(Budget()))
    # Other values of the parameters take other ways through the rules too often for a tape to pay.
    config = (request.columns[name].item() for name in kernel.parameters)
    request.advance(1)
    token = _is_inside.set(True)
    try:
        return tapes(
            (purpose, extractor.name, device, *config),
            lambda columns: job(Request(kernel, columns, 1, device)),
            request.columns,
        )
    finally:
        _is_inside.reset(token)
