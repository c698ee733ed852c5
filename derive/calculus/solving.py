"""Roots: in closed form by inversion, or else with the conditions for there to be just one."""

import sympy as sp
from sympy import Expr, S

from derive.calculus.chain import Chain
from derive.calculus.continuity import require_continuous
from derive.calculus.limits import limit
from derive.calculus.rewriting import substitute, unfold
from derive.calculus.work import Stuck, Work, need_real
from derive.core.graph import Graph
from derive.core.nodes import Root
from derive.core.symbols import bounds
from derive.core.variable import Var
from derive.functions import record_of

UNIQUE_ROOT = "the equation has at most one root"
SOME_ROOT = "the equation has a root"


def solve(residual: Expr, unknown: Var, graph: Graph, work: Work) -> Expr:
    """The root in closed form where the equation can be inverted, and a Root node otherwise."""
    residual = unfold(residual, graph, {unknown})
    divisors: list[Expr] = []
    root = invert(residual, S.Zero, unknown, divisors)
    if root is not None:  # every operation undone is one-to-one, unless a divisor is zero
        at_root = substitute(residual, graph, {unknown: root})
        work.require("the inverse solves the equation", at_root, S.Zero)
        work.require_inside(unknown, root)
        for divisor in _cancelled(divisors, root):
            reason = f"{divisor} is never 0, where every {unknown} would be a root"
            work.require(reason, divisor**2, S.Zero, ">")
        return root
    need_real(unknown, "a slope says nothing about it")
    require_continuous(residual, unknown, work)
    slope = Chain(graph, {}, unknown).derivative(residual)
    falling = slope.could_extract_minus_sign()
    rising = -residual if falling else residual
    work.require("the equation is monotonic", slope, S.Zero, "<" if falling else ">", UNIQUE_ROOT)
    for end, side, sign in zip(bounds(unknown.domain)[:2], "+-", "<>", strict=True):
        try:
            value = limit(rising, unknown, end, side)
            work.require("the equation changes sign", value, S.Zero, sign, SOME_ROOT)
        except Stuck:
            work.lemmas.add(SOME_ROOT)
    return Root(residual, unknown)


def invert(expr: Expr, value: Expr, unknown: Var, divisors: list[Expr]) -> Expr | None:
    """Peel operations off `expr = value` until only the unknown is left."""
    if expr == unknown:
        return value
    if expr.is_Add or expr.is_Mul:
        constant, varying = expr.as_independent(unknown, as_Add=expr.is_Add)
        if varying == expr:
            return None
        if expr.is_Add:
            return invert(varying, value - constant, unknown, divisors)
        divisors += sp.Mul.make_args(constant)
        return invert(varying, value / constant, unknown, divisors)
    if expr.is_Pow and expr.exp.is_Rational and expr.base.is_positive:
        return invert(expr.base, value ** (1 / expr.exp), unknown, divisors)
    inverted = _inverse(expr, value, unknown)
    return None if inverted is None else invert(expr.args[-1], inverted, unknown, divisors)


def _inverse(call: Expr, value: Expr, unknown: Var) -> Expr | None:
    record = record_of(call)
    if record is None or record.inverse is None:
        return None
    others = call.args[:-1]
    if any(other.has(unknown) for other in others):
        return None
    # sin undoes asin, but also has a value where asin(x) = y has no root.
    y = sp.Dummy(real=True)
    if isinstance(record.inverse, type) and call.func(*others, record.inverse(*others, y)) != y:
        return None
    return record.inverse(*others, value)


def _cancelled(divisors: list[Expr], root: Expr) -> list[Expr]:
    """Those that may be zero although the root has a value, as in a x = a."""
    poles = {power.base for power in root.atoms(sp.Pow) if power.exp.is_negative}
    powers = (divisor.as_base_exp() for divisor in divisors if not divisor.is_nonzero)
    return [base for base, power in powers if not power.is_negative and base not in poles]
