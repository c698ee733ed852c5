"""`group=`: the result for the whole batch, of which each process holds a share."""

import zlib
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from derive.codegen.runtime.formulas import _FORMULAS, _Factor, _Formula, _Product
from derive.codegen.runtime.numpy.inputs import _real_array, _require_finite
from derive.codegen.runtime.torch.evaluation import (
    _CPU,
    _device,
    _evaluate,
    _on_device,
    _on_host,
    _placeholders,
    _singles,
)

# So many numbers travel with an exchange's header. More take a second collective.
_INLINE = 12
_FAILED = -1  # in place of a checksum


def _among(group: Any) -> Any:
    return None if group is None else _Ranks(group)


class _Ranks:
    """The processes of a group. They meet once in a call, so none can leave the others waiting.

    If no term depends on two samples, each process works on its share and they pool the results.
    Otherwise they pool the samples, and each works on them all.
    """

    def __init__(self, group: Any) -> None:
        self.group = group

    def scale(self, formula: _Formula, rule: _Factor | _Product) -> float:
        """DistributedDataParallel averages gradients over the ranks, and this allows for that."""
        argument = formula.inputs[formula.names.index(rule.argument)]
        own, whole = (
            _split_at(formula, x.axes) is not None for x in (argument, formula.outputs[rule.result])
        )
        exponent = own - whole if isinstance(rule, _Product) else own and not whole
        return self.group.size() ** exponent

    def total(self, count: int) -> int:
        return int(sum(self._exchange(0, torch.tensor([count], dtype=torch.float64, device=_CPU))))

    def evaluate(self, name: str, arguments: Sequence[Any]) -> list[Tensor]:
        formula = _FORMULAS[name]
        if formula.unshared:
            title = formula.title.removesuffix("_and_grad")
            raise NotImplementedError(f"{title} cannot take group=: {formula.unshared}")
        try:
            share = _RankShare(name, arguments)
        except Exception as error:
            text = list(str(error).encode(errors="replace"))
            self._exchange(_FAILED, torch.tensor(text, dtype=torch.float64, device=_CPU))
            raise
        return share.results(self._exchange(share.task, share.message), self.group.rank())

    def _exchange(self, task: int, values: Tensor) -> list[Tensor]:
        """Each process's flat float64 `values`, in order of rank. All must be at one `task`."""
        served = _device_types(self.group)
        meeting = torch.device("cpu" if "cpu" in served else served[0])
        is_direct = values.device.type != "cpu" and values.device.type in served
        header = values.new_tensor([task, len(values), is_direct])
        frames = self._collect(torch.cat([header, values[:_INLINE]]).to(meeting), 3 + _INLINE)
        tasks, lengths, direct = frames[:, :3].long().T.tolist()
        rows = frames[:, 3:]
        if max(lengths) > _INLINE:
            rows = self._collect(values if all(direct) else values.to(meeting), max(lengths))
        parts = [row[:length] for row, length in zip(rows.to(values.device), lengths, strict=True)]
        if task != _FAILED and _FAILED in tasks:
            rank = tasks.index(_FAILED)
            message = bytes(parts[rank].long().tolist()).decode()
            raise ValueError(f"on rank {rank} of the group: {message}")
        if task != _FAILED and len(set(tasks)) > 1:
            raise ValueError(
                "every rank of the group must call the same function with the same numbers, on "
                "arrays that differ only in their samples, and all or none must need its gradient"
            )
        return parts

    def _collect(self, values: Tensor, length: int) -> Tensor:
        sent = torch.nn.functional.pad(values, (0, length - len(values)))
        frames = [torch.empty_like(sent) for _ in range(self.group.size())]
        torch.distributed.all_gather(frames, sent, group=self.group)
        return torch.stack(frames)


def _device_types(group: Any) -> list[str]:
    """Those that the group can send from. A backend that was left to default has no one name."""
    pairs = str(torch.distributed.get_backend_config(group)).split(",")
    return [pair.partition(":")[0] for pair in pairs]


def _split_at(formula: _Formula, axes: Sequence[str]) -> int | None:
    """Which of these axes is that of samples."""
    return next((k for k, axis in enumerate(axes) if axis in formula.batches), None)


