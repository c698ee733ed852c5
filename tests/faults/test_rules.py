"""Each rule of the calculus, the zero test, the stabiliser and the runtimes is broken in turn.

`CI=true pytest tests/faults -s` breaks them all and prints the counts. A plain run samples the
zero test and the slopes, and leaves out the rest.
"""

import os
from functools import partial

import pytest

from derive.functions import RECORDS
from derive.verify.matrices.prover import restatements
from derive.verify.proof import cancels
from faults.injection import CAUGHT, MISSED, Switch, campaign
from faults.subjects import Claims, Code, Equations, Runtime
from support import ROOT, need_module
from verify.matrices.identities import MATRICES, TEXTBOOK
from verify.order.ordered_claims import CLAIMS as ORDERED
from verify.order.ordered_claims import ORDER

EVERY = 1 if os.environ.get("CI") else 8


def files(*patterns):
    found = [sorted((ROOT / "derive").glob(pattern)) for pattern in patterns]
    assert all(found)
    return [path for paths in found for path in paths]


def holds_up(tally):
    assert not tally.rules(MISSED)
    assert tally.rules(CAUGHT)


CALCULUS = [
    "d.diff('f', k * x**3 + r**x + Abs(x - 40) + sign(x - 9), x)",
    "d.diff('f', Max(x, 2 * x - 50, -30) + Piecewise((x**2, x > 70), (x, True)), x)",
    "v = d.let('v', sqrt(1 + x**2)); d.diff('f', d.let('w', x / v) + d.let('e', exp(v)), x)",
    "d.diff('f', B.sum(y.cases(s**2, k * s) * y.indicator(1)) + pos.mean(k * u), k)",
    "d.diff('f', pos.mean((s - d.let('v', pos.mean(s)))**3) + B.max(s), s)",
    "d.diff('f', B.mean(s**3), s, along=u); d.let('g', B.product(1 + s**2))",
    "d.diff('f', d.let('v', log(K.sum(exp(b)))) * b, b[L])",
    "v = d.let('v', K.sum(Z**2)); d.diff('f', B.mean(v * Z[c]), Z)",
    "v = d.let('v', s**2); d.diff('f', B.sum(J.where(y, 1).sum(v * v[J] * u)), s)",
    "v = d.let('v', B.mean(s * k) + pos.size); d.let('f', v.at({k: u, y: -y}))",
    "v = d.let('v', K.sum(b[L] * b)); d.let('f', v.at({b: 2 * b}))",
    "d.root('f', x, 2 * exp(3 * x) + 1, r + 1); d.root('g', r, r**3, t)",
    "d.root('f', x, sigmoid(x), p); d.root('g', x, Phi(x), p)",
    "d.diff('f', d.root('v', x, x + x**3, k), k)",
    "d.diff('f', B.sum(d.root('v', x, x + x**3, s)), s)",
    "d.argmax('f', x, -B.mean((s - x)**2), [x]); d.argmax('g', r, r * exp(-r * t), [r])",
    "d.let('f', Limit((r * t + 1) / (t + 2), t, oo)); d.let('g', Limit(sin(x) / x, x, 0, '+-'))",
    "d.let('f', Limit(t**r * exp(-t) + sigmoid(r * t), t, oo))",
    "d.diff('f', Integral(x * k**2, (x, 0, k)), k)",
    "d.let('f', Integral(x**2, (x, 0, k)), by=[Substitute(x, 2 * z, z, 0, k / 2)])",
    "d.let('f', Integral(x * k + x**2, (x, -1, 2)), by=[Antiderivative()])",
    "d.let('f', Integral(x + x**2, (x, -1, 1)), by=[Reflect(), Antiderivative(x**3 / 3)])",
    "C(atan(r) + atan(1 / r), pi / 2, by=[Differentiate(r, 1)])",
    "v = d.let('v', b * k); d.diff('f', d.let('w', K.sum(v[L] * W)), k)",
    "v = d.let('v', exp(b)); d.diff('f', K.sum(L.sum(v[L] * W) * b), b)",
    "d.diff('f', K.sum(L.sum(delta(K, L) * b * b[L])) + K.sum(Z - K.mean(Z))**2 * b, b)",
    "v = d.let('v', Integral(x * k, (x, 0, 1))); d.let('f', v.at({k: x}))",
    "d.let('f', Integral(exp(-r * x**2 + x), (x, -oo, oo)), by=[Antiderivative()])",
    "d.argmax('f', x, B.product(exp(-(s - x)**2)), [x])",
    "d.diff('f', K.sum(shift(b, K, 1, fill=0) * shift(b, K, -1, fill=1)) * b[K.last], b)",
    "d.diff('f', K.sum(log(d.let('v', b**2 + stop_gradient(b)**2)), where=b > 0), b)",
    "v = d.let('v', exp(s)); d.diff('f', B.sum(J.sum(v[J] * s, where=u[J] > 0), where=y), s)",
    "d.diff('f', b @ inverse(W) @ b + det(W), W)",
    "V = d.array('V', [K, K], Symmetric); d.diff('f', trace(inverse(V + k * W)), V)",
    "C(B.sum(s), 2 * B.mean(s), at={B.size: 2})",
    "i = C(Integral(x, (x, 0, k)), k**2 / 2, by=[Antiderivative()], name='i')\n"
    "d.let('f', 3 * Integral(x, (x, 0, k)), by=[Using(i)])",
]


