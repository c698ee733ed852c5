"""What SymPy would decide wrongly as a formula is built."""

import pytest
import sympy as sp

from derive.core.graph import free_axes
from symbols import SYMBOLS

NAMES = {}
exec(SYMBOLS, NAMES)


@pytest.mark.parametrize(
    "text",
    [
        "atan(floor(a))",
        "atan(Piecewise((1, x < 1000), (0, True)))",
        "1000 / (ceiling(r) * ceiling(t)) - 1",
        "Abs(Rational(9, 4)**r - 3)",
        "log(erf(300))",
    ],
)
def test_no_sign_is_found_where_none_can_be_seen(text):
    formula = eval(text, NAMES)
    assert not formula.is_positive and not formula.is_zero


@pytest.mark.parametrize(
    ("text", "sign"),
    [
        ("log(erf(30))", -1),
        ("Phi(-40)", 1),
        ("acos(tanh(500))", 1),
        ("loggamma(1 + S(10)**-30)", -1),
    ],
)
def test_a_small_constant_has_its_sign(text, sign):
    assert sp.sign(eval(text, NAMES)) == sign


def test_a_constant_near_a_whole_number_is_not_rounded_to_it():
    assert eval("floor(Phi(50)), floor(log(8) / log(2)), ceiling(-exp(-500))", NAMES) == (0, 3, 0)
    assert isinstance(eval("floor(erf(300))", NAMES), sp.floor)


def test_cases_stay_inside_a_mean_in_an_integrand():
    integral = eval("Integral(B.mean(Piecewise((1, s > x), (0, True))), (x, 0, 1))", NAMES)
    assert not free_axes(integral)


def test_a_name_is_no_constant_of_an_integral():
    v, x = eval("d.let('v', exp(-x)), x", NAMES)
    area = sp.Integral(v, (x, 0, 1))
    assert set(sp.Max(area, v / 2).args) == {area, v / 2}


def test_other_formulas_are_left_to_sympy():
    x = sp.Symbol("x", real=True)
    assert sp.floor(x).is_integer and sp.sign(x).is_integer
    assert sp.Integral(2 * sp.Piecewise((x, x > 0), (1, True)), (x, 0, 1)).function.is_Piecewise
    assert str(sp.sin(1).evalf(30)) == "0.841470984807896506652502321630"
    assert sp.log(-2).evalf(5).is_real is False
    assert sp.exp(x).evalf(5, subs={x: 1}) == sp.E.evalf(5)
