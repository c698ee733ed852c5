"""The rules for input, on every argument of every generated function."""

import inspect
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from generated import gaussian_roll, kde_roll, logistic_regression

pytestmark = pytest.mark.filterwarnings("error")

FUNCTIONS = {
    f"{module.__name__.partition('.')[2]}.{name}": getattr(module, name)
    for module in (gaussian_roll, kde_roll, logistic_regression)
    for name in module.__all__
    if inspect.isfunction(getattr(module, name)) and not name.endswith("_objective")
}
_rng = np.random.default_rng(0)
LABELS = _rng.permutation(14) < 5
# Small whole numbers, which every dtype holds exactly.
USUAL = {
    "scores": _rng.integers(0, 6, 14) + 1.0 * LABELS,
    "labels": LABELS,
    "vector": _rng.integers(0, 6, 14) * 1.0,
    "X": _rng.integers(0, 3, (14, 3)) * 1.0,
    "w": np.array([1.0, 0.0, 2.0]),
    "s": np.array([0.0, 1.0, 3.0]),
    "p": np.array([0.0, 1.0, 1.0]),
    "q": np.array([0.0, 1.0, 1.0]),
    **{"fpr": 0.25, "tpr": 0.75, "fpr_min": 0.125, "fpr_max": 0.5},
    **{"bandwidth0": 0.5, "bandwidth1": 0.75, "sigma_floor": 0.0625, "points": 3},
}
ELEMENTWISE = {"s", "p", "q"}
ARRAYS = {name for name, value in USUAL.items() if np.ndim(value)}
REALS = ARRAYS - {"labels"}
NUMBERS = USUAL.keys() - ARRAYS - {"points"}


def parameters(function):
    return inspect.signature(FUNCTIONS[function]).parameters


def having(names):
    pairs = [(f, name) for f in FUNCTIONS for name in parameters(f) if name in names]
    return pytest.mark.parametrize(("function", "name"), pairs)


def call(function, **changes):
    results = FUNCTIONS[function](**{name: USUAL[name] for name in parameters(function)} | changes)
    return results if isinstance(results, tuple) else (results,)


def assert_as_usual(function, rtol=1e-13, **changes):
    for got, wanted in zip(call(function, **changes), call(function), strict=True):
        allowed = rtol if np.ndim(got) else 1e-13
        assert_allclose(
            np.ravel(got), np.ravel(wanted), atol=allowed * np.abs(wanted).max(), rtol=0
        )


def assert_refused(function, name, value, cause):
    with pytest.raises((ValueError, TypeError), match=rf"(?=.*\b{name}\b)(?=.*({cause}))"):
        call(function, **{name: value})


def spoiled(array, entry):
    changed = np.array(array, dtype=np.result_type(float, type(entry)))
    changed.flat[-1] = entry
    return changed


@having(ARRAYS)
def test_containers_and_layouts(function, name):
    value = USUAL[name]
    frozen = value.copy()
    frozen.flags.writeable = False
    frame = (pd.Series if value.ndim == 1 else pd.DataFrame)(
        value, index=np.arange(len(value))[::-1]
    )
    forms = [value.tolist(), frozen, frame, frame.convert_dtypes(), np.asfortranarray(value)]
    forms += [np.repeat(value, 2, axis=0)[::2], value[::-1].copy()[::-1], value.astype(object)]
    if value.ndim == 1 and name not in ELEMENTWISE:
        forms += [value[:, None], np.c_[value, value][:, :1], frame.to_frame()]
    for form in forms:
        before = np.array(form)
        assert_as_usual(function, **{name: form})
        assert_array_equal(np.array(form), before)


@having(ARRAYS)
def test_any_real_dtype(function, name):
    for dtype in ("f2", "f4", ">f8", np.longdouble, "i1", "u1", "i8", "u8"):
        rtol = max(1e-13, np.finfo(dtype).eps) if np.dtype(dtype).kind == "f" else 1e-13
        assert_as_usual(function, rtol, **{name: USUAL[name].astype(dtype)})


@having({"labels"})
def test_labels_as_signs(function, name):
    for dtype in (np.int8, int, float):
        assert_as_usual(function, labels=np.where(LABELS, 1, -1).astype(dtype))


@having({"scores", "w"})
def test_results_have_the_shape_and_dtype_of_what_they_are_slopes_in(function, name):
    is_slope = function.endswith(("_grad", "_diag", "_hvp"))
    for dtype, wanted in (("f4", "f4"), ("f8", "f8"), (int, "f8")):
        for value in (USUAL[name].astype(dtype), USUAL[name].astype(dtype)[:, None]):
            *first, last = call(function, **{name: value})
            assert all(type(result) is float for result in first)
            if is_slope:
                assert (last.shape, last.dtype) == (value.shape, wanted)
                assert not np.shares_memory(last, value)
            else:
                assert type(last) is float or last.dtype == np.float64


