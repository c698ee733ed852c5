"""Functions of each entry of a tensor. Single numbers stay on the host, with NumPy."""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import torch
from torch import Tensor

from derive.codegen.runtime.numpy.bivariate import _NODES, _WEIGHTS
from derive.codegen.runtime.numpy.bivariate import _Phi_between as _host_Phi_between
from derive.codegen.runtime.numpy.bivariate import _phi_between as _host_phi_between
from derive.codegen.runtime.numpy.logistic import _log_cosh as _host_log_cosh
from derive.codegen.runtime.numpy.logistic import _log_sigmoid as _host_log_sigmoid
from derive.codegen.runtime.numpy.logistic import _log_sigmoid_slope as _host_log_sigmoid_slope
from derive.codegen.runtime.numpy.logistic import _sigmoid as _host_sigmoid
from derive.codegen.runtime.numpy.logistic import _sigmoid_slope as _host_sigmoid_slope
from derive.codegen.runtime.numpy.normal import _FAR, _ROOT_2PI, _ROOT_HALF, _fraction
from derive.codegen.runtime.numpy.normal import _by_tail as _host_by_tail
from derive.codegen.runtime.numpy.normal import _erf as _host_erf
from derive.codegen.runtime.numpy.normal import _hypot as _host_hypot
from derive.codegen.runtime.numpy.normal import _log_Phi as _host_log_Phi
from derive.codegen.runtime.numpy.normal import _Phi as _host_Phi
from derive.codegen.runtime.numpy.normal import _phi as _host_phi
from derive.codegen.runtime.numpy.normal import _Phi_inv as _host_Phi_inv
from derive.codegen.runtime.numpy.results import _times_log as _host_times_log
from derive.codegen.runtime.numpy.results import _where as _host_where
from derive.codegen.runtime.torch.team import _TEAM, _team


def _for_tensors(host: Callable[..., Any]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Decorates what is called in place of NumPy's `host` if some argument is a tensor."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        def either(*args: Any) -> Any:
            if (team := _TEAM.get()) is None:
                return host(*args)
            if Tensor in map(type, args):
                return function(*(team.tensor(x) if np.isscalar(x) else x for x in args))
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


@_for_tensors(_host_sigmoid)
def _sigmoid(t: Tensor) -> Tensor:
    return t.sigmoid()


@_for_tensors(_host_log_sigmoid)
def _log_sigmoid(t: Tensor) -> Tensor:
    return t.clamp(max=0) - (-t.abs()).exp().log1p()


@_for_tensors(_host_sigmoid_slope)
def _sigmoid_slope(t: Tensor) -> Tensor:
    small = (-t.abs()).exp()
    return small / (1 + small).square()


@_for_tensors(_host_log_sigmoid_slope)
def _log_sigmoid_slope(t: Tensor) -> Tensor:
    low = -t.abs()
    return low - 2 * low.exp().log1p()


@_for_tensors(_host_log_cosh)
def _log_cosh(x: Tensor) -> Tensor:
    size = x.abs()
    return torch.where(size < 20, (2 * (size / 2).sinh().square()).log1p(), size - math.log(2))


@_for_tensors(_host_erf)
def _erf(x: Tensor) -> Tensor:
    return x.erf()


@_for_tensors(_host_Phi)
def _Phi(z: Tensor) -> Tensor:
    return (-_ROOT_HALF * z).erfc() / 2  # torch.special.ndtr is 0 from z = -8.4 down


@_for_tensors(_host_phi)
def _phi(z: Tensor, first: Any = 1.0, second: Any = 1.0) -> Tensor:
    root = (-z * z / 4).exp()
    return (root / first) * (root / second) / _ROOT_2PI


@_for_tensors(_host_Phi_inv)
def _Phi_inv(p: Tensor) -> Tensor:
    return torch.special.ndtri(p)


@_for_tensors(_host_by_tail)
def _by_tail(z: Tensor, near: Callable[[Any], Any], far: Callable[[Any, Any], Any]) -> Tensor:
    is_far = z < _FAR
    if not is_far.any():
        return near(z)
    return torch.where(is_far, far(z, _fraction((-z).clamp(-_FAR, 1e300))), near(z))


@_for_tensors(_host_log_Phi)
def _log_Phi(z: Tensor) -> Tensor:
    def near(z: Tensor) -> Tensor:
        tail = _Phi(-z.abs())
        return torch.where(z > 0, (-tail).log1p(), tail.log())

    return _by_tail(z, near, lambda z, excess: -z * (z / 2) - (_ROOT_2PI * (excess - z)).log())


@_for_tensors(_host_Phi_between)
def _Phi_between(low: Tensor, high: Tensor, width: Tensor) -> Tensor:
    middle = low + width / 2
    nodes = middle[..., None] + width[..., None] / 2 * _team().tensor(_NODES)
    narrow = width / 2 * (_phi(nodes) @ _team().tensor(_WEIGHTS))
    wide = torch.where(low + high > 0, _Phi(-low) - _Phi(-high), _Phi(high) - _Phi(low))
    return torch.where(width.abs() * (1 + middle.abs()) < 1, narrow, wide)


@_for_tensors(_host_phi_between)
def _phi_between(low: Tensor, high: Tensor, width: Tensor) -> Tensor:
    growth = -width * (low + width / 2)
    return torch.where(growth.abs() < 1, _phi(low) * growth.expm1(), _phi(high) - _phi(low))
