"""The incomplete gamma and beta functions, their inverses, and their derivatives in the shapes."""

from collections.abc import Callable, Sequence

import sympy as sp
from sympy import Expr, S, exp, gamma, polygamma

from derive.functions.logistic import sigmoid
from derive.functions.record import (
    NONNEGATIVE,
    POSITIVE,
    RISING,
    UNIT,
    Special,
    register,
)
from derive.functions.tails import LOWER, Tail, TailQuantile, shape_slope

Show = Callable[[Expr], str]


class gammainc(Special):
    """gammainc(a, x) is the regularised lower incomplete gamma function P(a, x)."""


class gammaincinv(Special):
    """gammaincinv(a, p) is the x with gammainc(a, x) = p."""


class gammainc_slope(Special):
    """gammainc_slope(n, a, x) is the n-th derivative of gammainc(a, x) in a."""


class beta_cdf(Special):
    """beta_cdf(a, b, x) is SymPy's betainc_regularized(a, b, 0, x), as the prover holds it."""


class betaincinv(Special):
    """betaincinv(a, b, p) is the x with betainc_regularized(a, b, 0, x) = p."""


class betainc_slope(Special):
    """betainc_slope(i, j, a, b, x) is beta_cdf(a, b, x), differentiated i times in a and j in b."""


def _gamma_density(a: Expr, x: Expr, n: Expr = S.Zero) -> Expr:
    """The density, or its n-th derivative in the shape."""
    shape = sp.Dummy()
    return (x ** (shape - 1) * exp(-x) / gamma(shape)).diff(shape, n).xreplace({shape: a})


def _beta_density(a: Expr, b: Expr, x: Expr, i: Expr = S.Zero, j: Expr = S.Zero) -> Expr:
    u, v = sp.Dummy(), sp.Dummy()
    density = x ** (u - 1) * (1 - x) ** (v - 1) / sp.beta(u, v)
    return density.diff(u, i).diff(v, j).xreplace({u: a, v: b})


def _beta_slopes(a: Expr, b: Expr, x: Expr) -> list[Expr]:
    return [betainc_slope(1, 0, a, b, x), betainc_slope(0, 1, a, b, x), _beta_density(a, b, x)]


def _gamma_slopes(a: Expr, x: Expr) -> list[Expr]:
    return [gammainc_slope(1, a, x), _gamma_density(a, x)]


def inverted(slopes: Sequence[Expr]) -> list[Expr]:
    """The derivatives of a quantile, from those of its distribution function there."""
    *in_shapes, density = slopes
    return [*(-slope / density for slope in in_shapes), 1 / density]


def _beta_part(a: Expr, b: Expr, low: Expr, high: Expr) -> Expr:
    return beta_cdf(a, b, high) - beta_cdf(a, b, low)


def _beta_part_slopes(a: Expr, b: Expr, low: Expr, high: Expr) -> list[Expr]:
    (*below, at_low), (*above, at_high) = _beta_slopes(a, b, low), _beta_slopes(a, b, high)
    return [above[0] - below[0], above[1] - below[1], -at_low, at_high]


def _unregularised_beta_slopes(a: Expr, b: Expr, low: Expr, high: Expr) -> list[Expr]:
    slopes = [sp.beta(a, b) * slope for slope in _beta_part_slopes(a, b, low, high)]
    for k, shape in enumerate((a, b)):
        slopes[k] += sp.betainc(a, b, low, high) * (polygamma(0, shape) - polygamma(0, a + b))
    return slopes


def _unregularised_gamma_slopes(head: type, sign: int) -> Callable[[Expr, Expr], list[Expr]]:
    return lambda a, x: [
        head(a, x) * polygamma(0, a) + sign * gamma(a) * gammainc_slope(1, a, x),
        sign * x ** (a - 1) * exp(-x),
    ]


def partial_sign(place: int, order: Expr) -> str:
    """A derivative is marked by its argument's place, since a shape need not be a symbol."""
    return "" if order == 0 else rf"\partial_{place}" + ("" if order == 1 else f"^{{{order}}}")


def _limits(letter: str) -> Callable[..., tuple[str, Sequence[Expr]]]:
    def layout(show: Show, a: Expr, b: Expr, low: Expr, high: Expr) -> tuple[str, Sequence[Expr]]:
        ends = show(high) if low == 0 else f"{show(low)}, {show(high)}"
        return f"{letter}_{{{ends}}}", [a, b]

    return layout


_SHAPES = (POSITIVE, POSITIVE)
_ENDS = {S.Zero: S.Zero, S.One: S.One}

