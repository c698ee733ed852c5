"""Every stage has a rule or a refusal for every node, and no node slips through a general rule."""

import importlib
import pkgutil

import pytest
import sympy as sp

import derive
from derive.core import matrices, nodes, symbols
from derive.core.errors import DerivationError
from derive.core.rules import MissingRule, RuleTable

MODULES = [
    importlib.import_module(module.name)
    for module in pkgutil.walk_packages(derive.__path__, "derive.")
    if ".runtime." not in module.name and "__main__" not in module.name
]
TABLES = {x.stage: x for module in MODULES for x in vars(module).values() if type(x) is RuleTable}
FAMILIES = (nodes.Node, nodes._Signed, nodes.Reduction, nodes.Indicator, matrices.OfMatrix)
FAMILIES += (nodes.Accumulation, nodes.Instruction, nodes.Solution)
FAMILIES += (symbols.End,)  # no record holds one
NODES = [
    kind
    for module in MODULES
    for kind in vars(module).values()
    if isinstance(kind, type) and issubclass(kind, nodes.Node) and kind not in FAMILIES
    if kind.__module__ == module.__name__ and module.__name__.startswith("derive.core.")
]


@pytest.mark.parametrize("stage", sorted(TABLES))
def test_a_stage_lists_every_node(stage):
    assert NODES
    assert not [kind.__name__ for kind in NODES if TABLES[stage].rule_for(kind) is None]


@pytest.mark.parametrize("stage", sorted(TABLES))
def test_every_rule_has_a_name_of_its_own(stage):
    names = [rule.name for rule in set(TABLES[stage].rules.values())]
    assert all(name[0] != "<" for name in names)
    assert len(set(names)) == len(names)


class Stranger(nodes.Node):
    pass


@pytest.mark.parametrize("stage", sorted(TABLES))
def test_a_forgotten_node_is_an_error_in_every_stage(stage):
    with pytest.raises(MissingRule, match="has no rule for Stranger"):
        TABLES[stage](None, Stranger(1))


def test_the_nearest_class_decides_and_a_refusal_names_the_node():
    table = RuleTable("a trial")
    table.refuse(sp.Basic, because="{} is not known")

    @table.rule(sp.Function)
    def _any_function(walker, node, suffix):
        return f"{node}{suffix}"

    assert table(None, sp.exp(2), "!") == "exp(2)!"
    assert table.rule_for(sp.exp).name == "any function"
    with pytest.raises(DerivationError, match="Pi is not known"):
        table(None, sp.pi, "!")
    with pytest.raises(ValueError, match="another rule"):
        table.refuse(sp.Function, because="twice")
