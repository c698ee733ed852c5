"""The built-in JAX modules under jit, grad, vmap and sharding."""

from functools import partial

import numpy as np
import pytest

from codegen.training import batches
from codegen.training.batches import FUNCTIONS, LOSSES, assert_close, parts
from support import need_module

jax = need_module("jax")
jax.config.update("jax_num_cpu_devices", 4)  # for sharding; it must be set before JAX first runs
jnp = jax.numpy
gaussian, kde, logistic = (batches.module(model, "jax") for model in batches.MODELS)
MAIN = [
    ("gaussian_roll", "roll_loss"),
    ("gaussian_roll", "partial_aoc_loss"),
    ("kde_roll", "aoc_grid_loss"),
    ("logistic_regression", "in_sample_error"),
]


@pytest.fixture(autouse=True, scope="module")
def quick_compiles():
    """Only the machine code is less optimised. The accuracy tests run it as users do."""
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)


@pytest.fixture(autouse=True)
def float64():
    with jax.enable_x64(True):
        yield


def bound(model, name, **options):
    """A function of its arrays alone, those arrays, and all its arguments by name."""
    values = batches.arguments(model, name) | options
    arrays = {key: x for key, x in values.items() if isinstance(x, np.ndarray)}
    function = getattr(batches.module(model, "jax"), name)

    def of_arrays(*given):
        return function(**values | dict(zip(arrays, given, strict=True)))

    return of_arrays, list(arrays.values()), values


@pytest.mark.parametrize(("model", "name"), LOSSES)
def test_jit_and_grad_get_the_derived_gradient(model, name):
    loss, arrays, values = bound(model, name)
    value, gradient = jax.jit(jax.value_and_grad(lambda *given: 3 * loss(*given)))(*arrays)
    wanted = batches.expected(model, f"{name}_and_grad", values)
    assert_close(value, 3 * wanted[0])
    assert_close(gradient, 3 * wanted[1])


@pytest.mark.parametrize(("model", "name"), MAIN)
def test_vmap_spoils_only_the_bad_batch(model, name):
    loss, (first, *others), values = bound(model, name)
    stacked = np.stack([first, first * np.nan, 2 * first])
    results = jax.jit(jax.vmap(lambda x: jax.value_and_grad(loss)(x, *others)))(stacked)
    for row in (0, 2):
        moved = values | {next(iter(values)): stacked[row]}
        wanted = batches.expected(model, f"{name}_and_grad", moved)
        for got, part in zip(results, wanted, strict=True):
            assert_close(got[row], part)
    assert all(np.isnan(got[1]).all() for got in results)


@pytest.mark.parametrize("module", [gaussian, kde])
def test_vmap_over_rates_and_labels(module):
    (scores, labels), widths = batches.batch(), (0.3, 0.5) if module is kde else ()
    rates, both = np.array([1e-12, 0.9]), np.stack([labels, 1 - labels])
    got = jax.vmap(lambda y, fpr: module.roll_loss(scores, y, fpr, *widths))(both, rates)
    plain = batches.module("kde_roll" if module is kde else "gaussian_roll")
    assert_close(got, [plain.roll_loss(scores, both[k], rates[k], *widths) for k in (0, 1)])


@pytest.mark.parametrize(
    ("model", "name", "kind"),
    [
        ("gaussian_roll", "roll_loss", "Auto"),
        ("gaussian_roll", "aoc_loss_hvp", "Explicit"),
        ("logistic_regression", "in_sample_error_hessian", "Explicit"),
        *((*function, "Explicit") for function in MAIN),
    ],
)
def test_sharded_arrays(model, name, kind):
    assert jax.device_count() == 4
    mesh = jax.make_mesh((4,), ("data",), axis_types=(jax.sharding.AxisType[kind],))
    rows, whole = (jax.NamedSharding(mesh, jax.P(*axes)) for axes in (["data"], []))
    function, arrays, values = bound(model, name)
    if (model, name) in LOSSES:
        function, name = jax.value_and_grad(function), f"{name}_and_grad"
    with jax.set_mesh(mesh):
        sharded = [jax.device_put(x, rows if len(x) == 24 else whole) for x in arrays]
        results = parts(jax.jit(function)(*sharded))
    for got, wanted in zip(results, batches.expected(model, name, values), strict=True):
        assert_close(got, wanted)
        assert got.sharding.is_equivalent_to(rows if got.shape == (24,) else whole, got.ndim)


