"""Peak memory, beside the gradient that is returned."""

import tracemalloc

import numpy as np
import pytest

from generated import gaussian_roll as g
from generated import kde_roll, logistic_regression


def peak(function, size, share=0.2, dtype=float, label_type=bool):
    rng = np.random.default_rng(0)
    labels = rng.random(size) < share
    scores, labels = (rng.random(size) + labels).astype(dtype), labels.astype(label_type)
    tracemalloc.start()
    try:
        function(scores, labels)
        return tracemalloc.get_traced_memory()[1] / scores.nbytes
    finally:
        tracemalloc.stop()


def roll(scores, labels):
    return g.roll_loss_and_grad(scores, labels, 0.05)


@pytest.mark.parametrize(
    "function", [roll, g.aoc_grid_loss_and_grad, logistic_regression.logistic_loss_and_grad]
)
def test_little_more_than_the_gradient(function):
    assert 1 <= peak(function, 4_000_000) <= 1.15


@pytest.mark.parametrize("options", [{"share": 0.5}, {"dtype": np.float32}, {"label_type": int}])
def test_other_inputs_are_not_copied(options):
    assert 1 <= peak(roll, 4_000_000, **options) <= 1.3


def test_the_kde_average_does_not_grow_with_its_points():
    few, many = (
        peak(lambda s, y, k=k: kde_roll.aoc_grid_loss_and_grad(s, y, 0.1, 0.1, k), 100_000)
        for k in (3, 99)
    )
    assert many <= 1.05 * few <= 10
