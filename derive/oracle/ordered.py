"""Test points for axes that have an order, where most slips show only at the ends.

Members of such an axis cannot stand for copies of themselves, so its long points are really long.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import sympy as sp
from sympy import Expr

from derive.core.graph import Graph
from derive.core.indices import Axis, Size
from derive.core.nodes import symbol_of
from derive.core.variable import Var
from derive.oracle.points import Point, is_real, lengths, ordinary_point
from derive.oracle.structured import with_sizes

_LENGTHS = (1, 2, 7)
_OTHER_LENGTHS = (2, 2, 3)  # the ordinary points have tried those axes
_LONGEST = 300


def telling_points(
    graph: Graph, expr: Expr, symbols: Sequence[Var], fixed: Point, named: bool = True
) -> Iterator[tuple[Axis, int, dict[Var, Any]]]:
    """Each ordered axis at a few lengths, among them those on either side of each shift."""
    pinned = lengths(fixed)
    present = {axis.base for var in symbols for axis in var.axes}
    present |= {var.range.axis for var in symbols if isinstance(var, Size)}
    short = with_sizes(list(symbols), _OTHER_LENGTHS)
    others = {size: n for size, n in short.items() if size.range.axis not in pinned}
    for axis in sorted(axis for axis in present if axis.is_ordered and axis not in pinned):
        distances = _distances(graph, expr, axis)
        around = {length for far in distances for length in (far - 1, far, far + 1, far + 2)}
        for length in sorted({*_LENGTHS, *around, sum(distances) + 2}):
            if 0 < length <= _LONGEST:
                sizes = {**others, **fixed, axis.whole.size: length}
                yield axis, length, ordinary_point(symbols, length, sizes, named=named)


def out_of_reach(graph: Graph, expr: Expr, symbols: Sequence[Var]) -> list[str]:
    """The lengths at which a condition changes its ways, if no test point is as long."""
    axes = {var.range.axis for var in symbols if isinstance(var, Size)}
    far = ((axis, max(_distances(graph, expr, axis), default=0)) for axis in sorted(axes))
    return [f"{axis.name}.size > {n}" for axis, n in far if axis.is_ordered and n + 2 > _LONGEST]


def is_covered(graph: Graph, branching: Expr) -> bool:
    """Whether it goes by positions alone, so that those points take each way that any can."""
    pairs = branching.args if isinstance(branching, sp.Piecewise) else ()
    tests = sp.Tuple(*(pair.cond for pair in pairs))
    sizes = (var for var in graph.reach(tests) if isinstance(var, Size))
    if graph.inputs(tests) or not any(size.range.axis.is_ordered for size in sizes):
        return False
    return all(_distance(test) + 2 <= _LONGEST for test in tests.atoms(sp.Rel))


def _distance(test: Any) -> int:
    return int(abs((test.lhs - test.rhs).as_coeff_Add()[0]))


def _asks_if_ignored(test: Any) -> bool:
    return any(getattr(symbol_of(side), "ignore", None) in test.args for side in test.args)


def _distances(graph: Graph, expr: Expr, axis: Axis) -> list[int]:
    """The numbers above 1 with which the conditions compare positions on this axis."""
    found = {
        _distance(test)
        for test in graph.behind(expr).atoms(sp.Rel)
        if axis.whole.size in graph.reach(test) and not any(map(is_real, graph.inputs(test)))
        if not _asks_if_ignored(test)
    }
    return sorted(found - {0, 1})
