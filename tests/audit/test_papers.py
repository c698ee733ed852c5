"""What papers do: restated names, laws, constants, shapes, inequalities and real preambles."""

# ruff: noqa: E501
import json

import pytest

from support import derive

X = r"Let $X \in \mathbb{R}^{n \times d}$. "
NORMAL = r"Let $U \sim \mathcal{N}(m, s^2)$. "
# A true last line, and an edit that breaks it.
STEPS = [
    (r"$u = 3v$. $P = (u^2 + c)/2 - M/2$. Collecting terms, $P = (9 v^2 + c - M)/2$", "- M)", "+ M)"),
    (r"\begin{equation}\label{a} R = G R + I \end{equation} \section{} By \eqref{a}, $R = (I - G)^{-1}$",
     "I - G", "I + G"),
    (r"\begin{lemma} $t = \frac{k m}{k + 1}$ \end{lemma} \begin{proof} \[ k (t - m) + t = 0 \]"
     r" so \[ t = \frac{m k}{1 + k} \] \end{proof}", "1 + k", "1 - k"),
    (r"Let $\mathbf{G} \mathbf{G}^T = \mathbf{S}$ and $\mathbf{G}^{-1} \mathbf{c} \triangleq \mathbf{u}$."
     r" $\mathbf{c}^T \mathbf{S}^{-1} \mathbf{c} + 1 = 1 + \mathbf{u}^T \mathbf{u}$", "1 +", "1 -"),
    (NORMAL + r"$\mathbb{E}[U^3] = m^3 + 3 m s^2$", "3 m", "2 m"),
    (NORMAL + r"$\mathbb{E}[e^U] = e^{m + s^2/2}$", "/2", ""),
    (NORMAL + r"$\log p(U) = -\frac{(U - m)^2}{2 s^2} - \frac12 \log(2 \pi s^2)$", "{2 s", "{4 s"),
    (r"Let $K \sim \mathrm{Poisson}(a)$. $\mathbb{E}[K^2] = a^2 + a$", "+", "-"),
    (r"Let $x \sim N(\mu, \Sigma)$, $x \in \mathbb{R}^d$."
     r" $E[x^T A x] = \mathrm{tr}(A \Sigma) + \mu^T A \mu$", "+", "-"),
    (r"Let $X$ and $Y$ be independent. $Var(X - Y) = Var(X) + Var(Y)$", "+", "-"),
    (r"$Var(Y) = E[Var(Y | X)] + Var(E[Y | X])$", "+", "-"),
    (r"\[ J(t) = k (t - m)^2 + t^2 = (k + 1) t^2 - 2 k m t + \text{const} \]", "- 2", "+ 2"),
    (r"As a function of $q$, $e^{-(q - m)^2/2} e^{-q^2/2} \propto e^{-q^2 + m q}$", "+ m", "- m"),
    (X + r"$\det(I_n + 2 X X^T) = \det(I_d + 2 X^T X)$", "+ 2", "+ 3"),
    (X + r"$\mathrm{tr}(X (X^T X)^{-1} X^T) = d$", "= d", "= n"),
    (X + r"$H = X (X^T X)^{-1} X^T$. \[ \mathrm{tr}(H) = d \]", "= d", "= n"),
    (X + r"$\begin{pmatrix} I & X \end{pmatrix} \begin{pmatrix} a \\ b \end{pmatrix} = a + X b$", "+", "-"),
    (r"$\mathrm{vec}(\mathbf{A} \mathbf{Z} \mathbf{B}) = (\mathbf{B}^T \otimes \mathbf{A}) \mathrm{vec}(\mathbf{Z})$",
     "^T", ""),
    (r"$\|u - v\|_H^2 = \|u\|_H^2 - 2 \langle u, v \rangle_H + \|v\|_H^2$", "- 2", "-"),
    (r"$\sum_{(a,b) \in G} (h_a - h_b)^2 = \sum_{(a,b) \in G} (h_a^2 + h_b^2) - 2 \sum_{(a,b) \in G} h_a h_b$",
     "- 2", "+ 2"),
    (r"$\mathop{\sum_{k=1}^m}_{k \ne j} b_k = \sum_{k=1}^m b_k - b_j$", "-", "+"),
    (r"$\frac{u^2 \cancel{v}}{2 \cancel{v}} + \cancelto{0}{(c - c)} = \frac{u^2}{2}$", "{2}", "{4}"),
    (r"\newcommandx\sq[1][usedefault, 1=t]{(#1 - 1)^2} $\sq + \sq[s] = t^2 + s^2 - 2 (s + t) + 2$", "+ 2", "+ 1"),
    (r"\NewDocumentCommand\pw{m o}{\IfValueTF{#2}{#1^{#2}}{#1}} $\pw{x}[2] \pw{x} + y = y + x^3$", "^3", "^2"),
    (r"\def\word#1{\expandafter\def\csname #1\endcsname{\mathrm{#1}}} \word{RBF}"
     r" $\RBF(u) = e^{-u^2}$, $\RBF(u) \RBF(v) = e^{-u^2 - v^2}$", "- v", "+ v"),
    (r"$\frac{\partial}{\partial \log s} (s^3 + u) = 3 s^3$", "3 s", "2 s"),
    (r"$\sum_{k'' \in [n]} (a_{k''} + c) = n c + \sum_{k' = 1}^n a_{k'}$", "+", "-"),
    (r"$w^{t+1} = w^t - h g^t$, so $\|w^{t+1} - w^t\|^2 + c = c + h^2 \|g^t\|^2$", "+ h", "- h"),
    (r"$\underbrace{(a + b)^2}_{=: S} - c = a^2 + 2 a b + b^2 - c$. $S - a^2 = 2 a b + b^2$", "+", "-"),
    (r"$\lim_{\Delta x \to 0} \frac{(x + \Delta x)^3 - x^3}{\Delta x} = 3 x^2$", "3 x", "2 x"),
    (r"$\partial_\theta K_\theta^{-1} = -K_\theta^{-2} \partial_\theta K_\theta$", "= -", "= "),
    (r"$\nabla_x \log N(x; m, s^2 I) = (m - x) / s^2$", "m - x", "m + x"),
    (r"$\|u - v\|^2 = \|u\|^2 + \|v\|^2 - 2 \|u\| \|v\| \cos(u, v)$", "- 2", "+ 2"),
    (r"Let $\theta \in \mathbb{R}^{D_\theta}$. $\|\theta - \accentset{*}{\theta}\|^2"
     r" = \|\theta\|^2 - 2 \theta^T \accentset{*}{\theta} + \|\accentset{*}{\theta}\|^2$", "- 2", "+ 2"),
    (r"$\max_x (2 f(x) + c) = c + 2 \max_y f(y)$", "+ 2", "+ 3"),
    (r"\[ \nabla_w L = X^T (X w - y) + c w \] Set it to zero: \[ \hat{w} = (X^T X + c I)^{-1} X^T y \]", "+ c", "- c"),
    (r"$L(w) = \sum_{i=1}^n (y_i - w^T x_i)^2$, so $\nabla_w L(w) = 2 X^T (X w - y)$", "- y", "+ y"),
    (r"$x^T A x + c = c + \sum_{i,j} a_{ij} x_i x_j$", "+", "-"),
    (r"$\sum_n \log \pi_{y_n} + c = c + \sum_n \sum_{k=1}^K [y_n = k] \log \pi_k$", "+", "-"),
    (r"\[ r = p(z = k | x) = \frac{p(x | z = k) p(z = k)}{\sum_{j=1}^K p(x | z = j) p(z = j)} \]",
     "x | z = j", "x | z = k"),
    (r"\[ KL(N(a, s^2) \| N(0, 1)) = (s^2 + a^2 - 1) / 2 - \log s \]", r"- \log", r"+ \log"),
    (r"\[ V = \arg\max_t \prod_i g(x_i, t) = \arg\min_t \sum_i (\log g(x_i, 0) - \log g(x_i, t)) \]", "-", "+"),
    (r"$u_{t+1} = u_t - 2 g_t$, so $u_{t+1} + c = c + u_{t-1} - 2 (g_t + g_{t-1})$", "+ g", "- g"),
    (r"\[ \ln q(u) = -(u - a)^2 / 2 + C = a u - u^2 / 2 + C' \]", "- u", "+ u"),
    (r"\[ \partial_t (\mathbf{y}^T \mathbf{K}^{-1} \mathbf{y})"
     r" = -\mathbf{y}^T \mathbf{K}^{-1} (\partial_t \mathbf{K}) \mathbf{K}^{-1} \mathbf{y} \]", "= -", "= "),
    (r"\[ \sum_{i=1}^n \mathbf{v}_i^T (\mathbf{v}_i + \mathbf{v}_i) + c = c + 2 \sum_{i=1}^n \sum_l \mathbf{v}_{il} \mathbf{v}_{il} \]", "+ 2", "+ 3"),
    (r"\[ V = \|k(\cdot, x) - k(\cdot, y)\|_H^2 = k(x, x) - 2 k(x, y) + k(y, y) \]", "- 2", "+ 2"),
    (r"\[ \|f - k(x, \cdot)\|_H^2 = \|f\|_H^2 - 2 f(x) + k(x, x) \]", "- 2", "+ 2"),
    (r"\[ V = \mathbb{V}\mathrm{ar}[2 X + c] = 4 \mathbb{C}\text{ov}[X, X] \]", "4", "2"),
    (r"\[ \log \frac{p}{1 - p} = a + b x \] so \[ p = \frac{1}{1 + e^{-a - b x}} \]", "- b", "+ b"),
    (r"\[ V = \sum_{i,j=1}^{m,n} (a_i + b_j) = n \sum_{i=1}^m a_i + m \sum_{j=1}^n b_j \]", "+ m", "- m"),
    (r"\[ \sum_{i=1}^n \sum_{j=1}^n w_i (\mathbf{S}^{-1})_{ij} w_j = \mathbf{w}^T \mathbf{S}^{-1} \mathbf{w} \]", "^{-1}", ""),
    (r"\[ V = \frac{d}{dt} (p + t q) \log(p + t q) |_{t=0} = q + q \log p \]", "+ q", "- q"),
    (r"Let $f \in \mathbb{R}$. \[ \|f + 1\|_G^2 - \|f - 1\|_G^2 = 4 \langle f, 1 \rangle_G \]", "4", "2"),
    (r"\[ \log p(a | y) = \text{const} - \frac{n a^2 - 2 a m}{2 s} = \text{const} - \frac{n}{2 s} (a - m/n)^2 \]",
     r"{n}{2 s}", r"{1}{2 s n}"),
    (r"$u_{t+1} = u_t - 2 g_t$, so $u_{k+1} + c = c + u_k - 2 g_k$", "- 2", "+ 2"),
    (r"$w \gets v - h g$, so $(w - v)^2 + c = c + h^2 g^2$", "+ h", "- h"),
    (r"\[ u v + w = (a + b)^2 - c \] Thus \[ u v + w = a^2 + 2 a b + b^2 - c \]", "- c", "+ c"),
    (r"\begin{align} V &= (x + 1)^2 \quad \text{($x^2$ is next)} \\ &= x^2 + 2 x + 1 \end{align}", "2 x", "3 x"),
    (r"$D_a^R[p \| q] = a (p - q)^2$, so $D_a^R[p \| q] + 2 a p q = a (p^2 + q^2)$", "+ q", "- q"),
    (r"Let $a_n = b, \forall n$. $\sum_{m=1}^N (a_m + c) = N b + N c$", "+ N", "- N"),
    (r"$f(w) = w^3$, so $c + \nabla_w f(w^{(t)}) = c + 3 (w^{(t)})^2$", "3", "2"),
    (r"$\sum_{i \not\in S} (a_i + \langle \nabla, g \rangle) = \sum_{i \notin S} a_i + \sum_{i \notin S} \langle \nabla, g \rangle$", "+", "-"),
]  # fmt: skip


