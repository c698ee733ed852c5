"""Expected improvement over the best value so far, under a normal prediction."""

from sympy import Integral, Interval, Max, log, oo

from derive import Antiderivative, Derivation, Phi, partial, phi

d = Derivation("improvement")

mu = d.given("mu", tex=r"\mu")
sigma = d.given("sigma", Interval.open(0, oo), tex=r"\sigma")
best = d.given("best", tex=r"f^{*}")
f = d.given("f", note="The value that will be observed.")

z = d.let("z", (mu - best) / sigma)
density = phi((f - mu) / sigma) / sigma
gain = d.let(
    "gain", Integral(Max(f - best, 0) * density, (f, -oo, oo)), by=[Antiderivative()], tex="EI"
)
log_gain = d.let("log_gain", log(gain), tex=r"\ell")

d.claim("slope_in_mean", partial(gain, mu), Phi(z))
d.claim("grows_with_spread", partial(gain, sigma), 0, relation=">")
d.claim("beats_the_sure_gain", gain, Max(mu - best, 0), relation=">")

d.export("improvement", [mu, sigma, best], [gain])
d.export("log_improvement", [mu, sigma, best], [log_gain])
