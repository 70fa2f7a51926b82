"""Times the commands and the API as ratios to baselines in the same run, and prints a table.

    python benchmarks/speed.py [PART ...]

The parts are start, single, templates, worst, features, scaling, spaces, learning and huge. It
needs nvcc, the public sets, and for `single` the projects of breadth.py. Each measurement of memory
runs in a process of its own.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import median

EXAMPLES = Path(__file__).parents[1] / "datasets" / "examples"
CLI = (sys.executable, "-m", "kernelcast")
SCRATCH = tempfile.TemporaryDirectory()


def seconds(job: Callable[[], object], repeats: int = 5) -> float:
    def once() -> float:
        start = time.perf_counter()
        job()
        return time.perf_counter() - start

    return median(once() for _ in range(repeats))


def command(*words: object, repeats: int = 5) -> float:
    def run() -> None:
        empty_cache()
        subprocess.run(list(map(str, words)), cwd=SCRATCH.name, check=True, capture_output=True)

    return seconds(run, repeats)


def nvcc(source: Path | None = None) -> float:
    if source is None:
        source = Path(SCRATCH.name) / "one.cu"
        source.write_text("__global__ void k(float *a) { a[threadIdx.x] = 1; }\n")
    return command("nvcc", "-c", "-arch=sm_86", source, "-o", "out.o", repeats=3)


def empty_cache() -> None:
    os.environ["XDG_CACHE_HOME"] = tempfile.mkdtemp(dir=SCRATCH.name)


def fresh(setup: str, job: str, *, is_repeat: bool = False) -> tuple[float, float]:
    """The seconds that a job takes in a new process, and the GB of its largest process."""
    if not is_repeat:
        empty_cache()
    script = f"""
