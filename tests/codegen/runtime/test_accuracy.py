"""The generated losses against mpmath, on small hard batches and on millions of copies of them."""

import numpy as np
import pytest
from mpmath import mp, mpf
from numpy.testing import assert_allclose

from codegen.runtime import exact
from codegen.runtime.batches import HARD, batch_at
from generated import gaussian_roll, kde_roll, logistic_regression

UNITS = 4
LOSSES = ["roll", "log_roll", "aoc", "fpr_at_tpr"]


def loss_and_grad(name, scores, labels, rate):
    function = getattr(gaussian_roll, f"{name}_loss_and_grad")
    return function(scores, labels) if name == "aoc" else function(scores, labels, rate)


def copies(labels, total, order):
    """Indices that repeat each sample equally often, which leaves every loss as it is."""
    times = total // len(labels)
    if order == "sorted":
        return times, np.repeat(np.argsort(labels), times)
    indices = np.tile(np.arange(len(labels)), times)
    return times, indices if order == "tiled" else np.random.default_rng(0).permutation(indices)


@pytest.mark.parametrize("family", HARD)
@pytest.mark.parametrize("name", LOSSES)
def test_hard_batches(name, family):
    for seed in range(3):
        batch = HARD[family](np.random.default_rng(seed))
        assert exact.units(loss_and_grad(name, *batch), exact.gaussian(name, *batch)) <= UNITS


@pytest.mark.thorough(every=5)
@pytest.mark.parametrize("order", ["sorted", "tiled", "shuffled"])
@pytest.mark.parametrize("total", [500, 2_000_000])
@pytest.mark.parametrize("family", HARD)
def test_longer_batches(family, total, order):
    scores, labels, rate = HARD[family](np.random.default_rng(len(family)))
    times, picks = copies(labels, total, order)
    value, grad, value_unit, grad_units = exact.gaussian("log_roll", scores, labels, rate)
    reference = value, grad[picks] / times, value_unit, grad_units[picks] / times
    got = gaussian_roll.log_roll_loss_and_grad(scores[picks], labels[picks], rate)
    assert exact.units(got, reference) <= UNITS


@pytest.mark.parametrize("place", [0, 40_000, 299_999])
@pytest.mark.parametrize("odd", [np.nextafter(0.1, 1), 1e9, 1e200])
@pytest.mark.parametrize("positives", [10, 400_000])
def test_one_odd_score_in_a_long_constant_class(place, odd, positives):
    count = 300_000
    scores, labels = np.r_[np.full(count, 0.1), np.arange(positives)], np.arange(count + positives)
    with pytest.raises(ValueError, match="sigma_floor"):
        gaussian_roll.fit(scores, labels >= count)
    scores[place] = odd
    mu0, sigma0, _, _ = gaussian_roll.fit(scores, labels >= count)
    mean, std = 0.1 + (odd - 0.1) / count, (odd - 0.1) * (count - 1) ** 0.5 / count
    assert abs(mu0 - mean) <= exact.EPS * (mean + std)
    assert abs(sigma0 - std) <= UNITS * exact.EPS * std


@pytest.mark.parametrize("order", ["sorted", "shuffled"])
def test_the_other_functions_on_long_batches(order):
    rng = np.random.default_rng(1)
    scores, labels = batch_at(rng, -0.5, sizes=(7, 4))
    vector, w, X = rng.normal(size=11), rng.normal(size=3), rng.normal(size=(11, 3))
    times, picks = copies(labels, 1_000_000, order)
    per_sample = [
        lambda k: gaussian_roll.aoc_grid_loss_and_grad(scores[k], labels[k])[1],
        lambda k: gaussian_roll.roll_loss_hvp(scores[k], labels[k], 0.05, vector[k]),
        lambda k: gaussian_roll.aoc_loss_hvp(scores[k], labels[k], vector[k]),
        lambda k: kde_roll.roll_loss_and_grad(scores[k], labels[k], 0.05, 0.4, 0.3)[1],
        lambda k: logistic_regression.logistic_loss_and_grad(scores[k], labels[k])[1],
    ]
    shared = [
        lambda k: logistic_regression.logistic_loss(scores[k], labels[k]),
        lambda k: logistic_regression.in_sample_error_and_grad(w, X[k], labels[k])[1],
        lambda k: logistic_regression.in_sample_error_hessian(w, X[k], labels[k]),
    ]
    for function in per_sample + shared:
        wanted, got = function(...), function(picks)
        if function in per_sample:
            wanted = wanted[picks] / times
        assert np.abs(got - wanted).max() <= 16 * exact.EPS * np.abs(wanted).max()


@pytest.mark.parametrize("size", [1e-9, 1, 30, 700, 800, 1e300])
def test_logistic_loss_entry_by_entry(size):
    rng = np.random.default_rng(2)
    labels = rng.random(12) < 0.4
    for margins in (size * rng.uniform(0.9, 1, 12), size * rng.uniform(-1, 1, 12)):
        signs = np.where(labels, 1, -1)
        value, grad = logistic_regression.logistic_loss_and_grad(signs * margins, labels)
        with mp.workdps(40):
            wanted = mp.fsum(mp.log1p(mp.exp(-mpf(m))) for m in margins) / 12
            slopes = np.array([exact.sigmoid(-mpf(m)) / 12 for m in margins], float)
        assert_allclose(value, float(wanted), rtol=UNITS * exact.EPS, atol=exact.TINY)
        assert_allclose(grad, -signs * slopes, rtol=UNITS * exact.EPS, atol=exact.TINY)


def test_sigmoid_reaches_the_subnormal_numbers():
    assert_allclose(logistic_regression.sigmoid([-720, 0]), [np.exp(-720), 0.5], rtol=1e-9)
