"""Compiled checks of arguments, classes, and how a pass over a batch is cut up.

A pass is cut into shares, and a share into blocks. The cuts depend on the sizes alone, and the
shares' sums are added in order, so no result depends on the number of threads.
"""

import math
import sys
from typing import Any

import numpy as np

from derive.codegen.runtime.numba.compiling import _inline, _routine
from derive.codegen.runtime.numba.machine import _bits, _from_bits, _maximum, _where

# Entries per block: few enough that a block's temporaries stay in the nearest cache.
_ENTRIES = 2048
_MOST_SHARES = 16
_ALL_BUT_SIGN = 2**63 - 1
_LARGEST = sys.float_info.max


@_inline
def _shares(length: int, width: int) -> int:
    """How many shares a pass is cut into, if each sample has `width` entries."""
    return max(1, min(_MOST_SHARES, length, length * width // (8 * _ENTRIES)))


@_inline
def _span(share: int, shares: int, length: int) -> Any:
    # The compiler must know that no index is negative, or it will not use SIMD.
    return max(0, np.int64(share) * length // shares), (np.int64(share) + 1) * length // shares


@_inline
def _headroom(count: float) -> float:
    """A power of 2 that keeps a sum of this many terms in range, and rounds none of them."""
    return _from_bits((2045 - (_bits(count) >> 52)) << 52)


@_inline
def _order(x: float) -> int:
    """A whole number that rises with x, and is largest for NaN. Their maximum uses SIMD."""
    bits = _bits(_where(math.isnan(x), math.nan, x))
    return bits ^ ((bits >> 63) & _ALL_BUT_SIGN)


@_inline
def _from_order(order: int) -> float:
    return _from_bits(order ^ ((order >> 63) & _ALL_BUT_SIGN))


@_inline
def _signed(label: Any) -> float:
    return _where(label > 0, 1.0, -1.0)


@_routine
def _all_between(array: Any, low: float, high: float, ignore: Any = None) -> bool:
    """Whether each entry lies in [low, high], or is the one to ignore. NaN does neither."""
    entries, fit = array.reshape(array.size), 0
    for i in range(len(entries)):
        is_ignored = False if ignore is None else entries[i] == ignore
        fit += ((entries[i] >= low) & (entries[i] <= high)) | is_ignored
    return fit == len(entries)


@_inline
def _entry(values: Any, i: int) -> float:
    return values if isinstance(values, float) else values[i]


@_routine
def _positives(labels: Any) -> int:
    """How many labels are positive, or -1 if they are not bool, 0/1 or -1/+1."""
    ones, are_binary, are_signs = 0, True, True
    for start in range(0, len(labels), 2**15):
        part, one = labels[start : start + 2**15], np.uint16(0)  # narrow, so SIMD takes many
        for i in range(len(part)):
            one = np.uint16(one + np.uint16(part[i] == 1))
            are_binary &= (part[i] == 1) | (part[i] == 0)
            are_signs &= (part[i] == 1) | (part[i] == -1)
        ones += int(one)
    return ones if are_binary or are_signs else -1


@_inline
def _is_member(labels: Any, wanted: bool, i: int) -> bool:
    return True if labels is None else (labels[i] > 0) == wanted


@_routine
def _rows_of(members: Any, start: int, stop: int, rows: Any) -> Any:
    """Write where the members between start and stop are, and count them. `rows` has a spare."""
    labels, wanted, _ = members
    count = np.uint64(0)
    for i in range(max(0, start), stop):
        rows[count] = i
        count += np.uint64(_is_member(labels, wanted, i))
    return np.int64(count)


@_routine
def _all_rows(members: Any, length: int) -> Any:
    rows = np.empty(members[2] + 1, np.uint64)
    return rows[: _rows_of(members, 0, length, rows)]


@_routine
def _both(first: Any, second: Any, length: int) -> Any:
    """The members of two classes at once, as (mask, wanted, count)."""
    mask, count = np.empty(length, np.bool_), 0
    for i in range(length):
        mask[i] = _is_member(first[0], first[1], i) & _is_member(second[0], second[1], i)
        count += mask[i]
    return mask, True, count


@_routine
def _fill(entries: Any, value: float) -> None:
    flat = entries.reshape(entries.size)
    for i in range(len(flat)):
        flat[i] = value


@_routine
def _divide(entries: Any, divisor: float) -> None:
    flat = entries.reshape(entries.size)
    for i in range(len(flat)):
        flat[i] /= divisor


@_routine
def _joined(parts: Any, largest: bool) -> float:
    """The sum, or the largest, of the shares' results."""
    total = parts[0]
    for share in range(1, len(parts)):
        total = _maximum(total, parts[share]) if largest else total + parts[share]
    return total


@_routine
def _join(out: Any, parts: Any, largest: bool) -> None:
    """The same for each entry of an array."""
    flat, rows = out.reshape(out.size), parts.reshape((len(parts), out.size))
    for i in range(len(flat)):
        flat[i] = rows[0, i]
    for share in range(1, len(rows)):
        for i in range(len(flat)):
            flat[i] = _maximum(flat[i], rows[share, i]) if largest else flat[i] + rows[share, i]
