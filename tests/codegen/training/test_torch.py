"""The built-in PyTorch modules, as a training loop meets them."""

from unittest.mock import patch

import numpy as np
import pytest
from sympy import Interval, acosh, atanh, erf, exp

from codegen.lowered import module_of
from codegen.training import batches
from codegen.training.batches import FUNCTIONS, LOSSES, assert_close, parts
from derive import Derivation
from derive.authoring.derivation import record_of
from support import need_module

torch = need_module("torch")
make_fx = need_module("torch.fx.experimental.proxy_tensor").make_fx
FakeTensorMode = need_module("torch._subclasses.fake_tensor").FakeTensorMode
checkpoint = need_module("torch.utils.checkpoint").checkpoint
gaussian, kde, logistic = (batches.module(model, "torch") for model in batches.MODELS)


def tensors(values):
    return batches.converted(values, torch.tensor)


def loss_of_first(model, name, **options):
    """A function of its first argument alone, a point, and NumPy's value and gradient there."""
    values = batches.arguments(model, name) | options
    first, *others = tensors(values).items()
    function = getattr(batches.module(model, "torch"), name)
    wanted = batches.expected(model, f"{name}_and_grad", values)
    return (lambda x: function(x, **dict(others))), first[1].requires_grad_(), wanted


def batch(dtype=torch.float64, size=24):
    scores, labels = batches.batch(size)
    return torch.tensor(scores).to(dtype).requires_grad_(), torch.tensor(labels)


@pytest.mark.parametrize(("model", "name"), FUNCTIONS)
def test_tensors_never_go_through_numpy(model, name):
    module, values = batches.module(model, "torch"), batches.arguments(model, name)
    with patch.object(torch.Tensor, "numpy", side_effect=AssertionError("left its device")):
        results = parts(getattr(module, name)(**tensors(values)))
    for got, wanted in zip(results, batches.expected(model, name, values), strict=True):
        assert_close(got, wanted)


@pytest.mark.parametrize(("model", "name"), FUNCTIONS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16])
def test_meta_tensors_give_the_real_shapes_and_dtypes(model, name, dtype):
    function = getattr(batches.module(model, "torch"), name)

    def on(device):
        def convert(x):
            return torch.tensor(x).to(device, dtype if x.dtype == float else None)

        return parts(function(**batches.converted(batches.arguments(model, name), convert)))

    for meta, real in zip(on("meta"), on("cpu"), strict=True):
        assert (meta.is_meta, meta.shape, meta.dtype) == (True, real.shape, real.dtype)


@pytest.mark.parametrize(("model", "name"), LOSSES)
def test_autograd_gets_the_derived_gradient(model, name):
    loss, point, (value, gradient) = loss_of_first(model, name)
    assert_close(loss(point).detach(), value)
    assert_close(torch.autograd.grad(3 * loss(point), point)[0], 3 * gradient)
    assert torch.autograd.gradcheck(loss, point, fast_mode=True)


@pytest.mark.parametrize("name", ["roll_loss", "aoc_loss"])
@pytest.mark.parametrize("floor", [0.0, 0.9])
def test_second_derivatives_are_right(name, floor):
    loss, point, _ = loss_of_first("gaussian_roll", name, sigma_floor=floor)
    assert torch.autograd.gradgradcheck(lambda x: loss(x) ** 2, point, fast_mode=True)
    values = batches.arguments("gaussian_roll", f"{name}_hvp") | {"sigma_floor": floor}
    product = torch.autograd.functional.hvp(loss, point, torch.tensor(values["vector"]))[1]
    assert_close(product, batches.expected("gaussian_roll", f"{name}_hvp", values)[0])


@pytest.mark.parametrize(("model", "name"), LOSSES)
def test_the_first_derivative_that_was_not_derived_is_refused(model, name):
    loss, point, _ = loss_of_first(model, name)
    value = loss(point)
    seconds = [(model, name + end) for end in ("_hvp", "_hessian", "_hessian_diag")]
    for _ in range(2 if set(seconds) & set(FUNCTIONS) else 1):
        value = torch.autograd.grad(value, point, create_graph=True)[0].square().sum()
    with pytest.raises(NotImplementedError, match="has no derived"):
        value.backward()


