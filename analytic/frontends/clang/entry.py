"""Finds the kernel in a parse and lowers it to a Program."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from kernelcast.analytic.errors import KernelcastError, suggest
from kernelcast.analytic.executor.buffers import Buffers, Pool
from kernelcast.analytic.executor.elements import trim_elements
from kernelcast.analytic.executor.finish import Finish
from kernelcast.analytic.executor.machine import Machine
from kernelcast.analytic.executor.unknowns import unknown
from kernelcast.analytic.frontends.clang.copies import innermost
from kernelcast.analytic.frontends.clang.diagnostics import Diagnostics, declarations
from kernelcast.analytic.frontends.clang.fpga import FpgaFinish, FpgaLowering, top_functions
from kernelcast.analytic.frontends.clang.hls import HlsLowering, HlsMachine, forgive_pragmas
from kernelcast.analytic.frontends.clang.statements import Lowering
from kernelcast.analytic.frontends.clang.syntax import Syntax, Tree
from kernelcast.analytic.frontends.clang.types import CType
from kernelcast.analytic.ir.algebra import less, make
from kernelcast.analytic.ir.geometry import BLOCK, BLOCK_THREADS
from kernelcast.analytic.ir.terms import TRUE, ZERO, Term, const, term
from kernelcast.analytic.ir.tree import Access, Program, traverse
from kernelcast.analytic.spec.assumptions import Assumption
from kernelcast.analytic.spec.buffers import Contents, size_column
from kernelcast.analytic.spec.options import Options
from kernelcast.analytic.spec.project import Directive

ENTRY = "__kc_entry"
_ROCM_WORK_ITEMS = 256


@dataclass(frozen=True)
class Given:
    """What the spec says beside the macros."""

    args: Collection[str]
    assume: Sequence[Assumption]
    # The pointer arguments that have a size, and those that have contents.
    sized: Collection[str]
    data: Mapping[str, Contents]
    options: Options
    directives: Sequence[Directive] = ()


def epilogue(name: str | None) -> str:
    """Code that makes clang instantiate a kernel named with template arguments."""
    return f"auto {ENTRY} = &{name};\n" if name and "<" in name else ""


def _reference(tree: Tree) -> Syntax | None:
    """The kernel's name in the epilogue, with its template arguments below it."""
    entry = tree.root.children[-1]
    pending = [entry] if entry.name == ENTRY else []
    while pending and pending[0].kind != "DECL_REF_EXPR":
        pending = pending[0].operands
    return pending[0] if pending else None


def qualified(tree: Tree, name: str) -> str:
    """The name of a template's instance with its namespaces, if it lacks them and needs them."""
    plain = name.split("<")[0].strip()
    if plain == name or _reference(tree):
        return name
    found = [node for node in declarations(tree.root) if node.name == plain and _is_kernel(node)]
    scope = found[0].parent if len(found) == 1 else tree.root
    while scope.kind == "NAMESPACE":
        name, scope = f"{scope.name}::{name}" if scope.name else name, scope.parent
    return name


def _is_kernel(node: Syntax) -> bool:
    if node.kind not in ("FUNCTION_DECL", "FUNCTION_TEMPLATE") or not node.body:
        return False
    if node.tree.unit.language in ("c", "c++"):
        return True
    return bool(node.child("CUDAGLOBAL_ATTR")) or "device_kernel" in node.cursor.type.spelling


def kernel_names(tree: Tree) -> list[str]:
    """The functions that could be meant where the spec names none."""
    kernels = [node for node in declarations(tree.root) if _is_kernel(node)]
    is_hls = tree.unit.language in ("c", "c++")
    return [node.name for node in (top_functions(kernels, None) if is_hls else kernels)]