@pytest.mark.thorough(every=3)
@pytest.mark.parametrize(("text", "old", "new"), STEPS, ids=range(len(STEPS)))
def test_a_step_agrees_and_its_slip_disagrees(audit, text, old, new):
    right, wrong = (audit(own, against=None)[-1] for own in (text, new.join(text.rsplit(old, 1))))
    assert (right.verdict, wrong.verdict) == ("agrees", "disagrees"), (right, wrong)


@pytest.mark.parametrize(
    "text",
    [
        X + r"$X (X^T X)^{-1} X^T = I$",
        r"$\|u + v\|_p^2 + \|u - v\|_p^2 = 2 \|u\|_p^2 + 2 \|v\|_p^2$",
        r"$\max_x (f(x) + g(x)) = \max_x f(x) + \max_x g(x)$",
        r"$\mathbb{E}_p[f(x)] + 1 = 1 + \mathbb{E}_q[f(x)]$",
        r"Let $X$ and $Y$ be independent. $E[X Z] + 1 = E[X] E[Z] + 1$",
        r"Let $X \sim N(0, 1)$ and $Y \sim N(0, 1)$. $E[X Y] + 1 = 1$",
        r"$\frac{d}{dt} (u v) = u \frac{dv}{dt}$",
        r"$\sum_{k=0}^{m} P(X = k) + c = 1 + c$",
        r"$p(x, z = k) + c = p(x) p(z = k) + c$",
        r"$\arg\max_t (f(t) + g(t)) = \arg\max_t (\log f(t) + \log g(t))$",
        r"$p(y = 1 | x) / p(y = 2 | x) = 1$",
        r"$P(A = 1) + c = c + P(B = 1)$",
        r"$\langle k(\cdot, x), g \rangle_H + c = c + f(x)$",
        r"$2 k(x, y) = 2 k(y, x)$",
        r"$$w^{(t+1)} = w^{(t)} - h \nabla_w F(w^{(t)})$$ $$w^{(t+1)} = w^{(t)} + 2 \nabla_w F(w^{(t)})$$",
        r"$V = c - \nabla_w (F(w^{(t)}) + G(w^{(t)})) = c + \nabla_w (F(w^{(t)}) + G(w^{(t)}))$",
        r"$V = c - \nabla_w \sum_{i=1}^n f_i(w_t) = c + \nabla_w \sum_{i=1}^n f_i(w_t)$",
        r"$V = c - \nabla_w \|X w_t - y\|^2 = c + \nabla_w \|X w_t - y\|^2$",
        r"$V = c - \nabla_\theta E[f(\theta_k)] = c + \nabla_\theta E[f(\theta_k)]$",
        r"$V = c - \frac{\partial h_t}{\partial h_{t-1}} = c + \frac{\partial h_t}{\partial h_{t-1}}$",
        r"$$V = 2 \log r(x)$$ where $$\log r(x) = (x - m)^2 + \text{const}$$",
        r"$x^a y^b \propto x^a y^{b + 1}$",
        r"$\iint f(x, y) \, dx \, dy = \iint f(x, x) \, dx \, dy$",
        r"\begin{lemma} $t = 2 k$ \end{lemma} \begin{proof} $t - k = k$ \end{proof}",
        "% derive: assume p + r = 1\n" + r"\section{} $p^2 - r^2 = p - r$",
    ],
)
def test_what_needs_more_than_the_text_says_never_agrees(audit, text):
    assert audit(text, against=None)[-1].verdict != "agrees"


