"""Claims along an ordered axis, each with a near miss that is false."""

from derive.authoring.derivation import record_of

# The left side, the relation, the right side, and a wrong right side.
CLAIMS = {
    "telescope": ("T.sum(up(v) - v)", "=", "-v[T.first]", "v[T.last] - v[T.first]"),
    "telescope inside": (
        "T.sum(up(v) - v, where=t < T.last)",
        "=",
        "v[T.last] - v[T.first]",
        "-v[T.first]",
    ),
    "lost end": ("T.sum(up(v))", "=", "T.sum(v) - v[T.first]", "T.sum(v)"),
    "reindex": ("T.sum(w * up(v, 3))", "=", "T.sum(v * up(w, -3))", "T.sum(v * up(w, -2))"),
    "far shift": ("T.sum(up(v, 9))", "=", "T.sum(v, where=t >= 9)", "T.sum(v, where=t > 9)"),
    "shift by an input": (
        "T.sum(up(v, m))",
        "=",
        "T.sum(v, where=t >= m)",
        "T.sum(v, where=t > m)",
    ),
    "two shifts": ("up(up(v), -1)", "=", "v - delta(T, T.first) * v[T.first]", "v"),
    "short axes": (
        "T.sum(up(v, 2) - v)",
        "=",
        "-T.sum(v, where=t < 2)",
        "-v[T.first] - T.sum(v, where=Eq(t, 1)) - Piecewise((1, n < 2), (0, True))",
    ),
    "shifted function": (
        "T.sum(exp(up(v)))",
        "=",
        "T.sum(exp(v)) - exp(v[T.first]) + 1",
        "T.sum(exp(v)) - exp(v[T.first])",
    ),
    "by parts": (
        "T.sum(w * (up(v) - v))",
        "=",
        "-T.sum(v * (w - up(w, -1)))",
        "-T.sum(v * (up(w) - w))",
    ),
    "triangle": (
        "T.sum(w * L.sum(v[L], where=l >= t))",
        "=",
        "T.sum(v * L.sum(w[L], where=l <= t))",
        "T.sum(v * L.sum(w[L], where=l < t))",
    ),
    "triangle of a table": (
        "T.sum(L.sum(M, where=l < t))",
        "=",
        "L.sum(T.sum(M, where=t >= l + 1))",
        "L.sum(T.sum(M, where=t >= l))",
    ),
    "square": (
        "T.sum(v) ** 2",
        "=",
        "T.sum(v**2 + 2 * v * L.sum(v[L], where=l < t))",
        "T.sum(2 * v * L.sum(v[L], where=l <= t))",
    ),
    "sum of prefixes": (
        "T.sum(L.sum(v[L], where=l <= t))",
        "=",
        "T.sum((n - t) * v)",
        "T.sum((n - t - 1) * v)",
    ),
    "positions": ("T.sum(t)", "=", "n * (n - 1) / 2", "n * (n + 1) / 2"),
    "cubes": ("T.sum(t**3)", "=", "T.sum(t) ** 2", "T.sum(t + 1) ** 2"),
    "count": ("L.mean(l, where=l <= t)", "=", "t / 2", "(t + 1) / 2"),
    "geometric": ("T.sum(g**t)", "=", "(1 - g**n) / (1 - g)", "(1 - g ** (n + 1)) / (1 - g)"),
    "any ratio": ("(1 - r) * T.sum(r**t)", "=", "1 - r**n", "1 - r ** (n - 1)"),
    "weighted geometric": (
        "(1 - g) ** 2 * T.sum(t * g**t)",
        "=",
        "g - n * g**n + (n - 1) * g ** (n + 1)",
        "g - n * g**n + n * g ** (n + 1)",
    ),
    "fractions": ("T.sum(1 / ((t + 1) * (t + 2)))", "=", "n / (n + 1)", "(n - 1) / n"),
    "harmonic": ("T.sum(1 / t, where=t > 0) + 1 / n", "=", "T.sum(1 / (t + 1))", "T.sum(1 / n)"),
    "discounted": (
        "let(L.sum(r ** (l - t) * v[L], where=l >= t))",
        "=",
        "v + r * up(it)",
        "v + r * shift(it, T, 1, fill=v)",
    ),
    "whole prefix": ("let(L.sum(v[L], where=l <= t))[T.last]", "=", "T.sum(v)", "it[T.first]"),
    "logarithms of prefixes": (
        "T.sum(log(let(1 + L.sum(p[L], where=l <= t))) - log(shift(it, T, -1, fill=1)))",
        "=",
        "log(1 + T.sum(p))",
        "log(T.sum(p))",
    ),
    "running product": (
        "let(L.product(p[L], where=l <= t))",
        "=",
        "p * shift(it, T, -1, fill=1)",
        "p * up(it, -1)",
    ),
    "running maximum": (
        "let(L.max(v[L], where=l <= t))",
        "=",
        "Max(v, shift(it, T, -1, fill=v))",
        "Max(v, up(it, -1))",
    ),
    "maximum of what follows": (
        "let(L.max(v[L], where=l >= t))",
        "=",
        "Max(v, shift(it, T, 1, fill=v))",
        "Max(v, shift(v, T, 1, fill=v))",
    ),
    "distances": ("T.sum(L.sum(Abs(l - t)))", "=", "(n**3 - n) / 3", "n**3 / 3"),
    "no value at an end": (
        "T.sum(v / up(p, -1) + log(up(p, -1)), where=t > 0)",
        "=",
        "T.sum(up(v) / p + log(p)) - log(p[T.last])",
        "T.sum(up(v) / p + log(p))",
    ),
    "choice": (
        "T.sum(v, where=t < y) + v[y]",
        "=",
        "T.sum(v, where=t <= y)",
        "T.sum(v, where=t <= y + 1)",
    ),
    "with a batch": (
        "B.sum(T.sum(up(X) - X))",
        "=",
        "-T.sum(delta(T, T.first) * B.sum(X))",
        "-B.sum(X[T.last])",
    ),
    "slope of differences": (
        "partial(T.sum((up(v) - v) ** 2, where=t < T.last), v)",
        "=",
        "2 * (2 * v - shift(v, T, 1, fill=v) - shift(v, T, -1, fill=v))",
        "2 * (2 * v - up(v) - up(v, -1))",
    ),
    "slope of a discounted sum": (
        "partial(T.sum(w * L.sum(g ** (l - t) * v[L], where=l >= t)), v)",
        "=",
        "L.sum(g ** (t - l) * w[L], where=l <= t)",
        "L.sum(g ** (t - l) * w[L], where=l < t)",
    ),
    "slope at an end": (
        "partial(v[T.last] ** 2, v)",
        "=",
        "2 * v * delta(T, T.last)",
        "2 * v * delta(T, T.first)",
    ),
    "labels in order": (
        "B.where(c, 1).sum(shift(s, B, 1, fill=0))",
        "=",
        "B.sum(s * shift(c.indicator(1), B, -1, fill=0))",
        "B.where(c, 1).sum(s)",
    ),
    "last position": ("t", "<=", "n - 1", "n - 2"),
    "geometric bound": ("T.sum(g**t)", "<", "1 / (1 - g)", "1 + g"),
    "prefixes rise": ("up(let(L.sum(p[L], where=l <= t)), -1)", "<", "it", "it - p"),
    "an end is at most the largest": ("v[T.last]", "<=", "T.max(v)", "v[T.first]"),
    "largest of a prefix": ("L.max(v[L], where=l <= t)", "<=", "T.max(v)", "v"),
}


ORDER = """\
from sympy import *
from derive import *
d = Derivation("ordered")
B, T = d.batch("B"), d.axis("T", index="t", size="T")
L = T.twin(index="l")
t, l, n = T.position, L.position, T.size
v, w, p = d.array("v", [T]), d.array("w", [T]), d.array("p", [T], Interval.open(0, oo))
M, X = d.array("M", [T, L]), d.array("X", [B, T])
g, m = d.given("g", Interval.open(0, 1)), d.given("m", S.Naturals)
r, x = d.given("r"), d.given("x")
y, s, c = B.choice("y", T), B.column("s"), B.labels("c")
def up(f, by=1):
    return shift(f, T, by, fill=0)
def let(formula, name="it"):
    globals()[name] = d.let(name, formula)
    return globals()[name]
def C(left, right, relation="=", name="f"):
    return d.claim(name, left, right, relation=relation)
"""


def record_with(left, relation, right):
    """A derivation that ends with this claim. `let` names a formula `it`."""
    names = {}
    exec(f"{ORDER}C({left}, {right}, {relation!r}, 'claim')", names)
    return record_of(names["d"])
