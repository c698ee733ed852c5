"""The tails of gamma and beta distributions, as code computes them.

A gamma distribution has one shape, and a beta distribution two; they come last. Code works on the
scale t = log(x) or t = logit(x), where a point keeps its digits however close x is to an end.
"""

import sympy as sp
from sympy import Expr, S, exp, log, polygamma

from derive.core.errors import DerivationError
from derive.functions.gamma import PolygammaBetween
from derive.functions.logistic import LogSigmoid, sigmoid
from derive.functions.record import OPEN_UNIT, UNIT, Primitive, register

LOWER, UPPER = S.NegativeOne, S.One
_HIGHEST_ORDER = 2


class Tail(Primitive):
    """Tail(x, side, *shapes) is the probability below or above x."""


class Density(Primitive):
    """Density(x, *shapes) is the density of x."""


class TailAt(Primitive):
    """TailAt(t, side, *shapes) is the probability below or above t."""

    is_positive = True


class LogTail(Primitive):
    """Its logarithm."""


class LogDensity(Primitive):
    """LogDensity(t, *shapes) is the logarithm of the density of t."""


class TailHazard(Primitive):
    """TailHazard(t, side, *shapes) is the density of t over its tail."""

    is_positive = True


class TailMoment(Primitive):
    """TailMoment(t, side, i, j, *shapes) is a tail's derivative in the shapes, over the tail."""


class TailQuantile(Primitive):
    """TailQuantile(p, side, *shapes) is the t whose tail is p."""


def transformed(x: Expr, shapes: tuple[Expr, ...]) -> Expr:
    return log(x) if len(shapes) == 1 else log(x) - log(1 - x)


def shape_slope(x: Expr, orders: tuple[Expr, Expr], *shapes: Expr) -> Expr:
    return Tail(x, LOWER, *shapes) * _moment(transformed(x, shapes), LOWER, *orders, *shapes)


def _moment(t: Expr, side: Expr, i: Expr, j: Expr, *shapes: Expr) -> Expr:
    if i + j > _HIGHEST_ORDER:
        raise DerivationError(
            "code has only the first and second derivatives of an incomplete gamma or beta "
            "function in its shapes"
        )
    return TailMoment(t, side, i, j, *shapes)


def _moments(t: Expr, side: Expr, *shapes: Expr) -> list[Expr]:
    return [TailMoment(t, side, 1 - k, k, *shapes) for k in range(len(shapes))]


def _scores(t: Expr, *shapes: Expr) -> list[Expr]:
    """The derivatives of LogDensity."""
    if len(shapes) == 1:
        return [shapes[0] - exp(t), t - polygamma(0, shapes[0])]
    a, b = shapes
    return [
        a * sigmoid(-t) - b * sigmoid(t),
        LogSigmoid(t) + PolygammaBetween(0, a, a + b, b),
        LogSigmoid(-t) + PolygammaBetween(0, b, a + b, a),
    ]


def _density_slopes(x: Expr, *shapes: Expr) -> list[Expr]:
    in_x = (shapes[0] - 1) / x - (1 if len(shapes) == 1 else (shapes[1] - 1) / (1 - x))
    scores = [in_x, *_scores(transformed(x, shapes), *shapes)[1:]]
    return [Density(x, *shapes) * score for score in scores]


def _hazard_slopes(t: Expr, side: Expr, *shapes: Expr) -> list[Expr | None]:
    hazard, (in_t, *scores) = TailHazard(t, side, *shapes), _scores(t, *shapes)
    pairs = zip(scores, _moments(t, side, *shapes), strict=True)
    return [hazard * (in_t + side * hazard), None, *(hazard * (s - m) for s, m in pairs)]


def _moment_slopes(t: Expr, side: Expr, i: Expr, j: Expr, *shapes: Expr) -> list[Expr | None]:
    own, first = TailMoment(t, side, i, j, *shapes), _moments(t, side, *shapes)
    higher = [_moment(t, side, i + 1 - k, j + k, *shapes) for k in range(len(shapes))]
    in_t = side * TailHazard(t, side, *shapes) * (own - _scores(t, *shapes)[1 + int(j)])
    return [in_t, None, None, None, *(h - own * m for h, m in zip(higher, first, strict=True))]


def _quantile_slopes(p: Expr, side: Expr, *shapes: Expr) -> list[Expr | None]:
    t = TailQuantile(p, side, *shapes)
    reach = side / TailHazard(t, side, *shapes)
    return [-reach / p, None, *(reach * moment for moment in _moments(t, side, *shapes))]


def _on_its_scale(x: Expr, side: Expr, *shapes: Expr) -> Expr | None:
    """A tail at t, if x is written through t, or as a share of two positive parts."""
    if len(shapes) == 1:
        return TailAt(x.args[0], side, *shapes) if isinstance(x, exp) else None
    if isinstance(x, sigmoid):
        return TailAt(x.args[0], side, *shapes)
    if x.is_Add and x.as_coeff_Add()[0] == 1:
        return Tail(1 - x, -side, *reversed(shapes))
    part, whole = sp.fraction(x)
    if whole.is_Add and part.is_nonnegative and (whole - part).is_nonnegative:
        return TailAt(log(part) - log(whole - part), side, *shapes)
    return None


register(
    Tail,
    range=UNIT,
    partials=lambda x, side, *shapes: [
        -side * Density(x, *shapes),
        None,
        *(Tail(x, side, *shapes) * m for m in _moments(transformed(x, shapes), side, *shapes)),
    ],
    stable=_on_its_scale,
    logarithm=lambda x, side, *shapes: LogTail(transformed(x, shapes), side, *shapes),
    complement=lambda x, side, *shapes: Tail(x, -side, *shapes),
    kernel="_tail",
    hint="tail",
)
register(Density, partials=_density_slopes, kernel="_density", hint="density")
register(
    TailAt,
    range=OPEN_UNIT,
    partials=lambda t, side, *shapes: [
        -side * exp(LogDensity(t, *shapes)),
        None,
        *(TailAt(t, side, *shapes) * moment for moment in _moments(t, side, *shapes)),
    ],
    logarithm=LogTail,
    complement=lambda t, side, *shapes: TailAt(t, -side, *shapes),
    kernel="_tail_at",
    hint="tail",
)
register(
    LogTail,
    partials=lambda t, side, *shapes: [
        -side * TailHazard(t, side, *shapes),
        None,
        *_moments(t, side, *shapes),
    ],
    kernel="_log_tail",
    hint="log_tail",
)
register(LogDensity, partials=_scores, kernel="_log_density", hint="log_density")
register(TailHazard, partials=_hazard_slopes, kernel="_tail_hazard", hint="hazard")
register(TailMoment, partials=_moment_slopes, kernel="_tail_moment", hint="shape_slope")
register(
    TailQuantile,
    partials=_quantile_slopes,
    stable=lambda p, side, *shapes: (
        TailQuantile(1 - p, -side, *shapes) if p.is_Add and p.as_coeff_Add()[0] == 1 else None
    ),
    kernel="_tail_quantile",
    hint="quantile",
)
