"""Loops that fetch tiles into shared memory: how large the tiles are, and how far ahead they come.

A round is one batch of fetches that is then waited for. With d rounds of other work between a
batch and its wait, d + 1 stages are in flight, and the batch exposes 1 / (d + 1) of its latency.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

from kernelcast.analytic.arrays import Array, Sums, quotient
from kernelcast.analytic.counting.compiler import Compilation
from kernelcast.analytic.ir.algebra import Substitution
from kernelcast.analytic.ir.terms import AXIS_LEAVES, ZERO, Term, const, is_fixed, walk
from kernelcast.analytic.ir.tree import (
    Access,
    Branch,
    Copy,
    Loop,
    Matrix,
    Node,
    Operation,
    Path,
    Signal,
)
from kernelcast.analytic.tracing import np

_MOST_STAGES = 16
# A matrix operation is as much work as one instruction for this many multiply-adds.
_MULTIPLY_ADDS_PER_INSTRUCTION = 128
# What is assumed of a tile that nothing else measures, and of a ring that cannot be followed.
_TILE_BYTES, _STAGES = 8192, 3

Placed = tuple[Node, Path]


class Pipeline(NamedTuple):
    """`rounds` are those of one block."""

    first: Access
    rounds: Array
    stages: Array


def is_bulk(node: Node) -> bool:
    return isinstance(node, Copy) and node.bulk_bytes is not None


def _is(node: Node, kind: str) -> bool:
    return isinstance(node, Signal) and node.kind == kind


def _is_fetch(node: Node) -> bool:
    return isinstance(node, Access) and node.kind == "load" and node.buffer.space == "global"


def _fills_shared(node: Node) -> bool:
    return type(node) is Access and node.kind == "store" and node.buffer.space == "shared"


class Pipelines:
    """Asynchronous copies form pipelines, and so do plain loads that feed matrix operations."""

    def __init__(self, compilation: Compilation) -> None:
        self.compilation, self.execution = compilation, compilation.execution
        self.table, self.nodes = compilation.table, compilation.nodes
        # The fetches of each loop that waits for them.
        self._fetches: dict[Path, list[Access]] = defaultdict(list)
        if any(isinstance(node, Matrix | Copy) for node, _ in self.nodes):
            self._find()
        self.fetches = {fetch for fetches in self._fetches.values() for fetch in fetches}

    def _find(self) -> None:
        def around(test: Any) -> set[Loop]:
            paths = (path for node, path in self.nodes if test(node))
            return {region for path in paths for region in path if isinstance(region, Loop)}

        waiting = around(lambda node: _is(node, "wait"))
        staging = around(lambda node: isinstance(node, Matrix)) & around(_fills_shared)
        stored = {v for node, _ in self.nodes if _fills_shared(node) for v in _sources(node)}
        for node, path in self.nodes:
            if not (isinstance(node, Access) and _is_fetch(node)):
                continue
            loops = waiting if isinstance(node, Copy) else staging
            depths = [depth for depth, region in enumerate(path, 1) if region in loops]
            if depths and (isinstance(node, Copy) or self._is_staged(node, stored)):
                self._fetches[path[: depths[-1]]].append(node)

    def _is_staged(self, load: Access, stored: set[Term]) -> bool:
        """Whether the value goes to shared memory, directly or by way of a private array."""
        return not stored.isdisjoint(load.values) or not self._parked.isdisjoint(load.values)

    @cached_property
    def _parked(self) -> set[Term]:
        found: set[Term] = set()
        for node, _ in self.nodes:
            if isinstance(node, Access) and (node.kind, node.buffer.space) == ("store", "private"):
                found |= _sources(node)
            elif isinstance(node, Loop):
                found |= {bottom for _, bottom in node.carried}
        return found

    def __iter__(self) -> Iterator[Pipeline]:
        for path, fetches in self._fetches.items():
            body = [(node, at) for node, at in self.nodes if at[: len(path)] == path]
            first = fetches[0]
            is_wait = (lambda n: _is(n, "wait")) if isinstance(first, Copy) else _fills_shared
            batches = self._batches(body, fetches, is_wait)
            ahead = np.mean([self._ahead(body, last, path, is_wait) for last in batches], axis=0)
            iterations = np.ones(self.table.rows)
            for depth, region in enumerate(path, 1):
                if isinstance(region, Loop):
                    iterations = iterations * self.execution.trips(path[:depth])
            stages = np.minimum(1 + ahead * len(batches), _MOST_STAGES)
            yield Pipeline(first, iterations * len(batches), stages)

    def _batches(self, body: list[Placed], fetches: list[Access], is_wait: Any) -> list[int]:
        """The position of the last fetch in each batch. Plain loads all leave together."""
        positions = [at for at, (node, _) in enumerate(body) if node in fetches]
        if not isinstance(fetches[0], Copy):
            return positions[-1:]
        ends = [*positions[1:], positions[0] + len(body)]
        found = [
            start
            for start, end in zip(positions, ends, strict=True)
            if any(is_wait(node) for node, _ in (body * 2)[start:end])
        ]
        return found or positions[-1:]

    def _ahead(self, body: list[Placed], last: int, path: Path, is_wait: Any) -> Array:
        """The iterations' worth of work between a batch and the wait for it."""
        fetch, zero = body[last][0], np.zeros(self.table.rows)
        following = body[last:] + body[:last]
        barrier = fetch.barrier if isinstance(fetch, Copy) else None
        if isinstance(fetch, Copy) and not barrier:
            commit = next((node for node, _ in following if _is(node, "commit")), None)
            barrier = commit.barrier if isinstance(commit, Signal) else None
        waits = [at for at, (node, _) in enumerate(following) if is_wait(node)]
        own = [at for at in waits if getattr(following[at][0], "barrier", None) is barrier]
        stop = (own or waits)[0]
        work = [self._work(node, at) for node, at in following]
        between = quotient(sum(work[:stop], zero), sum(work, zero))
        wait = following[stop][0]
        if barrier:
            stages = self._ring(barrier, path)
            return np.where(stages > 1, stages - 1, between)
        if not isinstance(wait, Signal):
            return between
        commits = sum((self._in_iteration(at, path) for n, at in body if _is(n, "commit")), zero)
        pending = self._typical(wait.amount)
        return np.asarray(between + quotient(zero + (1 if pending is None else pending), commits))

    def _in_iteration(self, inner: Path, path: Path) -> Any:
        """How often an iteration of the path's loop reaches the end of a path inside it."""
        return quotient(self.execution.frequency(inner).warps, self.execution.frequency(path).warps)

    def _work(self, node: Node, path: Path) -> Any:
        size: Any
        if isinstance(node, Matrix):
            size = self.table[node.multiply_adds] / _MULTIPLY_ADDS_PER_INSTRUCTION
        elif type(node) is Operation and node.value.unknown:
            size = sum(count for _, count in node.cost)
        else:
            return 0.0
        return size * self.execution.frequency(path).warps

    def _typical(self, value: Term, at: dict[Term, Term] | None = None) -> Array | None:
        """In the first thread, and in the first iterations unless `at` gives others."""
        start = {leaf: ZERO for leaf in value.leaves if leaf.op in (*AXIS_LEAVES, "base")}
        start |= {part: ZERO for part in walk([value]) if part.op == "base"}
        value = Substitution(start | (at or {}))(value)
        return self.table[value] if is_fixed(value) else None

    def _ring(self, barrier: Term, path: Path) -> Array:
        """How many barriers the loop takes turns with: one for each stage."""
        loop = path[-1]
        assert isinstance(loop, Loop)
        seen = [self._typical(barrier, {loop.counter: const(i)}) for i in range(_MOST_STAGES)]
        if any(address is None for address in seen):
            text = f"the number of stages could not be followed; assumed {_STAGES}"
            self.execution.note(np.ones(self.table.rows, dtype=bool), f"{loop.line}: {text}")
            return np.full(self.table.rows, _STAGES)
        return np.asarray(1 + np.count_nonzero(np.diff(np.sort(np.array(seen), 0), axis=0), 0))

    def bulk_bytes(self, copy: Copy) -> Array:
        """A tensor map's loads share the bytes that their barrier expects. Its stores share those
        that the block has put into shared memory.
        """
        assert copy.bulk_bytes is not None
        everywhere = np.ones(self.table.rows, dtype=bool)
        if copy.bulk_bytes is not ZERO:
            size = self._typical(copy.bulk_bytes)
        else:
            size = self._shares.get(self._pool(copy), self._shares.get(bool(copy.barrier)))
            if size is not None and not copy.barrier:
                text = "the tensor map is opaque; took it to store what the threads have staged"
                self.execution.note(everywhere, f"{copy.line}: {text}")
        if size is None:
            text = f"the copy's size is unknown; assumed {_TILE_BYTES} bytes"
            self.execution.note(everywhere, f"{copy.line}: {text}")
        return np.zeros(self.table.rows) + (_TILE_BYTES if size is None else size)

    def receivers(self, copy: Copy) -> Any:
        """The blocks that a multicast reaches, from its mask."""
        mask = self._typical(copy.receivers)
        return 2 if mask is None else np.maximum(np.bitwise_count(mask & 0xFFFF), 1)

    def _pool(self, node: Copy | Signal) -> Term | bool:
        """The barrier, where both a copy and an expectation spell it alike."""
        return node.barrier if node.barrier in self._matched else bool(node.barrier)

    @cached_property
    def _matched(self) -> set[Term]:
        copies = {n.barrier for n, _ in self.nodes if isinstance(n, Copy) and n.barrier}
        expected = {n.barrier for n, _ in self.nodes if isinstance(n, Signal) and _is(n, "expect")}
        return copies if copies == expected else set()

    @cached_property
    def _shares(self) -> dict[Term | bool, Array]:
        """For each pool of copies, the mean bytes of one whose size only a tensor map knows."""
        totals: Sums[Term | bool] = Sums()
        copies: Sums[Term | bool] = Sums()
        for node, path in self.nodes:
            if isinstance(node, Loop | Branch):
                continue
            often = self.execution.frequency(path).threads
            if isinstance(node, Signal) and node.kind == "expect":
                if (amount := self._typical(node.amount)) is not None:
                    totals.add(self._pool(node), often * amount)
            elif isinstance(node, Copy) and is_bulk(node) and node.buffer.space == "global":
                often = often * self.receivers(node)
                if node.bulk_bytes is ZERO:
                    copies.add(self._pool(node), often)
                elif node.bulk_bytes and (size := self._typical(node.bulk_bytes)) is not None:
                    totals.add(self._pool(node), -often * size)
            elif isinstance(node, Access) and _fills_shared(node):
                totals.add(False, often * node.width)
        shares = {pool: quotient(totals[pool], copies[pool]) for pool in copies if pool in totals}
        return {pool: share for pool, share in shares.items() if (share > 0).any()}


def _sources(store: Node) -> set[Term]:
    return set(walk(store.values)) if isinstance(store, Access) else set()
