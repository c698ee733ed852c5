"""exp, log and their relatives as polynomials with no branch, so that loops over them use SIMD.

Each is within three units in the last place, for subnormal numbers, infinities and NaN too.
"""

import math
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from derive.codegen.runtime.numba.compiling import _inline, _routine
from derive.codegen.runtime.numba.machine import (
    _RUN_LENGTH,
    _bits,
    _from_bits,
    _multiply_add,
    _prefetch,
    _where,
)

_LN2 = math.log(2)
# log 2 in two parts. The first has so few bits that its multiples are exact.
_LN2_HIGH = 0.6931471803691238
_LN2_LOW = 1.9082149292705877e-10
# Adding this rounds to a whole number, which is then in the sum's lowest bits.
_ROUNDER = 1.5 * 2.0**52
# (exp(r) - 1 - r) / r**2 for |r| up to log(2) / 2: its series, economised to ten terms.
_EXP_TERMS = tuple(
    Polynomial([1 / math.factorial(k) for k in range(2, 16)])
    .convert(kind=Chebyshev, domain=[-_LN2 / 2, _LN2 / 2])
    .truncate(10)
    .convert(kind=Polynomial)
    .coef.tolist()
)
_ATANH_TERMS = tuple(2 / k for k in range(3, 23, 2))
# A power of 2 is built this many doublings too high, so that it reaches the subnormal numbers.
_LIFT = 54
# The bits of 2**(k / 256), lifted, less those that k itself adds once it is shifted into place.
_POWERS = np.array(
    [np.float64(2 ** (k / 256) * 2**_LIFT).view(np.int64) - (k << 44) for k in range(256)]
)


@_inline
def _remainder(x: float, bias: int, steps: int = 1) -> tuple[float, int]:
    """x - k log(2) / steps for the nearest whole k, and an integer that ends in k + bias."""
    x = _where(x < -746.0, -746.0, x)
    rounded = _multiply_add(x, steps / _LN2, _ROUNDER + bias)
    k = rounded - (_ROUNDER + bias)
    nearly = _multiply_add(k, -_LN2_HIGH / steps, x)
    return _multiply_add(k, -_LN2_LOW / steps, nearly), _bits(rounded)


@_inline
def _expm1_of_remainder(r: float) -> float:
    """Even and odd terms do not wait for each other."""
    square, c = r * r, _EXP_TERMS
    even = _multiply_add(square, _multiply_add(square, c[8], c[6]), c[4])
    odd = _multiply_add(square, _multiply_add(square, c[9], c[7]), c[5])
    even = _multiply_add(square, _multiply_add(square, even, c[2]), c[0])
    odd = _multiply_add(square, _multiply_add(square, odd, c[3]), c[1])
    return _multiply_add(square, _multiply_add(r, odd, even), r)


@_inline
def _reduced(x: float) -> tuple[float, float, float]:
    """(p, a, b) with exp(x) = (1 + p) * a * b. Two powers of 2 reach the subnormal numbers."""
    r, biased = _remainder(_where(x > 710.0, 710.0, x), 2046)
    half = np.int64(np.uint64(biased) >> np.uint64(1))
    return _expm1_of_remainder(r), _from_bits(half << 52), _from_bits((biased - half) << 52)


@_inline
def _exp_of_negative(x: float) -> float:
    r, biased = _remainder(x, 1023 + _LIFT)
    power = _from_bits(biased << 52)
    return _multiply_add(_expm1_of_remainder(r), power, power) * 2.0**-_LIFT


