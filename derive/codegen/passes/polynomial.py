"""Spots a per-sample result that is, in each class, a polynomial in the standardised score.

Every derivative of a function of class means and variances is one, and it has a fast routine.
"""

from dataclasses import dataclass

import sympy as sp
from sympy import Expr, S

from derive.calculus import polynomials
from derive.calculus.rewriting import factored, rebuild
from derive.codegen.passes.primitives import Hazard, OffZero, Std
from derive.codegen.passes.recognise import Recogniser
from derive.codegen.passes.scaling import Degrees
from derive.core import nodes
from derive.core.indices import Range
from derive.core.symbols import Column, Labels, Quantity
from derive.functions import Phi, phi


@dataclass
class ClassPolynomial:
    """weight * sum(coefficients[k] * t**k) on a class, where t = (column - mean) / scale."""

    batch: Range
    scale: Expr
    weight: Expr
    coefficients: list[Expr]


def pieces(
    form: Expr, column: Column, recogniser: Recogniser, degrees: Degrees
) -> list[ClassPolynomial] | None:
    branches = [(column.range, form)]
    if isinstance(form, nodes.Cases) and isinstance(labels := form.args[0], Labels):
        branches = [(column.range.where(labels, y), form.args[k]) for y, k in ((-1, 2), (1, 1))]
    found = [_piece(branch, column, batch, recogniser, degrees) for batch, branch in branches]
    return None if None in found else [piece for piece in found if piece]


def _piece(
    branch: Expr, column: Column, batch: Range, recogniser: Recogniser, degrees: Degrees
) -> ClassPolynomial | None:
    graph, centre = recogniser.graph, nodes.Mean(column, batch.size)
    whole = graph.behind(branch)
    if not whole.has(centre) or whole.has(OffZero):  # a spread that may be 0 is no unit
        return None
    spreads = (
        q for q in graph.names(branch) if recogniser(q.definition) == Std(column, batch.size)
    )
    scale, t = next(spreads, S.One), sp.Dummy("t", real=True)

    def standardised(expr: Expr) -> Expr:
        if isinstance(expr, nodes.Reduction):
            return expr
        return centre + scale * t if expr == column else rebuild(expr, standardised)

    weight, rest = factored(standardised(branch)).as_independent(t, as_Add=False)
    coefficients = polynomials.coefficients(rest, t)
    if coefficients is None or graph.axes(sp.Tuple(weight, *coefficients)):
        return None
    if len(coefficients) > 2:
        coefficients = [min(c, _multiplied_out(c), key=sp.count_ops) for c in coefficients]
    coefficients = [_cancelled(c) for c in coefficients]
    if not weight.has(phi, Hazard) and rest.has(phi, Hazard):  # let each density take its divisor
        sized = sp.Mul(*(factor for factor in sp.Mul.make_args(weight) if degrees(factor)))
        weight /= sized
        coefficients = [sp.Add(*(sized * x for x in sp.Add.make_args(c))) for c in coefficients]
    return ClassPolynomial(batch, 1 / recogniser(1 / scale), weight, coefficients)


def _cancelled(expr: Expr) -> Expr:
    """With terms merged that a root makes cancel: b**2/c**2 - 1 is -1/c**2 if c**2 = 1 + b**2."""
    squares = {
        q**2: q.definition.base
        for q in sp.ordered(expr.atoms(Quantity))
        if q.definition.is_Pow and q.definition.exp == S.Half and q.definition.base.is_Add
    }
    curves = {curve: sp.Dummy() for curve in sp.ordered(expr.atoms(Phi, phi))}
    if not (expr.is_Add and squares and curves):
        return expr
    terms = sp.Add.make_args(sp.expand_mul(expr.xreplace(curves)))
    groups = sp.sift(terms, lambda term: term.as_independent(*curves.values(), as_Add=False)[1])
    # Curves with one factor stay together, since the runtime protects their difference.
    by_factor: dict[Expr, Expr] = {}
    for curve, group in groups.items():
        above, below = sp.Add(*(term / curve for term in group)).as_numer_denom()
        if (above := sp.expand_mul(above.xreplace(squares))).is_Add:
            return expr
        number, factor = (above / below).as_coeff_Mul()
        by_factor[factor] = by_factor.get(factor, S.Zero) + number * curve
    merged = sp.Add(*(factor * curve for factor, curve in by_factor.items()))
    return merged.xreplace({v: k for k, v in curves.items()}) if len(groups) < len(terms) else expr


def _multiplied_out(expr: Expr) -> Expr:
    """With like terms collected, unless that would part a difference that the runtime protects."""
    if expr.has(nodes.Reduction, phi, Phi):
        return expr
    return factored(sp.expand_mul(expr))
