"""What a formula asks of its conditions, choices and masks, if it is to have a value.

The oracle and generated code both refuse input that fails a need, but only in a term that counts.
"""

from collections.abc import Iterator
from typing import NamedTuple

import sympy as sp
from sympy import Expr

from derive.core import nodes
from derive.core.conditions import kept, terms_of
from derive.core.graph import Graph, bound_by
from derive.core.indices import Axis
from derive.core.nodes import symbol_of
from derive.core.symbols import Choice, Quantity, is_masked

_NOT_ENTRYWISE = (sp.Piecewise, nodes.Cases, nodes.Indicator, nodes.Reduction, nodes.Slope)


class Need(NamedTuple):
    amount: Expr  # it may not be 0
    failure: str
    underflows: bool = False  # in floats, only the amount's logarithm tells


def needs_of(node: Expr, graph: Graph) -> Iterator[Need]:
    """Those of the node itself, and not of its parts."""
    if isinstance(node, nodes.Tally | nodes.Largest):
        yield from _of_a_reduction(node)
    elif isinstance(node, nodes.Read | nodes.Delta):
        yield from _of_positions(node, graph)
    elif isinstance(node, sp.log) or (node.is_Pow and node.exp.is_number and node.exp < 0):
        yield from _of_a_normaliser(node.args[0], graph)


def _of_a_reduction(node: nodes.Reduction) -> Iterator[Need]:
    if (condition := terms_of(node)[1]) != sp.true:
        what = "mean" if isinstance(node, nodes.Tally) else "maximum"
        count = nodes.Total(kept(1, condition), node.args[1])
        yield Need(count, f"a {what} over {node.range.axis.name} has no term that its where= keeps")


def _of_positions(node: Expr, graph: Graph) -> Iterator[Need]:
    moves = nodes.moves_of(node)
    for position in moves.values() or node.args:
        choice = symbol_of(position)
        if isinstance(choice, Choice) and choice.ignore is not None:
            failure = f"{choice} is used as a position where it is the ignored {choice.ignore}"
            yield Need(position - choice.ignore, f"{failure}, outside where={choice}.present")
    for axis, position in moves.items():
        if isinstance(choice := symbol_of(position), Choice):
            for entry in _masked_entries(node.args[0], axis, graph):
                failure = f"{choice} picks a masked entry of {symbol_of(entry)}, one that is -inf"
                yield Need(nodes.Read.of(nodes.Unmasked(entry), moves), failure)


def _of_a_normaliser(divisor: Expr, graph: Graph) -> Iterator[Need]:
    total = symbol_of(divisor)
    while isinstance(total, Quantity):
        total = graph.formula(total)
    if isinstance(total, nodes.Total | nodes.Mean):
        for call in sp.Mul.make_args(term := terms_of(total)[0]):
            is_softmax = _is_exponential(call, graph) and term.is_positive
            for entry in _masked_entries(call, total.range.axis, graph) if is_softmax else ():
                row = f"a row of {symbol_of(entry)} along {total.range.axis.name}"
                yield Need(divisor, f"{row} is all masked, and is not ignored", underflows=True)
                return


def _is_exponential(expr: Expr, graph: Graph) -> bool:
    if isinstance(name := symbol_of(expr), Quantity):
        return _is_exponential(graph.formula(name), graph)
    return isinstance(expr, sp.exp)


def _masked_entries(expr: Expr, axis: Axis, graph: Graph) -> list[Expr]:
    """The entries of masked arrays that a formula takes at its own index of `axis`, in any case."""
    found: list[Expr] = []
    waiting, seen = [expr], set()
    while waiting:
        if (part := waiting.pop()) in seen:
            continue
        seen.add(part)
        if not any(map(is_masked, graph.reach(part))) or axis not in graph.axes(part):
            continue
        if is_masked(symbol_of(part)):
            found.append(part)
        elif isinstance(part, Quantity):
            waiting.append(graph.formula(part))
        elif isinstance(part, nodes.Read):
            inner = (old for old, new in part.moves.items() if new == axis.position)
            entries = _masked_entries(part.args[0], next(inner, axis), graph)
            found += (nodes.Read.of(x, part.moves) for x in entries if is_masked(x))
        elif not (bound_by(part) or isinstance(part, _NOT_ENTRYWISE)):
            waiting += part.args
    return list(sp.ordered(set(found)))
