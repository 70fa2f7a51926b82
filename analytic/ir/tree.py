"""The structure of a kernel: loops and branches around operations, accesses and barriers."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

from kernelcast.analytic.ir.terms import ONE, ZERO, Term

Space: TypeAlias = Literal["global", "shared", "constant", "private", "texture"]
# Instructions by class, such as (("fp32", 8), ("sfu", 1)).
Cost: TypeAlias = tuple[tuple[str, float], ...]


class Line(NamedTuple):
    """A place in the source."""

    file: str
    number: int

    def __str__(self) -> str:
        return f"{self.file}:{self.number}"


@dataclass(eq=False)
class Buffer:
    """A region of memory: a pointer argument, an array or a local variable."""

    name: str
    space: Space
    size_bytes: Term = ZERO
    # Whether the compiler knows that no other pointer reaches it.
    restrict: bool = True
    # For FPGAs: the declared lengths (ZERO for a pointer's), the element, and whether it is a
    # stream or a channel. An ap_int has other bits than the bytes that stand in for it.
    shape: tuple[Term, ...] = ()
    element_bytes: int = 4
    element_bits: int = 32
    is_fifo: bool = False
    # For a pointer argument: the size and the contents that the spec gives, and the size of the
    # scalars that it points to.
    given_bytes: Term = ZERO
    contents: Any = None
    scalar_bytes: int = 4
    # For a shared array of several dimensions.
    row_bytes: Term = ZERO

    def __repr__(self) -> str:
        return self.name


# A pragma's keywords are numbers too, so that a placeholder for one needs no parse for each value.
_KEYWORDS = "unset on off flatten cyclic block complete m_axi axis port true false"
_OPERATORS = "add mul div fadd fmul fdiv fsqrt dadd dmul ddiv dsqrt"
WORDS = {
    word: 2**20 + position for position, word in enumerate(f"{_KEYWORDS} {_OPERATORS}".split())
}


@dataclass(frozen=True, eq=False)
class Pragma:
    """An FPGA pragma or attribute, named like "hls.pipeline", with the array that it names."""

    name: str
    line: Line
    options: dict[str, Term]
    buffer: Buffer | None = None


@dataclass(eq=False)
class Operation:
    """The computation of one value. Integer polynomials have no cost of their own."""

    value: Term
    cost: Cost
    line: Line


@dataclass(eq=False)
class Access:
    """One load, store or atomic of `width` bytes by each thread."""

    kind: Literal["load", "store", "atomic"]
    buffer: Buffer
    address: Term
    width: int
    line: Line
    # What is stored, or the term that stands for what was loaded.
    values: tuple[Term, ...]
    # Loads in one epoch have no store or barrier between them that could change the result.
    epoch: int = 0
    read_only: bool = False
    volatile: bool = False
    # 1 if the address is loaded, and 2 if by the iteration before.
    indirections: int = 0
    # For an atomic: whether the compiler may join the lanes that share an address.
    combines: bool = False
    # Whether it is volatile assembly, which the compiler neither merges nor hoists.
    repeats: bool = False
    # If only a warp's first lanes give addresses, how many.
    lanes: int = 0


@dataclass(eq=False)
class Copy(Access):
    """The global or the shared side of an asynchronous copy."""

    # For a bulk copy: its size, or ZERO where only a tensor map knows that; the barrier that it
    # reports to; and a mask of the cluster's blocks that receive it.
    bulk_bytes: Term | None = None
    barrier: Term | None = None
    receivers: Term = ONE


NARROW_SUMS = "_sums16"
MATRIX_TYPES = (
    *("float16", "bfloat16", "tfloat32", "float32", "float64", "float8", "float4", "int8", "int4"),
    *(f"{element}{NARROW_SUMS}" for element in ("float16", "float8")),
)
# Who a matrix operation is for: the warp, as its part of a group of four; or, where one thread
# issues it, the block or a pair of blocks.
Issuer: TypeAlias = Literal["warp", "warpgroup", "block", "pair"]


@dataclass(eq=False)
class Matrix(Operation):
    """A product on the tensor cores. Its amounts are those of one warp that issues it."""

    # One of MATRIX_TYPES.
    element: str
    multiply_adds: Term
    issuer: Issuer
    # What it reads from shared memory by itself, and the width of the rows that lie there.
    operand_bytes: Term
    row_bytes: int


SignalKind: TypeAlias = Literal["commit", "expect", "wait", "registers"]


@dataclass(eq=False)
class Signal(Operation):
    """Paces asynchronous work, in groups or by a barrier in shared memory.

    The amount is the bytes to expect, the groups that a wait leaves pending, or the registers that
    the warp claims.
    """

    kind: SignalKind
    amount: Term
    barrier: Term | None


@dataclass(eq=False)
class Barrier:
    """All threads of a block, or of the grid, wait for each other."""

    line: Line
    is_for_grid: bool = False


@dataclass(eq=False)
class Branch:
    """Runs its body in the threads for which the condition holds."""

    condition: Term
    line: Line
    body: list["Node"] = field(default_factory=list)
    # HLS schedules a call as a unit, so there a call is a branch that is always taken.
    function: str = ""
    pragmas: tuple[Pragma, ...] = ()


@dataclass(eq=False)
class Loop:
    """Runs its body with `counter` at 0, 1, ... trips - 1."""

    counter: Term
    line: Line
    trips: Term = ONE
    # The factor in `#pragma unroll`: FULL_UNROLL where it has none, ZERO where there is no pragma.
    unroll: Term = ZERO
    body: list["Node"] = field(default_factory=list)
    # Values that pass from one iteration to the next: (value at the top, value at the bottom).
    carried: list[tuple[Term, Term]] = field(default_factory=list)
    pragmas: tuple[Pragma, ...] = ()
    # Whether each iteration tests loaded data to decide on the next, which cannot start before.
    tests_data: bool = False
    # The label before it, which directives and HLS reports name it by.
    label: str = ""


FULL_UNROLL = -1
# HLS keeps a function with more operations than about this as a module of its own.
LARGEST_INLINED = 40
Region: TypeAlias = Loop | Branch
Node: TypeAlias = Operation | Access | Barrier | Loop | Branch
Path: TypeAlias = tuple[Region, ...]
_REGIONS = (Loop, Branch)


@dataclass(eq=False)
class Program:
    """One kernel, with its calls inlined and its parameters symbolic."""

    name: str
    line: Line
    body: list[Node]
    buffers: list[Buffer]
    # What must hold for the configuration to compile or launch, and the reason if it does not.
    requirements: list[tuple[Term, str]]
    assumptions: list[str]
    # The two of __launch_bounds__, and the limit on registers. ZERO where absent.
    launch_bounds: tuple[Term, Term, Term]
    pragmas: tuple[Pragma, ...] = ()
    # For FPGAs: the bits of values whose types have other widths than those that stand in for them.
    widths: dict[Term, int] = field(default_factory=dict)


def traverse(body: list[Node], path: Path = ()) -> Iterator[tuple[Node, Path]]:
    """Every node in program order, with the regions around it from the outside in."""
    pending = [(iter(body), path)]
    while pending:
        nodes, path = pending[-1]
        for node in nodes:
            yield node, path
            if isinstance(node, _REGIONS):
                pending.append((iter(node.body), (*path, node)))
                break
        else:
            pending.pop()


def may_alias(one: Buffer, other: Buffer) -> bool:
    """Whether the compiler must assume that a store to one changes the other."""
    return one is other or (one.space == other.space and not (one.restrict or other.restrict))
