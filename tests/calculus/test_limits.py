"""Limits, with no help from SymPy's."""

import pytest

from derive.calculus.limits import limit
from derive.calculus.work import Stuck
from symbols import SYMBOLS

NAMES = {}
exec(SYMBOLS, NAMES)


def taken(text):
    expr, var, point = eval(text, NAMES)
    return limit(expr, var, NAMES["S"](point), "-" if point == NAMES["oo"] else "+")


@pytest.mark.parametrize(
    ("text", "value"),
    {
        "(x - sin(x)) / x**3, x, 0": "S(1) / 6",
        "1 / x**2 - 1 / sin(x)**2, x, 0": "-S(1) / 3",
        "sqrt(t**2 + t) - t, t, oo": "S.Half",
        "t * (E - (1 + 1 / t)**t), t, oo": "E / 2",
        "cos(x)**(1 / x**2), x, 0": "exp(-S.Half)",
        "(r**k - 1) / k, k, 0": "log(r)",
        "(Phi(x + k) - Phi(x)) / k, k, 0": "phi(x)",
        "t * log(exp(x / t) + exp(k / t)) - t * log(2), t, oo": "(x + k) / 2",
        "t**3 * ((1 - Phi(t)) / phi(t) - 1 / t), t, oo": "-1",
        "t * (atan(t) - pi / 2), t, oo": "-1",
        "acos(1 - x) / sqrt(x), x, 0": "sqrt(2)",
        "gamma(t + S.Half) / gamma(t) / sqrt(t), t, oo": "1",
        "t * (polygamma(0, t) - log(t)), t, oo": "-S.Half",
        "gamma(t) - 1 / t, t, 0": "-EulerGamma",
        "t * floor(1 / t), t, 0": "1",
        "floor(-x) + sign(x), x, 0": "0",
        "log(log(t)), t, oo": "oo",
    }.items(),
)
def test_a_limit(text, value):
    assert taken(text) == eval(value, NAMES)


@pytest.mark.parametrize(
    "text",
    [
        "1 / (1 + t * sin(t)**2), t, oo",
        "t * sin(t), t, oo",
        "atan(tan(t)), t, oo",
        "t - floor(t), t, oo",
        "sign(sin(1 / x)), x, 0",
        "floor(x * sin(1 / x)), x, 0",
        "cos(k / t) * exp(-a * t), t, oo",
        "(exp(a * t) - 1) / t, t, oo",
    ],
)
def test_there_is_none_for_all_values(text):
    with pytest.raises(Stuck):
        taken(text)
