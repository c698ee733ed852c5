"""The variational bound of a classifier that is unsure of each sample's score."""

from sympy import Interval, log, oo

from derive import Derivation, expectation, kl, laws, sigmoid

d = Derivation("variational_bound")

batch = d.batch("B", size="N")
mu = batch.column("mu", note="The mean of each score.")
sigma = batch.column("sigma", Interval.open(0, oo), note="Its standard deviation.")
y = batch.labels("labels", tex="y")

belief, prior = laws.Normal(mu, sigma), laws.Normal(0, 1)
f = d.random("f", belief)

d.text("The expected log-likelihood has no closed form, and the divergence from the prior has one:")
fit = d.let("fit", expectation(log(sigmoid(y * f))), tex=r"\ell_@")
penalty = d.let("penalty", kl(belief, prior), tex="D_@")
d.text("The loss is the bound, negated:")
loss = d.let("loss", batch.mean(penalty - fit), tex=r"\mathcal{L}")

d.export("bound_loss", [mu, sigma, y], [loss], wrt=[mu, sigma])
