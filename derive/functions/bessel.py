"""The modified Bessel function of the first kind. Its order comes first."""

import sympy as sp
from sympy import Expr, S, besseli, log, sqrt

from derive.functions.record import NONNEGATIVE, POSITIVE, RISING, Primitive, register

_ORDER_AND_ARGUMENT = (NONNEGATIVE, POSITIVE)
_MOST_ORDERS_APART = 4
_HIGHEST_ZERO = 16  # a higher power of 1e9 would overflow


class LogBessel(Primitive):
    """log(|besseli(n, x)|)."""


class LogScaledBessel(Primitive):
    """log(besseli(n, x)) - x."""


class LogReducedBessel(Primitive):
    """log(besseli(n, x) / x**n), which is smooth at 0."""


class BesselRatio(Primitive):
    """besseli(n + 1, x) / besseli(n, x)."""


class BesselShortfall(Primitive):
    """1 less that ratio."""


class BesselRatioSlope(Primitive):
    """The ratio's derivative in x."""


def _slope(n: Expr, x: Expr) -> Expr:
    """DLMF 10.29.2, with no division by an x that may be 0, and no order below 0."""
    if not (n - 1).is_nonnegative:
        return besseli(n + 1, x) + n / x * besseli(n, x)
    if x.is_positive:
        return besseli(n - 1, x) - n / x * besseli(n, x)
    return (besseli(n - 1, x) + besseli(n + 1, x)) / 2


def _ratio(n: Expr, x: Expr) -> Expr:
    return besseli(n + 1, x) / besseli(n, x)


def _quotient(above: Expr, below: Expr) -> Expr | None:
    (high, x), (low, other) = above.args, below.args
    gap = high - low
    if x != other or not gap.is_Integer or abs(gap) > _MOST_ORDERS_APART:
        return None
    ratios = (BesselRatio((low if gap > 0 else high) + k, x) for k in range(abs(gap)))
    return sp.Mul(*ratios) ** sp.sign(gap)


def _without_its_zero(n: Expr, x: Expr) -> tuple[Expr, Expr] | None:
    is_low = n.is_Integer and 0 < n <= _HIGHEST_ZERO
    return (LogReducedBessel(n, x), x**n) if is_low else None


def _ratio_curvature(n: Expr, x: Expr) -> Expr:
    ratio, slope = BesselRatio(n, x), BesselRatioSlope(n, x)
    return -2 * ratio * slope - (2 * n + 1) * (slope - ratio / x) / x


def _half_orders(n: Expr, x: Expr) -> Expr | None:
    forms = {S.Half: sp.sinh(x), 3 * S.Half: sp.cosh(x) - sp.sinh(x) / x}
    return sqrt(2) / sqrt(sp.pi) / sqrt(x) * forms[n] if n in forms else None


register(
    besseli,
    domain=_ORDER_AND_ARGUMENT,
    range=POSITIVE,
    slope=RISING,
    partials=lambda n, x: [None, _slope(n, x)],
    particular=_half_orders,
    recurrence=lambda side, n, x: (
        besseli(n + 2 * side, x) + 2 * side * (n + side) / x * besseli(n + side, x)
    ),
    layout=lambda show, n, x: (f"I_{{{show(n)}}}", [x]),
    grows=True,
    logarithm=LogBessel,
    sign=lambda n, x: S.One if n.is_even else sp.sign(x) ** n,
    zero=_without_its_zero,
    quotient=_quotient,
    kernel="_bessel",
    hint="bessel",
)
register(
    LogBessel,
    domain=_ORDER_AND_ARGUMENT,
    partials=lambda n, x: [None, BesselRatio(n, x) + n / x],
    closed_form=lambda n, x: log(besseli(n, x if x.is_positive else abs(x))),
    far=lambda n, x, side: (side * x + LogScaledBessel(n, side * x), 1),
    kernel="_log_bessel",
    hint="log_bessel",
)
register(
    LogScaledBessel,
    domain=_ORDER_AND_ARGUMENT,
    partials=lambda n, x: [None, n / x - BesselShortfall(n, x)],
    closed_form=lambda n, x: log(besseli(n, x)) - x,
    kernel="_log_scaled_bessel",
    hint="log_scaled",
)
register(
    LogReducedBessel,
    domain=_ORDER_AND_ARGUMENT,
    partials=lambda n, x: [None, BesselRatio(n, x)],
    closed_form=lambda n, x: log(besseli(n, x) / x**n),
    far=lambda n, x, side: (side * x + LogScaledBessel(n, side * x) - n * log(side * x), 1),
    kernel="_log_reduced_bessel",
    hint="log_reduced",
)
register(
    BesselRatio,
    domain=_ORDER_AND_ARGUMENT,
    partials=lambda n, x: [None, BesselRatioSlope(n, x)],
    closed_form=_ratio,
    far=lambda n, x, side: (side * (1 - BesselShortfall(n, side * x)), 1),
    kernel="_bessel_ratio",
    hint="ratio",
)
register(
    BesselShortfall,
    domain=_ORDER_AND_ARGUMENT,
    partials=lambda n, x: [None, -BesselRatioSlope(n, x)],
    closed_form=lambda n, x: 1 - _ratio(n, x),
    kernel="_bessel_shortfall",
    hint="shortfall",
)
register(
    BesselRatioSlope,
    domain=_ORDER_AND_ARGUMENT,
    partials=lambda n, x: [None, _ratio_curvature(n, x)],
    closed_form=lambda n, x: 1 - _ratio(n, x) ** 2 - (2 * n + 1) * _ratio(n, x) / x,
    kernel="_bessel_ratio_slope",
    hint="ratio_slope",
)
