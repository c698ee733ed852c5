"""Writes a summand over pairs as products a(i) b(j), and sums each b once.

A power of a difference a(i) + b(j) is multiplied out about the mean of b, weighted as the sum
weights it. An entry that adds nothing then has no say, and the terms are no larger than the sum's.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial, reduce
from typing import Any, NamedTuple

import sympy as sp
from sympy import Expr, S

from derive.calculus.indexing import moved, unused
from derive.calculus.rewriting import for_label, mean_of
from derive.codegen.ir import is_batch
from derive.codegen.passes import primitives as p
from derive.codegen.passes.formulas import Formulas, is_column_mean
from derive.codegen.passes.limits import finite_peak
from derive.codegen.passes.tidy import gated
from derive.core import nodes
from derive.core.graph import Graph
from derive.core.indices import Axis, Range

_MOST_TERMS = 48
ABSENT = sp.Tuple()


class Ordered(nodes.Reduction):
    """`ir.Running` as a formula. Its body is (keys, bounds, ties, values, logs, power)."""

    keys = property(lambda self: self.body[0])
    bounds = property(lambda self: self.body[1])
    ties = property(lambda self: bool(self.body[2]))
    values = property(lambda self: None if self.body[3] == ABSENT else self.body[3])
    logs = property(lambda self: None if self.body[4] == ABSENT else self.body[4])
    power = property(lambda self: None if self.body[5] == ABSENT else self.body[5])


class Separable(NamedTuple):
    """outer * exp(outer_log) * inner * exp(inner_log) * differences, summed over `sums`.

    The inner parts have j. Each difference is the sum of an outer part and an inner one.
    """

    outer: Expr = S.One
    inner: Expr = S.One
    outer_log: Expr = S.Zero
    inner_log: Expr = S.Zero
    sums: tuple[Range, ...] = ()
    differences: tuple[sp.Tuple, ...] = ()
    rate: Expr = S.One  # along an ordered axis, a factor for each step between the two

    def times(self, other: "Separable") -> "Separable":
        return Separable(
            self.outer * other.outer,
            self.inner * other.inner,
            self.outer_log + other.outer_log,
            self.inner_log + other.inner_log,
            self.sums + other.sums,
            tuple(sp.ordered(self.differences + other.differences)),
            self.rate * other.rate,
        )


class Entangled(Exception):
    """The two samples cannot be parted."""


def has_two_samples(graph: Graph, expr: Expr) -> bool:
    return sum(map(is_batch, graph.axes(expr))) > 1


class Separation:
    """Parts formulas into what has the index of `members`, j, and what has the other sample's."""

    def __init__(
        self,
        formulas: Formulas,
        recognise: Callable[[Expr], Expr],
        members: Range,
        taken: set[Axis],
    ) -> None:
        self.formulas, self.graph, self.recognise = formulas, formulas.graph, recognise
        self.members, self.taken = members, taken
        self.is_pair: Callable[[Expr], bool] = partial(has_two_samples, self.graph)

    def _has_j(self, expr: Expr) -> bool:
        return self.members.axis in self.graph.axes(expr)

    def _sides(self, total: Expr) -> tuple[Expr, Expr, list[Expr]]:
        """A sum's terms without j, those with j alone, and those with both samples."""
        terms = sp.Add.make_args(total)
        if len(terms) == 1 and self.is_pair(total) and total.is_Mul:
            terms = sp.Add.make_args(_distributed(total, self.is_pair))
        both, single = sp.sift(terms, self.is_pair, binary=True)
        inner, outer = sp.sift(single, self._has_j, binary=True)
        return sp.Add(*outer), sp.Add(*inner), both

    def addends(self, total: Expr) -> tuple[Expr, Expr]:
        outer, inner, both = self._sides(total)
        for term in both:
            if (opened := _distributed(term, self.is_pair)) == term:
                raise Entangled
            more = self.addends(opened)
            outer, inner = outer + more[0], inner + more[1]
        return outer, inner

    def terms(self, expr: Expr) -> list[Separable]:
        return _merged(self._terms(expr))

    def _terms(self, expr: Any) -> list[Separable]:
        if not self._has_j(expr):
            return [Separable(outer=expr)]
        if isinstance(expr, sp.exp):
            outer, inner = self.addends(expr.args[0])
            return [Separable(outer_log=outer, inner_log=inner)]
        if expr.is_Mul:
            return self._product(expr.args)
        if not self.is_pair(expr):
            return [Separable(inner=expr)]
        if expr.is_Add:
            outer, inner, both = self._sides(expr)
            return self._difference(outer, inner) + [x for term in both for x in self.terms(term)]
        if expr.is_Pow and expr.exp.is_Integer and 0 < expr.exp <= 8:
            return self._product([expr.base] * int(expr.exp))
        if isinstance(expr, nodes.Mean | nodes.Total) and not is_batch(expr.range.axis):
            own = expr.range.on(unused(expr.range.axis, self.taken))
            self.taken.add(own.axis)
            body = moved(expr.body, {expr.range.axis: own.axis.position}, self.graph)
            scale = Separable(1 / own.size if isinstance(expr, nodes.Mean) else S.One, sums=(own,))
            return [scale.times(term) for term in self.terms(body)]
        if isinstance(expr, nodes.Cases):
            labels, *branches = expr.args
            weights = (nodes.Iverson(labels, value) for value in (1, -1))
            return [x for pair in zip(weights, branches, strict=True) for x in self._product(pair)]
        if isinstance(expr, sp.Piecewise) and len(expr.args) == 2 and expr.args[1].cond == sp.true:
            return self._branches(expr.args[0].expr, expr.args[0].cond, expr.args[1].expr)
        raise Entangled

    def _product(self, factors: Any) -> list[Separable]:
        return reduce(_multiplied, map(self.terms, factors), [Separable()])

    def _branches(self, chosen: Expr, test: Any, otherwise: Expr) -> list[Separable]:
        tests = test.args if isinstance(test, sp.And) and otherwise == 0 else (test,)
        if any(map(self.is_pair, tests)):
            raise Entangled
        terms, others = self.terms(chosen), self.terms(otherwise)
        for part in tests:
            terms = [self._only(term, part) for term in terms]
        return terms + [self._only(term, sp.Not(test)) for term in others]

    def _only(self, term: Separable, test: Any) -> Separable:
        side = "inner" if self._has_j(test) else "outer"
        changes = {side: sp.Piecewise((getattr(term, side), test), (0, True))}
        if (log := getattr(term, f"{side}_log")) != 0:
            changes[f"{side}_log"] = sp.Piecewise((log, test), (-sp.oo, True))
        return term._replace(**changes)

    def _difference(self, outer: Expr, inner: Expr) -> list[Separable]:
        if outer == 0 or inner == 0:
            return [Separable(outer=outer), *([] if inner == 0 else self._terms_of_one(inner))]
        weight, rest = inner.as_content_primitive()
        if rest.could_extract_minus_sign():
            weight, rest = -weight, -rest
        return [Separable(outer=weight, differences=(sp.Tuple(outer / weight, rest),))]

    def _terms_of_one(self, inner: Expr) -> list[Separable]:
        return [Separable(inner=inner)] if inner.is_Add else self.terms(inner)

    def _symbols_with_j(self, expr: Expr) -> list[Expr]:
        return [var for var in expr.free_symbols if self._has_j(var)]

    def _mean(self, inner: Expr) -> Expr:
        return mean_of(inner, self.members.marker, self.graph)

    def mean(self, term: Separable) -> Expr:
        weights, peak = term.inner, S.Zero
        if term.inner_log != 0:
            logs = self._counted_logs(term)
            first = unused(self.members.axis, self.graph.axes(logs))
            on_first = moved(logs, {self.members.axis: first.position}, self.graph)
            peak = finite_peak(nodes.Largest(on_first, self.members.on(first).marker), logs)
            weights *= sp.exp(logs - peak)
        parts = [Separable()]
        for difference in term.differences:
            parts = _multiplied(parts, self._centred(difference[0], difference[1], weights))
        means = (
            part.outer * self._mean(weights * _plain(part.inner))
            for part in parts
            if not (weights == 1 and isinstance(part.inner, _Deviation))
        )
        return self._joined(term, peak, sp.Add(*means))

    def _counted_logs(self, term: Separable) -> Expr:
        """An entry whose weight is 0 must not be the one that the others are measured from."""
        weights = (
            x for x in sp.Mul.make_args(term.inner) if x.is_nonnegative and not x.is_positive
        )
        tests = [sp.Ne(weight, 0, evaluate=False) for weight in weights]
        if not tests:
            return term.inner_log
        return sp.Piecewise((term.inner_log, sp.And(*tests)), (-sp.oo, True), evaluate=False)

    def _centred(self, outer: Expr, inner: Expr, weights: Expr) -> list[Separable]:
        """outer + inner, with each measured from the weighted mean of the inner one."""
        formulas = self.formulas
        scale, rest = inner.as_independent(*self._symbols_with_j(inner), as_Add=False)
        centre = self._mean(rest)
        if weights != 1:
            sizes = weights if weights.is_nonnegative else sp.Abs(weights, evaluate=False)
            mass = formulas.temporary(self._mean(sizes), "mass")
            centre = formulas.temporary(
                gated(self._mean(sizes * rest) / mass, sp.Ne(mass, 0, evaluate=False)), "centre"
            )
        deviation = p.Gap(rest, centre) if is_column_mean(centre) else rest - centre
        constant, varying = self._sides(outer)[0].as_coeff_Add()
        near = self.recognise(varying + scale * centre)
        if constant != 0 and not near.has(p.Gap):
            near = formulas.temporary(near)
        return [
            Separable(outer=constant + near),
            Separable(outer=scale, inner=_Deviation(deviation)),
        ]

    def running(self, term: Separable, order: tuple[Expr, ...]) -> Expr:
        """The runtime centres one power as it goes. One more factor can do without."""
        powers = Counter(term.differences).most_common()
        if sum(count for _, count in powers[1:]) > 1:
            raise Entangled
        power = sp.Tuple(*powers[0][0], powers[0][1]) if powers else ABSENT
        parts = [(S.One, S.One)]
        for (outer, inner), _ in powers[1:]:
            parts = [(outer, S.One), (S.One, inner)]
        logs = ABSENT if term.inner_log == 0 else self._counted_logs(term)
        peak = S.Zero if logs == ABSENT else self.ordered(order, ABSENT, logs)
        sums = (x * self.ordered(order, term.inner * y, logs, power) for x, y in parts)
        return self._joined(term, peak, sp.Add(*sums))

    def ordered(
        self, order: tuple[Expr, ...], values: Expr, logs: Expr, power: Expr = ABSENT
    ) -> Expr:
        axis = self.members.axis
        for labels, value in self.members.conditions:
            own = nodes.Read.of(labels, {axis.base: axis.position})

            def only(part: Expr, otherwise: Expr, own: Expr = own, value: int = value) -> Expr:
                branches = for_label(part, own, value), otherwise
                return part if part == ABSENT else nodes.Cases(own, *branches[::value])

            values, logs = only(values, S.Zero), only(logs, -sp.oo)
            if power != ABSENT and not nodes.symbol_of(power[1]).is_Atom:  # it may be infinite
                power = sp.Tuple(power[0], only(power[1], S.Zero), power[2])
        return Ordered(sp.Tuple(*order, values, logs, power), axis.whole.marker)

    def _joined(self, term: Separable, peak: Expr, total: Expr) -> Expr:
        result = term.outer * sp.exp(term.outer_log + peak) * total
        for members in term.sums:
            result = nodes.Total(result, members.marker)
        return result


def _merged(terms: Iterable[Separable]) -> list[Separable]:
    """With those added up that differ only in their outer factor."""
    merged: dict[Separable, Expr] = {}
    for term in terms:
        key = term._replace(outer=S.One)
        merged[key] = merged.get(key, S.Zero) + term.outer
    if len(merged) > _MOST_TERMS:
        raise Entangled
    return [key._replace(outer=outer) for key, outer in merged.items() if outer != 0]


def _multiplied(firsts: list[Separable], seconds: list[Separable]) -> list[Separable]:
    return _merged(first.times(second) for first in firsts for second in seconds)


class _Deviation(sp.Function):
    """Marks a formula whose mean is 0."""

    is_real = True


def _plain(expr: Expr) -> Expr:
    return expr.replace(_Deviation, lambda deviation: deviation)


def _distributed(product: Expr, is_pair: Callable[[Expr], bool]) -> Expr:
    """c * (a + b) as c * a + c * b, if only that sum has both samples."""
    sums = [factor for factor in sp.Mul.make_args(product) if is_pair(factor)]
    if len(sums) != 1 or not sums[0].is_Add:
        return product
    return sp.Add(*(product / sums[0] * term for term in sums[0].args))
