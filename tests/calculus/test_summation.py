"""Sums over whole numbers: closed forms, their near misses, and series that diverge."""

import random

import pytest
import sympy as sp
from mpmath import mp

from derive import Derivation
from derive.authoring.derivation import record_of
from derive.calculus.worksheet import Worksheet
from derive.core.summation import Summation
from derive.oracle.series import terms_of
from support import derive, import_file, write_derivation
from symbols import evidence_for

MORE = """j, i, N = (d.given(name, S.Naturals0) for name in "jiN")
h, v = d.given("h", Interval(0, 1)), d.given("v", Interval.open(-1, 1))
"""
# The term, its ends, and the sum.
KNOWN = [
    ("(j - N * h)**2 * binomial(N, j) * h**j * (1 - h)**(N - j)", "0, N", "N * h * (1 - h)"),
    ("binomial(n, j) * x**j * k**(n - j)", "0, n", "(x + k)**n"),
    ("j * binomial(n, j) * x**j", "1, n", "n * x * (1 + x)**(n - 1)"),
    ("x**j", "0, n - 1", "(1 - x**n) / (1 - x)"),
    ("j * p**j", "1, n", "p * (1 - (n + 1) * p**n + n * p**(n + 1)) / (1 - p)**2"),
    ("v**j", "0, oo", "1 / (1 - v)"),
    ("j**2 * p**(j - 1) * (1 - p)", "1, oo", "(1 + p) / (1 - p)**2"),
    ("p**j", "n, oo", "p**n / (1 - p)"),
    ("(j / r - 1)**2 * r**j * exp(-r) / factorial(j)", "0, oo", "1 / r"),
    ("r**j / factorial(j) / (j + 1)", "0, oo", "(exp(r) - 1) / r"),
    ("j**3", "1, n", "(n * (n + 1) / 2)**2"),
    ("1 / (j * (j + 1))", "1, n", "n / (n + 1)"),
    ("1 / j**2", "1, oo", "pi**2 / 6"),
    ("(-1)**(j + 1) / j", "1, oo", "log(2)"),
    ("(-1)**j * x**(2 * j + 1) / factorial(2 * j + 1)", "0, oo", "sin(x)"),
    ("j * binomial(j + r - 1, j) * p**j * (1 - p)**r", "0, oo", "r * p / (1 - p)"),
    ("j * binomial(n, j) * beta(j + r, n - j + t) / beta(r, t)", "0, n", "n * r / (r + t)"),
    ("binomial(n, j)**2", "0, n", "binomial(2 * n, n)"),
    ("binomial(j, N) * r**j / factorial(j)", "0, oo", "exp(r) * r**N / factorial(N)"),
    ("(r / 2)**(2 * j) / factorial(j)**2", "0, oo", "besseli(0, r)"),
    ("log(j + 1) - log(j)", "1, n", "log(n + 1)"),
    ("Sum(i, (i, 0, j))", "0, n", "n * (n + 1) * (n + 2) / 6"),
    ("sqrt(j)", "0, n + 1", "Sum(sqrt(j - 1), (j, 1, n + 1)) + sqrt(n + 1)"),
    ("x**j / factorial(j)", "0, 3", "1 + x + x**2 / 2 + x**3 / 6"),
]


@pytest.mark.thorough(every=12)
@pytest.mark.parametrize(("term", "ends", "value"), KNOWN)
def test_a_sum_is_proved_and_one_without_a_term_is_refuted(term, ends, value, tmp_path):
    total = f"Sum({term}, (j, {ends}))"
    assert evidence_for(f"{MORE}C({total}, {value})", tmp_path).status == "proved"
    short = f"Sum({term}, (j, 1 + {ends}))"
    if not term.startswith(("j * binomial(j", "j * binomial(n, j) * b", "Sum", "sqrt")):
        assert evidence_for(f"{MORE}C({short}, {value})", tmp_path).status == "refuted"


