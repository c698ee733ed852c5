"""Generated code for recurrences, against loops that are written by hand."""

import tracemalloc
from functools import cache

import numpy as np
import pytest
from recurrent import FORWARD, record
from scipy.special import logsumexp, softmax

from codegen.lowered import module_of, source_of
from derive.codegen.backends import target_named
from derive.commands.artifact import ArtifactCheck
from derive.verify.verifier import Verifier
from support import need_module

rng = np.random.default_rng(0)
TARGETS = [
    "numpy",
    *(pytest.param(x, marks=pytest.mark.thorough) for x in ("torch", "jax", "numba")),
]

LOSS = "d.export('f_loss', [e, A, prior], [d.let('loss', -log(Z))], wrt=[e, A])"
WITH_ZEROS = (
    "A = d.array('A0', [J, K], Interval(0, 1)); prior = d.array('p0', [K], Interval(0, 1))\n"
)
NETWORK = """\
h = R(tanh(X), lambda h: tanh(X + J.sum(U * h[J])), reverse=True)
G = d.recurrence("G", T, start=x, step=lambda G: x + a * G)
d.export("f_loss", [X, U, x, a], [d.let("loss", B.mean(K.sum(h[T.first])) + T.sum(G))], wrt=[X, U])
"""
CHECKED = {
    "a gate": "def cell(h):\n"
    "    z = d.let('z', sigmoid(x + a * h))\n"
    "    return z * h + (1 - z) * tanh(x)\n"
    "d.export('f_loss', [x, a], [d.let('loss', T.mean(R(0, cell)))], wrt=[x, a])",
    "along a batch with labels": "s, done = B.column('s'), B.labels('done')\n"
    "G = d.recurrence('G', B, start=s, step=lambda G: s + done.cases(0, g * G), reverse=True)\n"
    "d.export('f_loss', [s, done, g], [d.let('loss', B.where(done, -1).mean(G**2))])",
    "a long product": "h = R(sigmoid(x), lambda h: h * sigmoid(x))\n"
    "d.export('f_loss', [x], [d.let('loss', -log(h[T.last]))]); d.export('curve', [x], [h])",
    "the best path": "h = R(e, lambda h: e + J.max(h[J] + U))\n"
    "d.export('best', [e, U], [d.let('score', K.max(h[T.last]))])",
    "an inverse in the step": "M = d.array('M', [K, K], PositiveDefinite)\n"
    "h = R(M, lambda h: inverse(inverse(h) + w * M))\n"
    "d.export('f_loss', [w, M], [d.let('loss', trace(h[T.last]))])",
}


@cache
def module(code, target):
    need_module(target)
    return module_of(record(code), target)


def call(code, target, *arguments):
    """The loss and its gradients, in float64."""
    export = record(code).exports["f_loss_and_grad"]
    route = target_named(target).routes(module(code, target), export)[0]
    return route.call({var.name: x for var, x in zip(export.arguments, arguments, strict=True)})


def forward_backward(e, A, prior):
    """The loss, and its gradients in the emissions and the transitions."""
    with np.errstate(divide="ignore"):
        logs, alpha, beta = np.log(A), [np.log(prior) + e[0]], [np.zeros(len(A))]
    for row, back in zip(e[1:], e[:0:-1], strict=True):
        alpha.append(row + logsumexp(alpha[-1][:, None] + logs, 0))
        beta.append(logsumexp(logs + back + beta[-1], 1))
    alpha, beta, total = np.array(alpha), np.array(beta[::-1]), logsumexp(alpha[-1])
    pairs = np.exp(alpha[:-1, :, None] + (e + beta)[1:, None] - total).sum(0)
    return -total, -softmax(alpha + beta, 1), -pairs


def assert_near(got, wanted, tolerance=1e-9):
    for own, other in zip(got, wanted, strict=True):
        np.testing.assert_allclose(own, other, rtol=tolerance, atol=1e-300)


@pytest.mark.parametrize("target", TARGETS)
def test_a_long_chain_does_not_underflow(target):
    A, prior = rng.dirichlet(np.ones(3), size=3), np.r_[0.2, 0.3, 0.5]
    for steps in (1, 1500):
        e = rng.normal(size=(steps, 3)) - 3
        assert_near(call(FORWARD + LOSS, target, e, A, prior), forward_backward(e, A, prior))


@pytest.mark.thorough
def test_a_state_that_is_far_below_the_others_keeps_its_digits():
    """The chain never goes back, so the first state alone explains the second half."""
    A, prior = np.array([[0.5, 0.5, 0], [0, 0.5, 0.5], [0, 0, 1]]), np.r_[1.0, 0, 0]
    e = rng.normal(size=(600, 3))
    e[:300, 0] -= 4
    e[300:, 1:] -= 4
    got = call(WITH_ZEROS + FORWARD + LOSS, "numpy", e, A, prior)
    with np.errstate(over="ignore"):
        wanted = forward_backward(e, A, prior)
    assert_near(got, wanted)
    assert got[2][0, 2] != 0  # the slope in a transition of probability 0


@pytest.mark.parametrize("target", TARGETS)
def test_backpropagation_through_time(target):
    X, U, x = rng.normal(size=(2, 5, 3)), rng.normal(size=(3, 3)), rng.normal(size=5)
    states, G = [np.tanh(X[:, -1])], [x[0]]
    for t in range(3, -1, -1):
        states.append(np.tanh(X[:, t] + states[-1] @ U))
        G.append(x[4 - t] + 0.5 * G[-1])
    weight, in_X, in_U = np.full((2, 3), 1 / 2), np.empty_like(X), np.zeros_like(U)
    for t in range(5):
        in_X[:, t] = weight * (1 - states[4 - t] ** 2)
        in_U += states[3 - t].T @ in_X[:, t] * (t < 4)
        weight = in_X[:, t] @ U.T
    wanted = states[-1].sum() / 2 + sum(G), in_X, in_U
    assert_near(call(NETWORK, target, X, U, x, 0.5), wanted)


@pytest.mark.thorough(every=5)
@pytest.mark.parametrize("name", CHECKED)
def test_the_code_passes_a_builds_check(name):
    found = record(CHECKED[name])
    verdicts = ArtifactCheck(Verifier(found)).check(source_of(found), target_named("numpy"))
    assert [verdict.failure for verdict in verdicts] == [None] * len(found.exports)


def test_memory_is_a_few_times_that_of_the_states():
    """No array has an entry for each position and pair of states."""
    e, A = rng.normal(size=(500, 40)), rng.dirichlet(np.ones(40), size=40)
    function = module(FORWARD + LOSS, "numpy").f_loss_and_grad
    tracemalloc.start()
    function(e, A, A[0])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * e.nbytes


@pytest.mark.thorough
def test_jax_traces_one_step_however_long_the_chain_is():
    jax, loss = need_module("jax"), module(FORWARD + LOSS, "jax").f_loss
    A, prior = rng.dirichlet(np.ones(3), size=3), np.r_[0.2, 0.3, 0.5]
    short, long = (rng.normal(size=(steps, 3)) for steps in (4, 400))
    texts = [str(jax.make_jaxpr(jax.grad(loss))(e, A, prior)) for e in (short, long)]
    assert " scan[" in texts[0] and texts[0].count("\n") < 1.1 * texts[1].count("\n") < 2000
    got = jax.jit(jax.value_and_grad(loss))(long, A, prior)
    assert_near(got, forward_backward(long, A, prior)[:2], 1e-4)
