"""The special functions that PyTorch has, where they keep their digits."""

import math
from statistics import NormalDist
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from derive.codegen.runtime.shared.kernels import _ROOT_2PI, _ROOT_HALF
from derive.codegen.runtime.torch.primitives import _floats, _xp


def _logistic_parts(t: Any) -> tuple[Tensor, Tensor]:
    """exp(-|t|), and the logarithm of one more, which the sigmoids of t and -t have in common."""
    decay = _floats(t).abs().neg_().exp_()
    return decay, decay.log1p()


def _sigmoid(t: Any, parts: Any = None) -> Tensor:
    is_fused = parts and type(t) is not Tensor  # there, a few more steps cost less than an exp
    return parts[0].maximum(t.sign()) / (1 + parts[0]) if is_fused else _floats(t).sigmoid()


def _log_sigmoid(t: Any, parts: Any = None) -> Tensor:
    return _floats(t).clamp(max=0.0).sub_((parts or _logistic_parts(t))[1])


def _log_sigmoid_fall(t: Any, v: Any) -> Tensor:
    """log_sigmoid(t) - log_sigmoid(t + v), in few steps, since a solver takes it many times."""
    t, v = _floats(t), _floats(v)
    near = ((-t).sigmoid() * _xp.expm1(-v)).log1p()
    return torch.where(v.abs() < 1.0, near, logsigmoid(t) - logsigmoid(t + v))


def _erf(x: Any) -> Any:
    return _xp.erf(_floats(x))


def _Phi(z: Any) -> Any:
    if type(z) is np.float64:
        return np.float64(math.erfc(z * -_ROOT_HALF) * 0.5)
    return (_floats(z) * -_ROOT_HALF).erfc() * 0.5  # torch.special.ndtr is 0 from z = -8.4 down


def _phi(z: Any, *divisors: Any) -> Any:
    """The density divided by up to two numbers, right even where the density alone underflows."""
    root = _xp.exp(z * z * -0.25)
    first, second, *_ = *(root / x for x in divisors), root, root
    return first * second / _ROOT_2PI


def _Phi_inv(p: Any) -> Any:
    if type(p) is np.float64 and 0 < p < 1:
        return np.float64(NormalDist().inv_cdf(p))
    return torch.special.ndtri(_floats(p))


def _log_Phi(z: Any) -> Tensor:
    z = _floats(z)  # torch.special.log_ndtr has no rule for vmap
    in_tail = (torch.special.erfcx(z * -_ROOT_HALF) * 0.5).log() - z * (z * 0.5)
    return torch.where(z < 0, in_tail, (-_Phi(-z)).log1p())


def _hazard(z: Any, first: Any = 1.0, second: Any = 1.0) -> Tensor:
    """phi(z) / Phi(z), divided by two numbers."""
    z = _floats(z)
    in_tail = math.sqrt(2 / math.pi) / torch.special.erfcx(z * -_ROOT_HALF) / first / second
    return torch.where(z < 0, in_tail, _phi(z, first, second) / _Phi(z))


def _loggamma(x: Any) -> Tensor:
    """log(|gamma(x)|)."""
    return _floats(x).lgamma()


def _digamma(x: Any) -> Tensor:
    return _floats(x).digamma()
