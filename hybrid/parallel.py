"""Runs independent jobs on all cores, or on a Dask cluster, with the same results."""

import multiprocessing
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Any, TypeVar

from kernelcast.analytic.errors import KernelcastError
from kernelcast.progress import progress

Job = TypeVar("Job")
Result = TypeVar("Result")
_RETRIES = 3
_SETTINGS = ("KERNELCAST_", "XDG_CACHE_HOME")


def parallel_map(
    function: Callable[[Job], Result],
    jobs: Sequence[Job],
    description: str,
    scheduler: str | None = None,
) -> list[Result]:
    with progress(description, len(jobs)) as advance:
        results = []
        for result in (
            stream(function, jobs, scheduler) if scheduler or len(jobs) > 1 else map(function, jobs)
        ):
            results.append(result)
            advance(1)
        return results


def beside_imports(
    steps: Callable[[], Iterator[Result]], modules: Sequence[str]
) -> Iterator[Result]:
    """What a generator yields, worked out in another process while this one imports modules."""
    ours, theirs = multiprocessing.Pipe(duplex=False)
    worker = multiprocessing.Process(target=_send, args=(steps, theirs, ours), daemon=True)
    worker.start()
    theirs.close()
    for module in modules:
        if not ours.poll():  # bad input is reported without waiting for the rest
            import_module(module)
    while True:
        try:
            result = ours.recv()
        except EOFError:
            worker.join()
            if worker.exitcode:
                raise KernelcastError(f"A worker ended with the code {worker.exitcode}.") from None
            return
        if isinstance(result, Exception):
            raise result
        yield result


def _send(steps: Callable[[], Iterator[object]], theirs: Any, ours: Any) -> None:
    ours.close()  # so that sending fails once the parent has gone
    with suppress(BrokenPipeError, KeyboardInterrupt):
        try:
            for result in steps():
                theirs.send(result)
        except (KernelcastError, OSError) as error:
            theirs.send(error)


def _settings() -> dict[str, str]:
    return {name: text for name, text in os.environ.items() if name.startswith(_SETTINGS)}


def _with_settings(settings: dict[str, str], function: Callable[[Job], Result], job: Job) -> Result:
    """Workers are reused, and would keep the environment that they were started in."""
    for name in _settings().keys() - settings.keys():
        del os.environ[name]
    os.environ.update(settings)
    return function(job)


def stream(
    function: Callable[[Job], Result], jobs: Iterable[Job], scheduler: str | None = None
) -> Iterator[Result]:
    """The results in order. Only a few jobs are held at a time."""
    if scheduler is None and multiprocessing.parent_process():  # a worker already has its core
        yield from map(function, jobs)
        return
    if scheduler is None:
        from joblib import Parallel, delayed

        # It replaces a worker that has grown, which loses no job.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs")
        yield from Parallel(-1, return_as="generator", max_nbytes=None)(
            map(delayed(partial(_with_settings, _settings(), function)), jobs)
        )
        return
    try:
        from distributed import Client
    except ImportError:
        raise KernelcastError(
            '--scheduler needs Dask. In a clone of kernelcast: pip install ".[dask]"'
        ) from None
    try:
        client = Client(scheduler, timeout=10)
    except (OSError, ValueError) as error:
        raise KernelcastError(f"Cannot reach the Dask scheduler at {scheduler}: {error}") from None
    with client:
        ahead, pending = 2 * max(sum(client.nthreads().values()), 1), []
        for job in jobs:
            pending.append(client.submit(function, job, pure=False, retries=_RETRIES))
            if len(pending) > ahead:
                yield pending.pop(0).result()
        for future in pending:
            yield future.result()
