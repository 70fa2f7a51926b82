"""A report for the terminal: tables, then one verdict."""

import re
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from kernelcast.reports.report import Report, number

_BAR_WIDTH, _MOST_ROWS = 20, 8
_NUMERIC = ("cycles", "trips", "share", "speed-up", "ms", "factor")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def _text(value: object, style: str = "") -> Text:
    """Names and source lines are the user's: neither markup nor terminal codes."""
    return Text(_CONTROL.sub("?", str(value)), style)


def print_report(report: Report, console: Console) -> None:
    def table(title: str, headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        columns = [
            Column(h, justify="right" if h in _NUMERIC else "left", overflow="fold")
            for h in headers
        ]
        shown = Table(
            *columns, box=None, header_style="dim", padding=(0, 0, 0, 2), show_header=any(headers)
        )
        for row in rows:
            shown.add_row(*map(_text, row))
        if shown.row_count:
            console.print(_text(f"\n{title}", "bold"))
            console.print(shown)

    explanation, block = report.explanation, "#" if console.options.ascii_only else "█"
    console.print(_text(report.title, "bold"))
    if report.config:
        console.print(_text(report.settings))
    if report.problem:
        console.print(_text(report.size))
    table(
        "Components",
        ("component", "cycles", "", ""),
        (
            (c.name, number(c.cycles), block * round(c.share * _BAR_WIDTH), c.meaning)
            for c in report.components
        ),
    )
    table(
        "Loops",
        ("loop", "line", "trips", "cycles", "limited by"),
        (
            (
                "  " * depth + loop.label,
                loop.line or "",
                "" if loop.trips is None else number(loop.trips),
                number(loop.cycles),
                loop.limit,
            )
            for depth, loop in report.loops
        ),
    )
    table(
        "Hot lines",
        ("share", "line", "cause and code"),
        (
            (f"{hot.share:.0%}", hot.line, f"{hot.cause}\n  {report.code(hot.line)}")
            for hot in explanation.hot_lines[:_MOST_ROWS]
        ),
    )
    table(
        "Advice",
        ("speed-up", "cause and remedy"),
        (
            (
                f"{a.speedup:.2f}x",
                a.cause
                + (f" ({', '.join(map(str, a.lines))})" if a.lines else "")
                + f"\n{a.remedy}",
            )
            for a in explanation.advice
        ),
    )
    resources = ", ".join(f"{name}={number(value)}" for name, value in report.resources.items())
    table("Resources", ("",), [(resources,)] if resources else [])
    table("Flags", ("",), [(", ".join(report.flags),)] if report.flags else [])
    table("Assumptions", ("",), ((note,) for note in report.assumptions))
    table(
        "Other models",
        ("model", "ms", "finding"),
        (
            (o.model, "-" if o.time_ms is None else number(o.time_ms), o.finding)
            for o in report.opinions
        ),
    )
    table(
        "Learned corrections",
        ("from", "factor"),
        ((n, f"{f:.2f}x") for n, f in report.learned.items() if f"{f:.2f}" != "1.00"),
    )
    if report.feasible:
        console.print(_text(f"\n{report.basis}"))
    console.print(_text(f"\n{report.verdict}", "bold" if report.feasible else "bold red"))
