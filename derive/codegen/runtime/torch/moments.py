"""Class moments of tensors, and polynomials in the standardised score."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from derive.codegen.runtime.numpy.moments import _LARGEST_SCORE
from derive.codegen.runtime.numpy.moments import _gap as _host_gap
from derive.codegen.runtime.numpy.moments import _moments as _host_moments
from derive.codegen.runtime.numpy.polynomials import _by_class as _host_by_class
from derive.codegen.runtime.numpy.polynomials import _polynomial as _host_polynomial
from derive.codegen.runtime.torch.batches import _Class, _put
from derive.codegen.runtime.torch.device import _instead_of, _when_in_lockstep
from derive.codegen.runtime.torch.guards import _defined
from derive.codegen.runtime.torch.inputs import _extremes
from derive.codegen.runtime.torch.kernels import _where


class _DeviceMoments(NamedTuple):
    """The mean is also held as pivot + rest: a float near it, and what that leaves out."""

    mean: float
    pivot: float
    rest: float
    std: float
    members: _Class


@_instead_of(_host_moments)
def _moments(name: str, column: Tensor, *classes: _Class) -> list[_DeviceMoments]:
    found = (map(np.float64, _own_moments(name, members.read(column))) for members in classes)
    return [
        _DeviceMoments(pivot + rest, pivot, rest, std, members)
        for (pivot, rest, std), members in zip(found, classes, strict=True)
    ]


def _own_moments(name: str, values: Tensor) -> list[float]:
    """The pivot, rest and standard deviation."""
    low, high = _extremes(values)
    largest = max(-low, high)
    if largest > _LARGEST_SCORE:
        raise ValueError(f"{name} must not exceed {_LARGEST_SCORE} in size, but reach {largest}")
    if low == high:
        return [low, 0.0, 0.0]
    # Scaling by a power of two is exact, and keeps the squares in range.
    unit = 2.0 ** max(math.frexp(largest)[1], -1000)
    scaled = values / unit
    pivot = scaled.mean()
    pivot += (scaled - pivot).mean()
    rest = scaled.sub_(pivot).mean()
    std = scaled.sub_(rest).square_().mean().sqrt()
    return [unit * x for x in torch.stack([pivot, rest, std]).tolist()]


@_when_in_lockstep(_host_gap)
def _gap(first: Any, second: Any) -> Any:
    return (first.pivot - second.pivot) + (first.rest - second.rest)


@_instead_of(_host_polynomial)
def _polynomial(
    moments: _DeviceMoments, scale: float, weight: float, coefficients: tuple[Any, ...]
) -> tuple[Any, ...]:
    # Far in a tail the weight is zero, and a coefficient may have overflowed.
    return moments, scale, weight, [_where(weight != 0, x, 0.0) for x in coefficients]


@_instead_of(_host_by_class)
def _by_class(column: Tensor, *pieces: tuple[Any, ...]) -> Tensor:
    result = column.new_zeros(len(column))
    for moments, scale, weight, coefficients in pieces:
        members = moments.members
        t = (members.read(column) - moments.pivot).sub_(moments.rest) / scale
        values = torch.zeros_like(t) + coefficients[-1]
        for coefficient in coefficients[-2::-1]:
            values = values * t + coefficient
        values = values * weight
        result = result + (values if members.indices is None else _put(values, members))
    return _defined(result).reshape(column.shape)
