"""Every equation that is emitted, read back, agrees. This tests the printer as well."""

import re

import pytest

from derive.audit import command
from derive.authoring import sources
from derive.authoring.catalogue import built_in
from derive.printing.notation import Notation
from derive.printing.notation_file import read_notation
from derive.verify.verifier import Verifier
from support import ROOT, latex_of, write_derivation

FOCAL = str(ROOT / "docs" / "examples" / "focal.py")
RELATION = re.compile(r"[ &](?:=|<|>|\\le|\\ge) ")
CONDITIONS = re.compile(r"%.*|\$[^$]*\$|\\text\{(?:if|at) \}.*|\[[^][]* = [-+]?[01]\]")
NOTATIONS = {
    "gaussian_roll": (ROOT / "docs/examples/audit/notation.toml").read_text(encoding="utf-8"),
    "kde_roll": r"""
        coding = "-1/+1"
        symbols = { scores = 'f(\mathbf{x}^{(@)})', bandwidth0 = 'b_-', tau = '\hat{t}' }
        """,
    "logistic_regression": r"""
        coding = "0/1"
        symbols = { theta = '\sigma(#1)', w = '\boldsymbol{\beta}', h = '\hat{y}_@' }
        sizes = { D = 'M' }
        """,
    FOCAL: r"""
        coding = "0/1"
        symbols = { p = 'p_{t,@}', loss = '\mathrm{FL}', grad = 'g', labels = 'c' }
        """,
}
ODD_SHAPES = r"""
    k = d.given("k", Interval.open(0, 3))
    t = d.given("t")
    hinge = d.let("hinge", batch.mean(Max(0, 1 - y * s) ** 2))
    d.diff("hinge_grad", hinge, s)
    huber = d.let("huber", Piecewise((s**2 / 2, Abs(s) <= k), (k * (Abs(s) - k / 2), True)))
    d.diff("huber_grad", batch.mean(huber), s)
    pool = d.let("pool", log(batch.sum(exp(s / k))) * k)
    d.diff("weight", pool, s)
    gap = d.let("gap", batch.where(y, 1).mean(s) - batch.where(y, -1).mean(s))
    d.let("ratio", gap / batch.mean(s**2) ** Rational(1, 3) - batch.mean(s) * batch.mean(y * s))
    d.let("wave", atan(t) * sin(k * t) ** 2 / cosh(t) + erfc(t) * log(k) ** 2 - 2**t * 3**k)
    d.let("special", gamma(k) + loggamma(k + 1) + Heaviside(t) + floor(t) + sign(t) + exp(t) ** 2)
    d.let("area", Integral(exp(-k * t), (t, 0, k)), by=[Antiderivative()])
    """
WHOLE_ARRAYS = r"""
    K = d.axis("K", index="k", size="K")
    a, b = (d.array(name, [K], Interval.open(0, oo)) for name in ("alpha", "beta"))
    d.let("spread", entropy(laws.Dirichlet(a)))
    d.let("form", b @ exp(a) + b @ digamma(a))
    d.let("surprise", entropy(laws.Categorical(d.let("p", a / K.sum(a)))))
    """


def emitted(what, folder, notation_path=None):
    derivation = sources.load(what).derivation
    notation = Notation()
    if notation_path:
        notation = read_notation(notation_path, [derivation])[derivation.name]
    for name, text in latex_of(Verifier(derivation), notation).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return derivation


def assert_all_agree(derivation, folder, what, notation_path=None, fragments=True):
    files = [folder / f"{derivation.name}.tex"]
    shown = [e for e in derivation.equations if getattr(e, "shown", True)]
    files += [folder / derivation.name / f"{e.name}.tex" for e in shown if fragments]
    report = command.audit([str(file) for file in files], what, notation_path)
    assert [str(f) for f in report.findings if f.verdict not in ("agrees", "skipped")] == []
    assert report.unchecked == []
    # Each displayed relation agrees. Only conditions in the prose may be skipped.
    for file in files:
        text = CONDITIONS.sub("", file.read_text(encoding="utf-8"))
        found = [f for f in report.findings if f.file == str(file) and f.verdict == "agrees"]
        assert len(found) >= len(RELATION.findall(text)), file


@pytest.mark.thorough
@pytest.mark.parametrize("name", built_in())
def test_the_committed_latex_agrees(name):
    assert_all_agree(sources.load(name).derivation, ROOT / "tex", name)


def test_a_users_latex_agrees(tmp_path):
    assert_all_agree(emitted(FOCAL, tmp_path), tmp_path, FOCAL)


@pytest.mark.thorough
@pytest.mark.parametrize("body", [ODD_SHAPES, WHOLE_ARRAYS], ids=["numbers", "arrays"])
def test_formulas_of_other_shapes_agree(tmp_path, body):
    what = str(write_derivation(tmp_path, body))
    assert_all_agree(emitted(what, tmp_path), tmp_path, what, fragments=False)


@pytest.mark.thorough
@pytest.mark.parametrize("what", NOTATIONS, ids=lambda what: what[-8:])
def test_latex_in_an_authors_notation_agrees(what, tmp_path):
    path = tmp_path / "notation.toml"
    path.write_text(NOTATIONS[what], encoding="utf-8")
    derivation = emitted(what, tmp_path, str(path))
    assert_all_agree(derivation, tmp_path, what, str(path), fragments=False)
