"""The gamma function's relatives, and differences of them that do not cancel."""

import math
from typing import Any

from derive.codegen.runtime.numpy.primitives import _floats, _where, _xp
from derive.codegen.runtime.numpy.scipy_special import _digamma, _loggamma
from derive.codegen.runtime.shared.kernels import _patched, _repeat
from derive.codegen.runtime.special.elementary import _log1pmx

# B(2k) / (2k (2k - 1)), the coefficient of x**(1 - 2k) in Stirling's series (DLMF 5.11.1).
_STIRLING = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360, 1 / 156)
# The series is used from here on, and further out for derivatives.
_LARGE = 12


def _gamma_sign(x: Any) -> Any:
    return _where((x < 0) & (_xp.floor(x) % 2 == 1), -1.0, 1.0)


def _gamma(x: Any) -> Any:
    """Near 0 the logarithm is large, and its rounding would show."""
    near = abs(x) < 1
    above = _where(near, x + 1, x)
    return _gamma_sign(above) * _xp.exp(_loggamma(above)) / _where(near, x, 1.0)


def _rising(start: int, count: int) -> float:
    product = 1.0
    for k in range(count):
        product *= start + k
    return product


def _stirling(order: int, x: Any) -> Any:
    """What Stirling's formula leaves of loggamma(x), or a derivative of that, for large x."""
    total = 0.0 * (1 / x)
    for k in range(len(_STIRLING) - 1, -1, -1):
        total = total / x / x + _STIRLING[k] * _rising(2 * k + 1, order)
    return (-1) ** order * total / x ** (order + 1)


def _stirling_rest(x: Any) -> Any:
    """loggamma(x) - (x - 1/2) log(x) + x - log(2 pi) / 2."""
    near = _loggamma(x) - (x - 0.5) * _xp.log(x) + x - math.log(2 * math.pi) / 2
    return _where(x < _LARGE, near, _stirling(0, x))


def _add_pole(k: Any, total: Any, x: Any, power: int) -> Any:
    return total + (x + (k - 1)) ** -power


def _polygamma(order: int, x: Any) -> Any:
    """By the recurrence and then Stirling's series (DLMF 5.15). NaN below 0, but for order 0."""
    if order == 0:
        return _digamma(x)
    x, count = _where(x < 0, math.nan, _floats(x)), _LARGE + 2 * order
    far = x + count
    poles = _repeat(_add_pole, count, 0.0, x, order + 1) + (1 / order + 0.5 / far) / far**order
    return (-1) ** (order + 1) * _rising(1, order) * poles + _stirling(order + 1, far)


def _power_between(x: Any, width: Any, power: int) -> Any:
    """(x + width)**-power - x**-power."""
    return _xp.expm1(-power * _xp.log1p(width / x)) / x**power


def _add_pole_between(k: Any, total: Any, x: Any, width: Any, power: int) -> Any:
    if power == 0:
        return total + _xp.log1p(width / (x + (k - 1)))
    return total + _power_between(x + (k - 1), width, power)


def _series_between(x: Any, width: Any, order: int) -> Any:
    """How much `_stirling` changes over `width`."""
    total = 0.0 * width
    for k in range(len(_STIRLING)):
        weight = _STIRLING[k] * _rising(2 * k + 1, order)
        total = total + weight * _power_between(x, width, 2 * k + 1 + order)
    return (-1) ** order * total


def _stirling_between(order: int, low: Any, high: Any, width: Any) -> Any:
    plain = _stirling(order, high) - _stirling(order, low)
    return _where(abs(width) < low / 2, _series_between(low, width, order), plain)


def _near_loggamma_between(x: Any, width: Any) -> Any:
    far = x + _floats(_LARGE)
    ratio = width / far
    leading = width * _xp.log(far) + far * _log1pmx(ratio) + (width - 0.5) * _xp.log1p(ratio)
    poles = _repeat(_add_pole_between, _LARGE, 0.0, x, width, 0)
    return leading + _series_between(far, width, 0) - poles


def _loggamma_between(low: Any, high: Any, width: Any) -> Any:
    """loggamma(high) - loggamma(low). `width` is high - low, which may be known better."""
    near = (abs(width) < low / 8) & (width != 0)
    return _patched(_loggamma(high) - _loggamma(low), near, _near_loggamma_between, low, width)


def _near_polygamma_between(order: int, x: Any, width: Any) -> Any:
    count = _LARGE + 2 * order
    far = x + _floats(count)
    poles = _repeat(_add_pole_between, count, 0.0, x, width, order + 1)
    poles = poles + _power_between(far, width, order + 1) / 2
    if order == 0:
        poles = poles - _xp.log1p(width / far)
    else:
        poles = poles + _power_between(far, width, order) / order
    return (-1) ** (order + 1) * _rising(1, order) * poles + _series_between(far, width, order + 1)


def _polygamma_between(order: int, low: Any, high: Any, width: Any) -> Any:
    """polygamma(order, high) - polygamma(order, low), with `width` as above."""
    plain = _polygamma(order, high) - _polygamma(order, low)
    near = (width > -low / 2) & (width < low) & (width != 0)
    return _patched(plain, near, _near_polygamma_between, order, low, width)


def _log_beta(a: Any, b: Any, beyond_a: Any, beyond_b: Any) -> Any:
    """loggamma(a) + loggamma(b) - loggamma(c), where c = a + beyond_a = b + beyond_b."""
    first = abs(beyond_a) < abs(beyond_b)
    nearer, width = _where(first, a, b), _where(first, beyond_a, beyond_b)
    return _loggamma(_where(first, b, a)) - _loggamma_between(nearer, nearer + width, width)
