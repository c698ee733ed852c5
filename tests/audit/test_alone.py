"""Documents that stand alone: what agrees, what is an error, and what is no identity at all."""

import json
import sys

import pytest

from support import derive


@pytest.fixture
def alone(audit):
    return lambda text, name="notes.md": audit(text, name, against=None)


def letters(findings):
    return "".join(finding.verdict[0] for finding in findings)


def by_section(alone, texts):
    """Each text's findings. One document holds them all, which is quicker."""
    found = alone("\n".join(rf"\section{{}} {text}" for text in texts), "all.tex")
    return [[f for f in found if f.line == k + 1] for k in range(len(texts))]


# A true identity, and an edit that breaks it.
IDENTITIES = [
    (r"(u - v)^3 = u^3 - 3u^2 v + 3 u v^2 - v^3", "+ 3 u", "- 3 u"),
    (r"\frac{d}{dx} \ln(1 + x^2) = \frac{2x}{1 + x^2}", "{2x}", "{x}"),
    (r"(x^2 \sin x)' = 2x \sin x + x^2 \cos x", r"\cos", r"\sin"),
    (r"\frac{\partial^2}{\partial x \partial y} x^2 y^3 = 6 x y^2", "x y^2", "x y"),
    (r"\frac{d}{dx}(g(x) h(x)) = g'(x) h(x) + g(x) h'(x)", "+", "-"),
    (r"\int_0^\infty x e^{-\lambda x} dx = \frac{1}{\lambda^2}", r"\lambda^2", r"\lambda"),
    (r"\int x \cos x \, dx = x \sin x + \cos x + C", r"+ \cos", r"- \cos"),
    (r"\lim_{h \to 0} \frac{(x + h)^2 - x^2}{h} = 2x", "= 2x", "= 3x"),
    (r"\sum_{k=1}^n k^2 = \frac{n(n+1)(2n+1)}{6}", "2n+1", "2n-1"),
    (r"1 + 2 + \dots + n = \frac{n(n+1)}{2}", "n+1", "n-1"),
    (r"\sum_{k=0}^n \binom{n}{k} a^k b^{n-k} = (a + b)^n", "a + b", "a - b"),
    (r"\sum_{k=1}^\infty \frac{1}{k^2} = \frac{\pi^2}{6}", "{6}", "{8}"),
    (r"\sum_{i=1}^n (x_i - \bar{x})^2 = \sum_{i=1}^n x_i^2 - n \bar{x}^2", "- n", "+ n"),
    (r"\|\mathbf{a} - \mathbf{b}\|^2 = \|\mathbf{a}\|^2 - 2 \mathbf{a} \cdot \mathbf{b}"
     r" + \|\mathbf{b}\|^2", "- 2", "-"),
    (r"\nabla_x x^T A x = (A + A^T) x", "A + A", "A - A"),
    (r"\mathrm{Var}(aX + b) = a^2 \mathrm{Var}(X)", "a^2", "a"),
    (r"E[(X - c)^2] = E[X^2] - 2c E[X] + c^2", "2c", "c"),
    (r"B(a, b) = \frac{\Gamma(a) \Gamma(b)}{\Gamma(a + b)} = B(a + 1, b) \frac{a + b}{a}",
     "{a}", "{b}"),
    (r"\frac{d}{dx} \ln \Gamma(2x) = 2 \psi(2x)", r"2 \psi", r"\psi"),
    (r"\pdv[2]{x} (x^3 y) + \abs{-y}^2 = 6 x y + y^2", "6", "3"),
    (r"\sin x = x - \frac{x^3}{3!} + \frac{x^5}{5!} - \cdots", r"\sin", r"\cos"),
    (r"1 + q + q^2 + q^3 + ... = \frac{1}{1 - q}", "1 - q", "1 + q"),
    (r"\sum_{i=1}^k \sum_{j=1}^{n_i} 2 (y_i + a) = \sum_{i=1}^k 2 n_i (y_i + a)", "+ a", "- a"),
    (r"\sum_{k'=1}^K (z_{k'} + c) = K c + \sum_{k=1}^K z_k", "K c +", "K c -"),
    (r"\nabla_w^2 \, w^T A^T A w = 2 A^T A", "= 2", "= 4"),
    (r"\frac{\partial}{\partial w^l} (w^l a^{l-1})^2 = 2 (a^{l-1})^2 w^l", "= 2", "= 3"),
    (r"\left(\begin{array}{c} n \\ 2 \end{array}\right) = \frac{n(n-1)}{2}", "n-1", "n+1"),
    (r"\frac{d}{dh} \tanh(w h) = w \tanh'(w h)", "= w", "= -w"),
    (r"2 \cdot 3!=12", "12", "18"),
    (r"I_x(a, b) + 1 = 2 - I_{1-x}(b, a)", "2 -", "2 +"),
]  # fmt: skip