@pytest.mark.parametrize(
    "text",
    [
        r"\[ \nabla_x x^T A x = 2 A x \]",
        r"\[ \mathbf{U}^T \mathbf{U} \mathbf{x} + \mathbf{y} = \mathbf{x} + \mathbf{y} \]",
        r"\[ p^2 - q^2 = p - q \]",
        r"\[ E[X Y] + c = c + E[X] E[Y] \]",
        r"\[ V = 2 (a + u^2) = 2 (a + b c) \]",
        r"\[ V = \mathbf{H} \mathrm{Var}(\mathbf{w}) = \mathbf{H} \mathbf{S} \]",
    ],
)
def test_the_suggested_line_supplies_the_missing_fact(audit, text):
    before = audit(text, against=None)[-1]
    assert before.kind == "unchecked"
    assert audit(f"{before.parts[-1]}\n{text}", against=None)[-1].verdict == "agrees", before


@pytest.mark.parametrize(
    ("name", "comment"),
    [
        ("a.md", "<!-- derive: assume $p + r = 1$ -->\n\n$EQ$"),
        ("a.rst", ".. derive: assume p + r = 1\n\n:math:`EQ`"),
    ],
)
def test_an_assumption_in_any_format(audit, name, comment):
    (finding,) = audit(comment.replace("EQ", "p^2 - r^2 = p - r"), name, against=None)
    assert finding.verdict == "agrees"


