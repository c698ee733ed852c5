"""Series, where higher orders cancel too, and where a quotient is 0 / 0.

A formula in one small quantity gets a polynomial of its own. With more, each call at a small
argument becomes its first Taylor terms and a remainder, and those terms cancel in exact arithmetic.
"""

import contextlib
import math
from collections.abc import Iterator

import sympy as sp
from sympy import Expr, S

from derive.calculus.rewriting import factored, rebuild
from derive.codegen.passes import primitives as p
from derive.codegen.passes.accuracy.algebra import by_calls, in_lowest_terms
from derive.codegen.passes.accuracy.differences import HIGH_POWER, SMALL, Split, offsets, thresholds
from derive.codegen.passes.accuracy.forms import (
    Opening,
    Rewrite,
    StableForm,
    magnitude,
    parts_of,
    step,
    within,
)
from derive.codegen.passes.accuracy.rounding import Point
from derive.codegen.passes.accuracy.taylor import NoSeries, T, leading_terms, polynomial
from derive.core.memo import memoised
from derive.functions import record_of
from derive.functions.elementary import Log1p
from derive.functions.record import Between

# Outside the radius, the plain formula magnifies rounding by about this much at most.
_TOLERATED = 128
_LEAST_RADIUS, _MOST_RADIUS = -10, -1  # as powers of 2
_HIGHEST_ORDER = 3
_WHOLE = StableForm("by_series", "Where its argument is small, by its Taylor series.")
_REMAINING = StableForm(
    "by_remainders", "Where the first Taylor terms cancel, by the series that remain."
)


def _radius(loss: float, size: float) -> Expr:
    """From the loss at one small size, since it grows as a power of 1 / size."""
    order = round(math.log(max(loss, 1)) / -math.log(max(size, 1e-300)))
    if not order:
        return S(2) ** _LEAST_RADIUS
    exponent = math.log2(max(size, 1e-300)) + math.log2(loss / _TOLERATED) / order
    return S(2) ** min(max(math.ceil(exponent), _LEAST_RADIUS), _MOST_RADIUS)


def whole_series(target: Expr, point: Point, loss: float) -> Iterator[Rewrite]:
    """For the terms or factors of `target` that depend on one small quantity alone."""
    plain = target.replace(lambda x: isinstance(x, p.Patched | p.Intermediate), lambda x: x.args[0])
    for small in dict.fromkeys(_quantities(plain, point)):
        if not small.free_symbols or not point.size(small) < SMALL:
            continue
        at = step(small)
        for form in _in_terms_of(plain, small):
            parts = form.args if form.is_Add or form.is_Mul else (form,)
            own, others = sp.sift(parts, lambda x: x.free_symbols <= {T}, binary=True)
            join = sp.Add if form.is_Add else sp.Mul
            if not join(*own).has(T) or join(*others).has(T):
                continue
            with contextlib.suppress(NoSeries):
                found = polynomial(join(*own), _radius(loss, float(point.size(small))))
                series = found.quotient(at)
                tests = (within(at, found.radius),)
                for lead in dict.fromkeys([at, small]):  # its factors may cancel others
                    yield Rewrite(join(lead**found.order * series, *others), _WHOLE, tests)
                break


def _quantities(expr: Expr, point: Point) -> Iterator[Expr]:
    """What a formula may be a function of."""
    yield from (leaf - other for leaf, other in point.near.items())
    yield from sp.ordered(expr.free_symbols)
    for part in parts_of(expr):
        if part.is_Function:
            yield part.args[-1].as_coeff_Mul()[1]
        elif part.is_Pow and not part.exp.is_number:
            yield part.exp * sp.log(part.base)
        elif part.is_Add and len(part.args) == 2 and not part.has(sp.Function):
            low, high = sorted(part.args, key=lambda term: point.size(term).mid())
            yield (low / high).as_coeff_Mul()[1]


def _in_terms_of(expr: Expr, small: Expr) -> Iterator[Expr]:
    """The formula with T for `small`, in place of each input that this can be solved for."""
    forms = [expr.xreplace({small: T})]
    for leaf in sp.ordered(small.free_symbols):
        rest, own = small.as_independent(leaf, as_Add=True)
        factor, core = own.as_independent(leaf, as_Add=False)
        if core in (leaf, 1 / leaf):
            forms.append(expr.xreplace({leaf: ((T - rest) / factor) ** core.as_base_exp()[1]}))
    for form in dict.fromkeys(forms):
        if form.free_symbols != {T}:
            yield in_lowest_terms(_tidied(form))
        yield form


def _tidied(expr: Expr) -> Expr:
    """With the shared factors taken out of every sum."""
    expr = rebuild(expr, _tidied)
    return factored(expr) if expr.is_Add else expr