@pytest.mark.thorough
def test_the_calculus():
    rules = files(
        "calculus/chain.py",
        "calculus/partials.py",
        "calculus/gating.py",
        "calculus/indexing.py",
        "calculus/order.py",
        "calculus/polynomials.py",
        "calculus/rewriting.py",
        "calculus/solving.py",
        "calculus/maxima.py",
        "calculus/limits.py",
        "calculus/integration.py",
        "calculus/worksheet.py",
    )
    holds_up(campaign(rules, map(Equations, CALCULUS)))


NORMAL = "X = d.random('X', laws.Normal(x, r)); "
CHANCE = [
    NORMAL + "d.let('f', variance(X**2 + k) + expectation(X * exp(X)))",
    NORMAL + "Y = d.random('Y', laws.Normal(X, t)); d.let('f', probability(X + Y > k))",
    "X = d.random('X', laws.Normal(s, r)); d.let('f', variance(B.mean(y.cases(X, 2 * X))))",
    "X = d.random('X', laws.Beta(r, t)); d.let('f', variance(d.random('M', laws.Binomial(n, X))))",
    "X = d.random('X', laws.Poisson(r)); d.let('f', probability(X > 1) + expectation(p**X))",
    "X = d.random('X', laws.Categorical(exp(b) / K.sum(exp(b)))); d.let('f', variance(b[X]))",
]


@pytest.mark.thorough
def test_the_expectations():
    holds_up(campaign(files("calculus/chance/*.py"), map(Equations, CHANCE), 3))


def with_false_twin(left, right, before=""):
    """The twin is off by a bump near x = 300, which the prover must not lose sight of."""
    bump = "Max(0, 100 - (x - 300)**2)"
    return Claims(f"{before}\nC({left}, {right})\nC({left}, {right} + {bump}, name='false')")


