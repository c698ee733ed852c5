import importlib.util
import json
import os
import shutil
import subprocess
import sys

import pytest

import derive as package
from support import ROOT, derive

FOCAL = ROOT / "docs/examples/focal.py"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "required"),
        (["frobnicate"], "invalid choice"),
        (["build", "nothing"], "unknown derivation 'nothing'"),
        (["check", "missing.py"], "cannot read missing.py"),
        (["build", "--target", "julia"], "invalid choice"),
        (["build", FOCAL, "--notation", "missing.toml"], "missing.toml"),
        (["show", "gaussian_roll", "taux"], "did you mean 'tau'"),
    ],
)
def test_bad_usage_gets_one_line_and_status_2(arguments, message):
    outcome = derive(*arguments)
    assert outcome.status == 2 and message in outcome.err and outcome.err.count("\n") == 1


@pytest.mark.parametrize("command", ["build", "check", "show", "audit", "compare"])
def test_help(command):
    assert command in derive("--help").out
    assert derive(command, "--help").out.startswith(f"usage: derive {command}")


def test_version():
    assert derive("--version").out.startswith("roll-derive ")


def test_a_missing_framework_gets_the_install_command(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    outcome = derive("build", "--target", "jax")
    assert outcome.status == 2 and "pip install jax" in outcome.err


def test_show_lists_equations_and_gives_the_steps_of_one():
    assert "p = sigmoid(" in derive("show", FOCAL).out
    assert r"p_i = \theta(" in derive("show", FOCAL, "p", "--latex").out
    steps = derive("show", "gaussian_roll", "sigma0").out
    assert "take the logarithm" in steps and "assuming sigma0 lies in (0, inf)" in steps


def test_the_json_report(tmp_path):
    report = json.loads(derive("check", FOCAL, "--out", tmp_path, "--json").out)
    (focal,) = report["derivations"]
    assert report.keys() == {"ok", "derivations", "files"}
    assert focal["equations"][0].keys() == {"name", "status", "detail", "lemmas", "assumptions"}
    assert focal["functions"][0].keys() == {"name", "target", "points", "failure", "warnings"}


@pytest.mark.thorough
@pytest.mark.skipif(os.name != "posix", reason="it needs a pseudo-terminal")
def test_progress_shows_on_a_terminal_only(tmp_path):
    command = [sys.executable, "-m", "derive", "build", FOCAL, "--out", tmp_path]
    assert subprocess.run(command, cwd=ROOT, capture_output=True, check=True).stderr == b""
    reader, terminal = os.openpty()
    subprocess.run(command, cwd=ROOT, stdout=subprocess.DEVNULL, stderr=terminal, check=True)
    assert b"[3/4] grad" in os.read(reader, 4096)
    os.close(terminal)
    os.close(reader)


def test_the_public_names():
    assert all(hasattr(package, name) for name in package.__all__)
    methods = {name for name in dir(package.Derivation) if not name.startswith("_")}
    documented = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    assert all(f"d.{name}(" in documented for name in methods)
    assert all(f"`{name}" in documented for name in package.__all__)


@pytest.mark.thorough
def test_a_wheel_builds_the_committed_bytes_in_an_empty_folder(tmp_path):
    """It runs under its own hash seed, so this holds the output's reproducibility too."""
    source, site, empty = tmp_path / "source", tmp_path / "site", tmp_path / "empty"
    shutil.copytree(ROOT / "derive", source / "derive")
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    install = ["install", "--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--target"]
    subprocess.run([sys.executable, "-m", "pip", *install, site, source], check=True)
    empty.mkdir()
    program = "import derive.cli as c, sys; assert sys.argv[1] in c.__file__; c.main(sys.argv[2:])"
    environment = {**os.environ, "PYTHONPATH": str(site), "PYTHONHASHSEED": "12345"}
    command = [sys.executable, "-c", program, site, "build", "logistic_regression"]
    subprocess.run(command, cwd=empty, env=environment, check=True)
    (empty / "tex/preview.tex").unlink()  # the committed one lists every model
    built = [path.relative_to(empty) for path in empty.rglob("*") if path.is_file()]
    assert len(built) > 30
    for path in built:
        assert (empty / path).read_bytes() == (ROOT / path).read_bytes(), path
