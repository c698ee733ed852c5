"""With definitions alone, an equation comes with the lines that lead up to it."""

import itertools
from types import SimpleNamespace

import pytest
from sympy import Integral, Interval, Max, Min, Piecewise, exp, log, oo, sqrt, tanh

from derive import Antiderivative, Derivation, Phi, Substitute, sigmoid
from derive.authoring.derivation import record_of
from derive.calculus.links import Links
from derive.calculus.worksheet import Worksheet
from derive.core.nodes import Cases
from derive.printing.forms import Forms
from derive.printing.notation import Notation
from derive.printing.plain import plain_text
from derive.printing.shortening.clips import as_cases
from derive.printing.shortening.shortener import Shortener
from derive.printing.working.equations import working
from derive.printing.working.text import passages_text
from derive.verify.lines import LineCheck

POSITIVE = Interval.open(0, oo)


@pytest.fixture
def m():
    d = Derivation("mine")
    batch = d.batch("B", size="N")
    s, w, y = batch.column("s"), batch.column("w", POSITIVE), batch.labels("y")
    x, u, rate = d.given("x"), d.given("u"), d.given("rate", POSITIVE)
    return SimpleNamespace(**locals())


def forms_of(m):
    return Forms(Worksheet(record_of(m.d)), Notation())


def told(m, equation):
    return [line.strip() for line in passages_text(working(forms_of(m), equation).passages)]


def result(m, equation):
    return plain_text(forms_of(m).of(equation))


def sharpe(m):
    total = m.d.let("W", m.batch.sum(m.w))
    mu = m.d.let("mu", m.batch.sum(m.w * m.s) / total)
    sigma = m.d.let("sigma", sqrt(m.batch.sum(m.w * (m.s - mu) ** 2) / total))
    return m.d.diff("grad", m.d.let("R", mu / sigma), m.s)


def test_partials_then_the_chain_rule_then_the_result(m):
    assert told(m, sharpe(m)) == [
        "Differentiating gives",
        "d(R)/d(mu) = 1/sigma",
        "d(R)/d(sigma) = -R/sigma",
        "d(mu)/d(s) = w/W",
        "d(sigma)/d(s) = w*(s - mu)/(W*sigma)",
        "The dependence of sigma on mu drops out, since",
        "d(sigma)/d(mu) = -sum(w*(s - mu))/(W*sigma)",
        "= 0",
        "By the chain rule,",
        "grad = d(R)/d(s)",
        "= d(R)/d(mu)*d(mu)/d(s) + d(R)/d(sigma)*d(sigma)/d(s)",
        "= w*(1 - R*(s - mu)/sigma)/(W*sigma)",
    ]


@pytest.mark.parametrize("blind", [(Shortener, "proves"), (LineCheck, "confirms")])
def test_either_check_alone_keeps_a_wrong_line_out(m, monkeypatch, blind):
    real = Links.forwards
    monkeypatch.setattr(Links, "forwards", lambda *a, **k: 7 * real(*a, **k))
    monkeypatch.setattr(*blind, lambda *_, **__: True)
    grad = m.d.diff("grad", m.d.let("L", m.batch.sum(m.d.let("p", sigmoid(m.s)) ** 2)), m.s)
    lines = told(m, grad)
    assert lines[0].startswith("Differentiating with") and lines[-1] == "= 2*p**2*(1 - p)"


def test_classes_that_take_different_paths_are_cases(m):
    a, b = (m.d.let(n, m.batch.where(m.y, v).mean(m.s)) for n, v in (("a", 1), ("b", -1)))
    grad = m.d.diff("grad", m.d.let("L", tanh(a) * exp(b)), m.s)
    lines = told(m, grad)
    assert [x[:12] for x in lines if x.startswith("Case")] == ["Case y = +1.", "Case y = -1."]
    assert isinstance(forms_of(m).of(grad), Cases)


def test_a_slope_of_one_is_no_line(m):
    loss = m.d.let("L", m.batch.sum(log(1 + (m.d.let("r", m.s - m.w) / m.rate) ** 2)))
    grad = m.d.diff("grad", loss, m.s)
    for equation in (grad, m.d.diff("hess", grad, m.s)):
        assert not any("d(r)" in line for line in told(m, equation))


