"""Points at which a formula is likely to cancel or to overflow, the simplest first."""

import itertools
import math
import random
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import sympy as sp
from sympy import Expr, S

from derive.codegen.passes.accuracy.algebra import roots
from derive.codegen.passes.accuracy.forms import parts_of
from derive.codegen.passes.accuracy.rounding import NoValue, Point
from derive.codegen.passes.primitives import Hypot

_STRONG = (1e-9, 1e9)
_MILD = (1e-3, 0.03, 30.0, 900.0, 1e-100, 1e100)
_SQUARE_OVERFLOWS = 1e170
_CLOSE = 1 + 2.0**-27
_MOST_MIXED, _WILD, _TYPICAL = 48, 24, 32


class Domain(NamedTuple):
    low: float = -math.inf
    high: float = math.inf
    is_input: bool = True  # a computed number, such as a mean, is not taken to the range's ends
    is_whole: bool = False

    def ordinary(self, k: int) -> float:
        """An irregular number, so that nothing is exact or equal by accident."""
        share = (0.37 + 0.618034 * k) % 1
        if self.high - self.low < math.inf:
            return self.low + (0.2 + 0.6 * share) * (self.high - self.low)
        size = 0.5 + 1.5 * share
        return max(self.low, 0) + size if self.high == math.inf else min(self.high, 0) - size

    def extremes(self, sizes: tuple[float, ...], k: int) -> list[float]:
        sizes = tuple(x * (1.07 + 0.13 * k) for x in sizes if self.is_input or 1e-30 < x < 1e30)
        signed = (sign * size for size in sizes for sign in (1, -1))
        return [
            x for x in signed if self.low < x < self.high and not (self.is_whole and abs(x) < 1)
        ]


def points(expr: Expr, domains: Mapping[Expr, Domain]) -> list[Point]:
    place = {leaf: k for k, leaf in enumerate(domains)}
    base = {leaf: domains[leaf].ordinary(k) for leaf, k in place.items()}

    def extremes(leaf: Expr, *sizes: float) -> list[float]:
        return domains[leaf].extremes(sizes, place[leaf])

    def zero(leaf: Expr) -> list[float]:
        return [0.0] * (domains[leaf].low <= 0 <= domains[leaf].high and not leaf.is_positive)

    def alone(*sizes: float) -> list[dict[Expr, float]]:
        return [{leaf: x} for leaf in base for x in extremes(leaf, *sizes)]

    def made(changes: Mapping[Expr, float], near: Mapping[Expr, Expr] | None = None) -> Point:
        return Point({**base, **changes}, near)

    def meeting(leaf: Expr, other: Expr) -> Iterator[Point]:
        for size in (None, 1e9, 20.0)[: 1 + 2 * bool(other.free_symbols)]:
            moved = {x: v for x in other.free_symbols if size for v in extremes(x, size)[:1]}
            try:
                value = float(made(moved).value(other))
            except NoValue:
                continue
            for close in (value * _CLOSE, value / _CLOSE):
                if domains[leaf].low < close < domains[leaf].high and abs(value) < 1e30:
                    yield made({**moved, leaf: close}, {leaf: other})
                    break

    rng, mixed = random.Random(0), []
    choices = {x: [base[x], *extremes(x, *_STRONG, 0.02, 9.0, 900.0, 1e-60, 1e60)] for x in base}
    for pair in itertools.combinations(base, 2):
        for values in itertools.product(*(extremes(x, *_STRONG) + zero(x) for x in pair)):
            mixed.append(dict(zip(pair, values, strict=True)))
    mixed = rng.sample(mixed, min(len(mixed), _MOST_MIXED))
    wild = [
        {x: rng.choice(own) for x, own in choices.items()} for _ in range(_WILD * (len(base) > 1))
    ]
    zeros = [leaf for leaf in base if zero(leaf)]
    wild += [dict.fromkeys(own, 0.0) for own in (*itertools.combinations(zeros[:4], 2), zeros)]
    pairs, witnesses = list(map(made, mixed)), list(map(made, wild))
    for point in (*pairs, *witnesses):
        point.leads = not point.zeros and (len(base) < 3 or point in pairs)
    squared = _squared(expr)
    far = [{x: v} for x in base if x in squared for v in extremes(x, _SQUARE_OVERFLOWS)]
    return [
        made({}),
        *map(made, alone(*_STRONG)),
        *(point for pair in dict.fromkeys(_meetings(expr, domains)) for point in meeting(*pair)),
        *(made({leaf: x}) for leaf in base for x in zero(leaf)),
        *map(made, alone(*_MILD)),
        *pairs,
        *map(made, far),
        *witnesses,
    ]


def typical(domains: Mapping[Expr, Domain]) -> list[Point]:
    """Like the entries of real data: of either sign, and with many counts of 0."""
    rng = random.Random(0)

    def drawn(leaf: Expr, domain: Domain) -> float:
        if domain.low == 0 and not leaf.is_positive and rng.random() < 0.3:
            return 0.0
        value = rng.gauss(0, 2)
        return value if domain.low < value < domain.high else domain.ordinary(rng.randrange(99))

    return [Point({x: drawn(x, own) for x, own in domains.items()}) for _ in range(_TYPICAL)]


def approaches(point: Point, ordinary: Point) -> Iterator[Point]:
    """Points on the way to this one, where the edges of a patch lie."""
    moved = {x: v for x, v in point.values.items() if v and v != ordinary.values[x]}
    for size in (3.0, 20.0, 300.0, 1e5) if moved and not point.near else ():
        nearer = {x: math.copysign(min(max(abs(v), 1 / size), size), v) for x, v in moved.items()}
        yield Point({**point.values, **nearer})


def _squared(expr: Expr) -> set[Expr]:
    """The inputs whose squares go into a sum or a call, which may be far smaller than they."""
    outer = [part for part in parts_of(expr) if part.is_Add or part.is_Function]
    squares = (x.base for part in outer for x in part.atoms(sp.Pow) if x.exp == 2)
    legs = (part for part in outer if isinstance(part, Hypot))
    return {leaf for part in (*squares, *legs) for leaf in part.free_symbols}


def _meetings(expr: Expr, domains: Mapping[Expr, Domain]) -> Iterator[tuple[Expr, Expr]]:
    """An input, and a formula in the others near which something may vanish."""
    parts = list(parts_of(expr))
    yield from itertools.combinations(list(domains)[:4], 2)
    for total in (part for part in parts if part.is_Add):
        yield from ((leaf, root) for leaf, root in roots(total) if root != 0)
    for leaf, domain in domains.items():
        ends = (sp.Rational(end) for end in domain[:2] if 0 < abs(end) < math.inf)
        yield from ((leaf, centre) for centre in (*ends, S.One))
        for part in parts:
            if isinstance(part, sp.exp) and part.args[0].is_Symbol and part.args[0] != leaf:
                yield leaf, part
            if isinstance(part, sp.sin | sp.cos) and part.args[0] == leaf:
                yield from ((leaf, sp.pi * turn / 2) for turn in (1, 2, 4))
