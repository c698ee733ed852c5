"""The lengths of axes, and which of them are known to be equal."""

from __future__ import annotations

from collections.abc import Sequence

from derive.audit.syntax.trees import Tree, number


class Dimension:
    """The length of an axis: a formula, a sum or product of others, or else unknown."""

    def __init__(self, size: Tree | None = None, is_firm: bool = False) -> None:
        self.size, self.is_firm = size, is_firm  # a firm one is known not to be 1
        self.parts: tuple[Dimension, ...] = ()
        self.is_product = False
        self.name = ""  # of a symbol that has it, for a message
        self._same: Dimension | None = None

    @property
    def root(self) -> Dimension:
        if self._same is not None:
            self._same = self._same.root if self._same._same else self._same
        return self._same or self

    def holds(self, other: Dimension) -> bool:
        return self.root is other or any(part.holds(other) for part in self.root.parts)

    def unite(self, other: Dimension) -> None:
        """Two that are known to differ stay apart, and evaluation then finds the misfit."""
        a, b = sorted((other.root, self.root), key=lambda e: (e is ONE, bool(e.size or e.parts)))
        if a is b or b.holds(a) or (b is ONE and (a.is_firm or a.size or a.parts)):
            return
        if a.parts and (a.is_product, len(a.parts)) == (b.is_product, len(b.parts)):
            for own, theirs in zip(a.parts, b.parts, strict=True):
                own.unite(theirs)
        elif not (a.size or a.parts):
            a._same = b
            if b is not ONE:
                b.is_firm, b.name = b.is_firm or a.is_firm, b.name or a.name


ONE = Dimension(number(1))
Shape = tuple[Dimension, Dimension]
SCALAR: Shape = ONE, ONE


def compound(parts: Sequence[Dimension], is_product: bool) -> Dimension:
    kept = [part for part in parts if not (is_product and part.root is ONE)] or [ONE]
    extent = Dimension()
    extent.parts, extent.is_product = tuple(kept), is_product
    return extent if kept[1:] else kept[0]


def rank_of(shape: Shape) -> int:
    return sum(extent.root is not ONE for extent in shape)


def length_of(shape: Shape) -> Dimension:
    return shape[1] if shape[0].root is ONE else shape[0]
