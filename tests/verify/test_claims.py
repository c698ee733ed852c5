"""True claims are proved, false ones never are, and the rest say how to go on."""

import pytest

from derive.authoring.loading import load
from derive.calculus import worksheet
from derive.verify import verifier as verifier_module
from derive.verify.evidence import Status
from derive.verify.verifier import Verifier
from support import derive, write_derivation

SYMBOLS = """
x, z, t = d.given("x"), d.given("z"), batch.column("t")
p, q = d.given("p", Interval.open(0, 1)), d.given("q", Interval(0, 1))
r = d.given("r", Interval.open(0, oo))
pos, neg = batch.where(y, 1), batch.where(y, -1)
"""

TRUE = [
    "erf(x) + erfc(x), 1",
    "sin(x)**2 + cos(x)**2, 1",
    "cosh(x)**2 - sinh(x)**2, 1",
    "log(1 + exp(x)) - log(1 + exp(-x)), x",
    "log(r * p), log(r) + log(p)",
    "sigmoid(log(p / (1 - p))), p",
    "sigmoid(x)**0.5, exp(log(sigmoid(x)) / 2)",
    "Phi_inv(p) + Phi_inv(1 - p), 0",
    "Max(x, z) + Min(x, z), x + z",
    "x * (0.1 + 0.2), 3 * x / 10",
    "x * (1/3), x / 3",
    "batch.mean((s - batch.mean(s))**2), batch.mean(s**2) - batch.mean(s)**2",
    "batch.sum(s), pos.sum(s) + neg.sum(s)",
    "batch.mean(sigmoid(s)) + batch.mean(sigmoid(-s)), 1",
    "p * (1 - p), 0, relation='>'",
    "batch.mean(Abs(s)), 0, relation='>='",
    "Limit(Phi(x - 1), x, -oo), 0",
    "Limit(x * exp(-x), x, oo), 0",
    "Integral(exp(-x**2), (x, -oo, oo)), sqrt(pi), by=[Antiderivative()]",
    "Integral(x, (x, 0, 2)), 2, by=[Substitute(x, 2 * z, z, 0, 1), Antiderivative()]",
]
FALSE = [
    "sigmoid(x) + sigmoid(-x), 1 + 1e-20",
    "sigmoid(x) + sigmoid(-x) + 1e-20, 1",
    "x * (1 + 10**-20), x",
    "x, x + Rational(1, 10**80)",
    "exp(x) + 1, 2, at={x: 1e-30}",
    "Abs(x), x",
    "sqrt(x**2 + 2*x + 1), x + 1",
    "log(x**2), 2 * log(x)",
    "sqrt(x) * sqrt(z), sqrt(x * z)",
    "atan(tan(x)), x",
    "sign(x)**2, 1",
    "Min(x, 1000), x",
    "Max(x, -50), x, numeric=True",
    "Phi(x), sigmoid(1.702 * x), numeric=True",
    "batch.mean(s * t), batch.mean(s) * batch.mean(t)",
    "batch.mean(s), (pos.mean(s) + neg.mean(s)) / 2",
    "batch.mean(s), s",
    "sigmoid(y * s), sigmoid(s)",
    "partial(Abs(x), x), 1",
    "x**2, 0, relation='>'",
    "q * (1 - q), 0, relation='>'",
    "batch.mean(s**2), batch.mean(s)**2, relation='<='",
    "Limit(Phi(x - 1), x, -oo), 1",
    "Limit(Abs(x) / x, x, 0, '+-'), 1",
    "Integral(exp(-x**2), (x, 0, oo)), sqrt(pi), by=[Antiderivative()]",
    "Integral(x, (x, 0, 1)), 2, by=[Substitute(x, 2 * z, z, 0, 1), Antiderivative()]",
    "Integral(x, (x, 0, 1)), 1, by=[Antiderivative(x**2)]",
    "Integral(exp(x), (x, 0, 1)), (E - 1 / E) / 2, by=[Reflect(), Antiderivative()]",
    "x**2 + 1, x**2, by=[Differentiate(x, 0)]",
    "1 / x + sign(x), 1 / x + 1, by=[Differentiate(x, 1)]",
]
UNDECIDED = [
    "Integral(1 / x**2, (x, -1, 1)), -2, by=[Antiderivative(-1 / x)]",
    "Integral(x, (x, -oo, oo)), 0, by=[Reflect()]",
    "Limit(sin(x), x, oo), 0",
    "Limit(Abs(r) / r, r, 0, '-'), 1",
    "floor(x) + floor(z), floor(x + z), relation='<='",
]