def test_identities_agree_and_are_never_called_proved(alone):
    found = by_section(alone, [rf"\[ {tex} \]" for tex, _, _ in IDENTITIES])
    for (tex, _, _), own in zip(IDENTITIES, found, strict=True):
        assert (own[-1].verdict, own[-1].detail[:7]) == ("agrees", "numeric"), (tex, own)


def test_one_slip_disagrees(alone):
    broken = [new.join(tex.rsplit(old, 1)) for tex, old, new in IDENTITIES]
    for tex, own in zip(broken, by_section(alone, [rf"\[ {t} \]" for t in broken]), strict=True):
        assert own[-1].verdict == "disagrees", (tex, own)


NO_IDENTITIES = [
    r"u^2 + v^2 = 1",
    r"w = w - \eta J'(w)",
    r"x^2 - 3x = 2x - 6",
    r"f(x) = f(-x)",
    r"AB = BA",
    r"\frac{dy}{dx} = x y",
    r"\sum_k p_k = 1",
    r"\mathrm{Var}(X + Y) = \mathrm{Var}(X) + \mathrm{Var}(Y)",
    r"P(A \cap B) = P(A) P(B)",
    r"c \int g(x) dx = c",
    r"\hat\theta = \arg\max_\theta L(\theta)",
    r"N = 1",
    r"e^{i x} = \cos x + i \sin x",
]
FALSE_SOMEWHERE = [
    r"\min(1, 1000 / (n + m)) = 1",
    r"\max(x - 250000, 0) + x = x",
    r"\tanh(40 + x^2) + x = 1 + x",
    r"\int_0^9 (x + e^{-900 (x - 3)^2}) dx = \int_0^9 x \, dx",
    r"\int_{-\infty}^\infty (\varphi(x) + \varphi(x - 50)) dx = 1",
    r"(AB)^T = A^T B^T",
    r"X (X^T X)^{-1} X^T y + y = 2y",
    r"\nabla_x x^T A x = 2 A x",
    r"\nabla_A \mathrm{tr}(AB) = B",
    r"E[XY] + 1 = E[X] E[Y] + 1",
    r"\frac{\partial C_l}{\partial w_l} = 2 \frac{\partial C_l}{\partial a_l}",
    r"\sum_{i=1}^n 1 + x = m + x",
    r"\prod_{i=n-k}^{n} i = k! \binom{n}{k}",
    r"\sum_i \ln(c^{y_i} / y_i!) = \sum_i (y_i \ln c + \ln y_i!)",
    r"\mathrm{Var}(w_i / 2) + w_i = \mathrm{Var}(w_i) / 2 + w_i",
]


def test_what_is_no_identity_is_skipped(alone):
    found = by_section(alone, [rf"\[ {tex} \]" for tex in NO_IDENTITIES])
    assert {tex: letters(own) for tex, own in zip(NO_IDENTITIES, found, strict=True)} == (
        dict.fromkeys(NO_IDENTITIES, "s")
    )


