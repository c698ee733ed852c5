"""Polynomials, in symbols and in calls: their coefficients, their roots, and squares."""

import itertools
from typing import Any

import sympy as sp
from flint import fmpq
from sympy import Expr, S

from derive.core.symbols import Ends
from derive.verify.inequalities.search import Goal, ProofSearch
from derive.verify.inequalities.terms import Free

_MOST_TERMS = 3000
_HIGHEST_DEGREE = 32


def _ends(search: ProofSearch, t: Expr) -> Ends:
    if isinstance(t, Free) and all(
        e.is_Rational or e.is_infinite for e in (t.ends.low, t.ends.high)
    ):
        return t.ends
    return search.enclose.ends(t)


def coefficients(search: ProofSearch, goal: Goal) -> bool:
    """With each generator measured from an end of its range, no coefficient is negative."""
    if (polynomial := search.polynomial(goal)) is None:
        return False
    poly, may_vanish = polynomial.poly, set()
    for t, degree in polynomial.degrees.items():
        ends, k = _ends(search, t), polynomial.generators.index(t)
        u = poly.context().gen(k)
        low, high = (
            None if end.is_infinite else fmpq(end.p, end.q) for end in (ends.low, ends.high)
        )
        if low is None and high is None:
            if any(powers[k] % 2 for powers in poly.monoms()):
                return False
            may_vanish.add(k)
            continue
        if low is not None and high is not None:
            # u runs to infinity at the upper end, where only continuity gives the sign.
            if goal.strict and not ends.high_open:
                return False
            poly = _substituted(poly, k, degree, low + high * u, 1 + u)
        else:
            poly = _substituted(poly, k, degree, high - u if low is None else low + u, u**0)
        if not (ends.high_open if low is None else ends.low_open):
            may_vanish.add(k)
        if len(poly) > _MOST_TERMS:
            return False
    if any(weight < 0 for weight in poly.coeffs()):
        return False
    return not goal.strict or any(not any(m[k] for k in may_vanish) for m in poly.monoms())


def _substituted(poly: Any, k: int, degree: int, top: Any, bottom: Any) -> Any:
    """With top / bottom for variable k, times bottom ** degree."""
    parts: list[dict[Any, Any]] = [{} for _ in range(degree + 1)]
    for powers, weight in poly.terms():
        parts[powers[k]][(*powers[:k], 0, *powers[k + 1 :])] = weight
    make = poly.context().from_dict
    return sum(make(part) * top**j * bottom ** (degree - j) for j, part in enumerate(parts))


def orderings(search: ProofSearch, goal: Goal) -> bool:
    """The same in each order of a few positive symbols, measured each from the one before."""
    polynomial = None if goal.strict else search.polynomial(goal)
    if polynomial is None or not 2 <= len(polynomial.degrees) <= 4:
        return False
    if not all(search.enclose(t).is_above_zero(strict=False) for t in polynomial.degrees):
        return False
    if sum(polynomial.degrees.values()) > _HIGHEST_DEGREE:
        return False
    places = [polynomial.generators.index(t) for t in polynomial.degrees]
    for order in itertools.permutations(places):
        values = list(polynomial.poly.context().gens())
        for before, after in itertools.pairwise(order):
            values[after] = values[after] + values[before]
        if any(weight < 0 for weight in polynomial.poly.compose(*values).coeffs()):
            return False
    return True


def root_count(search: ProofSearch, goal: Goal) -> bool:
    """A polynomial in one generator keeps its sign where Sturm's theorem finds no root."""
    if (polynomial := search.polynomial(goal)) is None or len(polynomial.degrees) != 1:
        return False
    ((t, degree),) = polynomial.degrees.items()
    ends, parts = _ends(search, t), polynomial.by_power(t)
    poly = sp.Poly([parts.get(k, 0) for k in range(degree, -1, -1)], sp.Dummy())
    low, high = (end if end.is_finite else None for end in (ends.low, ends.high))
    at_ends = [out for end, out in map(ends.end, (-1, 1)) if end.is_finite and poly.eval(end) == 0]
    if poly.count_roots(low, high) > len(at_ends) or (goal.strict and not all(at_ends)):
        return False
    if low is not None and high is not None:
        return bool(poly.eval((low + high) / 2) > 0)
    return bool(poly.eval(low + 1 if low is not None else (high or 0) - 1) > 0)


def square(search: ProofSearch, goal: Goal) -> bool:
    """Completes the square: a t**2 + b t + c is not negative if a, c and 4 a c - b**2 are not."""
    if (polynomial := search.polynomial(goal)) is None:
        return False
    for t, degree in polynomial.degrees.items():
        parts = polynomial.by_power(t)
        if degree % 2 or not parts.keys() <= {0, degree // 2, degree} or t.is_number:
            continue
        a, b, c = (parts.get(k, S.Zero) for k in (degree, degree // 2, 0))
        goals = goal.but(4 * a * c - b**2), goal.but(a, ">="), goal.but(c, ">=")
        if not any(map(search.fails_at_a_sample, goals)) and search.shows(*goals[:2]):
            if goal.strict or search.shows(goal.but(a, ">")) or search.shows(goals[2]):
                return True
    return False
