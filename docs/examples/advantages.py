"""Generalised advantage estimates: a discounted sum of surprises, which is proved to recur."""

from sympy import Interval

from derive import Derivation, shift

d = Derivation("advantages")
time = d.axis("time", index="t", size="T")
later = time.twin(index="l")
reward, value = d.array("reward", [time], tex="r"), d.array("value", [time], tex="V")
gamma, lam = d.given("gamma", Interval(0, 1)), d.given("lam", Interval(0, 1), tex=r"\lambda")

surprise = d.let("surprise", reward + gamma * shift(value, time, 1, fill=0) - value, tex=r"\delta")
lag = later.position - time.position
A = d.let("A", later.sum((gamma * lam) ** lag * surprise[later], where=lag >= 0))
G = d.let("G", later.sum(gamma**lag * reward[later], where=lag >= 0))

d.claim("recurs", A, surprise + gamma * lam * shift(A, time, 1, fill=0))
d.claim("monte_carlo", A.at({lam: 1}), G - value)
d.export("advantages", [reward, value, gamma, lam], [A])
