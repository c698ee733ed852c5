"""Exponentials, logarithms, trigonometric and hyperbolic functions, kinks and jumps."""

from collections.abc import Callable, Sequence
from functools import partial

import sympy as sp
from sympy import Expr, Interval, S, exp, log, pi, sqrt

from derive.functions.record import (
    CONCAVE,
    CONVEX,
    DOWN_THEN_UP,
    NEGATIVE,
    NONNEGATIVE,
    POSITIVE,
    RISING,
    UP_THEN_DOWN,
    Between,
    Primitive,
    Rule,
    even,
    odd,
    register,
)

_SIGNED_UNIT = Interval(-1, 1)
_NONZERO = sp.Union(NEGATIVE, POSITIVE)
_FIRST_PERIOD = Interval.open(-pi / 2, pi / 2)


class Held(Primitive):
    """Its argument, as a constant: a shift that the formula around it makes up for exactly."""


class Log1p(Primitive):
    """log(1 + x)."""


class Expm1(Primitive):
    """exp(x) - 1."""


class LogExpm1(Primitive):
    """log(|exp(x) - 1|)."""


class LogCloglog(Primitive):
    """log(1 - exp(-exp(t)))."""


class Share(Primitive):
    """exp(l - total), where `total` is the logarithm of a sum: a softmax weight."""

    is_nonnegative = True

    @classmethod
    def eval(cls, *args: Expr) -> Expr | None:
        return S.Zero if args[0] == -sp.oo else None


class LogShare(Primitive):
    """Its logarithm."""


class LogSumExp(Primitive):
    """The logarithm of the sum of its arguments' exponentials."""

    @classmethod
    def of(cls, terms: Sequence[Expr]) -> Expr:
        flat = [x for term in terms for x in (term.args if isinstance(term, cls) else [term])]
        return flat[0] if len(flat) == 1 else cls(*sp.ordered(flat))

    def without(self, k: int) -> Expr:
        return self.of(self.args[:k] + self.args[k + 1 :])


class LogBetween(Between):
    """log(high / low), given low, high and their exact distance."""


class LogCosh(Primitive):
    """log(cosh(x))."""


def _through_the_rate(x: Expr) -> Expr | None:
    """log(1 - exp(-w exp(t))), in which exp(t) may underflow."""
    rates, weights = sp.sift(sp.Mul.make_args(-x), lambda f: isinstance(f, exp), binary=True)
    weight = sp.Mul(*weights)
    if not rates or not weight.is_positive:
        return None
    return LogCloglog(sp.Add(*(rate.args[0] for rate in rates)) + log(weight))


def _by_half_angles(slope: Rule, half: Rule) -> Rule:
    """A difference of sines or cosines, circular or hyperbolic, as a product."""
    return lambda low, high, width: 2 * slope(low + width / 2) * half(width / 2)


def _of_inverse(half: Rule, leg: Rule) -> Rule:
    """A difference of angles, from the tangent of its half. `leg` gives each angle's other side."""
    return lambda low, high, width: 2 * half(width / (leg(low) + leg(high)))


def _far_area(sign: int) -> Callable[[Expr, int], tuple[Expr, int]]:
    """For asinh and acosh."""
    return lambda x, side: (side * (log(side * x) + log(1 + sqrt(1 + sign / x**2))), 1)