import json, resource, time, kernelcast as kc
from kernelcast.datasets.sets import load_space
{setup}
start = time.perf_counter()
{job}
took = time.perf_counter() - start
from joblib.externals.loky import get_reusable_executor
get_reusable_executor().shutdown()
whose = (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
own, child = (resource.getrusage(who).ru_maxrss for who in whose)
print(json.dumps([took, own / 1e6, child / 1e6]))
"""
    done = subprocess.run([sys.executable, "-c", script], check=True, stdout=subprocess.PIPE)
    took, own, child = json.loads(done.stdout)
    return took, max(own, child)


def row(work: str, took: float, baseline: str, base: float, gigabytes: float | None = None) -> None:
    memory = f"{gigabytes:.2f} GB" if gigabytes else ""
    print(f"| {work} | {took:.3g} s | {baseline} | {took / base:.3g} | {memory} |", flush=True)


def start() -> None:
    numpy, xgboost = (
        command(sys.executable, "-c", f"import {name}") for name in ("numpy", "xgboost")
    )
    row(
        "`import kernelcast`",
        command(sys.executable, "-c", "import kernelcast"),
        "`import numpy`",
        numpy,
    )
    row("`kernelcast --help`", command(*CLI, "--help"), "`import numpy`", numpy)
    on = ("examples/matmul", "--device", "rtx-4090")
    command(*CLI, "simulate", *on, "-n", 20, "--out", "runs.csv", repeats=1)
    for name, *rest in (
        ["devices"],
        ["predict", *on],
        ["predict", EXAMPLES.parents[1] / "examples" / "blur.cu", *on[1:], "--", 4096],
        ["predict", "examples/triton_matmul", *on[1:]],
        ["predict", "library/matmul", *on[1:]],
        ["explain", *on],
        ["compare", "examples/matmul_naive", *on],
        ["rank", *on],
        ["suggest", *on, "--runs", "runs.csv"],
        ["simulate", *on, "-n", 20],
        ["evaluate", *on, "--runs", "runs.csv", "--budget", 10, "--no-log"],
    ):
        subject = str(rest[0]).removeprefix(f"{EXAMPLES.parents[1]}/") if name == "predict" else ""
        row(
            f"`kernelcast {name} {subject}".strip() + "`",
            command(*CLI, name, *rest, repeats=3),
            "`import xgboost`",
            xgboost,
        )


def single() -> None:
    import breadth

    import kernelcast as kc
    from kernelcast.datasets.sets import load_space

    def each(jobs: list[tuple[kc.Kernel, dict[str, object], object]]) -> list[float]:
        return [seconds(lambda j=j: kc.predict(j[0], j[1], device=j[2]), 1) for j in jobs]

    def report(work: str, took: float) -> None:
        row(work, took, "nvcc on matmul", compiling)

    compiling = nvcc(EXAMPLES / "matmul.cu")
    for name in ("vector_add", "matmul"):
        kernel = kc.load_kernel(f"examples/{name}")
        first = {key: values[0] for key, values in kernel.parameters.items()}
        times = each([(kernel, first | {"n": 1024 + 64 * i}, "l4") for i in range(201)])
        report(f"One warm prediction at a new size, {name}", median(times))
    report("Its second call, which records the tape", times[1])
    sizes = random.Random(0).sample(range(1000, 10_000), 201)
    times = each([(kernel, first | {"n": size}, "l4") for size in sizes])
    report("The same at random sizes, matmul", median(times))

    loops = []
    for project in breadth.PROJECTS:
        for path, name in project.kernels():
            with suppress(kc.KernelcastError):
                kernel = breadth.analyse(project, path, name)[0]
                others = ({k: value + i for k, value in kernel.args.items()} for i in range(1, 21))
                loops.append(each([(kernel, size, project.device) for size in others]))
    for count in (3, 20):
        took = median(median(times[:count]) for times in loops)
        report(f"The same over {count} sizes, median of {len(loops)} public kernels", took)

    space = load_space("hub/convolution/rtx-3090")
    configs = space.runs[list(space.kernel.parameters)].sample(201, random_state=0)
    jobs = [(space.kernel, config, space.device) for config in configs.to_dict("records")]
    report("One new configuration of convolution", median(each(jobs)))


def templates() -> None:
    """The example's macros become template parameters."""
    names = ["BLOCK_X", "BLOCK_Y", "WORK_X", "WORK_Y", "DEPTH"]
    head, _, tail = (EXAMPLES / "matmul.cu").read_text().partition("__global__")
    source = Path(SCRATCH.name) / "templated.cu"
    declared = ", ".join(f"int {name}" for name in names)
    source.write_text(f"{head.partition('#endif')[2]}template <{declared}> __global__{tail}")
    setup = f"""
example = kc.load_kernel("examples/matmul")
kernel = example.replace(source={str(source)!r}, name="matmul<{", ".join(names)}>",
    parameters=example.parameters | {{"DEPTH": range(4, 41, 4)}})
kc.predict(example, device="l4")"""
    took, memory = fresh(setup, "assert len(kc.predict(kernel, device='l4')) == 1920")
    base = 1920 * nvcc(EXAMPLES / "matmul.cu")
    row("A space of 1,920 template arguments", took, "nvcc on matmul, for each", base, memory)


def worst() -> None:
    from kernelcast.datasets.sets import hecbench
    from kernelcast.evaluation.programs import analysed

    times = [seconds(partial(analysed, None, [one]), 1) for one in hecbench.launches()]
    base = nvcc(EXAMPLES / "matmul.cu")
    for name, pick in (("median", median), ("slowest", max)):
        row(f"The {name} hecbench kernel, on its GPUs", pick(times), "nvcc on matmul", base)


def features() -> None:
    """Each at ten times a usual size, against the usual size."""
    import numpy as np

    import kernelcast as kc

    def tenfold(work: str, job: Callable[[int], object], usual: int) -> None:
        job(usual)
        base, took = (seconds(partial(job, size), 3) for size in (usual, 10 * usual))
        row(work.format(f"{10 * usual:,}"), took, "a tenth of them", base)

    source = Path(SCRATCH.name) / "rows.cu"
    source.write_text(
        """__global__ void sum(const int *starts, const int *at, const float *x, float *y) {
            int r = blockIdx.x * 128 + threadIdx.x;
            for (int i = starts[r]; i < starts[r + 1]; i++) y[r] += x[at[i]]; }
        int main(int, char **argv) {
            for (int i = 1; i <= atoi(argv[1]); i++) sum<<<i, 128>>>(0, 0, 0, 0); }"""
    )

    def with_data(rows: int) -> None:
        rng = np.random.default_rng(0)
        starts = np.append(0, rng.integers(1, 20, rows).cumsum())
        data = {"starts": starts, "at": rng.integers(0, rows, starts[-1])}
        kc.predict(kc.Kernel(source, block=128, grid=rows // 128, data=data), device="l4")

    def sizes(kernel: kc.Kernel, names: str, count: int) -> dict[str, object]:
        first = {key: values[0] for key, values in kernel.parameters.items()}
        return first | dict.fromkeys(names.split(), 1024 + 8 * (np.arange(count) % 1000))

    triton, library, matmul = map(
        kc.load_kernel, ("examples/triton_matmul", "library/matmul", "examples/matmul")
    )
    other = matmul.replace(compiler_options="--fmad=false")
    tenfold("A sparse product with `data` of {} rows", with_data, 128_000)
    tenfold("{} different launches in host code", lambda n: kc.read_launches(source, [str(n)]), 30)
    tenfold(
        "{} sizes of a Triton product",
        lambda n: kc.predict(triton, sizes(triton, "M", n), device="l4"),
        1000,
    )
    tenfold(
        "{} sizes of `library/matmul`",
        lambda n: kc.predict(library, sizes(library, "m n", n), device="l4"),
        10_000,
    )
    tenfold(
        "{} sizes compared",
        lambda n: kc.compare(matmul, other, sizes(matmul, "n", n), device="l4"),
        100,
    )


def scaling() -> None:
    import pandas as pd

    import kernelcast as kc

    stencil = kc.load_kernel("examples/stencil")
    space = kc.analyze(stencil, device="l4")[list(stencil.parameters)]

    def sweep(sizes: range) -> float:
        configs = pd.concat([space.assign(n=n) for n in sizes])
        return seconds(lambda: kc.predict(stencil, configs, device="l4"), 3)

    base = sweep(range(4000, 4010))
    row("12,000 stencil configurations", sweep(range(4000, 4100)), "1,200 of them", base)
    row(
        "1,200 of them, at 100 times the points",
        sweep(range(40_000, 40_010)),
        "the smaller problem",
        base,
    )


def spaces() -> None:
    job = "kc.predict(space.kernel, space.runs, device=space.device)"
    took, memory = fresh("space = load_space('hub/convolution/rtx-3090')", job)
    row(
        "6,768 convolution configurations",
        took,
        "nvcc on matmul",
        nvcc(EXAMPLES / "matmul.cu"),
        memory,
    )
    setup, base = "space = load_space('sgemm/gemm/gtx-680')", 241_600 * nvcc()
    for work, is_repeat in (("241,600 sgemm configurations", False), ("The same again", True)):
        took, memory = fresh(setup, job, is_repeat=is_repeat)
        row(work, took, "nvcc on one line, for each", base, memory)


def learning() -> None:
    import numpy as np

    import kernelcast as kc
    from kernelcast.datasets.sets import load_space
    from kernelcast.evaluation.baselines import black_boxes

    space = load_space("hub/dedispersion/rtx-a4000")
    runs, rows = space.runs.sample(200, random_state=0), np.arange(200)
    inputs, times = runs[list(space.kernel.parameters)].to_numpy(float), runs["time_ms"].to_numpy()
    base = seconds(lambda: black_boxes(inputs, times, rows, rows[:1], 0), 3)
    row(
        "Training on 200 runs",
        seconds(lambda: kc.train(space.kernel, runs), 3),
        "the three black boxes",
        base,
    )

    space = load_space("hub/gemm/rtx-3090")
    search = kc.Search(
        space.kernel, space.device, space.runs, runs=space.runs.sample(50, random_state=0)
    )
    row(
        "A search step on gemm, after 50 runs",
        seconds(search.ask),
        "nvcc on matmul",
        nvcc(EXAMPLES / "matmul.cu"),
    )

    setup = (
        "space = load_space('sgemm/gemm/gtx-680'); runs = space.runs.sample(frac={}, "
        "random_state=0)"
    )
    (tenth, _), (took, memory) = (
        fresh(setup.format(share), "kc.train(space.kernel, runs)") for share in (0.1, 1)
    )
    row("Training on 241,600 sgemm runs", took, "a tenth of them", tenth, memory)


def huge() -> None:
    setup = f"""
kernel = kc.Kernel({str(EXAMPLES / "vector_add.cu")!r}, block="BLOCK",
    grid="ceil(n / (BLOCK * PER_THREAD))", args={{"n": 10**8}},
    parameters={{"SPARE": range(%d), "BLOCK": range(32, 1025, 32), "PER_THREAD": range(1, 33)}})
"""
    (tenth, _), (took, memory) = (
        fresh(setup % count, "kc.rank(kernel, device='l4')") for count in (977, 9770)
    )
    row("Ranking 10 million configurations", took, "a tenth of them", tenth, memory)


if __name__ == "__main__":
    parts = (start, single, templates, worst, features, scaling, spaces, learning, huge)
    chosen = [part for part in parts if part.__name__ in sys.argv[1:]] or parts
    if len(chosen) == 1:
        empty_cache()
        chosen[0]()
    else:  # each in its own process, since one inherits the peak memory of its parent
        print("| Work | Time | Baseline | Ratio | Peak memory |\n|---|--:|---|--:|--:|", flush=True)
        for part in chosen:
            subprocess.run([sys.executable, __file__, part.__name__], check=True)
