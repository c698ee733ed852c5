"""Finding equations in files: environments, macros, includes, prose, encodings and limits."""

import pytest

from derive.audit import limits
from derive.core.errors import DerivationError

RIGHT = r"\tau = \mu_0 + \sigma_0 u"
WRONG = r"\tau = \mu_0 + \sigma_1 u"
SLOPE = r"\frac{\partial \hat F_1(\tau)}{\partial f_\theta(\mathbf{x}_i)}"
POSITIVE = SLOPE + r" = -\frac{\varphi(z)(1 + z r_{1,i})}{|\mathcal{B}_1| \sigma_1}"


def brief(findings):
    return [(finding.line, finding.verdict) for finding in findings]


def verdicts(findings):
    return [finding.verdict for finding in findings]


@pytest.mark.parametrize(
    "form",
    [
        "$EQ$",
        "$$EQ$$",
        "$ EQ $",
        r"\(EQ\)",
        r"\[EQ.\]",
        r"$(EQ)$",
        r"\ensuremath{EQ}",
        r"\footnote{So $EQ$.}",
        r"\begin{equation*}EQ\end{equation*}",
        r"\begin{displaymath}EQ\end{displaymath}",
        r"\begin{subequations}\begin{gather}EQ,\\\end{gather}\end{subequations}",
        r"\begin{alignat}{2}EQ && \text{by definition}\end{alignat}",
        r"\begin{equation}\begin{split}EQ\end{split}\tag{$*$}\end{equation}",
        r"\[\left\{\begin{aligned}EQ\end{aligned}\right.\]",
        r"\[EQ \quad \text{(the threshold)}\]",
        r"\[EQ \qquad (3)\]",
        r"\newcommand{\be}{\begin{equation}}\def\ee{\end{equation}}\be EQ\ee",
        r"\newenvironment{key}{\begin{equation}}{\end{equation}}\begin{key}EQ\end{key}",
    ],
)
def test_each_way_to_set_an_equation_is_read(audit, form):
    text = "\n".join(form.replace("EQ", tex) for tex in (RIGHT, WRONG))
    assert brief(audit(text)) == [(1, "agrees"), (2, "disagrees")]


def test_a_chain_is_judged_link_by_link(audit):
    found = audit(
        r"""\begin{align}
        \tau &= \hat F_0^{-1}(1-\alpha) && \text{by definition} \nonumber \\
             &= \mu_0 + \sigma_0 \Phi^{-1}(1-\alpha) \label{eq:two} \\[3pt]
             &= \mu_0 \\
             &\quad - \sigma_0 u \label{eq:three} \\
        \intertext{and}
        a &= (\mu_0 - \mu_1)/\sigma_1 & b &= \sigma_0/\sigma_1 \label{eq:four} \\
        -m &= (\mu_1 - \mu_0)/\rho
        \end{align}"""
    )
    assert [(f.line, f.end_line, f.verdict) for f in found] == [
        (2, 2, "agrees"),
        (3, 3, "agrees"),
        (4, 5, "disagrees"),
        (7, 7, "agrees"),
        (7, 7, "agrees"),
        (8, 8, "agrees"),
    ]
    assert [f.label for f in found[1:]] == ["eq:two", "eq:three", "eq:four", "eq:four", None]


@pytest.mark.parametrize(
    "text",
    [
        r"\begin{multline} z = \frac{1}{\sigma_1} \left( \mu_0 - \mu_1 \right. \\"
        r" \left. {} + \sigma_0 u \right) \end{multline}",
        r"\begin{multline*} \tau = \mu_0 + \\ + \sigma_0 \times \\ \times u \end{multline*}",
        r"\begin{eqnarray} \tau & = & \mu_0 + \sigma_0 \\ & & u \end{eqnarray}",
        r"\begin{align} &\tau - \mu_0 \\ &\qquad = \sigma_0 u \end{align}",
        r"\begin{gather} \tau = \\ = \mu_0 + \sigma_0 u \end{gather}",
    ],
)
def test_a_formula_may_run_over_several_rows(audit, text):
    assert verdicts(audit(text)) == ["agrees"]


@pytest.mark.parametrize(
    "joint",
    [",", r"\qquad", r"\quad\text{and}\quad", r"\quad\text{as well as}\quad", r"\implies", r"\\"],
)
def test_equations_side_by_side_are_each_judged(audit, joint):
    assert verdicts(audit(rf"\[ {RIGHT} {joint} {WRONG} \]")) == ["agrees", "disagrees"]


