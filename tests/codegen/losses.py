"""Losses over indices, each as a derivation and as the same thing in PyTorch.

A loss's function declares its inputs through `n`, in the order of its arguments, and returns the
formula and the reference. The first input is the one that second derivatives are taken in.
"""

import numpy as np
from sympy import Abs, Interval, Max, Piecewise, Rational, exp, log, oo, sqrt, tanh

from derive import Derivation, delta, sigmoid

POSITIVE = Interval.open(0, oo)


class Inputs:
    """A derivation with some axes, and a random value for each input that is declared."""

    def __init__(self, name):
        self.d = d = Derivation(name)
        self.B, self.M = d.batch("B"), d.batch("M")
        self.J = self.B.twin(index="j")
        self.K, self.D = d.axis("classes", index="k"), d.axis("features", index="a")
        self.H = d.axis("hidden", index="h")
        self.lengths = {self.B: 7, self.J: 7, self.M: 4, self.K: 5, self.D: 3, self.H: 4}
        self.values, self.axes, self.rng = {}, {}, np.random.default_rng(0)
        self.let = d.let

    def _add(self, symbol, value, axes=None):
        self.values[symbol] = value
        if axes is not None:
            self.axes[symbol] = axes
        return symbol

    def array(self, name, *axes, positive=False):
        value = self.rng.normal(size=[self.lengths[axis] for axis in axes])
        domain = [POSITIVE] * positive
        is_column = axes == (self.B,)
        symbol = self.B.column(name, *domain) if is_column else self.d.array(name, axes, *domain)
        return self._add(symbol, np.exp(value) if positive else value, axes)

    def number(self, name, value):
        return self._add(self.d.given(name, POSITIVE), value, ())

    def choice(self, name, axis):
        return self._add(self.B.choice(name, axis), self.rng.integers(self.lengths[axis], size=7))

    def labels(self):
        return self._add(self.B.labels("labels"), np.arange(7) % 3 == 0)

    def times(self):
        return self._add(self.B.column("times"), self.rng.integers(1, 5, size=7) * 1.0)

    def softmax(self, name, logits, axis=None):
        return self.let(name, exp(logits) / (axis or self.K).sum(exp(logits)))


LOSSES = {}


def loss(function):
    LOSSES[function.__name__] = function
    return function


def one_hot(y, z):
    return z.new_zeros(z.shape).scatter(1, y[:, None], 1.0)


def entropy(z, y):
    return -(one_hot(y, z) * z.log_softmax(1)).sum(1)


def gaps(s, y):
    return s[~y][None] - s[y][:, None]


@loss
def label_smoothing(n):
    z, y, e = n.array("z", n.B, n.K), n.choice("y", n.K), n.number("e", 0.1)
    target = n.let("target", (1 - e) * delta(n.K, y) + e / n.K.size)
    return (
        -n.B.mean(n.K.sum(target * n.let("logp", z - log(n.K.sum(exp(z)))))),
        lambda z, y, e: ((1 - e) * entropy(z, y) - e * z.log_softmax(1).mean(1)).mean(),
    )


@loss
def distillation(n):
    z, u, t = n.array("z", n.B, n.K), n.array("u", n.B, n.K), n.number("t", 2.0)
    p, q = n.softmax("p", z / t), n.softmax("q", u / t)

    def reference(z, u, t):
        own, teacher = (z / t).log_softmax(1), (u / t).log_softmax(1)
        return (teacher.exp() * (teacher - own)).sum(1).mean()

    return n.B.mean(n.K.sum(q * log(q / p))), reference


@loss
def weighted_focal(n):
    z, y, w = n.array("z", n.B, n.K), n.choice("y", n.K), n.array("w", n.K, positive=True)
    p = n.softmax("p", z)
    return (
        -n.B.mean(w[y] * (1 - p[y]) ** 2 * log(p[y])),
        lambda z, y, w: (w[y] * (1 - (-entropy(z, y)).exp()) ** 2 * entropy(z, y)).mean(),
    )


@loss
def dice(n):
    z, y = n.array("z", n.B, n.K), n.choice("y", n.K)
    p, hit = n.softmax("p", z), delta(n.K, y)

    def reference(z, y):
        p, hit = z.softmax(1), one_hot(y, z)
        return ((p * hit).sum(0) / (p.sum(0) + hit.sum(0))).mean()

    return n.K.mean(n.B.sum(p * hit) / (n.B.sum(p) + n.B.sum(hit))), reference


