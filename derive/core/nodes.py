"""The expression nodes that derivations add to SymPy's."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import sympy as sp
from sympy import Expr, S

from derive.core.errors import DerivationError
from derive.core.indices import Axis, Range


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
        return next(filter(None, owners)).typeset(self).strip("$")


class Reduction(Node):
    """`body` reduced over a range, whose index it binds. args[1] is the range's marker."""

    @property
    def body(self) -> Expr:
        return self.args[0]

    @property
    def range(self) -> Range:
        return self.args[1].range

    @property
    def size(self) -> Expr:
        return self.range.size

    def _eval_is_positive(self) -> bool | None:
        return self.body.is_positive or None

    def _eval_is_nonnegative(self) -> bool | None:
        return self.body.is_nonnegative or None


class Mean(Reduction):
    """The reduction that the calculus handles; sums and products are rewritten to it."""


class Total(Reduction):
    """A sum over a range."""


class Product(Reduction):
    """A product of positive factors over a range."""


class Largest(Reduction):
    """The largest value over a range."""


class LogSum(Reduction):
    """The logarithm of the sum of exp(body) over a range. Only generated code uses it."""

    def _eval_is_positive(self) -> None:
        return None

    _eval_is_nonnegative = _eval_is_positive


class Read(Node):
    """args[0], with the indices args[1] standing at the positions args[2]."""

    def __new__(cls, expr: Expr, indices: Any, targets: Any) -> Any:
        own = getattr(expr, "axes", None)
        pairs = zip(indices, targets, strict=True)
        moves = [(i, to) for i, to in pairs if i != to and (own is None or i.axis in own)]
        if not moves or expr.is_Number:
            return expr
        moves.sort(key=lambda move: move[0].axis)
        return super().__new__(cls, expr, *(sp.Tuple(*side) for side in zip(*moves, strict=True)))

    @classmethod
    def of(cls, expr: Expr, moves: Mapping[Axis, Expr]) -> Expr:
        return cls(expr, [axis.position for axis in moves], moves.values())

    @property
    def moves(self) -> dict[Axis, Expr]:
        return {i.axis: to for i, to in zip(self.args[1], self.args[2], strict=True)}

    @property
    def positions(self) -> tuple[Expr, ...]:
        """Where a symbol is read, for each of its dimensions."""
        return tuple(self.moves.get(axis, axis.position) for axis in self.args[0].dimensions)

    def _eval_is_positive(self) -> bool | None:
        return self.args[0].is_positive or None

    def _eval_is_nonnegative(self) -> bool | None:
        return self.args[0].is_nonnegative or None

    def _eval_is_negative(self) -> bool | None:
        return self.args[0].is_negative or None


class Delta(Node):
    """1 where two positions on one axis coincide, else 0."""

    def __new__(cls, first: Expr, second: Expr) -> Any:
        return S.One if first == second else super().__new__(cls, *sp.ordered((first, second)))

    def _eval_is_nonnegative(self) -> bool:
        return True

    def _eval_power(self, exponent: Expr) -> Expr | None:
        return self if exponent.is_positive else None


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


def membership(members: Range, position: Expr | None = None) -> Expr:
    """1 where the range's own index, or `position`, stands on one of its members."""
    moves = {members.axis.base: members.axis.position if position is None else position}
    return sp.Mul(*(Iverson(Read.of(y, moves), value) for y, value in members.conditions))


def without_floors(expr: Expr) -> Expr:
    """The formula as it is printed and proved, with every floor out of reach."""
    return expr.xreplace(dict.fromkeys(expr.atoms(Unfloored), S.One))
