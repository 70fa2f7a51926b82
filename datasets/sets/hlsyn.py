"""HLSyn: cycles and resources that AMD's tools reported for pragma choices on an Alveo U200."""

import gzip
import json
import re
import tarfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from kernelcast.analytic.kernel import Kernel
from kernelcast.analytic.spec.bundle import Bundle, SourceFile, read_bundle
from kernelcast.datasets.runs import normalise_runs
from kernelcast.datasets.sets.space import Space, data_file, source_file

CLOCK_MHZ = 250
# The tools also reported on designs that do not fit, and those rows count.
_DEVICE = "alveo-u200-unlimited"
_VITIS = "vitis-2025.1"
_EVERYWHERE = (
    "2mm aes atax bicg correlation doitgen doitgen-red gemm-blocked gemm-ncubed gemm-p gemver mvt "
    "nw spmv-crs spmv-ellpack stencil syr2k syrk trmm trmm-opt"
)
_OLDER = (
    "3mm adi atax-medium bicg-medium fdtd-2d gemver-medium heat-3d jacobi-1d jacobi-2d md "
    "mvt-medium seidel-2d"
)
_NEWER = "bicg-large covariance fdtd-2d-large gemm-p-large"
_KERNELS = {
    "merlin-2018.3": sorted(f"{_EVERYWHERE} {_OLDER}".split()),
    "merlin-2020.2": sorted(f"{_EVERYWHERE} {_NEWER}".split()),
    _VITIS: sorted(f"{_EVERYWHERE} {_OLDER} {_NEWER}".split()),
}
# The last part is the toolchain, since all ran for one device.
NAMES = [f"hlsyn/{kernel}/{tool}" for tool, kernels in _KERNELS.items() for kernel in kernels]

_ARCHIVE = "data/HLSyn_data.tar.gz"
_VITIS_FOLDER = "hlsfactory/hls_dataset_sources/hlsyn-vitis/vivado-target/sources"
_LEAST_CYCLES = 100


def _stem(kernel: str) -> str:
    return "stencil_stencil2d" if kernel == "stencil" else kernel


@cache
def merlin_sources(archive: Path) -> dict[str, Bundle]:
    """Every kernel in the archive, by file name."""
    with tarfile.open(archive) as members:
        files = [
            SourceFile(Path(member.name).name, file.read().decode(errors="replace"))
            for member in members
            if re.fullmatch(r"data/sources/\w[^/]*\.c", member.name)
            and (file := members.extractfile(member))
        ]
    return {file.name: Bundle((file,), 1) for file in files}


def load(name: str) -> Space:
    _, kind, toolchain = name.split("/")
    if toolchain == _VITIS:
        source = read_bundle(
            [source_file("HLSFactory", f"{_VITIS_FOLDER}/{_stem(kind)}/{_stem(kind)}.cpp")], []
        )
    else:
        source = merlin_sources(source_file("HLSyn", _ARCHIVE))[f"{_stem(kind)}_kernel.c"]
    stem = _stem(kind) if toolchain == _VITIS else kind
    with gzip.open(data_file(f"hlsyn/{toolchain}/{stem}.json.gz")) as file:
        designs = list(json.load(file).values())
    runs = pd.DataFrame([design["point"] for design in designs])
    # Blanks do not survive a CSV file, so the values get the names that the front end also knows.
    words = {"": "none", "NA": "none", "   ": "on"} if toolchain == _VITIS else {"": "cg"}
    for column in runs.filter(like="__PIPE__"):
        runs[column] = runs[column].replace(words)
    parameters = {str(column): sorted(runs[column].unique().tolist()) for column in runs}
    cycles = np.array([design["perf"] for design in designs], dtype=float)
    is_valid = np.isfinite(cycles) & (cycles >= _LEAST_CYCLES)
    runs["cycles"] = np.where(is_valid, cycles, np.nan)
    runs["time_ms"] = runs["cycles"] / CLOCK_MHZ / 1e3
    runs["status"] = np.where(is_valid, "ok", "compile-failed")
    # Where the tool gave no area, the files hold zeros.
    has_area = is_valid & [bool(design["res_util"].get("total-LUT")) for design in designs]
    for resource in ("LUT", "FF", "DSP", "BRAM"):
        used = [design["res_util"].get(f"total-{resource}", np.nan) for design in designs]
        runs[f"resource.{resource.lower()}"] = np.where(has_area, used, np.nan)
    runs = normalise_runs(runs.assign(device=_DEVICE, origin="tool-estimate"), name)
    # HLSFactory compiled with unsafe_math_optimizations.
    defines = {"__FAST_MATH__": 1} if toolchain == _VITIS else {}
    kernel = Kernel(source, parameters=parameters, defines=defines, toolchain=toolchain)
    family = re.sub(r"-(medium|large|opt|red)$", "", kind)
    return Space(name, kernel, runs, _DEVICE, "matmul" if kind.startswith("gemm") else family)
