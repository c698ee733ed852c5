"""What the kernels of special functions are built from, in JAX."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import jax
import jax.numpy as jnp
from jax.scipy.special import ndtri

from derive.codegen.runtime.jax.guards import _wide
from derive.codegen.runtime.numpy.kernels import _MOST_STEPS, _ROOT_HALF, _gauss_rule

_xp: Any = jnp


def _floats(x: Any) -> Any:
    return _wide(x)


def _patched(values: Any, mask: Any, function: Callable[..., Any], *args: Any) -> Any:
    """`values`, but with function(*args) where `mask` holds."""
    return jnp.where(mask, function(*args), values)


def _spread_over(state: Any, args: Any) -> Any:
    """A loop's state must have its final shape from the start."""
    return jnp.broadcast_to(_wide(state), jnp.broadcast_shapes(*map(jnp.shape, args)))


def _repeat(step: Callable[..., Any], count: int, state: Any, *args: Any) -> Any:
    """Replaces `state` by step(k, state, *args), for k from `count` down to 1."""
    first = _spread_over(state, jax.tree.leaves([state, args]))
    ks = _wide(jnp.arange(count, 0, -1))
    return jax.lax.scan(lambda state, k: (step(k, state, *args), None), first, ks)[0]


def _converge(step: Callable[..., Any], state: Any, *args: Any) -> Any:
    """step(state, *args) gives a better state, and whether that needs another step."""

    def turn(carry: Any) -> Any:
        state, unsettled = step(carry[0], *args)
        return state, unsettled.any(), carry[2] + 1

    first = (_spread_over(state, jax.tree.leaves([state, args])), jnp.asarray(True), 0)
    return jax.lax.while_loop(lambda carry: carry[1] & (carry[2] < _MOST_STEPS), turn, first)[0]


def _gauss(integrand: Callable[..., Any], count: int, *args: Any) -> Any:
    """The integral of integrand(u, *args) from 0 to 1. A matrix product may be less precise."""
    nodes, weights = map(_wide, _gauss_rule(count))
    return jax.vmap(lambda u, weight: weight * integrand(u, *args))(nodes, weights).sum(0)


def _erf(x: Any) -> Any:
    return jax.lax.erf(_wide(x))


def _Phi(z: Any) -> Any:
    return jax.lax.erfc(_wide(-_ROOT_HALF * z)) / 2


def _Phi_inv(p: Any) -> Any:
    return ndtri(_wide(p))


def _hypot(*legs: Any) -> Any:
    return reduce(jnp.hypot, map(_wide, legs))


def _loggamma(x: Any) -> Any:
    """log(|gamma(x)|). JAX's own misses the zeros at 1 and 2."""
    return jnp.where((x == 1) | (x == 2), 0.0, jax.lax.lgamma(_wide(x)))


def _digamma(x: Any) -> Any:
    return jax.lax.digamma(_wide(x))