def test_second_derivatives_survive_checkpointing():
    scores, labels = batch()

    def loss(x):
        return checkpoint(gaussian.aoc_loss, x, labels, use_reentrant=False) ** 2

    assert torch.autograd.gradgradcheck(loss, scores, fast_mode=True)


def test_gradients_in_other_arguments_are_refused():
    scores, labels = batch()
    rate = torch.tensor(0.1, requires_grad=True)
    with pytest.raises(NotImplementedError, match=r"wrt=.*pass fpr\.detach"):
        gaussian.roll_loss(scores, labels, rate).backward()
    total = gaussian.aoc_loss(scores, labels) + gaussian.threshold(scores, labels, 0.1)
    with pytest.raises(NotImplementedError, match="threshold has no derived gradient in scores"):
        total.backward()


@pytest.mark.parametrize(("model", "name"), LOSSES)
def test_function_transforms(model, name):
    loss, point, (_, gradient) = loss_of_first(model, name)
    point = point.detach()
    stacked = torch.stack([2 * point, point], 1)
    assert_close(torch.func.vmap(torch.func.grad(loss), 1)(stacked)[1], gradient)
    assert_close(torch.func.grad(lambda x: torch.vmap(loss, 1)(x)[1])(stacked)[:, 1], gradient)
    assert_close(torch.func.jacrev(loss)(point), gradient)
    assert_close(torch.func.jacfwd(loss)(point), gradient)


@pytest.mark.parametrize(
    ("outer", "inner"), [("jacrev", "jacrev"), ("jacfwd", "jacrev"), ("jacrev", "jacfwd")]
)
def test_nested_transforms_give_the_hessian(outer, inner):
    loss, point, _ = loss_of_first("gaussian_roll", "aoc_loss")
    values = batches.arguments("gaussian_roll", "aoc_loss_hvp")
    hessian = getattr(torch.func, outer)(getattr(torch.func, inner)(loss))(point.detach())
    wanted = batches.expected("gaussian_roll", "aoc_loss_hvp", values)[0]
    assert_close(hessian.numpy() @ values["vector"], wanted)


def test_transforms_refuse_what_was_not_derived():
    scores, labels = batch()
    with pytest.raises(NotImplementedError, match="twice in forward mode"):
        torch.func.jacfwd(torch.func.jacfwd(gaussian.aoc_loss))(scores, labels)
    for transform in (torch.func.grad, torch.func.jacfwd):
        with pytest.raises(NotImplementedError, match="wrt="):
            transform(gaussian.roll_loss, 2)(scores.detach(), labels, torch.tensor(0.1))
        with pytest.raises(NotImplementedError, match="no derived Hessian-vector product"):
            transform(lambda x: torch.func.grad(gaussian.log_roll_loss)(x, labels, 0.1)[0])(scores)


@pytest.mark.parametrize("mode", ["real", "fake", "symbolic"])
def test_traced_graphs_follow_their_input(mode, monkeypatch):
    (scores, labels), other = batch(), torch.tensor(batches.batch(seed=1)[0])
    with monkeypatch.context() as patch:  # with the steps that a tracer sees, to the last bit
        patch.setattr(gaussian, "_is_known", lambda x: False)
        wanted = gaussian.roll_loss_and_grad(other, labels, 0.1)
    for function, part in (
        (lambda x, y: gaussian.roll_loss(x, y, 0.1), wanted[0]),
        (lambda x, y: torch.func.grad(gaussian.roll_loss)(x, y, 0.1), wanted[1]),
    ):
        graph = make_fx(function, tracing_mode=mode)(scores.detach(), labels)
        assert torch.equal(graph(other, labels), part)


def test_fake_tensors_go_forward_and_backward():
    with FakeTensorMode():
        scores, labels = torch.empty(9, 1, requires_grad=True), torch.empty(9, dtype=torch.bool)
        terms = logistic.logistic_loss(scores, labels, reduction="none")
        (gaussian.roll_loss(scores, labels, 0.1) + terms.sum()).backward()
    assert (terms.shape, scores.grad.shape, scores.grad.dtype) == ((9, 1), (9, 1), torch.float32)


