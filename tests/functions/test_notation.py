"""The audit reads every special function as it is printed, and tells their arguments apart."""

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
]
for k, formula in enumerate(formulas):
    d.diff(f"g{k}", d.let(f"f{k}", formula, tex=f"f_{k}"), a)
"""
SLIPS = [r"f_5 = I^{-1}_u(b, a)", r"f_3 = \Gamma(a, x) + \gamma(b, x)", r"f_1 = a! / (a + b + 1)!"]


def test_the_printed_functions_are_read_back(tmp_path):
    path = write_derivation(tmp_path, FAMILIES)
    assert derive("build", path, "--out", tmp_path).status == 0
    assert derive("audit", tmp_path / "tex/mine.tex", "--against", path).status == 0
    (tmp_path / "slips.tex").write_text("\n".join(rf"\[{x}\]" for x in SLIPS), "utf-8")
    assert "3 disagree" in derive("audit", tmp_path / "slips.tex", "--against", path).out


def test_a_probability_is_not_taken_for_the_incomplete_gamma_function(tmp_path):
    path = write_derivation(tmp_path, 'a = d.given("a")\nd.let("f", a**2)')
    (tmp_path / "paper.tex").write_text(r"\[f = P(a, 2)\]", "utf-8")
    assert "1 unreadable" in derive("audit", tmp_path / "paper.tex", "--against", path).out
