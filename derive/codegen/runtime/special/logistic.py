"""The logistic function and its relatives, accurate for arguments of any size."""

import math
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


def _quantile_bracket(
    count: int, rank: int, wanted: float, short: float, over: float, gap: float
) -> tuple[float, float, float]:
    """The ends and the start of the search for a smooth quantile, in widths below a sample.

    Its rank is `over` the wanted mass, and the rank before it is `short` of that.
    """
    high = math.log(count - rank + 1) - math.log(short)
    if over == 0:  # on a plateau the root lies about midway to the next score
        return -gap - math.log(rank) - 2, high + 1, -gap / 2
    low = math.log(over) - math.log(wanted)
    return low - 1, high + 1, min(max(0.0, low), high)


def _tail_odds(margin: float) -> float:
    """Beyond 45 the sigmoid is exp to rounding, and the rest of the margin is a plain factor."""
    return math.exp(min(max(margin, -700.0), 45.0))


def _log_tails(total: float, squares: float, margin: float, extra: float) -> tuple[float, float]:
    """log(the tails' sum + max(extra, 0)), and minus its slope in the margin."""
    if extra <= 0:
        return math.log(total * _tail_odds(margin)) - max(margin, -700.0), 1 - squares / total
    factor = math.exp(min(45.0 - margin, 0.0))
    mass = total * factor + extra
    return math.log(mass), (total - squares) * factor / mass
