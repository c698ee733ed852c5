"""Sums over pairs of samples that need not visit every pair.

If the summand is a sum of products a(i) b(j), each b is summed once: O(n). If it is so on either
side of an order between the two samples, each b is summed along that order: O(n log n).

A power of a difference a(i) + b(j) is multiplied out about the mean of b, weighted as the sum
weights it. An entry that adds nothing then has no say, and the terms are no larger than the sum's.
"""

import itertools
from collections import Counter
from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any, NamedTuple

import sympy as sp
from sympy import Expr, S

from derive.calculus.indexing import moved, unused
from derive.calculus.rewriting import for_label, mean_of, rebuild
from derive.codegen.ir import is_batch
from derive.codegen.passes import primitives as p
from derive.codegen.passes.formulas import Formulas, is_column_mean
from derive.codegen.passes.limits import finite_peak
from derive.codegen.passes.tidy import gated
from derive.core import nodes
from derive.core.indices import Axis, Range
from derive.core.symbols import Quantity

_MOST_TERMS = 48
_ABSENT = sp.Tuple()


class Ordered(nodes.Reduction):
    """`ir.Running` as a formula. Its body is (keys, bounds, ties, values, logs, power)."""

    keys = property(lambda self: self.body[0])
    bounds = property(lambda self: self.body[1])
    ties = property(lambda self: bool(self.body[2]))
    values = property(lambda self: None if self.body[3] == _ABSENT else self.body[3])
    logs = property(lambda self: None if self.body[4] == _ABSENT else self.body[4])
    power = property(lambda self: None if self.body[5] == _ABSENT else self.body[5])

    def _eval_is_positive(self) -> None:
        return None

    _eval_is_nonnegative = _eval_is_positive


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

    def times(self, other: "Separable") -> "Separable":
        return Separable(
            self.outer * other.outer,
            self.inner * other.inner,
            self.outer_log + other.outer_log,
            self.inner_log + other.inner_log,
            self.sums + other.sums,
            tuple(sp.ordered(self.differences + other.differences)),
        )


class _Entangled(Exception):
    """The two samples cannot be parted."""


