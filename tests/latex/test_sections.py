"""The emitted LaTeX is typeset, and its log read."""

import ast
import re
import shutil
import subprocess
import sys

import pytest

from derive.authoring.catalogue import built_in
from derive.printing.notation import Notation
from support import (
    ROOT,
    derive,
    document,
    import_file,
    latex_of,
    pdflatex,
    write_derivation,
)

LABELS = [
    "eq:roll-tpr-at-fpr-gaussian",
    "eq:gauss-aoc-closed-form",
    "eq:gauss-grad-y1",
    "eq:gauss-grad-y0",
    "eq:gauss-grad-combined",
]


def test_the_preview(tmp_path):
    shutil.copytree(ROOT / "tex", tmp_path, dirs_exist_ok=True)
    pdflatex(tmp_path, "preview.tex")


@pytest.mark.parametrize("size", ["10pt", "12pt"])
def test_the_section_drops_into_a_thesis_in_another_folder(tmp_path, size):
    document(tmp_path, size, [ROOT / "tex/gaussian_roll.tex"])
    defined = (tmp_path / "thesis.aux").read_text()
    assert all(f"newlabel{{{label}}}" in defined for label in LABELS)


@pytest.mark.thorough
def test_the_appendix_alone(tmp_path):
    only = ["--only", "roll_loss", "--only", "aoc_loss"]
    assert derive("build", "gaussian_roll", *only, "--out", tmp_path).status == 0
    document(tmp_path, "10pt", [tmp_path / "tex/gaussian_roll.tex"])
    defined, log = ((tmp_path / f"thesis.{kind}").read_text("latin-1") for kind in ("aux", "log"))
    assert all(f"newlabel{{{label}}}" in defined for label in LABELS)
    assert int(re.search(r"\((\d+) pages", log)[1]) <= 4
    assert (tmp_path / "generated/gaussian_roll.py").read_text().count("\n") <= 650


@pytest.mark.thorough
@pytest.mark.parametrize("name", built_in())
def test_two_columns_with_every_label_that_the_code_cites(tmp_path, verifier_of, name):
    section = latex_of(verifier_of(name), Notation(width=229))[f"{name}.tex"]
    (tmp_path / "section.tex").write_text(section)
    document(tmp_path, "twocolumn", [tmp_path / "section.tex"])
    cited = re.findall(r"eq:[\w:-]*\w", (ROOT / f"generated/{name}.py").read_text())
    assert cited and all(f"\\label{{{label}}}" in section for label in cited)


def test_a_notation_file_respells_a_function(tmp_path):
    path, notation = write_derivation(tmp_path, "d.let('p', sigmoid(s))"), tmp_path / "n.toml"
    notation.write_text("width = '229.5pt'\n[symbols]\nsigmoid = '\\sigma'")
    assert derive("build", path, "--out", tmp_path, "--notation", notation).status == 0
    assert r"p_i = \sigma(" in (tmp_path / "tex/mine/p.tex").read_text()


@pytest.mark.parametrize("text", ["width = 0", "width = true", "width = 'wide'", "width = nan"])
def test_a_bad_width(tmp_path, text):
    (tmp_path / "n.toml").write_text(text)
    outcome = derive("check", "kde_roll", "--notation", tmp_path / "n.toml")
    assert outcome.status == 2 and "width must be a number of points" in outcome.err


def test_markdown_has_each_formula_on_one_line(tmp_path):
    path = write_derivation(tmp_path, "d.let('a', y.cases(erf(s), -s))")
    comment, blank, opening, formula, closing, *_ = derive("show", path, "--markdown").out.split(
        "\n"
    )
    assert (comment[:14], blank, opening, closing) == ("<!-- a: proved", "", "$$", "$$")
    assert r"\begin{cases}" in formula and "operatorname" not in formula


def test_show_takes_a_notation_file(tmp_path):
    path = write_derivation(tmp_path, "d.let('a', sigmoid(s))")
    (tmp_path / "n.toml").write_text("symbols = {a = 'q', sigmoid = 'S'}\nlabels = {a = 'eq:q'}")
    assert (
        "q_i = S(" in derive("show", path, "eq:q", "--latex", "--notation", tmp_path / "n.toml").out
    )


