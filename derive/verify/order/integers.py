"""Linear inequalities in whole numbers. A fact is a polynomial of degree 1 that is at least 0."""

import math
from collections.abc import Iterable
from fractions import Fraction

from derive.core.budget import spend
from derive.verify.algebra import ONE, Monomial, Poly, add, scale, subtract

_MOST_FACTS = 200


def denied(fact: Poly) -> Poly:
    """Its opposite, if its weights are whole."""
    return subtract(scale(fact, -1), ONE)


def tightened(fact: Poly) -> Poly:
    """The same fact with whole weights that share no factor: 2 t - 1 >= 0 is t - 1 >= 0."""
    weights = [weight for monomial, weight in fact.items() if monomial]
    if not weights:
        return fact
    unit = Fraction(
        math.gcd(*(w.numerator for w in weights)), math.lcm(*(w.denominator for w in weights))
    )
    return add({monomial: Fraction(weight // unit) for monomial, weight in fact.items()})


def contradictory(facts: Iterable[Poly]) -> bool:
    """True is a proof that no whole numbers meet them, by Fourier and Motzkin's elimination."""
    rows = _strongest(facts)
    while len(rows) <= _MOST_FACTS:
        if any(row.keys() == {()} and row[()] < 0 for row in rows):
            return True
        unknowns = sorted({monomial for row in rows for monomial in row if monomial})
        if not unknowns:
            break
        x = min(unknowns, key=lambda x: math.prod(map(len, _bounds(rows, x))))
        lower, upper = _bounds(rows, x)
        spend(len(lower) * len(upper))
        joined = (add(scale(low, -up[x]), scale(up, low[x])) for low in lower for up in upper)
        rows = _strongest([*(row for row in rows if x not in row), *joined])
    return False


def _bounds(rows: list[Poly], x: Monomial) -> tuple[list[Poly], list[Poly]]:
    return [row for row in rows if row.get(x, 0) > 0], [row for row in rows if row.get(x, 0) < 0]


def _strongest(facts: Iterable[Poly]) -> list[Poly]:
    """Of those that differ only in their constant, the one with the least."""
    best: dict[frozenset[tuple[Monomial, Fraction]], Poly] = {}
    for fact in sorted(map(tightened, facts), key=lambda fact: fact.get((), 0)):
        best.setdefault(frozenset(pair for pair in fact.items() if pair[0]), fact)
    return list(best.values())
