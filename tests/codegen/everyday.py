"""Losses as people type them, with the widest domains that their formulas allow."""

from pathlib import Path
from tempfile import TemporaryDirectory

from derive.authoring.loading import load

PRELUDE = """\
from sympy import *
from derive import *
d = Derivation("everyday")
B = d.batch("B")
J, K = B.twin(index="j"), d.axis("K")
s, t, y, c = B.column("s"), B.column("t"), B.labels("y"), B.choice("c", K)
w, u = B.column("w", Interval(0, oo)), B.column("u", Interval(0, 1))
X, Y, Z = (d.array(name, [B, K]) for name in "XYZ")
Q = d.array("Q", [B, K], Interval(0, 1))
r = d.given("r", Interval.open(0, oo))
pos, neg = B.where(y, 1), J.where(y, -1)
def softmax(Z): return d.let(f"p{Z}", exp(Z) / K.sum(exp(Z)))
def norm(x): return sqrt(K.sum(x**2))
def when(test, x): return Piecewise((x, test), (0, True))
"""

# name: (arguments, formula)
EVERYDAY = {
    "squared error": ("s, t, w", "B.sum(w * (s - t)**2) / B.sum(w)"),
    "root mean square": ("s, t", "sqrt(B.mean((s - t)**2))"),
    "pinball": ("s, t", "B.mean(Max(0.9 * (t - s), 0.1 * (s - t)))"),
    "Huber": (
        "s, t, r",
        "B.mean(Piecewise(((s - t)**2 / 2, Abs(s - t) <= r), (r * (Abs(s - t) - r / 2), True)))",
    ),
    "log cosh": ("s, t", "B.mean(log(cosh(s - t)))"),
    "binary cross-entropy": (
        "s, u, w",
        "-B.mean(w * (u * log(sigmoid(s)) + (1 - u) * log(1 - sigmoid(s))))",
    ),
    "weighted exponential": ("s, y, w", "B.mean(w * exp(-y * s))"),
    "Dice": ("s, u", "1 - 2 * B.sum(u * sigmoid(s)) / (B.sum(sigmoid(s)) + B.sum(u))"),
    "Tversky": (
        "s, u",
        "1 - (hits := B.sum(u * sigmoid(s))) / "
        "(hits + 0.3 * B.sum((1 - u) * sigmoid(s)) + 0.7 * B.sum(u * (1 - sigmoid(s))))",
    ),
    "clipped policy": ("s, t", "-B.mean(Min(t * exp(s), t * Min(Max(exp(s), 0.8), 1.2)))"),
    "Poisson deviance": ("s, w", "2 * B.mean(w * log(w / exp(s)) - w + exp(s))"),
    "Poisson on a softplus": ("s, w", "B.mean(log(1 + exp(s)) - w * log(log(1 + exp(s))))"),
    "Tweedie": ("s, w", "B.mean(2 * w * exp(-s / 2) + 2 * exp(s / 2))"),
    "Gaussian likelihood": ("s, t, w", "B.mean(s + w * t**2 * exp(-s)) / 2"),
    "cross-entropy": ("Z, c", "-B.mean(log(softmax(Z)[c]))"),
    "KL divergence": ("Z, Q", "B.mean(K.sum(Q * log(Q / softmax(Z))))"),
    "entropy": ("Z", "-B.mean(K.sum((p := softmax(Z)) * log(p)))"),
    "Brier": ("Z, Q", "B.mean(K.sum((softmax(Z) - Q)**2))"),
    "distance": ("X, Y", "B.mean(norm(X - Y))"),
    "triplet": ("X, Y, Z", "B.mean(Max(0, 1 + norm(X - Y) - norm(X - Z)))"),
    "contrastive": ("X, Y, y", "B.mean(y.cases(norm(X - Y)**2, Max(0, 1 - norm(X - Y))**2))"),
    "cosine": ("X, Y", "B.mean(1 - K.sum(X * Y) / (norm(X) * norm(Y)))"),
    "pairwise squared hinge": ("s, y", "pos.mean(neg.mean(Max(0, 1 - s + s[J])**2))"),
    "weighted pairwise hinge": ("s, y, w", "pos.mean(neg.mean(w * w[J] * Max(0, 1 - s + s[J])))"),
    "pairwise logistic": ("s, y", "pos.mean(neg.mean(log(1 + exp(s[J] - s))))"),
    "weighted spread": ("s, w", "B.mean(J.mean(w * w[J] * (s - s[J])**2))"),
    "Hawkes": ("t, r", "-B.mean(log(1/10 + J.sum(when(t[J] < t, exp(-r * (t - t[J]))))))"),
    "leave one out": ("s", "B.mean(log(1 + J.sum((1 - delta(B, J)) * exp(s[J]))))"),
    "mean and spread": ("s", "B.mean(s) + sqrt(B.mean((s - B.mean(s))**2))"),
}


def source(arguments, formula):
    return f'{PRELUDE}loss = d.let("loss", {formula})\nd.export("f_loss", [{arguments}], [loss])\n'


def record(arguments, formula, more=""):
    """The derivation that exports this formula as `f_loss`."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "everyday.py")
        path.write_text(source(arguments, formula) + more, encoding="utf-8")
        return load(str(path)).derivation
