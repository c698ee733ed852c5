"""The normal distribution, which NumPy lacks, and kernels that skip work."""

import math
from collections.abc import Callable
from functools import cache
from statistics import NormalDist
from typing import Any

import numpy as np

from derive.codegen.runtime.numpy.primitives import _floats
from derive.codegen.runtime.shared.conversion import Array
from derive.codegen.runtime.shared.kernels import _ROOT_2PI, _ROOT_HALF, _gauss_rule

_NORMAL = NormalDist()
# Phi is tabulated at this many points in each unit, between the ends where it rounds to 0 and 1.
_PHI_STEPS = 512
_PHI_ENDS = (-39, 9)
# Entries that a kernel takes at once, so that its temporaries stay in the cache.
_CHUNK = 2**13


def _patched(values: Any, mask: Any, function: Callable[..., Any], *args: Any) -> Any:
    """`values`, a new result, but with function(*args) where `mask` holds."""
    if not (mask.any() if isinstance(mask, np.ndarray) else mask):
        return values
    shape = np.broadcast_shapes(np.shape(values), np.shape(mask))
    if not shape:
        return function(*args)
    values = values if np.shape(values) == shape else np.full(shape, values)
    places = np.nonzero(np.broadcast_to(mask, shape))
    values[places] = function(
        *(np.broadcast_to(x, shape)[places] if np.ndim(x) else x for x in args)
    )
    return values


def _gauss(integrand: Callable[..., Any], count: int, *args: Any) -> Any:
    """The integral of integrand(u, *args) from 0 to 1, by Gauss's rule with `count` nodes."""
    nodes, weights = _gauss_rule(count)
    shape = np.broadcast_shapes(*map(np.shape, args))
    if not shape:
        return integrand(nodes, *args) @ weights
    columns = [np.broadcast_to(x, shape).reshape(-1, 1) if np.ndim(x) else x for x in args]
    result, rows = np.empty(math.prod(shape)), _CHUNK // count
    for start in range(0, len(result), rows):
        chunk = (x[start : start + rows] if np.ndim(x) else x for x in columns)
        result[start : start + rows] = integrand(nodes, *chunk) @ weights
    return result.reshape(shape)


def _sigmoid(t: Any, decay: Any = None) -> Any:
    """`decay` is exp(-|t|), if that is known."""
    decay = np.exp(-abs(t)) if decay is None else decay
    result = np.maximum(decay, np.sign(t))
    result /= 1.0 + decay
    return result


def _log_sigmoid(t: Any, decay: Any = None) -> Any:
    """`decay` is exp(-|t|), if that is known."""
    decay = np.exp(-abs(t)) if decay is None else decay
    if decay.size < 1024:
        for_positive = -np.log1p(decay)
        return np.minimum(for_positive, for_positive + t)
    # log is twice as quick as log1p, and what 1 + decay rounds off is put back.
    total = 1.0 + decay
    for_positive = total - 1.0
    for_positive -= decay
    for_positive -= np.log(total, total)
    return np.minimum(for_positive, np.add(for_positive, t, total), out=total)


def _map(function: Callable[[float], float], x: Any) -> Any:
    """Applies a function of the standard library entry by entry."""
    if isinstance(x, float) or not np.ndim(x):
        return np.float64(function(float(x)))
    return np.fromiter(map(function, x.ravel().tolist()), np.float64, x.size).reshape(x.shape)


@cache
def _Phi_table() -> tuple[Array, Array]:
    low, high = _PHI_ENDS
    points = np.arange(low * _PHI_STEPS, high * _PHI_STEPS + 1) / _PHI_STEPS
    return _map(math.erfc, -_ROOT_HALF * points) / 2, np.exp(-points * points / 2) / _ROOT_2PI


def _Phi_nearby(z: Array) -> Any:
    """Phi at the table's nearest point x, plus the integral of phi over the distance d from it.

    That is phi(x) d (1 - exp(-v)) / v, with v = x d + d**2 (1/3 - x d / 36), to within rounding.
    """
    cdfs, densities = _Phi_table()
    d = np.clip(z, *_PHI_ENDS)
    v = np.rint(d * _PHI_STEPS)
    place = v.astype(np.intp)
    place -= _PHI_ENDS[0] * _PHI_STEPS
    v *= 1 / _PHI_STEPS
    d -= v
    v *= d
    v += (12 - v) * d * d * (1 / 36)
    mass = v * (1 / 5040)
    for k in range(6, 1, -1):
        mass -= (-1) ** k / math.factorial(k)
        mass *= v
    mass += 1
    mass *= d
    mass *= densities.take(place, mode="clip")
    mass += cdfs.take(place, mode="clip")
    return mass


def _scalar_Phi(z: Any) -> Any:
    return _map(math.erfc, -_ROOT_HALF * z) / 2


def _Phi(z: Any) -> Any:
    """NumPy has no error function. A few entries go to the standard library's."""
    if isinstance(z, float) or np.size(z) < 256:
        return _scalar_Phi(z)
    flat, result = _floats(z).ravel(), np.empty(z.size)
    for start in range(0, z.size, _CHUNK):
        result[start : start + _CHUNK] = _Phi_nearby(flat[start : start + _CHUNK])
    return result.reshape(z.shape)


def _erf(x: Any) -> Any:
    """From Phi, and near 0 by its power series (DLMF 7.6.1)."""
    if isinstance(x, float) or np.size(x) < 256:
        return _map(math.erf, x)
    square, series = x * x, 0.0
    for k in range(12, -1, -1):
        series = 1 / (math.factorial(k) * (2 * k + 1)) - square * series
    outer = np.copysign(1 - 2 * _Phi(-abs(x) / _ROOT_HALF), x)
    return np.where(square < 0.25, 2 / math.sqrt(math.pi) * x * series, outer)


def _quantile(p: float) -> float:
    if 0 < p < 1:
        return _NORMAL.inv_cdf(p)
    return -math.inf if p == 0 else math.inf if p == 1 else math.nan


def _Phi_inv(p: Any) -> Any:
    return _map(_quantile, p)
