"""The expression nodes that derivations add to SymPy's.

A node declares its structure here: what it binds, along which axes it varies, where it is linear,
and to which families it belongs. What it means is up to each stage's `RuleTable`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar, NamedTuple

import sympy as sp
from sympy import Expr, S

from derive.core.errors import DerivationError
from derive.core.indices import Axis, Range, Size

Axes = frozenset[Axis]
NO_AXES: Axes = frozenset()
AxesOf = Callable[..., Axes]  # of a part, and of any symbols that stand for plain scalars in it


class Binder(NamedTuple):
    """The symbols to which a node gives its own meaning inside its first argument."""

    symbols: tuple[Expr, ...] = ()
    outside: tuple[Expr, ...] = ()  # what else the node depends on, which the binding leaves free

    def inner_axes(self, body: Expr, axes_of: AxesOf) -> Axes:
        return axes_of(body, *(var for var in self.symbols if not var.axes))


class Node(Expr):
    """A real-valued node that SymPy leaves alone."""

    is_commutative = True
    # The arguments in which it is linear, taken together. A sign or a factor passes through those.
    linear_in: ClassVar[tuple[int, ...]] = ()
    # Whether its indices cannot be moved in its arguments, so that it is read as a symbol is.
    is_read_whole: ClassVar[bool] = False
    # Whether its sign in print reaches to the end of a term, as that of a sum does.
    is_open_ended: ClassVar[bool] = False
    # About how often one numerical value of it takes a value of its first argument.
    evaluations: ClassVar[int] = 1

    def __new__(cls, *args: Any) -> Any:
        return Expr.__new__(cls, *(sp.sympify(arg, strict=True) for arg in args))

    @property
    def binder(self) -> Binder:
        return Binder()

    @property
    def bound_axes(self) -> tuple[Axis, ...]:
        """The indices that it runs through in its first argument."""
        return ()

    def varies_along(self, axes_of: AxesOf) -> Axes:
        return axes_from_parts(self, axes_of)

    def through(self, change: Callable[[Expr], Expr]) -> Expr:
        """This node, with a linear map applied to the arguments in which it is linear."""
        parts = (change(arg) if k in self.linear_in else arg for k, arg in enumerate(self.args))
        return self.func(*parts)

    def _eval_is_real(self) -> bool:
        return True

    def _eval_derivative(self, symbol: Expr) -> Expr:
        raise DerivationError("SymPy's diff cannot see through a batch; use d.diff")

    def _latex(self, printer: Any) -> str:
        owners = (getattr(symbol, "owner", None) for symbol in self.free_symbols)
        return next(filter(None, owners)).typeset(self).strip("$")


class Accumulation(Node):
    """Sums or integrates its first argument over the values of the symbols that it binds."""

    evaluations = 600


class Instruction(Node):
    """Asks for something to be worked out. Its result is printed, and then the working."""


class Solution(Instruction):
    """The value of an unknown that it binds, which only a search finds numerically."""


# With SymPy's own nodes of those kinds.
ACCUMULATIONS = (Accumulation, sp.Integral)
INSTRUCTIONS = (Instruction, sp.Limit)


class Indicator(Node):
    """0 or 1, and flat wherever it has a slope."""

    def _eval_is_nonnegative(self) -> bool:
        return True

    def _eval_power(self, exponent: Expr) -> Expr | None:
        return self if exponent.is_positive else None


class Reduction(Node):
    """`body` reduced over a range, whose index it binds. args[1] is the range's marker."""

    is_open_ended = True
    keeps_sign = False  # whether it is positive if each term is, and not negative if none is

    @property
    def body(self) -> Expr:
        return self.args[0]

    @property
    def range(self) -> Range:
        return self.args[1].range

    @property
    def size(self) -> Expr:
        return self.range.size

    @property
    def bound_axes(self) -> tuple[Axis, ...]:
        return (self.range.axis,)

    def varies_along(self, axes_of: AxesOf) -> Axes:
        return super().varies_along(axes_of) - {self.range.axis}

    def _eval_is_positive(self) -> bool | None:
        return (self.keeps_sign and self.body.is_positive) or None

    def _eval_is_nonnegative(self) -> bool | None:
        return (self.keeps_sign and self.body.is_nonnegative) or None


