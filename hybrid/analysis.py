"""Runs a device's analytic model over a table of configurations."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

from kernelcast.analytic.arrays import Array, distinct_rows, row_count
from kernelcast.analytic.configurations import complete, whole_space
from kernelcast.analytic.errors import KernelcastError
from kernelcast.analytic.frontends import frontend_of
from kernelcast.analytic.kernel import Kernel
from kernelcast.analytic.spec.names import spelling
from kernelcast.analytic.tracing import np
from kernelcast.features.hooks import DOUBTFUL, FEATURE, REQUIRED, Device, FeatureExtractor, Request
from kernelcast.features.registry import registry
from kernelcast.parallel import stream
from kernelcast.progress import progress

if TYPE_CHECKING:
    import pandas as pd

Configs: TypeAlias = "pd.DataFrame | Mapping[str, Any] | Sequence[Mapping[str, Any]] | None"
DeviceLike: TypeAlias = str | os.PathLike[str] | Device

# Columns in a user's table that replace an estimate.
EXACT = ("registers", "spill_bytes")
_ROWS_PER_REQUEST = 65_536
_SMALLEST_PIECE, _LARGEST_PIECE = 2048, _ROWS_PER_REQUEST // 3
# A parse takes about as long as counting this many rows.
_ROWS_PER_PARSE = 500


@dataclass(frozen=True)
class Configurations:
    """A column for each parameter and argument, and the user's own index."""

    columns: dict[str, Array]
    rows: int
    # The columns that results repeat: the parameters, and the arguments that the user's table set.
    shown: tuple[str, ...]
    index: Any = None
    # Which rows are known to have run, so that no estimate rules them out.
    ran: Array | None = None

    def take(self, rows: Any) -> "Configurations":
        chosen = np.arange(self.rows)[rows]
        columns = {name: column[rows] for name, column in self.columns.items()}
        index = chosen if self.index is None else self.index[rows]
        ran = None if self.ran is None else self.ran[rows]
        return Configurations(columns, len(chosen), self.shown, index, ran)

    def having_run(self, ran: Array | bool = True) -> "Configurations":
        return replace(self, ran=np.broadcast_to(ran, self.rows))

    def keys(self, names: Sequence[str]) -> list[tuple[Any, ...]]:
        """Each row's values in these columns."""
        columns = [self.columns[name].tolist() for name in names]
        return list(zip(*columns, strict=True)) if columns else [()] * self.rows

    def without(self, names: Collection[str]) -> "Configurations":
        return replace(self, columns={n: c for n, c in self.columns.items() if n not in names})

    def labelled(self, results: Mapping[str, Array]) -> dict[str, Array]:
        return {**{name: self.columns[name] for name in self.shown}, **results}

    def frame(self, results: Mapping[str, Array]) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.labelled(results), index=self.index)


def check_kernel(kernel: object) -> None:
    if not isinstance(kernel, Kernel):
        raise KernelcastError(
            f"Expected a Kernel, not {kernel!r}. kernelcast.load_kernel reads a spec."
        )


def configurations(kernel: Kernel, configs: Configs, source: str = "configs") -> Configurations:
    """Read any of the forms that `configs` may take."""
    check_kernel(kernel)
    index = None
    if configs is None:
        given = whole_space(kernel)
        rows = row_count(given)
    elif isinstance(configs, Mapping) and all(np.ndim(value) == 0 for value in configs.values()):
        given, rows = {name: np.array([value]) for name, value in configs.items()}, 1
    else:
        import pandas as pd

        try:
            frame = (
                configs.to_frame().T if isinstance(configs, pd.Series) else pd.DataFrame(configs)
            )
        except (TypeError, ValueError) as error:
            raise KernelcastError(
                f"{source} must be a DataFrame, a dict or a list of dicts: {error}"
            ) from None
        if frame.columns.has_duplicates:
            raise KernelcastError(f"{source}: two columns have the same name.")
        given = {str(name): column.to_numpy() for name, column in frame.items()}
        rows, index = len(frame), frame.index
    columns = complete(kernel, given, rows, source)
    spelt = set(map(spelling, given))
    shown = (*kernel.parameters, *(name for name in kernel.args if spelling(name) in spelt))
    return Configurations(columns, rows, shown, index)


