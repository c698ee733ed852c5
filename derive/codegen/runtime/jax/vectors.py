"""Weight vectors and feature matrices."""

from typing import Any

import jax
import jax.numpy as jnp

from derive.codegen.runtime.jax.guards import _defined
from derive.codegen.runtime.jax.inputs import _array, _require_column


def _vector(name: str, value: Any) -> Any:
    _require_column(name, value, "d")
    return _array(name, value)


def _rows(name: str, value: Any) -> Any:
    if value.ndim != 2:
        raise ValueError(f"{name} must have shape (n, d), a row per sample, not {value.shape}")
    if not value.size:
        raise ValueError(f"{name} is empty")
    return _array(name, value)


def _entries(vector: Any) -> Any:
    return vector.reshape(-1)


def _dot(first: Any, second: Any) -> Any:
    return (_entries(first) * _entries(second)).sum()


def _row_dots(name: str, rows: Any, vector: Any) -> Any:
    return _array(name, (rows * _entries(vector)[None, :]).sum(1))


def _row_sum(weights: Any, rows: Any, columns: Any = None) -> Any:
    """The weighted sum of the rows, or of their outer products with those of `columns`."""
    weighted = weights[:, None] * rows
    if columns is None:
        return weighted.sum(0)
    # A product along an explicitly sharded axis must be told where its result goes.
    whole = jax.typeof(weighted.sum()).sharding
    placed = whole if any(jax.typeof(weighted).sharding.spec) else None
    total = jnp.matmul(weighted.T, columns, precision="highest", out_sharding=placed)
    return (total + total.T) / 2 if columns is rows else total


def _identity(vector: Any) -> Any:
    return jnp.eye(vector.size)


def _shaped_like(value: Any, like: Any) -> Any:
    return _defined(value).reshape(like.shape)
