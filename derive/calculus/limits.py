"""Limits, taken argument by argument: SymPy's own gets erf((x - 1) / sqrt(2)) wrong at -oo."""

import sympy as sp
from sympy import Expr, S

from derive.calculus.work import Stuck
from derive.core.functions import Phi, Phi_inv, phi, sigmoid
from derive.core.nodes import Mean, Node

# Continuous on the whole extended real line, or NaN-like where they are not.
ENTIRE = (
    Phi,
    phi,
    sigmoid,
    sp.exp,
    sp.erf,
    sp.erfc,
    sp.tanh,
    sp.atan,
    sp.sinh,
    sp.cosh,
    sp.Abs,
    sp.sin,
    sp.cos,
    sp.asinh,
    sp.Max,
    sp.Min,
)


def limit(expr: Expr, var: Expr, point: Expr, side: str) -> Expr:
    """The limit as `var` nears `point` from `side`, "+" or "-". Names in `var` must be unfolded."""
    if not expr.has(var):
        return expr
    if expr == var:
        return point
    if isinstance(expr, Mean):
        inner = limit(expr.body, var, point, side)
        return inner if inner.is_number else Mean(inner, expr.args[1])
    if isinstance(expr, (sp.Add, sp.Mul, *ENTIRE)) or _is_plain_power(expr):
        try:
            value = expr.func(*(limit(arg, var, point, side) for arg in expr.args))
        except Stuck:
            value = S.NaN
        if _is_definite(value):
            return value
    if expr.is_Add and (factored := sp.factor_terms(expr)).is_Mul:
        return limit(factored, var, point, side)
    elementary = expr.replace(lambda e: isinstance(e, phi | sigmoid), lambda e: e.spelled_out())
    risky = elementary.atoms(Phi, Phi_inv, sp.erf, sp.erfc, sp.erfinv, sp.Piecewise, Node)
    if not any(node.has(var) for node in risky):
        # Plain symbols, because SymPy's series code copies the ones that it is given.
        plain = {s: sp.Dummy(**s.assumptions0) for s in sorted(expr.free_symbols, key=str)}
        try:
            value = sp.limit(elementary.xreplace(plain), plain[var], point.xreplace(plain), side)
        except (NotImplementedError, ValueError):
            value = S.NaN
        if _is_definite(value):
            return value.xreplace({dummy: symbol for symbol, dummy in plain.items()})
    raise Stuck(f"the limit of {expr} as {var} -> {point} was not found")


def _is_plain_power(expr: Expr) -> bool:
    return bool(expr.is_Pow and expr.exp.is_Integer)


def _is_definite(value: Expr) -> bool:
    if value in (S.Infinity, S.NegativeInfinity):
        return True
    vague = (S.NaN, S.ComplexInfinity, S.Infinity, S.NegativeInfinity, sp.AccumBounds, sp.Limit)
    return not value.has(*vague)
