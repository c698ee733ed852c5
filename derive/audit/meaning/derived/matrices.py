"""Whole vectors and matrices, along the axes for which the derivation uses matrix notation.

Each such axis has two indices that no letter stands for: a column lies along the first, a row along
the second, and a matrix along one of each. So a formula's free indices give its shape.
"""

from collections.abc import Iterable
from functools import cache

import sympy as sp
from sympy import Expr

from derive.audit.limits import Unreadable
from derive.calculus.indexing import moved, unused
from derive.core import nodes
from derive.core.graph import Graph
from derive.core.indices import Axis
from derive.core.matrices import Determinant, Inverse

Sides = tuple[Axis | None, Axis | None]

# These take their size from what they are added to.
IDENTITY, ONES = sp.Symbol("I"), sp.Symbol("1")
_HIGHEST_POWER = 4


@cache
def own_indices(base: Axis) -> tuple[Axis, Axis]:
    return base.twin(), base.twin()


def is_whole(axis: Axis) -> bool:
    return axis.base.in_matrices and not axis.hidden


def reserved(base: Axis) -> tuple[Axis, ...]:
    return own_indices(base) if is_whole(base) else ()


def sides(expr: Expr, graph: Graph) -> Sides:
    axes = [axis for axis in graph.axes(expr) if is_whole(axis)]
    rows, columns = ([a for a in axes if a is own_indices(a.base)[k]] for k in (0, 1))
    if rows[1:] or columns[1:]:
        raise Unreadable("the sizes of its matrices do not match")
    return next(iter(rows), None), next(iter(columns), None)


def as_whole(axes: Iterable[Axis]) -> dict[Axis, Expr]:
    """The moves that make the last two of a symbol's unwritten axes its rows and columns."""
    own = [axis for axis in axes if is_whole(axis)]
    if any(axis in own_indices(axis.base) for axis in own):  # the document defined it
        return {}
    return {axis: own_indices(axis.base)[k].position for k, axis in enumerate(own[-2:])}


def transposed(expr: Expr, graph: Graph) -> Expr:
    pairs = zip(sides(expr, graph), (1, 0), strict=True)
    return moved(expr, {a: own_indices(a.base)[k].position for a, k in pairs if a}, graph)


def fitted(expr: Expr, shape: Sides) -> Expr:
    """With the identity, or the vector of ones, in this shape."""
    row, column = shape
    if expr.has(IDENTITY) and row and column and row.base is column.base:
        return expr.xreplace({IDENTITY: nodes.Delta(row.position, column.position)})
    if expr.has(IDENTITY) or (expr.has(ONES) and not (row and not column)):
        raise Unreadable("the size of the identity, or of the vector of ones, is not clear")
    return expr.xreplace({ONES: sp.S.One})


def together(parts: list[Expr], graph: Graph) -> list[Expr]:
    """The terms of a sum, or the sides of a relation, which must have one shape."""
    shapes = {sides(x, graph) for x in parts if x != 0 and not x.has(IDENTITY, ONES)}
    if len(shapes) > 1:
        raise Unreadable("the shapes of its terms differ; is a ^T missing?")
    return [fitted(part, min(shapes)) for part in parts] if shapes else parts


def multiply(factors: list[Expr], graph: Graph) -> Expr:
    """From the right, so that an inner product between two matrices is a scalar."""
    scalars, rest = sp.S.One, None
    for factor in reversed(factors):
        if not any(sides(factor, graph)):
            scalars *= factor
        elif rest is None:
            rest = factor
        else:
            rest = _times(factor, rest, graph)
            if not any(sides(rest, graph)):
                scalars, rest = scalars * rest, None
    if rest is not None and scalars.has(ONES):
        raise Unreadable("a product with the vector of ones is not read")
    return scalars if rest is None else scalars.xreplace({IDENTITY: sp.S.One}) * rest


def _times(left: Expr, right: Expr, graph: Graph) -> Expr:
    inner, other = sides(left, graph)[1], sides(right, graph)[0]
    if inner is None and other is None:
        return left * right
    if inner is None or other is None or inner.base is not other.base:
        raise Unreadable("the shapes in a product do not match; is a ^T missing?")
    index = unused(inner, {*graph.axes(sp.Tuple(left, right)), *own_indices(inner.base)})
    term = moved(left, {inner: index.position}, graph) * moved(
        right, {other: index.position}, graph
    )
    return nodes.Total(term, index.whole.marker)


def _square(expr: Expr, graph: Graph, what: str) -> tuple[Axis, Axis]:
    row, column = sides(expr, graph)
    if not (row and column and row.base is column.base):
        raise Unreadable(f"{what} takes a square matrix")
    return row, column


def power(expr: Expr, exponent: Expr, graph: Graph) -> Expr:
    row, column = _square(expr, graph, "a power")
    if not exponent.is_Integer or not 0 < abs(exponent) <= _HIGHEST_POWER:
        raise Unreadable("only a small whole power of a matrix is read")
    base = Inverse(expr, row.position, column.position) if exponent < 0 else expr
    return multiply([base] * abs(exponent), graph)


def apply(name: str, expr: Expr, graph: Graph) -> Expr:
    """One of `FUNCTIONS`."""
    row, column = sides(expr, graph)
    if name == "diag" and row and not column:
        return expr * nodes.Delta(row.position, own_indices(row.base)[1].position)
    row, column = _square(expr, graph, name)
    if name in ("diag", "tr"):
        diagonal = moved(expr, {column: row.position}, graph)
        return diagonal if name == "diag" else nodes.Total(diagonal, row.whole.marker)
    whole = Determinant(expr, row.position, column.position)
    return sp.log(whole) if name == "logdet" else whole


FUNCTIONS = ("tr", "det", "logdet", "diag")
