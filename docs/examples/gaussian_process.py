"""The negative log marginal likelihood of a Gaussian process with a squared-exponential kernel."""

from sympy import Interval, exp, log, oo, pi

from derive import Derivation, PositiveDefinite, as_matrix, delta, inverse, logdet

d = Derivation("gaussian_process")

batch = d.batch("B", size="N")
other = batch.twin(index="j")
x, y = batch.column("x"), batch.column("y")
positive = Interval.open(0, oo)
height = d.given("height", positive, tex="h", note="The prior's standard deviation.")
length = d.given("length", positive, tex=r"\ell", note="The distance over which values agree.")
noise = d.given("noise", positive, tex=r"\sigma", note="The observations' standard deviation.")

kernel = height**2 * exp(-((x - x[other]) ** 2) / (2 * length**2))
K = as_matrix(kernel + noise**2 * delta(batch, other), batch, other)
K = d.let("K", K, domain=PositiveDefinite)
alpha = d.let("alpha", inverse(K) @ y)
loss = d.let("loss", (y @ alpha + logdet(K) + batch.size * log(2 * pi)) / 2, tex=r"\mathcal{L}")
for parameter in (length, height, noise):
    d.diff(f"in_{parameter.name}", loss, parameter)

d.export("process_loss", [x, y, height, length, noise], [loss], wrt=[height, length, noise])
