"""Formulas along an ordered axis whose code, with its gradients, is linear in the length."""

import sympy as sp
from sympy import Interval

import derive
from derive.authoring.derivation import record_of

# A formula with an entry for each position, and the inputs to differentiate in.
FORMULAS = {
    "shifts": ("shift(v * w, T, 2, fill=1) - shift(exp(v), T, -1, fill=w)", "v"),
    "ends": ("v * v[T.first] + let(shift(v, T, 1, fill=0))[T.first] * v[T.last]", "v"),
    "shift by an input": ("shift(v, T, m, fill=0) * v", "v"),
    "running sum": ("L.sum(v[L] ** 2, where=l <= t)", "v"),
    "sum of what follows": ("L.sum(v[L] * v, where=l > t + 1)", "v"),
    "sum from before": ("L.sum(g ** (l - t) * v[L], where=l >= t - 2)", "v"),
    "sum from an input on": ("L.sum(v[L], where=l >= t + m)", "v"),
    "running mean": ("L.mean(v[L], where=l <= t)", "v"),
    "running maximum": ("L.max(v[L], where=l <= t)", "v"),
    "maximum of what follows": ("L.max(v[L] * w[L], where=l >= t)", "v"),
    "running product": ("L.product(sigmoid(v[L]), where=l < t)", "v"),
    "log-sum-exp": ("log(L.sum(exp(v[L]), where=l >= t))", "v"),
    "causal softmax": ("exp(v) / L.sum(exp(v[L]), where=l <= t)", "v"),
    "discounted": ("L.sum(g ** (l - t) * v[L], where=l >= t)", "v g"),
    "any discount": ("L.sum(r ** (t - l) * v[L], where=l <= t)", "v r"),
    "both ways": ("L.sum(g ** Abs(l - t) * v[L])", "v"),
    "a rate for each channel": ("K.sum(L.sum(a ** (t - l) * Z[L], where=l <= t))", "Z a"),
    "decay in time": ("L.sum(exp(-g * (p - p[L])), where=l < t)", "g"),
    "moving average": ("L.mean(v[L], where=(l <= t) & (l > t - 3))", "v"),
    "moving maximum": ("L.max(v[L], where=(l <= t) & (l > t - 3))", "v"),
    "running variance": (
        "L.mean((v[L] - let(L.mean(v[L], where=l <= t))) ** 2, where=l <= t)",
        "v",
    ),
    "worst drawdown": ("T.max(L.max(v[L], where=l <= t) - v) * w", "v"),
    "discounted from the start": ("L.sum(g**l * v[L], where=l >= t) / g**t", "v g"),
    "no value at an end": ("v * T.sum(p / shift(p, T, -1, fill=0), where=t > 0)", "p"),
    "traces": (
        "L.sum(g ** (l - t) * U.product(p[U], where=(u >= t) & (u < l)) * v[L], where=l >= t)",
        "v g",
    ),
    "traces of what went before": (
        "L.sum(U.product(p[U], where=(u > l) & (u <= t)) * v[L], where=l < t)",
        "v",
    ),
    "masked": ("L.sum(g ** (l - t) * log(w[L]) * v[L], where=(l >= t) & (w[L] > 0))", "v"),
    "linear attention": ("L.sum(K.sum(Z * Z[L]) * v[L], where=l <= t)", "v"),
    "with a batch": ("B.mean(L.sum(g ** (l - t) * X[L], where=l >= t) ** 2)", "X"),
    "up to each length": ("B.mean(L.sum(X[L], where=(l >= t) & (l <= y)))", "X"),
}


def record_with(formula, wrt, over_samples=False):
    """It exports `values`, and `weighted_loss`: their sum with the weights u."""
    d = derive.Derivation("ordered")
    batch, channels = d.batch("B"), d.axis("K")
    time = d.batch("T", index="t") if over_samples else d.axis("T", index="t", size="T")
    twin = time.twin(index="l")
    inputs = {
        **{name: d.array(name, [time]) for name in "vwu"},
        "p": d.array("p", [time], Interval.open(0, sp.oo)),
        "X": d.array("X", [batch, time]),
        "Z": d.array("Z", [time, channels]),
        "a": d.array("a", [channels], Interval.open(0, 1)),
        "g": d.given("g", Interval.open(0, 1)),
        "r": d.given("r", Interval(0, 1)),
        "m": d.given("m", sp.S.Naturals0),
        "y": batch.choice("y", time),
    }
    names = vars(sp) | {name: getattr(derive, name) for name in derive.__all__} | inputs
    names |= {"B": batch, "K": channels, "T": time, "L": twin, "let": lambda x: d.let("it", x)}
    names |= {"U": (third := time.twin(index="u")), "u": third.position}
    values = d.let("f", eval(formula, names | {"t": time.position, "l": twin.position}))
    loss = d.let("loss", time.sum(inputs["u"] * values))
    graph = record_of(d).graph
    d.export("values", graph.inputs(values), [values])
    d.export("weighted_loss", graph.inputs(loss), [loss], wrt=[inputs[x] for x in wrt.split()])
    return record_of(d)
