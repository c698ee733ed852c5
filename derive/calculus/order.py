"""Reading a formula elsewhere along an axis, and conditions on positions.

A shift is no node of its own. It is the formula read at index + by, under the condition that this
position is on the axis, so every stage knows it as a case distinction.
"""

from typing import Any

import sympy as sp
from sympy import Expr, S

from derive.calculus.indexing import moved
from derive.core.conditions import kept
from derive.core.graph import Graph, free_axes
from derive.core.indices import Axis, Position, Size
from derive.core.nodes import symbol_of
from derive.core.symbols import Choice, family_of
from derive.core.variable import is_whole

INEQUALITIES = (sp.Lt, sp.Le, sp.Gt, sp.Ge)


def reaches(axis: Axis, by: Expr) -> Any:
    """The condition that index + `by` is on the axis."""
    ahead = sp.true if by.is_nonpositive else axis.position < axis.whole.size - by
    behind = sp.true if by.is_nonnegative else axis.position >= -by
    return sp.And(ahead, behind)


def shifted(expr: Expr, axis: Axis, by: Any, fill: Any, graph: Graph) -> Expr:
    """`expr` at index + `by`, and `fill` where that is beyond an end."""
    value = moved(expr, {axis: axis.position + by}, graph)
    return kept(settled(value), reaches(axis, S(by)), fill)


def offset_of(position: Expr) -> tuple[Axis, Expr] | None:
    """The index and the whole number, if the position is index + number."""
    for term in sp.Add.make_args(position):
        if isinstance(term, Position) and is_whole(by := position - term) and not free_axes(by):
            return term.axis, by
    return None


def settled(expr: Expr) -> Expr:
    """With each test of positions in one form, or decided if the ends of their axes decide it."""
    tests = {test: _settled(test) for test in expr.atoms(*INEQUALITIES)}
    return expr.xreplace({old: new for old, new in tests.items() if new != old})


def always(gap: Expr) -> bool:
    """Whether the ends of the axes show that it is at least 0, wherever its positions stand."""
    lowest = S.Zero
    for term, weight in gap.as_coefficients_dict().items():
        symbol = symbol_of(term)
        if isinstance(term, Position) or (isinstance(symbol, Choice) and symbol.ignore is None):
            term = 0 if weight > 0 else family_of(term).whole.size - 1
        lowest += weight * term
    sizes = {size: 1 + sp.Dummy(nonnegative=True) for size in lowest.atoms(Size)}
    return bool(sp.expand_mul(lowest.xreplace(sizes)).is_nonnegative)


def gap_of(test: Any) -> Expr:
    """What an inequality between whole numbers says to be at least 0."""
    return test.gts - test.lts - int(isinstance(test, sp.Lt | sp.Gt))


def _settled(test: Any) -> Any:
    gap = gap_of(test)
    weights = gap.as_coefficients_dict()
    positions = sorted((x for x in weights if isinstance(x, Position)), key=lambda x: x.axis)
    is_linear = all(x == 1 or isinstance(x, Position | Size) for x in weights)
    if not (positions and is_linear and all(weight.is_Integer for weight in weights.values())):
        return test
    if always(gap) or always(-gap - 1):
        return sp.true if always(gap) else sp.false
    last = positions[-1]
    if abs(weights[last]) != 1:
        return test
    return last >= last - gap if weights[last] > 0 else last < last + gap + 1
