"""Taylor polynomials whose remainders are proved small.

A formula is t**order times a function that is smooth at 0. That the lower terms vanish is shown in
exact arithmetic. The same recurrences, started from a ball that holds every |t| <= radius, enclose
Lagrange's remainder. Where a series is divided by t**k, its terms move down by k places; that is
sound for balls too: the quotient's n-th term is a weighted mean of the (n + k)-th over (0, t).
"""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, lru_cache, reduce
from typing import Any

import sympy as sp
from flint import arb, ctx
from sympy import Expr, S

from derive.codegen.passes import primitives as p
from derive.codegen.passes.accuracy.forms import expansion_of
from derive.codegen.passes.accuracy.rounding import Balls, NoValue, slope
from derive.core.memo import memoised
from derive.functions import record_of
from derive.functions.record import Between, Special

T = sp.Symbol("t", real=True)
RELATIVE_ERROR = 2.0**-54
_MOST_TERMS, _SPARE_TERMS, _HIGHEST_ORDER = 26, 10, 10
_BITS = 256

Series = Callable[[int], Any]  # the coefficient of each power


class NoSeries(ArithmeticError):
    """The formula is not smooth at 0, or is not known to be."""


class _Expansion:
    """About the point at which `value` evaluates. `exact` is the expansion about 0, in SymPy."""

    def __init__(
        self, value: Callable[[Expr], Any], tidy: Callable[[Any], Any], exact: "_Expansion | None"
    ) -> None:
        self.value, self.tidy, self.exact = value, tidy, exact or self
        self.zero, self.one = value(S.Zero), value(S.One)

    def _series(self, rule: Series) -> Series:
        return cache(lambda k: self.tidy(rule(k)))

    def _times(self, first: Series, second: Series) -> Series:
        return self._series(
            lambda k: sum((first(j) * second(k - j) for j in range(k + 1)), self.zero)
        )

    def _sum(self, parts: list[Series]) -> Series:
        return self._series(lambda k: sum((part(k) for part in parts), self.zero))

    def _power(self, base: Series, exponent: Expr) -> Series:
        if exponent.is_Integer and 0 < exponent <= _MOST_TERMS:
            return reduce(self._times, [base] * int(exponent))
        power = self.value(exponent)

        def term(k: int) -> Any:
            if not k:
                if self is self.exact and not (base(0) > 0 or (base(0) < 0 and power.is_Integer)):
                    raise NoSeries
                if self is self.exact and abs(power) > _MOST_TERMS and base(0) != 1:
                    raise NoSeries  # its exact value may have any number of digits
                return base(0) ** (int(exponent) if exponent.is_Integer else power)
            terms = ((power * j - (k - j)) * base(j) * series(k - j) for j in range(1, k + 1))
            return sum(terms, self.zero) / (k * base(0))

        series = self._series(term)
        return series

    def _call(self, call: Expr) -> Series:
        """f(u)' = f'(u) u', with f' from the function's record."""
        record, (*others, argument) = record_of(call), call.args
        if record is None or record.smoothness != "smooth" or any(x.has(T) for x in others):
            raise NoSeries
        inner = self.plain(argument)

        def term(k: int) -> Any:
            if not k:
                return self._apply(call, inner(0))
            outer = self.plain(slope(call, len(others)))
            return sum((j * inner(j) * outer(k - j) for j in range(1, k + 1)), self.zero) / k

        return self._series(term)

    def _apply(self, call: Expr, argument: Any) -> Any:
        if self is not self.exact:
            return Balls({T: argument})(call.func(*call.args[:-1], T))
        if not (value := self.value(call.func(*call.args[:-1], argument))).is_real:
            raise NoSeries
        return value

    def _direct(self, expr: Expr) -> Series:
        if expr == T or not expr.has(T):
            terms = [self.value(expr), *[self.one] * (expr == T)]
            return lambda k: terms[k] if k < len(terms) else self.zero
        if expr.is_Add:
            return self._sum(list(map(self.plain, expr.args)))
        if expr.is_Mul:
            return reduce(self._times, map(self.plain, expr.args))
        if expr.is_Pow:
            if expr.exp.has(T):
                return self.plain(sp.exp(expr.exp * sp.log(expr.base), evaluate=False))
            return self._power(self.plain(expr.base), expr.exp)
        if isinstance(expr, p.Intermediate | p.Patched):
            return self.plain(expr.args[0])
        if isinstance(expr, Between | p.Hypot | p.Weighted) or sum(x.has(T) for x in expr.args) > 1:
            if (expansion := expansion_of(expr)) is not None:
                return self.plain(expansion)
        if isinstance(expr, sp.Abs) and (start := self.exact.plain(expr.args[0])(0)) != 0:
            inner, sign = self.plain(expr.args[0]), 1 if start > 0 else -1
            if self is not self.exact and not sign * inner(0) > 0:
                raise NoValue
            return lambda k: sign * inner(k)
        return self._call(expr)

    @memoised
    def has_pole(self, expr: Expr) -> bool:
        """Whether it divides by something that is 0 at the origin, outside any call."""
        if expr.is_Pow and expr.exp.is_Integer:
            return self.has_pole(expr.base) or (expr.exp < 0 and self.order(expr.base) > 0)
        if isinstance(expr, p.Intermediate | p.Patched):
            return self.has_pole(expr.args[0])
        return bool(expr.is_Add or expr.is_Mul) and any(map(self.has_pole, expr.args))

    def _raised(self, series: Series, count: int) -> Series:
        if count > _MOST_TERMS:
            raise NoSeries
        return reduce(self._times, [series, *[self.plain(T)] * count])

    @memoised
    def plain(self, expr: Expr) -> Series:
        if not self.exact.has_pole(expr):
            return self._direct(expr)
        if not 0 <= (order := self.exact.order(expr)) <= _MOST_TERMS:
            raise NoSeries
        return self._raised(self.reduced(expr), order)

    @memoised
    def _lifted(self, expr: Expr) -> tuple[int, Series]:
        """(k, s) with expr = T**k s, where s has no pole."""
        if not self.exact.has_pole(expr):
            return 0, self.plain(expr)
        if isinstance(expr, p.Intermediate | p.Patched):
            return self._lifted(expr.args[0])
        if expr.is_Pow:
            order = self.exact.order(expr.base) * int(expr.exp)
            return order, self._power(self.reduced(expr.base), expr.exp)
        orders, parts = [self.exact.order(x) for x in expr.args], map(self.reduced, expr.args)
        if expr.is_Mul:
            return sum(orders), reduce(self._times, parts)
        pairs = zip(parts, orders, strict=True)
        return min(orders), self._sum([self._raised(x, k - min(orders)) for x, k in pairs])

    @memoised
    def order(self, expr: Expr) -> int:
        start, series = self._lifted(expr)
        for k in range(_HIGHEST_ORDER):
            if series(k) != 0:  # if it is 0 in disguise, its ball holds 0 and nothing is proved
                return start + k
        raise NoSeries

    def reduced(self, expr: Expr) -> Series:
        """Of expr / T**order."""
        start, series = self._lifted(expr)
        shift = self.exact.order(expr) - start
        return lambda k: series(k + shift)


