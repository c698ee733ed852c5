"""The expression nodes that derivations add to SymPy's."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import sympy as sp
from sympy import Expr, S

from derive.core.errors import DerivationError

if TYPE_CHECKING:
    from derive.core.batch import Batch


class Node(Expr):
    """A real-valued node that SymPy leaves alone."""

    is_commutative = True

    def __new__(cls, *args: Any) -> Any:
        return Expr.__new__(cls, *(sp.sympify(arg, strict=True) for arg in args))

    def _eval_is_real(self) -> bool:
        return True

    def _eval_derivative(self, symbol: Expr) -> Expr:
        raise DerivationError("SymPy's diff cannot see through a batch; use d.diff")

    def _latex(self, printer: Any) -> str:
        owners = (getattr(symbol, "owner", None) for symbol in self.free_symbols)
        return next(filter(None, owners))._typeset(self).strip("$")


class Reduction(Node):
    """`body` reduced over a batch. The batch's size symbol stands for the batch."""

    @property
    def body(self) -> Expr:
        return self.args[0]

    @property
    def batch(self) -> Batch:
        return self.args[1].batch

    def _eval_is_positive(self) -> bool | None:
        return self.body.is_positive or None

    def _eval_is_nonnegative(self) -> bool | None:
        return self.body.is_nonnegative or None


class Mean(Reduction):
    """The one reduction that the calculus handles; the other two are rewritten to it."""


class Total(Reduction):
    """A sum over a batch."""


class Product(Reduction):
    """A product of positive factors over a batch."""


class Iverson(Node):
    """1 where the labels equal a value, else 0."""

    def __new__(cls, labels: Expr, value: Any) -> Any:
        if labels.is_Number:
            return S.One if labels == value else S.Zero
        return super().__new__(cls, labels, value)

    def _eval_is_nonnegative(self) -> bool:
        return True

    def _eval_power(self, exponent: Expr) -> Expr | None:
        return self if exponent.is_positive else None


class Cases(Node):
    """One formula for label +1 and another for label -1."""

    def __new__(cls, labels: Expr, positive: Any, negative: Any) -> Any:
        if labels.is_Number or positive == negative:
            return sp.sympify(negative if labels == -1 else positive)
        return super().__new__(cls, labels, positive, negative)

    def _eval_is_positive(self) -> bool | None:
        return all(branch.is_positive for branch in self.args[1:]) or None

    def _eval_is_nonnegative(self) -> bool | None:
        return all(branch.is_nonnegative for branch in self.args[1:]) or None


class Dot(Node):
    """The inner product of two vector inputs."""


class Transposed(Node):
    """A vector input laid along a matrix's columns."""


class Identity(Node):
    """The identity matrix, for the vector input that is its argument."""


class At(Node):
    """An expression with some symbols given other values, and all that depends on them redone."""

    @classmethod
    def of(cls, expr: Any, values: Mapping[Any, Any]) -> Expr:
        moved = {key: value for key, value in values.items() if key != value}
        for key in moved:
            if not isinstance(key, sp.Symbol):
                raise DerivationError(f"only a symbol can be given a value, not {key!r}")
        if not moved:
            return sp.sympify(expr, strict=True)
        return cls(expr, sp.Tuple(*moved), sp.Tuple(*moved.values()))

    @property
    def values(self) -> dict[Expr, Expr]:
        return dict(zip(self.args[1], self.args[2], strict=True))


class Slope(Node):
    """The derivative of args[0] in args[1]; with args[2], along that direction."""

    @property
    def along(self) -> Expr | None:
        return self.args[2] if len(self.args) > 2 else None


class Root(Node):
    """The value of the symbol args[1] at which args[0] is zero."""


class Argmax(Node):
    """Of the symbols args[1] that together maximise args[0], the one at position args[2]."""


class Unfloored(Node):
    """1 where a quantity is above its floor, else 0: the slope of max(quantity, floor)."""

    def _eval_is_nonnegative(self) -> bool:
        return True

    def _eval_power(self, exponent: Expr) -> Expr | None:
        return self if exponent.is_positive else None


def without_floors(expr: Expr) -> Expr:
    """The formula as it is printed and proved, with every floor out of reach."""
    return expr.xreplace(dict.fromkeys(expr.atoms(Unfloored), S.One))
