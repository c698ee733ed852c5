"""What an equation takes for granted: the domains of quantities, and that classes have members.

SymPy uses a symbol's sign while a formula is built, so a condition counts as soon as it is
mentioned, by the formula or by a step, whether or not the result still shows it.
"""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, TypeGuard

import sympy as sp
from sympy import Expr

from derive.core.entries import Claim, Equation
from derive.core.graph import Graph, Symbols, bound_by
from derive.core.indices import Size
from derive.core.nodes import At
from derive.core.steps import Differentiate, Substitute, Using
from derive.core.symbols import Quantity
from derive.core.variable import Var


def is_condition(var: Var) -> TypeGuard[Quantity | Size]:
    """Whether it is a quantity with a domain, or the size of a class."""
    if isinstance(var, Size):
        return bool(var.range.conditions)
    return isinstance(var, Quantity) and var.conditional


def formulas_of(equation: Equation, graph: Graph) -> Expr:
    """All that the author typed for an equation and its steps, but for a layout."""
    typed = _stated(equation) if isinstance(equation, Claim) else equation.definition
    if not equation.steps:
        return sp.Tuple(typed)
    integrals = graph.behind(typed).atoms(sp.Integral)
    variables = {var for integral in integrals for var in integral.variables}
    return sp.Tuple(typed, *_in_steps(equation.steps, variables, graph))


def _stated(claim: Claim) -> Expr:
    return At.of(sp.Tuple(claim.left, claim.right), claim.at)


def _in_steps(steps: Iterable[Any], variables: set[Var], graph: Graph) -> Iterator[Expr]:
    """In a step on an integral, the variable of integration does not have its own value."""
    for step in steps:
        if isinstance(step, Expr):
            yield step
        elif isinstance(step, Using):
            yield formulas_of(step.claim, graph)
        elif isinstance(step, Differentiate):
            yield step.at
            yield from _in_steps((*step.slope, *step.start), variables, graph)
        else:
            variables |= {step.new} if isinstance(step, Substitute) else set()
            parts = (part for part in vars(step).values() if part is not None)
            yield At.of(sp.Tuple(*parts), dict.fromkeys(sp.ordered(variables), sp.S.Zero))


@lru_cache(maxsize=4)
def _with_steps(graph: Graph) -> Graph:
    return Graph(lambda quantity: formulas_of(quantity, graph))


def moved_conditions(expr: Expr, graph: Graph) -> list[Quantity]:
    """The quantities with a domain whose values change, somewhere behind `expr`, with a symbol that
    is given other values. They are assumed to keep to their domains there too.
    """
    names = (var for var in mentioned(expr, graph) if isinstance(var, Quantity))
    typed = sp.Tuple(expr, *(formulas_of(name, graph) for name in names))
    found = set()
    for node in filter(bound_by, sp.preorder_traversal(typed)):
        moved = bound_by(node)
        for var in _with_steps(graph).reach(node.args[0], moved) - moved:
            if isinstance(var, Quantity) and var.conditional:
                found |= {var} if moved & graph.reach(sp.Tuple(var, var.domain)) else set()
    return list(sp.ordered(found))


def mentioned(expr: Expr, graph: Graph) -> Symbols:
    """The symbols behind `expr`, behind the steps of its names, and in the domains of all those."""
    found: Symbols = frozenset()
    while new := _with_steps(graph).reach(expr) - found:
        found |= new
        expr = sp.Tuple(*(end for var in new for end in var.domain.free_symbols))
    return found
