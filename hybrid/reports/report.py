"""Everything that is known about one configuration, in the order in which reports show it."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kernelcast.analysis import Configurations, DeviceLike, extract
from kernelcast.analytic.errors import KernelcastError
from kernelcast.analytic.frontends import used_source
from kernelcast.analytic.ir.tree import Line
from kernelcast.analytic.kernel import Kernel
from kernelcast.analytic.spec.bundle import CUT
from kernelcast.analytic.spec.expressions import evaluate
from kernelcast.features.explanation import Explanation, LoopCost, ShapeMap
from kernelcast.features.hooks import Explainer, Request
from kernelcast.features.registry import registry
from kernelcast.model.model import Model

_OWN_FAMILIES = ("cycles", "flag", "count", "resource", "feature")
# The quantities that sum up a model of the literature.
_FINDINGS = ("bottleneck", "regime", "causes", "pattern", "advice")
_MEANINGS = {
    "issue": "issuing instructions",
    "fp32": "single-precision arithmetic",
    "fp64": "double-precision arithmetic",
    "int": "integer arithmetic",
    "sfu": "special functions and conversions",
    "tensor": "the tensor cores",
    "load_store": "the load/store units",
    "shared": "shared-memory bandwidth",
    "l1": "L1 bandwidth",
    "l2": "L2 bandwidth",
    "dram": "DRAM bandwidth",
    "atomics": "atomics that queue up",
    "dispatch": "starting many small blocks",
    "copy_engine": "the engine of bulk copies (TMA)",
    "pipeline": "waiting for copies that too few stages do not hide",
    "power": "a clock that falls at the power limit",
    "latency": "waiting that other warps do not hide",
    "barriers": "waiting at barriers",
    "imbalance": "a few threads or blocks that have far more work than the rest",
    "tail": "a part-filled last wave",
    "launch": "launch overhead",
    "quantise": "scaling the left operand to float8",
    "store": "storing new keys and values",
    "framework": "the framework's overhead for a call",
}
_BASES = {
    "analytic": (
        "These are analytic times: there is no trained model for such a kernel on this device. "
        "The interval is a guess."
    ),
    "prior": (
        "From the shipped model, which has no runs of this kernel. A few of yours sharpen it: "
        "see `kernelcast train`."
    ),
    "other kernels": (
        "The model has no runs of this code, so it carries over only part of what it learnt."
    ),
    "transfer": "Transferred from earlier runs of this kernel.",
    "runs": "From runs of this kernel on this device.",
}


def basis(source: str, origins: Collection[str] = ()) -> str:
    """What a time rests on, from a prediction's source and the origins of the model's runs."""
    return _BASES[source] + " The model was trained on simulated runs." * ("simulated" in origins)


@dataclass(frozen=True)
class Component:
    name: str
    meaning: str
    cycles: float
    # Of the largest component.
    share: float


@dataclass(frozen=True)
class Opinion:
    """What one of the other models says. Some give no time."""

    model: str
    time_ms: float | None
    finding: str


@dataclass(frozen=True)
class Report:
    kernel: str
    device: str
    config: Mapping[str, Any]
    # The extractor's columns.
    values: Mapping[str, Any]
    explanation: Explanation
    learned: Mapping[str, float]
    # The lines of each source file, by its name.
    sources: Mapping[str, list[str]]
    # The launch and the arguments, as text by name.
    problem: Mapping[str, str]
    # The values of each parameter that the map of block shapes has no room for.
    unmapped: Mapping[str, list[Any]]
    # The 90% interval, where a model gave the time.
    interval_ms: tuple[float, float] | None = None
    basis: str = "From the analytic model alone."

    @property
    def feasible(self) -> bool:
        return bool(self.values["feasible"])

    @property
    def time_ms(self) -> float:
        """The analytic time, times every learned factor."""
        return float(self.values["analytic_ms"]) * math.prod(self.learned.values())

    @property
    def title(self) -> str:
        return f"{self.kernel} on {self.device}"

    @property
    def settings(self) -> str:
        return ", ".join(f"{name}={value}" for name, value in self.config.items())

    @property
    def size(self) -> str:
        return ", ".join(f"{name}={value}" for name, value in self.problem.items())

    @property
    def tensor_share(self) -> float:
        """The share of the tensor cores' peak that the predicted time amounts to, or 0."""
        share = self.resources.get("tensor_peak_share", 0.0)
        return float(share and share * self.values["analytic_ms"] / self.time_ms)

    def family(self, prefix: str) -> dict[str, Any]:
        """The known values of columns such as `resource.*`, by the rest of their names."""
        return {
            name.removeprefix(f"{prefix}."): value
            for name, value in self.values.items()
            if name.startswith(f"{prefix}.")
            and not (isinstance(value, float) and math.isnan(value))
        }

    @property
    def components(self) -> list[Component]:
        """Those that take any cycles, largest first."""
        cycles = sorted(self.family("cycles").items(), key=lambda item: -item[1])
        return [Component(n, self.meaning(n), c, c / cycles[0][1]) for n, c in cycles if c > 0]

    def meaning(self, component: str) -> str:
        return (self.explanation.meanings or _MEANINGS).get(component, "")

    @property
    def flags(self) -> list[str]:
        return [name for name, raised in self.family("flag").items() if raised]

    @property
    def resources(self) -> dict[str, Any]:
        """Empty where the configuration cannot run, because they may then be placeholders."""
        return self.family("resource") if self.feasible else {}

    @property
    def assumptions(self) -> list[str]:
        return str(self.values["assumptions"]).splitlines()

    @property
    def opinions(self) -> list[Opinion]:
        models = dict.fromkeys(name.split(".")[0] for name in self.values if "." in name)
        found = []
        for model in models if self.feasible else ():
            said = {} if model in _OWN_FAMILIES else self.family(model)
            finding = "; ".join(str(said[name]) for name in _FINDINGS if said.get(name))
            if finding or "time_ms" in said:
                found.append(Opinion(model, said.get("time_ms"), finding))
        return found

    @property
    def loops(self) -> list[tuple[int, LoopCost]]:
        """The tree of loops in source order, each with its depth."""
        return list(_flattened(self.explanation.loops, 0))

    def code(self, line: Line) -> str:
        lines = self.sources.get(line.file, [])
        return lines[line.number - 1].strip() if 0 < line.number <= len(lines) else ""

    @property
    def verdict(self) -> str:
        if not self.feasible:
            return f"This configuration cannot run: {str(self.values['reason']).rstrip('.')}."
        name = self.values["bottleneck"]
        limit = f"{self.meaning(name)} ({name})" if self.meaning(name) else name
        details = [f"analytic: {number(self.values['analytic_ms'])} ms"] * bool(self.learned)
        if self.interval_ms:
            details.insert(0, "90% interval: {} to {} ms".format(*map(number, self.interval_ms)))
        aside = f" ({'; '.join(details)})" * bool(details)
        text = f"{number(self.time_ms)} ms{aside}, limited by {limit}."
        if self.tensor_share:
            text += f" That is {self.tensor_share:.0%} of the tensor cores' peak."
        if self.explanation.shortage:
            return f"{text} It probably does not fit: it {self.explanation.shortage}."
        for best in self.explanation.advice[:1]:
            text += f" Most to gain, {best.speedup:.2f}x: {best.cause}."
        return text