class Pairs:
    """`recognise` gives a new formula, or a temporary's, its careful form."""

    def __init__(self, formulas: Formulas, recognise: Callable[[Expr], Expr], sorts: bool) -> None:
        self.formulas, self.graph, self.recognise = formulas, formulas.graph, recognise
        self.sorts = sorts
        self._done: dict[Expr, Expr] = {}

    def __call__(self, expr: Expr) -> Expr:
        if expr not in self._done:
            new = rebuild(expr, self)
            if isinstance(new, nodes.Mean | nodes.Total | nodes.Largest) and self.is_pair(new.body):
                try:
                    new = self._rewrite(new)
                except _Entangled:
                    new = new  # it is taken in blocks
            self._done[expr] = new
        return self._done[expr]

    def is_pair(self, expr: Expr) -> bool:
        return sum(map(is_batch, self.graph.axes(expr))) > 1

    def _rewrite(self, node: nodes.Reduction) -> Expr:
        members = node.range
        if not is_batch(members.axis) or self.is_pair(node):
            return node
        body = self._opened(node.body, itertools.count(1))
        parting = _Parting(self, members, set(self.graph.axes(body)))
        if (order := self._order(body, parting)) is not None:
            return self._along(node, body, parting, *order)
        if isinstance(node, nodes.Largest):
            outer, inner = parting.addends(body)
            return outer + nodes.Largest(inner, members.marker)
        scale = members.size if isinstance(node, nodes.Total) else S.One
        return scale * self._mean(body, parting)

    def _mean(self, body: Expr, parting: "_Parting") -> Expr:
        members, own = parting.members, parting.members.axis.position
        deltas = (x for x in sp.ordered(body.atoms(nodes.Delta)) if own in x.args)
        if (delta := next(filter(self.is_pair, deltas), None)) is None:
            return sp.Add(*map(parting.mean, parting.terms(body)))
        met, apart = body.xreplace({delta: S.One}), body.xreplace({delta: S.Zero})
        (other,) = set(delta.args) - {own}
        if self._is_mild(apart, other, parting):
            diagonal = mean_of(delta * (met - apart), members.marker, self.graph)
            return diagonal + self._mean(apart, parting)
        if not self.sorts or len(self.graph.axes(other)) != 1:
            raise _Entangled
        # The samples before and after it are summed, since its own term may swamp theirs.
        orders = ((side * own, side * other, S.Zero) for side in (1, -1))
        others = (parting.running(x, order) for order in orders for x in parting.terms(apart))
        return mean_of(delta * met, members.marker, self.graph) + sp.Add(*others) / members.size

    def _is_mild(self, apart: Expr, other: Expr, parting: "_Parting") -> bool:
        """Whether a sample's own term can be added with the others and then taken off."""
        if moved(apart, {parting.members.axis: other}, self.graph) == 0:
            return True
        return all(
            nodes.symbol_of(term.inner).is_Atom and term.inner_log == 0 and not term.differences
            for term in parting.terms(apart)
        )

    def _opened(self, expr: Expr, count: Any) -> Expr:
        """With the temporaries that hold pairs written out, unless that makes it long."""
        if not self.is_pair(expr):
            return expr
        if next(count) > 400:
            raise _Entangled
        source, moves = (expr.args[0], expr.moves) if isinstance(expr, nodes.Read) else (expr, {})
        if isinstance(source, Quantity) and source not in self.formulas.origin:
            definition = self(self.recognise(source.definition))
            return self._opened(moved(definition, moves, self.graph), count)
        return expr if expr is not source else rebuild(expr, lambda arg: self._opened(arg, count))

    def _order(self, body: Expr, parting: "_Parting") -> tuple[Expr, Expr, list[Expr]] | None:
        """(keys, bounds, the summand where key > bound, where they tie and where key < bound)."""
        kinks = [
            (node, gap)
            for node in sp.ordered(
                body.atoms(sp.Rel, sp.Heaviside, sp.sign, sp.Abs, sp.Max, sp.Min)
            )
            if self.is_pair(node) and (gap := _gap_at(node)) is not None
        ]
        if not kinks or not self.sorts:
            return None
        gaps = [gap for _, gap in kinks if not any(gap.has(other) for other, _ in kinks)]
        outer, inner = parting.addends(gaps[0])
        if any(len(self.graph.axes(side)) != 1 for side in (outer, inner)):
            raise _Entangled
        if inner.could_extract_minus_sign():
            outer, inner = -outer, -inner

        def on_side(expr: Expr, side: int) -> Expr:
            if not self.is_pair(expr):
                return expr
            expr = rebuild(expr, lambda arg: on_side(arg, side))
            if (gap := _gap_at(expr)) is None:
                return expr
            ratio = sp.cancel(gap / (outer + inner))
            if not (ratio.is_positive or ratio.is_negative):
                raise _Entangled
            return _where_sign_is(expr, side if ratio.is_positive else -side)

        above, tied, below = (on_side(body, side) for side in (1, 0, -1))
        if not body.has(sp.Rel, sp.Heaviside, sp.sign):  # no jump, so a tie may go with a side
            tied = S.Zero if 0 in (above, below) else above
        return inner, -outer, [above, tied, below]

    def _along(
        self,
        node: Any,
        body: Expr,
        parting: "_Parting",
        keys: Expr,
        bounds: Expr,
        sides: list[Expr],
    ) -> Expr:
        (above, tied, below), members = sides, node.range
        is_max = isinstance(node, nodes.Largest)
        # Each region is (its side, whether it has the ties, its summand).
        if tied in (above, below):
            regions = [(1, tied == above, above), (-1, tied != above, below)]
        elif tied == (-sp.oo if is_max else 0):
            regions = [(1, False, above), (-1, False, below)]
        elif not is_max and sp.expand_mul(2 * tied - above - below) == 0:
            halves = (1, above / 2), (-1, below / 2)
            regions = [(side, ties, half) for side, half in halves for ties in (False, True)]
        else:  # the ties alone would be a difference of two sums, which may cancel
            raise _Entangled
        parts = []
        for side, ties, summand in regions:
            order = side * keys, side * bounds, S(int(ties))
            if not is_max:
                parts += [parting.running(term, order) for term in parting.terms(summand)]
            elif summand != -sp.oo:
                outer, inner = parting.addends(summand)
                parts.append(outer + parting.ordered(order, _ABSENT, inner))
        if is_max:
            return sp.Max(*parts, evaluate=False) if len(parts) > 1 else parts[0]
        return sp.Add(*parts) / (members.size if isinstance(node, nodes.Mean) else 1)


