"""The processes that hold a batch between them, and the device that it is on."""

import contextlib
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor

# What a process is doing when it takes part in an exchange.
_SENDING = 0
_DONE = 1
_FAILED = 2
# So many numbers travel with an exchange's header. More take a second collective.
_INLINE = 13


class _Team:
    """Without a `group`, a team of one.

    Every collective starts with a header of the same size, and a process that fails sends one
    too. So the others learn of it at their next exchange, wherever they are, and none waits.
    """

    def __init__(self, device: torch.device, group: Any) -> None:
        self.device, self.group = device, group
        self.task = 0  # a checksum of the function's name and numbers
        self.broken = False

    def gather(self, values: Tensor, state: int = _SENDING) -> list[Tensor]:
        """Each process's flat float64 `values`, in order of rank."""
        if self.group is None:
            return [values]
        self.broken = True  # until this exchange has ended well
        header = values.new_tensor([state, self.task, len(values)])
        frames = self._collect(torch.cat([header, values[:_INLINE]]), len(header) + _INLINE)
        states, tasks, lengths = frames[:, : len(header)].long().T.tolist()
        rows = frames[:, len(header) :]
        if max(lengths) > _INLINE:
            rows = self._collect(values, max(lengths))
        parts = [row[:length] for row, length in zip(rows, lengths, strict=True)]
        if state == _FAILED:
            return parts
        if _FAILED in states:
            rank = states.index(_FAILED)
            message = bytes(parts[rank].long().tolist()).decode()
            raise ValueError(f"on rank {rank} of the group: {message}")
        if len({*zip(states, tasks, strict=True)}) > 1:
            raise ValueError(
                "every rank of the group must call the same function with the same numbers, "
                "and all or none of them must need its gradient"
            )
        self.broken = False
        return parts

    def _collect(self, values: Tensor, length: int) -> Tensor:
        sent = torch.nn.functional.pad(values, (0, length - len(values)))
        if not sent.is_cuda and torch.distributed.get_backend(self.group) == "nccl":
            sent = sent.cuda()
        frames = [torch.empty_like(sent) for _ in range(self.group.size())]
        torch.distributed.all_gather(frames, sent, group=self.group)
        return torch.stack(frames).to(self.device)

    def tensor(self, values: Any) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float64, device=self.device)

    def share(self, numbers: Sequence[float]) -> list[Sequence[float]]:
        """Each process's `numbers`, in order of rank."""
        if self.group is None:
            return [numbers]
        return [part.tolist() for part in self.gather(self.tensor(numbers))]

    def agree_on(self, value: Any) -> None:
        self.task = zlib.crc32(repr(value).encode(), self.task)


_TEAM: ContextVar[Any] = ContextVar("team", default=None)


def _team() -> _Team:
    return _TEAM.get()


@contextlib.contextmanager
def _together(device: torch.device, group: Any) -> Iterator[_Team]:
    """Within this, arrays are tensors on `device`, and an error on one process is one on all."""
    team = _Team(device, group)
    token = _TEAM.set(team)
    try:
        yield team
        if group is not None:
            team.gather(team.tensor([]), _DONE)
    except Exception as error:
        if group is not None and not team.broken:
            team.gather(team.tensor(list(str(error).encode(errors="replace"))), _FAILED)
        raise
    finally:
        _TEAM.reset(token)


def _instead_of(host: Callable[..., Any]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Decorates what a team calls in place of NumPy's `host`."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *args, **options: (function if _TEAM.get() else host)(*args, **options)

    return decorate
