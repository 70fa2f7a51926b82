"""Kernel Tuning Toolkit results: JSON from version 2, CSV from version 1."""

from typing import Any

import pandas as pd

from kernelcast.analytic.spec.names import spelling
from kernelcast.datasets.readers.columns import ToolTable, flat_launch
from kernelcast.datasets.readers.numbers import to_numbers
from kernelcast.datasets.readers.source import Source
from kernelcast.datasets.readers.tuners import parameter_table
from kernelcast.datasets.readers.units import stated_per_ms
from kernelcast.datasets.runs import BLOCK, GRID

# KTT uses OpenCL's terms: its local memory is CUDA's shared, and its private is CUDA's local.
_COMPILATION = {
    "RegistersCount": "registers",
    "LocalMemorySize": "static_shared_bytes",
    "PrivateMemorySize": "spill_bytes",
}
_DURATION = ("computationduration", "kernelduration")
_NOT_PARAMETERS = {
    *map(spelling, _COMPILATION),
    *("kernelname", *_DURATION, "totalduration", "status", "globalsize", "localsize"),
    *("maximumworkgroupsize", "constantmemorysize"),
}
_FIRST_COUNTERS = ("dram_utilization", "achieved_occupancy", "wavefronts")


def recognises(document: dict[str, Any]) -> bool:
    return "Results" in document and "Metadata" in document


def read(source: Source, document: dict[str, Any]) -> pd.DataFrame:
    """Return a run per result."""
    metadata, results = document["Metadata"], document["Results"]
    scale = stated_per_ms(source, metadata.get("TimeUnit"), "Metadata")
    configurations = [{p["Name"]: p["Value"] for p in r["Configuration"] or []} for r in results]
    runs = parameter_table(source, configurations)
    # A failed run names only the user's label for the kernel, not the function in the source.
    functions, rows = {}, []
    for result in results:
        row = {"time_ms": float(result["TotalDuration"]) / scale, "status": result["Status"]}
        # A run of several launches has no single geometry.
        if len(result["ComputationResults"]) == 1:
            (computation,) = result["ComputationResults"]
            functions[result["KernelName"]] = computation["KernelFunction"]
            row |= _computation(computation, metadata.get("ComputeApi"))
        rows.append(row)
    return runs.join(pd.DataFrame(rows, runs.index)).assign(
        device=metadata.get("Device"),
        kernel=[functions.get(result["KernelName"], result["KernelName"]) for result in results],
    )


def _computation(computation: dict[str, Any], api: str | None) -> dict[str, Any]:
    row = {}
    for axis, block, grid in zip("XYZ", BLOCK, GRID, strict=True):
        row[block], row[grid] = computation["LocalSize"][axis], computation["GlobalSize"][axis]
        # KTT records the size it passed to the driver, whatever GlobalSizeType says.
        if api == "OpenCL":
            row[grid] = -(-row[grid] // row[block])
    compiled = computation.get("CompilationData", {})
    row |= {ours: compiled[theirs] for theirs, ours in _COMPILATION.items() if theirs in compiled}
    # Only CUDA reports registers; the other APIs leave a 0.
    if not row.get("registers"):
        row.pop("registers", None)
    for counter in computation.get("ProfilingData", {}).get("Counters", []):
        row[f"counter.{counter['Name']}"] = counter["Value"]
    return row


def is_header(keys: set[str]) -> bool:
    return {"kernelname", "globalsize", "localsize"} <= keys and bool(keys & {*_DURATION, "status"})


def read_csv(table: ToolTable) -> pd.DataFrame:
    """Return a run per row. Failed runs come in a second table, with a status for the duration."""
    runs = pd.DataFrame({"kernel": table.text("kernelname")})
    if table.has(*_DURATION):
        runs["time_ms"] = table.time_ms(*_DURATION)
    else:
        runs = runs.assign(time_ms=float("nan"), status="failed")
    runs = runs.assign(
        **flat_launch(table.numbers("globalsize"), table.numbers("localsize")),
        **table.optional({spelling(theirs): ours for theirs, ours in _COMPILATION.items()}),
    )
    if "registers" in runs:
        runs["registers"] = runs["registers"].where(runs["registers"] > 0)
    counting = False
    for name in table.others(_NOT_PARAMETERS):
        # Before Volta, counters are told from parameters only by coming after them.
        counting = counting or name.lower() in _FIRST_COUNTERS
        if counting or "__" in name:
            runs[f"counter.{name}"] = to_numbers(table.source, table.cells[name], table.mark)
        else:
            runs[name] = table.typed(name)
    return runs
