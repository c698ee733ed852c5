"""What only a printed formula holds."""

from enum import StrEnum

from sympy import Expr
from sympy.core.symbol import Str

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


class Operator(StrEnum):
    WHOLE = "whole"  # a formula, and the indices that it is printed without
    ENTRY = "entry"  # a matrix or vector, and where it is read
    PRODUCT = "product"
    BRACKETS = "brackets"
    ENTRYWISE = "entrywise"
    TRANSPOSE = "transpose"
    INVERSE = "inverse"
    TRACE = "trace"
    DETERMINANT = "det"
    LOG_DETERMINANT = "logdet"
    DIAGONAL = "diag"
    IDENTITY = "identity"
    ONES = "ones"


class Written(nodes.Node):
    """The operator that is its last argument, applied to the others."""

    @classmethod
    def of(cls, operator: Operator, *parts: Expr) -> Expr:
        return cls(*parts, Str(operator.value))

    @property
    def operator(self) -> Operator:
        return Operator(self.args[-1].name)

    @property
    def parts(self) -> tuple[Expr, ...]:
        return self.args[:-1]

    @property
    def is_identity(self) -> bool:
        return self.operator is Operator.IDENTITY

    def varies_along(self, axes_of: nodes.AxesOf) -> nodes.Axes:
        if self.operator is Operator.WHOLE:
            return axes_of(self.parts[0]) - {position.axis for position in self.parts[1:]}
        return nodes.NO_AXES.union(*map(axes_of, self.parts))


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