def number(value: Any) -> str:
    """Three significant digits, and all those of a large number."""
    if isinstance(value, str | bool):
        return str(value)
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _flattened(loops: Iterable[LoopCost], depth: int) -> Iterator[tuple[int, LoopCost]]:
    for loop in loops:
        yield depth, loop
        yield from _flattened(loop.children, depth + 1)


def explain(
    kernel: Kernel,
    config: Configurations,
    device: DeviceLike,
    learned: Mapping[str, float] | None = None,
    *,
    model: Model | None = None,
) -> Report:
    """Explain one configuration.

    `learned` holds the factors by which a learner moved the analytic time. Their product is
    reported as the predicted time, so they must be complete. With a `model`, the factors, the
    interval and what they rest on are its own.
    """
    if config.rows != 1:
        raise KernelcastError(f"Only one configuration can be explained, not {config.rows}.")
    found = registry().device(device)
    extractor = registry().extractor(kernel, found)
    values = {n: c.tolist()[0] for n, c in extract(kernel, config, found, extractor).items()}
    explanation = Explanation()
    if isinstance(extractor, Explainer):
        explanation = extractor.explain(Request(kernel, config.columns, 1, found))
    predicted: dict[str, Any] = {}
    if model is not None and values["feasible"]:
        predictor = model.predictor(kernel, found)
        (columns, source), learned = predictor(config), predictor.factors(config)
        predicted["interval_ms"] = float(columns["low_ms"][0]), float(columns["high_ms"][0])
        predicted["basis"] = basis(source, model.summary.get("origins", ()))
    factors = (learned or {}).items() if values["feasible"] else ()
    return Report(
        kernel=kernel.label,
        device=found.name,
        config={name: config.columns[name].tolist()[0] for name in config.shown},
        values=values,
        explanation=replace(
            explanation,
            hot_lines=tuple(sorted(explanation.hot_lines, key=lambda hot: -hot.share)),
            advice=tuple(sorted(explanation.advice, key=lambda advice: -advice.speedup)),
        ),
        learned={n: float(f) for n, f in sorted(factors, key=lambda x: -abs(math.log(x[1])))},
        sources=_sources(kernel),
        problem=_problem(kernel, config),
        unmapped=_unmapped(kernel, explanation.shapes),
        **predicted,
    )


def _unmapped(kernel: Kernel, shapes: ShapeMap | None) -> dict[str, list[Any]]:
    axes = {shapes.x_name: shapes.xs, shapes.y_name: shapes.ys} if shapes else {}
    left = {
        name: sorted(value for value in kernel.parameters.get(name, ()) if str(value) not in shown)
        for name, shown in axes.items()
    }
    return {name: values for name, values in left.items() if values}


def _problem(kernel: Kernel, config: Configurations) -> dict[str, str]:
    """The launch, and the arguments that the configuration's own line does not show."""
    values, problem = {**kernel.defines, **config.columns}, {}
    for key in ("grid", "block") if kernel.grid else ():
        sizes = [
            np.ravel(config.columns.get(f"launch.{key}_{axis}", evaluate(str(size), values)))[0]
            for axis, size in zip("xyz", getattr(kernel, key), strict=False)
        ]
        while len(sizes) > 1 and sizes[-1] == 1:
            sizes.pop()
        problem[key] = "x".join(f"{size:.0f}" for size in sizes)
    if set(problem.values()) == {"1"}:  # a task or a library call has no launch
        problem.clear()
    for name in (name for name in kernel.args if name not in config.shown):
        value = config.columns[name].item()
        problem[name] = f"{value:.6g}" if isinstance(value, float) else str(value)
    return problem


def _sources(kernel: Kernel) -> dict[str, list[str]]:
    """The lines that the kernel uses, as they were written. The others are empty."""
    # Where a header has the name of a file before it, the first one is shown.
    written = {file.name: file.text.split("\n") for file in reversed(kernel.bundle.files)}
    return {
        file.name: [
            line if used.strip() and used != CUT else ""
            for used, line in zip(file.text.split("\n"), written[file.name], strict=False)
        ]
        for file in reversed(used_source(kernel).files)
    }
