"""The few things that each array library does in its own way. Single numbers go to the host."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from derive.codegen.runtime.numpy.tensors import _RUN
from derive.codegen.runtime.numpy.tensors import _argsort as _host_argsort
from derive.codegen.runtime.numpy.tensors import _as_indices as _host_as_indices
from derive.codegen.runtime.numpy.tensors import _as_numbers as _host_as_numbers
from derive.codegen.runtime.numpy.tensors import _counting as _host_counting
from derive.codegen.runtime.numpy.tensors import _cumulative_max as _host_cumulative_max
from derive.codegen.runtime.numpy.tensors import _dot as _host_dot
from derive.codegen.runtime.numpy.tensors import _dot_in_runs as _host_dot_in_runs
from derive.codegen.runtime.numpy.tensors import _filled as _host_filled
from derive.codegen.runtime.numpy.tensors import _largest as _host_largest
from derive.codegen.runtime.numpy.tensors import _matmul as _host_matmul
from derive.codegen.runtime.numpy.tensors import _overwritten as _host_overwritten
from derive.codegen.runtime.numpy.tensors import _permuted as _host_permuted
from derive.codegen.runtime.numpy.tensors import _picked as _host_picked
from derive.codegen.runtime.numpy.tensors import _positions as _host_positions
from derive.codegen.runtime.numpy.tensors import _scattered as _host_scattered
from derive.codegen.runtime.numpy.tensors import _search as _host_search
from derive.codegen.runtime.numpy.tensors import _sum as _host_sum
from derive.codegen.runtime.numpy.tensors import _sum_of_others as _host_sum_of_others
from derive.codegen.runtime.numpy.tensors import _wide as _host_wide
from derive.codegen.runtime.torch.device import _DEVICE, _LOCKSTEP, _instead_of, _placed


@_instead_of(_host_wide)
def _wide(value: Any) -> Any:
    if getattr(value, "ndim", 0) or (_LOCKSTEP.get() and isinstance(value, Tensor)):
        return value.double()
    return np.float64(float(value))


@_instead_of(_host_as_numbers)
def _as_numbers(entries: Tensor) -> Tensor:
    return entries.double() * 2 - 1 if entries.dtype == torch.bool else entries.double()


@_instead_of(_host_as_indices)
def _as_indices(positions: Any) -> Tensor:
    return _placed(positions).long()


@_instead_of(_host_counting)
def _counting(length: int) -> Tensor:
    return torch.arange(length, device=_DEVICE.get())


@_instead_of(_host_positions)
def _positions(length: int, start: int = 0) -> Tensor:
    return torch.arange(start, start + length, dtype=torch.float64, device=_DEVICE.get())


@_instead_of(_host_filled)
def _filled(shape: Any, value: float) -> Tensor:
    return torch.full(shape, value, dtype=torch.float64, device=_DEVICE.get())


@_instead_of(_host_permuted)
def _permuted(array: Tensor, *order: int) -> Tensor:
    return array.permute(order)


@_instead_of(_host_sum)
def _sum(terms: Tensor, axis: int, weight: float = 1.0) -> Any:
    return _wide((terms if weight == 1 else terms * weight).sum(axis))


@_instead_of(_host_sum_of_others)
def _sum_of_others(weights: Tensor, axis: int) -> Any:
    top = weights.floor()
    return _wide((top.sum(axis) - 1) + (weights - top).sum(axis))


@_instead_of(_host_picked)
def _picked(rows: Tensor, positions: Tensor) -> Tensor:
    return rows.gather(1, positions.long()[:, None])[:, 0]


@_instead_of(_host_overwritten)
def _overwritten(rows: Tensor, positions: Tensor, entries: Tensor) -> Tensor:
    return rows.scatter(1, positions.long()[:, None], entries[:, None])


@_instead_of(_host_largest)
def _largest(terms: Tensor, axis: int) -> Any:
    return _wide(terms.amax(axis))


@_instead_of(_host_dot)
def _dot(left: Tensor, right: Tensor) -> Any:
    return _wide(left @ right)


@_instead_of(_host_dot_in_runs)
def _dot_in_runs(left: Tensor, right: Tensor) -> Tensor:
    shape = left.shape[1:] + right.shape[1:]
    run = max(_RUN, min(shape)) if len(shape) > 1 else _RUN
    left, right = left.reshape(len(left), -1), right.reshape(len(right), -1)
    whole = len(left) // run * run
    first, second = (x[:whole].reshape(whole // run, run, x.shape[1]) for x in (left, right))
    return ((first.mT @ second).sum(0) + left[whole:].T @ right[whole:]).reshape(shape)


@_instead_of(_host_matmul)
def _matmul(left: Tensor, right: Tensor) -> Tensor:
    return left @ right


@_instead_of(_host_scattered)
def _scattered(values: Tensor, positions: Tensor, length: int) -> Tensor:
    return values.new_zeros((length, *values.shape[1:])).index_add_(0, positions.long(), values)


@_instead_of(_host_argsort)
def _argsort(keys: Tensor) -> Tensor:
    return keys.argsort()


@_instead_of(_host_search)
def _search(ascending: Tensor, values: Tensor, side: str) -> Tensor:
    return torch.searchsorted(ascending, values, side=side)


@_instead_of(_host_cumulative_max)
def _cumulative_max(values: Tensor) -> Tensor:
    return values.cummax(0).values
