"""Hands out buffers, the same ones to each lowering of a kernel."""

from collections import Counter
from typing import Any, TypeAlias

from kernelcast.analytic.ir.tree import Buffer

Pool: TypeAlias = dict[object, Buffer]


class Buffers:
    """The nth buffer with some fields is one object in all lowerings that share a pool. It must
    not be changed then.
    """

    def __init__(self, pool: Pool | None = None) -> None:
        self._pool = {} if pool is None else pool
        self._made: Counter[object] = Counter()

    def new(self, *fields: Any, **named: Any) -> Buffer:
        kind = (fields, *named.items())
        self._made[kind] += 1
        key = (kind, self._made[kind])
        return self._pool.get(key) or self._pool.setdefault(key, Buffer(*fields, **named))
