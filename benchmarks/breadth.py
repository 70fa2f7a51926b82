"""Analyses every kernel in some files of public projects, unchanged, and lists the refusals.

    python benchmarks/breadth.py [--verbose] [--only TEXT] [PROJECT...]

Each project is expected at its commit in $KERNELCAST_SOURCES/<repository name>. Launches, argument
values and template arguments are generic, so this shows what can be read, not how well it is timed.
"""

import argparse
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import kernelcast as kc
from kernelcast.analytic.errors import KernelcastError
from kernelcast.analytic.spec.bundle import without_comments


@dataclass(frozen=True)
class Project:
    """`files` are glob patterns. `defines` are what the project's build or host code passes."""

    repository: str
    commit: str
    files: tuple[str, ...]
    include_dirs: tuple[str, ...] = ()
    defines: Mapping[str, Any] = field(default_factory=dict)
    language: str | None = None
    device: str = "a100-pcie-40gb"

    @property
    def root(self) -> Path:
        return Path(os.environ.get("KERNELCAST_SOURCES", "upstream"), self.repository.split("/")[1])

    def kernels(self) -> Iterator[tuple[Path, str]]:
        for path in sorted({path for pattern in self.files for path in self.root.glob(pattern)}):
            yield from ((path, name) for name in dict.fromkeys(kernels_in(path)))


def _each(pattern: str, names: str) -> tuple[str, ...]:
    return tuple(pattern.format(name) for name in names.split())


PROJECTS = (
    Project(
        "NVIDIA/cuda-samples",
        "c94ff366aed18c797b8a85dfaac7817b0228b420",
        _each(
            "Samples/*/{}/*.cu*",
            "vectorAdd matrixMul fp16ScalarProduct mergeSort simpleAtomicIntrinsics simpleTexture "
            "simpleVoteIntrinsics simpleCooperativeGroups convolutionSeparable convolutionTexture "
            "histogram reduction scalarProd scan shfl_scan sortingNetworks boxFilter BlackScholes "
            "binomialOptions dwtHaar1D fastWalshTransform FDTD3d quasirandomGenerator SobelFilter "
            "bilateralFilter transpose cudaTensorCoreGemm",
        ),
        ("Common",),
    ),
    Project(
        "yuhc/gpu-rodinia",
        "9c10d3ea16ddba2ba057cc3951a9efc4c2cc18a4",
        _each(
            "cuda/{}.cu",
            "backprop/*kernel cfd/euler3d gaussian/gaussian hotspot/hotspot lud/cuda/lud_kernel "
            "nn/nn_cuda nw/needle_kernel pathfinder/pathfinder srad/srad_v2/srad_kernel "
            "particlefilter/*naive streamcluster/*cuda",
        )
        + _each("opencl/{}/*.cl", "backprop bfs cfd gaussian hotspot3D hybridsort kmeans nn"),
    ),
    Project(
        "sgrauerg/polybenchGpu",
        "5584aaa7d0be810ff5eb0b61c49fb64ecc81ba4c",
        ("CUDA/*/*.cu",),
    ),
    Project(
        "karpathy/llm.c",
        "f1e2ace651495b74ae22d45d1723443fd00ecd3a",
        ("dev/cuda/*_forward.cu", "dev/cuda/adamw.cu", "dev/cuda/layernorm_backward.cu"),
        defines={"ENABLE_CUDNN": 1},
    ),
    Project(
        "ROCm/HIP-Examples",
        "cdf9d101acd9a3fc89ee750f73c1f1958cbd5cc3",
        (
            "HIP-Examples-Applications/*/*.cpp",
            *_each("{}/*.cpp", "add4 mini-nbody/hip reduction rtm8 strided-access vectorAdd"),
        ),
        language="hip",
        device="mi250x",
    ),
    Project(
        "vetter/shoc",
        "0aea03beba2f09fcb5935cc11737372fe4de9ec0",
        ("src/opencl/level1/*/*.cl", "src/cuda/level1/*/*.cu", "src/cuda/level1/*/*_kernel.h"),
        defines={"SINGLE_PRECISION": 1, "LROWS": 8, "LCOLS": 128},
    ),
    Project(
        "siboehm/SGEMM_CUDA",
        "60cba6f9b20a198116c76f18de8047f44df8c8b8",
        ("src/kernels/*.cuh",),
    ),
)

