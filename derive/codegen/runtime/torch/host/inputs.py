"""Checks of arguments. Each error names the argument and the cause."""

import math
import numbers
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from derive.codegen.runtime.torch.host.arrays import _BLOCK, Array, _blocks, _squared_norm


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
    if array.dtype.kind in "fiub":
        return array
    if array.dtype.kind == "c":
        raise TypeError(f"{name} must be real, not complex")
    for entry in array.flat:
        if array.dtype != object or not isinstance(entry, numbers.Real | Decimal | np.bool_):
            raise TypeError(f"{name} must hold real numbers, but holds {entry!r}")
    try:
        return array.astype(np.float64)
    except OverflowError as error:
        raise ValueError(f"{name} holds a number beyond the range of float64") from error


def _require_column(name: str, shape: tuple[int, ...], length: str = "n") -> None:
    if len(shape) != 1 and shape[1:] != (1,):
        raise ValueError(f"{name} must have shape ({length},) or ({length}, 1), not {shape}")
    if not shape[0]:
        raise ValueError(f"{name} is empty")


def _require_rows(name: str, shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise ValueError(f"{name} must have shape (n, d), a row per sample, not {shape}")
    if 0 in shape:
        raise ValueError(f"{name} is empty")


def _require_axes(name: str, shape: tuple[int, ...], axes: tuple[str, ...]) -> None:
    if len(shape) != len(axes):
        wanted = f"{len(axes)} dimension{'s' * (len(axes) > 1)} ({', '.join(axes)})"
        raise ValueError(f"{name} must have {wanted}, but has shape {shape}")
    if 0 in shape:
        raise ValueError(f"{name} is empty along {axes[shape.index(0)]}")


def _one_per_sample(name: str, value: ArrayLike) -> Array:
    array = _real_array(name, value)
    _require_column(name, array.shape)
    return array


def _require_finite(name: str, array: Array) -> None:
    """In float64, which a long double may exceed."""
    if array.dtype.kind != "f" or math.isfinite(_squared_norm(array)):
        return
    rows = np.atleast_1d(array)
    for block in _blocks(len(rows), max(1, _BLOCK * len(rows) // max(1, rows.size))):
        finite = np.isfinite(rows[block].astype(np.float64, copy=False))
        if not finite.all():
            first, *others = np.argwhere(~finite)[0].tolist()
            place = (block.start + first, *others) if others else block.start + first
            raise ValueError(f"{name} must be finite, but holds {rows[place]} at index {place}")


def _within(
    name: str,
    value: Any,
    above: Any = None,
    at_least: Any = None,
    below: Any = None,
    at_most: Any = None,
) -> Any:
    """`value`, a number or an array, if it lies within these limits."""
    inside = True if above is None else value > above
    inside &= True if at_least is None else value >= at_least
    inside &= True if below is None else value < below
    inside &= True if at_most is None else value <= at_most
    if inside is True or np.all(inside):
        return value
    limits = {"above": above, "at least": at_least, "below": below, "at most": at_most}
    wanted = " and ".join(f"{word} {end}" for word, end in limits.items() if end is not None)
    raise ValueError(f"{name} must be {wanted}, not {np.extract(np.logical_not(inside), value)[0]}")


def _number(name: str, value: Any, **limits: Any) -> float:
    if not isinstance(value, float):
        array = _real_array(name, value)
        if array.ndim or array.dtype == bool:
            raise TypeError(f"{name} must be a single number, not {value!r}")
        value = array
    value = float(value)
    if not math.isfinite(value):
        raise ValueError(f"{name} must be finite, not {value}")
    for word, end in limits.items():
        limits[word] = float(end)  # to print alike, whatever its type
    # As a NumPy scalar it overflows to infinity, where Python's float would raise.
    return np.float64(_within(name, value, **limits))


def _whole_number(name: str, value: Any, **limits: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    return int(_within(name, int(value), **limits))


def _array(name: str, value: ArrayLike, **limits: Any) -> Array:
    """An argument of an elementwise function."""
    array = _real_array(name, value)
    _require_finite(name, array)
    _within(name, array, **limits)
    return array.astype(np.float64, copy=False)


def _broadcastable(*named: tuple[str, Array]) -> None:
    try:
        if len({array.shape for _, array in named} - {()}) > 1:
            np.broadcast_shapes(*(array.shape for _, array in named))
    except ValueError:
        shapes = ", ".join(f"{name} has shape {array.shape}" for name, array in named)
        raise ValueError(f"the arguments' shapes or lengths differ: {shapes}") from None


def _column(name: str, value: ArrayLike, scan: bool = True, **limits: Any) -> Array:
    """One real number per sample. Without `scan`, `_moments` looks for NaN as it reads them."""
    return _entries_within(name, _one_per_sample(name, value), scan, limits)


def _vector(name: str, value: ArrayLike, **limits: Any) -> Array:
    array = _real_array(name, value)
    _require_column(name, array.shape, "d")
    return _entries_within(name, array, True, limits)


def _rows(name: str, value: ArrayLike, **limits: Any) -> Array:
    array = _real_array(name, value)
    _require_rows(name, array.shape)
    return _entries_within(name, array, True, limits)


def _tensor(name: str, value: ArrayLike, axes: tuple[str, ...], **limits: Any) -> Array:
    """An array with a dimension for each of these axes."""
    array = _real_array(name, value)
    _require_axes(name, array.shape, axes)
    return _entries_within(name, array, True, limits)


def _entries_within(name: str, array: Array, scan: bool, limits: dict[str, Any]) -> Array:
    if scan:
        _require_finite(name, array)
    if limits:
        _within(name, np.array([array.min(), array.max()], np.float64), **limits)
    return array.view(np.uint8) if array.dtype == bool else array  # only labels are bool


def _positions_on(name: str, axis: str, length: int | None) -> str:
    span = "up" if length is None else f"to {length - 1}"
    return f"{name} must hold positions on {axis}: whole numbers from 0 {span}"


def _choice(name: str, value: ArrayLike, axis: str, length: int | None) -> Array:
    """For each sample, a position on an axis of this length."""
    array = _one_per_sample(name, value).reshape(-1)
    inside = (array >= 0) & (array < (math.inf if length is None else length))
    valid = inside & (array == np.floor(array)) if array.dtype.kind == "f" else inside
    if not valid.all():
        place = valid.argmin()
        cause = "not whole" if inside[place] or np.isnan(array[place]) else "out of range"
        found = f"{array[place]} at index {place} is {cause}"
        raise ValueError(f"{_positions_on(name, axis, length)}, but {found}")
    return array.view(np.uint8) if array.dtype == bool else array


def _labels(name: str, value: ArrayLike) -> Array:
    """True for each positive sample."""
    array = _one_per_sample(name, value).reshape(-1)
    if array.dtype == bool:
        return array
    positive: Array = array == 1
    negatives = array.size - np.count_nonzero(positive)
    if np.count_nonzero(array == 0) != negatives and np.count_nonzero(array == -1) != negatives:
        found = ", ".join(map(str, np.unique(array)[:5]))
        raise ValueError(f"{name} must be bool, 0/1 or -1/+1, but its values include {found}")
    return positive


def _same_length(first_name: str, first: Array, second_name: str, second: Array) -> None:
    if first.shape[0] != second.shape[0]:
        raise ValueError(
            f"{first_name} and {second_name} differ in length: "
            f"{first.shape[0]} and {second.shape[0]}"
        )


def _same_size(axis: str, first_name: str, first: int, second_name: str, second: int) -> None:
    if first != second:
        raise ValueError(
            f"{first_name} and {second_name} differ in length along {axis}: {first} and {second}"
        )