@pytest.mark.parametrize("split", [0, 1])
def test_arguments_need_not_be_split_alike(split):
    mesh = jax.make_mesh((4,), ("data",), axis_types=(jax.sharding.AxisType.Explicit,))
    loss, arrays, values = bound("gaussian_roll", "roll_loss")
    with jax.set_mesh(mesh):
        arrays[split] = jax.device_put(arrays[split], jax.P("data"))
        results = jax.jit(jax.value_and_grad(loss))(*arrays)
    expected = batches.expected("gaussian_roll", "roll_loss_and_grad", values)
    for got, wanted in zip(results, expected, strict=True):
        assert_close(got, wanted)
    assert results[1].sharding.is_fully_replicated == bool(split)


@pytest.mark.parametrize(
    ("name", "product"),
    [
        ("roll_loss", lambda f, x, v: jax.jvp(jax.grad(f), (x,), (v,))[1]),
        ("roll_loss", lambda f, x, v: jax.grad(lambda x: jax.grad(f)(x) @ v)(x)),
        ("aoc_loss", lambda f, x, v: jax.grad(lambda x: jax.jvp(f, (x,), (v,))[1])(x)),
        ("aoc_loss", lambda f, x, v: jax.hessian(f)(x) @ v),
    ],
)
def test_second_derivatives_are_right_in_every_mode(name, product):
    loss, (scores, labels), _ = bound("gaussian_roll", name)
    values = batches.arguments("gaussian_roll", f"{name}_hvp")
    got = jax.jit(partial(product, lambda x: loss(x, labels)))(scores, values["vector"])
    assert_close(got, batches.expected("gaussian_roll", f"{name}_hvp", values)[0])


@pytest.mark.parametrize("scale", [1e-160, 1e160])
def test_xla_does_not_square_the_spread_by_merging_divisions(scale):
    values = batches.arguments("gaussian_roll", "roll_loss_hvp")
    values |= {"scores": values["scores"] * scale, "vector": values["vector"] * scale**0.6}
    (wanted,) = batches.expected("gaussian_roll", "roll_loss_hvp", values)
    assert_close(gaussian.roll_loss_hvp(**values), wanted)


def test_third_derivatives_are_refused():
    with pytest.raises(NotImplementedError, match="has no derived"):
        jax.jit(jax.jacfwd(jax.hessian(gaussian.aoc_loss)))(*batches.batch())


@pytest.mark.parametrize(("model", "name"), MAIN[1:3])
def test_second_derivatives_that_were_not_derived_are_refused(model, name):
    loss, arrays, _ = bound(model, name)
    with pytest.raises(NotImplementedError, match="no derived Hessian-vector product"):
        jax.jit(jax.hessian(loss))(*arrays)


def test_gradients_in_other_arguments_are_refused():
    scores, labels = batches.batch()
    with pytest.raises(NotImplementedError, match=r"wrt=.*stop_gradient\(fpr\)"):
        jax.grad(jax.jit(gaussian.roll_loss), argnums=2)(scores, labels, 0.1)
    with pytest.raises(NotImplementedError, match="threshold has no derived gradient in scores"):
        jax.grad(gaussian.threshold)(scores, labels, 0.1)


def test_silverman_bandwidths_are_constants():
    scores, labels = batches.batch()
    got = jax.grad(lambda x: kde.roll_loss(x, labels, 0.1, *kde.silverman_bandwidths(x, labels)))
    plain = batches.module("kde_roll")
    widths = plain.silverman_bandwidths(scores, labels)
    assert_close(got(scores), plain.roll_loss_and_grad(scores, labels, 0.1, *widths)[1])


@pytest.mark.thorough
@pytest.mark.parametrize(("model", "name"), MAIN[::3])
def test_the_debugging_and_strict_modes(model, name):
    loss, (first, *others), values = bound(model, name)
    wanted = batches.expected(model, f"{name}_and_grad", values)
    with (
        jax.debug_nans(True),
        jax.debug_infs(True),
        jax.disable_jit(),
        jax.numpy_dtype_promotion("strict"),
        jax.numpy_rank_promotion("raise"),
    ):
        got = jax.value_and_grad(loss)(jnp.asarray(first, jnp.float32), *others)
    for pair in zip(got, wanted, strict=True):
        assert_close(*pair, 1e-5)


