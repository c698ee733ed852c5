"""Guards on intermediate tensors and on results."""

from typing import Any

import torch
from torch import Tensor

from derive.codegen.runtime.numpy.results import _UNDEFINED
from derive.codegen.runtime.numpy.results import _above as _host_above
from derive.codegen.runtime.numpy.results import _anywhere as _host_anywhere
from derive.codegen.runtime.numpy.results import _defined as _host_defined
from derive.codegen.runtime.numpy.results import _elementwise as _host_elementwise
from derive.codegen.runtime.numpy.results import _floored as _host_floored
from derive.codegen.runtime.numpy.results import _result as _host_result
from derive.codegen.runtime.numpy.results import _shaped_like as _host_shaped_like
from derive.codegen.runtime.torch.device import _LOCKSTEP, _instead_of, _placed, _when_in_lockstep


@_when_in_lockstep(_host_anywhere)
def _anywhere(holds: Any) -> bool:
    """Only for what is rare. It is noted, and taken not to hold."""
    _LOCKSTEP.get().failed.append(_placed(holds).bool().any())
    return False


@_when_in_lockstep(_host_floored)
def _floored(name: str, value: Any, floor: float, floor_name: str) -> Any:
    value = torch.fmax(_placed(value), _placed(floor))
    _anywhere(value <= 0)
    return value


@_when_in_lockstep(_host_above)
def _above(value: Any, floor: float) -> Any:
    return _placed(value > floor)


@_instead_of(_host_defined)
def _defined(array: Any) -> Any:
    if _anywhere(array != array):
        raise ValueError(_UNDEFINED)
    return array


@_instead_of(_host_elementwise)
def _elementwise(value: Any, *arguments: Tensor) -> Tensor:
    return torch.broadcast_tensors(_placed(_defined(value)), *arguments)[0].clone()


@_instead_of(_host_result)
def _result(value: Tensor) -> Tensor:
    return _defined(value).contiguous().clone()


@_instead_of(_host_shaped_like)
def _shaped_like(value: Tensor, like: Tensor) -> Tensor:
    return _result(value).reshape(like.shape)