def test_an_assumption_against_a_derivation_and_one_that_cannot_be_used(audit):
    text = "% derive: assume \\alpha = 1/2\n$\\tau = \\mu_0$\n% derive: assume all is well"
    assert [finding.verdict for finding in audit(text)] == ["agrees", "unreadable"]


def test_a_stray_letter_and_a_second_slip_are_both_mended(audit):
    text = r"$Var[\sum_{i=1}^n X_i] = \sum_{i=1}^n Var[X_i] + 2 \sum_{i \ne j} Cov[X_i, Y_j]$"
    (finding,) = audit(text, against=None)
    assert finding.verdict == "disagrees"
    assert "X_j for Y_j" in finding.detail


def test_a_package_defines_what_its_options_ask_for(audit, tmp_path):
    (tmp_path / "mine.sty").write_text(
        r"\newif\ifsq \DeclareOption{sq}{\sqtrue} \DeclareOption{off}{\sqfalse} \ProcessOptions"
        r"\ifsq \newcommand\sq[2][-1]{\ifnum#1=-1 (#2)^2\fi \ifnum#1=1 (#2)^3\fi} \fi"
    )
    (finding,) = audit(r"\usepackage[sq]{mine} $\sq{a + 1} = a^2 + 2a + 1$", against=None)
    assert finding.verdict == "agrees"


