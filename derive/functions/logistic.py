"""The logistic function, and the forms of it that code computes."""

import sympy as sp
from sympy import Expr, S, exp, log

from derive.core.nodes import Reduction
from derive.functions.elementary import Expm1, Log1p, LogExpm1
from derive.functions.record import (
    NEGATIVE,
    OPEN_UNIT,
    POSITIVE,
    RISING,
    UP_THEN_DOWN,
    Between,
    Primitive,
    Special,
    even,
    register,
)


class sigmoid(Special):
    """The logistic function 1 / (1 + exp(-t))."""


class LogSigmoid(Primitive):
    """log(sigmoid(t))."""


class Bell(Primitive):
    """sigmoid(t) * sigmoid(-t)."""

    is_positive = True


class LogSoftplus(Primitive):
    """log(log(1 + exp(t)))."""


class LogBell(Primitive):
    """log(sigmoid(t) * sigmoid(-t))."""


class SigmoidBetween(Between):
    """sigmoid(high) - sigmoid(low), given low, high and their exact distance."""


class SmoothQuantile(Reduction):
    """The `mixture_quantile` of logistic curves. Only generated code uses it."""


def _log_between(low: Expr, high: Expr, width: Expr) -> Expr:
    """A width that is a softplus may underflow, and its logarithm here need not."""
    gap = LogSigmoid(-(-width).args[0]) if isinstance(-width, LogSigmoid) else LogExpm1(-width)
    return LogSigmoid(high) + LogSigmoid(-low) + gap


register(
    sigmoid,
    range=OPEN_UNIT,
    slope=RISING,
    curvature=UP_THEN_DOWN,
    partials=lambda t: [sigmoid(t) * sigmoid(-t)],
    inverse=lambda p: log(p) - log(1 - p),
    values={-sp.oo: S.Zero, S.Zero: S.Half, sp.oo: S.One},
    expansion=lambda t: 1 / (1 + exp(-t)),
    mirror=lambda value: 1 - value,
    tex=r"\theta",
    spellings=(r"\theta", "expit"),
    logarithm=LogSigmoid,
    complement=lambda t: sigmoid(-t),
    difference=SigmoidBetween,
    log_difference=_log_between,
    mixture_quantile=SmoothQuantile,
    kernel="_sigmoid",
    hint="probability",
)
register(
    LogSigmoid,
    range=NEGATIVE,
    partials=lambda t: [sigmoid(-t)],
    expansion=lambda t: log(sigmoid(t)),
    difference=lambda low, high, width: -Log1p(sigmoid(-low) * Expm1(-width)),
    far=lambda t, side: ((t if side < 0 else 0) - Log1p(exp(-side * t)), 1),
    kernel="_log_sigmoid",
    hint="log_probability",
)
register(
    LogSoftplus,
    partials=lambda t: [exp(LogSigmoid(t) - LogSoftplus(t))],
    expansion=lambda t: log(log(1 + exp(t))),
    kernel="_log_softplus",
    hint="log_softplus",
)
register(
    Bell,
    range=POSITIVE,
    partials=lambda t: [-Bell(t) * sp.tanh(t / 2)],
    expansion=lambda t: sigmoid(t) * sigmoid(-t),
    mirror=even,
    logarithm=LogBell,
    kernel="_sigmoid_slope",
    hint="slope",
)
register(
    LogBell,
    partials=lambda t: [-sp.tanh(t / 2)],
    expansion=lambda t: log(Bell(t)),
    mirror=even,
    kernel="_log_sigmoid_slope",
    hint="log_slope",
)
register(
    SigmoidBetween,
    domain=(S.Reals, S.Reals, S.Reals),
    partials=lambda low, high, width: [-Bell(low), Bell(high), 0],
    expansion=lambda low, high, width: sigmoid(high) - sigmoid(low),
    kernel="_sigmoid_between",
    hint="mass",
)
