"""Constants that cancel between means, powers that overflow in a sum, and pair losses near 0."""

import numpy as np
import pytest

from derive.authoring.loading import load
from derive.calculus.worksheet import Worksheet
from derive.codegen.backends import target_named
from derive.codegen.passes.lower import Lowering
from derive.codegen.python.module import module_source
from derive.commands.artifact import run_source
from derive.printing.notation import Notation
from support import write_derivation

DECLARATIONS = """
t, w, J = batch.column("t"), batch.column("w", Interval(0, oo)), batch.twin(index="j")
c, r, mean, total = d.given("c"), d.given("r", Interval.open(0, oo)), batch.mean, batch.sum
centre = d.let("centre", total(w * s) / total(w))
"""
SMALL, OTHER, WEIGHTS = np.array([1.0, 2, 4, 9]) / 64, np.array([3.0, -1, 2, 1]), np.arange(4.0)
WEIGHTED = np.cov(SMALL, aweights=WEIGHTS, ddof=0)
FAR = {"s": SMALL + 2.0**30, "t": OTHER - 2.0**28, "w": WEIGHTS, "c": 1e15, "r": 1e8}
APART = {"s": np.array([50.0, 0]), "t": np.array([1.0, 2]), "y": np.array([1, 0])}
TINY = np.exp(-50)
# A formula, the inputs that differ from FAR, and its value.
CASES = {
    "shifted": ("mean((s + c - mean(s + c)) ** 2)", {}, SMALL.var()),
    "raw": ("mean((s + c) ** 2) - mean(s + c) ** 2", {}, SMALL.var()),
    "offset": ("mean((10**15 + s - mean(10**15 + s)) ** 2)", {}, SMALL.var()),
    "sums": ("total(s**2) - total(s) ** 2 / batch.size", {}, 4 * SMALL.var()),
    "weighted": ("total(w * s**2) / total(w) - (total(w * s) / total(w)) ** 2", {}, WEIGHTED),
    "named": ("total(w * s**2) / total(w) - centre**2", {}, WEIGHTED),
    "covariance": ("mean(s * t) - mean(s) * mean(t)", {}, np.cov(SMALL, OTHER, ddof=0)[0, 1]),
    "already centred": (
        "mean((s - mean(s)) * (t - mean(t))) + mean((s - centre) * (t - mean(t)))",
        {"s": SMALL[:3] + 2.0**30, "t": FAR["t"][:3], "w": np.ones(3)},
        2 * np.cov(SMALL[:3], OTHER[:3], ddof=0)[0, 1],
    ),
    "skew": (
        "mean(s**3) - 3 * mean(s) * mean(s**2) + 2 * mean(s) ** 3",
        {},
        np.mean((SMALL - SMALL.mean()) ** 3),
    ),
    "classes": (
        "batch.where(y, 1).mean(s + c) - batch.where(y, -1).mean(s + c)",
        {"y": np.array([0, 0, 1, 1])},
        5 / 64,
    ),
    "distance": (
        "sqrt(total(s**2) - 2 * total(s * t) + total(t**2))",
        {"t": FAR["s"] + SMALL},
        np.linalg.norm(SMALL),
    ),
    "padded": (
        "total(w * exp(s) * t) / total(w * exp(s))",
        {"s": np.full(4, -1e30)},
        np.average(FAR["t"], weights=WEIGHTS),
    ),
    "norm": ("total(Abs(t) ** (1 + r)) ** (1 / (1 + r))", {"t": OTHER}, 3),
    "compound": ("mean((1 + s**2 / 10**12) ** -(10**12))", {"s": np.ones(1)}, np.exp(-1 + 5e-13)),
    "kernel": ("mean(log(J.sum(exp(-((s - s[J]) ** 2) / 50))))", APART, TINY),
    "ranking": (
        "batch.where(y, 1).mean(log(1 + J.where(y, -1).sum(exp(s[J] - s))))",
        APART,
        TINY,
    ),
    "rivals": (
        "batch.where(y, 1).mean(log(exp(s) + J.where(y, -1).sum(exp(s[J]))) - s)",
        APART,
        TINY,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_it_keeps_its_digits(name, tmp_path):
    text, changed, wanted = CASES[name]
    used = {*compile(text.replace("centre", "w"), "", "eval").co_names}
    names = [name for name in "stwycr" if name in used]
    export = f'd.export("f", [{", ".join(names)}], [d.let("value", {text})])'
    sheet = Worksheet(load(str(write_derivation(tmp_path, DECLARATIONS + export))).derivation)
    source = module_source(
        Lowering(sheet).programs, sheet, Notation(), target_named("numpy"), "", ""
    )
    got = run_source(source, name).f(*((FAR | changed)[name] for name in names))
    np.testing.assert_allclose(got, wanted, rtol=1e-11)
