"""The beta function."""

import sympy as sp
from sympy import Expr, S, gamma, loggamma

from derive.functions.gamma import PolygammaBetween
from derive.functions.record import CONVEX, FALLING, POSITIVE, Primitive, register


class LogBeta(Primitive):
    """loggamma(a) + loggamma(b) - loggamma(c), given a, b, c - a and c - b.

    c is a + b and a constant, as in a beta function or a binomial coefficient.
    """


def _gammas(a: Expr, b: Expr) -> Expr:
    return gamma(a) * gamma(b) / gamma(a + b)


register(
    sp.beta,
    domain=(POSITIVE, POSITIVE),
    range=POSITIVE,
    slope=FALLING,
    curvature=CONVEX,
    expansion=_gammas,
    tex=r"\mathrm{B}",
    spellings=(r"\mathrm{B}", "Beta"),
    grows=True,
    stable=_gammas,
)
register(
    LogBeta,
    domain=(POSITIVE, POSITIVE, S.Reals, S.Reals),
    partials=lambda a, b, beyond_a, beyond_b: [
        -PolygammaBetween(0, a, a + beyond_a, beyond_a),
        -PolygammaBetween(0, b, b + beyond_b, beyond_b),
        0,
        0,
    ],
    expansion=lambda a, b, beyond_a, beyond_b: loggamma(a) + loggamma(b) - loggamma(a + beyond_a),
    kernel="_log_beta",
    hint="log_beta",
)
