"""True claims that the oracle's own rounding, or a shortcut of SymPy's, would refute."""

import pytest

from symbols import evidence_for

PROVED = {
    "a quotient": "C(Limit((log(1 + exp(x + k)) - log(1 + exp(x))) / k, k, 0), sigmoid(x))",
    "a limit that some parameters make slow": "C(Limit(1 + t**-r, t, oo), 1)",
    "slow growth": "C(Limit(log(t), t, oo), oo)",
    "a term that every precision loses": "C((1 + exp(-r))**exp(r), 2, '>')",
    "a tower of exponentials": "C(sin(exp(r))**2, 1, '<=')",
    "a kink at a batch of one": "C(sign(B.size - 1), 0, '>=')",
    "a root beside where the equation has no value": "d.root('f', x, log(x - k), 1)",
    "cases in a sum in a condition": (
        "count = B.sum(Piecewise((1, s > 0), (0, True)))\n"
        "C(Piecewise((k, count > 2), (0, True)), Piecewise((k, d.let('v', count) > 2), (0, True)))"
    ),
    "a domain that decides a sign": "C(sign(d.let('v', k, domain=r.domain)) * k, Abs(k))",
}
NOT_REFUTED = {
    "a tail that no precision reaches": "C((1 + exp(-9000))**exp(9000), 2, '>', numeric=True)",
    "a late decay": "C(Limit(exp(-t / 10**200), t, oo), 0)",
    "sides that meet slowly": "C(Limit(Abs(x)**(1 / 50) * sign(x), x, 0, '+-'), 0)",
    "a root that only touches": "C(d.root('v', x, x**2 - 2 * x + 1, 0), 1, numeric=True)",
    "noise in a slope that is 0": (
        "score = d.diff('score', log(phi(k / r) / r), r)\n"
        "C(score, 0, at={r: d.let('best', sqrt(k**2), domain=r.domain)})"
    ),
}


@pytest.mark.parametrize("kind", PROVED)
def test_it_is_proved(tmp_path, kind):
    assert evidence_for(PROVED[kind], tmp_path).status == "proved"


@pytest.mark.parametrize("kind", NOT_REFUTED)
def test_it_is_not_refuted(tmp_path, kind):
    assert evidence_for(NOT_REFUTED[kind], tmp_path).status != "refuted"


def test_a_counterexample_gives_the_size_that_it_needs(tmp_path):
    assert "at B.size = 1" in evidence_for("C(sign(B.size - 1), 1)", tmp_path).detail


def test_a_limit_is_refuted_by_its_own_value(tmp_path):
    evidence = evidence_for("C(Limit(exp(-t / 10**200), t, oo), 1)", tmp_path)
    assert evidence.detail.startswith("the left side is 0.0 and the right side is 1.0")


def test_points_are_no_evidence_for_the_limit_of_a_wave(tmp_path):
    code = "C(Limit(1 / (1 + r * sin(r)**2), r, oo), 0, numeric=True)"
    assert "periodic" in evidence_for(code, tmp_path).detail


def test_an_integral_over_a_column_is_refused(tmp_path):
    error = evidence_for("C(Integral(B.product(phi(s)), (s, -oo, oo)), 1)", tmp_path)
    assert "an integral runs over one number" in str(error)
