"""The device that a formula runs on, when it does not run on NumPy views."""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import torch
from torch import Tensor


class _Lockstep(NamedTuple):
    """So many `points` of a grid run at once, and the host reads nothing meanwhile.

    Single numbers are tensors then, a solver takes `steps` steps, and what went wrong is noted.
    """

    points: int
    steps: int
    failed: list[Tensor]
    unsettled: list[Tensor]


_Function: TypeAlias = Callable[..., Any]
_DEVICE: ContextVar[torch.device | None] = ContextVar("device", default=None)
_LARGEST_ARGUMENT: ContextVar[int] = ContextVar("entries", default=1)
_LOCKSTEP: ContextVar[Any] = ContextVar("lockstep", default=None)


@contextlib.contextmanager
def _running_on(device: torch.device, entries: int) -> Iterator[None]:
    """Within this, arrays are tensors on `device`. Single numbers stay on the host."""
    tokens = _DEVICE.set(device), _LARGEST_ARGUMENT.set(entries)
    try:
        yield
    finally:
        _DEVICE.reset(tokens[0])
        _LARGEST_ARGUMENT.reset(tokens[1])


def _placed(values: Any) -> Tensor:
    if isinstance(values, int | float | np.generic):  # a copy from the host would wait
        return torch.full((), float(values), dtype=torch.float64, device=_DEVICE.get())
    return torch.as_tensor(values, dtype=torch.float64, device=_DEVICE.get())


def _instead_of(
    host: _Function, given: ContextVar[Any] = _DEVICE
) -> Callable[[_Function], _Function]:
    """Decorates what is called on a device in place of NumPy's `host`."""

    def decorate(function: _Function) -> _Function:
        def either(*args: Any, **options: Any) -> Any:
            return (host if given.get() is None else function)(*args, **options)

        return either

    return decorate


def _when_in_lockstep(host: _Function) -> Callable[[_Function], _Function]:
    return _instead_of(host, _LOCKSTEP)
