"""What only a printed formula holds."""

from sympy import Expr

from derive.core import nodes
from derive.core.entries import Claim, Equation
from derive.core.symbols import Auxiliary, Quantity


class Bit(nodes.Node):
    """Labels as 0 or 1, which is how they print under that coding."""


class BetweenEnds(nodes.Node):
    """The antiderivative args[0], as its variable args[1] goes from args[2] to args[3]."""

    @property
    def binder(self) -> nodes.Binder:
        return nodes.Binder((self.args[1],), self.args[2:])


class PartialDerivative(Auxiliary):
    """A derivative that the working needs and the author did not name. It prints as `slope`.

    Its definition is the calculus's own result for it.
    """

    slope: nodes.Slope


def typed_side(equation: Equation) -> Expr:
    """What its working starts from."""
    return equation.left if isinstance(equation, Claim) else equation.definition


def slope_behind(expr: Expr) -> nodes.Slope | None:
    """The derivative that a name stands for, if it stands for one."""
    if isinstance(expr, PartialDerivative):
        return expr.slope
    is_slope = isinstance(expr, Quantity) and isinstance(expr.definition, nodes.Slope)
    return expr.definition if is_slope else None


def subject_of(expr: Expr) -> Expr:
    """What is differentiated, however many times."""
    while (slope := expr if isinstance(expr, nodes.Slope) else slope_behind(expr)) is not None:
        expr = slope.args[0]
    return expr


def without_bits(expr: Expr) -> Expr:
    return expr.replace(Bit, lambda labels: (1 + labels) / 2)


def is_call(expr: Expr) -> bool:
    """Whether it reads as a named function applied to its arguments."""
    if not isinstance(expr, nodes.At):
        return False
    inner = expr.args[0]
    return isinstance(inner, Quantity) and expr.values.keys() <= set(inner.parameters)


def has_derivatives(expr: Expr) -> bool:
    """Whether it prints with a derivative sign."""
    names = (name for name in expr.atoms(Quantity) if not name.tex)
    return expr.has(nodes.Slope) or any(slope_behind(name) is not None for name in names)
