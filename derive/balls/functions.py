"""Each function in ball arithmetic. One that is not listed is taken from its record's expansion."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from operator import add, methodcaller, mul
from typing import Any

import sympy as sp
from flint import acb, arb, arb_series
from sympy import Expr, exp, log, sqrt

from derive.balls import spans
from derive.balls.spans import INFINITY, NONNEGATIVE, REALS, UNIT, Ball, Span, above, monotone
from derive.functions import Phi, Phi_inv, gammainc, phi, sigmoid
from derive.functions.incomplete import beta_cdf
from derive.functions.student import student_cdf, student_density

NAN: Ball = arb.nan()
_ZERO, _ONE = arb(0), arb(1)


@dataclass(frozen=True)
class Enclosed:
    """A function whose range has a `span` is a primitive. Only its last argument may vary."""

    value: Callable[..., Ball]  # on real balls; NaN where it has no value
    takes_series: bool = False  # so `value` also takes a Taylor series
    form: Callable[..., Expr] | None = None  # in primitives, where its expansion will not do
    span: Callable[..., Span] | None = None
    slope: Callable[..., Expr] | None = None
    # On a complex ball, where that is not `value`. It is finite only if it is analytic there.
    off_axis: Callable[..., Ball] | None = None


def _by_arb(name: str, **facts: Any) -> Enclosed:
    return Enclosed(methodcaller(name), hasattr(arb_series, name), **facts)


def _power(x: Any, k: Any) -> Any:
    """A whole power of a ball that holds 0 has a value, which Arb's general power lacks."""
    is_whole = isinstance(k, arb) and k.is_integer() and abs(k) < 2**62
    return x ** int(k.unique_fmpz()) if is_whole else x**k


def _normal_cdf(x: Any) -> Any:
    return (-x / arb(2).sqrt()).erfc() / 2


def _normal_quantile(p: Ball) -> Ball:
    side, tail = (1, 1 - p) if p > 0.5 else (-1, p)
    return side * (2 * tail).erfcinv() * arb(2).sqrt()


def _quantile_off_axis(p: Any) -> Any:
    """erfinv's series has radius 1 and no negative coefficient."""
    if isinstance(p, arb):
        return _normal_quantile(p)
    centre = p.real.mid()
    tail = centre.min(1 - centre)
    moved = _normal_quantile(tail) - _normal_quantile(tail - abs(p - centre).upper())
    error = arb(0, above(moved))
    return acb(_normal_quantile(centre) + error, error)


def _polygamma(order: Ball, x: Any) -> Any:
    value = acb(x).polygamma(order)
    return value.real if isinstance(x, arb) else value


def _polygamma_span(order: Ball, x: Span) -> Span:
    if x.low < 0 or (n := order.unique_fmpz()) is None or n < 0:
        return REALS
    ends = (INFINITY, _ZERO) if n % 2 else (-INFINITY, _ZERO if n else INFINITY)
    return monotone(x, lambda end: _polygamma(order, end), NONNEGATIVE, *ends)


def _binomial(n: Ball, k: Ball) -> Ball:
    if k.is_integer() and abs(k) < 10_000:
        return n.bin(int(k.unique_fmpz())) if k >= 0 else _ZERO
    return (n + 1).gamma() * (k + 1).rgamma() * (n - k + 1).rgamma()


def _besseli(order: Ball, x: Any) -> Any:
    return x.bessel_i(order) if order.is_integer() or x.real > 0 or x.is_zero() else NAN


def _besseli_span(order: Ball, x: Span) -> Span:
    if x.low < 0 or not order >= 0:
        return REALS
    least = _ONE if order.is_zero() else _ZERO if order > 0 else UNIT.ball
    return monotone(x, lambda end: end.bessel_i(order), NONNEGATIVE, least, INFINITY)


def _gamma_cdf(a: Ball, x: Ball) -> Ball:
    return x.gamma_lower(a, regularized=1)


def _beta_cdf(a: Ball, b: Ball, x: Ball) -> Ball:
    return x.beta_lower(a, b, regularized=1)


def _student_cdf(n: Ball, t: Ball) -> Ball:
    if not abs(t) > 1:
        return _beta_cdf(n / 2, n / 2, (1 + t / (n + t * t).sqrt()) / 2)
    beyond = _beta_cdf(n / 2, _ONE / 2, n / (n + t * t)) / 2
    return beyond if t < 0 else 1 - beyond


