"""Runs each page's shell and Python blocks in order, in a folder of its own.

The folder starts with the made-up files of the page's reader, from the folder here of that name.
"""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PLUGIN = ROOT / "examples" / "kernelcast-cpu"


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def environment(folder):
    own = {name: value for name, value in os.environ.items() if not name.startswith("MLFLOW")}
    return own | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{own['PATH']}",
        "XDG_CACHE_HOME": str(folder / ".cache"),
        # What a page installs stays in its folder.
        **dict.fromkeys(("PIP_TARGET", "PYTHONPATH"), str(folder / "site")),
        **dict.fromkeys(("PIP_NO_INDEX", "PIP_NO_DEPS"), "1"),
        "PIP_NO_BUILD_ISOLATION": "0",  # pip reads this as the value of --build-isolation
    }


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if {"sh", "python"} & dict(blocks(page)).keys()],
    ids=lambda page: page.stem,
)
def test_commands_and_code(page, tmp_path):
    if page.stem == "kernel-tuner" and not list(Path("/etc/OpenCL/vendors").glob("*.icd")):
        pytest.skip("needs an OpenCL device, such as PoCL's")
    if (given := Path(__file__).with_name(page.stem)).is_dir():
        shutil.copytree(given, tmp_path, dirs_exist_ok=True)
    shutil.copytree(PLUGIN.parent, tmp_path / "examples")
    for language, text in blocks(page):
        if name := re.match(r"(?://|#) ([\w-]+\.(?:cu|cl|toml))\b", text):
            (tmp_path / name[1]).write_text(text)
        elif (page.stem, language) == ("plugins", "python"):  # excerpts from the example
            source = "".join(file.read_text() for file in PLUGIN.glob("*.py"))
            assert [line for line in text.splitlines() if line.strip() not in source] == []
        elif language in ("sh", "python"):
            command = ["bash", "-ec", text] if language == "sh" else [sys.executable, "-c", text]
            done = subprocess.run(
                command, cwd=tmp_path, env=environment(tmp_path), capture_output=True, text=True
            )
            assert done.returncode == 0, f"{text}\n{done.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_no_merge_is_left_open(page):
    assert not re.findall(r"^[<>]{7} .*", page.read_text(), re.MULTILINE)


def test_the_toml_examples_parse():
    texts = [text for page in PAGES for language, text in blocks(page) if language == "toml"]
    assert texts
    assert all(map(tomllib.loads, texts))
