"""T4, the Open Autotuning Results Schema."""

from statistics import fmean
from typing import Any

import pandas as pd

from kernelcast.analytic.spec.names import spelling
from kernelcast.datasets.readers.source import Source
from kernelcast.datasets.readers.tuners import parameter_table
from kernelcast.datasets.readers.units import stated_per_ms

_TIMES = ("time", "totalduration", "runtime", "duration", "kerneltime", "executiontime")


def recognises(document: dict[str, Any]) -> bool:
    return isinstance(document.get("results"), list)


def read(source: Source, document: dict[str, Any]) -> pd.DataFrame:
    """Return a run per result."""
    results, metadata = document["results"], document.get("metadata") or {}
    runs = parameter_table(source, [result["configuration"] for result in results])
    rows = []
    for number, result in enumerate(results, 1):
        measurements = result.get("measurements") or []
        row = {f"counter.{m['name']}": m["value"] for m in measurements if "__" in m["name"][1:-2]}
        row["status"] = result.get("invalidity") or "correct"
        if row["status"] == "correct" and result.get("correctness") == 0:
            row["status"] = "correctness"
        if row["status"] == "correct":
            row["time_ms"] = _time_ms(source, result, metadata.get("timeunit"), f"entry {number}")
        rows.append({"time_ms": None} | row)
    return runs.join(pd.DataFrame(rows, runs.index))


def _time_ms(source: Source, result: dict[str, Any], file_unit: object, place: str) -> object:
    wanted = [spelling(source.options.time_column)] if source.options.time_column else _TIMES
    measurements = {spelling(m["name"]): m for m in result.get("measurements") or []}
    measurement = next((measurements[name] for name in wanted if name in measurements), None)
    if measurement is None:
        # Under another objective, `runtimes` is how long that took to evaluate.
        objectives = result.get("objectives") or list(measurements)
        if objectives and not any(spelling(name) in wanted for name in objectives):
            raise source.error(
                f"the objective {objectives[0]!r} is not a kernel time, and no measurement is "
                "named as one. If one is a time, pick it with time_column= or --time-column",
                place,
            )
        measurement = {"value": result["times"].get("runtimes")}
    value = measurement["value"]
    if isinstance(value, list):
        value = fmean(value) if value else None
    try:
        time = float(value)
    except (TypeError, ValueError):
        return value
    return time / stated_per_ms(source, measurement.get("unit") or file_unit, place)
