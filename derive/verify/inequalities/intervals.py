"""Rigorous enclosures of a goal's values, wherever it has any."""

from collections.abc import Mapping
from functools import reduce

import sympy as sp
from sympy import Expr, S

from derive.balls import intervals
from derive.balls.intervals import REALS, Interval
from derive.balls.spans import INFINITY, Ball, Span
from derive.balls.values import constant
from derive.core.symbols import Ends
from derive.verify.inequalities.terms import Free, Jump, Larger

_SHORT = 2**40  # an exact end is a multiple of its reciprocal, and no larger than it


def exact(x: Interval) -> Ends:
    """With short rational ends, moved outwards."""
    low, high = _rounded_down(x.low), -_rounded_down((-x).low)
    return Ends(low, high, x.low_open or low == -sp.oo, x.high_open or high == sp.oo)


def _rounded_down(x: Ball) -> Expr:
    if not abs(x) < _SHORT:
        return S(_SHORT) if x > 0 else -sp.oo
    if abs(x) * _SHORT < 1:
        return S.Zero if x >= 0 else sp.Rational(-1, _SHORT)
    fraction = x.fmpq()
    return sp.Rational(int(fraction.p) * _SHORT // int(fraction.q), _SHORT)


class Encloser:
    """Each symbol runs between its ends, or over what `box` gives it."""

    def __init__(self, box: Mapping[Expr, Interval] | None = None) -> None:
        self._known = dict(box or {})

    def __call__(self, expr: Expr) -> Interval:
        if expr not in self._known:
            self._known[expr] = self._find(expr)
        return self._known[expr]

    def ends(self, expr: Expr) -> Ends:
        return exact(self(expr))

    def between(self, low: Expr, high: Expr, low_open: bool, high_open: bool) -> Interval:
        start = -INFINITY if low.is_infinite else self(low).low
        return Interval(
            start, INFINITY if high.is_infinite else self(high).high, low_open, high_open
        )

    def _find(self, expr: Expr) -> Interval:
        if isinstance(expr, Free):
            return self.between(*expr.ends)
        if not expr.args:
            ball = constant(expr)
            return Interval.of(Span.of(ball)) if ball.is_finite() else REALS
        args = [self(arg) for arg in expr.args]
        if expr.is_Add or expr.is_Mul:
            return reduce(Interval.__add__ if expr.is_Add else Interval.__mul__, args)
        if expr.is_Pow:
            return intervals.power(args[0], expr.exp, args[1])
        if isinstance(expr, Larger):
            mirrored = expr.args[0] == -expr.args[1]
            return abs(args[0]) if mirrored else args[0].larger(args[1])
        if isinstance(expr, Jump):
            switch, *values = args
            reached = (switch.low < 0, not switch.sign(strict=True), switch.high > 0)
            possible = [value for value, there in zip(values, reached, strict=True) if there]
            return reduce(Interval.__or__, possible or values)
        return intervals.image(type(expr), args[-1], *expr.args[:-1])