@pytest.mark.parametrize(
    "claim",
    [
        "Sum(x**j, (j, 0, oo)), 1 / (1 - x)",
        "Sum(h**j, (j, 0, oo)) * (1 - h), 1, numeric=True",
        "Sum((-1)**j, (j, 0, oo)), S.Half",
        "Sum(1 / j, (j, 1, oo)), EulerGamma",
        "Sum(j, (j, 3, N)), N * (N + 1) / 2 - 3",
    ],
)
def test_a_series_that_may_diverge_or_be_empty_is_not_proved(claim, tmp_path):
    assert not evidence_for(f"{MORE}C({claim})", tmp_path).holds


def test_an_end_that_may_not_be_whole_is_refused(tmp_path):
    assert "x may not be one" in str(evidence_for(f"{MORE}C(Sum(j, (j, 0, x)), 1)", tmp_path))


def test_the_oracle_finds_a_second_peak_behind_tiny_terms():
    def mixture(j):
        return sum(mp.exp(-rate) * mp.mpf(rate) ** j / mp.factorial(j) for rate in (1, 600))

    assert float(sum(terms_of(mixture, mp.zero, mp.inf, 15))) == pytest.approx(2, rel=1e-12)


@pytest.mark.thorough(every=4)
@pytest.mark.parametrize("seed", range(8))
def test_the_closed_form_of_a_random_sum_is_its_value(seed):
    rng, d = random.Random(seed), Derivation("sums")
    j, n = d.given("j", sp.S.Naturals0), d.given("n", sp.S.Naturals)
    p, r = d.given("p", sp.Interval.open(0, 1)), d.given("r", sp.Interval.open(0, sp.oo))
    choose, fact = sp.binomial, sp.factorial
    finite = [1, p**j, choose(n, j) * r**j, choose(n + 1, j) * p ** (n - j), choose(n, j) ** 2]
    endless = [(-p) ** j, r**j / fact(j + 1), choose(j + r, j) * p**j, r**j / fact(j) ** 2]
    weights = [1, j, (j - r) ** 2, j**3, 1 / (j + 1), j / (j + 2), 1 / (j + 1) / (j + 3)]
    sums = {}
    for k in range(12):
        high = rng.choice([n, sp.oo])
        term = rng.choice(weights) * rng.choice(finite if high == n else endless)
        limits = j, rng.choice([0, 1, 2]), high
        sums[d.let(f"s{k}", sp.Sum(term, limits))] = sp.sympify(term), limits
    sheet = Worksheet(record_of(d))
    closed = [name for name in sums if not sheet.result(name).has(Summation)]
    assert len(closed) >= 5
    for name in closed:
        for count in (1, 2, 5):
            term, (_, low, high) = sums[name]
            point = {n: count, p: sp.Rational(1, 5), r: sp.Rational(7, 4)}
            last = count if high == n else 45
            direct = sum(term.xreplace({**point, j: sp.S(k)}).n(20) for k in range(low, last + 1))
            found = sheet.result(name).xreplace({k: sp.S(x) for k, x in point.items()}).n(30)
            assert float(found) == pytest.approx(float(direct), abs=1e-13), (term, low, count)


def test_a_sum_prints_its_working_and_becomes_code(tmp_path):
    body = """
    j, n, g = d.given("j", S.Naturals0), d.given("n", S.Naturals), d.given("g", Interval(0, 1))
    d.export("horizon", [g, n], [d.let("G", Sum(g**j, (j, 0, n - 1)))])
    d.export("few", [g], [d.let("P", Sum(g**j / j, (j, 1, 3)))])
    d.let("mean", Sum(j * binomial(n, j) * g**j * (1 - g) ** (n - j), (j, 0, n)))
    """
    outcome = derive("build", write_derivation(tmp_path, body), "--out", tmp_path)
    assert outcome.status == 0, outcome
    module = import_file(tmp_path / "generated/mine.py")
    assert [module.horizon(0.5, 3), module.horizon(1, 3)] == pytest.approx([1.75, 3])
    assert module.few(1) == pytest.approx(11 / 6)
    working = (tmp_path / "tex/mine/mean.steps.tex").read_text("utf-8")
    assert r"\sum_{j=0}^{n - 1} \binom{n - 1}{j}" in working and "binomial theorem" in working
