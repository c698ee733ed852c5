"""The quantile of a smoothed CDF, for tensors. The root finder itself runs on the host."""

import math
from fractions import Fraction

import numpy as np
import torch
from torch import Tensor

from derive.codegen.runtime.numpy.solvers import _Centre, _refine
from derive.codegen.runtime.numpy.solvers import _smooth_quantile as _host_smooth_quantile
from derive.codegen.runtime.torch.batches import _Class
from derive.codegen.runtime.torch.device import _instead_of


@_instead_of(_host_smooth_quantile)
def _smooth_quantile(
    column: Tensor, members: _Class, width: float, level: float, side: int
) -> _Centre:
    if not 0 < level < 1:
        raise ValueError(f"a mean of probabilities cannot reach {level}")
    if level > 0.5:
        level, side = 1 - level, -side
    values = members.read(column) * side
    wanted = Fraction(level) * members.size
    rank = math.ceil(wanted)
    top = values.topk(min(rank + 1, members.size), sorted=False).values
    lowest = top.topk(min(2, len(top)), largest=False).values.tolist()
    following, pivot = lowest[0], lowest[-1] if rank < members.size else lowest[0]
    scaled = ((values - pivot) / width).clamp(-1e300, 1e300)
    high = math.log(members.size - rank + 1) - math.log(wanted - rank + 1)
    if wanted < rank:
        low = math.log(rank - wanted) - math.log(wanted)
        start = min(max(0.0, low), high)
    else:  # on a plateau the root lies about midway to the next score
        gap = max((following - pivot) / width, -1e300)
        low, start = gap - math.log(rank) - 1, gap / 2
    shift = _refine(lambda shift: _imbalance(scaled - shift, wanted), low - 1, high + 1, start, 1)
    return _Centre(side * pivot, side * shift * float(width))


def _imbalance(distance: Tensor, wanted: Fraction) -> tuple[float, float]:
    """The log of (mass still missing / mass in excess), and its slope.

    Whole samples are counted apart from their tails. Where the count is just right only the tails
    decide, and they are taken in units of the largest, since all of them may underflow.
    """
    upper, size = distance > 0, distance.abs()
    surplus = int(upper.sum()) - wanted
    rest = size.sigmoid()
    tail = ((0 if surplus else size.min()) - size).exp() * rest
    sides = torch.stack([upper, ~upper]) * tail
    (missing, excess), (rise, fall) = torch.stack([sides.sum(1), sides @ rest]).tolist()
    missing = np.float64(missing + max(-surplus, 0))
    excess = np.float64(excess + max(surplus, 0))
    return np.log(missing) - np.log(excess), rise / missing + fall / excess
