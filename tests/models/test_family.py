"""How the generated losses relate to one another."""

import numpy as np
import pytest

from generated import gaussian_roll as roll
from generated import kde_roll

RNG = np.random.default_rng(7)
LABELS = RNG.permutation(np.arange(19) < 6)
SCORES = RNG.normal(size=19) * (1 + LABELS) + 1.5 * LABELS


def assert_same(first, second):
    assert first[0] == pytest.approx(second[0], rel=1e-12)
    np.testing.assert_allclose(first[1], second[1], rtol=1e-10)


def test_fpr_at_tpr_mirrors_roll():
    loss, grad = roll.roll_loss_and_grad(-SCORES, ~LABELS, 0.25)
    assert_same(roll.fpr_at_tpr_loss_and_grad(SCORES, LABELS, 0.75), (loss, -grad))


def test_partial_aoc_over_all_rates_is_the_aoc():
    whole = roll.partial_aoc_loss_and_grad(SCORES, LABELS, 0, 1)
    assert_same(whole, roll.aoc_loss_and_grad(SCORES, LABELS))


@pytest.mark.parametrize(("module", "widths"), [(roll, ()), (kde_roll, (0.4, 0.7))])
def test_the_grid_loss_is_the_mean_of_the_losses(module, widths):
    each = [module.roll_loss_and_grad(SCORES, LABELS, k / 100, *widths) for k in range(1, 100)]
    means = [np.mean(part, axis=0) for part in zip(*each, strict=True)]
    assert_same(module.aoc_grid_loss_and_grad(SCORES, LABELS, *widths), means)


@pytest.mark.parametrize(("name", "rate"), [("roll_loss", (0.1,)), ("aoc_loss", ())])
def test_the_hessian_is_the_gradients_slope_and_is_indefinite(name, rate):
    def gradient(scores):
        return getattr(roll, f"{name}_and_grad")(scores, LABELS, *rate)[1]

    hessian = np.array([getattr(roll, f"{name}_hvp")(SCORES, LABELS, *rate, e) for e in np.eye(19)])
    slopes = [(gradient(SCORES + e) - gradient(SCORES - e)) / 2e-5 for e in 1e-5 * np.eye(19)]
    np.testing.assert_allclose(hessian, slopes, atol=1e-10)
    diagonal = getattr(roll, f"{name}_hessian_diag")(SCORES, LABELS, *rate)
    np.testing.assert_allclose(diagonal, hessian.diagonal(), rtol=1e-11)
    eigenvalues = np.linalg.eigvalsh(hessian)
    assert eigenvalues[0] < -1e-4 and eigenvalues[-1] > 1e-4


def test_the_aoc_is_stationary_along_fishers_direction():
    X = np.random.default_rng(3).normal(size=(19, 4)) + np.outer(LABELS, [1, 0, -1, 0.5])
    covariances = np.cov(X[LABELS].T, bias=True) + np.cov(X[~LABELS].T, bias=True)
    gap = X[LABELS].mean(axis=0) - X[~LABELS].mean(axis=0)

    def slope(w):
        return np.linalg.norm(X.T @ roll.aoc_loss_and_grad(X @ w, LABELS)[1])

    assert slope(2.5 * np.linalg.solve(covariances, gap)) < 1e-13 * slope(gap)
