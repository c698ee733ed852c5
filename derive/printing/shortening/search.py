"""Shortens a formula from the inside out, within a fixed number of steps."""

import itertools
from collections.abc import Callable, Iterator

import numpy as np
import sympy as sp
from sympy import Expr, S

from derive.calculus.rewriting import rebuild
from derive.core import nodes
from derive.core.graph import free_axes
from derive.core.indices import Axis, Conditions
from derive.core.symbols import Labels
from derive.functions import record_of
from derive.printing.letters import is_hidden
from derive.printing.shortening import regrouping
from derive.printing.shortening.length import Length
from derive.printing.shortening.samples import Known, Samples
from derive.printing.shortening.spans import LinearSpan
from derive.printing.shortening.vocabulary import Vocabulary

_GAIN = 0.15  # a form that is shorter by less than this is no better
_ROUNDS = 5
_SHORT, _FAR_SHORTER = 7, 0.3
_LONGEST_TO_REARRANGE = 120

Check = Callable[[Expr, Expr, Known], bool]


class Search:
    """Every form that it returns has the right values. `admits` may ask more of each step."""

    def __init__(
        self,
        samples: Samples,
        words: Vocabulary,
        divides: Callable[[Expr], bool],
        admits: Check,
        steps: int,
    ) -> None:
        self._samples, self._words, self._divides, self._admits = samples, words, divides, admits
        self.length = Length(words.length)
        self._steps = steps
        self._shortest: dict[tuple[Expr, Known], Expr] = {}

    def shortest(self, expr: Expr, known: Known) -> Expr:
        expr = self._with_short_calls(regrouping.with_totals(expr), known)
        if (named := self._with_named_shares(expr, known)) != expr:
            expr = self._pick(expr, iter([regrouping.all_grouped(named, self.length)]), known)
        guess = self._pick(expr, self._guesses(expr, known), known)
        is_enough = self.length(guess) < max(_SHORT, _FAR_SHORTER * self.length(expr))
        best = self._best(guess if is_enough else expr, known, depth=0)
        best = min(best, guess, key=self.length)
        return self._pick(best, self._matches(best, self._span(best, known), known), known)

    def _with_short_calls(self, expr: Expr, known: Known) -> Expr:
        if expr.is_Add or expr.is_Mul or expr.is_Pow or isinstance(expr, nodes.Cases):
            return rebuild(expr, lambda arg: self._with_short_calls(arg, known))
        return self._best(expr, known, depth=0) if record_of(expr) else expr

    def _guesses(self, expr: Expr, known: Known) -> Iterator[Expr]:
        """The whole from its values, or one of its calls times the rest. That is cheap to try."""
        span, values = self._span(expr, known), self._samples.values(expr, known)
        calls = (call for call in sp.ordered(expr.atoms(sp.Function)) if call.is_positive)
        calls = (call for call in calls if free_axes(call) <= free_axes(expr))
        for factor in (S.One, *itertools.islice(calls, 2)):
            with np.errstate(all="ignore"):
                rest = values / self._samples.values(factor, known)
            for match in span.matches(rest, self.length(expr)):
                yield factor * regrouping.grouped(match, self.length)

    def _best(self, expr: Expr, known: Known, depth: int) -> Expr:
        """`depth` counts the rearrangements, not yet known to pay, that this is a part of."""
        if not expr.args or isinstance(expr, nodes.Indicator | nodes.Solution | nodes.At):
            return expr
        key = (expr, known)
        if key not in self._shortest:
            self._shortest[key] = best = expr
            for _ in range(_ROUNDS):
                best = self._inside(best, known, depth)
                if self._steps <= 0 or not isinstance(best, Expr) or self.length(best) < 1.9:
                    break
                self._steps -= 1
                before, span = best, self._span(best, known)
                best = self._pick(best, self._neighbours(best, span, known, depth), known)
                if best is before and depth < 2:  # these cost far more, so they come last
                    best = self._pick(best, self._rearranged(best, span, known, depth + 1), known)
                if best is before:
                    break
            self._shortest[key] = self._shortest[best, known] = best
        return self._shortest[key]

    def _pick(self, expr: Expr, forms: Iterator[Expr], known: Known) -> Expr:
        limit = self.length(expr) - _GAIN
        shorter = [form for form in dict.fromkeys(forms) if self.length(form) < limit]
        shorter.sort(key=lambda form: round(self.length(form), 6))
        return next((form for form in shorter[:3] if self._admits(expr, form, known)), expr)

    def _inside(self, expr: Expr, known: Known, depth: int) -> Expr:
        if isinstance(expr, nodes.Reduction):
            inner = _knowing(known, expr.range.axis, expr.range.conditions, anew=True)
            body = self._best(expr.body, inner, depth)
            is_total = isinstance(expr, nodes.Total)
            return (regrouping.total if is_total else expr.func)(body, expr.args[1])
        if isinstance(expr, nodes.Cases):
            labels, *branches = expr.args
            classes = (_in_class(known, labels, value) for value in (1, -1))
            return nodes.Cases(labels, *map(self._best, branches, classes, (depth, depth)))
        if isinstance(expr, sp.Piecewise):
            values = [self._best(value, known, depth) for value, _ in expr.args]
            tests = [regrouping.plainer_test(test, self.length) for _, test in expr.args]
            return sp.Piecewise(*zip(values, tests, strict=True))
        if isinstance(expr, (nodes.Read, *nodes.ACCUMULATIONS)):
            return expr
        return rebuild(expr, lambda arg: self._best(arg, known, depth))

    def _neighbours(self, expr: Expr, span: LinearSpan, known: Known, depth: int) -> Iterator[Expr]:
        values = self._samples.values(expr, known)
        if not values.any():
            yield S.Zero
        yield from self._matches(expr, span, known)
        if expr.is_Add:
            yield regrouping.grouped(expr, self.length)
        if isinstance(expr, nodes.Total) and expr.body.is_Add:
            yield sp.Add(*(regrouping.total(term, expr.args[1]) for term in expr.body.args))
        if expr.is_Mul:
            yield from regrouping.absorbed(expr)
            yield from regrouping.over_one_bar(expr)
        if expr.is_Mul and (flat := regrouping.unstacked(expr)) != expr:
            yield self._best(flat, known, 2)
        if isinstance(expr, nodes.Cases):
            labels, first, second = expr.args
            if shared := sp.Add(
                *(t for t in sp.Add.make_args(first) if t in sp.Add.make_args(second))
            ):
                yield shared + nodes.Cases(labels, first - shared, second - shared)
            for factor in itertools.islice(regrouping.common_factors(list(expr.args[1:])), 1):
                rest = nodes.Cases(expr.args[0], *(branch / factor for branch in expr.args[1:]))
                merged = self._best(rest, known, depth + 1)
                if not isinstance(merged, nodes.Cases) or self.length(factor) > 3:
                    yield factor * merged

    def _span(self, expr: Expr, known: Known, *without: type) -> LinearSpan:
        pieces = [
            (piece, self._samples.values(piece, known), self.length.as_factor(piece), divides)
            for piece in self._words.pieces(expr, known)
            if not isinstance(piece, without)
            for divides in [self._divides(piece) and not any(map(is_hidden, free_axes(piece)))]
        ]
        return LinearSpan(pieces, self._samples.values(expr, known))

    def _matches(self, expr: Expr, span: LinearSpan, known: Known) -> Iterator[Expr]:
        """The formula with the whole of it, or some of its terms or factors, written anew."""
        for part, rest in _parts(expr):
            terms = 3 if part is expr and self.length(expr) > 6 else 2
            values = self._samples.values(part, known)
            if not values.any() and expr.is_Add:
                yield rest
            for match in span.matches(values, self.length(part) + (part is not expr), terms):
                for form in (match, regrouping.grouped(match, self.length)):
                    yield rest + form if expr.is_Add else rest * form

    def _rearranged(self, expr: Expr, span: LinearSpan, known: Known, depth: int) -> Iterator[Expr]:
        if not (expr.is_Add or expr.is_Mul) or not 4.5 < self.length(expr) < _LONGEST_TO_REARRANGE:
            return
        for body, marker, rest in regrouping.under_one_sum(expr):
            inner = _knowing(known, marker.range.axis, marker.range.conditions, anew=True)
            yield rest + regrouping.total(self._best(body, inner, depth), marker)
        if expr.is_Add:
            for factor in regrouping.common_factors(list(expr.args)):
                rest = regrouping.divided(list(expr.args), factor)
                yield factor * self._best(rest, known, depth)
        for form in dict.fromkeys((expr, self._renamed(expr, span, known))):
            flat = regrouping.multiplied_out(form)
            if flat is not None and flat != expr:
                yield regrouping.grouped(flat, self.length)
                if len(flat.args) <= 6 and depth < 2:
                    terms = (self._best(term, known, 2) for term in sp.Add.make_args(flat))
                    flat = sp.Add(*terms)
                    yield self._best(regrouping.grouped(flat, self.length), known, 2)
        if depth < 2 and expr.is_Add and self.length(expr) < 40:
            yield self._best(regrouping.as_polynomials(expr), known, 2)

    def _renamed(self, expr: Expr, span: LinearSpan, known: Known) -> Expr:
        """With each inner sum that is a product of names as that, so that factors can cancel."""

        def rename(part: Expr) -> Expr:
            if part.is_Add and part is not expr:
                products = span.matches(self._samples.values(part, known), np.inf, terms=1)
                if named := [form for form in products if not form.has(sp.Add)]:
                    return min(named, key=self.length)
            return rebuild(part, rename) if part.is_Add or part.is_Mul or part.is_Pow else part

        return rename(expr)

    def _with_named_shares(self, expr: Expr, known: Known) -> Expr:
        """With exp(z) as p times the sum that normalises it, if the author named that p."""
        below = (power.base for power in sp.ordered(expr.atoms(sp.Pow)) if power.exp.is_negative)
        sums = {base: None for base in below if isinstance(base, nodes.Total) and base.has(sp.exp)}

        def rename(part: Expr) -> Expr:
            if isinstance(part, sp.exp):
                span = self._span(sp.Mul(part, *sums), known, sp.exp)
                products = span.matches(self._samples.values(part, known), np.inf, terms=1)
                return min(products, key=self.length, default=part)
            if isinstance(part, nodes.Total) and part not in sums:
                return regrouping.total(rename(part.body), part.args[1])
            return rebuild(part, rename) if part.is_Add or part.is_Mul or part.is_Pow else part

        return rename(expr) if sums else expr


