"""docs/functions.md: its example runs, and its recipe is all that a new function needs."""

import re
import shutil
import subprocess
import sys
import textwrap

import pytest

from support import ROOT, write_derivation
from test_docs import run_console, run_pycon

PAGE = ROOT / "docs/functions.md"
IMPORTS = """
from mpmath import mp
from derive.functions.logistic import LogSigmoid
from derive.functions.record import POSITIVE, RISING, Special, register
from derive.oracle.special import FUNCTIONS
"""
USE = """
loss = d.let("loss", batch.mean(softplus(-y * s)))
d.claim("mirror", softplus(s) - softplus(-s), s)
d.export("my_loss", [s, y], [loss])
"""


@pytest.mark.thorough
def test_the_example(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "docs", tmp_path / "docs")
    monkeypatch.chdir(tmp_path)
    run_console(PAGE)
    run_pycon(PAGE, tmp_path)


def test_a_record_and_an_oracle_entry_add_a_function(tmp_path):
    steps = re.findall(r"```python\n(.*?)   ```", PAGE.read_text("utf-8"), re.S)
    path = write_derivation(tmp_path, IMPORTS + "".join(map(textwrap.dedent, steps)) + USE)
    command = [sys.executable, "-m", "derive", "build", path, "--strict", "--out", tmp_path]
    subprocess.run(command, check=True)  # in a process of its own, which keeps the new record
    assert r"\operatorname{softplus}" in (tmp_path / "tex/mine.tex").read_text("utf-8")
    assert "_log_sigmoid(" in (tmp_path / "generated/mine.py").read_text("utf-8")
