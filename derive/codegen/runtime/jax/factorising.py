"""The factorisations that the shared matrix routines are written in, in JAX."""

from typing import Any

import jax
import jax.numpy as jnp

from derive.codegen.runtime.jax.primitives import _xp


def _rounding_of(array: Any) -> float:
    dtype = array.dtype if jnp.issubdtype(array.dtype, jnp.floating) else float
    return float(_xp.finfo(dtype).eps)


def _cholesky(matrix: Any) -> Any:
    """The lower factor, which holds NaN where there is none."""
    return jnp.linalg.cholesky(matrix)


def _cholesky_solve(lower: Any, right: Any) -> Any:
    return jax.scipy.linalg.cho_solve((lower, True), right)


def _definite_inverse(lower: Any) -> Any:
    inverse = _cholesky_solve(lower, jnp.broadcast_to(jnp.eye(lower.shape[-1]), lower.shape))
    return inverse / 2 + inverse.swapaxes(-1, -2) / 2


def _lu(matrix: Any) -> Any:
    """Both factors in one array, and for each row the one that it was swapped with."""
    return jax.scipy.linalg.lu_factor(matrix)


def _lu_solve(factors: Any, right: Any, transposed: bool) -> Any:
    return jax.scipy.linalg.lu_solve(factors, right, trans=int(transposed))