def test_a_halved_summand_has_one_pair_of_brackets(tmp_path):
    path = write_derivation(tmp_path, "d.let('a', batch.mean(exp(s) / 2 + s / 2))")
    printed = derive("show", path, "--latex").out
    assert r"\frac{1}{2}[" in printed and r"\left(" not in printed


def test_a_section_with_no_prose_explains_itself(tmp_path):
    body = """
    a, T = d.given("a"), d.given("T", Interval.open(0, oo))
    p, q = d.let("p", sigmoid(s)), d.let("q", sigmoid(-s) * exp(s / T))
    d.let("blend", a * p + (1 - a) * q)
    """
    assert derive("build", write_derivation(tmp_path, body), "--out", tmp_path).status == 0
    section = (tmp_path / "tex/mine.tex").read_text()
    assert section.count(r"\theta(x) = \frac{1}{1 + e^{-x}}") == 1
    assert section.index(r"\theta(x)") < section.index("p_i =")
    assert "(1 - a) q_i" in section and "_i/T}" in section


def test_an_equation_that_was_asked_for_has_its_label(tmp_path):
    path = write_derivation(tmp_path, "d.text('We have')\nd.let('a', 2 * s)")
    assert derive("build", path, "--only", "a", "--out", tmp_path).status == 0
    assert r"\label{eq:mine:a}" in (tmp_path / "tex/mine.tex").read_text()


def test_every_fragment(tmp_path):
    document(tmp_path, "11pt", sorted((ROOT / "tex").glob("*/*.tex")))


def test_the_table_of_the_grids_error():
    rows = (ROOT / "tex/gaussian_roll/grid_error.tex").read_text().replace("$", "").splitlines()
    cells = {row.split(" & ")[0]: row.split(" & ")[-1].strip(" \\") for row in rows}
    assert round(float(cells["0.9000"])) == -3 and round(float(cells["0.9990"])) == -41


def test_special_characters_stay_text(tmp_path):
    note = '5% of R&D_1 #2 costs $3 {a} ~^ \\N "quoted" """ \'single\' café größe σ 확률 <<x>>'
    body = f"""
        größe = d.given("größe_α", note={note!r})
        loss = d.let("my_größe", batch.mean(größe * s), note={note!r})
        d.export("größe_loss", [s, größe], [loss], note={note!r})
    """
    assert derive("build", write_derivation(tmp_path, body), "--out", tmp_path).status == 0
    path = tmp_path / "generated/mine.py"
    module = import_file(path)
    assert module.größe_loss([1, 2], größe_α=2) == 3
    assert note in " ".join(module.größe_loss.__doc__.split())
    assert ast.get_docstring(ast.parse(path.read_text(encoding="utf-8"))) == "mine"
    assert r"5\% of R\&D\_1 \#2" in (tmp_path / "tex/mine.tex").read_text(encoding="utf-8")
    pdflatex(tmp_path / "tex", "preview.tex")


@pytest.mark.thorough
def test_long_formulas_are_broken_in_latex_and_in_python(tmp_path):
    body = """
        mean = d.let("m", batch.mean(s))
        spread = d.let("v", batch.mean((s - mean) ** 2))
        loss = d.let("loss", batch.mean((s - mean) ** 4) / spread**2 + batch.mean(atan(y * s) ** 2))
        grad = d.diff("grad", loss, s)
        d.export("my_loss_hessian_diag", [s, y], [d.diff("diagonal", grad, s)])
    """
    assert derive("build", write_derivation(tmp_path, body), "--out", tmp_path).status == 0
    lint = ["-m", "ruff", "check", "--config", ROOT / "pyproject.toml", tmp_path / "generated"]
    subprocess.run([sys.executable, *lint], check=True)
    assert r"\begin{split}" in (tmp_path / "tex/mine/diagonal.tex").read_text()
    pdflatex(tmp_path / "tex", "preview.tex")
