"""Imports run one way, between modules and between folders."""

import ast
import subprocess
import sys
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FOLDERS = {
    "hybrid": (),
    "analytic": ("analytic",),
    "features": ("features",),
    "datasets": ("datasets",),
}
FILES = {
    (*prefix, *file.relative_to(ROOT / folder).with_suffix("").parts): file
    for folder, prefix in FOLDERS.items()
    for file in (ROOT / folder).rglob("*.py")
}


def imports(module):
    """What a module imports of ours, also inside functions and for type checking."""
    for node in ast.walk(ast.parse(FILES[module].read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0)
            for alias in node.names:
                first, *name = f"{getattr(node, 'module', '')}.{alias.name}".strip(".").split(".")
                options = [(*name,), (*name, "__init__"), (*name[:-1],), (*name[:-1], "__init__")]
                if first == "kernelcast":
                    yield next(option for option in options if option in FILES)


EDGES = [(module, imported) for module in FILES for imported in imports(module)]


def test_no_modules_or_folders_import_each_other():
    """In each folder, a subfolder counts as one, so this finds cycles at every level."""
    graph = defaultdict(set)
    for one, other in EDGES:
        depth = next(i for i, (a, b) in enumerate(zip(one, other, strict=False), 1) if a != b)
        graph[one[:depth]].add(other[:depth])
    assert len(list(TopologicalSorter(graph).static_order())) > 100


@pytest.mark.parametrize(
    ("folder", "allowed"),
    [
        ("analytic", ["analytic"]),
        ("features", ["analytic", "features"]),
        ("datasets", ["analytic", "datasets"]),
        ("analytic/tracing", ["analytic/tracing"]),
        ("analytic/ir", ["analytic/ir", "analytic/tracing"]),
        (
            "analytic/spec",
            [
                "analytic/spec",
                "analytic/ir",
                "analytic/errors",
                "analytic/arrays",
                "analytic/tracing",
            ],
        ),
        (
            "analytic/executor",
            ["analytic/executor", "analytic/spec", "analytic/ir", "analytic/errors"],
        ),
    ],
)
def test_what_a_folder_may_import(folder, allowed):
    imported = {"/".join(other) for one, other in EDGES if "/".join(one).startswith(f"{folder}/")}
    assert imported
    assert [name for name in imported if not name.startswith(tuple(allowed))] == []


WITHOUT_CLANG = """
import sys
from kernelcast.analytic.executor import finish, loops, machine, mathematics, operators, types
from kernelcast.analytic.ir.algebra import less
from kernelcast.analytic.ir.terms import TRUE, ZERO, const, term
from kernelcast.analytic.ir.tree import Buffer, Line

run, real = machine.Machine(Line("k.py", 1)), types.Type("float", 4)
solver, base = loops.Loops(run), term("base", data=Buffer("a", "global"))

def body():
    place = machine.Place(base + run.loops[-1][0] * 16, types.Type("vector", 16, real))
    value = run.load(place)
    run.store(place, operators.elementwise(run, "*", value, value, place.type))

solver.run("loop", ZERO, lambda: less(run.loops[-1][0], const(10)), body, tuple)
(loop,) = finish.Finish(solver, (), ()).body(run.body)
print(loop.trips, sum(getattr(node, "cost", ()) == (("fp32", 1),) for node in loop.body))
print("clang" in sys.modules)
"""


def test_the_executor_runs_without_clang():
    printed = subprocess.check_output([sys.executable, "-c", WITHOUT_CLANG], text=True)
    assert printed.split() == ["10", "4", "False"]
