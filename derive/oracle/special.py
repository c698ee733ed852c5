"""Scalar functions in mpmath, kept accurate in both tails."""

from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from statistics import NormalDist
from typing import Any

import sympy as sp
from mpmath import mp, mpf
from mpmath.libmp import mpf_erfc, mpf_mul, mpf_shift, mpf_sum

from derive import functions

Real = Any  # an mpf

_SUM_BITS = 4000


class Undefined(ArithmeticError):
    """The formula has no real value at this point."""


class Unreliable(ArithmeticError):
    """A numerical method did not converge, so there is no reference value."""


def exact_sum(terms: Iterable[Real]) -> Real:
    """A sum that keeps its small terms, so that 1 - (1 - 1e-300) is not 0."""
    return mp.make_mpf(mpf_sum([term._mpf_ for term in terms], mp.prec + _SUM_BITS, "n"))


def product(factors: list[Real]) -> Real:
    """On mpmath's raw numbers, since most of the oracle's time goes here."""
    prec, value = mp.prec, factors[0]._mpf_
    for factor in factors[1:]:
        value = mpf_mul(value, factor._mpf_, prec, "n")
    return mp.make_mpf(value)


class NearOne(mpf):
    """A probability that remembers its distance from 1, even if that is exp(-1e9)."""

    __slots__ = ("rest",)
    rest: Real


def one_minus(x: Real) -> Real:
    if isinstance(x, NearOne):
        return x.rest
    value = NearOne()
    value._mpf_, value.rest = exact_sum((mp.one, mp.fneg(x, exact=True)))._mpf_, x
    return value


def _log(x: Real) -> Real:
    return mp.log1p(-x.rest) if isinstance(x, NearOne) and abs(x.rest) < 0.5 else mp.log(x)


@cache
def _roots(prec: int) -> tuple[Real, Real]:
    return mp.sqrt(2), mp.sqrt(2 * mp.pi)


def Phi(x: Real) -> Real:
    if mp.isinf(x):
        return mpf(x > 0)
    if mp.mag(x) > 20:  # mpmath's erfc overflows on the way
        square = x * x
        series = mp.hyper([1, 0.5], [], -2 / square)
        tail = phi(x) / abs(x) * series
    else:
        scaled = abs(x) / _roots(mp.prec)[0]
        tail = mp.make_mpf(mpf_shift(mpf_erfc(scaled._mpf_, mp.prec, "n"), -1))
    return one_minus(tail) if x > 0 else tail


def phi(x: Real) -> Real:
    return mp.exp(mp.ldexp(-x * x, -1)) / _roots(mp.prec)[1]


def Phi_inv(p: Real) -> Real:
    if not 0 <= p <= 1:
        raise Undefined("Phi_inv of a number outside [0, 1]")
    return -_lower_quantile(one_minus(p), mp.prec) if p > 0.5 else _lower_quantile(p, mp.prec)


@lru_cache(maxsize=8192)
def _lower_quantile(p: Real, prec: int) -> Real:
    if p == 0:
        return mp.ninf
    if p > 0.499:
        return mp.sqrt(2) * mp.erfinv(2 * exact_sum((p, mpf(-0.5))))
    if p > 1e-300:
        x = mpf(NormalDist().inv_cdf(float(p)))
    else:
        x = -mp.sqrt(-2 * mp.log(p) - mp.log(-4 * mp.pi * mp.log(p)))
    with mp.extraprec(20):
        for _ in range(40):
            newton = (Phi(x) - p) / phi(x)
            x -= newton / (1 + x * newton / 2)  # Halley's step, which triples the digits
            if abs(newton * x) ** 3 <= mp.ldexp(x * x, -prec):
                return x
    raise Unreliable("the normal quantile did not converge")


def sigmoid(x: Real) -> Real:
    tail = 1 / (1 + mp.exp(abs(x)))
    return one_minus(tail) if x > 0 else tail


def _erf(x: Real) -> Real:
    if abs(x) < 1:
        return mp.erf(x)
    rest = one_minus(2 * Phi(-abs(x) * mp.sqrt(2)))
    return rest if x > 0 else mp.fneg(rest, exact=True)


def _erfinv(x: Real) -> Real:
    return Phi_inv(mp.ldexp(exact_sum((mp.one, x)), -1)) / mp.sqrt(2)


def _exp(x: Real) -> Real:
    if mp.isfinite(x) and x and mp.mag(x) > 20000:
        raise Unreliable("an exponent is too large to evaluate")
    return mp.exp(x)


FUNCTIONS: dict[type, Callable[..., Real]] = {
    functions.Phi: Phi,
    functions.phi: phi,
    functions.Phi_inv: Phi_inv,
    functions.sigmoid: sigmoid,
    sp.exp: _exp,
    sp.log: _log,
    sp.erf: _erf,
    sp.erfc: lambda x: 2 * Phi(-x * mp.sqrt(2)),
    sp.erfinv: _erfinv,
    sp.Abs: abs,
    sp.Max: max,
    sp.Min: min,
    sp.Heaviside: lambda x, at_zero: mpf(x > 0) if x else at_zero,
    sp.loggamma: mp.loggamma,
    sp.polygamma: lambda order, x: mp.psi(int(order), x),
    sp.ceiling: mp.ceil,
    **{
        getattr(sp, name): getattr(mp, name)
        for name in (
            *("sign", "floor", "gamma", "atan2"),
            *("sin", "cos", "tan", "cot", "sec", "csc", "asin", "acos", "atan"),
            *("sinh", "cosh", "tanh", "coth", "sech", "csch", "asinh", "acosh", "atanh"),
        )
    },
}
