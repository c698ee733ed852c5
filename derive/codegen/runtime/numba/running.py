"""Shifts and running totals along the first dimension of an array, as loops."""

from typing import Any

import numpy as np

from derive.codegen.runtime.numba.batches import _entry
from derive.codegen.runtime.numba.compiling import _routine
from derive.codegen.runtime.numba.machine import _maximum


@_routine
def _as_rows(values: Any) -> Any:
    return np.ascontiguousarray(values).reshape(len(values), values.size // len(values))


@_routine
def _steps_along(length: int, backwards: bool) -> tuple[Any, int]:
    """The positions after the first, and the step from each to the one before it."""
    return (range(length - 2, -1, -1), 1) if backwards else (range(1, length, 1), -1)


@_routine
def _shifted(values: Any, by: Any, fill: float) -> Any:
    """values[k + by] for each k, and `fill` beyond the ends."""
    rows, steps = _as_rows(values), int(by)
    result = np.empty_like(rows)
    for k in range(len(rows)):
        for j in range(rows.shape[1]):
            result[k, j] = rows[k + steps, j] if 0 <= k + steps < len(rows) else fill
    return result


@_routine
def _cumulative_sums(terms: Any, backwards: bool = False) -> Any:
    return _fading_sums(terms, 1.0, backwards)


@_routine
def _cumulative_maxima(terms: Any, backwards: bool = False) -> Any:
    peaks = _as_rows(terms).copy()
    places, back = _steps_along(len(peaks), backwards)
    for k in places:
        for j in range(peaks.shape[1]):
            peaks[k, j] = _maximum(peaks[k, j], peaks[k + back, j])
    return peaks


@_routine
def _fading_sums(terms: Any, rates: Any, backwards: bool = False) -> Any:
    """terms[k] + rates[k] * (the sum before it), for each k. One rate may serve for all."""
    sums = _as_rows(terms).copy()
    factors = rates if isinstance(rates, float) else _as_rows(rates).ravel()
    places, back = _steps_along(len(sums), backwards)
    for k in places:
        for j in range(sums.shape[1]):
            sums[k, j] += _entry(factors, k * sums.shape[1] + j) * sums[k + back, j]
    return sums


_discounted_sums = _fading_sums
