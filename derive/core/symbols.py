"""The symbols of a derivation: its inputs and its named quantities."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import sympy as sp
from sympy import Expr, S
from sympy.utilities.iterables import NotIterable

from derive.core.errors import DerivationError
from derive.core.indices import Axis, Position, Range, Size
from derive.core.nodes import At, Cases, Iverson, Node, Read, Unmasked
from derive.core.variable import WHOLE_DOMAINS, Var


class End(Node):
    """The first or last position, args[0], of the axis whose size is args[1].

    It lives only in what an author types. A derivation keeps the number.
    """


class Indexed(Var, NotIterable):
    """A symbol that can be read at a twin, a choice or an end of one of its axes."""

    def __getitem__(self, key: Any) -> Expr:
        targets = [position_of(part) for part in (key if isinstance(key, tuple) else (key,))]
        families = [family_of(target) for target in targets]
        targets = [target.args[0] if isinstance(target, End) else target for target in targets]
        if families == [axis.base for axis in self.dimensions]:
            return Read.of(self, dict(zip(self.dimensions, targets, strict=True)))
        moves: dict[Axis, Expr] = {}
        for target, family in zip(targets, families, strict=True):
            own = [axis for axis in self.dimensions if axis.base is family and axis not in moves]
            if not own:
                has = f"its axes are {', '.join(map(repr, self.dimensions))}"
                raise DerivationError(
                    f"'{self}' cannot be read at '{target}', an index of '{family.name}': "
                    + (has if self.axes else "it is a scalar")
                )
            moves[own[0]] = target
        return Read.of(self, moves)

    def __iter__(self) -> Any:
        raise TypeError(f"'{self}' is a symbol, so it has no entries to loop over; use axis.sum")


class Given(Indexed):
    """A scalar input."""

    default: Expr | None = None


class Array(Indexed):
    """An input with a number for each combination of its indices."""

    masked: bool = False  # whether an entry may be -oo
    tests: tuple[Any, ...] = ()  # its comparisons with numbers, in the conditions of reductions

    @property
    def present(self) -> Any:
        """The condition that an entry is not masked."""
        if not self.masked:
            raise DerivationError(f"'{self}' has no masked entries; declare it with masked=True")
        return unmasked(self)


class Column(Array):
    """An input with one number per member of a batch."""

    range: Range


class Choice(Array):
    """A position on the axis `among` for each combination of its indices.

    An entry that equals `ignore` is that number, and no position: nothing can be read at it.
    """

    among: Axis
    ignore: int | None = None

    @property
    def present(self) -> Any:
        """The condition that an entry is not the ignored value."""
        return sp.true if self.ignore is None else sp.Ne(self, self.ignore)


class ChoiceColumn(Choice, Column):
    """A choice for each member of a batch."""


class Index(Column):
    """1, 2, ... along a grid."""


class Labels(Column):
    """A class per member of a batch: -1 or +1 in formulas, and `coding` in print."""

    coding: tuple[int, int] = (-1, 1)

    def indicator(self, value: int) -> Expr:
        """1 where the label is `value` (-1 or +1), and 0 elsewhere."""
        return Iverson(self, label_value(value))

    def cases(self, positive: Any, negative: Any) -> Expr:
        """`positive` where the label is +1, and `negative` where it is -1."""
        return Cases(self, positive, negative)

    def _eval_power(self, exponent: Expr) -> Expr | None:
        if exponent.is_Integer:
            return S.One if exponent.is_even else self
        return None


class Vector(Array):
    """A vector input: one for the whole batch, or with `range` set, one per member."""

    range: Range | None = None

    @property
    def features(self) -> Axis:
        """The hidden axis along which all of a derivation's vectors lie."""
        return self.dimensions[-1]


class Quantity(Indexed):
    """A named quantity. It stays folded in the formulas that use it."""

    definition: Expr
    steps: tuple[Any, ...] = ()
    layout: Expr | None = None
    label: str | None = None
    floor: Given | None = None
    within: Range | None = None
    # Whether `domain` is a condition that the author set, and not a consequence of the formula.
    conditional: bool = False
    # False for a gradient that an export implies and the author never wrote down.
    shown: bool = True
    shows_steps: bool = True  # whether the section prints its working

    def at(self, values: Mapping[Var, Any]) -> Expr:
        """This quantity with other values for the symbols that it depends on."""
        return At.of(self, values)

    def __call__(self, *values: Any) -> Expr:
        if len(values) != len(self.parameters):
            raise DerivationError(
                f"'{self.name}' takes {len(self.parameters)} argument(s), not {len(values)}; "
                "declare them with args=[...]"
            )
        return self.at(dict(zip(self.parameters, values, strict=True)))


