"""Hard but legitimate input, through each framework's own differentiation, against the oracle."""

from functools import cache
from statistics import NormalDist

import numpy as np
import pytest

from codegen.training import batches
from derive.accuracy.expected import Expected
from derive.authoring.loading import load
from derive.verify.verifier import Verifier
from support import need_module

torch, jax = need_module("torch"), need_module("jax")

TOLERANCE = 1000
LABELS = np.array([0, 1, 0, 0, 1, 0, 1, 0])
BASE = np.array([0.3, 1.1, -0.8, 1.4, -0.2, -1.3, 0.6, 0.1])


def aimed(z, fpr=0.05):
    """Scores at which ROLL is Phi(z)."""
    negatives, positives = BASE[LABELS == 0], BASE[LABELS == 1]
    tau = negatives.mean() - NormalDist().inv_cdf(fpr) * negatives.std()
    return BASE + LABELS * (tau - z * positives.std() - positives.mean())


GAUSSIAN = [
    *((aimed(z), 0.05) for z in (-37, -8.4, 7.9, 37)),
    *((aimed(1, fpr), fpr) for fpr in (1e-300, 1 - 1e-12)),
    (aimed(-42) * 1e-200, 0.05),
    (aimed(-8) * 1e200, 0.05),
    (aimed(1) + 1e12, 0.05),
    (np.where(LABELS, BASE, np.where(BASE > 1, np.nextafter(0.1, 1), 0.1)), 0.05),
]
KDE = [
    (BASE, 1e-12, 0.3, 9.0),
    (BASE, 0.3, 1e-9, 0.3),
    (BASE, 0.3, 1e7, 1e7),
    (BASE.round(), 0.5, 1e-3, 0.5),
    (BASE + 1e9, 0.95, 0.3, 0.3),
]
CASES = {
    ("gaussian_roll", "roll_loss"): GAUSSIAN,
    ("gaussian_roll", "log_roll_loss"): GAUSSIAN,
    ("gaussian_roll", "aoc_loss"): [case[:1] for case in GAUSSIAN],
    ("gaussian_roll", "partial_aoc_loss"): [(aimed(-12), 0.01, 0.05), (BASE, 0.0, 1.0)],
    ("kde_roll", "roll_loss"): KDE,
    ("logistic_regression", "logistic_loss"): [(BASE + k * (2 * LABELS - 1),) for k in (-800, 600)],
}


@cache
def verifier(model):
    return Verifier(load(model).derivation)


def by_torch(model, name, scores, numbers):
    module, point = batches.module(model, "torch"), torch.tensor(scores, requires_grad=True)
    loss = getattr(module, name)(point, LABELS, *numbers)
    return [loss.item()], torch.autograd.grad(loss, point)[0].tolist()


@pytest.mark.parametrize(("model", "name"), CASES)
def test_values_and_gradients_keep_their_digits(model, name):
    export = verifier(model).derivation.exports[f"{name}_and_grad"]
    by_jax = jax.jit(jax.value_and_grad(getattr(batches.module(model, "jax"), name)))
    for scores, *numbers in CASES[model, name]:
        values = (tuple(scores.tolist()), tuple((2 * LABELS - 1).tolist()), *numbers)
        point = dict(zip(export.arguments, values, strict=True))
        wanted = [Expected(verifier(model).oracle, result, point) for result in export.results]
        with jax.enable_x64(True):
            found = {"jax": [np.ravel(part) for part in by_jax(scores, LABELS, *numbers)]}
        found["torch"] = by_torch(model, name, scores, numbers)
        for route, results in found.items():
            for got, expected in zip(results, wanted, strict=True):
                assert expected.miss(got, TOLERANCE) is None, (route, scores, numbers)


def test_the_kde_solvers_agree_with_numpy_on_random_problems():
    rng, size = np.random.default_rng(0), 96
    plain, on_torch, on_jax = (batches.module("kde_roll", t) for t in ("numpy", "torch", "jax"))
    for _ in range(200):
        labels = rng.permutation(np.arange(size) < rng.choice([32, 64, size - 1]))
        scores = rng.normal(size=size).round(rng.choice([0, 1, 12]))
        # Multiples of 1/32 put the root on a plateau between two scores.
        fpr = rng.choice([10 ** -rng.uniform(0, 12), rng.random(), rng.integers(1, 32) / 32])
        width = 10 ** rng.uniform(-12, 8)
        arguments = scores, labels, fpr, width, 1.0
        wanted = plain.threshold(*arguments)
        with jax.enable_x64(True):
            for module in (on_torch, on_jax):
                error = abs(float(module.threshold(*arguments)) - wanted)
                assert error <= 1e-13 * (1 + width), (module.__name__, fpr, width)