def test_a_root_of_a_sum_is_used_again(m):
    assert result(m, m.d.diff("grad", m.d.let("f", sqrt(m.batch.sum(m.s**2))), m.s)) == "s/f"


def test_a_sum_over_a_named_derivative_stays_one_sum(m):
    keys = m.d.axis("K")
    z, v = m.d.array("z", [m.batch, keys]), m.d.array("v", [keys])
    scores = m.d.let("S", z * m.s)
    p = m.d.let("P", exp(scores) / keys.sum(exp(scores)))
    loss = m.d.let("L", m.batch.sum(m.w * keys.sum(p * v) ** 3))
    m.d.diff("dS", loss, scores)
    assert result(m, m.d.diff("grad", loss, m.s)).count("sum(") == 1


def test_black_scholes_theta_says_why_two_terms_combine(m):
    spot, strike, time = (m.d.given(name, POSITIVE) for name in "SKT")
    d1 = m.d.let("d1", (log(spot / strike) + m.rate**2 * time / 2) / (m.rate * sqrt(time)))
    d2 = m.d.let("d2", d1 - m.rate * sqrt(time))
    lines = told(m, m.d.diff("theta", m.d.let("C", spot * Phi(d1) - strike * Phi(d2)), time))
    assert "K*phi(d2) = S*phi(d1)" in lines and lines[-1] == "= S*rate*phi(d1)/(2*sqrt(T))"


def test_a_clip_is_one_distinction_of_cases(m):
    """Its two names tie wherever it does not clip, so their partials do not add up."""
    r = m.d.let("r", exp(m.s))
    clipped = m.d.let("c", Max(1 - m.rate, Min(r, 1 + m.rate)))
    grad = m.d.diff("grad", m.d.let("L", m.batch.sum(Min(r * m.x, clipped * m.x))), m.s)
    form = forms_of(m).of(grad)
    assert isinstance(form, Piecewise) and [value for value, _ in form.args] == [r * m.x, 0]
    assert not any("d(c)" in line for line in told(m, grad))


def test_cases_have_the_values_of_their_brackets(m):
    def bracket(test):
        return Piecewise((1, test), (0, True))

    x, u = m.x, m.u
    formula = x * bracket(x > u) + 2 * bracket(x <= u) * bracket(1 - Min(x, 2 * u) < 0)
    cases = as_cases(formula)
    assert isinstance(cases, Piecewise)
    for a, b in itertools.product(range(-1, 4), repeat=2):
        assert cases.subs({x: a, u: b}) == formula.subs({x: a, u: b})


def test_many_layers_print_as_a_few(m):
    h = m.s
    for k in range(1, 15):
        h = m.d.let(f"h{k}", tanh(m.x * h))
    lines = told(m, m.d.diff("grad", m.d.let("L", m.batch.sum(h**2)), m.s))
    assert len(lines) < 14 and any(line.startswith("and likewise") for line in lines)


def test_an_integral_shows_its_substitution_and_its_antiderivative(m):
    by = [Substitute(m.x, m.u / m.rate, m.u, 0, oo), Antiderivative()]
    lines = told(m, m.d.let("area", Integral(exp(-m.rate * m.x), (m.x, 0, oo)), by=by))
    assert lines[2:] == [
        "= Integral(exp(-u)/rate, (u, 0, oo))   (substituting u/rate for x)",
        "= [-exp(-u)/rate for u from 0 to oo]   (antiderivative)",
        "= 1/rate   (evaluating)",
    ]


def test_a_maximum_shows_its_slope(m):
    likelihood = m.batch.product(m.rate * exp(-m.rate * m.w))
    lead, slope, setting, best = told(m, m.d.argmax("best", m.rate, likelihood, [m.rate]))
    assert "logarithm" in lead and slope.startswith("d(log(") and "to 0" in setting
    assert best == "best = 1/mean(w)"


def test_a_root_shows_its_equation(m):
    assert told(m, m.d.root("r", m.x, exp(m.x), m.rate))[1::2] == ["exp(r) = rate", "r = log(rate)"]


def test_a_definition_has_no_working(m):
    name = m.d.let("a", 2 * m.x)
    assert working(forms_of(m), name) is None
