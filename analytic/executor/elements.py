"""Elements of private arrays that no one reads, and indices beyond an array's end.

Once a loop that fills an array is unrolled, the compiler drops the iterations whose element is
never read, with their loads.
"""

from collections import defaultdict
from functools import partial, reduce

from kernelcast.analytic.ir.algebra import less, make
from kernelcast.analytic.ir.terms import ONE, Term, by_factor, const, term
from kernelcast.analytic.ir.tree import (
    Access,
    Barrier,
    Branch,
    Buffer,
    Loop,
    Node,
    Path,
    traverse,
)

_LONGEST_UNROLLED = 64


def _span(access: Access, path: Path) -> tuple[int, int] | None:
    """The first and the last offset of an access, if constants and counted loops decide it."""
    trips = {loop.counter: loop.trips for loop in path if isinstance(loop, Loop)}
    if not all(leaf in trips and trips[leaf].op == "const" for leaf in access.address.leaves):
        return None
    offset, low, high = access.address - term("base", data=access.buffer), 0, 0
    for part, stride in by_factor(offset, lambda atom: True).items():
        if part is ONE:
            low, high = low + stride.data, high + stride.data
        elif part in trips and trips[part].op == "const":
            reach = stride.data * max(trips[part].data - 1, 0)
            low, high = low + min(reach, 0), high + max(reach, 0)
        else:
            return None
    return low, high


def trim_elements(body: list[Node]) -> list[str]:
    """Guard the loops that fill unread elements. Return a note for each overrun."""
    reads: dict[Buffer, list[tuple[int, int] | None]] = defaultdict(list)
    fills: list[tuple[Access, Loop, tuple[int, int]]] = []
    notes = []
    for node, path in traverse(body):
        if not isinstance(node, Access) or node.buffer.space != "private":
            continue
        span, size = _span(node, path), node.buffer.size_bytes
        is_guarded = any(isinstance(region, Branch) for region in path)
        if (
            span
            and size.op == "const"
            and not is_guarded
            and not 0 <= span[0] <= span[1] < size.data
        ):
            notes.append(f"{node.line}: the index runs past the end of {node.buffer.name}")
        if node.kind == "load":
            reads[node.buffer].append(span)
        elif span and path and isinstance(path[-1], Loop) and _only_fills(path[-1], node):
            fills.append((node, path[-1], span))
    for store, loop, (low, high) in fills:
        spans = {span for span in reads[store.buffer] if span}
        if (
            None in reads[store.buffer]
            or not spans
            or any(a <= low and high <= b for a, b in spans)
        ):
            continue
        offset = store.address - term("base", data=store.buffer)
        wanted: list[Term] = [
            make(
                "both",
                less(const(first - store.width), offset),
                less(offset, const(last + store.width)),
            )
            for first, last in sorted(spans)
        ]
        starts = range(low, high + 1, store.width)
        if not all(any(a <= at <= b for a, b in spans) for at in starts):
            loop.body = [Branch(reduce(partial(make, "either"), wanted), loop.line, loop.body)]
    return list(dict.fromkeys(notes))


def _only_fills(loop: Loop, store: Access) -> bool:
    """Whether the store is all that a short loop leaves behind."""
    return (
        loop.trips.op == "const"
        and loop.trips.data <= _LONGEST_UNROLLED
        and loop.counter in store.address.leaves
        and not any(top.unknown for top, _ in loop.carried)
        and all(
            node is store
            or not (isinstance(node, Barrier) or getattr(node, "kind", "load") != "load")
            for node, _ in traverse(loop.body)
        )
    )
