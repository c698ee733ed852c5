"""Test points for axes that have an order, where most slips show only at the ends.

Members of such an axis cannot stand for copies of themselves, so its long points are really long.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import sympy as sp
from sympy import Expr

from derive.core.graph import Graph
from derive.core.indices import Axis, Size
from derive.core.symbols import Quantity
from derive.core.variable import Var
from derive.oracle.points import Point, is_real, lengths, ordinary_point

_LENGTHS = (1, 2, 7)
_LONGEST = 300


def telling_points(
    graph: Graph, expr: Expr, symbols: Sequence[Var], fixed: Point, named: bool = True
) -> Iterator[tuple[Axis, int, dict[Var, Any]]]:
    """Each ordered axis at a few lengths, among them those on either side of each shift."""
    pinned = lengths(fixed)
    present = {axis.base for var in symbols for axis in var.axes}
    present |= {var.range.axis for var in symbols if isinstance(var, Size)}
    for axis in sorted(axis for axis in present if axis.is_ordered and axis not in pinned):
        distances = _distances(graph, expr, axis)
        around = {length for far in distances for length in (far - 1, far, far + 1, far + 2)}
        for length in sorted({*_LENGTHS, *around, sum(distances) + 2}):
            if 0 < length <= _LONGEST:
                size = {axis.whole.size: length}
                yield axis, length, ordinary_point(symbols, length, {**fixed, **size}, named=named)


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


def _distances(graph: Graph, expr: Expr, axis: Axis) -> list[int]:
    """The numbers above 1 with which the conditions compare positions on this axis."""
    names = (var for var in graph.reach(expr) if isinstance(var, Quantity))
    found = {
        _distance(test)
        for test in sp.Tuple(expr, *map(graph.formula, names)).atoms(sp.Rel)
        if axis.whole.size in graph.reach(test) and not any(map(is_real, graph.inputs(test)))
    }
    return sorted(found - {0, 1})
