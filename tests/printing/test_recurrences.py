"""A recurrence prints as its start and its step, and so do its derivatives."""

import re

import pytest
from recurrent import CLAIMS, FORWARD, claim_text, record

from derive.verify.verifier import Verifier
from support import latex_of


def section(code):
    return re.sub(r"\s+", " ", latex_of(Verifier(record(code)))["chains.tex"])


def test_the_gradient_of_a_chain_is_its_backward_pass():
    text = section(FORWARD + "loss = d.let('loss', -log(Z)); d.diff('f', loss, e)")
    assert r"\sum_{j=1}^K A_{jk} h_{t - 1,j}" in text
    assert "the adjoint recurrence, which runs backwards" in text
    assert r"\bar{h}_{tk} = \begin{cases} \displaystyle -\frac{1}{Z} & \text{if } t = T - 1" in text
    assert r"\bar{h}_{t + 1,j} A_{kj} \exp(e_{t + 1,j})" in text
    assert r"{\partial e_{tk}} = h_{tk} \bar{h}_{tk}" in text


@pytest.mark.thorough
def test_a_steps_names_stay_in_its_derivatives_and_one_adjoint_is_printed_once():
    text = section(
        "h = R(0, lambda h: d.let('z', sigmoid(x + a * h)) * h + g)\n"
        "S = d.let('S', T.sum(h)); d.diff('f', S, a); d.diff('v', S, x); d.diff('in_g', h, g)"
    )
    assert text.count(r"\bar{h}_t = \begin{cases}") == text.count(r"\dot{h}_t = \begin{cases}") == 1
    assert "(1 - z_{t + 1})" in text and text.count(r"\theta(") == 2


def test_an_induction_shows_its_base_and_its_step():
    text = section(claim_text(*CLAIMS["a power"][:4]))
    assert r"h_0 &= 1 && \text{(by the start)}" in text
    assert r"h_t &= g h_{t - 1} && \text{(by the step)}" in text
    assert r"&= g^{t - 1} g && \text{(by the hypothesis)} \\ &= g^t" in text
