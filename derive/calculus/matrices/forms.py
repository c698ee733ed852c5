"""Matrix notation as a tree, and the way back from it to a formula with indices.

A vector is a matrix with one column, and a scalar has one row too. None is the missing axis.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

import sympy as sp
from sympy import Expr, S

from derive.calculus.indexing import all_unused, moved, unused
from derive.core import nodes
from derive.core.graph import Graph
from derive.core.indices import Axis
from derive.core.matrices import Inverse
from derive.core.nodes import NO_AXES, Axes

Side: TypeAlias = Axis | None
Sides: TypeAlias = tuple[Side, Side]


@dataclass(frozen=True)
class Entries:
    """A formula taken entry by entry. Its other free indices make a stack."""

    expr: Expr
    row: Side
    column: Side


@dataclass(frozen=True)
class Identity:
    axis: Axis


@dataclass(frozen=True)
class Diagonal:
    vector: Entries


@dataclass(frozen=True)
class Inverted:
    matrix: Form


@dataclass(frozen=True)
class Trace:
    matrix: Form


@dataclass(frozen=True)
class Sum:
    terms: tuple[Form, ...]


@dataclass(frozen=True)
class Chained:
    weight: Expr
    factors: tuple[Form, ...]


Form: TypeAlias = Entries | Identity | Diagonal | Inverted | Trace | Sum | Chained


def product(*factors: Form, weight: Expr = S.One) -> Form:
    flat: list[Form] = []
    for factor in factors:
        weight *= factor.weight if isinstance(factor, Chained) else 1
        flat += factor.factors if isinstance(factor, Chained) else [factor]
    flat = [factor for factor in flat if not isinstance(factor, Identity)] or flat[:1]
    return flat[0] if weight == 1 and len(flat) == 1 else Chained(weight, tuple(flat))


def total(*terms: Form) -> Form:
    flat = [part for term in terms for part in (term.terms if isinstance(term, Sum) else [term])]
    return flat[0] if len(flat) == 1 else Sum(tuple(flat))


def as_product(form: Form) -> Chained:
    return form if isinstance(form, Chained) else Chained(S.One, (form,))


def transposed(form: Form) -> Form:
    match form:
        case Entries(expr, row, column):
            return Entries(expr, column, row)
        case Inverted(matrix):
            return Inverted(transposed(matrix))
        case Sum(terms):
            return Sum(tuple(map(transposed, terms)))
        case Chained(weight, factors):
            return Chained(weight, tuple(map(transposed, reversed(factors))))
    return form


def sides(form: Form) -> Sides:
    """The families of its rows and columns."""
    match form:
        case Entries(_, row, column):
            return row and row.base, column and column.base
        case Identity(axis):
            return axis.base, axis.base
        case Diagonal(vector):
            return sides(vector)[0], sides(vector)[0]
        case Inverted(first) | Sum((first, *_)):
            return sides(first)
        case Chained(_, (_, *_) as factors):
            return sides(factors[0])[0], sides(factors[-1])[1]
    return None, None


def parts(form: Form) -> tuple[Form, ...]:
    match form:
        case Diagonal(inner) | Inverted(inner) | Trace(inner):
            return (inner,)
        case Sum(members) | Chained(_, members):
            return members
    return ()


def stack_axes(form: Form, graph: Graph) -> Axes:
    if isinstance(form, Entries):
        return graph.axes(form.expr) - {form.row, form.column}
    own = graph.axes(form.weight) if isinstance(form, Chained) else NO_AXES
    return own.union(*(stack_axes(part, graph) for part in parts(form)))


def free_indices(form: Form, graph: Graph) -> Sides:
    """For its rows and columns, apart from each other and from those of its stack."""
    (rows, columns), stack = sides(form), stack_axes(form, graph)
    row = rows and unused(rows, stack)
    return row, columns and unused(columns, {*stack, *filter(None, [row])})


def entry(form: Form, row: Side, column: Side, graph: Graph) -> Expr:
    """The formula for its entry at these two indices."""
    taken = {*stack_axes(form, graph), *filter(None, (row, column))}
    match form:
        case Entries(expr):
            pairs = ((form.row, row), (form.column, column))
            return moved(expr, {old: new.position for old, new in pairs if old and new}, graph)
        case Sum(terms):
            return sp.Add(*(entry(term, row, column, graph) for term in terms))
        case Chained(weight, factors) if len(factors) < 2:
            return weight * sp.Mul(*(entry(factor, row, column, graph) for factor in factors))
        case Chained(weight, (first, *rest)):
            family = sides(first)[1]
            inner = family and unused(family, taken)
            right = entry(Chained(S.One, tuple(rest)), inner, column, graph)
            term = entry(first, row, inner, graph) * right
            return weight * (nodes.Total(term, inner.whole.marker) if inner else term)
        case Trace(matrix):
            inner = unused(square_side(matrix), taken)
            return nodes.Total(entry(matrix, inner, inner, graph), inner.whole.marker)
    assert row
    assert column
    if isinstance(form, Inverted):
        first_index, second = all_unused((row, row), stack_axes(form, graph))
        body = entry(form.matrix, first_index, second, graph)
        whole = Inverse(body, first_index.position, second.position)
        return nodes.Read.of(whole, {first_index: row.position, second: column.position})
    scale = entry(form.vector, row, None, graph) if isinstance(form, Diagonal) else S.One
    return scale * nodes.Delta(row.position, column.position)


def square_side(form: Form) -> Axis:
    side = sides(form)[0]
    assert side
    return side


def text(form: Form) -> str:
    """As an author would type it, for a report."""
    match form:
        case Entries(expr, row, column):
            symbol = nodes.symbol_of(expr)
            if not symbol.is_Symbol:
                return "ones" if expr == 1 else "(...)"
            first = expr.positions if symbol != expr else [a.position for a in symbol.dimensions]
            order = [a for a in first if a in [x.position for x in (row, column) if x]]
            return f"{symbol}{'.T' * bool(column and order[0] == column.position)}"
        case Identity():
            return "I"
        case Sum(terms):
            return " + ".join(map(text, terms)).replace("+ -", "- ")
        case Chained(weight, factors):
            chain = " @ ".join(f"({text(f)})" if isinstance(f, Sum) else text(f) for f in factors)
            front = {1: "", -1: "-"}.get(weight, f"({weight}) * " if weight.is_Add else None)
            return (f"{weight} * " if front is None else front) + chain
    name = {Diagonal: "diag", Inverted: "inverse", Trace: "trace"}[type(form)]
    return f"{name}({text(parts(form)[0])})"
