"""Spector: OpenCL designs timed on a DE5-Net board."""

from typing import Any

import pandas as pd

from kernelcast.analytic.kernel import Kernel
from kernelcast.analytic.spec.bundle import Bundle, SourceFile, read_bundle
from kernelcast.datasets.runs import normalise_runs
from kernelcast.datasets.sets.space import Space, data_file, source_file, values_in

_DEVICE = "de5-net"
_BLOCKING = "SUBDIM_X SUBDIM_Y SIMD_X SIMD_Y SIMD_WI COMP_U"
_SPMV = "BLOCKDIM COMP_U UNROLL_F VECT_WIDTH"
_KNOBS = {
    "mm": f"BLOCKDIM {_BLOCKING} ENABLE_UNROLL UNROLL_F",
    "sobel": f"BLOCKDIM_X BLOCKDIM_Y {_BLOCKING}",
    "dct": "BLOCKDIM_X BLOCKDIM_Y SIMD_TYPE SIMD_LOC BLOCK_SIZE_F BLOCK_UNROLL DCT_UNROLL "
    "SIMD_WI COMP_U",
    "fir": "KNOB_COEF_SHIFT KNOB_NUM_PARALLEL KNOB_UNROLL_FILTER_3 KNOB_UNROLL_TOTAL "
    "KNOB_NUM_WORK_ITEMS KNOB_NUM_WORK_GROUPS KNOB_SIMD KNOB_COMPUTE_UNITS",
    "hist": "KNOB_NUM_HIST KNOB_HIST_SIZE KNOB_NUM_WORK_ITEMS KNOB_NUM_WORK_GROUPS "
    "KNOB_COMPUTE_UNITS KNOB_ACCUM_SMEM KNOB_UNROLL_FACTOR",
    "spmv_5000": _SPMV,
    "spmv_500000": _SPMV,
}
NAMES = [f"spector/{kernel}/{_DEVICE}" for kernel in _KNOBS]

# Upstream's generators pick one of these files for each design, under these conditions.
_ALONG_Y = "SUBDIM_X == 1 && SIMD_Y == 1"
_SHAPES = {
    **{f"subdimy_simdx{n}": f"{_ALONG_Y} && SIMD_X == {n}" for n in (1, 2, 4, 8)},
    **{f"subdimx_simdy{n}": f"!({_ALONG_Y}) && SIMD_Y == {n}" for n in (1, 2, 4, 8)},
}
_CHOICES = {
    "mm": {
        f"mm/src/mm_{shape}_unroll{kind}_base.cl": f"{test} && ENABLE_UNROLL == {enabled}"
        for shape, test in _SHAPES.items()
        for enabled, kind in enumerate("bp")
    },
    "sobel": {f"sobel/src/sobel_{shape}_base.cl": test for shape, test in _SHAPES.items()},
}
_FILES = {
    "dct": "dct/src/dct_base.cl",
    "fir": "fir/src/device/tdfir.cl",
    "hist": "histogram/src/histogram.cl",
    "spmv": "spmv/src/spmv_base.cl",
}
_TOTAL = "(KNOB_NUM_WORK_ITEMS * KNOB_NUM_WORK_GROUPS)"
_NON_ZEROS = {"spmv_5000": 1536, "spmv_500000": 131_149}
_RESOURCES = {
    "lut": ("logic_util",),
    "dsp": ("dsp_util", "dsp"),
    "bram": ("ram_util", "ram"),
    "clock_mhz": ("fmax",),
}


def load(name: str) -> Space:
    from scipy.io import loadmat

    kind = name.split("/")[1]
    table = loadmat(data_file(f"spector/{kind}.mat"))
    runs = pd.DataFrame(table["knob_settings"].astype(int), columns=_KNOBS[kind].split())
    runs["time_ms"] = table["run_results_timing"].ravel() * (1e3 if kind == "fir" else 1)
    for resource, keys in _RESOURCES.items():
        values = next(table[key] for key in keys if key in table)
        runs[f"resource.{resource}"] = values.ravel().astype(float)
    family = kind.split("_")[0]
    source = _choice(family) if family in _CHOICES else source_file("spector", _FILES[family])
    kernel = Kernel(
        source,
        parameters=values_in(runs, _KNOBS[kind]),
        toolchain="intel-opencl",
        **_launch(kind, runs),
    )
    runs = normalise_runs(runs.assign(device=_DEVICE), name)
    return Space(name, kernel, runs, _DEVICE, {"mm": "matmul"}.get(family, family))