# Off the axis, these go from the centre by the density over the ball, which Arb bounds far better.
def _gamma_cdf_off_axis(a: Ball, x: Any) -> Any:
    if not x.real > 0:
        return NAN
    centre = x.real.mid()
    return _gamma_cdf(a, centre) + (x - centre) * _power(x, a - 1) * (-x - a.lgamma()).exp()


def _beta_cdf_off_axis(a: Ball, b: Ball, x: Any) -> Any:
    if not (x.real > 0 and x.real < 1):
        return NAN
    centre, scale = x.real.mid(), ((a + b).lgamma() - a.lgamma() - b.lgamma()).exp()
    return _beta_cdf(a, b, centre) + (x - centre) * _power(x, a - 1) * _power(1 - x, b - 1) * scale


def _student_cdf_off_axis(n: Ball, t: Any) -> Any:
    if not (base := 1 + t * t / n).real > 0:
        return NAN
    centre, scale = t.real.mid(), (((n + 1) / 2).lgamma() - (n / 2).lgamma()).exp()
    density = _power(base, -(n + 1) / 2) * scale / (n * arb.pi()).sqrt()
    return _student_cdf(n, centre) + (t - centre) * density


def _distribution(cdf: Callable[..., Ball], support: Span) -> Callable[..., Span]:
    def span(*args: Any) -> Span:
        *shapes, x = args
        return monotone(x, lambda end: cdf(*shapes, end), support, _ZERO, _ONE)

    return span


def _step(x: Ball, at_zero: Ball) -> Ball:
    return _ONE if x > 0 else _ZERO if x < 0 else at_zero if x == 0 else at_zero.union(UNIT.ball)


def _asin(x: Expr) -> Expr:
    return 2 * sp.atan(x / (sqrt((1 + x) * (1 - x)) + 1))


def _asinh(x: Expr) -> Expr:
    root = sqrt(x**2 + 1)
    return sp.Piecewise((-log(root - x), x < 0), (log(root + x), True))


