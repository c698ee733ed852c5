"""The tails of gamma and beta distributions in mpmath, whose own series stall at large shapes.

One shape means a gamma distribution, and two a beta distribution. A point is t = log(x) or
t = logit(x). Generated code integrates these tails; this uses continued fractions instead.
"""

import itertools
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from flint import arb, ctx
from mpmath import mp, mpf

Real = Any  # an mpf
Shapes = tuple[Real, ...]

# With all shapes above this, a continued fraction takes too many terms near the mode.
_LARGE_SHAPE = 10**5
_MOST_TERMS = 100_000
_MOST_BITS = 4000


def _spare_bits(t: Real, shapes: Shapes) -> int:
    """Large shapes make large terms that cancel, and small ones a tail close to 1."""
    bits = sum(abs(mp.mag(shape)) for shape in shapes) + max(0, mp.mag(t) if t else 0)
    if bits > _MOST_BITS or (len(shapes) == 1 and t > _MOST_BITS):
        raise mp.NoConvergence("a shape or a point is too extreme")
    return bits + 30 + (2 * int(t) if len(shapes) == 1 and t > 0 else 0)


@lru_cache(maxsize=256)
def _log_normaliser(shapes: Shapes, prec: int) -> Real:
    total = mp.fsum(map(mp.loggamma, shapes))
    return total if len(shapes) == 1 else total - mp.loggamma(sum(shapes))


def _log_density(t: Real, shapes: Shapes) -> Real:
    if len(shapes) == 1:
        unscaled = shapes[0] * t - mp.exp(t)
    else:
        near, far = shapes if t > 0 else shapes[::-1]
        unscaled = -far * abs(t) - (near + far) * mp.log1p(mp.exp(-abs(t)))
    return unscaled - _log_normaliser(shapes, mp.prec)


def _density_slope(t: Real, shapes: Shapes) -> Real:
    if len(shapes) == 1:
        return shapes[0] - mp.exp(t)
    return shapes[0] / (1 + mp.exp(t)) - shapes[1] / (1 + mp.exp(-t))


def _mode(shapes: Shapes) -> Real:
    return mp.log(shapes[0] if len(shapes) == 1 else shapes[0] / shapes[1])


def _compiled(x: Real) -> arb:
    return arb(0) if mp.mag(x) < -20 * _MOST_BITS else int(x.man) * arb(2) ** x.exp


def _fraction(first: arb, terms: Iterator[tuple[arb, arb]]) -> Real:
    """1 / (first + a / (b + ...)), for terms (a, b), by Lentz's method.

    It runs on the midpoints of Arb's numbers, which are compiled, and far quicker than mpmath's.
    """
    close, tiny = arb(2) ** -mp.prec, arb(2) ** (-10 * mp.prec)
    value, upper, lower, settled = first, first, arb(0), False
    for above, below in itertools.islice(terms, _MOST_TERMS):
        upper, lower = (below + above / upper).mid(), (below + above * lower).mid()
        upper, lower = tiny if upper == 0 else upper, 1 / (tiny if lower == 0 else lower)
        value *= (change := upper * lower)
        was_settled, settled = settled, abs(change - 1) < close
        if settled and was_settled:
            return 1 / mpf(tuple(map(int, value.mid().man_exp())))
    raise mp.NoConvergence("a continued fraction did not converge")


def _lower_beta_terms(a: arb, b: arb, x: arb) -> Iterator[tuple[arb, arb]]:
    """DLMF 8.17.22."""
    for m in itertools.count():
        yield -(a + m) * (a + b + m) * x, a + 2 * m + 1
        yield (m + 1) * (b - m - 1) * x, a + 2 * m + 2


def _lower_gamma_terms(a: arb, x: arb) -> Iterator[tuple[arb, arb]]:
    """DLMF 8.9.1."""
    for m in itertools.count():
        yield -(a + m) * x, a + 2 * m + 1
        yield (m + 1) * x, a + 2 * m + 2


def _by_fraction(t: Real, shapes: Shapes, reach: int) -> tuple[int, Real]:
    """A side, and the tail on that side over the density.

    The fraction from the nearer end is much the quicker, so it is used for `reach` beyond the bulk.
    """
    with ctx.workprec(mp.prec + 30):
        if len(shapes) == 2:
            side = -1 if t < mp.log((shapes[0] + 1) / (shapes[1] + 1)) else 1
            nearer = 1 if t > 0 else -1
            if sum(shapes) / (1 + mp.exp(abs(t))) < shapes[::-nearer][0] + reach:
                side = nearer
            own, other = shapes[::-side]
            x = _compiled(1 / (1 + mp.exp(side * t)))
            terms = _lower_beta_terms(_compiled(own), _compiled(other), x)
            return side, _fraction(_compiled(own), terms)
        a, x = _compiled(shapes[0]), _compiled(mp.exp(t))
        if x < a + reach:
            return -1, _fraction(a, _lower_gamma_terms(a, x))
        terms = ((m * (a - m), x + 2 * m + 1 - a) for m in itertools.count(1))  # DLMF 8.9.2
        return 1, _fraction(x + 1 - a, terms)


