"""A module's helpers share one namespace, in which a later file overrides an earlier one."""

import ast
from collections import Counter

import pytest

from support import ROOT

RUNTIME = ROOT / "derive/codegen/runtime"


def functions(*patterns):
    paths = [path for pattern in patterns for path in RUNTIME.glob(pattern)]
    nodes = [node for path in paths for node in ast.parse(path.read_text("utf-8")).body]
    return [node for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef)]


def defined(*patterns):
    return [node.name for node in functions(*patterns)]


@pytest.mark.parametrize("folder", ["shared", "numpy", "torch", "jax", "numba"])
def test_no_name_is_defined_twice(folder):
    counts = Counter(defined(f"{folder}/*.py"))
    assert [name for name, count in counts.items() if count > 1] == []


def test_numpy_and_jax_have_only_primitives_in_common():
    """All else has one shared form, which at most one of them has a better way for."""
    common = {*defined("numpy/*.py")} & {*defined("jax/*.py")}
    from_the_library = {"_erf", "_Phi", "_Phi_inv", "_loggamma", "_digamma", "_matmul"}
    assert common - {*defined("numpy/primitives.py", "numpy/factorising.py")} == from_the_library


@pytest.mark.parametrize("target", ["numpy", "jax"])
def test_an_override_takes_what_the_shared_routine_takes(target):
    def counts(pattern):
        return {x.name: len(x.args.args) for x in functions(pattern) if hasattr(x, "args")}

    shared, own = counts("shared/*.py"), counts(f"{target}/*.py")
    assert {x for x in shared.keys() & own.keys() if shared[x] != own[x]} == set()
