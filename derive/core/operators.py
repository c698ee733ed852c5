"""Operators that authors use in formulas."""

from typing import Any

from sympy import Expr

from derive.core.errors import DerivationError
from derive.core.nodes import Dot, Slope
from derive.core.symbols import Index, Labels, Size, Var, Vector


def dot(left: Expr, right: Expr) -> Expr:
    """The inner product of two symbols from `d.vector` or `batch.rows`."""
    for side in (left, right):
        if not isinstance(side, Vector):
            raise DerivationError(f"dot takes symbols from d.vector or batch.rows, not {side!r}")
    return Dot(*sorted((left, right), key=lambda side: (side.batch is not None, side.name)))


def partial(of: Any, wrt: Expr, along: Expr | None = None) -> Expr:
    """A derivative with no name of its own, for use in a claim or a larger formula."""
    if not isinstance(wrt, Var):
        raise DerivationError(f"a derivative is taken in a declared symbol, not in {wrt!r}")
    if isinstance(wrt, Labels | Index | Size) or (isinstance(wrt, Vector) and wrt.batch):
        raise DerivationError(f"there is no derivative in '{wrt}', which is fixed data")
    if along is None:
        return Slope(of, wrt)
    if type(along) is not type(wrt) or along.axes != wrt.axes:
        raise DerivationError(f"the direction '{along}' must be an input shaped like '{wrt}'")
    return Slope(of, wrt, along)
