"""Moves minus signs into differences, where that leaves fewer of them."""

from collections.abc import Collection

import sympy as sp
from sympy import Expr

from derive.calculus.rewriting import rebuild
from derive.core import nodes
from derive.core.expressions import unindexed

_LARGEST = 150  # nodes; the choices multiply with each level of brackets
_REVERSED = 1.5  # signs that it is worth to keep a difference as its author typed it


def with_fewer_signs(expr: Expr, typed: Collection[Expr] = ()) -> Expr:
    """The differences in `typed` keep their direction."""
    if isinstance(expr, nodes.Read) or not expr.args:
        return expr
    expr = rebuild(expr, lambda arg: with_fewer_signs(arg, typed))
    if isinstance(expr, nodes.Total) and expr.body.is_Mul and expr.body.as_coeff_Mul()[0] == -1:
        return -nodes.Total(-expr.body, expr.args[1])
    if not expr.is_Mul or sum(1 for _ in sp.preorder_traversal(expr)) > _LARGEST:
        return expr
    for factor in expr.args:
        if factor not in sp.Mul.make_args(expr):  # SymPy has multiplied a sign out
            break
        base, power = (factor.base, -1) if factor.is_Pow and factor.exp == -1 else (factor, 1)
        if base.is_Add or isinstance(base, nodes.Total):
            other = _replaced(-expr, factor, _negated(base, typed) ** power)
            expr = other if _signs(other, typed) < _signs(expr, typed) else expr
    return expr


def _replaced(product: Expr, old: Expr, new: Expr) -> Expr:
    return sp.Mul(*(new if factor == old else factor for factor in sp.Mul.make_args(product)))


def _negated(expr: Expr, typed: Collection[Expr]) -> Expr:
    if expr.is_Add:
        return sp.Add(*(_negated(term, typed) for term in expr.args))
    if isinstance(expr, nodes.Total):
        return nodes.Total(_negated(expr.body, typed), expr.args[1])
    sums = [factor for factor in sp.Mul.make_args(expr) if factor.is_Add]
    forms = [-expr, *(_replaced(expr, part, _negated(part, typed)) for part in sums)]
    return min(forms, key=lambda form: _signs(form, typed))


def _signs(expr: Expr, typed: Collection[Expr]) -> float:
    """A minus sign in front counts most. 1 - x reads better than x - 1, but x - 2 than 2 - x."""
    if expr.is_Pow and expr.exp == -1:
        return _signs(expr.base, typed)
    is_open = expr.is_Add or expr.is_Mul or isinstance(expr, nodes.Total)
    inner = sum(_signs(arg, typed) for arg in expr.args) if is_open else 0
    if not expr.is_Add:
        return inner + bool(expr.is_Rational and expr < 0)
    weights = [term.as_coeff_Mul()[0] for term in expr.args]
    number = expr.as_coeff_Add()[0]
    habit = 0.7 * bool(number == -1 or number > 1) + all(weight < 0 for weight in weights)
    habit += _REVERSED * (len(weights) == 2 and -unindexed(expr) in typed)
    return inner + habit - 0.6 * sum(bool(weight < 0) for weight in weights)
