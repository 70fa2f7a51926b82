import io
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from rich.console import Console

import kernelcast as kc
from kernelcast.analysis import configurations
from kernelcast.analytic.ir.tree import Line
from kernelcast.features.explanation import Explanation, LoopCost
from kernelcast.features.gpu.nvidia import NvidiaExtractor
from kernelcast.features.registry import registry
from kernelcast.reports import explain, print_report, report_table, write_html

CONFIG = {"TILE": 32, "ROWS": 8, "PAD": 0}


@pytest.fixture(scope="module")
def transpose():
    return kc.load_kernel("examples/transpose")


@pytest.fixture(scope="module")
def report(transpose):
    learned = {"weights": 0.9, "trees": 2.0}
    return explain(transpose, configurations(transpose, CONFIG), "gtx-480", learned)


def printed(report):
    console = Console(file=io.StringIO(), width=200)
    print_report(report, console)
    return console.file.getvalue()


def page(report, folder):
    write_html(report, folder / "page.html")
    return BeautifulSoup((folder / "page.html").read_text("utf-8"), "html.parser")


def test_the_terminal_report_ends_in_one_verdict(report):
    text = printed(report)
    titles = ["Components", "Hot lines", "Advice", "Other models", "Learned corrections"]
    assert [line for line in text.splitlines() if line in titles] == titles
    assert "zhang_owens" in text and "tile[threadIdx.x][row]" in text
    assert text.splitlines()[-1] == report.verdict


def test_learned_factors_move_the_time(report):
    assert list(report.learned) == ["trees", "weights"]
    assert report.time_ms == pytest.approx(report.values["analytic_ms"] * 1.8)


def test_the_table_has_a_row_for_each_fact(report):
    table = pd.DataFrame(report_table(report))
    assert table["value"][0] == report.time_ms
    assert {"component", "hot_line", "advice", "model", "learned"} <= set(table["section"])
    assert table.query("section == 'advice'")["value"].is_monotonic_decreasing


def test_the_page_has_every_chart_and_needs_no_other_file(report, tmp_path):
    soup = page(report, tmp_path)
    titles = {title.text for title in soup.select("h2")}
    assert {"Components", "Roofline", "Occupancy", "Block shape", "transpose.cu"} <= titles
    assert len(soup.select("svg")) == 4
    assert not soup.select("script, link, img, [src]")
    assert {link["href"] for link in soup.select("a")} == {"#transpose.cu%3A16"}
    assert "bank conflicts" in soup.find(id="transpose.cu:16").text


def test_the_users_text_stays_text(tmp_path):
    comment = "</td><script>alert(1)</script> [bold] [/oops] :smile: {{ 7 * 7 }}"
    source = tmp_path / 'a"<b>[red].cu'
    source.write_text(
        f"__global__ void k(float *a) {{\n a[threadIdx.x * 32] = 1; // {comment} \x1b[2J\n}}"
    )
    kernel = kc.Kernel(source, block=256, grid=4096, parameters={"P": ["<i>[/x]"]})
    report = explain(kernel, configurations(kernel, None), "t4", {"<u>[/y]": 1.1})
    text, soup = printed(report), page(report, tmp_path)
    for original in (comment, source.name, "<i>[/x]", "<u>[/y]"):
        assert original in text and original in soup.text
    assert "\x1b" not in text
    assert not soup.select("script, i, u")


def test_an_infeasible_configuration_has_a_reason_and_no_time(transpose, tmp_path):
    config = configurations(transpose, CONFIG | {"ROWS": 32})
    report = explain(transpose, config, "gtx-280", {"trees": np.nan})
    assert "cannot run: 1,024 threads" in printed(report)
    assert "nan" not in printed(report) + page(report, tmp_path).text
    assert np.isnan(report_table(report)["value"][0])


def test_an_extractor_need_not_explain(transpose, tmp_path, monkeypatch):
    plain = SimpleNamespace(extract=NvidiaExtractor().extract)
    monkeypatch.setattr(registry(), "extractor", lambda kernel, device: plain)
    report = explain(transpose, configurations(transpose, CONFIG), "t4")
    assert "limited by" in printed(report)
    assert len(page(report, tmp_path).select("svg")) == 1


def test_loops_are_shown_as_a_tree(report, tmp_path):
    inner = LoopCost("inner", 900, "two ports", Line("transpose.cu", 6), 4)
    report = replace(
        report, explanation=Explanation(loops=(LoopCost("outer", 1000, children=(inner,)),))
    )
    assert "\n  outer" in printed(report) and "\n    inner" in printed(report)
    assert "two ports" in page(report, tmp_path).text
    assert report_table(report)["section"].tolist().count("loop") == 2


def test_assumptions_are_listed_one_by_one(tmp_path):
    source = tmp_path / "k.cu"
    source.write_text("__global__ void k(int *a) {\nif (a[threadIdx.x])\na[a[0]] = 1;\n}")
    kernel = kc.Kernel(source, block=32, grid=1)
    notes = explain(kernel, configurations(kernel, None), "t4").assumptions
    assert sorted(note[:6] for note in notes) == ["k.cu:2", "k.cu:3"]


def test_the_page_replaces_only_an_earlier_page(report, tmp_path):
    assert page(report, tmp_path) == page(report, tmp_path)
    own = tmp_path / "kernel.cu"
    own.write_text("mine")
    with pytest.raises(kc.KernelcastError, match="not a kernelcast report"):
        write_html(report, own)
    assert own.read_text() == "mine"
    for unwritable in (tmp_path, tmp_path / "missing" / "page.html"):
        with pytest.raises(kc.KernelcastError, match=unwritable.name):
            write_html(report, unwritable)


def test_only_one_configuration_is_explained(transpose):
    with pytest.raises(kc.KernelcastError, match="one configuration"):
        explain(transpose, configurations(transpose, None), "t4")
