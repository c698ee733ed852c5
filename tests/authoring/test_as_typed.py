"""The formula that is checked is the one that was typed, whatever SymPy makes of it."""

import math
import operator
import random
from fractions import Fraction

import pytest
import sympy as sp
from sympy import Interval, S, oo

from derive import Derivation
from support import derive, write_derivation
from symbols import evidence_for

DOMAINS = {
    "x": (S.Reals, (-900, -2, Fraction(-1, 3), 0, 1, Fraction(5, 2), 4000)),
    "r": (Interval.open(0, oo), (Fraction(1, 5000), Fraction(1, 2), 1, 3, 7000)),
    "t": (Interval.open(0, oo), (Fraction(1, 900), Fraction(2, 3), 2, 800)),
    "a": (Interval(0, oo), (0, Fraction(1, 7), 1, 600)),
    "b": (Interval.open(-oo, 0), (-500, -1, Fraction(-1, 400))),
    "n": (S.Naturals, (1, 2, 50, 3000)),
    "m": (S.Naturals, (1, 3, 70, 9000)),
    "w": (S.Integers, (-300, -1, 0, 2, 700)),
}
NUMBERS = (1, 2, -1, 3, 100, -40, 1000, Fraction(1, 2), Fraction(1, 100), Fraction(-1, 50))
COMPARISONS = (operator.lt, operator.le, operator.gt, operator.ge)
# Each operation as an author types it, and in exact fractions.
UNARY = [
    (sp.Abs, abs),
    (sp.sign, lambda u: Fraction((u > 0) - (u < 0))),
    (sp.floor, lambda u: Fraction(math.floor(u))),
    (sp.ceiling, lambda u: Fraction(math.ceil(u))),
    (sp.Heaviside, lambda u: Fraction((u > 0) + (u >= 0), 2)),
    (lambda u: 1 / u,) * 2,
    (lambda u: u**2,) * 2,
    (lambda u: sp.sqrt(u**2), abs),
]
BINARY = [
    *[(f, f) for f in (operator.add, operator.sub, operator.mul, operator.truediv)] * 2,
    (sp.Max, max),
    (sp.Min, min),
]


def formula(rng, symbols, depth):
    """A formula for SymPy, and the same one as a plain function of a point."""
    kind = rng.random()
    if not depth or kind < 0.1:
        if rng.random() < 0.35:
            number = Fraction(rng.choice(NUMBERS))
            return sp.Rational(number), lambda point: number
        symbol = rng.choice(symbols)
        return symbol, lambda point: point[symbol]
    if kind < 0.85:
        typed, plain = rng.choice(UNARY if kind < 0.35 else BINARY)
        parts = [formula(rng, symbols, depth - 1) for _ in range(1 + (kind >= 0.35))]
        return typed(*(e for e, _ in parts)), lambda point: plain(*(f(point) for _, f in parts))
    cases = [
        (*formula(rng, symbols, depth - 1), *condition(rng, symbols, depth - 1))
        for _ in range(rng.choice((1, 2)))
    ]
    cases.append((*formula(rng, symbols, depth - 1), True, lambda point: True))
    typed = sp.Piecewise(*((value, test) for value, _, test, _ in cases))
    return typed, lambda point: next(f(point) for _, f, _, holds in cases if holds(point))


def condition(rng, symbols, depth):
    if rng.random() < 0.3:
        (a, f), (b, g) = (condition(rng, symbols, 0) for _ in range(2))
        join = rng.choice((operator.and_, operator.or_))
        return join(a, b), lambda point: join(f(point), g(point))
    compare = rng.choice(COMPARISONS)
    (a, f), (b, g) = formula(rng, symbols, depth), formula(rng, symbols, 0)
    return compare(a, b), lambda point: compare(f(point), g(point))


def rewritten(seeds):
    """The seeds whose formulas SymPy changed the value of."""
    d = Derivation("typed")
    values = {d.given(name, domain): some for name, (domain, some) in DOMAINS.items()}
    for seed in seeds:
        rng = random.Random(seed)
        symbols = rng.sample(list(values), rng.choice((1, 2, 2, 3)))
        try:
            typed, plain = formula(rng, symbols, 3)
        except (TypeError, ValueError):  # SymPy refuses to compare with 1/0
            continue
        for _ in range(6):
            point = {symbol: Fraction(rng.choice(values[symbol])) for symbol in symbols}
            try:
                wanted = plain(point)
                got = typed.xreplace({symbol: sp.Rational(x) for symbol, x in point.items()})
            except (ZeroDivisionError, TypeError, ValueError):
                continue
            if got.is_Rational and got != sp.Rational(wanted):
                yield seed, typed, point, got, wanted
                break


def test_typing_a_formula_keeps_its_value():
    assert not list(rewritten(range(60)))


@pytest.mark.thorough
def test_typing_many_formulas_keeps_their_values():
    assert not list(rewritten(range(60, 400)))


FAR_PEAK = "I = Integral(exp(-x**2) - 2 * exp(-(x - 900)**2), (x, -oo, oo)); "


@pytest.mark.parametrize(
    "code",
    [
        FAR_PEAK + "C(Max(I, 0), I)",
        FAR_PEAK + "C(Piecewise((1, I > 0), (0, True)), 1)",
        FAR_PEAK + "C(floor(I), 1)",
        "C(floor(tanh(500)), 1)",
        "C(ceiling(x - Phi(40)), ceiling(x) - 1, at={x: 0})",
        "C(1 / (n + m), 1 / 100, '>')",
        "C(Abs(1000 / (pos.size * neg.size) - 1), 1000 / (pos.size * neg.size) - 1)",
    ],
)
def test_sympy_does_not_settle_a_false_claim(tmp_path, code):
    assert evidence_for(code, tmp_path).status == "refuted"


@pytest.mark.parametrize(
    "call",
    [
        "diff(v, x)",
        "(x * v).diff(k, (x, 2))",
        "v.subs(x, 3)",
        "v.subs({k: 1, x: 3})",
        "integrate(v, (x, 0, 1))",
        "limit(v, x, 0)",
        "solve(v - k, x)",
    ],
)
def test_sympys_calculus_warns_where_it_holds_a_name_constant(tmp_path, call):
    body = f"x, k = d.given('x'), d.given('k'); v = d.let('v', x**2); {call}"
    command = "build", write_derivation(tmp_path, body), "--out", tmp_path
    for done, status in ((derive(*command), 0), (derive(*command, "--strict"), 2)):
        assert done.status == status
        assert "cannot see that 'v' depends on 'x'" in done.err and "mine.py:7" in done.err


def test_it_is_still_there_for_what_it_can_see(tmp_path):
    code = "v = d.let('v', x**2); C(diff(v**2, v) + diff(k * v, k) + k.subs(k, x), 3 * v + x)"
    assert evidence_for(code, tmp_path).holds
