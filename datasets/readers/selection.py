"""Picks one kernel's runs from a file that has several."""

import re

import pandas as pd

from kernelcast.analytic.errors import suggest
from kernelcast.datasets.readers.source import Source


def function_name(signature: str) -> str:
    """Return "scale" for "void lib::scale<float>(float*)" or for "_ZN3lib5scaleIfEEvPf"."""
    if mangled := re.match(r"_ZL?(N?)(?=\d)", signature):
        name, rest = signature, signature[mangled.end() :]
        while length := re.match(r"\d{1,4}", rest):
            end = length.end() + int(length[0])
            name, rest = rest[length.end() : end], rest[end:] if mangled[1] else ""
        return name
    bare, found = signature.replace("(anonymous namespace)", ""), 1
    while found:
        bare, found = re.subn(r"<[^<>]*>", "", bare)
    return re.split(r"[\s:]", re.split(r"[(\[]", bare)[0].strip())[-1]


def select_kernel(source: Source, runs: pd.DataFrame, name: str) -> pd.DataFrame:
    """Keep the runs of the kernel `name`."""
    if "kernel" not in runs or runs["kernel"].isna().any():
        raise source.error(
            f"does not say which kernel each run is of, so {name!r} cannot be picked. Add a column "
            "`kernel`, or leave the kernel's name out"
        )
    functions = {kernel: function_name(kernel) for kernel in runs["kernel"].dropna().unique()}
    others = [
        kernel
        for kernel, function in functions.items()
        if name != function and not re.search(rf"(^|[\s:]){re.escape(name)}$", kernel.split("(")[0])
        if name != kernel
    ]
    runs = source.drop(runs, runs["kernel"].isin(others), "other kernel")
    if runs.empty:
        known = sorted(set(functions.values()))
        hint = suggest(name, known) or f" It has {', '.join(known[:10])}."
        raise source.error(f"has no runs of a kernel named {name!r}.{hint}")
    return runs