def find_kernel(tree: Tree, name: str | None, diagnostics: Diagnostics) -> Syntax:
    file = tree.unit.bundle.files[0].name
    diagnostics.raise_fatal()
    kernels = [node for node in declarations(tree.root) if _is_kernel(node)]
    is_hls = tree.unit.language in ("c", "c++")
    kernels = top_functions(kernels, name) if is_hls else kernels
    plain = name and name.split("<")[0].split("::")[-1].strip()
    found = [node for node in kernels if plain in (None, node.name)]
    names = list(dict.fromkeys(node.name for node in kernels))
    if not found:
        is_written = plain and re.search(rf"\b{re.escape(plain)}\b", "".join(tree.unit.texts))
        if not name or is_written:
            diagnostics.raise_any(about=plain)
        if not kernels:
            kind = "top" if is_hls else "__global__ or __kernel"
            raise KernelcastError(f"{file}: there is no {kind} function.")
        raise KernelcastError(
            f"{file}: there is no kernel named {name!r}. It has: {', '.join(names)}."
            + (" Is it under an #if that is false?" if is_written else suggest(name or "", names))
        )
    if name and "<" in name:
        instance = (reference := _reference(tree)) and reference.referenced
        if instance is None or not instance.body:
            diagnostics.check(found[0])
            raise KernelcastError(f"{found[0].line}: cannot instantiate {name}.")
        return instance
    if is_hls and name:  # a top function is neither a template nor in a namespace
        found = [
            n
            for n in found
            if n.kind == "FUNCTION_DECL" and n.cursor.semantic_parent.kind.name != "NAMESPACE"
        ] or found
    if len(found) > 1:
        raise KernelcastError(
            f"{file} has several kernels. Set name to one of: {', '.join(names)}."
        )
    if found[0].kind == "FUNCTION_TEMPLATE":
        raise KernelcastError(
            f"{found[0].line}: the kernel is a template. Name it with its arguments, as in "
            f'"{found[0].name}<float, 16>".'
        )
    return found[0]


def scalars_in(name: str, kind: CType) -> Iterator[tuple[str, int, CType]]:
    """The scalars in an argument, named as in `p.size.x`."""
    if kind.is_scalar:
        yield name, 0, kind
    for position, (member, offset, inner) in enumerate([] if kind.is_scalar else kind.members):
        member = member.removeprefix("__kc_value")  # an ap_int is a number, not a struct
        suffix = f".{member}" if member else "" if kind.kind == "record" else f"[{position}]"
        suffix = f".{'xyzw'[position]}" if kind.kind == "vector" and position < 4 else suffix
        yield from ((n, offset + at, t) for n, at, t in scalars_in(name + suffix, inner))


def _argument(name: str, kind: CType, given: Given, buffers: Buffers) -> Term:
    if kind.kind == "pointer":
        space, scalar = kind.element.space or "global", innermost(kind)
        scalar_bytes = max(scalar.scalars[0][1].size if scalar.scalars else 1, 1)
        contents = given.data.get(name)
        size = ZERO if contents is None else const(len(contents.values) * scalar_bytes)
        buffer = buffers.new(
            name,
            space,
            restrict=kind.native.is_restrict_qualified() or space != "global",
            given_bytes=term("launch", data=size_column(name)) if name in given.sized else size,
            contents=contents,
            scalar_bytes=scalar_bytes,
        )
        return term("base", data=buffer)
    if kind.kind == "other":  # an image or a sampler
        return term("base", data=buffers.new(name, "texture"))
    if kind.kind == "float" and name not in given.args:
        return unknown(kind, name)
    return term("arg", data=(name, kind.kind))


def arguments(kernel: Syntax) -> dict[str, CType]:
    """Every scalar and pointer that the kernel is called with, by name."""
    return {
        name: kind
        for parameter in kernel.parameters
        for name, _, kind in scalars_in(parameter.name, parameter.type.decayed)
    }


