"""Proof by rigorous enclosures, over boxes that cover the symbols' intervals."""

from itertools import pairwise

from flint import arb
from sympy import Expr, S

from derive.balls.intervals import Interval
from derive.balls.spans import Ball
from derive.core.symbols import Ends
from derive.verify.inequalities.intervals import Encloser
from derive.verify.inequalities.search import Goal, ProofSearch
from derive.verify.inequalities.smoothness import derivative, is_smooth
from derive.verify.inequalities.terms import Free, size_of, symbols_of

Box = dict[Expr, Interval]

_MOST_SYMBOLS = 3
_MOST_BOXES = 1500
_MOST_HALVINGS = 22  # for each symbol
_FAR = 6
_NEAR = S.One / 4


def enclosures(search: ProofSearch, goal: Goal) -> bool:
    """Halves the box until the enclosure on each part shows the sign."""
    symbols, key = symbols_of(goal.expr), ("boxes", goal.expr, goal.strict)
    if not 0 < len(symbols) <= _MOST_SYMBOLS or 0 in search.samples.signs(goal.expr):
        return False
    if key not in search.memo:
        search.memo[key] = _is_covered(search, goal, symbols)
    return bool(search.memo[key])


def _is_covered(search: ProofSearch, goal: Goal, symbols: list[Free]) -> bool:
    f, whole = goal.expr, {v: search.enclose(v) for v in symbols}
    smooth = all(is_smooth(search, f, v) for v in symbols)
    slopes = {v: derivative(f, v) for v in symbols} if smooth else {}
    cost = 1 + size_of(f) // 4
    pending = [(whole, 0)]
    for _ in range(_MOST_BOXES):
        if not pending:
            return True
        box, halvings = pending.pop()
        search.spend(cost)
        if _over(f, slopes, box).is_above_zero(goal.strict):
            continue
        if halvings > _MOST_HALVINGS * len(symbols):
            return False
        v = symbols[halvings % len(symbols)]
        x, middle = box[v], _middle(box[v])
        if abs(middle) > 4096 and not x.span.is_finite:
            return False
        halves = Interval(x.low, middle, x.low_open), Interval(middle, x.high, False, x.high_open)
        # An unbounded half is the likelier to fail, so it is tried first.
        pending += [
            ({**box, v: h}, halvings + 1) for h in halves[:: 1 if x.low.is_finite() else -1]
        ]
    return False


def _middle(x: Interval) -> Ball:
    if x.span.is_finite:
        return ((x.low + x.high) / 2).mid().max(x.low).min(x.high).mid()
    if x.low < 0 < x.high:
        return arb(0)
    return (2 * x.low + 1).mid() if x.low.is_finite() else (2 * x.high - 1).mid()


def _over(f: Expr, slopes: dict[Free, Expr], box: Box) -> Interval:
    """Its values, sharpened by the mean value theorem if it has slopes."""
    enclose = Encloser(box)
    plain = enclose(f)
    if plain.low > 0 or not slopes or not all(x.span.is_finite for x in box.values()):
        return plain
    centre = {v: Interval(_middle(x), _middle(x)) for v, x in box.items()}
    found = Encloser(centre)(f)
    for v, slope in slopes.items():
        found += enclose(slope) * (box[v] + -centre[v])
    return plain.within(found)


def carve(search: ProofSearch, goal: Goal) -> bool:
    """Sets apart the tails, and the places where the goal is tight, for the other rules."""
    if len(symbols := symbols_of(goal.expr)) != 1:
        return False
    (v,), cuts = symbols, set()
    ends = v.ends
    for point in {S.Zero, S.One, ends.low, ends.high}:
        if point.is_infinite:
            cuts.add(S(_FAR if point > 0 else -_FAR))
        elif search.samples.signs(goal.expr.xreplace({v: point})) <= {0}:
            cuts |= {point - _NEAR, point + _NEAR}
    inner = sorted(cut for cut in cuts if ends.low < cut < ends.high)
    pieces = (
        Ends(low, high, low == ends.low and ends.low_open, high == ends.high and ends.high_open)
        for low, high in pairwise([ends.low, *inner, ends.high])
    )
    parts = [goal.put({v: search.symbols((goal, v), piece)}) for piece in pieces]
    return bool(inner) and search.shows(*parts)
