"""A backward pass that scales a large gradient where it lies, and makes no copy of it."""

from typing import Any

import torch
from torch import Tensor

from derive.codegen.runtime.formulas import _FORMULAS
from derive.codegen.runtime.torch.autograd import _Factor


class _Spent(_Factor):
    """A gradient that only autograd holds."""

    def pull(self, results_of: Any, weight: Tensor) -> Tensor:
        gradient: Tensor = results_of(self.function)[self.place]
        # The same question lets PyTorch's own compiled code reuse what it has saved.
        keeps_graph = getattr(torch._C._autograd, "_get_current_graph_task_keep_graph", None)
        is_eager = type(gradient) is type(weight) is Tensor and not torch.is_grad_enabled()
        if is_eager and keeps_graph and not keeps_graph() and torch._C._has_storage(weight):
            return gradient.detach().mul_(weight)
        return super().pull(results_of, weight)


def _spend_gradients(name: str) -> None:
    """Has a loss take its gradients from a twin of its own, which no caller sees."""
    public, hidden = _FORMULAS[name].twin, f"_spent_{name}"
    if not public:
        return
    rules = {
        key: _Spent(hidden, *rule[1:]) if rule.function == public else rule
        for key, rule in _FORMULAS[public].rules.items()
    }
    _FORMULAS[hidden] = _FORMULAS[public]._replace(rules=rules)
    _FORMULAS[name] = _FORMULAS[name]._replace(twin=hidden)
