"""Batches of samples, their classes, and grids."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import sympy as sp
from sympy import Expr, S

from derive.core.errors import DerivationError
from derive.core.nodes import Iverson, Mean, Product, Total
from derive.core.symbols import FEATURES, Column, Given, Index, Labels, Size, Vector, label_value

if TYPE_CHECKING:
    from derive.core.derivation import Derivation


class Batch:
    """A set of samples of symbolic size. Make one with `d.batch`, `d.grid` or `batch.where`."""

    def __init__(
        self,
        owner: Derivation,
        axis: str,
        tex: str,
        *,
        index: str,
        member: str = "@",
        size_tex: str | None = None,
        conditions: tuple[tuple[Labels, int], ...] = (),
        whole: Batch | None = None,
    ) -> None:
        self._owner = owner
        self._axis = axis
        self._tex = tex
        self._index = index
        self._member = member
        self._size_tex = size_tex
        self._conditions = conditions
        self._whole = whole or self
        self._parts: dict[tuple[tuple[Labels, int], ...], Batch] = {}
        self._points: Given | None = None
        path = "".join(f"[{y.name}={value:+}]" for y, value in conditions)
        self.size = Size(f"|{axis}{path}|", positive=True, integer=True)
        self.size.batch, self.size.owner = self, owner

    def column(
        self, name: str, domain: sp.Set = S.Reals, *, tex: str | None = None, note: str = ""
    ) -> Column:
        """An input with one real number per sample."""
        if domain in (S.Integers, S.Naturals, S.Naturals0):  # code does not check for wholeness
            domain = sp.Interval(domain.inf, sp.oo)
        return self._declare(Column, name, domain, tex, note)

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
        return labels

    def rows(self, name: str, *, tex: str | None = None, note: str = "") -> Vector:
        """An input with one vector per sample: in code, a matrix with a row for each."""
        rows = self._declare(Vector, name, S.Reals, tex, note)
        rows.axes |= {FEATURES}
        return rows

    def where(self, labels: Labels, value: int) -> Batch:
        """The samples whose label is `value`, -1 or +1."""
        if not isinstance(labels, Labels) or labels.batch is not self._whole:
            raise DerivationError(f"where takes labels of the same batch, not {labels!r}")
        if labels in dict(self._conditions):
            raise DerivationError(f"this sub-batch already has one value of '{labels}'")
        pairs = (*self._conditions, (labels, label_value(value)))
        conditions = tuple(sorted(pairs, key=lambda pair: pair[0].name))
        parts = self._whole._parts
        if conditions not in parts:
            parts[conditions] = Batch(
                self._owner,
                self._axis,
                self._tex,
                index=self._index,
                member=self._member,
                conditions=conditions,
                whole=self._whole,
            )
        return parts[conditions]

    def mean(self, body: Any) -> Expr:
        """The mean of a per-sample formula."""
        return Mean(self._owner._expression(body), self.size)

    def sum(self, body: Any) -> Expr:
        """The sum of a per-sample formula."""
        return Total(self._owner._expression(body), self.size)

    def product(self, body: Any) -> Expr:
        """The product of a positive per-sample formula."""
        return Product(self._owner._expression(body), self.size)

    def _membership(self) -> Expr:
        return sp.Mul(*(Iverson(labels, value) for labels, value in self._conditions))

    def _declare(
        self, kind: type[Any], name: str, domain: sp.Set, tex: str | None, note: str, **facts: bool
    ) -> Any:
        if self._conditions or (self._points is not None and kind is not Index):
            raise DerivationError("inputs are declared on a whole batch, not a class or a grid")
        var = self._owner._input(kind, name, domain, tex, note, **facts)
        var.batch, var.axes = self, frozenset({self._axis})
        return var


class Grid(Batch):
    """The whole numbers from 1 to a given count, as a batch whose one column is `index`."""

    index: Index
