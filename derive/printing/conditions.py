"""Conditions as they are printed: under a sum's sign, and on masks."""

from typing import Any

import sympy as sp
from sympy import Expr

from derive.core import nodes
from derive.core.conditions import is_selection, terms_of
from derive.core.graph import free_axes
from derive.core.indices import Axis
from derive.core.symbols import Labels
from derive.core.variable import Var
from derive.printing.arrangement import gate_of


def restriction(reduction: nodes.Reduction) -> tuple[list[Any], Expr]:
    """The conditions that go under its sign, and the terms that they keep.

    A bracket that only switches a formula's branch stays a factor, and so does one that is counted.
    """
    axis, (term, condition) = reduction.range.axis, terms_of(reduction)
    if not isinstance(reduction, nodes.Total | nodes.Mean):
        return _index_first(condition, axis), term
    for factor in sp.Mul.make_args(reduction.body):
        value, test = gate_of(factor) or (None, sp.true)
        # Only this factor: a sum inside may have the same condition, on an index of its own.
        others = (other for other in sp.Mul.make_args(reduction.body) if other is not factor)
        term = sp.Mul(value, *others) if value is not None else None
        is_where = term != 1 and axis in free_axes(test) and (term == value or is_selection(test))
        if is_where or (test.is_Relational and all(map(_is_entry, test.args))):
            return _index_first(test, axis), term
    return [], reduction.body


def _is_entry(expr: Expr) -> bool:
    return isinstance(expr, Var | nodes.Read)


def _index_first(condition: Any, axis: Axis) -> list[Any]:
    tests = sp.ordered(sp.And.make_args(condition)) if condition != sp.true else ()
    return [x.reversed if x.is_Relational and axis not in free_axes(x.lhs) else x for x in tests]


def on_a_mask(test: Any) -> tuple[Expr, bool] | None:
    """The formula that a comparison asks about, and whether it holds where that is not -oo."""
    for side in (side for side in test.args if isinstance(side, nodes.Unmasked)):
        return side.args[0], bool(test.xreplace({side: sp.S.One}))
    return None


def on_labels(test: Any) -> tuple[Expr, int] | None:
    """The labels that a comparison with a number asks about, and the value that passes it."""
    for side in (side for side in test.args if isinstance(nodes.symbol_of(side), Labels)):
        outcomes = [test.xreplace({side: sp.Integer(value)}) for value in (1, -1)]
        if {*outcomes} == {sp.true, sp.false}:
            return side, 1 if outcomes[0] else -1
    return None
