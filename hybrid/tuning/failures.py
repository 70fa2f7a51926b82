"""Which candidates will run, from those that have failed so far."""

import numpy as np

from kernelcast.analytic.arrays import Array, clamp
from kernelcast.features.hooks import FEATURE
from kernelcast.learning.inputs import PARAMETER, Table, encoding, named

# The variance of the log odds that each kind of input explains.
_VARIANCE = 8.0
_MOST_LEVELS = 32
# A failed run never corrects a hopeful prediction, so chances below this are discounted further.
_UNLIKELY = 0.5


class Failures:
    """A logistic model. Being linear, it carries a limit on size on to all larger designs."""

    def __init__(self, table: Table, log_time: Array) -> None:
        sizes = [clamp(encoding(table, (kind,))(table), -3, 3) for kind in (FEATURE, PARAMETER)]
        blocks = [block / np.sqrt(max(block.shape[1], 1)) for block in sizes]
        # A single value of a parameter may be what fails.
        names = named(table, PARAMETER)
        for name in names:
            if 2 < len(levels := np.unique(table[name])) <= _MOST_LEVELS:
                blocks.append((table[name][:, None] == levels) / np.sqrt(len(names)))
        # The base rate is held firmly, so that failures are put down to what they have in common.
        self._inputs = np.column_stack([np.full(len(log_time), _VARIANCE**-0.5), *blocks])
        self._by_time = np.argsort(log_time, kind="stable")

    def success(self, done: Array, failed: Array) -> Array:
        """A weight for each candidate, by its chance to run. The masks mark rows of the table."""
        from sklearn.linear_model import LogisticRegression

        # Fast designs are the ambitious ones, so one that is among the slowest is taken to run.
        others = self._by_time[~failed[self._by_time]]
        if not len(others):
            return np.zeros(len(done))
        rows = np.append(np.flatnonzero(done), others[len(others) * 9 // 10])
        model = LogisticRegression(C=_VARIANCE, fit_intercept=False, max_iter=1000).fit(
            self._inputs[rows], failed[rows]
        )
        chance = model.predict_proba(self._inputs)[:, 0]
        return np.asarray(chance * np.minimum(chance / _UNLIKELY, 1) ** 2)
