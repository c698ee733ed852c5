"""The pytest plugin, run as a user's project would run it."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib

import pytest

from support import ROOT, write_derivation

NOTES = """\
$$ (a + b)^2 = a^2 + 2ab + b^2 $$

$$ (a - b)^2 = a^2 + 2ab + b^2 $$
"""


def run(folder, *arguments, before=""):
    """The outcome of each test by its name, and all that was printed."""
    plugins = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"]
    (plugin,) = plugins["pytest11"].values()
    own = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": "", "COLUMNS": "200"}
    program = f"import pytest\n{before}\npytest.main()"
    done = subprocess.run(
        [sys.executable, "-c", program, "-p", plugin, "-v", "-p", "no:cacheprovider", *arguments],
        cwd=folder,
        env=os.environ | own,
        capture_output=True,
        text=True,
    )
    outcomes = re.findall(r"^(\S+::\S+) (PASSED|FAILED|SKIPPED)", done.stdout, re.M)
    assert len(outcomes) == len(dict(outcomes))
    return dict(outcomes), done.stdout + done.stderr


def test_unasked_it_collects_and_imports_nothing(tmp_path):
    write_derivation(tmp_path, 'd.let("m", batch.mean(s))')
    (tmp_path / "notes.md").write_text(NOTES)
    (tmp_path / "test_light.py").write_text(
        "import sys\ndef test_it(): assert not {'sympy', 'mpmath', 'numpy'} & set(sys.modules)"
    )
    assert run(tmp_path)[0] == {"test_light.py::test_it": "PASSED"}


@pytest.mark.thorough
def test_the_settings_add_a_test_for_each_equation(tmp_path):
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests/test_other.py").write_text("def test_it(): pass")
    (tmp_path / "pytest.ini").write_text("[pytest]\ntestpaths=tests\nderive_files=mine.py *.md")
    (tmp_path / "notes.md").write_text(NOTES)
    (tmp_path / "prose.md").write_text("No equation.")
    write_derivation(
        tmp_path,
        """
        m = d.let("m", batch.mean(s))
        d.claim("wrong", batch.mean(s**2), m**2)
        d.export("average", [s], [m])
        """,
    )
    outcomes, text = run(tmp_path)
    assert outcomes == {
        "tests/test_other.py::test_it": "PASSED",
        "mine.py::m": "PASSED",
        "mine.py::wrong": "FAILED",
        "mine.py::average-numpy": "FAILED",
        "notes.md::line-1": "PASSED",
        "notes.md::line-3": "FAILED",
        "prose.md::has-equations": "FAILED",
    }
    assert "mine.py:8: wrong is refuted" in text and "notes.md:3: disagrees" in text
    assert run(tmp_path, "tests")[0].keys() == {"tests/test_other.py::test_it"}
    assert run(tmp_path, "mine.py::m")[0] == {"mine.py::m": "PASSED"}


@pytest.mark.thorough
def test_the_manuals_command(tmp_path):
    shutil.copy(ROOT / "docs/examples/focal.py", tmp_path)
    page = (ROOT / "docs/python.md").read_text("utf-8")
    command, shown = re.search(r"```console\n\$ pytest (.*?)\n(.*?)```", page, re.S).groups()
    outcomes = run(tmp_path, *shlex.split(command))[0]
    assert outcomes and outcomes == dict(re.findall(r"^(\S+::\S+) (\w+)", shown, re.M))


@pytest.mark.thorough
@pytest.mark.parametrize(("options", "outcome"), [([], "PASSED"), (["--derive-strict"], "FAILED")])
def test_a_warning_fails_only_if_strict(tmp_path, options, outcome):
    write_derivation(tmp_path, 'x = d.given("x")\nd.export("f_loss", [s, x], [d.let("f", x)])')
    outcomes, text = run(tmp_path, "--derive", "mine.py", *options)
    assert outcomes["mine.py::f_loss-numpy"] == outcome and "does not depend on" in text


def test_a_pattern_that_matches_nothing_is_an_error(tmp_path):
    assert "no file matches 'paper/*.tex'" in run(tmp_path, "--derive", "paper/*.tex")[1]


def test_the_project_file_lists_the_tests(tmp_path):
    write_derivation(tmp_path, 'd.let("m", batch.mean(s))\nd.claim("wrong", s, 0)')
    (tmp_path / "notes.md").write_text(NOTES)
    settings = 'derivations = ["mine.py"]\ndocuments = ["*.md"]\nonly = ["m"]'
    (tmp_path / "pyproject.toml").write_text(f"[tool.derive]\n{settings}")
    assert run(tmp_path)[0] == {
        "mine.py::m": "PASSED",
        "notes.md::line-1": "PASSED",
        "notes.md::line-3": "FAILED",
    }


OLD_PYTEST = """
import _pytest.config, pluggy
_pytest.config.get_config()  # pytest's own plugins load first, since they need what goes next
real = pytest.hookimpl
pytest.hookimpl = lambda hookwrapper=False: real(hookwrapper=hookwrapper)
del pytest.StashKey, pytest.Parser, pytest.Config, pytest.version_tuple
"""


def test_an_older_pytest_starts_and_says_what_it_leaves_out(tmp_path):
    (tmp_path / "test_other.py").write_text("def test_it(): pass")
    (tmp_path / "derive.toml").write_text('derivations = ["gaussian_roll"]')
    outcomes, text = run(tmp_path, before=OLD_PYTEST)
    assert outcomes == {"test_other.py::test_it": "PASSED"} and "need pytest 7.2" in text
