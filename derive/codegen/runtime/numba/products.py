"""Products of matrices. Numba hands them to SciPy's BLAS."""

from typing import Any

import numpy as np

from derive.codegen.runtime.numba.batches import _ENTRIES, _shares
from derive.codegen.runtime.numba.compiling import _inline, _routine

# Samples in a block that is multiplied. With fewer, BLAS would mostly be moving the other factor.
_TALL = 128
# With fewer multiplications than this, a call of BLAS costs more than they do.
_ENOUGH_FOR_BLAS = 512


@_inline
def _tall_rows(width: int) -> int:
    return max(1, _ENTRIES // width, min(2**20 // width, _TALL))


@_inline
def _tall_shares(length: int, width: int) -> int:
    return min(_shares(length, width), max(1, length // _tall_rows(width)))


@_routine
def _matrix(array: Any, index: int, rows: int, columns: int) -> Any:
    """One of the matrices that lie one after another in the array."""
    size = rows * columns
    return array.reshape(array.size)[index * size : (index + 1) * size].reshape(rows, columns)


@_routine
def _multiply(out: Any, left: Any, right: Any) -> None:
    if out.size * len(right) >= _ENOUGH_FOR_BLAS:
        np.dot(left, right, out)
        return
    for i in range(len(out)):
        for j in range(out.shape[1]):
            total = 0.0
            for k in range(len(right)):
                total += left[i, k] * right[k, j]
            out[i, j] = total


@_routine
def _multiply_onto(out: Any, left: Any, right: Any) -> None:
    product = np.empty(out.shape)
    _multiply(product, left, right)
    for i in range(len(out)):
        for j in range(out.shape[1]):
            out[i, j] += product[i, j]
