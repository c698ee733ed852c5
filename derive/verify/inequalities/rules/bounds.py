"""Standard bounds on single functions."""

import sympy as sp
from sympy import Expr, S

from derive.verify.inequalities.search import Goal, ProofSearch
from derive.verify.inequalities.terms import nodes_of, weight_of


def _bounds(search: ProofSearch, call: Expr, side: int) -> list[Expr]:
    """Lower (-1) or upper (1) bounds, which have a value wherever the call has."""
    found, x = [], call.args[0]
    if isinstance(call, sp.exp) and side < 0:
        found.append(1 + x)
    if isinstance(call, sp.log):
        found.append(x - 1 if side > 0 else 1 - 1 / x)
    if isinstance(call, sp.loggamma | sp.polygamma) and search.shows(Goal(call.args[-1], ">")):
        found += stirling(call, side)
    end, _ = search.enclose.ends(call).end(side)
    return [*found, end] if end.is_finite else found


def stirling(call: Expr, side: int) -> list[Expr]:
    """Each partial sum of Stirling's series errs on the side of the first term left out."""
    x = call.args[-1]
    if isinstance(call, sp.loggamma):
        main = (x - S.Half) * sp.log(x) - x + sp.log(2 * sp.pi) / 2
        return [main + 1 / (12 * x) if side > 0 else main]
    if call.args[0] == 0:
        upper = sp.log(x) - 1 / (2 * x)
        return [upper] if side > 0 else [sp.log(x) - 1 / x, upper - 1 / (12 * x**2)]
    if call.args[0] == 1:
        lower = 1 / x + 1 / (2 * x**2)
        return [1 / x + 1 / x**2, lower + 1 / (6 * x**3)] if side > 0 else [lower]
    return []


def tangents(search: ProofSearch, goal: Goal) -> bool:
    """Puts a tangent line or another standard bound for a call that the goal is linear in."""
    for call in nodes_of(goal.expr, branches=False):
        if not isinstance(call, sp.Function) or call.is_number:
            continue
        weight = weight_of(goal.expr, call)
        if weight is None:
            continue
        for side in (-1, 1):
            sign = goal.but(-side * weight, ">=")
            if not search.fails_at_a_sample(sign):
                for bound in _bounds(search, call, side):
                    weaker = goal.but(goal.expr.xreplace({call: bound}))
                    if not search.fails_at_a_sample(weaker) and search.shows(sign, weaker):
                        return True
    return False