def _choice(kind: str) -> Bundle:
    """A file that sets the attributes, as the generator does, and includes the design's source."""
    choices = _CHOICES[kind]
    files = read_bundle([source_file("spector", path) for path in choices], []).files
    text = "__attribute__((num_simd_work_items(SIMD_WI), num_compute_units(COMP_U)))\n"
    for file, test in zip(files, choices.values(), strict=True):
        text += f'#if {test}\n#include "{file.name}"\n#endif\n'
    includes = tuple((file.name, position) for position, file in enumerate(files, 1))
    return Bundle((SourceFile(f"{kind}.cl", text, includes), *files), 1)


def _launch(kind: str, runs: pd.DataFrame) -> dict[str, Any]:
    """What the host program and the generated header set."""
    knobs = {"block": "KNOB_NUM_WORK_ITEMS", "grid": "KNOB_NUM_WORK_GROUPS"}
    if kind == "mm":
        return {
            "block": ("BLOCKDIM", "BLOCKDIM"),
            "grid": [f"1024 / (BLOCKDIM * SUBDIM_{a} * SIMD_{a})" for a in "XY"],
            "args": {"M": 1024},
        }
    if kind == "sobel":
        sizes = {"X": 1920, "Y": 1080}
        return {
            "block": ("BLOCKDIM_X", "BLOCKDIM_Y"),
            "grid": [f"{n} // (BLOCKDIM_{a} * SUBDIM_{a} * SIMD_{a})" for a, n in sizes.items()],
            "defines": {"WIDTH": 1920, "HEIGHT": 1080},
        }
    if kind == "dct":
        return {
            "block": (
                "BLOCKDIM_X / (1 if SIMD_TYPE else SIMD_LOC)",
                "BLOCKDIM_Y / (8 * BLOCK_SIZE_F) / (SIMD_LOC if SIMD_TYPE else 1)",
            ),
            "grid": ("2048 / BLOCKDIM_X", "2048 / BLOCKDIM_Y"),
            "args": dict.fromkeys(("stride", "imageH", "imageW"), 2048),
        }
    if kind == "fir":
        loops = "FILTER_1 FILTER_2 COEF_SHIFT_1 COEF_SHIFT_2 PARALLEL_1 PARALLEL_2 PARALLEL_3"
        steps = "(ceil((4096 + 31) / KNOB_NUM_PARALLEL) + 32 // KNOB_COEF_SHIFT)"
        return knobs | {
            "defines": {
                **{f"KNOB_UNROLL_{loop}": -1 for loop in loops.split()},
                "__FAST_MATH__": 1,  # compiled with --fp-relaxed
                "FILTER_LENGTH": 32,
                "NUM_COEF_LOADS": "(FILTER_LENGTH / KNOB_COEF_SHIFT)",
                "TOTAL_WORK_ITEMS": _TOTAL,
            },
            "args": {
                "totalInputLength": f"{steps} * KNOB_NUM_PARALLEL * (64 // {_TOTAL})",
                "numIterations": f"{steps} * (64 // {_TOTAL})",
                "paddedSingleInputLength": f"({steps} - 1) * KNOB_NUM_PARALLEL",
                "totalFiltersLength": f"32 * (64 // {_TOTAL})",
            },
        }
    if kind == "hist":
        return knobs | {
            "name": "calculateHistogram",
            "defines": {"KNOB_SIMD": 1, "TOTAL_WORK_ITEMS": _TOTAL},
            "args": {"numData": f"2 ** 20 // {_TOTAL}"},
            "then": [
                {"name": "accumulateHistograms", "when": f"{_TOTAL} > 1 and KNOB_ACCUM_SMEM == 0"}
            ],
        }
    return {"block": "BLOCKDIM", "grid": "512 / BLOCKDIM", **_rows_of(_NON_ZEROS[kind] / 512)}


def _rows_of(length: float) -> dict[str, Any]:
    """What the matrix's mean row length says about the loops that depend on it."""
    lines = source_file("spector", _FILES["spmv"]).read_text(errors="replace").splitlines()
    chunks, whole, rest = (
        next(number for number, line in enumerate(lines, 1) if text in line.replace(" ", ""))
        for text in ("for(jj=", "if(jj+", "for(kk=")
    )
    width = "(UNROLL_F * VECT_WIDTH)"
    # Row lengths scatter, so the last chunk of a row is on average half full.
    trips = f"max(({length} + ({width} - 1) / 2) / {width}, 1)"
    left = f"min({length}, ({width} - 1) / 2)"
    full = 0.9 if length > 64 else 0.1
    return {
        "args": {"num_rows": 512},
        "assume": [
            {"line": chunks, "trips": trips},
            {"line": rest, "trips": f"{left} / {trips} / {1 - full:.1f}"},
            {"line": whole, "probability": full},
        ],
    }