FUNCTIONS: dict[type, Enclosed] = {
    sp.Add: Enclosed(lambda *terms: reduce(add, terms), True),
    sp.Mul: Enclosed(lambda *factors: reduce(mul, factors), True),
    sp.Pow: Enclosed(
        _power,
        True,
        off_axis=lambda x, k: _power(x, k) if k.is_integer() or x.real > 0 or x.is_zero() else NAN,
    ),
    exp: _by_arb("exp", span=lambda x: monotone(x, arb.exp, REALS, _ZERO, INFINITY), slope=exp),
    log: _by_arb(
        "log",
        span=lambda x: monotone(x, arb.log, NONNEGATIVE, -INFINITY, INFINITY),
        slope=lambda x: 1 / x,
        off_axis=lambda x: x.log() if x.real > 0 else NAN,
    ),
    Phi: Enclosed(
        _normal_cdf, True, span=lambda x: monotone(x, _normal_cdf, REALS, _ZERO, _ONE), slope=phi
    ),
    Phi_inv: Enclosed(
        _normal_quantile,
        span=lambda p: monotone(p, _normal_quantile, UNIT, -INFINITY, INFINITY),
        slope=lambda p: 1 / phi(Phi_inv(p)),
        off_axis=_quantile_off_axis,
    ),
    phi: Enclosed(lambda x: (-x * x / 2).exp() / (2 * arb.pi()).sqrt(), True),
    sigmoid: Enclosed(lambda x: 1 / (1 + (-x).exp()), True),
    sp.erf: _by_arb("erf"),
    sp.erfc: _by_arb("erfc", form=lambda x: 2 * Phi(-sqrt(2) * x)),
    sp.erfinv: _by_arb("erfinv"),
    sp.sin: _by_arb("sin", span=lambda x: spans.wave(x, arb.sin, arb.cos), slope=sp.cos),
    sp.cos: _by_arb(
        "cos", span=lambda x: spans.wave(x, arb.cos, arb.sin), slope=lambda x: -sp.sin(x)
    ),
    sp.tan: _by_arb("tan"),
    sp.cot: _by_arb("cot", form=lambda x: sp.cos(x) / sp.sin(x)),
    sp.sec: _by_arb("sec", form=lambda x: 1 / sp.cos(x)),
    sp.csc: _by_arb("csc", form=lambda x: 1 / sp.sin(x)),
    sp.asin: _by_arb("asin", form=_asin),
    sp.acos: _by_arb("acos", form=lambda x: sp.pi / 2 - _asin(x)),
    sp.atan: _by_arb(
        "atan",
        span=lambda x: monotone(x, arb.atan, REALS, -arb.pi() / 2, arb.pi() / 2),
        slope=lambda x: 1 / (x**2 + 1),
        off_axis=lambda x: x.atan() if abs(x.imag) < 1 or abs(x.real) > 0 else NAN,
    ),
    sp.atan2: Enclosed(arb.atan2),
    sp.sinh: _by_arb("sinh"),
    sp.cosh: _by_arb("cosh"),
    sp.tanh: _by_arb("tanh", form=lambda x: 2 * sigmoid(2 * x) - 1),
    sp.coth: _by_arb("coth", form=lambda x: 1 / sp.tanh(x)),
    sp.sech: _by_arb("sech"),
    sp.csch: _by_arb("csch", form=lambda x: 1 / sp.sinh(x)),
    sp.asinh: _by_arb("asinh", form=_asinh),
    sp.acosh: _by_arb("acosh", form=lambda x: log(x + sqrt((x - 1) * (x + 1)))),
    sp.atanh: _by_arb("atanh"),
    sp.gamma: _by_arb("gamma", form=lambda x: exp(sp.loggamma(x), evaluate=False)),
    sp.loggamma: _by_arb(
        "lgamma",
        span=spans.loggamma,
        slope=lambda x: sp.polygamma(0, x),
        off_axis=lambda x: x.lgamma() if x.real > 0 else NAN,
    ),
    sp.polygamma: Enclosed(
        _polygamma, span=_polygamma_span, slope=lambda order, x: sp.polygamma(order + 1, x)
    ),
    sp.binomial: Enclosed(_binomial),
    sp.beta: Enclosed(lambda a, b: a.gamma() * b.gamma() * (a + b).rgamma()),
    sp.besseli: Enclosed(
        _besseli,
        span=_besseli_span,
        slope=lambda order, x: (sp.besseli(order - 1, x) + sp.besseli(order + 1, x)) / 2,
    ),
    sp.lowergamma: Enclosed(lambda a, x: x.gamma_lower(a)),
    sp.uppergamma: Enclosed(lambda a, x: x.gamma_upper(a)),
    gammainc: Enclosed(
        _gamma_cdf,
        span=_distribution(_gamma_cdf, NONNEGATIVE),
        slope=lambda a, x: x ** (a - 1) * exp(-x) / sp.gamma(a),
        off_axis=_gamma_cdf_off_axis,
    ),
    beta_cdf: Enclosed(
        _beta_cdf,
        span=_distribution(_beta_cdf, UNIT),
        slope=lambda a, b, x: x ** (a - 1) * (1 - x) ** (b - 1) / sp.beta(a, b),
        off_axis=_beta_cdf_off_axis,
    ),
    student_cdf: Enclosed(
        _student_cdf,
        span=_distribution(_student_cdf, REALS),
        slope=student_density,
        off_axis=_student_cdf_off_axis,
    ),
    sp.floor: _by_arb(
        "floor",
        span=lambda x: monotone(x, arb.floor, REALS, -INFINITY, INFINITY),
        slope=lambda x: sp.S.Zero,
        off_axis=lambda x: x.floor() if isinstance(x, arb) else NAN,
    ),
    sp.ceiling: _by_arb("ceil", form=lambda x: -sp.floor(-x)),
    sp.Abs: Enclosed(abs, form=lambda x: sp.Piecewise((-x, x < 0), (x, True))),
    sp.sign: _by_arb("sgn", form=lambda x: sp.Piecewise((-1, x < 0), (1, x > 0), (0, True))),
    sp.Heaviside: Enclosed(
        _step, form=lambda x, at_zero: sp.Piecewise((0, x < 0), (1, x > 0), (at_zero, True))
    ),
    sp.Max: Enclosed(lambda *args: reduce(arb.max, args)),
    sp.Min: Enclosed(lambda *args: reduce(arb.min, args)),
}
