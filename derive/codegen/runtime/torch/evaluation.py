"""Runs a formula on its arguments' device, and refuses bad input after one read by the host."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from derive.codegen.runtime.formulas import _Formula
from derive.codegen.runtime.shared.guards import _UNDEFINED
from derive.codegen.runtime.torch.primitives import _RUN, _floats, _Run

_WITHOUT_FLOAT64 = ("mps",)


def _evaluate(formula: _Formula, given: Sequence[Any]) -> list[Tensor]:
    """Single numbers are float64. A device that lacks it leaves to the CPU what needs it."""
    tensors = {k: x for k, x in enumerate(given) if isinstance(x, Tensor)}
    dtypes = {x.dtype for k, x in tensors.items() if formula.inputs[k].kind == "values"}
    home = device = next((x.device for x in tensors.values() if not x.is_cpu), torch.device("cpu"))
    narrow, wide = formula.float32 if dtypes == {torch.float32} else "", torch.float64
    returned = torch.float32 if torch.float32 in dtypes and wide not in dtypes else wide
    if home.type in _WITHOUT_FLOAT64:
        returned = torch.float32
        device, wide = (home, returned) if narrow == "all" else (torch.device("cpu"), wide)
    arguments, run = list(given), _Run(device, wide, returned if narrow else wide, returned, [])
    for k, x in tensors.items():
        if x.device != device:
            arguments[k] = x.to(device, wide if x.dtype == torch.float64 else None)
    results = _checked(run, lambda: formula.compute(*formula.check(*arguments)))
    for k, (x, own) in enumerate(zip(results, formula.outputs, strict=True)):
        x = x if x.dtype == returned and device == home else x.to(home, returned)
        results[k] = x if own.like is None or given[own.like].ndim <= x.ndim else x[:, None]
    return results


def _checked(run: _Run, compute: Any) -> list[Tensor]:
    token = _RUN.set(run)
    try:
        results = [x if isinstance(x, Tensor) else _floats(x) for x in compute()]
    finally:
        _RUN.reset(token)
    # NaN spreads to a maximum. A compiler can find that of each row while it makes the row.
    peaks = (
        x.amax(() if type(x) is Tensor else -1) if x.ndim and x.numel() else x for x in results
    )
    conditions, messages = zip(*run.conditions, *((x == x, _UNDEFINED) for x in peaks), strict=True)
    holds = torch.stack([x.all() if x.ndim else x for x in conditions])
    # A compiler drops a check that nothing needs, and makes again the results that none reads.
    one = torch.ops.roll_derive.require.default(holds, "\n".join(messages), results)
    return results if type(one) is Tensor else [x * one for x in results]


def _register_check() -> None:
    """The one step that a compiler cannot see into, since it raises. All modules share it."""

    def check(holds: Tensor, messages: str, results: Any) -> Tensor:
        if False in (flags := holds.flatten().tolist()):
            raise ValueError(messages.split("\n")[flags.index(False) % holds.shape[-1]])
        return holds.all()

    def batched(info: Any, places: Any, holds: Tensor, *others: Any) -> Any:
        return torch.ops.roll_derive.require(holds.movedim(places[0], 0), *others), None

    if not hasattr(torch.ops.roll_derive, "require"):
        name, schema = "roll_derive::require", "(Tensor holds, str text, Tensor[] kept) -> Tensor"
        torch.library.define(name, schema, tags=[torch.Tag.cudagraph_unsafe])
        torch.library.impl(name, "default", check)
        torch.library.register_fake(name, lambda holds, *others: holds.new_empty(()))
        torch.library.register_vmap(name, batched)
