"""Writes out logarithms of sums and shares of them, once all derivatives are taken.

With m the largest l, log(sum(exp(l))) is m + log1p(r), where r is the sum of exp(l - m) without one
largest term. So a loss of 1e-18 keeps its digits, and so does 1 - p for a probability p near 1.
"""

from collections.abc import Callable
from typing import NamedTuple

import sympy as sp
from sympy import Expr, S

from derive.calculus.indexing import moved
from derive.calculus.rewriting import mean_of
from derive.codegen.passes.formulas import Formulas
from derive.codegen.passes.limits import finite_peak
from derive.codegen.passes.primitives import TotalOfOthers
from derive.codegen.passes.stable.terms import branches, linear, plain_calls, spread
from derive.core import nodes
from derive.core.expressions import KINKED
from derive.core.indices import Position
from derive.core.symbols import Quantity
from derive.functions.elementary import Expm1, Held, Log1p, LogBetween, LogShare, LogSumExp, Share

_KINKS = (*KINKED, nodes.Delta, Quantity)


class _Shifted(NamedTuple):
    peak: Expr
    total: Expr  # the sum of exp(l - peak)
    log_total: Expr


def _parted(logs: Expr) -> tuple[Expr, Expr]:
    """The logarithms of weights in a sum, and its other terms."""
    weights = sp.Add(*(x for x in sp.Add.make_args(logs) if isinstance(x, sp.log | Log1p)))
    return weights, logs - weights


