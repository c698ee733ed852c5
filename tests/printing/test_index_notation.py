"""Indices in LaTeX and in plain text."""

from types import SimpleNamespace

import pytest
from sympy import Piecewise, exp, log, sqrt

from derive import Derivation, delta, partial
from derive.authoring.derivation import record_of
from derive.core import nodes
from derive.core.errors import DerivationError
from derive.core.indices import Axis
from derive.core.symbols import Vector
from derive.latex.breaking import plain
from derive.latex.printer import Printer
from derive.printing.notation import Notation
from derive.printing.notation_file import read_notation
from derive.printing.plain import plain_text
from derive.printing.sums import as_products


@pytest.fixture(scope="module")
def m():
    d = Derivation("indexed")
    batch, classes = d.batch("B", size="N"), d.axis("classes", index="k", size="K")
    z, y = d.array("z", [batch, classes]), batch.choice("y", classes)
    s, t, e = batch.column("s"), batch.column("t"), batch.labels("e", coding=(0, 1))
    other, spare = batch.twin(index="j"), classes.twin()
    p = d.let("p", exp(z) / classes.sum(exp(z)))
    loss = d.let("L", -batch.mean(log(p[y])))
    return SimpleNamespace(**locals())


def tex(m, expr, notation=None):
    return plain(Printer.of(record_of(m.d), notation or Notation(), [expr])(expr))


FORMS = [
    (
        lambda m: m.p.definition,
        r"\frac{\exp(z_{ik})}{\sum_{l=1}^K \exp(z_{il})}",
        "exp(z[i, k])/sum(exp(z[i, l]) for l in classes)",
    ),
    (lambda m: m.z[m.y] ** 2, "z_{i,y_i}^2", "z[i, y[i]]**2"),
    (lambda m: m.z[m.other, m.y[m.other]], "z_{j,y_j}", "z[j, y[j]]"),
    (
        lambda m: m.p - delta(m.classes, m.y),
        r"p_{ik} - \delta_{k,y_i}",
        "p[i, k] - delta(k, y[i])",
    ),
    (
        lambda m: partial(m.p, m.z[m.spare]),
        r"\frac{\partial p_{ik}}{\partial z_{il}}",
        "d(p[i, k])/d(z[i, l])",
    ),
    (
        lambda m: partial(partial(m.loss, m.s), m.s[m.other]),
        r"\frac{\partial^2 L}{\partial s_j\,\partial s_i}",
        "d(d(L)/d(s[i]))/d(s[j])",
    ),
    (lambda m: m.classes.max(m.z), r"\max_k z_{ik}", "max(z[i, k] for k in classes)"),
    (
        lambda m: m.other.where(m.e, -1).mean(m.s[m.other] - m.s),
        r"\frac{1}{|B_0|}\sum_{j \in B_0} (s_j - s_i)",
        "mean(s[j] - s[i] for j in B if e[j] = -1)",
    ),
    (
        lambda m: m.other.sum(Piecewise((m.s[m.other], m.t <= m.t[m.other]), (0, True))),
        r"\sum_{j:\, t_j \ge t_i} s_j",
        None,
    ),
    (
        lambda m: m.classes.size * m.batch.mean(m.classes.mean(m.z)),
        r"\frac{1}{N}\sum_{i=1}^N \sum_{k=1}^K z_{ik}",
        "mean(sum(z[i, k] for k in classes) for i in B)",
    ),
    (
        lambda m: m.t / (m.batch.size * m.batch.mean(m.t)),
        r"\frac{t_i}{\sum_{j=1}^N t_j}",
        "t/sum(t)",
    ),
]


@pytest.mark.parametrize(("formula", "latex", "text"), FORMS, ids=[form[1] for form in FORMS])
def test_forms(m, formula, latex, text):
    assert tex(m, formula(m)).replace("} \\sum", "}\\sum") == latex.replace("} \\sum", "}\\sum")
    assert text is None or plain_text(formula(m)) == text


def test_sums_over_a_hidden_axis_are_matrix_products():
    down = Axis("#hidden", "a", hidden=True)
    across = down.twin()
    w, x = Vector("w"), Vector("x")
    w.axes = x.axes = frozenset({down})
    inner, row = nodes.Total(w * x, down.whole.marker), nodes.Read.of(x, {down: across.position})
    size, mean = down.whole.size, nodes.Mean(*inner.args)
    forms = {
        inner**2: "(w^Tx)^2",
        down.whole.size * nodes.Mean(w * (x - w), down.whole.marker): "w^T(x - w)",
        as_products(x / sqrt(size * mean) + size * (x / size + w * mean)): (
            r"x + (w^Tx) w + \frac{x}{\sqrt{w^Tx}}"
        ),
        row * x * inner: "(w^Tx) x x^T",
        2 * nodes.Delta(down.position, across.position): r"2 \mathbf{I}",
    }
    assert {form: plain(Printer(Notation())(form)) for form in forms} == forms
    assert (plain_text(inner), plain_text(row)) == ("dot(w, x)", "x.T")


def test_a_notation_file_renames_indices(m, tmp_path):
    path = tmp_path / "notation.toml"

    def notation(text):
        path.write_text(text)
        return read_notation(str(path), [record_of(m.d)])["indexed"]

    mine = notation("indices = {B = 'n', classes = ['c', 'd']}\nsymbols = {z = 'a^{(@)}'}")
    assert tex(m, m.p.definition, mine).startswith(r"\frac{\exp(a^{({nc})})}{\sum_{d=1}^K")
    with pytest.raises(DerivationError, match="both have the index 'k'"):
        notation("indices = {B = 'k'}")
    with pytest.raises(DerivationError, match="must be one letter"):
        notation("indices = {B = 'row'}")
