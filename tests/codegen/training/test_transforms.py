"""PyTorch's transforms, tracers and compiler, in the ways that they combine."""

import io

import numpy as np
import pytest

from codegen.training import batches
from codegen.training.batches import assert_close
from support import need_module

torch = need_module("torch")
forward_ad = need_module("torch.autograd.forward_ad")
gaussian, kde, logistic = (batches.module(model, "torch") for model in batches.MODELS)
SCORES = torch.tensor(np.random.default_rng(0).normal(size=(3, 8)))
LABELS = torch.arange(8) % 2


def ours(scores, labels=LABELS, **options):
    return logistic.logistic_loss(scores, labels, **options)


def by_hand(scores, labels=LABELS):
    return torch.nn.functional.softplus((1 - 2 * labels) * scores).mean()


def compiled(function, **options):
    torch.compiler.reset()
    return torch.compile(function, backend="aot_eager", fullgraph=True, **options)


@pytest.mark.parametrize("name", ["grad", "jacfwd", "vmap"])
def test_compiled_transforms_give_the_derived_results_and_still_refuse(name):
    transform, point = getattr(torch.func, name), SCORES if name == "vmap" else SCORES[0]
    function = compiled(transform(ours))
    assert_close(function(point), transform(by_hand)(point))
    with pytest.raises(ValueError, match="scores must be finite"):
        function(point * torch.inf)


def test_linearize_gives_the_forward_derivative():
    change = torch.func.linearize(ours, SCORES[0])[1](SCORES[1])
    assert_close(change, torch.func.jvp(by_hand, (SCORES[0],), (SCORES[1],))[1])


def test_forward_mode_reaches_scores_that_also_require_a_gradient():
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(SCORES[0].clone().requires_grad_(), SCORES[1])
        change = forward_ad.unpack_dual(gaussian.log_roll_loss(dual, LABELS, 0.1)).tangent
    gradient = gaussian.log_roll_loss_and_grad(SCORES[0], LABELS, 0.1)[1]
    assert_close(change.detach(), gradient @ SCORES[1])


def test_vmap_takes_its_batches_together_and_refuses_a_bad_one():
    labels = torch.stack([LABELS, 1 - LABELS, 2 * LABELS - 1])
    with torch.profiler.profile() as profile:
        got = torch.vmap(ours, (None, 0))(SCORES[0], labels)
    assert_close(got, [by_hand(SCORES[0], 1 * (y > 0)) for y in labels])
    assert sum(event.name == "aten::log1p_" for event in profile.events()) < len(labels)
    with pytest.raises(ValueError, match="labels must be"):
        torch.vmap(ours)(SCORES, labels * torch.tensor([[1], [1], [3]]))


def test_an_array_that_changes_after_the_call_is_not_read_again():
    w, rows = torch.zeros(2, dtype=torch.float64, requires_grad=True), np.array([[1.0, 2.0]])
    probability = logistic.predict_proba(w, rows)
    rows *= -2
    assert torch.autograd.grad(probability.sum(), w)[0].tolist() == [0.25, 0.5]


def test_a_gradient_that_was_not_derived_is_refused_only_if_it_is_asked_for():
    scores, rate = SCORES[0].clone().requires_grad_(), torch.tensor(0.1, requires_grad=True)
    (got,) = torch.autograd.grad(gaussian.roll_loss(scores, LABELS, rate), scores)
    assert_close(got, gaussian.roll_loss_and_grad(SCORES[0], LABELS, rate.item())[1])
    inner = torch.func.grad(gaussian.roll_loss)
    with pytest.raises(NotImplementedError, match="no derived gradient in fpr"):
        torch.func.grad(lambda fpr: inner(SCORES[0], LABELS, fpr)[0])(rate.detach())


@pytest.mark.parametrize("reduction", ["sum", "none"])
def test_one_graph_serves_every_size(reduction):
    function = compiled(lambda s, y: ours(s, y, reduction=reduction).sum(), dynamic=True)
    for k, size in enumerate((5, 8, 6)):
        with torch.compiler.set_stance("fail_on_recompile" if k else "default"):
            got = function(SCORES[0, :size].clone(), LABELS[:size].clone())
        assert_close(got, size * by_hand(SCORES[0, :size], LABELS[:size]))


def test_one_graph_serves_every_rate_and_refuses_a_bad_one():
    function = compiled(gaussian.roll_loss)
    for k, fpr in enumerate((0.1, 0.2, 0.3, 1 - 1e-12)):
        with torch.compiler.set_stance("fail_on_recompile" if k > 1 else "default"):
            got = function(SCORES[0], LABELS, fpr)
        assert_close(got, gaussian.roll_loss(SCORES[0], LABELS, fpr))
    with pytest.raises(ValueError, match="fpr must be below 1"):
        function(SCORES[0], LABELS, 5.0)


@pytest.mark.parametrize("strict", [False, True])
def test_an_exported_program_takes_any_size_and_keeps_its_checks(strict):
    class Losses(torch.nn.Module):
        def forward(self, s, y):
            return ours(s, y) + gaussian.roll_loss(s, y, 0.1) + kde.roll_loss(s, y, 0.1, 1.0, 1.0)

    size, file = torch.export.Dim.DYNAMIC, io.BytesIO()
    given, shapes = (SCORES[0].clone(), LABELS), ({0: size}, {0: size})
    torch.export.save(
        torch.export.export(Losses(), given, dynamic_shapes=shapes, strict=strict), file
    )
    program = torch.export.load(file).module()
    assert_close(program(SCORES[1, :6], LABELS[:6]), Losses()(SCORES[1, :6], LABELS[:6]))
    with pytest.raises(ValueError, match="class is absent"):
        program(SCORES[1], 0 * LABELS)


def test_an_exported_program_keeps_the_derived_gradient():
    """At 0, autograd's own slope of the stable form would be twice as large."""

    class Loss(torch.nn.Module):
        def forward(self, s):
            return ours(s, LABELS.tolist())

    scores = torch.zeros(8, dtype=torch.float64, requires_grad=True)
    torch.export.export(Loss(), (SCORES[0],)).module()(scores).backward()
    assert scores.grad.tolist() == [1 / 16, -1 / 16] * 4


def test_dynamo_records_only_operators():
    """PyTorch caches such a graph whole. Others may reuse a backward pass that spoils its input."""
    graphs = []
    torch.compiler.reset()
    function = torch.compile(gaussian.roll_loss, backend=lambda x, _: graphs.append(x) or x)
    assert_close(function(SCORES[0], [0, 1] * 4, 0.1), gaussian.roll_loss(SCORES[0], LABELS, 0.1))
    (graph,) = graphs
    assert "torch.ops.roll_derive.gaussian_roll_" in graph.code and "_attached" not in graph.code


def test_the_backward_pass_keeps_only_the_gradient():
    kept, scores = [], SCORES[0].clone().requires_grad_()
    with torch.autograd.graph.saved_tensors_hooks(lambda x: kept.append(x) or x, lambda x: x):
        gaussian.log_roll_loss(scores, LABELS, 0.1).backward()
    assert [x.tolist() for x in kept] == [scores.grad.tolist()]
