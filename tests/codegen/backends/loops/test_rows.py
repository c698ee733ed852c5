"""A pass over rows tests their entries as it goes, and puts a target's entry in afterwards."""

import numpy as np
import pytest

from support import need_module

need_module("numba")


@pytest.fixture(scope="module")
def pair(example):
    return [example("softmax", target).softmax_loss_and_grad for target in ("numba", "numpy")]


@pytest.mark.parametrize("shape", [(1, 1), (7, 3), (5000, 10), (9, 4100)])
def test_softmax_is_numpys_to_rounding(pair, shape):
    rng = np.random.default_rng(0)
    logits = rng.normal(size=shape) * 10 ** rng.uniform(-3, 2, (shape[0], 1))
    targets = rng.integers(shape[1], size=shape[0])
    for ours, theirs in zip(*(function(logits, targets) for function in pair), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-14, atol=1e-320)


@pytest.mark.parametrize("entry", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("place", [(0, 0), (2500, 4), (4999, 9)])
def test_an_entry_that_is_not_finite_is_refused_wherever_it_is(pair, entry, place):
    logits = np.zeros((5000, 10))
    logits[place] = entry
    with pytest.raises(ValueError, match=rf"logits must be finite.* \({place[0]}, {place[1]}\)"):
        pair[0](logits, np.zeros(5000, int))