def _at_zero(expr: Expr) -> Expr:
    """Exactly, in SymPy's own functions, whose special values it knows."""
    expr = expr.xreplace({T: S.Zero})
    while calls := [x for x in expr.atoms(sp.Function) if _spelling(x) is not None]:
        expr = expr.xreplace({call: _spelling(call) for call in calls})
    return expr


def _spelling(call: Expr) -> Expr | None:
    form = call.spelled_out() if isinstance(call, Special) else call
    return expansion_of(call) if isinstance(call, p.RuntimeCall) else None if form is call else form


def _tidy(number: Expr) -> Expr:
    return number if number.is_Rational else sp.expand(number)


@dataclass(frozen=True)
class Polynomial:
    """T**order * (c0 + c1 T + ...) is within RELATIVE_ERROR of a formula for |T| <= radius.

    That is before its coefficients are rounded to floats.
    """

    order: int
    coefficients: tuple[Expr, ...]
    radius: Expr

    def quotient(self, at: Expr) -> Expr:
        """Without the power of T."""
        terms = self.coefficients
        if not any(terms[1::2]):
            at, terms = at**2, terms[::2]
        return p.Horner(at, *terms) if terms[1:] else terms[0]


@cache
def _exact() -> _Expansion:
    return _Expansion(_at_zero, _tidy, None)


def leading_terms(expr: Expr, count: int) -> list[Expr]:
    """The first coefficients of a smooth formula in T, exactly."""
    return list(map(_exact().plain(expr), range(count)))


@lru_cache(maxsize=1024)
def polynomial(expr: Expr, radius: Expr) -> Polynomial:
    """The shortest one within this radius, or within a smaller one where that proves nothing."""

    def about(origin: arb) -> Series:
        return _Expansion(Balls({T: origin}), lambda x: x, _exact()).reduced(expr)

    order = _exact().order(expr)
    with ctx.workprec(_BITS):
        terms = about(arb(0))
        for reach in (radius / 2**k for k in range(5)):
            try:
                count = _enough(terms, about(arb(0, float(reach))), arb(float(reach)))
            except NoValue:
                continue
            if count:
                return Polynomial(order, tuple(_rounded(terms(k)) for k in range(count)), reach)
    raise NoSeries


def _enough(terms: Series, enclosures: Series, radius: arb) -> int:
    """How many terms are proved to suffice, or 0. Some further ones make the bound sharp."""

    def size(k: int) -> arb:
        return abs(terms(k)).upper() * radius**k

    if not enclosures(0).is_finite():
        return 0
    for count in range(1, _MOST_TERMS):
        allowed = RELATIVE_ERROR * (abs(terms(0)) - sum(map(size, range(1, count))))
        omitted = arb(0)
        for k in range(count, count + _SPARE_TERMS):
            if not omitted + size(k) < allowed:
                break
            if omitted + abs(enclosures(k)).upper() * radius**k < allowed / 2:
                return count
            omitted += size(k)
    return 0


def _rounded(term: arb) -> Expr:
    """As the fraction that it is, if that is short, and otherwise as the nearest float."""
    mantissa, exponent = map(int, term.mid().man_exp())
    middle = Fraction(mantissa) * Fraction(2) ** exponent
    short = middle.limit_denominator(10**6)
    is_short = (arb(short.numerator) / short.denominator).overlaps(term)
    return sp.Rational(short if is_short else Fraction(float(middle)))
