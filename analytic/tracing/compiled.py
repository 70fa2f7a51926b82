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
from kernelcast.analytic.tracing.values import is_traced, slot_of

Columns = Mapping[str, NDArray[Any]]
Function = Callable[[Columns], dict[Any, Any]]

# For one function, and the functions in all. The least recently used goes first.
_MOST_TAPES, _MOST_FUNCTIONS = 6, 256
# A recording takes as long as eight plain calls. A few are free. Later ones are earned by replays,
# and slowly by plain calls, so that tapes which never fit cost a tenth more.
_FREE_RECORDINGS, _EARNED_BY_REPLAY, _EARNED_BY_CALL = 3.0, 1 / 16, 1 / 80


class Compiled:
    """The tapes of some pure functions from columns of one row to a dict of arrays."""

    def __init__(self) -> None:
        self._functions: Recent[_Tapes] = Recent(_MOST_FUNCTIONS)

    def __call__(
        self, key: Hashable, function: Function, columns: Columns, varying: Collection[str] = ()
    ) -> dict[Any, Any]:
        """Functions with equal keys must be the same. The results' arrays may be read-only.

        A column counts as `varying` also once it has had two values.
        """
        if recording and any(map(is_traced, columns.values())):  # part of a larger tape
            return function(columns)
        row = {name: _value(column) for name, column in columns.items()}
        key = key, *((n, c.dtype if c.dtype.kind in "biuf" else row[n]) for n, c in columns.items())
        tapes = self._functions.get(key) or _Tapes(row)
        if changed := [
            name for name, value in tapes.fixed.items() if row[name] != value or name in varying
        ]:
            fixed = {name: value for name, value in tapes.fixed.items() if name not in changed}
            tapes = _Tapes(fixed, (*tapes.varying, *changed), tapes.credit)
        self._functions.keep(key, tapes)
        return tapes(function, columns)


def _value(column: NDArray[Any]) -> object:
    return repr(column.item()) if column.dtype.hasobject else (column.dtype, column.tobytes())


@dataclass
class _Tapes:
    # The columns that have had one value so far are constants. The others are the inputs.
    fixed: dict[str, object]
    varying: tuple[str, ...] = ()
    credit: float = _FREE_RECORDINGS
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
            self.credit += _EARNED_BY_REPLAY
            return result
        if not inputs or self.credit < 1:
            self.credit += _EARNED_BY_CALL
            return function(columns)
        self.credit -= 1
        with suppress(Exception):  # it cannot be recorded, or the row is at fault
            replay = self._record(function, columns)
            with np.errstate(all="ignore"):
                result = dict(replay(inputs))
            self.replays = [replay, *self.replays][:_MOST_TAPES]
            return result
        result, self.credit = function(columns), 0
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
