"""Root finders for tensors. The host steers a single root; those of a grid move in lockstep."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from derive.codegen.runtime.numpy.solvers import _EPS, _Centre
from derive.codegen.runtime.numpy.solvers import _refine as _host_refine
from derive.codegen.runtime.numpy.solvers import _smooth_quantile as _host_smooth_quantile
from derive.codegen.runtime.numpy.solvers import _solve as _host_solve
from derive.codegen.runtime.torch.batches import _Class
from derive.codegen.runtime.torch.device import _LOCKSTEP, _instead_of, _placed, _when_in_lockstep
from derive.codegen.runtime.torch.guards import _anywhere
from derive.codegen.runtime.torch.tensors import _wide


@_when_in_lockstep(_host_refine)
def _refine(f: Callable[[Any], Any], low: Any, high: Any, x: Any, unit: float) -> Any:
    lockstep = _LOCKSTEP.get()
    going, earlier, last = _placed(1).bool(), _placed(math.inf), _placed(math.inf)
    for _ in range(lockstep.steps):
        value, slope = map(_placed, f(x))
        lockstep.failed.append(going & value.isnan())
        low, high = torch.where(value < 0, x, low), torch.where(value < 0, high, x)
        step = torch.where((slope > 0) & (slope < math.inf), value / slope, math.inf)
        step = torch.where(value == 0, 0.0, step)
        newton, size = x - step, step.abs()
        close = size <= (2 * _EPS * x.abs()).clamp(min=1e-9 * unit)
        trusted = (low < newton) & (newton < high) & (size <= earlier / 2)
        narrow = high - low < 1e3 * torch.minimum(low.abs(), high.abs()).clamp(min=1)
        far = ((low.asinh() + high.asinh()) / 2).sinh()
        middle = torch.where(narrow, low + (high - low) / 2, far)
        following = torch.where(close | trusted, newton, middle)
        earlier, last, x = last, (following - x).abs(), torch.where(going, following, x)
        going = going & ~close & (low < x) & (x < high) & ~value.isnan()
    lockstep.unsettled.append(going)
    return x


@_when_in_lockstep(_host_solve)
def _solve(equation: Callable[[Any], Any], low: float, high: float) -> Any:
    lockstep, noted = _LOCKSTEP.get(), len(_LOCKSTEP.get().failed)
    if math.isinf(low):
        start = 0.0 if math.isinf(high) else high - 1.0
    else:
        start = low + 1.0 if math.isinf(high) else (low + high) / 2
    x = last = _placed(start)
    first = _placed(equation(x)[0])
    found, nearest = first == 0, {low: x, high: x}
    for power in (0, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1020)[: lockstep.steps // 2]:
        for end, inner in nearest.items():
            reach = math.copysign(2.0**power, end)
            probe = start + reach if math.isinf(end) else end + (start - end) / (1 + abs(reach))
            residual = equation(_placed(probe))[0] * first.sign()
            hit = ~found & (residual <= 0)
            x, last = torch.where(hit, probe, x), torch.where(hit, inner, last)
            found, nearest[end] = found | hit, torch.where(residual > 0, probe, inner)
    del lockstep.failed[noted:]  # a search that was watched would have stopped sooner
    lockstep.unsettled.append(~found)
    sign = torch.where((x > last) == (first < 0), 1, -1)
    ends = torch.minimum(last, x), torch.maximum(last, x)
    return _refine(lambda x: [sign * part for part in equation(x)], *ends, x, 0)


@_instead_of(_host_smooth_quantile)
def _smooth_quantile(column: Tensor, members: _Class, width: Any, level: Any, side: int) -> _Centre:
    if _anywhere((level <= 0) | (level >= 1) | (level != level)):
        raise ValueError(f"a mean of probabilities cannot reach {level}")
    level, count, values = _placed(level), members.size, members.read(column)
    sign, level = torch.where(level > 0.5, -side, side), torch.minimum(level, 1 - level)
    whole = (level * count).round()
    spare = _spare(whole, level, count)
    rank = whole + (spare < 0)

    # The root is sought in widths above the pivot, the sample that completes the wanted mass.
    places = torch.stack([rank - 1, rank]).nan_to_num().clamp(0, count - 1).long()
    places = torch.where(sign > 0, count - 1 - places, places)
    pivot, following = sign * values.sort().values.index_select(0, places)
    scaled = ((sign * values - pivot) / width).clamp(-1e300, 1e300)
    gap = ((following - pivot) / width).clamp(min=-1e300)
    high = (count - rank + 1).log() - (whole - rank + 1 - spare).log()
    low = (rank - whole + spare).log() - (level * count).log()
    # With nothing to spare there is a plateau, and the root lies about midway to the next score.
    start = torch.where(spare == 0, gap / 2, torch.minimum(low.clamp(min=0), high))
    low = torch.where(spare == 0, gap - rank.log() - 1, low)

    def imbalance(shift: Any) -> Any:
        """The log of (mass still missing / mass in excess), and its slope.

        Whole samples are counted apart from their tails. Where the count is just right only the
        tails decide, and they are taken in units of the largest, since all of them may underflow.
        """
        upper, distance = scaled > shift, (scaled - shift).abs()
        surplus, rest = upper.sum() - whole + spare, distance.sigmoid()
        tails = (distance.min() * (surplus == 0) - distance).exp() * rest
        sides = torch.stack([upper, ~upper]) * tails
        masses = sides.sum(1) + torch.stack([-surplus, surplus]).clamp(min=0)
        missing, excess = masses.log()
        return _together(missing - excess, ((sides * rest).sum(1) / masses).sum())

    low, high, start, pivot, sign = _together(low - 1, high + 1, start, pivot, sign.double())
    shift = _refine(imbalance, low, high, start, 1)
    return _Centre(_wide(sign * pivot), _wide(sign * shift * width))


def _spare(whole: Tensor, level: Tensor, count: int) -> Tensor:
    """whole - level * count, where the product is not rounded: it is made of exact halves."""
    stretched = level * (2.0**27 + 1)
    head, millions = stretched - (stretched - level), count >> 26 << 26
    return whole - head * millions - head * (count - millions) - (level - head) * count


def _together(*numbers: Tensor) -> Any:
    """On the host after one read, unless they are to stay on the device."""
    return numbers if _LOCKSTEP.get() else torch.stack(numbers).tolist()