def test_what_is_false_somewhere_never_agrees(alone):
    found = by_section(alone, [rf"\[ {tex} \]" for tex in FALSE_SOMEWHERE])
    assert [own for own in found if len(own) != 1 or own[0].verdict == "agrees"] == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (r"$G(x) = x^4$, $G'(x) = 4x^3$. Now $G(x) = e^{3x}$, $G'(x) = 4x^3$.", "sasd"),
        (r"$$ q^2 - 1 = 4t(t + 1) $$ where $q = 2t + 1$.", "as"),
        ("We ran $j = 0$ restarts.\n\nAlways $$ (j + 1)^2 = j^2 + 1 $$", "sd"),
        (r"Let $b$ and $c$ be any real numbers. $$ \sqrt{b^2} + c = b + c $$", "d"),
        (r"If $h = 0.01$, then $h^2 = 0.001$. If $h = 3$, then $h^2 = 9$.", "sdsa"),
        (r"With $y = \ln x$, $dx / x = dy$.", "ss"),
        (r"$$ a - b q = c + d q $$ so $$ q = \frac{a - c}{b - d} $$", "sd"),
        (r"$\cos^2 x + \sin^2 x = 2$", "d"),
        (r"$S = \begin{cases} q & y = 1 \\ r & y = 0 \end{cases}$, $S = y q - (1 - y) r$", "ss"),
        (r"$$ V = \frac{n s^2 - p s^2}{n - p} = s $$", "sd"),
        (r"$m = \int_0^b (x^2 + c) dx$, so $m = b^3 / 2 + c b$.", "sd"),
        (r"$\pi(2) = 2 \pi(1)$ and $8 \pi(1) = 1$", "ss"),
        (r"$$ V = E[XY] - E[X] E[Y] = E[XY] $$", "ss"),
        (r"For a symmetric $A$, $\nabla_x x^T A x = 2 A x$.", "a"),
        (r"$L = \|Wx - t\|^2$, so $\nabla_x L = 2 W (Wx - t)$.", "sd"),
        (r"$(AB)^T = A^T B^T$", "d"),
        (r"$A = u + 1$ and $B = 2 v$, so $AXB + 1 = 1 + 2 (u + 1) X v$.", "ssa"),
        (r"$5 - 0.1 \cdot 6 = 4.6$ and $2/13 = 15.4\%$", "da"),
        (r"$2(w - 3) = 0$. Each step sets $w = w - 2(w - 3)$.", "ss"),
        (r"$\prod_{i=1}^n a x_i = \prod_{i=1}^n (x_i) \cdot a^n \cdot 1$", "a"),
        (r"$L(x) = x^3$, so $\frac{d L(a)}{dx} = 3 a^2$.", "sa"),
        (r"$$ F = \frac{a_1 / b_1}{a_2 / b_2} \overset{(1)}{=} \frac{a_1}{a_2} $$", "ss"),
        (r"It is not true that $(a + b)^2 = a^2 + b^2$.", "s"),
        (r"$$ 3x + 2y = 12 $$ so $$ 2y = 12 - 3x $$", "sa"),
        (r"$2/3 = 0.67$, $2/3 = 0.75$ and $0.33 \cdot 3 = 1$", "ads"),
        (r"$$ (x+1)^2 - 1 = x^2 + 2x = x(x + 3) = 2x + x \cdot x $$", "ads"),
        (r"For $y_i \in \{0, 1\}$, $\sum_i y_i^2 x_i = \sum_i x_i y_i$.", "a"),
        (r"$a_i = w x_i + b$, $L = \sum_i a_i^2$, $\partial_w L = 2 \sum_i a_i x_i$", "ssa"),
    ],
)
def test_definitions_and_prose(alone, text, expected):
    assert letters(found := alone(text)) == expected, found


