"""The ways in which a relation between matrices is handed to the scalar provers."""

from collections.abc import Callable, Collection, Iterator

import sympy as sp
from sympy import Expr

from derive.core.budget import OutOfSteps, budget
from derive.core.graph import Graph
from derive.core.matrices import has_matrices
from derive.core.variable import Var
from derive.verify.matrices.determinants import determinant
from derive.verify.matrices.normal import NormalForm

_STEPS = 30_000
_EQUAL: list[dict[str, bool]] = [{"brackets": True}, {}, {"products": False}]
_UNEQUAL: list[dict[str, bool]] = [{"signs": True}, {}]


def restatements(
    graph: Graph,
    left: Expr,
    right: Expr,
    relation: str,
    opaque: Collection[Var],
    equal: Callable[[Expr, Expr], bool],
) -> Iterator[tuple[Expr, Expr, frozenset[Var]]]:
    """Pairs of sides without inverses or determinants, each with the names that stay folded."""
    symbols = graph.reach(sp.Tuple(left, right), frozenset(opaque))
    if not has_matrices(sp.Tuple(left, right, *symbols)):
        return
    structured = {var for var in symbols if var.structure and hasattr(var, "definition")}
    ways = _EQUAL if relation == "=" else _UNEQUAL
    for way in ways:
        for closed in dict.fromkeys([frozenset({*opaque, *structured}), frozenset(opaque)]):
            try:
                with budget(_STEPS):
                    first, second = NormalForm(graph, closed, equal, determinant, **way).of(
                        left, right
                    )
            except (OutOfSteps, ZeroDivisionError):
                continue
            if not sp.Tuple(first, second).has(sp.zoo, sp.nan):
                yield first, second, closed
