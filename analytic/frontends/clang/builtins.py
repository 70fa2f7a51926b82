"""Functions that the compiler provides: what they compute, and what they cost."""

import math
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Literal

from kernelcast.analytic.executor.machine import Machine, Place, Value
from kernelcast.analytic.executor.mathematics import Call, mathematics
from kernelcast.analytic.executor.operators import ONE_INT, convert, reinterpret
from kernelcast.analytic.executor.tensor import multiply
from kernelcast.analytic.executor.types import Type
from kernelcast.analytic.executor.unknowns import unknown
from kernelcast.analytic.frontends.clang.unit import AMD_MATRIX_BUILTINS
from kernelcast.analytic.ir.algebra import Substitution, fconst, make, truth
from kernelcast.analytic.ir.geometry import (
    BLOCK,
    BLOCK_THREADS,
    BLOCKS,
    CLOCK_STEP,
    FLAT_THREAD,
    GRID,
    THREADS,
)
from kernelcast.analytic.ir.terms import ZERO, Term, const, term, varies
from kernelcast.analytic.ir.tree import MATRIX_TYPES, NARROW_SUMS, Access, Buffer

WARP_SIZE = term("param", data="warp size")
_AMD_ELEMENTS = {
    "f16": "float16",
    "bf16": "bfloat16",
    "xf32": "tfloat32",
    "f32": "float32",
    "f64": "float64",
    "fp8": "float8",
    "bf8": "float8",
    "f8": "float8",
    "i8": "int8",
    "iu8": "int8",
    "iu4": "int4",
}
_MMA_MULTIPLY_ADDS = 16 * 8 * 16
_TEXTURE_PITCH = 2**14  # texels per row; the source does not say


Handler = Callable[[Call], Value]
_HANDLERS: list[tuple[re.Pattern[str], Handler]] = []


def _handles(pattern: str) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        _HANDLERS.append((re.compile(pattern), handler))
        return handler

    return register


def call_builtin(call: Call) -> Value:
    """Execute a function that has no body."""
    return _handler(call.name)(call)


@lru_cache(1024)
def _handler(name: str) -> Handler:
    return next((found for pattern, found in _HANDLERS if pattern.fullmatch(name)), mathematics)


LANE = make("mod", FLAT_THREAD, WARP_SIZE)
_POSITIONS = {
    "get_local_linear_id": FLAT_THREAD,
    "get_sub_group_size": WARP_SIZE,
    "get_max_sub_group_size": WARP_SIZE,
    "get_sub_group_local_id": LANE,
    "__lane_id": LANE,
    "get_sub_group_id": make("div", FLAT_THREAD, WARP_SIZE),
    "get_num_sub_groups": make("div", BLOCK_THREADS + WARP_SIZE - 1, WARP_SIZE),
}
_GEOMETRY: dict[str, Callable[[int], Term]] = {
    "get_local_id": lambda axis: THREADS[axis],
    "get_group_id": lambda axis: BLOCKS[axis],
    "get_local_size": lambda axis: BLOCK[axis],
    "get_enqueued_local_size": lambda axis: BLOCK[axis],
    "get_num_groups": lambda axis: GRID[axis],
    "get_global_size": lambda axis: GRID[axis] * BLOCK[axis],
    "get_global_offset": lambda axis: ZERO,
    "get_global_id": lambda axis: BLOCKS[axis] * BLOCK[axis] + THREADS[axis],
}


@_handles("|".join(_GEOMETRY))
def _geometry(call: Call) -> Value:
    (axis,), of = call.scalars, _GEOMETRY[call.name]
    other = make("select", truth(axis - 1), of(2), of(1))
    return (call.machine.compute(make("select", truth(axis), other, of(0))),)


@_handles("|".join(_POSITIONS))
def _position(call: Call) -> Value:
    return (_POSITIONS[call.name],)