def test_a_chapter_in_its_own_folder_is_followed(audit, tmp_path):
    (tmp_path / "one").mkdir()
    (tmp_path / "one/text.tex").write_text(r"$x + x = 2x$ \cfinput{more}")
    (tmp_path / "one/more.tex").write_text("$y + y = 2y$")
    found = audit(r"\usepackage{chapterfolder} \cfchapter{One}{one}{text}", against=None)
    assert [finding.verdict for finding in found] == ["agrees"] * 2


def test_a_solution_that_follows_an_equation_does_not_confirm_it(audit):
    found = audit("It is least where $$2 (w - 3) = 0$$ that is, at $w = 3$.", against=None)
    assert found[0].kind == "condition"


def test_a_senseless_declaration_costs_only_itself(audit):
    assert audit(r"$X \sim$, $Y \in$ and $x + x = 2x$", against=None)[-1].verdict == "agrees"


def test_a_correction_keeps_the_authors_kernel(audit):
    text = r"\[ \|k(\cdot, x) - f\|_H^2 = k(x, x) + 2 f(x) + \|f\|_H^2 \]"
    assert audit(text, against=None)[-1].detail.endswith(r"k(x, x) - 2 f(x) + \|f\|_{H}^2")


def test_a_function_with_an_unread_name_is_a_definition(audit):
    (finding,) = audit(r"\[ (g \circ h)(x, y) = g(h(x), h(y)) \]", against=None)
    assert finding.kind == "definition"


def test_a_bracket_keeps_its_space_on_the_page(audit):
    (finding,) = audit(r"\[ \langle a, b \rangle = \lfloor c \rfloor \]", against=None)
    assert finding.sides == (r"\langle a,b\rangle", r"= \lfloor c\rfloor")


def test_the_wrong_row_of_a_chain_is_the_one_reported(audit):
    text = "\\begin{align}\nV &= (x + 1)^2 - y \\\\\n&= x^2 + 3x + 1 - y\n\\end{align}"
    assert [(f.line, f.end_line) for f in audit(text, against=None) if f.is_problem] == [(3, 3)]


def test_the_summary_counts_steps_and_groups_what_is_unreadable(tmp_path):
    path = tmp_path / "a.md"
    path.write_text(
        "$y = a x$, $x + x = 2x$, $f(x) = f(-x) + 1 = g$\n\n$2 \\oops = 1$\n\n$3 \\oops = 1$"
    )
    lines = derive("audit", path, "--quiet").out.splitlines()
    assert lines[1] == f"    and 1 more: {path}:5"
    rows = json.loads(derive("audit", path, "--json").out)["equations"]
    assert all(("kind" in row) == (row["verdict"] == "skipped") for row in rows)
    steps = sum(row.get("kind") not in ("definition", "condition") for row in rows)
    assert lines[2].startswith(f"1 of {steps} steps checked")
