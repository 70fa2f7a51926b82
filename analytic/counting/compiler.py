"""What an optimising compiler makes of the loops: unrolling, folding and hoisting."""

from collections.abc import Iterable
from typing import Any

from kernelcast.analytic.arrays import Array, always_holds, clamp, may_hold
from kernelcast.analytic.counting.execution import Execution
from kernelcast.analytic.ir.terms import Term, is_fixed, varies
from kernelcast.analytic.ir.tree import (
    FULL_UNROLL,
    Access,
    Barrier,
    Branch,
    Loop,
    Node,
    Operation,
    Path,
    Program,
    Signal,
    may_alias,
    traverse,
)
from kernelcast.analytic.tracing import np

# Without a pragma, a loop of known length is unrolled if that gives no more instructions than this.
_FULL_UNROLL_SIZE = 400
# The allowance where unrolling would move an array from memory into registers.
_PROMOTING_UNROLL_SIZE = 4000
# With a bare pragma. A larger loop is unrolled by the largest divisor of its length that fits.
_PRAGMA_UNROLL_SIZE = {"nvidia": 15_000, "amd": 7000}
# Other innermost loops are unrolled by up to 4 times, within this size.
_PARTIAL_UNROLL_SIZE = 160
# Since Volta, ptxas unrolls the smallest ones by 4 again.
_TINY_SIZE = 4


def _orders_memory(node: Node) -> bool:
    return isinstance(node, Access | Barrier) or (isinstance(node, Signal) and node.kind == "wait")


