"""Points far from the ordinary ones, for a relation that is false in part of its domain only."""

import itertools
import math
import random
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import sympy as sp

from derive.core.indices import Size
from derive.core.matrices import has_matrices
from derive.core.symbols import Choice, Labels
from derive.core.variable import Structure, Var
from derive.oracle.copies import Copies
from derive.oracle.points import (
    Point,
    allows,
    ends,
    entries,
    lengths,
    mapped,
    ordinary_point,
    with_first,
)
from derive.oracle.structured import lopsided

Points = Iterator[dict[Var, Any]]
# Gives a symbol's value, from its ordinary one and the point so far.
Change = Callable[[Var, Any, Point], Any]

_MAGNITUDES = (37.3, 1.31e3, 0.0173, 7.3, 2.9e6, 3.1e-7, 213.7, 1.7e-3, 13.9, 4.3e4, 2.3e-13)
_FAR = (6.1e9, 1.9e14, 3.7e-30, 8.3e30, 4.7e-80, 2.9e80)
_NEAR_A_MARK = (1.07, 0.93, 2.3, 1.0003, 0.9997)
_COUNTS = (50, 1, 10**6, 2, 1000, 3, 12, 10**12)
_MOST_GRID_POINTS = 300
_MOST_MEMBERS = 40


class PointSearch:
    """`marks` are the numbers in the formula, near which it may change its ways.

    With `exact`, inputs also sit right on marks, on the ends of domains and on each other.
    """

    def __init__(
        self, symbols: Sequence[Var], marks: Sequence[float], fixed: Point, exact: bool
    ) -> None:
        self._symbols, self._marks, self._fixed, self._exact = symbols, marks, fixed, exact
        self._bases = [ordinary_point(symbols, seed, fixed) for seed in range(3, 7)]
        self._seeds = itertools.cycle(self._bases)
        self._movable = [
            var
            for var in self._bases[0]
            if not isinstance(var, Labels | Choice | Size) and var not in fixed
        ]
        self._grids = {var.range.points for var in symbols if isinstance(var, Size)}

    def __iter__(self) -> Points:
        """The kinds of point take turns, so that a short search has some of each."""
        kinds = [self._together(), self._singly(), self._sized(), self._counted(), self._mixed()]
        kinds += [self._on_marks()] * self._exact
        kinds += [self._other_matrices()] * 3
        seen = set()
        for point in itertools.chain.from_iterable(itertools.zip_longest(*kinds)):
            if point is not None and (key := tuple(point.items())) not in seen:
                seen.add(key)
                yield point

    def _together(self) -> Points:
        """All inputs at one magnitude, with like and unlike signs."""
        for size in (*_MAGNITUDES, *(1.07 * mark for mark in self._marks), *_FAR):
            for signs in ((1,), (-1,), (1, -1), (-1, 1)):
                sizes = {
                    var: sign * size * (1 + rank / 7)
                    for rank, (var, sign) in enumerate(zip(self._movable, itertools.cycle(signs)))
                }
                yield from self._stretched(sizes)
        yield from self._bases

    def _singly(self) -> Points:
        near = (factor * mark for factor in _NEAR_A_MARK for mark in self._marks)
        for size in (*_MAGNITUDES[:2], *near, *_MAGNITUDES[2:], *_FAR):
            for var, sign in itertools.product(self._movable, (1, -1)):
                yield from self._with(var, sign * size)
                yield from self._stretched({var: sign * size})

    def _counted(self) -> Points:
        whole = [var for var in self._movable if var.is_whole]
        for count in (*_COUNTS, *(int(mark) + k for mark in self._marks for k in (1, 0, -1))):
            yield from self._changed(dict.fromkeys(whole, count))
            for var, sign in itertools.product(whole, (1, -1)):
                yield from self._with(var, sign * count)
        for var, count in itertools.product(whole, range(-12, 41)):
            yield from self._with(var, count)

    def _on_marks(self) -> Points:
        for var in self._movable:
            for end in ends(var, self._bases[0]):
                yield from self._with(var, end)
        for value in (0.0, 1.0, -1.0, 0.5, 2.0, *self._marks, *(-mark for mark in self._marks)):
            yield from self._changed(dict.fromkeys(self._movable, value))
            for var in self._movable:
                yield from self._with(var, value)
                yield from self._changed({var: value})
        for first, second in itertools.permutations(self._movable, 2):
            for value in (0.75, 3.0):
                yield from self._changed({first: value, second: value})
                yield from self._changed({first: value, second: -value})

    def _other_matrices(self) -> Points:
        """Scaling a matrix turns nothing, and the ordinary definite ones nearly commute."""
        for seed in range(10, 130) if has_matrices(sp.Tuple(*self._symbols)) else ():
            point = ordinary_point(self._symbols, seed, self._fixed)
            definite = (x for x in self._movable if x.structure is Structure.PositiveDefinite)
            yield point | {var: lopsided(var, point[var], seed) for var in definite}

    def _mixed(self) -> Points:
        rng = random.Random(0)
        for spread in (1, 2, 1, 4, 8) * 60 * bool(self._movable):
            sizes = {
                var: rng.choice((1, -1)) * 10 ** rng.uniform(-spread, spread)
                for var in self._movable
            }
            yield from self._stretched(sizes)

    def _sized(self) -> Points:
        """Axes and classes of one member, and of very many."""
        base = self._bases[0]
        yield from self._of_one_class()
        beyond = [int(k * mark) + 1 for mark in self._marks if mark > 2 for k in (1, 3)]
        pinned = {var.range.axis for var in self._fixed if isinstance(var, Size | Labels)}
        axes = [axis for axis in lengths(base) if axis not in pinned]
        for count, axis in itertools.product((*_COUNTS, *beyond), axes):
            size, members = axis.whole.size, lengths(base)[axis]
            labels = [y for y in base if isinstance(y, Labels) and y.range.axis is axis]
            if count <= _MOST_MEMBERS:
                layouts = (((1,) * count + (-1,) * other) for other in (count, 1, 5))
                pins: list[Point] = [{y: layout} for layout in layouts for y in labels]
                counted: Point = {size: count}
                for fixed in pins or [counted]:
                    yield ordinary_point(self._symbols, 0, {**self._fixed, **fixed})
            elif (size in base or axis.of_samples) and not axis.is_ordered:
                classes = [
                    [i for i, label in enumerate(base[y]) if label == value]
                    for y in labels
                    for value in (1, -1)
                ]
                for among in ((), *classes):
                    yield {**base, size: Copies.filling(members, members + 2 * count, among)}
        for y in base:
            if isinstance(y, Labels) and y.range.axis in axes:
                for layout in ((-1, -1, 1), (-1,) * 6 + (1,), (-1,) * 4 + (1,) * 4):
                    yield ordinary_point(self._symbols, 1, {**self._fixed, y: layout})

    def _of_one_class(self) -> Points:
        """A formula that names a class assumes that none is empty. Any other does not."""
        sizes = [var for var in self._symbols if isinstance(var, Size)]
        if not self._fixed and not any(size.range.conditions for size in sizes):
            labels = [y for y in self._symbols if isinstance(y, Labels)]
            for y, layout in itertools.product(labels, ((-1,) * 3, (1,) * 3)):
                yield ordinary_point(self._symbols, 0, {y: layout})

    def _with(self, var: Var, value: float) -> Points:
        """One input, or its first entry, at a value."""
        return self._point(lambda v, old, _: with_first(old, value) if v == var else old)

    def _changed(self, values: dict[Var, float]) -> Points:
        """These inputs with all their entries at a value."""
        return self._point(
            lambda var, old, _: mapped(old, lambda *_: values[var]) if var in values else old
        )

    def _stretched(self, sizes: dict[Var, float]) -> Points:
        def change(var: Var, old: Any, point: Point) -> Any:
            if var not in sizes:
                return old
            low, high = ends(var, point)
            if not var.axes:
                return _toward(sizes[var], low, high, var.is_whole)
            return mapped(old, lambda entry, _: _toward(sizes[var] * entry, low, high, False))

        return self._point(change)

    def _point(self, change: Change) -> Points:
        """One point, or none if it leaves a domain."""
        point: dict[Var, Any] = {}
        for var, value in next(self._seeds).items():
            if var in self._movable:
                value = change(var, value, point)
                if var in self._grids:
                    value = min(value, _MOST_GRID_POINTS)
                if not all(allows(var, float(entry), point) for entry in set(entries(value))):
                    return
            point[var] = value
        yield point


def _toward(size: float, low: float, high: float, whole: bool) -> float:
    """A member of an interval that is as extreme for it as `size` is for the real line."""
    size = float(f"{size:.3g}")
    if math.isinf(low) and math.isinf(high):
        value = size
    elif math.isinf(low) or math.isinf(high):
        value = low + abs(size) if math.isinf(high) else high - abs(size)
    else:
        gap = float(f"{(high - low) * min(abs(size), 1 / (abs(size) or 1)) / 2:.3g}")
        value = high - gap if size > 0 else low + gap
    return float(round(value)) if whole else value
