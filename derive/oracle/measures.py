"""A law with numbers for its parameters, which integrates or sums against its density."""

import itertools
import math
import operator
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from typing import Any

import sympy as sp
from flint import arb, ctx
from mpmath import mp, mpf
from sympy import Expr

from derive.balls import values as balls
from derive.balls.spans import Ball
from derive.core.memo import memoised
from derive.core.symbols import bounds
from derive.core.variable import WHOLE_DOMAINS, Var
from derive.distributions import Law, OverAnAxis
from derive.functions import record_of
from derive.oracle.compiler import Outside
from derive.oracle.enclosure import to_ball, to_real
from derive.oracle.moments import EXACT, double_exponential, gauss_legendre
from derive.oracle.quadrature import Function, integrate
from derive.oracle.special import Real, Unreliable, exact_sum

_MOST_NODES = 12  # at which a function is tried, before it is taken to be no polynomial
_MOST_TERMS, _MOST_BITS = 20_000, 1000
_THINNEST = -2000  # the binary exponent of a density under which nothing is evaluated
_QUICK: dict[type, Callable[[list[Ball]], Ball]] = {
    sp.Add: sum,
    sp.Mul: math.prod,
    sp.exp: lambda parts: parts[0].exp(),
    sp.gamma: lambda parts: parts[0].gamma(),
}


@cache
def template(kind: type[Law]) -> tuple[tuple[Var, ...], Var, Expr, Law]:
    """Symbols for the parameters and for a standard variable, the law's own in it, and its law."""
    law, z = kind.general()[0], Var("z")
    return law.args, z, *law.standardised(z)


def is_affine(kind: type[Law]) -> bool:
    """Whether a polynomial in its variable is one in the standard variable."""
    return issubclass(kind, OverAnAxis) or bool(template(kind)[2].is_polynomial(template(kind)[1]))


@cache
def _numeric(kind: type[Law]) -> tuple[Callable[..., Any], Callable[..., Any]]:
    symbols, z, value, standard = template(kind)
    marks = {var: sp.Dummy() for var in (z, *symbols)}
    parts = value.xreplace(marks), [x.xreplace(marks) for x in standard.args]
    first, second = (sp.lambdify(list(marks.values()), part, "mpmath") for part in parts)
    return first, second


@cache
def _ranges(kind: type[Law]) -> list[tuple[str, float, float, bool, bool]]:
    ends = ((name, *bounds(own)[:3], own in WHOLE_DOMAINS) for name, own in kind.ranges.items())
    return [(name, float(low), float(high), a, b) for name, low, high, a, b in ends]


def measure_of(kind: type[Law], parameters: Sequence[Real]) -> tuple["Measure", Function]:
    """The standard form of a law, and the map from its variable to the law's own."""
    for (name, low, high, is_open, is_whole), x in zip(_ranges(kind), parameters, strict=True):
        is_off = (is_open and x == low) or (is_whole and not mp.isint(x))
        if is_off or not (mp.isfinite(x) and low <= x <= high):
            raise Outside(f"{name} in {kind.__name__} is outside its range")
    value, own = _numeric(kind)
    standard = _measure(type(template(kind)[3]), tuple(map(mpf, own(0, *parameters))), mp.prec)
    return standard, lambda z: value(z, *parameters)


