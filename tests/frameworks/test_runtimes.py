"""The frameworks' runtimes are laid over NumPy's by name, so the names must line up."""

import ast
import re

import pytest

from derive.codegen.backends import target_named
from support import ROOT, need_module

EMIT = ROOT / "derive/codegen"


def names(target, folder):
    """What a target's runtime files in this folder define, and what they import under an alias."""
    need_module(target)
    files = [file for file in target_named(target).runtime if file.startswith(folder)]
    nodes = [n for f in files for n in ast.parse((EMIT / "runtime" / f).read_text("utf-8")).body]
    defined = {n.name for n in nodes if isinstance(n, ast.FunctionDef | ast.ClassDef)}
    defined |= {ast.unparse(n.targets[0]) for n in nodes if isinstance(n, ast.Assign)}
    imports = (alias for n in nodes if isinstance(n, ast.ImportFrom) for alias in n.names)
    return defined, {alias.name for alias in imports if alias.asname}


def test_pytorch_hides_nothing_of_numpy_by_accident():
    own, kept = names("torch", "torch/")
    assert own & names("torch", "numpy/")[0] == kept


# These only compare shapes, or call functions that are overridden.
SHARED = {"_same_length", "_same_width", "_row_width", "_broadcastable", "_upright"}
# In PyTorch, these see only numbers on the host, or use only operators.
ON_HOST = {"_number", "_whole_number", "_scalar", "_floored", "_above", "_nonzero", "_gap"}
ON_HOST |= {"_deviation", "_grid", "_grid_mean", "_grid_max", "_bivariate", "_solve"}


@pytest.mark.parametrize(("target", "inherited"), [("jax", SHARED), ("torch", SHARED | ON_HOST)])
def test_whatever_the_emitter_can_call_has_a_version_for_the_framework(target, inherited):
    sources = (path for folder in ("lowering", "python") for path in (EMIT / folder).glob("*.py"))
    quoted = {name for path in sources for name in re.findall(r'"(_\w+)', path.read_text("utf-8"))}
    callable_ = quoted & names("numpy", "numpy/")[0]
    assert len(callable_) > 40
    assert callable_ - names(target, f"{target}/")[0] <= inherited
