"""Softmax cross-entropy over a row of logits for each sample."""

from sympy import exp, log

from derive import Derivation, delta

d = Derivation("softmax")

batch = d.batch("B", size="N")
classes = d.axis("classes", index="k", size="K")
z = d.array("logits", [batch, classes], tex="z")
y = batch.choice("targets", classes, tex="y")
v = d.array("vector", [batch, classes], tex="v")

p = d.let("p", exp(z) / classes.sum(exp(z)), note="Probability of each class.")
loss = d.let("loss", -batch.mean(log(p[y])), tex=r"\mathcal{L}")
grad = d.diff("grad", loss, z)

d.claim("grad_is_the_residual", grad, (p - delta(classes, y)) / batch.size)

d.export("softmax_loss_and_grad", [z, y], [loss, grad])
d.export("softmax_loss_hessian_diag", [z, y], [d.diff("curvature", grad, z)])
d.export("softmax_loss_hvp", [z, y, v], [d.diff("product", grad, z, along=v)])