def _by_quadrature(t: Real, shapes: Shapes, prec: int) -> tuple[int, Real]:
    """The same for large shapes, where the density falls like a normal one."""
    slope, height, wide = _density_slope(t, shapes), _log_density(t, shapes), mp.prec
    side, step = (1 if slope < 0 else -1), 1 / (abs(slope) + mp.sqrt(min(shapes)))
    while _log_density(t + side * step, shapes) > height - prec:
        step *= 1.5

    def density(u: Real) -> Real:
        with mp.workprec(wide):
            return mp.exp(_log_density(t + side * step * u, shapes) - height)

    with mp.workprec(prec):
        mean = mp.quad(density, [0, 1], method="gauss-legendre")
    return side, step * mean


def _tail_and_hazard(t: Real, shapes: Shapes, side: int) -> tuple[Real, Real]:
    prec = mp.prec
    reach = prec // 8
    with mp.extraprec(_spare_bits(t, shapes) + 3 * reach):
        density = mp.exp(_log_density(t, shapes))
        if min(shapes) > _LARGE_SHAPE and (t - _mode(shapes)) ** 2 * min(shapes) < prec:
            found, length = _by_quadrature(t, shapes, prec + 10)
        else:
            found, length = _by_fraction(t, shapes, reach)
        value = density * length if found == side else 1 - density * length
        return value, density / value


@lru_cache(maxsize=4096)
def _cached_tail(t: Real, shapes: Shapes, side: int, prec: int) -> Real:
    return _tail_and_hazard(t, shapes, side)[0]


def smaller_tail(t: Real, shapes: Shapes) -> tuple[int, Real]:
    """A side, -1 for the lower and 1 for the upper, and its tail, which is at most a half."""
    if mp.isinf(t):
        return int(mp.sign(t)), mp.zero
    side = 1 if t > _mode(shapes) else -1
    if (value := _cached_tail(t, shapes, side, mp.prec)) <= 0.5:
        return side, value
    return -side, _cached_tail(t, shapes, -side, mp.prec)


def shape_slope(t: Real, shapes: Shapes, orders: tuple[int, ...]) -> Real:
    """A derivative of the lower tail in the shapes, by central differences with spare digits."""
    side, value = smaller_tail(t, shapes)
    if not value:
        return value
    bits = mp.prec // 2 + _spare_bits(t, shapes)
    total, step = mp.zero, mp.ldexp(1, -bits)
    with mp.extraprec(sum(orders) * (bits + _spare_bits(t, shapes))):
        for turns in itertools.product(*(range(order + 1) for order in orders)):
            pairs = list(zip(orders, turns, strict=True))
            weight = mp.fprod((-1) ** k * mp.binomial(n, k) for n, k in pairs)
            moved = (s + step * (n - 2 * k) / 2 for s, (n, k) in zip(shapes, pairs, strict=True))
            total += weight * _cached_tail(t, tuple(moved), side, mp.prec)
        return -side * total / step ** sum(orders)


@lru_cache(maxsize=4096)
def quantile(p: Real, shapes: Shapes, side: int, prec: int) -> Real:
    """The t whose tail on this side is p, by Newton's method on the tail's logarithm."""
    if not p:
        return side * mp.inf
    if prec > 53:  # a step triples the digits, and nearby shapes share one rough answer
        with mp.workprec(rough := 53 if prec < 130 else prec // 3 + 20):
            t = quantile(+p, tuple(+shape for shape in shapes), side, rough)
    if prec <= 53 or mp.mag(min(shapes)) > 80:  # and then their rounding exceeds the spread
        with mp.extraprec(_spare_bits(mp.one, shapes)):
            t = _mode(shapes)
    knee = _mode(tuple(1 + shape for shape in shapes))
    for _ in range(200):
        value, hazard = _tail_and_hazard(t, shapes, side)
        with mp.extraprec(_spare_bits(t, shapes)):
            excess = mp.log(value / p)
            growth = max((1 + side * _density_slope(t, shapes) / hazard) * excess, -0.5)
            step = excess / hazard * (mp.log1p(growth) / growth if growth else 1)
            t += side * (min(step, side * (knee - t) + 1) if side * (knee - t) > 0 else step)
        if abs(excess) ** 3 < mp.ldexp(1, -prec - 10):
            return t
    raise mp.NoConvergence("a quantile did not converge")
