"""A backward pass that scales a large gradient where it lies, and makes no copy of it."""

import weakref
from typing import Any, NamedTuple

import torch
from torch import Tensor

from derive.codegen.runtime.torch.primitives import _is_known

# With fewer entries, a copy costs less than finding out that none is needed.
_LARGE_GRADIENT = 2**20


def _spending(loss: Tensor) -> Tensor:
    """The same loss. No caller holds its gradients, so the last backward pass may use them up."""
    if torch.compiler.is_compiling() or loss.ndim or not loss.requires_grad or not _is_known(loss):
        return loss
    node: Any = loss.grad_fn
    while node is not None and not hasattr(node, "formula"):  # past the factor of a sum
        node = node.next_functions[0][0]
    if node is None or max(shape.numel() for shape in node.shapes) < _LARGE_GRADIENT:
        return loss
    loss, rules = _Passed.apply(loss), dict(node.formula.rules)
    for key, rule in rules.items():
        if rule.function == node.name:
            rules[key] = _Spent(rule, weakref.ref(loss.grad_fn), rule.ranks)
    node.formula = node.formula._replace(rules=rules)
    return loss


class _Passed(torch.autograd.Function):
    """The identity. Autograd frees its node in passing, unless the graph is to be used again."""

    apply: Any

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        return x.clone()

    @staticmethod
    def backward(ctx: Any, *upstream: Any) -> Any:
        return upstream[0]

    jvp = backward


class _Spent(NamedTuple):
    """The rule for a saved gradient, and the `_Passed` node after the loss."""

    rule: Any
    passed: Any
    ranks: int

    def pull(self, results_of: Any, weight: Tensor) -> Tensor:
        if torch.is_grad_enabled() or not _is_freed(self.passed()) or not _has_memory(weight):
            return self.rule.pull(results_of, weight)
        gradient: Tensor = results_of(self.rule.function)[self.rule.place].detach()
        return gradient if weight.is_cpu and weight.item() == 1 else gradient.mul_(weight)


def _is_freed(node: Any) -> bool:
    try:
        return node is not None and node.saved_tensors is None
    except RuntimeError:
        return True


def _has_memory(weight: Tensor) -> bool:
    """A batch of weights, as `is_grads_batched` makes, has none."""
    try:
        return _is_known(weight) and bool(weight.data_ptr())
    except RuntimeError:
        return False
