"""Intervals that may leave out their ends, so that they can show a strict inequality."""

from __future__ import annotations

from dataclasses import dataclass

import sympy as sp
from flint import arb
from sympy import Expr

from derive.balls.functions import FUNCTIONS
from derive.balls.spans import INFINITY, Ball, Span, corner
from derive.balls.values import constant, evaluate
from derive.core.symbols import bounds
from derive.functions import RECORDS
from derive.functions.record import RISING

End = tuple[Ball, bool]  # a bound, and whether it is surely not reached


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
                else:
                    is_open = a_open or b_open or not (a.is_finite() and b.is_finite())
                    corners += ((end, is_open) for end in corner(a, b))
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


REALS = Interval(-INFINITY, INFINITY, True, True)
NONNEGATIVE = Interval(arb(0), INFINITY, False, True)
POSITIVE = Interval(arb(0), INFINITY, True, True)


def of_set(values: sp.Set) -> Interval:
    """Of an interval between two numbers."""
    if not isinstance(values, sp.Interval):
        return REALS
    low, high, *flags = bounds(values)
    return Interval.of(Span(*(_end(end, side) for end, side in ((low, -1), (high, 1)))), *flags)


def _end(number: Expr, side: int) -> Ball:
    span = Span.of(evaluate(number, {}))
    return span.low if side < 0 else span.high


def power(base: Interval, exponent: Expr, exponents: Interval) -> Interval:
    """Wherever it has a value. `exponents` holds the values of `exponent`."""
    if exponent.is_Integer and base.low < 0:
        if exponent.is_even:
            return power(abs(base), exponent, exponents)
        if base.high <= 0:
            return -power(-base, exponent, exponents)
        if exponent < 0:
            return REALS
        left, right = (power(x.within(NONNEGATIVE), exponent, exponents) for x in (-base, base))
        return -left | right
    if not exponent.is_Rational:
        if base.low < 0:  # the exponent may be a whole number
            return REALS
        if not base.is_above_zero(strict=True):  # 0 to a power is 0 or 1
            zero = Interval(arb(0), arb(0 if exponents.is_above_zero(strict=True) else 1))
            return zero | power(base.within(POSITIVE), exponent, exponents)
        return image(sp.exp, image(sp.log, base) * exponents)
    if base.high < 0:
        return REALS
    base = base.within(NONNEGATIVE)
    span = base.span ** constant(exponent)
    flags = (base.low_open, base.high_open)[:: 1 if exponent > 0 else -1]
    never_zero = exponent < 0 or base.is_above_zero(strict=True)
    return Interval.of(span, *flags).within(POSITIVE if never_zero else NONNEGATIVE)


def image(head: type, x: Interval, *parameters: Expr) -> Interval:
    """A function's values as its last argument runs over `x`, wherever it has any."""
    span = FUNCTIONS[head].span if head in FUNCTIONS else None
    if head in (sp.asin, sp.acos, sp.acosh):  # these have no value outside their domains
        return of_set(RECORDS[head].range)
    if span is None or not all(parameter.is_Rational for parameter in parameters):
        return REALS
    found = span(*map(constant, parameters), x.span)
    if head is sp.polygamma:
        if not (parameters[0].is_Integer and x.is_above_zero(strict=True)):
            return REALS
        signs = REALS if parameters[0] <= 0 else POSITIVE if parameters[0] % 2 else -POSITIVE
        return Interval.of(found).within(signs)
    if RECORDS[head].slope != RISING:
        return Interval.of(found)
    return Interval.of(found, x.low_open, x.high_open).within(of_set(RECORDS[head].range))
