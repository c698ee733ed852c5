"""Quadrature finds all the mass, or says that it may not have."""

import pytest
import sympy as sp
from mpmath import mp, mpf
from sympy import Abs, Integral, Max, Piecewise, Rational, cos, exp, log, oo, pi, sin, sqrt

from derive import Derivation, Phi, Phi_inv, gammainc, partial, phi, sigmoid
from derive.oracle.reference import Oracle
from derive.oracle.special import Unreliable

d = Derivation("integrals")
x, k = d.given("x"), d.given("k")
TINY = Rational(1, 10**20)
WINDOW = Piecewise((1, (x > 3) & (x < Rational(31, 10))), (0, True))

QUICK = {
    "far peak": (phi(x) + phi(x - 900), -oo, oo, 2),
    "narrow peak": (phi(x) + 1000 * phi(1000 * (x - 3)), -oo, oo, 2),
    "window": (WINDOW, 0, 10, Rational(1, 10)),
    "kink": (Abs(x - Rational(1, 3)), 0, 1, Rational(5, 18)),
    "heavy tail": (1 / (1 + x**2), -oo, oo, pi),
    "singular end": (1 / sqrt(1 - x), 0, 1, 2),
    "far tail": (phi(x), 14, oo, sp.erfc(14 / sqrt(2)) / 2),
    "quantile": (Phi_inv(1 - x) ** 2, 0, 1, 1),
}
MORE = {
    "faint peak": (phi(x) + TINY * 1000 * phi(1000 * (x - 3)), -oo, oo, 1 + TINY),
    "distant peak": (phi(x - 10**9), -oo, oo, 1),
    "wide peak": (phi(x / 10**12), -oo, oo, 10**12),
    "peak at an end": (10**9 * exp(-(10**9) * x), 0, 1, 1),
    "curved kink": (Max(2 - x**2, 0), -oo, oo, 8 * sqrt(2) / 3),
    "steps": (sp.floor(x), 0, Rational(7, 2), Rational(9, 2)),
    "arcsine": (1 / sqrt(1 - x**2), -1, 1, pi),
    "small shape": (x ** Rational(-99, 100) * exp(-x), 0, oo, sp.gamma(Rational(1, 100))),
    "logarithm": (log(x) ** 2, 0, 1, 2),
    "inner pole": (log(Abs(x)), -1, 1, -2),
    "removable": (x / (exp(x) - 1), 0, oo, pi**2 / 6),
    "Gumbel": (exp(-x - exp(-x)), -oo, oo, 1),
    "log-normal": (phi(log(x)), 0, oo, sqrt(sp.E)),
    "logistic": (x**2 * sigmoid(x) * (1 - sigmoid(x)), -oo, oo, pi**2 / 3),
    "score": (Phi(x) * (1 - Phi(x)), -oo, oo, 1 / sqrt(pi)),
    "entropy": (-phi(x) * log(phi(x)), -oo, oo, log(2 * pi * sp.E) / 2),
    "wave": (cos(3 * x) * phi(x), -oo, oo, exp(-Rational(9, 2))),
    "sinc": (sin(x) / x, 0, 1, sp.Si(1)),
    "Student": ((1 + x**2 / 3) ** -2, -oo, oo, pi * sqrt(3) / 2),
    "sech": (1 / sp.cosh(x), -oo, oo, pi),
    "slope": (partial(Phi(x) + Phi(x - 70), x), -oo, oo, 2),
    "gamma CDF": (gammainc(Rational(3, 2), x) * exp(-x), 0, oo, 1 / sqrt(8)),
    "beta CDF": (
        sp.betainc_regularized(Rational(5, 2), Rational(1, 2), 0, x),
        0,
        1,
        Rational(1, 6),
    ),
    "backwards": (x, 1, 0, -Rational(1, 2)),
}


def estimate(expr, point=None):
    return Oracle(lambda quantity: quantity.definition).estimate(expr, point or {})


@pytest.mark.parametrize(
    "name", [*QUICK, *(pytest.param(name, marks=pytest.mark.thorough) for name in MORE)]
)
def test_all_the_mass_is_found(name):
    body, low, high, wanted = (QUICK | MORE)[name]
    got = estimate(Integral(body, (x, low, high))).value
    with mp.workdps(40):
        assert abs(got / mpf(str(sp.N(wanted, 40))) - 1) < mpf(10) ** -25


def test_a_finite_difference_follows_a_moving_kink():
    slope = estimate(partial(Integral(Abs(x - k), (x, 0, 1)), k), {k: 0.125})
    assert abs(slope.value + 0.75) < 1e-25


@pytest.mark.parametrize(
    ("body", "low", "high"),
    [
        (1 / x**2, -1, 2),
        (phi(x) + TINY**2 / x, 1, oo),  # it diverges, but far below the digits that are compared
        (Integral(phi(x - k), (k, 0, 1)), 0, 1),
    ],
)
def test_without_a_bound_there_is_no_value(body, low, high):
    with pytest.raises(Unreliable, match="may miss mass"):
        estimate(Integral(2 * body, (x, low, high)))
