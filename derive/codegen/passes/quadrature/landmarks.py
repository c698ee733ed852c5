"""Finds where an integrand bends, as formulas in its parameters, so that no grid can miss that.

A landmark is a place and a width. A kink has the width 0.
"""

from itertools import combinations

import sympy as sp
from sympy import Expr, S

from derive.calculus.integrals.crossings import crossings, located, switch_of
from derive.calculus.polynomials import quadratic_in
from derive.core.errors import DerivationError
from derive.core.expressions import is_power
from derive.functions import record_of
from derive.functions.elementary import Log1p, LogShare, LogSumExp, Share

_WAVES = (sp.sin, sp.cos, sp.tan)
HIGHEST_POWER = 8  # one above it may overflow, and be as sharp as an exponential
_GAUGE_RANGE = 32  # a gauge still moves at an argument of 1e100


class Landmarks:
    """Those of rest * exp(level), in `marks`. If it has a normal factor, a `bell`, that is first.

    Each place that was not solved for has a gauge: a bounded formula that varies like the logarithm
    of the distance from it. A spike there can pass between two nodes unseen, but no rule settles on
    the gauge before its nodes resolve the spike. `is_complete` says that nothing was missed.
    """

    def __init__(self, level: Expr, rest: Expr, x: Expr) -> None:
        self._x, self._seen = x, set[Expr]()
        self.marks: dict[Expr, Expr] = {}
        self.gauges: list[Expr] = []
        self.is_complete = True
        terms = sp.Add.make_args(level)
        plain, others = sp.sift(terms, lambda term: bool(quadratic_in(term, x)), binary=True)
        powers = quadratic_in(sp.Add(*plain), x) or []
        self.bell = len(powers) == 3 and not powers[2].is_nonnegative
        if self.bell:
            self.marks[-powers[1] / (2 * powers[2])] = 1 / sp.sqrt(-2 * powers[2])
        for term in others:
            if not term.as_independent(x, as_Add=False)[1].is_Function:
                self.is_complete &= self._add(term, S.NegativeOne)
            self._visit(term)
        self._visit(rest)

    def _mark(self, place: Expr, width: Expr) -> None:
        width = S.Zero if width.has(sp.zoo, sp.nan) else width
        known = self.marks.setdefault(place, width)
        if known != width:
            self.marks[place] = (
                S.Zero if 0 in (known, width) else sp.Min(known, width, evaluate=False)
            )

    def _add(self, argument: Expr, *levels: Expr) -> bool:
        """Where it passes these levels, with the distance in which it changes by 1."""
        found = [crossings(argument, level, self._x) for level in levels]
        for each in (each for some in found for each in some or ()):
            self._mark(each.place, 1 / abs(each.rate))
        return None not in found

    def _visit(self, expr: Expr) -> None:
        if expr in self._seen or not expr.has(self._x):
            return
        self._seen.add(expr)
        for arg in expr.args:
            self._visit(arg)
        record, moving = record_of(expr), [arg for arg in expr.args if arg.has(self._x)]
        if (switch := moving[0] if isinstance(expr, sp.Abs) else switch_of(expr)) is not None:
            self._kink(switch)
        elif isinstance(expr, sp.Max | sp.Min):
            for first, second in combinations(expr.args, 2):
                self._kink(first - second)
        elif record is not None and record.smoothness != "smooth":
            raise DerivationError(f"quadrature cannot follow all the jumps of {expr}")
        elif isinstance(expr, sp.log | Log1p):
            self._zeros(expr.args[0] + isinstance(expr, Log1p) * 1)
        elif expr.is_Pow and expr.exp in moving:
            self._curve(expr.exp * sp.log(expr.base))
        elif expr.is_Pow:
            if not is_power(expr):
                self._zeros(expr.base, is_divisor=not expr.exp.is_positive)
            if not expr.exp.is_number or abs(expr.exp) > HIGHEST_POWER:
                self._curve(expr.exp * sp.log(abs(expr.base)))
        elif isinstance(expr, LogSumExp):
            for first, second in combinations(expr.args, 2):
                self._curve(first - second, S.Zero)
        elif isinstance(expr, _WAVES):
            self._wave(moving[0])
        elif record is not None and not isinstance(expr, Share | LogShare):
            for argument in moving:
                self._curve(argument)

    def _kink(self, switch: Expr) -> None:
        for each in located(switch, self._x):
            self._mark(each.place, S.Zero)

    def _curve(self, argument: Expr, *levels: Expr) -> None:
        """A function bends where its argument is of size 1. A square may only touch 0."""
        is_line = len(quadratic_in(argument, self._x) or ()) == 2
        if not self._add(argument, *levels or ([S.Zero] if is_line else [S.NegativeOne, S.One])):
            self._gauge(sp.asinh(argument))

    def _gauge(self, logarithm: Expr) -> None:
        self.gauges.append(sp.tanh(logarithm / _GAUGE_RANGE))
        self.is_complete = False

    def _wave(self, argument: Expr) -> None:
        powers = quadratic_in(argument, self._x) or []
        if len(powers) == 2 and self.bell:
            period = 1 / abs(powers[1])
            self._mark(next(iter(self.marks)) + period, 2 * period)
        else:
            self.is_complete = False

    def _zeros(self, base: Expr, is_divisor: bool = False) -> None:
        """A logarithm or a root is singular at one. Where 1 + x**2 has none, it has its width."""
        if base.is_Mul or base.is_Pow:
            for part in base.args if base.is_Mul else [base.base]:
                self._zeros(part, is_divisor) if part.has(self._x) else None
            return
        found = crossings(base, S.Zero, self._x) if base.is_Add or not base.is_positive else []
        self.is_complete &= found is not None
        if found is None and is_divisor:
            self._gauge(sp.log(abs(base)))
        constant = base.as_independent(self._x, as_Add=True)[0]
        for place, rate, conditions in found or ():
            self._mark(place, abs(constant / rate) if sp.false in conditions else S.Zero)
