"""The losses in losses/, written by hand for autograd, with arguments to try them on."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F

SIZE = 11
_rng = np.random.default_rng(0)
A, B, C = _rng.normal(size=(3, SIZE))
X, KEYS = _rng.normal(size=(2, SIZE, 3))
LOGITS, TARGETS = _rng.normal(size=(SIZE, 4)), _rng.integers(4, size=SIZE)
LABELS = np.arange(SIZE) % 3 == 0


class Kind(NamedTuple):
    """If the loss `has_terms`, `by_hand` returns those, and the loss is their mean."""

    model: str
    by_hand: Callable
    arguments: tuple
    trained: tuple[int, ...]
    has_terms: bool = False

    def tensors(self):
        values = [torch.tensor(np.asarray(x)) for x in self.arguments]
        return [x.requires_grad_(k in self.trained) for k, x in enumerate(values)]

    def outcome(self, function, reduce=False):
        """The result, and the gradients of a sum of its entries with unequal weights."""
        tensors = self.tensors()
        result = function(*tensors).mean() if reduce else function(*tensors)
        total = (result * torch.tensor(weights(result.shape))).sum()
        return [result.detach(), *torch.autograd.grad(total, [tensors[k] for k in self.trained])]

    def expected(self):
        return self.outcome(self.by_hand, reduce=self.has_terms)


def weights(shape):
    return np.asarray(np.random.default_rng(1).normal(size=shape))


def _fit(W, b, X, y):
    return F.cross_entropy(X @ W + b, y, reduction="none") + (W**2).sum() / 20


def _cox(s, t, events):
    return (((t[None] >= t[:, None]) * s.exp()).sum(1).log() - s)[events].mean()


KINDS = {
    "preference_loss": Kind(
        "columns", lambda a, b, beta: -F.logsigmoid(beta * (a - b)), (A, B, 0.3), (0, 1, 2), True
    ),
    "heads_loss": Kind(
        "columns", lambda m, v, t: (v + (t - m) ** 2 / v.exp()) / 2, (A, B, C), (0, 1), True
    ),
    "linear_loss": Kind(
        "columns",
        lambda w, b, X, y: -F.logsigmoid(torch.where(y, X @ w + b, -X @ w - b)),
        (A[:3], 0.2, X, LABELS),
        (0, 1),
        True,
    ),
    "divergence": Kind("columns", lambda m, v: (v.exp() + m**2 - 1 - v) / 2, (A, B), (0, 1)),
    "critic_loss": Kind(
        "columns", lambda a, b: (a.mean() - b.mean()) ** 2 + (b**2).mean(), (A, B[:7]), (0, 1)
    ),
    "huber_loss": Kind("columns", lambda m, t: F.huber_loss(m, t, "sum"), (A, B), (0,)),
    "probabilities": Kind("indexed", lambda z: z.softmax(1), (LOGITS,), (0,)),
    "softmax_loss": Kind(
        "indexed",
        lambda z, y: F.cross_entropy(z, y, reduction="none"),
        (LOGITS, TARGETS),
        (0,),
        True,
    ),
    "fit_loss": Kind("indexed", _fit, (LOGITS[:3], LOGITS[3], X, TARGETS), (0, 1, 2), True),
    "nce_loss": Kind(
        "indexed",
        lambda u, v, t: F.cross_entropy(u @ v.T / t, torch.arange(len(u))),
        (X, KEYS, 0.3),
        (0, 1, 2),
    ),
    "pair_loss": Kind(
        "indexed", lambda s, y: -F.logsigmoid(s[y][:, None] - s[~y]).mean(), (A, LABELS), (0,)
    ),
    "cox_loss": Kind("indexed", _cox, (A, B.round(), LABELS), (0,)),
    "matrix_loss": Kind("indexed", lambda x: x.logsumexp(1).mean(), (X @ KEYS.T,), (0,)),
}