def operators(function, *arguments):
    graph = make_fx(function, tracing_mode="fake")(*arguments).graph
    return [node.target for node in graph.nodes if node.op == "call_function"]


def test_a_tracer_sees_the_arithmetic_and_only_the_check_is_opaque():
    scores, labels = batch()
    seen = operators(lambda x, y: gaussian.roll_loss(x, y, 0.1), scores.detach(), labels)
    assert torch.ops.aten.erfc.default in seen
    assert [x for x in seen if "roll_derive" in str(x)] == [torch.ops.roll_derive.require.default]


def test_the_operators_pass_opcheck_and_are_kept_out_of_cuda_graphs():
    scores, labels = (x.detach() for x in batch())
    seen = operators(lambda x, y: kde.threshold(x, y, 0.1, 0.3, 0.3), scores, labels)
    check, solver = dict.fromkeys(x for x in seen if "roll_derive" in str(x))
    numbers = list(torch.tensor([0.1, 0.3, 0.3], dtype=torch.float64))
    for operator, arguments in (
        (check, (torch.tensor([True, True]), "first\nsecond", [scores])),
        (solver, ("threshold", [scores, labels == 1, *numbers], [], [scores[0]])),
    ):
        assert set(torch.library.opcheck(operator, arguments).values()) == {"SUCCESS"}
        assert torch.Tag.cudagraph_unsafe in operator.tags


def test_an_overflowing_loss_scale_gives_nan_and_no_error():
    values = tensors(batches.arguments("logistic_regression", "predict_proba"))
    w = values["w"].requires_grad_()
    (torch.inf * logistic.predict_proba(**values).sum()).backward()
    assert w.grad.isnan().all()


def test_silverman_bandwidths_are_constants():
    scores, labels = batch()
    widths = kde.silverman_bandwidths(scores, labels)
    kde.roll_loss(scores, labels, 0.1, *widths).backward()
    fixed = kde.roll_loss_and_grad(scores.detach(), labels, 0.1, *map(float, widths))
    assert torch.equal(scores.grad, fixed[1])


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_narrow_scores_keep_the_digits_of_float32(dtype):
    scores, labels = batch(dtype, size=100_000)
    loss = gaussian.roll_loss(scores, labels, 0.1)
    (2**16 * loss).backward()  # a loss scale: without it, the gradient is subnormal in float16
    value, gradient = gaussian.roll_loss_and_grad(scores.detach().double(), labels, 0.1)
    assert (loss.dtype, scores.grad.dtype) == (torch.float32, dtype)
    assert_close(loss.detach(), value, 4 * torch.finfo(torch.float32).eps)
    assert_close(scores.grad.double(), 2**16 * gradient, max(torch.finfo(dtype).eps, 5e-7))
    assert gaussian.roll_loss_and_grad(scores, labels, 0.1)[1].dtype == dtype


def test_autocast_changes_only_the_scores():
    torch.manual_seed(0)
    layer, rows, (_, labels) = torch.nn.Linear(3, 1), torch.randn(24, 3), batch()
    with torch.autocast("cpu", torch.bfloat16):
        scores = layer(rows)
        loss = gaussian.roll_loss(scores, labels, 0.1)
        error = logistic.in_sample_error(layer.weight[0], rows, labels)
    loss.backward()
    assert scores.dtype == torch.bfloat16
    assert loss == gaussian.roll_loss(scores.float(), labels, 0.1)
    assert error == logistic.in_sample_error(layer.weight[0], rows, labels)
    assert layer.weight.grad.isfinite().all() and layer.weight.grad.any()


@pytest.mark.parametrize("case", batches.bad_values() | batches.bad_forms())
def test_bad_input_is_refused(case):
    change, words = (batches.bad_values() | batches.bad_forms())[case]
    with pytest.raises((ValueError, TypeError), match=words):
        gaussian.roll_loss(**tensors(batches.arguments("gaussian_roll", "roll_loss") | change))


def test_sparse_tensors_are_refused():
    scores, labels = batch()
    with pytest.raises(TypeError, match="scores must be an ordinary dense tensor"):
        gaussian.aoc_loss(scores.detach().to_sparse(), labels)


