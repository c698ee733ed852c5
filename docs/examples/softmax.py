"""Softmax cross-entropy over a row of logits for each sample."""

from sympy import exp, log

from derive import Derivation, delta, partial

d = Derivation("softmax")

batch = d.batch("B", size="N")
classes = d.axis("classes", index="k", size="K")
z = d.array("logits", [batch, classes], tex="z")
y = batch.choice("targets", classes, tex="y")
v = d.array("vector", [batch, classes], tex="v")

p = d.let("p", exp(z) / classes.sum(exp(z)), note="Probability of each class.")
loss = d.let("loss", -batch.mean(log(p[y])), tex=r"\mathcal{L}")
grad = d.diff("grad", loss, z)

other = classes.twin(index="l")
d.claim("jacobian", partial(p, z[other]), p * (delta(classes, other) - p[other]))

d.export("softmax_loss_and_grad", [z, y], [loss, grad])
d.export("softmax_loss_hessian_diag", [z, y], [d.diff("curvature", grad, z)])
d.export("softmax_loss_hvp", [z, y, v], [d.diff("product", grad, z, along=v)])