@pytest.mark.parametrize(
    "joint", [r"\text{ if } y_i = 1,", r"\text{ for } x > 0, \qquad", r"\text{ given }"]
)
def test_an_equation_after_a_condition_is_judged(audit, joint):
    assert verdicts(audit(rf"\[ {RIGHT} {joint} {WRONG} \]")) == ["agrees", "disagrees"]


def test_a_chain_goes_on_in_the_next_span(audit):
    text = f"${RIGHT}$ (1)\n\n$= \\hat F_0^{{-1}}(\\alpha)$"
    assert brief(audit(text, "notes.md")) == [(1, "agrees"), (3, "disagrees")]


def test_macros_come_from_packages_and_included_files(audit, tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "mine.sty").write_text(
        r"""\ProvidesPackage{mine}
        \newcommand*{\my@mean}[1]{\mu_{#1}}
        \newcommand{\mean}[1][0]{\my@mean{#1}}
        \DeclareMathOperator{\ierf}{ierf}
        \DeclarePairedDelimiter\abs{\lvert}{\rvert}
        \def\label#1{\@bsphack\protected@write{#1}}
        \let\oldsqrt\sqrt \def\root#1{\oldsqrt{#1}}"""
    )
    (tmp_path / "parts" / "one.tex").write_text(
        "Text.\n"
        r"$\tau = \mean + \root2 \abs*{\sigma_0} \ierf(1-2\alpha) \label{x}$"
        "\n"
        r"$\tau = \mean[1] + \sigma_0 u$"
    )
    found = audit(
        "\\documentclass{article}\\usepackage[x]{amsmath, mine}\\input{glyphtounicode}\n"
        "\\begin{document}\\input parts/one \n\\include{lost}\n\\end{document}\n$1 = 2$"
    )
    assert brief(found) == [(2, "agrees"), (3, "disagrees"), (3, "unreadable")]
    assert found[0].file == str(tmp_path / "parts" / "one.tex")
    assert "lost" in found[2].detail


def test_what_tex_does_not_typeset_is_not_read(audit):
    text = rf"""% $1 = 2$
    5\% of \$3, \verb|$1 = 2$| and \url{{a%b}} ${RIGHT} % + 1
    $
    \begin{{verbatim}}
    $1 = 2
    \end{{verbatim}}
    \iffalse $1 = 2$ \fi
    \newcommand{{\unused}}{{$1 = 2$}} ${WRONG}$"""
    assert brief(audit(text)) == [(2, "agrees"), (8, "disagrees")]


def test_markdown_code_comments_and_prices_are_not_read(audit):
    text = rf"""It costs $5 or $6, which is 10% off: ${RIGHT}$ and `$1 = 2$`.
<!-- $1 = 2$ -->
~~~python
x = "$1 = 2$"
~~~
> $$
> {WRONG} % a comment
> $$
```math
{RIGHT}
```
$`{WRONG}`$ and $2 \tau = 2\mu_0 + 2\sigma_0 u$"""
    assert brief(audit(text, "notes.md")) == [
        (1, "agrees"),
        (7, "disagrees"),
        (10, "agrees"),
        (12, "disagrees"),
        (12, "agrees"),
    ]


@pytest.mark.parametrize("name", ["paper.tex", "notes.md"])
@pytest.mark.parametrize("opener", ["$", "$$", r"\[", r"\begin{align}"])
def test_an_unclosed_delimiter_spoils_its_own_paragraph_only(audit, name, opener):
    text = f"${RIGHT}$\n\n{opener}x is open.\n\nThen ${WRONG}$ and\n\n\\[{RIGHT}\\]"
    assert brief(audit(text, name)) == [
        (1, "agrees"),
        (3, "unreadable"),
        (5, "disagrees"),
        (7, "agrees"),
    ]