class _RankShare:
    """One process's part in a call: the `message` that it sends, and what it makes of all."""

    def __init__(self, name: str, arguments: Sequence[Any]) -> None:
        self.name, self.formula = name, _FORMULAS[name]
        formula, self.device = self.formula, _device(self.formula, arguments)
        self.singles = _singles(formula, arguments)
        self.arguments = [
            _on_device(key, value, self.device, widen=True)
            if k in formula.arrays
            else _on_host(key, value)
            for k, (key, value) in enumerate(zip(formula.names, arguments, strict=True))
        ]
        self.shapes = [getattr(value, "shape", ()) for value in self.arguments]
        self.counts = [formula.length(axis, self.shapes) for axis in formula.batches]
        agreed = [self._checked(k) for k in range(len(arguments))]
        self.task = zlib.crc32(repr([name, agreed]).encode())
        self.apart = all(output.power is not None for output in formula.outputs)
        places = {k: _split_at(formula, formula.inputs[k].axes) for k in formula.arrays}
        self.sent = {k: at for k, at in places.items() if at is None or not self.apart}
        parts = [self.arguments[k].movedim(at or 0, 0) for k, at in self.sent.items()]
        if self.apart:
            self.own = (_evaluate if self.counts[0] else _placeholders)(name, self.arguments)
            pairs = zip(self.own, formula.outputs, strict=True)
            parts += [x for x, output in pairs if _split_at(formula, output.axes) is None]
        counts = torch.tensor(self.counts, dtype=torch.float64, device=self.device)
        self.message = torch.cat([counts, *(part.reshape(-1) for part in parts)])

    def _checked(self, k: int) -> Any:
        """What all ranks must agree on about an argument. Faults that pooling would hide raise."""
        name, axes, value = self.formula.names[k], self.formula.inputs[k].axes, self.arguments[k]
        if k not in self.formula.arrays:
            return (_real_array(name, value) + 0.0).tolist()
        if value.shape[len(axes) :] == (1,) and len(axes) == 1:
            value = value[:, 0]
        if value.ndim != len(axes):
            raise ValueError(f"{name} must have shape ({', '.join(axes)}), not {(*value.shape,)}")
        if not value.isfinite().all():
            _require_finite(name, value.numpy(force=True))
        at = _split_at(self.formula, axes)
        if at is not None and value.shape[at] != (held := self._count(self.counts, axes[at])):
            first = next(x.name for x in self.formula.inputs if axes[at] in x.axes)
            raise ValueError(f"{first} and {name} differ in length: {held} and {value.shape[at]}")
        return [length for place, length in enumerate(value.shape) if place != at]

    def _count(self, counts: Sequence[int], axis: str) -> int:
        return counts[self.formula.batches.index(axis)]

    def results(self, messages: list[Tensor], rank: int) -> list[Tensor]:
        size = len(self.counts)
        counts = torch.stack([message[:size] for message in messages]).long().tolist()
        if not all(map(any, zip(*counts, strict=True))):
            raise ValueError("the batch is empty on every rank of the group")
        unread, whole = [message[size:] for message in messages], list(self.arguments)

        def take(shapes: Sequence[Sequence[int]]) -> list[Tensor]:
            parts = []
            for k, shape in enumerate(map(torch.Size, shapes)):
                parts.append(unread[k][: shape.numel()].reshape(shape))
                unread[k] = unread[k][shape.numel() :]
            return parts

        for k, at in self.sent.items():
            own, argument = self.arguments[k], self.formula.inputs[k]
            if at is not None:
                others = own.movedim(at, 0).shape[1:]
                parts = take([(self._count(held, argument.axes[at]), *others) for held in counts])
                whole[k] = torch.cat(parts).movedim(0, at)
            elif not (torch.stack(take([own.shape] * len(counts))).diff(dim=0) == 0).all():
                raise ValueError(f"{argument.name} must be the same on every rank of the group")
        results = self.own if self.apart else _evaluate(self.name, whole)
        total = sum(held[0] for held in counts)
        for k, output in enumerate(self.formula.outputs):
            at, result, power = _split_at(self.formula, output.axes), results[k], output.power or 0
            if self.apart and at is None:
                pairs = zip(take([result.shape] * len(counts)), counts, strict=True)
                parts = [part * (total / held[0]) ** power for part, held in pairs if held[0]]
                result = torch.stack(parts).sum(0)
            elif self.apart:
                result = result * (total / max(self.counts[0], 1)) ** power
            elif at is not None:
                lengths = [self._count(held, output.axes[at]) for held in counts]
                result = result.split(lengths, at)[rank].clone()
            results[k] = result.float() if self.singles[k] else result
        return results
