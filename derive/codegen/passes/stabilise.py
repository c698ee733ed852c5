"""Exact rewrites that keep digits in floating point. They run before and after differentiation."""

from functools import lru_cache

import sympy as sp
from sympy import Expr, S

from derive.calculus.rewriting import for_label, own_labels, rebuild
from derive.codegen.passes.primitives import (
    LOGARITHMS,
    Bell,
    Expm1,
    Hazard,
    Log1p,
    LogBell,
    LogCosh,
    LogPhi,
    LogSigmoid,
)
from derive.core.nodes import Cases, Iverson, Mean
from derive.core.symbols import Labels
from derive.functions import Phi, Phi_inv, phi, sigmoid

_CURVES = (Phi, sigmoid, LogPhi, LogSigmoid, Hazard)
_EVEN = (phi, Bell, LogBell, LogCosh)


@lru_cache(maxsize=20000)
def stabilise(expr: Expr) -> Expr:
    if isinstance(expr, sp.Integral):
        return expr
    expr = rebuild(expr, stabilise)
    if expr.is_Add:
        rewritten = _sum(expr)
    elif expr.is_Mul:
        rewritten = _product(expr)
    elif expr.is_Pow:
        rewritten = _power(*expr.args)
    elif isinstance(expr, Cases):
        rewritten = _one_formula(*expr.args)
    else:
        rewritten = _function(expr)
    return expr if rewritten is None or rewritten == expr else stabilise(rewritten)


def _sum(expr: Expr) -> Expr | None:
    weights = expr.as_coefficients_dict()
    constant = weights.get(S.One, S.Zero)
    for term in sp.ordered(weights):
        weight = weights[term]
        others = expr - weight * term
        if isinstance(term, Phi | sigmoid) and constant == -weight:
            return others - constant - weight * term.func(-term.args[0])
        if isinstance(term, sp.erf | sp.tanh) and abs(constant) == abs(weight):
            x = term.args[0]
            curve = Phi(sp.sqrt(2) * x) if isinstance(term, sp.erf) else sigmoid(2 * x)
            return others + weight * (2 * curve - 1)
        if term.is_Pow and isinstance(term.base, sp.tanh) and term.exp == 2 and constant == -weight:
            return others - constant - 4 * weight * Bell(2 * term.base.args[0])
        if isinstance(term, sp.exp) and constant == -weight:
            return others - constant + weight * Expm1(term.args[0])
        if isinstance(term, LogSigmoid) and sp.expand(others + weight * term.args[0]) == 0:
            return weight * LogSigmoid(-term.args[0])
    return _by_label(expr)


def _by_label(expr: Expr) -> Expr | None:
    """In sigmoid(s) - (1 + y) / 2 the cancellation shows only once y is known."""
    if not expr.has(*_CURVES):
        return None
    outside = expr.xreplace(dict.fromkeys(expr.atoms(sp.Function), sp.Dummy()))
    for labels in own_labels(outside, (Labels, Iverson, Cases)):
        return Cases(labels, *(for_label(expr, labels, value) for value in (1, -1)))
    return None


def _one_formula(labels: Expr, positive: Expr, negative: Expr) -> Expr | None:
    """Two branches that mirror each other are one formula in y * s."""
    curves = positive.atoms(*_CURVES)
    mirrored = positive.xreplace({curve: curve.func(labels * curve.args[0]) for curve in curves})
    for candidate in (mirrored, labels * mirrored):
        if curves and isinstance(labels, Labels) and for_label(candidate, labels, -1) == negative:
            return candidate
    return None


def _product(expr: Expr) -> Expr | None:
    powers = {f.base if f.is_Pow else f: f.exp if f.is_Pow else S.One for f in expr.args}
    for base, power in powers.items():
        if not isinstance(base, sigmoid | Phi) or not power.is_Integer:
            continue
        (x,) = base.args
        if isinstance(base, sigmoid) and power > 0:
            if powers.get(sigmoid(-x), S.Zero).is_positive:
                return expr / (base * sigmoid(-x)) * Bell(x)
            for other in powers:
                ratio = sp.cancel(other.args[0] / x) if isinstance(other, sp.exp) else S.Zero
                if ratio.is_Integer and ratio < 0:
                    return expr / (base * other) * sp.exp(other.args[0] + x) * sigmoid(-x)
        if isinstance(base, Phi) and power < 0:
            for density in (phi(x), phi(-x)):
                if powers.get(density, S.Zero).is_positive:
                    return expr * base / density * Hazard(x)
    return None


def _one_plus_exp(expr: Expr) -> tuple[Expr, Expr] | None:
    """(c, t) with expr = c * (1 + exp(t)), for a sum of two exponentials or constants."""
    if not expr.is_Add or len(expr.args) != 2 or not expr.has(sp.exp):
        return None
    first, second = sorted(expr.args, key=lambda term: term.has(sp.exp))
    weight, ratio = sp.powsimp(second / first).as_coeff_Mul()
    if isinstance(ratio, sp.exp) and weight > 0 and first.is_positive:
        return first, ratio.args[0] + sp.log(weight)
    return None


def _power(base: Expr, exponent: Expr) -> Expr | None:
    if exponent.is_negative and (parts := _one_plus_exp(base)):
        return parts[0] ** exponent * sigmoid(-parts[1]) ** -exponent
    if isinstance(base, sigmoid | Phi | Bell) and not exponent.is_Integer:
        return sp.exp(exponent * LOGARITHMS[type(base)](base.args[0]))
    return None


def _function(expr: Expr) -> Expr | None:
    if not isinstance(expr, sp.Function):
        return None
    x = expr.args[0]
    if isinstance(expr, sp.log):
        return _log(x)
    if isinstance(expr, sp.Heaviside) and expr.args[1] != S.Half:
        return expr.rewrite(sp.Piecewise)
    if isinstance(expr, sp.erfc):
        return 2 * Phi(-sp.sqrt(2) * x)
    if isinstance(expr, sp.erfinv):
        return Phi_inv((1 + x) / 2) / sp.sqrt(2)
    if isinstance(expr, Phi_inv) and x.as_coeff_Add()[0] == 1:
        return -Phi_inv(1 - x)
    if isinstance(expr, _EVEN):
        if x.could_extract_minus_sign():
            return expr.func(-x)
        return expr.func(sp.Mul(*(f for f in sp.Mul.make_args(x) if not isinstance(f, Labels))))
    reciprocals = {sp.cot: sp.tan, sp.sec: sp.cos, sp.csc: sp.sin}
    reciprocals |= {sp.coth: sp.tanh, sp.sech: sp.cosh, sp.csch: sp.sinh}
    return 1 / reciprocals[type(expr)](x) if type(expr) in reciprocals else None


def _log(x: Expr) -> Expr | None:
    if type(x) in LOGARITHMS:
        return LOGARITHMS[type(x)](x.args[0])
    if isinstance(x, sp.cosh):
        return LogCosh(x.args[0])
    if isinstance(x, Cases):
        return Cases(x.args[0], *map(sp.log, x.args[1:]))
    if x.is_Pow and (x.base.is_positive or x.exp == -1):
        return x.exp * sp.log(x.base)
    if x.is_Mul:
        for factor in x.args:
            base = factor.base if factor.is_Pow else factor
            if type(base.body if isinstance(base, Mean) else base) in LOGARITHMS:
                return sp.log(factor) + sp.log(x / factor)
    if parts := _one_plus_exp(x):
        return sp.log(parts[0]) - LogSigmoid(-parts[1])
    if x.is_Add and x.as_coeff_Add()[0] == 1:
        return Log1p(x - 1)
    return None
