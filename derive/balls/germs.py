"""Bounds that hold for all t from some start to infinity: for tails and for singular ends.

A germ is a sum of terms c * exp(sum of a * scale(t)), where the scales are t**p * log(t)**q and
log(log(t)). Each c and a is a span, and may move within it as t does.
"""

from dataclasses import dataclass
from fractions import Fraction
from functools import cmp_to_key, reduce

import sympy as sp
from flint import arb, fmpq

from derive.balls.formula import SELECT, Formula, X, call, range_over, slope, span_of
from derive.balls.spans import INFINITY, ONE, REALS, UNIT, ZERO, Ball, Span
from derive.functions import Phi

EARLIEST = 16

Scale = tuple[Fraction, Fraction]  # (p, q), so that a faster scale sorts later
Growth = dict[Scale, Span]

_LOG: Scale = (Fraction(0), Fraction(1))
_LOG_LOG: Scale = (Fraction(0), Fraction(0))
_LINEAR: Scale = (Fraction(1), Fraction(0))
_EXP, _LOGARITHM = call(sp.exp, X), call(sp.log, X)
_MOST_TERMS = 12
_SPARE = 1 / 64  # a tail must fall like t ** -(1 + _SPARE)


class _Unbounded(Exception):
    """Nothing is known from this start, though a later one may do."""


@dataclass(frozen=True)
class Term:
    weight: Span
    growth: Growth

    def __mul__(self, other: "Term") -> "Term":
        return Term(self.weight * other.weight, _combined(self.growth, other.growth))

    @property
    def powers(self) -> Scale | None:
        """(p, q), if this is exactly a multiple of t**p * log(t)**q."""
        if self.growth.keys() - {_LOG, _LOG_LOG} or not _is_exact(self.growth):
            return None
        p, q = (self.growth.get(scale, ZERO).low.fmpq() for scale in (_LOG, _LOG_LOG))
        return Fraction(int(p.p), int(p.q)), Fraction(int(q.p), int(q.q))


Germ = list[Term]


def tail_integral(formula: Formula, end: Ball, side: int, start: Ball) -> Span:
    """Over x = side * t if `end` is infinite, else x = end + side / t, for all t >= start."""
    germs = _Germs(start)
    if end.is_finite():
        x, jacobian = _sum(_constant(Span.of(end)), [_power_of_t(side, -1)]), _power_of_t(1, -2)
    else:
        x, jacobian = [_power_of_t(side, 1)], _power_of_t(1, 0)
    germ = formula.fold(lambda node, args: x if node is X else germs.apply(node, args))
    if germ is None:
        return REALS
    return reduce(Span.__add__, (germs.integral(term * jacobian) for term in germ), ZERO)


def _ball(value: Fraction) -> Ball:
    return arb(fmpq(value.numerator, value.denominator))


def _is_exact(growth: Growth) -> bool:
    return all(rate.low == rate.high for rate in growth.values())


def _combined(first: Growth, second: Growth, times: Span = ONE) -> Growth:
    total = dict(first)
    for scale, rate in second.items():
        total[scale] = total.get(scale, ZERO) + rate * times
    return {scale: rate for scale, rate in total.items() if not rate.is_zero}


def _power_of_t(weight: int, p: float) -> Term:
    return Term(Span.of(weight), {_LOG: Span.of(p)} if p else {})


def _constant(value: Span) -> Germ:
    if not value.is_finite:
        raise _Unbounded
    return [Term(value, {})]


def _sum(*germs: Germ) -> Germ:
    terms: Germ = []
    for term in (term for germ in germs for term in germ):
        alike = (k for k, other in enumerate(terms) if other.growth == term.growth)
        k = next(alike, None) if _is_exact(term.growth) else None
        if k is None:
            terms.append(term)
        else:
            terms[k] = Term(terms[k].weight + term.weight, term.growth)
    return [term for term in terms if not term.weight.is_zero]


