"""Weight vectors and feature matrices."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from derive.codegen.runtime.numpy.arrays import _BLOCK, Array, _blocks
from derive.codegen.runtime.numpy.inputs import _real_array, _require_finite
from derive.codegen.runtime.numpy.results import _defined, _float_type

_RUN = 32


def _vector(name: str, value: ArrayLike) -> Array:
    array = _real_array(name, value)
    if array.ndim != 1 and array.shape[1:] != (1,):
        raise ValueError(f"{name} must have shape (d,) or (d, 1), not {array.shape}")
    if not array.size:
        raise ValueError(f"{name} is empty")
    _require_finite(name, array)
    return array


def _rows(name: str, value: ArrayLike) -> Array:
    array = _real_array(name, value)
    if array.ndim != 2:
        raise ValueError(f"{name} must have shape (n, d), a row per sample, not {array.shape}")
    if not array.size:
        raise ValueError(f"{name} is empty")
    _require_finite(name, array)
    return array


def _row_width(rows: Array) -> int:
    return int(rows.shape[1])


def _same_width(first_name: str, first: int, second_name: str, second: int) -> None:
    if first != second:
        raise ValueError(
            f"{first_name} and {second_name} differ in length along the features: "
            f"{first} and {second}"
        )


def _entries(vector: Array) -> Array:
    return vector.reshape(-1).astype(np.float64, copy=False)


def _row_blocks(rows: Array) -> list[slice]:
    return _blocks(len(rows), max(64, 8 * _BLOCK // rows.shape[1]))


def _dot(first: Array, second: Array) -> Any:
    return _entries(first) @ _entries(second)


def _row_dots(name: str, rows: Array, vector: Array) -> Array:
    products, entries = np.empty(len(rows)), _entries(vector)
    for block in _row_blocks(rows):
        products[block] = rows[block].astype(np.float64, copy=False) @ entries
    _require_finite(name, products)
    return products


def _row_sum(weights: Array, rows: Array, columns: Array | None = None) -> Array:
    """The weighted sum of the rows, or of their outer products with those of `columns`.

    A matrix product adds term after term, so its error grows with their number. It is given short
    runs of rows, and those are added in pairs.
    """
    run = _RUN if columns is None else max(_RUN, columns.shape[1])

    def between(start: int, stop: int) -> Array:
        runs, left_over = divmod(stop - start, run)
        if (runs and left_over) or (runs > 1 and rows[start:stop].size > 8 * _BLOCK):
            cut = start + run * (runs if left_over else runs // 2)
            return between(start, cut) + between(cut, stop)

        def stacked(array: Array) -> Array:
            part = array[start:stop].astype(np.float64, copy=False)
            return part.reshape(runs or 1, left_over or run, -1)

        left = stacked(weights) if columns is None else stacked(weights) * stacked(rows)
        sums = left.mT @ stacked(rows if columns is None else columns)
        while len(sums) > 1:
            half = len(sums) // 2
            sums[:half] += sums[-half:]
            sums = sums[:-half]
        return np.asarray(sums[0])

    total = between(0, len(rows))
    return total[0] if columns is None else (total + total.T) / 2 if columns is rows else total


def _identity(vector: Array) -> Array:
    return np.eye(vector.size)


def _upright(vector: Array) -> Array:
    return vector[:, None]


def _shaped_like(value: Array, like: Array) -> Array:
    return np.array(_defined(value), _float_type(like)).reshape(like.shape)
