"""A rigorous enclosure of an integral, piece by piece.

The piece with the widest enclosure is improved until the sum is sharp. It is split at a kink, or
summed by Gauss-Legendre with the error bound from an ellipse around it (Trefethen, Approximation
Theory and Approximation Practice, theorem 19.3), or halved.
"""

import heapq
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import sympy as sp
from flint import acb, arb, ctx

from derive.balls import formula as forms
from derive.balls.formula import SELECT, Formula, NoEnclosure, X, range_over, value_at
from derive.balls.germs import EARLIEST, tail_integral
from derive.balls.spans import INFINITY, REALS, Ball, Span, above

Rule = Sequence[tuple[Ball, Ball]]

_MOST_WORK = 250_000  # evaluations of nodes
_MOST_PIECES = 3000
_DEGREES = (2, 4, 6, 8, 12, 16, 20, 24, 32, 40, 48)
_ELLIPSES = (2.5, 4.5, 12, 64, 4096)
_EXACT_BITS = 2048  # at which sums and products of a few constants are not rounded


@dataclass
class Subinterval:
    low: Ball
    high: Ball
    formula: Formula  # with the branches that hold here
    value: Ball
    rule: Rule = ()  # the nodes and weights that gave the value, if any did

    @property
    def error(self) -> Ball:
        return self.value.rad() if self.value.is_finite() else INFINITY

    @property
    def mass(self) -> Ball:
        """A lower bound on the integral of the absolute value."""
        return self.value.abs_lower() if self.value.is_finite() else arb(0)

    def __lt__(self, other: "Subinterval") -> bool:
        return bool(self.error > other.error)


@dataclass(frozen=True)
class Enclosure:
    pieces: list[Subinterval]
    has_kinks: bool
    mass: Ball
    work: int


def enclose(formula: Formula, low: Ball, high: Ball, bits: int) -> Enclosure:
    """The pieces' values add up to the integral, within 2**-bits of their mass."""
    with ctx.workprec(bits + 64):
        return _Subdivision(low, high, bits).run(formula.rounded())


@cache
def _rule(degree: int, bits: int) -> Rule:
    with ctx.workprec(bits):
        return [arb.legendre_p_root(degree, k, weight=True) for k in range(degree)]


def _log2(x: Ball) -> float:
    return float(abs(x).log().mid()) / math.log(2) if not x.is_zero() else -math.inf