class Auxiliary(Quantity):
    """A name that the calculus gave to a long intermediate result. It is no equation of its own."""

    hint: str
    # The author's name for it, if it is part of a step, taken at the recurrence's own entries.
    alias: Quantity | None = None


def is_masked(var: Expr) -> bool:
    return isinstance(var, Array) and var.masked


def unmasked(expr: Expr) -> Any:
    """The condition that a formula is above -oo."""
    return sp.Gt(Unmasked(expr), 0)


def position_of(index: Any) -> Expr:
    """What an author may use as an index, as an expression."""
    if hasattr(index, "__position__"):
        return index.__position__()
    if isinstance(index.args[0] if isinstance(index, Read) else index, Choice | Position | End):
        return index
    message = f"an index is an axis, a twin or a choice, not {index!r}"
    if isinstance(index, int | slice) or (isinstance(index, Expr) and index.has(Position, End)):
        message += "; use axis.first or axis.last for an end, and shift for a neighbour"
    raise DerivationError(message)


def family_of(position: Expr) -> Axis:
    """The axis whose members a position picks from."""
    symbol = position.args[0] if isinstance(position, Read) else position
    if isinstance(symbol, Choice):
        return symbol.among
    if isinstance(symbol, Position | Size):
        return (symbol.axis if isinstance(symbol, Position) else symbol.range.axis).base
    return next(family_of(part) for part in symbol.args if part.has(Choice, Position, Size))


def label_value(value: Any) -> int:
    if isinstance(value, bool) or value not in (-1, 1):
        raise DerivationError(f"labels are -1 or +1 in formulas, not {value!r}")
    return int(value)


class Ends(NamedTuple):
    """An interval's two ends, and whether each is left out. An infinite one is."""

    low: Expr = S.NegativeInfinity
    high: Expr = S.Infinity
    low_open: bool = True
    high_open: bool = True

    @property
    def interior(self) -> Ends:
        return Ends(self.low, self.high)

    @property
    def facts(self) -> dict[str, bool]:
        """What SymPy may assume of a member: its sign, and nothing else."""
        if self.low.is_extended_nonnegative:
            return {"positive" if self.low_open or self.low.is_positive else "nonnegative": True}
        if self.high.is_extended_nonpositive:
            return {"negative" if self.high_open or self.high.is_negative else "nonpositive": True}
        return {}

    def end(self, side: int) -> tuple[Expr, bool]:
        """The lower end for -1 and the upper for 1, and whether it is left out."""
        return (self.low, self.low_open) if side < 0 else (self.high, self.high_open)

    def beyond(self, point: Expr, side: int, is_open: bool) -> Ends:
        """The part on one side of a point inside it."""
        if side > 0:
            return self._replace(low=point, low_open=is_open)
        return self._replace(high=point, high_open=is_open)

    def gaps(self, value: Expr) -> list[tuple[Expr, str]]:
        """How far `value` is inside each finite end, and the relation to 0 that a member's has."""
        ends = ((side, *self.end(side)) for side in (-1, 1))
        return [(s * (x - value), ">" if out else ">=") for s, x, out in ends if not x.is_infinite]


def bounds(domain: sp.Set) -> Ends:
    if isinstance(domain, sp.Interval):
        return Ends(domain.start, domain.end, bool(domain.left_open), bool(domain.right_open))
    if domain in WHOLE_DOMAINS:
        return Ends(domain.inf, low_open=domain == S.Integers)
    raise DerivationError(
        f"a domain must be an Interval, Reals, Integers, Naturals or Naturals0, not {domain}"
    )


def interval_text(domain: sp.Set) -> str:
    low, high, low_open, high_open = bounds(domain)
    ends = ("inf" if end == sp.oo else "-inf" if end == -sp.oo else str(end) for end in (low, high))
    return f"{'(' if low_open else '['}{', '.join(ends)}{')' if high_open else ']'}"
