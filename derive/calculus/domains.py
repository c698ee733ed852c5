"""Keeps each symbol that a formula moves inside its domain."""

import sympy as sp
from sympy import Expr

from derive.calculus.matrices.definiteness import structure_of
from derive.calculus.rewriting import substitute
from derive.calculus.work import Stuck, Work, need_real
from derive.core.errors import DerivationError
from derive.core.graph import Graph
from derive.core.indices import Size
from derive.core.nodes import binder_of
from derive.core.summation import Summation
from derive.core.symbols import Labels, bounds
from derive.core.variable import Structure, Var


def require_domains(node: Expr, values: dict[Var, Expr], graph: Graph, work: Work) -> None:
    """That an integral, a limit or a node that gives these `values` keeps within domains."""
    for var, value in values.items():
        if isinstance(var, Size):
            raise DerivationError("a size can be given a value in a claim's at={...} only")
        if var.structure is not None:
            _need_structure(var, value, graph)
        elif not isinstance(var, Labels):
            work.require_inside(var, value, moved=lambda end: substitute(end, graph, values))
        elif not any(v == 1 or isinstance(v, Labels) for v in (value, -value)):
            raise DerivationError(f"labels are -1 or +1, so '{var}' cannot be {value}")
    if isinstance(node, sp.Integral):
        ((var, *ends),) = node.limits
        need_real(var, "it cannot be integrated over")
        for end in ends:
            work.require_inside(var, end, closure=True)
    elif isinstance(node, Summation):
        _, var, low, high = node.args
        for end in (low, *[high] * var.domain.sup.is_finite):
            work.require_inside(var, end)
    elif isinstance(node, sp.Limit):
        _, var, point, direction = node.args
        if not point.is_infinite:
            need_real(var, f"it cannot approach {point}")
        for side, end in zip("-+", bounds(var.domain), strict=False):
            if side in str(direction) and point.is_finite and point == end:
                raise Stuck(f"{var} cannot approach {point} from outside its domain")
        work.require_inside(var, point, closure=True)


def _need_structure(var: Var, value: Expr, graph: Graph) -> None:
    row, column = var.dimensions[-2:]
    if structure_of(value, row, column, graph) not in (var.structure, Structure.PositiveDefinite):
        assert var.structure
        raise Stuck(f"the value that is given to {var} may not be {var.structure.value}")


def need_fixed_grids(expr: Expr, var: Var, graph: Graph) -> None:
    if any(isinstance(size, Size) and size.range.points == var for size in graph.reach(expr)):
        raise Stuck(f"{var} is the size of a grid, so it cannot move continuously")


def need_fixed_brackets(expr: Expr, var: Var, graph: Graph) -> None:
    """A root may jump as its bracket moves, though nothing in its equation does."""
    for node in sp.preorder_traversal(expr):
        hidden = (end for end in binder_of(node).outside if not node.has(end))
        if var in graph.reach(sp.Tuple(*hidden)):
            raise Stuck(f"the domain in which a root is sought depends on {var}")
