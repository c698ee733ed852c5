"""The partial AOC against adaptive quadrature in mpmath."""

import numpy as np
import pytest
from mpmath import mp
from numpy.testing import assert_allclose

from codegen.runtime import exact
from codegen.runtime.batches import batch_at
from generated import gaussian_roll

pytestmark = pytest.mark.filterwarnings("error")
RANGES = [
    (0, 1),
    (0, 0.05),
    (0.01, 0.2),
    (0.7, 1),
    (0, 1e-12),
    (1e-100, 1e-90),
    (0.1, 0.1 + 1e-11),
    (1 - 1e-9, 1 - 1e-10),
]


def reference(scores, labels, low, high):
    mu0, sigma0, mu1, sigma1 = exact.fit(scores, labels)
    return exact.band_mean((mu0 - mu1) / sigma1, sigma0 / sigma1, low, high)


@pytest.mark.thorough(every=8)
@pytest.mark.parametrize("rates", RANGES, ids=str)
@pytest.mark.parametrize("ratio", [1e-6, 0.2, 1, 7, 300])
def test_relative_error(rates, ratio):
    rng = np.random.default_rng(5)
    for z in (-28, -9, 0.3):
        scores, labels = batch_at(rng, z, sum(rates) / 2, sigma0=ratio)
        with mp.workdps(30):
            wanted = float(reference(scores, labels, *rates))
        assert_allclose(gaussian_roll.partial_aoc_loss(scores, labels, *rates), wanted, rtol=1e-10)


@pytest.mark.parametrize("rates", RANGES[1:4], ids=str)
def test_ordinary_batches_keep_thirteen_digits(rates):
    """More than a build asks of quadrature."""
    scores, labels = batch_at(np.random.default_rng(5), -1, sum(rates) / 2, sigma0=2)
    with mp.workdps(30):
        wanted = float(reference(scores, labels, *rates))
    assert_allclose(gaussian_roll.partial_aoc_loss(scores, labels, *rates), wanted, rtol=5e-14)


@pytest.mark.thorough(every=4)
@pytest.mark.parametrize("rates", RANGES[1::2], ids=str)
def test_gradient_in_the_tail(rates):
    scores, labels = batch_at(np.random.default_rng(6), -9, sum(rates) / 2, sizes=(3, 3))
    with mp.workdps(30):
        slopes = exact.gradient(lambda s: reference(s, labels, *rates), scores, [mp.mpf(1e-9)] * 6)
    wanted = np.array(slopes, float)
    _, grad = gaussian_roll.partial_aoc_loss_and_grad(scores, labels, *rates)
    assert_allclose(grad, wanted, rtol=0, atol=1e-10 * np.abs(wanted).max())


@pytest.mark.parametrize("ratio", [1e-8, 1e-3, 1, 1e3, 1e8])
@pytest.mark.parametrize("m", [-36, -10, -1, 0, 4])
def test_the_whole_range_is_the_aoc(m, ratio):
    batch = batch_at(np.random.default_rng(7), m * np.hypot(1, ratio), 0.5, sigma0=ratio)
    value, grad = gaussian_roll.partial_aoc_loss_and_grad(*batch, 0, 1)
    wanted, wanted_grad = gaussian_roll.aoc_loss_and_grad(*batch)
    assert_allclose(value, wanted, rtol=1e-11)
    assert_allclose(grad, wanted_grad, rtol=0, atol=1e-11 * np.abs(wanted_grad).max())
