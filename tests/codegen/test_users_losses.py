"""Losses that the engine was not written for, each as a user's file."""

import math

import numpy as np
import pytest
from mpmath import mp, mpf

from support import ROOT, derive, import_file, write_derivation

# name: (arguments, whether it keeps every digit at the extreme points, the file's body)
LOSSES = {
    "probit": (
        "s, y",
        True,
        """
        loss = d.let("loss", batch.mean(-log(Phi(y * s))))
        """,
    ),
    "Fisher ratio": (
        "s, y",
        True,
        """
        pos, neg = batch.where(y, 1), batch.where(y, -1)
        m1 = d.let("m1", pos.mean(s))
        m0 = d.let("m0", neg.mean(s))
        v1 = d.let("v1", pos.mean((s - m1) ** 2))
        v0 = d.let("v0", neg.mean((s - m0) ** 2))
        loss = d.let("loss", -((m1 - m0) ** 2) / (v0 + v1))
        """,
    ),
    "smooth d-prime": (
        "s, y",
        True,
        """
        pos, neg = batch.where(y, 1), batch.where(y, -1)
        m1 = d.let("m1", pos.mean(s))
        m0 = d.let("m0", neg.mean(s))
        v1 = d.let("v1", pos.mean((s - m1) ** 2))
        v0 = d.let("v0", neg.mean((s - m0) ** 2))
        loss = d.let("loss", sigmoid(-(m1 - m0) / sqrt((v0 + v1) / 2)))
        """,
    ),
    "correlation": (
        "s, t",
        False,  # the slope in an outlier cancels three digits, and the build says so
        """
        t = batch.column("targets")
        ms = d.let("ms", batch.mean(s))
        mt = d.let("mt", batch.mean(t))
        loss = d.let(
            "loss",
            1
            - batch.mean((s - ms) * (t - mt))
            / sqrt(batch.mean((s - ms) ** 2) * batch.mean((t - mt) ** 2)),
        )
        """,
    ),
    "soft Dice": (
        "s, y",
        False,
        """
        p = d.let("p", sigmoid(s))
        t = (1 + y) / 2
        loss = d.let("loss", 1 - 2 * batch.mean(p * t) / (batch.mean(p) + batch.mean(t)))
        """,
    ),
    "weighted cross-entropy": (
        "s, y, w",
        True,
        """
        w = batch.column("weights", Interval.open(0, oo))
        p = d.let("p", 1 / (1 + exp(-s)))
        t = d.let("t", (y + 1) / 2)
        loss = d.let(
            "loss", -batch.mean(w * (t * log(p) + (1 - t) * log(1 - p))) / batch.mean(w)
        )
        """,
    ),
    "soft labels": (
        "s, t",
        True,
        """
        t = batch.column("targets", Interval(0, 1))
        loss = d.let("loss", batch.mean(log(1 + exp(s)) - t * s))
        """,
    ),
    "entropic risk": (
        "s, y, lam",
        False,
        """
        lam = d.given("lam", Interval.open(0, oo))
        loss = d.let("loss", lam * log(batch.mean(exp(-y * s / lam))))
        """,
    ),
    "log cosh": (
        "s, t",
        True,
        """
        t = batch.column("targets")
        loss = d.let("loss", batch.mean(log(cosh(s - t))))
        """,
    ),
    "Huber": (
        "s, t, k",
        True,
        """
        t = batch.column("targets")
        k = d.given("delta", Interval.open(0, oo))
        r = d.let("r", s - t)
        loss = d.let(
            "loss", batch.mean(Piecewise((r**2 / 2, Abs(r) <= k), (k * (Abs(r) - k / 2), True)))
        )
        """,
    ),
    "squared hinge": (
        "s, y",
        True,
        """
        loss = d.let("loss", batch.mean(Max(0, 1 - y * s) ** 2))
        """,
    ),
    "Poisson": (
        "s, t",
        True,
        """
        t = batch.column("counts", Interval(0, oo))
        loss = d.let("loss", batch.mean(exp(s) - t * s))
        """,
    ),
    "skewness": (
        "s",
        False,
        """
        m = d.let("m", batch.mean(s))
        v = d.let("v", batch.mean((s - m) ** 2))
        loss = d.let("loss", batch.mean((s - m) ** 3) / v**1.5)
        """,
    ),
    "Gaussian likelihood": (
        "s, t, lv",
        True,
        """
        t = batch.column("targets")
        lv = batch.column("log_var")
        loss = d.let("loss", batch.mean(lv / 2 + (s - t) ** 2 * exp(-lv) / 2))
        """,
    ),
    "equal opportunity": (
        "s, y, g",
        False,
        """
        g = batch.labels("sex")
        a, b = batch.where(y, 1).where(g, 1), batch.where(y, 1).where(g, -1)
        loss = d.let(
            "loss",
            batch.mean(log(1 + exp(-y * s))) + (a.mean(sigmoid(s)) - b.mean(sigmoid(s))) ** 2,
        )
        """,
    ),
    "robust centre": (
        "s",
        True,
        """
        x = d.given("x")
        c = d.root("c", x, batch.mean(tanh(s - x)), 0)
        loss = d.let("loss", batch.mean((s - c) ** 2))
        """,
    ),
    "ROLL as printed": (
        "s, y, a",
        False,
        """
        pos, neg = batch.where(y, 1), batch.where(y, -1)
        m1 = d.let("m1", pos.mean(s))
        m0 = d.let("m0", neg.mean(s))
        v1 = d.let("v1", pos.mean((s - m1) ** 2))
        v0 = d.let("v0", neg.mean((s - m0) ** 2))
        a = d.given("fpr", Interval.open(0, 1))
        tau = d.let("tau", m0 + sqrt(v0) * sqrt(2) * erfinv(1 - 2 * a))
        loss = d.let("loss", (1 + erf((tau - m1) / sqrt(2 * v1))) / 2)
        """,
    ),
    "generalised cross-entropy": (
        "s, y, q",
        True,
        """
        q = d.given("q", Interval.Lopen(0, 1))
        loss = d.let("loss", batch.mean((1 - sigmoid(y * s) ** q) / q))
        """,
    ),
    "listwise softmax": (
        "s, t",
        False,  # the targets' shares cancel in the gradient, once all are near 1
        """
        t = batch.column("targets")
        Z = d.let("Z", batch.sum(exp(s)))
        loss = d.let("loss", -batch.mean(sigmoid(t) * log(exp(s) / Z)))
        """,
    ),
    "ridge": (
        "s, w, X, lam",
        True,
        """
        w = d.vector("w")
        X = batch.rows("X")
        lam = d.given("lam", Interval(0, oo))
        loss = d.let("loss", batch.mean((dot(w, X) - s) ** 2) + lam * dot(w, w))
        gw = d.diff("gw", loss, w)
        H = d.diff("H", gw, w)
        d.export("gH", [w, X, s, lam], [gw, H])
        """,
    ),
}
ENDING = """
        grad = d.diff("grad", loss, s)
        d.export("my_loss_and_grad", [{0}], [loss, grad])
        d.export("my_loss_hessian_diag", [{0}], [d.diff("diagonal", grad, s)])
"""


