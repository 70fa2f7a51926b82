"""Checks that a feature extractor keeps the contract in `hooks`. For the tests of any plugin."""

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from kernelcast.analytic.arrays import Array
from kernelcast.analytic.configurations import complete, random_rows
from kernelcast.analytic.kernel import Kernel
from kernelcast.features.explanation import Explanation
from kernelcast.features.hooks import (
    FEATURE,
    REQUIRED,
    DesignExtractor,
    Device,
    Explainer,
    FeatureExtractor,
    Request,
)

Table = Mapping[str, Array]


class ConformanceError(AssertionError):
    """Lists every rule that an extractor breaks."""


def check_extractor(
    extractor: FeatureExtractor, kernel: Kernel, device: Device, rows: int = 24
) -> None:
    """Run the extractor on random configurations of the kernel, of which some must be feasible.

    The draw ignores the kernel's restrictions, since a user's table may break them too.
    """
    columns = complete(kernel, random_rows(kernel, rows, np.random.default_rng(0)), rows, "check")
    for column in columns.values():
        column.flags.writeable = False  # they belong to the caller
    request = Request(kernel, columns, rows, device)
    problems = list(_declaration(extractor, request))
    if not problems:
        table = extractor.extract(request)
        # Each check relies on those before it.
        problems = list(_columns(extractor, table, rows)) or list(_values(table))
        if not problems:
            problems = [
                *_independence(extractor, request, table),
                *_explanation(extractor, request, table),
            ]
    if problems:
        raise ConformanceError(
            "\n- ".join([f"{type(extractor).__name__} does not conform:", *problems])
        )


def _declaration(extractor: FeatureExtractor, request: Request) -> Iterator[str]:
    device = request.device
    kinds = {"name": str, "family": str, "device_type": type}
    wrong = [
        name for name, kind in kinds.items() if not isinstance(getattr(extractor, name, None), kind)
    ]
    if wrong:
        yield from (f"{name} must be of type {kinds[name].__name__}" for name in wrong)
        return
    if device.family != extractor.family or not isinstance(device, extractor.device_type):
        yield "the device must have the extractor's family and device_type"
        return
    if not device.model_config.get("frozen"):
        yield "the device must be frozen"
    if (
        extractor.device_type.model_validate(json.loads(json.dumps(device.model_dump(mode="json"))))
        != device
    ):
        yield "the device must come back from JSON unchanged, as it does in a saved model"
    if not extractor.accepts(request.kernel):
        yield "it must accept the kernel that it is checked with"


def _columns(extractor: FeatureExtractor, table: Table, rows: int) -> Iterator[str]:
    own = ("cycles", *extractor.resources) if isinstance(extractor, DesignExtractor) else ()
    yield from (f"the column {name} is missing" for name in (*REQUIRED, *own) if name not in table)
    for prefix in ("cycles.", FEATURE):
        if not any(name.startswith(prefix) for name in table):
            yield f"there must be a column {prefix}<name>"
    for name, column in table.items():
        if not isinstance(column, np.ndarray) or column.shape != (rows,):
            yield f"{name} must be a NumPy array with one value for each row"
        elif name == "feasible" or name.startswith("flag."):
            if column.dtype != bool:
                yield f"{name} must be boolean"
        elif name in ("bottleneck", "reason", "assumptions"):
            if not all(isinstance(value, str) for value in column):
                yield f"{name} must be text"
        elif (
            name.startswith(("analytic_ms", "cycles.", FEATURE)) and column.dtype.kind not in "biuf"
        ):
            yield f"{name} must be numbers"


def _values(table: Table) -> Iterator[str]:
    feasible = table["feasible"]
    if not feasible.any():
        yield f"no configuration is feasible ({table['reason'][0]}); check it with another kernel"
    if ((table["reason"] == "") != feasible).any():
        yield "a row must have a reason exactly when it is not feasible"
    if (table["bottleneck"][feasible] == "").any():
        yield "a feasible row must name its bottleneck"
    for name, column in table.items():
        if name.startswith(("analytic_ms", "cycles.", FEATURE)):
            values = column[feasible]
            if not np.isfinite(values).all():
                yield f"{name} must be finite in feasible rows"
            elif name == "analytic_ms" and (values <= 0).any():
                yield "analytic_ms must be positive"
            elif name.startswith("cycles.") and (values < 0).any():
                yield f"{name} must not be negative"


def _some(request: Request, rows: Array) -> Request:
    columns = {name: column[rows] for name, column in request.columns.items()}
    return replace(request, columns=columns, rows=len(rows))


def _independence(extractor: FeatureExtractor, request: Request, table: Table) -> Iterator[str]:
    """Large tables are extracted in pieces, and a model predicts other rows than it learnt from."""
    everything, feasible = np.arange(request.rows), table["feasible"]
    subsets = {
        "in reverse order": everything[::-1],
        "for a feasible row alone": everything[feasible][-1:],
        "for the infeasible rows alone": everything[~feasible],
        "for no rows": everything[:0],
    }
    for when, rows in subsets.items():
        part = extractor.extract(_some(request, rows))
        if differing := sorted(part.keys() ^ table.keys()):
            yield f"the columns must always be the same, but {differing[0]} comes or goes {when}"
            continue
        for name, column in table.items():
            # The rest of an infeasible row is never used.
            kept = feasible[rows] | (name in ("feasible", "reason"))
            if np.shape(part[name]) != rows.shape or not _equal(
                part[name][kept], column[rows][kept]
            ):
                yield f"{name} must not depend on the other rows, but differs {when}"


def _equal(one: Array, other: Array) -> bool:
    if one.dtype.kind == "f":
        return np.allclose(one, other, rtol=1e-6, atol=1e-9, equal_nan=True)
    return np.array_equal(one, other)


def _explanation(extractor: Any, request: Request, table: Table) -> Iterator[str]:
    if not isinstance(extractor, Explainer):
        return
    files = {file.name: file.text.count("\n") + 1 for file in request.kernel.bundle.files}
    # One feasible row, and one that is not.
    for row in np.unique(table["feasible"], return_index=True)[1]:
        found = extractor.explain(_some(request, np.array([row])))
        if not isinstance(found, Explanation):
            yield "explain must return an Explanation, also for an infeasible configuration"
            return
        if not all(0 <= hot.share <= 1 + 1e-9 for hot in found.hot_lines):
            yield "a hot line's share must be between 0 and 1"
        if not all(1 <= advice.speedup < math.inf for advice in found.advice):
            yield "advice must have a finite speed-up of at least 1"
        lines = [hot.line for hot in found.hot_lines]
        for line in (*lines, *(line for advice in found.advice for line in advice.lines)):
            if not 1 <= line.number <= files.get(line.file, 0):
                yield f"{line} is not a line of the kernel's source"
