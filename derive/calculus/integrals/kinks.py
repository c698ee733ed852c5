"""Cuts an integral where its integrand has a kink or a jump."""

from collections.abc import Iterator

import sympy as sp
from sympy import Expr, S

from derive.calculus.signs import Signs
from derive.calculus.work import Stuck
from derive.core.expressions import SIGNED

_KINKED = (*SIGNED, sp.Max, sp.Min, sp.Rel)
_MOST_PIECES = 16


def smooth_pieces(
    body: Expr, x: Expr, low: Expr, high: Expr, signs: Signs
) -> list[tuple[Expr, Expr, Expr]]:
    """(integrand, low, high) for each piece. Where a kink may lie outside, a piece may be empty."""
    pieces = []
    for piece in _cut(body, x, low, high, signs):
        pieces.append(piece)
        if len(pieces) > _MOST_PIECES:
            raise Stuck(f"the integrand has more than {_MOST_PIECES} pieces")
    return pieces


def _cut(
    body: Expr, x: Expr, low: Expr, high: Expr, signs: Signs, ordered: bool = False
) -> Iterator[tuple[Expr, Expr, Expr]]:
    nodes = sp.postorder_traversal(body)
    kink = next((node for node in nodes if isinstance(node, _KINKED) and node.has(x)), None)
    if kink is None:
        yield body, low, high
        return
    if not ordered and signs.order(low, high) != 1:
        raise Stuck(f"{low} may exceed {high}; give their symbols domains that rule it out")
    switch, negative, positive = _branches(kink, x)
    places, rising = _zeros(switch, x, signs)
    start = low
    for k, place in enumerate([*places, high]):
        if signs.order(place, start) == 1 and k < len(places):
            continue
        last = signs.order(high, place) == 1
        end = place if signs.order(start, place) == 1 else sp.Max(start, place)
        end = high if last else end if signs.order(place, high) == 1 else sp.Min(high, end)
        branch = negative if rising == (k % 2 == 0) else positive
        yield from _cut(body.xreplace({kink: branch}), x, start, end, signs, ordered=True)
        if last:
            return
        start = end


def _zeros(switch: Expr, x: Expr, signs: Signs) -> tuple[list[Expr], bool]:
    """Where a switch changes sign, in order, and whether it is negative before the first."""
    if switch.is_polynomial(x) and (polynomial := sp.Poly(switch, x)).degree() == 2:
        a, b, c = polynomial.all_coeffs()
        spread = sp.factor((b**2 - 4 * a * c) / (4 * a**2))
        if (bend := signs(a)) and (apart := signs(spread, strict=False)) is not None:
            halves = (-sp.sqrt(spread), sp.sqrt(spread)) if apart > 0 else ()
            return [half - b / (2 * a) for half in halves], bend < 0
    place, rising = _zero(switch, x, signs)
    return [place], rising


def _branches(kink: Expr, x: Expr) -> tuple[Expr, Expr, Expr]:
    """A switch, and the kink's value where that is negative and where it is positive."""
    if kink.is_Relational:
        return kink.lhs - kink.rhs, kink.func(-1, 0), kink.func(1, 0)
    if isinstance(kink, sp.Max | sp.Min):
        first = next(arg for arg in kink.args if arg.has(x))
        second, *rest = (arg for arg in kink.args if arg != first)
        pair = (second, first) if isinstance(kink, sp.Max) else (first, second)
        return first - second, kink.func(pair[0], *rest), kink.func(pair[1], *rest)
    inner = kink.args[0]
    if isinstance(kink, sp.Abs):
        return inner, -inner, inner
    return inner, -S.One if isinstance(kink, sp.sign) else S.Zero, S.One


def _zero(switch: Expr, x: Expr, signs: Signs) -> tuple[Expr, bool]:
    """Where a strictly monotonic switch is 0, and whether it rises."""
    constant, varying = sp.expand_mul(switch).as_independent(x, as_Add=True)
    weight, inner = sp.factor_terms(varying).as_independent(x, as_Add=False)
    if direction := signs(weight):
        level = -constant / weight
        if inner == x:
            return level, direction > 0
        undone = None
        if isinstance(inner, sp.exp) and signs(level) == 1:
            undone = inner.args[0] - sp.log(level)
        elif isinstance(inner, sp.log):
            undone = inner.args[0] - sp.exp(level)
        if undone is not None:
            place, rising = _zero(undone, x, signs)
            return place, rising == (direction > 0)
    raise Stuck(f"the place where {switch} is 0 was not found; write one integral for each side")
