"""The instructions that multiply matrices, and those that bring them their operands."""

import math
import re

from kernelcast.analytic.executor.tensor import (
    WORD,
    copy_async,
    copy_bulk,
    multiply,
    signal,
    tile_address,
)
from kernelcast.analytic.executor.unknowns import unknown
from kernelcast.analytic.frontends.clang.ptx.registers import Step
from kernelcast.analytic.frontends.clang.ptx.syntax import Address
from kernelcast.analytic.ir.algebra import Substitution, base_of, make
from kernelcast.analytic.ir.terms import ONE, TRUE, ZERO, Term, const, term, walk
from kernelcast.analytic.ir.tree import NARROW_SUMS, Access, Buffer

_ELEMENTS = {
    "f16": "float16",
    "bf16": "bfloat16",
    "tf32": "tfloat32",
    "f64": "float64",
    **dict.fromkeys(("e4m3", "e5m2", "e3m2", "e2m3", "e2m1"), "float8"),
    "s8": "int8",
    "u8": "int8",
    "s4": "int4",
    "u4": "int4",
    "b1": "int4",
}
# For each kind of tcgen05: the element, and how many of them an operation sums.
_KINDS = {
    "f16": ("bfloat16", 16),
    "tf32": ("tfloat32", 8),
    "i8": ("int8", 32),
    **dict.fromkeys(("f8f6f4", "mxf8f6f4"), ("float8", 32)),
    **dict.fromkeys(("mxf4", "mxf4nvf4"), ("float4", 64)),
}
# The bytes of each row that an operation reads from shared memory.
_DEPTH_BYTES = 32
# The width of rows in shared memory, by the top two bits of a descriptor: its swizzle.
_ROW_BYTES = (16, 128, 64, 32)
_GROUP_WARPS, _ACCUMULATOR_ROWS = 4, 128
_MATRIX_ROWS, _MATRIX_ROW_BYTES = 8, 16


def _product(step: Step) -> tuple[str, int, int, int]:
    """The element and the shape. A sparse operation takes as long as a dense one half as deep."""
    shape = re.search(r"\.m(\d+)n(\d+)k(\d+)", step.opcode)
    # The type of the sums comes first. wmma names no other where the inputs are float16.
    sums, inputs = step.types[0], step.types[1] if len(step.types) > 2 else "f16"
    if not shape or inputs not in _ELEMENTS:
        step.machine.fail(f"cannot analyse the instruction `{step.opcode}` in the inline assembly.")
    m, n, k = map(int, shape.groups())
    element = "float4" if "kind::mxf4" in step.opcode else _ELEMENTS[inputs]
    k //= (2 if re.search(r"\.sp\b", step.opcode) else 1) * (4 if inputs == "b1" else 1)
    return element + NARROW_SUMS * (sums == "f16"), m, n, k


def warp_product(step: Step) -> None:
    element, m, n, k = _product(step)
    is_half = element.startswith("float16")
    if step.words[0] == "mma" and m == 16:
        step.needs(75 if is_half and k == 8 and "sp" not in step.opcode else 80)
    products = 4 if is_half and (m, n, k) == (8, 8, 4) else 1  # one for each two quads
    step.set_unknown(multiply(step.machine, element, const(m * n * k * products), step.inputs))


def _row_bytes(descriptor: Term) -> int:
    """A descriptor that comes from elsewhere is taken to have the widest swizzle."""
    leaves = (part for part in walk([descriptor]) if not part.args and part.op != "const")
    value = Substitution(dict.fromkeys(leaves, ZERO))(descriptor)
    if value.op != "const" or not value.data >> 16:
        return _ROW_BYTES[1]
    return _ROW_BYTES[value.data >> 62 & 3]


