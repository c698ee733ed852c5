"""Negative binomial regression on counts, with a log link and a dispersion that can be learnt."""

from sympy import Interval, S, digamma, exp, factorial, gamma, log, oo

from derive import Derivation, partial

d = Derivation("negative_binomial")

batch = d.batch("B")
eta = batch.column("scores", tex=r"\eta", note="The logarithm of the mean count.")
n = batch.column("counts", S.Naturals0, tex="n")
k = d.given("k", Interval.open(0, oo), note="The variance is mean + mean**2 / k.")

mu = d.let("mu", exp(eta))
ways = gamma(n + k) / (gamma(k) * factorial(n))
probability = d.let("probability", ways * (k / (k + mu)) ** k * (mu / (k + mu)) ** n, tex="p")
loss = d.let("loss", -batch.mean(log(probability)), tex=r"\mathcal{L}")

d.claim("slope_in_scores", partial(loss, eta), k * (mu - n) / (k + mu) / batch.size)
d.claim(
    "slope_in_k",
    partial(loss, k),
    batch.mean(digamma(k) - digamma(n + k) + log(1 + mu / k) + (n - mu) / (k + mu)),
)
d.export("count_loss", [eta, n, k], [loss], wrt=[eta, k])
