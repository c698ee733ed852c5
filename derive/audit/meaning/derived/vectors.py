"""Products and transposes of vectors, as sums over their hidden axis.

A column lies along that axis, a row along its first twin, and a matrix along both.
"""

from collections.abc import Callable

import sympy as sp
from sympy import Expr

from derive.audit.limits import Unreadable
from derive.audit.meaning.derived import matrices
from derive.calculus.indexing import moved
from derive.core import nodes
from derive.core.graph import Graph
from derive.core.indices import Axis
from derive.core.nodes import symbol_of
from derive.core.symbols import Quantity

_SHAPES = {
    (False, False): "scalar",
    (True, False): "column",
    (False, True): "row",
    (True, True): "matrix",
}


def shape(expr: Expr, graph: Graph) -> str:
    axes = _hidden(expr, graph)
    return _SHAPES[any(a.base is a for a in axes), any(a.base is not a for a in axes)]


def _hidden(expr: Expr, graph: Graph) -> list[Axis]:
    return sorted(axis for axis in graph.axes(expr) if axis.hidden)


def _across(axis: Axis) -> Axis:
    return next(other for other in axis.family() if other is not axis.base)


def identity(axis: Axis) -> Expr:
    return nodes.Delta(axis.position, _across(axis).position)


def _linearly(expr: Expr, axis: Axis, graph: Graph, leaf: Callable[[Expr], Expr]) -> Expr:
    """`leaf` applied below the sums and the scalar factors of `expr`."""
    if expr.is_Add:
        return sp.Add(*(_linearly(term, axis, graph, leaf) for term in expr.args))
    if expr.is_Mul:
        along, rest = sp.sift(expr.args, lambda factor: axis in graph.axes(factor), binary=True)
        if len(along) == 1:
            return sp.Mul(*rest, _linearly(along[0], axis, graph, leaf))
    return leaf(expr)


def _are_whole(parts: list[Expr], graph: Graph) -> bool:
    return any(any(matrices.sides(part, graph)) for part in parts)


def inner(left: Expr, right: Expr, graph: Graph) -> Expr:
    if _are_whole([left, right], graph) and not matrices.sides(left + right, graph)[1]:
        return matrices.multiply([matrices.transposed(left, graph), right], graph)
    if shape(left, graph) != "column" or shape(right, graph) != "column":
        raise Unreadable("an inner product takes two vectors")
    (axis,) = _hidden(left, graph)

    def times(a: Expr) -> Expr:
        return _linearly(right, axis, graph, lambda b: nodes.Total(a * b, axis.whole.marker))

    return _linearly(left, axis, graph, times)


def transposed(expr: Expr, graph: Graph) -> Expr:
    if _are_whole([expr], graph):
        return matrices.transposed(expr, graph)
    if shape(expr, graph) != "column":
        raise Unreadable(f"^T is read on a vector only, and this is a {shape(expr, graph)}")
    (axis,) = _hidden(expr, graph)
    return moved(expr, {axis: _across(axis).position}, graph)


def _applied(operator: Expr, column: Expr, graph: Graph) -> Expr:
    """A row or a matrix, times a column."""
    across = _hidden(operator, graph)[-1]

    def leaf(part: Expr) -> Expr:
        if isinstance(part, nodes.Read) and shape(part, graph) == "row":
            return inner(moved(part, {across: across.base.position}, graph), column, graph)
        if isinstance(part, nodes.Delta):
            return column
        if isinstance(part, Quantity):
            return _applied(graph.formula(part), column, graph)
        if isinstance(part, nodes.Slope) and part.along is None:
            return nodes.Slope(part.args[0], symbol_of(part.args[1]), column)
        if isinstance(part, nodes.Mean | nodes.Total) and part.range.axis not in graph.axes(column):
            return part.func(_applied(part.body, column, graph), part.args[1])
        raise Unreadable("this product of a matrix and a vector is not supported")

    return _linearly(operator, across, graph, leaf)


def multiply(factors: list[Expr], graph: Graph) -> Expr:
    """The product of factors written side by side."""
    if _are_whole(factors, graph):
        return matrices.multiply(factors, graph)
    scalars: list[Expr] = []
    rest = None
    for factor in reversed(factors):
        if shape(factor, graph) == "scalar":
            scalars.append(factor)
            continue
        shapes = (shape(factor, graph), "" if rest is None else shape(rest, graph))
        if rest is None:
            rest = factor
        elif shapes == ("column", "row"):
            rest = factor * rest
        elif shapes in (("row", "column"), ("matrix", "column")):
            rest = _applied(factor, rest, graph)
        else:
            raise Unreadable(f"a {shapes[0]} times a {shapes[1]} has no meaning; is a ^T missing?")
        if shape(rest, graph) == "scalar":
            scalars.append(rest)
            rest = None
    return sp.Mul(*scalars, *[] if rest is None else [rest])


def add(terms: list[Expr], graph: Graph) -> Expr:
    shapes = sorted({shape(term, graph) for term in terms if term != 0})
    if len(shapes) > 1:
        raise Unreadable(f"a {shapes[0]} and a {shapes[1]} cannot be added")
    return sp.Add(*matrices.together(terms, graph))


def scalar(expr: Expr, graph: Graph, what: str, entrywise: bool = False) -> Expr:
    """With `entrywise`, a whole column will do."""
    if any(matrices.sides(expr, graph)[entrywise:]) or expr.has(matrices.IDENTITY, matrices.ONES):
        raise Unreadable(f"{what} is read for numbers only")
    if shape(expr, graph) != "scalar":
        raise Unreadable(f"{what} is read for numbers only, and this is a {shape(expr, graph)}")
    return expr
