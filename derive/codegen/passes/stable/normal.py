"""Sums and ratios of the normal distribution's tails and densities."""

import sympy as sp
from sympy import Expr, S

from derive.codegen.passes.stable.terms import are_equal, is_positive, linear, plain_calls, spread
from derive.core.expressions import powers
from derive.functions import Phi, phi
from derive.functions.normal import (
    EdgeDensity,
    Hazard,
    LogPhi,
    LogPhiBetween,
    MomentRatio,
    PartialMoment,
    TruncatedMean,
    moment_weights,
)

_HIGHEST_MOMENT = 4


def hazard(expr: Expr) -> Expr | None:
    factors = dict(powers(expr))
    for base, power in factors.items():
        if isinstance(base, Phi) and power.is_Integer and power < 0:
            for density in (phi(base.args[0]), phi(-base.args[0])):
                if factors.get(density, S.Zero).is_positive:
                    return expr * base / density * Hazard(base.args[0])
    return None


def mills_ratio(x: Expr) -> Expr | None:
    """exp(x), if that is a power of Phi(z) exp(z**2 / 2)."""
    for term, weight in x.as_coefficients_dict().items():
        if isinstance(term, LogPhi):
            (z,) = term.args
            if (rest := sp.expand(x - weight * (term + z**2 / 2))).is_number:
                return sp.exp(rest) / (sp.sqrt(2 * sp.pi) * Hazard(z)) ** weight
    return None


def truncated(expr: Expr) -> Expr | None:
    """Densities at the ends of an interval, over its mass."""
    for divisor in expr.args:
        count, mass = divisor.args[0].as_coeff_Mul() if isinstance(divisor, sp.exp) else (0, None)
        if not isinstance(mass, LogPhiBetween) or count > -1:
            continue
        low, high, width = mass.args
        lower, upper = EdgeDensity(-high, -low, width), EdgeDensity(low, high, width)
        edges = {phi(low): lower, phi(-low): lower, phi(high): upper, phi(-high): upper}
        for base, power in powers(expr):
            if not power.is_positive or not power.is_Integer:
                continue
            over_mass, rest = S.Zero, base
            for density, edge in edges.items():
                slope, rest = linear(rest, density)
                over_mass += slope * edge
            if rest == 0:
                others = expr / base / divisor * (1 if is_positive(width) else sp.sign(width))
                return others * over_mass * sp.exp((count + 1) * mass)
    return None


def truncated_mean(expr: Expr) -> Expr | None:
    weights = expr.as_coefficients_dict()
    for upper in sp.ordered(weights):
        if isinstance(upper, EdgeDensity):
            low, high, width = upper.args
            lower = EdgeDensity(-high, -low, width)
            if weights.get(lower) == -weights[upper]:
                return expr + weights[lower] * (TruncatedMean(*upper.args) - lower + upper)
    return None


def _collected(expr: Expr, z: Expr) -> tuple[Expr, Expr, Expr]:
    """(a, b, c) with expr = a Phi(z) + b phi(z) + c."""
    of_cdf, of_density = S.Zero, S.Zero
    for call in sp.ordered(set(plain_calls(expr))):
        if not isinstance(call, Phi | phi | PartialMoment) or call.args[-1] not in (z, -z):
            continue
        slope, expr = linear(expr, call)
        if isinstance(call, PartialMoment):
            cdf, density = moment_weights(int(call.args[0]), call.args[1])
        else:
            cdf, density = (S.One, S.Zero) if isinstance(call, Phi) else (S.Zero, S.One)
        of_density += slope * density
        if call.args[-1] == z:
            of_cdf += slope * cdf
        else:
            of_cdf, expr = of_cdf - slope * cdf, expr + slope * cdf
    return of_cdf, of_density, expr


def partial_moment(expr: Expr) -> Expr | None:
    """z Phi(z) + phi(z) and its like, whose terms cancel in the lower tail."""
    calls = set(plain_calls(expr))
    kinds = {type(call) for call in calls} & {Phi, phi, PartialMoment}
    if len(kinds) < 2:
        return None
    points = {call.args[-1] for call in calls if isinstance(call, Phi | PartialMoment)}
    for z in sp.ordered(points | {-point for point in points}):
        own = [x for x in calls if type(x) in kinds and x.args[-1] in (z, -z)]
        if len(own) < 2:
            continue
        of_cdf, of_density, rest = _collected(expr, z)
        if sp.Tuple(of_cdf, of_density).has(*own) or any(x in own for x in plain_calls(rest)):
            continue
        left = [x for x in sp.Add.make_args(spread(rest)) if not x.has(Phi, phi, PartialMoment)]
        if not are_equal(sp.Add(*left), S.Zero):
            continue
        rest = spread(rest) - sp.Add(*left)
        if PartialMoment in map(type, own):
            if are_equal(of_cdf, S.Zero):
                return of_density * phi(z) + rest
            if are_equal(of_density, S.Zero):
                return of_cdf * Phi(z) + rest
        for order in range(1, _HIGHEST_MOMENT + 1):
            cdf, density = moment_weights(order, z)
            if are_equal(of_cdf * density, of_density * cdf):
                return _quotient(of_density, density) * PartialMoment(order, z) + rest
    return None


def _quotient(above: Expr, below: Expr) -> Expr:
    """Of two polynomials that are known to divide."""
    if below == 1:
        return above
    opened = {q: q.definition for q in below.free_symbols if hasattr(q, "definition")}
    exact = sp.cancel(above / below)
    return min(exact, sp.cancel(exact.xreplace(opened)), key=sp.count_ops)


def excess(expr: Expr) -> Expr | None:
    """z + phi(z) / Phi(z), and the reverse."""
    for call in sp.ordered({x for term in expr.args for x, _ in powers(term)}):
        if isinstance(call, Hazard):
            slope, rest = linear(expr, call)
            if not sp.Tuple(slope, rest).has(call) and are_equal(rest, slope * call.args[0]):
                return slope * MomentRatio(1, call.args[0])
        if isinstance(call, MomentRatio) and call.args[0] == 1:
            slope, rest = linear(expr, call)
            if slope == 0:  # it divides
                rest, slope = linear(expr.xreplace({call: 1 / call}), call)
                divisor = call
            else:
                divisor = S.One
            if not sp.Tuple(slope, rest).has(call) and are_equal(rest, -slope * call.args[1]):
                return slope * Hazard(call.args[1]) / divisor
    return None
