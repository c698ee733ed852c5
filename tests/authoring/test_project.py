"""The project file gives the options of build, check and audit."""

import os
import py_compile
import re
from pathlib import Path

import pytest

from derive.authoring.project import NO_PROJECT, find_project
from derive.core.errors import DerivationError
from support import derive, write_derivation

SETTINGS = """\
# Our café's losses
derivations = ["losses/*.py"]
out = "made"
notation = "notation.toml"
"""


@pytest.fixture(autouse=True)
def in_a_project(tmp_path, monkeypatch):
    (tmp_path / "losses").mkdir()
    monkeypatch.chdir(tmp_path)


def write(name, text):
    Path(name).write_text(text, encoding="utf-8")


def two_derivations():
    mine = write_derivation(Path("losses"), 'd.let("m", batch.mean(s))\nd.let("twice", 2 * s)')
    write("losses/other.py", mine.read_text().replace("mine", "other").replace('"m"', '"n"'))
    write("losses/__init__.py", "")
    write("notation.toml", "[symbols]\nm = '\\mu'\nn = '\\nu'")


def test_it_is_found_from_below_and_its_paths_start_beside_it(tmp_path, monkeypatch):
    two_derivations()
    write("derive.toml", SETTINGS)
    monkeypatch.chdir("losses")
    assert derive("build").status == 0
    assert r"\mu" in (tmp_path / "made/tex/mine/m.tex").read_text()
    assert r"\nu" in (tmp_path / "made/tex/other/n.tex").read_text()
    # The notation names a symbol of the derivation that is left out here.
    assert derive("check", "mine.py").status == 0


def test_flags_win():
    two_derivations()
    write("pyproject.toml", f'[tool.derive]\n{SETTINGS}only = ["m", "n"]')
    assert derive("build", "losses/mine.py").status == 0
    assert [file.name for file in Path("made/tex").glob("*/*")] == ["m.tex"]
    assert derive("build", "losses/other.py", "--out", "there", "--only", "twice").status == 0
    assert [file.name for file in Path("there/tex").glob("*/*")] == ["twice.tex"]


def test_strictness_can_be_turned_off():
    write_derivation(Path(), 'x = d.given("x")\nd.let("m", diff(x * d.let("n", x), x))')
    write("derive.toml", 'derivations = ["mine.py"]\nstrict = true')
    assert derive("build").status == 2
    assert derive("build", "--no-strict").status == 0


def test_documents_are_held_to_the_projects_own_derivations():
    write_derivation(Path(), 'd.let("q", s**2 + y, tex="q")')
    write("derive.toml", 'derivations = ["mine.py"]\ndocuments = ["*.md"]')
    write("plain.md", "$$ (a + b)^2 = a^2 + 2ab + b^2 $$")
    write("ours.md", r"$$ q_i = \text{scores}_i^2 + \text{labels}_i $$")
    assert derive("audit").status == 0
    write("ours.md", r"$$ q_i = \text{scores}_i^2 - \text{labels}_i $$")
    assert "ours.md:1: disagrees" in derive("audit").out
    assert derive("audit", "plain.md").status == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            'out = "a"\ntarget = ["jax"]',
            "derive.toml:2: unknown key 'target'; did you mean 'targets'",
        ),
        ("\n[colours]\nred = 1", "derive.toml:2: unknown key 'colours'; "),
        (
            '# targets = 1\ntargets = "jax"',
            ":2: .targets. must be a list .* targets = ..jax.., not",
        ),
        ('targets = ["pytorch"]', ":1: unknown target 'pytorch'; did you mean 'torch'"),
        ('strict = "yes"', ":1: 'strict' must be true or false"),
        ("strict = 1", ":1: 'strict' must be true or false"),
        ("only = [1]", ":1: 'only' must be a list of strings"),
        ('out = ["a"]', ":1: 'out' must be a string"),
        ('out = ""', ":1: 'out' holds an empty string"),
        ('derivations = ["losses\\focal.py"]', ":1: .* write paths with /"),
        ('derivations = ["losses\\mine.py"]', "not valid TOML: .*line 1.* write paths with /"),
        ("out = “made”", "straight quotes"),
        ('derivations = ["gausian_roll"]', ":1: no file matches .* did you mean 'gaussian_roll'"),
        ('derivations = ["derive.toml"]', ":1: unknown derivation"),
        ("derivations = []", ":1: no derivation is listed"),
    ],
)
def test_a_mistake_is_refused_with_its_place(text, message):
    write("derive.toml", text)
    status, out, err = derive("build")
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert re.search(message, err)


def test_the_place_is_in_our_own_table():
    write("pyproject.toml", '[tool.mypy]\nstrict = true\n\n[tool.derive]\nstrict = "true"')
    with pytest.raises(DerivationError, match=r"^pyproject.toml:5: "):
        find_project()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_as_windows_saves_it(encoding):
    text = SETTINGS.replace('"made"', r"'café\made'").replace("\n", "\r\n")
    Path("derive.toml").write_bytes(text.encode(encoding))
    assert Path(find_project().out) == Path("café/made")


@pytest.mark.parametrize("text", ['[project]\ndependencies = ["roll-derive"]', "[tool.ruff"])
def test_the_settings_of_other_tools_are_passed_over(text, monkeypatch):
    write("losses/pyproject.toml", text)
    monkeypatch.chdir("losses")
    assert find_project() is NO_PROJECT
    write("../derive.toml", "")
    assert find_project().out == ".."


def test_each_derivation_imports_the_modules_beside_it():
    for power in (2, 3):
        (folder := Path(f"power{power}")).mkdir()
        write(folder / "settings.py", f"POWER = {power}")
        body = f'from settings import POWER\nd.claim("c", s**POWER, s**{power})'
        assert derive("build", write_derivation(folder, body)).status == 0


def test_a_helper_is_read_from_its_source_and_named_in_its_errors():
    write("derive.toml", 'derivations = ["losses/*.py"]')
    write("losses/_shared.py", "K = 2")
    write_derivation(Path("losses"), "from _shared import K\nd.claim('c', K * s, 2 * s)")
    assert derive("build").status == 0
    py_compile.compile("losses/_shared.py")
    times = os.stat("losses/_shared.py")
    write("losses/_shared.py", "K = 3")
    os.utime("losses/_shared.py", ns=(times.st_atime_ns, times.st_mtime_ns))
    assert derive("check").status == 1
    write("losses/_shared.py", "\nK = nope")
    assert "_shared.py:2: NameError" in derive("check").err


def test_a_renamed_derivation_leaves_nothing_behind():
    write("derive.toml", 'derivations = ["losses/*.py"]')
    path = write_derivation(Path("losses"), 'd.export("f", [s], [d.let("m", batch.mean(s))])')
    assert derive("build").status == 0
    write("tex/mine/notes.tex", "My own.")
    path.write_text(path.read_text().replace("mine", "ours"))
    assert derive("build", path).status == 0  # one file alone says nothing of the others
    assert re.search(r"generated/mine.py.*left over", derive("check").out)
    assert derive("build").status == derive("check").status == 0
    assert [str(x) for x in Path().glob("[gt]*/**/*") if "mine" in str(x) and x.is_file()] == [
        "tex/mine/notes.tex"
    ]
    assert derive("show", "ours", "m").status == 0
