"""Runs a formula on its arguments' device, and refuses bad input after one read by the host."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from derive.codegen.runtime.formulas import _Formula
from derive.codegen.runtime.torch.primitives import _RUN, _Run

_CPU = torch.device("cpu")
_WITHOUT_FLOAT64 = ("mps",)


def _evaluate(formula: _Formula, given: Sequence[Any]) -> list[Tensor]:
    """Single numbers are float64. A device that lacks it leaves to the CPU what needs it."""
    tensors = {k: x for k, x in enumerate(given) if isinstance(x, Tensor)}
    dtypes = {x.dtype for k, x in tensors.items() if formula.inputs[k].kind == "values"}
    home = next((x.device for x in tensors.values() if not x.is_cpu), _CPU)
    narrow = formula.float32 if dtypes == {torch.float32} else ""
    limited = home.type in _WITHOUT_FLOAT64
    wide = torch.float32 if limited and narrow == "all" else torch.float64
    device = _CPU if limited and wide == torch.float64 else home
    single = limited or (torch.float32 in dtypes and torch.float64 not in dtypes)
    working, returned = (torch.float32 if holds else wide for holds in (narrow, single))
    run = _Run(device, wide, working, returned, [])
    arguments = list(given)
    for k, x in tensors.items():
        if x.device != device:
            arguments[k] = x.to(device, wide if x.dtype == torch.float64 else None)
    results = _checked(run, lambda: formula.compute(*formula.check(*arguments)))
    for k, (x, own) in enumerate(zip(results, formula.outputs, strict=True)):
        x = x if x.dtype == run.returned and device == home else x.to(home, run.returned)
        results[k] = x if own.like is None or given[own.like].ndim <= x.ndim else x[:, None]
    return results


def _checked(run: _Run, compute: Any) -> list[Tensor]:
    token = _RUN.set(run)
    try:
        results = list(compute())
    finally:
        _RUN.reset(token)
    holds = torch.stack([x.all() if x.ndim else x for x, _ in run.conditions])
    one = torch.ops.roll_derive.require.default(holds, "|".join(x for _, x in run.conditions))
    # A compiler would drop a check that nothing depends on.
    return results if type(one) is Tensor else [x * one for x in results]


def _register_check() -> None:
    """The one step that a compiler cannot see into, since it raises. All modules share it."""

    def check(holds: Tensor, messages: str) -> Tensor:
        if False in (flags := holds.flatten().tolist()):
            raise ValueError(messages.split("|")[flags.index(False) % holds.shape[-1]])
        return holds.all()

    def batched(info: Any, dimensions: Any, holds: Tensor, messages: str) -> Any:
        return torch.ops.roll_derive.require(holds.movedim(dimensions[0], 0), messages), None

    if not hasattr(torch.ops.roll_derive, "require"):
        name, schema = "roll_derive::require", "(Tensor holds, str messages) -> Tensor"
        torch.library.define(name, schema, tags=[torch.Tag.cudagraph_unsafe])
        torch.library.impl(name, "default", check)
        torch.library.register_fake(name, lambda holds, messages: holds.new_empty(()))
        torch.library.register_vmap(name, batched)
