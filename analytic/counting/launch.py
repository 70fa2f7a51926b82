"""From a kernel and its configurations to a Profile."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from kernelcast.analytic.arrays import Array, reject
from kernelcast.analytic.configurations import holds
from kernelcast.analytic.counting.count import Counter
from kernelcast.analytic.counting.numbers import from_numbers
from kernelcast.analytic.counting.table import Table
from kernelcast.analytic.counting.tiles.count import TileCounter
from kernelcast.analytic.errors import KernelcastError
from kernelcast.analytic.frontends import Frontend, frontend_of
from kernelcast.analytic.ir.geometry import CAPABILITY, CLOCK_STEP, CLUSTER
from kernelcast.analytic.ir.terms import AXIS_LEAVES, varies
from kernelcast.analytic.ir.tiles import TileProgram
from kernelcast.analytic.ir.tree import Program
from kernelcast.analytic.kernel import Kernel
from kernelcast.analytic.profile import Profile, gather, rejected
from kernelcast.analytic.recorded import COLD
from kernelcast.analytic.spec.assumptions import DEFAULT_CLUSTER, DEFAULT_TRIPS, assumed_column
from kernelcast.analytic.spec.buffers import size_column
from kernelcast.analytic.spec.expressions import evaluate
from kernelcast.analytic.spec.source import TRITON
from kernelcast.analytic.target import Target
from kernelcast.analytic.tracing import np, one_step

_ROWS_PER_PASS = 16_384
# So long that the polling of all resident warps takes less.
_CLOCK_STEP_CYCLES = 256
# Far beyond any device. Larger launches are refused before anything is allocated for them.
_MAX_THREADS_PER_BLOCK, _MAX_SIZE = 4096, 2**40


def profile(
    kernel: Kernel,
    columns: Mapping[str, Array],
    rows: int,
    target: Target,
    *,
    by_line: bool = False,
    advance: Callable[[int], object] = lambda rows: None,
) -> Profile:
    """Count the configurations. `columns` has every parameter and argument of the kernel."""
    table, problems = launches(kernel, columns, rows, target)
    invalid, valid = np.flatnonzero(problems != ""), np.flatnonzero(problems == "")
    parts = []
    if len(invalid) or not rows:
        parts.append((invalid, rejected(problems[invalid], target.warp_size)))
        advance(len(invalid))
    if kernel.profile and len(valid):
        table = table.take(valid)
        numbers = {key: table.columns[f"profile {key}"] for key in kernel.profile}
        advance(len(valid))
        return gather([*parts, (valid, from_numbers(numbers, table, target))])
    for chosen, program in programs(kernel, table, valid, target, _ROWS_PER_PASS):
        if isinstance(program, str):
            part = rejected(np.full(len(chosen), program), target.warp_size)
        elif isinstance(program, TileProgram):
            with np.errstate(all="ignore"):
                part = TileCounter(program, table.take(chosen), target, by_line=by_line).profile()
        else:
            with np.errstate(all="ignore"):
                counter = Counter(
                    program, table.take(chosen), target, kernel.language, by_line=by_line
                )
                part = counter.profile()
        parts.append((chosen, part))
        advance(len(chosen))
    return gather(parts)


def programs(
    kernel: Kernel, table: Table, rows: Array, target: Target, most: int
) -> Iterator[tuple[Array, Program | str]]:
    """Up to `most` of these rows at a time, with their program or with why there is none."""
    if not len(rows):
        return
    # An argument of Triton's may be a constexpr, or decide one through a heuristic.
    args = [*kernel.args, *kernel.derived] if kernel.language == TRITON else []
    parameters = {name: table.columns[name][rows] for name in (*kernel.parameters, *args)}
    frontend = frontend_of(kernel, target)
    found: Iterable[tuple[Array, Program | str]] = (
        frontend.programs(parameters, len(rows))
        if len(rows) > 1
        else [(np.arange(1), _program_of(frontend, parameters))]
    )
    for group, program in found:
        own = rows[group]
        for test, reason in [] if isinstance(program, str) else program.requirements:
            if not varies(test, "arg", "launch", *AXIS_LEAVES):  # the compiler refuses these rows
                fails = table[test][own] == 0
                if fails.any():
                    yield own[fails], reason
                    own = own[~fails]
        for start in range(0, len(own), most):
            yield own[start : start + most], program


@one_step
def _program_of(frontend: Frontend, row: dict[str, Array]) -> Program | str:
    ((_, program),) = frontend.programs(row, 1)
    return program


def launches(
    kernel: Kernel, columns: Mapping[str, Array], rows: int, target: Target
) -> tuple[Table, Array]:
    """The table with each launch's geometry, and what is wrong with each launch."""
    values: dict[str, Any] = {**kernel.defines, **columns}
    problems = np.full(rows, "", dtype=object)

    def computed(size: float | str) -> Array:
        return np.full(rows, evaluate(size, values) if isinstance(size, str) else size, float)

    for restriction in kernel.restrictions:
        reject(problems, ~holds(restriction, values), f"the restriction {restriction!r} is not met")
    table = dict(columns)
    sizes = {"launch.shared_bytes": kernel.shared_bytes}
    for kind, shape in (("block", kernel.block), ("grid", kernel.grid)):
        if not shape and f"launch.{kind}_x" not in columns:
            what = "threads in a block" if kind == "block" else "blocks in the grid"
            raise KernelcastError(
                f"{kernel.label} has no {kind}. Give the {what}, such as {kind} = [256]."
            )
        sizes |= {
            f"{kind}.{axis}": size for axis, size in zip("xyz", shape or [0, 1, 1], strict=True)
        }
    for name, size in sizes.items():
        # A profiler's record of the launch takes the place of the spec's.
        recorded = columns.get(name if "launch" in name else f"launch.{name.replace('.', '_')}")
        least = 0 if name == "launch.shared_bytes" else 1
        if recorded is None and isinstance(size, int) and least <= size <= _MAX_SIZE:
            table[name] = np.full(rows, size)
            continue
        number = computed(size)
        if recorded is not None:
            number = np.where(np.isnan(recorded), number, recorded)
        reject(
            problems,
            number != np.rint(number),
            f"{name} = {size} is not a whole number; round it with ceil()",
        )
        is_sane = (number >= least) & (number <= _MAX_SIZE)
        reject(problems, ~is_sane, f"{name} = {size} is out of range")
        table[name] = np.where(is_sane, number, least).astype(np.int64)
    threads = 1.0 * table["block.x"] * table["block.y"] * table["block.z"]
    reject(problems, threads > _MAX_THREADS_PER_BLOCK, "the block has too many threads")
    for key, amount in kernel.profile.items():
        table[f"profile {key}"] = number = computed(amount)
        reject(problems, ~(number >= 0), f"profile.{key} = {amount} is negative or undefined")
    stated_cold = columns.get(COLD, np.full(rows, np.nan))
    table[COLD] = np.where(np.isnan(stated_cold), kernel.cache == "cold", stated_cold != 0)
    table[CLOCK_STEP.data] = np.full(rows, _CLOCK_STEP_CYCLES)
    table[CAPABILITY.data] = np.full(rows, target.capability)
    table["warp size"] = np.full(rows, target.warp_size)
    table[assumed_column("trips", None)] = np.full(rows, DEFAULT_TRIPS)
    counts = {size_column(name): size for name, size in kernel.buffer_bytes.items()}
    for position, one in enumerate(kernel.assume):
        counts |= {assumed_column(key, position): size for key, size in one.amounts.items()}
    clusters = (one.cluster for one in kernel.assume if one.cluster)
    counts[CLUSTER.data] = next(clusters, DEFAULT_CLUSTER)
    for name, count in counts.items():
        table[name] = np.rint(np.nan_to_num(computed(count)))
    given = {name: np.full(rows, one.values.nbytes) for name, one in kernel.data.items()}
    given |= {name: table[size_column(name)] for name in kernel.buffer_bytes}
    table["all buffers"] = sum(given.values(), np.zeros(rows))
    return Table(table, rows), problems
