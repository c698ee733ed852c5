"""A hidden Markov model's negative log-likelihood. Its gradient is the backward pass."""

from sympy import Interval, exp, log

from derive import Derivation

d = Derivation("hidden_markov")

time, states = d.axis("time", index="t", size="T"), d.axis("states", index="k", size="K")
source = states.twin(index="j")
probability = Interval.Lopen(0, 1)
e = d.array("log_emission", [time, states], tex=r"\ell", note="Of each observation, in each state.")
A = d.array("transition", [source, states], probability, tex="A", note="From a row to a column.")
prior = d.array("prior", [states], probability, tex=r"\pi", note="Of the first state.")

alpha = d.recurrence(
    "alpha",
    time,
    start=prior * exp(e),
    step=lambda before: exp(e) * source.sum(A * before[source]),
)
loss = d.let("loss", -log(states.sum(alpha[time.last])), tex=r"\mathcal{L}")
grad = d.diff("grad", loss, e)
in_transition = d.diff("grad_transition", loss, A)
d.claim("posterior_is_normalised", states.sum(grad), -1)

d.export("chain_loss", [e, A, prior], [loss])
d.export("transition_gradient", [e, A, prior], [in_transition])