@loss
def squared_margins(n):
    z, y = n.array("z", n.B, n.K), n.choice("y", n.K)

    def reference(z, y):
        return ((1 - one_hot(y, z)) * (1 + z - z.gather(1, y[:, None])).relu() ** 2).sum(1).mean()

    return n.B.mean(n.K.sum((1 - delta(n.K, y)) * Max(0, 1 + z - z[y]) ** 2)), reference


@loss
def worst_margin(n):
    z, y = n.array("z", n.B, n.K), n.choice("y", n.K)
    return (
        n.B.mean(n.K.max(z + 1 - delta(n.K, y)) - z[y]),
        lambda z, y: ((z + 1 - one_hot(y, z)).amax(1) - z.gather(1, y[:, None])[:, 0]).mean(),
    )


@loss
def layer_norm(n):
    x, g, b = n.array("x", n.B, n.D), n.array("g", n.D), n.array("b", n.D)
    mu = n.let("mu", n.D.mean(x))
    h = g * (x - mu) / sqrt(n.let("variance", n.D.mean((x - mu) ** 2)) + Rational(1, 100)) + b

    def reference(x, g, b):
        h = g * (x - x.mean(1, True)) / (x.var(1, False, True) + 0.01).sqrt() + b
        return (h**4).sum(1).mean()

    return n.B.mean(n.D.sum(n.let("normed", h) ** 4)), reference


@loss
def attention(n):
    q, c, v = n.array("q", n.B, n.D), n.array("c", n.B, n.D), n.array("v", n.B, n.K)
    weights = n.softmax("w", n.let("s", n.D.sum(q * c[n.J]) / sqrt(n.D.size)), n.J)
    return (
        n.B.mean(n.K.sum(n.let("o", n.J.sum(weights * v[n.J])) ** 2)),
        lambda q, c, v: (((q @ c.T / 3**0.5).softmax(1) @ v) ** 2).sum(1).mean(),
    )


@loss
def attention_in_each_sample(n):
    x, other = n.array("x", n.B, n.H, n.D), n.H.twin(index="u")
    weights = n.softmax("w", n.let("s", n.D.sum(x * x[other])), other)
    return (
        n.B.mean(n.H.mean(n.D.sum(n.let("o", other.sum(weights * x[other])) ** 2))),
        lambda x: (((x @ x.mT).softmax(2) @ x) ** 2).sum(2).mean(),
    )


@loss
def triplet(n):
    a, p, q = (n.array(name, n.B, n.D) for name in "apq")
    near, far = (sqrt(n.D.sum((a - x) ** 2)) for x in (p, q))
    return (
        n.B.mean(Max(0, 1 + n.let("near", near) - n.let("far", far))),
        lambda a, p, q: (1 + (a - p).norm(dim=1) - (a - q).norm(dim=1)).relu().mean(),
    )


@loss
def two_way_contrast(n):
    u, v = n.array("u", n.B, n.D), n.array("v", n.B, n.D)
    u, v = (n.let(f"unit_{x}", x / sqrt(n.D.sum(x**2))) for x in (u, v))
    s, match = n.let("s", n.D.sum(u * v[n.J])), n.let("match", n.D.sum(u * v))

    def reference(u, v):
        s = (u / u.norm(dim=1, keepdim=True)) @ (v / v.norm(dim=1, keepdim=True)).T
        return (s.logsumexp(1) + s.logsumexp(0) - s.diagonal()).mean()

    return n.B.mean(log(n.J.sum(exp(s))) - match) + n.J.mean(log(n.B.sum(exp(s)))), reference


@loss
def supervised_contrast(n):
    u, y = n.array("u", n.B, n.D), n.choice("y", n.D)
    s, apart = n.let("s", n.D.sum(u * u[n.J])), 1 - delta(n.B, n.J)
    total = n.let("total", n.J.sum(apart * exp(s)))

    def reference(u, y):
        s, apart = u @ u.T, 1 - u.new_ones(7).diag()
        logs = (apart * s.exp()).sum(1, True).log() - s
        return (apart * (y[:, None] == y) * logs).sum(1).mean()

    return n.B.mean(n.J.sum(apart * delta(y, y[n.J]) * (log(total) - s))), reference


@loss
def hardest_negative(n):
    u, v = n.array("u", n.B, n.D), n.array("v", n.B, n.D)
    return (
        n.B.mean(n.J.max(n.D.sum(u * v[n.J]) - 9 * delta(n.B, n.J)) ** 2),
        lambda u, v: ((u @ v.T - 9 * u.new_ones(7).diag()).amax(1) ** 2).mean(),
    )


@loss
def rank_net(n):
    s, y = n.array("s", n.B), n.labels()
    return (
        n.B.where(y, 1).sum(n.J.where(y, -1).sum(log(1 + exp(s[n.J] - s)))),
        lambda s, y: gaps(s, y).exp().log1p().sum(),
    )


