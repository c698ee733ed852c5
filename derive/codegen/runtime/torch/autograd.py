"""Hands the derived derivatives to autograd, and refuses those that were not derived."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from derive.codegen.runtime.formulas import _FORMULAS, _Factor, _Formula, _Product
from derive.codegen.runtime.torch.evaluation import _evaluate, _placeholders

# The module's last lines put its operator here.
_OPERATORS: list[Any] = []


def _call(name: str, ranks: Any, *given: Any) -> Sequence[Tensor]:
    """The results of a formula, recorded for autograd."""
    compiling = torch.compiler.is_compiling()
    if compiling and ranks is not None:  # an operator cannot take a process group
        return torch.compiler.disable(_call)(name, ranks, *given)
    formula = _FORMULAS[name]
    arguments, used, underived, narrow = list(given), name, [], False
    for k, value in enumerate(given):
        if isinstance(value, Tensor):
            # In half precision, a gradient would underflow before a loss scale reaches it.
            if value.dtype.is_floating_point and value.dtype.itemsize < 4:
                arguments[k], narrow = value.float(), True
            if formula.constant:
                arguments[k] = arguments[k].detach()
            elif value.requires_grad and torch.is_grad_enabled():
                rule = formula.rules.get((0, k))
                if isinstance(rule, _Factor) and rule.function == formula.twin:
                    used = formula.twin
                elif k not in formula.trained:
                    underived.append(k)
    count = len(formula.outputs)
    if torch._C._are_functorch_transforms_active() and not compiling:
        if not formula.constant and _forward_levels() > 1:  # PyTorch would return zeros
            raise NotImplementedError(
                f"{formula.title} cannot be differentiated twice in forward mode; use jacrev once"
            )
        results = _transformed(used, ranks, *arguments)
    elif compiling or (ranks is None and _is_traced(arguments)):
        results = _OPERATORS[0](used, count, [_as_tensor(value) for value in arguments])
    else:
        for k in underived:
            arguments[k] = _underived(arguments[k], formula, k)
        results = _derived(used, ranks, *arguments)
    if narrow:
        return [_like(results[k], given, like) for k, like in enumerate(formula.likes)]
    return results[:count]


def _reduced(name: str, reduction: str, ranks: Any, *given: Any) -> Tensor:
    """A mean of per-sample terms, their sum, or the terms."""
    if reduction == "mean":
        return _call(name, ranks, *given)[0]
    formula = _FORMULAS[name]
    if not formula.reduces(reduction):
        half = (torch.float16, torch.bfloat16)  # terms are in float32 then, as their mean is
        wide = (x.float() if isinstance(x, Tensor) and x.dtype in half else x for x in given)
        return _call(formula.terms, ranks, *wide)[0]
    mean = _call(name, ranks, *given)[0]
    held = formula.length(formula.batches[0], [_as_tensor(value).shape for value in given])
    return mean * (held if ranks is None else ranks.total(held))


def _forward_levels() -> int:
    transforms = torch._C._functorch.get_interpreter_stack()
    return sum(transform.key().name == "Jvp" for transform in transforms)


def _is_traced(arguments: Sequence[Any]) -> bool:
    """Whether something records PyTorch's operations, and so would miss NumPy's."""
    for value in arguments:
        if isinstance(value, Tensor):
            kind = type(value)
            if value.is_meta or (
                kind is not Tensor and kind.__torch_dispatch__ is not Tensor.__torch_dispatch__
            ):
                return True
    return torch.utils._python_dispatch.is_in_torch_dispatch_mode() or torch._C._is_tracing()


def _like(result: Tensor, given: Sequence[Any], k: int | None) -> Tensor:
    if k is not None and isinstance(given[k], Tensor) and given[k].is_floating_point():
        return result.to(given[k].dtype)
    return result


def _as_tensor(value: Any) -> Tensor:
    if isinstance(value, float):
        return torch.ones((), dtype=torch.float64, device="cpu") * value
    return value if isinstance(value, Tensor) else torch.as_tensor(np.asarray(value))


class _CallRecord:
    """What the derivatives of one call need.

    Results from `attached` on are saved factors that autograd does not see. With `guarded`, each
    argument without a derivative has passed through `_Underived`.
    """

    def __init__(
        self, name: str, ranks: Any, arguments: Sequence[Any], attached: int, guarded: bool
    ) -> None:
        self.name, self.ranks, self.attached, self.guarded = name, ranks, attached, guarded
        self.others = list(arguments)
        self.places: list[Any] = [None] * len(arguments)

    def save(self, ctx: Any, results: Sequence[Tensor]) -> None:
        formula = _FORMULAS[self.name]
        own = formula.own_factors
        again = len(own) < len(formula.rules) or self.attached < len(results)
        tensors: list[Any] = [None] * len(self.others)
        for k, x in enumerate(self.others):
            if isinstance(x, Tensor):
                tensors[k], self.others[k], self.places[k] = x, None, (x.shape, x.device)
        factors: list[Any] = [None] * len(results)
        for k in own:
            factors[k] = results[k]
        self.outputs = [(x.shape, x.dtype) for x in results]
        ctx.record = self
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*factors, *(tensors if again else ()))
        ctx.save_for_forward(*factors, *tensors)

    def _again(self, function: str, saved: Sequence[Any], vector: Any = None) -> Sequence[Tensor]:
        """Another function's results for the same arguments."""
        pairs = zip(saved[len(self.outputs) :], self.others, strict=True)
        arguments = [other if tensor is None else tensor for tensor, other in pairs]
        passed = _FORMULAS[self.name].passed_on(function, arguments, vector)
        return _call(function, self.ranks, *passed)

    def _factor(self, rule: _Factor, saved: Sequence[Any]) -> Tensor:
        is_enough = rule.place < self.attached or not torch.is_grad_enabled()
        if rule.function == self.name and is_enough:
            return saved[rule.place]
        return self._again(rule.function, saved)[rule.place]

    def _product(self, function: str, saved: Sequence[Any], vector: Tensor) -> Tensor:
        # A loss scale that overflowed must reach the optimiser as NaN, and not raise.
        spoiled = (vector.detach() * 0).sum()
        return self._again(function, saved, vector.nan_to_num(0.0, 0.0, 0.0))[0] + spoiled

    def pull(self, saved: Any, needed: Sequence[bool], upstream: Sequence[Any]) -> list[Any]:
        """The gradient in each argument, from the gradients in the results."""
        formula = _FORMULAS[self.name]
        pulled: list[Any] = [None] * len(needed)
        for k, place in enumerate(self.places):
            if not needed[k] or place is None or (self.guarded and k not in formula.trained):
                continue
            for result, weight in enumerate(upstream[: self.attached]):
                if weight is None:
                    continue
                rule = formula.rules.get((result, k))
                if rule is None:
                    raise formula.refusal(result, k, "{}.detach()")
                if self.ranks is not None:
                    weight = weight * self.ranks.scale(formula, rule)
                if isinstance(rule, _Product):
                    part = self._product(rule.pull, saved, weight)
                else:
                    part = self._factor(rule, saved)
                    if weight.ndim:
                        weight = weight.reshape(formula.within(result, k, part))
                    part = part * weight
                if part.shape != place[0]:
                    has_axes = formula.inputs[k].axes
                    part = part.reshape(place[0]) if has_axes else part.sum_to_size(place[0])
                part = part if part.device == place[1] else part.to(place[1])
                pulled[k] = part if pulled[k] is None else pulled[k] + part
        return pulled

    def push(self, saved: Any, tangents: Sequence[Any]) -> tuple[Tensor, ...]:
        """The change in each result, from the changes in the arguments."""
        formula, pushed = _FORMULAS[self.name], []
        if self.ranks is not None:
            raise NotImplementedError(f"{formula.title} has no forward mode with group=")
        for result, (shape, dtype) in enumerate(self.outputs):
            total: Any = 0
            for k, tangent in enumerate(tangents):
                if tangent is None:
                    continue
                rule = formula.rules.get((result, k))
                if rule is None:
                    raise formula.refusal(result, k, "{}.detach()")
                if isinstance(rule, _Product):
                    part = self._product(rule.push, saved, tangent)
                else:
                    factor = self._factor(rule, saved)
                    part = (factor * tangent).sum_to_size(formula.within(result, k, factor))
                total = total + part.reshape(shape).to(dtype)
            pushed.append(total)
        return tuple(pushed)


