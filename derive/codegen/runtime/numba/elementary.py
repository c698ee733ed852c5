"""exp, log and their relatives as polynomials with no branch, so that loops over them use SIMD.

Each is within three units in the last place, for subnormal numbers, infinities and NaN too.
"""

import math

from derive.codegen.runtime.numba.compiling import _inline
from derive.codegen.runtime.numba.machine import _bits, _from_bits, _multiply_add, _where

_LN2 = math.log(2)
# log 2 in two parts. The first has so few bits that its multiples are exact.
_LN2_HIGH = 0.6931471803691238
_LN2_LOW = 1.9082149292705877e-10
# Adding this rounds to a whole number, which is then in the sum's lowest bits.
_ROUNDER = 1.5 * 2.0**52
_EXP_TERMS = tuple(1 / math.factorial(k) for k in range(2, 14))
_ATANH_TERMS = tuple(2 / k for k in range(3, 23, 2))


@_inline
def _reduced(x: float) -> tuple[float, float, float]:
    """(p, a, b) with exp(x) = (1 + p) * a * b. Two powers of 2 reach the subnormal numbers."""
    x = _where(x < -746.0, -746.0, x)
    x = _where(x > 710.0, 710.0, x)
    rounded = _multiply_add(x, 1 / _LN2, _ROUNDER)
    k = rounded - _ROUNDER
    r = _multiply_add(k, -_LN2_LOW, _multiply_add(k, -_LN2_HIGH, x))
    square, c = r * r, _EXP_TERMS
    fourth = square * square
    # In three groups, which do not wait for each other.
    low = _multiply_add(square, _multiply_add(r, c[3], c[2]), _multiply_add(r, c[1], c[0]))
    middle = _multiply_add(square, _multiply_add(r, c[7], c[6]), _multiply_add(r, c[5], c[4]))
    high = _multiply_add(square, _multiply_add(r, c[11], c[10]), _multiply_add(r, c[9], c[8]))
    rest = _multiply_add(fourth, _multiply_add(fourth, high, middle), low)
    biased = (_bits(rounded) + 2046) & 0xFFF
    half = biased >> 1
    return _multiply_add(square, rest, r), _from_bits(half << 52), _from_bits((biased - half) << 52)


@_inline
def _exp(x: float) -> float:
    p, first, second = _reduced(x)
    return _multiply_add(p, first, first) * second


@_inline
def _expm1(x: float) -> float:
    p, first, second = _reduced(x)
    power = first * second
    return _where(x > 40.0, (1.0 + p) * first * second, _multiply_add(p, power, power - 1.0))


@_inline
def _log_ratio(s: float) -> float:
    """log((1 + s) / (1 - s)), for |s| below 0.172."""
    z, c = s * s, _ATANH_TERMS
    square = z * z
    fourth = square * square
    low = _multiply_add(square, _multiply_add(z, c[3], c[2]), _multiply_add(z, c[1], c[0]))
    middle = _multiply_add(square, _multiply_add(z, c[7], c[6]), _multiply_add(z, c[5], c[4]))
    rest = _multiply_add(fourth, _multiply_add(fourth, _multiply_add(z, c[9], c[8]), middle), low)
    return _multiply_add(s * z, rest, s + s)


@_inline
def _log(x: float) -> float:
    tiny = x < 2.0**-1022
    normal = _where(tiny, x * 2.0**54, x)
    # The power of 2 that leaves a factor between the roots of 1/2 and of 2.
    biased = ((_bits(normal) + (_bits(1.0) - _bits(0.5**0.5))) >> 52) & 0x7FF
    factor = _from_bits(_bits(normal) - ((biased - 1023) << 52))
    k = _from_bits(_bits(_ROUNDER) + biased) - _where(tiny, _ROUNDER + 1077, _ROUNDER + 1023)
    rest = _multiply_add(k, _LN2_LOW, _log_ratio((factor - 1.0) / (factor + 1.0)))
    edge = _where(x == 0.0, -math.inf, _where(x > 0.0, x, math.nan))
    return _where((x > 0.0) & (x < math.inf), _multiply_add(k, _LN2_HIGH, rest), edge)


@_inline
def _log1p(x: float) -> float:
    total = 1.0 + x
    lost = (x - (total - 1.0)) / total
    return _log(total) + _where(abs(lost) < 1.0, lost, 0.0)


@_inline
def _log1p_of_fraction(x: float) -> float:
    """log(1 + x) for x from 0 to 1, with one division."""
    upper = x > 0.414
    ratio = _where(upper, x - 1.0, x) / (x + _where(upper, 3.0, 2.0))
    return _where(x < 1e-300, x, _log_ratio(ratio) + _where(upper, _LN2, 0.0))


@_inline
def _tanh(x: float) -> float:
    less = _expm1(-2.0 * abs(x))
    return math.copysign(less / (less + 2.0), x)


@_inline
def _sigmoid(t: float) -> float:
    small = _exp(-abs(t))
    return _where(t < 0.0, small, 1.0) / (1.0 + small)


@_inline
def _log_sigmoid(t: float) -> float:
    return _where(t < 0.0, t, 0.0) - _log1p_of_fraction(_exp(-abs(t)))


@_inline
def _sigmoid_slope(t: float) -> float:
    """sigmoid(t) * sigmoid(-t)."""
    small = _exp(-abs(t))
    return small / ((1.0 + small) * (1.0 + small))


@_inline
def _log_sigmoid_slope(t: float) -> float:
    return -abs(t) - 2.0 * _log1p_of_fraction(_exp(-abs(t)))


@_inline
def _shifted_slope(t: float, shift: float) -> float:
    """exp(_log_sigmoid_slope(t) + shift). What depends on the shift alone leaves the loop."""
    shifted = _exp(shift - abs(t))
    small = shifted * _exp(-shift)
    divisor = 1.0 + _where(small < 1.0, small, 1.0)
    return shifted / (divisor * divisor)
