"""Matrix identities for all sizes, and closed forms for arrays."""

import pytest
import sympy as sp

from derive.calculus.matrices.forms import text
from derive.calculus.matrices.reading import MatrixReader
from derive.calculus.worksheet import Worksheet
from derive.core.errors import DerivationError
from derive.verify.proof import proves
from faults.subjects import typed
from symbols import evidence_for
from verify.matrices.identities import MATRICES, TEXTBOOK

DATA = """\
X, T, Om = d.array("X", [B, D]), d.array("T", [B, F]), d.array("Om", [D, F])
share, weight = (d.array(n, axes, h.domain) for n, axes in (("share", [K]), ("weight", [B, K])))
"""


def is_proved(left, relation, right):
    """By the prover alone, with no test point to save it from a mistake."""
    sheet = Worksheet(typed(f"{MATRICES}C({left}, {right}, {relation!r})"))
    duty = sheet.work(sheet.derivation.names["f"]).obligations[-1]
    return proves(sheet.graph, duty.left, duty.right, duty.relation)


@pytest.mark.thorough(every=2)
@pytest.mark.parametrize("name", TEXTBOOK)
def test_an_identity_is_proved_and_its_near_miss_is_not(name):
    left, relation, right, wrong = TEXTBOOK[name]
    assert is_proved(left, relation, right)
    assert not is_proved(left, relation, wrong)


@pytest.mark.thorough(every=8)
@pytest.mark.parametrize("name", TEXTBOOK)
def test_the_oracle_agrees(name, tmp_path):
    left, relation, *rights = TEXTBOOK[name]
    found = [evidence_for(f"{MATRICES}C({left}, {x}, {relation!r})", tmp_path) for x in rights]
    assert [evidence.status for evidence in found] == ["proved", "refuted"]


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("2 * det(A)", "trace(A)**2 - trace(A @ A)"),  # two rows only
        ("U @ inv(U.T @ U) @ U.T", "I"),  # square only
        ("det(U @ U.T)", "det(U.T @ U)"),
        ("(P @ Q).T", "P @ Q"),
        ("det(-A)", "det(A)"),
        ("inv(I + k * A) @ (I + z * A)", "I"),
    ],
)
def test_what_holds_for_some_sizes_or_matrices_is_refuted(left, right, tmp_path):
    assert not is_proved(left, "=", right)
    assert evidence_for(f"{MATRICES}C({left}, {right})", tmp_path).status == "refuted"


@pytest.mark.thorough
@pytest.mark.parametrize("form", ["v @ P @ Q @ v", "v @ ((P + Q) @ (P + Q) - P @ P) @ v"])
def test_definite_matrices_need_not_commute(form, tmp_path):
    code = f"{MATRICES}C({form}, 0, '>=', numeric=True)"
    assert evidence_for(code, tmp_path).status == "refuted"


@pytest.mark.parametrize(
    ("slope", "value"),
    [
        ("partial(logdet(U.T @ U), U)", "2 * U @ inv(U.T @ U)"),
        ("partial(logdet(A), A)", "inv(A).T"),
    ],
)
def test_a_logarithm_of_a_determinant_assumes_that_it_is_positive(slope, value, tmp_path):
    evidence = evidence_for(f"{MATRICES}C({slope}, {value})", tmp_path)
    assert evidence.holds
    assert "has a positive determinant" in evidence.detail


def test_an_inverse_that_cancels_is_still_assumed(tmp_path):
    assert (
        "assuming A is invertible" in evidence_for(f"{MATRICES}C(A @ inv(A), I)", tmp_path).detail
    )
    solved = evidence_for(f"{MATRICES}d.root('f', v, A @ v, A @ e)", tmp_path)
    assert "assuming A is invertible" in solved.detail
    assert "assuming" not in evidence_for(f"{MATRICES}C(P @ inv(P), I)", tmp_path).detail


def test_a_definite_matrix_cannot_be_given_any_value(tmp_path):
    code = f"{MATRICES}C(d.let('g', Abs(det(P))).at({{P: A}}), det(A))"
    assert not evidence_for(code, tmp_path).holds


@pytest.mark.thorough(every=3)
@pytest.mark.parametrize(
    ("search", "solution"),
    [
        (
            "argmax('g', v, -B.sum((s - X @ v)**2) - r * (v @ v), [v])",
            "inv(X.T @ X + r * I) @ X.T @ s",
        ),
        ("argmax('g', v, -(v @ v), [v], subject_to=[Eq(Y @ v, w)])", "Y.T @ inv(Y @ Y.T) @ w"),
        ("root('g', H, A @ H @ G, P)", "inv(A) @ P @ inv(G)"),
        (
            "argmax('g', b, -B.sum(K.sum(weight * (s - b)**2)), [b])",
            "B.sum(weight * s) / B.sum(weight)",
        ),
        (
            "argmax('g', share, K.sum(share * (b - log(share))), [share], "
            "subject_to=[Eq(K.sum(share), 1)])",
            "exp(b) / K.sum(exp(b))",
        ),
    ],
)
def test_a_closed_form(search, solution, tmp_path):
    code = f"{MATRICES}{DATA}C(d.{search}, {solution})"
    assert evidence_for(code, tmp_path).status == "proved"


@pytest.mark.thorough
def test_a_normals_covariance_names_its_lemma(tmp_path):
    fit = "-B.sum(D.sum(((X - e) @ inv(P)) * (X - e))) - B.size * logdet(P)"
    code = f"{MATRICES}{DATA}C(d.argmax('g', P, {fit}, [P]), B.mean(outer(X - e, X - e)))"
    evidence = evidence_for(code, tmp_path)
    assert evidence.holds
    assert "the stationary point is the maximum" in evidence.lemmas


def test_a_minimum_is_no_maximum(tmp_path):
    evidence = evidence_for(f"{MATRICES}d.argmax('f', v, (v - e) @ P @ (v - e), [v])", tmp_path)
    assert "has no maximum" in evidence.detail


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("d.let('f', U @ U)", "do not match: (D, F) @ (D, F)"),
        ("d.let('f', U + U.T)", "different orders"),
        ("C(U.T, U)", "different orders"),
        ("C(exp(d.let('g', U.T)), exp(U))", "different orders"),
        ("d.let('f', det(U))", "det takes a square matrix"),
        ("d.let('f', inv(k))", "has no axis"),
        ("d.let('f', (U * Y) @ w)", "as_matrix"),
        ("d.let('f', U, domain=Symmetric)", "no square matrix"),
        ("d.let('f', A.eigenvals())", "eigenvalues"),
        ("d.diff('f', det(P), P, along=A)", "must be too"),
        ("d.root('f', v, Y @ v, w)", "must have its axes"),
    ],
)
def test_a_mistake_is_refused_at_its_line(code, message, tmp_path):
    error = evidence_for(MATRICES + code, tmp_path)
    assert isinstance(error, DerivationError)
    assert message in str(error)
    assert "claims.py:" in str(error)


def test_sympys_own_matrices_still_work():
    from derive import det, diag, trace

    assert (det(diag(2, 3)), trace(sp.eye(2))) == (6, 2)
    assert not hasattr(sp.Symbol("x") + 1, "T")


def test_a_sum_over_indices_is_read_as_a_product():
    record = typed(f"{MATRICES}d.let('f', F.sum(U * w) + 2 * A.T @ e)")
    quantity = record.names["f"]
    form = MatrixReader(record.graph).read(quantity.definition, *quantity.dimensions, None)
    assert {*text(form).split(" + ")} == {"U @ w", "2 * A.T @ e"}
