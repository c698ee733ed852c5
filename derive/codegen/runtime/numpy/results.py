"""Results as NumPy's users expect them: Python floats, and new arrays."""

import math
from typing import Any

import numpy as np

from derive.codegen.runtime.shared.conversion import Array
from derive.codegen.runtime.shared.guards import _UNDEFINED


def _defined(array: Any) -> Any:
    if math.isnan(array if isinstance(array, float) else np.maximum.reduce(array, None, initial=0)):
        raise ValueError(_UNDEFINED)
    return array


def _scalar(value: Any) -> Any:
    return _defined(float(value))


def _float_type(array: Array) -> Any:
    return array.dtype if array.dtype.kind == "f" else np.float64


def _finished(value: Any, like: Any = None) -> Any:
    if like is not None:
        return np.array(value, _float_type(like), order="C")
    return np.array(value, order="C") if value.ndim else float(value)
