"""Losses keep their digits where two arrays nearly agree, and the loss nearly vanishes."""

import numpy as np
import pytest
from mpmath import mp
from numpy.testing import assert_allclose

from codegen.everyday import record
from codegen.lowered import module_of

ROW, OTHER = np.array([0.5, -1.25, 2, 0.75]), np.array([1.0, 3, -2, 1])
NEAR = ROW + 2.0**-26 * OTHER


def exact(row):
    return np.array([mp.mpf(x) for x in row])


def cosine(u, v):
    return u @ v / mp.sqrt((u @ u) * (v @ v))


def softmax(z):
    weights = np.array([mp.exp(x) for x in z])
    return weights / weights.sum()


def divergence(z, u):
    return sum(q * mp.log(q / p) for p, q in zip(softmax(z), softmax(u), strict=True))


CENTRED = "B.mean((s - B.mean(s)) * (t - B.mean(t)))"
SPREADS = "B.mean((s - B.mean(s))**2) * B.mean((t - B.mean(t))**2)"
CASES = {
    "correlation": (
        "s, t",
        f"1 - {CENTRED} / sqrt({SPREADS})",
        lambda u, v: 1 - cosine(u - u.sum() / 4, v - v.sum() / 4),
    ),
    "cosine": (
        "X, Y",
        "B.mean(1 - K.sum(X * Y) / (norm(X) * norm(Y)))",
        lambda u, v: 1 - cosine(u, v),
    ),
    "named unit vectors": (
        "X, Y",
        "2 - 2 * B.mean(K.sum(d.let('a', X / norm(X)) * d.let('b', Y / norm(Y))))",
        lambda u, v: 2 - 2 * cosine(u, v),
    ),
    "distillation": ("X, Y", "B.mean(K.sum((q := softmax(Y)) * log(q / softmax(X))))", divergence),
    "kl": (
        "X, Y",
        "B.mean(kl(laws.Categorical(softmax(Y)), laws.Categorical(softmax(X))))",
        divergence,
    ),
}


@pytest.mark.thorough(every=3)
@pytest.mark.parametrize("name", CASES)
@mp.workdps(60)
def test_a_loss_near_0_and_far_from_it(name):
    arguments, formula, reference = CASES[name]
    loss = module_of(record(arguments, formula)).f_loss
    for other, tolerance in ((NEAR, 1e-7), (OTHER, 1e-13), (-400 * ROW, 1e-13)):
        given = (ROW, other) if "s" in arguments else ([ROW], [other])
        assert_allclose(loss(*given), float(reference(exact(ROW), exact(other))), rtol=tolerance)


@pytest.mark.thorough
def test_a_masked_entry_adds_nothing_to_a_divergence():
    masked = "softmax(M := d.array('M', [B, K], masked=True))"
    code = module_of(record("M, X", f"B.mean(K.sum((q := {masked}) * log(q / softmax(X))))")).f_loss
    assert_allclose(code([[0, -np.inf]], [[1, 1]]), np.log(2))


@pytest.mark.parametrize(
    ("arguments", "formula", "given", "targets"),
    [
        ("Z, Q", "-B.mean(K.sum(Q * log(softmax(Z))))", [[[1, 0, 1e-20]]], [1, 0, 1e-20]),
        (
            "Z, c, r",
            "-B.mean((1 - r) * (l := d.let('l', log(softmax(Z))))[c] + r * K.mean(l))",
            [[0], 3e-20],
            [1 - mp.mpf(2e-20), 1e-20, 1e-20],
        ),
    ],
    ids=["soft targets", "label smoothing"],
)
@mp.workdps(60)
def test_the_gradient_of_a_confident_softmax(arguments, formula, given, targets):
    code, q = module_of(record(arguments, formula)).f_loss_and_grad, exact(targets)
    q[0] = 1 - q[1:].sum()
    for z in ([45.0, 1, 0], [0.5, 1, 0], [0, 45.0, 0]):
        wanted = np.array(softmax(exact(z)) - q, float)
        assert_allclose(code([z], *given)[1][0], wanted, rtol=1e-12)


@mp.workdps(60)
def test_a_determinant_near_the_identity():
    loss = module_of(record("X", "logdet(K.identity + X.T @ X)")).f_loss
    for scale in (1e-15, 1e-8, 1e-4, 7e-4, 1e-3, 1):
        x = mp.matrix((rows := scale * np.array([ROW, OTHER])).tolist())
        assert_allclose(loss(rows), float(mp.log(mp.det(mp.eye(4) + x.T * x))), rtol=1e-10)
