"""For each rule, a claim whose proof uses it, and false claims that come close to that one.

The first false claim is one that the numeric check refutes. Some others fail only at a single
point, or by less than it can see.
"""

from sympy import Interval, S

from derive import Derivation
from derive.authoring.derivation import record_of
from derive.calculus.work import Work
from derive.calculus.worksheet import Worksheet
from derive.verify.proof import prove

EXAMPLES = {
    "two_values": (
        "y * s * (y * s + 2), -1, '>='",
        "y * s * (y * s + 3), -1, '>='",
        "y * s * (y * s + 2), -1, '>'",
        "y + 1, 0, '>'",
        "delta(K, c) * (1 - 2 * delta(K, c)), 0, '>='",
    ),
    "product": (
        "(exp(x) - x) * sqrt(r), 0, '>'",
        "(exp(x) - x) * sqrt(a), 0, '>'",
        "(exp(x) - x - 2) * r, 0, '>='",
        "(x - 1)**2 / r, 0, '>'",
        "Integral(exp(x), (x, k, z)), 0, '>='",
        "Integral(exp(x), (x, 0, a)), 0, '>'",
        "Integral(x * phi(x), (x, -1, r)), 0, '>='",
    ),
    "termwise": (
        "B.mean(s**2) + 1, 2 * B.mean(s), '>='",
        "B.mean(s**2) + 1, 3 * B.mean(s), '>='",
        "B.mean(s**2) + 1, 2 * B.mean(s), '>'",
        "pos.mean(s**2) + 1, 2 * neg.mean(s), '>='",
        "B.mean(s**2) + 1, 2 * s, '>='",
        "B.mean(s * u), B.mean(s) * B.mean(u), '>='",
    ),
    "terms": (
        "exp(x) * (x - log(r))**2 + (exp(k) - k)**3, 0, '>'",
        "exp(x) * (x - log(r))**2 + (exp(k) - k - 2)**3, 0, '>'",
        "exp(x) * (x - log(r))**2 + (exp(k) - k - 1)**3, 0, '>'",
    ),
    "kinks": (
        "Max(0, 1 - x), Piecewise((1, x <= 0), (0, True)), '>='",
        "Max(0, 1 - x), Piecewise((1, x <= 0), (0, True)), '>'",
        "Abs(x), Piecewise((1, Eq(x, 3)), (0, True)) * 4, '>='",
        "sign(a), 1, '='",
        "Abs(x + k), Abs(x) + Abs(k), '='",
        "Max(x, k), Min(x, 1000), '>'",
    ),
    "factors": (
        "r + 1 / r, 2, '>='",
        "r + 1 / r, 2, '>'",
        "x + 1 / x, 2, '>='",
        "log(x**2), 2 * log(Abs(x)) + tiny, '>='",
    ),
    "coefficients": (
        "p + q + atan(r) / 2, 2 + p * q * atan(r) / 2, '<='",
        "p + share, 1 + p * share, '<'",
        "p + q, 1 - tiny + p * q, '<='",
    ),
    "orderings": (
        "r**3 + t**3 + a**3 + 6 * r * t * a, (r + t + a) * (r * t + t * a + a * r), '>='",
        "r**3 + t**3 + a**3 + 5 * r * t * a, (r + t + a) * (r * t + t * a + a * r), '>='",
    ),
    "root_count": (
        "x**4 - 4 * x + 3 + tiny, 0, '>'",
        "x**4 - 4 * x + 3 - tiny, 0, '>='",
        "sigmoid(x) * (1 - sigmoid(x)), S(1) / 4 - tiny, '<='",
    ),
    "waves": (
        "sin(pi * share), 0, '>='",
        "sin(pi * share), 0, '>'",
        "sin((pi + tiny) * share), 0, '>='",
        "cos(pi * p), 0, '>='",
    ),
    "one_member": (
        "exp(Z[c]), K.sum(exp(Z)), '<='",
        "exp(Z[c]), K.mean(exp(Z)), '<='",
        "exp(Z[c]), K.sum(exp(Z)), '<'",
        "Z[c], K.sum(Z), '<='",
        "s**2, pos.sum(s**2), '<='",
        "s**2, B.mean(s**2), '<='",
    ),
    "attained": (
        "K.max(Z)**2, K.sum(Z**2), '<='",
        "K.max(Z)**2, K.max(Z**2), '>='",
        "K.max(Z), Z[c], '<='",
        "K.max(Z + b), K.max(Z) + K.max(b), '>='",
    ),
    "pairs": (
        "B.mean(s * u)**2, B.mean(s**2) * B.mean(u**2), '<='",
        "B.mean(s**2), B.mean(s)**2, '>'",
        "pos.mean(s**2), B.mean(s)**2, '>='",
    ),
    "jensen": (
        "K.mean(exp(b)), exp(K.mean(b)), '>='",
        "K.mean(exp(b)), exp(K.max(b)), '>='",
        "K.mean(exp(b)), exp(K.mean(b)), '>'",
        "K.mean(b**3), K.mean(b)**3, '>='",
        "K.mean(sigmoid(b)), sigmoid(K.mean(b)), '<='",
    ),
    "signed_terms": (
        "atan(B.mean(exp(s) - s)), 0, '>='",
        "atan(B.mean(exp(s) - s - 2)), 0, '>='",
    ),
    "square": (
        "x**2 + k**2 + z**2, x * k + k * z + z * x, '>='",
        "x**2 + k**2, 3 * x * k, '>='",
        "x**2 + k**2, (2 + tiny) * x * k, '>='",
        "x**2 + k**2, x * k, '>'",
    ),
    "roots": (
        "sqrt(x**2 + k**2), (x + k) / sqrt(2), '>='",
        "-sqrt(x**2 + k**2), (x + k) / sqrt(2), '>='",
        "sqrt(x**2 + k**2), x, '>'",
    ),
    "exponentials": (
        "log(1 + r + t), log(1 + r) + log(1 + t), '<'",
        "log(1 + r + a), log(1 + r) + log(1 + a), '<'",
        "x * log(1 + r), 0, '>='",
    ),
    "domains": (
        "sqrt(x) * atan(x), 0, '>='",
        "sqrt(x) * atan(x), 0, '>'",
        "a**a, 1, '>='",
        "x**n, 0, '>='",
        "Piecewise((log(x)**2, x > 0), (-1, True)), 0, '>='",
    ),
    "monotonic": (
        "log(1 + r), r, '<'",
        "log(1 + a), a, '<'",
        "-1 / (share - S.Half), 2, '>='",
        "atan(1 / x), 0, '<='",
        "1 - Phi(r), phi(r) / (r + tiny), '<'",
    ),
    "convex": (
        "exp(x), 1 + x, '>='",
        "exp(x), 1 + x, '>'",
        "exp(x), 1 + (1 + tiny) * x, '>='",
        "exp(x) - 1 - x - x**2 / 2, 0, '>='",
    ),
    "concave": (
        "log(1 + share), share * log(2), '>='",
        "log(1 + share), share * log(2), '>'",
        "log(1 + r), r * log(2), '>='",
    ),
    "tangents": (
        "digamma(r), log(r) - 1 / (3 * r), '<'",
        "digamma(r), log(r) - 2 / (3 * r), '<'",
        "gamma(x), 0, '>'",
        "binomial(n, m)**2, 0, '>'",
    ),
    "fewer_symbols": (
        "(x - k) * Phi(x - k), S(-17) / 100, '>'",
        "Abs(sin(x * k)), Abs(x * k), '<'",
        "sin(x * k), x * k, '<='",
    ),
    "logarithms": (
        "cosh(x), exp(x**2 / 2), '<='",
        "cosh(x), exp(x**2 / 3), '<='",
        "cosh(x), exp(x**2 / (2 + tiny)), '<='",
    ),
    "split": (
        "(x - k) * (exp(x) - exp(k)), 0, '>='",
        "(x - k) * (exp(x) - exp(k)), 0, '>'",
        "(x - k) * (exp(x) - exp(k + tiny)), 0, '>='",
    ),
    "enclosures": (
        "sin(4 * share) + cos(7 * share), S(-1) / 4, '>'",
        "sin(4 * share) + cos(7 * share), 0, '>'",
        "exp(-10**12 * (p - S(1) / 3)**2), S.Half, '<'",
    ),
    "carve": (
        "x * Phi(x), S(-17) / 100, '>'",
        "x * Phi(x), S(-1699) / 10000, '>'",
        "x * Phi(x) + 1, exp(-(x + 900)**2) * 2, '>'",
    ),
    "whole_numbers": (
        "whole**2, whole, '>='",
        "whole**2, whole, '>'",
        "x**2, x, '>='",
        "1 / (n + m), S(1) / 100, '>'",
    ),
}


