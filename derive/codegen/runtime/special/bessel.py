"""The modified Bessel function I, its logarithm and its ratios, for any order above -1."""

import math
from typing import Any

from derive.codegen.runtime.numpy.primitives import _floats, _where, _xp
from derive.codegen.runtime.numpy.scipy_special import _loggamma
from derive.codegen.runtime.shared.kernels import _patched, _repeat

# Where hypot(order, x) is below this the power series is used, and beyond it an integral.
_BESSEL_SWITCH = 30.0
_BESSEL_TERMS, _BESSEL_NODES, _PERRON_TERMS = 46, 20, 56


def _bessel_order(order: Any, x: Any) -> Any:
    """NaN where these routines have no real value to give."""
    order = _floats(order)
    return _where((order <= -1) | ((x < 0) & (order != _xp.floor(order))), math.nan, order)


def _bessel_term(k: Any, rest: Any, order: Any, quarter_square: Any) -> Any:
    return quarter_square / (k * (k + order)) * (1 + rest)


def _log_bessel_series(order: Any, x: Any) -> Any:
    """The power series (DLMF 10.25.2) after (x / 2)**order. Its terms are all positive."""
    rest = _repeat(_bessel_term, _BESSEL_TERMS, 0.0, order, x * x / 4)
    return _xp.log1p(rest) - _loggamma(order + 1)


def _log_bessel_near(order: Any, x: Any) -> Any:
    return order * _xp.log(_where(order == 0, 1.0, x / 2)) + _log_bessel_series(order, x)


def _bessel_node(k: Any, total: Any, order: Any, radius: Any, width: Any) -> Any:
    angle = k * width
    half_chord = _xp.sin(angle / 2)
    size = _xp.exp(-2 * (radius * half_chord * half_chord))
    return total + size * _xp.cos(order * (_xp.sin(angle) - angle))


def _log_scaled_bessel_far(order: Any, x: Any) -> Any:
    """Schlaefli's integral (DLMF 10.32.12) through its saddle, by the trapezoid rule."""
    radius = _xp.hypot(order, x)
    width = 0.5 / _xp.sqrt(radius)
    total = _repeat(_bessel_node, _BESSEL_NODES, 0.5, order, radius, width)
    beyond_x = order * (order / (radius + x))
    return beyond_x - order * _xp.log1p((order + beyond_x) / x) + _xp.log(total * width / math.pi)


def _log_bessel_far(order: Any, x: Any) -> Any:
    return x + _log_scaled_bessel_far(order, x)


def _log_bessel(order: Any, x: Any) -> Any:
    """log(|I(order, x)|)."""
    order, x = _bessel_order(order, x), abs(_floats(x))
    far = _xp.hypot(order, x) >= _BESSEL_SWITCH
    return _patched(_log_bessel_near(order, x), far, _log_bessel_far, order, x)


def _log_reduced_bessel(order: Any, x: Any) -> Any:
    """log(I(order, x) / x**order)."""
    order, x = _bessel_order(order, x), abs(_floats(x))
    near = _log_bessel_series(order, x) - order * math.log(2)
    far = _log_bessel_far(order, x) - order * _xp.log(x)
    return _where(_xp.hypot(order, x) >= _BESSEL_SWITCH, far, near)


def _log_scaled_bessel(order: Any, x: Any) -> Any:
    """log(I(order, x)) - x, for x > 0."""
    order, x = _bessel_order(order, x), _floats(x)
    far = _xp.hypot(order, x) >= _BESSEL_SWITCH
    return _patched(_log_bessel_near(order, x) - x, far, _log_scaled_bessel_far, order, x)


def _bessel(order: Any, x: Any) -> Any:
    return _where((x < 0) & (order % 2 == 1), -1.0, 1.0) * _xp.exp(_log_bessel(order, x))


def _perron_level(k: Any, below: Any, order: Any, x: Any) -> Any:
    return (order + k + 1.5) * (x / (order + (k + 3 - below) / 2 + x))


def _perron_tails(order: Any, x: Any) -> Any:
    """The first two tails of Perron's continued fraction for the ratio, which is quick for any x.

    The ratio is x / (x + 2 order + 2 - first).
    """
    second = _repeat(_perron_level, _PERRON_TERMS, 0.0, order, x)
    return _perron_level(0, second, order, x), second


def _bessel_ratio(order: Any, x: Any) -> Any:
    """I(order + 1, x) / I(order, x)."""
    order, size = _bessel_order(order, x), abs(_floats(x))
    return x / (size + (2 * order + 2 - _perron_tails(order, size)[0]))


def _bessel_shortfall(order: Any, x: Any) -> Any:
    """1 less the ratio, for x > 0."""
    order, x = _bessel_order(order, x), _floats(x)
    excess = 2 * order + 2 - _perron_tails(order, x)[0]
    return excess / (x + excess)


def _bessel_ratio_slope(order: Any, x: Any) -> Any:
    """1 - r**2 - (2 order + 1) r / x for the ratio r, with its leading terms cancelled exactly."""
    order, x = _bessel_order(order, x), abs(_floats(x))
    first, second = _perron_tails(order, x)
    excess = 2 * order + 2 - first
    above = first * (2 * order + 3 - second) + excess * (1 - first)
    return above / (x + excess) / (x + excess)
