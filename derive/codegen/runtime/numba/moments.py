"""Both classes' means and standard deviations in one pass, and results that are polynomials."""

import math
from typing import Any

import numpy as np
from numba import prange

from derive.codegen.runtime.numba.batches import _ENTRIES, _headroom, _is_member, _shares, _span
from derive.codegen.runtime.numba.compiling import _inline, _routine, _sharing
from derive.codegen.runtime.numba.machine import (
    _accumulate,
    _accumulate_product,
    _bits,
    _from_bits,
    _maximum,
    _multiply_add,
    _unseen,
    _where,
)
from derive.codegen.runtime.shared.moments import _LARGEST_SCORE

# A centre is (pivot, rest, std). Its value is pivot + rest: a float near it, and what that omits.
# A pair holds something of the negatives, and then the same of the positives.
_Pair = tuple[float, float]
_FIRST_LOOK = 64


@_inline
def _between_centres(first: Any, second: Any) -> float:
    return (first[0] - second[0]) + (first[1] - second[1])


@_inline
def _from_centre(value: float, centre: Any) -> float:
    return value - centre[0] - centre[1]


@_routine
def _class_sums(column: Any, labels: Any, span: Any, pivots: _Pair) -> Any:
    """Each class's sum of score - pivot, and then each one's sum of the squares."""
    sum0 = sum1 = squares0 = squares1 = 0.0
    ones = _unseen(-1)  # a compiler that saw the number would make each mask twice
    for start in range(span[0], span[1], _ENTRIES):
        first, a0, a1, b0, b1 = max(start, 0), 0.0, 0.0, 0.0, 0.0
        for i in range(min(_ENTRIES, span[1] - start)):
            score, mask = np.float64(column[first + i]), ones * _is_member(labels, True, first + i)
            x0 = _from_bits(_bits(score - pivots[0]) & ~mask)
            x1 = _from_bits(_bits(score - pivots[1]) & mask)
            a0, b0 = _accumulate(a0, x0), _accumulate_product(x0, x0, b0)
            a1, b1 = _accumulate(a1, x1), _accumulate_product(x1, x1, b1)
        sum0, sum1, squares0, squares1 = sum0 + a0, sum1 + a1, squares0 + b0, squares1 + b1
    return sum0, sum1, squares0, squares1


