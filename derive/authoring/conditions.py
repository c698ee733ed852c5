"""Reads the `where=` of a reduction, and makes the reduction over those terms."""

from typing import Any

import sympy as sp
from sympy import Expr
from sympy.logic.boolalg import Boolean, BooleanFunction

from derive.authoring.checker import Checker
from derive.calculus.rewriting import rebuild
from derive.core import nodes
from derive.core.conditions import NEUTRAL, kept
from derive.core.errors import DerivationError
from derive.core.expressions import unindexed
from derive.core.graph import Graph
from derive.core.indices import Range
from derive.core.symbols import Array, Choice, Column, Labels, is_masked


def reduction(
    kind: type[nodes.Reduction], body: Expr, members: Range, where: Any, checked: Checker
) -> Expr:
    """`body` reduced over the members for which `where` holds, or with None, over all."""
    condition = sp.true if where is None else _condition(where, body, checked)
    if kind in (nodes.Mean, nodes.Largest):  # like a class, these need a member
        members, condition = _narrowed(members, condition)
    _note_tests(condition)
    if kind is nodes.Mean and condition != sp.true:
        total = nodes.Total(kept(body, condition), members.marker)
        return total / nodes.Tally(kept(1, condition), members.marker)
    terms = body if condition == sp.true else kept(body, condition, NEUTRAL[kind])
    return kind(terms, members.marker)


def _condition(where: Any, body: Expr, checked: Checker) -> Any:
    if isinstance(where, bool):
        raise DerivationError(
            f"Python has decided this where= already, as {where}; "
            "write Eq(a, b) for a == b and Ne(a, b) for a != b"
        )
    condition = _truth(where, checked).to_nnf(simplify=False)
    if condition == sp.false:
        raise DerivationError(
            "this where= can never hold, given the domains of its symbols; "
            "labels are -1 or +1 in formulas, whatever their coding"
        )
    if condition == sp.true:
        for var in filter(is_masked, Graph().inputs(body)):
            raise DerivationError(
                f"SymPy finds this where= always true, since it takes '{var}' to be finite; "
                f"write where={var}.present"
            )
    return condition


def _truth(test: Any, checked: Checker) -> Any:
    """A mask counts where it is not 0, and labels where they are +1."""
    if isinstance(test, BooleanFunction):
        return rebuild(test, lambda part: _truth(part, checked))
    if isinstance(test, sp.Rel):
        sides = tuple(map(checked.expression, test.args))
        return test if sides == test.args else test.func(*sides, evaluate=False)
    symbol = nodes.symbol_of(test)
    if isinstance(symbol, Labels):
        return sp.Eq(checked.expression(test), 1)
    is_mask = isinstance(symbol, Array) and not isinstance(symbol, Choice) and not symbol.masked
    if is_mask or isinstance(test, nodes.Indicator):
        return sp.Ne(checked.expression(test), 0)
    if isinstance(test, Boolean) and not isinstance(test, Expr):
        return test
    hint = f"; you may want {symbol}.present" if isinstance(symbol, Array) else ""
    raise DerivationError(
        f"where= takes a comparison, a mask or labels, joined by &, | and ~, not {test!r}{hint}"
    )


def _narrowed(members: Range, condition: Any) -> tuple[Range, Any]:
    """The class that a condition asks for, and the rest of the condition."""
    rest = []
    for test in sp.And.make_args(condition):
        labels, value = _label_test(test, members)
        if labels is None or labels in dict(members.conditions):
            rest.append(test)
        else:
            members = members.where(labels, value)
    return members, sp.And(*rest)


def _note_tests(condition: Any) -> None:
    """Tells an array of its comparisons with numbers, which test points then pass and fail."""
    for test in sp.ordered(condition.atoms(sp.Rel)):
        test = unindexed(test)
        array, *others = test.free_symbols or [None]
        is_plain = not others and type(array) in (Array, Column) and not test.has(nodes.Node)
        if is_plain and test not in array.tests:
            array.tests += (test,)


def _label_test(test: Any, members: Range) -> tuple[Labels | None, int]:
    """The labels that a test asks about at the members' own index, and the value that passes."""
    axis = members.axis
    for labels in axis.base.labels:
        own = nodes.Read.of(labels, {axis.base: axis.position})
        outcomes = [test.xreplace({own: sp.Integer(value)}) for value in (1, -1)]
        if {*outcomes} == {sp.true, sp.false}:
            return labels, 1 if outcomes[0] else -1
    return None, 0
