"""The normal probability of a band, to a relative error even in the tails."""

import math
from typing import Any

import numpy as np

from derive.codegen.runtime.special.normal import _phi
from derive.codegen.runtime.torch.host.kernels import _Phi

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(12)
# Panel edges around each feature of the integrand, in units of that feature's width.
_RUNGS = np.array([-45, -32, -21, -13, -9, -6, -4, -2, 0, 2, 4, 6, 9, 13, 21, 32, 45.0])


def _bivariate(a: float, b: float, low: float, high: float) -> Any:
    """The integral of Phi(a + b u) phi(u) from low to high.

    Closed forms in Owen's T cancel in the tails. This sums positive terms, on Gauss-Legendre
    panels that close in on the joint peak, on the step of Phi and on the mass of phi.
    """
    if low > high:
        return -_bivariate(a, b, high, low)
    low, high = max(low, -40.0), min(high, 40.0)
    c = math.hypot(1, b)
    step = -a / b if b else 0.0
    features = [(-(a / c) * (b / c), 1 / c), (step, 1 / c), (0.0, 1.0)]
    edges = [np.array([low, high])]
    for centre, width in features:
        inside = min(max(centre, low), high)
        edges.append(inside + _RUNGS * width / (1 + abs(inside - centre) / width))
    beyond = min(max(step, low), high)
    edges.append(beyond + _RUNGS / (1 + abs(beyond)))
    cuts = np.unique(np.clip(np.concatenate(edges), low, high))
    halves = np.diff(cuts) / 2
    u = (cuts[:-1] + halves)[:, None] + halves[:, None] * _NODES
    return halves @ ((_Phi(a + b * u) * _phi(u)) @ _WEIGHTS)