class _Derived(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, name: str, ranks: Any, *arguments: Any) -> tuple[Tensor, ...]:
        results = (_evaluate if ranks is None else ranks.evaluate)(name, arguments)
        _CallRecord(name, ranks, arguments, len(results), guarded=True).save(ctx, results)
        return tuple(results)

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor | None) -> tuple[Tensor | None, ...]:
        return None, None, *ctx.record.pull(ctx.saved_tensors, ctx.needs_input_grad[2:], upstream)

    @staticmethod
    def jvp(ctx: Any, *tangents: Tensor | None) -> tuple[Tensor, ...]:
        return ctx.record.push(ctx.saved_tensors, tangents[2:])


class _Transformed(_Derived):
    """The form that torch.func needs. It is slower to call."""

    @staticmethod
    def forward(name: str, ranks: Any, *arguments: Any) -> tuple[Tensor, ...]:  # type: ignore[override]
        return tuple(_call(name, ranks, *arguments))

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        name, ranks, *arguments = inputs
        _CallRecord(name, ranks, arguments, len(output), guarded=False).save(ctx, output)

    @staticmethod
    def vmap(info: Any, dimensions: Any, name: str, ranks: Any, *arguments: Any) -> Any:
        """Each batch in turn, since each has its own classes, checks and roots."""
        pairs = list(zip(arguments, dimensions[2:], strict=True))
        rows = [
            _call(name, ranks, *(x.select(d, k) if isinstance(d, int) else x for x, d in pairs))
            for k in range(info.batch_size)
        ]
        return tuple(torch.stack(parts) for parts in zip(*rows, strict=True)), 0


