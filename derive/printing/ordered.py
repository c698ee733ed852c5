"""How order shows in print: positions count from 0, and conditions on them become limits."""

from typing import Any, NamedTuple

import sympy as sp
from sympy import Expr, S

from derive.calculus.order import always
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
    factors = sp.Mul.make_args(node.body) if neutral == 0 else (node.body,)
    tests = [parts(factor, neutral)[1] for factor in factors]
    bounding = [k for k, test in enumerate(tests) if axis in free_axes(test) and _is_whole(test)]
    ends = {1: [S.Zero], -1: [node.size - 1]}
    for test in (part for k in bounding for part in sp.And.make_args(tests[k])):
        if (found := _bound(test, axis.position)) is None:
            return None
        ends[found[0]].append(found[1])
    low, high = (_tightest(ends[side], side) for side in (1, -1))
    if low is None or high is None or (any(test != sp.true for test in tests) and not bounding):
        return None
    terms = (parts(x, neutral)[0] if k in bounding else x for k, x in enumerate(factors))
    return Stretch(low, high, sp.Mul(*terms))


def _is_whole(test: Any) -> bool:
    return test != sp.true and counts_positions(test)


def _bound(test: Any, position: Position) -> tuple[int, Expr] | None:
    """(1, the least position) or (-1, the greatest), if that is what the test says."""
    if not isinstance(test, sp.Lt | sp.Le | sp.Gt | sp.Ge):
        return None
    gap = test.gts - test.lts - int(isinstance(test, sp.Lt | sp.Gt))
    side = gap.coeff(position)
    end = position - side * gap
    is_whole = all(weight.is_Integer for weight in end.as_coefficients_dict().values())
    if abs(side) != 1 or position.axis in free_axes(end) or not is_whole:
        return None
    return (int(side), end) if end.is_polynomial() else None


def _tightest(ends: list[Expr], side: int) -> Expr | None:
    return next((end for end in ends if all(always(side * (end - x)) for x in ends)), None)


def with_brackets(product: Expr) -> Expr:
    """With each shift that is 0 beyond an end as its entry times a condition in brackets."""
    factors = []
    for factor in sp.Mul.make_args(product):
        value, test = parts(factor)
        if test != sp.true and value != 1 and counts_positions(test):
            factors += [with_brackets(value), sp.Piecewise((1, test), (0, True))]
        else:
            factors.append(factor)
    if len(factors) == len(sp.Mul.make_args(product)):
        return product
    flat = [part for factor in factors for part in sp.Mul.make_args(factor)]
    numbers, others = sp.sift(flat, lambda part: part.is_Rational, binary=True)
    weight = sp.Mul(*numbers)
    return sp.Mul(*[weight] * (weight != 1), *others, evaluate=False)