# Each is right as its author meant it, and one edit from an identity.
MEANT_OTHERWISE = [
    r"$g(t) = t^2$ if $t < c$; otherwise $g(t) = 1$. So $g(0) = 0$.",
    r"$d_2 = a b$, $d_3 = a c$ and $d_4 = b c$. Here $d_1 = d_2 = d_3 = d_4$.",
    r"$L = E - m \cos u$, so $\frac{\partial L}{\partial u} = m \sin u - c \sin(u - v)$",
    r"$4 \cdot 10^9 \cdot 256 = 10^{12}$",
    r"$$ u = \sum_d w'_d x_d + b' = \sum_d (w_d + x_d) x_d + (b + 1) $$",
    r"$$ \lambda = \ln(x_1) + 2 c^2 + 1 = \ln(x_2) + 2 c^2 + 1 $$",
    r"$p_e(x) = e^{-x}$. So $$ p_e(x) = a p_e^1(x) + (1 - a) p_e^2(x) $$",
    r"$r_t = 2 u + v$. Hence $$ r_t = b h + (1 - b) r_t $$",
    r"$$ V = \frac{N_1}{N} - \left(\frac{N_1}{N}\right)^2 + N_0 = \frac{N_1 N_0}{N^2} + N_0 $$",
    r"$\mathcal{L}[x(t - s)](t) = \mathcal{L}[x](t - s)$ and $d[0] = 1$",
    r"$$ m = S_{21} S_{11}^{-1} y = (S_{11}^{-1} S_{12})^T y $$",
    r"$f(x, y) = x y$, $\partial_x f = y \hspace{1cm} \frac{\partial f}{\partial y} = x$",
    r"$$ e = y^T (I - H)^2 y + c = y^T (I - H) y + c $$",
    r"$$ v = s^2 + \frac{s^2}{N} \mathrm{tr}(I) = s^2 + \frac{s^2 (d + 1)}{N} $$",
    r"$$ r = E[a^2 - X Y - Y X + Y^2] = E[a^2 + Y^2] $$",
    r"$$ t = \theta(2s) - \frac{1}{1 + e^{2s}} = \theta(2s) - (1 - \theta(2s)) $$",
    r"$$ r = (a b + a) \star c = (a b + a) c + a b + a + c $$",
    r"$$ a_t = \mu_t - E_{t-1} \mu_t + 2 c = \mu_t - E_{t-1} x_t + 2 c $$",
    r"With $u(c) = -(c - g)^2$, the condition is $$ u'(c_{t+1}) = u'(c_t) $$",
    r"$v = u / (1 - b r)$, and also $v^{RE} = u / (1 - b r)$",
    r"$E[X] = p$. Now $$ E[X] = \sum_{k=1}^n k p^k = p + p \sum_{k=2}^n k p^{k-1} = p + p E[X] $$",
    r"The residual is $e = 120 - 120.5 = -0.5$.",
    r"$L(u, v) = (u - v)^2$ is one loss. $L(u, v) = |u - v|$ is another.",
    r"$$ D = |a - b| + |c - d| = (a + c) - (b + d) $$",
    r"$$ h = 1 + \log \sqrt{(a + 1)(b + 1)} = \log 2 \sqrt{(a + 1)(b + 1)} $$",
    r"$0.041 \times (1 - 0.99998) \times 5 = 3 \times 10^{-6}$",
    r"When $x < 0, \lim_{n \to \infty} \Phi(n x) = 0$."
    r" When $x > 0, \lim_{n \to \infty} \Phi(n x) = 1$.",
    r"$\hat\sigma^2 = \frac{1}{n-2} \sum_{i=1}^n e_i^2$."
    r" Or $\hat\sigma^2 = \frac{1}{n-1} \sum_{i=1}^n e_i^2$.",
    r"$$ v = a^T a + a^T X^T d + d^T X a + d^T d = a^T a + d^T d + 0 \cdot X $$",
    r"$y = m x + b$, $C = (\hat{y} - y)^2$, $\frac{\partial C}{\partial m} = 2 x (\hat{y} - y)$",
    r"$f(x) = |x| \rightarrow f'(x) = \begin{cases} 1 & x > 0 \\ -1 & x < 0 \end{cases}$",
    r"$\begin{cases} 1 & \mathbf{a} > 0 \text{ and } \mathbf{b} < 1"
    r" \\ 0 & \text{else} \end{cases} = c + 1$",
]  # fmt: skip


