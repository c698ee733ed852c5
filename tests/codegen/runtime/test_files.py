"""A module's helpers share one namespace, in which a later file overrides an earlier one."""

import ast
from collections import Counter

import pytest

from support import ROOT

RUNTIME = ROOT / "derive/codegen/runtime"


def defined(*patterns):
    paths = [path for pattern in patterns for path in RUNTIME.glob(pattern)]
    nodes = [node for path in paths for node in ast.parse(path.read_text("utf-8")).body]
    return [node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef)]


@pytest.mark.parametrize("target", ["numpy", "torch", "jax"])
def test_no_name_is_defined_twice(target):
    counts = Counter(defined("indexed.py", "ordered.py", f"{target}/*.py"))
    assert [name for name, count in counts.items() if count > 1] == []
