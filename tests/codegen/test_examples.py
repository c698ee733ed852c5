"""The docs' losses over indices: their digits, their cost, and what they say to bad input."""

import math
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

from support import ROOT, derive, need_module, write_derivation

NAMES = ["softmax", "pairwise_auc", "cox", "info_nce"]
TINY = math.exp(-40) + math.exp(-50)
rng = np.random.default_rng(0)


@pytest.mark.thorough
@pytest.mark.parametrize("name", NAMES)
def test_an_example_builds(name, tmp_path):
    outcome = derive("build", ROOT / f"docs/examples/{name}.py", "--out", tmp_path)
    assert outcome.status == 0, outcome.out


@pytest.mark.parametrize("classes", [3, 40, 300])
@pytest.mark.parametrize("offset", [0, 900, -900])
def test_softmax_keeps_the_digits_of_a_tiny_loss(example, offset, classes):
    logits = np.array([[-40.0, 0, -50, *[-800] * (classes - 3)]]) + offset
    loss, grad = example("softmax").softmax_loss_and_grad(logits, [1])
    assert_allclose([loss, *grad[0, :3]], [TINY, math.exp(-40), -TINY, math.exp(-50)], rtol=1e-14)
    assert_allclose(example("softmax").softmax_loss_hessian_diag(logits, [1])[0, 1], TINY, 1e-14)


def test_softmax_with_tied_logits_and_a_hopeless_target(example):
    loss, grad = example("softmax").softmax_loss_and_grad([[900, 900, -900]], [2])
    assert_allclose([loss, *grad[0]], [1800 + math.log(2), 0.5, 0.5, -1], rtol=1e-15)


@pytest.mark.parametrize("layout", [np.asfortranarray, lambda z: np.repeat(z, 2, 1)[:, ::2]])
@pytest.mark.parametrize("classes", [5, 70])
def test_softmax_takes_any_layout_and_changes_nothing(example, layout, classes):
    logits, targets = rng.normal(size=(3000, classes)).astype(np.float32), np.arange(3000) % 5
    given = layout(logits)
    given.flags.writeable = False
    loss, grad = example("softmax").softmax_loss_and_grad(given, targets[:, None] * 1.0)
    p = np.exp(logits, dtype=float) / np.exp(logits, dtype=float).sum(1, keepdims=True)
    assert_allclose(loss, -np.log(p[range(3000), targets]).mean(), rtol=1e-14)
    assert_allclose(grad, (p - np.eye(classes)[targets]) / 3000, rtol=2e-7)
    assert grad.dtype == np.float32


def test_info_nce_keeps_the_digits_of_a_tiny_loss(example):
    loss, queries, keys = example("info_nce").nce_loss_and_grad(np.eye(2), np.eye(2), 1 / 40)
    assert_allclose(loss, math.exp(-40), rtol=1e-13)
    assert_allclose([queries, keys], 20 * loss * np.array([[[-1, 1], [1, -1]]] * 2), rtol=1e-13)


def test_cox_sorts_and_takes_any_offset(example):
    scores, times = rng.normal(size=30), rng.integers(1, 12, size=30)
    events, cox = np.arange(30) % 4 > 0, example("cox")
    hazards = (times >= times[:, None]) * np.exp(scores)
    shares = hazards / hazards.sum(1, keepdims=True)
    loss, grad = cox.cox_loss_and_grad(
        np.tile(scores + 900, 10**4), *np.tile([times, events], 10**4)
    )
    assert_allclose(loss - math.log(10**4), -np.log(shares.diagonal()[events]).mean(), rtol=1e-12)
    assert_allclose(grad[:30] * 10**4, (shares - np.eye(30))[events].mean(0), atol=1e-12)


@pytest.mark.parametrize(("name", "floor"), [("square", -np.inf), ("hinge", 0)])
def test_pair_sums_that_factor_take_a_large_batch(example, name, floor):
    scores, labels = np.round(rng.normal(size=40) * 64) / 64, np.arange(40) % 3 == 0
    margins = np.maximum(1 + scores[~labels] - scores[labels, None], floor)
    function = getattr(example("pairwise_auc"), f"{name}_loss_and_grad")
    loss, grad = function(np.tile(scores + 2**30, 10**4), np.tile(labels, 10**4))
    assert_allclose(loss, (margins**2).mean(), rtol=1e-13)
    assert_allclose(grad[:40][~labels] * 10**4, 2 * margins.sum(0) / margins.size, atol=1e-14)


def test_pairs_need_little_memory(example):
    scores, rows = rng.normal(size=4000), rng.normal(size=(4000, 4))
    pairs, contrast = example("pairwise_auc"), example("info_nce")
    tracemalloc.start()
    pairs.sigmoid_loss_and_grad(scores, np.arange(4000) % 2)
    contrast.nce_loss_and_grad(rows, rows, 0.5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 16e6  # one array of all pairs would take 128e6


LOGITS = np.zeros((2, 3))
BAD = [
    (np.zeros(3), [0], r"logits must have 2 dimensions \(B, classes\), but has shape \(3,\)"),
    (np.zeros((2, 0)), [0, 0], "logits is empty along classes"),
    (LOGITS + np.array([0, np.inf, 0]), [0, 0], "logits must be finite"),
    (LOGITS, [0, 1, 2], "logits and targets differ in length: 2 and 3"),
    (LOGITS, np.eye(2), r"targets must have shape \(n,\)"),
    (LOGITS, [0, 3], "targets must hold positions on classes: .* 0 to 2, .* out of range"),
    (LOGITS, [-1, 0], "targets .* out of range"),
    (LOGITS, [0, 1.5], "targets .* not whole"),
    (LOGITS, [0, np.nan], "targets .* not whole"),
]


@pytest.mark.parametrize("target", ["numpy", "torch", "jax"])
def test_bad_input_names_the_argument_and_the_cause(example, target):
    library = need_module(target)
    softmax, contrast = example("softmax", target), example("info_nce", target)
    array = library.tensor if target == "torch" else np.asarray
    for logits, targets, message in BAD:
        with pytest.raises(ValueError, match=message):
            softmax.softmax_loss(array(logits), array(targets))
    with pytest.raises(
        ValueError, match="queries and keys differ in length along features: 3 and 2"
    ):
        contrast.nce_loss(array(LOGITS), array(np.eye(2)), 1.0)


def test_an_axis_needs_an_argument_that_gives_its_length(tmp_path):
    body = """
        classes = d.axis("classes", index="k")
        d.export("my_loss", [s], [d.let("loss", batch.mean(s) / classes.size)])
    """
    outcome = derive("build", write_derivation(tmp_path, body), "--out", tmp_path)
    assert outcome.status == 2
    assert "mine.py:8" in outcome.err and "an array along 'classes'" in outcome.err