MASKED = "V = d.array('V', [K], masked=True)"
IDENTITIES = [
    ("1 / (1 + 1 / r) + sqrt(8 * r**3)", "r / (r + 1) + 2 * sqrt(2) * r * sqrt(r)"),
    ("log(2 * r * exp(k) * (1 + t)**2) + E", "log(2) + log(r) + k + 2 * log(1 + t) + exp(1)"),
    ("exp(2 * log(r) + k) * r**k * sqrt(1 + 2 * t + t**2)", "r**(k + 2) * exp(k) * (1 + t)"),
    ("sin(2 * k) + Abs(p - 1) + pi", "2 * sin(k) * cos(k) + 1 - p + pi * (k + 1) - pi * k"),
    ("Phi(k) + Phi(-k) + atan(1 - k) + atan(k - 1)", "sigmoid(z) + sigmoid(-z)"),
    ("gamma(r + 2) + Phi((1 + k) * Phi_inv(p) - k * Phi_inv(p))", "(r + 1) * r * gamma(r) + p"),
    ("Max(k, z) + Min(k, z) + sign(k)", "k + z + 2 * Heaviside(k) - 1"),
    (
        "Piecewise((k, (k > 0) & (z <= 1)), (z, True))",
        "Piecewise((z, (k <= 0) | (z > 1)), (k, True))",
    ),
    ("pos.sum(s) + B.sum(y.cases(0, s)) + B.sum(y.indicator(1))", "B.sum(s) + pos.size"),
    ("B.mean(s / (1 + s**2) * s)", "1 - B.mean(1 / (1 + s**2))"),
    ("B.mean(J.mean((s - s[J])**2))", "2 * B.mean((s - B.mean(s))**2)"),
    ("K.sum(delta(K, c) * exp(Z)) + K.max(Z + k)", "exp(Z[c]) + K.max(Z) + k"),
    ("K.sum(b * L.sum(W)) + delta(K, L) * b", "L.sum(K.sum(b * W)) + delta(K, L) * b[L]"),
    ("K.sum(exp(Z) / K.sum(exp(Z)))", "1"),
    ("K.max(b + stop_gradient(k), where=b > 0)", "K.max(b, where=b > 0) + k"),
    ("K.sum(1, where=V.present) + K.sum(1, where=~V.present)", "K.size", MASKED),
    ("Integral(k * z + 1, (z, 0, 1))", "k * Integral(p, (p, 0, 1)) + 1"),
    ("gamma(k + 1) / gamma(k) + Phi(sigmoid(k) + sigmoid(-k) - 1)", "k + 1 / 2"),
    ("B.mean(1 / (exp(s) * (1 + exp(s))))", "B.mean(exp(-s)) - B.mean(1 / (1 + exp(s)))"),
    ("K.sum(delta(K, c) * (log(1 + b**2) + Phi(b)))", "log(1 + b[c]**2) + 1 - Phi(-b[c])"),
    ("G.sum(k + G.index) + K.max(k)", "(n + 1) * k + G.sum(G.index)", "G = d.grid('G', n)"),
    ("v + v**3", "k", "v = d.root('v', z, z + z**3, k)"),
]


def test_the_zero_test():
    names = (
        "algebra",
        "canonical",
        "conditions",
        "identities",
        "linearity",
        "proof",
        "rules",
        "sums",
    )
    rules = files(*(f"verify/{name}.py" for name in names))
    holds_up(campaign(rules, (with_false_twin(*parts) for parts in IDENTITIES), EVERY))


class MatrixClaims(Claims):
    """The twin turns into a near miss around x = 300."""

    def __init__(self, left, relation, right, wrong):
        twin = f"{right} + Max(0, 100 - (x - 300)**2) * ({wrong} - ({right}))"
        super().__init__(f"{MATRICES}C({left}, {right})\nC({left}, {twin}, name='false')")

    @staticmethod
    def _is_proved(verifier, claim):
        duty = verifier.sheet.work(claim).obligations[-1]
        equal = partial(cancels, verifier.graph, opaque=(), within=None, ties=True)
        pairs = restatements(verifier.graph, duty.left, duty.right, "=", (), equal)
        return any(equal(left, right, opaque=closed) for left, right, closed in pairs)


@pytest.mark.thorough
def test_the_matrix_prover():
    names = ("alphabet", "forms", "polynomials", "reading", "definiteness")
    rules = files("verify/matrices/*.py", *(f"calculus/matrices/{name}.py" for name in names))
    subjects = [MatrixClaims(*parts) for parts in TEXTBOOK.values() if parts[1] == "="]
    holds_up(campaign(rules, subjects))


