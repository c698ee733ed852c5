"""Single numbers as floats, for a formula that is mostly arithmetic on a batch's moments.

An operation on a tensor costs the same few microseconds however small it is, and reading one costs
nothing on a CPU. NumPy's floats are used because, like tensors, they never raise on overflow or on
a division by zero. A kernel that has no form for them makes them tensors again.
"""

from collections.abc import Callable
from contextvars import ContextVar
from functools import reduce
from typing import Any

import numpy as np
from torch import Tensor
from torch.func import debug_unwrap

from derive.codegen.runtime.torch.evaluation import _checked
from derive.codegen.runtime.torch.primitives import _RUN, _floats, _is_known, _xp

_READS_NUMBERS = ContextVar("reads numbers", default=False)


def _reading_numbers(body: Callable[..., Any]) -> Callable[..., Any]:
    """The same body, whose single numbers are floats in eager mode on a CPU."""

    def compute(*arguments: Any) -> Any:
        run, tensors = _RUN.get(), [x for x in arguments if isinstance(x, Tensor)]
        is_batched = any(debug_unwrap(x) is not x for x in tensors[1:])
        if is_batched or not (tensors[0].is_cpu and _is_known(tensors[0])):
            return body(*arguments)
        if run.conditions:  # those on floats are judged at once, and these come first
            _checked(run, list)
            run.conditions.clear()
        _READS_NUMBERS.set(True)  # in the context of this call alone
        with np.errstate(all="ignore"):
            return body(*(x if getattr(x, "ndim", 1) else _single(x) for x in arguments))

    return compute


def _single(x: Any) -> Any:
    """A single number, in the form in which the running formula holds those."""
    return np.float64(x.item()) if _READS_NUMBERS.get() else _floats(x)


def _gap(first: Any, second: Any) -> Any:
    """The difference of two centres that are each held as pivot + rest."""
    return (first.pivot - second.pivot) + (first.rest - second.rest)


def _above(value: Any, floor: Any) -> Any:
    """The slope of max(value, floor)."""
    is_above = value > floor
    return np.float64(is_above) if type(is_above) is np.bool_ else _floats(is_above)


def _hypot(*legs: Any) -> Any:
    return reduce(_xp.hypot, legs)
