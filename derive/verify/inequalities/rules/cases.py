"""Proof by cases: on a label, at a kink, and on either side of a point."""

from collections.abc import Iterator

import sympy as sp
from sympy import Expr, S

from derive.core.expressions import is_power
from derive.core.symbols import Ends
from derive.verify.inequalities.search import Goal, ProofSearch
from derive.verify.inequalities.smoothness import derivative, has_value
from derive.verify.inequalities.terms import Free, Jump, Larger, nodes_of, symbols_of, weight_of
from derive.verify.inequalities.zeros import zeros


def _sides(
    search: ProofSearch, goal: Goal, v: Free, point: Expr, apart: bool
) -> list[dict[Expr, Expr]]:
    """What to put for `v` below the point and above it; if `apart`, at it separately.

    The point must have a value, and one that is a number must lie inside the interval of `v`.
    """
    values = {0: point} if apart else {}
    for side in (-1, 1):
        key, (end, end_open) = (goal, v, point, side), v.ends.end(side)
        if point.is_number:
            values[side] = search.symbols(key, v.ends.beyond(point, side, apart), 0, v.members)
        elif end.is_infinite:
            values[side] = point + side * search.symbols(key, Ends(S.Zero, low_open=apart))
        else:
            share = search.symbols(key, Ends(S.Zero, S.One, end_open, apart))
            values[side] = end + (point - end) * share
    return [{v: value} for value in values.values()]


def _cut(search: ProofSearch, goal: Goal, switch: Expr, depth: int = 3) -> tuple[Free, Expr] | None:
    """A symbol and a point inside its interval at which the switch may change sign."""
    means, detours = search.reductions(goal), []

    def preference(v: Free) -> tuple[bool, int]:
        return v in means, v.ends.low.is_finite + v.ends.high.is_finite

    for v in sorted(symbols_of(switch), key=preference):
        for point in zeros(search, switch, v):
            gaps = [gap for gap, _ in v.ends.gaps(point)]
            unclear = [g for g in gaps if not search.shows(Goal(g, ">" if g.is_number else ">="))]
            if not unclear and has_value(search, point):
                return v, point
            detours += [gap for gap in unclear if {1, -1} <= search.samples.signs(gap)]
    # The point leaves the interval for some values of the others, so those are split first.
    found = (_cut(search, goal, gap, depth - 1) for gap in detours if depth)
    return next(filter(None, found), None)


def two_values(search: ProofSearch, goal: Goal) -> bool:
    """A label is -1 or 1, and a delta is 0 or 1."""
    for v in symbols_of(goal.expr) if goal.history is not None else ():
        if v.step and v.ends.high - v.ends.low == v.step:
            return search.shows(goal.put({v: v.ends.low}), goal.put({v: v.ends.high}))
    return False


def _kinks(expr: Expr) -> list[Larger | Jump]:
    return [node for node in nodes_of(expr, branches=False) if isinstance(node, Larger | Jump)]


def _branch(search: ProofSearch, kink: Larger | Jump) -> Expr | None:
    """The kink's value, if one formula gives it throughout."""
    switch = kink.switch
    if search.is_zero(switch):
        return kink.branch(0)
    if sign := search.sign(switch, strict=False):
        same = isinstance(kink, Larger) or kink.branch(sign) == kink.branch(0)
        if same or search.shows(Goal(sign * switch, ">")):
            return kink.branch(sign)
    return None


def kinks(search: ProofSearch, goal: Goal) -> bool:
    """Takes each branch where it applies."""
    found = _kinks(goal.expr)
    for kink in found:
        if (value := _branch(search, kink)) is not None:
            return search.shows(goal.but(goal.expr.xreplace({kink: value})))
    for kink in reversed(found):
        if any(search.shows(*goals) for goals in _regardless(search, goal, kink)):
            return True
    for kink in found:
        if _kinks(kink.switch):
            continue
        if (cut := _cut(search, goal, kink.switch)) is not None:
            return search.shows(*map(goal.put, _sides(search, goal, *cut, isinstance(kink, Jump))))
        if isinstance(kink, Jump) and (parts := _closed_ends(search, goal, kink.switch)):
            return search.shows(*parts)
    return False


