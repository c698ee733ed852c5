"""Class moments of tensors, merged across a team, and polynomials in the standardised score."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from derive.codegen.runtime.numpy.moments import _LARGEST_SCORE
from derive.codegen.runtime.numpy.moments import _moments as _host_moments
from derive.codegen.runtime.numpy.polynomials import _by_class as _host_by_class
from derive.codegen.runtime.numpy.polynomials import _polynomial as _host_polynomial
from derive.codegen.runtime.torch.batches import _Share
from derive.codegen.runtime.torch.inputs import _defined, _extremes
from derive.codegen.runtime.torch.team import _instead_of, _team


class _TeamMoments(NamedTuple):
    """The mean is also held as pivot + rest: the nearest float, and what that leaves out."""

    mean: float
    pivot: float
    rest: float
    std: float
    members: _Share


@_instead_of(_host_moments)
def _moments(name: str, column: Tensor, *classes: _Share) -> list[_TeamMoments]:
    own = [x for members in classes for x in _own_moments(name, members.read(column))]
    shares = _team().share(own)
    return [
        _pooled([share[4 * k : 4 * k + 4] for share in shares], members)
        for k, members in enumerate(classes)
    ]


def _own_moments(name: str, values: Tensor) -> list[float]:
    """The count, pivot, rest and standard deviation of one process's values."""
    low, high = _extremes(values) or (0.0, 0.0)
    largest = max(-low, high)
    if largest > _LARGEST_SCORE:
        raise ValueError(f"{name} must not exceed {_LARGEST_SCORE} in size, but reach {largest}")
    if low == high:
        return [len(values), low, 0.0, 0.0]
    # Scaling by a power of two is exact, and keeps the squares in range.
    unit = 2.0 ** max(math.frexp(largest)[1], -1000)
    scaled = values / unit
    pivot = scaled.mean()
    pivot += (scaled - pivot).mean()
    rest = scaled.sub_(pivot).mean()
    std = scaled.sub_(rest).square_().mean().sqrt()
    return [len(values), *(unit * x for x in torch.stack([pivot, rest, std]).tolist())]


def _pooled(shares: list[Sequence[float]], members: _Share) -> _TeamMoments:
    """The means are merged in exact arithmetic, so the split into shares costs no digits."""
    parts = [
        (Fraction(count) / members.size, Fraction(pivot) + Fraction(rest), std)
        for count, pivot, rest, std in shares
    ]
    mean = sum((weight * centre for weight, centre, _ in parts), Fraction(0))
    legs = [math.sqrt(w) * x for w, centre, std in parts for x in (std, float(centre - mean))]
    pivot = np.float64(float(mean))
    rest = float(mean - Fraction(pivot))
    return _TeamMoments(pivot, pivot, rest, np.float64(math.hypot(*legs)), members)


@_instead_of(_host_polynomial)
def _polynomial(
    moments: _TeamMoments, scale: float, weight: float, coefficients: tuple[Any, ...]
) -> tuple[Any, ...]:
    # Far in a tail the weight is zero, and a coefficient may have overflowed.
    return moments, scale, weight, coefficients if weight != 0 else (0.0,)


@_instead_of(_host_by_class)
def _by_class(column: Tensor, *pieces: tuple[Any, ...]) -> Tensor:
    result = column.new_empty(len(column))
    for moments, scale, weight, coefficients in pieces:
        members = moments.members
        t = (members.read(column) - moments.pivot).sub_(moments.rest).div_(scale)
        values = torch.full_like(t, coefficients[-1])
        for coefficient in coefficients[-2::-1]:
            values.mul_(t).add_(coefficient)
        result[... if members.indices is None else members.indices] = values.mul_(weight)
    return _defined(result).reshape(column.shape)
