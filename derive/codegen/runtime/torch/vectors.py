"""Weight vectors and feature matrices, as tensors. A team shares the rows and one vector."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from derive.codegen.runtime.numpy.vectors import _dot as _host_dot
from derive.codegen.runtime.numpy.vectors import _entries as _host_entries
from derive.codegen.runtime.numpy.vectors import _identity as _host_identity
from derive.codegen.runtime.numpy.vectors import _row_dots as _host_row_dots
from derive.codegen.runtime.numpy.vectors import _row_sum as _host_row_sum
from derive.codegen.runtime.numpy.vectors import _rows as _host_rows
from derive.codegen.runtime.numpy.vectors import _shaped_like as _host_shaped_like
from derive.codegen.runtime.numpy.vectors import _vector as _host_vector
from derive.codegen.runtime.torch.inputs import _all_finite, _array, _defined, _is_column
from derive.codegen.runtime.torch.team import _instead_of, _team


@_instead_of(_host_vector)
def _vector(name: str, value: Tensor) -> Tensor:
    if not (_is_column(value) and value.numel() and _all_finite(value)):
        _host_vector(name, value.numpy(force=True))
    if not all(torch.equal(other, value.flatten()) for other in _team().gather(value.flatten())):
        raise ValueError(f"{name} must be the same on every rank of the group")
    return value


@_instead_of(_host_rows)
def _rows(name: str, value: Tensor) -> Tensor:
    if not (value.ndim == 2 and value.shape[1] and _is_column(value[:, 0]) and _all_finite(value)):
        _host_rows(name, value.numpy(force=True))
    _team().agree_on(value.shape[1])
    return value


@_instead_of(_host_entries)
def _entries(vector: Tensor) -> Tensor:
    return vector.reshape(-1)


@_instead_of(_host_dot)
def _dot(first: Tensor, second: Tensor) -> Any:
    return np.float64((_entries(first) @ _entries(second)).item())


@_instead_of(_host_row_dots)
def _row_dots(name: str, rows: Tensor, vector: Tensor) -> Tensor:
    return _array(name, rows @ _entries(vector))


@_instead_of(_host_row_sum)
def _row_sum(weights: Tensor, rows: Tensor, columns: Tensor | None = None) -> Tensor:
    own = weights @ rows if columns is None else (rows.T * weights) @ columns
    total = torch.stack(_team().gather(own.reshape(-1))).sum(0).reshape(own.shape)
    return (total + total.T) / 2 if columns is rows else total


@_instead_of(_host_identity)
def _identity(vector: Tensor) -> Tensor:
    return torch.eye(len(vector), dtype=vector.dtype, device=vector.device)


@_instead_of(_host_shaped_like)
def _shaped_like(value: Tensor, like: Tensor) -> Tensor:
    return _defined(value).reshape(like.shape).clone()
