"""Loads, stores and atomics of tiles, through pointers, block pointers and descriptors."""

from dataclasses import replace
from functools import partial, reduce
from typing import Any, Literal

from kernelcast.analytic.executor.unknowns import unknown
from kernelcast.analytic.frontends.triton.machine import TileMachine
from kernelcast.analytic.frontends.triton.values import BOOL, Tile, Window, describe, tile
from kernelcast.analytic.ir.algebra import less, make
from kernelcast.analytic.ir.terms import TRUE, ZERO, polynomial
from kernelcast.analytic.ir.tiles import TileAccess, axes_of


class Memory:
    """The functions of triton.language that touch memory, under their own names."""

    def __init__(self, machine: TileMachine) -> None:
        self.machine = machine

    def _access(
        self,
        kind: Literal["load", "store", "atomic"],
        pointer: Any,
        mask: Any,
        value: Any = None,
        checked: Any = (),
        *,
        volatile: bool = False,
    ) -> Tile:
        machine = self.machine
        is_described = isinstance(pointer, _Described)
        if isinstance(pointer, Window):
            pointer, mask = self._spread(pointer, machine.concrete(checked))
        if not isinstance(pointer, Tile) or pointer.dtype.kind != "pointer":
            machine.blame(machine.origins(pointer.value) if isinstance(pointer, Tile) else [])
            what = "a number" if isinstance(pointer, Tile) else describe(pointer)
            machine.fail(f"the address is {what}, and no pointer. Is a pointer among the args?")
        mask = machine.condition(True if mask is None else mask)
        dtype, address = pointer.dtype.target, pointer.value
        shape = machine.broadcast(pointer.shape, mask.shape)
        buffer = machine.buffer_of(address)
        node = TileAccess(kind, buffer, address, dtype.size, machine.line, (), volatile=volatile)
        node.shape, node.dtype, node.mask, node.is_described = (
            shape,
            dtype.name,
            mask.value,
            is_described,
        )
        if kind == "load":
            node.epoch = next(machine.clock) if volatile else len(machine.writes)
            pinned = [counter for counter, _ in machine.loops if volatile]
            identity = node.epoch, mask.value, shape, address
            result = Tile(unknown(dtype, identity, address, *pinned, op="load"), dtype, shape)
            machine.solver.sources[result.value] = (address, mask.value)
            node.values = (result.value,)
        else:
            stored = machine.convert(value, dtype)
            node.shape = machine.broadcast(shape, stored.shape)
            result = machine.opaque(dtype, node.shape)
            node.values = (stored.value, mask.value, result.value)
            machine.writes.append(buffer)
        machine.emit(node)
        return result

    def _spread(self, window: Window, checked: Any) -> tuple[Tile, Tile]:
        """A window's pointers, and which of them lie inside the tensor."""
        address, tests = window.base.value, []
        checked = (checked,) if isinstance(checked, int) else checked or ()
        for dimension, axis in enumerate(axes_of(window.block)):
            index = window.offsets[dimension].value + axis
            address += index * window.strides[dimension].value * window.base.dtype.target.size
            if dimension in checked:
                tests.append(less(index, window.shape[dimension].value))
                if min(polynomial(index).values()) < 0:
                    tests.append(less(ZERO, index + 1))
        inside = reduce(partial(make, "both"), tests, TRUE)
        return Tile(address, window.base.dtype, window.block), Tile(inside, BOOL, window.block)

    def _indices(self, values: Any) -> tuple[Tile, ...]:
        return tuple(map(self.machine.index, values if isinstance(values, tuple) else (values,)))

    def load(
        self,
        pointer: Any,
        mask: Any = None,
        other: Any = None,
        boundary_check: Any = (),
        padding_option: Any = "",
        cache_modifier: Any = "",
        eviction_policy: Any = "",
        volatile: Any = False,
    ) -> Tile:
        is_volatile = bool(self.machine.concrete(volatile))
        loaded = self._access("load", pointer, mask, None, boundary_check, volatile=is_volatile)
        if isinstance(other, Tile) and other.value.unknown:
            self.machine.solver.sources[loaded.value] += (other.value,)
        return loaded

    def store(
        self,
        pointer: Any,
        value: Any,
        mask: Any = None,
        boundary_check: Any = (),
        cache_modifier: Any = "",
        eviction_policy: Any = "",
    ) -> None:
        self._access("store", pointer, mask, value, boundary_check)

    def atomic(
        self, pointer: Any, val: Any, mask: Any = None, sem: Any = None, scope: Any = None
    ) -> Tile:
        return self._access("atomic", pointer, mask, val)

    def atomic_cas(
        self, pointer: Any, cmp: Any, val: Any, sem: Any = None, scope: Any = None
    ) -> Tile:
        return self._access("atomic", pointer, None, val)

    def make_block_ptr(
        self, base: Any, shape: Any, strides: Any, offsets: Any, block_shape: Any, order: Any
    ) -> Window:
        window = self.make_tensor_descriptor(base, shape, strides, block_shape)
        return replace(window, offsets=self._indices(offsets))

    def advance(self, base: Window, offsets: Any) -> Window:
        steps = zip(base.offsets, self._indices(offsets), strict=True)
        return replace(base, offsets=tuple(self.machine.binary("+", *pair) for pair in steps))

    def make_tensor_descriptor(
        self, base: Any, shape: Any, strides: Any, block_shape: Any, padding_option: Any = "zero"
    ) -> Window:
        block = self.machine.shape(block_shape)
        return Window(tile(base), self._indices(shape), self._indices(strides), block)

    def _described(
        self, kind: Literal["load", "store", "atomic"], desc: Window, offsets: Any, value: Any
    ) -> Tile:
        window = _Described(desc.base, desc.shape, desc.strides, desc.block, self._indices(offsets))
        return self._access(kind, window, None, value, tuple(range(len(desc.block))))

    def load_tensor_descriptor(self, desc: Window, offsets: Any) -> Tile:
        return self._described("load", desc, offsets, None)

    def store_tensor_descriptor(self, desc: Window, offsets: Any, value: Any) -> None:
        self._described("store", desc, offsets, value)

    def atomic_tensor_descriptor(self, desc: Window, offsets: Any, value: Any) -> None:
        self._described("atomic", desc, offsets, value)


class _Described(Window):
    """A descriptor at the offsets of one copy."""
