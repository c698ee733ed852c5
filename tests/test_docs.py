"""The examples in the docs are run, and what they show must be what happens."""

import doctest
import re
import shlex
import shutil
import subprocess
import sys

import pytest

from support import ROOT, derive, need_module

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def run_console(page):
    sessions = "".join(blocks(page, "console"))
    commands = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", sessions, re.M)
    assert commands
    for command, shown in commands:
        program, *arguments = shlex.split(command)
        if program == "derive":
            printed = derive(*arguments).out
        else:
            printed = subprocess.check_output([sys.executable, *arguments], text=True)
        assert doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS), printed


def run_pycon(page, folder):
    """In a new process, since each folder has a `generated` of its own."""
    (folder / "session.txt").write_text("\n".join(blocks(page, "pycon")), "utf-8")
    assert ">>>" in (folder / "session.txt").read_text("utf-8")
    subprocess.run([sys.executable, "-m", "doctest", "session.txt"], cwd=folder, check=True)


def test_the_tutorial(tmp_path, monkeypatch):
    page = ROOT / "docs/tutorial.md"
    monkeypatch.chdir(tmp_path)
    (tmp_path / "margin.py").write_text("\n".join(blocks(page, "python")), "utf-8")
    run_console(page)
    run_pycon(page, tmp_path)


@pytest.mark.thorough
@pytest.mark.parametrize(
    "name", ["README.md", "docs/commands.md", "docs/generated.md", "docs/latex.md"]
)
def test_a_page(tmp_path, monkeypatch, name):
    for folder in ("docs", "generated"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    run_console(ROOT / name)
    if blocks(ROOT / name, "pycon"):
        run_pycon(ROOT / name, tmp_path)


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("name", "needs"),
    [
        *((name, "sympy") for name in ("indices", "masks", "sequences", "matrices", "chance")),
        ("recurrences", "sympy"),
        ("compiled", "numba"),
    ],
)
def test_a_page_of_python(tmp_path, name, needs):
    need_module(needs)
    shutil.copytree(ROOT / "generated", tmp_path / "generated")
    run_pycon(ROOT / "docs" / f"{name}.md", tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text("utf-8"), flags=re.S)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings]
