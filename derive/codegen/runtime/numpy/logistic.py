"""The logistic function and its relatives, accurate for arguments of any size."""

import math
from typing import Any

import numpy as np


def _sigmoid(t: Any) -> Any:
    plain = 1 / (1 + np.exp(-t))
    if np.minimum.reduce(t, axis=None, initial=0) > -700:
        return plain
    return np.where(t > -700, plain, np.exp(t))[()]  # exp(-t) overflows before the result is 0


def _log_sigmoid(t: Any) -> Any:
    return np.minimum(t, 0) - np.log1p(np.exp(-np.abs(t)))


def _sigmoid_slope(t: Any) -> Any:
    """sigmoid(t) * sigmoid(-t)."""
    small = np.exp(-np.abs(t))
    divisor = 1 + small
    divisor *= divisor
    small /= divisor
    return small


def _log_sigmoid_slope(t: Any) -> Any:
    low = -np.abs(t)
    low -= 2 * np.log(1 + np.exp(low))  # never near 0, so the slower log1p would add nothing
    return low


def _log_cosh(x: Any) -> Any:
    size = np.abs(x)
    return np.where(size < 20, np.log1p(2 * np.sinh(size / 2) ** 2), size - math.log(2))
