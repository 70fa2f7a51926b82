"""Progress bars for long work. They appear on a terminal, and only after the first second."""

import multiprocessing
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

_DELAY_S = 1.0
_showing = ContextVar("showing", default=False)


@contextmanager
def progress(description: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yield a function that takes the amount of work just done. Only the outermost bar shows,
    and none in a worker.
    """
    if (
        _showing.get()
        or multiprocessing.parent_process()
        or not (sys.stderr and sys.stderr.isatty())
    ):
        yield lambda amount: None
        return
    start, done, bar = time.monotonic(), 0, None
    with ExitStack() as stack:
        stack.callback(_showing.reset, _showing.set(True))

        def advance(amount: int) -> None:
            nonlocal done, bar
            done += amount
            if bar is None and time.monotonic() - start > _DELAY_S:
                from rich.console import Console
                from rich.markup import escape
                from rich.progress import Progress

                bar = stack.enter_context(Progress(console=Console(stderr=True), transient=True))
                bar.add_task(escape(description), total=total)
            if bar is not None:
                bar.update(bar.task_ids[0], completed=done)

        yield advance
