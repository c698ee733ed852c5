"""Every view of a function in ball arithmetic agrees with mpmath's form of it."""

import pytest
import sympy as sp
from flint import acb, arb, arb_series, ctx
from mpmath import mp, mpf

from derive.balls import formula as forms
from derive.balls.functions import FUNCTIONS
from derive.balls.spans import Span
from derive.balls.values import value
from derive.functions import PUBLIC, betaincinv, gammaincinv
from derive.functions.incomplete import betainc_slope, gammainc_slope
from derive.functions.student import student_quantile, student_slope
from derive.oracle import special
from derive.oracle.enclosure import to_ball

NO_BOUND = {gammaincinv, betaincinv, gammainc_slope, betainc_slope, student_quantile, student_slope}
HEADS = [head for head in PUBLIC if head not in NO_BOUND]


@pytest.fixture(autouse=True)
def digits():
    with mp.workdps(50), ctx.workprec(120):
        yield


def arguments(head):
    others = [2, 3, 0.125][: len(PUBLIC[head].domain) - 1]
    return others, 1.375 if head is sp.acosh else 0.375


def holds(ball, number):
    return abs(ball - to_ball(mpf(number))) < 1e-25


@pytest.mark.parametrize("head", HEADS, ids=lambda head: head.__name__)
def test_a_function(head):
    others, x = arguments(head)

    def exactly(x):
        return special.FUNCTIONS[head](*map(mpf, others), mpf(x))

    assert holds(value(head, *map(arb, others), arb(x)), exactly(x))
    if head is not sp.atan2:
        formula = forms.call(head, *others, forms.X)
        assert holds(forms.range_over(formula, Span.of(x)).ball, exactly(x))
        wide = forms.range_over(formula, Span(arb(x - 0.125), arb(x + 0.125)))
        assert all(wide.low <= to_ball(exactly(x + k / 16)) <= wide.high for k in (-1, 0, 1))
        slope = forms.range_over(forms.slope(formula), Span.of(x)).ball
        assert holds(slope, mp.diff(exactly, x))
    if PUBLIC[head].smoothness == "smooth" and head is not sp.beta and head is not sp.binomial:
        series = value(head, *map(arb, others), arb_series([x, 1], prec=4))
        assert all(holds(series[k], term) for k, term in enumerate(mp.taylor(exactly, x, 3)))


def test_a_primitive_has_a_slope():
    assert all(bool(function.span) == bool(function.slope) for function in FUNCTIONS.values())


@pytest.mark.parametrize("head", [sp.log, sp.loggamma, sp.floor, sp.Abs])
def test_there_is_no_value_off_the_axis_around_a_cut_or_a_kink(head):
    assert not forms.value_at(forms.call(head, forms.X), acb(arb(0, 1), arb(0, 1))).is_finite()


def test_a_series_has_no_terms_on_a_kink():
    assert value(sp.Abs, arb_series([-2, 1], prec=3)).coeffs() == [2, -1]
    assert not value(sp.Abs, arb_series([0, 1], prec=3)).is_finite()
