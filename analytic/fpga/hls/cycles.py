"""Cycles of an HLS design, kept as an array with a row for each cause."""

from typing import Any

import numpy as np

from kernelcast.analytic.arrays import Array

COMPONENTS = (
    "issue",
    "recurrence",
    "ports",
    "operators",
    "fill",
    "sequential",
    "transfer",
    "burst",
)
# The part of the time that passes inside loops of these kinds. The learner corrects by them.
TRAITS = ("uneven", "tiled", "coarse", "replicated", "serialised", "flattened", "unrolled", "wide")
ROWS = {name: row for row, name in enumerate(COMPONENTS + TRAITS)}


def total(cycles: Array) -> Array:
    """Cycles are arrays with a row for each component and trait."""
    summed: Array = cycles[: len(COMPONENTS)].sum(axis=0)
    return summed


def cycles_of(rows: int, **parts: Any) -> Array:
    cycles = np.zeros((len(ROWS), rows))
    for name, part in parts.items():
        cycles[ROWS[name]] = part
    return cycles


def marked(cycles: Array, **traits: Array) -> Array:
    cycles = cycles.copy()
    for name, where in traits.items():
        cycles[ROWS[name]] = np.where(where, total(cycles), cycles[ROWS[name]])
    return cycles


def scaled_to(cycles: Array, wanted: Array) -> Array:
    scaled: Array = cycles * (wanted / np.maximum(total(cycles), 1e-9))
    return scaled
