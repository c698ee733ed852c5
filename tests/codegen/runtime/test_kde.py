"""The KDE threshold's solver against bisection in mpmath."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from codegen.runtime import exact
from generated import kde_roll

pytestmark = pytest.mark.filterwarnings("error")


# With 8 negatives, 0.25 and 0.5 put the root on a plateau of the CDF, between two scores.
@pytest.mark.thorough(every=3)
@pytest.mark.parametrize("rate", [1e-300, 1e-12, 0.03, 0.25, 0.5, 0.9, 1 - 1e-12])
@pytest.mark.parametrize("width", [1e-12, 1e-3, 0.3, 1e3, 1e12])
@pytest.mark.parametrize("scores_are", ["distinct", "tied", "constant", "offset"])
def test_the_root_converges_to_rounding(scores_are, width, rate):
    rng = np.random.default_rng(3)
    labels = rng.permutation(12) < 4
    scores = rng.normal(size=12) + labels
    spread = np.ptp(scores)
    changed = {"tied": scores.round(), "constant": labels * 0.1, "offset": scores + 1e9}
    scores, width1 = changed.get(scores_are, scores), max(width, 0.5)
    threshold, value, grad = exact.kde(scores, labels, rate, width, width1)
    reach = spread + width * (1 - np.log(min(rate, 1 - rate)))
    arguments = scores, labels, rate, width, width1

    error = abs(kde_roll.threshold(*arguments) - threshold)
    assert error <= 4 * exact.EPS * (abs(threshold) + reach)

    got_value, got_grad = kde_roll.roll_loss_and_grad(*arguments)
    rounding = 8 * exact.EPS * (1 + reach / width1)
    assert_allclose(got_value, value, rtol=rounding)
    if rate in (0.25, 0.5):  # the two neighbours' shares rest on their distances in bandwidths
        rounding += exact.EPS * spread / width
    assert_allclose(got_grad, grad, rtol=0, atol=rounding * np.abs(grad).max() + exact.TINY)


@pytest.mark.parametrize("width", [1e-9, 0.05, 1e4])
@pytest.mark.parametrize("rate", [1e-12, 1e-5, 0.05, 0.5])
def test_a_long_batch_takes_few_steps(monkeypatch, rate, width):
    steps, tails = [], kde_roll._log_tails
    monkeypatch.setattr(kde_roll, "_log_tails", lambda *given: steps.append(1) or tails(*given))
    scores = np.random.default_rng(4).standard_t(3, size=100_000)
    labels = np.arange(100_000) % 5 == 0
    threshold = kde_roll.threshold(scores, labels, rate, width, 1.0)
    assert len(steps) <= 2 * 12

    def passing(t):
        return np.exp(-np.logaddexp(0, (t - scores[~labels]) / width)).mean()

    blur = 64 * exact.EPS * (abs(threshold) + width)
    assert passing(threshold + blur) <= rate * (1 + 1e-15)
    assert passing(threshold - blur) >= rate * (1 - 1e-15)
