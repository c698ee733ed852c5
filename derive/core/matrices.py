"""The nodes that need a whole matrix at once. A product or a trace is a sum over indices."""

from typing import Any

import sympy as sp
from sympy import Expr

from derive.core.graph import free_axes
from derive.core.indices import Axis
from derive.core.nodes import Argmax, Axes, AxesOf, Node, Root, symbol_of
from derive.core.variable import Structure


class OfMatrix(Node):
    """Of the square matrix args[0], whose rows and columns have the indices args[1] and args[2].

    Any other index of args[0] makes a stack of them.
    """

    @property
    def body(self) -> Expr:
        return self.args[0]

    @property
    def bound_axes(self) -> tuple[Axis, ...]:
        return self.args[1].axis, self.args[2].axis

    @property
    def axes(self) -> Axes:
        return free_axes(self)

    @property
    def given_structure(self) -> Structure | None:
        """The domain of the matrix, if it is a symbol."""
        symbol = symbol_of(self.body)
        if (structure := getattr(symbol, "structure", None)) is None:
            return None
        own = getattr(self.body, "positions", None) or [a.position for a in symbol.dimensions]
        return structure if {*own[-2:]} == {*self.args[1:]} else None

    def varies_along(self, axes_of: AxesOf) -> Axes:
        return axes_of(self.body).difference(self.bound_axes)

    def _sympystr(self, printer: Any) -> str:
        return f"{type(self).__name__.lower()}({printer.doprint(self.body)})"

    def _latex(self, printer: Any) -> str:
        return self.args[1].owner.typeset(self).strip("$")


class Inverse(OfMatrix):
    """Its entries have the indices of the matrix, and are read elsewhere as a symbol's are."""

    @property
    def structure(self) -> Structure | None:
        return self.given_structure

    @property
    def dimensions(self) -> tuple[Axis, ...]:
        return (*sorted(self.axes.difference(self.bound_axes)), *self.bound_axes)

    def varies_along(self, axes_of: AxesOf) -> Axes:
        return axes_of(self.body).union(self.bound_axes)


class Determinant(OfMatrix):
    def _eval_is_positive(self) -> bool | None:
        return self.given_structure is Structure.PositiveDefinite or None


class LogDeterminant(OfMatrix):
    """The logarithm of the determinant's absolute value. Only generated code uses it."""


class DeterminantSign(OfMatrix):
    """Only generated code uses it."""


class ArrayRoot(Root):
    """The array args[1] at which every entry of args[0] is zero. The two have the same axes."""


class Optimum(Argmax):
    """A maximum over arrays, or under constraints: args[0] holds the objective, and then those."""

    def varies_along(self, axes_of: AxesOf) -> Axes:
        return self.args[1][self.args[2]].axes


def has_matrices(expr: sp.Basic) -> bool:
    """Whether the author used one of its axes in a matrix."""
    axes = (axis for var in expr.free_symbols for axis in getattr(var, "axes", ()))
    return expr.has(OfMatrix) or any(axis.base.in_matrices for axis in axes)
