"""Guards on intermediate values and on results."""

import math
from typing import Any

import numpy as np

from derive.codegen.runtime.torch.host.arrays import Array, _squared_norm
from derive.codegen.runtime.torch.host.kernels import _xp

_UNDEFINED = "the formula is undefined for this input, or leaves the range of float64 on the way"


def _scalar(value: Any) -> float:
    if math.isnan(value):
        raise ValueError(_UNDEFINED)
    return float(value)


def _defined(array: Any) -> Any:
    is_clean = isinstance(array, np.ndarray) and not math.isnan(_squared_norm(array))
    if not is_clean and np.count_nonzero(np.isnan(array)):
        raise ValueError(_UNDEFINED)
    return array


def _float_type(array: Array) -> Any:
    return array.dtype if array.dtype.kind == "f" else np.float64


def _elementwise(value: Any, *arguments: Array) -> Any:
    """A float for scalar arguments, and otherwise a new array of their common shape."""
    shape = np.broadcast_shapes(*(argument.shape for argument in arguments))
    return np.array(np.broadcast_to(_defined(value), shape)) if shape else _scalar(value)


def _result(value: Array) -> Array:
    return np.array(_defined(value), order="C")


def _shaped_like(value: Array, like: Array) -> Array:
    return np.array(_defined(value), _float_type(like), order="C").reshape(like.shape)


def _anywhere(holds: Any) -> bool:
    if isinstance(holds, np.ndarray):
        return bool(np.count_nonzero(holds))
    return bool(holds.any() if getattr(holds, "ndim", 0) else holds)


def _finite(name: str, value: Any) -> Any:
    if _anywhere(~_xp.isfinite(value)):
        raise ValueError(f"{name} must be finite, but leaves the range of float64")
    return value


def _floored(name: str, value: Any, floor: float, floor_name: str) -> Any:
    if (value.min() if getattr(value, "ndim", 0) else value) > floor:
        return value
    if not floor > 0:
        raise ValueError(
            f"{name} is zero: the scores of that class are constant, or it has one member; "
            f"pass {floor_name} > 0 to put a floor under it"
        )
    return _xp.fmax(value, floor)


def _above(value: Any, floor: float) -> Any:
    """The slope of max(..., floor), given that `value`."""
    return _xp.sign(value - floor) if getattr(value, "ndim", 0) else float(value > floor)


def _nonzero(divisor: Any, column: str) -> Any:
    if _anywhere(divisor == 0):
        raise ValueError(
            f"the formula divides by the spread of {column}, which is zero: "
            "a class is constant, or has one member"
        )
    return divisor


def _where(condition: Any, chosen: Any, otherwise: Any) -> Any:
    return np.where(condition, chosen, otherwise)


def _times_log(weight: Any, logarithm: Any) -> Any:
    """weight * logarithm, where 0 * log(0) is 0."""
    return np.where((weight == 0) & np.isinf(logarithm), 0.0, weight * logarithm)
