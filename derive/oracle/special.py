"""Scalar functions in mpmath, kept accurate in both tails."""

from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from statistics import NormalDist
from typing import Any

import sympy as sp
from flint import arb, ctx
from mpmath import mp, mpf
from mpmath.libmp import mpf_mul, mpf_sum

from derive import functions
from derive.functions import incomplete as heads
from derive.functions import student
from derive.oracle import incomplete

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


def exceeds(x: Real, bits: int) -> bool:
    """Whether it is finite, and has more binary digits than that before the point."""
    _, mantissa, exponent, length = (x if isinstance(x, mpf) else mpf(x))._mpf_
    return bool(mantissa) and exponent + length > bits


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


def _remembered(function: Callable[[Real], Real]) -> Callable[[Real], Real]:
    """A finite difference moves one entry, so the other samples' arguments come again."""

    @lru_cache(maxsize=1024)
    def at(raw: Any, prec: int) -> Real:
        return function(mp.make_mpf(raw))

    return lambda x: at(x._mpf_, mp.prec) if isinstance(x, mpf) else function(x)


_plain_log, _plain_exp = _remembered(mp.log), _remembered(mp.exp)


def _log(x: Real) -> Real:
    return mp.log1p(-x.rest) if isinstance(x, NearOne) and abs(x.rest) < 0.5 else _plain_log(x)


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
        tail = mp.ldexp(_erfc(abs(x) / _roots(mp.prec)[0]), -1)
    return one_minus(tail) if x > 0 else tail


def _erfc(x: Real) -> Real:
    """Of x >= 0. Arb is many times as quick as mpmath, and says when it is not sharp."""
    with ctx.workprec(mp.prec + 30):
        ball = arb((int(x.man), int(x.exp))).erfc()
        if ball.rel_accuracy_bits() < mp.prec:
            return mp.erfc(x)
        return mpf(tuple(map(int, ball.mid().man_exp())))


def phi(x: Real) -> Real:
    return _plain_exp(mp.ldexp(-x * x, -1)) / _roots(mp.prec)[1]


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
    tail = 1 / (1 + _plain_exp(abs(x)))
    return one_minus(tail) if x > 0 else tail


def _erf(x: Real) -> Real:
    if abs(x) < 1:
        return mp.erf(x)
    rest = one_minus(2 * Phi(-abs(x) * mp.sqrt(2)))
    return rest if x > 0 else mp.fneg(rest, exact=True)


def _erfinv(x: Real) -> Real:
    return Phi_inv(mp.ldexp(exact_sum((mp.one, x)), -1)) / mp.sqrt(2)


def _exp(x: Real) -> Real:
    if exceeds(x, 20000):
        raise Unreliable("an exponent is too large to evaluate")
    return _plain_exp(x)


def _off_poles(function: Callable[..., Real]) -> Callable[..., Real]:
    def checked(*args: Real) -> Real:
        if any(exceeds(x, 20000) for x in args):
            raise Unreliable("an argument of the gamma function is too large to evaluate")
        try:
            # Large arguments have large logarithms, whose rounding shows in a ratio.
            with mp.extraprec(max([0, *(mp.mag(x) for x in args if mp.isfinite(x) and x)])):
                return function(*args)
        except (ValueError, ZeroDivisionError) as error:
            raise Undefined("the gamma function has a pole here") from error

    return checked


def _loggamma(x: Real) -> Real:
    if x < 0:
        raise Undefined("loggamma of a negative number")
    return mp.loggamma(x)


def _polygamma(order: Real, x: Real) -> Real:
    if order < 0 or not mp.isint(order) or x < -1e4:
        raise Undefined("polygamma of this order, or so far below 0")
    return mp.psi(int(order), x)


def _besseli(order: Real, x: Real) -> Real:
    if (x < 0 or (x == 0 and order < 0)) and not mp.isint(order):
        raise Undefined("a Bessel function of this order has no real value here")
    if exceeds(x, 20000) or exceeds(order, 400):
        raise Unreliable("an argument of a Bessel function is too large to evaluate")
    try:
        with mp.extraprec(max(0, mp.mag(x))):  # a large x is a large exponent
            return mp.besseli(abs(order) if mp.isint(order) else order, x)
    except (mp.NoConvergence, ValueError) as error:
        raise Unreliable("a Bessel function's series did not converge") from error


def _distribution(function: Callable[..., Real]) -> Callable[..., Real]:
    """A function of (last argument, shapes) as one of (*shapes, last argument)."""

    def checked(*args: Real, **options: Any) -> Real:
        *shapes, last = args
        if not all(0 < shape < mp.inf for shape in shapes):
            raise Undefined("a shape is not positive")
        try:
            return function(last, tuple(map(mp.convert, shapes)), **options)
        except mp.NoConvergence as error:
            raise Unreliable(str(error)) from error

    return checked