@_routine
def _exponentiate(negatives: Any, size: int, to_read: Any, to_write: Any) -> None:
    """exp of the first entries, in place. Meanwhile the arrays that come next reach the cache."""
    steps = np.empty(_RUN_LENGTH, np.int64)
    for start in range(0, size, _RUN_LENGTH):
        first, count = max(start, 0), min(_RUN_LENGTH, size - start)
        _prefetch(to_read, first)
        for i in range(count):  # two short loops outrun a long one
            negatives.flat[first + i], steps[i] = _remainder(negatives.flat[first + i], 0, 256)
        _prefetch(to_write, first)
        for i in range(count):
            r, k = negatives.flat[first + i], steps[i]
            power = _from_bits(_POWERS[k & 255] + (k << 44))
            p = _multiply_add(r * r, _multiply_add(r, _multiply_add(r, 1 / 24, 1 / 6), 0.5), r)
            negatives.flat[first + i] = _multiply_add(p, power, power) * 2.0**-_LIFT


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
def _log_near_one(f: float) -> float:
    """log(1 + f) = 2 atanh(s), from the root of 1/2 to that of 2. No rounding of s reaches f."""
    s = f / (2.0 + f)
    z, c = s * s, _ATANH_TERMS
    square = z * z
    fourth = square * square
    low = _multiply_add(square, _multiply_add(z, c[3], c[2]), _multiply_add(z, c[1], c[0]))
    middle = _multiply_add(square, _multiply_add(z, c[7], c[6]), _multiply_add(z, c[5], c[4]))
    rest = _multiply_add(fourth, _multiply_add(fourth, _multiply_add(z, c[9], c[8]), middle), low)
    return _multiply_add(s, _multiply_add(z, rest, -f), f)


@_inline
def _log_of_sum(x: float, lost: float, doublings: float) -> float:
    """log((x + lost) * 2**doublings), where `lost` is below the last digit of a normal x."""
    # The power of 2 that leaves a factor between the roots of 1/2 and of 2.
    biased = ((_bits(x) + (_bits(1.0) - _bits(0.5**0.5))) >> 52) & 0x7FF
    factor = _from_bits(_bits(x) - ((biased - 1023) << 52))
    k = _from_bits(_bits(_ROUNDER) + biased) - (_ROUNDER + 1023 - doublings)
    scaled_lost = _where(lost == 0.0, 0.0, lost * _from_bits((2047 - biased) << 52) / 2)
    rest = _multiply_add(k, _LN2_LOW, _log_near_one(factor - 1.0 + scaled_lost))
    edge = _where(x == 0.0, -math.inf, _where(x > 0.0, x, math.nan))
    return _where((x > 0.0) & (x < math.inf), _multiply_add(k, _LN2_HIGH, rest), edge)


@_inline
def _log(x: float) -> float:
    tiny = x < 2.0**-1022
    return _log_of_sum(_where(tiny, x * 2.0**_LIFT, x), 0.0, _where(tiny, -_LIFT, 0.0))


@_inline
def _log1p(x: float) -> float:
    total = 1.0 + x
    return _log_of_sum(total, x - (total - 1.0), 0.0)


@_inline
def _log1p_of_fraction(x: float) -> float:
    """log(1 + x) for x from 0 to 1, with one division."""
    upper = x > 0.414
    return _log_near_one(_where(upper, (x - 1.0) / 2, x)) + _where(upper, _LN2, 0.0)


@_inline
def _tanh(x: float) -> float:
    less = _expm1(-2.0 * abs(x))
    return math.copysign(less / (less + 2.0), x)


@_inline
def _sigmoid(t: float) -> float:
    small = _exp_of_negative(-abs(t))
    return _where(t < 0.0, small, 1.0) / (1.0 + small)


@_inline
def _log_sigmoid(t: float) -> float:
    return _where(t < 0.0, t, 0.0) - _log1p_of_fraction(_exp_of_negative(-abs(t)))


@_inline
def _sigmoid_slope(t: float) -> float:
    """sigmoid(t) * sigmoid(-t)."""
    small = _exp_of_negative(-abs(t))
    return small / ((1.0 + small) * (1.0 + small))


@_inline
def _log_sigmoid_slope(t: float) -> float:
    return -abs(t) - 2.0 * _log1p_of_fraction(_exp_of_negative(-abs(t)))


@_inline
def _shifted_slope(t: float, shift: float) -> float:
    """exp(_log_sigmoid_slope(t) + shift). What depends on the shift alone leaves the loop."""
    shifted = _exp(shift - abs(t))
    small = shifted * _exp(-shift)
    divisor = 1.0 + _where(small < 1.0, small, 1.0)
    return shifted / (divisor * divisor)
