"""Runs a formula where its data is: on NumPy views of CPU tensors, or on the tensors."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from derive.emit.runtime.formulas import _FORMULAS, _Formula
from derive.emit.runtime.numpy.inputs import _real_array
from derive.emit.runtime.torch.team import _together

# NumPy reads these devices' memory in place, and an operation costs it less than it costs PyTorch.
_HOST_DEVICES = ("cpu",)


def _device(formula: _Formula, arguments: Sequence[Any]) -> torch.device:
    """That of the first tensor of values. Labels and the like are brought to it."""
    for k in formula.values or formula.arrays:
        if isinstance(arguments[k], Tensor) and not arguments[k].is_cpu:
            return arguments[k].device
    return torch.device("cpu")


def _float_dtype(value: Any) -> torch.dtype | None:
    if isinstance(value, Tensor):
        return value.dtype if value.is_floating_point() else None
    return torch.float32 if getattr(value, "dtype", None) == np.float32 else None


def _dtypes(formula: _Formula, arguments: Sequence[Any]) -> list[torch.dtype]:
    """A result has the float dtype of the argument that it is like, or else the widest."""
    found = [_float_dtype(arguments[k]) for k in formula.values]
    single = torch.float32 in found and torch.float64 not in found
    widest = torch.float32 if single else torch.float64
    return [widest if k is None else _float_dtype(arguments[k]) or widest for k in formula.likes]


@np.errstate(all="ignore")
def _evaluate(name: str, arguments: Sequence[Any], group: Any) -> list[Tensor]:
    formula = _FORMULAS[name]
    device, dtypes = _device(formula, arguments), _dtypes(formula, arguments)
    if group is None and device.type in _HOST_DEVICES:
        results = formula.run(list(map(_on_host, formula.names, arguments)))
    else:
        with _together(device, group) as team:
            placed = [
                _on_device(formula.names[k], value, device, k in formula.values)
                if k in formula.arrays
                else _on_host(formula.names[k], value)
                for k, value in enumerate(arguments)
            ]
            numbers = [_real_array(key, x) for key, x in zip(formula.names, placed, strict=True)
                       if not isinstance(x, Tensor)]  # fmt: skip
            team.agree_on([name, *((x + 0.0).tolist() for x in numbers)])
            results = formula.run(placed)
    return [
        torch.scalar_tensor(x, dtype=dtype, device=device)
        if isinstance(x, float)
        else torch.as_tensor(x, dtype=dtype, device=device)
        for x, dtype in zip(results, dtypes, strict=True)
    ]


def _on_host(name: str, value: Any) -> Any:
    if not isinstance(value, Tensor):
        return value
    _require_dense_and_real(name, value)
    return value.numpy(force=True) if value.ndim else value.item()


def _on_device(name: str, value: Any, device: torch.device, widen: bool) -> Tensor:
    if not isinstance(value, Tensor):
        value = torch.from_numpy(_real_array(name, value).astype(np.float64))
    _require_dense_and_real(name, value)
    # Compared with -1, an unsigned label would wrap round.
    widen |= not value.is_signed() and value.dtype != torch.bool
    return value.detach().as_subclass(Tensor).to(device, torch.float64 if widen else None)


def _require_dense_and_real(name: str, value: Tensor) -> None:
    if value.is_complex():
        raise TypeError(f"{name} must be real, not complex")
    if value.layout != torch.strided or value.is_nested or value.is_quantized:
        raise TypeError(f"{name} must be an ordinary dense tensor")


def _placeholders(name: str, arguments: Sequence[Any]) -> list[Tensor]:
    """Empty tensors like the results, for tracing. Wrong shapes are refused when the code runs."""
    formula = _FORMULAS[name]
    given = {key: x.shape for key, x in zip(formula.names, arguments, strict=True)}
    device, results = _device(formula, arguments), []
    for shape, dtype in zip(formula.shapes, _dtypes(formula, arguments), strict=True):
        if shape is ...:
            size = torch.broadcast_tensors(*(arguments[k] for k in formula.arrays))[0].shape
        elif isinstance(shape, str):
            size = given[shape]
        else:
            size = torch.Size((*given[key], 1, 1)[axis] for key, axis in shape)
        results.append(torch.empty(size, dtype=dtype, device=device))
    return results