def _times(germ: Germ, factor: Span) -> Germ:
    return [term * _constant(factor)[0] for term in germ]


def _faster(first: Term, second: Term) -> int:
    for scale in sorted({*first.growth, *second.growth}, reverse=True):
        a, b = (term.growth.get(scale, ZERO).high for term in (first, second))
        if a != b:
            return 1 if a > b else -1
    return 0


class _Germs:
    def __init__(self, start: Ball) -> None:
        assert start >= EARLIEST
        self.start, self.log = start, start.log()

    def _at_start(self, scale: Scale) -> Ball:
        if scale == _LOG_LOG:
            return self.log.log()
        return self.start ** _ball(scale[0]) * self.log ** _ball(scale[1])

    def _highest(self, growth: Growth) -> Ball:
        """An upper bound on a sum of scales, from the share of each in the fastest."""
        rates = {scale: rate.high for scale, rate in growth.items() if not rate.high.is_zero()}
        if not rates:
            return arb(0)
        lead = max(rates)
        total = rates[lead] * self._at_start(lead)
        for scale, rate in rates.items():
            if scale != lead and rate > 0:
                logs = 1 / self.log.log() if scale == _LOG_LOG else _ball(scale[1])
                if not logs - _ball(lead[1]) <= _ball(lead[0] - scale[0]) * self.log:
                    return INFINITY  # its share still rises
                total += rate * self._at_start(scale)
        return total.upper() if total <= 0 else INFINITY

    def _span(self, term: Term) -> Span:
        opposite = {scale: -rate for scale, rate in term.growth.items()}
        return term.weight * range_over(
            _EXP, Span(-self._highest(opposite), self._highest(term.growth))
        )

    def span(self, germ: Germ | None) -> Span:
        if germ is None:
            return REALS
        found = reduce(Span.__add__, map(self._span, germ), ZERO)
        try:
            return found if found.is_finite else found & self._span(self._lead(germ))
        except _Unbounded:
            return found

    def integral(self, term: Term) -> Span:
        if (powers := term.powers) and powers[0] < -1 and not powers[1]:
            rise = _ball(powers[0] + 1)
            return term.weight * Span.of(self.start**rise / -rise)
        scaled = self._span(term * _power_of_t(1, 1 + _SPARE))
        return scaled * Span.of(self.start**-_SPARE / _SPARE)

    def _lead(self, germ: Germ) -> Term:
        """The germ as one term."""
        if not germ:
            raise _Unbounded
        lead = max(germ, key=cmp_to_key(_faster))
        weight = lead.weight
        for term in germ:
            if term is not lead:
                weight += self._span(Term(term.weight, _combined(term.growth, lead.growth, -ONE)))
        if not weight.is_finite:
            raise _Unbounded
        return Term(weight, lead.growth)

    def _short(self, germ: Germ) -> Germ:
        if len(germ) <= _MOST_TERMS:
            return germ
        germ = sorted(germ, key=cmp_to_key(_faster), reverse=True)
        return [*germ[: _MOST_TERMS - 1], self._lead(germ[_MOST_TERMS - 1 :])]

    def _product(self, first: Germ, second: Germ) -> Germ:
        return self._short(_sum([a * b for a in first for b in second]))

    def apply(self, node: Formula, args: list[Germ | None]) -> Germ | None:
        """The germ of one node, or None if nothing is known of it."""
        try:
            if node.head is SELECT:
                return self._select(*args)
            known = [arg for arg in args if arg is not None]
            if args and len(known) == len(args):
                return self._apply(node, known)
        except _Unbounded:
            pass
        try:
            return _sum(_constant(span_of(node, [self.span(arg) for arg in args])))
        except _Unbounded:
            return None

    def _select(self, switch: Germ | None, *branches: Germ | None) -> Germ | None:
        if switch is not None:
            sign = self._lead(switch).weight if switch else ZERO
            if sign.is_zero or sign.high < 0 or sign.low > 0:
                return branches[1 if sign.is_zero else 0 if sign.high < 0 else 2]
        known = [branch for branch in branches if branch is not None]
        return _sum(*(_times(branch, UNIT) for branch in known)) if len(known) == 3 else None

    def _apply(self, node: Formula, args: list[Germ]) -> Germ:
        head, x = node.head, args[0]
        if head is sp.Add:
            return self._short(_sum(*args))
        if head is sp.Mul:
            return reduce(self._product, args)
        if head is sp.Pow and (k := node.args[1].value).is_integer() and 0 < k <= 4:
            return reduce(self._product, [x] * int(k.unique_fmpz()))
        if head is sp.floor:
            return _sum(x, _constant(-UNIT))
        whole = self.span(x)
        if whole.is_finite and (near := self._by_mean_value(node, x, whole)) is not None:
            return near
        if head is sp.Pow:
            return [self._power(x, node.args[1].value)]
        if head is sp.exp:
            return self._exp(x)
        if head is sp.log:
            return self._log(x)
        if head is Phi and (whole.high < -1 or whole.low > 1):
            # Mills' ratio: beyond 1, the tail is between 0.2 and 0.4 of exp(-x**2 / 2) / |x|.
            bell = self._exp(_times(self._product(x, x), Span.of(-0.5)))
            tail = _times(self._product(bell, [self._power(x, arb(-1))]), -_span(0.2, 0.4))
            return tail if whole.high < -1 else _sum(_constant(ONE), tail)
        if head is sp.loggamma and whole.low >= 1:  # Stirling's formula, with its remainder
            main = self._product(_sum(x, _constant(Span.of(-0.5))), self._log(x))
            return _sum(main, _times(x, -ONE), _constant(_span(0.9, 1.01)))
        raise _Unbounded

    def _by_mean_value(self, node: Formula, x: Germ, whole: Span) -> Germ | None:
        """f(c + small) = f(c) + f'(between) * small, which keeps what cancels later."""
        centre = next((term.weight for term in x if not term.growth), ZERO)
        outer = Formula(node.head, (X, *node.args[1:]))
        value, rate = range_over(outer, centre), range_over(slope(outer), whole | centre)
        if not (value.is_finite and rate.is_finite) or (node.head is sp.Pow and centre.is_zero):
            return None
        return _sum(_constant(value), _times([term for term in x if term.growth], rate))

    def _power(self, x: Germ, k: Ball) -> Term:
        lead = self._lead(x)
        if not k.is_integer() and lead.weight.low < 0:
            raise _Unbounded
        return Term(_constant(lead.weight**k)[0].weight, _combined({}, lead.growth, Span.of(k)))

    def _exp(self, x: Germ) -> Germ:
        bounded, growth = ZERO, Growth()
        for term in x:
            if (whole := self._span(term)).is_finite:
                bounded += whole
            elif (scale := term.powers) and min(scale) >= 0:
                growth = _combined(growth, {scale: term.weight})
            else:  # faster than every scale, as in exp(-exp(t)), so only an upper bound is kept
                rate = self.span([part * _power_of_t(1, -1) for part in x]).high
                return [Term(UNIT, _combined({}, {_LINEAR: _constant(Span.of(rate))[0].weight}))]
        return [Term(_constant(range_over(_EXP, bounded))[0].weight, growth)]

    def _log(self, x: Germ) -> Germ:
        lead = self._lead(x)
        terms = _constant(range_over(_LOGARITHM, lead.weight))
        for scale, rate in lead.growth.items():
            if scale == _LOG_LOG:  # it lies between 0 and log(t)
                scale, rate = _LOG, rate * UNIT
            p, q = (Span.of(_ball(power)) for power in scale)
            terms.append(Term(rate, _combined({}, {_LOG: p, _LOG_LOG: q})))
        return _sum(terms)


def _span(low: float, high: float) -> Span:
    return Span(arb(low), arb(high))
