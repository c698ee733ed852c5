"""Every equation and claim of every built-in model, each as a case of its own."""

import pytest

from derive.authoring.catalogue import built_in
from derive.authoring.loading import load
from derive.verify.evidence import Status

CASES = [
    (model, equation.name) for model in built_in() for equation in load(model).derivation.equations
]
TRUSTED = {"differentiation under the integral sign", "the implicit function theorem"}


@pytest.mark.thorough(every=3)
@pytest.mark.parametrize(("model", "name"), CASES)
def test_is_proved(verifier_of, model, name):
    verifier = verifier_of(model)
    evidence = verifier.evidence(verifier.derivation.names[name])
    assert evidence.status in (Status.PROVED, Status.GIVEN_LEMMAS), evidence
    assert set(evidence.lemmas) <= TRUSTED


def test_a_lemma_is_named_by_all_that_rests_on_it(verifier_of):
    verifier = verifier_of("gaussian_roll")
    lemmas = {
        name: verifier.evidence(verifier.derivation.names[name]).lemmas
        for name in ("identity", "aoc", "aoc_grad", "roll_grad")
    }
    assert lemmas.pop("roll_grad") == ()
    assert set(lemmas.values()) == {("differentiation under the integral sign",)}
