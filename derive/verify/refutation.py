"""Whether a difference that the oracle shows is real, and not of its own making.

Two precisions can agree on what rounding left, or on a term that both lost: at any precision that
is tried, (1 + exp(-9000))**exp(9000) is 1. So a counterexample needs a rigorous bound. Where there
is none, as for a root, it must come out the same at a higher precision.
"""

from collections.abc import Sequence
from contextlib import suppress

from flint import ctx
from mpmath import mp
from sympy import Expr

from derive.balls.formula import NoEnclosure, TooWide
from derive.balls.spans import Ball
from derive.oracle.enclosure import to_ball
from derive.oracle.frame import Place
from derive.oracle.points import Point
from derive.oracle.reference import MOST_DIGITS, Estimate, Oracle
from derive.oracle.special import Real, Undefined, Unreliable

Sides = Sequence[tuple[Oracle, Expr]]

_BITS = (256, 4096, 20_000)
_MORE_DIGITS = 12


def is_real(
    sides: Sides,
    sign: str,
    point: Point,
    place: Place,
    seen: tuple[Estimate, Estimate],
    is_near: bool,
) -> bool:
    """That the relation fails at this place. Unless the point `is_near`, a sum that cancels at
    every precision may still not be 0.
    """
    left, right = seen
    with mp.workdps(2 * MOST_DIGITS):
        gap = left.value - right.value
    try:
        return _by_a_bound(sides, sign, point, place, gap)
    except NoEnclosure:
        digits = max(left.digits, right.digits)
    if digits >= MOST_DIGITS and not is_near:
        return False
    is_costly = any(oracle.is_costly(expr) for oracle, expr in sides)
    digits += _MORE_DIGITS if is_costly else max(_MORE_DIGITS, digits // 2)
    try:
        (a,), (b,) = (oracle.values(expr, point, [place], digits) for oracle, expr in sides)
    except (Undefined, Unreliable):
        return False
    with mp.workdps(2 * digits):
        return bool(a - b == gap or abs(a - b - gap) < abs(gap) / 10)


def is_a_tie(sides: Sides, sign: str, point: Point, place: Place) -> bool:
    """That a strict inequality fails where no rounding parts its sides, as at a start of 1."""
    with suppress(NoEnclosure):
        return _by_a_bound(sides, sign, point, place, mp.inf)
    return False


def _by_a_bound(sides: Sides, sign: str, point: Point, place: Place, seen: Real) -> bool:
    for bits in _BITS:
        with ctx.workprec(bits), suppress(TooWide):
            left, right = (oracle.bound(expr, point, place) for oracle, expr in sides)
            if _fails(left - right, sign):
                return True
            if mp.isfinite(seen) and abs(left - right) < abs(to_ball(seen)) / 2:
                break  # what was seen is not there
    return False


def _fails(gap: Ball, sign: str) -> bool:
    """A comparison of balls is true only if it is for every number in them."""
    if sign == "=":
        return bool(gap != 0)
    below = gap if ">" in sign else -gap
    return bool(below < 0 if "=" in sign else below <= 0)