class _Subdivision:
    def __init__(self, low: Ball, high: Ball, bits: int) -> None:
        self.low, self.high, self.bits = low, high, bits
        self.tolerance = arb((1, -bits))
        self.marks = [low, high, arb(0)]  # where the integrand may be singular
        self.has_kinks = False
        self.work = 0

    def run(self, formula: Formula) -> Enclosure:
        cuts = [self.low, *([arb(0)] if self.low < 0 < self.high else []), self.high]
        heap = sorted(self._piece(formula, *ends) for ends in pairwise(cuts))
        mass = sum(piece.mass for piece in heap)
        while True:
            if heap[0].error <= mass * self.tolerance:
                mass = sum(piece.mass for piece in heap)
                if sum(piece.error for piece in heap) <= mass * self.tolerance:
                    return Enclosure(heap, self.has_kinks, mass, self.work)
            if self.work > _MOST_WORK or len(heap) > _MOST_PIECES:
                place = heap[0].low if heap[0].low.is_finite() else heap[0].high
                raise NoEnclosure(f"no bound was found near {place.str(4, radius=False)}")
            worst = heapq.heappop(heap)
            mass -= worst.mass
            with ctx.workprec(self._precision(worst.low, worst.high)):
                for piece in self._improved(worst, mass):
                    heapq.heappush(heap, piece)
                    mass += piece.mass
            mass = mass.mid().max(arb(0))

    def _precision(self, low: Ball, high: Ball) -> int:
        """Enough to tell the points of a narrow piece apart."""
        if not (low.is_finite() and high.is_finite()):
            return self.bits + 64
        lost = max(0.0, max(_log2(low), _log2(high)) - _log2(high - low))
        return 64 * math.ceil((self.bits + 48 + lost) / 64)

    def _piece(self, formula: Formula, low: Ball, high: Ball) -> Subinterval:
        span = Span(low, high)
        self.work += 4 * len(formula.nodes)
        if formula.has_branches:
            formula = _branches(formula, span)
        value = range_over(formula, span) * (Span.of(high) - Span.of(low))
        if not value.is_finite:
            value = self._towards_an_end(formula, low, high)
        return Subinterval(low, high, formula, value.ball)

    def _towards_an_end(self, formula: Formula, low: Ball, high: Ball) -> Span:
        with ctx.workprec(max(_EXACT_BITS, ctx.prec)):
            for end, other, side in ((low, high, 1), (high, low, -1)):
                if end in self.marks and other.is_finite():
                    start = side / (other - end) if end.is_finite() else -side * other
                    if start >= EARLIEST:
                        self.work += 40 * len(formula.nodes)
                        return tail_integral(
                            formula, end, side if end.is_finite() else -side, start
                        )
        return REALS

    def _improved(self, piece: Subinterval, mass: Ball) -> list[Subinterval]:
        formula, low, high = piece.formula, piece.low, piece.high
        cuts = None
        if formula.has_branches:
            cuts = self._kink(formula, low, high)
        elif Span(low, high).is_finite and not piece.rule:
            if summed := self._gauss(formula, low, high, mass):
                return [summed]
        cuts = cuts or [self._middle(low, high)]
        return [self._piece(formula, *ends) for ends in pairwise([low, *cuts, high])]

    def _middle(self, low: Ball, high: Ball) -> Ball:
        """Far from 0, and very near it, the exponent is halved and not the length."""
        if high <= 0:
            return self._middle(high.neg(exact=True), low.neg(exact=True)).neg(exact=True)
        if not high.is_finite():
            return arb(EARLIEST) if low < EARLIEST / 2 else (low * max(2, low.root(4).mid())).mid()
        if low.is_zero() and high > 2**20:
            return high.sqrt().mid()
        if low > 0 and high > 8 * low:
            return (low * high).sqrt().mid()
        return ((low + high) / 2).mid()

    def _kink(self, formula: Formula, low: Ball, high: Ball) -> list[Ball] | None:
        """A kink's place, or the ends of a sliver around it."""
        for node in formula.nodes:
            if node.head not in (SELECT, sp.floor) or node.args[0].has_branches:
                continue
            switch = node.args[0]
            if node.head is sp.floor:
                switch -= value_at(switch, self._middle(low, high)).mid().floor() + 1
            root = self._zero(switch, low, high)
            if root is None:
                continue
            margin = abs(root) * self.tolerance * 2**-16
            exact = value_at(switch, root).is_zero()
            cuts = [root] if exact else [(root - margin).mid(), (root + margin).mid()]
            if low < cuts[0] and cuts[-1] < high:
                self.has_kinks = True
                self.marks += cuts
                return cuts
        return None

    def _zero(self, switch: Formula, low: Ball, high: Ball) -> Ball | None:
        if line := forms.affine(switch):
            with ctx.workprec(_EXACT_BITS):
                root = -line[0] / line[1]
            return root if root.is_exact() else (+root).mid()
        if not Span(low, high).is_finite:
            return None
        first = value_at(switch, low)
        if not first * value_at(switch, high) < 0:
            return None
        self.work += ctx.prec * len(switch.nodes)
        for _ in range(ctx.prec):
            middle = ((low + high) / 2).mid()
            side = value_at(switch, middle) * first
            if not (side > 0 or side < 0):
                break
            low, high = (middle, high) if side > 0 else (low, middle)
        return middle

    def _gauss(self, formula: Formula, low: Ball, high: Ball, mass: Ball) -> Subinterval | None:
        centre, half = (low + high) / 2, (high - low) / 2
        height = abs(value_at(formula, centre))
        goal = mass.max(height * half) * self.tolerance / 256
        if not goal > 0:
            return None
        best: tuple[int, Ball] | None = None
        for size in _ELLIPSES:
            rho = arb(size)
            axes = (arb(0, above(half * (rho + sign / rho) / 2)) for sign in (1, -1))
            largest = abs(value_at(formula, centre + acb(*axes)))
            self.work += 2 * len(formula.nodes)
            if not largest.is_finite():
                break
            bound = half * largest.upper() * 64 / (15 * (rho**2 - 1))
            needed = 1 + (_log2(bound) - _log2(goal)) / (2 * math.log2(size))
            degree = next((n for n in _DEGREES if n >= needed), None)
            if best and (degree is None or degree >= best[0]):
                break
            if degree:
                best = degree, above(bound / rho ** (2 * degree - 2))
        if best is None:
            return None
        self.work += best[0] * len(formula.nodes)
        rule = [(centre + half * x, half * weight) for x, weight in _rule(best[0], ctx.prec)]
        total = sum(weight * value_at(formula, x) for x, weight in rule) + arb(0, best[1])
        return Subinterval(low, high, formula, total, rule) if total.is_finite() else None


def _branches(formula: Formula, x: Span) -> Formula:
    """The formula without the branches that hold on no part of `x`, or at single points only."""

    def side(switch: Formula) -> int:
        span = range_over(switch, x)
        if span.low > 0 or span.high < 0:
            return 1 if span.low > 0 else -1
        if span.low < 0 < span.high or switch.has_branches:
            return 0
        # An analytic switch that is not 0 at one point is 0 at single points only.
        inside = (x.low + x.high) / 2 if x.is_finite else x.low + 1 if x.low >= 0 else x.high - 1
        value = value_at(switch, inside)
        return 1 if value > 0 else -1 if value < 0 else 0

    def step(node: Formula, args: list[Formula]) -> Formula:
        if node.head is SELECT and (sign := side(args[0])):
            return args[2 + sign]
        if node.head is sp.floor and (whole := range_over(args[0], x).low).is_finite():
            if side(args[0] - (whole.floor() + 1)) < 0:
                return forms.lifted(whole.floor())
        return node if node is X else forms.rebuilt(node, args)

    with ctx.workprec(max(_EXACT_BITS // 4, ctx.prec)):
        return formula.fold(step)
