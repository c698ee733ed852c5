"""How long formulas would be with their names written out, found without writing them out."""

from collections.abc import Collection

from sympy import Expr

from derive.core.graph import Graph
from derive.core.symbols import Quantity
from derive.core.variable import Var


def extents(graph: Graph, expr: Expr, stop: Collection[Var] = ()) -> dict[Quantity, int]:
    """The nodes in each name behind `expr`, shortest first, and so after the names that it uses."""
    counts: dict[Expr, int] = {}

    def count(node: Expr) -> int:
        if node not in counts:
            is_open = isinstance(node, Quantity) and node not in stop
            counts[node] = 1 + sum(map(count, [graph.formula(node)] if is_open else node.args))
        return counts[node]

    count(expr)
    names = [node for node in counts if isinstance(node, Quantity) and node not in stop]
    return {name: counts[name] for name in sorted(names, key=lambda q: (counts[q], q.serial))}
