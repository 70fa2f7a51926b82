"""Gradient-boosted trees, kept as XGBoost's own JSON."""

import json
import sys
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from kernelcast.analytic.arrays import Array
from kernelcast.analytic.tracing import one_step

# Importing XGBoost takes over a second, and each call into it a third of a millisecond. Up to this
# many rows, before that import and after it, NumPy walks the trees sooner, to the same bits.
_ROWS_BEFORE_IMPORT, _ROWS_AFTER_IMPORT = 8192, 8


@dataclass(frozen=True)
class _Nodes:
    """The nodes of all trees in one table. A leaf is its own child."""

    roots: Array
    # The right child, and then the left one.
    children: Array
    columns: Array
    # A split's threshold, or a leaf's value.
    values: Array

    @cached_property
    def depth(self) -> int:
        at, depth = self.roots, 0
        while len(at := at[self.children[2 * at] != at]):
            at, depth = self.children.reshape(-1, 2)[at].ravel(), depth + 1
        return depth

    def __call__(self, inputs: Array) -> Array:
        """The inputs must be finite, as an Encoding makes them."""
        cells = inputs.astype(np.float32).ravel()
        starts = np.arange(len(inputs))[:, None] * inputs.shape[1]
        at = self.roots[None].repeat(len(inputs), axis=0)
        for _ in range(self.depth):
            goes_left = cells[starts + self.columns[at]] < self.values[at]
            at = self.children[2 * at + goes_left]
        return np.asarray(self.values[at].cumsum(axis=1)[:, -1])  # in XGBoost's order


@dataclass(frozen=True)
class Trees:
    # The bytes of the JSON model.
    model: Array

    @cached_property
    def _nodes(self) -> _Nodes:
        trees = json.loads(self.model.tobytes())["learner"]["gradient_booster"]["model"]["trees"]

        def joined(key: str) -> Array:
            return np.concatenate([tree[key] for tree in trees])

        sizes = np.array([len(tree["left_children"]) for tree in trees])
        roots = sizes.cumsum() - sizes
        local = np.column_stack([joined("right_children"), joined("left_children")])
        children = np.where(
            local < 0, np.arange(len(local))[:, None], local + roots.repeat(sizes)[:, None]
        )
        # A pruned node keeps a mark in place of its column, and is never reached.
        columns = joined("split_indices").astype(np.intp) * (local[:, 0] >= 0)
        values = joined("split_conditions").astype(np.float32)
        return _Nodes(roots, children.ravel(), columns, values)

    @cached_property
    def _booster(self) -> Any:
        import xgboost

        return xgboost.Booster({"nthread": 1}, model_file=bytearray(self.model.tobytes()))

    @one_step
    def __call__(self, inputs: Array) -> Array:
        few = _ROWS_AFTER_IMPORT if "xgboost" in sys.modules else _ROWS_BEFORE_IMPORT
        walk = self._nodes if len(inputs) <= few else self._booster.inplace_predict
        return np.asarray(walk(_padded(inputs)), dtype=float)

    def contributions(self, inputs: Array) -> Array:
        """Each input's part of the result, by TreeSHAP."""
        import xgboost

        parts = self._booster.predict(xgboost.DMatrix(_padded(inputs)), pred_contribs=True)
        return np.asarray(parts[:, : inputs.shape[1]], dtype=float)


def _padded(inputs: Array) -> Array:
    return inputs if inputs.shape[1] else np.zeros((len(inputs), 1))


def fit_trees(
    inputs: Array,
    target: Array,
    seed: int,
    rounds: int,
    weight: Array | None = None,
    *,
    robust: bool = True,
    quantile: float | None = None,
    **settings: Any,
) -> Trees:
    """`robust` boosts under Huber's loss, with its threshold at four times the median target.
    `quantile` fits that quantile instead.
    """
    import xgboost

    limit = max(4 * float(np.median(np.abs(target))), 0.02) if robust else np.inf
    weights = np.ones(len(target)) if weight is None else weight

    def huber(predicted: Array, _: Any) -> tuple[Array, Array]:
        error = predicted - target
        clipped = np.minimum(1, limit / np.maximum(np.abs(error), 1e-9))
        return error * clipped * weights, np.sqrt(clipped) * weights

    parameters = {
        "seed": seed % 2**31,
        "base_score": 0.0,
        "nthread": 1 if len(target) < 20_000 else 0,
        **settings,
    }
    matrix = xgboost.QuantileDMatrix(_padded(inputs), max_bin=64, nthread=parameters["nthread"])
    if quantile:
        parameters |= {"objective": "reg:quantileerror", "quantile_alpha": quantile}
        matrix.set_info(label=target, weight=weights)
    loss = None if quantile else huber
    booster = xgboost.train({**parameters, "max_bin": 64}, matrix, rounds, obj=loss)
    return Trees(np.frombuffer(booster.save_raw("json"), dtype=np.uint8))
