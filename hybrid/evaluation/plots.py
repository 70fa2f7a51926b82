"""Figures, drawn without a screen."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from kernelcast.evaluation.scores import BLACK_BOXES, Outcome

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_COLOURS = {"analytic": "#e69f00", "black_box": "#777777", "hybrid": "#0072b2"}
_POINTS = 3000


def axes(title: str, x: str, y: str) -> tuple["Figure", "Axes"]:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6, 4.5), dpi=110, layout="constrained")
    plot = figure.add_subplot(xlabel=x, ylabel=y)
    plot.set_title(title, parse_math=False)
    plot.grid(alpha=0.25)
    return figure, plot


def against_measured(outcome: Outcome, title: str, origin: str = "measured") -> "Figure":
    figure, plot = axes(f"{title}: runs not trained on", f"{origin} (ms)", "predicted (ms)")
    measured = outcome.times["measured"][:_POINTS]
    for name in ("analytic", "hybrid"):
        plot.loglog(
            measured,
            outcome.times[name][:_POINTS],
            ".",
            ms=4,
            alpha=0.5,
            c=_COLOURS[name],
            label=name,
        )
    plot.plot(*[[measured.min(), measured.max()]] * 2, c="black", lw=0.8)
    plot.legend(markerscale=3)
    return figure


def error_distribution(outcome: Outcome, title: str) -> "Figure":
    figure, plot = axes(title, "absolute error (%)", "share of held-out runs")
    errors = {
        name: 100 * np.abs(times / outcome.times["measured"] - 1)
        for name, times in outcome.times.items()
    }
    if boxes := [errors[name] for name in BLACK_BOXES if name in errors]:
        errors["black_box"] = min(boxes, key=lambda error: float(error.mean()))
    for name in (name for name in _COLOURS if name in errors):
        plot.ecdf(np.maximum(errors[name], 0.1), c=_COLOURS[name], label=name.replace("_", " "))
    plot.set_xscale("log")
    plot.legend()
    return figure


def learning_curve(rows: pd.DataFrame, title: str) -> "Figure":
    figure, plot = axes(title, "training runs", "mean absolute error (%)")
    for name in (name for name in _COLOURS if f"{name}_mape" in rows):
        plot.plot(
            rows["runs"], rows[f"{name}_mape"], "o-", c=_COLOURS[name], label=name.replace("_", " ")
        )
    plot.set_xscale("symlog", linthresh=10)
    plot.set_xticks(rows["runs"], labels=rows["runs"].map(str))
    plot.set_ylim(bottom=0)
    plot.legend()
    return figure


def fronts(by_device: dict[str, pd.DataFrame], title: str) -> "Figure":
    figure, plot = axes(f"{title}: predicted front", "share of the scarcest resource", "time (ms)")
    for device, front in by_device.items():
        plot.loglog(front["area"], front["time_ms"], "o-", drawstyle="steps-pre", label=device)
    plot.legend()
    return figure
