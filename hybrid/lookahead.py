"""Gives a loop that asks for one configuration at a time the speed of a table.

Nearly all of a single analysis is fixed cost. Once the single analyses have cost as much as the
whole space would, the whole space is analysed. That at most doubles the time of a
loop that stops there, and answers the rest by looking up.
"""

import math
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any
from weakref import WeakKeyDictionary

from kernelcast.analytic.arrays import Array, row_count
from kernelcast.analytic.configurations import complete, whole_space
from kernelcast.analytic.errors import KernelcastError
from kernelcast.analytic.frontends import frontend_of
from kernelcast.analytic.kernel import Kernel
from kernelcast.features.hooks import Batching, FeatureExtractor, Request

# A parse takes about as long as counting this many rows.
ROWS_PER_PARSE = 500
# A row takes about 1.5 kB, and a table's own arrays as much as this many rows.
_MOST_ROWS, _TABLE_ROWS = 40_000, 16
# A space with more combinations than this, before restrictions, is not listed.
_MOST_COMBINATIONS = 200_000
_MISSES_BEFORE_LISTING = 3


@dataclass
class _Space:
    """The configurations of one problem size on one device."""

    # Each with its table, and its row there.
    known: dict[tuple[Any, ...], tuple[dict[str, Array], int]] = field(default_factory=dict)
    misses: int = 0
    # All of them until they are analysed, and what that costs, in rows.
    waiting: Request | None = None
    cost: int = 0


@dataclass
class _Memory:
    spaces: dict[tuple[Any, ...], _Space] = field(default_factory=dict)
    rows: int = 0


_memories: WeakKeyDictionary[Kernel, _Memory] = WeakKeyDictionary()


def extract_one(extractor: FeatureExtractor, request: Request) -> dict[str, Array]:
    """What `extractor.extract` returns for a request of one row."""
    kernel = request.kernel
    rows_per_call = extractor.rows_per_call if isinstance(extractor, Batching) else 0
    if not rows_per_call or request.columns.keys() - kernel.space.names:  # such as exact registers
        return extractor.extract(request)
    if kernel not in _memories or _memories[kernel].rows > _MOST_ROWS:
        _memories[kernel] = _Memory()
    memory, values = _memories[kernel], {k: c.item() for k, c in request.columns.items()}
    args = {name: values[name] for name in kernel.args}
    launch = (
        kernel.block,
        kernel.grid,
        kernel.expressions,
        kernel.restrictions,
        kernel.profile,
        kernel.cache,
    )
    key = (id(extractor), repr((args, launch, kernel.defines, request.device.model_dump())))
    space = memory.spaces.setdefault(key, _Space())

    def learn(some: Request) -> None:
        table, columns = (
            extractor.extract(some),
            [some.columns[n].tolist() for n in kernel.parameters],
        )
        configs = zip(*columns, strict=True) if columns else [()]
        space.known |= {config: (table, row) for row, config in enumerate(configs)}
        memory.rows += some.rows + _TABLE_ROWS

    wanted = tuple(values[name] for name in kernel.parameters)
    if wanted not in space.known:
        learn(request)
        space.misses += 1
        spent = space.misses * rows_per_call
        # What is wrong with another configuration is no concern of this one.
        with suppress(KernelcastError):
            if space.misses == _MISSES_BEFORE_LISTING:
                space.waiting = _listed(request, args)
                memory.rows += space.waiting.rows // _TABLE_ROWS if space.waiting else 0
            if (waiting := space.waiting) and waiting.rows <= spent:
                space.cost = space.cost or _cost(kernel, waiting)
                if space.cost <= spent:
                    space.waiting = None
                    learn(replace(waiting, kernel=kernel))
    table, row = space.known[wanted]
    return {name: column[row : row + 1].copy() for name, column in table.items()}


def _cost(kernel: Kernel, request: Request) -> int:
    """What analysing the request takes, in rows."""
    if not kernel.bundle.files:
        return request.rows
    parameters = {name: request.columns[name] for name in kernel.parameters}
    parses = frontend_of(kernel).count_parses(parameters, request.rows)
    return request.rows + ROWS_PER_PARSE * (parses - 1)


def _listed(request: Request, args: dict[str, Any]) -> Request | None:
    """All configurations at this problem size, unless they are too many."""
    # A kernel of its own, so that the memory does not keep the caller's alive.
    kernel = request.kernel.replace(args=args | request.kernel.derived)
    if math.prod(map(len, kernel.parameters.values())) > _MOST_COMBINATIONS:
        return None
    space = whole_space(kernel)
    rows = row_count(space)
    columns = complete(kernel, space, rows, "configs")
    return Request(kernel, columns, rows, request.device) if rows <= _MOST_ROWS // 2 else None
