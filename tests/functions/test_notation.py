"""The audit reads every special function as it is printed, and tells their arguments apart."""

import pytest

from support import derive, write_derivation

FAMILIES = """
a, b, x = (d.given(name, Interval.open(0, oo)) for name in "abx")
u = d.given("u", Interval.open(0, 1))
formulas = [
    loggamma(a) + polygamma(3, b),
    factorial(a) / factorial(a + b),
    gammaincinv(a, u),
    lowergamma(a, x) + uppergamma(b, x),
    betainc(a, b, 0, u),
    betaincinv(a, b, u),
    besseli(2, a + x),
]
for k, formula in enumerate(formulas):
    d.diff(f"g{k}", d.let(f"f{k}", formula, tex=f"f_{k}"), a)
"""
SLIPS = [r"f_5 = I^{-1}_u(b, a)", r"f_3 = \Gamma(a, x) + \gamma(b, x)", r"f_1 = a! / (a + b + 1)!"]


@pytest.mark.thorough
def test_the_printed_functions_are_read_back(tmp_path):
    path = write_derivation(tmp_path, FAMILIES)
    assert derive("build", path, "--out", tmp_path).status == 0
    assert derive("audit", tmp_path / "tex/mine.tex", "--against", path).status == 0
    (tmp_path / "slips.tex").write_text("\n".join(rf"\[{x}\]" for x in SLIPS), "utf-8")
    assert "3 disagree" in derive("audit", tmp_path / "slips.tex", "--against", path).out


def test_an_input_with_a_functions_letter_multiplies_a_bracket(tmp_path):
    body = 'T = batch.column("T")\nd.let("f", T * (1 + T), tex="f")'
    (tmp_path / "paper.tex").write_text(r"\[f_i = T_i (1 + T_i)\]", "utf-8")
    outcome = derive("audit", tmp_path / "paper.tex", "--against", write_derivation(tmp_path, body))
    assert "1 agree" in outcome.out, outcome


def test_a_probability_is_not_taken_for_the_incomplete_gamma_function(tmp_path):
    path = write_derivation(tmp_path, 'a = d.given("a")\nd.let("f", a**2)')
    (tmp_path / "paper.tex").write_text(r"\[f = P(a, 2)\]", "utf-8")
    assert "1 unreadable" in derive("audit", tmp_path / "paper.tex", "--against", path).out
