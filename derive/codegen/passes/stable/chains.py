"""Carries a product of many factors as its logarithm, so that no number of steps underflows.

A step such as a hidden Markov model's has F(c h) = c F(h), and nothing in it is negative. Then
h = exp(l + offset), where l follows log F(exp(l before - peak)), and the offset is the sum of the
earlier peaks. That holds for any peaks, so no derivative sees them. Each entry keeps its own
digits, however far it is below the others.
"""

from collections.abc import Callable
from functools import reduce

import sympy as sp
from sympy import Expr, S

from derive.calculus.indexing import moved, unused
from derive.calculus.recurrences import carried_axes, written_out
from derive.calculus.worksheet import Worksheet
from derive.codegen.passes.limits import finite_peak
from derive.codegen.passes.stable.logarithms import is_exponential
from derive.codegen.passes.stable.terms import branches, by_branch, is_positive, span
from derive.core import nodes
from derive.core.conditions import kept
from derive.core.expressions import is_power
from derive.core.graph import Graph
from derive.core.recurrences import Recurrence, State
from derive.core.symbols import Quantity
from derive.functions.elementary import Held, LogSumExp

_SUMS = (sp.Add, sp.Max, nodes.Mean, nodes.Largest)


class _NotAChainError(Exception):
    pass


def scaled_recurrences(sheet: Worksheet) -> set[Expr]:
    """Those whose smallest values matter: they are under a logarithm or a root, or in a divisor."""
    names = [x for x in sheet.derivation.equations if isinstance(x, Quantity)]
    if not any(name.definition.has(Recurrence) for name in names):
        return set()
    calls = sp.Tuple(*map(sheet.result, names)).atoms(sp.log, sp.Pow)
    inside = (x.args[0] for x in calls if not is_power(x))
    return sp.Tuple(*map(sheet.result, sheet.graph.names(sp.Tuple(*inside)))).atoms(Recurrence)


class LogChain:
    """`name` gives a formula a temporary. `weights` gains the factors that may be 0."""

    def __init__(
        self, node: Recurrence, graph: Graph, name: Callable[[Expr, str], Expr], weights: set[Expr]
    ) -> None:
        self._node, self._graph, self._name, self._weights = node, graph, name, weights
        before = node.before
        self._logs = State.along(f"log_{before.name}", before.axes, before.owner)
        self._logs.order = before.order
        self._mixed = sorted(before.axes - carried_axes(node, graph) - {node.axis})
        positive = State.along(before.name, before.axes, before.owner, "positive")
        step = written_out(node, positive, graph)
        opposite = sp.piecewise_fold(-node.start)  # a negative log-likelihood's adjoint is negative
        self._sign, self._start = (-1, opposite) if is_positive(opposite, True) else (1, node.start)
        self._has_zeros = not (is_positive(self._start) and is_positive(step))
        self._found: set[Expr] = set()

    def form(self) -> Expr | None:
        """The recurrence as an exponential. None if its step is of another kind."""
        node, graph = self._node, self._graph
        try:
            start = self._of_factor(self._start)
            step = self._of_step(written_out(node, node.before, graph))
        except _NotAChainError:
            return None
        self._weights |= self._found
        logs = self._name(Recurrence.of(node.axis, start, self._logs, step, node.direction), "")
        if not self._mixed:
            return self._sign * sp.exp(logs)
        other = unused(node.axis, node.before.axes)
        peaks = moved(self._name(self._peak(logs).args[0], ""), {node.axis: other.position}, graph)
        is_earlier = (sp.Lt if node.direction > 0 else sp.Gt)(other.position, node.axis.position)
        offset = other.whole.size * nodes.Mean(kept(peaks, is_earlier), other.whole.marker)
        return self._sign * sp.exp(logs + self._name(Held(offset), "offset"))

    def _peak(self, logs: Expr) -> Expr:
        if not self._mixed:
            return S.Zero
        largest = reduce(lambda x, axis: nodes.Largest(x, axis.whole.marker), self._mixed, logs)
        return Held(finite_peak(largest, -sp.oo) if self._has_zeros else largest)

    def _of_factor(self, factor: Expr) -> Expr:
        """The logarithm of a formula that does not hold the state."""
        if factor == 0:
            return -sp.oo
        if isinstance(factor, sp.Piecewise | nodes.Cases):
            return by_branch(factor, self._of_factor)
        if factor.is_Mul and all(is_positive(part, True) for part in factor.args):
            return sp.Add(*map(self._of_factor, factor.args))
        if not is_positive(factor, True):
            raise _NotAChainError
        if not is_positive(factor) and not is_exponential(factor):
            self._found.add(factor)
        return sp.log(factor)

    def _of_step(self, expr: Expr) -> Expr:
        """The logarithm of a formula that is in proportion to the state, at the scaled state."""
        before = self._node.before
        if nodes.symbol_of(expr) == before:
            return nodes.Read.of(self._logs, nodes.moves_of(expr)) - self._peak(self._logs)
        if expr == 0:
            return -sp.oo
        if isinstance(expr, sp.Piecewise | nodes.Cases):
            if expr.count(before) == sp.Tuple(*branches(expr)).count(before):  # and in no test
                return by_branch(expr, self._of_step)
        elif expr.is_Mul:
            factor, rest = expr.as_independent(before, as_Add=False)
            if not rest.is_Mul:
                return self._of_factor(factor) + self._of_step(rest)
        elif isinstance(expr, _SUMS):
            return self._of_sum(expr)
        raise _NotAChainError

    def _of_sum(self, total: Expr) -> Expr:
        is_reduction = isinstance(total, nodes.Reduction)
        terms = [self._of_step(term) for term in (total.args[:1] if is_reduction else total.args)]
        if isinstance(total, nodes.Largest):  # its slope asks which entry is the very same float
            return nodes.Largest(self._name(terms[0], ""), total.args[1])
        largest = (
            nodes.Largest(*terms, total.args[1]) if is_reduction else sp.Max(*terms, evaluate=False)
        )
        if isinstance(total, sp.Max):
            return largest
        count = total.size if is_reduction else S.One
        if is_reduction and (weights := self._plain_weights(total)) is not None:
            scaled = weights * sp.exp(self._of_step(total.body / weights))
            return sp.log(count * nodes.Mean(scaled, total.args[1])) - sp.log(count)
        if not self._has_zeros:
            whole = nodes.LogSum(*terms, total.args[1]) if is_reduction else LogSumExp.of(terms)
            return whole - sp.log(count)
        # Where every term is 0, the sum counts as 1 beside a peak of -oo, and has no slope.
        peak, finite = Held(largest), Held(finite_peak(largest, -sp.oo))
        shares = sp.Add(*(sp.exp(term - finite) for term in terms))
        shares = count * nodes.Mean(shares, total.args[1]) if is_reduction else shares
        return peak + sp.log(shares + kept(1, sp.Lt(peak, finite, evaluate=False))) - sp.log(count)

    def _plain_weights(self, mean: nodes.Mean) -> Expr | None:
        """Probabilities above 0 on all of the state, whose sum is then at least one of them.

        That takes an exponential for each state, where any other sum takes one for each pair.
        """
        weights, read = mean.body.as_independent(self._node.before, as_Add=False)
        if self._has_zeros or nodes.symbol_of(read) != self._node.before or self._mixed[1:]:
            return None
        (axis,) = self._mixed
        is_whole = nodes.moves_of(read).get(axis, axis.position) == mean.range.axis.position
        is_plain = is_positive(weights) and not is_exponential(weights) and span(weights).high <= 1
        return weights if is_whole and is_plain and not mean.range.conditions else None
