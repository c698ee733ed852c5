"""Checks of arguments, in as few passes over them as can be."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from derive.codegen.runtime.formulas import _Slot
from derive.codegen.runtime.shared.inputs import _require_axes, _require_column, _require_shape
from derive.codegen.runtime.torch.primitives import _RUN, _floats, _require
from derive.codegen.runtime.torch.tensors import _has_short_rows


def _prepared(own: _Slot, value: Any) -> Any:
    """A number or a tensor. Any other array is copied: it may change before `backward` reads it."""
    if isinstance(value, torch.SymFloat):  # only by arithmetic does a compiler leave it open
        return torch.ones((), dtype=torch.float64) * value  # type: ignore[operator]
    if type(value) in (float, torch.SymInt) or (type(value) is int and abs(value) <= 2**53):
        return value
    if not isinstance(value, Tensor):
        if np.ma.is_masked(value):
            raise ValueError(f"{own.name} has masked entries; leave those samples out")
        array = np.asarray(value)
        objects = array.flat if array.dtype.kind not in "fiubc" else ()
        if not all(hasattr(x, "as_integer_ratio") and abs(x) <= 2**53 for x in objects):
            raise TypeError(f"{own.name} must hold real numbers, and none that floats round")
        value = torch.as_tensor(array.astype(array.dtype.char.strip("gO") or "d", order="C"))
    if value.dtype.is_complex or value.layout != torch.strided or value.is_nested:
        wanted = "real, not complex" if value.is_complex() else "an ordinary dense tensor"
        raise TypeError(f"{own.name} must be {wanted}")
    # In half precision, a gradient would underflow before a loss scale reaches it.
    return value.float() if value.dtype.is_floating_point and value.itemsize < 4 else value


def _accepted(name: str, value: Any) -> Tensor:
    return value if isinstance(value, Tensor) else _floats(value)


def _within(name: str, value: Any, **limits: Any) -> Any:
    for word, end in limits.items():
        low, high = (end, value) if word in ("above", "at_least") else (value, end)
        if (holds := low < high if word in ("above", "below") else low <= high) is not True:
            limit = "the argument that bounds it" if isinstance(end, Tensor) else end
            _require(holds, f"{name} must be {word.replace('_', ' ')} {limit}", value)
    return value


def _number(name: str, value: Any, **limits: Any) -> Tensor:
    if not isinstance(value, Tensor):
        _require(abs(value) < math.inf, f"{name} must be finite", value)
        return _floats(_within(name, value, **limits))
    if value.ndim or value.dtype == torch.bool:
        raise TypeError(f"{name} must be a single number, not {value.dtype}{list(value.shape)}")
    return _floats(_entries_within(name, value, True, limits))


def _whole_number(name: str, value: Any, **limits: Any) -> int:
    value = value.tolist() if isinstance(value, Tensor) else value
    if isinstance(value, bool) or not isinstance(value, int | torch.SymInt):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    return _within(name, int(value), **limits)


def _array(name: str, value: Any, **limits: Any) -> Tensor:
    """An argument of an elementwise function. Its limits may be arrays."""
    array = _accepted(name, value)
    array = _entries_within(name, array, True, {}) if array.numel() else array
    return _within(name, _floats(array), **limits)


def _column(name: str, value: Tensor, scan: bool = True, **limits: Any) -> Tensor:
    _require_column(name, tuple(np.shape(value)))
    return _entries_within(name, value, scan, limits)


def _tensor(name: str, value: Tensor, axes: tuple[str, ...], **limits: Any) -> Tensor:
    """An array with a dimension for each of these axes."""
    _require_axes(name, tuple(np.shape(value)), axes)
    if type(value) is Tensor or not value.is_floating_point() or _has_short_rows(value):
        return _entries_within(name, value, True, limits)
    # Taken row by row, the extremes are found in the loop that a compiler makes of the formula.
    _entries_within(name, torch.stack([value.amin(-1), value.amax(-1)]), True, limits)
    return value


def _masked(name: str, value: Any, axes: tuple[str, ...], **limits: Any) -> Tensor:
    """An array whose entries may be -inf."""
    _require_shape(name, array := _accepted(name, value), axes)
    if not array.is_floating_point():
        return _entries_within(name, array, True, limits)
    largest = _floats(array.amax() if type(array) is Tensor else array.amax(-1))
    _require(largest < math.inf, f"{name} must be finite or -inf, but holds NaN or +inf")
    _within(name, largest, **limits)
    return array


def _entries_within(name: str, array: Tensor, scan: bool, limits: dict[str, Any]) -> Tensor:
    if not array.is_floating_point():
        whole, array = array, _floats(array)
        _require(array.to(whole.dtype) == whole, f"{name} holds whole numbers that floats round")
    for end in array.aminmax() if scan or limits else ():
        _require(end, f"{name} must be finite")
        _within(name, _floats(end) if limits else end, **limits)
    return array


def _labels(name: str, value: Tensor) -> Tensor:
    """True for each positive sample."""
    _require_column(name, tuple(np.shape(value)))
    if value.dtype == torch.bool:
        return value.flatten()
    positive = (value := value if value.is_signed() else _floats(value)).flatten() == 1
    valid = (positive.count_nonzero() == value.count_nonzero()) | (value.abs() == 1).all()
    _require(valid, f"{name} must be bool, 0/1 or -1/+1")
    return positive


def _choice(name: str, value: Tensor, axis: str, length: int | None) -> Tensor:
    """For each sample, a position on an axis. Until a wrong one is refused, another stands in."""
    _require_column(name, tuple(np.shape(value)))
    span = "up" if length is None else f"to {length - 1 if type(length) is int else 'the last'}"
    wanted = f"{name} must hold positions on {axis}: whole numbers from 0 {span}"
    given = value.flatten().to(_RUN.get().wide)
    positions = given.clamp(0, None if length is None else length - 1)
    if value.is_floating_point():
        _require(given.frac() == 0, f"{wanted}, but one is not whole")
        positions = positions.nan_to_num()
    _require((positions - given).abs_().amax() == 0.0, f"{wanted}, but one is out of range")
    return positions