def lower(
    kernel: Syntax, diagnostics: Diagnostics, symbolic: Mapping[str, int], given: Given, pool: Pool
) -> tuple[Program, set[str], dict[Term, bool]]:
    """The program, the parameters that turned out to shape its types, and what it took conditions
    on the others to be. `symbolic` holds the values of those others.
    """
    assert kernel.line and kernel.body
    unit, args = kernel.tree.unit, given.args
    is_hls = unit.is_fpga and unit.language != "opencl"
    forgiven = forgive_pragmas(diagnostics) if is_hls else {}
    diagnostics.check(kernel)
    machine = (HlsMachine if is_hls else Machine)(kernel.line, given.options, symbolic)
    machine.has_data = bool(given.data)
    if not unit.is_fpga:  # whose pragmas change their buffers
        machine.buffers = Buffers(pool)
    lowering = (HlsLowering if is_hls else FpgaLowering if unit.is_fpga else Lowering)(
        machine, diagnostics, symbolic, args
    )
    if isinstance(lowering, HlsLowering):
        lowering.directives, lowering.forgiven = given.directives, forgiven
    lowering.function = kernel
    if reference := _reference(kernel.tree):
        lowering.instance = lowering.instantiate(kernel, reference.children)
    for node in kernel.tree.root.children:
        if node.kind == "STATIC_ASSERT" and node.line and node.operands[0].constant is not None:
            lowering.statement(node)
    for parameter in kernel.parameters:
        lowering.declared_extents(parameter)
        place = lowering.bindings[parameter] = lowering.allocate(parameter, parameter.type.decayed)
        for name, offset, kind in scalars_in(parameter.name, place.type):
            machine.store(
                place._replace(address=place.address + offset, type=kind),
                (_argument(name, kind, given, machine.buffers),),
            )
    bounds, registers = [ZERO, ZERO], ZERO
    for mark in kernel.children:
        values = (
            [lowering.value(operand)[0] for operand in mark.operands]
            if mark.kind == "ANNOTATE_ATTR"
            else []
        )
        if values and mark.name == "launch_bounds":
            bounds = [*values, ZERO]
            fits = less(BLOCK_THREADS, values[0] + 1)
            lowering.requirements[fits] = f"{kernel.line}: the block exceeds __launch_bounds__"
        elif values and mark.name == "reqd_work_group_size":
            bounds = [BLOCK_THREADS, ZERO]
            for size, required in zip(BLOCK, values, strict=False):
                reason = f"{kernel.line}: the block differs from reqd_work_group_size"
                lowering.requirements[make("zero", size - required)] = reason
        elif values and mark.name == "maxnreg":
            registers = values[0]
    if bounds[0] is ZERO:
        registers = const(given.options.max_registers) if registers is ZERO else registers
        if unit.language == "opencl" and unit.target.name.startswith("gfx"):
            lowering.requirements[less(BLOCK_THREADS, const(_ROCM_WORK_ITEMS + 1))] = (
                f"{kernel.line}: ROCm's OpenCL allows {_ROCM_WORK_ITEMS} work-items in a group "
                "without reqd_work_group_size"
            )
    is_fpga = unit.is_fpga
    if isinstance(lowering, FpgaLowering):
        lowering.run(kernel)
        finish: Finish = lowering.finish(given.assume)
    else:
        lowering.statement(kernel.body)
        finish = Finish(lowering.loops, args, given.assume)
    body = finish.body(machine.body)
    buffers = {node.buffer: None for node, _ in traverse(body) if isinstance(node, Access)}
    requirements = [(finish(test), why) for test, why in lowering.requirements.items()]
    notes = [*finish.notes, *finish.loaded.unused(), *([] if is_fpga else trim_elements(body))]
    if not is_fpga and not body:
        notes.append(f"{kernel.line}: the kernel stores nothing, so only its launch is timed")
    program = Program(
        kernel.name,
        kernel.line,
        body,
        list(buffers),
        [(test, why) for test, why in requirements if test is not TRUE and not test.unknown],
        notes,
        (bounds[0], bounds[1], registers),
        tuple(lowering.scopes[0].values()) if isinstance(lowering, FpgaLowering) else (),
        finish.widths() if isinstance(finish, FpgaFinish) else {},
    )
    return program, lowering.escaped, machine.decisions
