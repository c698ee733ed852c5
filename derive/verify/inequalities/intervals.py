"""Rigorous enclosures of a formula's values, wherever it has any."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import reduce

import sympy as sp
from flint import arb, fmpq
from sympy import Expr, S

from derive.core.symbols import bounds
from derive.functions import RECORDS, Phi, Phi_inv
from derive.oracle.enclosure import spans
from derive.oracle.enclosure.spans import INFINITY, Ball, Span
from derive.verify.inequalities.terms import Ends, Free, Jump, Larger

End = tuple[Ball, bool]  # a bound, and whether it is surely not reached
_SHORT = 2**40  # an exact end is a multiple of its reciprocal, and no larger than it


@dataclass(frozen=True, slots=True)
class Interval:
    low: Ball
    high: Ball
    low_open: bool = False
    high_open: bool = False

    @classmethod
    def of(cls, span: Span, low_open: bool = False, high_open: bool = False) -> Interval:
        return cls(span.low, span.high, low_open, high_open)

    @classmethod
    def around(cls, *ends: End) -> Interval:
        low, high = min(end for end, _ in ends), max(end for end, _ in ends)
        flags = (all(is_open for end, is_open in ends if end == x) for x in (low, high))
        return cls(low, high, *flags)

    @property
    def span(self) -> Span:
        return Span(self.low, self.high)

    @property
    def ends(self) -> tuple[End, End]:
        return (self.low, self.low_open), (self.high, self.high_open)

    def is_above_zero(self, strict: bool) -> bool:
        return bool(self.low > 0 or (self.low == 0 and (self.low_open or not strict)))

    def sign(self, strict: bool) -> int:
        """1 or -1 if it lies on that side of 0, else 0."""
        return 1 if self.is_above_zero(strict) else -1 if (-self).is_above_zero(strict) else 0

    def __neg__(self) -> Interval:
        return Interval.of(-self.span, self.high_open, self.low_open)

    def __or__(self, other: Interval) -> Interval:
        return Interval.around(*self.ends, *other.ends)

    def __add__(self, other: Interval) -> Interval:
        low_open, high_open = self.low_open or other.low_open, self.high_open or other.high_open
        return Interval.of(self.span + other.span, low_open, high_open)

    def __mul__(self, other: Interval) -> Interval:
        corners: list[End] = []
        for a, a_open in self.ends:
            for b, b_open in other.ends:
                if a.is_zero() or b.is_zero():
                    reached = (a.is_zero() and not a_open) or (b.is_zero() and not b_open)
                    corners.append((arb(0), not reached))
                elif a.is_finite() and b.is_finite():
                    ball = a * b
                    corners += [(ball.lower(), a_open or b_open), (ball.upper(), a_open or b_open)]
                else:
                    corners.append((INFINITY if (a > 0) == (b > 0) else -INFINITY, True))
        return Interval.around(*corners)

    def larger(self, other: Interval) -> Interval:
        low, high = max(self.low, other.low), (self | other).ends[1]
        low_open = any(x.low_open for x in (self, other) if x.low == low)
        return Interval(low, high[0], low_open, high[1])

    def within(self, other: Interval) -> Interval:
        """The part in `other`, which holds every value too."""
        upper = (-self).larger(-other)
        lower = self.larger(other)
        return Interval(lower.low, (-upper).high, lower.low_open, upper.low_open)

    def __abs__(self) -> Interval:
        return self.larger(-self).within(NONNEGATIVE)

    def exact(self) -> Ends:
        """With short rational ends, moved outwards."""
        low, high = _rounded_down(self.low), -_rounded_down((-self).low)
        return Ends(low, high, self.low_open or low == -sp.oo, self.high_open or high == sp.oo)


REALS = Interval(-INFINITY, INFINITY, True, True)
NONNEGATIVE = Interval(arb(0), INFINITY, False, True)
POSITIVE = Interval(arb(0), INFINITY, True, True)


def _rounded_down(x: Ball) -> Expr:
    if not abs(x) < _SHORT:
        return S(_SHORT) if x > 0 else -sp.oo
    if abs(x) * _SHORT < 1:
        return S.Zero if x >= 0 else sp.Rational(-1, _SHORT)
    exact = x.fmpq()
    return sp.Rational(int(exact.p) * _SHORT // int(exact.q), _SHORT)


# Each rises strictly, has no value outside the domain of its record, and takes its range.
_RISING: dict[type, Callable[[Span], Span]] = {
    sp.exp: spans.exp,
    sp.log: spans.log,
    sp.atan: spans.atan,
    Phi: spans.Phi,
    Phi_inv: spans.Phi_inv,
}
_OTHERS: dict[type, Callable[[Span], Span]] = {
    sp.sin: spans.sin,
    sp.cos: spans.cos,
    sp.loggamma: spans.loggamma,
}
_CONSTANTS = {sp.pi: arb.pi, sp.E: arb.const_e, sp.EulerGamma: arb.const_euler}


def constant(expr: Expr) -> Ball:
    if expr.is_Rational:
        return arb(fmpq(expr.p, expr.q))
    return _CONSTANTS[expr]() if expr in _CONSTANTS else arb(math.nan)


class Encloser:
    """Each symbol runs between its ends, or over what `box` gives it."""

    def __init__(self, box: Mapping[Expr, Interval] | None = None) -> None:
        self._known = dict(box or {})

    def __call__(self, expr: Expr) -> Interval:
        if expr not in self._known:
            self._known[expr] = self._find(expr)
        return self._known[expr]

    def between(self, low: Expr, high: Expr, low_open: bool, high_open: bool) -> Interval:
        start = -INFINITY if low.is_infinite else self(low).low
        return Interval(
            start, INFINITY if high.is_infinite else self(high).high, low_open, high_open
        )

    def of_set(self, values: sp.Set) -> Interval:
        if not isinstance(values, sp.Interval):
            return REALS
        return self.between(*bounds(values))

    def _find(self, expr: Expr) -> Interval:
        if isinstance(expr, Free):
            ends = expr.ends
            return self.between(ends.low, ends.high, ends.low_open, ends.high_open)
        if not expr.args:
            ball = constant(expr)
            return Interval.of(Span.of(ball)) if ball.is_finite() else REALS
        args = [self(arg) for arg in expr.args]
        if expr.is_Add or expr.is_Mul:
            return reduce(Interval.__add__ if expr.is_Add else Interval.__mul__, args)
        if expr.is_Pow:
            return self._power(expr.exp, *args)
        if isinstance(expr, Larger):
            mirrored = expr.args[0] == -expr.args[1]
            return abs(args[0]) if mirrored else args[0].larger(args[1])
        if isinstance(expr, Jump):
            switch, *values = args
            reached = (switch.low < 0, not switch.sign(strict=True), switch.high > 0)
            possible = [value for value, there in zip(values, reached, strict=True) if there]
            return reduce(Interval.__or__, possible or values)
        return self._call(expr, args)

    def _power(self, exponent: Expr, base: Interval, power: Interval) -> Interval:
        if exponent.is_Integer and base.low < 0:
            if exponent.is_even:
                return self._power(exponent, abs(base), power)
            if base.high <= 0:
                return -self._power(exponent, -base, power)
            if exponent < 0:
                return REALS
            left, right = (
                self._power(exponent, x.within(NONNEGATIVE), power) for x in (-base, base)
            )
            return -left | right
        if not exponent.is_Rational:
            if base.low < 0:  # the exponent may be a whole number
                return REALS
            if not base.is_above_zero(strict=True):  # 0 to a power is 0 or 1
                zero = Interval(arb(0), arb(0 if power.is_above_zero(strict=True) else 1))
                return zero | self._power(exponent, base.within(POSITIVE), power)
            return self._rising(sp.exp, self._rising(sp.log, base) * power)
        if base.high < 0:
            return REALS
        base = base.within(NONNEGATIVE)
        span = base.span ** constant(exponent)
        flags = (base.low_open, base.high_open)[:: 1 if exponent > 0 else -1]
        never_zero = exponent < 0 or base.is_above_zero(strict=True)
        return Interval.of(span, *flags).within(POSITIVE if never_zero else NONNEGATIVE)

    def _rising(self, head: type, x: Interval) -> Interval:
        found = Interval.of(_RISING[head](x.span), x.low_open, x.high_open)
        return found.within(self.of_set(RECORDS[head].range))

    def _call(self, call: Expr, args: list[Interval]) -> Interval:
        head, x = type(call), args[-1]
        if head in _RISING:
            return self._rising(head, x)
        if head in _OTHERS:
            return Interval.of(_OTHERS[head](x.span))
        if head is sp.polygamma and call.args[0].is_Integer and x.is_above_zero(strict=True):
            order = int(call.args[0])
            found = Interval.of(spans.polygamma(order, x.span))
            return found.within(POSITIVE if order % 2 else -POSITIVE) if order > 0 else found
        if head in (sp.asin, sp.acos, sp.acosh):  # these have no value outside their domains
            return self.of_set(RECORDS[head].range)
        return REALS