class _Remainders:
    """Writes each call through calls at small arguments, and those to the given order."""

    def __init__(self, split: Split, order: int, radius: Expr) -> None:
        self.split, self.order, self.radius = split, order, radius
        self.radii: dict[Expr, Expr] = {}  # for each small argument
        self._arguments: dict[Expr, None] = {}
        self._offsets = {
            part for x in offsets(split.point).values() for part in x.atoms(p.Intermediate)
        }

    @memoised
    def expanded(self, expr: Expr) -> Expr:
        if expr.is_number or not expr.args or expr in self._offsets or isinstance(expr, p.Horner):
            return expr
        if isinstance(expr, p.Intermediate | p.Patched):
            return self.expanded(expr.args[0])
        is_power = expr.is_Pow and expr.exp.is_Integer and abs(expr.exp) < HIGH_POWER
        if expr.is_Add or expr.is_Mul or is_power:
            return rebuild(expr, self.expanded)
        return self._of_power(*expr.args) if expr.is_Pow else self._of_call(expr)

    def _of_power(self, high: Expr, n: Expr) -> Expr:
        low, width = self.split.parts(high)
        if width != 0:
            self.split.require_positive(low)
        growth = step(width) / low
        if n.is_number and abs(n) < HIGH_POWER:
            rest = self._taylor((1 + T) ** n, growth) if width != 0 else S.One
            return self.split.signed(low**n) * rest
        if width != 0:
            return self._of_power(low, n) * self.expanded(sp.exp(n * Log1p(growth)))
        if not self.split.is_small(n * sp.log(low)):
            return low**n
        self.split.require_positive(low)
        return self._taylor(sp.exp(T), n * sp.log(low))

    def _of_call(self, call: Expr) -> Expr:
        record, (*others, high) = record_of(call), call.args
        if record is None or isinstance(call, Between):
            return call
        if self.split.is_small(high):
            with contextlib.suppress(NoSeries):
                return self._taylor(call.func(*others, T), high)
        low, width = self.split.parts(high)
        if width == 0:
            return call
        if low.is_number:
            return self._taylor(call.func(*others, low + T), width)
        if record.addition is not None:
            return self.expanded(record.addition(*others, low, step(width)))
        return sp.Add(*self.split.parts(call))

    def in_small_terms(self, weight: Expr) -> Expr:
        """With the small arguments taken out, where that shortens it and lowers its powers."""
        taken = S.One
        for small in self._arguments:
            while _height(rest := in_lowest_terms(weight / self.expanded(small))) < _height(weight):
                weight, taken = rest, taken * step(small)
        return taken * weight

    def _taylor(self, function: Expr, small: Expr) -> Expr:
        if function.free_symbols != {T}:
            raise NoSeries
        first = sp.Add(*(c * T**k for k, c in enumerate(leading_terms(function, self.order))))
        rest = polynomial(function - first, self.radius)
        size, self._arguments[small] = magnitude(small), None
        self.radii[size] = min(rest.radius, self.radii.get(size, rest.radius))
        inner = self.expanded(small)
        return first.xreplace({T: inner}) + inner**rest.order * rest.quotient(small)


def _height(expr: Expr) -> int:
    """How many symbols it has, with its powers spelled out."""
    if expr.is_Pow and expr.exp.is_Integer:
        return abs(int(expr.exp)) * _height(expr.base)
    return sum(map(_height, expr.args)) if expr.is_Add or expr.is_Mul else int(not expr.is_number)


def remainders(target: Expr, site: Expr, point: Point, loss: float) -> Iterator[Rewrite]:
    """To each order in turn."""

    def should_open(call: Expr) -> bool:
        if (record := record_of(call)) is None or isinstance(call, Between):
            return True
        return record.addition is None and not point.size(call.args[-1]) < SMALL

    moved = offsets(point)
    back = {value: leaf for leaf, value in moved.items()}
    for small in thresholds(site, point)[::-1]:
        opening = Opening(should_open)
        split = Split(point, small, target)
        opened = split.far_forms(opening(split.far_forms(target)))
        opened = split.signed(opened).xreplace(moved)
        for order in range(1, _HIGHEST_ORDER + 1):
            try:
                trial = _Remainders(split, order, S(2) ** _LEAST_RADIUS)
                trial.expanded(opened)
                if not trial.radii:
                    break
                size = max(float(point.size(x)) for x in trial.radii)
                expansion = _Remainders(split, order, _radius(loss, min(size, SMALL)))
                formula = expansion.expanded(opened)
            except NoSeries:
                break
            tests = [*split.conditions, *(within(x, r) for x, r in expansion.radii.items())]
            terms = (calls * expansion.in_small_terms(x) for calls, x in by_calls(formula))
            for form in dict.fromkeys([sp.Add(*terms), in_lowest_terms(formula)]):
                yield Rewrite(
                    opening.closed(form.xreplace(back)),
                    _REMAINING,
                    tuple(test.xreplace(back) for test in tests),
                )
