"""Shifts and running totals that NumPy and SciPy do better in their own way."""

from typing import Any

import numpy as np
from scipy.signal import lfilter

from derive.codegen.runtime.shared.running import _turned


def _shifted(values: Any, by: Any, fill: float) -> Any:
    """values[k + by] for each k, and `fill` beyond the ends."""
    result, steps = np.empty_like(values), min(abs(int(by)), len(values))
    source, target = _turned(values, by < 0), _turned(result, by < 0)
    target[: len(values) - steps] = source[steps:]
    target[len(values) - steps :] = fill
    return result


def _discounted_sums(terms: Any, rate: Any, backwards: bool = False) -> Any:
    """terms[k] + rate * (the sum before it), for each k."""
    return _turned(lfilter([1.0], [1.0, -rate], _turned(terms, backwards), axis=0), backwards)
