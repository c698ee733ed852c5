"""Checks of tensors, on their device. One that fails goes to the host, for NumPy's message."""

import math
from typing import Any

import torch
from torch import Tensor

from derive.codegen.runtime.numpy.inputs import _array as _host_array
from derive.codegen.runtime.numpy.inputs import _column as _host_column
from derive.codegen.runtime.numpy.inputs import _labels as _host_labels
from derive.codegen.runtime.numpy.inputs import _within as _host_within
from derive.codegen.runtime.numpy.results import _UNDEFINED
from derive.codegen.runtime.numpy.results import _defined as _host_defined
from derive.codegen.runtime.numpy.results import _elementwise as _host_elementwise
from derive.codegen.runtime.torch.team import _instead_of, _team


def _extremes(values: Tensor) -> list[float]:
    """The least and the greatest entry, or none of an empty tensor. NaN spreads to both."""
    return torch.stack(values.aminmax()).tolist() if values.numel() else []


def _all_finite(values: Tensor) -> bool:
    return all(map(math.isfinite, _extremes(values)))


def _is_column(values: Tensor) -> bool:
    """One process's share of a batch may be empty."""
    shaped = values.ndim == 1 or values.shape[1:] == (1,)
    return shaped and (len(values) > 0 or _team().group is not None)


@_instead_of(_host_within)
def _within(name: str, value: Any, **limits: Any) -> Any:
    if any(isinstance(limit, Tensor) for limit in limits.values()):
        parts = torch.broadcast_tensors(*map(_team().tensor, (value, *limits.values())))
        entries, *ends = (part.numpy(force=True) for part in parts)
        _host_within(name, entries, **dict(zip(limits, ends, strict=True)))
    elif limits:
        for extreme in _extremes(value) if isinstance(value, Tensor) else [value]:
            _host_within(name, extreme, **limits)
    return value


@_instead_of(_host_array)
def _array(name: str, value: Tensor, **limits: Any) -> Tensor:
    if not _all_finite(value):
        _host_array(name, value.numpy(force=True))
    return _within(name, value, **limits)


@_instead_of(_host_column)
def _column(name: str, value: Tensor, scan: bool = True, **limits: Any) -> Tensor:
    if not (_is_column(value) and _all_finite(value)):
        _host_column(name, value.numpy(force=True))
    return _within(name, value, **limits)


@_instead_of(_host_labels)
def _labels(name: str, value: Tensor) -> Tensor:
    if not _is_column(value):
        _host_labels(name, value.numpy(force=True))
    if value.dtype == torch.bool:
        counts = [0, 0]
    else:
        counts = torch.stack([(value == y).sum() for y in (0, -1, 1)]).tolist()
        if max(counts[:2]) + counts[2] != len(value):
            _host_labels(name, value.numpy(force=True))
    if all(map(any, zip(*_team().share(counts[:2]), strict=True))):
        raise ValueError(f"{name} must be bool, 0/1 or -1/+1, but ranks differ: both 0 and -1")
    return value.reshape(-1) == 1


@_instead_of(_host_defined)
def _defined(array: Any) -> Any:
    if _team().tensor(array).isnan().any():
        raise ValueError(_UNDEFINED)
    return array


@_instead_of(_host_elementwise)
def _elementwise(value: Any, *arguments: Tensor) -> Tensor:
    return torch.broadcast_tensors(_team().tensor(_defined(value)), *arguments)[0].clone()
