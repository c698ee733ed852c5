"""The signs of sums, products and waves, from those of their parts."""

from collections.abc import Iterable

import sympy as sp
from sympy import Expr

from derive.verify.inequalities.search import Goal, ProofSearch


def product(search: ProofSearch, goal: Goal) -> bool:
    """The sign of a product, as it stands, is that of its factors."""
    expr = goal.expr
    if expr.is_Pow and not expr.exp.is_Integer:
        return search.shows(goal.but(expr.base))
    weight, rest = expr.as_coeff_Mul()
    if not (rest.is_Mul or rest.is_Pow) or (rest.is_Pow and not rest.exp.is_Integer and weight < 0):
        return False
    parts = [f.args if f.is_Pow and f.exp.is_Integer else (f, 1) for f in sp.Mul.make_args(rest)]
    return _has_sign(search, goal, weight, parts)


def factors(search: ProofSearch, goal: Goal) -> bool:
    """The same, over a common denominator and factored."""
    form = search.form(goal.expr)
    if form.is_irreducible:
        tidy = form.numerator.expr
        return search.enclose(tidy).is_above_zero(goal.strict)
    return _has_sign(search, goal, form.weight, [(f.expr, power) for f, power in form.factors])


def _has_sign(
    search: ProofSearch, goal: Goal, weight: Expr, parts: Iterable[tuple[Expr, int]]
) -> bool:
    # A divisor is not zero where the goal has a value.
    needed = [(f, k, goal.strict and k > 0) for f, k in parts if k % 2 or (goal.strict and k > 0)]
    if not search.reductions(goal) and any({1, -1} <= search.samples.signs(f) for f, *_ in needed):
        return False
    sign = sp.sign(weight)
    for factor, power, strict in needed:
        if not (found := search.sign(factor, strict, goal)):
            return False
        sign *= found ** abs(power)
    return bool(sign > 0 or (sign == 0 and not goal.strict))


def terms(search: ProofSearch, goal: Goal) -> bool:
    """Terms that are not negative may be left out."""
    if not goal.expr.is_Add:
        return False
    rest, dropped = goal.expr, []
    for term in goal.expr.args:
        both = (goal.but(term, ">="), goal.but(rest - term, ">="))
        if term != rest and not any(map(search.fails_at_a_sample, both)):
            rest -= term
            dropped.append(term)
    parts = [rest, *dropped]
    if not dropped or not search.shows(*(goal.but(part, ">=") for part in parts)):
        return False
    return not goal.strict or any(search.shows(goal.but(part)) for part in parts)


def waves(search: ProofSearch, goal: Goal) -> bool:
    """The signs of the sine and the cosine in their first half-periods."""
    weight, call = goal.expr.as_coeff_Mul()
    if not isinstance(call, sp.sin | sp.cos):
        return False
    angle = call.args[0] + (sp.pi / 2 if isinstance(call, sp.cos) else 0)
    starts = (0,) if weight > 0 else (-sp.pi, sp.pi)
    return any(search.shows(goal.but(angle - s), goal.but(s + sp.pi - angle)) for s in starts)
