import json
import os
import shutil
from pathlib import Path

import pytest

import kernelcast as kc
from kernelcast.analytic.spec.expressions import evaluate
from kernelcast.datasets.sets.space import source_file

SOURCE = """
#include "step.h"
__global__ void scale(float *x, int count, float factor) {
  int i = (blockIdx.x * block_size_x + threadIdx.x) * work;
  for (int j = 0; j < work; j += STEP) if (i + j < count) x[i + j] = x[i + j] * factor + BIAS;
}
"""


@pytest.fixture
def write(tmp_path):
    (tmp_path / "scale.cu").write_text(SOURCE)
    (tmp_path / "headers").mkdir()
    (tmp_path / "headers" / "step.h").write_text("#define STEP 1\n")

    def write(values="[2**i for i in range(3)]", condition="block_size_x * work <= 256", **changes):
        specification = {
            "Language": "CUDA",
            "KernelName": "scale",
            "KernelFile": "scale.cu",
            "CompilerOptions": ["-O3 -I headers", "-DBIAS=2"],
            "LocalSize": {"X": "block_size_x"},
            "GlobalSize": {"X": "4096 // (block_size_x * work)"},
            "Arguments": [
                {"Name": "data", "Type": "float", "MemoryType": "Vector", "FillValue": 1.0},
                {"Name": "n", "Type": "int32", "MemoryType": "Scalar", "FillValue": 4096},
                {"Name": "by", "Type": "float", "MemoryType": "Scalar", "FillValue": 0.5},
            ],
        }
        space = {
            "TuningParameters": [
                {
                    "Name": "block_size_x",
                    "Type": "int",
                    "Values": "[32] + list(range(64, 129, 64))",
                },
                {"Name": "work", "Type": "int", "Values": values},
            ],
            "Conditions": [{"Expression": condition, "Parameters": []}],
        }
        path = tmp_path / "problem.t1"
        document = {"ConfigurationSpace": space, "KernelSpecification": specification | changes}
        path.write_text(json.dumps(document))
        return path

    return write


def blocks(kernel, **config):
    return [int(evaluate(str(size), config)) for size in kernel.grid]


def test_a_t1_file_is_recognised_by_content_and_analysed(write):
    kernel = kc.load_kernel(write())
    assert kernel.parameters == {"block_size_x": [32, 64, 128], "work": [1, 2, 4]}
    assert kernel.args == {"count": 4096, "factor": 0.5}
    assert kernel.defines == {"BIAS": 2}
    table = kc.analyze(kernel, device="rtx-3090")
    assert len(table) == 8
    assert (table["count.fp32"] == 4096).all()


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, [32, 1, 1]),
        ({"GlobalSizeType": "OpenCL", "GlobalSize": {"X": "4000 // work"}}, [32, 1, 1]),
        ({"ProblemSize": [640], "GlobalSize": {"X": "ProblemSize[0] // 64"}}, [10, 1, 1]),
        ({"ProblemSize": [1000, 7], "GridDivX": ["block_size_x", "work + 1"]}, [6, 7, 1]),
    ],
)
def test_the_grid_is_in_blocks(write, changes, expected):
    assert blocks(kc.load_kernel(write(**changes)), block_size_x=64, work=2) == expected


def test_local_arguments_add_to_shared_memory(write):
    local = {"Type": "float4", "MemoryType": "Local", "Size": "block_size_x"}
    kernel = kc.load_kernel(write(Arguments=[local], SharedMemory=8))
    assert evaluate(kernel.shared_bytes, {"block_size_x": 32}) == 8 + 32 * 16


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"values": "range(10**9)"}, "TuningParameters, work: .*more than 10,000"),
        ({"values": "[open('x')]"}, "TuningParameters, work: .*not allowed"),
        ({"values": "[]"}, "work has no values"),
        ({"condition": "wrok > 1"}, r"Conditions\[0\]: 'wrok' is not .* Did you mean 'work'"),
        ({"LocalSize": {"Y": "1"}}, "KernelSpecification.LocalSize.X: Field required"),
        ({"KernelFile": "gone.cu"}, "KernelFile: there is no file .*gone.cu"),
        ({"GlobalSizeType": "Metal"}, "GlobalSizeType: 'Metal'"),
        ({"Language": "Vulkan"}, "language is 'vulkan'"),
        ({"Arguments": [{"MemoryType": "Scaler"}]}, r"Arguments\[0\].MemoryType"),
    ],
)
def test_errors_name_file_place_and_cause(write, changes, message):
    with pytest.raises(kc.KernelcastError, match=f"problem.t1: .*{message}"):
        kc.load_kernel(write(**changes))


def test_a_file_that_is_cut_short_is_refused(write):
    path = write()
    path.write_text(path.read_text()[:90])
    with pytest.raises(kc.KernelcastError, match=r"problem.t1: not a T1 file: .*line 1 column 90"):
        kc.load_kernel(path)


def beside(sample, source, folder):
    shutil.copy(sample, folder)
    name = json.loads(sample.read_text())["KernelSpecification"]["KernelFile"]
    os.symlink(source, folder / Path(name).name)
    return kc.load_kernel(folder / sample.name)


@pytest.mark.parametrize("name", ["bat_convolution", "kernel_tuner_test"])
def test_grid_divisors_win_over_a_stale_global_size(name, formats_dir, public_sets, tmp_path):
    source = source_file("benchmark_hub", "kernels/convolution_milo.cu")
    kernel = beside(formats_dir / "t1" / f"{name}.json", source, tmp_path)
    config = {"block_size_x": 48, "block_size_y": 4, "tile_size_x": 2, "tile_size_y": 1}
    assert blocks(kernel, **config) == [43, 1024, 1]


def test_ktt_arguments_take_the_names_in_the_source(formats_dir, public_sets, tmp_path):
    source = source_file("KTT", "Examples/CoulombSum3d/CoulombSum3d.cu")
    kernel = beside(formats_dir / "t1" / "ktt_coulomb3d.json", source, tmp_path)
    assert kernel.args == {"numberOfAtoms": 64, "gridSpacing": 0.5, "gridSize": 256}


def test_a_block_size_that_is_no_parameter_is_not_guessed(formats_dir):
    with pytest.raises(kc.KernelcastError, match=r"LocalSize.X: 'block_size_x' is not a tuning"):
        kc.load_kernel(formats_dir / "t1" / "hub_gemm.json")
