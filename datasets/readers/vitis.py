"""Vitis and Vivado HLS reports: synthesis as XML or text, and co-simulation."""

import re
from typing import Any

import pandas as pd
from defusedxml import DefusedXmlException, ElementTree

from kernelcast.analytic.spec.names import spelling
from kernelcast.datasets.readers.source import Source
from kernelcast.datasets.readers.units import clock_mhz, stated_per_ms

_TITLE = re.compile(r"^== (?:\w+ HLS Report for|Synthesis Summary Report of) '(.+)'", re.M)
_COSIM = re.compile(r"^\s*\|\s*(?:Verilog|VHDL)\s*\|\s*(\w+)\s*\|[^|]*\|[^|]*\|([^|]*)\|", re.M)
_RESOURCE = re.compile(r"bram|dsp|ff|lut|uram")


def recognises(text: str) -> bool:
    head = text[:10_000]
    return head.lstrip().startswith("<") or bool(_TITLE.search(head) or _COSIM.search(head))


def read(source: Source) -> pd.DataFrame:
    """Return the report's one run. Its time is the worst-case latency at the target clock."""
    row = _cosimulation(source) if _COSIM.search(source.text) else _synthesis(source)
    mhz, latency = row.pop("mhz"), row.pop("latency").strip()
    if latency.isdecimal():
        row |= {"cycles": int(latency), "time_ms": int(latency) / (clock_mhz(source, mhz) * 1e3)}
    else:
        row = {"status": "undefined-latency", "time_ms": None} | row
    return pd.DataFrame([row])


def _synthesis(source: Source) -> dict[str, Any]:
    is_xml = source.text.lstrip().startswith("<")
    return {"origin": "tool-estimate"} | (_xml(source) if is_xml else _text(source))


def _xml(source: Source) -> dict[str, Any]:
    try:
        root = ElementTree.fromstring(source.text.lstrip())
    except (ElementTree.ParseError, DefusedXmlException) as error:
        raise source.error(f"is not plain, well-formed XML: {error}") from None
    latency = root.findtext(
        "{*}PerformanceEstimates/{*}SummaryOfOverallLatency/{*}Worst-caseLatency"
    )
    if latency is None:
        raise source.error("is XML, but not an HLS synthesis report: it has no Worst-caseLatency")
    given = {spelling(e.tag.split("}")[-1]): e.text for e in root.iterfind("{*}UserAssignments/*")}
    used = {
        e.tag.split("}")[-1]: e.text or "" for e in root.iterfind("{*}AreaEstimates/{*}Resources/*")
    }
    return {
        "kernel": given.get("topmodelname"),
        "device": given.get("part"),
        "latency": latency,
        "mhz": _mhz(source, given.get("targetclockperiod"), given.get("unit")),
        **_resources(used),
    }


def _text(source: Source) -> dict[str, Any]:
    text = source.text
    title = _TITLE.search(text)
    device = re.search(r"Target device: *(\S+)", text)
    row = {"kernel": title and title[1], "device": device and device[1]}
    if "Synthesis Summary Report" in text:
        upper, lower, top = _rows(source, r"Performance & Resource Estimates")[:3]
        cells = {spelling(a + b): cell for a, b, cell in zip(upper, lower, top, strict=True)}
        cycles, nanoseconds = cells["latencycycles"], cells["latencyns"]
        # The summary states no clock, only the latency in time, to four digits.
        known = cycles.isdecimal() and int(cycles) > 0
        mhz = 1e3 * int(cycles) / float(nanoseconds) if known else None
        return row | {"latency": cycles, "mhz": mhz, **_resources(cells)}
    period, *unit = _rows(source, r"\+ Timing")[1][1].split()
    used = _rows(source, "== Utilization Estimates")
    total = next((cells for cells in used if cells[0] == "Total"), None)
    if total is None:
        raise source.error("has no total under Utilization Estimates. Is it cut off?")
    return row | {
        "latency": _rows(source, r"\+ Latency")[2][1],
        # Before 2019.2 the unit stands in the heading, and is always ns.
        "mhz": _mhz(source, period, unit[0] if unit else "ns"),
        **_resources(dict(zip(used[0], total, strict=True))),
    }


def _cosimulation(source: Source) -> dict[str, Any]:
    """The report has no clock, device or area, so take them from the solution's synthesis."""
    results = [result for result in _COSIM.findall(source.text) if result[0] != "NA"]
    verdict, latency = results[-1] if results else ("NA", "")
    kernel = source.path.name.partition("_cosim.")[0]
    synthesis = source.path.resolve().parent / f"../../syn/report/{kernel}_csynth.xml"
    row: dict[str, Any] = (
        _xml(Source(synthesis, source.options)) if synthesis.is_file() else {"mhz": None}
    )
    if verdict.lower() != "pass":
        row["status"], latency = "cosim-failed", ""
    return row | {"latency": latency, "origin": "simulated"}


def _rows(source: Source, heading: str) -> list[list[str]]:
    """Return the cells of the first table drawn under a heading."""
    start = re.search(heading, source.text)
    drawn = start and re.search(r"(?:^ *(?:\+-|\|).*\n?)+", source.text[start.end() :], re.M)
    if not drawn:
        name = heading.lstrip("\\+= ")
        raise source.error(f"has no table under {name!r}. Is it cut off?")
    lines = [line.strip() for line in drawn[0].splitlines()]
    return [[c.strip() for c in line.split("|")[1:-1]] for line in lines if line.startswith("|")]


def _mhz(source: Source, period: str | None, unit: str | None) -> float | None:
    if not period or float(period) <= 0:
        return None
    return stated_per_ms(source, unit, "the clock period") / float(period) / 1e3


def _resources(used: dict[str, str]) -> dict[str, int]:
    """Name resources alike across versions (DSP48E, DSP). A dash is the tool's sign for none."""
    resources = {}
    for name, cell in used.items():
        kind, amount = _RESOURCE.match(spelling(name)), re.match(r"\d+|-", cell.strip())
        if kind and amount:
            resources[f"resource.{kind[0]}"] = 0 if amount[0] == "-" else int(amount[0])
    return resources
