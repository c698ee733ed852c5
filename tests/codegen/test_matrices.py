"""Code with inverses and determinants: its results on every target, its cost, and its refusals."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

from codegen.lowered import module_of, source_of
from derive.authoring.loading import load
from faults.subjects import typed
from support import ROOT, derive, need_module
from verify.matrices.identities import MATRICES

RECORD = typed(
    f"""{MATRICES}
S = d.array("S", [K, D, D], PositiveDefinite)
mu, stack = d.array("mu", [K, D]), d.array("stack", [K, D, D])
d.export("general_loss", [A, e, v], [d.let("g", e @ inv(A) @ v + det(A))], wrt=[A, e, v])
d.export("stack_loss", [S, mu], [d.let("f", K.sum(mu @ inv(S) @ mu + logdet(S)))], wrt=[S, mu])
d.export("determinants", [stack], [d.let("each", det(stack))])
d.export("solve", [P, U], [d.let("solved", (inv(P) @ U).T)])
"""
)
TARGETS = [
    "numpy",
    *(pytest.param(x, marks=pytest.mark.thorough) for x in ("torch", "jax", "numba")),
]
rng = np.random.default_rng(0)
A, (e, v), U = rng.normal(size=(4, 4)), rng.normal(size=(2, 4)), rng.normal(size=(4, 3))
ROOTS = rng.normal(size=(3, 4, 6))
S, MU = ROOTS @ ROOTS.swapaxes(1, 2), rng.normal(size=(3, 4))


@pytest.fixture(scope="module", params=TARGETS)
def module(request):
    need_module(request.param)
    if request.param != "jax":
        yield module_of(RECORD, request.param)
        return
    import jax

    with jax.enable_x64(True):
        yield module_of(RECORD, request.param)


def agree(got, wanted):
    for ours, theirs in zip(got, wanted, strict=True):
        assert_allclose(np.asarray(ours), theirs, rtol=1e-10, atol=1e-12)


def test_a_general_matrix(module):
    X, size = np.linalg.inv(A), np.linalg.det(A)
    slopes = size * X.T - np.outer(X.T @ e, X @ v), X @ v, X.T @ e
    agree(module.general_loss_and_grad(A, e, v), (e @ X @ v + size, *slopes))


def test_a_stack_of_definite_matrices(module):
    X = np.linalg.inv(S)
    a = np.einsum("kij,kj->ki", X, MU)
    value = (a * MU).sum() + np.linalg.slogdet(S)[1].sum()
    agree(module.stack_loss_and_grad(S, MU), (value, X - a[:, :, None] * a[:, None], 2 * a))


def test_a_result_has_its_axes_in_the_order_that_was_typed(module):
    agree([module.solve(S[0], U)], [np.linalg.solve(S[0], U).T])


def test_a_singular_matrix_has_a_determinant(module):
    stack = np.array([[[1.0, 2], [2, 4]], [[0, 1], [1, 0]], [[0, 0], [0, 3]]])
    agree([module.determinants(stack)], [[0, -1, 0]])


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (-S[0], "P is not positive definite"),
        (U @ U.T, "P is not positive definite"),
        (S[0] + np.triu(S[0]) * 1e-4, "P is not symmetric"),
        (S[0][:, :3], "P"),
    ],
)
def test_a_matrix_outside_its_domain_is_refused_by_name(module, matrix, message):
    with pytest.raises(ValueError, match=message):
        module.solve(matrix, U)


def test_a_singular_matrix_is_refused_and_a_badly_scaled_one_is_not(module):
    with pytest.raises(ValueError, match="A is singular"):
        module.general_loss(U @ U.T, e, v)
    rows = np.array([1e-20, 1, 1, 1e20])
    got = module.general_loss(A * rows[:, None], e, v * rows)
    agree([got], [e @ np.linalg.solve(A, v) + np.linalg.det(A)])


def test_a_product_with_an_inverse_is_a_solution():
    body = source_of(RECORD).partition("def solve(")[2].partition("\n\n\n")[0]
    assert (body.count("_definite_factor("), body.count("_inverse(")) == (1, 0)


def test_a_gaussian_process_keeps_at_most_five_matrices():
    process = module_of(load(str(ROOT / "docs/examples/gaussian_process.py")).derivation)
    x, y = rng.normal(size=(2, 1200))
    process.process_loss_and_grad(x[:5], y[:5], 1.0, 0.7, 0.1)
    tracemalloc.start()
    process.process_loss_and_grad(x, y, 1.0, 0.7, 0.1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak <= 5 * 8 * 1200**2


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("name", "equation", "tex"),
    [
        ("gaussian_process", "in_length", r"(K^{-1} - \alpha \alpha^T)\, \frac{\partial K}"),
        ("fisher", "direction", r"w^* = \Sigma^{-1} \Delta"),
    ],
)
def test_an_example_builds_in_matrix_notation(name, equation, tex, tmp_path):
    outcome = derive("build", ROOT / f"docs/examples/{name}.py", "--out", tmp_path)
    assert outcome.status == 0, outcome.out
    assert tex in (tmp_path / f"tex/{name}/{equation}.tex").read_text("utf-8")
