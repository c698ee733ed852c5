"""Student's t distribution, at location 0 and scale 1.

Twice the tail beyond t is the lower tail of a beta distribution with the shapes n / 2 and 1 / 2,
at the logit log(n / t**2). That form is singular at t = 0, so only slopes in n are taken in it.
"""

import sympy as sp
from sympy import Expr, S, exp, log, sqrt

from derive.functions.incomplete import beta_cdf, inverted, partial_sign
from derive.functions.record import (
    OPEN_UNIT,
    POSITIVE,
    RISING,
    UP_THEN_DOWN,
    Primitive,
    Rule,
    Special,
    odd,
    register,
)
from derive.functions.tails import LOWER, TailAt, TailHazard, TailMoment


class student_cdf(Special):
    """student_cdf(n, t) is the distribution function, for n degrees of freedom."""


class student_quantile(Special):
    """student_quantile(n, p) is the t with student_cdf(n, t) = p."""


class student_slope(Special):
    """student_slope(k, n, t) is the k-th derivative of student_cdf(n, t) in n."""


class LogStudentCdf(Primitive):
    """The logarithm of student_cdf(n, t)."""


def student_density(n: Expr, t: Expr) -> Expr:
    height = sp.gamma((n + 1) / 2) / (sqrt(n * sp.pi) * sp.gamma(n / 2))
    return height * (1 + t**2 / n) ** (-(n + 1) / 2)


def _first_slope(n: Expr, size: Expr) -> Expr:
    """That of the tail beyond `size`, with the tail as a factor, so that a quotient cancels it."""
    logit, shapes = log(n) - 2 * log(size), (n / 2, S.Half)
    in_shape = TailMoment(logit, LOWER, 1, 0, *shapes) / 2
    return TailAt(logit, LOWER, *shapes) * (in_shape + TailHazard(logit, LOWER, *shapes) / n) / 2


def _in_freedom(function: Rule, k: Expr, n: Expr, t: Expr) -> Expr:
    """The k-th derivative of function(n, t) in n."""
    freedom, point = sp.Dummy(positive=True), sp.Dummy(real=True)
    slope = function(freedom, point)
    for _ in range(k):
        slope = slope.diff(freedom)
    return slope.xreplace({freedom: n, point: t})


def _slopes(n: Expr, t: Expr) -> list[Expr]:
    return [student_slope(1, n, t), student_density(n, t)]


register(
    student_cdf,
    domain=(POSITIVE, S.Reals),
    range=OPEN_UNIT,
    slope=RISING,
    curvature=UP_THEN_DOWN,
    partials=_slopes,
    inverse=student_quantile,
    values={-sp.oo: S.Zero, S.Zero: S.Half, sp.oo: S.One},
    closed_form=lambda n, t: beta_cdf(n / 2, n / 2, (1 + t / sqrt(n + t**2)) / 2),
    mirror=lambda value: 1 - value,
    particular=lambda n, t: {
        S.One: S.Half + sp.atan(t) / sp.pi,
        S(2): (1 + t / sqrt(2 + t**2)) / 2,
    }.get(n),
    layout=lambda show, n, t: (f"T_{{{show(n)}}}", [t]),
    logarithm=LogStudentCdf,
    complement=lambda n, t: student_cdf(n, -t),
    kernel="_student_cdf",
    hint="cdf",
)
register(
    student_quantile,
    domain=(POSITIVE, OPEN_UNIT),
    slope=RISING,
    partials=lambda n, p: inverted(_slopes(n, student_quantile(n, p))),
    inverse=student_cdf,
    values={S.Zero: -sp.oo, S.Half: S.Zero, S.One: sp.oo},
    reflection=lambda n, p: -student_quantile(n, 1 - p),
    layout=lambda show, n, p: (f"T^{{-1}}_{{{show(n)}}}", [p]),
    stable=lambda n, p: -student_quantile(n, 1 - p) if p.as_coeff_Add()[0] == 1 else None,
    kernel="_student_quantile",
    hint="quantile",
)
register(
    student_slope,
    domain=(S.Naturals, POSITIVE, S.Reals),
    partials=lambda k, n, t: [
        None,
        student_slope(k + 1, n, t),
        _in_freedom(student_density, k, n, t),
    ],
    values=dict.fromkeys((-sp.oo, S.Zero, sp.oo), S.Zero),
    mirror=odd,
    layout=lambda show, k, n, t: (f"{partial_sign(1, k)} T_{{{show(n)}}}", [t]),
    stable=lambda k, n, t: -sp.sign(t) * _in_freedom(_first_slope, k - 1, n, abs(t)),
)
register(
    LogStudentCdf,
    domain=(POSITIVE, S.Reals),
    partials=lambda n, t: [slope * exp(-LogStudentCdf(n, t)) for slope in _slopes(n, t)],
    expansion=lambda n, t: log(student_cdf(n, t)),
    kernel="_log_student_cdf",
    hint="log_cdf",
)