@pytest.mark.thorough(every=20)
@pytest.mark.parametrize("name", LOSSES)
def test_builds_with_gradient_and_hessian_diagonal(tmp_path, name):
    arguments, is_exact, body = LOSSES[name]
    path = write_derivation(tmp_path, body + ENDING.format(arguments))
    outcome = derive("build", path, "--out", tmp_path)
    assert outcome.status == 0, outcome
    if is_exact:
        assert "loses digits" not in outcome.out and "fails" not in outcome.out, outcome.out


@pytest.mark.thorough
def test_lost_digits_are_reported_with_the_place_and_fail_when_strict(tmp_path):
    body = LOSSES["soft Dice"][2] + ENDING.format("s, y")
    path = write_derivation(tmp_path, body)
    outcome = derive("build", path, "--out", tmp_path)
    assert "loses digits where scores separate the classes by 80: loss is 0.0 for" in outcome.out
    path.write_text(path.read_text().replace('"mine"', '"mine", strict=True'))
    assert derive("build", path, "--out", tmp_path).status == 1


@pytest.mark.thorough
def test_dividing_by_the_spread_of_a_constant_class_is_refused(tmp_path):
    arguments, _, body = LOSSES["Fisher ratio"]
    derive("build", write_derivation(tmp_path, body + ENDING.format(arguments)), "--out", tmp_path)
    loss = import_file(tmp_path / "generated/mine.py").my_loss
    assert loss([0.1, 0.1, 0.1, 1, 3], [0, 0, 0, 1, 1]) == pytest.approx(-(1.9**2))
    with pytest.raises(ValueError, match="spread of scores"):
        loss([0.1, 0.1, 0.1, 1, 1], [0, 0, 0, 1, 1])


@pytest.mark.thorough
@pytest.mark.parametrize("score", [-800, -40, 40, 800])
def test_the_focal_loss_at_extreme_scores(tmp_path, score):
    assert derive("build", ROOT / "docs/examples/focal.py", "--out", tmp_path).status == 0
    loss, grad = import_file(tmp_path / "generated/focal.py").focal_loss_and_grad([score], [1], 0.5)

    def exact(s):
        return mp.log1p(mp.exp(-s)) / mp.sqrt(1 + mp.exp(s))

    with mp.workdps(60):
        wanted = float(exact(mpf(score))), float(mp.diff(exact, mpf(score)))
    assert math.isfinite(loss)
    np.testing.assert_allclose([loss, grad[0]], wanted, rtol=1e-14)
