"""Seeded small kernels, and what they count when every thread is run.

A kernel is a tree of tuples. `spell` writes it as CUDA, in one of several equivalent ways, and
`Run` executes it with an array element for each thread. Neither uses any code of kernelcast's.

    python tests/analytic/generated.py 2000    # the share of kernels that are counted right
"""

import operator
import random
import sys
from collections import Counter

import numpy as np

import kernelcast as kc
from kernelcast.analytic.spec.bundle import Bundle, SourceFile

TOLERANCE = 0.05
COUNTS = ("fp32", "warp_fp32", "global_load_requests", "global_load_bytes", "global_load_sectors")
# The most thread-iterations that the exact run may take.
MOST_WORK = 6e7
OPERATORS = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "&": operator.and_, "^": operator.xor,
    "%": np.fmod, "/": lambda a, b: (a - np.fmod(a, b)) // b, ">>": operator.rshift,
    "<": operator.lt, ">": operator.gt, "==": operator.eq, "!=": operator.ne,
    "&&": np.logical_and, "||": np.logical_or, "min": np.minimum, "max": np.maximum, "?": np.where,
}  # fmt: skip


class Generator:
    """`extents` holds how far each variable in scope ranges."""

    def __init__(self, seed):
        self.random = rng = random.Random(seed)
        self.block = rng.choice([32, 64, 96, 128, 256])
        self.grid = rng.choice([1, 7, 108, 250, 777, 2048, 5000])
        self.values = {"n": rng.randint(1, self.block * self.grid), "P": rng.randint(0, 1)}
        threads, self.loads = self.block * self.grid, 0
        extents = {"t": self.block, "b": self.grid, "i": threads}
        self.body = self.statements(extents, MOST_WORK / max(threads, 4096) / 4, 0)

    def modulus(self):
        return self.random.choice([2, 3, 7, 8, 10, 32, 64, 100, 250, 256, 1000, 1024])

    def condition(self, extents):
        rng, m = self.random, self.modulus()
        x, y = rng.choice(list(extents)), rng.choice(list(extents))
        at = rng.choice([rng.randrange(extents[x]), int(extents[x] ** rng.random())])
        tests = [
            ("<", x, at), (">", x, at), ("==", x, at), ("<", "i", "n"), ("<", x, y), ("==", x, y),
            ("==", ("%", x, m), rng.randrange(m)), ("!=", ("%", x, m), 0),
            ("<", ("%", ("*", x, rng.randint(2, 9)), m), m // 3 + 1),
            ("==", ("&", x, 2 ** rng.randint(1, 9) - 1), 0), ("==", ("%", ("+", x, y), m), 0),
            ("==", ("%", ("/", x, rng.randint(2, 40)), m), 1), ("==", ("/", x, m), at // m),
            ("==", ("%", ("-", x, at), 3), 1), ("<", ("*", x, x), at * at + 1),
            ("<", ("%", ("*", x, x), m), m // 2 + 1), ("==", ("&", ("^", x, y), 7), 0),
            ("<", ("*", x, y), at * extents[y] // 2 + 1), ("!=", "P", 0),
            ("==", ("&", x, ("-", x, 1)), 0),
        ]  # fmt: skip
        test = rng.choice(tests)
        if rng.random() < 0.2:
            return rng.choice(["&&", "||"]), test, self.condition(extents)
        return test

    def index(self, extents):
        rng, x = self.random, self.random.choice(list(extents))
        threads = extents["i"]
        along = ("+", "i", ("*", x, threads)) if x not in "tbi" else "i"
        return rng.choice([
            along, along, x, ("+", "i", x), ("*", "i", rng.choice([2, 3, 8])), ("/", along, 4),
            ("%", ("*", along, 7), threads + 1), ("^", along, rng.randint(1, 40)),
            ("+", ("*", ("%", "i", 64), threads // 64 + 1), ("/", "i", 64)), ("min", along, "n"),
            ("?", ("!=", "P", 0), along, ("*", "t", 33)), ("%", along, 4096),
        ])  # fmt: skip

    def loop(self, extents, budget, depth):
        rng, k = self.random, f"k{depth}"
        most = max(int(min(budget, 3000) ** rng.uniform(0.4, 1)), 2)
        x, m = rng.choice(list(extents)), self.modulus()
        shapes = [
            (0, most, ("+", k, 1)), (0, most, ("+", k, 1)), (0, ("%", x, most), ("+", k, 1)),
            (("%", x, most), most, ("+", k, rng.randint(1, 3))),
            (0, ("/", ("*", x, most), extents[x]), ("+", k, 1)),
            (0, ("?", ("==", ("%", x, m), 0), most, 1), ("+", k, 1)),
            (0, ("?", ("==", x, rng.randrange(extents[x])), most, 1), ("+", k, 1)),
            (1, ("+", x, 2), ("*", k, 2)), (1, most, ("+", ("+", k, ("/", k, 2)), 1)),
            ("i", ("*", "n", most), ("+", k, extents["i"])),
        ]  # fmt: skip
        start, end, step = shape = rng.choice(shapes)
        extent = extents["i"] * most if shape is shapes[-1] else most
        body = self.statements(
            {**extents, k: min(extent, 2**22)}, budget / max(most, 20), depth + 1
        )
        if rng.random() < 0.25:
            body.insert(
                0, (rng.choice(["break", "continue"]), self.condition({**extents, k: most}))
            )
        return "loop", k, start, end, step, body

    def statements(self, extents, budget, depth):
        body = []
        for _ in range(self.random.randint(1, 2)):
            kinds = (
                ["work", "load"]
                + ["if", "if", "loop", "loop"] * (depth < 3)
                + ["return"] * (depth == 0)
            )
            kind = self.random.choice([one for one in kinds if one != "loop" or budget >= 2])
            if kind == "if":
                sides = [self.statements(extents, budget, depth + 1) for _ in range(2)]
                body.append(
                    (
                        "if",
                        self.condition(extents),
                        sides[0],
                        sides[1] * (self.random.random() < 0.3),
                    )
                )
            elif kind == "loop":
                body.append(self.loop(extents, budget, depth))
            elif kind == "load" and self.loads < 8:
                self.loads += 1
                body.append(("load", self.loads - 1, self.index(extents)))
            else:
                body.append(("return", self.condition(extents)) if kind == "return" else ("work",))
        return body


def text(node):
    if not isinstance(node, tuple):
        return f"{node}LL" if isinstance(node, int) else node
    op, *sides = node[0], *map(text, node[1:])
    if op == "?":
        return "({} ? {} : {})".format(*sides)
    return f"{op}({sides[0]}, {sides[1]})" if op.isalpha() else f"({sides[0]} {op} {sides[1]})"


def spell(body, style):
    """Style 1 reaches its arrays through a struct in memory, and tests P with the preprocessor."""
    lines = []
    for kind, *parts in body:
        if kind == "work":
            lines.append("x = x * x + 1;")
        elif kind == "load":
            lines.append(f"x += ({'v->' * style}p{parts[0]})[{text(parts[1])}];")
        elif kind == "if":
            yes, no = (spell(side, style) for side in parts[1:])
            if style and parts[0] == ("!=", "P", 0):
                lines.append(f"#if P\n{yes}\n#else\n{no}\n#endif")
            elif style:
                lines.append(f"if (!{text(parts[0])}) {{\n{no}\n}} else {{\n{yes}\n}}")
            else:
                lines.append(f"if {text(parts[0])} {{\n{yes}\n}} else {{\n{no}\n}}")
        elif kind == "loop":
            k, start, end, step = map(text, parts[:4])
            lines.append(f"for (long long {k} = {start}; {k} < {end}; {k} = {step}) {{")
            lines.append(f"{spell(parts[4], style)}\n}}")
        else:
            lines.append(f"if {text(parts[0])} {{ {'*out = x; ' * (kind == 'return')}{kind}; }}")
    return "\n".join(lines)


def kernel_of(made, style):
    """The arrays are volatile, so that the compiler keeps each load."""
    pointers = [f"volatile float *p{i}" for i in range(8)]
    source = (
        f"struct V {{ {'; '.join(pointers)}; }};\n"
        f"__global__ void k(float *out, long long n, float x, "
        f"{'const V *__restrict__ w' if style else ', '.join(pointers)}) {{\n"
        f"{'const V own = *w, *v = &own;' * style}\n"
        "long long t = threadIdx.x, b = blockIdx.x, i = b * blockDim.x + t;\n"
        f"{spell(made.body, style)}\n*out = x;\n}}"
    )
    return kc.Kernel(
        Bundle((SourceFile("k.cu", source),), 1),
        block=made.block,
        grid=made.grid,
        args={"n": made.values["n"]},
        parameters={"P": [made.values["P"]]},
    )


class Run:
    """Threads that are active are listed by number, so rare work costs little."""

    def __init__(self, made):
        self.counts, self.sectors = Counter(), {}
        every = np.arange(made.block * made.grid)
        self.by_warp = np.zeros(len(every) // 32)
        self.names = {"t": every % made.block, "b": every // made.block, "i": every, **made.values}
        self.execute(made.body, every, {"return": []})

    def value(self, node, active):
        if isinstance(node, tuple):
            return OPERATORS[node[0]](*(self.value(side, active) for side in node[1:]))
        found = self.names.get(node, node)
        return found[active] if isinstance(found, np.ndarray) else np.full(len(active), found)

    def execute(self, body, active, jumped):
        """Return the threads that reach the end."""
        for kind, *parts in body:
            if not len(active):
                break
            if kind in ("work", "load"):
                warps = active[np.diff(active // 32, prepend=-1) > 0] // 32
                self.by_warp[warps] += 1
                self.counts.update(fp32=len(active), warp_fp32=len(warps))
            if kind == "load":
                sectors = self.value(parts[1], active) // 8
                touched = np.count_nonzero(
                    np.diff(np.sort(active // 32 << 40 | sectors), prepend=-1)
                )
                self.counts.update(
                    global_load_requests=len(warps),
                    global_load_bytes=4 * len(active),
                    global_load_sectors=touched,
                )
                self.sectors.setdefault(parts[0], []).append(
                    sectors[np.diff(sectors, prepend=-1) != 0]
                )
            elif kind == "if":
                holds = self.value(parts[0], active)
                sides = zip(parts[1:], (active[holds], active[~holds]), strict=True)
                active = np.sort(
                    np.concatenate([self.execute(*side, jumped) for side in sides]), kind="stable"
                )
            elif kind == "loop":
                self.loop(active, *parts)
            elif kind != "work":
                holds = self.value(parts[0], active)
                jumped[kind].append(active[holds])
                active = active[~holds]
        return active

    def loop(self, active, k, start, end, step, body):
        values = self.names.setdefault(k, np.zeros_like(self.names["i"]))
        values[active] = self.value(start, active)
        while len(active := active[values[active] < self.value(end, active)]):
            jumped = {"break": [], "continue": []}
            active = np.sort(
                np.concatenate([self.execute(body, active, jumped), *jumped["continue"]]),
                kind="stable",
            )
            values[active] = self.value(step, active)

    @property
    def distinct_sectors(self):
        return sum(len(np.unique(np.concatenate(parts))) for parts in self.sectors.values())


def check(seed):
    """What is wrong with one kernel's counts, and whether a note says that they are rough."""
    from kernelcast.analysis import configurations
    from kernelcast.analytic.counting.launch import profile
    from kernelcast.analytic.target import Target

    made = Generator(seed)
    run, style = Run(made), seed % 2
    kernel = kernel_of(made, style)
    found = profile(kernel, configurations(kernel, None).columns, 1, Target(), by_line=True)
    counts, warps = Counter(), len(run.by_warp)
    for (line, name), amount in found.by_line.items():
        if name in COUNTS and line.number != 3:  # which loads the struct's pointers
            counts[name] += float(np.sum(amount))
    wrong = {
        name: (counts[name], run.counts[name])
        for name in COUNTS
        if abs(counts[name] - run.counts[name]) > TOLERANCE * run.counts[name] + 1e-3
    }
    if found.problem[0]:
        wrong["problem"] = found.problem[0]
    # Bounds may be loose: the distinct data and the slowest warp are estimates.
    bounds = {}
    if (sectors := found.read_window_sectors[0, -1]) < 0.7 * run.distinct_sectors - 16:
        bounds["footprint"] = sectors, run.distinct_sectors
    slowest = found.heaviest("warp")["warp_fp32"][0] / warps
    if not 0.5 * run.by_warp.max() - 8 <= slowest <= 1.3 * run.by_warp.max() + 8:
        bounds["slowest"] = slowest, run.by_warp.max()
    notes = [
        note
        for note in found.assumptions[0].splitlines()
        if "pointer" not in note and "never read" not in note
    ]
    return wrong, bounds, notes


if __name__ == "__main__":
    from joblib import Parallel, delayed

    count, first = int(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 0
    results = Parallel(-1, "multiprocessing")(delayed(check)(first + s) for s in range(count))
    for seed, (wrong, bounds, notes) in enumerate(results, first):
        if wrong or bounds:
            print(seed, wrong, bounds, notes)
    print(
        f"Of {count}: {sum(bool(r[0]) for r in results)} off by more than {TOLERANCE:.0%}, "
        f"{sum(bool(r[0]) and not r[2] for r in results)} of them without a note; "
        f"{sum(bool(r[2]) for r in results)} with a note; "
        f"{dict(Counter(name for r in results for name in r[1]))} beyond their bounds"
    )
