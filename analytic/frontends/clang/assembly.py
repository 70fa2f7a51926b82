"""Inline PTX. Moves from special registers and memory accesses are followed; the rest is priced."""

import re

from kernelcast.analytic.executor.machine import Place, unknown
from kernelcast.analytic.frontends.clang.builtins import LANE, read_clock
from kernelcast.analytic.frontends.clang.syntax import Syntax
from kernelcast.analytic.frontends.clang.values import Values
from kernelcast.analytic.frontends.clang.variants import closing
from kernelcast.analytic.ir.terms import Term
from kernelcast.analytic.ir.tree import Access
from kernelcast.analytic.profile import TENSOR_FMAS

_STRING = r'"((?:\\.|[^"\\])*)"'
_CLASSES = {
    "shuffle": r"shfl|redux",
    "sfu": r"(ex2|lg2|sin|cos|rcp|rsqrt|sqrt|tanh|div)\b",
    "convert": r"cvt\b",
    "fp64": r"\w+\S*\.f64",
    "fp16": r"\w+\S*\.b?f16",
    "fp32": r"\w+\S*\.f32",
    "int": r"(mov|add|addc|sub|subc|mul|mad|madc|and|or|xor|not|lop3|sh[lrf]|bf[ei]|bfind|prmt|setp"
    r"|selp|slct|min|max|abs|neg|popc|clz|brev|vote|cvta|dp[24]a|v\w+|membar|fence|activemask"
    r"|prefetch|nanosleep|cp\.async\.(commit|wait)_\w+)\b",
}


def execute_assembly(lowering: Values, node: Syntax) -> None:
    machine, text = lowering.machine, node.text_from_here()
    start = text.find("(") + 1
    text = text[start : closing(text, start)]
    template = re.match(rf"(?:[\s\\]*{_STRING})+", text)
    if not template:
        lowering.refuse(node)
    code = re.sub(r"\\[nt]", " ", "".join(re.findall(_STRING, template.group())))
    written = len(re.findall(r'"[=+]\w+"\s*\(', text[template.end() :]))
    outputs = [lowering.place(operand) for operand in node.operands[:written]]
    inputs = [lowering.value(operand)[0] for operand in node.operands[written:]]
    cost: dict[str, float] = {}
    for statement in re.split(r"\s*;[\s}]*", code.strip(" {}")):
        instruction = re.sub(r"^[{\s]*@!?%?\w+\s+", "", statement)
        memory = re.match(r"(ld|st)(\.\S+).*\[%(\d+)", instruction)
        shape = re.match(r"mma\.\S*m(\d+)n(\d+)k(\d+)", instruction)
        if not instruction or instruction.startswith("."):
            continue
        if instruction.startswith("mov") and "%laneid" in instruction:
            machine.store(outputs[0], (LANE,))
            return
        if re.match(r"mov\S*\s.*%clock(64)?\b", instruction):
            machine.store(outputs[0], (read_clock(machine, outputs[0].type),))
            return
        if re.match(r"bar(rier)?\.", instruction):
            machine.barrier()
        elif memory and int(memory[3]) >= written:
            _access(
                lowering, memory[1], memory[2], inputs[int(memory[3]) - written], outputs, inputs
            )
            return
        elif shape:
            cost["tensor"] = (
                cost.get("tensor", 0) + int(shape[1]) * int(shape[2]) * int(shape[3]) / TENSOR_FMAS
            )
        elif name := next((n for n, p in _CLASSES.items() if re.match(p, instruction)), None):
            cost[name] = cost.get(name, 0) + 1
        else:
            machine.fail(f"cannot analyse the inline assembly `{instruction.split()[0]}`.")
    if outputs:
        updated = [machine.load(place)[0] for place in outputs] if '"+' in text else []
        result = machine.compute(
            machine.fresh(outputs[0].type, *inputs, *updated), tuple(cost.items())
        )
        for position, place in enumerate(outputs):
            machine.store(place, (unknown(place.type, position, result),))


def _access(
    lowering: Values,
    verb: str,
    suffix: str,
    address: Term,
    outputs: list[Place],
    inputs: list[Term],
) -> None:
    machine = lowering.machine
    lanes, bits = re.search(r"\.v(\d)", suffix), re.search(r"(\d+)$", suffix)
    width = (int(lanes[1]) if lanes else 1) * (int(bits[1]) if bits else 32) // 8
    buffer = machine.buffer_of(address)
    if verb == "st":
        machine.writes.append(buffer)
        machine.emit(Access("store", buffer, address, width, machine.line, tuple(inputs)))
        return
    identity = next(machine.clock)
    values = tuple(
        unknown(p.type, (identity, i), address, op="load") for i, p in enumerate(outputs)
    )
    machine.emit(Access("load", buffer, address, width, machine.line, values, identity))
    for place, value in zip(outputs, values, strict=True):
        machine.store(place, (value,))
