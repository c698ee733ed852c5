"""ROLL with Gaussian fits: definitions only."""

from sympy import Integral, Interval, oo, sqrt

from derive import Antiderivative, Derivation, Phi, Phi_inv, Substitute

d = Derivation("roll")
batch = d.batch("B")
s = batch.column("s")
y = batch.labels("y", coding=(0, 1))
alpha = d.given("alpha", Interval.open(0, 1))
u = d.given("u")


def fit(k, members):
    mu = d.let(f"mu{k}", members.mean(s))
    spread = sqrt(members.mean((s - mu) ** 2))
    return mu, d.let(f"sigma{k}", spread, domain=Interval.open(0, oo))


mu0, sigma0 = fit(0, batch.where(y, -1))
mu1, sigma1 = fit(1, batch.where(y, +1))
tau = d.let("tau", mu0 + sigma0 * Phi_inv(1 - alpha))
z = d.let("z", (tau - mu1) / sigma1)
L = d.let("L", Phi(z))

steps = [Substitute(alpha, 1 - Phi(u), u, -oo, oo), Antiderivative()]
d.let("A", Integral(L, (alpha, 0, 1)), by=steps)
d.diff("grad", L, s)
d.export("roll_loss", [s, y, alpha], [L])
