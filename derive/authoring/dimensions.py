"""The order of a named quantity's axes in generated code."""

from sympy import Expr

from derive.core.graph import Graph
from derive.core.indices import Axis
from derive.core.nodes import Read, Slope
from derive.core.variable import Var


def dimensions_of(definition: Expr, graph: Graph) -> tuple[Axis, ...]:
    """A result's dimensions follow those of an array that has the same axes."""
    axes = graph.axes(definition)
    if len(axes) < 2:
        return ()
    moved = [definition.args[1]] if isinstance(definition, Slope) else []
    for var in (*moved, *sorted(graph.inputs(definition), key=lambda v: v.serial)):
        if isinstance(var, Var) and var.axes == axes:
            return var.dimensions
    if moved and isinstance(definition.args[0], Var):
        wrt = moved[0]
        last = (
            [a for p in wrt.positions for a in graph.axes(p)]
            if isinstance(wrt, Read)
            else wrt.dimensions
        )
        order = tuple(dict.fromkeys((*definition.args[0].dimensions, *last)))
        return order if set(order) == axes else ()
    return ()