@_handles(r"work_group_(reduce|scan|broadcast)\w*")
def _collective(call: Call) -> Value:
    """Five steps within each warp, a barrier, and five across the warps."""
    call.machine.barrier()
    steps = 0 if "broadcast" in call.name else 10
    return call.opaque((("shuffle", steps or 1), (call.result.precision, steps)), per_thread=True)


@_handles(
    "__syncthreads.*|__builtin_amdgcn_s_barrier|(work_group_)?barrier|work_group_(all|any)|wait_group_events"
)
def _barrier(call: Call) -> Value:
    call.machine.barrier()
    return () if call.result.kind == "void" else call.opaque(ONE_INT)


@_handles(
    "__syncwarp|sub_group_barrier|__threadfence.*|(read_|write_)?mem_fence|atomic_work_item_fence"
    "|__builtin_amdgcn_(wave_barrier|fence|sched_\\w+|s_waitcnt|s_setprio|iglp_opt)"
)
def _fence(call: Call) -> Value:
    call.machine.writes.append(None)
    return ()


# Diagnostics and hints do no work in a run that is being timed.
@_handles(
    "printf|__nanosleep|__trap|__brkpt|prefetch|__assume|__builtin_(assume|unreachable|trap|prefetch)"
)
def _nothing(call: Call) -> Value:
    if call.name in ("printf", "__nanosleep"):
        call.machine.note(f"the time that {call.name} takes is left out")
    return () if call.result.kind == "void" else (ZERO,)


@_handles("__builtin_(expect|assume_aligned|addressof)|to_(global|local|private)|__cvta_\\w+")
def _identity(call: Call) -> Value:
    return call.arguments[0]


@_handles("__ld(g|ca|cg|cs|lu|cv)|__builtin_nontemporal_load")
def _cached_load(call: Call) -> Value:
    return call.machine.load(Place(call.scalars[0], call.result), read_only=call.name == "__ldg")


@_handles("__st(wb|cg|cs|wt)")
def _cached_store(call: Call) -> Value:
    call.machine.store(Place(call.scalars[0], call.types[1]), call.arguments[1])
    return ()


@_handles(r"v(load|store)a?(_half)?\d*(_rt.)?")
def _vector_access(call: Call) -> Value:
    """Such a pointer is only known to be aligned to one element, so elements move one by one."""
    element, is_load = call.types[-1].element, call.name.startswith("vload")
    count = len(call.result.scalars if is_load else call.arguments[0])
    start = call.scalars[-1] + call.scalars[-2] * (count * element.size)
    places = [Place(start + i * element.size, element) for i in range(count)]
    if is_load:
        return tuple(call.machine.load(place)[0] for place in places)
    for place, value in zip(places, call.arguments[0], strict=True):
        call.machine.store(place, (value,))
    return ()


@_handles(r"(unsafeA|a)tomic[A-Z]\w+|atom(ic)?_\w+")
def _atomic(call: Call) -> Value:
    return (
        call.machine.atomic(
            call.scalars[0],
            call.types[0].element,
            call.scalars[1:],
            combines=not re.search("Exch|CAS|Inc|Dec|xchg|exchange", call.name),
        ),
    )


@_handles(r"__kc_(tex|surface_write)|(read|write)_image\w+")
def _texture(call: Call) -> Value:
    machine, is_write = call.machine, "write" in call.name
    at = -2 if is_write else -1
    coordinates, kind = call.arguments[at], call.types[at]
    if kind.scalars[0][1].kind == "float":
        coordinates = tuple(make("trunc", value) for value in coordinates)
    texel = call.types[-1] if is_write else call.result
    buffer = machine.buffer_of(call.arguments[0][0])
    address = call.arguments[0][0] if buffer.space == "texture" else _ANY_TEXTURE
    for axis, value in enumerate(coordinates[:3]):
        address += value * (texel.size * _TEXTURE_PITCH**axis)
    values = (
        call.arguments[-1]
        if is_write
        else tuple(unknown(t, ("texel", i), address, op="load") for i, t in texel.scalars)
    )
    buffer, width = machine.buffer_of(address), min(texel.size, 16)
    verb: Literal["load", "store"] = "store" if is_write else "load"
    machine.emit(Access(verb, buffer, address, width, machine.line, values, read_only=True))
    return () if is_write else values


