"""Sums along an axis that vanish where two arrays agree, as they come to in training.

Each becomes a sum of terms that are small themselves. That is done once all derivatives are taken,
which keep their cheaper forms.
"""

from collections.abc import Callable

import sympy as sp
from sympy import Expr, S

from derive.calculus.indexing import moved
from derive.calculus.rewriting import factored, mean_of, rebuild
from derive.codegen.passes.formulas import Formulas
from derive.codegen.passes.stable.terms import spread
from derive.core import nodes
from derive.core.expressions import powers
from derive.core.matrices import LogDeterminant
from derive.core.symbols import Quantity
from derive.functions.elementary import Expm1, LogShare, Share

# Of the squared entries. Here two terms of the series are as good as a factorisation: ten digits.
_NEAR_IDENTITY = S(10) ** -10


class VanishingSums:
    """What it returns may hold more to rewrite, so the caller goes on into the result."""

    def __init__(self, formulas: Formulas) -> None:
        self._graph, self._name, self._guarded = formulas.graph, formulas.temporary, formulas.origin

    def __call__(self, expr: Expr) -> Expr | None:
        if isinstance(expr, nodes.Mean):
            return self._divergence(expr)
        constant, rest = expr.as_coeff_Add() if expr.is_Add else (S.Zero, expr)
        for term in sp.ordered(sp.Add.make_args(rest)) if constant else ():
            if (distance := self._one_less(self._opened(-term / constant))) is not None:
                return rest - term + constant * distance
        return None

    def _opened(self, expr: Expr) -> Expr:
        """A product, with the names of its factors written out."""
        if isinstance(expr, Quantity) and expr not in self._guarded:
            is_product = expr.definition.is_Mul or expr.definition.is_Pow
            return self._opened(expr.definition) if is_product or not expr.axes else expr
        if isinstance(expr, nodes.Mean):
            return mean_of(self._opened(expr.body), expr.args[1], self._graph)
        return rebuild(expr, self._opened) if expr.is_Mul or expr.is_Pow else expr

    def _one_less(self, cosine: Expr) -> Expr | None:
        """1 less a cosine or a correlation is half the squared distance of two unit vectors."""
        norms, others = sp.sift(powers(cosine), lambda pair: pair[1] == -S.Half, binary=True)
        sign, mean = sp.Mul(*(base**power for base, power in others)).as_coeff_Mul()
        if not isinstance(mean, nodes.Mean) or len(norms) not in (0, 2):
            return None
        if not (squares := [base for base, _ in norms]):  # an average of cosines
            inner = self._one_less(sign * mean.body)
            return None if inner is None else nodes.Mean(inner, mean.args[1])
        for square in squares:
            is_alike = isinstance(square, nodes.Mean) and square.args[1] == mean.args[1]
            if not is_alike or self._graph.axes(square) != self._graph.axes(mean):
                return None  # a table of cosines stays a matrix product
        u, v = (sp.Mul(*(b ** (n / 2) for b, n in powers(square.body))) for square in squares)
        if (side := sign * mean.body / (u * v)) not in (1, -1):
            return None
        first, second = (self._name(sp.sqrt(square)) for square in squares)
        return nodes.Mean((u / first - side * v / second) ** 2, mean.args[1]) / 2

    def _divergence(self, mean: nodes.Mean) -> Expr | None:
        """That of two softmaxes. As both add up to 1, p - q may join each term q log(q / p)."""
        marker, shares = mean.args[1], mean.body.atoms(Share, LogShare)
        own = [x for x in shares if x.args[1] == nodes.LogSum(x.args[0], marker)]
        logs = [x for x in own if isinstance(x, LogShare)]
        for q in sp.ordered({*own} - {*logs}) if len(logs) == 2 else ():
            log_q = LogShare(*q.args)
            log_p = logs[0] if logs[1] == log_q else logs[1]
            weight = factored(spread(mean.body).xreplace({log_p: S.Zero})) / (q * log_q)
            is_constant = mean.range.axis not in self._graph.axes(weight)
            if is_constant and spread(mean.body - weight * q * (log_q - log_p)) == 0:
                gap = log_p - log_q
                near = q * (Expm1(gap) - gap), sp.Lt(sp.Abs(gap, evaluate=False), 1, evaluate=False)
                term = sp.Piecewise(near, (Share(*log_p.args) - q - q * gap, True))
                return weight * nodes.Mean(term, marker)
        return None

    def log_determinant(self, node: LogDeterminant, finished: Callable[[Expr], Expr]) -> Expr:
        """Near the identity, by the series in the difference from it, which the sum rounds."""
        row, column = node.bound_axes
        identity = nodes.Delta(row.position, column.position)
        matrix = getattr(node.body, "definition", S.Zero)
        if identity not in sp.Add.make_args(matrix):
            return node
        excess = self._name(matrix - identity, "excess")
        mirrored = moved(excess, {row: column.position, column: row.position}, self._graph)
        diagonal = moved(excess, {column: row.position}, self._graph)

        def total(body: Expr) -> Expr:
            return nodes.Total(nodes.Total(body, column.whole.marker), row.whole.marker)

        series = nodes.Total(diagonal, row.whole.marker) - total(excess * mirrored) / 2
        is_near = sp.Lt(finished(total(excess**2)), _NEAR_IDENTITY, evaluate=False)
        return sp.Piecewise((finished(series), is_near), (node, True))
