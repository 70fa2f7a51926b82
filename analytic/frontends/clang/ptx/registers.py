"""The registers of one `asm` statement, and one of its instructions with their values at hand."""

import re
from dataclasses import dataclass
from functools import cached_property

from kernelcast.analytic.executor.machine import Machine, Value
from kernelcast.analytic.executor.tensor import WORD
from kernelcast.analytic.executor.types import Type
from kernelcast.analytic.executor.unknowns import unknown
from kernelcast.analytic.frontends.clang.builtins import LANE, WARP_SIZE, read_clock
from kernelcast.analytic.frontends.clang.ptx.syntax import Operand, flatten
from kernelcast.analytic.frontends.clang.values import Values
from kernelcast.analytic.ir.algebra import fconst, less, make
from kernelcast.analytic.ir.geometry import (
    BLOCK,
    BLOCKS,
    CAPABILITY,
    CLUSTER,
    FLAT_THREAD,
    GRID,
    THREADS,
)
from kernelcast.analytic.ir.terms import ONE, TRUE, ZERO, Term, const
from kernelcast.analytic.ir.tree import Cost
from kernelcast.analytic.spec.assumptions import DEFAULT_CLUSTER

_BY_AXIS = {"tid": THREADS, "ntid": BLOCK, "ctaid": BLOCKS, "nctaid": GRID}
_BELOW = make("shl", ONE, LANE) - 1
_SPECIAL = {
    "laneid": LANE,
    "warpid": make("div", FLAT_THREAD, WARP_SIZE),
    "lanemask_lt": _BELOW,
    "lanemask_le": _BELOW * 2 + 1,
    "lanemask_eq": _BELOW + 1,
    "lanemask_ge": const(2**32 - 1) - _BELOW,
    "lanemask_gt": const(2**32 - 2) - _BELOW * 2,
    **{f"{n}.{axis}": of[i] for n, of in _BY_AXIS.items() for i, axis in enumerate("xyz")},
}
_OPAQUE = re.compile(r"n?smid|nwarpid|gridid|globaltimer\w*|\w+_smem_size|envreg\d+|pm\d")
_TYPE = re.compile(r"[subf]\d+(x\d)?|bf16(x2)?|tf32|u?e\dm\d(x\d)?|pred")


class Registers:
    """Values by name. What an instruction writes takes effect where its guard holds."""

    def __init__(self, lowering: Values, *, is_volatile: bool) -> None:
        self.lowering, self.machine, self.is_volatile = lowering, lowering.machine, is_volatile
        self.values: dict[str, Term] = {}
        self.types: dict[str, Type] = {}
        self.guard = TRUE

    def read(self, text: str) -> Term:
        if text in self.values:
            return self.values[text]
        if text.startswith("!"):
            return make("zero", self.read(text[1:].strip()))
        if len(parts := re.split(r"\s*(?:\+|(?<=[\w\s])(?=-))\s*", text)) > 1:
            return sum(map(self.read, filter(None, parts)), ZERO)
        if re.fullmatch(r"0[fd][0-9a-f]{8,16}|-?\d*\.\d+", text, re.IGNORECASE):
            return unknown(Type("float", 4), text)
        if number := re.fullmatch(r"(-?)\s*(0x[0-9a-f]+|0b[01]+|\d+)u?", text, re.IGNORECASE):
            digits = number[2].lower()
            return const(int(number[1] + digits, 0 if digits[1:2] in ("x", "b") else 10))
        if text.startswith("-"):
            return -self.read(text[1:].strip())
        return ZERO if text == "_" else self._special(text)

    def write(self, name: str, value: Term) -> None:
        if self.guard is not TRUE and name in self.values:
            value = make("select", self.guard, value, self.values[name])
        self.values[name] = value

    def _special(self, text: str) -> Term:
        name = text.lstrip("%")
        if name in _SPECIAL:
            return _SPECIAL[name]
        if name in ("clock", "clock64"):
            return read_clock(self.machine, WORD)
        if "cluster" in name and name in (known := self._cluster()):
            return known[name]
        if not _OPAQUE.fullmatch(name):
            self.machine.fail(f"cannot analyse `{text}` in the inline assembly.")
        return unknown(WORD, name, *BLOCKS)

    def _cluster(self) -> dict[str, Term]:
        marks = self.lowering.kernel.children
        mark = next((m for m in marks if (m.kind, m.name) == ("ANNOTATE_ATTR", "cluster")), None)
        sizes = [self.lowering.value(size)[0] for size in mark.operands] if mark else []
        if not sizes:
            text = f"the host sets the cluster; assumed {DEFAULT_CLUSTER} blocks unless stated"
            self.machine.note(text)
        shape = [*(sizes or [CLUSTER]), ONE, ONE][:3]
        within = [make("mod", block, size) for block, size in zip(BLOCKS, shape, strict=True)]
        found = {
            "cluster_ctarank": within[0] + shape[0] * (within[1] + shape[1] * within[2]),
            "cluster_nctarank": shape[0] * shape[1] * shape[2],
        }
        for i, axis in enumerate("xyz"):
            found[f"clusterid.{axis}"] = make("div", BLOCKS[i], shape[i])
            found[f"nclusterid.{axis}"] = make("div", GRID[i], shape[i])
            found[f"cluster_ctaid.{axis}"], found[f"cluster_nctaid.{axis}"] = within[i], shape[i]
        return found


@dataclass
class Step:
    """An instruction as it is executed."""

    registers: Registers
    opcode: str
    operands: tuple[Operand, ...]

    @property
    def machine(self) -> Machine:
        return self.registers.machine

    @cached_property
    def words(self) -> list[str]:
        return self.opcode.split(".")

    @cached_property
    def types(self) -> list[str]:
        return [word for word in self.words if _TYPE.fullmatch(word)]

    @property
    def targets(self) -> list[str]:
        return flatten(self.operands[0])

    def values(self, position: int) -> Value:
        return tuple(map(self.registers.read, flatten(self.operands[position])))

    def value(self, position: int) -> Term:
        return self.values(position)[0]

    @property
    def inputs(self) -> Value:
        """The values of all operands but the first."""
        return tuple(v for position in range(1, len(self.operands)) for v in self.values(position))

    def set(self, *values: Term) -> None:
        for name, value in zip(self.targets, values, strict=False):
            self.registers.write(name, value)

    def set_unknown(self, origin: Term) -> None:
        kinds = (self.registers.types.get(name, WORD) for name in self.targets)
        self.set(*(unknown(kind, position, origin) for position, kind in enumerate(kinds)))

    def compute(self, cost: Cost, *, per_thread: bool = False) -> None:
        """An unknown result at a known cost."""
        if per_thread or self.registers.is_volatile:
            value = self.machine.fresh(WORD, *self.inputs)
        else:
            value = unknown(WORD, self.opcode, *self.inputs, fconst(0))
        self.set_unknown(self.machine.compute(value, cost))

    def issue(self, cost: Cost = (("int", 1),)) -> None:
        """An instruction without a result."""
        self.machine.observed.add(self.machine.compute(self.machine.fresh(WORD), cost))

    def needs(self, least: int, most: int | None = None) -> None:
        """The compute capabilities, times ten, that have this instruction."""
        holds = less(const(least - 1), CAPABILITY)
        wanted = f"sm_{least} or later"
        if most is not None:
            holds = make("both", holds, less(CAPABILITY, const(most + 1)))
            wanted = f"sm_{least}" + f" to sm_{most}" * (most > least)
        reason = f"{self.machine.line}: {'.'.join(self.words[:2])} needs {wanted}"
        self.registers.lowering.requirements.setdefault(holds, reason)