_ANY_TEXTURE = term("base", data=Buffer("(texture)", "texture"))


@_handles(
    r"__shfl\w*|__(all|any|ballot|match_\w+|reduce_\w+)(_sync)?|sub_group_\w+"
    r"|__builtin_amdgcn_(ds_\w+|readlane|mov_dpp|update_dpp)"
)
def _shuffle(call: Call) -> Value:
    words = max(call.result.size // 4, 1)
    is_vote = re.match("__(all|any|ballot)", call.name)
    if call.name in ("__shfl", "__shfl_sync") and (known := _from_lane(*call.scalars[-3:])):
        return (call.machine.compute(known, (("shuffle", words),)),)
    return call.opaque(ONE_INT if is_vote else (("shuffle", words),), per_thread=True)


def _from_lane(value: Term, lane: Term, width: Term) -> Term | None:
    """Another lane's value, where that is a formula of its position, such as the warp's number."""
    if value.unknown or lane.unknown or varies(value, "phi", "counter"):
        return None
    width = WARP_SIZE if width is ZERO else width
    source = FLAT_THREAD - make("mod", FLAT_THREAD, width) + make("mod", lane, width)
    row = make("div", source, BLOCK[0])
    moved = {
        THREADS[0]: make("mod", source, BLOCK[0]),
        THREADS[1]: make("mod", row, BLOCK[1]),
        THREADS[2]: make("div", row, BLOCK[1]),
    }
    # A term of its own, so that the shuffle is not merged with the value's own computation.
    return term("max", Substitution(moved)(value), const(-(2**62)))


@_handles("__builtin_amdgcn_readfirstlane")
def _first_lane(call: Call) -> Value:
    return call.arguments[0]


@_handles("__builtin_(inf|huge_val|nan)f?|nanf?")
def _not_finite(call: Call) -> Value:
    return (fconst(math.nan if "nan" in call.name else math.inf),)


@_handles("__activemask")
def _all_lanes(call: Call) -> Value:
    return (make("select", truth(WARP_SIZE - 32), const(-1), const(2**32 - 1)),)


@_handles(r"__v[a-z]+[24]|__fns")
def _packed_integers(call: Call) -> Value:
    """Since Maxwell, all but the absolute difference are a few ordinary instructions."""
    return call.opaque((("int", 1 if re.match("__v(absdiffu|sadu)4", call.name) else 4),))


@_handles("__kc_draw")
def _random_bits(call: Call) -> Value:
    return call.opaque((("int", 10),), per_thread=True)


@_handles("__kc_note_seeding")
def _seeding(call: Call) -> Value:
    call.machine.note("the time that curand_init takes to skip ahead is left out")
    return ()


@_handles("__kc_grid_sync")
def _grid_barrier(call: Call) -> Value:
    call.machine.barrier(is_for_grid=True)
    return ()


def read_clock(machine: Machine, kind: Type) -> Term:
    """Time passes by a fixed step in each iteration, so a loop that polls it is solved as any."""
    machine.observed.add(machine.compute(machine.fresh(kind), ONE_INT))
    return sum((counter * CLOCK_STEP for counter, _ in machine.loops), ZERO)


@_handles("clock(64)?|__builtin_readcyclecounter")
def _clock(call: Call) -> Value:
    return (read_clock(call.machine, call.result),)


@_handles(r"get_image_\w+")
def _query(call: Call) -> Value:
    return call.opaque(ONE_INT)


@_handles("__kc_mma")
def _matrix_multiply(call: Call) -> Value:
    size, position, *inputs = call.scalars
    element, steps = MATRIX_TYPES[position.data], max(size.data // _MMA_MULTIPLY_ADDS, 1)
    value = multiply(call.machine, element, size, tuple(inputs), instructions=steps)
    return (unknown(call.result, 0, value),)


@_handles(AMD_MATRIX_BUILTINS)
def _amd_matrix_multiply(call: Call) -> Value:
    """Its name holds the type of the sums, the shape and the type of the inputs."""
    found = re.search(
        r"_(\w+?)_(\d+)x(\d+)x(\d+)_?([a-z]+\d+)", call.name.removeprefix("__builtin_amdgcn")
    )
    if not found or found[5] not in _AMD_ELEMENTS:
        call.machine.fail(f"cannot analyse {call.name}.")
    m, n, k = (int(size) for size in found.groups()[1:4])
    element = _AMD_ELEMENTS[found[5]] + NARROW_SUMS * (
        found[1].endswith("_f16") and found[5] == "f16"
    )
    # An operation on small matrices does several at once, as many as the lanes hold sums for.
    held = len(call.result.scalars) * 64 if "mfma" in call.name else 0
    size = max(held, m * n) * k // (2 if "smfmac" in call.name else 1)
    value = multiply(call.machine, element, const(size), call.scalars)
    return tuple(unknown(kind, at, value) for at, kind in call.result.scalars)


@_handles("__kc_is_shared")
def _is_shared(call: Call) -> Value:
    return (const(call.machine.buffer_of(call.scalars[0]).space == "shared"),)


@_handles("__kc_narrow(_in_software)?")
def _narrow(call: Call) -> Value:
    return call.opaque((("int", 20),) if "software" in call.name else (("convert", 1),))


@_handles(r"__\w+_as_\w+|__double2(hi|lo)int|__hiloint2double")
def _bits(call: Call) -> Value:
    return reinterpret(call.scalars, call.result)


@_handles(
    r"convert_\w+|__(u?int|u?ll|float|double|half|bfloat16)2(u?int|u?ll|float|double|half|bfloat16)(_r.)?"
)
def _convert(call: Call) -> Value:
    return convert(call.machine, call.arguments[0], call.types[0], call.result)


@_handles("select")
def _select(call: Call) -> Value:
    return tuple(
        call.machine.compute(make("select", truth(test), yes, no), ONE_INT)
        for no, yes, test in call.lanes()
    )


@_handles("shuffle2?")
def _permute(call: Call) -> Value:
    sources, mask = call.scalars[: -len(call.arguments[-1])], call.arguments[-1]
    if all(index.op == "const" for index in mask):
        return tuple(sources[index.data % len(sources)] for index in mask)
    return call.opaque((("int", len(mask) * len(sources)),))


@_handles("any|all")
def _any(call: Call) -> Value:
    result = truth(call.scalars[0])
    for value in call.scalars[1:]:
        result = make("either" if call.name == "any" else "both", result, truth(value))
    return (call.machine.compute(result, ONE_INT),)


@_handles(r"(fast_)?(dot|length|distance|normalize|cross)")
def _geometric(call: Call) -> Value:
    precision, count = call.types[0].scalars[0][1].precision, len(call.arguments[0])
    passes = 1 if call.name.endswith(("dot", "length")) else 2
    roots = 0 if call.name in ("dot", "cross") else 1
    return call.opaque(((precision, count * passes), ("sfu", roots)))


@_handles("sincosf?|__sincosf|sincospif?|frexpf?|modff?|fract")
def _two_results(call: Call) -> Value:
    kind = call.types[0]
    is_fast = call.name[0] == "_" or (
        call.machine.options.fast_math and kind.scalars[0][1].size < 8
    )
    precision = kind.scalars[0][1].precision
    cost = (
        ((precision, 2), ("sfu", 2)) if is_fast else ((precision, 20), ("int", 16), ("convert", 2))
    )
    value = call.machine.compute(unknown(kind.scalars[0][1], call.name, *call.arguments[0]), cost)
    for pointer, pointer_type in zip(call.arguments[1:], call.types[1:], strict=True):
        place = Place(pointer[0], pointer_type.element)
        call.machine.store(place, reinterpret((value,), place.type))
    return () if call.result.kind == "void" else reinterpret((value,), call.result)