@pytest.mark.parametrize(("model", "name"), MAIN[::3])
def test_an_exported_function_takes_any_number_of_samples(model, name):
    need_module("flatbuffers")
    loss, arrays, _ = bound(model, name)
    (n,) = jax.export.symbolic_shape("n")
    shapes = [
        jax.ShapeDtypeStruct([n if length == 24 else length for length in x.shape], x.dtype)
        for x in arrays
    ]
    of_first = jax.jit(lambda first, *data: loss(first, *jax.lax.stop_gradient(data)))
    saved = jax.export.export(of_first)(*shapes).serialize(vjp_order=1)
    values = batches.arguments(model, name, size=31)
    arrays = [x for x in values.values() if isinstance(x, np.ndarray)]
    got = jax.value_and_grad(jax.export.deserialize(saved).call)(*arrays)
    for pair in zip(got, batches.expected(model, f"{name}_and_grad", values), strict=True):
        assert_close(*pair)


TRACED = jax.jit(jax.value_and_grad(lambda scores, rest: gaussian.roll_loss(scores, **rest)))


@pytest.mark.parametrize("case", batches.bad_values())
def test_bad_values_raise_if_known_and_give_nan_if_traced(case):
    change, words = batches.bad_values()[case]
    values = batches.arguments("gaussian_roll", "roll_loss") | change
    scores = values.pop("scores").astype(float)
    for function in (gaussian.roll_loss, jax.grad(gaussian.roll_loss)):
        with pytest.raises(ValueError, match=words):
            function(scores, **values)
    assert all(np.isnan(part).all() for part in TRACED(scores, values))


@pytest.mark.parametrize("case", batches.bad_forms())
def test_bad_shapes_and_types_raise_even_under_jit(case):
    change, words = batches.bad_forms()[case]
    values = batches.arguments("gaussian_roll", "roll_loss") | change
    scores = values.pop("scores")
    with pytest.raises((ValueError, TypeError), match=words):
        jax.jit(partial(gaussian.roll_loss, **values))(scores)


def test_bad_python_numbers_raise_even_under_jit():
    scores, labels = batches.batch()
    with pytest.raises(ValueError, match="fpr must be above 0 and below 1, not 5"):
        jax.jit(lambda x: gaussian.roll_loss(x, labels, 5))(scores)
    with pytest.raises(TypeError, match="points must be static"):
        jax.jit(gaussian.aoc_grid_loss)(scores, labels, 9)


@pytest.mark.parametrize("case", batches.other_forms())
def test_other_forms_of_input_are_taken(case):
    values = batches.arguments("gaussian_roll", "roll_loss") | batches.other_forms()[case]
    results = gaussian.roll_loss_and_grad(**batches.converted(values, jnp.asarray))
    wanted = batches.expected("gaussian_roll", "roll_loss_and_grad", values)
    for got, part in zip(results, wanted, strict=True):
        assert_close(got, part)


@pytest.mark.parametrize(("model", "name"), [x for x in FUNCTIONS if x not in LOSSES])
def test_the_default_float32_mode(model, name):
    values = batches.converted(batches.arguments(model, name), np.float32)
    with jax.enable_x64(False):
        results = parts(getattr(batches.module(model, "jax"), name)(**values))
    for got, wanted in zip(results, batches.expected(model, name, values), strict=True):
        assert got.dtype == np.float32
        assert_close(got, wanted, 1e-5)


@pytest.mark.thorough
def test_the_default_mode_keeps_digits_that_float32_would_lose():
    """The fitted shapes are near 1e5, where the slopes of the beta function cancel."""
    labels = np.arange(256) % 4 == 0
    scores = np.float32(0.3 + 0.001 * (np.random.default_rng(0).normal(size=256) + labels))
    loss = partial(batches.module("beta_roll", "jax").roll_loss, labels=labels, fpr=0.05)
    with jax.enable_x64(False):
        results = jax.jit(jax.value_and_grad(loss))(scores)
    expected = batches.module("beta_roll").roll_loss_and_grad(scores, labels, 0.05)
    for got, wanted in zip(results, expected, strict=True):
        assert got.dtype == np.float32
        assert_close(got, wanted, 1e-6)


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_narrow_scores_give_a_float32_loss(dtype):
    scores, labels = batches.batch(100_000)
    with jax.enable_x64(False):
        scores = jnp.asarray(scores + 10, dtype)
        scaled = jax.value_and_grad(lambda x: 2**16 * gaussian.roll_loss(x, labels, 0.1))
        loss, gradient = scaled(scores)
        assert gaussian.roll_loss_and_grad(scores, labels, 0.1)[1].dtype == dtype
    wanted = batches.module("gaussian_roll").roll_loss_and_grad(np.float64(scores), labels, 0.1)
    assert (loss.dtype, gradient.dtype) == (np.float32, dtype)
    assert_close(loss, 2**16 * wanted[0], 1e-5)
    assert_close(gradient, 2**16 * wanted[1], 1e-5 + float(jnp.finfo(dtype).eps))
