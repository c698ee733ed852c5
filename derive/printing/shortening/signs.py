"""Moves minus signs into differences, where that leaves fewer of them."""

import sympy as sp
from sympy import Expr

from derive.calculus.rewriting import rebuild
from derive.core import nodes

_LARGEST = 150  # nodes; the choices multiply with each level of brackets


def with_fewer_signs(expr: Expr) -> Expr:
    if isinstance(expr, nodes.Read) or not expr.args:
        return expr
    expr = rebuild(expr, with_fewer_signs)
    if not expr.is_Mul or sum(1 for _ in sp.preorder_traversal(expr)) > _LARGEST:
        return expr
    for factor in expr.args:
        if factor.is_Add or isinstance(factor, nodes.Total):
            other = _replaced(-expr, factor, _negated(factor))
            expr = other if _signs(other) < _signs(expr) else expr
    return expr


def _replaced(product: Expr, old: Expr, new: Expr) -> Expr:
    return sp.Mul(*(new if factor == old else factor for factor in sp.Mul.make_args(product)))


def _negated(expr: Expr) -> Expr:
    if expr.is_Add:
        return sp.Add(*map(_negated, expr.args))
    if isinstance(expr, nodes.Total):
        return nodes.Total(_negated(expr.body), expr.args[1])
    sums = [factor for factor in sp.Mul.make_args(expr) if factor.is_Add]
    return min([-expr, *(_replaced(expr, part, _negated(part)) for part in sums)], key=_signs)


def _signs(expr: Expr) -> float:
    """A minus sign in front counts most. 1 - x reads better than x - 1, but x - 2 than 2 - x."""
    if expr.is_Add:
        weights = [term.as_coeff_Mul()[0] for term in expr.args]
        number = expr.as_coeff_Add()[0]
        habit = 0.3 * bool(number == -1 or number > 1) + all(weight < 0 for weight in weights)
        return sum(map(_signs, expr.args)) + habit - 0.6 * sum(bool(w < 0) for w in weights)
    inner = sum(map(_signs, expr.args)) if expr.is_Mul or isinstance(expr, nodes.Total) else 0
    return inner + bool(expr.is_Rational and expr < 0)
