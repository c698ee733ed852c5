"""Limits, taken argument by argument: SymPy's own gets erf((x - 1) / sqrt(2)) wrong at -oo."""

import sympy as sp
from sympy import Expr, S

from derive.calculus.continuity import ENTIRE
from derive.calculus.rewriting import factored
from derive.calculus.work import Stuck
from derive.core.nodes import Mean, Node
from derive.functions import Phi, Phi_inv, phi, sigmoid


def limit(expr: Expr, var: Expr, point: Expr, side: str) -> Expr:
    """The limit as `var` nears `point` from `side`, "+" or "-", for every value of the other
    symbols. Names that depend on `var` must be unfolded.
    """
    if not expr.has(var):
        return expr
    if expr == var:
        return point
    if isinstance(expr, Mean):
        inner = limit(expr.body, var, point, side)
        return inner if inner.is_number else Mean(inner, expr.args[1])
    for rule in (_by_parts, _by_decay, _by_sympy):
        try:
            value = rule(expr, var, point, side)
        except Stuck:
            continue
        if value is not None and _is_definite(value):
            return value
    if expr.is_Add and (product := factored(expr)).is_Mul:
        return limit(product, var, point, side)
    raise Stuck(f"the limit of {expr} as {var} -> {point} was not found")


def _by_parts(expr: Expr, var: Expr, point: Expr, side: str) -> Expr | None:
    if not isinstance(expr, (sp.Add, sp.Mul, sp.Pow, sp.log, *ENTIRE)):
        return None
    parts = [limit(arg, var, point, side) for arg in expr.args]
    if isinstance(expr, sp.log | sp.Pow):
        base, whole = parts[0], expr.is_Pow and expr.exp.is_Integer
        safe = base.is_positive or (base == S.Infinity and not expr.args[-1].has(var))
        if not (safe or (whole and (expr.exp > 0 or base.is_extended_nonzero))):
            return None  # a divisor that some value of a parameter makes zero
    return expr.func(*parts)


def _by_decay(expr: Expr, var: Expr, point: Expr, side: str) -> Expr | None:
    """At infinity, a vanishing exponential or normal density beats any polynomial."""
    for factor in expr.args if expr.is_Mul and point.is_infinite else ():
        if isinstance(factor, sp.exp | phi) and factor.args[0].is_polynomial(var):
            if (expr / factor).is_polynomial(var) and limit(factor, var, point, side) == 0:
                return S.Zero
    return None


def _by_sympy(expr: Expr, var: Expr, point: Expr, side: str) -> Expr | None:
    """Only without parameters: with them, SymPy answers for typical values and not for all."""
    constant, varying = expr.as_independent(var, as_Add=False)
    varying = varying.replace(lambda e: isinstance(e, phi | sigmoid), lambda e: e.spelled_out())
    risky = varying.has(Phi, Phi_inv, sp.erf, sp.erfc, sp.erfinv, sp.Piecewise, Node)
    if risky or varying.free_symbols != {var} or not point.is_number:
        return None
    plain = sp.Dummy(**var.assumptions0)  # SymPy's series code copies the symbol that it is given
    try:
        return constant * sp.limit(varying.xreplace({var: plain}), plain, point, side)
    except (NotImplementedError, TypeError, ValueError):
        return None


def _is_definite(value: Expr) -> bool:
    if value in (S.Infinity, S.NegativeInfinity):
        return True
    vague = (S.NaN, S.ComplexInfinity, S.Infinity, S.NegativeInfinity, sp.AccumBounds, sp.Limit)
    return not value.has(*vague)
