"""Checks of arguments. Each error names the argument and the cause."""

import math
import numbers
from typing import Any

from derive.codegen.runtime.numpy.primitives import (
    _accepted,
    _as_written,
    _cast,
    _floats,
    _kind,
    _require,
    _xp,
)
from derive.codegen.runtime.shared.conversion import _ROUNDED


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


def _require_finite(name: str, array: Any) -> None:
    _require(abs(_floats(array)) < math.inf, f"{name} must be finite, but holds NaN or infinity")


def _require_exact(name: str, array: Any) -> None:
    """Ids and timestamps that differ must not become equal as floats."""
    if _kind(array) in "iu" and array.itemsize >= _floats(0).itemsize:
        floats = _floats(array)
        exact = (abs(floats) < 2.0 ** (8 * array.itemsize - 1)) & (
            _cast(floats, array.dtype) == array
        )
        _require(exact, _ROUNDED.format(name, f"float{8 * floats.itemsize}"), array)


def _within(name: str, value: Any, **limits: Any) -> Any:
    """`value`, if it is `above`, `at_least`, `below` or `at_most` what these limits say."""
    inside: Any = True
    for word, end in limits.items():
        low, high = (end, value) if word in ("above", "at_least") else (value, end)
        inside = inside & (low < high if word in ("above", "below") else low <= high)
    if inside is not True:
        wanted = [f"{word.replace('_', ' ')} {_limit(end)}" for word, end in limits.items()]
        _require(inside, f"{name} must be {' and '.join(wanted)}", value)
    return value


def _limit(end: Any) -> str:
    is_known = isinstance(end, int | float)
    return str(float(end)).removesuffix(".0") if is_known else "the argument that bounds it"


def _number(name: str, value: Any, **limits: Any) -> Any:
    if not isinstance(value, float):
        array = _accepted(name, value)
        if array.ndim or _kind(array) == "b":
            raise TypeError(f"{name} must be a single number, not {value!r}")
        _require_exact(name, array)
        value = _floats(array)
    _require(abs(value) < math.inf, f"{name} must be finite", value)
    return _as_written(_within(name, value, **limits))


def _whole_number(name: str, value: Any, **limits: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    whole = int(value)
    _require(abs(whole) <= 2**53, f"{name} must not exceed 2**53 in size", whole)
    return int(_within(name, whole, **limits))


def _array(name: str, value: Any, **limits: Any) -> Any:
    """An argument of an elementwise function."""
    array = _accepted(name, value)
    _require_finite(name, array)
    _require_exact(name, array)
    return _within(name, _floats(array), **limits)


def _broadcastable(*named: tuple[str, Any]) -> None:
    for place in range(1, 1 + max(array.ndim for _, array in named)):
        if len({array.shape[-place] for _, array in named if array.ndim >= place} - {1}) > 1:
            shapes = ", ".join(f"{name} has shape {tuple(array.shape)}" for name, array in named)
            raise ValueError(f"the arguments' shapes or lengths differ: {shapes}")


def _column(name: str, value: Any, scan: bool = True, **limits: Any) -> Any:
    """One real number per sample. Without `scan`, `_moments` looks for NaN as it reads them."""
    array = _accepted(name, value)
    _require_column(name, array.shape)
    return _entries_within(name, array, scan, limits)


def _vector(name: str, value: Any, **limits: Any) -> Any:
    array = _accepted(name, value)
    _require_column(name, array.shape, "d")
    return _entries_within(name, array, True, limits)


def _rows(name: str, value: Any, **limits: Any) -> Any:
    array = _accepted(name, value)
    _require_rows(name, array.shape)
    return _entries_within(name, array, True, limits)


def _tensor(name: str, value: Any, axes: tuple[str, ...], **limits: Any) -> Any:
    """An array with a dimension for each of these axes."""
    array = _accepted(name, value)
    _require_axes(name, array.shape, axes)
    return _entries_within(name, array, True, limits)


def _require_shape(name: str, array: Any, axes: tuple[str, ...]) -> None:
    """With no axes named, that of a column."""
    if axes:
        _require_axes(name, tuple(array.shape), axes)
    else:
        _require_column(name, tuple(array.shape))


def _masked(name: str, value: Any, axes: tuple[str, ...], **limits: Any) -> Any:
    """An array whose entries may be -inf."""
    array = _accepted(name, value)
    _require_shape(name, array, axes)
    if _kind(array) != "f":
        return _entries_within(name, array, True, limits)
    largest = _floats(array.max())
    _require(largest < math.inf, f"{name} must be finite or -inf, but holds NaN or +inf")
    _within(name, largest, **limits)
    return _operand(array)


def _entries_within(name: str, array: Any, scan: bool, limits: dict[str, Any]) -> Any:
    _require_exact(name, array)
    if scan:
        _require_finite(name, array)
    if limits:
        _within(name, _floats(array.min()), **limits)
        _within(name, _floats(array.max()), **limits)
    return _operand(array)


def _operand(array: Any) -> Any:
    """An argument that has passed its checks, as the formulas take it."""
    return _floats(array)


def _choice(name: str, value: Any, axis: str, length: int | None) -> Any:
    """For each sample, a position on an axis of this length."""
    array = _accepted(name, value)
    _require_column(name, array.shape)
    span = "up" if length is None else f"to {length - 1}"
    wanted = f"{name} must hold positions on {axis}: whole numbers from 0 {span}"
    positions = _operand(array.reshape(-1))
    if _kind(array) == "f":
        _require(positions == positions.round(), f"{wanted}, but one is not whole", positions)
    inside = (positions >= 0) & (positions < (2**53 if length is None else length))
    _require(inside, f"{wanted}, but one is out of range", positions)
    return positions


def _choices(
    name: str, value: Any, axes: tuple[str, ...], among: str, length: Any, ignore: Any = None
) -> Any:
    """For each combination of indices, a position on an axis of this length, or else `ignore`."""
    array = _accepted(name, value)
    _require_shape(name, array, axes)
    flat, shape = array.reshape(-1), array.shape if axes else -1
    if ignore is None:
        return _choice(name, flat, among, length).reshape(shape)
    ignored = _floats(flat) == ignore
    positions = _choice(name, flat * ~ignored, f"{among}, or {ignore} to be ignored", length)
    return _xp.where(ignored, float(ignore), positions).reshape(shape)


def _labels(name: str, value: Any) -> Any:
    """True for each positive sample."""
    array = _accepted(name, value)
    _require_column(name, array.shape)
    return array.reshape(-1) if _kind(array) == "b" else _is_positive(name, array.reshape(-1))


def _is_positive(name: str, labels: Any) -> Any:
    positive = labels == 1
    valid = (positive | (labels == 0)).all() | (positive | (_floats(labels) == -1)).all()
    _require(valid, f"{name} must be bool, 0/1 or -1/+1")
    return positive


def _same_length(name: str, array: Any, other_name: str, other: Any) -> None:
    if (length := array.shape[0]) != other.shape[0]:
        raise ValueError(f"{name} and {other_name} differ in length: {length} and {other.shape[0]}")


def _same_size(axis: str, first_name: str, first: int, second_name: str, second: int) -> None:
    if first != second:
        raise ValueError(
            f"{first_name} and {second_name} differ in length along {axis}: {first} and {second}"
        )
