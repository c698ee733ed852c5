"""What the shared routines are written in, in PyTorch.

Single numbers are tensors too, so the host never waits for one. Conditions on values are collected
while a formula runs, and judged together at its end.
"""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.fx.experimental.proxy_tensor import get_proxy_mode


class _Run(NamedTuple):
    """How the formula that is running computes, and what it has required so far."""

    device: torch.device
    wide: torch.dtype  # of single numbers
    working: torch.dtype  # of arrays
    returned: torch.dtype
    conditions: list[tuple[Tensor, str]]


_RUN: ContextVar[_Run] = ContextVar("run")
_OPERATORS: dict[str, Any] = {}


# The compiler's own forms of these lose all digits near 0, or overflow early.
_COMPILED: dict[str, Any] = {
    "expm1": lambda x: (x / 2).tanh() * (x.exp() + 1),
    "atanh": lambda x: (2 * x.abs() / (1 - x.abs())).log1p().copysign(x) / 2,
    "acosh": lambda x: (x - 1 + (x - 1).sqrt() * (x + 1).sqrt()).log1p(),
    "erf": lambda x: x.to(_RUN.get().wide).erf().to(x.dtype),
}


class _Namespace:
    """PyTorch's functions. Unlike the originals, the elementary ones take numbers."""

    amax, argsort, clip, finfo = torch.amax, torch.argsort, torch.clip, torch.finfo
    stack, concatenate, searchsorted = torch.stack, torch.concatenate, torch.searchsorted
    broadcast_shapes, broadcast_to = staticmethod(torch.broadcast_shapes), torch.broadcast_to

    def __getattr__(self, name: str) -> Any:
        own, plain = getattr(torch, name), getattr(np, name, None)

        def either(*args: Any) -> Any:
            if plain and np.float64 in (kinds := set(map(type, args))) and Tensor not in kinds:
                return plain(*args)
            form = _COMPILED[name] if name in _COMPILED and get_proxy_mode() is not None else own
            return form(*[x if isinstance(x, Tensor) else _floats(x) for x in args])

        vars(self)[name] = either
        return either


_xp: Any = _Namespace()


def _floats(x: Any) -> Tensor:
    """A number or an array, in at least the precision that the formula works in."""
    run = _RUN.get()
    if not isinstance(x, Tensor):
        make: Any = torch.tensor if hasattr(x, "__len__") else torch.scalar_tensor
        return make(x, dtype=run.wide, device=run.device)
    dtype = run.working if x.ndim else run.wide
    return x if x.dtype in (dtype, run.wide) else x.to(dtype)


def _is_known(x: Tensor) -> bool:
    """Whether the host can read it, as it can unless it is being traced or transformed."""
    is_real = type(x) is Tensor and torch.func.debug_unwrap(x) is x and not x.is_meta
    return is_real and get_proxy_mode() is None


def _as_indices(positions: Any) -> Tensor:
    return (positions if isinstance(positions, Tensor) else _floats(positions)).long()


def _counting(length: int) -> Tensor:
    return torch.arange(length, device=_RUN.get().device)


def _where(condition: Any, chosen: Any, otherwise: Any) -> Tensor:
    if not isinstance(condition, Tensor):
        condition = _floats(condition) != 0
    return torch.where(condition, _floats(chosen), _floats(otherwise))


def _permuted(array: Tensor, *order: int) -> Tensor:
    return array.permute(order)


def _scattered(values: Tensor, positions: Tensor, length: int) -> Tensor:
    """The sum of the rows that belong at each position."""
    return values.new_zeros((length, *values.shape[1:])).index_add(0, positions.long(), values)


def _cumulative_max(values: Tensor) -> Tensor:
    return values.cummax(0).values


def _require(holds: Any, message: str, found: Any = None) -> None:
    """A tensor is judged at the end of the call. If it is a float, it holds by being finite."""
    if isinstance(holds, Tensor):
        _RUN.get().conditions.append((holds, message))
    elif not holds:
        raise ValueError(message if found is None else f"{message}, not {found}")


def _among(mask: Any, function: Callable[..., Any], *args: Any) -> Any:
    """function(*args), whose requirements need hold only in the rows of `mask`, if any."""
    conditions = _RUN.get().conditions
    known, result = len(conditions), function(*args)
    own = [] if mask is False else conditions[known:]
    conditions[known:] = [(x.movedim(0, -1) | ~mask if x.ndim else x, text) for x, text in own]
    return result


class _Anywhere(torch.autograd.Function):
    """Whether a condition holds; under vmap, whether it holds in any of the batch."""

    @staticmethod
    def forward(holds: Tensor) -> Tensor:
        return holds.any()

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        pass

    @staticmethod
    def vmap(info: Any, dimensions: Any, holds: Tensor) -> tuple[Tensor, None]:
        return holds.any(), None


def _while(going: Callable[[Any], Any], step: Callable[[Any], Any], state: Any) -> Any:
    """The host reads once in each turn. The points of a grid take their turns together."""
    while _Anywhere.apply(active := going(state)):  # type: ignore[no-untyped-call]
        state = [torch.where(active, *pair) for pair in zip(step(state), state, strict=True)]
    return state