class Measure:
    def __init__(self, kind: type[Law], parameters: tuple[Real, ...]) -> None:
        law, x = kind.general()
        # The factors of a density cancel in about as many bits as its parameters have.
        self._bits = mp.prec + 30 + 2 * min(max(0, *map(mp.mag, parameters)), _MOST_BITS)
        self.is_discrete = kind.is_discrete
        self._tails: dict[tuple[int, int], dict[Real, list[Ball]]] = defaultdict(dict)
        self.density = lru_cache(maxsize=512)(self._find_density)
        with ctx.workprec(self._bits):
            known = dict(zip(law.args, map(to_ball, parameters), strict=True))
            self._density = _closure(law.density(x), x, known)
            self.low, self.high, self.location, self._scale = (
                mpf(float(end)) if end.is_infinite else to_real(balls.evaluate(end, known))
                for end in map(sp.sympify, (*law.support, law.location, law.scale))
            )
        self._centre = to_ball(self.location)
        self._stride = max(mp.one, mp.floor(self._scale / 3))  # between the counts that are tried
        self.kinks = [self.location] * law.density(x).has(sp.Abs)
        # Only on half a line does the quadrature reach far enough for a heavy tail.
        self._splits = [self.location] * (self.high == -self.low == mp.inf and not kind.is_normal)

    def _find_density(self, z: Real) -> Real:
        with ctx.workprec(self._bits):
            ball = self._density(to_ball(z))
        if ball.is_nan():
            raise Unreliable("a density cannot be evaluated")
        return to_real(ball) if ball.rel_accuracy_bits() > 10 else mp.zero

    def nodes(self, low: Real, high: Real, count: int) -> list[Real]:
        """Irregular places between two ends, near the mass."""
        start = max(low, min(self.location, high) - 2 * self._scale)
        end = min(high, max(self.location, low) + 2 * self._scale)
        if self.is_discrete:
            return [mp.floor(start) + k * self._stride for k in range(count)]
        return [start + (end - start) * ((0.37 + 0.618034 * k) % 1) for k in range(count)]

    def mean(
        self, f: Function, cuts: Sequence[Real], degree: float | None, digits: int, is_inner: bool
    ) -> Real:
        """Between the `cuts`, `f` is smooth, and of this degree. None: it may be a polynomial.

        An inner integral that is all rounding is 0, since no outer quadrature would converge on it.
        """
        value = self._mean(f := cache(f), cuts, degree, digits)
        if is_inner and value and degree != math.inf and not cuts:
            size = abs(f(self.nodes(self.low, self.high, 1)[0]))
            return value if abs(value) > size * mpf(10) ** -(digits + 6) else mp.zero
        return value

    def _mean(self, f: Function, cuts: Sequence[Real], degree: float | None, digits: int) -> Real:
        if self.is_discrete:
            return self._over_counts(f, cuts, degree, digits)
        inside = sorted({cut for cut in (*cuts, *self._splits) if self.low < cut < self.high})
        return exact_sum(
            self._integral(f, low, high, degree, digits)
            for low, high in itertools.pairwise([self.low, *inside, self.high])
        )

    def _over_counts(
        self, f: Function, cuts: Sequence[Real], degree: float | None, digits: int
    ) -> Real:
        """A cut at infinity says that some were not found."""
        last = max(cuts, default=-1)
        if self.high - self.low < _MOST_NODES or mp.isinf(last):
            return self._sum(f, max(filter(mp.isfinite, cuts), default=0))
        if (
            not cuts
            and (value := self._of_polynomial(f, self.low, self.high, degree, digits)) is not None
        ):
            return value
        if cuts and degree is not None and degree < _MOST_NODES:
            beyond = (mp.floor(max(last, 0)) + 2 + k for k in range(int(degree) + 1))
            if not any(map(f, beyond)):  # a polynomial with so many zeros is 0
                return self._sum(f, 0, min(self.high, mp.floor(max(last, 0)) + 1))
        return self._sum(f, last)

    def _integral(
        self, f: Function, low: Real, high: Real, degree: float | None, digits: int
    ) -> Real:
        def weighted(z: Real) -> Real:
            density = self.density(z)
            return density * f(z) if mp.mag(density) > _THINNEST else mp.zero

        value = self._of_polynomial(f, low, high, degree, digits)
        return integrate(weighted, low, high, digits) if value is None else value

    def _of_polynomial(
        self, f: Function, low: Real, high: Real, degree: float | None, digits: int
    ) -> Real | None:
        """By Newton's interpolation, and the density's moments. None if `f` is no polynomial."""
        if degree is not None and degree >= _MOST_NODES:
            return None
        nodes: list[Real] = []
        weights: list[Real] = []
        noise, fits = mp.zero, 0
        for z in self.nodes(low, high, _MOST_NODES):
            basis = list(itertools.accumulate((z - x for x in nodes), mp.fmul, initial=mp.one))
            rest = (y := f(z)) - mp.fdot(weights, basis)
            noise = max(noise, abs(y) * mpf(10) ** -(digits + 3))
            fits = fits + 1 if degree is None and abs(rest) <= noise else 0
            nodes.append(z)
            weights.append(rest / basis[-1] if basis[-1] else mp.zero)
            if fits == 2 or len(nodes) - 1 == degree:
                break
        else:
            return None
        if not any(weights := weights[: len(nodes) - fits]):
            return mp.zero
        moments, total = self._moments(low, high, len(weights)), mp.zero
        for weight, z in zip(weights, nodes, strict=False):
            total += weight * moments[0]
            moments = [b - (z - self.location) * a for a, b in itertools.pairwise(moments)]
        return total

    def _moments(self, low: Real, high: Real, count: int) -> list[Real]:
        """Of the powers 0, 1, ... of the distance from the location, between two ends."""
        if self.is_discrete:
            return self._discrete_moments(count)
        total = [arb(0)] * count
        with ctx.workprec(self._bits):
            left = min(high, self.location), low
            right = max(low, self.location), high
            for side, (inner, outer) in ((-1, left), (1, right)):
                if side * inner < side * outer:
                    tails = (self._tail(side, z, count) for z in (inner, outer))
                    total = [x + a - b for x, a, b in zip(total, *tails, strict=True)]
        return [+to_real(x) for x in total]

    def _tail(self, side: int, start: Real, count: int) -> list[Ball]:
        """The moments from `start` outwards. A tail that is known saves most of the work."""
        known, end = self._tails[side, count], self.high if side > 0 else self.low
        if start == end or (mp.isinf(end) and mp.mag(self.density(start)) < _THINNEST):
            return [arb(0)] * count
        if start not in known:
            terms = partial(self._terms, count=count)
            outer = (z for z in known if (z > start) == (side > 0))
            near = min(outer, default=None) if side > 0 else max(outer, default=None)
            gap = near is not None and gauss_legendre(terms, *sorted((start, near)))
            if gap:
                known[start] = [a + b for a, b in zip(known[near], gap, strict=True)]
            else:
                known[start] = double_exponential(
                    terms, min(start, end), max(start, end), self._scale
                )
        return known[start]

    @memoised
    def _discrete_moments(self, count: int) -> list[Real]:
        """A wide bell is summed in strides, which is exact to far more digits than are kept."""
        stride = int(self._stride) if self._stride >= 5 else 1
        start, totals = int(self.location), [arb(0)] * count
        with ctx.workprec(self._bits):
            small = arb(2) ** -(mp.prec + 4 * count)
            for step in (stride, -stride):
                for z in itertools.count(start + min(step, 0), step):
                    if not self.low <= z <= self.high:
                        break
                    terms = self._terms(arb(z), count)
                    if not terms[0].is_finite():
                        raise Unreliable("a density cannot be evaluated")
                    totals = [total + term for total, term in zip(totals, terms, strict=True)]
                    if terms[0] * stride < small and abs(z - start) > count:
                        break
            return [+to_real(total * stride) for total in totals]

    def _terms(self, z: Ball, count: int) -> list[Ball]:
        """The density times each power of the distance from the location."""
        steps = itertools.repeat(z - self._centre, count - 1)
        return list(itertools.accumulate(steps, operator.mul, initial=self._density(z)))

    def _sum(self, f: Function, least: Real, last: Real | None = None) -> Real:
        """Past `least` and the bulk of the mass, it stops where terms no longer count."""
        terms, size, quiet = [], mp.zero, 0
        for k in range(_MOST_TERMS):
            mass = self.density(z := self.low + k)
            terms.append(mass * f(z) if mass else mass)
            size = max(size, abs(terms[-1]))
            is_past = z > max(least, self.location) and mass < mp.eps
            quiet = quiet + 1 if is_past and abs(terms[-1]) <= size * mp.eps else 0
            if z in (self.high, last) or quiet == 4:
                return mp.fsum(terms)
        raise Unreliable("an expectation has too many terms, or does not converge")


@lru_cache(maxsize=512)
def _measure(kind: type[Law], parameters: tuple[Real, ...], prec: int) -> Measure:
    return Measure(kind, parameters)


def _closure(expr: Expr, x: Var, known: dict[Expr, Ball]) -> Callable[[Ball], Ball]:
    if expr == x:
        return lambda z: z
    if not expr.has(x):
        constant = balls.evaluate(expr, known)
        return lambda z: constant
    if (record := record_of(expr)) and record.expansion and record.grows:
        return _closure(record.expansion(*expr.args), x, known)
    head, parts = type(expr), [_closure(arg, x, known) for arg in expr.args]
    if expr == 1 - x:  # a node may be nearer to 1 than the working precision shows

        def complement(z: Ball) -> Ball:
            with ctx.workprec(EXACT):
                return 1 - z

        return complement
    if combine := _QUICK.get(head):
        return lambda z: combine([part(z) for part in parts])
    return lambda z: balls.value(head, *[part(z) for part in parts])
