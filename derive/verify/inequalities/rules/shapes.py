"""Rules of calculus: where a function of one symbol is least, from its slope or its curvature."""

from collections.abc import Iterator

import sympy as sp
from sympy import Expr

from derive.verify.inequalities.search import Goal, ProofSearch
from derive.verify.inequalities.smoothness import at_end, derivative, has_value, is_smooth
from derive.verify.inequalities.terms import Free, Jump, Larger, nodes_of, symbols_of, without_abs
from derive.verify.inequalities.zeros import zeros


def _slope(search: ProofSearch, expr: Expr, v: Expr) -> Expr:
    key = ("slope", expr, v)
    if key not in search.memo:
        search.spend(20)
        search.memo[key] = derivative(expr, v)
    return search.memo[key]


def _functions(search: ProofSearch, goal: Goal) -> Iterator[tuple[Expr, Free]]:
    """Formulas with the goal's sign, each with a symbol to move.

    A call that stands alone drops out of the derivative, so its coefficient is divided out.
    """
    kinks = (node for node in nodes_of(goal.expr) if isinstance(node, Larger | Jump))
    kinked = set().union(*(node.free_symbols for node in kinks))
    calls = []
    if polynomial := search.polynomial(goal):
        linear = (t for t, degree in polynomial.degrees.items() if degree == 1 and t.is_Function)
        calls = [(t, polynomial.by_power(t)) for t in linear if not isinstance(t, sp.exp)]
    for v in symbols_of(goal.expr):
        if v in kinked:
            continue
        for t, parts in calls:
            if v in t.free_symbols & parts[1].free_symbols:
                if sign := search.sign(parts[1], strict=True):
                    yield sign * (t + parts.get(0, 0) / parts[1]), v
        yield goal.expr, v


def _inside(search: ProofSearch, f: Expr, v: Free) -> tuple[Expr, Free]:
    """Without the ends of `v`. Where it has a value there, that is its limit."""
    if v.ends == v.ends.interior:
        return f, v
    inner = search.symbols((f, v), v.ends.interior)
    return without_abs(f.xreplace({v: inner})), inner


def _is_mostly_positive(search: ProofSearch, f: Expr, v: Free) -> bool:
    """For an analytic function that is not negative: it is 0 at single points of `v` only."""
    if f.free_symbols == {v}:
        return 1 in search.samples.signs(f)
    return search.shows(Goal(f, ">"))


def monotonic(search: ProofSearch, goal: Goal) -> bool:
    """A function that rises is least at the lower end, and one that falls at the upper."""
    for formula, symbol in _functions(search, goal):
        f, v = _inside(search, formula, symbol)
        slope = _slope(search, f, v)
        for side in (-1, 1):
            rises = Goal(-side * slope)
            if search.looks_false(rises) or not is_smooth(search, f, v):
                continue
            least = at_end(search, f, v, side)
            if least is None or not search.shows(goal.but(least, ">="), rises):
                continue
            if search.shows(goal.but(least)):
                return True
            if symbol.ends.end(side)[1] and _is_mostly_positive(search, rises.expr, v):
                return True
    return False


def concave(search: ProofSearch, goal: Goal) -> bool:
    """A concave function lies above its chord, so it is least at an end."""
    for formula, symbol in _functions(search, goal):
        if symbol.ends.low.is_infinite or symbol.ends.high.is_infinite:
            continue
        f, v = _inside(search, formula, symbol)
        bends = Goal(-_slope(search, _slope(search, f, v), v))
        if search.looks_false(bends) or not is_smooth(search, f, v):
            continue
        ends = [at_end(search, f, v, side) for side in (-1, 1)]
        if None in ends or not search.shows(*(goal.but(end, ">=") for end in ends), bends):
            continue
        if search.shows(*map(goal.but, ends)):
            return True
        if symbol is v and _is_mostly_positive(search, bends.expr, v):
            return True
    return False


def _lies_within(search: ProofSearch, point: Expr, v: Free) -> bool:
    return search.shows(*(Goal(*gap) for gap in v.ends.gaps(point))) and has_value(search, point)


def _rising_parts(search: ProofSearch, slope: Expr) -> Iterator[Expr]:
    """The slope, and what is left of it without the factors whose sign is plain."""
    yield slope
    form = search.form(slope)
    signs = [search.enclose(factor.expr).sign(strict=True) for factor, _ in form.factors]
    pairs = zip(form.factors, signs, strict=True)
    if any(signs) and all(sign or power > 0 for (_, power), sign in pairs):
        pairs = zip(form.factors, signs, strict=True)
        yield form.weight * sp.Mul(*((sign or f.expr) ** abs(power) for (f, power), sign in pairs))


def convex(search: ProofSearch, goal: Goal) -> bool:
    """A function is least where its slope rises through 0: it lies above a level tangent."""
    for f, v in _functions(search, goal):
        slope = _slope(search, f, v)
        if not {1, -1} <= search.samples.signs(slope):
            continue
        for part in _rising_parts(search, slope):
            rises = Goal(_slope(search, part, v))
            if search.looks_false(rises):
                continue
            for point in zeros(search, part, v):
                if not (
                    _lies_within(search, point, v)
                    and all(is_smooth(search, e, v) for e in (f, part))
                ):
                    continue
                level, least = (without_abs(e.xreplace({v: point})) for e in (part, f))
                if search.is_zero(level) and search.shows(goal.but(least), rises):
                    return True
    return False
