"""Class moments and polynomials in them, with passes in the scores' own precision.

A class is singled out by multiplying with ones and zeros, which is several times quicker than
`torch.where` or indexing.
"""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor

from derive.codegen.runtime.shared.moments import _LARGEST_SCORE, _Moments, _Polynomial
from derive.codegen.runtime.torch.primitives import _RUN, _floats, _require

# Up to so many samples, it is the number of operations that takes the time, not their size.
_SMALL_BATCH = 2**15


class _Deviations(NamedTuple):
    """Of a class's scores from its pivot, in `unit`s. They are 0 where `inside` is."""

    inside: Tensor
    values: Tensor
    mean: Tensor
    unit: Tensor


def _moments(name: str, column: Tensor, *classes: Any) -> list[_Moments]:
    """Each class's mean and standard deviation (divisor n)."""
    values = _floats(column.flatten())
    masks = [x.mask if hasattr(x, "mask") else torch.ones_like(values) > 0 for x in classes]
    if type(values) is Tensor and len(values) <= _SMALL_BATCH:
        return _stacked_moments(name, values, torch.stack(masks))
    return [_stacked_moments(name, values, mask[None])[0] for mask in masks]


def _stacked_moments(name: str, values: Tensor, masks: Tensor) -> list[_Moments]:
    floats = torch.finfo(values.dtype)
    inside = masks.char().to(values.dtype)  # three times as quick as in one step
    share, own = inside.sum(1, True).reciprocal(), values * inside
    largest, limit = own.abs().amax(1, True), _LARGEST_SCORE if floats.bits == 64 else 1e36
    _require((overall := largest.amax()) < math.inf, f"{name} must be finite")
    _require(overall <= limit, f"{name} must not exceed {limit} in size")
    pivot, unit = (own * share).sum(1, True), largest.clamp(min=floats.tiny)
    # In these units, no square leaves the range of floats.
    deviations = torch.addcmul(own, inside, -pivot).mul_(unit.reciprocal())
    rest, squares = deviations.sum(1, True) * share, deviations.square().sum(1, True) * share
    variance = squares - rest * rest
    # In a constant class, the deviations are nothing but the pivot's error.
    std = torch.where(variance > squares * floats.eps**0.5, variance, squares - squares).sqrt()
    figures = torch.cat([pivot, rest * unit, std * unit, rest, unit], 1).to(_RUN.get().wide)
    each, found = figures.flatten().unbind(), []
    for k, rows in enumerate(zip(inside.unbind(), deviations.unbind(), strict=True)):
        pivot, rest, std, mean, unit = each[5 * k : 5 * k + 5]
        found.append(_Moments(pivot, rest, std, _Deviations(*rows, mean, unit)))
    return found


def _by_class(column: Tensor, *pieces: _Polynomial) -> Tensor:
    """Each sample's value under its class's polynomial."""
    result = _evaluated(pieces[0]) * pieces[0].moments.members.inside
    for piece in pieces[1:]:
        result = torch.addcmul(result, _evaluated(piece), piece.moments.members.inside)
    return _floats(result)


def _evaluated(piece: _Polynomial) -> Tensor:
    _, deviations, mean, unit = piece.moments.members
    *lower, total = (_times_weight(_floats(piece.weight), x) for x in piece.coefficients)
    stretch = (unit / piece.scale).clamp(max=torch.finfo(deviations.dtype).max / 4)  # a tiny floor
    t = torch.addcmul(-mean * stretch, deviations, stretch)
    for coefficient in reversed(lower):
        total = torch.addcmul(coefficient, total, t)
    return total


def _times_weight(weight: Tensor, coefficient: Any) -> Tensor:
    """Far in a tail the weight is zero, and a coefficient may have overflowed."""
    if isinstance(coefficient, Tensor):
        return torch.where(weight.bool(), weight * coefficient, weight)
    return weight if coefficient == 1 else weight * coefficient
