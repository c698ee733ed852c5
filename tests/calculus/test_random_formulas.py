"""Seeded random formulas: the prover, the chain rule and the stabiliser against the oracle."""

import random

import pytest
import sympy as sp

from derive import Derivation, Phi, phi, sigmoid
from derive.authoring.derivation import record_of
from derive.verify.evidence import Status
from derive.verify.proof import proves
from derive.verify.verifier import Verifier
from support import derive, write_derivation

UNARY = [
    "sigmoid({})",
    "(1 - sigmoid({}))",
    "Phi({})",
    "log(1 + exp({}))",
    "log(Phi({}))",
    "sqrt(1 + ({})**2)",
    "tanh({})",
    "phi({})",
    "1 / (2 + ({})**2)",
    "batch.mean({})",
    "batch.where(y, 1).mean({})",
    "batch.where(y, -1).mean({})",
]


def formula(rng, depth):
    if not depth:
        return rng.choice(["s", "s", "y * s", "(s - c)", "c * s"])
    if rng.random() < 0.6:
        return rng.choice(UNARY).format(formula(rng, depth - 1))
    return f"({formula(rng, depth - 1)} {rng.choice('+-*')} {formula(rng, depth - 1)})"


@pytest.mark.thorough(every=12)
@pytest.mark.parametrize("seed", range(12))
def test_a_random_loss_builds(tmp_path, seed):
    body = f"""
        c = d.given("c")
        loss = d.let("loss", batch.mean(s * {formula(random.Random(seed), 3)}))
        d.export("my_loss", [s, y, c], [loss])
    """
    outcome = derive("build", write_derivation(tmp_path, body), "--out", tmp_path)
    assert outcome.status == 0, outcome
    assert "my_loss_and_grad()" in outcome.out


@pytest.mark.parametrize("seed", range(60))
def test_the_prover_accepts_a_rearrangement_and_rejects_a_slip(seed):
    d = Derivation("random")
    batch, c = d.batch("B"), d.given("c")
    names = {**vars(sp), "Phi": Phi, "phi": phi, "sigmoid": sigmoid, "batch": batch, "c": c}
    names |= {"s": batch.column("s"), "y": batch.labels("y")}
    rng = random.Random(seed)
    first, second = (eval(formula(rng, 2), names) for _ in range(2))
    spelled = first.replace(lambda e: isinstance(e, Phi | phi | sigmoid), lambda e: e.spelled_out())
    other = d.claim("other", first, second)
    verifier = Verifier(record_of(d))
    assert proves(verifier.graph, first * (1 + second), spelled + spelled * second)
    if verifier.evidence(other).status is Status.REFUTED:
        assert not proves(verifier.graph, first, second)
