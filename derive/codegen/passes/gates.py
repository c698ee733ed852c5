"""Makes formulas under a condition safe and cheap for array code, which computes every term."""

import sympy as sp
from sympy import Expr

from derive.calculus.rewriting import rebuild
from derive.codegen.passes.folds import is_finite
from derive.codegen.passes.primitives import FinitePeak, OnItsAxis
from derive.codegen.passes.tidy import gate_of, gated
from derive.core import nodes
from derive.core.graph import Graph
from derive.core.memo import memoised
from derive.core.nodes import symbol_of
from derive.core.symbols import Choice, Quantity


class Gates:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    @memoised
    def __call__(self, expr: Expr) -> Expr:
        if isinstance(expr, nodes.Read):
            moves = {axis: _on_the_axis(self(to)) for axis, to in expr.moves.items()}
            return nodes.Read.of(self(expr.args[0]), moves)
        if isinstance(expr, nodes.Delta):
            return nodes.Delta(*(_on_the_axis(self(side)) for side in expr.args))
        expr = rebuild(expr, self)
        return self._by_row(*gate) or expr if (gate := gate_of(expr)) else expr

    def _by_row(self, value: Expr, test: Expr) -> Expr | None:
        """A softmax's row is left out through its weight, and not by a test of each entry."""
        axes = self._graph.axes
        wide, narrow = sp.sift(sp.Mul.make_args(value), lambda x: axes(x) > axes(test), binary=True)
        if len(wide) != 1:
            return None
        if self._is_shifted_exponential(wide[0]):
            return wide[0] * gated(sp.Mul(*narrow), test)
        if not isinstance(wide[0], sp.Piecewise) or len(wide[0].args) != 2:
            return None
        (entry, at_choice), (others, otherwise) = wide[0].args  # a residual, as in p - delta
        if otherwise != sp.true or (row := self._by_row(sp.Mul(others, *narrow), test)) is None:
            return None
        own = gated(sp.Mul(entry, *narrow), test)
        return sp.Piecewise((own, at_choice), (row, True), evaluate=False)

    def _is_shifted_exponential(self, expr: Expr) -> bool:
        """Then it lies between 0 and 1 in every row, be that left out or not."""
        if not isinstance(expr, sp.exp):
            return False
        for term in sp.Add.make_args(expr.args[0]):
            peak = _behind(-term)
            peak = _behind(peak.args[0]) if isinstance(peak, FinitePeak) else peak
            if isinstance(peak, nodes.Largest) and peak.body == expr.args[0] - term:
                return is_finite(peak.body, or_masked=True)
        return False


def _behind(expr: Expr) -> Expr:
    return _behind(expr.definition) if isinstance(expr, Quantity) else expr


def _on_the_axis(position: Expr) -> Expr:
    choice = symbol_of(position)
    if isinstance(choice, Choice) and choice.ignore:
        return OnItsAxis(position, choice.ignore)
    return position