class OrderedClaims(Claims):
    def __init__(self, left, relation, right, wrong):
        twin = f"{right} + Max(0, 100 - (x - 300)**2) * ({wrong} - ({right}))"
        super().__init__(f"{ORDER}C({left}, {right})\nC({left}, {twin}, name='false')")


@pytest.mark.thorough
def test_the_zero_test_along_an_axis():
    names = ("two shifts", "triangle", "any ratio", "harmonic", "with a batch", "labels in order")
    subjects = [OrderedClaims(*ORDERED[name]) for name in names]
    holds_up(campaign(files("verify/order/*.py"), subjects))


@pytest.mark.thorough
def test_the_slopes_of_the_functions():
    subjects = []
    for head, record in RECORDS.items():
        if record.partials and head.__name__ in typed_names():
            symbols = [*["2"] * (len(record.domain) - 1), "p"]
            symbols = ["2", "3", "0", "p"] if len(symbols) == 4 else symbols
            subjects.append(f"d.diff('f', {head.__name__}({', '.join(symbols)}), p)")
    tally = campaign(files("functions/*.py"), map(Equations, subjects), EVERY)
    assert not tally.rules(MISSED)


def typed_names():
    names = {}
    exec("from sympy import *\nfrom derive import *", names)
    return names


def loss(formula, arguments="s"):
    return f"d.export('my_loss', [{arguments}], [d.let('loss', {formula})])"


LOSSES = [
    loss("B.mean(log(1 + exp(-y * s)))", "s, y"),
    loss("B.mean(-y.cases(log(sigmoid(s)), log(1 - sigmoid(s))))", "s, y"),
    loss("B.mean(log(cosh(s)) + 1 - tanh(s)**2 + log(1 + s**2))"),
    loss("B.mean(1 / (1 + exp(s)) + (1 + erf(s)))"),
    loss("B.mean(-log(Phi(s)))"),
    loss("B.mean(log(K.sum(exp(Z))) - Z[c])", "Z, c"),
    loss("B.mean(s**2) * (Phi_inv(1 - p) + erfinv(p))", "s, p"),
    loss("B.mean(-(1 - sigmoid(s))**r * log(sigmoid(s)))", "s, r"),
    loss("B.mean(s * Phi(s) + phi(s))"),
    loss("B.mean(-log(sigmoid(s + r) - sigmoid(s)))", "s, r"),
    loss("B.mean(log(exp(s) + exp(2 * s + k)) - s)", "s, k"),
    "v = d.let('v', pos.mean(s)); w = d.let('w', sqrt(pos.mean((s - v)**2)), domain=r.domain)\n"
    + loss("Phi(v / w)", "s, y"),
    loss("B.mean(J.mean(log(1 + exp(s - s[J]))))"),
    loss("B.mean(loggamma(3 + s**2))"),
    loss("B.mean(K.sum(Z * b)**2)", "Z, b"),
    loss("d.root('v', x, x + x**3, B.mean(s))"),
]


@pytest.mark.thorough
def test_the_stabiliser():
    names = ("stabilise", "stable/*", "scaling", "recognise", "polynomial")
    rules = files(*(f"codegen/passes/{name}.py" for name in names))
    holds_up(campaign(rules, map(Code, LOSSES)))


@pytest.mark.thorough
def test_the_numpy_runtime():
    switch = Switch()
    holds_up(campaign([], [Runtime(code, switch) for code in LOSSES], 1, switch))


@pytest.mark.thorough
@pytest.mark.parametrize("target", ["torch", "jax"])
def test_a_frameworks_runtime(target):
    need_module(target)
    switch = Switch()
    holds_up(campaign([], [Runtime(LOSSES[0], switch, target)], 2, switch))
