"""PyTorch works float32 arrays out in float32, but only where that is safe."""

import numpy as np
import pytest

from codegen.training import batches
from derive.authoring.loading import load
from derive.calculus.worksheet import Worksheet
from derive.codegen.passes.lower import Lowering
from derive.codegen.training.precision import float32_part
from derive.verify.verifier import Verifier
from support import ROOT, derive, import_file, need_module, write_derivation

torch = need_module("torch")
logistic = batches.module("logistic_regression", "torch")
EPS = float(np.finfo(np.float32).eps)


@pytest.mark.parametrize(
    ("loss", "part"),
    [
        ("batch.mean(exp(s) - t * s)", ""),
        ("batch.mean(Max(0, 1 - y * s) ** 2) / 2", "all"),
        ("batch.mean(s**2 + exp(-Abs(t)))", "all"),
        ("batch.mean(t * sigmoid(s) ** 2)", "all"),
        ("batch.mean(t * s**2)", ""),
        ("batch.mean(-sigmoid(-y * s) ** 2.5 * log(sigmoid(y * s)))", "all"),
        ("batch.mean((s - batch.mean(s)) ** 2) + batch.mean(t) ** 2", "arrays"),
        ("batch.mean((1 + t**2) ** Abs(s))", ""),
        ("batch.mean(t * exp(s))", ""),
        ("batch.mean(s / (t**2 + exp(-s**2)))", ""),
        ("batch.mean(exp(s) - 1 - s + t)", ""),
        ("batch.mean(sqrt(1 + s**2) - 1)", ""),
        ("batch.mean(tanh(s) - s)", ""),
        ("batch.mean(t * log(cosh(s) + exp(-t**2)))", ""),
        ("batch.mean(sin(s))", ""),
        ("batch.mean(s**2) - batch.mean(t) ** 2", ""),
        ("batch.mean((s - batch.mean(s)) ** 4)", ""),
    ],
)
def test_what_may_cancel_stays_in_float64(loss, part, tmp_path):
    body = f't = batch.column("t")\nd.export("f", [s, t, y], [d.let("loss", {loss})])'
    sheet = Verifier(load(str(write_derivation(tmp_path, body))).derivation).sheet
    assert list(map(float32_part, Lowering(sheet).programs)) == [part]


def test_the_softmax_loss_and_its_gradient_stay_in_float32():
    sheet = Worksheet(load(str(ROOT / "docs/examples/softmax.py")).derivation)
    parts = {program.export.name: float32_part(program) for program in Lowering(sheet).programs}
    assert parts["softmax_loss"] == parts["softmax_loss_and_grad"] == "all"


def both_ways(function, *arguments):
    """The results in float32, and those for the same numbers in float64."""
    narrow = [torch.tensor(np.float32(x)) if np.ndim(x) else x for x in arguments]
    wide = [x.double() if torch.is_tensor(x) else x for x in narrow]
    return [[x.numpy() for x in function(*given)] for given in (narrow, wide)]


@pytest.mark.parametrize("scale", [1e-30, 1e-3, 1, 10, 100, 1e30])
def test_the_logistic_loss_keeps_its_digits_at_any_scale(scale):
    scores, labels = batches.batch(40_000)
    got, wanted = both_ways(logistic.logistic_loss_and_grad, scale * scores, labels)
    assert all(x.dtype == np.float32 for x in got)
    for pair in zip(got, wanted, strict=True):
        np.testing.assert_allclose(*pair, rtol=6 * EPS, atol=2.0**-126)
    if scale == 1:
        assert not np.array_equal(got[1], np.float32(wanted[1])), "float64 was used"
        plain = batches.module("logistic_regression").logistic_loss_and_grad
        for pair in zip(wanted, plain(np.float64(np.float32(scores)), labels), strict=True):
            batches.assert_close(*pair, 1e-15)


@pytest.mark.parametrize(("shift", "power"), [(0, 1.5), (0, 1 + 1e-12), (-200, 1.5), (175, 1.5)])
def test_numbers_and_overflow_on_the_way(built, shift, power):
    scores, noise = batches.batch(5000)[0], batches.batch(5000, seed=1)[0]
    function = built("columns", "torch").tweedie_loss_and_grad
    got, wanted = both_ways(function, scores + shift, np.exp(-80 * (shift < 0) + noise), power)
    for pair in zip(got, wanted, strict=True):
        batches.assert_close(*pair, 6 * EPS)


def test_terms_that_read_no_column(tmp_path):
    path = write_derivation(tmp_path, 'd.export("mean_loss", [s], [d.let("m", batch.mean(s))])')
    assert derive("build", path, "--out", tmp_path, "--target=torch", "--strict").status == 0
    scores = torch.ones(5000, requires_grad=True)
    module = import_file(tmp_path / "generated/mine_torch.py")
    module.mean_loss(scores, reduction="none").sum().backward()
    assert (scores.grad == 1).all()


def test_bad_input_is_refused_in_float32_too():
    scores, labels = map(torch.tensor, batches.batch(5000))
    scores[4321] = torch.nan
    with pytest.raises(ValueError, match="scores must be finite"):
        logistic.logistic_loss(scores.float(), labels)
