"""Polynomials, and logarithms that would lose their digits if they were taken as written."""

import math
from typing import Any

from derive.codegen.runtime.numpy.primitives import _floats, _where, _xp
from derive.codegen.runtime.shared.kernels import _patched


def _taylor(x: Any, coefficients: tuple[float, ...]) -> Any:
    """The polynomial with these coefficients, the lowest first."""
    total = coefficients[-1] * x
    for k in range(len(coefficients) - 2, 0, -1):
        total = (total + coefficients[k]) * x
    return total + coefficients[0]


def _log_cosh(x: Any) -> Any:
    size = abs(x)
    return _where(size < 20, _xp.log1p(2 * _xp.sinh(size / 2) ** 2), size - math.log(2))


def _log1mexp(x: Any) -> Any:
    """log(1 - exp(x))."""
    return _where(x > -1, _xp.log(-_xp.expm1(x)), _xp.log1p(-_xp.exp(x)))


def _log_expm1(x: Any) -> Any:
    """log(|exp(x) - 1|)."""
    return _xp.maximum(x, 0) + _log1mexp(-abs(x))


def _log_cloglog(t: Any) -> Any:
    """log(1 - exp(-exp(t)))."""
    return _where(t < -40, t, _log1mexp(-_xp.exp(t)))


def _log_quotient(low: Any, high: Any) -> Any:
    ratio = high / _floats(low)
    apart = _where(ratio < 0, math.nan, _xp.log(abs(high)) - _xp.log(abs(low)))
    return _where((ratio > 1e-30) & (ratio < 1e30), _xp.log(ratio), apart)


def _log_between(low: Any, high: Any, width: Any) -> Any:
    """log(high / low). `width` is high - low, which may be known better than they are."""
    growth = width / _floats(low)
    return _patched(_xp.log1p(growth), (growth < -0.5) | (growth > 1e30), _log_quotient, low, high)


def _log1pmx(x: Any) -> Any:
    """log(1 + x) - x, near 0 by the series of atanh in x / (2 + x)."""
    t = x / (2 + _floats(x))
    series = 0.0 * t
    for k in range(23, 1, -2):
        series = series * t * t + 1 / k
    return _where(abs(t) < 0.2, t * (2 * t * t * series - x), _xp.log1p(x) - x)


def _finite_peak(largest: Any) -> Any:
    """What to measure a row from, even if all of it is masked."""
    return _where(largest == -math.inf, 0.0, largest)


def _stand_in(choice: Any, ignored: int) -> Any:
    """A position that can be read, even for an ignored choice."""
    return _where(choice == ignored, 0.0, choice)


def _weighted(weight: Any, factor: Any) -> Any:
    """Their product, where a weight of 0 outweighs even log(0)."""
    return _where(weight == 0, 0.0, weight * factor)
