"""How order shows in print: positions count from 0, and conditions on them become limits."""

from typing import Any, NamedTuple

import sympy as sp
from sympy import Expr, S

from derive.calculus.order import INEQUALITIES, always, gap_of
from derive.calculus.rewriting import rebuild
from derive.core import nodes
from derive.core.conditions import NEUTRAL, parts
from derive.core.graph import free_axes
from derive.core.indices import Position, Size
from derive.core.symbols import Choice
from derive.core.variable import Var


class Stretch(NamedTuple):
    """The positions of a reduction's terms, from `low` to `high` and with both."""

    low: Expr
    high: Expr
    term: Expr


def counts_positions(expr: Expr) -> bool:
    """Whether it is made of an ordered axis's positions and size, and other whole numbers."""
    symbols = expr.atoms(Var)
    places = (x for x in symbols if isinstance(x, Position | Size))
    axes = (x.axis if isinstance(x, Position) else x.range.axis for x in places)
    is_whole = all(isinstance(x, Position | Choice) or x.is_whole for x in symbols)
    return is_whole and not expr.has(nodes.Reduction) and any(a.base.is_ordered for a in axes)


def stretch_of(node: nodes.Reduction) -> Stretch | None:
    """None unless its axis has an order, and limits there say all that its condition does."""
    axis = node.range.axis
    if not axis.base.is_ordered or node.range.conditions:
        return None
    neutral = NEUTRAL.get(type(node), S.Zero)
    factors = sp.Mul.make_args(with_brackets(node.body)) if neutral == 0 else (node.body,)
    ends, terms = {1: [S.Zero], -1: [node.size - 1]}, []
    for factor in factors:
        term, condition = parts(factor, neutral)
        is_limit = axis in free_axes(condition) and counts_positions(condition)
        if condition != sp.true and not (is_limit or term == 1):
            return None
        for test in sp.And.make_args(condition) if is_limit else ():
            if (found := _bound(test, axis.position)) is None:
                return None
            ends[found[0]].append(found[1])
        terms.append(term if is_limit else factor)
    low, high = (_tightest(ends[side], side) for side in (1, -1))
    if low is None or high is None:
        return None
    known = [axis.position - low, high - axis.position]
    return Stretch(low, high, _given(sp.Mul(*terms), known))


def _gap(test: Any) -> Expr | None:
    is_whole = isinstance(test, INEQUALITIES) and counts_positions(test)
    return gap if is_whole and _is_linear(gap := gap_of(test)) else None


def _is_linear(gap: Expr) -> bool:
    weights = gap.as_coefficients_dict().items()
    return all(nodes.symbol_of(x).is_Atom and weight.is_Integer for x, weight in weights)


def _bound(test: Any, position: Position) -> tuple[int, Expr] | None:
    """(1, the least position) or (-1, the greatest), if that is what the test says."""
    if (gap := _gap(test)) is None or abs(side := gap.coeff(position)) != 1:
        return None
    end = position - side * gap
    return None if position.axis in free_axes(end) else (int(side), end)


def _tightest(ends: list[Expr], side: int) -> Expr | None:
    return next((end for end in ends if all(always(side * (end - x)) for x in ends)), None)


def _given(expr: Any, known: list[Expr]) -> Any:
    """Without the tests that follow from one of these formulas being at least 0."""
    if (gap := _gap(expr)) is not None:
        return sp.true if any(always(gap - fact) for fact in known) else expr
    if not expr.has(sp.Piecewise, *INEQUALITIES) or isinstance(expr, nodes.At | nodes.Slope):
        return expr
    kept = [fact for fact in known if free_axes(fact).isdisjoint(nodes.bound_axes(expr))]
    return rebuild(expr, lambda arg: _given(arg, kept))


def with_brackets(product: Expr) -> Expr:
    """With each shift that is 0 beyond an end as its entry times a condition in brackets."""
    pending, factors, tests = list(sp.Mul.make_args(product)), [], []
    while pending:
        value, test = parts(factor := pending.pop())
        if counts_positions(test):
            tests.append(test)
            pending += sp.Mul.make_args(value)
        else:
            factors.append(factor)
    if not tests:
        return product
    gaps = (_gap(part) for test in tests for part in sp.And.make_args(test))
    known = [gap for gap in gaps if gap is not None]
    brackets = (sp.Piecewise((1, test), (0, True)) for test in dict.fromkeys(tests))
    return sp.Mul(*(_given(factor, known) for factor in factors), *brackets)
