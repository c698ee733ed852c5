"""Users' losses of every kind train as the same losses do when written by hand."""

import inspect
import re
from functools import partial

import numpy as np
import pytest

from codegen.training.batches import assert_close
from support import ROOT, derive, need_module

torch = need_module("torch")
by_hand = need_module("codegen.training.by_hand")
KINDS = by_hand.KINDS
MEANS = [name for name, kind in KINDS.items() if kind.has_terms]


def assert_all_close(got, wanted, tolerance=1e-12):
    for pair in zip(got, wanted, strict=True):
        assert_close(*pair, tolerance)


@pytest.fixture
def loss(built):
    return lambda name: getattr(built(KINDS[name].model, "torch"), name)


@pytest.mark.parametrize("name", KINDS)
def test_autograd(name, loss):
    kind, function = KINDS[name], loss(name)
    assert_all_close(kind.outcome(function), kind.expected())
    assert ("reduction" in inspect.signature(function).parameters) == kind.has_terms


@pytest.mark.parametrize("name", MEANS)
def test_reductions(name, loss):
    kind, function = KINDS[name], loss(name)
    terms = kind.outcome(lambda *x: function(*x, reduction="none"))
    assert_all_close(terms, kind.outcome(kind.by_hand))
    total = kind.outcome(lambda *x: function(*x, reduction="sum"))
    assert_all_close(total, kind.outcome(lambda *x: kind.by_hand(*x).sum()))
    with pytest.raises(ValueError, match="reduction must be"):
        function(*kind.tensors(), reduction="batchmean")


@pytest.mark.parametrize("name", KINDS)
def test_float32(name, loss):
    kind, function = KINDS[name], loss(name)
    got = kind.outcome(
        lambda *xs: function(*(x.float() if x.is_floating_point() else x for x in xs))
    )
    assert got[0].dtype == torch.float32
    assert_all_close(got, kind.expected(), 1e-5)


@pytest.mark.parametrize("name", ["preference_loss", "heads_loss", "huber_loss"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_large_batch_of_one_column_matrices(name, dtype, built):
    kind, rng = KINDS[name], np.random.default_rng(0)
    drawn = (
        rng.normal(size=(40_000, 1)).astype(dtype) if np.ndim(x) else x for x in kind.arguments
    )
    kind = kind._replace(arguments=tuple(drawn), trained=kind.trained[:2])
    got = kind.outcome(getattr(built(kind.model, "torch"), name))
    assert_all_close(got, kind.expected(), 20 * np.finfo(dtype).eps)


@pytest.mark.parametrize("name", KINDS)
def test_transforms(name, built):
    kind = KINDS[name]
    function, (first, *others) = getattr(built(kind.model, "torch"), name), kind.tensors()
    reference = (lambda *x: kind.by_hand(*x).mean()) if kind.has_terms else kind.by_hand
    stacked, others = torch.stack([first, first / 2]).detach(), [x.detach() for x in others]
    for transform in (torch.func.jacrev, torch.func.jacfwd):
        got = torch.vmap(lambda x, t=transform: t(function, kind.trained)(x, *others))(stacked)
        wanted = torch.func.jacrev(reference, kind.trained)(stacked[1], *others)
        assert_all_close([x[1] for x in got], wanted)


@pytest.mark.parametrize("name", ["preference_loss", "divergence", "probabilities", "fit_loss"])
def test_tracing_and_meta_tensors(name, built):
    kind = KINDS[name]
    function, wanted = getattr(built(kind.model, "torch"), name), kind.expected()
    compiled = torch.compile(function, backend="aot_eager", fullgraph=True)
    assert_all_close(kind.outcome(compiled), wanted)
    if kind.has_terms:
        total = torch.compile(partial(function, reduction="sum"), backend="eager", fullgraph=True)
        assert_close(total(*kind.tensors()).detach(), wanted[0] * by_hand.SIZE)
    empty = [x.detach().to("meta").requires_grad_(x.requires_grad) for x in kind.tensors()]
    result = function(*empty)
    gradients = torch.autograd.grad(result.sum(), [empty[k] for k in kind.trained])
    assert [x.shape for x in (result, *gradients)] == [x.shape for x in wanted]


def test_an_argument_without_a_gradient_is_refused_by_naming_wrt(built):
    mean, log_var, target = KINDS["heads_loss"].tensors()
    for reduction in ("mean", "none"):
        value = built("columns", "torch").heads_loss(
            mean, log_var, target.requires_grad_(), reduction=reduction
        )
        with pytest.raises(NotImplementedError, match=r"heads_loss has no .* in target.*wrt="):
            value.sum().backward()


@pytest.mark.thorough
def test_a_build_checks_and_keeps_the_private_derivatives(tmp_path):
    file = ROOT / "tests/codegen/training/losses/indexed.py"
    only = "--only=probabilities", "--only=softmax_loss"
    outcome = derive("build", file, *only, "--out", tmp_path, "--target=torch")
    assert outcome.status == 0 and "goes without" not in outcome.out, outcome.out
    for name in ("_probabilities_pull_logits", "_softmax_loss_terms_slopes"):
        assert re.search(rf"ok +{name}\(\) +torch code: checked", outcome.out)


def in_jax(kind, function):
    """As `Kind.outcome`, under jit."""
    jax = need_module("jax")

    def total(*arguments):
        result = function(*arguments)
        return (result * by_hand.weights(result.shape)).sum(), result

    with jax.enable_x64(True), jax.numpy_dtype_promotion("strict"), jax.debug_nans(True):
        gradients, result = jax.jit(jax.grad(total, kind.trained, has_aux=True))(*kind.arguments)
        return [np.asarray(x) for x in (result, *gradients)]


@pytest.mark.thorough
@pytest.mark.parametrize("name", KINDS)
def test_jax(name, built):
    kind = KINDS[name]
    function = getattr(built(kind.model, "jax"), name)
    assert_all_close(in_jax(kind, function), kind.expected())
    if kind.has_terms:
        terms = in_jax(kind, lambda *x: function(*x, reduction="none"))
        assert_all_close(terms, kind.outcome(kind.by_hand))


@pytest.mark.thorough
@pytest.mark.parametrize("name", sorted(KINDS.keys() - {"cox_loss"}))
def test_jax_exports_a_gradient_for_any_number_of_samples(name, built):
    jax, kind = need_module("jax"), KINDS[name]
    function, (n,) = getattr(built(kind.model, "jax"), name), jax.export.symbolic_shape("n")
    shapes = [
        jax.ShapeDtypeStruct([n if k == by_hand.SIZE else k for k in x.shape], x.dtype)
        for x in map(jax.numpy.asarray, kind.arguments)
    ]
    exported = jax.export.export(jax.jit(jax.grad(lambda *x: function(*x).sum())))(*shapes)
    assert exported.out_avals[0].shape == shapes[0].shape
