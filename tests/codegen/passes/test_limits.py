"""Exact zeros are ordinary input. Where a formula has a limit there, that is its value."""

import numpy as np
import pytest

from codegen.everyday import EVERYDAY, record
from codegen.lowered import module_of

SOFTMAX = np.exp([1.0, 2, 3]) / np.exp([1.0, 2, 3]).sum()


@pytest.mark.parametrize(
    ("name", "arguments", "loss", "gradient"),
    [
        ("KL divergence", ([[1, 2, 3]], [[0, 0, 1]]), -np.log(SOFTMAX[2]), [SOFTMAX - [0, 0, 1]]),
        ("Poisson deviance", ([0, 0], [0, 1]), 1, [1, 0]),
        ("weighted exponential", ([0, -1e9], [1, 1], [2, 0]), 1, [-1, 0]),
        ("distance", ([[1, 1], [3, 4]], [[1, 1], [0, 0]]), 2.5, [[0, 0], [0.3, 0.4]]),
        ("root mean square", ([1, 2], [1, 2]), 0, [0, 0]),
        ("mean and spread", ([3, 3],), 3, [0.5, 0.5]),
        ("Dice", ([-800, -900], [0, 0]), 1, [0, 0]),
        ("leave one out", ([5],), 0, [0]),
    ],
)
def test_the_limit_is_the_value(name, arguments, loss, gradient):
    got = module_of(record(*EVERYDAY[name])).f_loss_and_grad(*arguments)
    assert got[0] == pytest.approx(loss, rel=1e-14)
    np.testing.assert_allclose(got[1], gradient, rtol=1e-14)


@pytest.mark.parametrize(
    ("loss", "arguments"),
    [
        (EVERYDAY["cosine"], ([[0, 0]], [[1, 2]])),
        (("s, w", "B.sum(w * exp(s) * s) / B.sum(w * exp(s))"), ([1, 2], [0, 0])),
    ],
)
def test_what_has_no_limit_is_refused(loss, arguments):
    with pytest.raises(ValueError, match="undefined"):
        module_of(record(*loss)).f_loss_and_grad(*arguments)


def test_a_masked_score_may_be_far_above_the_others():
    module = module_of(record("s, u, t", "B.sum(u * exp(s) * t) / B.sum(u * exp(s))"))
    assert module.f_loss([1e9, 3], [0, 0.1], [1, 4]) == pytest.approx(4, rel=1e-14)


def test_a_root_that_is_no_norm_keeps_its_infinite_slope():
    assert module_of(record("w", "B.sum(sqrt(w))")).f_loss_and_grad([0, 4])[1].tolist() == [
        np.inf,
        0.25,
    ]
