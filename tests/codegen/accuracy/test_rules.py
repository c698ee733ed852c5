"""Each exact rule is put to the prover, and each series' bound to the oracle."""

import pytest
import sympy as sp
from mpmath import mp

from derive import Derivation
from derive.authoring.derivation import record_of
from derive.codegen.passes.accuracy.differences import POWER_RULES, power_rule
from derive.codegen.passes.accuracy.taylor import RELATIVE_ERROR, NoSeries, T, polynomial
from derive.codegen.passes.primitives import Intermediate
from derive.functions import RECORDS
from derive.functions.record import Primitive
from derive.verify.proof import proves
from derive.verify.verifier import Verifier

D = Derivation("rules")
REAL, OTHER = D.given("a"), D.given("b")
POSITIVE, SECOND = (D.given(name, sp.Interval.open(0, sp.oo)) for name in "pq")
GRAPH = Verifier(record_of(D)).graph


def spelled(expr):
    expr = expr.replace(Intermediate, lambda part: part)
    while calls := expr.atoms(Primitive):
        expr = expr.xreplace({call: call.spelled_out() for call in calls})
    return expr


def is_zero(gap):
    return proves(GRAPH, spelled(gap), sp.S.Zero)


def stays_zero(gap, variable):
    """A smooth function with no slope, which is 0 where the variable is."""
    start = spelled(gap).xreplace({variable: sp.S.Zero})
    return is_zero(start) and is_zero(spelled(gap).diff(variable))


def with_rule(field):
    return pytest.mark.parametrize(
        "record", [x for x in RECORDS.values() if getattr(x, field)], ids=lambda x: x.head.__name__
    )


def others(record):
    return [sp.S.One] * (len(record.domain) - 1)


@pytest.mark.parametrize("n", [sp.S.Half, -sp.S.Half, sp.S(2), sp.S(4), sp.S(-1), sp.S(-2), REAL])
def test_a_difference_of_powers_is_exact(n):
    low, high = POSITIVE, POSITIVE + SECOND**2
    assert is_zero(power_rule(n).difference(low, high, SECOND**2, n) - (high**n - low**n))


def test_every_rule_for_powers_is_tried():
    exponents = sp.S.Half, sp.S(2), sp.S(-1), REAL
    assert tuple(map(power_rule, exponents)) == POWER_RULES


@with_rule("difference")
def test_a_difference_is_exact(record):
    low, width = (REAL, OTHER) if record.domain[-1].contains(0) else (1 + POSITIVE, SECOND)
    call = lambda x: record.head(*others(record), x)  # noqa: E731
    gap = (
        record.difference(*others(record), low, low + width, width) - call(low + width) + call(low)
    )
    assert is_zero(gap) or stays_zero(gap, width)


@with_rule("addition")
def test_an_addition_theorem_is_exact(record):
    assert is_zero(record.addition(POSITIVE, SECOND) - record.head(POSITIVE + SECOND))


@with_rule("far")
def test_a_far_form_is_exact(record):
    for side in (1, -1)[: 1 + (record.domain[-1] == sp.S.Reals)]:
        arguments = *others(record), side * (1 + POSITIVE)
        gap = record.far(*arguments, side)[0] - record.head(*arguments)
        assert is_zero(gap) or stays_zero(gap, POSITIVE)


@pytest.mark.parametrize(
    "formula",
    [
        sp.exp(T) - 1 - T,
        (T - sp.sin(T)) / (T - sp.tan(T)),
        1 / T - 1 / sp.log(1 + T),
        sp.log(1 + sp.exp(T)) - sp.log(2) - T / 2,
        (1 + T) ** sp.Rational(1, 3) - 1,
        sp.loggamma(2 + T),
        1 / (1 - 3 * T),
    ],
    ids=str,
)
@mp.workdps(60)
def test_a_series_is_within_its_bound_out_to_its_radius(formula):
    found, true = polynomial(formula, sp.Rational(1, 4)), sp.lambdify(T, formula, "mpmath")
    for t in (mp.mpf(found.radius) * share for share in (-1, -0.3, 0.001, 1)):
        terms = [
            mp.mpf(c.p) / c.q * t ** (k + found.order) for k, c in enumerate(found.coefficients)
        ]
        rounding = sum(map(abs, terms)) * 2.0**-53  # of the coefficients
        assert abs(sum(terms) - true(t)) < RELATIVE_ERROR * abs(true(t)) + rounding


@pytest.mark.parametrize("formula", [sp.sqrt(T), sp.log(T), abs(T), 1 / (1 - 1000 * T)], ids=str)
def test_no_series_is_given_without_a_bound(formula):
    with pytest.raises(NoSeries):
        polynomial(formula, sp.Rational(1, 4))