register(
    exp,
    range=POSITIVE,
    slope=RISING,
    curvature=CONVEX,
    inverse=log,
    tex=r"\exp",
    grows=True,
    logarithm=lambda x: x,
    complement=lambda x: -Expm1(x),
    difference=lambda low, high, width: exp(low) * Expm1(width),
    addition=lambda base, step: exp(base) * exp(step),
    log_difference=lambda low, high, width: high + LogExpm1(-width),
    elementary="exp",
    hint="weight",
)
register(
    log,
    domain=(POSITIVE,),
    slope=RISING,
    curvature=CONCAVE,
    inverse=exp,
    tex=r"\ln",
    spellings=("ln",),
    difference=LogBetween,
    addition=lambda base, step: log(base) + Log1p(step / base),
    elementary="log",
    hint="logarithm",
)
register(Held, partials=lambda x: [0], expansion=lambda x: x)
register(
    Log1p,
    domain=(Interval.open(-1, sp.oo),),
    partials=lambda x: [1 / (1 + x)],
    expansion=lambda x: log(1 + x),
    difference=lambda low, high, width: LogBetween(1 + low, 1 + high, width),
    far=lambda x, side: (log(x) + Log1p(1 / x), 1),
    elementary="log1p",
)
register(
    Expm1,
    partials=lambda x: [exp(x)],
    expansion=lambda x: exp(x) - 1,
    difference=lambda low, high, width: exp(low) * Expm1(width),
    far=lambda x, side: (exp(x) - 1, 1),
    elementary="expm1",
)
register(
    LogExpm1,
    domain=(_NONZERO,),
    partials=lambda x: [-1 / Expm1(-x)],
    expansion=lambda x: log(abs(exp(x) - 1)),
    stable=_through_the_rate,
    kernel="_log_expm1",
)
register(
    LogCloglog,
    range=NEGATIVE,
    partials=lambda t: [exp(t - exp(t) - LogCloglog(t))],
    expansion=lambda t: log(1 - exp(-exp(t))),
    kernel="_log_cloglog",
)
register(
    Share,
    domain=(S.Reals, S.Reals),
    range=NONNEGATIVE,
    partials=lambda own, total: [Share(own, total), -Share(own, total)],
    expansion=lambda own, total: exp(own - total),
    logarithm=LogShare,
    complement=lambda own, total: -Expm1(LogShare(own, total)),
)
register(
    LogShare,
    domain=(S.Reals, S.Reals),
    partials=lambda own, total: [1, -1],
    expansion=lambda own, total: own - total,
)
register(
    LogSumExp,
    domain=(S.Reals, S.Reals),
    partials=lambda *xs: [Share(x, LogSumExp(*xs)) for x in xs],
    expansion=lambda *xs: log(sp.Add(*map(exp, xs))),
    elementary="logaddexp",
    hint="log_sum",
)
register(
    LogBetween,
    domain=(POSITIVE, POSITIVE, S.Reals),
    partials=lambda low, high, width: [-width / low / high, 0, 1 / high],
    expansion=lambda low, high, width: log(high / low),
    kernel="_log_between",
    hint="log_ratio",
)

register(
    sp.sinh,
    slope=RISING,
    curvature=DOWN_THEN_UP,
    inverse=sp.asinh,
    expansion=lambda x: (exp(x) - exp(-x)) / 2,
    mirror=odd,
    tex=r"\sinh",
    grows=True,
    difference=_by_half_angles(sp.cosh, sp.sinh),
    far=lambda x, side: ((exp(x) - exp(-x)) / 2, 1),
    elementary="sinh",
)
register(
    sp.cosh,
    range=Interval(1, sp.oo),
    slope=DOWN_THEN_UP,
    curvature=CONVEX,
    expansion=lambda x: (exp(x) + exp(-x)) / 2,
    mirror=even,
    tex=r"\cosh",
    grows=True,
    logarithm=LogCosh,
    difference=_by_half_angles(sp.sinh, sp.sinh),
    far=lambda x, side: ((exp(x) + exp(-x)) / 2, 1),
    elementary="cosh",
)
register(
    LogCosh,
    partials=lambda x: [sp.tanh(x)],
    expansion=lambda x: log(sp.cosh(x)),
    mirror=even,
    difference=lambda low, high, width: Log1p(
        2 * sp.sinh(width / 2) ** 2 + sp.tanh(low) * sp.sinh(width)
    ),
    far=lambda x, side: (side * x - log(2) + Log1p(exp(-2 * side * x)), 1),
    kernel="_log_cosh",
)
register(
    sp.tanh,
    range=Interval.open(-1, 1),
    slope=RISING,
    curvature=UP_THEN_DOWN,
    inverse=sp.atanh,
    expansion=lambda x: 1 - 2 / (exp(2 * x) + 1),
    mirror=odd,
    tex=r"\tanh",
    difference=lambda low, high, width: sp.sinh(width) / sp.cosh(low) / sp.cosh(high),
    far=lambda x, side: (side - 2 * side / (exp(2 * side * x) + 1), 1),
    elementary="tanh",
)
register(
    sp.sech,
    range=Interval.Lopen(0, 1),
    slope=UP_THEN_DOWN,
    expansion=lambda x: 2 / (exp(x) + exp(-x)),
    stable=lambda x: 1 / sp.cosh(x),
)


def _one_over(function: Rule, x: Expr) -> Expr:
    return 1 / function(x)


for _head, _divisor, _domain in (
    (sp.coth, sp.tanh, _NONZERO),
    (sp.csch, sp.sinh, _NONZERO),
    (sp.cot, sp.tan, Interval.open(0, pi)),
    (sp.csc, sp.sin, Interval.open(0, pi)),
    (sp.sec, sp.cos, _FIRST_PERIOD),
):
    _reciprocal = partial(_one_over, _divisor)
    register(_head, domain=(_domain,), particular=_reciprocal, stable=_reciprocal)
