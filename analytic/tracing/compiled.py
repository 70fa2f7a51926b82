"""Decides when to record a function, and finds the tape that fits a row."""

from collections.abc import Callable, Collection, Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelcast.analytic.tracing.recent import Recent
from kernelcast.analytic.tracing.replay import Replay
from kernelcast.analytic.tracing.tape import Tape
from kernelcast.analytic.tracing.traced import Traced, recording
from kernelcast.analytic.tracing.values import slot_of

Columns = Mapping[str, NDArray[Any]]
Function = Callable[[Columns], dict[Any, Any]]

# The tapes of one function, and the memory for all. The least recently used goes first.
_MOST_TAPES, _MOST_BYTES, _KEY_BYTES = 6, 32 * 2**20, 2**14
# A recording takes as long as eight plain calls. A few are free. Later ones are earned by replays,
# and slowly by plain calls, so that tapes which never fit cost a tenth more.
_FREE_RECORDINGS, _EARNED_BY_REPLAY, _EARNED_BY_CALL = 3.0, 1 / 16, 1 / 80


@dataclass
class Budget:
    recordings: float = _FREE_RECORDINGS


class Compiled:
    """The tapes of some pure functions from columns of one row to a dict of arrays.

    The functions share the budget, if one is given.
    """

    def __init__(self, budget: Budget | None = None) -> None:
        self._functions: Recent[_Tapes] = Recent(_MOST_BYTES)
        self._budget = budget

    def __call__(
        self, key: Hashable, function: Function, columns: Columns, varying: Collection[str] = ()
    ) -> dict[Any, Any]:
        """Functions with equal keys must be the same. The results' arrays may be read-only.

        A column counts as `varying` also once it has had two values.
        """
        row = {name: _value(column) for name, column in columns.items()}
        key = key, *((n, c.dtype if c.dtype.kind in "biuf" else row[n]) for n, c in columns.items())
        tapes = self._functions.get(key) or _Tapes(self._budget or Budget(), row)
        if changed := [
            name for name, value in tapes.fixed.items() if row[name] != value or name in varying
        ]:
            fixed = {name: value for name, value in tapes.fixed.items() if name not in changed}
            tapes = _Tapes(tapes.budget, fixed, (*tapes.varying, *changed))
        result = tapes(function, columns)
        self._functions.keep(key, tapes, _KEY_BYTES + sum(one.nbytes for one in tapes.replays))
        return result


def _value(column: NDArray[Any]) -> object:
    return repr(column.item()) if column.dtype.hasobject else (column.dtype, column.tobytes())


@dataclass
class _Tapes:
    budget: Budget
    # The columns that have had one value so far are constants. The others are the inputs.
    fixed: dict[str, object]
    varying: tuple[str, ...] = ()
    replays: list[Replay] = field(default_factory=list)

    def __call__(self, function: Function, columns: Columns) -> dict[Any, Any]:
        inputs = [columns[name].copy() for name in self.varying]
        for replay in self.replays:
            try:
                with np.errstate(all="ignore"):
                    result = dict(replay(inputs))
            except Exception:  # a guard, or an error that the function will word itself
                continue
            self.replays = [replay, *(other for other in self.replays if other is not replay)]
            self.budget.recordings += _EARNED_BY_REPLAY
            return result
        if not inputs or self.budget.recordings < 1:
            self.budget.recordings += _EARNED_BY_CALL
            return function(columns)
        self.budget.recordings -= 1
        with suppress(Exception):  # it cannot be recorded, or the row is at fault
            replay = self._record(function, columns)
            with np.errstate(all="ignore"):
                result = dict(replay(inputs))
            self.replays = [replay, *self.replays][:_MOST_TAPES]
            return result
        result, self.budget.recordings = function(columns), 0
        return result

    def _record(self, function: Function, columns: Columns) -> Replay:
        tape = Tape(len(self.varying))
        inputs: dict[str, Any] = {
            name: Traced(tape, columns[name], slot) for slot, name in enumerate(self.varying)
        }
        for one in inputs.values():
            one.is_settled = one.is_shared = True
        recording.add(tape)
        try:
            return tape.finished(slot_of(tape, function({**columns, **inputs})))
        finally:
            recording.discard(tape)
