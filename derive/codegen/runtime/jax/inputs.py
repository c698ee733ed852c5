"""Checks of arguments. Shapes and Python numbers are refused at once, even under jit."""

import operator
from typing import Any

import jax
import jax.numpy as jnp

from derive.codegen.runtime.jax.guards import _as_written, _require, _wide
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


def _require_column(name: str, value: Any, length: str) -> None:
    if value.ndim != 1 and value.shape[1:] != (1,):
        raise ValueError(f"{name} must have shape ({length},) or ({length}, 1), not {value.shape}")
    if not value.size:
        raise ValueError(f"{name} is empty")


def _column(name: str, value: Any, scan: bool = True, **limits: Any) -> Any:
    _require_column(name, value, "n")
    return _array(name, value, **limits)


def _labels(name: str, value: Any) -> Any:
    """True for each positive sample."""
    _require_column(name, value, "n")
    array = _wide(value).reshape(-1)
    positive = array == 1
    valid = jnp.all(positive | (array == 0)) | jnp.all(positive | (array == -1))
    _require(valid, f"{name} must be bool, 0/1 or -1/+1")
    return positive
