"""The blocks in which a batch is read, and quick sums over one."""

import math

import numpy as np

from derive.codegen.runtime.shared.conversion import Array

# Entries per block: few enough that a block and its temporaries stay in the cache.
# A place within a block must fit in 16 bits.
_BLOCK = 2**15
# A longer dot product wakes the threads of BLAS, which then spin beside those of the caller.
_ONE_THREAD = 10_000
_ONES = np.ones(256)


def _blocks(length: int, size: int = _BLOCK) -> list[slice]:
    if length <= size:
        return [slice(0, size)]
    return [slice(start, start + size) for start in range(0, length, size)]


def _sums(values: Array) -> tuple[float, float]:
    """The sum, and the sum of squares.

    Dot products are the quickest way, and over short rows they lose no more than pairwise sums.
    """
    if len(values) < 32 * len(_ONES):
        return float(np.add.reduce(values)), float(np.add.reduce(np.square(values)))
    whole = len(values) - len(values) % len(_ONES)
    rows = values[:whole].reshape(-1, len(_ONES))
    total, squares = _sums(values[whole:]) if whole < len(values) else (0.0, 0.0)
    total += float(np.add.reduce(rows @ _ONES))
    return total, squares + float(np.add.reduce(rows[:, None] @ rows[:, :, None], None))


def _squared_norm(array: Array) -> float:
    """The quickest search for NaN and infinity, which both reach it. NaN, if it cannot look."""
    if array.dtype.char not in "fd" or not (array.flags.forc and array.dtype.isnative):
        return math.nan
    flat = array.ravel("K")
    if len(flat) <= _ONE_THREAD:
        return float(flat.dot(flat))
    whole = len(flat) - len(flat) % _ONE_THREAD
    rows, rest = flat[:whole].reshape(-1, 1, _ONE_THREAD), flat[whole:]
    return float(np.add.reduce(rows @ rows.swapaxes(1, 2), None) + rest.dot(rest))
