"""Class moments and polynomials in them, with passes in the scores' own precision.

A class is singled out by multiplying with ones and zeros, which is several times quicker than
`torch.where` or indexing.
"""

import math
from typing import Any

import torch
from torch import Tensor

from derive.codegen.runtime.shared.moments import _LARGEST_SCORE, _Moments, _Polynomial
from derive.codegen.runtime.torch.primitives import _RUN, _floats, _require

# Up to so many samples, it is the number of operations that takes the time, not their size.
_SMALL_BATCH = 2**15


def _moments(name: str, column: Tensor, *classes: Any) -> list[_Moments]:
    """Each class's mean and standard deviation (divisor n)."""
    values = _floats(column.flatten())
    masks = [x.mask if hasattr(x, "mask") else torch.ones_like(values) > 0 for x in classes]
    is_small = type(values) is Tensor and len(values) <= _SMALL_BATCH
    stacks = [torch.stack(masks)] if is_small else [mask[None] for mask in masks]
    return [moments for stack in stacks for moments in _stacked_moments(name, values, stack)]


def _stacked_moments(name: str, values: Tensor, masks: Tensor) -> list[_Moments]:
    floats, inside = torch.finfo(values.dtype), masks.to(values.dtype)
    size, own = inside.sum(1, True), values * inside
    largest, limit = own.abs().amax(1, True), _LARGEST_SCORE if floats.bits == 64 else 1e36
    _require((overall := largest.amax()) < math.inf, f"{name} must be finite")
    _require(overall <= limit, f"{name} must not exceed {limit} in size")
    pivot, unit = own.div_(size).sum(1, True), largest.clamp(min=floats.tiny)
    deviations = (values - pivot).mul_(inside).div_(unit)  # no square then leaves the floats' range
    rest = deviations.sum(1, True) / size
    squares = deviations.mul_(deviations).sum(1, True) / size
    variance = squares - rest * rest
    # In a constant class, the deviations are nothing but the pivot's error.
    std = torch.where(variance > squares * floats.eps**0.5, variance, squares - squares).sqrt()
    numbers = torch.cat([pivot, rest * unit, std * unit], 1).to(_RUN.get().wide)
    each = iter(numbers.flatten().unbind())
    return [_Moments(next(each), next(each), next(each), row) for row in inside.unbind()]


def _by_class(column: Tensor, *pieces: _Polynomial) -> Tensor:
    """Each sample's value under its class's polynomial."""
    values, result = _floats(column.flatten()), None
    for (pivot, rest, _, inside), scale, weight, coefficients in pieces:
        *lower, total = (_times_weight(_floats(weight), x) for x in coefficients)
        t = (values - pivot).mul_(inside).sub_(rest) / scale
        for coefficient in reversed(lower):
            total = torch.addcmul(coefficient, total, t)
        result = total * inside if result is None else torch.addcmul(result, total, inside)
    return _floats(result)


def _times_weight(weight: Tensor, coefficient: Any) -> Tensor:
    """Far in a tail the weight is zero, and a coefficient may have overflowed."""
    if isinstance(coefficient, Tensor):
        return torch.where(weight.bool(), weight * coefficient, weight)
    return weight if coefficient == 1 else weight * coefficient
