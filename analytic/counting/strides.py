"""How the heaviest global accesses step through memory from thread to thread and block to block."""

from collections.abc import Mapping

from kernelcast.analytic.arrays import Array, may_hold
from kernelcast.analytic.counting.accesses import Group
from kernelcast.analytic.counting.table import Table
from kernelcast.analytic.ir.evaluate import by_axis
from kernelcast.analytic.ir.geometry import BLOCKS, THREADS
from kernelcast.analytic.ir.terms import ZERO, Term, varies
from kernelcast.analytic.tracing import np

_AXES = (*THREADS[:2], *BLOCKS[:2])


def heaviest_strides(table: Table, requested: Mapping[Group, Array]) -> Array:
    """See Profile.strides. `requested` holds the sectors that each group asks for."""
    strides = [np.full((table.rows, len(_AXES)), np.nan)] * 2
    most = [np.zeros(table.rows)] * 2
    for group, sectors in requested.items():
        side = int(group.first.kind != "load")
        if may_hold(heavier := sectors > most[side]):
            most[side] = np.where(heavier, sectors, most[side])
            own = _strides(table, group.first.address)
            strides[side] = np.where(heavier[:, None], own, strides[side])
    return np.array(strides).swapaxes(0, 1)


def _strides(table: Table, address: Term) -> Array:
    parts = by_axis(address)
    if any(
        part.op not in ("thread", "block") and varies(part, "thread", "block") for part in parts
    ):
        return np.full((table.rows, len(_AXES)), np.nan)
    return table.side_by_side(parts.get(axis, ZERO) for axis in _AXES)