def _parts(expr: Expr) -> Iterator[tuple[Expr, Expr]]:
    """(part, rest): the whole, all but one or two of its terms or factors, and each pair."""
    yield expr, S.Zero if expr.is_Add else S.One
    if not (expr.is_Add or expr.is_Mul):
        return
    args = [arg for arg in expr.args if expr.is_Add or not arg.is_Rational]
    count = len(args)
    sizes = [count] + ([count - 1, 2, count - 2] if count <= 6 else [count - 1] * (count <= 10))
    for size in dict.fromkeys(size for size in sizes if 2 <= size < len(expr.args)):
        for chosen in itertools.combinations(args, size):
            yield expr.func(*chosen), expr.func(*(arg for arg in expr.args if arg not in chosen))


def _knowing(known: Known, axis: Axis, conditions: Conditions, anew: bool = False) -> Known:
    classes = dict(known)
    classes[axis] = conditions if anew else (*classes.get(axis, ()), *conditions)
    return frozenset(pair for pair in classes.items() if pair[1])


def _in_class(known: Known, labels: Expr, value: int) -> Known:
    symbols, axes = labels.atoms(Labels), free_axes(labels)
    if len(symbols) != 1 or len(axes) != 1 or labels.is_Mul:
        return known
    return _knowing(known, min(axes), ((symbols.pop(), value),))
