"""One step of a diffusion model: the marginal, the posterior, and the term of the bound."""

from sympy import Interval, exp, sqrt

from derive import Derivation, kl, laws, probability

d = Derivation("diffusion")

unit = Interval.open(0, 1)
alpha = d.given("alpha", unit, tex=r"\alpha_t", note="The share of the signal that step t keeps.")
kept = d.given("kept", unit, tex=r"\bar{\alpha}_{t-1}", note="The same for all steps before it.")
x0, before, now = d.given("x0"), d.given("before", tex="x_{t-1}"), d.given("now", tex="x_t")
total = d.let("total", alpha * kept, tex=r"\bar{\alpha}_t")


def noised(x, share):
    return laws.Normal(sqrt(share) * x, sqrt(1 - share))


# Two steps in a row are one step.
X_before = d.random("X_before", noised(x0, kept), tex="X_{t-1}")
X_now = d.random("X_now", noised(X_before, alpha), tex="X_t")
d.claim("marginal", probability(X_now <= now), noised(x0, total).cdf(now))

# Bayes' rule gives a normal law again.
mean = d.let(
    "mean",
    (sqrt(kept) * (1 - alpha) * x0 + sqrt(alpha) * (1 - kept) * now) / (1 - total),
    tex=r"\tilde{\mu}_t",
)
variance = d.let("variance", (1 - kept) * (1 - alpha) / (1 - total), tex=r"\tilde{\beta}_t")
posterior = laws.Normal(mean, sqrt(variance))
joint = noised(before, alpha).pdf(now) * noised(x0, kept).pdf(before)
d.claim("bayes", joint / noised(x0, total).pdf(now), posterior.pdf(before))

# The model predicts the mean of the step back, and the logarithm of its variance.
guess, log_variance = d.given("guess", tex=r"\mu_\theta"), d.given("log_variance", tex=r"v_\theta")
term = d.let("term", kl(posterior, laws.Normal(guess, exp(log_variance / 2))), tex="L_{t-1}")
d.export(
    "step_loss", [guess, log_variance, x0, now, alpha, kept], [term], wrt=[guess, log_variance]
)
