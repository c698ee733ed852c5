"""Which mechanisms are tried on which parts, for a formula that fails at a point."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import sympy as sp
from sympy import Expr
from sympy.core.symbol import Str

from derive.codegen.passes import primitives as p
from derive.codegen.passes.accuracy.differences import SMALL, differences
from derive.codegen.passes.accuracy.forms import Rewrite, above
from derive.codegen.passes.accuracy.overflow import scaled
from derive.codegen.passes.accuracy.rounding import ErrorEstimate, NoValue, Point
from derive.codegen.passes.accuracy.series import remainders, whole_series
from derive.codegen.passes.stable.terms import is_positive

_MOST_LEVELS, _MOST_EXPANDED = 7, 4  # of the parts around one that fails
_NOT_NUMBERS = (sp.zoo, sp.nan, sp.I, sp.oo, -sp.oo)

Offer = tuple[Expr, Expr]  # a part, and what may replace it


class Proposals:
    def __init__(self, point: Point, estimate: ErrorEstimate) -> None:
        self.point, self.estimate = point, estimate

    def groups(self) -> Iterator[Iterator[Offer]]:
        """The simplest first. A later group is for when the earlier ones do not suffice."""
        point, estimate = self.point, self.estimate
        vanishing = [x for x in estimate.out_of_range[:1] if _is_tiny(x, point)]
        for site in dict.fromkeys([*estimate.sites[:2], *vanishing]):
            if site.is_Add:
                yield (
                    offer
                    for offer in self._differences(site)
                    if isinstance(offer[1], p.Intermediate)
                )
            yield self._sparing_zeros(self._simple(site))
            yield self._sparing_zeros(self._remainders(site))
        if estimate.out_of_range and not point.has_zero:
            yield self._scaled(max(estimate.out_of_range, key=lambda x: point.size(x).mid()))

    def _around(self, part: Expr) -> list[Expr]:
        """It and the parts that hold it. A divisor of 0 leads to the first 0 / 0 that it causes."""
        estimate = self.estimate
        is_divisor = self.point.has_zero and part not in estimate.sites and estimate.spoilt
        line = [estimate.spoilt[0] if is_divisor else part]
        while line[-1] in estimate.readers and len(line) < _MOST_LEVELS:
            line.append(estimate.readers[line[-1]])
        return [x for x in line if x.args and not isinstance(x, p.Intermediate | p.Patched)]

    def _loss(self, part: Expr) -> float:
        return self.point.estimate(part).loss

    def _differences(self, site: Expr) -> Iterator[Offer]:
        if site in self.estimate.sites:
            yield from _offers(site, lambda x: differences(x, self.point))

    def _simple(self, site: Expr) -> Iterator[Offer]:
        yield from self._differences(site)
        for target in self._around(site):
            yield from _offers(target, lambda x: whole_series(x, self.point, self._loss(x)))

    def _remainders(self, site: Expr) -> Iterator[Offer]:
        for target in self._around(site)[:_MOST_EXPANDED]:
            if target.is_Add or target.is_Mul:
                yield from _offers(target, lambda x: remainders(x, site, self.point, self._loss(x)))

    def _scaled(self, cause: Expr) -> Iterator[Offer]:
        for target in self._around(cause):
            yield from _offers(target, lambda x: scaled(x, cause, self.point))

    def _sparing_zeros(self, offers: Iterator[Offer]) -> Iterator[Offer]:
        """Each patch also in a form that leaves a count of 0 to the plain formula."""
        point = self.point
        counts = [x for x in point.inputs if x.is_nonnegative and not x.is_positive]
        small = [x for x in counts if x not in point.zeros and point.size(x) < SMALL]
        for target, new in offers:
            yield target, new
            tests = [above(x, 0) for x in small if new.has(x)]
            if tests and isinstance(new, p.Patched):
                yield target, new.func(new.plain, sp.And(new.test, *tests), *new.args[2:])


def _is_tiny(part: Expr, point: Point) -> bool:
    divides = part.is_Pow and part.exp.is_negative
    return bool(point.size(part.base if divides else part) < 1)


def _offers(target: Expr, mechanism: Callable[[Expr], Iterator[Rewrite]]) -> Iterator[Offer]:
    """Each rewrite where it is needed and, if it is valid there, everywhere."""
    with contextlib.suppress(NoValue):
        for rewrite in mechanism(target):
            if rewrite.formula == target or rewrite.formula.has(*_NOT_NUMBERS):
                continue
            if all(map(_is_evident, rewrite.conditions)) or not rewrite.region:
                yield target, _applied(target, rewrite)
            if rewrite.region:
                yield target, _applied(target, rewrite, *rewrite.region)


def _applied(target: Expr, rewrite: Rewrite, *tests: Any) -> Expr:
    conditions = [x for x in (*rewrite.conditions, *tests) if not _is_evident(x)]
    if sp.false in conditions:
        return target
    # x > 0 says that x**2 > 0.
    signed = {
        side * x.lhs for x in conditions if x.rel_op == ">" and x.rhs == 0 for side in (1, -1)
    }
    conditions = [x for x in conditions if not (x.rhs == 0 and x.lhs in {y**2 for y in signed})]
    if not conditions:
        return p.Intermediate(rewrite.formula, Str(rewrite.form.note))
    return p.Patched(target, sp.And(*conditions), rewrite.formula, *map(Str, rewrite.form))


def _is_evident(test: Any) -> bool:
    return test == sp.true or (test.is_Relational and is_positive(test.gts - test.lts))
