"""Recurrences for the tests of several stages, and claims about them with their near misses."""

from functools import cache

from derive.authoring.derivation import record_of

SYMBOLS = """\
from sympy import *
from derive import *
d = Derivation("chains")
T, K, B = d.axis("T", index="t", size="T"), d.axis("K", index="k", size="K"), d.batch("B")
L, J, t = T.twin(index="l"), K.twin(index="j"), T.position
unit, positive = Interval.open(0, 1), Interval.open(0, oo)
x, u, w = d.array("x", [T]), d.array("u", [T], Interval(0, 1)), d.array("w", [T], positive)
e, X, U = d.array("e", [T, K]), d.array("X", [B, T, K]), d.array("U", [J, K])
A, prior = d.array("A", [J, K], unit), d.array("prior", [K], unit)
a, g = d.given("a"), d.given("g", unit)
def R(start, step, name="h", **options):
    return d.recurrence(name, T, start=start, step=step, **options)
def before(f, fill=0):
    return shift(f, T, -1, fill=fill)
"""
FORWARD = """\
h = R(prior * exp(e), lambda h: exp(e) * J.sum(A * h[J]))
Z = d.let("Z", K.sum(h[T.last]))
"""
BACKWARD = """\
b = R(1, lambda b: J.sum(A[K, J] * shift(exp(e[J]), T, 1, fill=1) * b[J]), "b", reverse=True)
"""

POWER, TOTAL = "h = R(1, lambda h: g * h)", "h = R(x, lambda h: h + x)"
AVERAGE = "h = R(u, lambda h: g * h + (1 - g) * u)"
UP_TO = "L.sum(x[L], where=L.position <= t)"

# The recurrences, the left side, the relation, the right side, and a wrong right side.
CLAIMS = {
    "a power": (POWER, "h", "=", "g**t", "g**(t + 1)"),
    "a prefix sum": (TOTAL, "h", "=", UP_TO, UP_TO.replace("<=", "<")),
    "a whole sum": (TOTAL, "h[T.last]", "=", "T.sum(x)", "T.sum(x) - x[T.first]"),
    "the start": (TOTAL, "h[T.first]", "=", "x[T.first]", "x[T.last]"),
    "one step": (TOTAL, "h - before(h)", "=", "x", "before(x)"),
    "bias correction": ("h = R(1 - g, lambda h: g * h + 1 - g)", "h", "=", "1 - g**(t + 1)", "1"),
    "a running mean": (
        "h = R(x, lambda h: h + (x - h) / (t + 1))",
        "h[T.last]",
        "=",
        "T.mean(x)",
        "T.sum(x) / (T.size + 1)",
    ),
    "returns": (
        "h = R(x, lambda h: x + g * h, reverse=True)",
        "h",
        "=",
        "L.sum(g**(L.position - t) * x[L], where=L.position >= t)",
        "L.sum(g**L.position * x[L], where=L.position >= t)",
    ),
    "a product": ("h = R(w, lambda h: h * w)", "h[T.last]", "=", "T.product(w)", "T.sum(w)"),
    "in logarithms": (
        FORWARD + "f = R(log(prior) + e, lambda f: e + log(J.sum(A * exp(f[J]))), 'logs')",
        "f",
        "=",
        "log(h)",
        "log(h / prior)",
    ),
    "forward and backward": (FORWARD + BACKWARD, "K.sum(h * b)", "=", "Z", "K.sum(h)"),
    "a posterior sums to 1": (FORWARD, "K.sum(partial(log(Z), e))", "=", "1", "K.size"),
    "a distribution stays one": (
        "h = R(prior / K.sum(prior), lambda h: J.sum(A / K.sum(A) * h[J]))",
        "K.sum(h)",
        "=",
        "1",
        "K.sum(prior)",
    ),
    "positive": (FORWARD, "h", ">", "0", "prior"),
    "at most 1": (POWER, "h", "<=", "1", "g"),
    "an average stays in range": (AVERAGE, "h", "<=", "1", "u"),
    "two bounds at once": ("h = R(g, lambda h: 4 * h * (1 - h))", "h", ">=", "0", "g"),
    "a running maximum": ("h = R(x, lambda h: Max(h, x))", "h", "<=", "T.max(x)", "x"),
    "bounded in size": ("h = R(tanh(x), lambda h: tanh(x + a * h))", "Abs(h)", "<", "1", "g"),
    "rising": ("h = R(w, lambda h: h + w)", "h", ">", "before(h)", "before(h) + 1"),
}

# False only at the start, only in the step, or only after more steps than a test point has.
TRAPS = {
    "a wrong base": (TOTAL, "h", "=", f"{UP_TO} + 1"),
    "a tie at the start": (POWER, "h", "<", "1"),
    "a late failure": ("h = R(0, lambda h: h + 1)", "h", "<", "10**6"),
    "a late change": (POWER, "h", "=", "Piecewise((g**t, t < 30), (0, True))"),
    "a sum's own test": (
        "h = R(0, lambda h: h + T.sum(x, where=t >= 1))",
        "h",
        "=",
        "t * T.sum(x)",
    ),
    "one bound of two": ("h = R(g, lambda h: 5 * h * (1 - h))", "h", ">=", "0"),
    "the wrong way round": (
        "h = R(x, lambda h: h + x, reverse=True)",
        "h",
        "=",
        UP_TO,
    ),
}


def names_in(code):
    names = {}
    exec(SYMBOLS + code, names)
    return names


@cache
def record(code):
    return record_of(names_in(code)["d"])


def claim_text(setting, left, relation, right, name="claim"):
    return f"{setting}\nd.claim({name!r}, {left}, {right}, relation={relation!r})"
