"""With no hint, a derivative prints as a textbook has it."""

import os
import re
import subprocess
import sys
from types import SimpleNamespace

import pytest
from sympy import Abs, Interval, Max, Piecewise, cosh, exp, log, oo, sqrt, tanh

from derive import Derivation, Phi, dot, phi, sigmoid
from derive.authoring.derivation import record_of
from derive.calculus.worksheet import Worksheet
from derive.latex.typesetting import typeset_equation
from derive.printing.forms import Forms
from derive.printing.notation import Notation
from derive.printing.plain import plain_text
from derive.printing.shortening import proved, search
from support import write_derivation

POSITIVE = Interval.open(0, oo)


@pytest.fixture
def m():
    d = Derivation("mine")
    batch, classes = d.batch("B", size="N"), d.axis("classes", index="k", size="K")
    s, t, w = batch.column("s"), batch.column("t"), batch.column("w", POSITIVE)
    y, c = batch.labels("y", coding=(0, 1)), batch.labels("c")
    mu, sigma = d.given("mu"), d.given("sigma", POSITIVE)
    return SimpleNamespace(**locals())


def printed(m, of, wrt):
    """The lines of a derivative's equation, the last without its left side."""
    slope = m.d.diff("slope", m.d.let("L", of), wrt)
    forms = Forms(Worksheet(record_of(m.d)), Notation())
    *before, own = (row.tex for row in typeset_equation(forms, slope).statement[0].rows)
    return "; ".join([*before, own.split("= ", 1)[1]])


def improvement(m):
    z = m.d.let("z", m.mu / m.sigma)
    return m.mu * Phi(z) + m.sigma * phi(z), m.mu


def mixture(m):
    first, second = m.sigma * phi(m.s - m.mu), phi(m.s)
    m.d.let("gamma", first / (first + second))
    return -m.batch.mean(log(first + second)), m.mu


def softmax(m):
    z, target = m.d.array("z", [m.batch, m.classes]), m.batch.choice("u", m.classes)
    p = m.d.let("p", exp(z) / m.classes.sum(exp(z)))
    return -m.batch.mean(log(p[target])), z


def entropy(m):
    z = m.d.array("z", [m.classes])
    p = m.d.let("p", exp(z) / m.classes.sum(exp(z)))
    return -m.classes.sum(p * log(p)), z


def cox(m):
    j = m.batch.twin(index="j")
    risk = m.d.let("R", j.sum(Piecewise((exp(m.s[j]), m.t[j] >= m.t), (0, True))))
    return m.batch.where(m.y, +1).sum(log(risk) - m.s), m.s


def huber(m):
    r, edge = m.d.let("r", m.s - m.t), m.sigma
    inside = Abs(r) <= edge
    return m.batch.sum(Piecewise((r**2 / 2, inside), (edge * (Abs(r) - edge / 2), True))), m.s


def black_scholes(m):
    spot, strike, time = (m.d.given(name, POSITIVE) for name in "SXT")
    d1 = m.d.let("d1", (log(spot / strike) + m.sigma**2 * time / 2) / (m.sigma * sqrt(time)))
    d2 = m.d.let("d2", d1 - m.sigma * sqrt(time))
    return spot * Phi(d1) - strike * Phi(d2), m.sigma


def ridge(m):
    v, x = m.d.vector("v"), m.batch.rows("x")
    return m.batch.sum((dot(v, x) - m.t) ** 2) / 2 + m.sigma * dot(v, v) / 2, v


TEXTBOOK = [
    (improvement, r"\Phi(z)"),
    (mixture, r"-\frac{1}{N} \sum_{i=1}^N \gamma_i (s_i - \mu)"),
    (softmax, r"\frac{p_{ik} - \delta_{k,u_i}}{N}"),
    (entropy, r"-p_k (L + \ln(p_k))"),
    (cox, r"e^{s_i} \sum_{j \in B_{y=1}:\, t_j \le t_i} \frac{1}{R_j} - y_i"),
    (black_scholes, r"S \sqrt{T}\, \varphi(d_1)"),
    (ridge, r"\sigma v + \sum_{i=1}^N (v^Tx_i - t_i) x_i"),
    (lambda m: (m.batch.sum(m.w * m.s) / m.batch.sum(m.w), m.s), r"\frac{w_i}{\sum_{j=1}^N w_j}"),
    (lambda m: (-m.batch.mean(log(sigmoid(m.y * m.s))), m.s), r"\frac{\theta(s_i) - y_i}{N}"),
    (
        lambda m: (m.batch.mean(log(1 + exp(-m.y * m.s))), m.s),
        r"\theta(x) = \frac{1}{1 + e^{-x}}; \frac{\theta(s_i) - y_i}{N}",
    ),
    (lambda m: (m.batch.sum(Max(0, 1 - m.c * m.s)), m.s), "-c_i [c_i s_i < 1]"),
    (lambda m: (m.batch.sum(Max(0, 1 - m.s) ** 2), m.s), r"-2 \max(0, 1 - s_i)"),
    (lambda m: (log(cosh(m.mu)), m.mu), r"\tanh(\mu)"),
    (lambda m: (log(1 + (m.mu / m.sigma) ** 2), m.mu), r"\frac{2 \mu}{\mu^2 + \sigma^2}"),
    (lambda m: (0.044715 * m.mu**3, m.mu), r"0.134145 \mu^2"),
]


