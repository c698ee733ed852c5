"""Runs a formula on its arguments' device, and refuses bad input after one read by the host."""

import math
from collections.abc import Sequence
from contextvars import copy_context
from typing import Any

import torch
from torch import Tensor

from derive.codegen.runtime.formulas import _Formula
from derive.codegen.runtime.shared.guards import _UNDEFINED
from derive.codegen.runtime.torch.primitives import _RUN, _floats, _is_known, _Run

_CPU = torch.device("cpu")
_WITHOUT_FLOAT64 = (torch.device("mps"), torch.device("mps", 0))


def _evaluate(formula: _Formula, given: Sequence[Any]) -> list[Tensor]:
    """Single numbers are float64. A device that lacks it leaves to the CPU what needs it."""
    tensors = {k: x for k, x in enumerate(given) if isinstance(x, Tensor)}
    dtypes = {x.dtype for k, x in tensors.items() if formula.inputs[k].kind == "values"}
    home = device = next((x.device for x in tensors.values() if not x.is_cpu), _CPU)
    narrow, wide = formula.float32 if dtypes == {torch.float32} else "", torch.float64
    returned = torch.float32 if torch.float32 in dtypes and wide not in dtypes else wide
    if home in _WITHOUT_FLOAT64:
        returned = torch.float32
        device, wide = (home, returned) if narrow == "all" else (_CPU, wide)
    arguments, run = list(given), _Run(device, wide, returned if narrow else wide, returned, [])
    for k, x in () if home is _CPU else tensors.items():
        arguments[k] = x.to(device, wide if x.dtype == torch.float64 else None)
    results = _checked(run, lambda: formula.compute(*formula.check(*arguments)))
    for k, (x, own) in enumerate(zip(results, formula.outputs, strict=True)):
        x = x if x.dtype == returned and device is home else x.to(home, returned)
        results[k] = x if own.like is None or given[own.like].ndim <= x.ndim else x[:, None]
    return results


def _checked(run: _Run, compute: Any) -> list[Tensor]:
    (context := copy_context()).run(_RUN.set, run)
    results = context.run(lambda: [x if isinstance(x, Tensor) else _floats(x) for x in compute()])
    # NaN spreads to a maximum. A compiler can find that of each row while it makes the row.
    peaks = [x.amax(() if type(x) is Tensor else -1) if x.ndim else x for x in results if x.numel()]
    tests = [x.all() if x.ndim else x for x, _ in run.conditions]
    if type((tests + peaks)[0]) is Tensor and _is_known(read := torch.stack(tests + peaks)):
        pairs = zip(tests + peaks, read.tolist(), strict=True)
        if all(value if x.dtype == torch.bool else math.isfinite(value) for x, value in pairs):
            return results
    holds = [x if x.dtype == torch.bool else x.isfinite() for x in tests]
    holds, kept = holds + [(x == x).all() for x in peaks], [x for x in results if x.ndim < 2]
    text = "\n".join([message for _, message in run.conditions] + [_UNDEFINED] * len(peaks))
    # A compiler drops a check that nothing needs, and makes again the columns that none reads.
    one = torch.ops.roll_derive.require.default(torch.stack(holds), text, kept)
    return results if type(one) is Tensor else [x * one for x in results]
