"""Groups the accesses that the compiler can merge, and counts the instructions that are left."""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import Any

from kernelcast.analytic.arrays import Array, distinct_rows
from kernelcast.analytic.counting.compiler import Compilation
from kernelcast.analytic.counting.merging import merged_accesses
from kernelcast.analytic.ir.algebra import split
from kernelcast.analytic.ir.evaluate import by_axis
from kernelcast.analytic.ir.terms import ONE, REMEMBERED, Term, by_factor
from kernelcast.analytic.ir.tree import Access, Branch, Path
from kernelcast.analytic.tracing import np, one_step

_WIDEST_BYTES = 16


@dataclass(eq=False)
class Group:
    """Accesses in one block of code whose addresses differ by constants."""

    members: list[Access]
    path: Path
    # Instructions and distinct elements for each execution of the end of the path.
    instructions: Array
    elements: Array
    # Bytes that one instruction moves for each thread.
    width: Array
    # Instructions that can be in flight together.
    batch: Array
    # Elements that are loaded in the first half of the unrolled code and used again in the second.
    held: Array

    @property
    def first(self) -> Access:
        return self.members[0]


@lru_cache(REMEMBERED)
def by_runtime(value: Term) -> dict[Term, Term]:
    """A polynomial as {part that the compiler does not know: its stride}."""
    return by_factor(value, lambda atom: atom.unknown or any(x.op != "param" for x in atom.leaves))


def group_accesses(compilation: Compilation, vector_spaces: tuple[str, ...]) -> list[Group]:
    members: dict[Any, list[Access]] = defaultdict(list)
    for node, path in compilation.nodes:
        if isinstance(node, Access) and node.buffer.space != "private":
            alone = node if node.volatile or node.repeats or node.kind == "atomic" else None
            varying = split(node.address)[0]
            members[path, varying, node.kind, node.width, node.epoch, alone].append(node)
    return [_merge(compilation, group, key[0], vector_spaces) for key, group in members.items()]


def _merge(
    compilation: Compilation, members: list[Access], path: Path, vector_spaces: tuple[str, ...]
) -> Group:
    table, first = compilation.table, members[0]
    strides = by_axis(first.address)
    # The unrolled loops around the access, as (counter, iterations side by side).
    side_by_side: dict[Term, Array] = {}
    batch = np.ones(table.rows)
    straight: Any = np.bool_(
        not first.volatile and first.kind != "atomic" and first.indirections < 2
    )
    mergeable: Any = np.bool_(not first.repeats)
    for region in reversed(path):
        if isinstance(region, Branch):
            mergeable = mergeable & compilation.is_constant(region.condition)
        elif first.kind == "load" and compilation.is_pinned(first, region):
            break
        elif region.counter in first.address.leaves:
            straight = straight & (not region.tests_data)
            batch = batch * np.maximum(compilation.in_flight[region] * straight, 1)
            if not any(
                region.counter in part.leaves for part in strides if part is not region.counter
            ):
                side_by_side[region.counter] = np.where(
                    straight & mergeable, compilation.factor[region], 1
                ).astype(np.int64)
            straight = straight & compilation.full[region]
    share = compilation.remaining(first.address.leaves, path, first)
    alignment = np.full(table.rows, first.width)
    if len(members) == 1 and not side_by_side:  # there is nothing to merge it with
        return Group(members, path, share, share, alignment, batch, np.zeros(table.rows))
    is_plain = not (first.volatile or first.repeats or first.kind == "atomic")
    if first.buffer.space in vector_spaces and is_plain:
        alignment = np.maximum(alignment, _alignment(compilation, first.address, side_by_side))
    columns = [
        alignment,
        *(table[split(member.address)[1]] for member in members),
        *(
            column
            for counter, copies in side_by_side.items()
            for column in (table[strides[counter]], copies)
        ),
    ]
    merged = _merged_rows(np.array(columns), len(members), first.width)
    copies = reduce(np.multiply, side_by_side.values(), np.ones(table.rows))
    elements, instructions = merged[0] / copies, merged[1] / copies
    width = first.width * 2 ** np.rint(np.log2(elements / instructions)).astype(np.int64)
    return Group(
        members,
        path,
        instructions * share,
        elements * share,
        width,
        instructions * batch,
        merged[2],
    )


@one_step
def _merged_rows(columns: Array, members: int, width: int) -> Array:
    first, group = distinct_rows(list(columns), columns.shape[1])
    merged = [_merged(row, members, width) for row in columns.T[first].tolist()]
    return np.array(merged, dtype=float)[group].T


def _merged(row: list[int], members: int, width: int) -> tuple[int, int, int]:
    """Distinct elements, instructions and held elements, from alignment, offsets and loops."""
    alignment, offsets = row[0], tuple(row[1 : 1 + members])
    loops = tuple(
        pair
        for pair in zip(row[1 + members :: 2], row[2 + members :: 2], strict=True)
        if pair[1] > 1
    )
    elements, instructions = merged_accesses(offsets, loops, width, alignment)
    if not loops or elements == members * math.prod(trips for _, trips in loops):
        return elements, instructions, 0
    *inner, (stride, trips) = loops
    halves = (
        merged_accesses(offsets, (*inner, (stride, n)), width, width)[0]
        for n in (trips // 2, (trips + 1) // 2)
    )
    return elements, instructions, sum(halves) - elements


def _alignment(compilation: Compilation, address: Term, side_by_side: dict[Term, Array]) -> Array:
    """The alignment that the compiler can prove for the part of an address it does not know."""
    alignment = np.full(compilation.table.rows, _WIDEST_BYTES)
    for factor, stride in by_runtime(address).items():
        if factor is not ONE:
            step = compilation.table[stride]
            if factor in side_by_side:
                loop = compilation.loops[factor]
                whole = compilation.full[loop] & (side_by_side[factor] > 1)
                step = np.where(whole, 0, step * side_by_side[factor])
            alignment = np.gcd(alignment, step)
    return alignment
