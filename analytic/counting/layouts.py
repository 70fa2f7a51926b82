"""Tries other layouts of the shared arrays, so that advice names only one that helps."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from kernelcast.analytic.arrays import Array
from kernelcast.analytic.counting.accesses import Group
from kernelcast.analytic.counting.execution import Execution
from kernelcast.analytic.counting.sampler import varies_by_lane
from kernelcast.analytic.ir.algebra import make
from kernelcast.analytic.ir.terms import Term, const, term
from kernelcast.analytic.ir.tree import Buffer, Line
from kernelcast.analytic.profile import Layout

_WORD_BYTES = 4
# A shift, a mask and an XOR for each access.
_SWIZZLE_INSTRUCTIONS = 3
# The rows that a swizzle is tried with, in passes through all banks.
_SWIZZLED_ROWS = (1, 2, 4, 8)


def layouts(execution: Execution, groups: Sequence[Group]) -> dict[tuple[Layout, Line, str], Array]:
    """What each layout saves a warp, by line and event. For one configuration."""
    by_buffer: dict[Buffer, list[Group]] = defaultdict(list)
    for group in groups:
        if group.first.buffer.space == "shared" and varies_by_lane(group.first):
            by_buffer[group.first.buffer].append(group)
    saved: dict[tuple[Layout, Line, str], Array] = {}
    for buffer, own in by_buffer.items():
        before = [_cost(execution, group, group.first.address) for group in own]
        if all(passes <= ideal for passes, ideal in before):
            continue
        unit, base = max(_WORD_BYTES, *(int(g.width[0]) for g in own)), term("base", data=buffer)
        for layout in _candidates(execution, buffer, unit):
            for group, (passes, _) in zip(own, before, strict=True):
                access = group.first
                after = _cost(execution, group, base + _moved(access.address - base, layout))[0]
                requests = execution.frequency(group.path).warps * group.instructions
                amounts = {f"shared_{access.kind}_wavefronts": passes - after}
                if layout.swizzled_units:
                    amounts |= dict.fromkeys(("warp_int", "instructions"), -_SWIZZLE_INSTRUCTIONS)
                for event, amount in amounts.items():
                    key = layout, access.line, event
                    saved[key] = saved.get(key, 0.0) + requests * amount
    return saved


def _candidates(execution: Execution, buffer: Buffer, unit: int) -> Iterator[Layout]:
    size, row = (int(execution.table[one][0]) for one in (buffer.size_bytes, buffer.row_bytes))
    if row:
        yield Layout(buffer.name, unit, row, 0, size // row * unit)
    span = execution.target.banks * _WORD_BYTES
    for passes in _SWIZZLED_ROWS:
        yield Layout(buffer.name, unit, span * passes, span // unit, 0)


def _moved(offset: Term, layout: Layout) -> Term:
    row = make("div", offset, const(layout.row_bytes))
    if not layout.swizzled_units:
        return offset + row * layout.unit_bytes
    return make("xor", offset, make("mod", row, const(layout.swizzled_units)) * layout.unit_bytes)


def _cost(execution: Execution, group: Group, address: Term) -> Array:
    """A request's wavefronts, and what they would be without conflicts."""
    access = replace(group.first, address=address)
    return execution.requests(group.path, [access], {access: group.width})[access][:2, 0]
