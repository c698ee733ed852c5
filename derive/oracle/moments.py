"""Quadrature of several functions at once, in Arb's arithmetic, for the inner of two integrals."""

import itertools
from collections.abc import Callable
from functools import cache

from flint import arb, ctx
from mpmath import mp

from derive.balls.spans import Ball
from derive.oracle.enclosure import to_ball
from derive.oracle.special import Real, Unreliable

Functions = Callable[[Ball], list[Ball]]

EXACT = 8000  # bits that keep a node's distance from an end
_FINEST, _FARTHEST = 9, 7  # halvings of the step, and the reach, of the double exponential rule


def _agree(coarse: list[Ball], fine: list[Ball]) -> bool:
    """The finer rule has about twice the digits of the other."""
    share = arb(2) ** -(3 * ctx.prec // 5)
    return all(abs((a - b).mid()) <= abs(b) * share for a, b in zip(coarse, fine, strict=True))


def gauss_legendre(f: Functions, low: Real, high: Real) -> list[Ball] | None:
    """None unless the range is short enough for two small rules to agree."""
    start, half, found = to_ball(low), to_ball(high - low) / 2, []
    for count in (ctx.prec // 12, ctx.prec // 6):
        rows = ([y * w for y in f(start + half * (1 + x))] for x, w in _rule(count, ctx.prec))
        found.append([(half * sum(column)).mid() for column in zip(*rows, strict=True)])
    return found[1] if _agree(*found) else None


@cache
def _rule(count: int, prec: int) -> list[tuple[Ball, Ball]]:
    return [arb.legendre_p_root(count, k, weight=True) for k in range(count)]


def double_exponential(f: Functions, low: Real, high: Real, scale: Real) -> list[Ball]:
    """For functions that have one sign each, and their mass near an end that is finite."""
    is_finite = mp.isfinite(high - low)
    reach = to_ball(high - low if is_finite else scale)
    ends = [(to_ball(low), reach), (to_ball(high), -reach)]
    ends = ends if is_finite else [ends[mp.isinf(low)]] * 2
    small, totals, before = arb(2) ** (25 - ctx.prec), list[Ball](), list[Ball]()
    for level in range(2, _FINEST):
        for side, (end, length) in zip((-1, 1), ends, strict=True):
            quiet = 0
            for share, weight in _nodes(level, side, bool(is_finite), ctx.prec):
                distance = length * share
                with ctx.workprec(EXACT):
                    z = end + distance.mid()
                terms = [(term * weight).mid() for term in f(z)]
                totals = [a + b for a, b in itertools.zip_longest(totals, terms, fillvalue=0)]
                if not terms[-1].is_finite():
                    raise Unreliable("a density cannot be evaluated")
                is_small = all(abs(terms[k]) <= small * abs(totals[k]) for k in (0, -1))
                quiet = quiet + 1 if is_small else 0
                if quiet == 2:
                    break
            else:
                raise Unreliable("an expectation may not converge")
        now = [(total * abs(reach) / 2**level).mid() for total in totals]
        if before and _agree(before, now):
            return now
        before = now
    raise Unreliable("the quadrature did not converge")


@cache
def _nodes(level: int, side: int, is_finite: bool, prec: int) -> list[tuple[Ball, Ball]]:
    """Those that this level adds on one side: the distance from the end, and the weight."""
    first, stride = (int(side > 0), 1) if level == 2 else (1, 2)
    found = []
    for k in range(first, _FARTHEST * 2**level, stride):
        t = arb(k) / 2**level
        rate, far = arb.pi() * t.cosh(), (arb.pi() * t.sinh()).exp()
        share = 1 / (1 + far) if is_finite else far.sqrt() ** side
        found.append((share.mid(), (rate * share * (1 - share if is_finite else 0.5)).mid()))
    return found
