"""Gives a loop that asks for one configuration at a time the speed of a table.

Nearly all of a single analysis is fixed cost. Once the single analyses in a part of the space have
cost as much as the whole part would, the whole part is analysed. That at most doubles the time of a
loop that stops there, and answers the rest by looking up.
"""

import math
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any
from weakref import WeakKeyDictionary

from kernelcast.analytic.arrays import Array, row_count
from kernelcast.analytic.errors import KernelcastError
from kernelcast.analytic.kernel import Kernel
from kernelcast.analytic.space import complete, whole_space
from kernelcast.features.hooks import FeatureExtractor, Request

# A row takes about 1.5 kB, and a table's own arrays as much as this many rows.
_MOST_ROWS, _TABLE_ROWS = 40_000, 16
# A part with more combinations than this, before restrictions, is not listed.
_MOST_COMBINATIONS = 200_000
_MISSES_BEFORE_LISTING = 3


@dataclass
class _Part:
    """The configurations that share a parse, a problem size and a device."""

    # Each with its table, and its row there.
    known: dict[tuple[Any, ...], tuple[dict[str, Array], int]] = field(default_factory=dict)
    misses: int = 0
    # Those that are still to be analysed together.
    waiting: Request | None = None


@dataclass
class _Memory:
    parts: dict[tuple[Any, ...], _Part] = field(default_factory=dict)
    rows: int = 0


_memories: WeakKeyDictionary[Kernel, _Memory] = WeakKeyDictionary()


def extract_one(extractor: FeatureExtractor, request: Request) -> dict[str, Array]:
    """What `extractor.extract` returns for a request of one row."""
    kernel, rows_per_call = request.kernel, getattr(extractor, "rows_per_call", 0)
    if not rows_per_call or request.columns.keys() - kernel.names:  # such as exact registers
        return extractor.extract(request)
    if kernel not in _memories or _memories[kernel].rows > _MOST_ROWS:
        _memories[kernel] = _Memory()
    memory, values = _memories[kernel], {k: c.item() for k, c in request.columns.items()}
    free = sorted(kernel.parameters.keys() - kernel.parse_parameters)
    fixed = {k: v for k, v in values.items() if k not in free and k not in kernel.derived}
    launch = (kernel.block, kernel.grid, kernel.expressions, kernel.restrictions, kernel.profile)
    key = (id(extractor), repr((fixed, launch, kernel.defines, request.device.model_dump())))
    part, wanted = memory.parts.setdefault(key, _Part()), tuple(values[name] for name in free)

    def learn(some: Request) -> None:
        table = extractor.extract(some)
        configs = zip(*(some.columns[name].tolist() for name in free), strict=True)
        part.known |= {config: (table, row) for row, config in enumerate(configs if free else [()])}
        memory.rows += some.rows + _TABLE_ROWS

    if wanted not in part.known:
        learn(request)
        part.misses += 1
        # What is wrong with another configuration is no concern of this one.
        with suppress(KernelcastError):
            if part.misses == _MISSES_BEFORE_LISTING:
                part.waiting = _listed(request, fixed)
                memory.rows += part.waiting.rows // _TABLE_ROWS if part.waiting else 0
            if part.waiting and part.waiting.rows <= part.misses * rows_per_call:
                waiting, part.waiting = part.waiting, None
                learn(replace(waiting, kernel=kernel))
    table, row = part.known[wanted]
    return {name: column[row : row + 1].copy() for name, column in table.items()}


def _listed(request: Request, fixed: dict[str, Any]) -> Request | None:
    """All configurations with the fixed values, unless they are too many."""
    kernel = copy(request.kernel)  # the memory must not keep the kernel itself alive
    kernel.parameters = {k: [fixed[k]] if k in fixed else v for k, v in kernel.parameters.items()}
    kernel.args = {name: fixed[name] for name in kernel.args}
    if math.prod(map(len, kernel.parameters.values())) > _MOST_COMBINATIONS:
        return None
    space = whole_space(kernel)
    rows = row_count(space)
    columns = complete(kernel, space, rows, "configs")
    return Request(kernel, columns, rows, request.device) if rows <= _MOST_ROWS // 2 else None
