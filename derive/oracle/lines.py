"""The ways in which one number can move a point: the lines along which branches are sought."""

import math
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from derive.core.indices import Axis, Size
from derive.core.symbols import Labels
from derive.core.variable import Var
from derive.oracle.copies import Copies
from derive.oracle.frame import Place
from derive.oracle.points import Point, ends, is_real, lengths, mapped, resized, sides

_SIZES = (1e-300, 1e-30, 1e-12, 1e-6, 1e-3, 0.06, 0.4, 1.1, 2.3, 5.3, 13.0, 37.0, 150.0, 1e3, 1e5)
_HUGE = (1e9, 1e15, 1e40, 1e150)
_COUNTS = (0, 1, 2, 3, 5, 8, 13, 30, 100, 300, 1000, 10**4, 10**5, 10**6, 10**7, 10**9, 10**12)
_LONGEST_GRID = 1000


@dataclass(frozen=True)
class SearchLine:
    var: Var
    point_at: Callable[[Any], Point]
    stops: list[Any]  # where to look first, in ascending order
    start: float
    whole: bool = False
    focus: Place = field(default_factory=dict)  # the entry that it moves, if it moves only one


def lines(point: Point, reach: Collection[Var], longest: float) -> Iterator[SearchLine]:
    """Single entries first, since they leave the point most ordinary. Sizes go up to `longest`."""
    arrays = [var for var in point if var.axes and is_real(var)]
    for var in arrays:
        yield from _entries(var, point)
    grids = {v.range.points for v in reach if isinstance(v, Size)}
    for var in point:
        if not var.axes and not isinstance(var, Size):
            yield _scalar(var, point, _LONGEST_GRID if var in grids else math.inf)
    for var in arrays:
        yield from _arrays(var, point)
    for axis in lengths(point):
        if not axis.hidden and axis.points is None:
            yield from _sizes(axis, point, longest)


def _stops(low: float, high: float) -> list[float]:
    found = {0.0, *(sign * size for size in (*_SIZES, *_HUGE) for sign in (1, -1))}
    for end, sign in ((low, 1), (high, -1)):
        if math.isfinite(end):
            found |= {end, math.nextafter(end, sign * math.inf) if end else end}
            found |= {end + sign * size for size in _SIZES}
    return sorted(x for x in found if low <= x <= high)


def _scalar(var: Var, point: Point, most: float) -> SearchLine:
    low, high = ends(var, point)
    stops: list[Any] = _stops(low, high)
    if var.is_whole:
        stops = sorted({k for n in _COUNTS for k in (n, -n) if low <= k <= most})
    return SearchLine(var, lambda t: {**point, var: t}, stops, float(point[var]), var.is_whole)


def _entries(var: Var, point: Point) -> Iterator[SearchLine]:
    """The first entry of each class. Of a sequence also the last: no step is taken at the first."""
    side, members = sides(var, point), dict[Any, list[Any]]()
    mapped(point[var], lambda x, at: members.setdefault(side(at), []).append((at, x)))
    picks = (0, -1) if any(axis.is_ordered for axis in var.dimensions) else (0,)
    for where, start in dict(found[k] for k in picks for found in members.values()).items():

        def point_at(t: float, where: tuple[int, ...] = where) -> Point:
            return {**point, var: mapped(point[var], lambda x, at: t if at == where else x)}

        focus = dict(zip(var.dimensions, where, strict=True))
        yield SearchLine(var, point_at, _stops(*ends(var, point)), start, focus=focus)


def _arrays(var: Var, point: Point) -> Iterator[SearchLine]:
    side, (low, high) = sides(var, point), ends(var, point)

    def line(
        change: Callable[[float, float, int], float], stops: list[float], at: float
    ) -> SearchLine:
        def point_at(t: float) -> Point:
            return {**point, var: mapped(point[var], lambda x, at: change(t, x, side(at)))}

        return SearchLine(var, point_at, stops, at)

    anywhere = _stops(-math.inf, math.inf)
    yield line(lambda t, x, y: x * t, _stops(0, math.inf), 1)
    if math.isinf(low) or math.isinf(high):
        yield line(lambda t, x, y: x + t, anywhere, 0)
        yield line(lambda t, x, y: x + t * y, anywhere, 0)
    yield line(lambda t, x, y: t, _stops(low, high), 0)


def _sizes(axis: Axis, point: Point, longest: float) -> Iterator[SearchLine]:
    """The whole axis, and then each class alone."""
    members, size = lengths(point)[axis], axis.whole.size
    classes = [
        [i for i, y in enumerate(value) if y == label]
        for var, value in point.items()
        if isinstance(var, Labels) and var.range.axis is axis
        for label in (1, -1)
    ]
    for among in ([], *filter(None, classes)):

        def point_at(t: int, among: list[int] = among) -> Point:
            if t <= members or axis.is_ordered:  # members that have an order have no copies
                return resized(point, axis, min(max(t, 1), members))
            return {**point, size: Copies.filling(members, t, among)}

        most = members if axis.is_ordered else longest
        stops = sorted({members, *(n for n in _COUNTS if 0 < n <= most)})
        yield SearchLine(size, point_at, stops, members, whole=True)
