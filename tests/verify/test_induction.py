"""Claims about recurrences are proved for every length, and their near misses never are."""

import pytest
from recurrent import BACKWARD, CLAIMS, FORWARD, TRAPS, claim_text, record

from derive.verify.evidence import Status
from derive.verify.proof import proves
from derive.verify.verifier import Verifier


def evidence(*claim):
    found = record(claim_text(*claim))
    return Verifier(found).evidence(found.names["claim"])


def is_proved(*claim):
    """By the prover alone, which no test point then stands behind."""
    found = record(claim_text(*claim))
    sheet = Verifier(found).sheet
    duty = sheet.work(found.names["claim"]).obligations[-1]
    return proves(sheet.graph, duty.left, duty.right, duty.relation)


@pytest.mark.thorough(every=3)
@pytest.mark.parametrize("name", CLAIMS)
def test_a_claim_is_proved_and_its_near_miss_is_refuted(name):
    *claim, right, wrong = CLAIMS[name]
    assert evidence(*claim, right).status is Status.PROVED
    assert evidence(*claim, wrong).status is Status.REFUTED


@pytest.mark.thorough(every=4)
@pytest.mark.parametrize("name", [name for name, claim in CLAIMS.items() if claim[2] == "="])
def test_the_prover_itself_rejects_a_near_miss(name):
    *claim, _, wrong = CLAIMS[name]
    assert not is_proved(*claim, wrong)


@pytest.mark.thorough(every=4)
@pytest.mark.parametrize("name", TRAPS)
def test_a_claim_that_fails_somewhere_has_no_proof(name):
    assert not is_proved(*TRAPS[name])


def test_a_strict_claim_is_refuted_where_it_starts():
    found = evidence(*TRAPS["a tie at the start"])
    assert found.status is Status.REFUTED and "(entry 0)" in found.detail


def test_the_report_names_the_method():
    assert str(evidence(*CLAIMS["a power"][:4])).startswith("proved (by induction; confirmed")


def test_a_position_without_a_value_breaks_the_chain():
    """The base and the step hold wherever each has a value, and yet x = (1, -1, 1) refutes it."""
    setting = "h = R(x, lambda h: h + x - Abs(before(x)))"
    assert is_proved(setting.replace("x", "w"), "h", "=", "sqrt(w) * sqrt(Abs(w))")
    assert not is_proved(setting, "h", "=", "sqrt(x) * sqrt(Abs(x))")


@pytest.mark.thorough
def test_the_gradient_is_the_backward_pass():
    claim = FORWARD + BACKWARD, "partial(log(Z), e)", "="
    assert evidence(*claim, "h * b / Z").status is Status.PROVED
    assert evidence(*claim, "h * b").status is Status.REFUTED
