"""The gamma function, its logarithm and derivatives, factorials and binomial coefficients."""

import sympy as sp
from sympy import Interval, S, gamma, log, loggamma, polygamma

from derive.functions.record import CONVEX, POSITIVE, register

_ABOVE_MINUS_ONE = Interval.open(-1, sp.oo)
# The least value of gamma lies between these two.
_AROUND_MINIMUM = (
    (Interval(0, sp.Rational(146, 100)), -1),
    (Interval(sp.Rational(147, 100), sp.oo), 1),
)

register(
    gamma,
    domain=(POSITIVE,),
    range=POSITIVE,
    slope=_AROUND_MINIMUM,
    curvature=CONVEX,
    step=lambda value, x: x * value,
    tex=r"\Gamma",
    spellings=(r"\Gamma",),
    grows=True,
)
register(
    loggamma,
    domain=(POSITIVE,),
    slope=_AROUND_MINIMUM,
    curvature=CONVEX,
    step=lambda value, x: value + log(x),
    tex=r"\ln\Gamma",
    spellings=("lgamma", "gammaln"),
    grows=True,
)
register(
    polygamma,
    domain=(S.Naturals0, POSITIVE),
    partials=lambda n, x: [None, polygamma(n + 1, x)],
    step=lambda value, n, x: value + (-1) ** n * sp.factorial(n) / x ** (n + 1),
    layout=lambda show, n, x: (
        r"\psi" + ("'" * int(n) if n in (0, 1, 2) else f"^{{({show(n)})}}"),
        [x],
    ),
    grows=True,
)
register(
    sp.factorial,
    domain=(_ABOVE_MINUS_ONE,),
    range=POSITIVE,
    partials=lambda n: [sp.factorial(n) * polygamma(0, n + 1)],
    expansion=lambda n: gamma(n + 1),
    layout=lambda show, n: (f"{show(n)}!" if n.is_Atom else rf"\left({show(n)}\right)!", []),
    grows=True,
)
register(
    sp.binomial,
    domain=(_ABOVE_MINUS_ONE, S.Reals),
    partials=lambda n, k: [
        sp.binomial(n, k) * (polygamma(0, n + 1) - polygamma(0, n - k + 1)),
        sp.binomial(n, k) * (polygamma(0, n - k + 1) - polygamma(0, k + 1)),
    ],
    expansion=lambda n, k: gamma(n + 1) / (gamma(k + 1) * gamma(n - k + 1)),
    layout=lambda show, n, k: (rf"\binom{{{show(n)}}}{{{show(k)}}}", []),
    grows=True,
)
