from sympy import log

from derive import Derivation, sigmoid


def test_a_derivation_and_its_parts_display_as_mathematics():
    d = Derivation("shown")
    batch = d.batch("B")
    s = batch.column("s")
    p = d.let("p", sigmoid(s))
    assert p._repr_latex_() == r"$\displaystyle p_i = \theta(s_i)$"
    assert s._repr_latex_() == r"$\displaystyle s_i$"
    loss = d.let("loss", batch.mean(-log(p)), tex="L")
    assert r"\frac{\partial L}{\partial s_i} = " in d.diff("grad", loss, s)._repr_latex_()
    assert r"\sum_{j \in B}" in (1 + batch.mean(p))._repr_latex_()
    assert "claim" in d.claim("false", p, 2)._repr_latex_()
    assert d._repr_latex_().count("&") == 4