@loss
def rank_boost(n):
    s, y = n.array("s", n.B), n.labels()
    pairs = n.B.where(y, 1).mean(n.J.where(y, -1).mean(exp(s[n.J] - s)))
    return pairs, lambda s, y: gaps(s, y).exp().mean()


@loss
def gini(n):
    s = n.array("s", n.B)
    return n.B.mean(n.J.mean(Abs(s - s[n.J])) ** 2), lambda s: (
        (s[:, None] - s).abs().mean(1) ** 2
    ).mean()


@loss
def cox_regression(n):
    w, X, t, e = n.array("w", n.D), n.array("X", n.B, n.D), n.times(), n.labels()
    s = n.let("s", n.D.sum(X * w))
    total = n.J.sum(Piecewise((1, t[n.J] >= t), (0, True)) * exp(s[n.J]))
    return (
        n.B.where(e, 1).sum(log(total) - s),
        lambda w, X, t, e: (((t >= t[:, None]) * (X @ w).exp()).sum(1).log() - X @ w)[e].sum(),
    )


@loss
def concordance(n):
    s, t, e = n.array("s", n.B), n.times(), n.labels()
    return (
        n.B.where(e, 1).mean(n.J.mean(Piecewise((sigmoid(s[n.J] - s), t[n.J] > t), (0, True)))),
        lambda s, t, e: ((t > t[:, None]) * (s - s[:, None]).sigmoid())[e].mean(),
    )


@loss
def two_batches(n):
    x, u = n.array("x", n.B, n.D), n.array("u", n.M, n.D)

    def kernel(first, second):
        return (-((first[:, None] - second) ** 2).sum(2)).exp().mean()

    within = n.B.mean(n.J.mean(exp(-n.D.sum((x - x[n.J]) ** 2))))
    across = n.B.mean(n.M.mean(exp(-n.D.sum((x - u) ** 2))))
    return within - 2 * across, lambda x, u: kernel(x, x) - 2 * kernel(x, u)


@loss
def gram(n):
    x = n.array("x", n.B, n.D)
    return n.B.mean(n.J.mean(n.D.sum(x * x[n.J]) ** 2)), lambda x: ((x @ x.T) ** 2).mean()


@loss
def network(n):
    W, V, X = n.array("W", n.H, n.D), n.array("V", n.K, n.H), n.array("X", n.B, n.D)
    y, z = n.choice("y", n.K), n.let("z", n.H.sum(V * n.let("act", tanh(n.D.sum(X * W)))))
    return (
        n.B.mean(log(n.K.sum(exp(z))) - z[y]),
        lambda W, V, X, y: entropy((X @ W.T).tanh() @ V.T, y).mean(),
    )


@loss
def embeddings(n):
    P, Q = n.array("P", n.H, n.D), n.array("Q", n.K, n.D)
    user, item = n.choice("user", n.H), n.choice("item", n.K)
    return (
        n.B.mean((n.D.sum(P[user] * Q[item]) - 1) ** 2),
        lambda P, Q, user, item: (((P[user] * Q[item]).sum(1) - 1) ** 2).mean(),
    )


@loss
def mixture(n):
    m, w, x = n.array("m", n.K, n.D), n.array("w", n.K, positive=True), n.array("x", n.B, n.D)
    return (
        -n.B.mean(log(n.K.sum(w * exp(-n.D.sum((x - m) ** 2) / 2)))),
        lambda m, w, x: -(w.log() - ((x[:, None] - m) ** 2).sum(2) / 2).logsumexp(1).mean(),
    )


@loss
def residual_layers(n):
    h = n.array("s", n.B)
    for layer in range(8):
        h = n.let(f"h{layer}", h + tanh(h) / 2)

    def reference(h):
        for _ in range(8):
            h = h + h.tanh() / 2
        return (h**2).mean()

    return n.B.mean(h**2), reference


def derivation(name):
    """It exports the loss, its gradient in every real input, and two second derivatives."""
    n = Inputs(name)
    formula, reference = LOSSES[name](n)
    d, arguments, first = n.d, list(n.values), next(iter(n.values))
    value = d.let("loss", formula)
    d.export("the_loss", arguments, [value], wrt=list(n.axes))
    gradient, values, trained = d.diff("gradient", value, first), dict(n.values), list(n.axes)
    vector = n.array("vector", *n.axes[first])
    d.export("diagonal", arguments, [d.diff("bend", gradient, first)])
    d.export("product", [*arguments, vector], [d.diff("push", gradient, first, along=vector)])
    return d, values, trained, n.values[vector], reference
