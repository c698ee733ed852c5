"""Quick quadrature to about twelve digits, with no certificate. It may miss a narrow peak.

So it can only confirm a number that another method has found. It halves panels of Clenshaw and
Curtis's rule, whose nodes include the ends, so a kink beside one shows.
"""

import heapq
from collections.abc import Callable
from functools import cache
from itertools import pairwise

from flint import arb, ctx

from derive.balls.formula import SELECT, Formula, X, in_order
from derive.balls.functions import FUNCTIONS, NAN
from derive.balls.spans import Ball
from derive.oracle.enclosure import to_ball, to_real
from derive.oracle.frame import Run
from derive.oracle.quadrature import Function
from derive.oracle.special import Real, Undefined, Unreliable

ROUGH_DIGITS = 12
_ORDER, _MOST_PANELS = 32, 150
_BITS, _EXACT_BITS = 128, 1300
# Cuts in s, from the middle outwards. A point is sinh(s), or exp(-|sinh(s)|) from a finite end.
_LINE = ((0.1, 1.7, 3.1, 8, 70), (0.1, -1.6, -3, -8, -70))
_FROM_AN_END = ((0.1, 1.9, 4.1, 7.3), (0.1, -1.8, -4, -7.3))


@cache
def _rule(order: int) -> list[tuple[Ball, Ball]]:
    def weight(k: int) -> Ball:
        waves = (
            (1 if 2 * j == order else 2) * (arb(2 * j * k) / order).cos_pi() / (4 * j * j - 1)
            for j in range(1, order // 2 + 1)
        )
        return (1 - sum(waves)) * (1 if k in (0, order) else 2) / order

    with ctx.workprec(_BITS):
        return [((arb(k) / order).cos_pi().mid(), weight(k).mid()) for k in range(order + 1)]


def roughly(f: Function, formula: Formula | None, low: Real, high: Real, run: Run) -> Real:
    """`formula` is `f` in ball arithmetic, which is quicker wherever it keeps its digits."""
    point, largest = _map_onto(to_ball(low), to_ball(high)), arb(0)

    def term(s: Ball) -> Ball:
        nonlocal largest
        x, stretch = point(s)
        value = NAN if formula is None else _value(formula, x) * stretch
        if not value.rad() <= abs(value.mid()).max(largest / 1e8) * 1e-18:
            try:
                value = to_ball(f(to_real(x))) * stretch
            except (Undefined, ZeroDivisionError) as error:
                raise Unreliable("the integrand has no value at a node") from error
        largest = largest.max(abs(value.mid()))
        return value.mid()

    def panel(start: Ball, end: Ball) -> tuple[Ball, Ball, Ball, Ball]:
        """Its error comes first, negated, so that the worst is at the top of a heap."""
        middle, half = (start + end) / 2, (end - start) / 2
        terms = [term((middle + half * x).mid()) for x, _ in _rule(_ORDER)]
        fine, coarse = (
            abs(half) * sum(y * w for y, (_, w) in zip(terms[::k], _rule(_ORDER // k), strict=True))
            for k in (1, 2)
        )
        run.steps += _ORDER
        return -abs(fine - coarse).mid(), fine.mid(), start, end

    cuts = _LINE if not (to_ball(low).is_finite() or to_ball(high).is_finite()) else _FROM_AN_END
    with ctx.workprec(_BITS):
        sides = zip(*(pairwise(map(arb, side)) for side in cuts), strict=True)
        panels = sorted(panel(*ends) for both in sides for ends in both)
        while len(panels) < _MOST_PANELS:
            allowed = arb(sum(abs(each[1]) for each in panels)).mid() / 10**ROUGH_DIGITS
            if -arb(sum(each[0] for each in panels)).mid() <= allowed:
                if all(abs(term(arb(side[-1]))) <= allowed for side in cuts):
                    return +to_real(sum(each[1] for each in panels))
                break
            *_, start, end = heapq.heappop(panels)
            for part in pairwise((start, ((start + end) / 2).mid(), end)):
                heapq.heappush(panels, panel(*part))
    raise Unreliable("the quadrature did not converge")


def _map_onto(low: Ball, high: Ball) -> Callable[[Ball], tuple[Ball, Ball]]:
    """The point for each s, exact however near to an end it is, and the slope of the map there."""
    is_bounded = low.is_finite() and high.is_finite()

    def point(s: Ball) -> tuple[Ball, Ball]:
        t, rate = s.sinh_cosh()
        if not (low.is_finite() or high.is_finite()):
            return t.mid(), rate
        end, side = (low, 1) if (t < 0 if is_bounded else low.is_finite()) else (high, -1)
        distance, share = (side * t).exp(), arb(1)
        if is_bounded:
            share = 1 / (1 + distance)
            distance *= (high - low) * share
        with ctx.workprec(_EXACT_BITS):
            x = (end + side * distance.mid()).mid()
        return x, distance * share * rate

    return point


def _value(formula: Formula, x: Ball) -> Ball:
    done = {X: x}
    for node in formula.nodes:
        args = [done[arg] for arg in node.args]
        if node.head is SELECT:
            done[node] = args[1] if args[0] < 0 else args[3] if args[0] > 0 else NAN
        elif args:
            done[node] = FUNCTIONS[node.head].value(*in_order(node.head, args))
        elif node is not X:
            done[node] = node.value
    return done[formula]
