"""The calculus and the prover over several axes, twins and choices."""

import pytest
import sympy as sp

import derive
from derive.authoring.derivation import record_of
from derive.calculus.work import Work
from derive.core.errors import DerivationError
from derive.core.symbols import Auxiliary
from derive.verify.proof import proves
from derive.verify.verifier import Verifier

SYMBOLS = """
d = Derivation("indices")
B, K, A = d.batch("B"), d.axis("classes", index="k"), d.axis("features", index="a")
J, M, L = B.twin(index="j"), B.twin(index="m"), K.twin(index="l")
s, t, y, c = B.column("s"), B.column("t"), B.labels("y"), B.choice("c", K)
z, X, W = d.array("z", [B, K]), d.array("X", [B, A]), d.array("W", [A, K])
G, mate, x = d.array("G", [B, J]), B.choice("mate", B), d.given("x")
pos, neg = B.where(y, 1), J.where(y, -1)
p = d.let("p", exp(z) / K.sum(exp(z)))
"""


@pytest.fixture
def names():
    names = {**vars(sp), **{name: getattr(derive, name) for name in derive.__all__}}
    exec(SYMBOLS, names)
    return names


def value(code, names):
    *setup, last = code.split("; ")
    exec("\n".join(setup), names)
    return eval(last, names)


LOSSES = {
    "softmax": "-B.mean(log(p[c])), z",
    "label smoothing": "-B.mean(K.sum((delta(K, c) * 9 / 10 + 1 / (10 * K.size)) * log(p))), z",
    "pairs of classes": "g = d.let('g', s[J] - s); pos.mean(neg.mean(sigmoid(g))), s",
    "both ways": "g = d.let('g', s[J] * t + s); B.sum(J.sum(g * g[J, B]**2 + g[B, B])), s",
    "an order": "pos.mean(log(J.sum(Piecewise((exp(s[J]), t[J] >= t), (0, True)))) - s), s",
    "off the diagonal": "B.mean(log(J.sum((1 - delta(B, J)) * exp(s * s[J])))), s",
    "an embedding": "B.mean(A.sum((X - W[c])**4)), W",
    "a chosen sample": "B.mean(t * (s - s[mate])**4), s",
    "a square matrix": "B.sum(J.sum(exp(G * G[J, B]) * s) + G[B, B]**3), G",
    "a maximum": "B.mean(K.max(z * s + A.sum(W))**3), z",
    "a product": "B.mean(K.product(1 + z**2)), z",
    "two layers": "h = d.let('h', tanh(A.sum(X * W))); B.mean(A.sum((K.sum(h * W) - X)**2)), W",
    "layer norm": "g = d.let('g', z - K.mean(z)); B.mean(g[c] / sqrt(K.mean(g**2) + 1)), z",
    "root of a sum": "r = d.root('r', x, J.mean(sigmoid(x - s[J] * t)), S(1) / 3); B.mean(r**2), s",
    "a per-sample root": "r = d.root('r', x, x + exp(x), s); B.mean(r**2 * J.mean(r[J] * t)), s",
}


@pytest.mark.thorough(every=5)
@pytest.mark.parametrize("loss", LOSSES)
def test_derivatives_agree_with_differences_of_the_definition(loss, names):
    d, (formula, wrt) = names["d"], value(LOSSES[loss], names)
    direction = d.array("v", [names[letter] for letter in _AXES[wrt.name]])
    gradient = d.diff("gradient", d.let("loss", formula), wrt)
    wanted = gradient, d.diff("bend", gradient, wrt), d.diff("hvp", gradient, wrt, along=direction)
    verifier = Verifier(record_of(d))
    for quantity in wanted:
        assert verifier.evidence(quantity).holds, (quantity, verifier.evidence(quantity))
    assert gradient.dimensions == wrt.dimensions


_AXES = {"s": "B", "z": "BK", "W": "AK", "G": "BJ"}

