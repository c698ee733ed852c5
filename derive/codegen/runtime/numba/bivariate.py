"""The normal probability of a band, by the same panels as the array targets."""

import math
from typing import Any

import numpy as np

from derive.codegen.runtime.numba.compiling import _inline, _routine
from derive.codegen.runtime.numba.kernels import _gauss, _Phi
from derive.codegen.runtime.numba.ordering import _descending
from derive.codegen.runtime.shared.bivariate import _PANEL_NODES, _RUNGS
from derive.codegen.runtime.special.normal import _phi


@_routine
def _panel_edges(a: float, b: float, low: float, high: float) -> Any:
    """They close in on the joint peak, on the step of Phi and on the mass of phi."""
    c, step = math.hypot(1.0, b), -a / b if b else 0.0
    beyond = min(max(step, low), high)
    centres, widths = (-(a / c) * (b / c), step, 0.0, beyond), (1 / c, 1 / c, 1.0, 1.0)
    edges = np.empty(4 * len(_RUNGS) + 2)
    edges[-2], edges[-1] = low, high
    for k in range(4):
        inside = min(max(centres[k], low), high)
        distance = abs(inside - centres[k]) / widths[k] if k < 3 else abs(beyond)
        for j in range(len(_RUNGS)):
            edge = inside + _RUNGS[j] * widths[k] / (1 + distance)
            edges[k * len(_RUNGS) + j] = min(max(edge, low), high)
    return edges


@_inline
def _on_panel(u: float, a: float, b: float, left: float, width: float) -> float:
    return _Phi(a + b * (left + u * width)) * _phi(left + u * width)


@_routine
def _bivariate(a: float, b: float, low: float, high: float) -> Any:
    """The integral of Phi(a + b u) phi(u) from low to high, as a sum of positive terms."""
    start, stop = np.float64(low), np.float64(high)
    sign, start, stop = (-1.0, stop, start) if start > stop else (1.0, start, stop)
    edges = _panel_edges(np.float64(a), np.float64(b), max(start, -40.0), min(stop, 40.0))
    order, total = _descending(edges), 0.0
    for k in range(1, len(order)):
        left, width = edges[order[k]], edges[order[k - 1]] - edges[order[k]]
        if width:
            total += width * _gauss(_on_panel, _PANEL_NODES, a, b, left, width)
    return sign * total