_KERNEL = re.compile(
    r"(?:template\s*<(?P<template>[^<>;{}]*)>[\w\s\"]*?)?\b(?:__global__|__kernel|kernel(?=\s+void))\b"
    r"(?:[\w\s]|(?:__launch_bounds__|__attribute__)\s*\([^{;]*?\)(?=\s*[A-Za-z_]))*?"
    r"\b(?!__launch_bounds__|__attribute__)(?P<name>\w+)\s*\([^{;]*\{"
)
_STRING = re.compile(r'"(?:\\.|[^"\\\n])*"')
_MISSING = re.compile(r"needs the argument '(.+?)'")
# Arguments that say where to start. With the size of the data, they would leave nothing to do.
_POSITION = re.compile(r"[ijkt]|.*(?:offset|start|step|iteration|log2).*", re.IGNORECASE)
_SIZE = 256
# Template arguments that have to fit each other or the code, by the parameter's name.
_TEMPLATE_ARGUMENTS = {
    "BM": 128,
    "BN": 128,
    "BK": 16,
    "WM": 64,
    "WN": 32,
    "TM": 8,
    "TN": 8,
    "WNITER": 1,
    "NUM_THREADS": 256,
    "matmul_tri": "matmul_tri3",
    "T2": "float2",
    "vecT": "float4",
    "forceVecType": "float3",
    "posVecType": "float4",
    "MD.cu texReader": "texReader_sp",
    "Spmv.cu texReader": "texReaderSP",
}


def _template_argument(file: str, parameter: str) -> str:
    *kind, name = parameter.split("=")[0].split()
    generic = "float" if kind[0] in ("class", "typename") else "true" if "bool" in kind else 32
    return str(_TEMPLATE_ARGUMENTS.get(f"{file} {name}", _TEMPLATE_ARGUMENTS.get(name, generic)))


def kernels_in(path: Path) -> Iterator[str]:
    """The name of each kernel that a file defines, with arguments where it is a template."""
    text = without_comments(path.read_text(errors="replace"))
    for match in _KERNEL.finditer(_STRING.sub('""', text)):
        parameters = match["template"].split(",") if match["template"] else []
        arguments = ", ".join(_template_argument(path.name, one) for one in parameters)
        yield match["name"] + (f"<{arguments}>" if arguments else "")


def analyse(project: Project, path: Path, name: str) -> tuple[kc.Kernel, Any]:
    """The kernel and its row. Each integer argument that it asks for gets a generic value."""
    is_flat = not re.search(r"Idx[._]y|_id\(1\)", path.read_text(errors="replace"))
    args: dict[str, int] = {}
    while True:
        kernel = kc.Kernel(
            path,
            name,
            block=128 if is_flat else (16, 8),
            grid=16 if is_flat else (4, 4),
            args=args,
            defines=project.defines,
            shared_bytes=4096,
            include_dirs=[project.root / folder for folder in project.include_dirs],
            language=project.language,
        )
        try:
            return kernel, kc.analyze(kernel, {}, device=project.device).iloc[0]
        except KernelcastError as error:
            if not (missing := _MISSING.findall(str(error))):
                raise
            args |= {name: 1 if _POSITION.fullmatch(name) else _SIZE for name in missing}


def outcome(project: Project, path: Path, name: str) -> tuple[bool, str]:
    """Whether the kernel gets a time for some work, and its counts or the reason why not."""
    try:
        _, row = analyse(project, path, name)
    except KernelcastError as error:
        return False, str(error)
    if not row["feasible"]:
        return False, row["reason"]
    events = ("fp32", "global_load_requests", "global_store_requests", "global_atomic_requests")
    counts = " ".join(f"{row[f'count.{event}']:.6g}" for event in events)
    return True, f"fp32, loads, stores, atomics: {counts}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", nargs="*", help="repository names; all if left out")
    parser.add_argument("--only", default="", help="a pattern for file and kernel names")
    parser.add_argument("--verbose", action="store_true", help="print every kernel's counts")
    options = parser.parse_args()
    everything: list[bool] = []
    for project in PROJECTS:
        root = project.root
        if options.projects and root.name not in options.projects:
            continue
        if not root.is_dir():
            parser.error(f"check out {project.repository} at {project.commit} in {root}")
        results = []
        for path, name in project.kernels():
            if re.search(options.only, f"{path.name} {name}"):
                analysed, text = outcome(project, path, name)
                results.append(analysed)
                if options.verbose or not analysed:
                    print(f"  {'ok' if analysed else 'REFUSED'} {name}: {text}", flush=True)
        print(f"{project.repository}: {sum(results)} of {len(results)}", flush=True)
        everything += results
    print(f"Analysed {sum(everything)} of {len(everything)} kernels.")


if __name__ == "__main__":
    main()