def _gap_at(node: Any) -> Expr | None:
    """What changes sign where this node changes its formula."""
    if isinstance(node, sp.Heaviside | sp.sign | sp.Abs):
        return node.args[0]
    is_choice = isinstance(node, sp.Max | sp.Min) and len(node.args) == 2
    if is_choice or isinstance(node, sp.Lt | sp.Le | sp.Gt | sp.Ge):
        return node.args[0] - node.args[1]
    return None


def _where_sign_is(node: Any, sign: int) -> Expr:
    if isinstance(node, sp.Max | sp.Min):
        return node.args[(sign < 0) == isinstance(node, sp.Max)]
    if isinstance(node, sp.Abs):
        return sign * node.args[0]
    return node.func(S(sign), 0) if node.is_Relational else node.func(S(sign), *node.args[1:])


class _Parting:
    """Parts formulas into what has the index of `members`, j, and what has the other sample's."""

    def __init__(self, pairs: Pairs, members: Range, taken: set[Axis]) -> None:
        self.pairs, self.graph, self.members, self.taken = pairs, pairs.graph, members, taken

    def _has_j(self, expr: Expr) -> bool:
        return self.members.axis in self.graph.axes(expr)

    def _sides(self, total: Expr) -> tuple[Expr, Expr, list[Expr]]:
        """A sum's terms without j, those with j alone, and those with both samples."""
        terms = sp.Add.make_args(total)
        if len(terms) == 1 and self.pairs.is_pair(total) and total.is_Mul:
            terms = sp.Add.make_args(_distributed(total, self.pairs.is_pair))
        both, single = sp.sift(terms, self.pairs.is_pair, binary=True)
        inner, outer = sp.sift(single, self._has_j, binary=True)
        return sp.Add(*outer), sp.Add(*inner), both

    def addends(self, total: Expr) -> tuple[Expr, Expr]:
        outer, inner, both = self._sides(total)
        for term in both:
            if (opened := _distributed(term, self.pairs.is_pair)) == term:
                raise _Entangled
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
        if not self.pairs.is_pair(expr):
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
        raise _Entangled

    def _product(self, factors: Any) -> list[Separable]:
        return reduce(_multiplied, map(self.terms, factors), [Separable()])

    def _branches(self, chosen: Expr, test: Any, otherwise: Expr) -> list[Separable]:
        tests = test.args if isinstance(test, sp.And) and otherwise == 0 else (test,)
        if any(map(self.pairs.is_pair, tests)):
            raise _Entangled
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
            parts = _multiplied(parts, self._centred(*difference, weights))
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
        formulas = self.pairs.formulas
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
        near = self.pairs.recognise(varying + scale * centre)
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
            raise _Entangled
        power = sp.Tuple(*powers[0][0], powers[0][1]) if powers else _ABSENT
        parts = [(S.One, S.One)]
        for (outer, inner), _ in powers[1:]:
            parts = [(outer, S.One), (S.One, inner)]
        logs = _ABSENT if term.inner_log == 0 else self._counted_logs(term)
        peak = S.Zero if logs == _ABSENT else self.ordered(order, _ABSENT, logs)
        sums = (x * self.ordered(order, term.inner * y, logs, power) for x, y in parts)
        return self._joined(term, peak, sp.Add(*sums))

    def ordered(
        self, order: tuple[Expr, ...], values: Expr, logs: Expr, power: Expr = _ABSENT
    ) -> Expr:
        axis = self.members.axis
        for labels, value in self.members.conditions:
            own = nodes.Read.of(labels, {axis.base: axis.position})

            def only(part: Expr, otherwise: Expr, own: Expr = own, value: int = value) -> Expr:
                branches = for_label(part, own, value), otherwise
                return part if part == _ABSENT else nodes.Cases(own, *branches[::value])

            values, logs = only(values, S.Zero), only(logs, -sp.oo)
            if power != _ABSENT and not nodes.symbol_of(power[1]).is_Atom:  # it may be infinite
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
        raise _Entangled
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
