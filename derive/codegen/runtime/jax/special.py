"""The logistic function and the normal distribution, accurate in both tails."""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import jax
import jax.numpy as jnp
from jax.scipy.special import ndtri

from derive.codegen.runtime.jax.guards import _wide
from derive.codegen.runtime.numpy.bivariate import _NODES, _RUNGS, _WEIGHTS
from derive.codegen.runtime.numpy.normal import _FAR, _FRACTION_TERMS, _ROOT_2PI, _ROOT_HALF


def _sigmoid(t: Any) -> Any:
    small = jnp.exp(-jnp.abs(t))
    return jnp.where(t >= 0, 1.0, small) / (1 + small)


def _log_sigmoid(t: Any) -> Any:
    return jnp.minimum(t, 0) - jnp.log1p(jnp.exp(-jnp.abs(t)))


def _sigmoid_slope(t: Any) -> Any:
    """sigmoid(t) * sigmoid(-t)."""
    small = jnp.exp(-jnp.abs(t))
    return small / jnp.square(1 + small)


def _log_sigmoid_slope(t: Any) -> Any:
    low = -jnp.abs(t)
    return low - 2 * jnp.log1p(jnp.exp(low))


def _log_cosh(x: Any) -> Any:
    size = jnp.abs(x)
    return jnp.where(size < 20, jnp.log1p(2 * jnp.sinh(size / 2) ** 2), size - math.log(2))


def _hypot(*legs: Any) -> Any:
    return reduce(jnp.hypot, map(_wide, legs))


def _erf(x: Any) -> Any:
    return jax.lax.erf(_wide(x))


def _Phi(z: Any) -> Any:
    return jax.lax.erfc(_wide(-_ROOT_HALF * z)) / 2


def _phi(z: Any, first: Any = 1.0, second: Any = 1.0) -> Any:
    """The density divided by two numbers, right even where the density alone underflows."""
    root = jnp.exp(-z * z / 4)
    return (root / first) * (root / second) / _ROOT_2PI


def _Phi_inv(p: Any) -> Any:
    return ndtri(_wide(p))


def _by_tail(z: Any, near: Callable[[Any], Any], far: Callable[[Any, Any], Any]) -> Any:
    """near(z), or in the lower tail far(z, z + phi(z) / Phi(z)), by Laplace's fraction."""
    x = jnp.maximum(-_wide(z), -_FAR)
    terms = _wide(jnp.arange(_FRACTION_TERMS, 0, -1))
    excess, _ = jax.lax.scan(lambda tail, k: (k / (x + tail), None), jnp.zeros_like(x), terms)
    return jnp.where(z < _FAR, far(z, excess), near(z))


def _log_Phi(z: Any) -> Any:
    """JAX's own is 3.5% off at 7.9."""

    def near(z: Any) -> Any:
        tail = _Phi(-abs(z))
        return jnp.where(z > 0, jnp.log1p(-tail), jnp.log(tail))

    return _by_tail(z, near, lambda z, excess: -z * (z / 2) - jnp.log(_ROOT_2PI * (excess - z)))


def _gauss(values: Any) -> Any:
    """The Gauss-Legendre sum along the last axis. A matrix product may run in low precision."""
    return (values * jnp.broadcast_to(_wide(_WEIGHTS), values.shape)).sum(-1)


def _nodes(middle: Any, half: Any) -> Any:
    middle, half = jnp.broadcast_arrays(_wide(middle), _wide(half))
    return middle[..., None] + jnp.tensordot(half, _wide(_NODES), 0, precision="highest")


def _Phi_between(low: Any, high: Any, width: Any) -> Any:
    """Phi(high) - Phi(low). `width` is high - low, which may be known better than they are."""
    middle = low + width / 2
    narrow = width / 2 * _gauss(_phi(_nodes(middle, width / 2)))
    wide = jnp.where(low + high > 0, _Phi(-low) - _Phi(-high), _Phi(high) - _Phi(low))
    return jnp.where(abs(width) * (1 + abs(middle)) < 1, narrow, wide)


def _phi_between(low: Any, high: Any, width: Any) -> Any:
    """phi(high) - phi(low), with `width` as above."""
    growth = -width * (low + width / 2)
    return jnp.where(abs(growth) < 1, _phi(low) * jnp.expm1(growth), _phi(high) - _phi(low))


def _bivariate(a: Any, b: Any, start: Any, end: Any) -> Any:
    """The integral of Phi(a + b u) phi(u) from start to end.

    Closed forms in Owen's T cancel in the tails. This sums positive terms, on Gauss-Legendre
    panels that close in on the joint peak, on the step of Phi and on the mass of phi.
    """
    a, b, rungs = _wide(a), _wide(b), _wide(_RUNGS)
    low, high = (jnp.clip(_wide(pick(start, end)), -40, 40) for pick in (jnp.minimum, jnp.maximum))
    c = jnp.hypot(1, b)
    step = jnp.where(b == 0, 0.0, -a / b)
    edges = [jnp.stack([low, high])]
    for centre, width in ((-(a / c) * (b / c), 1 / c), (step, 1 / c), (0.0, 1.0)):
        inside = jnp.clip(centre, low, high)
        edges.append(inside + rungs * width / (1 + abs(inside - centre) / width))
    beyond = jnp.clip(step, low, high)
    edges.append(beyond + rungs / (1 + abs(beyond)))
    cuts = jnp.sort(jnp.clip(jnp.concatenate(edges), low, high))
    halves = jnp.diff(cuts) / 2
    u = _nodes(cuts[:-1] + halves, halves)
    return jnp.where(start > end, -1, 1) * (halves * _gauss(_Phi(a + b * u) * _phi(u))).sum()
