"""Beta ROLL over its stated range, against its definition in mpmath."""

import numpy as np
import pytest
from mpmath import mp, mpf
from scipy.special import betainc, betainccinv, expit

from derive.oracle import incomplete
from generated import beta_roll

RNG = np.random.default_rng(5)
LABELS = np.arange(9) % 3 == 0
NOISE, DIRECTION = RNG.normal(size=(2, 9))
BATCHES = {
    "ordinary": NOISE + LABELS,
    "rounding to 1": 37 + NOISE + LABELS,
    "rounding to 0": -38 + NOISE + LABELS,
    "small shapes": 40 * np.sign(np.arange(9) % 2 - 0.5) + NOISE,
    "far apart": 3 * NOISE + 60 * LABELS - 30,
    "large shapes": 2e-3 * (NOISE + LABELS),
}


def shapes(scores):
    x = [mp.sigmoid(s) for s in scores]
    mean, centre = mp.fsum(x) / len(x), mp.fsum(scores) / len(x)
    cov = mp.fsum((p - mean) * (s - centre) for p, s in zip(x, scores, strict=True)) / len(x)
    return mean / cov, (1 - mean) / cov


def exact(scores, fpr):
    negatives, positives = ([mpf(s) for s in scores[y == LABELS]] for y in (False, True))
    with mp.extradps(40):
        fits = shapes(negatives), shapes(positives)
    tau = incomplete.quantile(mpf(fpr), fits[0], 1, mp.prec)
    side, tail = incomplete.smaller_tail(tau, fits[1])
    return [*fits[0], *fits[1]], tau, side, tail


@pytest.mark.parametrize("fpr", [0.3, 1e-12])
@pytest.mark.parametrize(
    "name",
    [pytest.param(x, marks=[pytest.mark.thorough] * (x == "large shapes")) for x in BATCHES],
)
@mp.workdps(32)
def test_it_holds_over_its_range(name, fpr):
    scores, h = BATCHES[name], mpf(10) ** -14
    fit, tau, side, tail = exact(scores, fpr)
    ahead, behind = (exact(scores + DIRECTION * step, fpr)[3] for step in (h, -h))
    loss, grad = beta_roll.roll_loss_and_grad(scores, LABELS, fpr)
    np.testing.assert_allclose(beta_roll.fit(scores, LABELS), np.array(fit, float), rtol=1e-13)
    assert beta_roll.threshold(scores, LABELS, fpr) == pytest.approx(float(tau), rel=1e-11, abs=0)
    assert loss == pytest.approx(float(tail if side < 0 else 1 - tail), rel=1e-11, abs=0)
    slope = float(-side * (ahead - behind) / (2 * h))
    assert abs(grad @ DIRECTION - slope) <= 1e-8 * abs(grad) @ abs(DIRECTION) + 1e-300


def test_it_agrees_with_scipy():
    scores = BATCHES["ordinary"]
    a0, b0, a1, b1 = beta_roll.fit(scores, LABELS)
    cut = betainccinv(a0, b0, 0.05)
    assert expit(beta_roll.threshold(scores, LABELS, 0.05)) == pytest.approx(cut, rel=1e-13)
    assert beta_roll.roll_loss(scores, LABELS, 0.05) == pytest.approx(betainc(a1, b1, cut), 1e-13)


def test_the_fit_recovers_the_shapes_of_a_beta_sample():
    x = RNG.beta(0.6, 4, size=200_000)
    fit = beta_roll.fit(np.log(x / (1 - x)), np.arange(len(x)) % 2)
    np.testing.assert_allclose(fit, [0.6, 4, 0.6, 4], rtol=0.02)


def test_the_grid_loss_is_the_mean_of_the_losses():
    scores = BATCHES["ordinary"]
    each = [beta_roll.roll_loss_and_grad(scores, LABELS, k / 8) for k in range(1, 8)]
    whole = beta_roll.aoc_grid_loss_and_grad(scores, LABELS, 7)
    for got, parts in zip(whole, zip(*each, strict=True), strict=True):
        np.testing.assert_allclose(got, np.mean(parts, axis=0), rtol=1e-11)


@pytest.mark.parametrize(("noise", "cause"), [(0, "cov1 is zero"), (1e-6, "spread1 must be")])
def test_a_class_with_no_spread_is_refused_by_name(noise, cause):
    scores = np.where(LABELS, 0.1 + noise * NOISE, NOISE)
    with pytest.raises(ValueError, match=cause):
        beta_roll.roll_loss(scores, LABELS, 0.1)
    loss, grad = beta_roll.roll_loss_and_grad(scores, LABELS, 0.1, cov_floor=0.1)
    assert 0 < loss < 1 and (grad[LABELS] < 0).all()
