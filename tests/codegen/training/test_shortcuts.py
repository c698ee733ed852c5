"""Eager PyTorch's shortcuts give what the general code gives."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose

from codegen.lowered import module_of
from codegen.training import batches
from derive.authoring.loading import load
from support import ROOT, need_module, write_derivation

torch = need_module("torch")
gaussian = batches.module("gaussian_roll", "torch")
SCORES, LABELS = map(torch.tensor, batches.batch())

ON_MOMENTS = """
r = d.given("r", Interval(0, 4))
mean = d.let("mean", batch.mean(s))
spread = d.let("spread", sqrt(batch.mean((s - mean) ** 2)))
parts = atan(mean / (1 + r)) + Max(mean, r) + log(Phi(mean)) * exp(-spread) + spread**r
d.export("f_loss", [s, r], [d.let("f", parts)])
inside = (log(Phi(mean)) > -1) & (spread > r)
d.export("g_loss", [s, r], [d.let("g", Piecewise((spread, inside), (mean, True)))])
"""


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1, 1e4), (1e-30, 0), (1e30, 1e31)])
@pytest.mark.parametrize("name", ["roll_loss_and_grad", "log_roll_loss_and_grad"])
def test_floats_stand_for_single_numbers(name, scale, offset, dtype, monkeypatch):
    scores = (SCORES * scale + offset).to(dtype)
    got = getattr(gaussian, name)(scores, LABELS, 0.1)
    monkeypatch.setattr(gaussian, "_is_known", lambda x: False)
    for own, wanted in zip(got, getattr(gaussian, name)(scores, LABELS, 0.1), strict=True):
        assert own.dtype == dtype
        batches.assert_close(own, wanted, 20 * torch.finfo(dtype).eps)


@pytest.mark.thorough
def test_floats_and_tensors_mix_in_a_user_s_formula(tmp_path):
    record = load(str(write_derivation(tmp_path, ON_MOMENTS))).derivation
    ours, plain = (module_of(record, target) for target in ("torch", "numpy"))
    assert "_reading_numbers" in vars(ours)
    for name, (shift, r) in product("fg", [(0.0, 0.5), (-2.0, 0.5), (5.0, 3.0)]):
        got, wanted = (vars(x)[f"{name}_loss_and_grad"](SCORES + shift, r) for x in (ours, plain))
        for own, other in zip(got, wanted, strict=True):
            batches.assert_close(own, other)


@pytest.fixture(scope="module")
def softmax():
    return module_of(load(str(ROOT / "docs/examples/softmax.py")).derivation, "torch")


@pytest.mark.parametrize("shape", [(40, 3), (5, 2500)], ids=["short", "long"])
def test_rows_of_any_length_keep_a_small_loss_s_digits(softmax, shape):
    logits = np.random.default_rng(0).normal(size=shape)
    targets = np.linspace(0, shape[1] - 1, shape[0]).astype(int)
    logits[range(shape[0]), targets] = 50
    others = np.where(logits < 50, np.exp(logits - 50), 0)
    wanted = others.copy()
    wanted[range(shape[0]), targets] = -others.sum(1)
    loss, gradient = softmax.softmax_loss_and_grad(torch.tensor(logits), torch.tensor(targets))
    assert_allclose(loss, others.sum(1).mean(), rtol=1e-13)
    assert_allclose(gradient, wanted / shape[0], rtol=1e-13)
    assert gradient.is_contiguous()


def test_a_long_row_may_have_its_peak_in_a_light_stretch(softmax):
    logits = torch.full((1, 4096), -0.25, dtype=torch.float64)
    logits[0, 256:512], logits[0, 300] = -30, 0
    targets = torch.tensor([300])
    wanted = torch.nn.functional.cross_entropy(logits, targets)
    assert_allclose(softmax.softmax_loss(logits, targets), wanted, rtol=1e-14)