@having(REALS)
def test_bad_numbers_in_an_array(function, name):
    for entry in (np.nan, np.inf, -np.inf):
        for value in (spoiled(USUAL[name], entry), spoiled(USUAL[name], entry).astype("f4")):
            assert_refused(function, name, value, "finite")
    assert_refused(function, name, spoiled(USUAL[name], 1j), "complex")
    assert_refused(function, name, USUAL[name].astype(str), "real")
    assert_refused(function, name, None, "real")
    assert_refused(function, name, np.ma.masked_equal(USUAL[name], USUAL[name].flat[0]), "masked")


@pytest.mark.parametrize("place", [0, 1, 50_000, 99_999])
@pytest.mark.parametrize(
    "function", ["gaussian_roll.aoc_loss", "logistic_regression.logistic_loss"]
)
def test_a_bad_score_is_found_anywhere_in_a_long_batch(function, place):
    for entry in (np.nan, np.inf):
        scores = np.arange(100_000.0)
        scores[place] = entry
        with pytest.raises(ValueError, match=f"scores must be finite.* index {place}$"):
            call(function, scores=scores, labels=np.arange(100_000) % 5 == 0)


@having(ARRAYS - ELEMENTWISE)
def test_bad_shapes(function, name):
    value = USUAL[name]
    for wrong in (np.stack([value, value], axis=-1), value.flat[0], value[None]):
        assert_refused(function, name, wrong, "shape")
    assert_refused(function, name, value[:0], "empty")
    assert_refused(function, name, [[1, 0], [1]], "lengths")
    assert_refused(function, name, value[..., :-1], "length")


@having({"labels"})
def test_bad_labels(function, name):
    mixed = np.where(np.arange(14) == np.argmin(LABELS), -1, LABELS)
    for wrong in (
        LABELS + 1,
        mixed,
        spoiled(LABELS, 0.5),
        spoiled(LABELS, np.nan),
        USUAL["scores"],
    ):
        assert_refused(function, name, wrong, "0/1")
    assert_refused(function, name, np.where(LABELS, "a", "b"), "real")
    for everyone in (np.zeros(14, int), np.ones(14, int)):
        if function.startswith("logistic"):  # it needs no class of its own
            assert all(np.isfinite(result).all() for result in call(function, labels=everyone))
        else:
            assert_refused(function, name, everyone, "class is absent")


@having(NUMBERS)
def test_numbers(function, name):
    for kind in (np.float32, np.array, Fraction):
        assert_as_usual(function, **{name: kind(USUAL[name])})
    outside = {"fpr_min": [1], "fpr_max": [0, 0.1, 0.125, 1.5], "sigma_floor": []}
    usual = [0] if name.startswith("bandwidth") else [0, 1, 5]
    for wrong in [-0.1, np.nan, np.inf, "0.1", None, True, 1j, [0.1], *outside.get(name, usual)]:
        assert_refused(function, name, wrong, "must")


@having({"points"})
def test_points(function, name):
    for kind in (np.int64, np.uint8):
        assert_as_usual(function, points=kind(3))
    for wrong in (0, -1, 2.5, np.nan, True, "3", None, [3]):
        assert_refused(function, name, wrong, "must")


@having({"p", "q"})
def test_probabilities(function, name):
    for wrong in (-0.1, 1.1):
        assert_refused(function, name, spoiled(USUAL[name], wrong), "must")
    assert_refused(function, name, USUAL[name][:2], "shape")


@having({"sigma_floor"})
def test_a_constant_class_needs_a_floor(function, name):
    single = np.arange(14) == 3
    for change in (
        {"scores": np.where(LABELS, 0.1, USUAL["scores"])},
        {"scores": np.where(LABELS, USUAL["scores"], 0.1)},
        {"scores": np.where(LABELS, USUAL["scores"], 1e9 / 7)},
        {"labels": single},
        {"labels": ~single},
    ):
        with pytest.raises(ValueError, match="sigma_floor"):
            call(function, sigma_floor=0.0, **change)
        floored = call(function, sigma_floor=0.5, **change)
        assert all(np.isfinite(result).all() for result in floored)


@pytest.mark.parametrize("floor", [1.6, 50.0])
@having({"sigma_floor"})
def test_the_gradient_is_that_of_the_floored_loss(function, name, floor):
    if not function.endswith("_grad"):
        assert_as_usual(function, sigma_floor=0.0)  # a floor that is not reached does nothing
        return
    scores = np.where(LABELS, 0.5, 2) * USUAL["scores"]

    def loss(scores):
        return call(function, scores=scores, sigma_floor=floor)

    differences = [(loss(scores + h)[0] - loss(scores - h)[0]) / 2e-5 for h in 1e-5 * np.eye(14)]
    assert_allclose(loss(scores)[1], differences, atol=1e-9)
