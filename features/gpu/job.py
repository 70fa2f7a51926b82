"""A job of several launches on a GPU, which run in turn."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from kernelcast.analytic.arrays import Array, largest
from kernelcast.analytic.configurations import holds
from kernelcast.analytic.recorded import COLD
from kernelcast.analytic.tracing import np
from kernelcast.features.explanation import Explanation
from kernelcast.features.hooks import DOUBTFUL, FEATURE, Request

Extract = Callable[[Request], dict[str, Array]]


def _launches(request: Request) -> Iterator[tuple[Request, Array]]:
    """A request for each launch, and the rows in which it happens."""
    yield request, np.ones(request.rows, dtype=bool)
    # Recorded shapes and exact registers are the first launch's.
    own = {
        name: request.columns[name]
        for name in (*request.kernel.space.names, COLD)
        if name in request.columns
    }
    for kernel, when in request.kernel.followers:
        happens = np.broadcast_to(holds(when, kernel.defines | own), request.rows)
        yield Request(kernel, own, request.rows, request.device), happens


def extract_job(extract: Extract, request: Request) -> dict[str, Array]:
    """Times, cycles and counts add up, and features are means over time. Any launch raises a flag
    or rules the job out. The other columns are the longest launch's.
    """
    if not request.kernel.followers:
        return extract(request)
    tables, happens = zip(*((extract(one), rows) for one, rows in _launches(request)), strict=True)
    stacked = {name: np.array([table[name] for table in tables]) for name in tables[0]}
    times = np.where(happens, stacked["analytic_ms"], 0)
    job = {}
    for name, columns in stacked.items():
        if name.startswith(("cycles.", "count.")) or name.endswith("_ms"):
            job[name] = np.where(happens, columns, 0).sum(axis=0)
        elif name.startswith(FEATURE):
            job[name] = np.where(happens, columns * times, 0).sum(axis=0) / times.sum(axis=0)
        elif name.startswith("flag."):
            job[name] = (columns & happens).any(axis=0)
        else:
            job[name] = columns[times.argmax(axis=0), np.arange(request.rows)]
    reasons, notes = (np.where(happens, stacked[name], "") for name in ("reason", "assumptions"))
    job["reason"] = reasons[(reasons != "").argmax(axis=0), np.arange(request.rows)]
    job["feasible"] = job["reason"] == ""
    job[DOUBTFUL] = (stacked[DOUBTFUL] | (reasons == "")).all(axis=0) & ~job["feasible"]
    job["assumptions"] = np.array(
        ["\n".join(dict.fromkeys("\n".join(filter(None, row)).splitlines())) for row in notes.T],
        dtype=object,
    )
    cycles = {name[7:]: column for name, column in job.items() if name.startswith("cycles.")}
    return job | {"bottleneck": largest(cycles)}


def explain_job(
    explain: Callable[[Request], Explanation], extract: Extract, request: Request
) -> Explanation:
    """Each launch's lines and advice, at its share of the time. Charts are the longest's."""
    if not request.kernel.followers:
        return explain(request)
    launches = [one for one, happens in _launches(request) if happens[0]]
    times = np.array([extract(one)["analytic_ms"][0] for one in launches])
    parts = list(zip(map(explain, launches), (times / times.sum()).tolist(), strict=True))
    return replace(
        parts[times.argmax()][0],
        hot_lines=tuple(
            replace(hot, share=hot.share * share) for one, share in parts for hot in one.hot_lines
        ),
        advice=tuple(
            replace(advice, speedup=1 / (1 - share + share / advice.speedup))
            for one, share in parts
            for advice in one.advice
        ),
    )
