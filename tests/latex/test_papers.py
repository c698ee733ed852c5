"""A section fits into a real paper: its prose, its notes, its numbers and its working."""

import re

import pytest

from derive.audit import command
from derive.authoring.loading import load
from derive.printing.tex_text import title_of
from derive.verify.verifier import Verifier
from support import ROOT, derive, document, latex_of, write_derivation

EXAMPLES = [
    path
    for path in sorted((ROOT / "docs/examples").glob("*.py"))
    if "Derivation(" in path.read_text()
]
CHAIN = """
    p = d.let("p", sigmoid(s), note="A probability.")
    loss = d.let("loss", batch.mean(p**2))
    k = d.given("k")
    d.diff("first", loss, s{})
    d.diff("second", d.let("other", batch.mean(k * p)), s)
"""


def files(tmp_path, body):
    return latex_of(Verifier(load(str(write_derivation(tmp_path, body))).derivation))


def written(tmp_path, texts):
    for path, text in texts.items():
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_text(text, encoding="utf-8")


def test_a_partial_is_shown_once_and_then_cited(tmp_path):
    texts = files(tmp_path, CHAIN.format(""))
    partial = r"\frac{\partial p_i}{\partial\,\text{scores}_i} = p_i"
    (label,) = re.findall(r"\\eqref\{(.*?)\}", texts["mine.tex"])
    assert texts["mine.tex"].count(partial) == 1 and rf"\label{{{label}}}" in texts["mine.tex"]
    assert partial in texts["mine/second.steps.tex"] and partial not in texts["mine/second.tex"]
    assert "mine/p.steps.tex" not in texts
    assert re.search(r"p_i = .*\\text\{\(A probability", texts["mine.tex"])


def test_steps_can_be_left_out_of_the_section(tmp_path):
    texts = files(tmp_path, CHAIN.format(", steps=False"))
    outer = r"\frac{\partial\,\text{loss}}{\partial p_i}"
    assert outer not in texts["mine.tex"] and outer in texts["mine/first.steps.tex"]


def test_an_equation_keeps_one_number_wherever_it_stands(tmp_path):
    written(tmp_path, files(tmp_path, CHAIN.format("")))
    parts = ["mine/loss.tex", "mine/first.steps.tex", "mine.tex", "mine/p.tex"]
    document(tmp_path, "10pt", [tmp_path / part for part in parts])
    numbers = dict(
        re.findall(r"newlabel\{eq:mine:(\w+)\}\{\{(\d+)", (tmp_path / "thesis.aux").read_text())
    )
    assert numbers == {"loss": "1", "first": "2", "p": "3", "other": "5", "second": "6"}


def test_a_section_with_no_prose_gives_the_notes_on_its_inputs(tmp_path):
    body = "d.given('u', note='Unused.'); d.let('a', d.given('k', note='5% a year') * s)"
    section = files(tmp_path, body)["mine.tex"]
    assert r"$k$: 5\% a year." in " ".join(section.split()) and "Unused" not in section


def test_a_difference_in_a_matrix_product_keeps_its_direction(tmp_path):
    body = """
        from derive import PositiveDefinite, inverse
        D = d.axis("D")
        P, mu, m = d.array("P", [D, D], PositiveDefinite), d.array("mu", [D]), d.array("m", [D])
        d.diff("g", d.let("L", (mu - m) @ inverse(P) @ (mu - m) / 2), mu)
    """
    assert r"= P^{-1} (\mu - m)" in files(tmp_path, body)["mine/g.tex"]


def test_latex_prose_is_passed_through(tmp_path):
    body = r'''
        d.latex(r"""As in \cite{key}, % a comment
            $<<f>> \ge 0$ by <<@f>>, where""", heading=r"The $\ell_2$ loss")
        d.let("f", batch.mean(s**2))
    '''
    section = files(tmp_path, body)["mine.tex"]
    assert (
        "As in \\cite{key}, % a comment\n$\\ensuremath{f} \\ge 0$ by~\\eqref{eq:mine:f}" in section
    )
    assert r"\paragraph{The $\ell_2$ loss}" in section


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (r'd.latex("$\beta$")', 'write it as r"..."'),
        (r'd.latex(r"\emph{open")', "unmatched brace"),
        ('d.latex("<<nobody>>")', "no known symbol: nobody"),
        ('d.let("a", s, steps=[s])', "go in by="),
    ],
)
def test_mistakes_are_named(tmp_path, line, message):
    outcome = derive(
        "build", write_derivation(tmp_path, f"{line}; d.let('b', s)"), "--out", tmp_path
    )
    assert outcome.status == 2 and message in outcome.err


def test_a_claim_says_how_it_was_shown(tmp_path):
    body = """
        a, b = d.given("a"), d.given("b")
        d.claim("odds", exp(a) / (exp(a) + exp(b)), sigmoid(a - b), by=[1 / (1 + exp(b - a))])
        d.claim("means", batch.mean(exp(s)), exp(batch.mean(s)), relation=">=")
        d.claim("dream", Integral(a**-a, (a, 0, 1)), 1.29, relation=">", numeric=True)
    """
    texts = files(tmp_path, body)
    assert (
        r"&= \frac{1}{1 + e^{b - a}} &&" in texts["mine.tex"] and "By Jensen" in texts["mine.tex"]
    )
    assert all("checked numerically" in texts[path] for path in ("mine.tex", "mine/dream.tex"))


@pytest.mark.parametrize(
    ("name", "summary", "title"),
    [
        ("gaussian_roll", "Gaussian ROLL: a loss.", "Gaussian ROLL"),
        ("weighted_roll", "ROLL with weights.", "Weighted ROLL"),
        ("info_nce", "InfoNCE within a batch.", "InfoNCE"),
        ("my_loss", "", "My loss"),
    ],
)
def test_titles(name, summary, title):
    assert title_of(name, summary) == title


def test_the_readmes_roll_follows_the_appendix(tmp_path):
    example = ROOT / "docs/examples/roll.py"
    source = example.read_text()
    shown = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.S)[0]
    assert shown.split() == source[source.index("d = Derivation") :].split()
    written(tmp_path, texts := latex_of(Verifier(load(str(example)).derivation)))
    route = [r"\mu_k}{\partial s_i}", r"\sigma_k}{\partial s_i}", "Case $y_i = 1$"]
    route += [r"L}{\partial \mu_1} =", r"L}{\partial \sigma_1} =", "Case $y_i = 0$"]
    route += [r"L}{\partial \tau} =", r"\tau}{\partial s_i} ", r"\begin{cases}"]
    assert re.search(".*".join(map(re.escape, route)), texts["roll.tex"], re.S)
    document(tmp_path, "10pt", [tmp_path / "roll.tex"])
    assert int(re.search(r"\((\d+) page", (tmp_path / "thesis.log").read_text("latin-1"))[1]) <= 3


@pytest.mark.thorough(every=len(EXAMPLES))
@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_the_audit_finds_nothing_in_an_examples_section(tmp_path, example):
    record = load(str(example)).derivation
    written(tmp_path, latex_of(Verifier(record)))
    report = command.audit([str(tmp_path / f"{record.name}.tex")], str(example), None)
    assert [str(f) for f in report.findings if f.verdict not in ("agrees", "skipped")] == []
    assert sum(finding.verdict == "agrees" for finding in report.findings) >= 3
