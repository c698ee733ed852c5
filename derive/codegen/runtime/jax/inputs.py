"""Checks of arguments. Shapes and Python numbers are refused at once, even under jit."""

import operator
from typing import Any

import jax
import jax.numpy as jnp

from derive.codegen.runtime.jax.guards import _as_written, _require, _wide
from derive.codegen.runtime.numpy.inputs import (
    _positions_on,
    _require_axes,
    _require_column,
    _require_rows,
)
from derive.codegen.runtime.numpy.inputs import _within as _host_within

_LIMITS = {
    "above": operator.gt,
    "at_least": operator.ge,
    "below": operator.lt,
    "at_most": operator.le,
}


def _within(name: str, value: Any, **limits: Any) -> Any:
    fixed = {word: end for word, end in limits.items() if not isinstance(end, jax.Array)}
    if not isinstance(value, jax.Array):
        _host_within(name, value, **fixed)
    wanted = " and ".join(
        f"{word.replace('_', ' ')} {fixed.get(word, 'the argument that bounds it')}"
        for word in limits
    )
    for word, end in limits.items():
        _require(_LIMITS[word](_wide(value), end), f"{name} must be {wanted}")
    return value


def _array(name: str, value: Any, **limits: Any) -> Any:
    array = _wide(value)
    _require(jnp.isfinite(array), f"{name} must be finite, but holds NaN or infinity")
    return _within(name, array, **limits)


def _number(name: str, value: Any, **limits: Any) -> Any:
    _within(name, value, **limits)
    # XLA regroups sums and products around a constant, which would change their rounding.
    return _array(name, _as_written(value))


def _whole_number(name: str, value: int, **limits: Any) -> int:
    return _within(name, value, **limits)


def _column(name: str, value: Any, scan: bool = True, **limits: Any) -> Any:
    _require_column(name, value.shape)
    return _array(name, value, **limits)


def _vector(name: str, value: Any, **limits: Any) -> Any:
    _require_column(name, value.shape, "d")
    return _array(name, value, **limits)


def _rows(name: str, value: Any, **limits: Any) -> Any:
    _require_rows(name, value.shape)
    return _array(name, value, **limits)


def _tensor(name: str, value: Any, axes: tuple[str, ...], **limits: Any) -> Any:
    """An array with a dimension for each of these axes."""
    _require_axes(name, value.shape, axes)
    return _array(name, value, **limits)


def _choice(name: str, value: Any, axis: str, length: int | None) -> Any:
    """For each sample, a position on an axis of this length."""
    _require_column(name, value.shape)
    array, wanted = _wide(value).reshape(-1), _positions_on(name, axis, length)
    _require(array == jnp.floor(array), f"{wanted}, but one is not whole")
    inside = (array >= 0) & (array < (jnp.inf if length is None else length))
    _require(inside, f"{wanted}, but one is out of range")
    return array


def _labels(name: str, value: Any) -> Any:
    """True for each positive sample."""
    _require_column(name, value.shape)
    array = _wide(value).reshape(-1)
    positive = array == 1
    valid = jnp.all(positive | (array == 0)) | jnp.all(positive | (array == -1))
    _require(valid, f"{name} must be bool, 0/1 or -1/+1")
    return positive