def claimed(**claims):
    """A record with these claims, each written as "left, right, relation"."""
    d = Derivation("examples")
    names = {"d": d, "tiny": S(10) ** -30}
    exec("from sympy import *\nfrom derive import *", names)
    positive, unit = Interval.open(0, S.Infinity), Interval.open(0, 1)
    domains = {"xkz": S.Reals, "rt": positive, "pq": unit, "nm": S.Naturals}
    names |= {name: d.given(name, domain) for group, domain in domains.items() for name in group}
    names |= {"a": d.given("a", positive.closure), "share": d.given("share", unit.closure)}
    B, K = d.batch("B"), d.axis("K", index="e")
    y = B.labels("y")
    names |= {"B": B, "K": K, "y": y, "s": B.column("s"), "u": B.column("u")}
    names |= {"pos": B.where(y, 1), "neg": B.where(y, -1), "whole": d.given("whole", S.Integers)}
    names |= {"Z": d.array("Z", [B, K]), "b": d.array("b", [K]), "c": B.choice("c", K)}
    for name, text in claims.items():
        left, right, relation = eval(text, names)
        d.claim(name, left, right, relation=relation)
    return record_of(d)


def is_proved(record, left, right, relation):
    sheet = Worksheet(record)
    sides = (sheet.resolve(S(side), Work()) for side in (left, right))
    return prove(sheet.graph, *sides, relation)


def proved(text):
    record = claimed(f=text)
    claim = record.names["f"]
    return is_proved(record, claim.left, claim.right, claim.relation)