class Compilation:
    """The compiler's decisions for each configuration."""

    def __init__(self, program: Program, execution: Execution) -> None:
        self.execution = execution
        self.table = execution.table
        self.nodes = list(traverse(program.body))
        self.loops = {node.counter: node for node, _ in self.nodes if isinstance(node, Loop)}
        # For each loop: whether it is gone, and how many iterations stand in its body.
        self.full: dict[Loop, Array] = {}
        self.factor: dict[Loop, Array] = {}
        # How many iterations have their loads in flight together, on average.
        self.in_flight: dict[Loop, Array] = {}
        self._inside = {
            loop: [node for node, _ in traverse(loop.body) if _orders_memory(node)]
            for loop in self.loops.values()
        }
        self._remaining: dict[tuple[frozenset[Term], Path, Access | None], Array] = {}
        self._computed: dict[tuple[frozenset[Term], bool, Path], Array] = {}
        self._fixed: dict[frozenset[Term], Any] = {}
        self.code_size = self._unroll(program.body, ())[0] + np.zeros(self.table.rows)

    def _unroll(self, body: list[Node], path: Path) -> tuple[Any, Any]:
        """Decide from the inside out. Return the body's size, and whether a loop is left in it."""
        size: Any = 0.0
        has_loop: Any = False
        for node in body:
            if isinstance(node, Loop | Branch):
                inner, rolled = self._unroll(node.body, (*path, node))
                if isinstance(node, Loop):
                    self._decide(node, (*path, node), np.maximum(inner, 1), rolled)
                    inner, rolled = inner * self.factor[node], rolled | ~self.full[node]
                size, has_loop = size + inner, has_loop | rolled
            elif isinstance(node, Operation):
                # What depends on nothing but parameters and counters folds away when unrolled.
                if node.value.unknown or varies(node.value, "thread", "block", "arg", "launch"):
                    size = size + sum(count for _, count in node.cost)
            elif isinstance(node, Barrier) or node.buffer.space != "private":
                size = size + 1
        return size, has_loop

    def _decide(self, loop: Loop, path: Path, size: Any, has_loop: Any) -> None:
        trips = np.maximum(self.execution.trips(path), 1)
        if loop.tests_data and not self._has_known_length(loop):
            self.full[loop] = np.zeros(len(trips), dtype=bool)
            self.factor[loop] = self.in_flight[loop] = np.ones(len(trips))
            return
        pragma = self.table.evaluate(loop.unroll) if is_fixed(loop.unroll) else FULL_UNROLL
        promotes = any(
            isinstance(node, Access)
            and node.buffer.space == "private"
            and loop.counter in node.address.leaves
            for node in self._inside[loop]
        )
        vendor = "nvidia" if self.execution.target.capability else "amd"
        unasked = _PROMOTING_UNROLL_SIZE if promotes else _FULL_UNROLL_SIZE
        allowance = np.where(pragma == FULL_UNROLL, _PRAGMA_UNROLL_SIZE[vendor], unasked)
        full = np.where(pragma > 0, trips <= pragma, trips * size <= allowance)
        is_known = self._has_known_length(loop)
        self.full[loop] = full = (full | (trips <= 1)) & is_known
        if always_holds(full):
            self.factor[loop] = self.in_flight[loop] = trips
            return
        most = np.where((size <= _TINY_SIZE) & (self.execution.target.capability >= 70), 16, 4)
        automatic = np.where(
            has_loop, 1, clamp(2 ** np.floor(np.log2(_PARTIAL_UNROLL_SIZE / size)), 1, most)
        )
        if is_known and may_hold(too_large := ~full & (pragma == FULL_UNROLL)):
            factors = np.arange(1, 65)[:, None]
            fits = (factors * size <= allowance) & (np.rint(trips) % factors == 0)
            automatic = np.where(too_large, np.maximum((factors * fits).max(axis=0), 1), automatic)
        factor = np.where(pragma > 0, pragma, automatic)
        self.factor[loop] = self.in_flight[loop] = np.where(full, trips, np.minimum(factor, trips))
        if not is_known:
            # The iterations left over run one at a time, as many as any lane has.
            most = np.rint(trips)
            least = np.floor(self.execution.trips(path, by_thread=True) + 0.01)
            self.in_flight[loop] = most / (
                most // factor + np.maximum(most % factor, least % factor)
            )

    def _has_known_length(self, loop: Loop) -> bool:
        return all(
            leaf.op == "param"
            or (leaf.op == "counter" and self._has_known_length(self.loops[leaf]))
            for leaf in loop.trips.leaves
        )

    def is_constant(self, value: Term) -> Any:
        """Whether the compiler can compute the value itself."""
        if value.unknown:
            return np.False_
        if value.leaves not in self._fixed:
            fixed: Any = np.True_
            for leaf in value.leaves:
                fixed = fixed & (
                    self.full[self.loops[leaf]] if leaf.op == "counter" else leaf.op == "param"
                )
            self._fixed[value.leaves] = fixed
        return self._fixed[value.leaves]

    def remaining(self, leaves: Iterable[Term], path: Path, access: Access | None = None) -> Array:
        """The share of executions that is left after moving invariant work out of loops."""
        key = (frozenset(leaf for leaf in leaves if leaf.op == "counter"), path, access)
        if key not in self._remaining:
            self._remaining[key] = self._hoist(*key)
        return self._remaining[key]

    def computed(self, value: Term, path: Path) -> Array:
        """The share of a value's executions that is neither hoisted nor folded."""
        key = (value.leaves, value.unknown, path)
        if key not in self._computed:
            self._computed[key] = self.remaining(value.leaves, path) * ~self.is_constant(value)
        return self._computed[key]

    def _hoist(self, leaves: frozenset[Term], path: Path, access: Access | None) -> Array:
        share = np.ones(self.table.rows)
        movable: Any = np.True_
        for depth in range(len(path), 0, -1):
            region = path[depth - 1]
            if isinstance(region, Branch):
                if access:  # memory is not touched speculatively
                    movable = movable & self.is_constant(region.condition)
            elif access and (access.volatile or access.repeats or self.is_pinned(access, region)):
                break
            elif region.counter in leaves:
                movable = movable & self.full[region]
                if not may_hold(movable):
                    break
            else:
                share = share / np.maximum(self.execution.trips(path[:depth]) * movable, 1)
        return share

    def is_pinned(self, access: Access, loop: Loop) -> bool:
        """Whether something else in the loop could see or change what the access touches."""
        if access.kind == "load" and access.buffer.space in ("constant", "texture"):
            return False
        for other in self._inside[loop]:
            if not isinstance(other, Access):
                if access.buffer.space == "shared" or not access.buffer.restrict:
                    return True
            elif (
                (other.kind, access.kind) != ("load", "load")
                and may_alias(other.buffer, access.buffer)
                and (other.address is not access.address or "atomic" in (other.kind, access.kind))
            ):
                return True
        return False

    def copies(self, path: Path) -> Array:
        """How many executions of the end of the path stand side by side in straight-line code."""
        copies = np.ones(self.table.rows)
        straight: Any = np.True_
        for loop in reversed(path):
            if isinstance(loop, Loop):
                copies = copies * np.where(straight, self.factor[loop], 1)
                straight = straight & self.full[loop]
        return copies
