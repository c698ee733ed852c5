"""A derivative as the chain rule has it, through the partial derivatives that the author named."""

from collections.abc import Sequence

import sympy as sp
from sympy import Expr, S

from derive.calculus.rewriting import for_label
from derive.core import nodes
from derive.core.entries import Equation
from derive.core.symbols import Labels, Quantity


def chained(quantity: Quantity, equations: Sequence[Equation]) -> Expr | None:
    """A guess: the author may have left out a path, or named one twice."""
    slope = quantity.definition
    if not isinstance(slope, nodes.Slope) or slope.along is not None:
        return None
    links = [
        other
        for other in equations[: equations.index(quantity)]
        if isinstance(other, Quantity) and other.shown and isinstance(other.definition, nodes.Slope)
    ]

    def paths(start: Expr, seen: frozenset[Expr]) -> Expr:
        steps = {q.definition.args[1]: q for q in links if q.definition.args[0] == start}
        steps = {end: q for end, q in steps.items() if q.definition.along is None}
        if seen and (last := steps.get(slope.args[1])) is not None:
            return last * (nodes.membership(last.within) if last.within else S.One)
        onward = (end for end in steps if isinstance(end, Quantity) and end not in seen)
        return sp.Add(*(steps[end] * paths(end, seen | {start}) for end in onward))

    total = paths(slope.args[0], frozenset())
    if len(columns := total.atoms(Labels)) == 1:
        (labels,) = columns
        total = nodes.Cases(labels, *(for_label(total, labels, value) for value in (1, -1)))
    return None if total == 0 else total
