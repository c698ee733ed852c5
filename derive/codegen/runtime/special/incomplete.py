"""The incomplete gamma and beta functions, their inverses, and their derivatives in the shapes.

Both are tails of a log-concave density: that of t = log(x) for a gamma variable x of shape `a`,
and, given `b` too, that of t = logit(x) for a beta variable. `side` is -1 for the lower tail and
1 for the upper. The smaller tail is integrated by one fixed rule, so the cost does not grow with
the shapes, and a derivative in them is the same integral with a weight.
"""

import math
from typing import Any

from derive.codegen.runtime.numpy.primitives import _floats, _where, _xp
from derive.codegen.runtime.numpy.scipy_special import _loggamma
from derive.codegen.runtime.shared.kernels import _converge, _gauss, _repeat
from derive.codegen.runtime.special.elementary import _log1mexp, _log_between, _weighted
from derive.codegen.runtime.special.gamma import (
    _log_beta,
    _polygamma,
    _polygamma_between,
    _stirling_rest,
)
from derive.codegen.runtime.special.logistic import _log_sigmoid, _sigmoid

_TAIL_NODES = 64
# A tail is followed until the logarithm of the density has fallen by this much.
_TAIL_DEPTH = 42.0
# Nodes are evenly spread within this distance of the density's knee, and geometrically beyond.
_KNEE_WIDTH = 2.0


def _log_sigmoid_fall(t: Any, v: Any) -> Any:
    """log_sigmoid(t) - log_sigmoid(t + v)."""
    near = _xp.log1p(_sigmoid(-t) * _xp.expm1(-v))
    return _where(abs(v) < 1, near, _log_sigmoid(t) - _log_sigmoid(t + v))


def _density_fall(t: Any, v: Any, a: Any, b: Any) -> Any:
    """The logarithm of the density at t, less that at t + v."""
    if b is None:
        return _where(abs(v) < 1, _xp.exp(t) * _xp.expm1(v), _xp.exp(t + v) - _xp.exp(t)) - a * v
    return a * _log_sigmoid_fall(t, v) + b * _log_sigmoid_fall(-t, -v)


def _density_slope(t: Any, a: Any, b: Any) -> Any:
    """The derivative of the density's logarithm."""
    return a - _xp.exp(t) if b is None else a * _sigmoid(-t) - b * _sigmoid(t)


def _density_mode(a: Any, b: Any) -> Any:
    return _xp.log(a) if b is None else _log_between(b, a, a - b)


def _density_knee(a: Any, b: Any) -> Any:
    """Where the density's logarithm bends. With a small shape, that is far from the mode."""
    return _xp.log1p(a) if b is None else _xp.log1p(a) - _xp.log1p(b)


def _log_density(t: Any, a: Any, b: Any = None) -> Any:
    """Taken from the mode, where Stirling's formula leaves no large terms to cancel."""
    a = _floats(a)
    mode = _density_mode(a, b)
    height = _xp.log(a / (2 * math.pi)) / 2 - _stirling_rest(a)
    if b is not None:
        height = height + _log_sigmoid(-mode) / 2 + _stirling_rest(a + b)
        height = height - _stirling_rest(_floats(b))
    fall = _xp.maximum(_density_fall(mode, t - mode, a, b), 0)
    return _where(abs(t) == math.inf, -math.inf, height - fall)


def _outward(w: Any, start: Any) -> Any:
    """The distance covered as the variable of integration runs from `start` to `start` + w."""
    return 2 * _KNEE_WIDTH * _xp.cosh(start + w / 2) * _xp.sinh(w / 2)


def _bisect_span(k: Any, span: Any, t: Any, side: Any, start: Any, a: Any, b: Any) -> Any:
    shorter = span * _xp.exp(-(2.0**k) / 64)
    deep = _density_fall(t, side * _outward(shorter, start), a, b) > _TAIL_DEPTH
    return _where(deep, shorter, span)


def _tail_rule(t: Any, a: Any, b: Any) -> tuple[Any, Any, Any, Any]:
    """For the smaller tail: its finite end, its side, and the start and span of its variable."""
    lowest = _log_density(t, a, b) + math.log(2)  # over a shape, this is below twice a tail
    is_upper = (t > _density_mode(a, b)) | (lowest > _xp.log(a))
    side = _where(is_upper if b is None else is_upper & (lowest <= _xp.log(b)), 1.0, -1.0)
    far = 1e12 + 1e6 / (a if b is None else _xp.minimum(a, b))  # the hazard is constant beyond
    t = _xp.maximum(_xp.minimum(t, 705.0 if b is None else far), -far)
    start = _xp.arcsinh(side * (t - _density_knee(a, b)) / _KNEE_WIDTH)
    bend = _xp.exp(t) if b is None else (a + b) * _sigmoid(t) * _sigmoid(-t)
    rate = (abs(_density_slope(t, a, b)) + _xp.sqrt(bend)) * _KNEE_WIDTH
    longest = 1000 / _xp.maximum(rate, 1 / _xp.cosh(start)) / _xp.cosh(start)
    return t, side, start, _repeat(_bisect_span, 8, longest, t, side, start, a, b)


def _tail_term(u: Any, t: Any, side: Any, start: Any, span: Any, a: Any, b: Any) -> Any:
    fall = _density_fall(t, side * _outward(u * span, start), a, b)
    return _xp.exp(-_xp.maximum(fall, -_TAIL_DEPTH)) * _xp.cosh(start + u * span) * span


