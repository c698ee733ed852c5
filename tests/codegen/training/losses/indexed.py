"""Users' losses over indices: classes, weight matrices, and pairs of samples."""

from sympy import Interval, Piecewise, exp, log, oo

from derive import Derivation, sigmoid

d = Derivation("indexed")
batch = d.batch("B", size="N")
other = batch.twin(index="j")
features, classes = d.axis("features", index="a", size="D"), d.axis("classes", index="k", size="K")

z, y = d.array("logits", [batch, classes]), batch.choice("targets", classes)
p = d.let("p", exp(z) / classes.sum(exp(z)))
softmax = d.let("softmax", -batch.mean(log(p[y])))
gradient = d.diff("softmax_grad", softmax, z)
d.export("probabilities", [z], [p])
d.export("softmax_loss_and_grad", [z, y], [softmax, gradient])
d.export("softmax_loss_hessian_diag", [z, y], [d.diff("softmax_bend", gradient, z)])

W, b, X = (
    d.array("W", [features, classes]),
    d.array("b", [classes]),
    d.array("X", [batch, features]),
)
signal = d.let("signal", features.sum(X * W) + b)
penalty = features.sum(classes.sum(W**2)) / 20
fit = d.let("fit", batch.mean(log(classes.sum(exp(signal))) - signal[y]) + penalty)
d.export("fit_loss", [W, b, X, y], [fit], wrt=[W, b, X])

keys, temperature = d.array("keys", [batch, features]), d.given("T", Interval.open(0, oo))
match = d.let("match", features.sum(X * keys) / temperature)
similarity = d.let("similarity", features.sum(X * keys[other]) / temperature)
nce = d.let("nce", batch.mean(log(other.sum(exp(similarity))) - match))
d.export("nce_loss", [X, keys, temperature], [nce], wrt=[X, keys, temperature])

s, labels, t = batch.column("scores"), batch.labels("labels"), batch.column("times")
positives, negatives = batch.where(labels, +1), other.where(labels, -1)
pair = d.let("pair", positives.mean(negatives.mean(-log(sigmoid(s - s[other])))))
gradient = d.diff("pair_grad", pair, s)
d.export("pair_loss_and_grad", [s, labels], [pair, gradient])
d.export("pair_loss_hessian_diag", [s, labels], [d.diff("pair_bend", gradient, s)])

at_risk = d.let("at_risk", other.sum(Piecewise((exp(s[other]), t[other] >= t), (0, True))))
d.export("cox_loss", [s, t, labels], [d.let("cox", positives.mean(log(at_risk) - s))])

given = d.array("similarities", [batch, other])
spread = d.let("spread", batch.mean(log(other.sum(exp(given)))))
d.export("matrix_loss", [given], [spread])
