"""The smoothed quantile, from a class's own scores."""

from typing import Any

import torch
from torch import Tensor

from derive.codegen.runtime.shared.solvers import _Centre, _refine, _require_reachable
from derive.codegen.runtime.torch.primitives import _floats

# Each of PyTorch's operations has a high fixed cost.
_NODES_AT_ONCE = 2**17


def _smooth_quantile(column: Tensor, members: Any, width: Any, level: Any, side: int) -> _Centre:
    """The t at which the members' mean of sigmoid(side * (column - t) / width) equals level."""
    level, values, count = _floats(level), _floats(column.flatten()), members.length
    values = members.take(values) if hasattr(members, "mask") else values
    _require_reachable(level)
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

    def imbalance(shift: Tensor) -> Any:
        """The log of (mass still missing / mass in excess), and its slope.

        Whole samples are counted apart from their tails. Where the count is just right only the
        tails decide, and they are taken in units of the largest, since all of them may underflow.
        """
        offsets = scaled - shift
        upper, distance = offsets.sign().relu_(), offsets.abs_()
        surplus, rest = upper.sum() - whole + spare, distance.sigmoid()
        tails = (distance.amin() * (surplus == 0) - distance).exp_().mul_(rest)
        sides = torch.stack([upper, 1 - upper]).mul_(tails)
        masses = sides.sum(1) + torch.stack([-surplus, surplus]).relu()
        missing, excess = masses.log()
        return missing - excess, (sides.mul_(rest).sum(1) / masses).sum()

    shift = _refine(imbalance, low - 1, high + 1, start, 1)
    return _Centre(sign * pivot, sign * shift * width)


def _spare(whole: Tensor, level: Tensor, count: int) -> Tensor:
    """whole - level * count, where the product is not rounded: it is made of exact halves."""
    stretched = level * (2.0**27 + 1)
    head, millions = stretched - (stretched - level), count >> 26 << 26
    return whole - head * millions - head * (count - millions) - (level - head) * count
