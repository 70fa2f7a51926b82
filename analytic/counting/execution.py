"""How often each part of a program runs, and what its requests look like."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import lru_cache
from typing import Any

from kernelcast.analytic.arrays import Array, distinct_rows, quotient, reject
from kernelcast.analytic.counting.controls import control, control_leaves
from kernelcast.analytic.counting.sampler import EFFORT, TOLERANCE, Sampler
from kernelcast.analytic.counting.samples import sample
from kernelcast.analytic.counting.table import Table, columns_behind
from kernelcast.analytic.executor.loaded import GUESSED_TRIPS
from kernelcast.analytic.ir.evaluate import MAX_STEPS, guessed
from kernelcast.analytic.ir.semantics import ENDLESS
from kernelcast.analytic.ir.terms import FALSE, Term, is_fixed, leaves_of
from kernelcast.analytic.ir.tree import Access, Branch, Line, Loop, Path, Region
from kernelcast.analytic.target import Target
from kernelcast.analytic.tracing import np


@dataclass(frozen=True)
class Frequency:
    """Executions of the end of a path, on average for each warp and each thread of the launch."""

    warps: Array
    threads: Array
    # The most for one warp over the mean, and that warp's block and number, as 4 x rows.
    peak: Array
    place: Array


class Execution:
    """Runs one program over a table of configurations."""

    def __init__(self, table: Table, target: Target) -> None:
        self.table = table
        self.target = target
        self.problems = np.full(table.rows, "", dtype=object)
        # What was assumed, and in which rows.
        self.notes: dict[str, Array] = {}
        ones, nowhere = np.ones(table.rows), np.zeros((4, table.rows), dtype=np.int64)
        self._sampled: dict[Path, Frequency] = {(): Frequency(ones, ones, ones, nowhere)}
        self._frequencies: dict[Path, Frequency] = {}
        self._trips: dict[tuple[Path, bool], Array] = {}

    def reject(self, rows: Array, reason: str) -> None:
        reject(self.problems, rows, reason)

    def note(self, rows: Array, text: str) -> None:
        if np.count_nonzero(rows):
            self.notes[text] = self.notes.get(text, False) | rows

    def happens(self, path: Path, condition: Term, line: Line) -> Array:
        """In which rows the condition holds for some thread at the end of the path."""
        return self.frequency((*path, Branch(condition, line))).warps > 0

    def is_seen(self, path: Path, condition: Term, line: Line) -> Array:
        """As `happens`, from one small sample. It may miss what is rare."""
        needed, factor = self._split((*path, Branch(condition, line)), ())
        if needed not in self._sampled:
            self._sample(needed, (), {}, effort=0 if condition is control(needed[-1]) else EFFORT)
        return np.asarray(self._sampled[needed].warps * factor > 0)

    def check(self, path: Path) -> None:
        """Note the rows in which the region that ends the path could not be solved."""
        region = path[-1]
        if (doubt := guessed(control(region), is_trips=isinstance(region, Loop))) is not FALSE:
            text = "how often this branch is taken follows from a loop that has no closed form"
            if isinstance(region, Loop):
                text = f"the loop's end could not be found; assumed, and at least {MAX_STEPS} trips"
            self.note(self.happens(path[:-1], doubt, region.line), f"{region.line}: {text}")

    def assumptions(self, always: Sequence[str]) -> Array:
        """For each row these notes and its own, one to a line."""
        first, group = distinct_rows(list(self.notes.values()), self.table.rows)
        own = ([text for text, rows in self.notes.items() if rows[row]] for row in first)
        texts: Array = np.array(["\n".join([*always, *notes]) for notes in own], dtype=object)[
            group
        ]
        return texts

    def frequency(self, path: Path) -> Frequency:
        if path not in self._frequencies:
            needed, factor = self._split(path, ())
            if needed not in self._sampled:
                self._sample(needed, (), {})
            sampled = self._sampled[needed]
            self._frequencies[path] = Frequency(
                sampled.warps * factor, sampled.threads * factor, sampled.peak, sampled.place
            )
        return self._frequencies[path]

    def trips(self, path: Path, *, by_thread: bool = False) -> Array:
        """The mean trip count of the loop that ends the path."""
        if (path, by_thread) not in self._trips:
            inner, outer = self.frequency(path), self.frequency(path[:-1])
            self._trips[path, by_thread] = (
                quotient(inner.threads, outer.threads)
                if by_thread
                else quotient(inner.warps, outer.warps)
            )
        return self._trips[path, by_thread]

    def requests(
        self, path: Path, accesses: Sequence[Access], widths: dict[Access, Array]
    ) -> dict[Access, Array]:
        """Means for each request: sectors, lines and L1 passes; or wavefronts and their ideal.

        For an atomic, the third is the most lanes on one word.
        """
        needed, _ = self._split(path, accesses)
        return self._sample(needed, accesses, widths)

    def _split(self, path: Path, accesses: Sequence[Access]) -> tuple[Path, Any]:
        """Regions that are the same for all threads are a plain factor, and need no sampling."""
        used = control_leaves(path) | leaves_of(access.address for access in accesses)
        needed: list[Region] = []
        factor: Any = 1.0
        for region in path:
            value = control(region)
            if not is_fixed(value) or (isinstance(region, Loop) and region.counter in used):
                needed.append(region)
            elif isinstance(region, Branch):
                factor = factor * (self.table.evaluate(value) != 0)
            else:
                trips = self.table.evaluate(value)
                if np.count_nonzero(endless := trips >= ENDLESS // 2):
                    self.reject(endless & (factor > 0), _never_ends(region))
                    trips = np.where(endless, 0, trips)
                factor = factor * (trips * (trips > 0))
        return tuple(needed), factor

    def _sample(
        self,
        path: Path,
        accesses: Sequence[Access],
        widths: dict[Access, Array],
        effort: int = EFFORT,
    ) -> dict[Access, Array]:
        """`effort` is the most that it takes."""
        leaves = control_leaves(path) | leaves_of(access.address for access in accesses)
        table, group = self.table.distinct(leaves)
        used = {a: sorted(set(widths[a].tolist())) if a in widths else [a.width] for a in accesses}
        whole = sample(Sampler(self.target, path, used, effort), table, columns_behind(leaves))
        if self.table.rows > 1:
            whole = {key: values[..., group] for key, values in whole.items()}
        if path and effort:
            text = "how often this runs was sampled, and may be off by more than 5%"
            self.note(whole["error"] > 2 * TOLERANCE, f"{path[-1].line}: {text}")
        for depth in sorted(set(whole["endless"].tolist()) - {0}):
            self.reject(whole["endless"] == depth, _never_ends(path[depth - 1]))
        self._sampled.setdefault(path, Frequency(*(whole[one.name] for one in fields(Frequency))))
        costs = {}
        for position, (access, (first, *others)) in enumerate(used.items()):
            costs[access] = whole[position, first]
            for width in others:
                is_own = widths[access] == width
                costs[access] = np.where(is_own, whole[position, width], costs[access])
        return costs


@lru_cache(maxsize=1024)
def is_certain(path: Path) -> bool:
    """Whether no probability and no guessed trip count decides how often its end is reached."""
    return not any(control(one).unknown or GUESSED_TRIPS in control(one).leaves for one in path)


def _never_ends(loop: Region) -> str:
    return f"{loop.line}: the loop does not end"
