"""The area over the ROC curve of two normal classes, as an integral and as a probability."""

from sympy import Integral, Interval, oo

from derive import Antiderivative, Derivation, Phi, Substitute, laws, probability

d = Derivation("aoc")

positive = Interval.open(0, oo)
negatives = laws.Normal(d.given("mu0"), d.given("sigma0", positive))
positives = laws.Normal(d.given("mu1"), d.given("sigma1", positive))
alpha, u = d.given("alpha", Interval.open(0, 1)), d.given("u")

# The share of the positives that are missed, averaged over all false-positive rates.
tau = d.let("tau", negatives.quantile(1 - alpha))
area = d.let(
    "area",
    Integral(positives.cdf(tau), (alpha, 0, 1)),
    by=[Substitute(alpha, 1 - Phi(u), u, -oo, oo), Antiderivative()],
    tex="A",
)

# The chance that a negative outscores a positive.
S0, S1 = d.random("S0", negatives), d.random("S1", positives)
wrong_order = d.let("wrong_order", probability(S0 > S1), tex="W")
d.claim("same", wrong_order, area)