@pytest.mark.thorough
def test_what_may_be_meant_otherwise_raises_no_alarm(alone):
    for text in MEANT_OTHERWISE:
        alarms = [f.detail for f in alone(text) if f.verdict == "disagrees" or "Error" in f.detail]
        assert not alarms, text


def test_a_rule_behind_an_arrow_is_judged(alone):
    text = r"$f(x) = g(x) / h(x) \rightarrow f'(x) = \frac{h(x) g'(x) SIGN g(x) h'(x)}{h(x)^2}$"
    assert [letters(alone(text.replace("SIGN", sign))) for sign in "-+"] == ["sa", "sd"]


def test_a_letters_definition_lapses_far_on_and_a_words_does_not(alone):
    start, end = r"$z = u^2$ and $RSS = v^2$. ", r" $\sqrt{z} = |u|$ and $\sqrt{RSS} = |v|$"
    near, far = (alone(start + r"\section{}" * count + end, "a.tex") for count in (24, 25))
    assert (letters(near), letters(far)) == ("ssaa", "sssa")


def test_an_agreement_names_what_it_needs(alone):
    (finding,) = alone(r"$\sqrt{s^2 t} = s \sqrt{t}$")
    assert finding.detail == "numeric, for s > 0"


def test_a_step_from_an_unconfirmed_line_is_mended(alone):
    text = "$$\nV = x^2 - 2x + 3\n= (x - 1)^2 + 2\n$$\n\n$$\nW\n= x^2 + 4x^3\n= x^2 (1 + 4x^2)\n$$"
    *_, last = alone(text)
    assert (last.verdict, last.line, last.end_line) == ("disagrees", 9, 9)
    assert last.detail.endswith("corrected: x^2 + 4 x^3 = x^2 (1 + 4 x)")


def test_a_models_letters_are_not_borrowed(alone):
    assert letters(alone(r"Take $a = 2.5$, $\mu_0 = 3$ and $\tau = \mu_0 + \sigma_1 u$.")) == "sss"


@pytest.mark.parametrize(
    ("name", "text", "lines"),
    [
        ("a.rst", "See :math:`RIGHT`.\n\n.. math::\n\n   WRONG\n", [1, 5]),
        ("a.md", "See {math}`RIGHT`.\n\n:::{math}\n:label: a\nWRONG\n:::\n", [1, 5]),
        ("a.qmd", "$RIGHT$\n\n```{r}\nx$y = 1\n```\n$$WRONG$$ {#eq-a}\n", [1, 6]),
        ("a.Rmd", "$RIGHT$\n\\begin{equation}\nWRONG (\\#eq:a)\n\\end{equation}\n", [1, 3]),
        ("a.tex", "\\def\\D[#1]{\\frac{d}{d#1}} $\\D[x] x^2 = 2x$\n$WRONG$", [1, 2]),
    ],
)
def test_containers(alone, name, text, lines):
    text = text.replace("RIGHT", r"\ln e^x = x").replace("WRONG", r"\frac{d}{dx} x^3 = 2x^2")
    assert [(f.line, f.verdict) for f in alone(text, name)] == list(
        zip(lines, ["agrees", "disagrees"], strict=True)
    )


def test_a_notebook_is_reported_by_cell_and_line(alone):
    cells = [("code", "x = '$1 = 2$'"), ("markdown", "Text.\n$2 \\cdot 3 = 5$")]
    notebook = {"cells": [{"cell_type": kind, "source": [source]} for kind, source in cells]}
    (finding,) = alone(json.dumps(notebook), "a.ipynb")
    assert (finding.cell, finding.line, finding.verdict) == (2, 2, "disagrees")


