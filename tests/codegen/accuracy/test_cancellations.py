"""Generated code keeps its digits on formulas that lose them as written."""

from functools import cache

import numpy as np
import pytest

from codegen.accuracy.cancellations import HAMMING, KINDRED, LOSSES
from codegen.accuracy.measuring import Compiled, errors
from derive.codegen.backends import target_named
from support import need_module


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    @cache
    def of(name, text, slopes):
        return Compiled({name: text}, tmp_path_factory.mktemp(name), slopes)

    return of


def assert_within(tolerance, *arguments, **options):
    worst, story = max(errors(*arguments, **options))
    assert worst < tolerance, story


@pytest.mark.thorough(every=3)
@pytest.mark.parametrize("name", HAMMING)
def test_a_classical_cancellation_keeps_its_digits(compiled, name):
    function = compiled(name, HAMMING[name], False).function(name, target_named("numpy"))
    assert_within(1e-12, function, HAMMING[name], count=36)


@pytest.mark.thorough(every=3)
@pytest.mark.parametrize("name", LOSSES)
def test_a_loss_and_its_slopes_keep_their_digits(compiled, name):
    function = compiled(name, LOSSES[name], True).function(name, target_named("numpy"))
    assert_within(1e-10, function, LOSSES[name], count=12, slopes=True)


@pytest.mark.thorough(every=3)
@pytest.mark.parametrize("name", KINDRED)
def test_so_do_others_of_the_same_kinds(compiled, name):
    function = compiled(name, KINDRED[name], False).function(name, target_named("numpy"))
    assert_within(1e-10 if name == "hyperbolic_ratio" else 1e-12, function, KINDRED[name], count=24)


@pytest.mark.thorough
@pytest.mark.parametrize("name", ["squareplus", "box_cox"])
@pytest.mark.parametrize("target", ["torch", "jax", "numba"])
def test_on_every_target_and_in_float32(compiled, target, name):
    need_module(target)
    text, made = LOSSES[name], compiled(name, LOSSES[name], True)
    assert_within(1e-10, made.function(name, target_named(target)), text, count=24, slopes=True)
    if target == "jax":
        single = made.function(name, target_named(target), single=True)
        assert_within(3e-5, single, text, count=24, decades=12, slopes=True, dtype=np.float32)


@pytest.mark.parametrize(
    ("name", "point", "limits"),
    [("sinc", {"x": 0.0}, [1, 0]), ("box_cox", {"a": 0.0, "r": np.e}, [1, 0.5, 1 / np.e])],
)
def test_a_removable_singularity_has_its_limit(compiled, name, point, limits):
    function = compiled(name, LOSSES[name], True).function(name, target_named("numpy"))
    np.testing.assert_allclose(function(point), limits, rtol=1e-15)


def test_a_careful_form_does_not_answer_where_the_formula_has_no_value(compiled):
    function = compiled("arcosh", LOSSES["arcosh"], True).function("arcosh", target_named("numpy"))
    with pytest.raises(ValueError, match="undefined"):
        function({"r": 0.5})
