"""`group=`: the result for the whole batch, of which each process holds a share."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from derive.codegen.runtime.formulas import _Formula
from derive.codegen.runtime.torch.evaluation import _evaluate
from derive.codegen.runtime.torch.primitives import _require


def _or_fail_together(group: Any, step: Callable[[], Any]) -> Any:
    """Takes an error to the exchange that comes next, so that no rank is left waiting."""
    try:
        return step()
    except Exception as error:
        if group is not None:
            torch.distributed.all_gather_object([None] * group.size(), str(error), group)
        raise


def _exchange(group: Any, formula: _Formula, arguments: Sequence[Any], share: Any) -> list[Any]:
    """Each rank's `share`, in order. They must agree on all but their samples."""
    task: list[Any] = [formula.title, len(formula.outputs)]
    for own, x in zip(formula.inputs, arguments, strict=False):
        rest = [length for k, length in enumerate(np.shape(x)) if k != own.samples] or [1]
        task.append(rest if own.samples is not None else x.tolist() if torch.is_tensor(x) else x)
    received: list[Any] = [None] * group.size()
    torch.distributed.all_gather_object(received, (task, share), group)
    for rank, message in enumerate(received):
        if isinstance(message, str):
            raise ValueError(f"on rank {rank} of the group: {message}")
    if any(other != task for other, _ in received):
        raise ValueError("every rank must make the same call, with the same numbers and gradients")
    return [share for _, share in received]


def _pooled(formula: _Formula, arguments: Sequence[Any], group: Any) -> list[Any]:
    """Where each term sees one sample, the ranks work apart, and send only their sums."""
    count = _or_fail_together(group, lambda: formula.batch_size(arguments))
    results = _or_fail_together(group, lambda: _evaluate(formula, arguments)) if count else []
    pairs = zip(results, (own.samples for own in formula.outputs), strict=False)
    sent = [(x if at is None else x.narrow(at, 0, 0).clone()).cpu() for x, at in pairs]
    shares = [share for share in _exchange(group, formula, arguments, (count, sent)) if share[0]]
    if not (total := sum(n for n, _ in shares)):
        raise ValueError("the batch is empty on every rank of the group")
    device, pooled = next(x.device for x in (*results, *arguments) if torch.is_tensor(x)), []
    for k, own in enumerate(formula.outputs):
        parts = shares if own.samples is None else [(count, results)] if count else shares[:1]
        pooled.append(sum(x[k].to(device) * (total / n) ** own.power for n, x in parts))
    return pooled


def _gathered(formula: _Formula, arguments: Sequence[Any], group: Any) -> list[Tensor]:
    """Where terms see several samples, each rank works on them all, and keeps its own rows."""
    own_rows = _or_fail_together(group, lambda: _rows_by_batch(formula, arguments))
    split = {k: own for k, own in enumerate(formula.inputs) if own.samples is not None}
    # A copy, or all that a tensor is a view of would be sent.
    sent = {k: arguments[k].detach().to("cpu", copy=True) for k in split}
    shares, whole = _exchange(group, formula, arguments, (own_rows, sent)), list(arguments)
    for k, own in split.items():
        shape, at = list(arguments[k].shape), own.samples or 0
        parts = [
            x[k].reshape(*shape[:at], rows[own.axes[at]], *shape[at + 1 :]) for rows, x in shares
        ]
        whole[k] = torch.cat([x for x in parts if x.numel()] or parts, at).to(arguments[k].device)
    results = _evaluate(formula, whole)
    for k, own in enumerate(formula.outputs):
        if own.samples is not None:
            lengths = [rows[own.axes[own.samples]] for rows, _ in shares]
            results[k] = results[k].split(lengths, own.samples)[group.rank()].clone()
    return results


def _rows_by_batch(formula: _Formula, arguments: Sequence[Any]) -> dict[str, int]:
    """Gathering could hide that lengths differ, and would hide which rank holds a NaN."""
    first: dict[str, tuple[str, int]] = {}
    for own, x in zip(formula.inputs, arguments, strict=True):
        if own.samples is not None:
            _require(bool((x < math.inf).all()), f"{own.name} must be finite", "NaN or infinity")
            batch, length = own.axes[own.samples], x.shape[own.samples]
            name, rows = first.setdefault(batch, (own.name, length))
            if rows != length:
                raise ValueError(f"{name} and {own.name} differ in length: {rows} and {length}")
    return {batch: rows for batch, (_, rows) in first.items()}


def _unshared(reason: str) -> Any:
    def refuse(formula: _Formula, arguments: Sequence[Any], group: Any) -> None:
        raise NotImplementedError(f"{formula.title} cannot take group=: {reason}")

    return refuse
