"""The frameworks' runtimes are laid over NumPy's by name, so the names must line up."""

import ast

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
    assert own & names("torch", ("numpy/", "special/logistic"))[0] == kept
