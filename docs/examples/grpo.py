"""Group relative policy optimisation, for one update on each batch of sampled answers.

The answers then come from the policy itself, so the old policy is the new one, held constant. The
ratio of the two is 1, and PPO's clip never acts.
"""

from sympy import Interval, exp, oo, sqrt

from derive import Derivation, stop_gradient

d = Derivation("grpo")

prompts, group = d.batch("B", size="N"), d.axis("answers", index="g", size="G")
time = d.axis("time", index="t", size="T")
tokens = [prompts, group, time]
logp = d.array("log_probs", tokens, tex=r"\ell", note="Of the tokens that were sampled.")
reference = d.array("reference_log_probs", tokens, tex=r"\tilde{\ell}")
mask = d.array("mask", tokens, Interval(0, 1), tex="m", note="0 after an answer's end.")
reward = d.array("rewards", [prompts, group], tex="r")
beta = d.given("beta", Interval(0, oo), note="The weight of the penalty.")
eps = d.given("eps", Interval.open(0, oo), tex=r"\varepsilon", default=1e-8)

mu = d.let("mu", group.mean(reward))
sigma = d.let("sigma", sqrt(group.mean((reward - mu) ** 2) + eps))
A = d.let("A", (reward - mu) / sigma, note="An answer's advantage within its group.")
ratio = d.let("ratio", exp(logp - stop_gradient(logp)), tex=r"\rho")
gap = reference - logp
penalty = d.let("penalty", exp(gap) - gap - 1, tex="D", note="An estimate of the KL divergence.")
answer = d.let("objective", time.mean(ratio * A - beta * penalty, where=mask > 0), tex="J")
loss = d.let("loss", -prompts.mean(group.mean(answer)), tex=r"\mathcal{L}")
d.diff("grad", loss, logp)
d.claim("penalty_is_not_negative", penalty, 0, relation=">=")

d.export("grpo_loss", [logp, reference, mask, reward, beta, eps], [loss])
