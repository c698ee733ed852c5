"""The device that a formula runs on, when it does not run on NumPy views."""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor

_DEVICE: ContextVar[torch.device | None] = ContextVar("device", default=None)


@contextlib.contextmanager
def _running_on(device: torch.device) -> Iterator[None]:
    """Within this, arrays are tensors on `device`. Single numbers stay on the host."""
    token = _DEVICE.set(device)
    try:
        yield
    finally:
        _DEVICE.reset(token)


def _placed(values: Any) -> Tensor:
    return torch.as_tensor(values, dtype=torch.float64, device=_DEVICE.get())


def _instead_of(host: Callable[..., Any]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Decorates what is called on a device in place of NumPy's `host`."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        def either(*args: Any, **options: Any) -> Any:
            return (host if _DEVICE.get() is None else function)(*args, **options)

        return either

    return decorate
