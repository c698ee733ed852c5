"""Results as NumPy's users expect them: Python floats, and new arrays."""

import math
from typing import Any

import numpy as np

from derive.codegen.runtime.numpy.arrays import _squared_norm
from derive.codegen.runtime.shared.conversion import Array
from derive.codegen.runtime.shared.guards import _UNDEFINED


def _defined(array: Any) -> Any:
    is_clean = not math.isnan(_squared_norm(array) if isinstance(array, np.ndarray) else array)
    if not is_clean and np.count_nonzero(np.isnan(array)):
        raise ValueError(_UNDEFINED)
    return array


def _scalar(value: Any) -> Any:
    return float(_defined(np.float64(value)))


def _float_type(array: Array) -> Any:
    return array.dtype if array.dtype.kind == "f" else np.float64


def _finished(value: Any, like: Any = None) -> Any:
    if like is not None:
        return np.array(value, _float_type(like), order="C")
    return np.array(value, order="C") if value.ndim else float(value)
