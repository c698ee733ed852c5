"""Derivatives, and proofs that a formula has a value or a derivative throughout."""

from collections.abc import Sequence

import sympy as sp
from sympy import Expr, S

from derive.calculus.limits import limit
from derive.calculus.partials import slope_in
from derive.calculus.work import Stuck
from derive.core.symbols import bounds
from derive.functions import record_of, slope_of
from derive.verify.inequalities.search import Goal, ProofSearch
from derive.verify.inequalities.terms import Free, Jump, Larger, nodes_of, size_of, without_abs


def derivative(expr: Expr, v: Expr) -> Expr:
    """Where there is one. At a kink it is that of one side."""
    slopes: dict[Expr, Expr] = {}
    for node in nodes_of(expr):
        inner = [slopes[arg] for arg in node.args]
        if all(slope == 0 for slope in inner):
            slopes[node] = S.One if node == v else S.Zero
        elif isinstance(node, Larger):
            slopes[node] = Jump(node.switch, inner[0], *inner)
        elif isinstance(node, Jump):
            slopes[node] = Jump(node.switch, *inner[1:])
        else:
            terms = (_partial(node, k) * slope for k, slope in enumerate(inner) if slope != 0)
            slopes[node] = sp.Add(*terms)
    return without_abs(slopes[expr])


def _partial(node: Expr, k: int) -> Expr:
    if node.is_Add:
        return S.One
    if node.is_Mul or node.is_Pow:
        return slope_in(node, k)
    slope = slope_of(node, k) if record_of(node) else None
    if slope is None:
        return sp.Function("unknown")(node, k)
    return slope.replace(lambda part: part.is_Function, _expanded)


def _expanded(call: Expr) -> Expr:
    record = record_of(call)
    return (
        record.expansion(*call.args) if record and record.is_entire and record.expansion else call
    )


def _accepts(search: ProofSearch, node: Expr, args: Sequence[Expr], smooth: bool) -> bool:
    """Whether one operation is continuous at these arguments, or with `smooth`, analytic."""
    if not args or node.is_Add or node.is_Mul:
        return node not in (sp.zoo, sp.nan, sp.I, sp.oo, -sp.oo)
    if isinstance(node, Larger):
        return not smooth
    if node.is_Pow:
        if node.exp.is_Integer:
            return bool(node.exp > 0 or search.sign(args[0], strict=True))
        may_be_zero = not smooth and search.enclose(args[1]).is_above_zero(strict=True)
        return search.shows(Goal(args[0], ">=" if may_be_zero else ">"))
    record = record_of(node)
    if record is None or record.smoothness != "smooth":
        return False
    for arg, domain in zip(args, record.domain, strict=True):
        if not isinstance(domain, sp.Interval):
            if not (arg.is_Integer and arg in domain):
                return False
            continue
        for gap, relation in bounds(domain).gaps(arg):
            if not search.shows(Goal(gap, ">" if smooth else relation)):
                return False
    return True


def has_value(search: ProofSearch, expr: Expr) -> bool:
    """For all values of its symbols."""
    return all(
        isinstance(node, Jump) or _accepts(search, node, node.args, smooth=False)
        for node in nodes_of(expr)
    )


def is_smooth(search: ProofSearch, expr: Expr, v: Expr) -> bool:
    """Whether it is analytic in `v` on the whole of its interval."""
    moving = (node for node in nodes_of(expr) if v in node.free_symbols)
    return all(_accepts(search, node, node.args, smooth=True) for node in moving)


def at_end(search: ProofSearch, expr: Expr, v: Free, side: int) -> Expr | None:
    """Its limit as `v` nears the lower end (-1) or the upper (1), if that is finite."""
    end, _ = v.ends.end(side)
    if end.is_finite:
        moving = (node for node in nodes_of(expr) if v in node.free_symbols)
        there = ((node, [without_abs(a.xreplace({v: end})) for a in node.args]) for node in moving)
        if all(_accepts(search, node, args, smooth=False) for node, args in there):
            return without_abs(expr.xreplace({v: end}))

    def sign(constant: Expr) -> int | None:
        return 0 if constant == 0 else search.sign(without_abs(constant), strict=True) or None

    key = ("limit", expr, v, side)
    if key not in search.memo:
        search.spend(300 + 10 * size_of(expr))
        try:
            search.memo[key] = limit(expr, v, end, "+" if side < 0 else "-", sign, quick=True)
        except Stuck:
            search.memo[key] = sp.nan
    value = without_abs(search.memo[key])
    return value if has_value(search, value) else None