TRUE = [
    "B.mean(J.mean((s - s[J])**2)), 2 * B.mean((s - B.mean(s))**2)",
    "B.sum(J.sum(delta(B, J) * s * s[J])), B.sum(s**2)",
    "B.sum(J.sum(exp(s * t[J]))), J.sum(B.sum(exp(t * s[J])))",
    "partial(B.sum(J.sum(exp(s * s[J]))), s), 2 * J.sum(s[J] * exp(s * s[J]))",
    "partial(p, z[L]), p * (delta(K, L) - p[L])",
    "partial(-B.mean(log(p[c])), z), (p - delta(K, c)) / B.size",
    "partial(partial(log(K.sum(exp(z))), z), z), p * (1 - p)",
    "partial(B.mean(s)**2, s[J]), 2 * B.mean(s) / B.size",
    "K.sum(B.sum(p)), B.size",
    "K.sum(delta(K, c) * log(p)), log(p[c])",
    "K.sum(exp(z - x * delta(K, c))), K.sum(exp(z)) - exp(z[c]) + exp(z[c] - x)",
    "delta(B, J) * s, delta(B, J) * s[J]",
    "pos.sum(neg.sum(delta(B, J))), 0",
    "J.sum(y[J] * delta(B, J)), y",
    "pos.mean(neg.mean(sigmoid(s[J] - s))), 1 - neg.mean(pos.mean(sigmoid(s - s[J])))",
    "pos.mean(neg.mean(s[J] * s)), pos.mean(s) * B.where(y, -1).mean(s)",
    "B.sum(J.sum(M.sum(G * G[J, M] * G[M, B]))), B.sum(J.sum(M.sum(G[J, B] * G[M, J] * G[B, M])))",
    "K.sum(B.sum(z * A.sum(X * W))), A.sum(K.sum(W * B.sum(X * z)))",
    "K.max(z + x), x + L.max(z[L])",
    "log(K.sum(exp(z))), K.max(z) + log(K.sum(exp(z - K.max(z))))",
    "f = d.let('f', B.mean(exp(x * s))); f.at({x: s}), J.mean(exp(s * s[J]))",
]
FALSE = [
    "B.mean(J.mean(s * s[J])), B.mean(s**2)",
    "partial(B.sum(J.sum(exp(s * s[J]))), s), J.sum(s[J] * exp(s * s[J]))",
    "partial(p, z[L]), p * (1 - p[L])",
    "J.sum(G), J.sum(G[J, B])",
    "B.sum(J.sum(G * s)), B.sum(J.sum(G * s[J]))",
    "B.sum(J.sum(G * G[J, B])), B.sum(J.sum(G**2))",
    "pos.sum(J.sum(delta(B, J) * s[J])), B.sum(s)",
    "neg.sum(delta(B, J)), 1",
    "neg.sum(delta(J, mate)), 1",
    "B.sum(s[mate]), B.sum(s)",
    "B.sum(delta(K, c)), 1",
    "delta(B, J) * s, delta(B, J) * s[M]",
    "s * J.sum(exp(s[J] * B.sum(s * s[J]))), s * J.sum(exp(s[J] * s * B.sum(s)))",
    "K.max(z * x), x * K.max(z)",
    "B.max(K.sum(z)), K.sum(B.max(z))",
    "J.sum(Piecewise((1, t[J] >= t), (0, True))), J.sum(Piecewise((1, t[J] > t), (0, True)))",
]


def is_proved(code, names, **options):
    sides = value(code, names)
    verifier = Verifier(record_of(names["d"]))
    left, right = (verifier.sheet.resolve(sp.sympify(side), Work()) for side in sides)
    return proves(verifier.graph, left, right, **options)


@pytest.mark.parametrize("code", TRUE)
def test_an_identity_is_proved_for_all_sizes(code, names):
    assert is_proved(code, names)


@pytest.mark.parametrize("code", FALSE)
def test_the_prover_alone_rejects_a_near_miss(code, names):
    assert not is_proved(code, names)
    assert not is_proved(code, dict(names), ties=False)


def test_away_from_kinks_it_does_not_matter_which_case_has_the_kink(names):
    code = "partial(Max(0, 1 - x), x), -Heaviside(1 - x)"
    assert is_proved(code, names, ties=False)
    assert not is_proved(code, names)


def test_the_size_of_a_gradient_follows_the_number_of_names(names):
    def size(layers):
        d = derive.Derivation("deep")
        batch, features = d.batch("B"), d.axis("features")
        other = features.twin()
        h = x = d.array("x", [batch, features])
        weights = d.array("W", [features, other])
        for layer in range(layers):
            h = d.let(f"h{layer}", h + sp.tanh(other.sum(weights * h[other])))
        gradient = d.diff("gradient", batch.mean(features.sum(h**2)), x)
        sheet = Verifier(record_of(d)).sheet
        behind = [q.definition for q in sheet.graph.reach(gradient) if isinstance(q, Auxiliary)]
        return len(list(sp.preorder_traversal(sp.Tuple(sheet.result(gradient), *behind))))

    assert size(24) < 2.5 * size(12)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("s[L]", "'s' cannot be read at 'l', an index of 'classes': its axes are B"),
        ("x[J]", "it is a scalar"),
        ("z[0]", "an index is an axis, a twin or a choice, not 0"),
        ("delta(B, K)", "'i' is on 'B' and 'k' is on 'classes'"),
        ("d.array('u', [B, B, K])", "only the last two axes"),
        ("d.array('u', [pos])", "not a class or a grid"),
        ("J.column('u')", "read at its twin"),
        ("d.export('my_loss', [z], [d.let('f', B.mean(z))])", "free index k of 'classes'"),
        ("d.export('my_loss', [s], [d.let('f', B.mean(s * s[J]))])", "free index j of 'B'"),
        ("d.export('f', [z, c], [d.let('f', B.mean(z[c]))], wrt=[c])", "no derivative in 'c'"),
        ("d.export('f', [z], [d.let('f', B.mean(K.sum(z)))], wrt=[s])", "look at 's'"),
    ],
)
def test_a_mistake_with_indices_is_named(code, message, names):
    with pytest.raises(DerivationError, match=message):
        value(code, names)
