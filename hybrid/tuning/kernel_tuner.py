"""A strategy for Kernel Tuner: `tune_kernel(..., strategy=KernelTunerStrategy())`."""

import warnings
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from kernelcast.analysis import DeviceLike
from kernelcast.analytic.errors import KernelcastError
from kernelcast.features.hooks import Device
from kernelcast.features.registry import registry
from kernelcast.tuning.search import Search

try:
    from kernel_tuner import util
    from kernel_tuner.strategies.common import CostFunc, get_options

    from kernelcast.tuning.tuner_call import Call
except ImportError as error:  # reported on use, so that `from kernelcast import *` works
    _MISSING = str(error)
else:
    _MISSING = ""

# For a call that sets neither max_fevals nor time_limit.
DEFAULT_MEASUREMENTS = 100


class KernelTunerStrategy:
    """Lets `Search` choose what Kernel Tuner measures. Everything else comes from the call.

    `device` is the device to model, where it is not the one that Kernel Tuner runs on.
    """

    def __init__(
        self, device: DeviceLike | None = None, seed: int | None = None, prior: bool = True
    ) -> None:
        if _MISSING:
            raise KernelcastError(
                f"The Kernel Tuner strategy needs an extra ({_MISSING}). "
                "In a clone of kernelcast: pip install '.[kernel-tuner]'"
            )
        self.device = registry().device(device) if device else None
        self.seed = seed
        self.prior = prior
        # The search of the latest call. Its `kernel` trains a model on the cache.
        self.search: Search | None = None

    def tune(self, searchspace: Any, runner: Any, tuning_options: Any) -> list[dict[str, Any]]:
        """Kernel Tuner calls this. It returns the results in the order of their measurement."""
        options = tuning_options.strategy_options
        get_options(options, {})
        if tuning_options.objective != ["time"]:
            warnings.warn(
                f"kernelcast searches for the shortest time, not by {tuning_options.objective}.",
                stacklevel=3,
            )
        cost = CostFunc(searchspace, tuning_options, runner, snap=False)
        call = Call(searchspace, runner.kernel_source, runner.kernel_options)
        seed = self.seed if self.seed is not None else tuning_options.get("seed") or 0
        search = self.search = Search(
            call.kernel, self.device or _device_of(runner), call.configs, seed, prior=self.prior
        )
        # In simulation mode the cache stands for the device, and must not be read ahead.
        earlier = {} if runner.simulation_mode else _cached(searchspace, tuning_options)
        if earlier:
            search.tell(call.configs.iloc[list(earlier)], [*map(_time_ms, earlier.values())])

        is_limited = any(options.get(name) is not None for name in ("max_fevals", "time_limit"))
        first = call.start(options.get("x0"))
        with suppress(util.StopCriterionReached):
            for _ in range(searchspace.size if is_limited else DEFAULT_MEASUREMENTS):
                row = call.row_of(search.ask()) if first is None or first in earlier else first
                if row is None:
                    break
                first, done = None, len(cost.results)
                try:
                    cost(searchspace.list[row])
                finally:  # the run that uses up the budget raises, after it has been recorded
                    for result in cost.results[done:]:
                        search.tell(call.configs.iloc[[row]], [_time_ms(result)])
        return [*earlier.values(), *cost.results]


def _device_of(runner: Any) -> Device:
    try:
        return registry().device(runner.get_device_info().name)
    except KernelcastError as error:
        raise KernelcastError(
            f"{error} Name the device to model: KernelTunerStrategy(device=...)."
        ) from None


def _time_ms(result: Mapping[str, Any]) -> float | None:
    time = result.get("time")
    return float(time) if "__error__" not in result and isinstance(time, int | float) else None


def _cached(searchspace: Any, tuning_options: Any) -> dict[int, dict[str, Any]]:
    """The results that the cache already has, by their row in the search space."""
    results = {}
    for row, config in enumerate(searchspace.list if tuning_options.cache else ()):
        if entry := tuning_options.cache.get(",".join(map(str, config))):
            result = util.copy_without_benchmark_timings(entry)
            result |= {"strategy_time": 0, "framework_time": 0}
            if tuning_options.metrics and "__error__" not in result:
                result = util.process_metrics(result, tuning_options.metrics)
            results[row] = result
    return results
