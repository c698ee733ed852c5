"""Shifts and running totals that NumPy and SciPy do better in their own way."""

from typing import Any

import numpy as np
from scipy.signal import lfilter

from derive.codegen.runtime.numpy.results import _defined, _float_type
from derive.codegen.runtime.shared.running import _turned

_FILTERED = 1 << 15


def _shifted(values: Any, by: Any, fill: float) -> Any:
    """values[k + by] for each k, and `fill` beyond the ends."""
    result, steps = np.empty_like(values), min(abs(int(by)), len(values))
    source, target = _turned(values, by < 0), _turned(result, by < 0)
    target[: len(values) - steps] = source[steps:]
    target[len(values) - steps :] = fill
    return result


def _discounted_sums(terms: Any, rate: Any, backwards: bool = False) -> Any:
    """terms[k] + rate * (the sum before it), for each k."""
    sums, state = np.empty_like(terms), np.zeros((1, *terms.shape[1:]))
    source, target = _turned(terms, backwards), _turned(sums, backwards)
    steps = max(_FILTERED // state.size, 256)  # a block at a time is turned round in the cache
    for block in (slice(start, start + steps) for start in range(0, len(terms), steps)):
        target[block], state = lfilter([1.0], [1.0, -rate], source[block], 0, state)
    return sums


def _handed_over(value: Any, like: Any) -> Any:
    """As a result, of an array that nothing else holds."""
    return np.asarray(_defined(value), _float_type(like), order="C").reshape(like.shape)
