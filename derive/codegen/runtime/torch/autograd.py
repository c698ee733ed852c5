"""Hands the derived derivatives to autograd, and refuses those that were not derived."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from derive.codegen.runtime.formulas import _FORMULAS
from derive.codegen.runtime.torch.evaluation import _evaluate, _placeholders


def _call(name: str, group: Any, *given: Any) -> Sequence[Tensor]:
    """The results of a formula, recorded for autograd."""
    compiling = torch.compiler.is_compiling()
    if compiling and group is not None:  # an operator cannot take a process group
        return torch.compiler.disable(_call)(name, group, *given)
    formula = _FORMULAS[name]
    arguments, tracked, narrow, traced = list(given), [], False, compiling
    for k, value in enumerate(given):
        if isinstance(value, Tensor):
            # In half precision, a gradient would underflow before a loss scale reaches it.
            if value.dtype.is_floating_point and value.dtype.itemsize < 4:
                arguments[k], narrow = value.float(), True
            if formula.constant:
                arguments[k] = arguments[k].detach()
            elif value.requires_grad and torch.is_grad_enabled():
                tracked.append(k)
            traced = traced or value.is_meta
    used = formula.twin if formula.twin and _FORMULAS[formula.twin].wrt in tracked else name
    if traced:
        results = _OPERATOR(used, [_as_tensor(value) for value in arguments])
    else:
        for k in tracked:
            if k != _FORMULAS[used].wrt and k != formula.vector:
                arguments[k] = _underived(arguments[k], name, formula.names[k])
        results = _derived(used, group, *arguments)
    if narrow:
        return [_like(x, given, k) for x, k in zip(results, formula.likes, strict=False)]
    return results


def _like(result: Tensor, given: Sequence[Any], k: int | None) -> Tensor:
    if k is not None and isinstance(given[k], Tensor) and given[k].is_floating_point():
        return result.to(given[k].dtype)
    return result


def _as_tensor(value: Any) -> Tensor:
    if isinstance(value, float):
        return torch.ones((), dtype=torch.float64, device="cpu") * value
    return value if isinstance(value, Tensor) else torch.as_tensor(np.asarray(value))


def _refusal(name: str, argument: str) -> NotImplementedError:
    return NotImplementedError(
        f"{name} has no derived gradient in {argument}; "
        f"pass {argument}.detach() if it is meant to be a constant"
    )


def _save(ctx: Any, name: str, group: Any, arguments: Sequence[Any], results: Any) -> None:
    formula = _FORMULAS[name]
    kept = arguments if formula.hvp or formula.vector is not None else ()
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(
        None if formula.wrt is None else results[1], *[x for x in kept if isinstance(x, Tensor)]
    )
    ctx.call = name, group, [None if isinstance(x, Tensor) else x for x in kept]


def _merged_back(tensors: list[Tensor], others: list[Any]) -> list[Any]:
    remaining = iter(tensors)
    return [next(remaining) if other is None else other for other in others]


def _pull_back(ctx: Any, upstream: Sequence[Tensor | None]) -> list[Tensor | None]:
    """The gradient in each argument, from the gradients in the results."""
    (name, group, others), (gradient, *tensors) = ctx.call, ctx.saved_tensors
    formula = _FORMULAS[name]
    pulled: list[Tensor | None] = [None] * len(formula.names)
    if formula.vector is not None and upstream[0] is not None:  # a Hessian is symmetric
        arguments = _merged_back(tensors, others)
        arguments[formula.vector], shape = upstream[0], arguments[formula.vector].shape
        pulled[formula.vector] = _call(name, group, *arguments)[0].reshape(shape)
    if formula.wrt is None:
        return pulled
    (weight, vector), total = upstream, None
    if weight is not None:
        if group is not None and formula.per_sample:
            # Every rank has the whole loss, and DistributedDataParallel averages the ranks.
            weight = weight * group.size()
        total = gradient * weight
    if vector is not None:
        if not formula.hvp:
            raise NotImplementedError(
                f"{name.removesuffix('_and_grad')} has no derived Hessian-vector product, "
                "so it can be differentiated only once"
            )
        along = _FORMULAS[formula.hvp].along(formula, _merged_back(tensors, others), vector)
        curvature = _call(formula.hvp, group, *along)[0]
        total = curvature if total is None else total + curvature
    pulled[formula.wrt] = total
    return pulled


class _Derived(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, name: str, group: Any, *arguments: Any) -> tuple[Tensor, ...]:
        results = _evaluate(name, arguments, group)
        _save(ctx, name, group, arguments, results)
        return tuple(results)

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor | None) -> tuple[Tensor | None, ...]:
        return None, None, *_pull_back(ctx, upstream)


class _Underived(torch.autograd.Function):
    """Passes an argument on, and raises only if a gradient in it is in fact asked for."""

    @staticmethod
    def forward(ctx: Any, value: Tensor, name: str, argument: str) -> Tensor:
        ctx.names = name, argument
        return value.view_as(value)

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> None:
        raise _refusal(*ctx.names)


def _operator() -> Any:
    """One opaque operator for torch.compile, which then needs no break in its graph."""
    name = "evaluate"
    while hasattr(torch.ops.roll_derive, name):  # every generated module has its own
        name += "_"

    def kernel(name: str, arguments: list[Tensor]) -> list[Tensor]:
        return [result.contiguous() for result in _evaluate(name, arguments, None)]

    def save(ctx: Any, inputs: tuple[Any, ...], output: list[Tensor]) -> None:
        _save(ctx, inputs[0], None, inputs[1], output)

    def backward(ctx: Any, upstream: list[Tensor | None]) -> tuple[Any, ...]:
        formula = _FORMULAS[ctx.call[0]]
        for k, needed in enumerate(ctx.needs_input_grad[1]):
            if needed and k != formula.wrt and k != formula.vector:
                raise _refusal(ctx.call[0], formula.names[k])
        return None, _pull_back(ctx, upstream)

    schema = "(str name, Tensor[] arguments) -> Tensor[]"
    operator = torch.library.custom_op(
        f"roll_derive::{name}", kernel, mutates_args=(), schema=schema
    )
    operator.register_fake(_placeholders)
    operator.register_autograd(backward, setup_context=save)
    return operator


_OPERATOR = _operator()
_derived: Any = _Derived.apply
_underived: Any = _Underived.apply
