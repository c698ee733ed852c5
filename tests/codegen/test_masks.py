"""Code for conditions, ignored targets, masked logits and stop_gradient."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

from codegen.lowered import module_of
from codegen.memory import peak_bytes
from derive.authoring.derivation import record_of
from support import ROOT, derive, need_module
from symbols import SYMBOLS

TARGETS = [
    "numpy",
    *(pytest.param(x, marks=pytest.mark.thorough) for x in ("torch", "jax", "numba")),
]
rng = np.random.default_rng(0)


def module(code, target="numpy"):
    need_module(target)
    names = {}
    exec(SYMBOLS + code, names)
    return module_of(record_of(names["d"]), target)


def loss_of(formula, arguments, before=""):
    code = f"{before}\nd.export('f_loss', [{arguments}], [d.let('loss', {formula})])"
    return module(code).f_loss_and_grad


def tokens(shape=(2, 4, 6)):
    """With a masked word, padding, and a row of it that is all masked."""
    logits, targets = rng.normal(size=shape), rng.integers(shape[-1] - 1, size=shape[:-1])
    logits[..., -1] = logits[0, -1] = -np.inf
    targets[0, -2:] = -100
    return logits, targets


def by_hand(logits, targets):
    present, gradient = targets != -100, np.zeros(logits.shape)
    weights = np.exp(logits[present], dtype=float)
    p = weights / weights.sum(1, keepdims=True)
    chosen = np.arange(p.shape[1]) == targets[present][:, None]
    gradient[present] = (p - chosen) / present.sum()
    return -np.log(p[chosen]).mean(), gradient


def changed(array, place, entry):
    array = array.copy()
    array[place] = entry
    return array


@pytest.mark.parametrize("target", TARGETS)
def test_token_cross_entropy_and_its_refusals(example, target):
    need_module(target)
    function, (z, y) = example("token_cross_entropy", target).token_loss_and_grad, tokens()
    for got, wanted in zip(function(z, y), by_hand(z, y), strict=True):
        assert_allclose(got, wanted, rtol=1e-5 if target == "jax" else 1e-13)
    for logits, targets, message in [
        (z, changed(y, (1, 0), 5), "in loss, targets picks a masked entry of logits"),
        (z, changed(y, (0, 3), 0), "in p, a row of logits along words is all masked"),
        (changed(z, (0, 3, 0), np.nan), y, "logits must be finite or -inf"),
        (changed(z, (1, 1, 1), np.inf), y, "logits must be finite or -inf"),
        (z, changed(y, (1, 0), -1), "or -100 to be ignored.* out of range"),
        (z, y + 0.5, "targets .* not whole"),
        (z, y.ravel(), r"targets must have 2 dimensions \(B, time\)"),
        (z, y[:, 1:], "differ in length along time: 4 and 3"),
        (z, np.full_like(y, -100), "undefined"),
    ]:
        with pytest.raises(ValueError, match=message):
            function(logits, targets)


def test_numpy_makes_no_copy_of_a_slice_of_logits(example):
    z, y = tokens((2, 301, 4000))
    z, y = z.astype(np.float32)[:, 1:], y[:, 1:]
    function = example("token_cross_entropy").token_loss_and_grad
    tracemalloc.start()
    loss, gradient = function(z, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * z.nbytes
    assert_allclose(loss, (wanted := by_hand(z, y))[0], rtol=1e-13)
    assert_allclose(gradient, wanted[1], rtol=2e-7)


@pytest.mark.thorough
def test_pytorch_makes_no_copy_of_the_logits_but_the_gradient(example):
    torch = need_module("torch")
    loss, (z, y) = example("token_cross_entropy", "torch").token_loss, tokens((1, 600, 16_000))
    logits = torch.tensor(z, dtype=torch.float32, requires_grad=True)
    assert peak_bytes(lambda: (3 * loss(logits, y)).backward()) < 1.5 * logits.nbytes
    assert_allclose(logits.grad, 3 * by_hand(z, y)[1], rtol=1e-5)
    pair = logits.detach()[0, :200].reshape(2, 100, -1)[:, 1:], y[0, :200].reshape(2, 100)[:, 1:]
    assert_allclose(loss(*pair), by_hand(pair[0].numpy(), pair[1])[0], rtol=1e-6)


@pytest.mark.thorough
def test_pytorch_scales_no_gradient_in_place_that_is_still_needed(example, monkeypatch):
    torch = need_module("torch")
    made, (z, y) = example("token_cross_entropy", "torch"), tokens()
    monkeypatch.setattr(made, "_LARGE_GRADIENT", 0)
    logits, wanted = torch.tensor(z, requires_grad=True), by_hand(z, y)[1]
    loss = 3 * made.token_loss(logits, y)
    for keep in (True, False):
        assert_allclose(torch.autograd.grad(loss, logits, retain_graph=keep)[0], 3 * wanted)
    with torch.autograd.graph.save_on_cpu():
        loss = 3 * made.token_loss(logits, y)
    for keep in (True, True, False):
        assert_allclose(torch.autograd.grad(loss, logits, retain_graph=keep)[0], 3 * wanted)
    loss, held = made.token_loss_and_grad(logits, y)
    (3 * loss).backward()
    assert_allclose(held.detach(), wanted)
    weights = torch.tensor([1.0, 2.0], dtype=torch.float64)
    (both,) = torch.autograd.grad(
        made.token_loss(logits, y), logits, weights, is_grads_batched=True
    )
    assert_allclose(both, [wanted, 2 * wanted])
    assert_allclose(torch.func.grad(made.token_loss)(logits, y).detach(), wanted)


def test_a_term_that_is_left_out_may_be_nan():
    function = loss_of("B.mean(log(s) / u, where=(s > 0) & Ne(u, 0))", "s, u")
    loss, gradient = function([-1, 0, np.e, 5], [1, 1, 2, 0])
    assert_allclose([loss, *gradient], [0.5, 0, 0, 0.5 / np.e, 0])
    with pytest.raises(ValueError, match="in loss, a mean over B has no term"):
        function([-1, 2], [1, 0])


def test_a_padded_row_of_zeros_gets_no_nan_through_its_norm():
    pairs = "B.sum(J.sum(tanh(K.sum(v * v[J])), where=u[J] > 0), where=u > 0)"
    function = loss_of(pairs, "Z, u", "v = d.let('v', Z / sqrt(K.sum(Z**2)))")
    padded, plain = (
        function([[1, 2], [0, 0], [3, 1]], [1, 0, 1]),
        function([[1, 2], [3, 1]], [1, 1]),
    )
    assert_allclose(padded[1], np.insert(plain[1], 1, 0, axis=0))


def test_nor_does_a_row_that_a_mask_of_pairs_leaves_out_of_all():
    before = "M = d.array('M', [B, J]); v = d.let('v', Z / sqrt(K.sum(Z**2)))"
    function = loss_of("B.sum(J.sum(tanh(K.sum(v * v[J])), where=M))", "Z, M", before)
    padded = function([[1, 2], [0, 0], [3, 1]], np.outer([1, 0, 1], [1, 0, 1]))
    plain = function([[1, 2], [3, 1]], np.ones((2, 2)))
    assert_allclose(padded[1], np.insert(plain[1], 1, 0, axis=0))


def test_only_a_maximum_that_counts_needs_a_term():
    before = "w = d.array('w', [B, K]); top = d.let('top', K.max(Z, where=w))"
    arguments = [[1, 5], [2, 3]], np.array([[True, False], [False, False]])
    loss, gradient = loss_of("B.sum(top, where=y)", "Z, w, y", before)(*arguments, [1, 0])
    assert (loss, gradient.tolist()) == (1, [[1, 0], [0, 0]])
    with pytest.raises(ValueError, match="in top, a maximum over K has no term"):
        loss_of("B.sum(top, where=y)", "Z, w, y", before)(*arguments, [1, 1])


def test_an_ignored_choice_is_no_position():
    before = "g = d.choice('g', [B], K, ignore=1)"
    loss, gradient = loss_of("B.sum(b[g], where=g.present)", "b, g", before)([3, 4, 5], [2, 1, 2])
    assert (loss, gradient.tolist()) == (10, [0, 0, 2])
    with pytest.raises(ValueError, match=r"ignored 1, outside where=g\.present"):
        loss_of("B.sum(b[g])", "b, g", before)([3, 4, 5], [2, 1, 2])


def test_the_entropy_of_masked_logits():
    before = "V = d.array('V', [K], masked=True); P = d.let('P', exp(V) / K.sum(exp(V)))"
    loss, gradient = loss_of("-K.sum(P * log(P))", "V", before)([7, -np.inf, 7])
    assert_allclose([loss, *gradient], [np.log(2), 0, 0, 0], atol=1e-16)


@pytest.mark.thorough
def test_compare_finds_padding_that_is_counted(tmp_path):
    need_module("torch")
    (path := tmp_path / "theirs.py").write_text(
        "from torch.nn.functional import cross_entropy\n"
        "def f(logits, targets):\n"
        "    return cross_entropy(logits.mT, targets, reduction='none').mean()\n"
    )
    export = f"{ROOT}/docs/examples/token_cross_entropy.py.token_loss"
    outcome = derive("compare", f"{path}:f", "--with", export)
    assert outcome.status == 1 and "-100" in outcome.out, outcome.out


HELD = """
loss = d.let("loss", B.sum(s**3 * stop_gradient(s))); grad = d.diff("grad", loss, s)
d.export("f_loss", [s], [loss]); d.export("f_loss_hvp", [s, u], [d.diff("hvp", grad, s, along=u)])
"""


@pytest.mark.thorough
@pytest.mark.parametrize("target", ["torch", "jax"])
def test_every_mode_of_a_framework_holds_what_is_stopped(target):
    library, loss = need_module(target), module(HELD, target).f_loss
    array, modes = (library.tensor, library.func) if target == "torch" else (np.float32, library)
    s, along = array([1.0, 2.0]), array([1.0, -1.0])
    assert_allclose(modes.grad(loss)(s), [3, 24])
    assert_allclose(modes.jvp(loss, (s,), (along,))[1], -21)
    assert_allclose(modes.jvp(modes.grad(loss), (s,), (along,))[1], [6, -24])


@pytest.mark.thorough
@pytest.mark.parametrize("name", ["token_cross_entropy", "grpo"])
def test_an_example_builds_and_its_section_is_read_back(name, tmp_path):
    path = ROOT / f"docs/examples/{name}.py"
    for command in (
        ("build", path, "--out", tmp_path),
        ("audit", tmp_path / f"tex/{name}.tex", "--against", path),
    ):
        assert (outcome := derive(*command)).status == 0, outcome.out
