"""Block copies: memcpy, memset and OpenCL's async_work_group_copy."""

from kernelcast.analytic.executor.loops import Loops
from kernelcast.analytic.executor.machine import Place, Value
from kernelcast.analytic.executor.operators import reinterpret
from kernelcast.analytic.frontends.clang.syntax import Syntax
from kernelcast.analytic.frontends.clang.types import CType
from kernelcast.analytic.frontends.clang.values import Values
from kernelcast.analytic.ir.algebra import less, make
from kernelcast.analytic.ir.geometry import BLOCK_THREADS, FLAT_THREAD
from kernelcast.analytic.ir.terms import ONE, ZERO, Term, const

COPIES = ("memcpy", "memset", "__builtin_memcpy", "__builtin_memset", "async_work_group_copy")
# Up to this size, a copy is a way to reinterpret registers.
_INLINE_BYTES = 128


def innermost(kind: CType) -> CType:
    return innermost(kind.element) if kind.kind in ("array", "pointer", "reference") else kind


def _element(lowering: Values, node: Syntax, position: int) -> CType:
    """What an argument pointed to before it became a pointer to void."""
    pointer = node.arguments[position]
    while pointer.operands and innermost(pointer.type).kind == "void":
        pointer = pointer.operands[-1]
    if not innermost(pointer.type).size:
        lowering.machine.fail(f"cannot analyse {node.name} on a pointer to void.")
    return innermost(pointer.type)


def copy_in_loop(lowering: Values, loops: Loops, node: Syntax, values: list[Term]) -> None:
    """A loop over the elements. The threads of a work-group share an asynchronous copy."""
    machine, element = lowering.machine, _element(lowering, node, 0)
    target, source, count = values[:3]
    is_shared = node.name.startswith("async")
    first, step = (FLAT_THREAD, BLOCK_THREADS) if is_shared else (ZERO, ONE)
    count = count if is_shared else make("div", count, const(element.size))

    def index() -> Term:
        return first + machine.loops[-1][0] * step

    def move() -> None:
        offset = index() * element.size
        value = (source,) * len(element.scalars)
        if "memset" not in node.name:
            value = machine.load(Place(source + offset, element))
        machine.store(Place(target + offset, element), value)

    loops.run((node, lowering.stack), ZERO, lambda: less(index(), count), move, tuple)


def copy_memory(lowering: Values, loops: Loops, node: Syntax) -> Value:
    machine = lowering.machine
    values = [lowering.value(argument)[0] for argument in node.arguments]
    target, source, size = values[:3]
    if "memcpy" not in node.name or size.op != "const" or size.data > _INLINE_BYTES:
        copy_in_loop(lowering, loops, node, values)
        return (target,)
    written, read = (_element(lowering, node, position) for position in (0, 1))
    pieces = [machine.load(Place(source + at, read)) for at in range(0, size.data, read.size)]
    for at in range(0, size.data, written.size):
        covered = pieces[at // read.size : (at + written.size - 1) // read.size + 1]
        value = tuple(scalar for piece in covered for scalar in piece)
        if [k.representation for _, k in read.scalars] != [
            k.representation for _, k in written.scalars
        ]:
            value = reinterpret((*value, const(at)), written)
        machine.store(Place(target + at, written), value)
    return (target,)