class Mean(Reduction):
    """The reduction that the calculus handles; sums and products are rewritten to it."""

    linear_in = (0,)
    keeps_sign = True


class Total(Reduction):
    """A sum over a range."""

    linear_in = (0,)
    keeps_sign = True


class Tally(Total):
    """The number of terms in a mean with a condition. There must be one."""

    linear_in = ()  # type: ignore[assignment]


class Product(Reduction):
    """A product of positive factors over a range."""

    keeps_sign = True


class Largest(Reduction):
    """The largest value over a range."""

    keeps_sign = True


class LogSum(Reduction):
    """The logarithm of the sum of exp(body) over a range. Only generated code uses it."""


class _Signed(Node):
    """A node that has the sign of its first argument."""

    def _eval_is_positive(self) -> bool | None:
        return self.args[0].is_positive or None

    def _eval_is_nonnegative(self) -> bool | None:
        return self.args[0].is_nonnegative or None

    def _eval_is_negative(self) -> bool | None:
        return self.args[0].is_negative or None


class Stopped(_Signed):
    """args[0], which every derivative that an author asks for holds constant."""

    def __new__(cls, expr: Expr) -> Any:
        return expr if expr.is_number or isinstance(expr, Stopped) else super().__new__(cls, expr)


class Read(_Signed):
    """args[0], with the indices args[1] standing at the positions args[2].

    A position is an index, a choice, or a whole number such as 0, size - 1 or index + 1. One that
    may be beyond the ends stands under a condition that it is not.
    """

    linear_in = (0,)

    def __new__(cls, expr: Expr, indices: Any, targets: Any) -> Any:
        own = getattr(expr, "axes", None)
        pairs = _upper(expr, dict(zip(indices, targets, strict=True))).items()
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
    def present(self) -> Any:
        """The condition that this entry of an input is neither ignored nor masked."""
        return self.args[0].present.xreplace({self.args[0]: self})

    @property
    def positions(self) -> tuple[Expr, ...]:
        """Where a symbol is read, for each of its dimensions."""
        return tuple(self.moves.get(axis, axis.position) for axis in self.args[0].dimensions)

    def varies_along(self, axes_of: AxesOf) -> Axes:
        moves = self.moves
        return NO_AXES.union(*(axes_of(moves.get(a, a.position)) for a in axes_of(self.args[0])))


def _upper(expr: Expr, moves: dict[Expr, Expr]) -> dict[Expr, Expr]:
    """A symmetric matrix is always read on the same side of its diagonal."""
    if getattr(expr, "structure", None) is None:
        return moves
    own = [axis.position for axis in sorted(expr.dimensions[-2:])]
    targets = sp.ordered(moves.get(position, position) for position in own)
    in_order = sorted(targets, key=lambda to: (not to.is_Atom, getattr(to, "serial", 0)))
    return moves | dict(zip(own, in_order, strict=True))


class Delta(Indicator):
    """1 where two positions on one axis coincide, else 0."""

    def __new__(cls, first: Expr, second: Expr) -> Any:
        if (gap := first - second).is_Number:
            return S.One if gap == 0 else S.Zero
        sides = sorted(sp.ordered((first, second)), key=lambda side: side.is_Number)
        if not all(map(is_on_its_axis, sides)):  # a sum could not pick its term there
            return sp.Piecewise((1, sp.Eq(*sides)), (0, True))
        return super().__new__(cls, *sides)


class Iverson(Indicator):
    """1 where the labels equal a value, else 0."""

    def __new__(cls, labels: Expr, value: Any) -> Any:
        if labels.is_Number:
            return S.One if labels == value else S.Zero
        return super().__new__(cls, labels, value)


class Unmasked(Indicator):
    """1 where a formula is above -oo, else 0. To SymPy, every symbol is finite."""

    def __new__(cls, expr: Expr) -> Any:
        if expr.is_number:
            return S.Zero if expr is S.NegativeInfinity else S.One
        return super().__new__(cls, expr)


class Cases(Node):
    """One formula for label +1 and another for label -1."""

    linear_in = (1, 2)
    is_open_ended = True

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

    linear_in = (0,)
    is_read_whole = True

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

    @property
    def binder(self) -> Binder:
        return Binder(tuple(self.args[1]), tuple(self.args[2]))

    def varies_along(self, axes_of: AxesOf) -> Axes:
        # A column's new values matter only where the column did.
        brought = (axes_of(value) - var.axes for var, value in self.values.items())
        return self.binder.inner_axes(self.args[0], axes_of).union(*brought)


