"""Per-sample losses of the kind that users bring, for the benchmark of the PyTorch modules."""

from sympy import Abs, Piecewise, exp, log

from derive import Derivation, sigmoid

d = Derivation("per_sample")
batch, classes = d.batch("B"), d.axis("classes", index="k", size="K")
s, t, v = (batch.column(name) for name in ("scores", "targets", "log_var"))
y = batch.labels("labels")
z, chosen = d.array("logits", [batch, classes]), batch.choice("chosen", classes)

p, error = sigmoid(y * s), Abs(s - t)
for name, arguments, terms in [
    ("focal", [s, y], -((1 - p) ** 2) * log(p)),
    ("preference", [s, t], -log(sigmoid((s - t) / 10))),
    ("gaussian", [s, v, t], (v + (t - s) ** 2 * exp(-v)) / 2),
    ("poisson", [s, t], exp(s) - t * s),
    ("huber", [s, t], Piecewise((error**2 / 2, error <= 1), (error - 0.5, True))),
    ("softmax", [z, chosen], log(classes.sum(exp(z))) - z[chosen]),
]:
    trained = arguments[: 2 if name in ("preference", "gaussian") else 1]
    d.export(f"{name}_loss", arguments, [d.let(name, batch.mean(terms))], wrt=trained)
