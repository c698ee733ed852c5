"""Quadrature that cannot miss mass: mpmath's value counts only if an enclosure bears it out."""

import math
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

from flint import arb, ctx
from mpmath import mp, mpf

from derive import functions
from derive.balls import formula as forms
from derive.balls.formula import Formula, NoEnclosure, X
from derive.balls.pieces import Enclosure, Subinterval, enclose
from derive.balls.spans import Ball, Span
from derive.oracle.enclosure import to_ball, to_real
from derive.oracle.frame import Frame, Run
from derive.oracle.quadrature import Function, integrate
from derive.oracle.rough import ROUGH_DIGITS, roughly
from derive.oracle.special import Phi, Real, Unreliable, exact_sum, phi

_CERTAIN_DIGITS = 28  # three more than a verdict reads
_CONDITION = 1e6  # how much faster than its constants a nearby integral may move
_WORK_PER_STEP = 3


class Integrator:
    """For one integral. A finite difference reuses the certificate of the point that it is at.

    Asked for no more than `ROUGH_DIGITS`, it gives a value with no certificate.
    """

    def __init__(self) -> None:
        self._certified: dict[Any, tuple[_Problem, Real, Real]] = {}
        self._values: dict[Any, Real] = {}  # a difference moves one entry, and the others recur
        self._intricate: set[Any] = set()
        self._hopeless: dict[Any, str] = {}

    def __call__(
        self, f: Function, translate: Callable[[], Formula], low: Real, high: Real, frame: Frame
    ) -> Real:
        if low >= high:
            return mp.zero if low == high else -self(f, translate, high, low, frame)
        key, digits = None, frame.digits
        if digits <= ROUGH_DIGITS:
            return _rough_value(f, translate, low, high, frame.run)
        try:
            with ctx.workprec(2 * mp.prec + 64):
                problem = _Problem(translate(), low, high, frame.run)
            key = (problem.outline(), min(digits + 2, _CERTAIN_DIGITS))
            if key in self._hopeless:
                raise NoEnclosure(self._hopeless[key])
            if (
                exact := (*_exactly(problem.formula), low, high, digits, mp.prec)
            ) not in self._values:
                if (value := self._in_one_go(f, problem, key, digits)) is None:
                    self._intricate.add(key)
                    value = _by_pieces(f, problem, digits)
                self._values[exact] = value
            return self._values[exact]
        except NoEnclosure as error:
            self._hopeless[key] = str(error)
            raise Unreliable(f"the quadrature may miss mass: {error}") from error

    def _in_one_go(self, f: Function, problem: "_Problem", key: Any, digits: int) -> Real | None:
        known = self._certified.get(key)
        if key in self._intricate:
            return None
        enclosure = None if known else problem.enclosure(key[1])
        if enclosure and enclosure.has_kinks:
            return None
        try:
            value = integrate(f, problem.low, problem.high, digits)
        except Unreliable:
            return None
        if known:
            other, there, mass = known
            slack = problem.distance(other) * _CONDITION + 8 * mpf(10) ** -key[1]
            if abs(value - there) <= mass * slack:
                return value
        enclosure = enclosure or problem.enclosure(key[1])
        if not _bears_out(enclosure, value, key[1]):
            return None
        self._certified[key] = problem, value, to_real(enclosure.mass)
        return value


def _rough_value(
    f: Function, translate: Callable[[], Formula], low: Real, high: Real, run: Run
) -> Real:
    """Many points and exports share an integral. Its steps count each time, so no order shows."""
    try:
        with ctx.workprec(2 * mp.prec + 64):
            formula = translate()
    except NoEnclosure:
        return roughly(f, None, low, high, run)
    found, before = _memory((*_exactly(formula), low, high)), run.steps
    if not found:
        found += roughly(f, formula, low, high, run), run.steps - before
    run.steps = before + found[1]
    return found[0]


@lru_cache(maxsize=4096)
def _memory(key: tuple[Any, ...]) -> list[Any]:
    return []


def _exactly(formula: Formula) -> Iterator[Any]:
    places = {node: k for k, node in enumerate(formula.nodes)}
    for node in formula.nodes:
        yield (node.head, *map(places.get, node.args))
        yield to_real(node.value) if node.is_number else None


