"""Keeps floating-point rounding out of formulas."""

import contextlib
import operator
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache
from typing import Any

import sympy as sp
from sympy.core.evalf import evalf_integral, evalf_table
from sympy.core.sympify import converter

from derive.calculus import corrections  # noqa: F401  (before the author builds a formula)
from derive.core.errors import DerivationError
from derive.core.variable import Var
from derive.oracle.reference import DIGITS, Oracle

_MOST_DIGITS = 12


def _exactly(operation: Callable[[Any, Any], Any]) -> tuple[Any, Any]:
    def apply(left: Any, right: Any) -> Any:
        if not all(isinstance(side, int | float) for side in (left, right)):
            return NotImplemented
        if all(isinstance(side, int | Literal) for side in (left, right)):
            value = operation(*(Fraction(getattr(side, "exact", side)) for side in (left, right)))
            if isinstance(value, Fraction):
                return Literal(value)
        return operation(float(left), float(right))

    return apply, lambda right, left: apply(left, right)


class Literal(float):
    """A number typed in a derivation file: a float to Python, and exact to SymPy.

    Without it, `1 + 1e-20` would be 1 before any check could see it.
    """

    exact: Fraction

    def __new__(cls, value: str | int | Fraction) -> "Literal":
        exact = Fraction(value)
        literal = super().__new__(cls, exact)
        literal.exact = exact
        return literal

    def __neg__(self) -> "Literal":
        return Literal(-self.exact)

    __add__, __radd__ = _exactly(operator.add)
    __sub__, __rsub__ = _exactly(operator.sub)
    __mul__, __rmul__ = _exactly(operator.mul)
    __truediv__, __rtruediv__ = _exactly(operator.truediv)
    __pow__, __rpow__ = _exactly(operator.pow)


converter[Literal] = lambda literal: sp.Rational(literal.exact)


def _quadrature(integral: sp.Integral, bits: int, options: Any) -> Any:
    """SymPy's own can miss a peak, and it decides Max(integral, 0) before any check sees that."""
    if integral.free_symbols or not integral.atoms(Var) or len(integral.limits) > 1:
        return evalf_integral(integral, bits, options)
    if (value := _enclosed(integral)) is None:
        raise NotImplementedError
    return value._mpf_, None, min(bits, 3 * DIGITS), None


@lru_cache(maxsize=256)
def _enclosed(integral: sp.Integral) -> Any:
    with contextlib.suppress(ArithmeticError, DerivationError):
        found = Oracle(lambda quantity: quantity.definition).estimate(integral, {})
        if found.error < abs(found.value) * 10.0 ** (1 - DIGITS):
            return found.value
    return None


evalf_table[sp.Integral] = _quadrature


def without_floats(expr: Any) -> Any:
    """Read each float as the short decimal that was typed, and refuse one that was computed."""
    exact = {}
    for number in expr.atoms(sp.Float):
        decimal = f"{float(number):.{_MOST_DIGITS}g}"
        if float(decimal) != float(number):
            raise DerivationError(
                f"{float(number)!r} is a rounded float; write it exactly, "
                "as in sympy.Rational(1, 3), sympy.sqrt(2) or sympy.pi"
            )
        exact[number] = sp.Rational(decimal)
    return expr.xreplace(exact) if exact else expr
