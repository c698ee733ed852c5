"""Coefficients, and what quadrature makes of a level that is more than a parabola."""

import sympy as sp

from derive.calculus.polynomials import coefficients, quadratic_in
from derive.codegen.passes.quadrature.landmarks import Landmarks

x, a = sp.symbols("x a", real=True)


def test_what_is_constant_stays_whole():
    assert coefficients((x + (a - 1) ** 2) * x**2, x) == [0, 0, (a - 1) ** 2, 1]
    assert quadratic_in((x + a) ** 2, x) == [a**2, 2 * a, 1]


def test_what_is_no_parabola():
    cases = sp.Piecewise((x, x > a), (0, True))
    for other in (x**3, x * (x + a) ** 2, sp.exp(x), 1 / x, cases, *cases.args, x > a):
        assert quadratic_in(other, x) is None


def test_a_quartic_term_neither_hides_the_bell_nor_goes_unmarked():
    found = Landmarks(-(x**2) / 2 - (x - a) ** 4, sp.S.One, x)
    assert found.bell
    assert len(found.marks) > 1 or not found.is_complete
