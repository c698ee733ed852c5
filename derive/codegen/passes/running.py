"""Sums and maxima over all positions on one side of another, as scans along the axis.

The summand is parted into products a(t) b(l) K(t, l). The kernel K is a product of one rate for
each step from t to l, such as a discount, so each product obeys S(t) = b(t) + rate * S(t + 1).
"""

import itertools
from collections.abc import Callable
from functools import cache
from typing import Any

import sympy as sp
from sympy import Expr, S

from derive.calculus.indexing import moved
from derive.calculus.order import INEQUALITIES, gap_of, reaches
from derive.codegen.passes.formulas import Formulas
from derive.codegen.passes.limits import finite_peak
from derive.codegen.passes.separation import Entangled, Separable, Separation, has_two_samples
from derive.codegen.passes.stable.terms import span
from derive.codegen.passes.table import signless
from derive.core import nodes
from derive.core.conditions import kept, parts
from derive.core.indices import Axis
from derive.core.symbols import unmasked

_MOST_DIFFERENCES = 4


class RunningTotal(nodes.Node):
    """Running totals along `axis`: the entry of `terms`, plus `rate` times the total one `step` on.

    It reads its parts at every position, so it is always a temporary's whole formula.
    """

    terms = property(lambda self: self.args[0])
    axis = property(lambda self: self.args[1].axis)
    step = property(lambda self: self.args[2])
    rate = property(lambda self: self.args[3])


class RunningMaximum(RunningTotal):
    """The same, with the larger of the two and no rate."""


class Shortfall(sp.Function):
    """A term, less a maximum that it is part of. That is never above 0."""

    is_real = True

    @classmethod
    def eval(cls, term: Expr, largest: Expr) -> Expr | None:
        return term if term is S.NegativeInfinity else None