class _Problem:
    """An integral as it is enclosed. Under a normal quantile, that quantile is the variable."""

    def __init__(self, formula: Formula, low: Real, high: Real, run: Run) -> None:
        self.formula, self.low, self.high, self.run = formula, low, high, run
        self.ends = Span(to_ball(low), to_ball(high))
        self._line: tuple[Ball, Ball] | None = None
        signs: dict[Formula, Formula] = {}
        for node in formula.nodes:
            if node.head is functions.Phi_inv and (line := forms.affine(node.args[0])):
                rising = line if line[1] > 0 else ((1 - line[0]).mid(), -line[1])
                self._line = self._line or rising
                if rising == self._line:
                    signs[node] = X if line[1] > 0 else -X
        if self._line:
            start, rate = self._line
            x = (forms.call(functions.Phi, X) - start) / rate
            self.formula = formula.replaced({X: x, **signs}) * forms.call(functions.phi, X) / rate
            shares = self.ends * Span.of(rate) + Span.of(start)
            self.ends = forms.range_over(forms.call(functions.Phi_inv, X), shares)

    def _numbers(self) -> list[Ball]:
        inner = (node.value for node in self.formula.nodes if node.is_number)
        return [x for x in (*inner, self.ends.low, self.ends.high) if x.is_finite()]

    def outline(self) -> tuple[Any, ...]:
        """What stays the same when a finite difference moves an input."""
        rounded = (x.str(9, radius=False) for x in self._numbers())
        heads = (node.head for node in self.formula.nodes)
        return (*heads, *rounded, self.ends.low.is_finite(), self.ends.high.is_finite())

    def distance(self, other: "_Problem") -> Real:
        """The largest relative change in a constant, between two problems of one outline."""
        pairs = zip(self._numbers(), other._numbers(), strict=True)
        return max((abs(to_real((a - b) / a)) for a, b in pairs if a != b), default=mp.zero)

    def enclosure(self, digits: int) -> Enclosure:
        bits = math.ceil(digits * math.log2(10))
        found = enclose(self.formula, self.ends.low, self.ends.high, bits)
        self.run.steps += found.work // _WORK_PER_STEP
        return found

    def restated(self, f: Function) -> Function:
        """The integrand in the enclosure's variable, with the digits that it takes near an end."""

        def careful(x: Real) -> Real:
            with mp.workprec(64 * (1 + max(mp.prec, x.bc) // 64)):
                return f(x)

        if self._line is None:
            return careful
        start, rate = map(to_real, self._line)

        def by_quantile(u: Real) -> Real:
            share = exact_sum((Phi(u), -start))
            return careful(share if rate == 1 else share / rate) * phi(u) / rate

        return by_quantile


def _bears_out(enclosure: Enclosure, value: Real, digits: int) -> bool:
    if not mp.isfinite(value):
        return False
    with ctx.workprec(4 * digits + 64):
        gap = sum(piece.value for piece in enclosure.pieces) - to_ball(value)
        return bool(gap.abs_lower() <= enclosure.mass * 4 / arb(10) ** digits)


def _by_pieces(f: Function, problem: _Problem, digits: int) -> Real:
    """mpmath over the enclosure's own pieces, which are free of kinks and show all the mass."""
    enclosure, f = problem.enclosure(digits + 2), problem.restated(f)
    negligible = enclosure.mass / arb(10) ** (digits + 2) / len(enclosure.pieces)

    def over(piece: Subinterval) -> Real:
        if abs(piece.value) <= negligible:
            return mp.zero
        if piece.rule:
            return mp.fdot((to_real(weight), f(to_real(x))) for x, weight in piece.rule)
        ends = to_real(piece.low), to_real(piece.high)
        with mp.workprec(max(mp.prec, *(end.bc + 64 for end in ends))):
            share = float((abs(piece.value) / enclosure.mass).upper().log()) / math.log(10)
            return integrate(f, *ends, max(4, digits + math.ceil(share)))

    value = mp.fsum(map(over, enclosure.pieces))
    if not _bears_out(enclosure, value, digits + 2):
        raise NoEnclosure("its value lies outside the enclosure")
    # Pieces that cancel leave a value within the error of 0. Two precisions must show that error.
    return value or to_real(enclosure.mass) * mpf(10) ** -(digits + 4)
