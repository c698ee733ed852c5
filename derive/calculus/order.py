"""Reading a formula elsewhere along an axis.

A shift is no node of its own. It is the formula read at index + by, under the condition that this
position is on the axis, so every stage knows it as a case distinction.
"""

from typing import Any

import sympy as sp
from sympy import Expr, S

from derive.calculus.indexing import moved
from derive.core.graph import Graph
from derive.core.indices import Axis


def reaches(axis: Axis, by: Expr) -> Any:
    """The condition that index + `by` is on the axis."""
    ahead = sp.true if by.is_nonpositive else axis.position < axis.whole.size - by
    behind = sp.true if by.is_nonnegative else axis.position >= -by
    return sp.And(ahead, behind)


def shifted(expr: Expr, axis: Axis, by: Any, fill: Any, graph: Graph) -> Expr:
    """`expr` at index + `by`, and `fill` where that is beyond an end."""
    value = moved(expr, {axis: axis.position + by}, graph)
    return sp.Piecewise((value, reaches(axis, S(by))), (fill, True))
