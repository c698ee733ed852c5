"""Helpers shared by the tests."""

import contextlib
import importlib
import importlib.util
import io
import os
import re
import shutil
import subprocess
import textwrap
from pathlib import Path
from typing import NamedTuple

import pytest

from derive.cli import main
from derive.latex.files import latex_files
from derive.latex.typesetting import typeset
from derive.printing.notation import Notation

ROOT = Path(__file__).parent.parent


def _missing(what):
    if os.environ.get("CI"):
        pytest.fail(f"{what} is missing, and nothing may be skipped in CI", pytrace=False)
    pytest.skip(f"{what} is not installed", allow_module_level=True)


def need_module(name):
    if importlib.util.find_spec(name) is None:
        _missing(name)
    return importlib.import_module(name)


def need_program(name):
    return shutil.which(name) or _missing(name)


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


def derive(*arguments):
    """Run the command in this process."""
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
    return Outcome(status, out.getvalue(), err.getvalue())


PRELUDE = """\
from sympy import *
from derive import *
d = Derivation("mine")
batch = d.batch("B")
s = batch.column("scores")
y = batch.labels("labels")
"""


def write_derivation(folder, body):
    """A user's file: six lines that declare d, batch, s and y, and then `body`."""
    path = folder / "mine.py"
    path.write_text(PRELUDE + textwrap.dedent(body).lstrip("\n"), encoding="utf-8")
    return path


def import_file(path):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def latex_of(verifier, notation=None):
    """The files under tex/ that a build would write, by path."""
    notation, record = notation or Notation(), verifier.derivation
    evidence = {equation.name: verifier.evidence(equation) for equation in record.equations}
    return latex_files(record, typeset(verifier, notation), evidence, notation, "test")


def pdflatex(folder, name):
    command = [need_program("pdflatex"), "-interaction=nonstopmode", "-halt-on-error", name]
    for _ in range(2):
        run = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
        assert run.returncode == 0, run.stdout[-1500:]
    assert not re.findall(r"Overfull.*|.*undefined.*|.*multiply.*", run.stdout)


def document(folder, size, inputs):
    body = "".join(f"\\input{{{path.as_posix()}}}\n" for path in inputs)
    preamble = f"\\documentclass[{size}]{{report}}\\usepackage{{amsmath,amssymb}}"
    (folder / "thesis.tex").write_text(f"{preamble}\\begin{{document}}\n{body}\\end{{document}}\n")
    pdflatex(folder, "thesis.tex")