register(
    gammainc,
    domain=(POSITIVE, NONNEGATIVE),
    range=sp.Interval.Ropen(0, 1),
    slope=RISING,
    partials=_gamma_slopes,
    inverse=gammaincinv,
    values={S.Zero: S.Zero, sp.oo: S.One},
    closed_form=lambda a, x: sp.lowergamma(a, x) / gamma(a),
    steps={0: lambda value, a, x: value - x**a * exp(-x) / gamma(a + 1)},
    particular=lambda a, x: {S.One: 1 - exp(-x), S.Half: sp.erf(sp.sqrt(x))}.get(a),
    tex="P",
    grows=True,
    stable=lambda a, x: Tail(x, LOWER, a),
)
register(
    gammaincinv,
    domain=(POSITIVE, sp.Interval.Ropen(0, 1)),
    range=NONNEGATIVE,
    slope=RISING,
    partials=lambda a, p: inverted(_gamma_slopes(a, gammaincinv(a, p))),
    inverse=gammainc,
    values={S.Zero: S.Zero, S.One: sp.oo},
    tex="P^{-1}",
    stable=lambda a, p: exp(TailQuantile(p, LOWER, a)),
)
register(
    gammainc_slope,
    domain=(S.Naturals, POSITIVE, NONNEGATIVE),
    partials=lambda n, a, x: [None, gammainc_slope(n + 1, a, x), _gamma_density(a, x, n)],
    values={S.Zero: S.Zero, sp.oo: S.Zero},
    layout=lambda show, n, a, x: (f"{partial_sign(1, n)} P", [a, x]),
    stable=lambda n, a, x: shape_slope(x, (n, S.Zero), a),
)
register(
    sp.lowergamma,
    domain=(POSITIVE, NONNEGATIVE),
    range=NONNEGATIVE,
    slope=RISING,
    partials=_unregularised_gamma_slopes(sp.lowergamma, 1),
    inverse=lambda a, y: gammaincinv(a, y / gamma(a)),
    expansion=lambda a, x: gamma(a) * gammainc(a, x),
    tex=r"\gamma",
    grows=True,
    stable=lambda a, x: gamma(a) * gammainc(a, x),
)
register(
    sp.uppergamma,
    domain=(POSITIVE, NONNEGATIVE),
    range=POSITIVE,
    slope=((S.Reals, -1),),
    partials=_unregularised_gamma_slopes(sp.uppergamma, -1),
    inverse=lambda a, y: gammaincinv(a, 1 - y / gamma(a)),
    expansion=lambda a, x: gamma(a) * (1 - gammainc(a, x)),
    tex=r"\Gamma",
    grows=True,
    stable=lambda a, x: gamma(a) * (1 - gammainc(a, x)),
)

register(
    beta_cdf,
    domain=(*_SHAPES, UNIT),
    range=UNIT,
    slope=RISING,
    partials=_beta_slopes,
    inverse=betaincinv,
    values=_ENDS,
    closed_form=lambda a, b, x: sp.betainc_regularized(a, b, 0, x),
    reflection=lambda a, b, x: 1 - beta_cdf(b, a, 1 - x),
    steps={
        0: lambda value, a, b, x: value - x**a * (1 - x) ** b / (a * sp.beta(a, b)),
        1: lambda value, a, b, x: value + x**a * (1 - x) ** b / (b * sp.beta(a, b)),
    },
    particular=lambda a, b, x: x**a if b == 1 else 1 - (1 - x) ** b if a == 1 else None,
    layout=lambda show, a, b, x: (f"I_{{{show(x)}}}", [a, b]),
    stable=lambda a, b, x: Tail(x, LOWER, a, b),
)
register(
    betaincinv,
    domain=(*_SHAPES, UNIT),
    range=UNIT,
    slope=RISING,
    partials=lambda a, b, p: inverted(_beta_slopes(a, b, betaincinv(a, b, p))),
    inverse=beta_cdf,
    values=_ENDS,
    reflection=lambda a, b, p: 1 - betaincinv(b, a, 1 - p),
    layout=lambda show, a, b, p: (f"I^{{-1}}_{{{show(p)}}}", [a, b]),
    stable=lambda a, b, p: sigmoid(TailQuantile(p, LOWER, a, b)),
)
register(
    betainc_slope,
    domain=(S.Naturals0, S.Naturals0, *_SHAPES, UNIT),
    partials=lambda i, j, a, b, x: [
        None,
        None,
        betainc_slope(i + 1, j, a, b, x),
        betainc_slope(i, j + 1, a, b, x),
        _beta_density(a, b, x, i, j),
    ],
    values=dict.fromkeys(_ENDS, S.Zero),
    reflection=lambda i, j, a, b, x: -betainc_slope(j, i, b, a, 1 - x),
    layout=lambda show, i, j, a, b, x: (
        f"{partial_sign(1, i)}{partial_sign(2, j)} I_{{{show(x)}}}",
        [a, b],
    ),
    stable=lambda i, j, a, b, x: shape_slope(x, (i, j), a, b),
)
register(
    sp.betainc_regularized,
    domain=(*_SHAPES, UNIT, UNIT),
    range=sp.Interval(-1, 1),
    slope=RISING,
    partials=_beta_part_slopes,
    inverse=lambda a, b, low, p: betaincinv(a, b, p + beta_cdf(a, b, low)),
    expansion=_beta_part,
    layout=_limits("I"),
    stable=_beta_part,
)
register(
    sp.betainc,
    domain=(*_SHAPES, UNIT, UNIT),
    slope=RISING,
    partials=_unregularised_beta_slopes,
    expansion=lambda a, b, low, high: sp.beta(a, b) * _beta_part(a, b, low, high),
    layout=_limits(r"\mathrm{B}"),
    stable=lambda a, b, low, high: sp.beta(a, b) * _beta_part(a, b, low, high),
)
