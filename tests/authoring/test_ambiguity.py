"""A file that is likely to mean something else gets a message, and its plain neighbours none."""

import pytest

from codegen.everyday import record
from derive.core.errors import DerivationError


@pytest.mark.parametrize(
    "formula",
    [
        "-B.mean(y * log(sigmoid(s)) + (1 - y) * log(1 - sigmoid(s)))",
        "B.mean(-y * s - (1 - y) * s**2)",
        "B.mean(y * s) + 3 * B.sum((1 - y) * s**2)",
        "B.mean(d.let('a', y * s) + d.let('rest', 1 - y) * s**2)",
        "B.mean(0.5 * y * s**2 + 0.5 * (1 - y) * Max(0, 1 - s)**2)",
        "-B.mean(log(sigmoid(s)**y * (1 - sigmoid(s))**(1 - y)))",
    ],
)
def test_labels_that_are_taken_for_bits(formula):
    with pytest.raises(DerivationError, match=r"labels are -1 and \+1.*y\.cases"):
        record("s, y", formula)


@pytest.mark.parametrize(
    "formula",
    [
        "B.mean((1 + y) * s / 2 + (1 - y) * s**2 / 2)",
        "B.mean((1 + y) * s + (1 - y) * s**2)",
        "B.mean(log(1 + exp(-y * s)) + (1 - y) * s**2)",
        "B.mean(-y * s + (1 - y) / 2 * s**2)",
        "B.mean(u * s + (1 - u) * s**2)",
    ],
)
def test_labels_that_are_used_as_signs(formula):
    assert "f_loss" in record("s, y, u", formula).exports


def exported(more):
    return record("s, t, r", "B.mean(r * (s - t)**2)", more).exports["f_loss_and_grad"]


def test_a_default_gradient_that_the_author_passed_over():
    with pytest.raises(DerivationError, match=r"gradient in 's'.*wrt=\[t\] or wrt=\[s\]"):
        exported('d.diff("g", loss, t)')


def test_a_default_gradient_beside_others():
    assert exported('d.diff("g", loss, t); d.diff("h", loss, s)').results[1].name == "h"
    assert exported('d.export("in_r", [s, t, r], [d.diff("g", loss, r)])').results[1].axes
