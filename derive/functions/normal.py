"""The standard normal distribution. SymPy's erfc(-x) = 2 - erfc(x) would ruin its tails."""

import sympy as sp
from sympy import Expr, Interval, S, log, sqrt

from derive.functions.elementary import Log1p
from derive.functions.record import (
    DOWN_THEN_UP,
    FALLING,
    NEGATIVE,
    OPEN_UNIT,
    POSITIVE,
    RISING,
    UP_THEN_DOWN,
    Between,
    Primitive,
    Special,
    even,
    odd,
    register,
)


class Phi(Special):
    """The standard normal CDF."""


class phi(Special):
    """The standard normal density."""


class Phi_inv(Special):
    """The standard normal quantile function."""


class LogPhi(Primitive):
    """log(Phi(z))."""


class CentredPhi(Primitive):
    """Phi(z) - 1/2."""


class Hazard(Primitive):
    """phi(z) / Phi(z)."""

    is_positive = True


class PartialMoment(Primitive):
    """The mean of max(z - X, 0)**n for a standard normal X. The first is z Phi(z) + phi(z)."""

    is_positive = True


class LogPartialMoment(Primitive):
    """Its logarithm."""


class MomentRatio(Primitive):
    """A partial moment over that of one order less. The first is z + phi(z) / Phi(z)."""

    is_positive = True


class PhiBetween(Between):
    """Phi(high) - Phi(low), given low, high and their exact distance."""


class phiBetween(Between):
    """phi(high) - phi(low), given low, high and their exact distance."""


class LogPhiBetween(Between):
    """log(|Phi(high) - Phi(low)|), with the same arguments."""


class EdgeDensity(Between):
    """phi(high) / (Phi(high) - Phi(low)), with the same arguments."""


class TruncatedMean(Between):
    """(phi(low) - phi(high)) / (Phi(high) - Phi(low)), with the same arguments."""


def moment_weights(n: int, z: Expr) -> tuple[Expr, Expr]:
    """The factors of Phi(z) and of phi(z) in a partial moment, by its recurrence."""
    before, now = (S.One, S.Zero), (z, S.One)
    for k in range(1, n):
        before, now = now, (z * now[0] + k * before[0], z * now[1] + k * before[1])
    return now if n else before


def _moment(n: Expr, z: Expr) -> Expr:
    of_cdf, of_density = moment_weights(int(n), z)
    return of_cdf * Phi(z) + of_density * phi(z)


def _log_moment_slope(n: Expr, z: Expr) -> Expr:
    return n / MomentRatio(n, z) if n else Hazard(z)


def _edges(low: Expr, high: Expr, width: Expr) -> tuple[Expr, Expr]:
    return EdgeDensity(-high, -low, width), EdgeDensity(low, high, width)


def _edge_slopes(low: Expr, high: Expr, width: Expr) -> list[Expr]:
    lower, upper = _edges(low, high, width)
    return [lower * upper, -upper * (high + upper), S.Zero]


def _truncated_mean_slopes(low: Expr, high: Expr, width: Expr) -> list[Expr]:
    (lower, upper), mean = _edges(low, high, width), TruncatedMean(low, high, width)
    return [lower * (mean - low), upper * (high - mean), S.Zero]


_BETWEEN = (S.Reals, S.Reals, S.Reals)
_MOMENT = (S.Naturals, S.Reals)