class Slope(Instruction):
    """The derivative of args[0] in args[1]; with args[2], along that direction."""

    linear_in = (0,)
    is_read_whole = True
    evaluations = 3

    @property
    def symbol(self) -> Expr:
        """The symbol that moves, whatever indices it is read at."""
        return symbol_of(self.args[1])

    @property
    def along(self) -> Expr | None:
        return self.args[2] if len(self.args) > 2 else None

    def varies_along(self, axes_of: AxesOf) -> Axes:
        return super().varies_along(axes_of) if self.along is None else axes_of(self.args[0])


class Root(Solution):
    """The value of the symbol args[1] at which args[0] is zero."""

    evaluations = 30

    @property
    def binder(self) -> Binder:
        return _unknowns([self.args[1]])


class Argmax(Solution):
    """Of the symbols args[1] that together maximise args[0], the one at position args[2]."""

    evaluations = 300

    @property
    def binder(self) -> Binder:
        return _unknowns(self.args[1])


class Unfloored(Indicator):
    """1 where a quantity is above its floor, else 0: the slope of max(quantity, floor)."""

    def varies_along(self, axes_of: AxesOf) -> Axes:
        return NO_AXES


def _unknowns(symbols: Iterable[Expr]) -> Binder:
    """A search depends on where it looks, which is in its unknowns' domains."""
    unknowns = tuple(symbols)
    ends = {end for var in unknowns for end in var.domain.free_symbols} - {*unknowns}
    return Binder(unknowns, tuple(sp.ordered(ends)))


def binder_of(expr: Expr) -> Binder:
    """What any expression binds. Two of SymPy's own nodes do."""
    if isinstance(expr, sp.Integral):
        ends = (end for _, *both in expr.limits for end in both)
        return Binder(tuple(expr.variables), tuple(ends))
    if isinstance(expr, sp.Limit):
        return Binder((expr.args[1],), (expr.args[2],))
    return expr.binder if isinstance(expr, Node) else Binder()


def axes_from_parts(expr: Expr, axes_of: AxesOf) -> Axes:
    """The axes of an expression that adds no index and takes none away."""
    binder = binder_of(expr)
    if not binder.symbols:
        return NO_AXES.union(*map(axes_of, expr.args))
    return binder.inner_axes(expr.args[0], axes_of).union(*map(axes_of, binder.outside))


def bound_axes(expr: Expr) -> tuple[Axis, ...]:
    return expr.bound_axes if isinstance(expr, Node) else ()


def is_linear(expr: Expr) -> bool:
    return isinstance(expr, Node) and bool(expr.linear_in)


def symbol_of(expr: Expr) -> Expr:
    """What is read, if `expr` is a symbol read at other indices; otherwise `expr`."""
    return expr.args[0] if isinstance(expr, Read) else expr


def is_on_its_axis(position: Expr) -> bool:
    """Whether it is an index, a choice or an end, and so never beyond the ends."""
    if isinstance(position, sp.Piecewise):
        return all(is_on_its_axis(pair.expr) for pair in position.args)
    is_end = position == 0 or isinstance(position + 1, Size)
    symbol = symbol_of(position)  # a categorical variable is a choice that may have no axes
    return is_end or bool(getattr(symbol, "axes", None)) or hasattr(symbol, "among")


def moves_of(expr: Expr) -> dict[Axis, Expr]:
    """The other indices that `expr` is read at, if any."""
    return expr.moves if isinstance(expr, Read) else {}


def membership(members: Range, position: Expr | None = None) -> Expr:
    """1 where the range's own index, or `position`, stands on one of its members."""
    moves = {members.axis.base: members.axis.position if position is None else position}
    return sp.Mul(*(Iverson(Read.of(y, moves), value) for y, value in members.conditions))


def without_stops(expr: Expr) -> Expr:
    """A formula with the same value, once no derivative is left to be taken."""
    return expr.replace(Stopped, lambda inner: inner) if expr.has(Stopped) else expr


def without_floors(expr: Expr) -> Expr:
    """The formula as it is printed and proved, with every floor out of reach."""
    return expr.xreplace(dict.fromkeys(expr.atoms(Unfloored), S.One))