def _tail_and_hazard(t: Any, side: Any, a: Any, b: Any) -> tuple[Any, Any]:
    """The logarithm of a tail, and the density over that tail."""
    end, smaller, start, span = _tail_rule(t, a, b)
    length = _KNEE_WIDTH * _gauss(_tail_term, _TAIL_NODES, end, smaller, start, span, a, b)
    density = _log_density(t, a, b)
    small = _where(density == -math.inf, density, _xp.minimum(density + _xp.log(length), 0))
    large, is_small = _log1mexp(small), side == smaller
    return _where(is_small, small, large), _where(is_small, 1 / length, _xp.exp(density - large))


def _log_tail(t: Any, side: int, a: Any, b: Any = None) -> Any:
    return _tail_and_hazard(t, side, a, b)[0]


def _tail_hazard(t: Any, side: int, a: Any, b: Any = None) -> Any:
    return _tail_and_hazard(t, side, a, b)[1]


def _weighted_term(
    u: Any,
    t: Any,
    side: Any,
    start: Any,
    span: Any,
    a: Any,
    b: Any,
    in_a: int,
    in_b: int,
    offset_a: Any,
    offset_b: Any,
    constant: Any,
) -> Any:
    point = t + side * _outward(u * span, start)
    if b is None:
        weight = (point + offset_a) ** in_a
    else:
        weight = (_log_sigmoid(point) + offset_a) ** in_a
        weight = weight * (_log_sigmoid(-point) + offset_b) ** in_b
    return (weight + constant) * _tail_term(u, t, side, start, span, a, b)


def _tail_moment(t: Any, side: int, in_a: int, in_b: int, a: Any, b: Any = None) -> Any:
    """A first or second derivative of a tail in its shapes, divided by that tail."""
    constant: Any = 0.0
    if b is None:
        offset_a = offset_b = -_polygamma(0, a)
        if in_a == 2:
            constant = -_polygamma(1, a)
    else:
        offset_a, offset_b = _polygamma_between(0, a, a + b, b), _polygamma_between(0, b, a + b, a)
        if in_a and in_b:
            constant = _polygamma(1, a + b)
        elif in_a + in_b == 2:
            constant = _polygamma_between(1, a if in_a else b, a + b, b if in_a else a)
    end, smaller, start, span = _tail_rule(t, a, b)
    rule = (end, smaller, start, span, a, b)
    length = _gauss(_tail_term, _TAIL_NODES, *rule)
    weights = (in_a, in_b, offset_a, offset_b, constant)
    mean = _gauss(_weighted_term, _TAIL_NODES, *rule, *weights) / length
    small = _xp.exp(_log_density(t, a, b) + _xp.log(_KNEE_WIDTH * length))
    return _where(side == smaller, mean, _where(small == 0, 0.0, mean * small / (small - 1)))


def _quantile_step(t: Any, target: Any, side: Any, a: Any, b: Any) -> tuple[Any, Any]:
    """Newton's step on the tail's logarithm, shortened as if the hazard grew exponentially."""
    tail, hazard = _tail_and_hazard(t, side, a, b)
    excess = tail - target
    growth = _xp.maximum((1 + side * _density_slope(t, a, b) / hazard) * excess, -0.5)
    step = excess / hazard * _where(abs(growth) > 1e-9, _xp.log1p(growth) / growth, 1.0)
    to_knee = side * (_density_knee(a, b) - t)
    step = _where(to_knee > 0, _xp.minimum(step, to_knee + 1), step)
    moved = _where(abs(step) < math.inf, t + side * step, t)
    return moved, (abs(excess) > 1e-7) & (abs(moved - t) > 1e-14 * abs(t))


def _tail_quantile(p: Any, side: int, a: Any, b: Any = None) -> Any:
    """The t whose tail is p."""
    smaller = _where(p > 0.5, -1.0 * side, 1.0 * side)
    target = _xp.log(_xp.minimum(p, 1 - p))
    t = _converge(_quantile_step, _density_mode(a, b), target, smaller, a, b)
    return _where(target > -math.inf, t, -smaller * target)


def _log_scale(x: Any, b: Any) -> Any:
    return _xp.log(x) if b is None else _log_between(1 - x, x, 2 * x - 1)


def _tail_at(t: Any, side: int, a: Any, b: Any = None) -> Any:
    return _xp.exp(_log_tail(t, side, a, b))


def _tail(x: Any, side: int, a: Any, b: Any = None) -> Any:
    """The tail beyond x, on the distribution's own scale."""
    return _tail_at(_log_scale(x, b), side, a, b)


def _density(x: Any, a: Any, b: Any = None) -> Any:
    """The density of x itself. At an end of its range it is taken as the textbook writes it."""
    inside = _log_density(_log_scale(x, b), a, b) - _xp.log(x)
    at_end = _weighted(a - 1, _xp.log(x))
    if b is None:
        return _xp.exp(_where(x == 0, at_end - _loggamma(a), inside))
    at_end = at_end + _weighted(b - 1, _xp.log1p(-x)) - _log_beta(a, b, b, a)
    return _xp.exp(_where((x == 0) | (x == 1), at_end, inside - _xp.log1p(-x)))
