"""rocprof CSV of versions 1 to 3: kernel traces and counter collections."""

import pandas as pd

from kernelcast.analytic.spec.names import spelling
from kernelcast.datasets.readers.columns import ToolTable, blocks, flat_launch
from kernelcast.datasets.runs import BLOCK, GRID

_START, _END = ("starttimestamp", "beginns"), ("endtimestamp", "endns")
_GRID, _BLOCK = ("gridsize", "grd"), ("workgroupsize", "wgr")
_COMPILED = {
    **dict.fromkeys(("vgpr", "archvgpr", "vgprcount"), "registers"),
    **dict.fromkeys(
        ("scr", "scratchperworkitem", "scratchsize", "privatesegmentsize"), "spill_bytes"
    ),
    # rocprof does not tell static from dynamic shared memory.
    **dict.fromkeys(
        ("lds", "ldsperworkgroup", "ldsblocksize", "groupsegmentsize"), "resource.lds_bytes"
    ),
}
_NOT_COUNTERS = {
    *(*_START, *_END, *_GRID, *_BLOCK, *_COMPILED),
    *(size + axis for size in (_GRID[0], _BLOCK[0]) for axis in "xyz"),
    *[
        "index",
        "kind",
        "kernelname",
        "queueindex",
        "pid",
        "tid",
        "sgpr",
        "sgprcount",
        "accumvgpr",
        "accumvgprcount",
        "wavesize",
        "fbar",
        "sig",
        "obj",
        "dispatchns",
        "completens",
        "durationns",
        "countername",
        "countervalue",
    ],
}


def is_header(keys: set[str]) -> bool:
    return "kernelname" in keys and bool(keys & {"beginns", "grd", "dispatchid", "agentid"})


def read_csv(table: ToolTable) -> pd.DataFrame:
    """Return a run per dispatch."""
    if not table.has(*_START):
        raise table.source.error(
            "this rocprof file has no timestamps, and so no times. Use the file that "
            "--kernel-trace or --timestamp on writes"
        )
    # The runtime's own copies and fills run as kernels.
    table.drop(table.text("kernelname").str.startswith("__amd_rocclr_"), "copy")
    suffix = r"\s*(?:\.kd|\(\.kd\)|\[clone \.kd\])$"
    runs = pd.DataFrame({"kernel": table.text("kernelname").str.replace(suffix, "", regex=True)})
    runs["time_ms"] = (table.numbers(*_END) - table.numbers(*_START)) / 1e6
    # A spreadsheet keeps a few digits of a timestamp, so the difference is 0 or far too large.
    rounded = table.text(*_START).str.match(r"\d[.,]?\d{0,11}[eE]", na=False)
    runs.loc[rounded, "status"] = "rounded-timestamps"
    runs = runs.assign(**table.optional(_COMPILED))
    if table.has("gridsizex"):
        for axis, block, grid in zip("xyz", BLOCK, GRID, strict=True):
            runs[block] = table.numbers(f"workgroupsize{axis}")
            runs[grid] = blocks(table.numbers(f"gridsize{axis}"), runs[block])
    elif table.has(*_GRID):
        runs = runs.assign(**flat_launch(table.numbers(*_GRID), table.numbers(*_BLOCK)))
    return _with_counters(table, runs)


def _with_counters(table: ToolTable, runs: pd.DataFrame) -> pd.DataFrame:
    if table.has("countername"):
        # Version 3 writes a row per counter and dispatch.
        dispatch = table.text("dispatchid") + " " + table.text(*_START)
        values = table.numbers("countervalue").groupby([dispatch, table.text("countername")])
        counters = values.sum(min_count=1).unstack().add_prefix("counter.")
        runs = runs[~dispatch.duplicated()]
        return runs.join(counters.reindex(dispatch[runs.index]).set_axis(runs.index))
    # Under a header wider than its rows, no counter is known to stand under its own name.
    if table.cells.iloc[:, -1].isna().all():
        return runs
    names = [name for name in table.others(_NOT_COUNTERS) if not spelling(name).endswith("id")]
    return runs.assign(**{f"counter.{name}": table.typed(name) for name in names})
