"""In print, positions count from 0, conditions on them are limits, and identities show steps."""

import pytest

from derive.latex.breaking import plain
from derive.latex.printer import Printer
from derive.printing.notation import Notation
from derive.verify.verifier import Verifier
from support import derive, latex_of
from verify.order.ordered_claims import CLAIMS, ORDER, record_with


@pytest.mark.parametrize(
    ("typed", "tex"),
    [
        ("v[T.last] - v[T.first]", "v_{T - 1} - v_0"),
        ("g * up(v)", "g v_{t + 1}[t < T - 1]"),
        ("T.sum(up(v) - v, where=t < T.last)", r"\sum_{t=0}^{T - 2} (v_{t + 1} - v_t)"),
        ("L.sum(g ** (l - t) * v[L], where=l >= t)", r"\sum_{l=t}^{T - 1} g^{l - t} v_l"),
        ("L.product(p[L], where=l < t)", r"\prod_{l=0}^{t - 1} p_l"),
        ("L.max(v[L], where=l <= t)", r"\max_{0 \le l \le t} v_l"),
        ("T.sum(v, where=t < y)", r"\sum_{t=0}^{y_i - 1} v_t"),
        # A limit may not run off the axis.
        ("L.sum(v[L], where=l <= t + 1)", r"\sum_{l:\, l \le t + 1} v_l"),
        ("L.sum(1, where=l <= t + 1)", r"\sum_{l=0}^{T - 1} [l \le t + 1]"),
    ],
)
def test_a_formula(typed, tex):
    record = record_with(typed, "=", "0")
    formula = record.names["claim"].left
    printed = plain(Printer.of(record, Notation(), [formula])(formula))
    assert printed.replace(" ", "") == tex.replace(" ", "")


@pytest.mark.thorough(every=3)
@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("telescope", "reindexing"),
        ("discounted", "splitting off one term"),
        ("triangle", "swapping the sums"),
        ("geometric", "a geometric sum"),
        ("positions", "a sum of powers"),
    ],
)
def test_the_working_of_an_identity(name, reason):
    files = latex_of(Verifier(record_with(*CLAIMS[name][:3])))
    assert reason in files["ordered/claim.steps.tex"]
    assert "$t$ counts from 0 to $T - 1$" in files["ordered.tex"]


@pytest.mark.thorough
def test_a_window_is_read_back_as_one_sum(tmp_path):
    window = "L.sum(v[L], where=(l <= t) & (l > t - 3))"
    (tmp_path / "own.py").write_text(f"{ORDER}let({window})\n", "utf-8")
    (tmp_path / "own.tex").write_text(r"\[ \text{it}_t = \sum_{l:\, t - 3 < l \le t} v_l \]")
    report = derive("audit", tmp_path / "own.tex", "--against", tmp_path / "own.py").out
    assert "1 agree" in report
