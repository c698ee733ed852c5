"""Forty textbook claims, and the symbols that they are written in."""

from sympy import (
    Abs,
    Interval,
    Max,
    Min,
    Piecewise,
    Rational,
    S,
    cos,
    cosh,
    exp,
    log,
    oo,
    sin,
    sqrt,
    tanh,
)

from derive import Derivation, Phi, phi, sigmoid

POSITIVE, HALF = Interval.open(0, oo), S.Half

d = Derivation("textbook")
x, k, z = d.given("x"), d.given("k"), d.given("z")
r, t = d.given("r", POSITIVE), d.given("t", POSITIVE)
p, q = d.given("p", Interval.open(0, 1)), d.given("q", Interval.open(0, 1))
a, n, m = d.given("a", Interval(0, oo)), d.given("n", S.Naturals), d.given("m", S.Naturals)
B, K = d.batch("B"), d.axis("K", index="c")
s, u, y = B.column("s"), B.column("u"), B.labels("y")
w, v = B.column("w", POSITIVE), B.column("v", POSITIVE)
logits, target = d.array("logits", [B, K]), B.choice("target", K)


def softplus(value):
    return log(1 + exp(value))


ZERO_ONE = Piecewise((1, x <= 0), (0, True))
HUBER = Piecewise((x**2 / 2, Abs(x) <= r), (r * (Abs(x) - r / 2), True))
KL = p * log(p / q) + (1 - p) * log((1 - p) / (1 - q))

CLAIMS = {
    "exp above its tangent": (exp(x), ">=", 1 + x),
    "log below its tangent": (log(r), "<=", r - 1),
    "log from below": (log(1 + a), ">=", a / (1 + a)),
    "surprisal": (-log(p), ">", 0),
    "two means": ((r + t) / 2, ">=", sqrt(r * t)),
    "three squares": (x**2 + k**2 + z**2, ">=", x * k + k * z + z * x),
    "reciprocal": (r + 1 / r, ">=", 2),
    "triangle": (Abs(x + k), "<=", Abs(x) + Abs(k)),
    "reverse triangle": (Abs(Abs(x) - Abs(k)), "<=", Abs(x - k)),
    "max and min": (Max(x, k) * Min(x, k), "=", x * k),
    "logistic slope": (sigmoid(x) * (1 - sigmoid(x)), "<=", Rational(1, 4)),
    "softplus from below": (softplus(x), ">", Max(x, 0)),
    "softplus from above": (softplus(x), "<=", Max(x, 0) + log(2)),
    "logistic surrogate": (softplus(-x) / log(2), ">=", ZERO_ONE),
    "hinge surrogate": (Max(0, 1 - x), ">=", ZERO_ONE),
    "Huber": (HUBER, "<=", x**2 / 2),
    "Bernoulli divergence": (KL, ">=", 0),
    "Pinsker": (KL, ">=", 2 * (p - q) ** 2),
    "binary entropy": (-p * log(p) - (1 - p) * log(1 - p), "<=", log(2)),
    "normal divergence": (log(t / r) + (r**2 + (k - z) ** 2) / (2 * t**2), ">=", HALF),
    "Mills": (1 - Phi(r), "<", phi(r) / r),
    "Chernoff": (1 - Phi(a), "<=", exp(-(a**2) / 2) / 2),
    "expected improvement": (z * Phi(z) + phi(z), ">", 0),
    "Hoeffding": (cosh(x), "<=", exp(x**2 / 2)),
    "tanh": (tanh(a), "<=", a),
    "sine": (Abs(sin(x)), "<=", Abs(x)),
    "cosine": (cos(x), ">=", 1 - x**2 / 2),
    "Young": (r * t, "<=", r**3 / 3 + 2 * t ** Rational(3, 2) / 3),
    "Bernoulli": ((1 + a) ** n, ">=", 1 + n * a),
    "softplus is convex": (
        softplus(p * x + (1 - p) * k),
        "<=",
        p * softplus(x) + (1 - p) * softplus(k),
    ),
    "Poisson deviance": (a * log(a / r) - a + r, ">=", 0),
    "variance": (B.mean(s**2), ">=", B.mean(s) ** 2),
    "Jensen": (B.mean(exp(s)), ">=", exp(B.mean(s))),
    "geometric mean": (B.mean(log(w)), "<=", log(B.mean(w))),
    "harmonic mean": (B.mean(w), ">=", 1 / B.mean(1 / w)),
    "Cauchy-Schwarz": (B.sum(s * u) ** 2, "<=", B.sum(s**2) * B.sum(u**2)),
    "mean of magnitudes": (Abs(B.mean(s)), "<=", B.mean(Abs(s))),
    "log-sum-exp": (log(K.sum(exp(logits))), ">=", K.max(logits)),
    "cross-entropy": (B.mean(log(K.sum(exp(logits))) - logits[target]), ">=", 0),
    "log-sum": (B.sum(w * log(w / v)), ">=", B.sum(w) * log(B.sum(w) / B.sum(v))),
}
