"""Asymptotic series as t grows, each with a bound on what is left out.

They find a limit where leading terms cancel, as in (x - sin(x)) / x**3.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cmp_to_key, reduce

import sympy as sp
from sympy import Expr, S

from derive.calculus.growth import LOG, LOG_LOG, Growth, Lead, Rates, combined
from derive.calculus.work import Stuck
from derive.core.memo import memoised
from derive.functions import Phi, record_of

_X = sp.Dummy("x", real=True)

# Forms that have a series at the ends of a domain, or at a pole.
_FORMS: dict[type, Callable[[Expr], Expr]] = {
    sp.cot: lambda x: sp.cos(x) / sp.sin(x),
    sp.sec: lambda x: 1 / sp.cos(x),
    sp.csc: lambda x: 1 / sp.sin(x),
    sp.coth: lambda x: 1 / sp.tanh(x),
    sp.csch: lambda x: 1 / sp.sinh(x),
    sp.asin: lambda x: 2 * sp.atan(x / (1 + sp.sqrt(1 - x**2))),
    sp.acos: lambda x: 2 * sp.atan(sp.sqrt(1 - x) / sp.sqrt(1 + x)),
    sp.acosh: lambda x: sp.log(x + sp.sqrt(x**2 - 1)),
}


@dataclass(frozen=True)
class Series:
    """Exact terms, the fastest first, plus at most a constant times exp(`error`)."""

    terms: tuple[Lead, ...]
    error: Rates | None = None


class Expander:
    """Keeps `length` terms. Every method raises Stuck where it cannot tell."""

    def __init__(self, growth: Growth, length: int) -> None:
        self._growth, self._length = growth, length

    def limit(self, expr: Expr) -> Expr:
        return self._limit(self(expr))

    def _limit(self, x: Series) -> Expr:
        total = S.Zero
        for term in x.terms:
            if (direction := self._growth.direction(term.rates)) > 0:
                return self._growth.sign(term.weight) * sp.oo
            total += term.weight if direction == 0 else 0
        if x.error is not None and self._growth.direction(x.error) >= 0:
            raise Stuck("too much cancels")
        return total

    @memoised
    def __call__(self, expr: Expr) -> Series:
        try:
            return self._find(expr)
        except Stuck:
            return Series((), self._growth.lead(expr).rates)

    def _find(self, expr: Expr) -> Series:
        if not expr.has(self._growth.t):
            return self._tidy([Lead(expr, {})], [])
        if expr == self._growth.t:
            return Series((Lead(S.One, {LOG: S.One}),))
        if expr.is_Add or expr.is_Mul:
            return reduce(self._sum if expr.is_Add else self._product, map(self, expr.args))
        if isinstance(expr, sp.exp):
            return self._exp(self(expr.args[0]))
        if isinstance(expr, sp.log):
            return self._log(self(expr.args[0]))
        if expr.is_Pow and expr.exp.has(self._growth.t):
            return self._exp(self._product(self(expr.exp), self._log(self(expr.base))))
        return self._power(self(expr.base), expr.exp) if expr.is_Pow else self._call(expr)

    def _tidy(self, terms: Iterable[Lead], errors: Iterable[Rates | None]) -> Series:
        def faster(first: Rates, second: Rates) -> int:
            return self._growth.direction(combined(first, second, -S.One))

        weights: dict[frozenset[tuple[object, Expr]], Lead] = {}
        for term in terms:
            like = weights.get(key := frozenset(term.rates.items()))
            weights[key] = Lead(term.weight + like.weight, term.rates) if like else term
        tidied = (Lead(_plain(term.weight), term.rates) for term in weights.values())
        speed = cmp_to_key(faster)
        kept = sorted((t for t in tidied if t.weight != 0), key=lambda t: speed(t.rates))[::-1]
        bounds = [*(e for e in errors if e is not None), *(t.rates for t in kept[self._length :])]
        error = max(bounds, key=speed, default=None)
        shown = (t for t in kept[: self._length] if error is None or faster(t.rates, error) > 0)
        return Series(tuple(shown), error)

    def _sum(self, first: Series, second: Series) -> Series:
        return self._tidy(first.terms + second.terms, [first.error, second.error])

    def _product(self, first: Series, second: Series) -> Series:
        terms = [
            Lead(a.weight * b.weight, combined(a.rates, b.rates))
            for a in first.terms
            for b in second.terms
        ]
        pairs = ((first.error, _size(second)), (second.error, _size(first)))
        errors = [combined(a, b) for a, b in pairs if a is not None and b is not None]
        return self._tidy(terms, errors)

    def _taylor(self, f: Expr, centre: Expr, small: Series) -> Series:
        """`f`, a smooth function of _X, at `centre` + `small`."""
        if self._limit(small) != 0:
            raise Stuck("an argument does not settle")
        total, power = Series(()), self(S.One)
        for order in range(self._length):
            weight = f.xreplace({_X: centre}) / math.factorial(order)
            total = self._sum(total, self._product(self(weight), power))
            f, power = f.diff(_X), self._product(power, small)
        return self._sum(total, Series((), _size(power)))

    def _split(self, x: Series) -> tuple[Lead, Series]:
        """A first term that is not 0, and u, with x = first * (1 + u)."""
        if not x.terms:
            raise Stuck("too much cancels")
        first = x.terms[0]
        self._growth.sign(first.weight)
        inverse = Lead(1 / first.weight, combined({}, first.rates, -S.One))
        return first, self._product(Series(x.terms[1:], x.error), Series((inverse,)))

    def _positive(self, x: Series) -> tuple[Lead, Series]:
        first, rest = self._split(x)
        if self._growth.sign(first.weight) < 0:
            raise Stuck("an argument is negative")
        return first, rest

    def _power(self, x: Series, exponent: Expr) -> Series:
        if exponent.is_Integer and 0 < exponent <= self._length:
            return reduce(self._product, [x] * int(exponent))
        first, rest = self._split(x) if exponent.is_Integer else self._positive(x)
        raised = Lead(first.weight**exponent, combined({}, first.rates, exponent))
        return self._product(Series((raised,)), self._taylor(_X**exponent, S.One, rest))

    def _log(self, x: Series) -> Series:
        first, rest = self._positive(x)
        if LOG_LOG in first.rates:
            raise Stuck("a logarithm is too slow")
        scales = (Lead(k, combined({}, {LOG: p, LOG_LOG: q})) for (p, q), k in first.rates.items())
        whole = self._tidy([*scales, Lead(sp.log(first.weight), {})], [])
        return self._sum(whole, self._taylor(sp.log(_X), S.One, rest))

    def _exp(self, x: Series) -> Series:
        large = [term for term in x.terms if self._growth.direction(term.rates) > 0]
        rates = Rates()
        for term in large:
            scale = term.rates.get(LOG, S.Zero), term.rates.get(LOG_LOG, S.Zero)
            if term.rates.keys() - {LOG, LOG_LOG} or not all(p.is_Rational for p in scale):
                raise Stuck("an exponent grows too fast")
            rates[scale] = term.weight
        rest = self._near(sp.exp(_X), Series(x.terms[len(large) :], x.error))
        return self._product(Series((Lead(S.One, rates),)), rest)

    def _near(self, f: Expr, x: Series) -> Series:
        centre = self._limit(x)
        return self._taylor(f, centre, self._sum(x, self(-centre)))

    def _call(self, call: Expr) -> Series:
        record, (*others, x) = record_of(call), call.args
        if isinstance(call, sp.Abs):
            return self(self._growth.sign(self._split(self(x))[0].weight) * x)
        if record is None or record.smoothness != "smooth":
            raise Stuck(f"{call} is not smooth")
        if form := _FORMS.get(type(call), record.expansion):
            return self(form(*call.args))
        if any(other.has(self._growth.t) for other in others):
            raise Stuck(f"several arguments of {call} vary")
        end = self._limit(self(x))
        if end.is_infinite:
            main, error = _far_out(call, end, self._length)
            return self._sum(self(main), Series((), _size(self(error))))
        if end == 0 and (above := _off_the_pole(call)) is not None:
            return self(above)
        if not all(map(self._growth.is_inside, (*others, end), record.domain)):
            raise Stuck(f"{call} comes to the end of its domain")
        return self._near(call.func(*others, _X), self(x))


def _plain(weight: Expr) -> Expr:
    """In a form that is 0 if all in it cancels."""
    divides = any(power.exp.is_negative and power.base.is_Add for power in weight.atoms(sp.Pow))
    return sp.cancel(weight) if divides else sp.expand(weight)


def _size(x: Series) -> Rates | None:
    """A bound on all of it. None if it is 0."""
    return x.terms[0].rates if x.terms else x.error


def _far_out(call: Expr, end: Expr, length: int) -> tuple[Expr, Expr]:
    """Where the last argument goes to `end`: an expansion, and the order of its error."""
    x = call.args[-1]
    if isinstance(call, sp.atan):
        return sp.sign(end) * sp.pi / 2 - sp.atan(1 / x), S.Zero
    if isinstance(call, Phi):  # Mills' series
        density = sp.exp(-(x**2) / 2) / sp.sqrt(2 * sp.pi)
        terms = (sp.factorial2(2 * k - 1) / (-(x**2)) ** k for k in range(length))
        return int(end is sp.oo) - density / x * sp.Add(*terms), density / x ** (2 * length)
    if end > 0 and isinstance(call, sp.gamma):
        return sp.exp(sp.loggamma(x), evaluate=False), S.Zero
    order = call.args[0] + 1 if isinstance(call, sp.polygamma) else S.Zero
    if end < 0 or not isinstance(call, sp.loggamma | sp.polygamma) or order not in S.Naturals0:
        raise Stuck(f"the growth of {call} is not known")
    stirling = (_X - S.Half) * sp.log(_X) - _X + sp.log(2 * sp.pi) / 2
    stirling += sum(sp.bernoulli(k) / (k * (k - 1) * _X ** (k - 1)) for k in range(2, length + 1))
    return stirling.diff(_X, order).xreplace({_X: x}), x ** -(length + order)


def _off_the_pole(call: Expr) -> Expr | None:
    """A gamma function near 0, through its value near 1."""
    x = call.args[-1]
    if isinstance(call, sp.gamma):
        return sp.gamma(x + 1) / x
    if isinstance(call, sp.loggamma):
        return sp.loggamma(x + 1) - sp.log(x)
    if isinstance(call, sp.polygamma) and (n := call.args[0]).is_Integer:
        return sp.polygamma(n, x + 1) + sp.factorial(n) / (-x) ** (n + 1)
    return None
