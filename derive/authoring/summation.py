"""Checks SymPy's `Sum` as an author typed it."""

import sympy as sp
from sympy import Expr

from derive.core.errors import DerivationError
from derive.core.summation import Summation
from derive.core.variable import Var, is_whole


def with_summations(expr: Expr) -> Expr:
    return expr.replace(sp.Sum, _nested) if expr.has(sp.Sum) else expr


def _nested(body: Expr, *ranges: sp.Tuple) -> Expr:
    for var, low, high in ranges:
        if not isinstance(var, Var) or var.axes:
            raise DerivationError(
                f"a Sum runs over a scalar, not '{var}'; use axis.sum for an axis"
            )
        for end in (low, *[high] * (high != sp.oo)):
            if not is_whole(end) or end.has(var):
                raise DerivationError(
                    f"a Sum runs from a whole number up to a whole number or oo, and {end} may not "
                    "be one; a symbol needs a domain such as S.Naturals0"
                )
        body = Summation(body, var, low, high)
    return body
