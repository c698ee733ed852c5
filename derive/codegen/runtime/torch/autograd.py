"""Hands the derived derivatives to autograd, and refuses those that were not derived."""

from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from derive.codegen.runtime.formulas import _FORMULAS
from derive.codegen.runtime.torch.evaluation import _evaluate
from derive.codegen.runtime.torch.inputs import _prepared
from derive.codegen.runtime.torch.ranks import _or_fail_together


def _attached(name: str, group: Any, *given: Any) -> list[Tensor]:
    formula, function, refusals = _FORMULAS[name], name, []
    arguments = _or_fail_together(group, lambda: list(map(_prepared, formula.inputs, given)))
    for k, x in enumerate(arguments):
        if isinstance(x, Tensor) and x.requires_grad and torch.is_grad_enabled():
            if all(k != trained for _, trained in formula.rules):
                refusals += _Refused.apply(name, None, *[None] * k, x)
                arguments[k] = x.detach()
            elif torch.autograd.forward_ad.unpack_dual(x).tangent is None:
                function = formula.twin or name
    results = list(_Derived.apply(function, group, *arguments)[: len(formula.outputs)])
    for k, own in enumerate(formula.outputs):
        like = None if own.like is None or name.startswith("_") else given[own.like]
        if isinstance(like, Tensor) and like.is_floating_point():
            results[k] = results[k].to(like.dtype)
    return [sum(refusals, x.contiguous()) for x in results]


class _Derived(torch.autograd.Function):
    apply: Any
    generate_vmap_rule = True

    @staticmethod
    def forward(name: str, group: Any, *arguments: Any) -> tuple[Tensor, ...]:
        call = _FORMULAS[name], arguments
        return tuple(_evaluate(*call) if group is None else call[0].share(*call, group))

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        """It keeps the derivatives among its results, and its arguments only for any others."""
        ctx.name, ctx.group, *arguments = inputs
        ctx.formula, ctx.shapes = _FORMULAS[ctx.name], [x.shape for x in output]
        ctx.numbers = [None if isinstance(x, Tensor) else x for x in arguments]
        own = [rule.place for rule in ctx.formula.rules.values() if rule.function == ctx.name]
        saved = [x if k in own else None for k, x in enumerate(output)]
        if len(own) < len(ctx.formula.rules):
            saved += [x if isinstance(x, Tensor) else None for x in arguments]
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*saved)
        ctx.save_for_forward(*saved)

    @staticmethod
    def backward(ctx: Any, *upstream: Any) -> tuple[Any, ...]:
        results_of = partial(_results_of, ctx, ctx.saved_tensors)
        pulled: list[Any] = [None] * len(ctx.numbers)
        for k in (k for k, needed in enumerate(ctx.needs_input_grad[2:]) if needed):
            for result, weight in (pair for pair in enumerate(upstream) if pair[1] is not None):
                rule = ctx.formula.rule(result, k)
                if ctx.group is not None:  # DistributedDataParallel averages over the ranks
                    weight = weight * ctx.group.size() ** rule.ranks
                part = rule.pull(results_of, weight).contiguous()
                pulled[k] = part if pulled[k] is None else pulled[k] + part
        return None, None, *pulled

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> tuple[Any, ...]:
        if ctx.group is not None:
            raise NotImplementedError(f"{ctx.formula.title} has no forward mode with group=")
        # PyTorch would take the forward derivative of this rule for zero.
        _Refused.apply(ctx.name, None, *tangents, *ctx.saved_tensors)
        results_of, pushed = partial(_results_of, ctx, ctx.saved_tensors), []
        moving = [(k, x) for k, x in enumerate(tangents[2:]) if x is not None]
        for result, shape in enumerate(ctx.shapes):
            parts = (ctx.formula.rule(result, k).push(results_of, x) for k, x in moving)
            pushed.append(sum(part.reshape(shape) for part in parts))
        return tuple(pushed)


class _Refused(_Derived):
    """Zero. It has no derivative, but raises only if one is in fact asked for."""

    @staticmethod
    def forward(*inputs: Any) -> tuple[Tensor, ...]:
        return (torch.zeros(()),)

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> tuple[Tensor, ...]:
        raise NotImplementedError(f"{ctx.formula.title} has no derivative twice in forward mode")


def _results_of(ctx: Any, saved: Any, function: str, **vector: Tensor) -> Any:
    """Any function's results for the arguments of a call, and for a vector beside them."""
    if function == ctx.name and not vector:
        return saved
    triples = zip(ctx.formula.inputs, saved[len(ctx.shapes) :], ctx.numbers, strict=True)
    known = {own.name: number if x is None else x for own, x, number in triples} | vector
    return _attached(function, ctx.group, *(known[x.name] for x in _FORMULAS[function].inputs))


class _Factor(NamedTuple):
    """A derivative that `function` returns at `place`. The result lacks its dimensions `summed`."""

    function: str
    place: int
    summed: tuple[int, ...] = ()
    ranks: int = 0  # the power of a group's size by which it is multiplied

    def pull(self, results_of: Any, weight: Tensor) -> Tensor:
        factor = results_of(self.function)[self.place]
        shape = (1 if k in self.summed else length for k, length in enumerate(factor.shape))
        return factor * (weight.reshape(*shape) if weight.ndim else weight)

    def push(self, results_of: Any, tangent: Tensor) -> Tensor:
        change = results_of(self.function)[self.place] * tangent
        return change.sum(self.summed) if self.summed else change


class _Product(NamedTuple):
    """A Jacobian, by the functions that multiply it with a vector: each with the vector's name."""

    left: tuple[str, str]
    right: tuple[str, str]
    ranks: int = 0  # the power of a group's size by which it is multiplied
    function: None = None  # none returns the Jacobian itself

    def pull(self, results_of: Any, weight: Tensor) -> Tensor:
        return _multiplied(results_of, *self.left, weight)

    def push(self, results_of: Any, tangent: Tensor) -> Tensor:
        return _multiplied(results_of, *self.right, tangent)


def _multiplied(results_of: Any, function: str, name: str, vector: Tensor) -> Tensor:
    """A loss scale that overflowed must reach the optimiser as NaN, and not raise."""
    finite = vector.nan_to_num(0.0, 0.0, 0.0)
    (result,) = results_of(function, **{name: finite})
    return result + torch.where((finite == vector).all(), 0.0, torch.nan)
