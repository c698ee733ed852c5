"""Guesses at where a formula is zero. A wrong guess costs time, and nothing else."""

from collections.abc import Iterator

import sympy as sp
from sympy import Expr, S

from derive.functions import record_of
from derive.verify.inequalities.polynomials import Multivariate, TooLarge
from derive.verify.inequalities.search import ProofSearch
from derive.verify.inequalities.terms import Free, size_of, symbols_of, without_abs

_DEEPEST = 4


def zeros(search: ProofSearch, expr: Expr, v: Free) -> list[Expr]:
    """Values of `v`, in terms of the other symbols."""
    key = ("zeros", expr, v)
    if key not in search.memo:
        search.spend(30 + 2 * size_of(expr))
        found = [without_abs(c) for c in _solved(search, expr, v, _DEEPEST)]
        found = [c for c in found if any(x.is_finite() for x in search.samples(c))]
        if not found and v in expr.free_symbols:
            guesses = (S.Zero, S.One, *(other for other in symbols_of(expr) if other != v))
            found = [c for c in guesses if search.samples.may_vanish(expr.xreplace({v: c}))]
        search.memo[key] = list(dict.fromkeys(found))
    return search.memo[key]


def _solved(search: ProofSearch, expr: Expr, v: Expr, depth: int) -> Iterator[Expr]:
    if not depth or expr.has(sp.I, sp.zoo, sp.nan, sp.oo, -sp.oo):
        return
    try:
        factors = search.form(expr).factors
    except TooLarge:
        return
    for factor in (factor for factor, power in factors if power > 0):
        moving = [t for t in factor.degrees if v in t.free_symbols]
        if len(moving) == 1:
            for level in _levels(factor.by_power(moving[0])):
                if moving[0] == v:
                    yield level
                elif (inner := _undone(moving[0], level, v)) is not None:
                    yield from _solved(search, inner, v, depth - 1)
        elif moving and (inner := _without_logs(factor, moving)) is not None:
            yield from _solved(search, inner, v, depth - 1)


def _levels(parts: dict[int, Expr]) -> list[Expr]:
    """The zeros of a polynomial with these coefficients."""
    degree, constant = max(parts), parts.get(0, S.Zero)
    if parts.keys() <= {0, degree}:
        root = (-constant / parts[degree]) ** sp.Rational(1, degree)
        return [root] if degree % 2 else [root, -root]
    if degree > 2:
        return []
    root = sp.sqrt(parts[1] ** 2 - 4 * parts[2] * constant)
    return [(sign * root - parts[1]) / (2 * parts[2]) for sign in (1, -1)]


def _undone(call: Expr, level: Expr, v: Expr) -> Expr | None:
    """Something simpler that is zero where `call` equals `level`."""
    if call.is_Pow:
        if v in call.exp.free_symbols:
            return call.exp * sp.log(call.base) - sp.log(level)
        return call.base - level ** (1 / call.exp)
    record = record_of(call)
    if record is None or record.inverse is None or len(call.args) > 1:
        return None
    return call.args[0] - record.inverse(level)


def _without_logs(factor: Multivariate, moving: list[Expr]) -> Expr | None:
    if not all(isinstance(t, sp.log) and factor.degrees[t] == 1 for t in moving):
        return None
    weights = [factor.by_power(t)[1] for t in moving]
    ratios = [weight / weights[0] for weight in weights]
    if not all(ratio.is_Rational for ratio in ratios):
        return None
    rest = factor.expr.xreplace(dict.fromkeys(moving, S.Zero)) / weights[0]
    return sp.Mul(*(t.args[0] ** k for t, k in zip(moving, ratios, strict=True))) - sp.exp(-rest)