@_sharing
def _shared_sums(column: Any, labels: Any, pivots: _Pair) -> Any:
    shares = _shares(len(column), 1)
    parts = np.empty((shares, 4))
    for share in prange(shares):
        sums = _class_sums(column, labels, _span(share, shares, len(column)), pivots)
        parts[share, 0], parts[share, 1], parts[share, 2], parts[share, 3] = sums
    for k in range(4, parts.size):
        parts[0, k % 4] += parts[k // 4, k % 4]
    return parts[0, 0], parts[0, 1], parts[0, 2], parts[0, 3]


@_routine
def _rescaled(column: Any, labels: Any) -> Any:
    """A copy in which each class's scores are below 1 in size, and the two factors."""
    peak0 = peak1 = 0.0
    for i in range(len(column)):
        positive, size = _is_member(labels, True, i), abs(column[i])
        peak0 = _maximum(peak0, _where(positive, 0.0, size))
        peak1 = _maximum(peak1, _where(positive, size, 0.0))
    copy, scales = np.empty(len(column), column.dtype), (_unit_scale(peak0), _unit_scale(peak1))
    for i in range(len(column)):
        copy[i] = column[i] * _where(_is_member(labels, True, i), scales[1], scales[0])
    return copy, scales


@_inline
def _settled(total: float, squares: float, count: int, pivot: float) -> tuple[bool, float, float]:
    """Whether the pivot is near enough not to cancel, the rest, and the squared deviations' sum."""
    rest = total / max(count, 1)
    far = 4 * count * rest * rest > squares and pivot + rest != pivot
    return not far, rest, squares - count * rest * rest


@_inline
def _in_range(squares: float, pivot: float, count: int) -> bool:
    return count == 0 or (1e-250 < squares < 1e300 and abs(pivot) < _LARGEST_SCORE)


@_sharing
def _centres(column: Any, labels: Any, positives: int) -> Any:
    """The two classes' centres. Without labels, all are positive.

    In place of its std, a class that holds NaN or too large a score has NaN.
    """
    n0, n1, scales = len(column) - positives, positives, (1.0, 1.0)
    head = min(len(column), _FIRST_LOOK)
    seen = 0
    for i in range(head):
        seen += _is_member(labels, True, i)
    sums = _class_sums(column, labels, (head - head, head), (0.0, 0.0))
    pivot0, pivot1, rescaled = sums[0] / max(head - seen, 1), sums[1] / max(seen, 1), False
    while True:
        sums = _shared_sums(column, labels, (pivot0, pivot1))
        near0, rest0, squares0 = _settled(sums[0], sums[2], n0, pivot0)
        near1, rest1, squares1 = _settled(sums[1], sums[3], n1, pivot1)
        if not (near0 and near1):
            pivot0, pivot1 = pivot0 + rest0, pivot1 + rest1
        elif rescaled or (_in_range(squares0, pivot0, n0) and _in_range(squares1, pivot1, n1)):
            break
        else:  # the squares leave float range; scaling by a power of two is exact
            column, scales = _rescaled(column, labels)
            pivot0, pivot1, rescaled = 0.0, 0.0, True
    std0, std1 = math.sqrt(max(squares0, 0.0) / n0), math.sqrt(max(squares1, 0.0) / n1)
    negative = pivot0 / scales[0], rest0 / scales[0], std0 / scales[0]
    return negative, (pivot1 / scales[1], rest1 / scales[1], std1 / scales[1])


@_inline
def _unit_scale(largest: float) -> float:
    return _headroom(max(largest, 1e-300)) if largest <= _LARGEST_SCORE else math.nan


@_inline
def _line(piece: Any) -> tuple[bool, float, float, float]:
    """Whether a piece can be had as (score - pivot) * slope + offset, and those three."""
    centre, scale, weight, coefficients = piece
    slope = weight * coefficients[-1] / scale
    usable = len(coefficients) == 2 and 1e-290 < abs(slope) < 1e290
    return usable, centre[0], slope, weight * coefficients[0] - slope * centre[1]


@_routine
def _fill_lines(out: Any, column: Any, labels: Any, span: Any, line0: Any, line1: Any) -> None:
    start = max(span[0], 0)
    for i in range(span[1] - start):
        score = np.float64(column[start + i])
        if_negative = _multiply_add(score - line0[1], line0[2], line0[3])
        if_positive = _multiply_add(score - line1[1], line1[2], line1[3])
        out[start + i] = _where(_is_member(labels, True, start + i), if_positive, if_negative)


@_routine
def _fill_curves(out: Any, column: Any, labels: Any, span: Any, piece0: Any, piece1: Any) -> None:
    start = max(span[0], 0)
    for i in range(span[1] - start):
        positive, score = _is_member(labels, True, start + i), np.float64(column[start + i])
        gap = _where(positive, _from_centre(score, piece1[0]), _from_centre(score, piece0[0]))
        t = gap / _where(positive, piece1[1], piece0[1])
        value = _where(positive, _horner(piece1[3], t), _horner(piece0[3], t))
        weight = _where(positive, piece1[2], piece0[2])
        # Far in a tail, where the weight is 0, a coefficient may have overflowed.
        out[start + i] = _where(weight == 0.0, 0.0, weight * value)


@_inline
def _horner(coefficients: Any, t: float) -> float:
    value = coefficients[-1]
    for k in range(len(coefficients) - 2, -1, -1):
        value = value * t + coefficients[k]
    return value


@_inline
def _is_defined(piece: Any) -> bool:
    finite = not math.isnan(piece[2])
    for coefficient in piece[3]:
        finite &= math.isfinite(coefficient)
    return finite or piece[2] == 0


@_routine
def _fill_share(out: Any, column: Any, labels: Any, span: Any, piece0: Any, piece1: Any) -> None:
    line0, line1 = _line(piece0), _line(piece1)
    if line0[0] and line1[0]:
        _fill_lines(out, column, labels, span, line0, line1)
    else:
        _fill_curves(out, column, labels, span, piece0, piece1)


@_sharing
def _fill_pieces(out: Any, column: Any, labels: Any, piece0: Any, piece1: Any) -> bool:
    """A piece is (centre, scale, weight, coefficients). False if one of them is undefined."""
    shares = _shares(len(column), 1)
    # Numba cannot hand a tuple of tuples to its threads.
    centre0, scale0, weight0, coefficients0 = piece0
    centre1, scale1, weight1, coefficients1 = piece1
    for share in prange(shares):
        own0 = centre0, scale0, weight0, coefficients0
        own1 = centre1, scale1, weight1, coefficients1
        _fill_share(out, column, labels, _span(share, shares, len(column)), own0, own1)
    return _is_defined(piece0) and _is_defined(piece1)