register(
    Phi,
    range=OPEN_UNIT,
    slope=RISING,
    curvature=UP_THEN_DOWN,
    partials=lambda z: [phi(z)],
    inverse=Phi_inv,
    values={-sp.oo: S.Zero, S.Zero: S.Half, sp.oo: S.One},
    closed_form=lambda z: (1 + sp.erf(z / sqrt(2))) / 2,
    mirror=lambda value: 1 - value,
    tex=r"\Phi",
    spellings=(r"\Phi",),
    logarithm=LogPhi,
    complement=lambda z: Phi(-z),
    difference=PhiBetween,
    log_difference=LogPhiBetween,
    kernel="_Phi",
    hint="cdf",
)
register(
    phi,
    range=Interval.Lopen(0, 1 / sqrt(2 * sp.pi)),
    slope=UP_THEN_DOWN,
    curvature=((Interval(-sp.oo, -1), 1), (Interval(-1, 1), -1), (Interval(1, sp.oo), 1)),
    partials=lambda z: [-z * phi(z)],
    values={-sp.oo: S.Zero, sp.oo: S.Zero},
    expansion=lambda z: sp.exp(-(z**2) / 2) / sqrt(2 * sp.pi),
    mirror=even,
    tex=r"\varphi",
    spellings=(r"\varphi", r"\phi"),
    logarithm=lambda z: -(z**2) / 2 - log(2 * sp.pi) / 2,
    difference=phiBetween,
    kernel="_phi",
    hint="density",
)
register(
    Phi_inv,
    domain=(OPEN_UNIT,),
    slope=RISING,
    curvature=((Interval(0, S.Half), -1), (Interval(S.Half, 1), 1)),
    partials=lambda p: [1 / phi(Phi_inv(p))],
    inverse=Phi,
    values={S.Zero: -sp.oo, S.Half: S.Zero, S.One: sp.oo},
    closed_form=lambda p: sqrt(2) * sp.erfinv(2 * p - 1),
    reflection=lambda p: -Phi_inv(1 - p),
    tex=r"\Phi^{-1}",
    stable=lambda p: -Phi_inv(1 - p) if p.as_coeff_Add()[0] == 1 else None,
    kernel="_Phi_inv",
    hint="quantile",
)
register(
    sp.erf,
    range=Interval.open(-1, 1),
    slope=RISING,
    curvature=UP_THEN_DOWN,
    inverse=sp.erfinv,
    expansion=lambda x: 2 * Phi(sqrt(2) * x) - 1,
    mirror=odd,
    kernel="_erf",
)
register(
    sp.erfc,
    range=Interval.open(0, 2),
    slope=FALLING,
    curvature=DOWN_THEN_UP,
    inverse=lambda y: sp.erfinv(1 - y),
    expansion=lambda x: 2 - 2 * Phi(sqrt(2) * x),
    stable=lambda x: 2 * Phi(-sqrt(2) * x),
)
register(
    sp.erfinv,
    domain=(Interval.open(-1, 1),),
    slope=RISING,
    curvature=DOWN_THEN_UP,
    inverse=sp.erf,
    expansion=lambda x: Phi_inv((1 + x) / 2) / sqrt(2),
    mirror=odd,
    tex=r"\operatorname{ierf}",
    spellings=("ierf",),
    stable=lambda x: Phi_inv((1 + x) / 2) / sqrt(2),
)

register(
    LogPhi,
    range=NEGATIVE,
    partials=lambda z: [Hazard(z)],
    expansion=lambda z: log(Phi(z)),
    difference=lambda low, high, width: Log1p(
        sp.sign(width) * sp.exp(LogPhiBetween(low, high, width) - LogPhi(low))
    ),
    kernel="_log_Phi",
    hint="log_cdf",
)
register(
    CentredPhi,
    partials=lambda z: [phi(z)],
    expansion=lambda z: Phi(z) - S.Half,
    kernel="_centred_Phi",
    hint="centred",
)
register(
    Hazard,
    range=POSITIVE,
    partials=lambda z: [-Hazard(z) * MomentRatio(1, z)],
    expansion=lambda z: phi(z) / Phi(z),
    kernel="_hazard",
    hint="hazard",
)
register(
    PartialMoment,
    domain=_MOMENT,
    range=POSITIVE,
    partials=lambda n, z: [None, n * PartialMoment(n - 1, z) if n > 1 else Phi(z)],
    expansion=_moment,
    logarithm=LogPartialMoment,
    kernel="_partial_moment",
    hint="moment",
)
register(
    LogPartialMoment,
    domain=_MOMENT,
    partials=lambda n, z: [None, _log_moment_slope(n, z)],
    expansion=lambda n, z: log(_moment(n, z)),
    kernel="_log_partial_moment",
    hint="log_moment",
)
register(
    MomentRatio,
    domain=_MOMENT,
    partials=lambda n, z: [None, n - MomentRatio(n, z) * _log_moment_slope(n - 1, z)],
    expansion=lambda n, z: _moment(n, z) / _moment(n - 1, z),
    kernel="_moment_ratio",
    hint="excess",
)
register(
    PhiBetween,
    domain=_BETWEEN,
    partials=lambda low, high, width: [-phi(low), phi(high), 0],
    expansion=lambda low, high, width: Phi(high) - Phi(low),
    kernel="_Phi_between",
    hint="mass",
)
register(
    phiBetween,
    domain=_BETWEEN,
    partials=lambda low, high, width: [low * phi(low), -high * phi(high), 0],
    expansion=lambda low, high, width: phi(high) - phi(low),
    kernel="_phi_between",
)
register(
    LogPhiBetween,
    domain=_BETWEEN,
    partials=lambda *ends: [-_edges(*ends)[0], _edges(*ends)[1], 0],
    expansion=lambda low, high, width: log(abs(Phi(high) - Phi(low))),
    kernel="_log_Phi_between",
    hint="log_mass",
)
register(
    EdgeDensity,
    domain=_BETWEEN,
    partials=_edge_slopes,
    expansion=lambda low, high, width: phi(high) / (Phi(high) - Phi(low)),
    kernel="_edge_density",
    hint="edge",
)
register(
    TruncatedMean,
    domain=_BETWEEN,
    partials=_truncated_mean_slopes,
    expansion=lambda low, high, width: (phi(low) - phi(high)) / (Phi(high) - Phi(low)),
    kernel="_truncated_mean",
    hint="centre",
)
