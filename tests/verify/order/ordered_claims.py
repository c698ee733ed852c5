"""Claims along an ordered axis, each with a near miss that is false."""

import sympy as sp
from sympy import Interval

import derive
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


def record_with(left, relation, right):
    """A derivation whose last equation is this claim. `let` names a formula `it`."""
    d = derive.Derivation("ordered")
    batch, time = d.batch("B"), d.axis("T", index="t", size="T")
    twin = time.twin(index="l")
    names = vars(sp) | {name: getattr(derive, name) for name in derive.__all__}

    def let(formula, name="it"):
        names[name] = d.let(name, formula)
        return names[name]

    names |= {
        **{"B": batch, "T": time, "L": twin, "let": let},
        **{"t": time.position, "l": twin.position, "n": time.size},
        **{name: d.array(name, [time]) for name in "vw"},
        "p": d.array("p", [time], Interval.open(0, sp.oo)),
        "M": d.array("M", [time, twin]),
        "X": d.array("X", [batch, time]),
        "g": d.given("g", Interval.open(0, 1)),
        "r": d.given("r"),
        "m": d.given("m", sp.S.Naturals),
        "y": batch.choice("y", time),
        "s": batch.column("s"),
        "c": batch.labels("c"),
        "up": lambda f, by=1: derive.shift(f, time, by, fill=0),
    }
    d.claim("claim", eval(left, names), eval(right, names), relation=relation)
    return record_of(d)