def in_pieces(
    job: Callable[[Configurations], dict[str, Array]], kernel: Kernel, configs: Configurations
) -> dict[str, Array]:
    """The columns that a job returns. A large table is shared among the cores."""
    if configs.rows <= _ROWS_PER_REQUEST:
        return job(configs)
    # Rows that take the same #if branches stay together, so that each is parsed once.
    branching = frontend_of(kernel).branching_parameters() if kernel.bundle.files else []
    keys = [configs.columns[name] for name in branching]
    parse = distinct_rows(keys, configs.rows)[1]
    order = np.argsort(parse, kind="stable")
    # Many values may share a branch, so the parses count for at most as much as the rows.
    per_parse = min(_ROWS_PER_PARSE, configs.rows // (parse.max() + 1))
    work = np.arange(configs.rows) + parse[order] * per_parse
    pieces = np.split(order, work.searchsorted(list(_cuts(work[-1]))))
    pieces = [piece for piece in pieces if len(piece)]
    # A library's rows take less time than starting other processes would.
    parts, run = [], map if kernel.library else stream
    with progress(f"Analysing {kernel.label}", configs.rows) as advance:
        for rows, part in zip(pieces, run(job, map(configs.take, pieces)), strict=True):
            parts.append(part)
            advance(len(rows))
    back = np.argsort(order)
    return {
        name: np.concatenate([part.pop(name) for part in parts])[back] for name in list(parts[0])
    }


def _cuts(work: int) -> Iterator[int]:
    """The last pieces are smaller, so that the cores finish together."""
    done, cores = 0, os.cpu_count() or 1
    while done < work:
        done += min(max((work - done) // (3 * cores), _SMALLEST_PIECE), _LARGEST_PIECE)
        yield done


def extract(
    kernel: Kernel,
    configs: Configurations,
    device: Device,
    extractor: FeatureExtractor | None = None,
) -> dict[str, Array]:
    """All of an extractor's columns. A row that is not feasible has no time."""
    extractor = extractor or registry().extractor(kernel, device)
    return in_pieces(partial(_extract, extractor, kernel, device), kernel, configs)


def _extract(
    extractor: FeatureExtractor, kernel: Kernel, device: Device, configs: Configurations
) -> dict[str, Array]:
    with progress(f"Analysing {kernel.label}", configs.rows) as advance:
        request = Request(kernel, configs.columns, configs.rows, device, advance)
        found = extractor.extract(request)
    if missing := [name for name in REQUIRED if name not in found]:
        raise KernelcastError(f"The extractor {extractor.name!r} returned no {missing[0]} column.")
    table = {name: np.asarray(column) for name, column in found.items()}
    if configs.ran is not None and DOUBTFUL in table:
        table["feasible"] = table["feasible"] | (table[DOUBTFUL] & configs.ran)
        table["reason"] = np.where(table["feasible"], "", table["reason"])
    feasible = table["feasible"]
    if not feasible.all():
        table["bottleneck"] = np.where(feasible, table["bottleneck"], "")
        for name, column in table.items():
            if name.startswith("flag."):
                table[name] = column & feasible
            elif column.dtype.kind in "iuf" and not name.startswith("resource."):
                table[name] = np.where(feasible, column, np.nan)
    return table


def analyze(
    kernel: Kernel, configs: Configs = None, *, device: DeviceLike | None = None
) -> "pd.DataFrame":
    """Run the analytic models alone: time, bottleneck, cycles, flags, counts and resources."""
    table = configurations(kernel, configs)
    if not (device := device or kernel.part):
        raise KernelcastError("Name the device.")
    columns = extract(kernel, table, registry().device(device))
    return table.frame(
        {name: c for name, c in columns.items() if not name.startswith((FEATURE, DOUBTFUL))}
    )
