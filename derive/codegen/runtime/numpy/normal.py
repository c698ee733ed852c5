"""The standard normal distribution, accurate in both tails, for floats or arrays."""

import math
from collections.abc import Callable
from statistics import NormalDist
from typing import Any

import numpy as np

_ROOT_HALF = math.sqrt(0.5)
_ROOT_2PI = math.sqrt(2 * math.pi)
_NORMAL = NormalDist()
# Below this z, Phi is computed from its continued fraction, which needs these many terms there.
_FAR = -3.0
_FRACTION_TERMS = 64


def _map(function: Callable[[float], float], x: Any) -> Any:
    """NumPy has no error function, so the standard library's is applied entry by entry."""
    if isinstance(x, float) or not np.ndim(x):
        return np.float64(function(float(x)))
    return np.fromiter(map(function, x.ravel().tolist()), np.float64, x.size).reshape(x.shape)


def _erf(x: Any) -> Any:
    return _map(math.erf, x)


def _Phi(z: Any) -> Any:
    return _map(math.erfc, -_ROOT_HALF * z) / 2


def _phi(z: Any, first: Any = 1.0, second: Any = 1.0) -> Any:
    """The density divided by two numbers, right even where the density alone underflows."""
    root = _map(math.exp, -z * z / 4) if isinstance(z, float) else np.exp(-z * z / 4)
    return (root / first) * (root / second) / _ROOT_2PI


def _quantile(p: float) -> float:
    if 0 < p < 1:
        return _NORMAL.inv_cdf(p)
    return -math.inf if p == 0 else math.inf if p == 1 else math.nan


def _Phi_inv(p: Any) -> Any:
    return _map(_quantile, p)


def _fraction(x: Any) -> Any:
    """phi(x) / Phi(-x) - x, by Laplace's continued fraction."""
    tail = 0.0 * x
    for k in range(_FRACTION_TERMS, 1, -1):
        tail = k / (x + tail)
    return 1 / (x + tail)


def _by_tail(z: Any, near: Callable[[Any], Any], far: Callable[[Any, Any], Any]) -> Any:
    """near(z), or in the lower tail far(z, z + phi(z) / Phi(z))."""
    if not np.ndim(z):
        return far(z, _fraction(min(-float(z), 1e300))) if z < _FAR else near(z)
    is_far, excess = z < _FAR, np.zeros(z.shape)
    if not is_far.any():
        return near(z)
    excess[is_far] = _fraction(np.minimum(-z[is_far], 1e300))
    return np.where(is_far, far(z, excess), near(z))


def _log_Phi(z: Any) -> Any:
    def near(z: Any) -> Any:
        tail = _Phi(-abs(z))
        return np.where(z > 0, np.log1p(-tail), np.log(tail))[()]

    return _by_tail(z, near, lambda z, excess: -z * (z / 2) - np.log(_ROOT_2PI * (excess - z)))


def _hazard(z: Any, first: Any = 1.0, second: Any = 1.0) -> Any:
    """phi(z) / Phi(z), divided by two numbers."""
    return _by_tail(
        z,
        lambda z: _phi(z, first, second) / _Phi(z),
        lambda z, excess: (excess - z) / first / second,
    )


def _hazard_excess(z: Any) -> Any:
    """z + phi(z) / Phi(z)."""
    return _by_tail(z, lambda z: z + _phi(z) / _Phi(z), lambda z, excess: excess)


def _hypot(*legs: Any) -> Any:
    if all(isinstance(leg, float | int) for leg in legs):
        return np.float64(math.hypot(*legs))
    return np.hypot.reduce(np.broadcast_arrays(*legs))