register(
    sp.asinh,
    slope=RISING,
    curvature=UP_THEN_DOWN,
    inverse=sp.sinh,
    expansion=lambda x: log(x + sp.sqrt(x**2 + 1)),
    mirror=odd,
    difference=_of_inverse(sp.atanh, lambda x: sqrt(1 + x**2)),
    far=_far_area(1),
    elementary="asinh",
)
register(
    sp.acosh,
    domain=(Interval(1, sp.oo),),
    range=NONNEGATIVE,
    slope=RISING,
    curvature=CONCAVE,
    inverse=sp.cosh,
    difference=_of_inverse(sp.atanh, lambda x: sqrt(x**2 - 1)),
    far=_far_area(-1),
    elementary="acosh",
)
register(
    sp.atanh,
    domain=(Interval.open(-1, 1),),
    slope=RISING,
    curvature=DOWN_THEN_UP,
    inverse=sp.tanh,
    expansion=lambda x: (log(1 + x) - log(1 - x)) / 2,
    mirror=odd,
    difference=lambda low, high, width: sp.atanh(width / (1 - low * high)),
    elementary="atanh",
)

register(
    sp.sin,
    range=_SIGNED_UNIT,
    mirror=odd,
    tex=r"\sin",
    difference=_by_half_angles(sp.cos, sp.sin),
    addition=lambda base, step: sp.sin(base) * sp.cos(step) + sp.cos(base) * sp.sin(step),
    elementary="sin",
)
register(
    sp.cos,
    range=_SIGNED_UNIT,
    mirror=even,
    tex=r"\cos",
    difference=_by_half_angles(lambda x: -sp.sin(x), sp.sin),
    addition=lambda base, step: sp.cos(base) * sp.cos(step) - sp.sin(base) * sp.sin(step),
    elementary="cos",
)
register(
    sp.tan,
    domain=(_FIRST_PERIOD,),
    expansion=lambda x: sp.sin(x) / sp.cos(x),
    tex=r"\tan",
    difference=lambda low, high, width: sp.sin(width) / sp.cos(low) / sp.cos(high),
    elementary="tan",
)
register(
    sp.asin,
    domain=(_SIGNED_UNIT,),
    range=Interval(-pi / 2, pi / 2),
    slope=RISING,
    curvature=DOWN_THEN_UP,
    inverse=sp.sin,
    mirror=odd,
    tex=r"\arcsin",
    spellings=("arcsin",),
    difference=_of_inverse(sp.atan, lambda x: sqrt(1 - x**2)),
    elementary="asin",
)
register(
    sp.acos,
    domain=(_SIGNED_UNIT,),
    range=Interval(0, pi),
    slope=((S.Reals, -1),),
    curvature=UP_THEN_DOWN,
    inverse=sp.cos,
    tex=r"\arccos",
    spellings=("arccos",),
    difference=_of_inverse(lambda x: -sp.atan(x), lambda x: sqrt(1 - x**2)),
    elementary="acos",
)
register(
    sp.atan,
    range=_FIRST_PERIOD,
    slope=RISING,
    curvature=UP_THEN_DOWN,
    inverse=sp.tan,
    mirror=odd,
    tex=r"\arctan",
    spellings=("arctan",),
    difference=lambda low, high, width: sp.atan2(width, 1 + low * high, evaluate=False),
    far=lambda x, side: (side * pi / 2 - sp.atan(1 / x), 1),
    elementary="atan",
)
register(
    sp.atan2,
    domain=(S.Reals, S.Reals),
    range=Interval(-pi, pi),
    smoothness="jumps",
    elementary="atan2",
)

register(
    sp.Abs,
    range=NONNEGATIVE,
    smoothness="kinked",
    slope=DOWN_THEN_UP,
    partials=lambda x: [sp.sign(x)],
    mirror=even,
    elementary="abs",
)
for _head, _name in ((sp.Max, "max"), (sp.Min, "min")):  # these take any number of arguments
    register(
        _head,
        domain=(S.Reals, S.Reals),
        smoothness="kinked",
        tex=f"\\{_name}",
        spellings=(_name,),
        elementary=f"{_name}imum",
    )
register(
    sp.sign,
    range=_SIGNED_UNIT,
    smoothness="jumps",
    partials=lambda x: [0],
    mirror=odd,
    spellings=("sgn",),
    elementary="sign",
)
register(
    sp.Heaviside,
    domain=(S.Reals, S.Reals),
    smoothness="jumps",
    partials=lambda x, at_zero: [0, 0],
    stable=lambda x, at_zero: (
        None if at_zero == S.Half else sp.Heaviside(x, at_zero).rewrite(sp.Piecewise)
    ),
)
register(sp.floor, smoothness="jumps", partials=lambda x: [0], elementary="floor")
register(sp.ceiling, smoothness="jumps", partials=lambda x: [0], elementary="ceil")