@pytest.mark.parametrize(("name", "opener"), [("a.tex", r"\begin{verbatim}"), ("a.md", "```")])
def test_an_unclosed_code_block_is_reported(audit, name, opener):
    assert brief(audit(f"${RIGHT}$\n{opener}\n${WRONG}$", name))[1:] == [(2, "unreadable")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "latin-1"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends(audit, encoding, newline):
    text = newline.join([f"${RIGHT}$ % é", "Schätzung", "", r"$\tau = \mu_0 + \sigma_1 × u$"])
    assert brief(audit(text.encode(encoding))) == [(1, "agrees"), (4, "disagrees")]


def test_a_skip_comment_exempts_one_equation(audit):
    text = rf"""% derive: skip
    \[ {WRONG} \]
    ${WRONG}$ % derive: skip
    ${WRONG}$
    \begin{{align}}
    {WRONG} \\ % derive: skip
    {WRONG} \\
    % derive: skip
    \tau &= \unknown
    \end{{align}}
    \begin{{align}} % derive: skip
    {WRONG} \\
    {WRONG}
    \end{{align}}
    \begin{{equation}}
    % derive: skip
    \tau = \frac{{
    \end{{equation}}
    ${WRONG}$"""
    found = audit(text)
    assert [f.line for f in found if f.verdict == "disagrees"] == [4, 7, 19]
    assert [f.line for f in found if f.verdict == "skipped"] == [2, 3, 6, 9, 12, 13, 15]


def test_a_skip_comment_in_markdown(audit):
    text = f"<!-- derive: skip -->\n$${WRONG}$$\n\n$$\n{WRONG} % derive: skip\n$$\n\n${WRONG}$"
    assert verdicts(audit(text, "notes.md")) == ["skipped", "skipped", "disagrees"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (r"Let $\delta = \mu_0 - \mu_1$. Then $m = \delta/\rho$, not $m = \delta$.", "sad"),
        (r"\[ m = \delta / q \] where $\delta = \mu_0 - \mu_1$ and $q = \rho$.", "ass"),
        (r"\[ m = \delta/\rho, \quad\text{where } \delta := \mu_1 - \mu_0 \]", "ds"),
        (r"Put $n_k = |\mathcal{B}_k|$. $n_0 + n_1 = |\mathcal{B}|$, $n_k = n_0$.", "sad"),
        (r"$G(q) = 1 - \Phi(q)$, so $G(u) = \alpha$ and $G'(z) = -\varphi(z)$.", "saa"),
        (r"$d_i = f_\theta(\mathbf{x}_i) - \mu_1$, $\sum_{j \in \mathcal{B}_1} d_j = 0$", "sa"),
        (r"$\zeta = \tau - \mu_1 = \sigma_0 z$", "sd"),
        (r"$\tau - \mu_0 = \sigma_0 u =: \eta$, so $\tau = \mu_0 + \eta$", "asa"),
        (r"$\zeta = \xi$ and $\tau = \zeta$", "uu"),
        (r"Let $q = a$. $q\sigma_1 = \mu_0-\mu_1$. Let $q = b$. $q\sigma_1 = \sigma_0$.", "sasa"),
        (r"Write $v = \sigma_0^2 + \sigma_1^2$. So $\rho = \sqrt{v}$ and $\rho = v$.", "sad"),
        (r"Let $c = \tau - \mu_0 + 1$. Then $c - 1 = \sigma_0 u$.", "sa"),
        (r"Let $a = (\mu_0 - \mu_1)/\sigma_0$.", "d"),
        (r"with $a = \mu_0$", "d"),
        (r"Let $\tau = \mu_0 + 7$.", "d"),
    ],
)
def test_local_definitions(audit, text, expected):
    found = audit(text)
    assert "".join(finding.verdict[0] for finding in found) == expected, found


AOC = r"\mathcal{L}_{\text{AOC}}^{\text{Gaussian}}"