@pytest.mark.parametrize(("problem", "tex"), TEXTBOOK, ids=[tex for _, tex in TEXTBOOK])
def test_the_textbook_form(m, problem, tex):
    assert printed(m, *problem(m)) == tex


def test_the_softmax_hessian_times_a_vector(m):
    loss, z = softmax(m)
    product = m.d.diff("hvp", m.d.diff("g", loss, z), z, along=m.d.array("v", [m.batch, m.classes]))
    form = Forms(Worksheet(record_of(m.d)), Notation()).of(product)
    assert not form.has(exp, sigmoid)


def test_a_condition_reads_as_it_was_typed(m):
    assert r"r_i & \text{if } |r_i| \le \sigma" in printed(m, *huber(m))


def test_decimals_stay_decimals_in_plain_text(m):
    assert plain_text(m.d.let("a", 0.044715 * m.mu + 1e-7).definition) == "1e-7 + 0.044715*mu"


def test_the_sigmoid_gives_way_to_a_parameter_theta(m):
    theta = m.d.given("theta")
    assert r"\operatorname{sigmoid}(\mu" in printed(m, -log(sigmoid(-theta * m.mu)), theta)


def test_another_losss_gradient_is_no_explanation(m):
    m.d.diff("other", m.d.let("hinge", m.batch.mean(Max(0, 1 - m.s))), m.s)
    assert r"\partial" not in printed(m, m.batch.mean(Max(0, 1 - m.s) ** 2), m.s)


def test_a_short_form_divides_by_nothing_new(m):
    """L / mu is shorter, and has no value at mu = 0."""
    assert "frac" not in printed(m, m.batch.sum(m.mu * tanh(m.s) ** 2 * m.t), m.mu)


def test_a_form_that_has_no_proof_is_not_printed(m, monkeypatch):
    monkeypatch.setattr(proved, "cancels", lambda *_, **__: False)
    assert r"\varphi" in printed(m, *improvement(m))


def test_a_form_that_is_only_nearly_right_is_not_printed(m, monkeypatch):
    """No comparison of floating-point values could tell."""
    real = search.Search.shortest
    monkeypatch.setattr(search.Search, "shortest", lambda *args: real(*args) + exp(-200))
    assert "200" not in printed(m, *improvement(m))


def test_a_layouts_spelling_carries_over_to_a_value(m):
    f = m.d.let("f", sigmoid(m.mu), args=[m.mu], layout=1 / (1 + exp(-m.mu)))
    value = m.d.let("a", f(m.sigma))
    forms = Forms(Worksheet(record_of(m.d)), Notation())
    assert forms.of(value) == 1 / (1 + exp(-m.sigma))


@pytest.mark.thorough
def test_a_long_gradient_goes_through_the_partials_that_were_named(m):
    parts = [m.d.let(f"a{k}", m.batch.mean(tanh(m.s + k) ** 3 * exp(m.t * m.s))) for k in (1, 2, 3)]
    loss = m.d.let("L", Phi(parts[0] / parts[1]) * tanh(parts[1] * parts[2]))
    for part in parts:
        m.d.diff(f"outer_{part}", loss, part)
        m.d.diff(f"inner_{part}", part, m.s)
    slope, names = m.d.diff("slope", loss, m.s), record_of(m.d).names
    form = Forms(Worksheet(record_of(m.d)), Notation()).of(slope)
    assert form == sum(names[f"outer_{part}"] * names[f"inner_{part}"] for part in parts)


@pytest.mark.thorough
def test_a_long_repeated_part_gets_a_name(m):
    inner = m.s - m.batch.mean(m.s)
    skew = m.batch.mean(inner**3) / m.batch.mean(inner**2) ** 2
    lines = printed(m, m.batch.sum(m.t * tanh(inner * skew)), m.s).split("; ")
    assert re.match(r"(.begin.*\n)?g_\{1", lines[0]) and "g_{1" in "".join(lines[1:])


@pytest.mark.thorough
def test_the_hash_seed_changes_nothing(tmp_path):
    body = """
        v = d.let("v", batch.mean((s - batch.mean(s)) ** 2))
        d.diff("g", Phi(batch.where(y, 1).mean(s) / sqrt(v)), s)
    """
    command = [sys.executable, "-m", "derive", "show", write_derivation(tmp_path, body), "--latex"]
    first, second = (
        subprocess.check_output(command, env={**os.environ, "PYTHONHASHSEED": seed})
        for seed in "12"
    )
    assert first == second and rb"\varphi" in first
