"""The normal probability of a band, with a fixed number of panels."""

from typing import Any

import jax.numpy as jnp

from derive.codegen.runtime.jax.guards import _wide
from derive.codegen.runtime.jax.kernels import _gauss, _Phi
from derive.codegen.runtime.numpy.bivariate import _RUNGS
from derive.codegen.runtime.special.normal import _phi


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
    widths = jnp.diff(cuts)

    def integrand(u: Any, left: Any, width: Any) -> Any:
        return _Phi(a + b * (left + u * width)) * _phi(left + u * width)

    panels = _gauss(integrand, 12, cuts[:-1], widths)
    return jnp.where(start > end, -1, 1) * (widths * panels).sum()