def _regardless(search: ProofSearch, goal: Goal, kink: Larger | Jump) -> Iterator[list[Goal]]:
    """Goals that suffice, and that need not know where each branch applies."""
    values = dict.fromkeys(map(kink.branch, (-1, 0, 1)))
    branches = [goal.but(goal.expr.xreplace({kink: value})) for value in values]
    if not any(map(search.looks_false, branches)):
        yield branches
    weight = weight_of(goal.expr, kink) if isinstance(kink, Larger) else None
    if weight is not None and goal.relation != "=" and search.enclose(weight).is_above_zero(False):
        yield from ([branch] for branch in branches)


def _closed_ends(search: ProofSearch, goal: Goal, part: Expr) -> list[Goal]:
    """The goal at a closed end of a symbol in `part`, and without that end."""
    for v in symbols_of(part):
        for side in (-1, 1):
            end, is_open = v.ends.end(side)
            if not is_open:
                rest = search.symbols((goal, v), v.ends.beyond(end, -side, True), 0, v.members)
                return [goal.put({v: end}), goal.put({v: rest})]
    return []


def domains(search: ProofSearch, goal: Goal) -> bool:
    """Leaves out where a logarithm or a root has no value, and takes its edge by itself."""
    for node in nodes_of(goal.expr, branches=False):
        if not (isinstance(node, sp.log) or (node.is_Pow and not is_power(node))):
            continue
        inner = node.args[0]
        if search.enclose(inner).sign(strict=True) or search.sign(inner, strict=True):
            continue
        if (cut := _cut(search, goal, inner)) is None:
            if parts := _closed_ends(search, goal, inner):
                return search.shows(*parts)
            continue
        sides = _sides(search, goal, *cut, apart=True)
        if isinstance(node, sp.log) or (node.exp.is_Rational and not node.exp.is_Integer):
            sides = [side for side in sides if not search.shows(Goal(-inner, ">").put(side))]
        return search.shows(*map(goal.put, sides))
    return False


def whole_numbers(search: ProofSearch, goal: Goal) -> bool:
    """Takes the least value of a whole number by itself."""
    for v in symbols_of(goal.expr) if goal.history is not None else ():
        if v.step == 1 and v.ends.high.is_infinite:
            point = v.ends.low if v.ends.low.is_finite else S.Zero
            parts = (v.ends.beyond(point, -1, False), v.ends.beyond(point + 1, 1, False))
            values = (search.symbols((goal, v), ends, 1, v.members) for ends in parts)
            if search.shows(*(goal.put({v: value}) for value in values)):
                return True
    return False


def _switches(search: ProofSearch, goal: Goal) -> Iterator[Expr]:
    """What changes sign, and so stands in the way of another rule."""
    form = search.form(goal.expr)
    if not form.is_irreducible:
        yield from (factor.expr for factor, power in form.factors if power % 2)
        return
    polynomial, symbols = form.numerator, symbols_of(goal.expr)
    for t, degree in polynomial.degrees.items():
        if degree == 1 and not (t.is_Symbol or t.is_number):
            yield polynomial.by_power(t)[1]
    yield from (derivative(goal.expr, v) for v in symbols)
    yield from (u - v for u in symbols for v in symbols if u.rank < v.rank and u.ends == v.ends)
    yield from symbols


def split(search: ProofSearch, goal: Goal) -> bool:
    """Splits where a factor, a coefficient or a slope changes sign."""
    tried: set[tuple[Free, Expr]] = set()
    for switch in _switches(search, goal):
        if {1, -1} <= search.samples.signs(switch) and len(tried) < 3:
            cut = _cut(search, goal, switch)
            if cut is not None and cut not in tried:
                tried.add(cut)
                if search.shows(*map(goal.put, _sides(search, goal, *cut, apart=True))):
                    return True
    return False
