"""Limits, taken argument by argument, by leading terms or by series.

SymPy's own are never used. It gets erf((x - 1) / sqrt(2)) wrong at -oo, and finds that
1 / (1 + t sin(t)**2) has a limit.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import sympy as sp
from sympy import Expr, S

from derive.calculus.continuity import ENTIRE
from derive.calculus.growth import Growth
from derive.calculus.polynomials import distributed
from derive.calculus.rewriting import factored
from derive.calculus.series import Expander
from derive.calculus.signs import Sign, evident_sign
from derive.calculus.work import Stuck
from derive.core.nodes import Mean, Node
from derive.functions import Phi, sigmoid

_SERIES_LENGTHS = (3, 7)


def limit(
    expr: Expr,
    var: Expr,
    point: Expr,
    side: str,
    sign: Sign = evident_sign,
    quick: bool = False,
) -> Expr:
    """The limit as `var` nears `point` from `side`, "+" or "-", for every value of the other
    symbols. Names that depend on `var` must be unfolded. With `quick`, no series is tried.
    """
    if not expr.has(var):
        return expr
    if expr == var:
        return point
    if isinstance(expr, Mean):
        inner = limit(expr.body, var, point, side, sign, quick)
        return inner if inner.is_number else Mean(inner, expr.args[1])
    why = ""
    rules: list[Callable[..., Expr | None]] = [
        partial(_by_parts, quick=quick),
        _by_growth,
        _by_terms,
    ]
    for rule in rules if quick else [*rules, _by_series]:
        try:
            value = rule(expr, var, point, side, sign)
        except Stuck as stuck:
            why = f", because {stuck}" if rule is _by_growth else why
            continue
        if value is not None and _is_definite(value):
            return value
    if expr.is_Add and (product := factored(expr)).is_Mul:
        return limit(product, var, point, side, sign, quick)
    raise Stuck(f"the limit of {expr} as {var} -> {point} was not found{why}")


def _by_parts(
    expr: Expr, var: Expr, point: Expr, side: str, sign: Sign, quick: bool
) -> Expr | None:
    if not issubclass(type(expr), (sp.Add, sp.Mul, sp.Pow, sp.log, *ENTIRE)):
        return None
    parts = [limit(arg, var, point, side, sign, quick) for arg in expr.args]
    if isinstance(expr, sp.log | sp.Pow):
        base, whole = parts[0], expr.is_Pow and expr.exp.is_Integer
        if whole and expr.exp > 0:
            return expr.func(*parts)
        is_fixed = not (expr.is_Pow and expr.exp.has(var))
        safe = base > 0 and is_fixed if base.is_infinite else sign(base) == 1
        if not (safe or (whole and (base.is_infinite or sign(base)))):
            return None  # a divisor that some value of a parameter makes zero
    return expr.func(*parts)


def _far_out(expr: Expr, var: Expr, point: Expr, side: str, sign: Sign) -> tuple[Expr, Growth]:
    """`expr` in a variable that grows without bound."""
    if any(node.has(var) for node in expr.atoms(Node, sp.Integral, sp.Piecewise)):
        raise Stuck("it holds a sum, an integral or cases")
    t = sp.Dummy("t", positive=True)
    place = sp.sign(point) * t if point.is_infinite else point + (1 if side == "+" else -1) / t
    return expr.xreplace({var: place}), Growth(t, sign)


def _by_growth(expr: Expr, var: Expr, point: Expr, side: str, sign: Sign) -> Expr | None:
    moved, growth = _far_out(expr, var, point, side, sign)
    return growth.limit(moved)


def _by_series(expr: Expr, var: Expr, point: Expr, side: str, sign: Sign) -> Expr | None:
    moved, growth = _far_out(expr, var, point, side, sign)
    for length in _SERIES_LENGTHS:
        with suppress(Stuck):
            return Expander(growth, length).limit(moved)
    return None


def _by_terms(expr: Expr, var: Expr, point: Expr, side: str, sign: Sign) -> Expr | None:
    """Where leading terms cancel, write them out so that they do."""
    moved, growth = _far_out(expr, var, point, side, sign)

    def opened(call: Expr) -> Expr:
        inner = call.args[0]
        if isinstance(call, sp.log):
            main = growth.spelled(growth.lead(inner).rates)
            return main + sp.log(sp.expand_mul(inner * sp.exp(-main)))
        return 1 - call.func(-inner) if growth.limit(inner) == sp.oo else call

    def varies(node: Expr) -> bool:
        return isinstance(node, sp.log | Phi | sigmoid) and node.has(growth.t)

    terms = distributed(moved.replace(varies, opened), growth.t)
    return growth.limit(sp.Add(*terms))


def _is_definite(value: Expr) -> bool:
    if value in (S.Infinity, S.NegativeInfinity):
        return True
    vague = (S.NaN, S.ComplexInfinity, S.Infinity, S.NegativeInfinity, sp.AccumBounds, sp.Limit)
    return not value.has(*vague)
