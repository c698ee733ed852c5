"""Checks of tensors, on their device. One that fails goes to the host, for NumPy's message."""

import math
import operator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from derive.codegen.runtime.numpy.inputs import _array as _host_array
from derive.codegen.runtime.numpy.inputs import _choice as _host_choice
from derive.codegen.runtime.numpy.inputs import _column as _host_column
from derive.codegen.runtime.numpy.inputs import _labels as _host_labels
from derive.codegen.runtime.numpy.inputs import _rows as _host_rows
from derive.codegen.runtime.numpy.inputs import _tensor as _host_tensor
from derive.codegen.runtime.numpy.inputs import _vector as _host_vector
from derive.codegen.runtime.numpy.inputs import _within as _host_within
from derive.codegen.runtime.torch.device import _instead_of, _placed
from derive.codegen.runtime.torch.guards import _anywhere


def _extremes(values: Tensor) -> list[float]:
    """The least and the greatest entry, or none of an empty tensor. NaN spreads to both."""
    return torch.stack(values.aminmax()).tolist() if values.numel() else []


def _all_finite(values: Tensor) -> bool:
    return all(map(math.isfinite, _extremes(values)))


def _is_column(values: Tensor) -> bool:
    return (values.ndim == 1 or values.shape[1:] == (1,)) and len(values) > 0


@_instead_of(_host_within)
def _within(name: str, value: Any, **limits: Any) -> Any:
    if not any(isinstance(x, Tensor) for x in (value, *limits.values())):
        return _host_within(name, value, **limits)
    tests = {"above": operator.gt, "at_least": operator.ge, "below": operator.lt}
    for word, end in limits.items():
        if _anywhere(~tests.get(word, operator.le)(_placed(value), _placed(end))):
            entries, *ends = (_placed(x).numpy(force=True) for x in (value, *limits.values()))
            entries = np.broadcast_arrays(entries, *ends)[0]
            _host_within(name, entries, **dict(zip(limits, ends, strict=True)))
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


@_instead_of(_host_vector)
def _vector(name: str, value: Tensor, **limits: Any) -> Tensor:
    if not (_is_column(value) and _all_finite(value)):
        _host_vector(name, value.numpy(force=True))
    return _within(name, value, **limits)


@_instead_of(_host_rows)
def _rows(name: str, value: Tensor, **limits: Any) -> Tensor:
    if not (value.ndim == 2 and value.numel() and _all_finite(value)):
        _host_rows(name, value.numpy(force=True))
    return _within(name, value, **limits)


@_instead_of(_host_tensor)
def _tensor(name: str, value: Tensor, axes: tuple[str, ...], **limits: Any) -> Tensor:
    if not (value.ndim == len(axes) and value.numel() and _all_finite(value)):
        _host_tensor(name, value.numpy(force=True), axes)
    return _within(name, value, **limits)


@_instead_of(_host_choice)
def _choice(name: str, value: Tensor, axis: str, length: int | None) -> Tensor:
    wide = value.double()
    valid = (wide >= 0) & (wide < (math.inf if length is None else length)) & (wide == wide.floor())
    if not (_is_column(value) and valid.all()):
        _host_choice(name, value.numpy(force=True), axis, length)
    return wide.reshape(-1)


@_instead_of(_host_labels)
def _labels(name: str, value: Tensor) -> Tensor:
    if not _is_column(value):
        _host_labels(name, value.numpy(force=True))
    if value.dtype != torch.bool:
        counts = torch.stack([(value == y).sum() for y in (0, -1, 1)]).tolist()
        if max(counts[:2]) + counts[2] != len(value):
            _host_labels(name, value.numpy(force=True))
    return value.reshape(-1) == 1
