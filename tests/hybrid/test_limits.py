"""Input past a limit, and damaged input, raise KernelcastError and nothing else."""

import gzip
import random
from contextlib import suppress
from pathlib import Path

import pytest

import kernelcast as kc
from kernelcast.datasets.specs import EXAMPLES
from kernelcast.features.registry import registry

CASES = Path(__file__).parents[1] / "cases"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("*a = " + "+".join(["a[1]"] * 20_000) + ";", "more than 4,000 terms"),
        ("float t[] = {" + "1.5f," * 100_000 + "}; *a = t[threadIdx.x];", "initialiser of t"),
        ("struct S { float t[10000000]; } s = {}; *a = s.t[threadIdx.x];", "too large to copy"),
    ],
    ids=["sum", "table", "struct"],
)
def test_huge_source(analyse, body, message):
    with pytest.raises(kc.KernelcastError, match=message):
        analyse(f"__global__ void k(float *a) {{ {body} }}")


@pytest.mark.parametrize("read", [kc.load_kernel, registry().device])
def test_deep_nesting(tmp_path, read):
    (tmp_path / "deep.toml").write_text("block = " + "[" * 5000 + "]" * 5000)
    with pytest.raises(kc.KernelcastError, match="nested too deeply"):
        read(tmp_path / "deep.toml")


def test_a_gzip_of_blank_lines(tmp_path):
    (tmp_path / "r.gz").write_bytes(gzip.compress(b"a,time_ms\n1,2\n" + b"\n" * 10**7))
    with pytest.raises(kc.KernelcastError, match="nearly all are empty"):
        kc.read_runs(tmp_path / "r.gz")


def test_a_space_of_a_trillion(write_kernel):
    spec = {"parameters": dict.fromkeys("ABCD", range(1000)), "restrictions": "A + B + C + D < 0"}
    with pytest.raises(kc.KernelcastError, match="combinations to check"):
        kc.rank(write_kernel("__global__ void k(int *a) { *a = 1; }", **spec), device="t4")


WORDS = [*"[]{}(),=\"'\n#;.-", "0", "-1", "1e999", "nan", "true", "1.5", '""', "[]", "{}", "9" * 30]


def damaged(text, seed):
    rng = random.Random(seed)
    for _ in range(rng.randint(1, 3)):
        at, other = rng.randrange(len(text)), rng.randrange(len(text))
        new = rng.choice([rng.choice(WORDS), "", text[other : other + rng.randint(1, 20)]])
        text = text[:at] + new + text[at + rng.choice([0, 1, 1, 4]) :]
    return text


def survivors(path, text, read, seeds):
    count = 0
    for seed in seeds:
        path.write_text(damaged(text, seed))
        with suppress(kc.KernelcastError):
            read(path)
            count += 1
    return count


def test_damaged_specs(tmp_path, seeds=range(300)):
    (tmp_path / "spmv.cu").write_text((CASES / "counting/spmv.cu").read_text())
    text = 'compiler_options = "-O3 -DA=1"\n' + (CASES / "counting/spmv.toml").read_text()
    text += '[buffer_bytes]\nv = "4 * nnz"\n[parameters]\nP = [1, 2]\n'
    count = survivors(
        tmp_path / "k.toml", text, lambda p: kc.analyze(kc.load_kernel(p), device="t4"), seeds
    )
    assert 0 < count < len(seeds)


@pytest.mark.parametrize("name", ["size.csv", "ncu-12-columns.csv", "device-name.csv"])
def test_damaged_runs(tmp_path, name, seeds=range(100)):
    text = (CASES / "inputs" / name).read_text()
    assert 0 < survivors(tmp_path / name, text, kc.read_runs, seeds) <= len(seeds)


def test_damaged_source(tmp_path, stencil, seeds=range(150)):
    def read(path):
        kc.analyze(
            stencil.replace(source=path), {"BLOCK_X": 32, "BLOCK_Y": 8, "ROWS": 2}, device="t4"
        )

    text = (EXAMPLES / "stencil.cu").read_text()
    assert 0 < survivors(tmp_path / "k.cu", text, read, seeds) < len(seeds)
