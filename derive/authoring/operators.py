"""Operators that authors use in formulas."""

from typing import Any

import sympy as sp
from sympy import Expr

from derive.authoring.axes import Axis, ordered_axis
from derive.authoring.checker import as_formula
from derive.authoring.shapes import arranged_like, plain
from derive.calculus.order import shifted
from derive.core.errors import DerivationError
from derive.core.graph import Graph, free_axes
from derive.core.indices import Position, Size
from derive.core.nodes import Delta, Read, Slope, Stopped, Total, symbol_of
from derive.core.symbols import Array, Choice, Column, Index, Labels, Vector, family_of, position_of
from derive.core.variable import Var, is_whole


def dot(left: Expr, right: Expr) -> Expr:
    """The inner product of two symbols from `d.vector` or `batch.rows`."""
    for side in (left, right):
        if not isinstance(side, Vector):
            raise DerivationError(f"dot takes symbols from d.vector or batch.rows, not {side!r}")
    return Total(left * right, left.features.whole.marker)


def delta(first: Any, second: Any) -> Expr:
    """1 where two of an axis, its twins and its choices coincide, and 0 elsewhere."""
    first, second = position_of(first), position_of(second)
    if family_of(first) is not family_of(second):
        raise DerivationError(
            f"delta compares positions on one axis, but '{first}' is on "
            f"'{family_of(first).name}' and '{second}' is on '{family_of(second).name}'"
        )
    return Delta(plain(first), plain(second))


def shift(f: Any, axis: Axis, by: Any, *, fill: Any) -> Expr:
    """`f` at the position `by` further along `axis`, and `fill` where that is beyond an end."""
    index = ordered_axis(axis, "shift")
    body, by, beyond = map(axis._builder._checked.expression, (f, by, fill))
    if not is_whole(by) or free_axes(by) or by.has(Size):
        raise DerivationError(f"shift moves by one whole number, not by {by}")
    others = [own for own in sorted(free_axes(body)) if own.base is index.base]
    if others and index not in others:
        raise DerivationError(
            f"the formula has the index of {others[0]!r}, but is shifted along {index!r}; "
            "read it at that index first"
        )
    return arranged_like(f, shifted(body, index, by, beyond, Graph()))


def stop_gradient(f: Any) -> Expr:
    """`f`, held constant by every derivative."""
    return Stopped(as_formula(f, "stop_gradient takes"))


def partial(of: Any, wrt: Expr, along: Expr | None = None) -> Expr:
    """A derivative with no name of its own, for use in a claim or a larger formula."""
    var = symbol_of(wrt)
    if not isinstance(var, Var):
        raise DerivationError(f"a derivative is taken in a declared symbol, not in {wrt!r}")
    fixed = isinstance(var, Labels | Choice | Index | Size | Position)
    if fixed or (isinstance(var, Vector) and var.range):
        raise DerivationError(f"there is no derivative in '{var}', which is fixed data")
    if along is None:
        return Slope(of, _across(wrt, of) if isinstance(wrt, Vector) else wrt)
    if var is not wrt:
        raise DerivationError(f"a derivative along a direction is taken in all of '{var}'")
    arrays = type(wrt) in (Array, Column) and type(along) in (Array, Column)
    if not (arrays or type(along) is type(wrt)) or along.axes != wrt.axes:
        raise DerivationError(f"the direction '{along}' must be an input shaped like '{wrt}'")
    if var.structure and not along.structure:
        raise DerivationError(f"'{wrt}' is symmetric, so the direction '{along}' must be too")
    return Slope(of, wrt, along)


def _across(vector: Vector, of: Any) -> Expr:
    """The derivative of a vector in a vector is the full matrix, and not its diagonal."""
    taken = free_axes(sp.sympify(of, strict=True))
    twin = next(axis for axis in vector.features.family() if axis not in taken)
    return Read.of(vector, {vector.features: twin.position})
