"""The OpenCL examples, counted by kernelcast and executed by Oclgrind."""

import os
import re
import shutil
import subprocess
from collections import Counter

import numpy as np
import pytest

import kernelcast as kc
from kernelcast.analytic.counting.execution import Execution
from kernelcast.analytic.counting.launch import launches
from kernelcast.analytic.frontends import frontend_of
from kernelcast.analytic.ir.geometry import BLOCK, GRID
from kernelcast.analytic.ir.tree import Access, traverse
from kernelcast.analytic.target import Target

BUFFER = "<size=1048576 uchar fill=1>"
# For each example: its buffers, its scalar arguments, and sizes that leave ragged edges.
SIZES = {
    "blur": (2, ["width", "height"], {"width": 50, "height": 21}),
    "matvec": (3, ["columns"], {"rows": 5, "columns": 1000}),
    "histogram": (2, ["n"], {"n": 5003}),
}
CASES = [
    ("blur", {"block_size_x": 16, "block_size_y": 4, "ROWS": 2, "STAGE": 1}),
    ("blur", {"block_size_x": 8, "block_size_y": 8, "ROWS": 1, "STAGE": 1}),
    ("blur", {"block_size_x": 32, "block_size_y": 2, "ROWS": 4, "STAGE": 0}),
    ("matvec", {"block_size_x": 32}),
    ("matvec", {"block_size_x": 256}),
    ("histogram", {"block_size_x": 64, "ITEMS": 16}),
    ("histogram", {"block_size_x": 256, "ITEMS": 1}),
]


def executed(kernel, name, config, arguments, table, folder):
    """Bytes by kind and space, atomics, barriers and float operations, over all threads."""
    if not shutil.which("oclgrind-kernel"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs oclgrind-kernel")
    block, grid = (np.array([table[size][0] for size in shape]) for shape in (BLOCK, GRID))
    lines = ["kernel.cl", name, *(" ".join(map(str, s)) for s in (block * grid, block))]
    lines += arguments
    (folder / "kernel.cl").write_text(kernel.bundle.files[0].text)
    (folder / "launch.sim").write_text("\n".join(lines) + "\n")
    options = " ".join(f"-D{key}={value}" for key, value in {**config, **kernel.defines}.items())
    command = ["oclgrind-kernel", "--inst-counts", "--num-threads", "1", "--build-options", options]
    run = subprocess.run(
        [*command, "launch.sim"], cwd=folder, capture_output=True, text=True, check=True
    )
    assert not run.stderr
    counts = Counter()
    for number, text in re.findall(r"([\d,]+) - (.*)", run.stdout):
        times = int(number.replace(",", ""))
        if access := re.match(r"(load|store) (global|local) \(([\d,]+) bytes", text):
            counts[access[1], access[2].replace("local", "shared")] += int(
                access[3].replace(",", "")
            )
        elif re.search("atomic|barrier", text):
            counts["atomics" if "atomic" in text else "barriers"] += times
        elif re.match(r"f(add|sub|mul)|call llvm\.fmuladd", text):
            lanes = re.search(r"\.v(\d+)f32", text)
            counts["fp32"] += times * (int(lanes[1]) if lanes else 1)
    return counts


@pytest.mark.parametrize(("name", "config"), CASES)
def test_counts_agree_with_execution(name, config, tmp_path):
    buffers, scalars, sizes = SIZES[name]
    arguments = [BUFFER] * buffers + [f"<size=4 int> {sizes[scalar]}" for scalar in scalars]
    kernel = kc.load_kernel(f"examples/opencl_{name}")
    counts, truth = both(kernel, name, config, sizes, arguments, tmp_path)
    assert counts == pytest.approx(truth, rel=1e-9)


ON_DATA = """
kernel void csr(global const int *starts, global const int *items, global float *values) {
  int row = get_global_id(0); float sum = 0;
  for (int j = starts[row]; j < starts[row + 1]; j++) sum += values[items[j]];
  values[4096 + row] = sum;
}
kernel void histogram(global const int *starts, global const int *items, global int *bins) {
  int item = items[get_global_id(0)];
  if (item < 300) atomic_inc(bins + item);
}
kernel void frontier(global const int *starts, global const int *items, global int *next) {
  int node = get_global_id(0);
  if (items[node] % 4 == 0)
    for (int j = starts[node]; j < starts[node + 1]; j++)
      if (items[j] > node) next[items[j]] = 1;
}
"""


@pytest.mark.parametrize("name", ["csr", "histogram", "frontier"])
def test_counts_on_real_data_agree_with_execution(name, write_kernel, tmp_path):
    rng = np.random.default_rng(0)
    starts = np.append(0, rng.geometric(0.1, 4096).cumsum()).astype(np.int32)
    items = (rng.random(starts[-1]) ** 2 * 4096).astype(np.int32)
    data = {"starts": starts, "items": items}
    kernel = write_kernel(ON_DATA, "k.cl", name=name, grid=64, data=data)
    arguments = [f"<size={a.nbytes} int> {' '.join(map(str, a))}" for a in data.values()]
    counts, truth = both(kernel, name, {}, {}, [*arguments, BUFFER], tmp_path)
    assert counts == pytest.approx(truth, rel=0.05)
    assert "assumed" not in kc.analyze(kernel, device="rtx-3090")["assumptions"][0]


def both(kernel, name, config, sizes, arguments, folder):
    """Our counts, and Oclgrind's."""
    target, values = Target("sm_86"), {**config, **sizes}
    columns = {key: np.array([value]) for key, value in values.items()}
    table, _ = launches(kernel, columns, 1, target)
    truth = executed(kernel, name, config, arguments, table, folder)

    # Oclgrind knows no warps, so shared accesses and atomics are compared by the thread.
    ((_, program),) = frontend_of(kernel, target).programs({key: columns[key] for key in config}, 1)
    execution, counts = Execution(table, target), Counter()
    for node, path in traverse(program.body):
        if isinstance(node, Access) and (node.buffer.space == "shared" or node.kind == "atomic"):
            times = (execution.frequency(path).threads * table.threads * table.blocks)[0]
            if node.kind == "atomic":
                counts["atomics"] += times
            else:
                counts[node.kind, "shared"] += times * node.width
    row = kc.analyze(kernel, values, device="rtx-3090").iloc[0]
    for kind in ("load", "store"):
        counts[kind, "global"] = row[f"count.global_{kind}_bytes"]
    counts["fp32"], counts["barriers"] = row["count.fp32"], row["count.barriers"] * 32
    return dict(+counts), dict(truth)