def warpgroup_product(step: Step) -> None:
    element, m, n, k = _product(step)
    rows = n * (2 if "sp" in step.words else 1) + m * isinstance(step.operands[1], str)
    sums = [step.registers.values[name] for name in step.targets if name in step.registers.values]
    value = multiply(
        step.machine,
        element,
        const(m * n * k // _GROUP_WARPS),
        (*sums, *step.inputs),
        issuer="warpgroup",
        operand_bytes=const(rows * _DEPTH_BYTES // _GROUP_WARPS),
        row_bytes=_row_bytes(step.value(2)),
    )
    step.set_unknown(value)


def block_product(step: Step) -> None:
    """The shape is in the instruction descriptor. Fewer than 128 rows take as long as 128."""
    kind = re.search(r"kind::(\w+)", step.opcode)
    if not kind or kind[1] not in _KINDS:
        step.machine.fail(f"cannot analyse the instruction `{step.opcode}` in the inline assembly.")
    (element, k), blocks = _KINDS[kind[1]], 2 if "cta_group::2" in step.words else 1
    descriptor = step.value(4 if "sp" in step.words else 3)
    m, n = (
        make("and", make("shr", descriptor, const(start)), const(mask)) * unit
        for start, mask, unit in ((24, 0x1F, 16), (17, 0x3F, 8))
    )
    rows = n if isinstance(step.operands[1], Address) else n + m
    value = multiply(
        step.machine,
        element,
        make("max", m, const(_ACCUMULATOR_ROWS * blocks)) * n * k,
        step.inputs,
        issuer="pair" if blocks == 2 else "block",
        operand_bytes=rows * _DEPTH_BYTES,
        row_bytes=_row_bytes(step.value(2)),
    )
    step.machine.observed.add(value)


def read_accumulators(step: Step) -> None:
    """From tensor memory, at an estimated four registers for each lane and instruction."""
    step.compute((("int", math.ceil(len(step.targets) / 4)),), per_thread=True)


def move_matrices(step: Step) -> None:
    """ldmatrix and stmatrix: each of the first lanes gives the address of one row."""
    machine, is_load = step.machine, step.words[0] == "ldmatrix"
    address = machine.in_shared(step.value(int(is_load)))
    buffer, identity = machine.buffer_of(address), next(machine.identities)
    if is_load:
        counters = (counter for counter, _ in machine.loops)
        values: tuple[Term, ...] = (unknown(WORD, identity, address, *counters, op="load"),)
        step.set_unknown(values[0])
    else:
        values = step.values(1)
        machine.writes.append(buffer)
    access = Access(
        "load" if is_load else "store", buffer, address, _MATRIX_ROW_BYTES, machine.line, values
    )
    matrices = len(step.targets if is_load else values)
    access.epoch, access.lanes = machine.epoch(buffer), _MATRIX_ROWS * matrices
    access.repeats = step.registers.is_volatile
    machine.emit(access)


def thread_copy(step: Step) -> None:
    size = step.machine.settled(step.value(2))
    if size is None:
        step.machine.fail(f"cannot analyse `{step.opcode}`: its size is not constant.")
    copy_async(step.machine, step.value(0), step.value(1), size)


def pace_copies(step: Step) -> None:
    action = step.words[2]
    if action != "wait_group":
        signal(step.machine, "commit", barrier=step.value(0) if action == "mbarrier" else None)
    if action.startswith("wait"):
        signal(step.machine, "wait", step.value(0) if step.operands else ZERO)


def bulk_copy(step: Step) -> None:
    spaces = [word for word in step.words if re.match("global|shared", word)]
    if "global" not in spaces:
        step.machine.fail(f"cannot analyse `{step.opcode}`, a copy between blocks.")
    is_load = spaces[0] != "global"
    (remote, *coordinates), local = step.values(int(is_load)), step.value(int(not is_load))
    rest = list(range(2, len(step.operands)))
    if "tensor" in step.words:
        key = base_of(remote) or remote
        name = step.machine.buffer_of(remote).name
        buffers = step.registers.lowering.buffers
        tensor = buffers.setdefault(("tensor map", key), Buffer(name, "global"))
        remote, size = tile_address(term("base", data=tensor), coordinates or [ZERO]), ZERO
    else:
        size = step.value(rest.pop(0))
    barrier = step.value(rest.pop(0)) if is_load else None
    is_multicast = "multicast::cluster" in step.words
    receivers = step.value(rest[int("im2col" in step.opcode)]) if is_multicast else ONE
    copy_bulk(step.machine, "load" if is_load else "store", remote, local, size, barrier, receivers)


def arrive(step: Step) -> None:
    at = int(step.words[1] != "expect_tx")
    if "expect_tx" in step.words:
        step.needs(90)
        signal(step.machine, "expect", step.value(at + 1), step.value(at))
    else:
        step.issue()
    if at:
        step.set(ZERO)


def wait(step: Step) -> None:
    """The pipeline's model times the waiting, so the first poll succeeds."""
    signal(step.machine, "wait", barrier=step.value(1))
    step.set(TRUE)
