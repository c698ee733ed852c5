"""Per-sample losses of the kind that users bring, for the benchmark of the PyTorch modules."""

from sympy import Abs, Interval, Piecewise, exp, log

from derive import Derivation, sigmoid

d = Derivation("per_sample")
batch, classes = d.batch("B"), d.axis("classes", index="k", size="K")
s, t, v = (batch.column(name) for name in ("scores", "targets", "log_var"))
y, gamma = batch.labels("labels"), d.given("gamma", Interval(0, 5))
z, chosen = d.array("logits", [batch, classes]), batch.choice("chosen", classes)

p, error = sigmoid(y * s), Abs(s - t)
for name, arguments, terms in [
    ("focal", [s, y, gamma], -((1 - p) ** gamma) * log(p)),
    ("gaussian", [s, v, t], (v + (t - s) ** 2 * exp(-v)) / 2),
    ("poisson", [s, t], exp(s) - t * s),
    ("huber", [s, t], Piecewise((error**2 / 2, error <= 1), (error - 0.5, True))),
    ("softmax", [z, chosen], log(classes.sum(exp(z))) - z[chosen]),
]:
    trained = arguments[: 2 if name == "gaussian" else 1]
    d.export(f"{name}_loss", arguments, [d.let(name, batch.mean(terms))], wrt=trained)