def test_options_for_ci(tmp_path):
    path = tmp_path / "a.md"
    path.write_text("$x + x = 2x$\n\n$2 \\unknown = x + 1$\n", encoding="utf-8")
    assert derive("audit", path).status == 1
    outcome = derive("audit", path, "--fail-on", "disagrees", "--quiet", "--format", "github")
    first, _, summary = outcome.out.splitlines()
    assert (outcome.status, first[:10], summary[:7]) == (0, "::warning ", "1 agree")


def test_progress_shows_on_a_terminal_only(alone, capsys, monkeypatch):
    alone("$x + x = 2x$")
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    alone("$x + x = 2x$")
    assert "notes.md:1" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("$$(σ+1)^2 = σ^2 + 2σ + 1$$", "a"),
        ("$$(a−b)^2 = a^2 − 3ab + b^2$$", "d"),
        (r"It is not hard to see that $\frac{d}{dx} \ln(1 + x^2) = \frac{x}{1 + x^2}$", "d"),
        (r"$\frac{d}{dx} (x^2 e^{j x}) = 2x e^{j x} - j x^2 e^{j x}$", "d"),
        ("::: {.r-fit-text}\n$$(a+b)^2 = a^2 + 3ab + b^2$$\n:::", "d"),
        ("::: {.code-note}\n$$(a+b)^2 = a^2 + 3ab + b^2$$\n:::", "d"),
        ("```{eval-rst}\n.. Math::\n\n   (a+b)^2 = a^2 + 3ab + b^2\n```", "d"),
    ],
)
def test_nothing_around_an_equation_hides_its_verdict(alone, text, expected):
    assert letters(found := alone(text)) == expected, found


@pytest.mark.parametrize(
    "text",
    [
        r"$k(\mathbf{u}, \mathbf{u}') + 1 = k(\mathbf{u}, \mathbf{u}) + 1$",
        r"$\|\mathbf{u} - \mathbf{u}'\| + c = 2c - c$",
        r"$\mathbf{u}^T \mathbf{v} \|\mathbf{u}'\| = \mathbf{u}^T \mathbf{v} \|\mathbf{u}\|$",
        r"Let $F \in \mathbb{R}^{n \times d}$. $\det(F F^T) = \det(F^T F)$",
        r"Let $A$ be square, not necessarily symmetric. $\nabla_x x^T A x = 2 A x$",
        r"Let $B$ be symmetric. For any $A$, $\nabla_x x^T A x = 2 A x$",
    ],
)
def test_no_guess_grants_an_agreement_against_the_text(alone, text):
    assert letters(alone(text)) in ("s", "d")


def test_a_chapter_has_its_main_files_macros(alone, tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "main.tex").write_text(
        r"\documentclass{book}\def\sq#1{#1^2}\begin{document}$1 = 2$\input{parts/a}\end{document}"
    )
    (finding,) = alone(r"$\sq{(a+b)} = a^2 + 3ab + b^2$", "parts/a.tex")
    assert (finding.file, finding.verdict) == (str(tmp_path / "parts/a.tex"), "disagrees")


def test_docutils_is_left_as_it_was(alone):
    from docutils.core import publish_string

    text = ".. role:: mine(math)\n\n.. note:: Mind.\n\n.. math::\n\n   x + x = 2x\n"
    assert letters(alone(text, "a.rst")) == "a"
    tree = publish_string(".. note:: :mine:`x`", settings_overrides={"report_level": 5}).decode()
    assert "<note>" in tree
    assert "<math" not in tree


def test_an_annotation_has_the_path_from_the_repositorys_root(tmp_path, monkeypatch):
    (tmp_path / "paper").mkdir()
    (tmp_path / "paper" / "a.md").write_text(r"$2 \cdot 3 = 5$")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path))
    monkeypatch.chdir(tmp_path / "paper")
    assert "file=paper/a.md," in derive("audit", "a.md", "--format", "github").out
