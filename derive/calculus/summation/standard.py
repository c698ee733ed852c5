"""The standard series, each with its moments.

All start at i = 0. The moment of order k has the further factor i (i - 1) ... (i - k + 1), which
cancels against the factorial, and leaves the same series with other parameters.
"""

from collections.abc import Callable
from typing import NamedTuple

import sympy as sp
from sympy import Expr, S, binomial, factorial, gamma

from derive.calculus.signs import Signs
from derive.core.variable import is_whole

SERIES_CONVERGES = "the series converges"


class SeriesTerm(NamedTuple):
    """The term z**i * w**(n - i) / i!, with gamma(a + i) for each a in `above`, and so on."""

    z: Expr
    w: Expr
    n: Expr  # the last i, which may be oo
    above: tuple[Expr, ...]
    above_falling: tuple[Expr, ...]  # gamma(a - i)
    below: tuple[Expr, ...]
    below_falling: tuple[Expr, ...]

    @property
    def counts(self) -> tuple[int, ...]:
        return tuple(map(len, self[3:]))


class Moment(NamedTuple):
    """weight * the sum of `term` for i from 0 to `last`, and that sum's `value`."""

    name: str
    weight: Expr
    term: Expr
    last: Expr
    value: Expr


def _falling(x: Expr, k: int) -> Expr:
    return sp.Mul(*(x - m for m in range(k)))


def _exponential(shape: SeriesTerm, k: int, i: Expr, signs: Signs) -> Moment | None:
    z = shape.z
    return Moment("the exponential series", z**k, z**i / factorial(i), sp.oo, sp.exp(z))


def _negative_binomial(shape: SeriesTerm, k: int, i: Expr, signs: Signs) -> Moment | None:
    z, a = shape.z, shape.above[0] + k
    require_convergence(z, signs)
    name = "the geometric series" if a == 1 else "the negative binomial series"
    ways = S.One if a == 1 else i + 1 if a == 2 else binomial(i + a - 1, i)
    return Moment(name, gamma(a) * z**k, ways * z**i, sp.oo, (1 - z) ** -a)


def _newtons(shape: SeriesTerm, k: int, i: Expr, signs: Signs) -> Moment | None:
    z, a = shape.z, shape.below_falling[0] - 1
    if signs(a + 1) != 1:
        return None
    if not is_whole(a):
        require_convergence(z, signs)
    weight, term = _falling(a, k) / gamma(a + 1) * z**k, binomial(a - k, i) * z**i
    last = a - k if is_whole(a) else sp.oo
    return Moment("the binomial series", weight, term, last, (1 + z) ** (a - k))


def _bessels(shape: SeriesTerm, k: int, i: Expr, signs: Signs) -> Moment | None:
    z, order = shape.z, shape.below[0] + k - 1
    if signs(z) != 1 or signs(order + 1) != 1:
        return None
    value = sp.besseli(order, 2 * sp.sqrt(z)) / sp.sqrt(z) ** order
    term = z**i / (factorial(i) * gamma(i + order + 1))
    return Moment("the series of Bessel's function", z**k, term, sp.oo, value)


def _binomial_theorem(shape: SeriesTerm, k: int, i: Expr, signs: Signs) -> Moment | None:
    z, w, n = shape[:3]
    weight, term = _falling(n, k) / gamma(n + 1) * z**k, binomial(n - k, i) * z**i
    base = sp.expand(z + w)
    power = (base if sp.count_ops(base) < sp.count_ops(z + w) else z + w) ** (n - k)
    return Moment("the binomial theorem", weight, term * w ** (n - k - i), n - k, power)


def _beta_binomial(shape: SeriesTerm, k: int, i: Expr, signs: Signs) -> Moment | None:
    n, (a,), b = shape.n, shape.above, sp.expand(shape.above_falling[0] - shape.n)
    if shape.z != shape.w or signs(b) != 1:
        return None
    term = binomial(n - k, i) * gamma(a + k + i) * gamma(b + n - k - i)
    value = gamma(a + k) * gamma(b) * gamma(a + b + n) / gamma(a + b + k)
    return Moment(
        "Vandermonde's identity", _falling(n, k) / gamma(n + 1) * shape.z**n, term, n - k, value
    )


def _hypergeometric(shape: SeriesTerm, k: int, i: Expr, signs: Signs) -> Moment | None:
    n, (c,), falling = shape.n, shape.below, list(shape.below_falling)
    falling.remove(n + 1)
    a, b = falling[0] - 1, sp.expand(c + n - 1)
    if shape.z != shape.w or signs(a + 1) != 1 or signs(b + 1) != 1 or signs(a + b + 1) != 1:
        return None
    weight = _falling(a, k) / (gamma(a + 1) * gamma(b + 1)) * shape.z**n
    term, value = binomial(a - k, i) * binomial(b, n - k - i), binomial(a + b - k, n - k)
    return Moment("Vandermonde's identity", weight, term, n - k, value)


def require_convergence(ratio: Expr, signs: Signs) -> None:
    for side, relation in ((1, "<"), (-1, ">")):
        if not (ratio.is_nonnegative and side < 0):
            reason = f"{ratio} {relation} {side}, so that {SERIES_CONVERGES}"
            signs.work.require(reason, ratio, S(side), relation)


Series = Callable[[SeriesTerm, int, Expr, Signs], Moment | None]

# By the shape's counts. In a finite one, a gamma below is (n - i)!, which ends the sum.
INFINITE: dict[tuple[int, ...], Series] = {
    (0, 0, 0, 0): _exponential,
    (1, 0, 0, 0): _negative_binomial,
    (0, 0, 0, 1): _newtons,
    (0, 0, 1, 0): _bessels,
}
FINITE: dict[tuple[int, ...], Series] = {
    (0, 0, 0, 1): _binomial_theorem,
    (1, 1, 0, 1): _beta_binomial,
    (0, 0, 1, 2): _hypergeometric,
}
