"""The gamma function, its logarithm and derivatives, factorials and binomial coefficients."""

from collections.abc import Callable, Sequence
from functools import cache

import sympy as sp
from sympy import Expr, Interval, S, gamma, log, loggamma, polygamma

from derive.functions.elementary import Expm1
from derive.functions.record import CONVEX, POSITIVE, Between, Primitive, register

_ABOVE_MINUS_ONE = Interval.open(-1, sp.oo)
# The least value of gamma lies between these two.
_AROUND_MINIMUM = (
    (Interval(0, sp.Rational(146, 100)), -1),
    (Interval(sp.Rational(147, 100), sp.oo), 1),
)


class GammaSign(Primitive):
    """The sign of gamma(x). In code, loggamma is the logarithm of its size."""

    def _eval_power(self, exponent: Expr) -> Expr | None:
        return self ** (exponent % 2) if exponent.is_Integer and exponent != 1 else None


class LogGammaBetween(Between):
    """loggamma(high) - loggamma(low), given low, high and their exact distance."""


class PolygammaBetween(Between):
    """The same for polygamma, whose order comes first."""


class Stirling(Primitive):
    """The n-th derivative of what Stirling's formula leaves of loggamma(x), for large x."""


class StirlingBetween(Between):
    """How much that changes from low to high."""


def _stirling_formula(n: Expr, x: Expr) -> Expr:
    """Its n-th derivative."""
    y, formula = _stirling_in_a_dummy(n)
    return formula.xreplace({y: x})


@cache
def _stirling_in_a_dummy(n: Expr) -> tuple[Expr, Expr]:
    y = sp.Dummy(positive=True)
    formula = (y - S.Half) * log(y) - y + log(2 * sp.pi) / 2
    return y, sp.expand(formula.diff(y, n)) if n else formula


def _stirling_rest(n: Expr, x: Expr) -> Expr:
    return (polygamma(n - 1, x) if n else loggamma(x)) - _stirling_formula(n, x)


def _by_stirling(n: Expr, x: Expr) -> tuple[Expr, Expr]:
    """From there on, the series' first omitted term is below rounding (DLMF 5.11(ii)).

    Loggamma itself cancels little until far beyond that, and is quicker as it stands.
    """
    return _stirling_formula(n, x) + Stirling(n, x), 14 + 3 * n if n else S(64)


def _polygamma_layout(show: Callable[[Expr], str], n: Expr, x: Expr) -> tuple[str, Sequence[Expr]]:
    return r"\psi" + ("'" * int(n) if n in (0, 1, 2) else f"^{{({show(n)})}}"), [x]


def _choose(n: Expr, k: Expr) -> Expr:
    return gamma(n + 1) / (gamma(k + 1) * gamma(n - k + 1))


register(
    gamma,
    domain=(POSITIVE,),
    range=POSITIVE,
    slope=_AROUND_MINIMUM,
    curvature=CONVEX,
    steps={0: lambda value, x: x * value},
    tex=r"\Gamma",
    spellings=(r"\Gamma",),
    grows=True,
    logarithm=loggamma,
    difference=lambda low, high, width: gamma(low) * Expm1(LogGammaBetween(low, high, width)),
    sign=GammaSign,
    kernel="_gamma",
)
register(
    GammaSign,
    smoothness="jumps",
    partials=lambda x: [0],
    expansion=lambda x: sp.sign(gamma(x)),
    kernel="_gamma_sign",
    hint="sign",
)
register(
    loggamma,
    domain=(POSITIVE,),
    slope=_AROUND_MINIMUM,
    curvature=CONVEX,
    particular=lambda x: log(gamma(x)),
    tex=r"\ln\Gamma",
    spellings=("lgamma", "gammaln"),
    grows=True,
    difference=LogGammaBetween,
    far=lambda x, side: _by_stirling(S.Zero, x),
    kernel="_loggamma",
    hint="log_gamma",
)
register(
    polygamma,
    domain=(S.Naturals0, POSITIVE),
    partials=lambda n, x: [None, polygamma(n + 1, x)],
    steps={1: lambda value, n, x: value + (-1) ** n * sp.factorial(n) / x ** (n + 1)},
    layout=_polygamma_layout,
    grows=True,
    difference=PolygammaBetween,
    far=lambda n, x, side: _by_stirling(n + 1, x),
    kernel="_polygamma",
    hint="psi",
)
register(
    LogGammaBetween,
    domain=(POSITIVE, POSITIVE, S.Reals),
    partials=lambda low, high, width: [
        PolygammaBetween(0, low, high, width),
        0,
        polygamma(0, high),
    ],
    expansion=lambda low, high, width: loggamma(high) - loggamma(low),
    kernel="_loggamma_between",
    hint="log_ratio",
)
register(
    PolygammaBetween,
    domain=(S.Naturals0, POSITIVE, POSITIVE, S.Reals),
    partials=lambda n, low, high, width: [
        None,
        PolygammaBetween(n + 1, low, high, width),
        0,
        polygamma(n + 1, high),
    ],
    expansion=lambda n, low, high, width: polygamma(n, high) - polygamma(n, low),
    kernel="_polygamma_between",
    hint="psi_gap",
)
register(
    Stirling,
    domain=(S.Naturals0, POSITIVE),
    partials=lambda n, x: [None, Stirling(n + 1, x)],
    closed_form=_stirling_rest,
    difference=StirlingBetween,
    kernel="_stirling",
    hint="stirling_rest",
)
register(
    StirlingBetween,
    domain=(S.Naturals0, POSITIVE, POSITIVE, S.Reals),
    partials=lambda n, low, high, width: [None, -Stirling(n + 1, low), Stirling(n + 1, high), 0],
    expansion=lambda n, low, high, width: Stirling(n, high) - Stirling(n, low),
    kernel="_stirling_between",
)
register(
    sp.factorial,
    domain=(_ABOVE_MINUS_ONE,),
    range=POSITIVE,
    partials=lambda n: [sp.factorial(n) * polygamma(0, n + 1)],
    expansion=lambda n: gamma(n + 1),
    layout=lambda show, n: (f"{show(n)}!" if n.is_Atom else rf"\left({show(n)}\right)!", []),
    grows=True,
    stable=lambda n: gamma(n + 1),
)
register(
    sp.binomial,
    domain=(_ABOVE_MINUS_ONE, S.Reals),
    partials=lambda n, k: [
        sp.binomial(n, k) * (polygamma(0, n + 1) - polygamma(0, n - k + 1)),
        sp.binomial(n, k) * (polygamma(0, n - k + 1) - polygamma(0, k + 1)),
    ],
    expansion=_choose,
    layout=lambda show, n, k: (rf"\binom{{{show(n)}}}{{{show(k)}}}", []),
    grows=True,
    stable=_choose,
)