def claim(folder, text):
    path = write_derivation(folder, f"{SYMBOLS}d.claim('c', {text})")
    verifier = Verifier(load(str(path)).derivation)
    return verifier, verifier.derivation.names["c"]


@pytest.mark.parametrize("text", TRUE)
def test_a_true_claim_is_proved(tmp_path, text):
    verifier, stated = claim(tmp_path, text)
    assert verifier.evidence(stated).status is Status.PROVED


@pytest.mark.parametrize("text", FALSE)
def test_a_false_claim_is_refuted_and_has_no_proof(tmp_path, text):
    verifier, stated = claim(tmp_path, text)
    assert verifier.evidence(stated).status is Status.REFUTED
    work = verifier.sheet.work(stated)
    assert work.stuck or verifier._prove(stated, work, verifier_module._Attempt(set()))


@pytest.mark.parametrize("text", UNDECIDED)
def test_without_a_proof_a_claim_fails(tmp_path, text):
    verifier, stated = claim(tmp_path, text)
    assert verifier.evidence(stated).status is Status.UNDECIDED


def test_numeric_evidence_is_opt_in_and_is_not_called_a_proof(tmp_path):
    verifier, stated = claim(tmp_path, "atan(r) + atan(1 / r), pi / 2")
    assert "numeric=True" in verifier.evidence(stated).detail
    verifier, stated = claim(tmp_path, "atan(r) + atan(1 / r), pi / 2, numeric=True")
    assert str(verifier.evidence(stated)).startswith("numeric only")


def test_what_rests_on_numeric_evidence_is_numeric_too(tmp_path):
    body = """
        x = d.given("x")
        area = Integral(1 / cosh(x), (x, -oo, oo))
        lemma = d.claim("lemma", area, pi, numeric=True)
        d.let("twice", 2 * area, by=[Using(lemma)])
    """
    verifier = Verifier(load(str(write_derivation(tmp_path, body))).derivation)
    assert verifier.evidence(verifier.derivation.names["twice"]).status is Status.NUMERIC


def test_a_slow_proof_ends_at_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(verifier_module, "PROOF_SECONDS", 0.2)
    rest = "sin(x) + cos(z) + exp(x * z) + p + r"
    verifier, stated = claim(tmp_path, f"({rest} + tanh(x))**40, ({rest} + sinh(x) / cosh(x))**40")
    evidence = verifier.evidence(stated)
    assert evidence.status is Status.UNDECIDED
    assert "limit of 0.2 s" in evidence.detail and "numeric=True" in evidence.detail


def test_a_slow_step_ends_at_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(worksheet, "STEP_SECONDS", 0.2)
    integral = "Integral(Phi(z + r * x) * phi(x) * atan(x), (x, 0, 1))"
    verifier, stated = claim(tmp_path, f"{integral}, 0, by=[Antiderivative()]")
    assert "limit of 0.2 s" in verifier.sheet.work(stated).stuck


def test_a_refuted_claim_shows_both_values_and_writes_nothing(tmp_path):
    path = write_derivation(tmp_path, "d.claim('off', sigmoid(s) + sigmoid(-s), 1 + 1e-20)")
    outcome = derive("build", path, "--out", tmp_path / "out")
    assert outcome.status == 1 and not (tmp_path / "out").exists()
    assert "is 1.0 and the right side is 1.00000000000000000001 at scores = [" in outcome.out
    assert "mine.py:7" in outcome.out
