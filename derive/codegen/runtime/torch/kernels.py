"""What the kernels of special functions are built from. Single numbers stay with NumPy."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import torch
from torch import Tensor

from derive.codegen.runtime.numpy.kernels import _CHUNK, _ROOT_HALF, _gauss_rule
from derive.codegen.runtime.numpy.kernels import _converge as _host_converge
from derive.codegen.runtime.numpy.kernels import _erf as _host_erf
from derive.codegen.runtime.numpy.kernels import _floats as _host_floats
from derive.codegen.runtime.numpy.kernels import _gauss as _host_gauss
from derive.codegen.runtime.numpy.kernels import _hypot as _host_hypot
from derive.codegen.runtime.numpy.kernels import _patched as _host_patched
from derive.codegen.runtime.numpy.kernels import _Phi as _host_Phi
from derive.codegen.runtime.numpy.kernels import _Phi_inv as _host_Phi_inv
from derive.codegen.runtime.numpy.results import _times_log as _host_times_log
from derive.codegen.runtime.numpy.results import _where as _host_where
from derive.codegen.runtime.torch.device import _DEVICE, _LOCKSTEP, _placed, _when_in_lockstep


def _for_tensors(host: Callable[..., Any]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Decorates what is called in place of NumPy's `host` if some argument is a tensor."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        def either(*args: Any) -> Any:
            if _DEVICE.get() is None:
                return host(*args)
            if Tensor in map(type, args):
                return function(*(_placed(x) if np.isscalar(x) else x for x in args))
            result = host(*args)  # a number can multiply a tensor, and an array cannot
            return result[()] if isinstance(result, np.ndarray) else result

        return either

    return decorate


class _Elementary:
    """The functions that NumPy and PyTorch have under one name."""

    def __getattr__(self, name: str) -> Callable[..., Any]:
        vars(self)[name] = _for_tensors(getattr(np, name))(getattr(torch, name))
        return vars(self)[name]


_xp = _Elementary()


@_for_tensors(_host_where)
def _where(condition: Tensor, chosen: Tensor, otherwise: Tensor) -> Tensor:
    return torch.where(condition.bool(), chosen, otherwise)


@_for_tensors(_host_times_log)
def _times_log(weight: Tensor, logarithm: Tensor) -> Tensor:
    return torch.where((weight == 0) & logarithm.isinf(), 0.0, weight * logarithm)


@_for_tensors(_host_hypot)
def _hypot(*legs: Tensor) -> Tensor:
    return reduce(torch.hypot, legs)


@_for_tensors(_host_floats)
def _floats(x: Tensor) -> Tensor:
    return x.double()


def _patched(values: Any, mask: Any, function: Callable[..., Any], *args: Any) -> Any:
    if not isinstance(values, Tensor):
        return _host_patched(values, mask, function, *args)
    is_needed = _LOCKSTEP.get() or torch.as_tensor(mask).any()
    return _where(mask, function(*args), values) if is_needed else values


@_when_in_lockstep(_host_converge)
def _converge(step: Callable[..., Any], state: Any, *args: Any) -> Any:
    for _ in range(_LOCKSTEP.get().steps):
        state, unsettled = step(state, *args)
    _LOCKSTEP.get().unsettled.append(_placed(unsettled).bool().any())
    return state


def _gauss(integrand: Callable[..., Any], count: int, *args: Any) -> Any:
    tensors = [x for x in args if isinstance(x, Tensor)]
    if not tensors:
        return _host_gauss(integrand, count, *args)
    like = torch.broadcast_tensors(*tensors)[0]
    nodes, weights = (_placed(x).reshape(-1, *[1] * like.ndim) for x in _gauss_rule(count))
    at_once = max(1, 256 * _CHUNK // max(1, like.numel()))
    parts = zip(nodes.split(at_once), weights.split(at_once), strict=True)
    return sum((weight * integrand(u, *args)).sum(0) for u, weight in parts)


@_for_tensors(_host_erf)
def _erf(x: Tensor) -> Tensor:
    return x.erf()


@_for_tensors(_host_Phi)
def _Phi(z: Tensor) -> Tensor:
    return (-_ROOT_HALF * z).erfc() / 2  # torch.special.ndtr is 0 from z = -8.4 down


@_for_tensors(_host_Phi_inv)
def _Phi_inv(p: Tensor) -> Tensor:
    return torch.special.ndtri(p)


def _through_torch(function: Callable[[Tensor], Tensor], x: Any) -> Any:
    """For what NumPy lacks."""
    if isinstance(x, Tensor):
        return function(x.double())
    return function(torch.from_numpy(np.array(x, np.float64))).numpy()[()]


def _loggamma(x: Any) -> Any:
    """log(|gamma(x)|)."""
    return _through_torch(torch.lgamma, x)


def _digamma(x: Any) -> Any:
    return _through_torch(torch.digamma, x)
