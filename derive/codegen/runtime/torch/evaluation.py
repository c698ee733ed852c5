"""Runs a formula where its data is: on NumPy views of CPU tensors, or on the tensors."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from derive.codegen.runtime.formulas import _FORMULAS, _Formula
from derive.codegen.runtime.numpy.inputs import _real_array
from derive.codegen.runtime.torch.cpu import _TERM_TYPE
from derive.codegen.runtime.torch.device import _placed, _running_on

# NumPy reads a CPU tensor in place, and is quicker there. Checks turn this off, to take the route
# of other devices.
_CPU_BY_NUMPY = True
_CPU = torch.device("cpu")


def _device(formula: _Formula, arguments: Sequence[Any]) -> torch.device:
    """That of the values. Labels and the like are brought to it."""
    for k in formula.values or formula.arrays:
        if isinstance(arguments[k], Tensor) and not arguments[k].is_cpu:
            return arguments[k].device
    return _CPU


def _singles(formula: _Formula, arguments: Sequence[Any]) -> list[bool]:
    """Whether each result is float32: as the argument that it is like, or else as all floats."""
    single = {}
    for k in formula.values:
        dtype = getattr(arguments[k], "dtype", None)
        if isinstance(dtype, torch.dtype):
            if dtype.is_floating_point:
                single[k] = dtype.itemsize < 8
        elif isinstance(dtype, np.dtype) and dtype.kind == "f":
            single[k] = dtype.itemsize < 8
    every = bool(single) and all(single.values())
    return [every if k is None else single.get(k, False) for k in formula.likes]


@np.errstate(all="ignore")
def _evaluate(name: str, arguments: Sequence[Any]) -> list[Tensor]:
    formula = _FORMULAS[name]
    device, singles = _device(formula, arguments), _singles(formula, arguments)
    if device is _CPU and _CPU_BY_NUMPY:
        token = _TERM_TYPE.set(formula.stable and (np.float32 if all(singles) else np.float64))
        try:
            results = formula.run(list(map(_on_host, formula.names, arguments)))
        finally:
            _TERM_TYPE.reset(token)
        return [
            torch.from_numpy(np.asarray(x, np.float32 if single else np.float64))
            for x, single in zip(results, singles, strict=True)
        ]
    sizes = (x.numel() for x in arguments if isinstance(x, Tensor))
    with _running_on(device, max([1, *sizes])):
        moved = [
            _on_device(key, value, device, widen=k in formula.values)
            if k in formula.arrays
            else _on_host(key, value)
            for k, (key, value) in enumerate(zip(formula.names, arguments, strict=True))
        ]
        results = formula.run(moved)
        wide = list(map(_placed, results))
    return [x.float() if single else x for x, single in zip(wide, singles, strict=True)]


def _on_host(name: str, value: Any) -> Any:
    if not isinstance(value, Tensor):
        return value
    try:
        array = value.numpy()
    except (TypeError, RuntimeError):
        _require_dense_and_real(name, value)
        array = value.numpy(force=True)
    return array if array.ndim else array[()]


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
    shapes = [getattr(value, "shape", ()) for value in arguments]
    device, results = _device(formula, arguments), []
    for k, single in enumerate(_singles(formula, arguments)):
        size = torch.broadcast_shapes(*shapes) if formula.elementwise else formula.shape(k, shapes)
        dtype = torch.float32 if single else torch.float64
        results.append(torch.empty(size, dtype=dtype, device=device))
    return results