@pytest.mark.thorough(every=3)
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (r"If $\sigma_k = 0$, or $\alpha = 0.05$, or $k = 0, 1$, or $\mu_0 = \mu_1$.", "ssss"),
        (rf"When $\mu_0 = \mu_1$, ${AOC} = 1/2$.", "sa"),
        (rf"When $\mu_0 = \mu_1$, ${AOC} = 1/3$.", "sd"),
        (rf"Sometimes $\mu_0 = \mu_1$. Always \[ {AOC} = 1/2 \]", "sd"),
        (r"If $a = 0$ and $b = 1$, it is so. Here $b = \sigma_0/\sigma_0$. And $b = 1$.", "ssdd"),
        (r"Suppose $\alpha = 1/2$. Then $\tau = \mu_0$.", "sa"),
        (r"Setting $\partial\tau/\partial\sigma_0 = 0$ gives the median.", "s"),
        (r"Also $\partial\tau/\partial\sigma_0 = 0$.", "d"),
        (rf"\paragraph{{Case $y_i = 1$.}} Text.\par More. \[{POSITIVE}\]", "sa"),
        (rf"\paragraph{{Case $y_i = 0$.}} Text.\par More. \[{POSITIVE}\]", "sd"),
        (rf"For $y_i = 0$:\par \[{POSITIVE}\]", "sd"),
        (rf"For $\mathbf{{x}}_i \in \mathcal{{B}}_0$, ${POSITIVE}$", "d"),
        (rf"${POSITIVE}$ if $y_i = 1$, and ${POSITIVE}$ if $y_i = 0$.", "asds"),
        (r"For $y_i = 1$ it is so.\par Always $[y_i = 1] = 1$ and $y_i r_{1,i} = r_{1,i}$.", "sdd"),
        (r"\[ \mu_1 > \mu_0 \] \[ \xi < 1 \] and $\tau > 0$", "ss"),
    ],
)
def test_conditions_in_the_prose(audit, text, expected):
    found = audit(text.replace(r"\par ", "\n\n"))
    assert "".join(finding.verdict[0] for finding in found) == expected, found


def test_an_agreement_states_its_condition(audit):
    (alone,) = audit(f"${POSITIVE}$")
    assert (alone.verdict, alone.detail) == ("agrees", "proved, for y_i = 1")


def test_an_input_cycle_is_refused(audit, tmp_path):
    (tmp_path / "other.tex").write_text(r"\input{paper}")
    with pytest.raises(DerivationError, match=r"cycle: paper.tex -> other.tex -> paper.tex"):
        audit(r"\input{other}")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (r"\def\a{\a}$\a = 1$", "expands past"),
        (r"\newcommand{\a}[1]{\a{#1#1}}$\a x = 1$", "expands past"),
        (r"\newcommand{\a}{$x$\a}\a", "expands past"),
        ("x" * (limits.FILE_BYTES + 1), "larger than the limit"),
        ("%PDF\0", "not a text file"),
    ],
    ids=["loop", "doubling", "prose", "size", "binary"],
)
def test_a_file_past_the_limits_is_refused(audit, text, message):
    with pytest.raises(DerivationError, match=message):
        audit(text)


@pytest.mark.thorough
def test_a_tree_of_inputs_is_refused(audit, tmp_path):
    for k in range(20):
        (tmp_path / f"{k}.tex").write_text(rf"\input{{{k + 1}}}" * 2)
    with pytest.raises(DerivationError, match="past the limit"):
        audit(r"\input{0}")


@pytest.mark.parametrize(
    "tex",
    [
        "{" * 500 + "1" + "}" * 500,
        "(" * 500 + "1" + ")" * 500,
        "1 + " * limits.EQUATION_TOKENS + "1",
        "9" * 5000,
        "((9^{999})^{999})^{999}",
        r"\sum_{q=1}^{1000000} q",
    ],
    ids=["braces", "brackets", "length", "digits", "power", "terms"],
)
def test_an_equation_past_the_limits_costs_only_itself(audit, tex):
    first, second = audit(rf"$\tau = {tex}$ ${RIGHT}$")
    assert (first.verdict, second.verdict) == ("unreadable", "agrees")
    assert "limit" in first.detail


def test_an_equation_that_takes_too_long_is_not_a_pass(audit, monkeypatch):
    monkeypatch.setattr(limits, "SECONDS", 0.2)
    nested = "".join(rf"\sum_{{{letter}=1}}^{{199}}" for letter in "qrsd")
    (finding,) = audit(rf"\[ \tau = {nested} \tau \]")
    assert (finding.verdict, finding.detail) == (
        "unreadable",
        "undecided within the limit of 0.2 s",
    )


def test_nothing_in_a_file_is_run(audit, tmp_path):
    mark = tmp_path / "ran"
    text = rf"\immediate\write18{{touch {mark}}} $\tau = open('{mark}', 'w')$"
    assert verdicts(audit(text)) == ["unreadable"]
    assert not mark.exists()


def test_what_is_false_only_for_large_batches_disagrees(audit):
    (finding,) = audit(r"\[ \min(1, \frac{1000}{|\mathcal{B}_0| + |\mathcal{B}_1|}) = 1 \]")
    assert finding.verdict == "disagrees"
    assert "samples in all" in finding.detail
