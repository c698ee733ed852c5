"""Losses as PyTorch, scikit-learn, statsmodels and SciPy document them."""

from sympy import Abs, Interval, Max, Piecewise, exp, log, loggamma, oo, pi, sqrt

from derive import Derivation, Phi, dot

d = Derivation("libraries")
batch = d.batch("B")
classes = d.axis("classes", index="k", size="K")
features = d.axis("features", index="a", size="D")

s, t = batch.column("scores"), batch.column("targets")
y, c = batch.labels("labels"), batch.choice("class_of", classes)
z = d.array("logits", [batch, classes])
u, v, w = (d.array(name, [batch, features]) for name in ("anchor", "positive", "negative"))
beta, X = d.vector("beta"), batch.rows("X")
counts = batch.column("counts", Interval(0, oo))
delta, margin = d.given("delta", Interval.open(0, oo)), d.given("margin", Interval.open(0, oo))
smoothing, alpha = d.given("label_smoothing", Interval(0, 1)), d.given("alpha", Interval(0, 1))
x, loc, df = d.given("x"), d.given("loc"), d.given("df", Interval.open(0, oo))
scale = d.given("scale", Interval.open(0, oo))


def export(name, arguments, formula, **options):
    d.export(name, arguments, [d.let(name.removesuffix("_loss"), formula)], **options)


def huber(r):
    return Piecewise((r**2 / 2, Abs(r) <= delta), (delta * (Abs(r) - delta / 2), True))


def distance(a, b):
    return sqrt(features.sum((a - b) ** 2))


surprise = d.let("surprise", log(classes.sum(exp(z))) - z)
smoothed = (1 - smoothing) * surprise[c] + smoothing * classes.mean(surprise)
export("softmax_loss", [z, c, smoothing], batch.mean(smoothed))
export("huber_loss", [s, t, delta], batch.mean(huber(s - t)))
export("soft_margin_loss", [s, y], batch.mean(log(1 + exp(-y * s))))
triplet = batch.mean(Max(distance(u, v) - distance(u, w) + margin, 0))
export("triplet_loss", [u, v, w, margin], triplet, wrt=[u, v, w])

export(
    "pinball_loss", [s, t, alpha], batch.mean(alpha * Max(t - s, 0) + (1 - alpha) * Max(s - t, 0))
)
export("hinge_loss", [s, y], batch.mean(Max(0, 1 - y * s)))

export("probit_likelihood", [beta, X, y], batch.sum(log(Phi(y * dot(X, beta)))))
eta = d.let("eta", dot(X, beta))
poisson = d.let("poisson", batch.sum(counts * eta - exp(eta) - loggamma(counts + 1)))
score = d.diff("score", poisson, beta)
d.export("poisson_hessian", [beta, X, counts], [d.diff("hessian", score, beta)])

export("pseudo_huber", [delta, x], delta**2 * (sqrt(1 + (x / delta) ** 2) - 1))
constant = loggamma((df + 1) / 2) - loggamma(df / 2) - log(pi * df) / 2 - log(scale)
export(
    "student", [x, df, loc, scale], constant - (df + 1) / 2 * log(1 + ((x - loc) / scale) ** 2 / df)
)