class Shifts:
    """What it returns may hold more of these nodes, so the caller goes on into the result."""

    def __init__(self, formulas: Formulas) -> None:
        self.graph, self.tables = formulas.graph, formulas.tables
        self.name: Callable[..., Expr] = formulas.temporary
        self._offsets: set[Expr] = set()  # scores that have been shifted once already

    def __call__(self, expr: Expr) -> Expr | None:
        if isinstance(expr, Held):
            return self.name(expr.args[0], "peak")
        if isinstance(expr, Share | LogShare):
            return self._share(expr)
        if isinstance(expr, nodes.LogSum) or expr.is_Add:
            return self._sum(expr)
        return None

    def _is_of_pairs(self, total: nodes.LogSum) -> bool:
        """Whether it is over pairs that a later pass may be able to sort or factor."""
        terms = (x for term in sp.Add.make_args(spread(total.body)) for x in self._unmasked(term))
        is_entangled = any(self._has_pairs(term) and not term.has(*_KINKS) for term in terms)
        return (
            self._has_pairs(total.body)
            and not is_entangled
            and self.tables.isdisjoint(total.body.atoms(Quantity))
        )

    def _has_pairs(self, expr: Expr) -> bool:
        return sum(axis.of_samples for axis in self.graph.axes(expr)) > 1

    def _unmasked(self, term: Expr) -> list[Expr]:
        """The terms of each branch."""
        values = branches(term) if isinstance(term, sp.Piecewise | nodes.Cases) else [term]
        return [part for value in values for part in sp.Add.make_args(spread(value))]

    def _origin(self, total: Expr) -> Expr | None:
        """A first shift for plain scores with weights, where padding would absorb log(weight)."""
        if not isinstance(total, nodes.LogSum) or self._has_pairs(total.body):
            return None
        weights, scores = _parted(total.body)
        axis = total.range.axis
        varying = [x for x in sp.Mul.make_args(scores) if axis in self.graph.axes(x)]
        is_plain = len(varying) == 1 and varying[0].is_Atom and scores not in self._offsets
        if not is_plain or axis not in self.graph.axes(weights):
            return None
        largest = nodes.Largest(self.name(total.body, "logs"), total.args[1])
        return self.name(finite_peak(largest, total.body), "peak")

    def _from(self, origin: Expr, logs: Expr) -> Expr:
        weights, scores = _parted(logs)
        self._offsets.add(offset := self.name(scores - origin, "margin"))
        return offset + weights

    def _shifted(self, total: Expr) -> _Shifted:
        if isinstance(total, LogSumExp):
            terms = [self.name(term, "logs") for term in total.args]
            peak = self.name(sp.Max(*terms, evaluate=False), "peak")
            gaps = [self.name(term - peak, "margin") for term in terms]
            whole = self.name(sp.Add(*map(sp.exp, gaps)), "total")
            return _Shifted(peak, whole, self.name(LogSumExp(*gaps), "log_total"))
        if not isinstance(total, nodes.LogSum):  # a mask has left one term
            return _Shifted(self.name(total, "peak"), S.One, S.Zero)
        logs, marker = self.name(total.body, "logs"), total.args[1]
        peak = self.name(finite_peak(nodes.Largest(logs, marker), total.body), "peak")
        weights = sp.exp(logs - peak)
        if self._is_of_pairs(total):  # the plain sum may be taken without visiting every pair
            whole = self.name(nodes.Total(weights, marker), "total")
            return _Shifted(peak, whole, self.name(sp.log(whole), "log_total"))
        rest = self.name(TotalOfOthers(weights, marker), "others")
        return _Shifted(peak, self.name(1 + rest, "total"), self.name(Log1p(rest), "log_total"))

    def _share(self, share: Expr) -> Expr:
        own, total = share.args
        if (origin := self._origin(total)) is not None:
            total = nodes.LogSum(self._from(origin, total.body), total.args[1])
            return share.func(self._from(origin, own), total)
        peak, whole, log_whole = self._shifted(total)
        gap = self.name(own) - peak
        if isinstance(share, Share):
            return sp.exp(gap) / whole
        return self.name(gap, "margin") - log_whole

    def _sum(self, expr: Expr) -> Expr | None:
        weights = expr.as_coefficients_dict()
        for term in sp.ordered(weights):
            weight, rest = weights[term], expr - weights[term] * term
            if isinstance(term, nodes.LogSum):
                return self._with_total(term, weight, rest)
        shares = {call for call in plain_calls(expr) if isinstance(call, Share)}
        for delta in sp.ordered(expr.atoms(nodes.Delta) if shares else ()):
            at_delta, others = linear(expr, delta)
            for share in sp.ordered(shares if at_delta != 0 else ()):
                slope, rest = linear(others, share)
                if (smoothing := spread(slope + at_delta)) == 0:
                    return rest + slope * self._residual(share, delta)
                if (slope := spread(slope)).is_nonzero and -slope in spread(at_delta).args:
                    return rest + slope * self._residual(share, delta, spread(smoothing / slope))
        balanced = (self._against_targets(expr, share) for share in sp.ordered(shares))
        return next((form for form in balanced if form is not None), None)

    def _against_targets(self, expr: Expr, share: Share) -> Expr | None:
        """q - p sum(q) adds up to 0, so where p is near 1 it follows from the other entries."""
        (slope, targets), total = linear(expr, share), share.args[1]
        if not isinstance(total, nodes.LogSum) or total.body != share.args[0] or targets.has(Share):
            return None
        if spread(slope + total.size * mean_of(targets, total.args[1], self.graph)) != 0:
            return None
        p = self._share(share)
        plain, is_large = targets + slope * p, p > S(3) / 4
        others = nodes.Total(sp.Piecewise((0, is_large), (plain, True)), total.args[1])
        return sp.Piecewise((-others, is_large), (plain, True))

    def _with_total(self, total: nodes.LogSum, weight: Expr, rest: Expr) -> Expr:
        """The peak meets the other terms first, since it may cancel them."""
        if (origin := self._origin(total)) is not None:
            shifted = nodes.LogSum(self._from(origin, total.body), total.args[1])
            return self.name(rest + weight * origin, "margin") + weight * shifted
        peak, _, small = self._shifted(total)
        count = sp.log(total.size)
        if rest.as_coefficients_dict().get(count) == -weight and not self._is_of_pairs(total):
            gap, rest = self.name(total.body, "logs") - peak, rest + weight * count
            means = (nodes.Mean(f(gap), total.args[1]) for f in (sp.exp, Expm1))
            small = LogBetween(S.One, *means)
        return self.name(rest + weight * peak, "margin") + weight * small

    def _residual(self, share: Share, delta: nodes.Delta, smoothing: Expr = S.Zero) -> Expr:
        """share - (1 - smoothing) * delta."""
        axes, at = self.graph.axes(share.args[0]) - self.graph.axes(share.args[1]), share
        for own, other in (delta.args, delta.args[::-1]):
            if isinstance(own, Position) and own.axis in axes:
                at = moved(share, {own.axis: other}, self.graph)
                break
        test = sp.Gt(delta, 0, evaluate=False)
        entry = at - 1 if at == 0 else Expm1(LogShare(*at.args))  # a mask may have removed it
        return sp.Piecewise((entry + smoothing, test), (share, True))
