"""From what callers pass, such as lists and data frames, to NumPy arrays."""

import numbers
from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array: TypeAlias = NDArray[Any]
_ROUNDED = "{} holds whole numbers that {} would round; subtract an offset, or renumber them"


def _real_array(name: str, value: ArrayLike) -> Array:
    """`value` as an array of real numbers, without a copy where it already is one."""
    if type(value) is np.ndarray and value.dtype.kind in "fiub":
        return value
    if np.ma.is_masked(value):
        raise ValueError(f"{name} has masked entries; leave those samples out")
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} has rows of different lengths") from error
    if array.dtype.kind == "c":
        raise TypeError(f"{name} must be real, not complex")
    if array.dtype.kind not in "fiub":
        array = _from_objects(name, array)
    # Among floats, as in a list or a data frame, a large whole number has just been rounded.
    if array.dtype == np.float64 and np.abs(array).max(initial=0) >= 2**53:
        for entry in np.asarray(value, object).flat:
            if isinstance(entry, numbers.Integral) and float(entry) != int(entry):
                raise ValueError(_ROUNDED.format(name, "float64"))
    return array


def _from_objects(name: str, array: Array) -> Array:
    for entry in array.flat:
        if array.dtype != object or not isinstance(entry, numbers.Real | Decimal | np.bool_):
            raise TypeError(f"{name} must hold real numbers, but holds {entry!r}")
    try:
        return array.astype(np.float64)
    except OverflowError as error:
        raise ValueError(f"{name} holds a number beyond the range of float64") from error
