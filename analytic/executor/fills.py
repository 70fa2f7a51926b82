"""Private arrays that a loop fills with a formula, such as a thread's offsets into a tile.

After unrolling, the compiler sees each element's value. So does a later index that reads one.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import permutations

from kernelcast.analytic.executor.machine import Machine
from kernelcast.analytic.ir.algebra import Substitution, make
from kernelcast.analytic.ir.terms import ONE, Term, const, linear_in, term
from kernelcast.analytic.ir.tree import Access, Loop, traverse

_MAX_DIMENSIONS = 3


def find_fills(machine: Machine, loop: Loop, solutions: Mapping[Term, Term]) -> None:
    """Tell the machine of each array whose every element the loop sets once, to a known value."""
    stores = [
        (node, path)
        for node, path in traverse(loop.body, (loop,))
        if isinstance(node, Access) and node.kind == "store" and node.buffer.space == "private"
    ]
    counts = Counter(store.buffer for store, _ in stores)
    for store, path in stores:
        loops = [region for region in path if isinstance(region, Loop)]
        address, value = store.address, store.values[0]
        if (
            value.unknown
            or counts[store.buffer] > 1
            or not len(path) == len(loops) <= _MAX_DIMENSIONS
        ):
            continue
        solve = Substitution(solutions)
        for _ in loops:  # an inner loop's variables start from those of the loops around it
            address, value = solve(address), solve(value)
        for order in () if value.unknown else permutations(loops):
            if strides := _covering_strides(store, address, order):
                machine.mark_filled(store.buffer, store.width, partial(_element, value, strides))


def _length(loop: Loop) -> Term | None:
    """The trip count of a loop that counts up to one bound."""
    if len(loop.trips.args) != 1:
        return None
    (bound,) = loop.trips.args
    if bound.op == "until_reached" and bound.args[1] is ONE:
        return -bound.args[0]
    return bound if bound.op == "const" else None


def _covering_strides(store: Access, address: Term, loops: Sequence[Loop]) -> dict[Term, Term]:
    """Each counter's stride, the smallest first, if the loops in this order tile the array."""
    strides, covered = {}, const(store.width)
    for loop in loops:
        linear, length = linear_in(address, loop.counter), _length(loop)
        if not linear or not length or linear[1] is not covered:
            return {}
        strides[loop.counter] = covered
        address, covered = linear[0], covered * length
    is_whole = address is term("base", data=store.buffer) and covered is store.buffer.size_bytes
    return strides if is_whole else {}


def _element(value: Term, strides: dict[Term, Term], offset: Term) -> Term:
    iteration = {}
    for counter, stride in reversed(strides.items()):
        iteration[counter], offset = make("div", offset, stride), make("mod", offset, stride)
    return Substitution(iteration)(value)
