"""What the kernels of special functions are built from, for one number at a time."""

import math
import types
from typing import Any

import numpy as np

from derive.codegen.runtime.numba.compiling import _inline, _routine
from derive.codegen.runtime.numba.elementary import _exp, _expm1, _log, _log1p, _tanh
from derive.codegen.runtime.numba.machine import _maximum, _minimum, _where
from derive.codegen.runtime.shared.kernels import _MOST_STEPS, _ROOT_2PI, _ROOT_HALF, _gauss_rule

_GAUSS_COUNTS = (12, 32, 64)


def _library(**own: Any) -> Any:
    """NumPy's functions, with ours in place of those that would keep a loop from using SIMD."""
    module = types.ModuleType("numpy")
    vars(module).update(own, __getattr__=lambda name: getattr(np, name))
    return module


_xp = _library(
    exp=_exp, expm1=_expm1, log=_log, log1p=_log1p, tanh=_tanh, maximum=_maximum, minimum=_minimum
)


@_inline
def _floats(x: Any) -> Any:
    return np.float64(x)


@_inline
def _above(value: float, floor: float) -> float:
    return _where(value > floor, 1.0, 0.0)


@_inline
def _patched(value: Any, mask: Any, function: Any, *args: Any) -> Any:
    return function(*args) if mask else value


@_routine
def _repeat(step: Any, count: int, state: Any, *args: Any) -> Any:
    for k in range(count, 0, -1):
        state = step(k, state, *args)
    return state


@_routine
def _converge(step: Any, state: Any, *args: Any) -> Any:
    for _ in range(_MOST_STEPS):
        state, unsettled = step(state, *args)
        if not unsettled:
            break
    return state


def _gauss_table() -> Any:
    """For each of `_GAUSS_COUNTS`, its nodes and its weights."""
    table = np.zeros((len(_GAUSS_COUNTS), 2, max(_GAUSS_COUNTS)))
    for row, count in zip(table, _GAUSS_COUNTS, strict=True):
        row[:, :count] = _gauss_rule(count)
    return table


_GAUSS_TABLE = _gauss_table()


@_routine
def _gauss(integrand: Any, count: int, *args: Any) -> float:
    """By the shortest rule in the table that has enough nodes. What the sum rounds off is kept."""
    rule, total, lost = 0, 0.0, 0.0
    while _GAUSS_COUNTS[rule] < count:
        rule += 1
    for k in range(_GAUSS_COUNTS[rule]):
        term = _GAUSS_TABLE[rule, 1, k] * integrand(_GAUSS_TABLE[rule, 0, k], *args)
        both = total + term
        lost += (total - both) + term if abs(total) >= abs(term) else (term - both) + total
        total = both
    return total + lost if math.isfinite(total) else total


@_inline
def _hypot(first: float, second: float) -> float:
    return math.hypot(first, second)


@_inline
def _erf(x: float) -> float:
    return math.erf(x)


@_inline
def _Phi(z: float) -> float:
    return math.erfc(-_ROOT_HALF * z) / 2


@_routine
def _Phi_inv(p: float) -> float:
    """Halley's method, from the start of Abramowitz and Stegun, 26.2.23."""
    tail = min(p, 1 - p)
    if not tail > 0:
        return math.copysign(math.inf, p - 0.5) if tail == 0 else math.nan
    t = math.sqrt(-2 * math.log(tail))
    above = 2.515517 + t * (0.802853 + t * 0.010328)
    x = above / (1 + t * (1.432788 + t * (0.189269 + t * 0.001308))) - t
    x = (tail - 0.5) * _ROOT_2PI if tail > 0.49 else x
    for _ in range(2 if x > -5 else 3):
        if tail < 1e-290:  # Phi would underflow, so its logarithm is taken from its series
            u = 1 / (x * x)
            ratio = (1 - u * (1 - 3 * u * (1 - 5 * u * (1 - 7 * u)))) / -x
            x -= (math.log(ratio / _ROOT_2PI) - x * x / 2 - math.log(tail)) * ratio
        else:
            miss = math.erf(_ROOT_HALF * x) / 2 - (tail - 0.5) if tail > 0.25 else _Phi(x) - tail
            newton = miss * _ROOT_2PI * math.exp(x * x / 2)
            x -= newton / (1 + x * newton / 2)
    return -x if p > 0.5 else x


@_inline
def _loggamma(x: float) -> float:
    return math.lgamma(np.float64(x))


@_inline
def _gamma(x: float) -> float:
    return math.gamma(np.float64(x))


@_routine
def _digamma(x: float) -> float:
    """By reflection, the recurrence and the asymptotic series (DLMF 5.5.4, 5.5.2, 5.11.2)."""
    y, reflected = np.float64(x), 0.0
    if y <= 0:
        y, reflected = 1 - y, -math.pi / math.tan(math.pi * (y - np.rint(y)))
    steps = math.ceil(12 - y) if y < 12 else 0
    far = y + steps
    u, series = 1 / (far * far), 0.0
    for weight in (1 / 12, -691 / 32760, 1 / 132, -1 / 240, 1 / 252, -1 / 120, 1 / 12):
        series = (series + weight) * u
    total = math.log(far) - 0.5 / far - series
    for k in range(steps - 1, -1, -1):  # the largest pole comes last, so it is rounded once
        total -= 1 / (y + k)
    return total + reflected
