"""The way into a formula, and the operators that a tracer records for a call and for its check."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from derive.codegen.runtime.formulas import _FORMULAS
from derive.codegen.runtime.torch.autograd import _attached
from derive.codegen.runtime.torch.inputs import _prepared
from derive.codegen.runtime.torch.primitives import _OPERATORS
from derive.codegen.runtime.torch.ranks import _exchange

_TRACEABLE = (Tensor, float, int, torch.SymInt)


def _call(name: str, group: Any, *given: Any) -> list[Tensor]:
    """The results of a formula, with its derived derivatives attached."""
    if group is not None or not torch.compiler.is_compiling():
        return (torch.compiler.disable(_attached) if group else _attached)(name, group, *given)
    if not torch.compiler.is_dynamo_compiling():
        given = tuple(map(_prepared, _FORMULAS[name].inputs, given))
    ready = [x if isinstance(x, _TRACEABLE) else torch.tensor(np.array(x)) for x in given]
    tensors = [x if isinstance(x, Tensor) else None for x in ready]
    return list(_OPERATORS["call"](name, tensors, *(x for x in ready if not isinstance(x, Tensor))))


def _reduced(name: str, terms: str, reduction: str, group: Any, *given: Any) -> Tensor:
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f'reduction must be "mean", "sum" or "none", not {reduction!r}')
    (result,) = _call(terms if reduction == "none" else name, group, *given)
    if reduction != "sum":
        return result
    count = _FORMULAS[name].batch_size(given)
    return result * (count if group is None else sum(_exchange(group, _FORMULAS[name], [], count)))


def _detached(*given: Any) -> list[Any]:
    return [x.detach() if isinstance(x, Tensor) else x for x in given]


def _register(operator: str) -> None:
    """A call is one operator, which a compiler looks into. Its check is another, which raises."""

    def call(name: str, tensors: Any, *scalars: Any) -> list[Tensor]:
        rest = iter(scalars)
        return _attached(name, None, *(next(rest) if x is None else x for x in tensors))

    def check(holds: Tensor, messages: str, results: Any) -> Tensor:
        if False in (flags := holds.flatten().tolist()):
            raise ValueError(messages.split("\n")[flags.index(False) % holds.shape[-1]])
        return holds.all()

    if not hasattr(torch.ops.roll_derive, "require"):
        name, schema = "roll_derive::require", "(Tensor holds, str text, Tensor[] kept) -> Tensor"
        torch.library.define(name, schema, tags=[torch.Tag.cudagraph_unsafe])
        torch.library.impl(name, "default", check)
        torch.library.register_fake(name, lambda holds, *others: holds.new_empty(()))
        own = torch.ops.roll_derive.require
        torch.library.register_vmap(name, lambda _, at, x, *y: (own(x.movedim(at[0], 0), *y), None))
    if not hasattr(torch.ops.roll_derive, operator):
        name, count = f"roll_derive::{operator}", max(len(x.inputs) for x in _FORMULAS.values())
        scalars = "".join(f", Scalar? x{k}=None" for k in range(count))
        torch.library.define(name, f"(str name, Tensor?[] tensors{scalars}) -> Tensor[]")
        for key in ("CompositeImplicitAutograd", "FuncTorchDynamicLayerFrontMode"):
            torch.library.impl(name, key, call)
    _OPERATORS["call"] = getattr(torch.ops.roll_derive, operator).default