class _Underived(torch.autograd.Function):
    """Passes an argument on, and raises only if a gradient in it is in fact asked for."""

    @staticmethod
    def forward(ctx: Any, value: Tensor, formula: _Formula, argument: int) -> Tensor:
        ctx.formula, ctx.argument = formula, argument
        return value.view_as(value)

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> None:
        raise ctx.formula.refusal(0, ctx.argument, "{}.detach()")


# Function.apply only looks for torch.func's transforms, and `_call` has done that.
_derived: Any = super(torch.autograd.Function, _Derived).apply
_transformed: Any = _Transformed.apply
_underived: Any = _Underived.apply


def _register_operator(operator: str) -> None:
    """One opaque operator for tracers and compilers, which then need no break in their graph.

    Saved programs refer to it by name. That ends in a digest of the formulas, so an operator that
    has the name already computes the same.
    """

    def kernel(name: str, count: int, arguments: list[Tensor]) -> list[Tensor]:
        return [result.contiguous() for result in _evaluate(name, arguments)]

    def fake(name: str, count: int, arguments: list[Tensor]) -> list[Tensor]:
        return _placeholders(name, arguments)

    def save(ctx: Any, inputs: tuple[Any, ...], output: list[Tensor]) -> None:
        name, count, arguments = inputs
        ctx.mark_non_differentiable(*output[count:])
        _CallRecord(name, None, arguments, count, guarded=False).save(ctx, output)

    def backward(ctx: Any, upstream: list[Tensor | None]) -> tuple[Any, ...]:
        return None, None, ctx.record.pull(ctx.saved_tensors, ctx.needs_input_grad[2], upstream)

    if not hasattr(torch.ops.roll_derive, operator):
        made = torch.library.custom_op(
            f"roll_derive::{operator}",
            kernel,
            mutates_args=(),
            schema="(str name, int count, Tensor[] arguments) -> Tensor[]",
            tags=(torch.Tag.cudagraph_unsafe,),  # it waits for the device, to check the input
        )
        made.register_fake(fake)
        made.register_autograd(backward, setup_context=save)
    _OPERATORS.append(getattr(torch.ops.roll_derive, operator).default)
