"""What every ranking loss must leave unchanged."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from codegen.runtime.exact import EPS
from generated import gaussian_roll as g
from generated import kde_roll as k

# `unit` is the scores' scale, which a bandwidth shares.
LOSSES = {
    "roll": lambda s, y, unit=1: g.roll_loss_and_grad(s, y, 0.05),
    "log_roll": lambda s, y, unit=1: g.log_roll_loss_and_grad(s, y, 0.05),
    "aoc": lambda s, y, unit=1: g.aoc_loss_and_grad(s, y),
    "aoc_grid": lambda s, y, unit=1: g.aoc_grid_loss_and_grad(s, y),
    "fpr_at_tpr": lambda s, y, unit=1: g.fpr_at_tpr_loss_and_grad(s, y, 0.9),
    "partial_aoc": lambda s, y, unit=1: g.partial_aoc_loss_and_grad(s, y, 0.01, 0.2),
    "kde_roll": lambda s, y, unit=1: k.roll_loss_and_grad(s, y, 0.05, 0.3 * unit, 0.4 * unit),
    "kde_grid": lambda s, y, unit=1: k.aoc_grid_loss_and_grad(s, y, 0.3 * unit, 0.4 * unit, 5),
}


@pytest.fixture(params=LOSSES)
def loss(request):
    return LOSSES[request.param]


@pytest.fixture(params=[(20, 0.3), (500, 0.8), (70_000, 0.5), (70_000, 0.001)], ids=str)
def batch(request):
    """Multiples of 2**-10, so that the shifts below are exact."""
    size, share = request.param
    rng = np.random.default_rng(size)
    labels = rng.permutation(size) < share * size
    return np.round(1024 * (rng.normal(size=size) + labels)) / 1024, labels


def assert_same(first, second):
    assert_allclose(first[0], second[0], rtol=64 * EPS)
    assert np.abs(first[1] - second[1]).max() <= 64 * EPS * np.abs(second[1]).max()


@pytest.mark.parametrize("shift", [3, -1e12])
def test_shift(loss, batch, shift):
    scores, labels = batch
    assert_same(loss(scores + shift, labels), loss(scores, labels))


@pytest.mark.parametrize("unit", [3, 2.0**660, 2.0**-660])
def test_scale(loss, batch, unit):
    scores, labels = batch
    value, grad = loss(scores * unit, labels, unit)
    assert_same((value, grad * unit), loss(scores, labels))


def test_permutation(loss, batch):
    scores, labels = batch
    value, grad = loss(scores, labels)
    for order in (np.argsort(scores), np.argsort(labels)):
        assert_same(loss(scores[order], labels[order]), (value, grad[order]))


def test_the_gradient_sums_to_zero(loss, batch):
    _, grad = loss(*batch)
    assert abs(grad.sum()) <= 16 * EPS * np.abs(grad).sum()
