"""Exact proofs of equalities and inequalities, for any batch size. False means unknown."""

import itertools
from collections.abc import Collection
from functools import partial

import sympy as sp
from sympy import Expr

from derive.core.graph import Graph
from derive.core.indices import Range
from derive.core.nodes import without_floors
from derive.core.variable import Var
from derive.verify import inequalities
from derive.verify.algebra import number, scale, subtract
from derive.verify.canonical import Canonical, Unknown


def proves(
    graph: Graph,
    left: Expr,
    right: Expr,
    relation: str = "=",
    *,
    opaque: Collection[Var] = (),
    within: Range | None = None,
) -> bool:
    """Whether the relation holds wherever both sides are defined.

    Names in `opaque` are free variables. With `within`, the sample belongs to that class.
    """
    left, right = (without_floors(sp.sympify(side)) for side in (left, right))
    if sp.Tuple(left, right).has(sp.zoo, sp.nan):
        return False
    equal = partial(_cancels, graph, opaque=opaque, within=within)
    if relation == "=" and equal(left, right):
        return True
    return inequalities.holds(graph, left, right, relation, equal, opaque=opaque, within=within)


def _cancels(
    graph: Graph, left: Expr, right: Expr, *, opaque: Collection[Var], within: Range | None
) -> bool:
    """The zero test: whether the two sides have one canonical form."""
    if left == right:
        return True
    if left.is_infinite or right.is_infinite:
        return False
    gap = left - right
    canonical = Canonical(graph, graph.reach(sp.Tuple(left, right)), opaque)
    algebra, known = canonical.algebra, dict(within.conditions if within else ())
    labels = [y for y in canonical.labels if y.axes & graph.axes(gap)]
    for choice in itertools.product(*([known[y]] if y in known else [1, -1] for y in labels)):
        try:
            poly = canonical.convert(
                gap, {y: number(v) for y, v in zip(labels, choice, strict=True)}
            )
            zeros = [number(0)] + [
                scale(zero, sign) for zero in canonical.zeros for sign in (1, -1)
            ]
            holds = any(algebra.is_zero(subtract(poly, zero)) for zero in zeros)
        except (Unknown, ZeroDivisionError):
            return False
        if not holds:
            return False
    return True
