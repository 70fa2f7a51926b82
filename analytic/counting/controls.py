"""What decides how often the end of a path is reached."""

from collections.abc import Iterator
from functools import lru_cache

from kernelcast.analytic.ir.evaluate import operations_in
from kernelcast.analytic.ir.geometry import THREADS
from kernelcast.analytic.ir.terms import Term, leaves_of, varies
from kernelcast.analytic.ir.tree import Branch, Loop, Path

_LOGIC = ("both", "either", "not")


def control(region: Loop | Branch) -> Term:
    return region.trips if isinstance(region, Loop) else region.condition


def tests_in(value: Term) -> Iterator[Term]:
    """The comparisons that a condition is made of."""
    if value.op in _LOGIC:
        for arg in value.args:
            yield from tests_in(arg)
    elif value.op != "chance":
        yield value


@lru_cache(maxsize=1024)
def control_leaves(path: Path) -> frozenset[Term]:
    """What decides how often the end of the path is reached."""
    leaves = leaves_of(test for region in path for test in tests_in(control(region)))
    by_lane = any(control(region).unknown and varies(control(region), "thread") for region in path)
    return leaves | ({THREADS[0]} if by_lane else set())


def is_stepped(value: Term) -> bool:
    """Whether evaluating it means stepping through a loop."""
    return not operations_in(value).isdisjoint(("search", "recur"))
