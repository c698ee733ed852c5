"""The notation of real papers: packages, signs, and values that have no model."""

# ruff: noqa: E501
import pytest

from derive.audit import limits

TRUE = [
    # Each with an edit that makes it false.
    (r"$2 (x + 1) \hiderel{=} 2 x + 2 \condition{for $x > 0$}$", "+ 2", "- 2"),
    (r"\usepackage{commath} $\od{}{x} \del{x^3} = 3 x^2$", "3 x", "2 x"),
    (r"$\pdv{x^2 y}{x}{y} = \dv{x} x^2$", "x^2 y", "x^3 y"),
    (
        r"$(\Tilde{a} + \mathsfit{A})^2 = \tilde a^2 + 2 \tilde a \mathsfit A + \mathsfit A^2$",
        "+ 2",
        "- 2",
    ),
    (
        r"\def\wide#1{\setbox0\hbox{#1}} $\wide{x} (\wide{y} + 1) = \wide{x} \wide{y} + \wide{x}$",
        "+ 1",
        "- 1",
    ),
    (
        r"\makeatletter\def\q#1{\if\relax\detokenize{#1}\relax 1\else #1\fi} $\q{} + \q{2} = 3$",
        "{2}",
        "{3}",
    ),
    (r"$\frac{d}{dt}\Big|_{t=0} (1 + t)^3 = 3$", "= 3", "= 2"),
    (r"$\left.\frac{d x^2}{dx}\right|_{x_0} = 2 x_0$", "2 x_0", "3 x_0"),
    (r"$\int 2 f(x) \mu(dx) = 2 \int f(x) \mu(dx)$", "= 2", "= 3"),
    (r"$𝑥 ⋅ (𝐲 + 𝐳) ＝ x \mathbf{y} + x \mathbf{z}$", "+ 𝐳", "− 𝐳"),
    (r"\begin{align} 2 (a + b) \\ (\text{by rule } c = 1) &= 2a + 2b \end{align}", "+ 2b", "- 2b"),
    (r"$n (n - 1) \dots (n - k + 1) = k! \binom{n}{k}$", "k + 1", "k"),
    (r"$n (n + 1) \dots (n + k) = \frac{(n + k)!}{(n - 1)!}$", "n - 1", "n + 1"),
    (r"$p^1 p^2 + p^2 = p^2 (1 + p^1)$", "(1 +", "(2 +"),
    (r"$x^1 x^2 = x^3 x^0$", "x^3", "x^4"),
    (
        r"\makeatletter\def\bm#1{\bm@general{#1}}\makeatother $\bm{x}{_0} + \mathbf{x}_0 = 2 \bm x_0$",
        "2",
        "3",
    ),
    (r"\begin{align} V &= 2 (a + b), \\ \intertext{so} &= 2a + 2b \end{align}", "+ 2b", "- 2b"),
]
UNKNOWNS = [
    r"\limsup_n a_n",
    r"\nabla \cdot F",
    r"\#\{i : z_i = 1\}",
    r"|A \cup B|",
    r"(A^2)_S",
    r"\int p \log q",
    r"\sum_{x_1} \dots \sum_{x_n} p(x)",
    r"\begin{cases} a & \text{if it rains} \\ b & \text{if not} \end{cases}",
    r"\mystery{a}{b}",
]


@pytest.mark.parametrize(("text", "old", "new"), TRUE, ids=range(len(TRUE)))
def test_it_agrees_and_its_slip_does_not(audit, text, old, new):
    right, wrong = (audit(own, against=None)[-1] for own in (text, text.replace(old, new)))
    assert right.verdict == "agrees", right
    assert wrong.verdict in ("disagrees", "skipped"), wrong


@pytest.mark.parametrize("part", UNKNOWNS)
def test_a_value_with_no_model_is_an_unknown(audit, part):
    def verdict(right):
        return audit(rf"$2 ({part} + c) = {right}$", against=None)[-1].verdict

    assert verdict(rf"2 c + 2 \left( {part} \right)") == "agrees"
    assert verdict("2 c + 2 u") == "skipped"


@pytest.mark.parametrize(
    "text",
    [
        r"$\sum_{i=1}^n (A_i)_S = n (A_i)_S$",
        r"$\frac{d}{dx} \mystery{x} = 0$",
        r"$\int_0^1 \mystery{x} \, dx = \mystery{x}$",
        r"$\int_0^1 (\mystery{x}) \, dx = \mystery{x}$",
        r"$(A B)^{\mystery} = A^{\mystery} B^{\mystery}$",
        r"$\mystery (a + b) = \mystery a + \mystery b$",
        r"$\{x_i\}_{i=1}^n = x_n - x_1$",
        r"$2 \num{1e-3} = 2 (e - 3)$",
        r"$2 \ifpdf a \else b \fi = 2 b a$",
        r"$$W = \Theta(t)$$ $$W = \Theta(\sqrt{t})$$",
        r"$f(a, 2 (b + 1) = 2 b + 2$",
    ],
)
def test_what_is_unknown_neither_agrees_nor_alarms(audit, text):
    assert {row.verdict for row in audit(text, against=None)} <= {"skipped", "unreadable"}


def test_a_loop_in_a_package_costs_no_equation(audit, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "EXPANSION_TOKENS", 1000)
    (tmp_path / "mine.sty").write_text(
        r"\def\my@loop{\ifmy@more\my@loop\ensuremath{}\fi}\def\go{\my@loop}"
    )
    found = audit("\\usepackage{mine} \\go\n\n$x + x = 2 x$", against=None)
    assert [row.verdict for row in found] == ["agrees"]
