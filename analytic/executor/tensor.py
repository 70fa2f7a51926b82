"""Matrix operations, asynchronous copies, and the signals that pace them."""

from collections.abc import Sequence
from typing import Literal

from kernelcast.analytic.executor.machine import Machine, Value
from kernelcast.analytic.executor.types import Type
from kernelcast.analytic.executor.unknowns import unknown
from kernelcast.analytic.ir.terms import ONE, ZERO, Term
from kernelcast.analytic.ir.tree import Copy, Issuer, Matrix, Signal, SignalKind

WORD = Type("int", 4)
# No tile is larger, since it has to fit shared memory.
_LARGEST_TILE = 2**18
# The coordinates of a tile share this many bits of its made-up address.
_COORDINATE_BITS = 40


def multiply(
    machine: Machine,
    element: str,
    multiply_adds: Term,
    inputs: Value,
    *,
    issuer: Issuer = "warp",
    instructions: float = 1,
    operand_bytes: Term = ZERO,
    row_bytes: int = 128,
) -> Term:
    """Issue a matrix operation. Returns a term for its result, which depends on the inputs."""
    value = machine.fresh(WORD, *inputs, multiply_adds, operand_bytes)
    cost = (("tensor", instructions),)
    machine.emit(
        Matrix(value, cost, machine.line, element, multiply_adds, issuer, operand_bytes, row_bytes)
    )
    return value


def signal(
    machine: Machine, kind: SignalKind, amount: Term = ZERO, barrier: Term | None = None
) -> None:
    value = machine.fresh(WORD, amount, barrier or ZERO)
    machine.observed.add(value)
    machine.emit(Signal(value, (("int", 1),), machine.line, kind, amount, barrier))
    if kind == "wait":  # what was copied is there now
        machine.writes.append(None)


def copy_async(machine: Machine, target: Term, source: Term, width: int) -> None:
    """Each thread copies `width` bytes from global to shared memory, past its registers."""
    value = (unknown(WORD, next(machine.identities), source, op="load"),)
    target = machine.in_shared(target)
    shared, line = machine.buffer_of(target), machine.line
    machine.emit(Copy("load", machine.buffer_of(source), source, width, line, value, repeats=True))
    machine.emit(Copy("store", shared, target, width, line, value, repeats=True))
    machine.writes.append(shared)


def copy_bulk(
    machine: Machine,
    kind: Literal["load", "store"],
    remote: Term,
    local: Term,
    size: Term,
    barrier: Term | None = None,
    receivers: Term = ONE,
) -> None:
    """The thread has the copy engine move `size` bytes between global and shared memory.

    `kind` is what happens to global memory. A size of ZERO is one that only a tensor map knows.
    """
    value = (unknown(WORD, next(machine.identities), remote, size, receivers, op="load"),)
    sides = [(machine.buffer_of(at), at) for at in (remote, machine.in_shared(local))]
    source, target = sides if kind == "load" else sides[::-1]
    for access in (
        Copy("load", *source, 16, machine.line, value),
        Copy("store", *target, 16, machine.line, value),
    ):
        access.repeats, access.bulk_bytes = True, size
        access.barrier, access.receivers = barrier, receivers
        machine.emit(access)
    machine.writes.append(target[0])
    if barrier:
        signal(machine, "commit", barrier=barrier)


def tile_address(tensor: Term, coordinates: Sequence[Term]) -> Term:
    """An address for a tile of a tensor whose strides are unknown. Distinct tiles lie apart."""
    pitch = 2 ** min(_COORDINATE_BITS // len(coordinates), 16) + 1
    return sum((at * (_LARGEST_TILE * pitch**axis) for axis, at in enumerate(coordinates)), tensor)