@pytest.mark.parametrize("case", batches.other_forms())
def test_other_forms_of_input_are_taken(case):
    values = batches.arguments("gaussian_roll", "roll_loss") | batches.other_forms()[case]
    given = tensors(values)
    results = gaussian.roll_loss_and_grad(**given)
    wanted = batches.expected("gaussian_roll", "roll_loss_and_grad", values)
    for got, part in zip(results, wanted, strict=True):
        assert_close(got, part)
    assert np.array_equal(given["scores"], values["scores"])


def test_strided_scores_are_taken():
    scores, labels = batch()
    strided = scores.repeat_interleave(2)[::2]
    assert gaussian.aoc_loss(strided, labels) == gaussian.aoc_loss(scores, labels)


@pytest.fixture
def compiler():
    torch.compiler.reset()
    return lambda function, backend="aot_eager": torch.compile(
        function, backend=backend, fullgraph=True
    )


@pytest.mark.parametrize(("model", "name"), LOSSES)
def test_each_loss_compiles_to_one_graph(model, name, compiler):
    loss, point, (value, gradient) = loss_of_first(model, name)
    got = compiler(loss)(point)
    assert_close(got.detach(), value)
    assert_close(torch.autograd.grad(got, point)[0], gradient)


@pytest.mark.thorough
def test_compiled_code_follows_changing_sizes_and_rates(compiler):
    def step(scores, labels, fpr):
        loss = gaussian.roll_loss(scores.tanh(), labels, fpr)
        return 2 * loss, gaussian.fit(scores.detach(), labels)

    compiled = compiler(step, "inductor")
    for k in range(12):  # more than the compiler would recompile for
        (scores, labels), fpr = batch(torch.float32, size=24 + k), 1 - 10.0 ** -(k + 1)
        (got, fit), (wanted, _) = compiled(scores, labels, fpr), step(scores, labels, fpr)
        # The compiler adds float32 numbers in another order.
        assert_close(fit, gaussian.fit(scores.detach(), labels), 4 * torch.finfo(got.dtype).eps)
        assert_close(got.detach(), wanted.detach(), 1e-4)
        gradients = (torch.autograd.grad(loss, scores)[0] for loss in (got, wanted))
        assert_close(*gradients, 1e-4)
    with pytest.raises(ValueError, match="class is absent"):
        compiled(scores, 0 * labels, 0.1)


@pytest.mark.thorough
def test_compiled_code_keeps_the_digits_that_the_compilers_own_functions_lose(compiler):
    d = Derivation("small")
    x = d.batch("B").column("x", Interval.open(0, 1))
    formulas = {"a": exp(-x) - 1, "b": atanh(x), "c": erf(x), "e": acosh(2 + x**-2)}
    d.export("f", [x], [d.let(name, formula) for name, formula in formulas.items()])
    function = module_of(record_of(d), "torch").f
    for dtype in (torch.float32, torch.float64):
        points = torch.tensor([1e-15, 1e-9, 1e-6, 1e-4, 0.01, 0.3, 0.7, 0.999] * 2, dtype=dtype)
        for got, wanted in zip(
            compiler(function, "inductor")(points), function(points), strict=True
        ):
            torch.testing.assert_close(got, wanted, rtol=8 * torch.finfo(dtype).eps, atol=0)


def test_compiled_code_takes_half_precision_lists_and_integers(compiler):
    scores, labels = batch(torch.bfloat16)
    arguments = scores, labels.tolist(), 9
    losses = [
        function(*arguments, sigma_floor=0)
        for function in (compiler(gaussian.aoc_grid_loss), gaussian.aoc_grid_loss)
    ]
    assert torch.equal(*losses)
    assert torch.equal(*(torch.autograd.grad(loss, scores)[0] for loss in losses))


def test_compiled_code_refuses_what_was_not_derived(compiler):
    scores, labels = batch()
    with pytest.raises(Exception, match="threshold has no derived gradient in scores"):
        compiler(gaussian.threshold)(scores, labels, 0.1).backward()
    loss = compiler(gaussian.aoc_loss)(scores, labels)
    with pytest.raises(RuntimeError, match=r"double backward|does not require grad"):
        torch.autograd.grad(loss, scores, create_graph=True)[0].square().sum().backward()
