"""The standard normal distribution. SymPy's erfc(-x) = 2 - erfc(x) would ruin its tails."""

import sympy as sp
from sympy import Interval, S, log, sqrt

from derive.functions.record import (
    DOWN_THEN_UP,
    FALLING,
    NEGATIVE,
    OPEN_UNIT,
    POSITIVE,
    RISING,
    UP_THEN_DOWN,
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


class Hazard(Primitive):
    """phi(z) / Phi(z)."""

    is_positive = True


class HazardExcess(Primitive):
    """z + phi(z) / Phi(z), whose terms cancel in the lower tail."""


class PhiBetween(Primitive):
    """Phi(high) - Phi(low), given low, high and their exact distance."""


class phiBetween(Primitive):
    """phi(high) - phi(low), given low, high and their exact distance."""


_BETWEEN = (S.Reals, S.Reals, S.Reals)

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
    kernel="_log_Phi",
    hint="log_cdf",
)
register(
    Hazard,
    range=POSITIVE,
    partials=lambda z: [-Hazard(z) * HazardExcess(z)],
    expansion=lambda z: phi(z) / Phi(z),
    kernel="_hazard",
    hint="hazard",
)
register(
    HazardExcess,
    partials=lambda z: [1 - Hazard(z) * HazardExcess(z)],
    expansion=lambda z: z + phi(z) / Phi(z),
    kernel="_hazard_excess",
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
