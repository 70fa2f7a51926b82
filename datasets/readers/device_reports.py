"""A GPU's properties, from Nsight Compute's raw page or the output of deviceQuery."""

import re
from dataclasses import dataclass

import pandas as pd

from kernelcast.analytic.spec.names import spelling
from kernelcast.datasets.readers import ncu
from kernelcast.datasets.readers.cells import tool_tables
from kernelcast.datasets.readers.columns import ToolTable
from kernelcast.datasets.readers.source import Source

_ATTRIBUTE = "device__attribute_"
# Our name, Nsight Compute's attribute, and the factor to our unit.
_ATTRIBUTES = (
    ("major", "compute_capability_major", 1),
    ("minor", "compute_capability_minor", 1),
    ("sm_count", "multiprocessor_count", 1),
    ("clock_mhz", "clock_rate", 1e-3),
    ("memory_mhz", "memory_clock_rate", 1e-3),
    ("bus_bits", "global_memory_bus_width", 1),
    ("l2_bytes", "l2_cache_size", 1),
    ("integrated", "integrated", 1),
    ("threads_per_sm", "max_threads_per_multiprocessor", 1),
    ("max_threads_per_block", "max_threads_per_block", 1),
    ("max_blocks_per_sm", "max_blocks_per_multiprocessor", 1),
    ("registers_per_sm", "max_registers_per_multiprocessor", 1),
    ("registers_per_block", "max_registers_per_block", 1),
    ("shared_bytes_per_sm", "max_shared_memory_per_multiprocessor", 1),
    ("shared_bytes_per_block", "max_shared_memory_per_block_optin", 1),
)
# The same for deviceQuery, whose wording has changed between CUDA versions.
_LINES = (
    ("major", r"Capability Major(?:/Minor version| revision) number: *(\d+)", 1),
    ("minor", r"Minor version number: *\d+\.(\d+)", 1),
    ("minor", r"Minor revision number: *(\d+)", 1),
    ("sm_count", r"\( *(\d+)\) Multiprocessors", 1),
    ("sm_count", r"(?:Number of multiprocessors|Multiprocessors x Cores/MP = Cores): *(\d+)", 1),
    ("clock_mhz", r"^\W*(?:GPU (?:Max )?)?Clock (?:rate|speed): *(\d+(?:\.\d+)?) MHz", 1),
    ("clock_mhz", r"^\W*(?:GPU (?:Max )?)?Clock (?:rate|speed): *(\d+(?:\.\d+)?) GHz", 1e3),
    ("memory_mhz", r"Memory Clock rate: *(\d+(?:\.\d+)?) MHz", 1),
    ("bus_bits", r"Memory Bus Width: *(\d+)-bit", 1),
    ("l2_bytes", r"L2 Cache Size: *(\d+) bytes", 1),
    ("threads_per_sm", r"threads per multiprocessor: *(\d+) *$", 1),
    ("max_threads_per_block", r"threads per block: *(\d+) *$", 1),
    ("registers_per_block", r"registers available per block: *(\d+) *$", 1),
    ("shared_bytes_per_sm", r"shared memory per multiprocessor: *(\d+) bytes", 1),
    ("integrated", r"Integrated[\w ]*: *(Yes)", 1),
    ("cores_per_sm", r"\( *(\d+)\) CUDA Cores/MP", 1),
)


@dataclass(frozen=True)
class Report:
    """What a tool says about one GPU. A property that it leaves out is absent."""

    tool: str
    index: int
    name: str
    numbers: dict[str, float]


def read_reports(source: Source) -> list[Report]:
    """One report for each GPU in the file."""
    reports = _device_query(source.text) or [
        report
        for cells in tool_tables(source, ncu.is_header)
        for report in _raw_page(ToolTable(source, cells))
    ]
    if not reports:
        raise source.error(
            "describes no GPU. Expected the output of deviceQuery, or of `ncu --csv --page raw` "
            f"with its {_ATTRIBUTE}* columns"
        )
    return list({(report.index, report.name): report for report in reports}.values())


def _device_query(text: str) -> list[Report]:
    _, *parts = re.split(r'Device (\d+): *"(.+)"', text.expandtabs())
    return [
        Report(
            "deviceQuery",
            int(index),
            name,
            {
                ours: 1.0 if found[1].isalpha() else float(found[1]) * factor
                for ours, pattern, factor in _LINES
                if (found := re.search(pattern, body, re.IGNORECASE | re.MULTILINE))
            },
        )
        for index, name, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True)
    ]


def _raw_page(table: ToolTable) -> list[Report]:
    def column(attribute: str) -> str:
        return spelling(_ATTRIBUTE + attribute)

    if not table.has(column("display_name")):
        return []
    numbers = pd.DataFrame(
        {
            ours: table.numbers(column(attribute)) * factor
            for ours, attribute, factor in (*_ATTRIBUTES, ("index", "device_index", 1))
            if table.has(column(attribute))
        },
        index=table.cells.index,
    )
    launches = numbers.assign(name=table.text(column("display_name"))).drop_duplicates()
    reports = []
    for _, launch in launches.dropna(subset="name").iterrows():
        found = {str(name): float(value) for name, value in launch.drop("name").dropna().items()}
        reports.append(Report("Nsight Compute", int(found.pop("index", 0)), launch["name"], found))
    return reports
