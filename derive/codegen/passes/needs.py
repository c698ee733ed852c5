"""Counts the terms that fail a need, so that code can refuse its input and say why.

A count goes up through the formula with the value that it belongs to, so a term that a condition
leaves out counts for nothing.
"""

from collections.abc import Iterable, Iterator

import sympy as sp
from sympy import Expr, S

from derive.calculus.indexing import moved
from derive.core import nodes
from derive.core.conditions import kept, parts
from derive.core.expressions import total_over
from derive.core.graph import Graph, bound_by
from derive.core.memo import memoised
from derive.core.needs import needs_of
from derive.core.symbols import Quantity, unmasked

Counts = dict[str, Expr]  # by what is to be said of the failure


class Failures:
    """`graph` has the definitions, as they were typed."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    def __call__(self, quantities: Iterable[Quantity]) -> Iterator[tuple[str, Expr]]:
        """Messages, each with a formula that must be 0 throughout. Inner needs come first.

        A formula keeps its indices, so that code tests it before it goes on from the same entry.
        """
        for text, count in _joined(map(self._of, quantities)).items():
            yield from ((text, term) for term in dict.fromkeys(_terms(count)))

    @memoised
    def _of(self, expr: Expr, name: str = "") -> Counts:
        if isinstance(expr, Quantity):
            return self._of(expr.definition, expr.name)
        if isinstance(expr, nodes.Unmasked):
            return {}
        found = [self._in_argument(expr, k, name) for k in range(len(expr.args))]
        for need in needs_of(expr, self._graph):
            fails = ~unmasked(sp.log(need.amount)) if need.underflows else _is_zero(need.amount)
            found.append({f"in {name}, {need.failure}": kept(1, fails)})
        return _joined(found)

    def _in_argument(self, node: Expr, k: int, name: str) -> Counts:
        part = node.args[k]
        if isinstance(node, sp.Piecewise):
            reached = sp.And(*(~earlier.cond for earlier in node.args[:k]))
            tested = _under(self._of(part.cond, name), reached)
            return _joined([tested, _under(self._of(part.expr, name), reached & part.cond)])
        counts = self._of(part, name)
        if isinstance(node, sp.And | sp.Or):  # a part that decides the whole excuses the others
            others = node.func(*node.args[:k], *node.args[k + 1 :]) if counts else sp.true
            return _under(counts, others if isinstance(node, sp.And) else ~others)
        if isinstance(node, nodes.Cases) and k and counts:
            return _under(counts, sp.Eq(node.args[0], 1 if k == 1 else -1))
        return {text: self._lifted(x, node) for text, x in counts.items()} if k == 0 else counts

    def _lifted(self, count: Expr, node: Expr) -> Expr:
        """A count in a node's first argument, as it is seen from outside."""
        if isinstance(node, nodes.Read):
            return moved(count, node.moves, self._graph)
        if isinstance(node, nodes.At):
            return nodes.At.of(count, node.values)
        if not bound_by(node).isdisjoint(self._graph.reach(count, bound_by(node))):
            return S.Zero  # it changes with the variable of an integral or a search
        if isinstance(node, nodes.Reduction) and node.range.axis in self._graph.axes(count):
            return nodes.Total(nodes.membership(node.range) * count, node.range.whole.marker)
        own = self._graph.axes(count).intersection(nodes.bound_axes(node))
        return total_over(count, sorted(own, reverse=True))


def _terms(count: Expr) -> Iterator[Expr]:
    for term in sp.ordered(sp.Add.make_args(count)):
        yield from _terms(term.body) if isinstance(term, nodes.Total) else [term]


def _is_zero(amount: Expr) -> Expr:
    constant, rest = amount.as_coeff_Add()
    return sp.Eq(rest, -constant)


def _under(counts: Counts, condition: Expr) -> Counts:
    """In one gate with the count's own condition, which this one may rule out."""
    gates = {text: parts(count) for text, count in counts.items()}
    return {text: kept(term, own & condition) for text, (term, own) in gates.items()}


def _joined(each: Iterable[Counts]) -> Counts:
    terms: dict[str, dict[Expr, None]] = {}
    for counts in each:
        for text, count in counts.items():
            terms.setdefault(text, {}).update(dict.fromkeys(sp.Add.make_args(count)))
    return {text: total for text, own in terms.items() if (total := sp.Add(*own)) != 0}
