"""Axes, batches, their classes and twins, and grids, as an author sees them."""

from __future__ import annotations

from typing import Any, Protocol, Self

import sympy as sp
from sympy import Expr, S

from derive.authoring.checker import Checker
from derive.authoring.conditions import reduction
from derive.authoring.matrices import identity
from derive.authoring.shapes import arranged_like
from derive.core import indices
from derive.core.errors import DerivationError
from derive.core.indices import Position, Range
from derive.core.names import check_tex
from derive.core.nodes import Largest, Mean, Product, Reduction, Total
from derive.core.symbols import Choice, Column, End, Index, Labels, Vector, label_value
from derive.core.variable import WHOLE_DOMAINS


class _Builder(Protocol):
    _checked: Checker
    _features: indices.Axis

    def _input(self, *details: Any, **facts: Any) -> Any: ...
    def choice(
        self, name: str, axes: Any, among: Any, *, ignore: Any, tex: Any, note: str
    ) -> Choice: ...


class Axis:
    """An index range of symbolic size. Make one with `d.axis` or `axis.twin`."""

    def __init__(self, builder: _Builder, members: Range) -> None:
        self._builder, self._range = builder, members
        self.size = members.size

    def __position__(self) -> Position:
        return self._range.axis.position

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Axis) and other._range is self._range

    def __hash__(self) -> int:
        return hash(self._range)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._range.marker.name.strip('|')}>"

    def twin(self, *, index: str | None = None) -> Self:
        """A second index over the same members, printed as `index`."""
        base = self._range.axis.base
        # The first twin is the index of a square matrix's columns, whichever was declared first.
        is_spare = base.in_matrices and base.twins and not base.twins[0].is_declared
        axis = base.twins[0] if is_spare else base.twin(check_tex(index))
        axis.letter, axis.is_declared = check_tex(index), True
        return type(self)(self._builder, self._range.on(axis))

    @property
    def position(self) -> Expr:
        """Where this index stands, as a number from 0 to size - 1."""
        return ordered_axis(self, "a position").position

    @property
    def first(self) -> Expr:
        """The position 0, at which an array can be read: `v[axis.first]`."""
        return End(0, ordered_axis(self, "first").whole.size)

    @property
    def last(self) -> Expr:
        """The position size - 1, at which an array can be read: `v[axis.last]`."""
        return End(self.size - 1, ordered_axis(self, "last").whole.size)

    @property
    def identity(self) -> Expr:
        """The identity matrix with a row for each member."""
        return identity(declared_range(self, self._builder, "an identity matrix").axis)

    def _reduced(self, kind: type[Reduction], body: Any, where: Any) -> Expr:
        checked = self._builder._checked
        reduced = reduction(kind, checked.expression(body), self._range, where, checked)
        return arranged_like(body, reduced)

    def mean(self, body: Any, *, where: Any = None) -> Expr:
        """The mean of a formula along this axis, or of its terms where a condition holds."""
        return self._reduced(Mean, body, where)

    def sum(self, body: Any, *, where: Any = None) -> Expr:
        """The sum of a formula along this axis, or of its terms where a condition holds."""
        return self._reduced(Total, body, where)

    def product(self, body: Any, *, where: Any = None) -> Expr:
        """The product of a positive formula along this axis, or where a condition holds."""
        return self._reduced(Product, body, where)

    def max(self, body: Any, *, where: Any = None) -> Expr:
        """The largest value of a formula along this axis, or where a condition holds."""
        return self._reduced(Largest, body, where)


class Batch(Axis):
    """An axis of samples. Make one with `d.batch`, `d.grid`, `batch.where` or `batch.twin`."""

    def column(
        self, name: str, domain: sp.Set = S.Reals, *, tex: str | None = None, note: str = ""
    ) -> Column:
        """An input with one real number per sample."""
        return self._declare(Column, name, widened(domain), tex, note)

    def labels(
        self,
        name: str,
        *,
        tex: str | None = None,
        coding: tuple[int, int] = (-1, 1),
        note: str = "",
    ) -> Labels:
        """A class per sample: -1 or +1 in formulas. `coding=(0, 1)` prints the classes that way."""
        if tuple(coding) not in ((-1, 1), (0, 1)):
            raise DerivationError(f"coding must be (-1, 1) or (0, 1), not {coding!r}")
        labels = self._declare(Labels, name, sp.Interval(-1, 1), tex, note, nonzero=True)
        labels.coding = tuple(coding)
        self._range.axis.labels.append(labels)
        return labels

    def choice(
        self,
        name: str,
        axis: Axis,
        *,
        ignore: int | None = None,
        tex: str | None = None,
        note: str = "",
    ) -> Choice:
        """A position on `axis` for each sample: in code, whole numbers from 0 to its size - 1."""
        self._need_whole(Choice)
        return self._builder.choice(name, [self], axis, ignore=ignore, tex=tex, note=note)

    def rows(self, name: str, *, tex: str | None = None, note: str = "") -> Vector:
        """An input with one vector per sample: in code, a matrix with a row for each."""
        rows = self._declare(Vector, name, S.Reals, tex, note)
        rows.axes |= {self._builder._features}
        return rows

    def where(self, labels: Labels, value: int) -> Batch:
        """The samples whose label is `value`, -1 or +1."""
        if not isinstance(labels, Labels) or labels.range.axis is not self._range.axis.base:
            raise DerivationError(f"where takes labels of the same batch, not {labels!r}")
        if labels in dict(self._range.conditions):
            raise DerivationError(f"this sub-batch already has one value of '{labels}'")
        return Batch(self._builder, self._range.where(labels, label_value(value)))

    def _declare(
        self, kind: type[Any], name: str, domain: sp.Set, tex: str | None, note: str, **facts: bool
    ) -> Any:
        self._need_whole(kind)
        var = self._builder._input(kind, name, domain, tex, note, **facts)
        var.range, var.axes = self._range, frozenset({self._range.axis})
        return var

    def _need_whole(self, kind: type) -> None:
        members, axis = self._range, self._range.axis
        if members.conditions or (members.points is not None and kind is not Index):
            raise DerivationError("inputs are declared on a whole batch, not a class or a grid")
        if axis.base is not axis:
            raise DerivationError("inputs are declared on a batch, and read at its twin: s[twin]")


class Grid(Batch):
    """The whole numbers from 1 to a given count, as a batch whose one column is `index`."""

    @property
    def index(self) -> Expr:
        index = self._range.axis.base.whole.index
        return index[self]


def widened(domain: sp.Set) -> sp.Set:
    """An array's domain. Code does not check its entries for wholeness."""
    return sp.Interval(domain.inf, sp.oo) if domain in WHOLE_DOMAINS else domain


def declared_range(axis: object, builder: _Builder, what: str) -> Range:
    """The members of a whole axis or batch of this derivation."""
    if not isinstance(axis, Axis) or axis._builder is not builder:
        raise DerivationError(f"{what} takes an axis or batch of this derivation, not {axis!r}")
    if axis._range.conditions or axis._range.points is not None:
        raise DerivationError(f"{what} takes a whole axis or batch, not a class or a grid")
    return axis._range


def ordered_axis(axis: Any, what: str) -> indices.Axis:
    """The index of a whole axis or batch, whose members can no longer change places."""
    index = declared_range(axis, getattr(axis, "_builder", axis), what).axis
    index.base.is_ordered = True
    return index
