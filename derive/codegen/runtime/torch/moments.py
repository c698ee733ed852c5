"""Class moments and polynomials in them, with passes in the scores' own precision.

A class is singled out by multiplying with ones and zeros, which is several times quicker than
`torch.where` or indexing.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from derive.codegen.runtime.shared.moments import _LARGEST_SCORE, _Moments, _Polynomial
from derive.codegen.runtime.torch.numbers import _single
from derive.codegen.runtime.torch.primitives import _floats, _require


class _Deviations(NamedTuple):
    """Of a class's scores from its pivot, in `unit`s. They are 0 where `inside` is."""

    inside: Tensor
    values: Tensor
    mean: Any
    unit: Any


def _moments(name: str, column: Tensor, *classes: Any) -> list[_Moments]:
    """Each class's mean and standard deviation (divisor n). It checks that `column` is finite."""
    values, found = _floats(column.flatten()), []
    parts = [
        (x.mask.to(values.dtype) if hasattr(x, "mask") else torch.ones_like(values), x.size)
        for x in classes
    ]
    centred: list[Any] = [type(n) is np.float64 and _unscaled(values, x, n) for x, n in parts]
    centred = centred if all(centred) else _scaled(name, values, parts)
    for (inside, size), (deviations, unit, pivot, square) in zip(parts, centred, strict=True):
        rest = _single(deviations.sum()) / size
        variance = square - rest * rest
        # In a constant class, the deviations are nothing but the pivot's error.
        std = abs(variance * (variance > square * torch.finfo(values.dtype).eps ** 0.5)) ** 0.5
        members = _Deviations(inside, deviations, rest, unit)
        found.append(_Moments(pivot, rest * unit, std * unit, members))
    return found


def _scaled(name: str, values: Tensor, parts: list[Any]) -> list[Any]:
    """For each class: deviations in a unit that keeps squares in range, it, pivot, mean square."""
    floats, owns = torch.finfo(values.dtype), [values * inside for inside, _ in parts]
    limit = _LARGEST_SCORE if floats.bits == 64 else 1e36
    means = [(own / size).sum() for own, (_, size) in zip(owns, parts, strict=True)]
    # Stacked, they are all found in one of a compiler's passes.
    pivots, units = torch.stack(means + [own.abs().amax() for own in owns]).chunk(2)
    _require((largest := _single(units.amax())) < math.inf, f"{name} must be finite")
    _require(largest <= limit, f"{name} must not exceed {limit} in size")
    found = []
    for (inside, size), pivot, unit in zip(
        parts, pivots, units.clamp(min=floats.tiny), strict=True
    ):
        own = torch.addcmul(owns.pop(0), inside, pivot, value=-1).div_(unit)
        found.append((own, _single(unit), _single(pivot), _single((own * own).sum()) / size))
    return found


def _unscaled(values: Tensor, inside: Tensor, size: Any) -> Any:
    """The same for one class in fewer passes, if its squares turn out to need no unit."""
    own = values * inside
    pivot = _single(own.sum()) / size
    pivot = np.float64(np.float32(pivot)) if values.itemsize == 4 else pivot
    square = _single((own.sub_(inside, alpha=pivot) * own).sum()) / size
    return (own, 1.0, pivot, square) if 1e-25 < square < 1e25 else None


def _by_class(column: Tensor, *pieces: _Polynomial) -> Tensor:
    """Each sample's value under its class's polynomial."""
    (first, factor), *others = (term for piece in pieces for term in _terms(piece))
    result = first * factor
    for array, factor in others:
        if isinstance(factor, Tensor):
            result = torch.addcmul(result, array, factor)
        else:
            result.add_(array, alpha=factor)
    return _floats(result)


def _terms(piece: _Polynomial) -> list[tuple[Tensor, Any]]:
    """Arrays with their factors, which add up to the piece in its class and to 0 outside it."""
    inside, deviations, mean, unit = piece.moments.members
    factors = [_times_weight(piece.weight, x) for x in piece.coefficients]
    stretch, most = unit / piece.scale, torch.finfo(inside.dtype).max / 4
    if len(factors) == 2 and type(offset := factors[0] - factors[1] * stretch * mean) is np.float64:
        if abs(offset) + abs(slope := factors[1] * stretch) < most:
            return [(inside, offset), (deviations, slope)]
    stretch = _floats(stretch).clamp(max=most)  # a floor may be tiny
    # Unless they are stored, a compiler works them out again for each sample.
    stored = torch.stack([stretch, -mean * stretch, *map(_floats, factors)]).to(inside.dtype)
    stretch, offset, *lower, total = stored.unbind()
    t = torch.addcmul(offset, deviations, stretch)
    for coefficient in reversed(lower):
        total = torch.addcmul(coefficient, total, t)
    return [(inside, total)]


def _times_weight(weight: Any, coefficient: Any) -> Any:
    """Far in a tail the weight is zero, and a coefficient may have overflowed."""
    product = weight * coefficient
    if isinstance(product, Tensor):
        return torch.where(_floats(weight).bool(), product, 0.0)
    return product if weight else weight
