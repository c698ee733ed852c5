"""Closed intervals of the extended real line, rounded outwards at Arb's working precision."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from flint import arb

Ball = Any  # an arb; the ends of a span are exact ones

INFINITY: Ball = arb.pos_inf()
_NAUGHT: Ball = arb(0)


def below(ball: Ball) -> Ball:
    return ball.lower() if ball.is_finite() else -INFINITY


def above(ball: Ball) -> Ball:
    return ball.upper() if ball.is_finite() else INFINITY


@dataclass(frozen=True, slots=True)
class Span:
    low: Ball
    high: Ball

    @classmethod
    def of(cls, number: Any) -> Span:
        ball = arb(number)
        return cls(ball, ball) if ball.is_exact() else cls(below(ball), above(ball))

    @property
    def is_finite(self) -> bool:
        return bool(self.low.is_finite() and self.high.is_finite())

    @property
    def is_zero(self) -> bool:
        return bool(self.low.is_zero() and self.high.is_zero())

    @property
    def magnitude(self) -> Ball:
        return above(abs(self.low).max(abs(self.high))) if self.is_finite else INFINITY

    @property
    def ball(self) -> Ball:
        return self.low.union(self.high) if self.is_finite else arb(0, INFINITY)

    def __or__(self, other: Span) -> Span:
        return Span(min(self.low, other.low), max(self.high, other.high))

    def __and__(self, other: Span) -> Span:
        return Span(max(self.low, other.low), min(self.high, other.high))

    def __neg__(self) -> Span:
        return Span(self.high.neg(exact=True), self.low.neg(exact=True))

    def __add__(self, other: Span) -> Span:
        return Span(below(self.low + other.low), above(self.high + other.high))

    def __sub__(self, other: Span) -> Span:
        return self + -other

    def __mul__(self, other: Span) -> Span:
        corners = [corner(a, b) for a in (self.low, self.high) for b in (other.low, other.high)]
        return Span(min(low for low, _ in corners), max(high for _, high in corners))

    def __abs__(self) -> Span:
        if self.low >= 0 or self.high <= 0:
            return self if self.low >= 0 else -self
        return Span(_NAUGHT, max((-self).high, self.high))

    def __pow__(self, exponent: Ball) -> Span:
        """Over the part of the span where the power is real."""
        if exponent.is_zero():
            return ONE
        whole = exponent.unique_fmpz() if exponent.is_exact() else None
        if whole is not None and self.low < 0:
            if whole % 2 == 0:
                return abs(self) ** exponent
            left = -((-self & NONNEGATIVE) ** exponent)
            return left | (self & NONNEGATIVE) ** exponent if self.high > 0 else left
        if not (exponent > 0 or exponent < 0):
            return NONNEGATIVE
        ends = (_NAUGHT, INFINITY) if exponent > 0 else (INFINITY, _NAUGHT)
        return monotone(self, lambda x: x**exponent, NONNEGATIVE, *ends)


ZERO, ONE = Span.of(0), Span.of(1)
UNIT = Span(_NAUGHT, arb(1))
SIGNED_UNIT = Span(arb(-1), arb(1))
NONNEGATIVE = Span(_NAUGHT, INFINITY)
REALS = Span(-INFINITY, INFINITY)


def corner(a: Ball, b: Ball) -> tuple[Ball, Ball]:
    if a.is_finite() and b.is_finite():
        ball = a * b
        return ball.lower(), ball.upper()
    if a.is_zero() or b.is_zero():
        return _NAUGHT, _NAUGHT
    end = INFINITY if (a > 0) == (b > 0) else -INFINITY
    return end, end


def monotone(x: Span, f: Callable[[Ball], Ball], domain: Span, first: Ball, last: Ball) -> Span:
    """The range of `f`, which moves one way over `domain`, from `first` to `last`."""
    whole = Span.of(first) | Span.of(last)

    def at(end: Ball) -> Span:
        if end <= domain.low or end >= domain.high:
            return Span.of(first if end <= domain.low else last)
        value = f(end)
        return Span(below(value), above(value))

    found = (at(x.low) | at(x.high)) & whole
    return whole if found.low == INFINITY or found.high == -INFINITY else found


def wave(x: Span, f: Callable[[Ball], Ball], turning: Callable[[Ball], Ball]) -> Span:
    """Within less than half a period, the slope has at most one zero."""
    if not x.is_finite:
        return SIGNED_UNIT
    if x.high - x.low < 3 and turning(x.low) * turning(x.high) >= 0:
        return (Span.of(f(x.low)) | Span.of(f(x.high))) & SIGNED_UNIT
    return Span.of(f(x.ball)) & SIGNED_UNIT


def loggamma(x: Span) -> Span:
    """It falls to its least value, just above -0.1215, between 1.46 and 1.47."""
    if x.low < 0 or not x.high > 0:
        return REALS
    ends = [Span.of(e.lgamma() if 0 < e < INFINITY else INFINITY) for e in (x.low, x.high)]
    found = ends[0] | ends[1]
    return found if x.high < 1.46 or x.low > 1.47 else found | Span.of(-0.1215)
