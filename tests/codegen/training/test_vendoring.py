"""A generated module as a file in someone else's project."""

import ast
import os
import re
import subprocess
import sys

import pytest

from support import ROOT, derive, need_module, write_derivation

COMMITTED = sorted((ROOT / "generated").glob("*.py"))
MEAN_POWER = 'd.export("power_loss", [s], [d.let("loss", batch.mean(s**{}))])'


@pytest.mark.parametrize("command", ["ruff format --isolated --no-cache", "black --no-cache"])
def test_formatters_leave_it_alone(command, tmp_path):
    need_module(command.split()[0])
    (tmp_path / "module.py").write_bytes((ROOT / "generated/logistic_regression.py").read_bytes())
    check = [sys.executable, "-m", *command.split(), "--check", "."]
    subprocess.run(check, cwd=tmp_path, check=True)
    for path in COMMITTED:
        text = path.read_text("utf-8")
        assert path.stem == "__init__" or ("\n# fmt: off\n" in text and "# fmt: on" not in text)


def defined(source):
    return {node.name for node in ast.parse(source).body if hasattr(node, "name")}


@pytest.mark.parametrize("target", ["numpy", "torch", "jax"])
def test_it_carries_only_the_runtime_that_it_uses(target, tmp_path):
    need_module(target)
    body = 'x = d.given("x")\nd.export("square", [x], [d.let("f", x**2)])'
    outcome = derive(
        "build", write_derivation(tmp_path, body), "--out", tmp_path, "--target", target
    )
    assert outcome.status == 0, outcome.out
    (path,) = (tmp_path / "generated").glob("mine*.py")
    source = path.read_text("utf-8")
    unused = {"_sweep", "_moments", "_Phi", "_refine", "_labels", "_pooled", "_Objective"}
    assert not unused & defined(source) and "scipy" not in source
    assert source.splitlines()[2].startswith("# Needs Python>=3.1")


def test_a_short_loss_is_a_short_pytorch_module_of_public_calls(tmp_path):
    need_module("torch")
    outcome = derive("build", ROOT / "docs/examples/focal.py", "--out", tmp_path, "--target=torch")
    assert outcome.status == 0, outcome.out
    source = (tmp_path / "generated/focal_torch.py").read_text("utf-8")
    assert source.count("\n") <= 600
    assert not re.search(r"torch[\w.]*\._|\.numpy\(|terms_terms", source)
    assert '"""The focal loss for `scores` and `labels`.' in source


def test_another_package_named_generated_does_not_hide_it(tmp_path):
    other = tmp_path / "site/generated"
    other.mkdir(parents=True)
    (other / "__init__.py").touch()
    path = write_derivation(tmp_path, MEAN_POWER.format(2))
    assert derive("build", path, "--out", tmp_path).status == 0
    command = [sys.executable, "-c", "from generated.mine import power_loss"]
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": other.parent}, check=True)

    (tmp_path / "generated/__init__.py").write_text("MINE = 1\n")
    assert derive("build", path, "--out", tmp_path).status == 0
    assert (tmp_path / "generated/__init__.py").read_text() == "MINE = 1\n"


@pytest.mark.thorough
def test_a_saved_pytorch_program_runs_its_own_loss(tmp_path):
    """Two derivations with one name, imported in another order when the program is loaded."""
    need_module("torch")
    for folder, power in (("squares", 2), ("fourths", 4)):
        path = write_derivation(tmp_path, MEAN_POWER.format(power))
        assert derive("build", path, "--out", tmp_path / folder, "--target", "torch").status == 0
    programs = [
        """
import torch, squares.generated.mine_torch as own, fourths.generated.mine_torch
class Net(torch.nn.Module):
    def forward(self, s): return own.power_loss(s)
torch.export.save(torch.export.export(Net(), (torch.ones(2),)), "net.pt2")""",
        """
import torch, fourths.generated.mine_torch, squares.generated.mine_torch
assert torch.export.load("net.pt2").module()(torch.tensor([1.0, 3.0])) == 5""",
    ]
    for program in programs:
        subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
