"""The special functions that JAX supplies."""

from typing import Any

import jax
import jax.numpy as jnp
from jax.scipy.special import ndtri

from derive.codegen.runtime.jax.primitives import _floats
from derive.codegen.runtime.shared.kernels import _ROOT_HALF


def _erf(x: Any) -> Any:
    return jax.lax.erf(_floats(x))


def _Phi(z: Any) -> Any:
    return jax.lax.erfc(_floats(-_ROOT_HALF * z)) / 2


def _Phi_inv(p: Any) -> Any:
    return ndtri(_floats(p))


def _loggamma(x: Any) -> Any:
    """log(|gamma(x)|). JAX's own misses the zeros at 1 and 2."""
    return jnp.where((x == 1) | (x == 2), 0.0, jax.lax.lgamma(_floats(x)))


def _digamma(x: Any) -> Any:
    return jax.lax.digamma(_floats(x))