def _log_scale(x: Real, shapes: tuple[Real, ...]) -> Real:
    """log(x) for a gamma distribution, and logit(x) for a beta distribution."""
    if x < 0 or (len(shapes) == 2 and one_minus(x) < 0):
        raise Undefined("an incomplete gamma or beta function outside its range")
    with mp.extraprec(20 + max(0, *map(mp.mag, shapes))):
        return mp.log(x) if len(shapes) == 1 else _log(x) - _log(one_minus(x))


@_distribution
def _cdf(x: Real, shapes: tuple[Real, ...]) -> Real:
    side, tail = incomplete.smaller_tail(_log_scale(x, shapes), shapes)
    return tail if side < 0 else one_minus(tail)


@_distribution
def _cdf_slope(x: Real, shapes: tuple[Real, ...], orders: tuple[Real, ...]) -> Real:
    return incomplete.shape_slope(_log_scale(x, shapes), shapes, tuple(map(int, orders)))


@_distribution
def _quantile(p: Real, shapes: tuple[Real, ...]) -> Real:
    if p < 0 or one_minus(p) < 0:
        raise Undefined("a quantile of a number outside [0, 1]")
    side, tail = (1, one_minus(p)) if p > 0.5 else (-1, p)
    t = incomplete.quantile(mp.convert(tail), shapes, side, mp.prec)
    with mp.extraprec(20 + max(0, *map(mp.mag, shapes))):
        return mp.exp(t) if len(shapes) == 1 else sigmoid(t)


def _beta_part(a: Real, b: Real, low: Real, high: Real) -> Real:
    below, above = _cdf(a, b, low), _cdf(a, b, high)
    if not below:
        return above
    return one_minus(below) - one_minus(above) if below > 0.5 else above - below


def _student_tail(n: Real, t: Real) -> tuple[Real, tuple[Real, Real]]:
    """Twice the tail beyond t is a beta distribution's lower tail: its logit, and its shapes."""
    with mp.extraprec(20 + max(0, mp.mag(n))):
        return mp.log(n / t**2), (mp.ldexp(n, -1), mpf(0.5))


@_distribution
def _student_cdf(t: Real, freedom: tuple[Real]) -> Real:
    if not t:
        return mpf(0.5)
    side, tail = incomplete.smaller_tail(*_student_tail(*freedom, t))
    beyond = mp.ldexp(tail if side < 0 else one_minus(tail), -1)
    return one_minus(beyond) if t > 0 else beyond


@_distribution
def _student_slope(t: Real, freedom: tuple[Real], order: int) -> Real:
    """By differences with spare digits, in the tail that keeps them."""
    with mp.extraprec(3 * abs(mp.mag(*freedom)) + (max(0, -mp.mag(t)) if t else 0)):
        step = mp.ldexp(*freedom, -mp.prec // 2 - 10)
        return -mp.sign(t) * mp.diff(lambda n: _student_cdf(n, -abs(t)), *freedom, order, h=step)


@_distribution
def _student_quantile(p: Real, freedom: tuple[Real]) -> Real:
    if p < 0 or one_minus(p) < 0:
        raise Undefined("a quantile of a number outside [0, 1]")
    (n,), beyond = freedom, mp.ldexp(min(p, one_minus(p)), 1)
    side, tail = (1, one_minus(beyond)) if beyond > 0.5 else (-1, beyond)
    logit = incomplete.quantile(mp.convert(tail), (mp.ldexp(n, -1), mpf(0.5)), side, mp.prec)
    return (1 if p > 0.5 else -1) * mp.sqrt(n) * mp.exp(-logit / 2)


_gamma, _beta = _off_poles(mp.gamma), _off_poles(mp.beta)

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
    sp.gamma: _gamma,
    sp.loggamma: _off_poles(_loggamma),
    sp.polygamma: _off_poles(_polygamma),
    sp.factorial: _off_poles(mp.factorial),
    sp.binomial: _off_poles(mp.binomial),
    sp.beta: _beta,
    sp.besseli: _besseli,
    heads.gammainc: _cdf,
    heads.gammaincinv: _quantile,
    heads.gammainc_slope: lambda n, a, x: _cdf_slope(a, x, orders=(n,)),
    sp.lowergamma: lambda a, x: _cdf(a, x) * _gamma(a),
    sp.uppergamma: lambda a, x: one_minus(_cdf(a, x)) * _gamma(a),
    heads.beta_cdf: _cdf,
    heads.betaincinv: _quantile,
    heads.betainc_slope: lambda i, j, a, b, x: _cdf_slope(a, b, x, orders=(i, j)),
    sp.betainc_regularized: _beta_part,
    sp.betainc: lambda a, b, low, high: _beta_part(a, b, low, high) * _beta(a, b),
    student.student_cdf: _student_cdf,
    student.student_quantile: _student_quantile,
    student.student_slope: lambda k, n, t: _student_slope(n, t, order=int(k)),
    sp.ceiling: mp.ceil,
    **{
        getattr(sp, name): getattr(mp, name)
        for name in (
            *("sign", "floor", "atan2"),
            *("sin", "cos", "tan", "cot", "sec", "csc", "asin", "acos", "atan"),
            *("sinh", "cosh", "tanh", "coth", "sech", "csch", "asinh", "acosh", "atanh"),
        )
    },
}
