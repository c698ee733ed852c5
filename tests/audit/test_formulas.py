"""Right formulas agree however they are typed, wrong ones disagree, and the rest are named."""

import functools

import pytest

from audit import cases
from derive.audit import command

FORMULAS = {
    model: [
        *cases.RIGHT[model],
        *(tex for tex, _ in cases.WRONG[model]),
        *(tex for tex, _ in cases.UNREADABLE.get(model, ())),
    ]
    for model in cases.RIGHT
}


@pytest.fixture(scope="module")
def findings(tmp_path_factory):
    """One document per derivation, with a section for each formula."""

    @functools.cache
    def of_model(model):
        path = tmp_path_factory.mktemp("formulas") / "all.tex"
        lines = (rf"\section{{}} \[ {tex} \]" for tex in FORMULAS[model])
        path.write_text("\n".join(lines), encoding="utf-8")
        return command.audit([str(path)], model).findings

    return lambda model, tex: [
        finding for finding in of_model(model) if finding.line == FORMULAS[model].index(tex) + 1
    ]


def flat(table):
    return [
        (model, *case) if isinstance(case, tuple) else (model, case)
        for model, own in table.items()
        for case in own
    ]


@pytest.mark.thorough(every=8)
@pytest.mark.parametrize(("model", "tex"), flat(cases.RIGHT))
def test_a_right_formula_agrees(findings, model, tex):
    found = findings(model, tex)
    assert {finding.verdict for finding in found} == {"agrees"}, found


@pytest.mark.parametrize(("model", "tex", "words"), flat(cases.WRONG))
def test_a_slip_disagrees_and_is_explained(findings, model, tex, words):
    (finding,) = findings(model, tex)
    assert finding.verdict == "disagrees", finding
    assert words in finding.detail


@pytest.mark.parametrize(("model", "tex", "token"), flat(cases.UNREADABLE))
def test_unknown_or_ambiguous_notation_is_named(findings, model, tex, token):
    (finding,) = findings(model, tex)
    assert finding.verdict == "unreadable", finding
    assert token in finding.detail


def test_a_numeric_agreement_is_not_called_a_proof(findings):
    (numeric,) = findings(
        "gaussian_roll", r"\int_{-\infty}^{+\infty} t^2 \varphi(t)\,\mathrm{d}t = 1"
    )
    (proved,) = findings("gaussian_roll", r"\Phi(-\xi) = 1 - \Phi(\xi)")
    assert numeric.detail.startswith("numeric")
    assert proved.detail == "proved"