class HalfAxis(Separation):
    """The positions of the index `own` from `other` + `by` on, in steps of 1 or of -1."""

    def __init__(
        self,
        formulas: Formulas,
        recognise: Callable[[Expr], Expr],
        indices: tuple[Axis, Axis],
        by: Expr,
        step: int,
    ) -> None:
        self.own, self.other = indices
        super().__init__(formulas, recognise, self.own.whole, set())
        self.is_pair = lambda expr: self.graph.axes(expr) >= {*indices}
        self.step, self.start = step, self.other.position + by
        may_be_empty, may_be_whole = (not (side * by).is_nonpositive for side in (step, -step))
        self.exists = reaches(self.other, step * sp.Max(step * by, 0)) if may_be_empty else sp.true
        if may_be_whole:
            end = (sp.Max, 0) if step > 0 else (sp.Min, self.own.whole.size - 1)
            self.start = end[0](self.start, end[1])

    def total(self, summand: Expr) -> Expr:
        self.taken |= self.graph.axes(summand)
        return kept(sp.Add(*map(self._total, self.terms(summand))), self.exists)

    def largest(self, summand: Expr) -> Expr:
        term, condition = parts(summand, -sp.oo)
        inside, outside = sp.sift(sp.And.make_args(condition), self._has_j, binary=True)
        if any(map(self.is_pair, inside)):
            raise Entangled
        outer, inner = self.addends(term)
        peaks = self._peaks(kept(inner, sp.And(*inside), -sp.oo))
        return kept(outer + self._at_start(peaks), sp.And(self.exists, *outside), -sp.oo)

    def total_of_others(self, weights: Expr) -> Expr:
        """Of weights whose largest is 1. Each step keeps the lesser of two, and drops a 1."""
        if not isinstance(weights, sp.exp):
            return self.total(weights) - 1
        outer, logs = self.addends(weights.args[0])
        _, entry, rate = self._from_the_peak(outer, logs)
        entry = self.formulas.temporary(entry, "weights")
        rate = self.formulas.temporary(kept(rate, reaches(self.own, S(self.step))), "rate")
        others = self._at_start(self._scan(sp.Min(entry, rate, evaluate=False), rate))
        has_any = unmasked(self._at_start(self._peaks(logs))) if _may_lack(logs) else sp.true
        return kept(others, self.exists & has_any, -1)

    def _terms(self, expr: Any) -> list[Separable]:
        if expr.is_Pow and self._has_j(expr.exp) and not self._moves(expr.base):
            return self._discount(expr)
        for logs in sp.Add.make_args(expr.args[0]) if isinstance(expr, sp.exp) else ():
            if (rate := self._rate_in(logs)) is not None:
                outer = sp.exp(self.formulas.temporary(self._at_start(logs)))
                rest = self.terms(sp.exp(expr.args[0] - logs))
                return [Separable(outer=outer, rate=rate).times(term) for term in rest]
        return super()._terms(expr)

    def _rate_in(self, logs: Expr) -> Expr | None:
        """The factor that a step adds to a product over the positions between the two indices."""
        means = [x for x in sp.Mul.make_args(logs) if isinstance(x, nodes.Mean) and self.is_pair(x)]
        if len(means) != 1 or means[0].range.conditions:
            return None
        (term, condition), between = parts(means[0].body), means[0].range.axis
        term, tests = term * logs / (means[0] * means[0].size), sp.And.make_args(condition)
        if self._moves(term) or not all(isinstance(test, INEQUALITIES) for test in tests):
            return None
        gaps, (own, other) = set(map(gap_of, tests)), (self.own.position, self.other.position)
        for near, far in itertools.product((0, 1), repeat=2):  # whether each end is left out
            at, step = between.position, self.step
            count = step * (self.start - other) + 1 - near - far  # of factors, at the start
            if (
                gaps == {step * (at - other) - near, step * (own - at) - far}
                and count.is_nonnegative
            ):
                return sp.exp(moved(term, {between: own + step * (1 - far)}, self.graph))
        return None

    def _discount(self, expr: Expr) -> list[Separable]:
        """A power of the position alone is one too if it shrinks, and so would underflow."""
        (outer, inner), (low, high, *_) = self.addends(expr.exp), span(expr.base)
        slope = self._slope(inner)
        shrinks = slope is not None and (slope * self.step).is_positive and low >= 0 and high <= 1
        if slope is None or not (shrinks or self.is_pair(expr.exp)):
            return super()._terms(expr)
        at_start = sp.expand_mul(outer + slope * self.start)
        return [Separable(outer=expr.base**at_start, rate=expr.base ** (slope * self.step))]

    def _moves(self, expr: Expr) -> bool:
        return not self.graph.axes(expr).isdisjoint((self.own, self.other))

    def _slope(self, inner: Expr) -> Expr | None:
        """c, if it is c times the position."""
        slope, rest = sp.factor_terms(inner).as_independent(self.own.position, as_Add=False)
        return slope if rest == self.own.position and not self._moves(slope) else None

    def _branches(self, chosen: Expr, test: Any, otherwise: Expr) -> list[Separable]:
        """A term attains the maximum if it attains the running one, which then rises no more."""
        tests = sp.And.make_args(test)
        ties = [
            x for x in sp.ordered(tests) if isinstance(x, sp.Ge) and isinstance(x.lhs, Shortfall)
        ]
        if not ties or otherwise != 0:
            return super()._branches(chosen, test, otherwise)
        entry, largest = ties[0].lhs.args
        chosen = kept(chosen, sp.And(*(x for x in tests if x != ties[0])))
        outer, inner = self.addends(entry - largest)
        bound, inner = self._entries(-outer), self._entries(inner)
        peaks = self._peaks(inner)
        sides = (self._at_start(peaks), bound), (inner, peaks), (self._next(peaks), peaks)
        outer, inner, rate = (kept(1, sp.Ge(*pair)) for pair in sides)
        return [Separable(outer, inner, rate=rate).times(term) for term in self.terms(chosen)]

    def _total(self, term: Separable) -> Expr:
        logs, inner, rate = term.outer_log, term.inner, term.rate
        if (slope := self._slope(term.inner_log)) is not None and not self._moves(
            at_start := sp.expand_mul(logs + slope * self.other.position)
        ):
            logs = at_start + slope * (self.start - self.other.position)
            rate *= sp.exp(slope * self.step)
        elif term.inner_log != 0:
            logs, entry, fading = self._from_the_peak(logs, self._counted_logs(term))
            inner, rate = inner * entry, rate * fading
        result = term.outer * sp.exp(logs) * self._with_differences(term, inner, rate)
        for members in term.sums:
            result = nodes.Total(result, members.marker)
        return result

    def _from_the_peak(self, outer: Expr, inner: Expr) -> tuple[Expr, Expr, Expr]:
        """exp(outer + inner) as exp(logs), an entry and a rate, of which two are at most 1.

        A factor of known sign is applied last, since times that are close subtract exactly.
        """
        scale, rest = inner.as_independent(*self._symbols_with_j(inner), as_Add=False)
        if scale.is_negative:
            scale, rest = -scale, -rest
        shared = sp.expand_mul(outer / scale)
        if not scale.is_positive or shared.has(*scale.free_symbols) or scale.is_number:
            scale, rest, shared = S.One, inner, outer
        entries = self._entries(rest)
        peaks = self._peaks(entries)
        if _may_lack(rest):  # a floor, so that the peaks never fall
            peaks = self.formulas.temporary(finite_peak(peaks, -sp.oo), "peak")
        entry, rate = (sp.exp(scale * (x - peaks)) for x in (entries, self._next(peaks)))
        margin = self.formulas.temporary(shared + self._at_start(peaks), "margin")
        return scale * margin, entry, rate

    def _with_differences(self, term: Separable, entries: Expr, rate: Expr) -> Expr:
        """Each difference is measured from where the scan stands, so that no large parts cancel."""
        inners = [inner for _, inner in term.differences]
        may_be_undefined = term.inner.has(sp.Piecewise) and sp.Tuple(*inners).has(sp.Function)
        if len(inners) > _MOST_DIFFERENCES or may_be_undefined:
            raise Entangled

        def expanded(which: tuple[int, ...], gaps: list[Expr], most: int) -> Expr:
            """The product of (gap + difference) over `which`, in moments of at most `most`."""
            picks = (x for count in range(most + 1) for x in itertools.combinations(which, count))
            return sp.Add(
                *(sp.Mul(*(gaps[k] for k in which if k not in x)) * moment(x) for x in picks)
            )

        @cache
        def moment(which: tuple[int, ...]) -> Expr:
            if not which:
                return self._scan(entries, rate)
            behind = [x - moved(x, self._on(-self.step), self.graph) for x in inners]
            carried = expanded(which, behind, len(which) - 1)
            fixed, varying = (S.One, rate) if self._has_j(rate) else (rate, S.One)
            carried = varying * moved(carried, self._on(self.step), self.graph)
            return fixed * self._scan(kept(carried, reaches(self.own, S(self.step))), rate)

        everything = tuple(range(len(inners)))
        marks = [sp.Dummy() for _ in inners]
        gaps = [outer + self._at_start(inner) for outer, inner in term.differences]
        total = self._at_start(expanded(everything, marks, len(inners)))
        return total.xreplace(dict(zip(marks, gaps, strict=True)))

    def _scan(self, terms: Expr, rate: Expr) -> Expr:
        if rate == 1 and not self._has_j(terms):
            position = self.own.position
            return terms * (self.own.whole.size - position if self.step > 0 else position + 1)
        return self._named(RunningTotal(terms, self.own.position, self.step, rate), "running")

    def _named(self, scan: RunningTotal, hint: str) -> Expr:
        if has_two_samples(self.graph, scan):  # pairs of samples are never held whole
            raise Entangled
        return self.formulas.temporary(scan, hint)

    def _entries(self, formula: Expr) -> Expr:
        """Made once, since a test of which entry is the largest needs the very same floats."""
        sign, rest = signless(formula)
        return sign * self.formulas.temporary(rest, "entries")

    def _peaks(self, terms: Expr) -> Expr:
        peaks = RunningMaximum(self._entries(terms), self.own.position, self.step, 1)
        return self._named(peaks, "peak")

    def _on(self, steps: int) -> dict[Axis, Expr]:
        return {self.own: self.own.position + steps}

    def _next(self, expr: Expr) -> Expr:
        """A scan does not look at the rate of its first position, which has no neighbour."""
        return moved(expr, self._on(self.step), self.graph)

    def _at_start(self, expr: Expr) -> Expr:
        return moved(expr, {self.own: self.start}, self.graph)


def _may_lack(logs: Expr) -> bool:
    """Whether they may be -inf."""
    return finite_peak(logs, logs) != logs
