"""Quadrature to a relative error, however small the integral.

mpmath.quad judges absolute error and can miss a narrow peak. So the range is mapped to the real
line, the peak is found, and the trapezoid rule runs on a sinh scale around it. A second peak can
still be missed, so the oracle uses this only through `certified`.
"""

from collections.abc import Callable
from functools import cache

from mpmath import mp, mpf
from mpmath.calculus.quadrature import GaussLegendre
from mpmath.libmp import mpf_cosh_sinh

from derive.oracle.special import Real, Unreliable, exact_sum, sigmoid

Function = Callable[[Real], Real]

_SCAN = (0.0, *(sign * 1.01 * 2.0**power for power in range(-1, 9) for sign in (-1, 1)))
_HALVINGS = 7
_FARTHEST = 12
_DEEPEST = 2000


def integrate(f: Function, low: Real, high: Real, digits: int) -> Real:
    if low == high:
        return mp.zero
    if mp.isfinite(high - low) and (value := _gauss_legendre(f, low, high, digits)):
        return value
    return _trapezoid(_on_the_line(f, low, high), digits)


def _gauss_legendre(f: Function, low: Real, high: Real, digits: int) -> Real | None:
    """The quick way for a smooth integrand. None if two rules in a row do not agree."""
    middle, half, previous = (low + high) / 2, (high - low) / 2, None
    for degree in (3, 4, 5):
        rule = _rule(degree, 176 * (1 + digits // 50))
        value = half * mp.fdot((weight, f(middle + half * x)) for x, weight in rule)
        if previous is not None:
            change = abs(value - previous)
            if change <= abs(value) * mpf(10) ** -(digits + 1):
                return value
            if change > abs(value) * 1e-5:
                break
        previous = value
    return None


@cache
def _rule(degree: int, bits: int) -> list[tuple[Real, Real]]:
    with mp.workprec(bits):
        return GaussLegendre(mp).calc_nodes(degree, bits)


def _trapezoid(line: Function, digits: int) -> Real:
    centre, width = _peak(line)

    def term(v: Real) -> Real:
        cosh, sinh = map(mp.make_mpf, mpf_cosh_sinh(v._mpf_, mp.prec, "n"))
        return line(centre + width * sinh) * width * cosh

    negligible = mpf(10) ** -(digits + 2)
    step = mpf(16) / (digits + 4)  # so that two precisions share no nodes
    terms, ends = [term(mp.zero)], []
    for sign in (-1, 1):
        count = quiet = 0
        while quiet < 2:
            count += 1
            if count * step > _FARTHEST:
                raise Unreliable("the integrand does not decay")
            terms.append(term(sign * count * step))
            small = abs(terms[-1]) <= negligible * max(map(abs, terms))
            quiet = quiet + 1 if small else 0
        ends.append(sign * (count - 1) * step)
    estimate, change = mp.fsum(terms) * step, mp.inf
    for _ in range(_HALVINGS):
        count = int(mp.nint((ends[1] - ends[0]) / step))
        terms += [term(ends[0] + (k + 0.5) * step) for k in range(count)]
        step /= 2
        previous, estimate = estimate, mp.fsum(terms) * step
        size = mp.fsum(terms, absolute=True) * step
        if not size:
            return mp.zero
        before, change = change, abs(estimate - previous) / size
        # A halving about doubles the digits, once it is seen to be doing so.
        if change <= negligible or (change**1.4 <= negligible and change <= before**1.5):
            return estimate
    raise Unreliable("the quadrature did not converge")


def _on_the_line(f: Function, low: Real, high: Real) -> Function:
    """`f` times the Jacobian of a map from the real line onto (low, high)."""
    if mp.isinf(low) and mp.isinf(high):
        return f
    if mp.isinf(low) or mp.isinf(high):
        end, sign = (low, 1) if mp.isinf(high) else (high, -1)

        def half_line(t: Real) -> Real:
            if t > _DEEPEST or t < -_depth(end):
                return mp.zero
            distance = mp.exp(t)
            return f(exact_sum((end, sign * distance))) * distance

        return half_line

    def interval(t: Real) -> Real:
        if not -_depth(low) < t < _depth(high):
            return mp.zero
        share = sigmoid(-abs(t))
        distance = (high - low) * share
        x = exact_sum((low, distance) if t < 0 else (high, -distance))
        return f(x) * distance * (1 - share)

    return interval


def _depth(end: Real) -> int:
    """How near to an end, as a negative logarithm, a number can still be told from it."""
    return _DEEPEST if end else 10 * _DEEPEST


def _peak(f: Function) -> tuple[Real, Real]:
    """Roughly where |f| is largest, and how far from there it stays large."""
    heights = {t: abs(f(mpf(t))) for t in _SCAN}
    for _ in range(40):
        places = sorted(heights)
        best = max(range(len(places)), key=lambda k: heights[places[k]])
        centre = places[best]
        sides = places[max(best - 1, 0) : best] + places[best + 1 : best + 2]
        steep = [t for t in sides if heights[t] * 20 < heights[centre]]
        if not steep:
            break
        for t in steep:
            heights[(t + centre) / 2] = abs(f(mpf((t + centre) / 2)))
    return mpf(centre), mpf(4 * min(abs(t - centre) for t in sides))
