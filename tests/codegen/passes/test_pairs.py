"""Sums over pairs that visit no pairs are as accurate as those that visit every one."""

import numpy as np
import pytest

from codegen.everyday import record
from codegen.lowered import lowering_of, module_of
from derive.codegen import ir
from support import need_module

RNG = np.random.default_rng(0)
SCORES, LABELS = RNG.normal(size=40), np.arange(40) % 3 == 0
WEIGHTS, TIMES = RNG.random(40), RNG.integers(9, size=40) * 1.0
SCORES[[1, 2, 5]], WEIGHTS[[1, 2, 5]] = [-1e9, 1e9, -1e30], [0, 0, 0]
GAPS, BOTH = SCORES - SCORES[:, None], WEIGHTS * WEIGHTS[:, None]
with np.errstate(over="ignore"):
    GROWTH = np.where(BOTH > 0, np.exp(GAPS), 0)

SUMS = {
    "(s[J] - s)**2": GAPS**2,
    "(s[J] - s)**3 * (t[J] - t)**2": GAPS**3 * (TIMES - TIMES[:, None]) ** 2,
    "Max(0, 1 + s[J] - s)**3": np.maximum(0, 1 + GAPS) ** 3,
    "Abs(s[J] - s) * (t[J] - t)**2": abs(GAPS) * (TIMES - TIMES[:, None]) ** 2,
    "when(t[J] >= t, (s[J] - s)**2 * exp(t[J] - t))": (
        (TIMES[:, None] <= TIMES) * GAPS**2 * np.exp(TIMES - TIMES[:, None])
    ),
    "Heaviside(t[J] - t) * s[J]**2": np.heaviside(TIMES - TIMES[:, None], 0.5) * SCORES**2,
    "exp(s[J] - s)": GROWTH,
}


def has_pairs(derivation):
    steps = ir.walk(lowering_of(derivation).programs[0].steps)
    return any(sum(map(ir.is_batch, x.axes)) > 1 for step in steps for x in step.targets)


@pytest.mark.parametrize("term", SUMS)
def test_entries_of_weight_zero_have_no_say(term):
    derivation = record("s, t, w", f"B.sum(J.sum(w * w[J] * {term}))")
    got = module_of(derivation).f_loss(SCORES, TIMES, WEIGHTS)
    assert got == pytest.approx((BOTH * SUMS[term]).sum(), rel=1e-12, abs=1e-10)
    assert not has_pairs(derivation)


@pytest.mark.parametrize("target", ["numpy", pytest.param("numba", marks=pytest.mark.thorough)])
def test_padding_beyond_a_hinge_has_no_say(target):
    need_module(target)
    module = module_of(record("s, y", "pos.mean(neg.mean(Max(0, 1 - s + s[J])**2))"), target)
    loss, grad = module.f_loss_and_grad([0.3, 0.9, 0.1, 0.4, -1e30, 1e9], [1, 1, 0, 0, 0, 1])
    assert loss == pytest.approx(2.14 / 9, rel=1e-14)
    np.testing.assert_allclose(grad * 9, [-3.8, -1.4, 2.0, 3.2, 0, 0], rtol=1e-14)


def test_a_hinge_that_is_barely_violated_keeps_its_digits():
    module = module_of(record("s, y", "pos.sum(neg.sum(Max(0, s[J] - s)**2))"))
    assert module.f_loss([5, 5 + 2.0**-40, -3, 1], [1, 0, 0, 0]) == 2.0**-80


def test_a_sample_that_is_left_out_cannot_swamp_the_others():
    derivation = record("s", "B.sum(log(1 + J.sum((1 - delta(B, J)) * s[J]**2)))")
    wanted = np.log(1 + 5) + 2 * np.log(1e18)
    assert module_of(derivation).f_loss([1e9, 1, 2]) == pytest.approx(wanted, rel=1e-14)
    assert not has_pairs(derivation)
