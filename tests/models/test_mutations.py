"""A slip put into a result, a layout or the emitted code must fail."""

import dataclasses

import pytest
from sympy import sqrt

from derive import Phi
from derive.authoring.loading import load
from derive.codegen.backends import target_named
from derive.commands import examiner
from derive.commands.artifact import ArtifactCheck
from derive.core.nodes import Unfloored
from derive.verify.evidence import Status
from derive.verify.verifier import Verifier
from support import ROOT, derive


def sample_variance(result, names):
    n = names["B"].where(names["labels"], 1).size
    return result * sqrt(n / (n - 1))


SLIPS = {
    "flipped sign": ("roll_grad", lambda result, names: -result),
    "n - 1": ("sigma1", sample_variance),
    "lost root 2": ("cdf", lambda result, names: Phi(result.args[0] * sqrt(2))),
    "lost root 2 in the AOC": ("aoc", lambda result, names: Phi(result.args[0] / sqrt(2))),
    "dropped path through sigma": (
        "roll_grad",
        lambda result, names: result.xreplace({Unfloored(names["sigma1"]): 0}),
    ),
}


def mutated(slip):
    verifier = Verifier(load("gaussian_roll").derivation)
    name, change = SLIPS[slip]
    quantity = verifier.derivation.names[name]
    wrong = change(verifier.sheet.result(quantity), verifier.derivation.names)
    verifier.sheet._results[quantity] = wrong
    return verifier, quantity


@pytest.mark.thorough(every=3)
@pytest.mark.parametrize("slip", SLIPS)
def test_the_numeric_check_refutes_a_wrong_result(slip):
    verifier, quantity = mutated(slip)
    evidence = verifier.evidence(quantity)
    assert evidence.status is Status.REFUTED
    assert "and the result is" in evidence.detail and " at " in evidence.detail


def test_a_wrong_layout_is_refuted():
    verifier = Verifier(load("gaussian_roll").derivation)
    quantity = verifier.derivation.names["log_roll_grad"]
    quantity.layout *= sqrt(2)
    evidence = verifier.evidence(quantity)
    assert evidence.status is Status.REFUTED and "its layout is" in evidence.detail


EDITS = {
    "flipped sign": ("weight1 = -density", "weight1 = density", "roll_loss_and_grad"),
    "n - 1": ("n0 = negatives.size", "n0 = negatives.size - 1", "roll_loss_and_grad"),
    "lost root 2": ("math.sqrt(0.5)", "1.0", "roll_loss"),
    "dropped path through sigma": ("(1, z * sigma1_free)", "(1, 0)", "roll_loss_and_grad"),
    "ignored floor": ("(1, u * sigma0_free)", "(1, u)", "roll_loss_and_grad"),
    "naive tail": ("roll = _scalar_Phi(z)", "roll = 1 - _scalar_Phi(-z)", "roll_loss"),
    "rounded 1 - alpha": ("u = -_Phi_inv(fpr)", "u = _Phi_inv(1 - fpr)", "threshold"),
    "error in the twelfth digit": (
        "aoc = _scalar_Phi",
        "aoc = (1 + 1e-12) * _scalar_Phi",
        "aoc_loss",
    ),
    "NaN": ("return _scalar(tau)", "return math.nan", "threshold"),
}


@pytest.fixture(scope="module")
def bench(verifier_of):
    return ArtifactCheck(verifier_of("gaussian_roll"))


@pytest.mark.thorough(every=2)
@pytest.mark.parametrize("slip", EDITS)
def test_the_artifact_check_fails_wrong_code(bench, slip):
    old, new, function = EDITS[slip]
    source = (ROOT / "generated/gaussian_roll.py").read_text(encoding="utf-8")
    assert old in source
    verdicts = bench.check(source.replace(old, new), target_named("numpy"))
    assert " at scores = " in next(v for v in verdicts if v.function == function).failure


def test_wrong_code_for_a_users_file_is_never_written(tmp_path, monkeypatch):
    render = examiner.module_code

    def spoiled(*parts):
        code = render(*parts)
        return dataclasses.replace(code, source=code.source.replace(" / n", " / (n - 1)"))

    monkeypatch.setattr(examiner, "module_code", spoiled)
    outcome = derive("build", ROOT / "docs/examples/focal.py", "--out", tmp_path)
    assert outcome.status == 1 and "FAIL focal_loss_and_grad()" in outcome.out
    assert not list(tmp_path.iterdir())
