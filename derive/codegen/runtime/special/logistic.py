"""The logistic function and its relatives, accurate for arguments of any size."""

from typing import Any

from derive.codegen.runtime.numpy.primitives import _floats, _xp
from derive.codegen.runtime.shared.kernels import _patched


def _sigmoid(t: Any) -> Any:
    """Far to the left, exp(-t) overflows before the result is 0."""
    return _patched(1 / (1 + _xp.exp(-t)), t < -80, _xp.exp, t)


def _log_sigmoid(t: Any) -> Any:
    """Far to the left, it is t to within rounding."""
    return _patched(-_xp.log1p(_xp.exp(-t)), t < -80, _floats, t)


def _log_softplus(t: Any) -> Any:
    """Far to the left, it is t to within rounding."""
    return _patched(_xp.log(-_log_sigmoid(-t)), t < -80, _floats, t)


def _sigmoid_slope(t: Any) -> Any:
    """sigmoid(t) * sigmoid(-t)."""
    small = _xp.exp(-abs(t))
    divisor = 1 + small
    divisor *= divisor
    small /= divisor
    return small


def _log_sigmoid_slope(t: Any) -> Any:
    low = -abs(t)
    return low - 2 * _xp.log(1 + _xp.exp(low))  # never near 0, so log1p would add nothing


def _sigmoid_between(low: Any, high: Any, width: Any) -> Any:
    """sigmoid(high) - sigmoid(low). `width` is high - low, which may be known better."""
    outside = _sigmoid(_xp.maximum(low, high)) * _sigmoid(-_xp.minimum(low, high))
    return -_xp.sign(width) * _xp.expm1(-abs(width)) * outside
