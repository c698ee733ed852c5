"""The standard normal distribution, accurate in both tails."""

from typing import Any

from derive.codegen.runtime.numpy.kernels import _erf, _Phi
from derive.codegen.runtime.numpy.primitives import _floats, _where, _xp
from derive.codegen.runtime.shared.kernels import _ROOT_2PI, _ROOT_HALF, _gauss, _patched, _repeat
from derive.codegen.runtime.special.elementary import _log1mexp

# Below this z, Phi is computed from its continued fraction, which needs these many terms there.
_FAR = -3.0
_FRACTION_TERMS = 64
_NARROW_NODES = 12


def _phi(z: Any, first: Any = 1.0, second: Any = 1.0) -> Any:
    """The density divided by two numbers, right even where the density alone underflows."""
    root = _xp.exp(-z * z / 4)
    return (root / first) * (root / second) / _ROOT_2PI


def _centred_Phi(z: Any) -> Any:
    return _erf(_ROOT_HALF * z) / 2


def _fraction_step(k: Any, tail: Any, z: Any, order: int) -> Any:
    return (k + order - 1) / (tail - z)


def _fraction(z: Any, order: int = 1) -> Any:
    """`_moment_ratio` in the lower tail, by Laplace's continued fraction (DLMF 7.9.1, 7.18.13)."""
    return _repeat(_fraction_step, _FRACTION_TERMS, 0.0, z, order)


def _far_log_Phi(z: Any) -> Any:
    return -z * (z / 2) - _xp.log(_ROOT_2PI * (_fraction(z) - z))


def _log_Phi(z: Any) -> Any:
    tail = _Phi(-abs(z))
    return _patched(_where(z > 0, _xp.log1p(-tail), _xp.log(tail)), z < _FAR, _far_log_Phi, z)


def _far_hazard(z: Any, first: Any, second: Any) -> Any:
    return (_fraction(z) - z) / first / second


def _hazard(z: Any, first: Any = 1.0, second: Any = 1.0) -> Any:
    """phi(z) / Phi(z), divided by two numbers."""
    return _patched(_phi(z, first, second) / _Phi(z), z < _FAR, _far_hazard, z, first, second)


def _moment_ratio(order: int, z: Any) -> Any:
    """The ratio of `_partial_moment` to that of one order less. The first is z + phi / Phi."""
    ratio = z + _phi(z) / _Phi(z)
    for k in range(1, order):
        ratio = z + k / ratio
    return _patched(ratio, z < _FAR, _fraction, z, order)


def _partial_moment(order: int, z: Any) -> Any:
    """The mean of max(z - X, 0)**order, for a standard normal X."""
    moment = _Phi(z)
    for k in range(1, order + 1):
        moment = moment * _moment_ratio(k, z)
    return moment


def _log_partial_moment(order: int, z: Any) -> Any:
    total = _log_Phi(z)
    for k in range(1, order + 1):
        total = total + _xp.log(_moment_ratio(k, z))
    return total


def _falling_density(u: Any, high: Any, width: Any) -> Any:
    """phi(high - u * width) / phi(high)."""
    return _xp.exp(u * width * (high - u * width / 2))


def _is_narrow(low: Any, width: Any) -> Any:
    return abs(width) * (1 + abs(low + width / 2)) < 1


def _narrow_mass(high: Any, width: Any) -> Any:
    return width * _gauss(_falling_density, _NARROW_NODES, high, width) * _phi(high)


def _Phi_between(low: Any, high: Any, width: Any) -> Any:
    """Phi(high) - Phi(low). `width` is high - low, which may be known better than they are."""
    side = _where(low + high > 0, -1.0, 1.0)
    wide = side * (_Phi(side * high) - _Phi(side * low))
    return _patched(wide, _is_narrow(low, width), _narrow_mass, high, width)


def _phi_between(low: Any, high: Any, width: Any) -> Any:
    """phi(high) - phi(low), with `width` as above."""
    growth = -width * (low + width / 2)
    return _where(abs(growth) < 1, _phi(low) * _xp.expm1(growth), _phi(high) - _phi(low))


def _narrow_log_share(high: Any, width: Any) -> Any:
    return _xp.log(width * _gauss(_falling_density, _NARROW_NODES, high, width) * _hazard(high))


def _log_share(high: Any, width: Any) -> Any:
    """log(1 - Phi(high - width) / Phi(high)), for an interval whose middle is at most 0."""
    low = high - _floats(width)
    in_tail = width * (high - width / 2) + _xp.log(_hazard(high) / _hazard(low))
    wide = _log1mexp(_where(high < 0, in_tail, _log_Phi(low) - _log_Phi(high)))
    return _patched(wide, _is_narrow(low, width), _narrow_log_share, high, width)


def _inner_end(low: Any, high: Any) -> Any:
    """The upper end of the interval, or of its mirror image if that lies further left."""
    return _xp.minimum(_xp.maximum(low, high), -_xp.minimum(low, high))


def _log_Phi_between(low: Any, high: Any, width: Any) -> Any:
    """log(|Phi(high) - Phi(low)|), with `width` as above."""
    inner = _inner_end(low, high)
    return _log_Phi(inner) + _log_share(inner, abs(width))


def _edge_density(low: Any, high: Any, width: Any) -> Any:
    """The density at `high` of the normal distribution that is truncated to the interval."""
    inner = _inner_end(low, high)
    fall = _xp.maximum(width * (low + high) / 2, 0)
    return _xp.sign(width) * _hazard(inner) * _xp.exp(-fall - _log_share(inner, abs(width)))


def _truncated_mean(low: Any, high: Any, width: Any) -> Any:
    """(phi(low) - phi(high)) / (Phi(high) - Phi(low))."""
    inner, middle, width = _inner_end(low, high), (low + high) / 2, abs(width)
    density = _hazard(inner) * _xp.exp(-_log_share(inner, width))
    return -_xp.sign(middle) * _xp.expm1(-width * abs(middle)) * density
